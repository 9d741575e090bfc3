//! What `predict` and `liblinear predict` work out for a batch of rows.

use hingeline::{Matrix, Model, Result};

pub struct Predictions {
    classes: Vec<u32>,
    scores: Vec<f64>,
    probabilities: Vec<f64>,
}

/// How much is needed beyond the classes. Each includes the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Classes,
    Scores,
    Probabilities,
}

impl Predictions {
    /// With many classes the scores far outweigh the rows, so they are kept only if needed.
    pub fn of(model: &Model, x: Matrix<'_>, detail: Detail, threads: usize) -> Result<Self> {
        let (mut scores, mut probabilities) = (Vec::new(), Vec::new());
        let classes = if detail == Detail::Classes {
            model.predict(x, threads)?
        } else {
            scores = model.scores(x, threads)?;
            scores.chunks(model.score_count()).map(Model::class_of).collect()
        };
        if detail == Detail::Probabilities {
            probabilities = model.probabilities(&scores)?;
        }
        Ok(Self { classes, scores, probabilities })
    }

    /// Each row's class, scores and probabilities. Whatever was not needed is empty.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[f64], &[f64])> {
        let count = self.classes.len().max(1);
        let (k, classes) = (self.scores.len() / count, self.probabilities.len() / count);
        self.classes.iter().enumerate().map(move |(row, &class)| {
            let probabilities = &self.probabilities[row * classes..][..classes];
            (class as usize, &self.scores[row * k..][..k], probabilities)
        })
    }
}
