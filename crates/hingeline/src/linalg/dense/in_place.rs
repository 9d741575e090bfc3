//! Products of dense rows that are read where they lie, with no copy into a tile.

use fearless_simd::dispatch;

use super::scores::thin_scores;
use super::sums::add_few;
use super::{Lines, SIDE, turns};
use crate::linalg::Features;
use crate::linalg::memory::prefetch;
use crate::linalg::simd::{Real, level};
use crate::linalg::view::each_precision;

/// Some rows of a dense matrix of `T`.
#[derive(Clone, Copy)]
pub(in crate::linalg) struct InPlace<'a, T> {
    values: &'a [T],
    columns: usize,
    rows: &'a [u32],
}

impl<'a, T: Real> InPlace<'a, T> {
    pub fn new(features: &Features<'a>, rows: &'a [u32]) -> Self {
        let values = each_precision!(features.x.values, values => bytemuck::cast_slice(values));
        Self { values, columns: features.x.columns, rows }
    }

    /// As [`super::scores()`], for few outputs. The `next` rows will be asked for after these.
    pub fn scores(self, weights: &[T], stride: usize, scores: &mut [T], next: &[u32]) {
        dispatch!(level(), simd => {
            let turns = turns::<T, _>(simd, self.columns, weights.len() / stride);
            // A longer step would pass over cache lines.
            let step = (self.columns * size_of::<T>()).div_ceil(turns).min(64 / SIDE);
            let starts = &mut [self.values.as_ptr(); SIDE];
            let lines = Fetching { own: self, next, first: None, starts, turn: 0, offset: 0, step };
            thin_scores(simd, lines, (weights, stride), scores)
        });
    }

    /// As [`super::add`], for few factors, and rows that have just been scored.
    pub fn add(self, factors: &[T], stride: usize, weights: &mut [T]) {
        dispatch!(level(), simd => add_few(simd, self, factors, (weights, stride)));
    }
}

impl<'a, T> Lines<'a, T> for InPlace<'a, T> {
    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.columns)
    }

    #[inline(always)]
    fn row(&self, r: usize) -> &'a [T] {
        &self.values[self.rows[r] as usize * self.columns..][..self.columns]
    }

    fn aim(&mut self, _: usize) {}

    fn advance(&mut self) {}
}

/// While [`SIDE`] rows are read, it fetches the next ones side by side, which memory serves faster
/// than one after another.
struct Fetching<'a, 'b, T> {
    own: InPlace<'a, T>,
    next: &'b [u32],
    /// The first of the rows being read, and the starts of those being fetched.
    first: Option<usize>,
    starts: &'b mut [*const T; SIDE],
    turn: usize,
    /// How many bytes along them it has come, and goes at each turn.
    offset: usize,
    step: usize,
}

impl<'a, T> Lines<'a, T> for Fetching<'a, '_, T> {
    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        self.own.shape()
    }

    #[inline(always)]
    fn row(&self, r: usize) -> &'a [T] {
        self.own.row(r)
    }

    #[inline(always)]
    fn aim(&mut self, first: usize) {
        if self.first.replace(first) == Some(first) {
            return;
        }
        let InPlace { values, columns, rows } = self.own;
        for (r, start) in (first + SIDE..).zip(self.starts.iter_mut()) {
            let row = rows.get(r).or_else(|| self.next.get(r - rows.len())).unwrap_or(&rows[first]);
            *start = values.as_ptr().wrapping_add(*row as usize * columns);
        }
        self.offset = 0;
    }

    #[inline(always)]
    fn advance(&mut self) {
        prefetch(self.starts[self.turn % SIDE].wrapping_byte_add(self.offset));
        (self.turn, self.offset) = (self.turn + 1, self.offset + self.step);
    }
}
