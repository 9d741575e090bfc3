//! The loss of a batch of rows, and its gradient.

use fastrand::Rng;

use super::iterate::Iterate;
use super::rate::Rate;
use super::task::Task;
use crate::matrix::{Features, Reader, Weights, prefetch_at, vector};
use crate::objective::{Anchor, Block, Derivatives, LossKind};
use crate::{MatrixBuf, threads};

/// A batch of more rows than this is taken in pieces, on all threads, if it is not too sparse.
const LARGE: usize = 512;
/// The slope at the kink of a softened hinge.
const KINK_SLOPE: f64 = 0.25;

/// The summed loss of some rows, and their summed weight.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    pub loss: f64,
    pub weight: f64,
}

impl Seen {
    pub fn mean(self) -> f64 {
        self.loss / self.weight
    }
}

impl std::ops::AddAssign for Seen {
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.weight += other.weight;
    }
}

/// The numbers of the rows in hand.
#[derive(Default)]
struct Scratch {
    labels: Vec<u32>,
    weights: Vec<f64>,
    /// The scores, and then the gradient in them.
    scores: Vec<f64>,
    terms: Vec<f64>,
    derivatives: Derivatives,
    bias_gradient: Vec<f64>,
    kink_slopes: Vec<f64>,
}

impl Scratch {
    /// Scores the rows that `reader` knows as `places`, and that the task knows as `rows`.
    fn measure(
        &mut self,
        task: &Task,
        at: &Iterate,
        reader: &mut Reader,
        places: &[u32],
        rows: &[u32],
    ) -> Seen {
        self.labels.clear();
        self.labels.extend(rows.iter().map(|&row| task.labels[row as usize]));
        self.weights.clear();
        self.weights.extend(rows.iter().map(|&row| task.weights[row as usize]));
        self.scores.resize(rows.len() * task.outputs(), 0.0);
        reader.scores(places, &at.weights, &mut self.scores);
        for scores in self.scores.chunks_exact_mut(task.outputs()) {
            scores
                .iter_mut()
                .zip(&at.bias)
                .for_each(|(f, b)| *f = at.scale * *f + task.layout.constant * b);
        }
        let rule = &task.rule;
        self.terms.resize(rows.len() * rule.coding.terms(), 0.0);
        rule.coding.to_terms(&self.labels, &self.scores, rule.margin, &mut self.terms);
        let block = Block { labels: &self.labels, weights: &self.weights };
        let loss = rule.loss(block, &self.terms, &mut self.derivatives.scratch);
        Seen { loss, weight: rule.c * vector::sum(&self.weights) }
    }

    /// After [`Self::measure`]: finds the gradient in the scores, and adds `share` of it to the bias's.
    ///
    /// If a row's step will move its own terms by `reach`, a hinge's kink is spread over that
    /// width, so that a row near the margin is not carried far across it.
    fn differentiate(&mut self, task: &Task, share: f64, reach: f64) {
        let block = Block { labels: &self.labels, weights: &self.weights };
        self.kink_slopes.resize(self.terms.len(), KINK_SLOPE);
        let anchor = (reach > 1e-9 && task.rule.loss == LossKind::Hinge)
            .then(|| Anchor { multipliers: &self.kink_slopes, sigma: reach.recip() });
        task.rule.derive(block, &self.terms, anchor, &mut self.derivatives);
        task.rule.to_gradient(block, &mut self.derivatives.slopes, &mut self.scores);
        self.bias_gradient.resize(task.outputs(), 0.0);
        for slopes in self.scores.chunks_exact(task.outputs()) {
            self.bias_gradient
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, g)| *sum += share * task.layout.constant * g);
        }
    }

    /// After [`Self::differentiate`]: adds `factor` times the summed gradient to `target`.
    fn add(&mut self, reader: &mut Reader, places: &[u32], factor: f64, target: &mut Weights) {
        vector::scale(&mut self.scores, factor);
        reader.add(places, &self.scores, target);
    }
}

/// One thread's means of reading batches.
pub(crate) struct Batches<'a> {
    task: &'a Task<'a>,
    reader: Reader<'a>,
    scratch: Scratch,
    dropout: f64,
    pub random: Rng,
}

impl<'a> Batches<'a> {
    pub fn new(task: &'a Task<'a>, dropout: f64, seed: u64) -> Self {
        let reader = Reader::new(&task.features, task.outputs(), task.precision);
        Self { task, reader, scratch: Scratch::default(), dropout, random: Rng::with_seed(seed) }
    }

    /// Moves `at` against the gradient of the rows' mean loss. Returns their loss before the move.
    /// The following batches will be taken from `next`.
    pub fn step(&mut self, rows: &[u32], next: &[u32], rate: Rate, at: &mut Iterate) -> Seen {
        let (task, share) = (self.task, 1.0 / rows.len() as f64);
        let entries = rows.len() * task.features.entries_per_row();
        if rows.len() > LARGE && entries > 4 * task.features.width() {
            let (seen, gradient, bias_gradient) = self.gradient(rows, at);
            at.step(rate, &bias_gradient, |factor, target| target.combine(1.0, factor, &gradient));
            return seen;
        }
        let (next, later) = next.split_at(next.len().min(rows.len()));
        task.features.prefetch_places(&later[..later.len().min(rows.len())]);
        prefetch_at(&task.labels, next);
        prefetch_at(&task.weights, next);
        self.reader.expect(next);
        at.prepare(rows);
        let reach = rate.own_share
            * rate.weights
            * share
            * (task.mean_square - task.layout.constant.powi(2));
        self.read(rows, |scratch, reader, places| {
            let seen = scratch.measure(task, at, reader, places, rows);
            scratch.bias_gradient.clear();
            scratch.differentiate(task, share, reach);
            let bias_gradient = std::mem::take(&mut scratch.bias_gradient);
            at.step(rate, &bias_gradient, |factor, target| {
                scratch.add(reader, places, factor * share, target)
            });
            scratch.bias_gradient = bias_gradient;
            seen
        })
    }

