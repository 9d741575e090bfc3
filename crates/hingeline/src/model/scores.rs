//! Scores and predictions for many rows.

use super::Model;
use super::screen::Screen;
use crate::error::check_len;
use crate::matrix::{Features, Precision, Reader, Weights, zeros};
use crate::{Data, Matrix, Result, threads};

/// Rows scored at a time, so that predictions never hold every row's scores.
const BLOCK: usize = 1024;

impl Model {
    fn scorer(&self) -> Scorer<'_> {
        Scorer { weights: &self.weights, bias: &self.bias }
    }

    /// The scores of each row, one row after another. `threads` of 0 means all.
    pub fn scores(&self, x: Matrix<'_>, threads: usize) -> Result<Vec<f64>> {
        self.scorer().scores(x, threads)
    }

    /// As [`Self::scores`], for the rows that `data` uses.
    pub fn scores_of(&self, data: &Data<'_>, threads: usize) -> Result<Vec<f64>> {
        let copy = |scores: &[f64], to: &mut [f64]| to.copy_from_slice(scores);
        self.scorer().map_scores(data.x, data.subset, threads, self.score_count(), copy)
    }

    /// The class of each row. `threads` of 0 means all.
    pub fn predict(&self, x: Matrix<'_>, threads: usize) -> Result<Vec<u32>> {
        self.scorer().predict(x, threads)
    }
}

/// Predicts from weights that are kept elsewhere, so that one row does not cost a copy of them all.
#[derive(Clone, Copy, Debug)]
pub struct Scorer<'a> {
    weights: &'a [f64],
    bias: &'a [f64],
}

impl<'a> Scorer<'a> {
    /// Borrows weights and biases that are laid out as a [`Model`]'s.
    pub fn new(weights: &'a [f64], bias: &'a [f64]) -> Result<Self> {
        check_len("or more biases", 1, bias.len().min(1))?;
        check_len("weights", weights.len().next_multiple_of(bias.len()), weights.len())?;
        Ok(Self { weights, bias })
    }

    fn score_count(&self) -> usize {
        self.bias.len()
    }

    /// As [`Model::scores`].
    pub fn scores(&self, x: Matrix<'_>, threads: usize) -> Result<Vec<f64>> {
        let copy = |scores: &[f64], to: &mut [f64]| to.copy_from_slice(scores);
        self.map_scores(x, None, threads, self.score_count(), copy)
    }

    /// As [`Model::predict`].
    pub fn predict(&self, x: Matrix<'_>, threads: usize) -> Result<Vec<u32>> {
        self.map_scores(x, None, threads, 1, |scores, classes| {
            for (scores, class) in scores.chunks(self.score_count()).zip(classes) {
                *class = Model::class_of(scores);
            }
        })
    }

    /// Scores rows in f64, block by block, and has `write` turn each row into `width` results.
    fn map_scores<T: bytemuck::Pod + Send>(
        &self,
        x: Matrix<'_>,
        subset: Option<&[u32]>,
        threads: usize,
        width: usize,
        write: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        check_len("features", self.weights.len() / self.score_count(), x.columns())?;
        let (k, count) = (self.score_count(), subset.map_or(x.rows(), <[u32]>::len));
        let features = Features::new(x, 1.0);
        // Rearranging the weights only pays when the rows hold more entries than there are features.
        let packed = (x.stored() > 2 * x.columns()).then(|| {
            let mut packed = Weights::new(&features, self.weights, k, Precision::Double);
            packed.set(x.columns(), self.bias);
            packed
        });
        // A class needs only the top score to be right.
        let screens =
            width < k && !x.is_sparse() && count >= BLOCK && (32..1 << 16).contains(&x.columns());
        let screen = screens.then(|| Screen::new(&features, self.weights, self.bias));
        let score_part = |(first, results): (usize, &mut [T])| {
            let mut reader = packed
                .as_ref()
                .map(|packed| (Reader::new(&features, k, Precision::Double), packed));
            let mut screen = screen
                .as_ref()
                .map(|screen| (screen, Reader::new(&features, k, Precision::Single)));
            let mut scores = Vec::new();
            for (block, results) in results.chunks_mut(BLOCK * width).enumerate() {
                let places = (first + block * BLOCK..).take(results.len() / width);
                let rows: Vec<u32> =
                    places.map(|at| subset.map_or(at as u32, |rows| rows[at])).collect();
                scores.resize(rows.len() * k, 0.0);
                let mut score = |rows: &[u32], scores: &mut [f64]| match &mut reader {
                    Some((reader, packed)) => reader.scores(rows, packed, scores),
                    None => self.score_in_place(x, rows, scores),
                };
                match &mut screen {
                    Some((screen, rough)) => {
                        for at in screen.scores(rough, &rows, &mut scores) {
                            score(&rows[at..=at], &mut scores[at * k..][..k]);
                        }
                    }
                    None => score(&rows, &mut scores),
                }
                if !scores.iter().all(|score| score.is_finite()) {
                    x.check_entries(
                        rows.iter().map(|&row| row as usize),
                        crate::limits::MAGNITUDE,
                    )?;
                }
                write(&scores, results);
            }
            Ok(())
        };
        let mut results = zeros(count * width);
        let work = x.stored() * k / 4;
        threads::with_threads_for(work, threads, || {
            let share = count.div_ceil(threads::shares(work)).max(1);
            let parts = (0..).step_by(share).zip(results.chunks_mut(share * width));
            threads::map(parts.collect(), score_part).into_iter().collect::<Result<()>>()
        })??;
        Ok(results)
    }

    fn score_in_place(&self, x: Matrix<'_>, rows: &[u32], scores: &mut [f64]) {
        let k = self.score_count();
        for (&row, scores) in rows.iter().zip(scores.chunks_mut(k)) {
            scores.copy_from_slice(self.bias);
            x.for_each_in_row(row as usize, |j, value| {
                scores
                    .iter_mut()
                    .zip(&self.weights[j * k..])
                    .for_each(|(sum, w)| *sum += value * w);
            });
        }
    }
}
