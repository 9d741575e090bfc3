//! Products of dense rows with a few columns of weights.
//!
//! A tile's rows and the weight columns are both `stride` numbers long, a whole number of vectors.
//! A general matrix product would spend most of its time repacking shapes this thin.

mod chosen;
mod in_place;
mod scores;
mod sums;

use fearless_simd::prelude::*;

pub(super) use in_place::InPlace;
pub(super) use scores::{dot, scores};
pub(super) use sums::{add, are_few};

use super::memory::Lookahead;
use super::simd::{Real, Vector};

/// From this many outputs on, a general matrix product is faster.
pub(super) const MANY_OUTPUTS: usize = 33;
/// The most rows in a tile.
pub(super) const MOST_ROWS: usize = 256;
/// Four rows or vectors by three outputs: twelve sums, which with their operands fill AVX2's
/// sixteen registers.
const SIDE: usize = 4;

/// Splits outputs into groups of three where it can, and avoids leaving a group of one.
fn groups(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut first = 0;
    std::iter::from_fn(move || {
        let size = if outputs - first == 4 { 2 } else { (outputs - first).min(3) };
        first += size;
        (size > 0).then_some((first - size, size))
    })
}

/// How many turns the loops of a product with some rows will take, for each [`SIDE`] of them.
#[inline(always)]
fn turns<T: Real, S: Simd>(_: S, columns: usize, outputs: usize) -> usize {
    columns / Vector::<T, S>::LEN * outputs.div_ceil(3)
}

/// Dense rows for a kernel to read, each at least a vector long, and a way to fetch later ones.
trait Lines<'a, T> {
    /// How many there are, and their length.
    fn shape(&self) -> (usize, usize);
    fn row(&self, r: usize) -> &'a [T];
    /// Comes before each loop along the rows from `first` on.
    fn aim(&mut self, first: usize);
    /// Comes at each turn of such a loop.
    fn advance(&mut self);
}

/// Rows one after another.
struct Packed<'a, T> {
    tile: &'a [T],
    shape: (usize, usize),
    ahead: Lookahead<'a>,
}

impl<'a, T> Lines<'a, T> for Packed<'a, T> {
    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    #[inline(always)]
    fn row(&self, r: usize) -> &'a [T] {
        &self.tile[r * self.shape.1..][..self.shape.1]
    }

    #[inline(always)]
    fn aim(&mut self, _: usize) {
        self.ahead.aim();
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.ahead.advance();
    }
}
