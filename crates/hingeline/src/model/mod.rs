//! A trained classifier: scores, predictions and probabilities.

mod geometry;
mod influence;
mod scores;
mod screen;

pub use geometry::{Boundary, Geometry, Place, RowGeometry};
pub use influence::Influence;
pub use scores::Scorer;

use serde::{Deserialize, Serialize};

use crate::error::{check_len, check_limit, check_memory};
use crate::linalg::vector::all_finite;
use crate::{Error, Result, limits};

/// How scores become probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Link {
    /// They do not.
    None,
    /// The softmax of the scores; with one score, its sigmoid.
    Softmax,
    /// The sigmoid of each score, scaled to sum to one: one-vs-rest logistic regression.
    Sigmoids,
    /// As `Softmax`, of `scale` · score + offset: the result of [`crate::Settings::calibrate`].
    Calibrated {
        /// The factor on every score.
        scale: f64,
        /// One offset for each score.
        offsets: Vec<f64>,
    },
}

/// A linear classifier: scores f = Wᵀx + b.
///
/// It has one score for each class or, for two classes, one score that is positive for the second.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    weights: Vec<f64>,
    bias: Vec<f64>,
    link: Link,
}

impl Model {
    /// The bias of a class that had no weight in training, so that it is never predicted.
    pub(crate) const ABSENT_BIAS: f64 = -1e30;

    /// Builds a model from one bias for each score, and weights laid out as [`Self::weights`].
    pub fn new(weights: Vec<f64>, bias: Vec<f64>, link: Link) -> Result<Self> {
        Scorer::new(&weights, &bias)?;
        check_limit("classes", bias.len(), limits::CLASSES)?;
        check_limit("weights", weights.len(), limits::WEIGHTS)?;
        if !all_finite(&weights) || !all_finite(&bias) {
            return Err(Error::NonFiniteModel);
        }
        if let Link::Calibrated { scale, offsets } = &link {
            check_len("calibration offsets", bias.len(), offsets.len())?;
            if !offsets.iter().chain([scale]).all(|value| value.is_finite()) {
                return Err(Error::NonFiniteModel);
            }
        }
        Ok(Self { weights, bias, link })
    }

    /// The weights, the bias and the link, as [`Self::new`] takes them.
    pub fn into_parts(self) -> (Vec<f64>, Vec<f64>, Link) {
        (self.weights, self.bias, self.link)
    }

    /// W, feature by feature: the weight of feature j in score c is at `j * score_count() + c`.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// b, one for each score.
    pub fn bias(&self) -> &[f64] {
        &self.bias
    }

    /// How scores become probabilities.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    /// The number of scores for each row.
    pub fn score_count(&self) -> usize {
        self.bias.len()
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.bias.len().max(2)
    }

    /// Whether a class had no weight in training.
    pub(crate) fn is_absent(&self, class: usize) -> bool {
        self.score_count() > 1 && self.bias[class] <= Self::ABSENT_BIAS
    }

    /// The class that one row's scores predict; the first, in a tie.
    pub fn class_of(scores: &[f64]) -> u32 {
        match scores {
            [score] => u32::from(*score > 0.0),
            _ => {
                let higher = |top: (u32, f64), (c, &f)| if f > top.1 { (c, f) } else { top };
                (0..).zip(scores).fold((0, f64::NEG_INFINITY), higher).0
            }
        }
    }

    /// Turns the result of [`Self::scores`] into one probability for each row and class.
    pub fn probabilities(&self, scores: &[f64]) -> Result<Vec<f64>> {
        check_memory(size_of_val(scores) * if self.score_count() == 1 { 3 } else { 1 })?;
        let log_sigmoid = |score: f64| score.min(0.0) - (-score.abs()).exp().ln_1p();
        let mut logits: Vec<f64> = match &self.link {
            Link::None => return Err(Error::NoProbabilities),
            Link::Sigmoids if self.score_count() > 1 => {
                scores.iter().copied().map(log_sigmoid).collect()
            }
            Link::Softmax | Link::Sigmoids => scores.to_vec(),
            Link::Calibrated { scale, offsets } => scores
                .iter()
                .zip(offsets.iter().cycle())
                .map(|(f, offset)| scale * f + offset)
                .collect(),
        };
        if self.score_count() == 1 {
            logits = logits.into_iter().flat_map(|logit| [0.0, logit]).collect();
        }
        for row in logits.chunks_mut(self.classes()) {
            softmax(row);
        }
        Ok(logits)
    }
}

/// Turns logits into probabilities, and returns ln Σ exp(logit).
pub(crate) fn softmax(row: &mut [f64]) -> f64 {
    let top = row.iter().copied().fold(f64::MIN, f64::max);
    row.iter_mut().for_each(|logit| *logit = (*logit - top).exp());
    let sum: f64 = row.iter().sum();
    row.iter_mut().for_each(|share| *share /= sum);
    top + sum.ln()
}
