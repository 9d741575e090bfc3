//! Dense rows times weights.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{dispatch, prelude::*};

use super::{Lines, MANY_OUTPUTS, Packed, SIDE, groups, turns};
use crate::linalg::memory::Lookahead;
use crate::linalg::simd::{Real, Vector, level, load};

/// Sets `scores[r * outputs + c]` to the dot product of row r and weight column c.
pub(in crate::linalg) fn scores<T: Real>(
    tile: &[T],
    weights: &[T],
    stride: usize,
    scores: &mut [T],
    next: &[&[u8]],
) {
    let (rows, outputs) = (tile.len() / stride, weights.len() / stride);
    if outputs >= MANY_OUTPUTS && rows >= SIDE {
        let tile = MatRef::from_column_major_slice(tile, stride, rows);
        let weights = MatRef::from_row_major_slice(weights, outputs, stride);
        let scores = MatMut::from_column_major_slice_mut(scores, outputs, rows);
        return matmul(scores, Accum::Replace, weights, tile, T::narrow(1.0), Par::Seq);
    }
    dispatch!(level(), simd => {
        let ahead = Lookahead::new(next, turns::<T, _>(simd, tile.len() / SIDE, outputs));
        thin_scores(simd, Packed { tile, shape: (rows, stride), ahead }, (weights, stride), scores)
    });
}

#[inline(always)]
pub(super) fn thin_scores<'a, T: Real, S: Simd>(
    simd: S,
    mut lines: impl Lines<'a, T>,
    (weights, stride): (&[T], usize),
    scores: &mut [T],
) {
    let (rows, outputs) = (lines.shape().0, weights.len() / stride);
    for (r, scores) in (0..rows).step_by(SIDE).zip(scores.chunks_mut(SIDE * outputs)) {
        if r + SIDE > rows {
            for (r, scores) in (r..rows).zip(scores.chunks_mut(outputs)) {
                for (column, score) in weights.chunks(stride).zip(scores) {
                    *score = dot(simd, lines.row(r), column);
                }
            }
            continue;
        }
        let rows = [lines.row(r), lines.row(r + 1), lines.row(r + 2), lines.row(r + 3)];
        for (first, size) in groups(outputs) {
            let (weights, scores) = ((&weights[first * stride..], stride), &mut scores[first..]);
            lines.aim(r);
            match size {
                1 => dots::<T, S, 1>(simd, rows, weights, scores, outputs, &mut lines),
                2 => dots::<T, S, 2>(simd, rows, weights, scores, outputs, &mut lines),
                _ => dots::<T, S, 3>(simd, rows, weights, scores, outputs, &mut lines),
            }
        }
    }
}

/// The dot products of [`SIDE`] rows with the first `C` weight columns.
#[inline(always)]
fn dots<'a, T: Real, S: Simd, const C: usize>(
    simd: S,
    rows: [&[T]; SIDE],
    (weights, stride): (&[T], usize),
    scores: &mut [T],
    outputs: usize,
    ahead: &mut impl Lines<'a, T>,
) {
    let (columns, lanes) = (rows[0].len(), Vector::<T, S>::LEN);
    assert!(rows.iter().all(|row| row.len() == columns));
    assert!(columns >= lanes && weights.len() >= (C - 1) * stride + columns);
    let zero = Vector::<T, S>::splat(simd, T::default());
    let mut sums = [[zero; C]; SIDE];
    for at in (0..columns / lanes).map(|vector| vector * lanes) {
        ahead.advance();
        // SAFETY: `at + lanes ≤ columns`, which the assertions show every row and column to hold.
        unsafe { add_products(simd, rows, (weights, stride), at, None, &mut sums) };
    }
    if columns % lanes > 0 {
        // The last vector overlaps the one before, whose entries must not count twice.
        let is_new = |lane: usize| T::narrow(f64::from(u8::from(lane + columns % lanes >= lanes)));
        let (at, mask) = (columns - lanes, Some(SimdBase::from_fn(simd, is_new)));
        // SAFETY: as above.
        unsafe { add_products(simd, rows, (weights, stride), at, mask, &mut sums) };
    }
    let mut totals = [[T::default(); C]; SIDE];
    for r in 0..SIDE {
        for c in 0..C {
            totals[r][c] = sums[r][c].reduce_sum();
        }
    }
    for (r, totals) in totals.iter().enumerate() {
        scores[r * outputs..][..C].copy_from_slice(totals);
    }
}

/// Adds the products of the rows' and the weight columns' vectors at `at`, times any `mask`.
///
/// # Safety
///
/// Each row, and each of `C` weight columns, must hold a whole vector from `at` on.
#[inline(always)]
unsafe fn add_products<T: Real, S: Simd, const C: usize>(
    simd: S,
    rows: [&[T]; SIDE],
    (weights, stride): (&[T], usize),
    at: usize,
    mask: Option<Vector<T, S>>,
    sums: &mut [[Vector<T, S>; C]; SIDE],
) {
    let mut w = [Vector::<T, S>::splat(simd, T::default()); C];
    for (c, w) in w.iter_mut().enumerate() {
        // SAFETY: the caller vouches for the range.
        *w = unsafe { load(simd, weights, c * stride + at) };
        if let Some(mask) = mask {
            *w *= mask;
        }
    }
    for (row, sums) in rows.iter().zip(sums) {
        // SAFETY: as above.
        let x = unsafe { load(simd, row, at) };
        for c in 0..C {
            sums[c] = x.mul_add(w[c], sums[c]);
        }
    }
}

/// The dot product of two slices of any equal length.
#[inline(always)]
pub(in crate::linalg) fn dot<T: Real, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    let lanes = Vector::<T, S>::LEN;
    let b = &b[..a.len()];
    let mut sums = [Vector::<T, S>::splat(simd, T::default()); 4];
    let mut at = 0;
    for count in [4, 1] {
        while at + count * lanes <= a.len() {
            for sum in &mut sums[..count] {
                // SAFETY: the loop's condition leaves room for `count` vectors in both slices.
                *sum = unsafe { load(simd, a, at).mul_add(load(simd, b, at), *sum) };
                at += lanes;
            }
        }
    }
    let sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum();
    a[at..].iter().zip(&b[at..]).fold(sum, |sum, (&a, &b)| sum + a * b)
}
