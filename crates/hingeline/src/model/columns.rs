//! The columns' weighted statistics, and the weights that matter most in their light.

use serde::{Deserialize, Serialize};

use crate::error::check_len;
use crate::{Data, Model, Result};

/// One entry for each column, the same whether the matrix is dense or sparse.
pub(crate) struct Columns {
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    /// The share of the rows' weight where the column is not zero.
    pub density: Vec<f64>,
}

impl Columns {
    pub fn of(data: &Data<'_>) -> Self {
        let total = data.rows().map(|row| data.weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
        let zeros = vec![0.0; data.x.columns()];
        let (mut mean, mut variance, mut density) = (zeros.clone(), zeros.clone(), zeros);
        for row in data.rows() {
            let weight = data.weight(row);
            data.x.for_each_in_row(row, |j, value| {
                mean[j] += weight * value;
                density[j] += if value == 0.0 { 0.0 } else { weight };
            });
        }
        mean.iter_mut().chain(&mut density).for_each(|sum| *sum /= total);
        for row in data.rows() {
            let share = data.weight(row) / total;
            data.x.for_each_in_row(row, |j, value| {
                variance[j] += if value == 0.0 { 0.0 } else { share * (value - mean[j]).powi(2) };
            });
        }
        for ((variance, mean), density) in variance.iter_mut().zip(&mean).zip(&density) {
            *variance += (1.0 - density) * mean * mean;
            // Rounding in the mean leaves a constant column a trace of variance.
            if *variance < 1e-24 * mean * mean {
                *variance = 0.0;
            }
        }
        Self { mean, variance, density }
    }
}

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
        let variances = data.map(|data| Columns::of(data).variance);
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
