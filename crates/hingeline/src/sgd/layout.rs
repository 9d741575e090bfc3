//! The way between a descent's parameters θ and a [`Model`].

use serde::{Deserialize, Serialize};

use super::iterate::Position;
use super::scaling::Scaling;
use crate::error::check_size;
use crate::error::{check_len, check_setting};
use crate::problem::Classes;
use crate::{Bias, Link, Loss, Model, Multiclass, Result, Settings, Strength};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub features: usize,
    /// The number of the model's scores.
    pub scores: usize,
    /// The model's score for each column of θ. Classes with no weight have no column.
    pub trained: Vec<usize>,
    /// The value of the feature that the bias multiplies.
    pub constant: f64,
    pub scaling: Option<Scaling>,
    link: Link,
}

impl Layout {
    /// The layout for features as they are, and `count` classes of which `classes` take part.
    pub fn new(
        settings: &Settings,
        features: usize,
        classes: &Classes,
        count: usize,
    ) -> Result<Self> {
        let hard = settings.strength == Strength::Infinite && settings.loss != Loss::Softmax;
        check_setting(!hard, "the hard margin", "needs the exact optimizer")?;
        let scores = settings.scores_for(count);
        check_size(features, scores, 0)?;
        let constant = match settings.bias {
            Bias::Free => 1.0,
            Bias::None => 0.0,
            Bias::Penalised(constant) => constant,
        };
        let link = match (settings.loss, settings.multiclass) {
            (Loss::Softmax, Multiclass::OneVsRest) if scores > 1 => Link::Sigmoids,
            (Loss::Softmax, _) => Link::Softmax,
            _ => Link::None,
        };
        Ok(Self {
            features,
            scores,
            trained: classes.columns().to_vec(),
            constant,
            scaling: None,
            link,
        })
    }

    /// The same layout, for the features as they are.
    pub fn unscaled(&self) -> Self {
        Self { trained: self.trained.clone(), scaling: None, link: self.link.clone(), ..*self }
    }

    /// A feature's centre and factor.
    #[inline]
    pub fn column(&self, feature: usize) -> (f64, f64) {
        self.scaling
            .as_ref()
            .map_or((0.0, 1.0), |scaling| (scaling.centres[feature], scaling.factors[feature]))
    }

    pub fn model(&self, mut theta: Vec<f64>) -> Result<Model> {
        let k = self.trained.len();
        theta.resize((self.features + 1) * k, 0.0);
        let mut bias = theta.split_off(self.features * k);
        bias.iter_mut().for_each(|bias| *bias *= self.constant);
        if self.scaling.is_some() {
            for (feature, weights) in theta.chunks_mut(k).enumerate() {
                let (centre, factor) = self.column(feature);
                for (weight, bias) in weights.iter_mut().zip(&mut bias) {
                    *weight *= factor;
                    *bias -= *weight * centre;
                }
            }
        }
        Model::new(
            self.widened(theta, 0.0),
            self.widened(bias, Model::ABSENT_BIAS),
            self.link.clone(),
        )
    }

    /// Gives each row of `table` the columns of the absent classes.
    fn widened(&self, table: Vec<f64>, filler: f64) -> Vec<f64> {
        let k = self.trained.len();
        if k == self.scores {
            return table;
        }
        let mut wide = vec![filler; table.len() / k * self.scores];
        for (wide, row) in wide.chunks_mut(self.scores).zip(table.chunks(k)) {
            self.trained.iter().zip(row).for_each(|(&score, &value)| wide[score] = value);
        }
        wide
    }

    /// Undoes [`Self::model`].
    pub fn position(&self, model: &Model) -> Result<Position> {
        check_len("features in the warm start", self.features, model.features())?;
        check_len("scores in the warm start", self.scores, model.score_count())?;
        let own_bias =
            |&score: &usize| if model.is_absent(score) { 0.0 } else { model.bias()[score] };
        let mut bias: Vec<f64> = self.trained.iter().map(own_bias).collect();
        let mut theta = Vec::with_capacity((self.features + 1) * bias.len());
        for (feature, weights) in model.weights().chunks(self.scores).enumerate() {
            let (centre, factor) = self.column(feature);
            for (&score, bias) in self.trained.iter().zip(&mut bias) {
                theta.push(weights[score] / factor);
                *bias += weights[score] * centre;
            }
        }
        theta.extend(
            bias.iter().map(|bias| if self.constant > 0.0 { bias / self.constant } else { 0.0 }),
        );
        Ok(Position { theta, velocity: Vec::new() })
    }
}
