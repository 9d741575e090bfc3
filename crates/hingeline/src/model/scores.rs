//! Scores and predictions for many rows.

use super::Model;
use super::screen::screen;
use crate::error::{check_len, check_memory};
use crate::linalg::{Features, Precision, Reader, Rough, Weights, zeros};
use crate::{Data, Matrix, Result, limits, threads};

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
        self.scorer().scores_of(data.x, data.subset, threads)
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
        self.scores_of(x, None, threads)
    }

    fn scores_of(&self, x: Matrix<'_>, subset: Option<&[u32]>, threads: usize) -> Result<Vec<f64>> {
        let exact = Exact::new(*self, x)?;
        exact.map_blocks(subset, threads, self.score_count(), |reader, rows, scores| {
            exact.scores(reader, rows, scores)
        })
    }

    /// As [`Model::predict`].
    pub fn predict(&self, x: Matrix<'_>, threads: usize) -> Result<Vec<u32>> {
        let (exact, k) = (Exact::new(*self, x)?, self.score_count());
        let screens =
            k > 1 && !x.is_sparse() && x.rows() >= BLOCK && (32..1 << 16).contains(&x.columns());
        let rough = screens.then(|| Rough::new(x, self.weights, self.bias.to_vec()));
        exact.map_blocks(None, threads, 1, |reader, rows, classes: &mut [u32]| {
            let doubtful = rough.as_ref().map(|rough| screen(rough, rows, classes));
            let (first, rows) = (rows[0], doubtful.as_deref().unwrap_or(rows));
            let mut scores = vec![0.0; rows.len() * k];
            exact.scores(reader, rows, &mut scores)?;
            for (row, scores) in rows.iter().zip(scores.chunks(k)) {
                classes[(row - first) as usize] = Model::class_of(scores);
            }
            Ok(())
        })
    }
}

/// Scores one matrix's rows in f64.
struct Exact<'a> {
    scorer: Scorer<'a>,
    features: Features<'a>,
    packed: Option<Weights>,
}

impl<'a> Exact<'a> {
    fn new(scorer: Scorer<'a>, x: Matrix<'a>) -> Result<Self> {
        let (k, features) = (scorer.score_count(), Features::new(x, 1.0));
        check_len("features", scorer.weights.len() / k, x.columns())?;
        // Rearranging the weights only pays when the rows hold more entries than there are features.
        let packed = (x.stored() > 2 * x.columns()).then(|| {
            let mut packed = Weights::new(&features, scorer.weights, k, Precision::Double);
            packed.set(x.columns(), scorer.bias);
            packed
        });
        Ok(Self { scorer, features, packed })
    }

    /// Has `job` turn blocks of rows into `width` results for each row, on all threads.
    fn map_blocks<'s, T: bytemuck::Pod + Send>(
        &'s self,
        subset: Option<&[u32]>,
        threads: usize,
        width: usize,
        job: impl Fn(&mut Option<Reader<'s>>, &[u32], &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let x = self.features.x;
        let count = subset.map_or(x.rows(), <[u32]>::len);
        let map_part = |(first, results): (usize, &mut [T])| {
            let mut reader = None;
            for (block, results) in results.chunks_mut(BLOCK * width).enumerate() {
                let places = (first + block * BLOCK..).take(results.len() / width);
                let rows: Vec<u32> =
                    places.map(|at| subset.map_or(at as u32, |rows| rows[at])).collect();
                job(&mut reader, &rows, results)?;
            }
            Ok(())
        };
        check_memory(count * width * size_of::<T>())?;
        let mut results = zeros(count * width);
        let work = x.stored() * self.scorer.score_count() / 4;
        threads::with_threads_for(work, threads, || {
            let share = count.div_ceil(threads::shares(work)).max(1);
            let parts = (0..).step_by(share).zip(results.chunks_mut(share * width));
            threads::map(parts.collect(), map_part).into_iter().collect::<Result<()>>()
        })??;
        Ok(results)
    }

    /// `reader` is the calling thread's, and is made when it is first needed.
    fn scores<'s>(
        &'s self,
        reader: &mut Option<Reader<'s>>,
        rows: &[u32],
        scores: &mut [f64],
    ) -> Result<()> {
        let (Scorer { weights, bias }, x) = (self.scorer, self.features.x);
        let k = bias.len();
        if let Some(packed) = &self.packed {
            let new = || Reader::new(&self.features, k, Precision::Double);
            reader.get_or_insert_with(new).scores(rows, packed, scores);
        } else {
            for (&row, scores) in rows.iter().zip(scores.chunks_mut(k)) {
                scores.copy_from_slice(bias);
                x.for_each_in_row(row as usize, |j, value| {
                    scores.iter_mut().zip(&weights[j * k..]).for_each(|(sum, w)| *sum += value * w);
                });
            }
        }
        if scores.iter().all(|score| score.is_finite()) {
            return Ok(());
        }
        x.check_entries(rows.iter().map(|&row| row as usize), limits::MAGNITUDE)
    }
}
