//! Batches of any size: reading their rows, and sharing large ones among threads.

use fastrand::Rng;

use super::iterate::Iterate;
use super::problem::SgdProblem;
use super::rate::Rate;
use super::scratch::{Scratch, Seen};
use crate::linalg::{Features, Reader, Weights, prefetch_at, vector};
use crate::{MatrixBuf, threads};

/// A batch of more rows than this is taken in pieces, on all threads, if it is not too sparse.
const LARGE: usize = 512;

/// One thread's means of reading batches.
pub(crate) struct Batches<'a> {
    problem: &'a SgdProblem<'a>,
    reader: Reader<'a>,
    scratch: Scratch,
    dropout: f64,
    pub random: Rng,
}

impl<'a> Batches<'a> {
    pub fn new(problem: &'a SgdProblem<'a>, dropout: f64, seed: u64) -> Self {
        let reader = Reader::direct(&problem.features, problem.outputs(), problem.precision);
        Self { problem, reader, scratch: Scratch::default(), dropout, random: Rng::with_seed(seed) }
    }

    /// Moves `at` against the gradient of the rows' mean loss. Returns their loss before the move.
    /// The following batches will be taken from `next`.
    pub fn step(&mut self, rows: &[u32], next: &[u32], rate: Rate, at: &mut Iterate) -> Seen {
        let (problem, share) = (self.problem, 1.0 / rows.len() as f64);
        let entries = rows.len() * problem.features.entries_per_row();
        if rows.len() > LARGE && entries > 4 * problem.features.width() {
            let (seen, gradient, bias_gradient) = self.gradient(rows, at);
            at.step(rate, &bias_gradient, |factor, target| target.combine(1.0, factor, &gradient));
            return seen;
        }
        let (next, later) = next.split_at(next.len().min(rows.len()));
        problem.features.prefetch_places(&later[..later.len().min(rows.len())]);
        prefetch_at(&problem.labels, next);
        prefetch_at(&problem.weights, next);
        self.reader.expect(next);
        at.prepare(rows);
        let reach = rate.own_share
            * rate.weights
            * share
            * (problem.mean_square - problem.layout.constant.powi(2));
        self.read(rows, |scratch, reader, places| {
            if problem.in_turn {
                return scratch.step_in_turn((problem, at), reader, (places, rows), (rate, reach));
            }
            let seen = scratch.measure(problem, at, reader, places, rows);
            scratch.bias_gradient.clear();
            scratch.differentiate(problem, share, reach);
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
        let (problem, share) = (self.problem, 1.0 / rows.len() as f64);
        let mut parts = self.in_parts(rows, at, |mut batches, rows, at| {
            let mut gradient =
                Weights::zeros(&problem.features, problem.outputs(), problem.precision);
            let seen = batches.each_piece(rows, at, |scratch, reader, places| {
                scratch.differentiate(problem, share, 0.0);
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
        let (problem, dropout, at) = (self.problem, self.dropout, &*at);
        let parts = threads::split(rows.len(), rows.len() * problem.features.entries_per_row() / 4);
        let parts = parts.into_iter().map(|part| (part, self.random.u64(..))).collect();
        threads::map(parts, |(part, seed)| job(Self::new(problem, dropout, seed), &rows[part], at))
    }

    /// Measures the rows a tile at a time, calling `then` while each is in cache.
    fn each_piece(
        &mut self,
        rows: &[u32],
        at: &Iterate,
        mut then: impl FnMut(&mut Scratch, &mut Reader, &[u32]),
    ) -> Seen {
        let (problem, mut seen) = (self.problem, Seen::default());
        let size = self.reader.tile_rows();
        for (index, piece) in rows.chunks(size).enumerate() {
            self.reader.expect_dense(&rows[index * size + piece.len()..]);
            self.read(piece, |scratch, reader, places| {
                seen += scratch.measure(problem, at, reader, places, piece);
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
        if self.dropout == 0.0 && self.problem.layout.scaling.is_none() {
            return job(&mut self.scratch, &mut self.reader, rows);
        }
        let copy = self.altered(rows);
        let features = Features::new(copy.view(), 0.0);
        let places: Vec<u32> = (0..rows.len() as u32).collect();
        job(
            &mut self.scratch,
            &mut Reader::new(&features, self.problem.outputs(), self.problem.precision),
            &places,
        )
    }

    fn altered(&mut self, rows: &[u32]) -> MatrixBuf {
        let (problem, x) = (self.problem, self.problem.features.x);
        let (cutoff, boost) = ((self.dropout * u64::MAX as f64) as u64, 1.0 / (1.0 - self.dropout));
        let mut values = Vec::with_capacity(rows.len() * problem.features.entries_per_row());
        let (mut indices, mut offsets) = (Vec::new(), vec![0]);
        let centred = problem
            .layout
            .scaling
            .as_ref()
            .filter(|_| x.is_sparse())
            .map_or(&[][..], |s| &s.centred);
        for &row in rows {
            let mut push = |j: usize, value: f64| {
                let kept = cutoff == 0 || self.random.u64(..) >= cutoff;
                values.push(problem.scaled(j, value) * boost * f64::from(u8::from(kept)));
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
