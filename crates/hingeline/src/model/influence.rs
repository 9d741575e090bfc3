//! The weights that matter most, given their columns' spreads.

use serde::{Deserialize, Serialize};

use crate::error::check_len;
use crate::linalg::Moments;
use crate::{Data, Model, Result};

/// How much one weight moves its score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Influence {
    /// The weight's column.
    pub feature: usize,
    /// The score that it adds to.
    pub score: usize,
    /// The weight.
    pub weight: f64,
    /// The column's weighted standard deviation, if there were data to measure it on.
    pub spread: Option<f64>,
    /// |weight| times the spread, or |weight| alone without one.
    pub influence: f64,
}

impl Model {
    /// The `count` most influential weights that are not zero, the largest first.
    pub fn influences(&self, data: Option<&Data<'_>>, count: usize) -> Result<Vec<Influence>> {
        data.map_or(Ok(()), |data| check_len("features", self.features(), data.x.columns()))?;
        let variances = data.map(|data| Moments::of(data).variances());
        let describe = |at: usize| {
            let (feature, score) = (at / self.score_count(), at % self.score_count());
            let (weight, spread) =
                (self.weights[at], variances.as_ref().map(|v| v[feature].sqrt()));
            Influence {
                feature,
                score,
                weight,
                spread,
                influence: weight.abs() * spread.unwrap_or(1.0),
            }
        };
        let nonzero = (0..self.weights.len()).filter(|&at| self.weights[at] != 0.0);
        let mut ranked: Vec<(f64, usize)> =
            nonzero.map(|at| (describe(at).influence, at)).collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if count < ranked.len() {
            ranked.select_nth_unstable_by(count, order);
            ranked.truncate(count);
        }
        ranked.sort_unstable_by(order);
        Ok(ranked.into_iter().map(|(_, at)| describe(at)).collect())
    }
}
