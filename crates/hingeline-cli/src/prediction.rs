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

/// Fills `best` with the `count` classes that score highest, and their scores. A tie goes to the
/// first, as in a prediction. Of two classes with one score, the first has its opposite.
pub fn rank(scores: &[f64], count: usize, best: &mut Vec<(usize, f64)>) {
    best.clear();
    match *scores {
        [score] => best.extend([(0, 0.0 - score), (1, score + 0.0)]),
        _ => best.extend(scores.iter().map(|score| score + 0.0).enumerate()),
    }
    let order = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if count < best.len() {
        best.select_nth_unstable_by(count, order);
        best.truncate(count);
    }
    best.sort_unstable_by(order);
}
