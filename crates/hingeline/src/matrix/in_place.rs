//! Scores of f32 rows that the kernel can read where they lie, with no copy into a tile.

use std::ops::Range;

use fearless_simd::dispatch;

use super::simd::{lanes, level};
use super::{Matrix, Precision, Values, dense};

/// Dense rows that are a whole number of vectors long, as images and embeddings mostly are.
pub(crate) struct InPlace<'a> {
    values: &'a [f32],
    columns: usize,
    /// One output after another.
    weights: Vec<f32>,
}

impl<'a> InPlace<'a> {
    pub fn new(x: Matrix<'a>, theta: &[f64], outputs: usize) -> Option<Self> {
        let Values::F32(values) = x.values else { return None };
        let fits = !x.is_sparse() && x.columns.is_multiple_of(lanes(Precision::Single));
        let weights = (0..outputs).flat_map(|c| theta[c..].iter().step_by(outputs));
        (fits && outputs < dense::MANY_OUTPUTS).then(|| Self {
            values,
            columns: x.columns,
            weights: weights.map(|&weight| weight as f32).collect(),
        })
    }

    /// Writes the rows' scores, and returns the root of the sum of the rows' squares.
    pub fn scores(&self, rows: Range<usize>, scores: &mut [f32]) -> f64 {
        let (tile, rest) =
            self.values[rows.start * self.columns..].split_at(rows.len() * self.columns);
        let next = bytemuck::cast_slice(&rest[..rest.len().min(tile.len())]);
        dense::scores(tile, &self.weights, self.columns, scores, &[next]);
        f64::from(dispatch!(level(), simd => dense::dot(simd, tile, tile))).sqrt()
    }
}