    /// The rows' loss, and the gradient of its mean in the weights and in the bias.
    pub fn gradient(&mut self, rows: &[u32], at: &mut Iterate) -> (Seen, Weights, Vec<f64>) {
        let (task, share) = (self.task, 1.0 / rows.len() as f64);
        let mut parts = self.in_parts(rows, at, |mut batches, rows, at| {
            let mut gradient = Weights::zeros(&task.features, task.outputs(), task.precision);
            let seen = batches.each_piece(rows, at, |scratch, reader, places| {
                scratch.differentiate(task, share, 0.0);
                scratch.add(reader, places, share, &mut gradient);
            });
            (seen, gradient, batches.scratch.bias_gradient)
        });
        let mut sum = parts.remove(0);
        for (seen, gradient, bias_gradient) in parts {
            sum.0 += seen;
            sum.1.combine(1.0, 1.0, &gradient);
            vector::add_scaled(&mut sum.2, 1.0, &bias_gradient);
        }
        sum
    }

    /// The rows' loss.
    pub fn loss(&mut self, rows: &[u32], at: &mut Iterate) -> Seen {
        let parts = self
            .in_parts(rows, at, |mut batches, rows, at| batches.each_piece(rows, at, |_, _, _| {}));
        let mut sum = Seen::default();
        parts.into_iter().for_each(|part| sum += part);
        sum
    }

    fn in_parts<R: Send>(
        &mut self,
        rows: &[u32],
        at: &mut Iterate,
        job: impl Fn(Self, &[u32], &Iterate) -> R + Sync,
    ) -> Vec<R> {
        at.settle();
        let (task, dropout, at) = (self.task, self.dropout, &*at);
        let parts = threads::split(rows.len(), rows.len() * task.features.entries_per_row() / 4);
        let parts = parts.into_iter().map(|part| (part, self.random.u64(..))).collect();
        threads::map(parts, |(part, seed)| job(Self::new(task, dropout, seed), &rows[part], at))
    }

    /// Measures the rows a tile at a time, calling `then` while each is in cache.
    fn each_piece(
        &mut self,
        rows: &[u32],
        at: &Iterate,
        mut then: impl FnMut(&mut Scratch, &mut Reader, &[u32]),
    ) -> Seen {
        let (task, mut seen) = (self.task, Seen::default());
        let size = self.reader.tile_rows();
        for (index, piece) in rows.chunks(size).enumerate() {
            self.reader.expect_dense(&rows[index * size + piece.len()..]);
            self.read(piece, |scratch, reader, places| {
                seen += scratch.measure(task, at, reader, places, piece);
                then(scratch, reader, places);
            });
        }
        seen
    }

    /// Gives `job` a reader of these rows, standardised and with dropout, and their places in it.
    fn read<R>(
        &mut self,
        rows: &[u32],
        job: impl FnOnce(&mut Scratch, &mut Reader, &[u32]) -> R,
    ) -> R {
        if self.dropout == 0.0 && self.task.layout.scaling.is_none() {
            return job(&mut self.scratch, &mut self.reader, rows);
        }
        let copy = self.altered(rows);
        let features = Features::new(copy.view(), 0.0);
        let places: Vec<u32> = (0..rows.len() as u32).collect();
        job(
            &mut self.scratch,
            &mut Reader::new(&features, self.task.outputs(), self.task.precision),
            &places,
        )
    }

    fn altered(&mut self, rows: &[u32]) -> MatrixBuf {
        let (task, x) = (self.task, self.task.features.x);
        let (cutoff, boost) = ((self.dropout * u64::MAX as f64) as u64, 1.0 / (1.0 - self.dropout));
        let mut values = Vec::with_capacity(rows.len() * task.features.entries_per_row());
        let (mut indices, mut offsets) = (Vec::new(), vec![0]);
        let centred =
            task.layout.scaling.as_ref().filter(|_| x.is_sparse()).map_or(&[][..], |s| &s.centred);
        for &row in rows {
            let mut push = |j: usize, value: f64| {
                let kept = cutoff == 0 || self.random.u64(..) >= cutoff;
                values.push(task.scaled(j, value) * boost * f64::from(u8::from(kept)));
                indices.extend(x.is_sparse().then_some(j as u32));
            };
            // A centred column has a value even in the rows that do not store it.
            let mut unseen = centred.iter().copied().peekable();
            x.for_each_in_row(row as usize, |j, value| {
                while let Some(column) = unseen.next_if(|&column| column <= j) {
                    if column < j {
                        push(column, 0.0);
                    }
                }
                push(j, value);
            });
            unseen.for_each(|column| push(column, 0.0));
            offsets.push(values.len());
        }
        let copy = if x.is_sparse() {
            MatrixBuf::csr(values, indices, offsets, x.columns())
        } else {
            MatrixBuf::dense(values, rows.len(), x.columns())
        };
        copy.expect("rows of a checked matrix form a matrix")
    }
}
