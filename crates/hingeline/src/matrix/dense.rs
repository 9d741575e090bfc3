//! Products of a tile of dense rows with a few columns of weights.
//!
//! Rows and weight columns are both `stride` numbers long, a whole number of vectors. A general
//! matrix product would spend most of its time repacking shapes this thin.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{dispatch, prelude::*};

use super::memory::Lookahead;
use super::simd::{Real, Vector, level, load};

/// From this many outputs on, a general matrix product is faster.
pub(super) const MANY_OUTPUTS: usize = 33;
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

fn lookahead<'a, T: Real, S: Simd>(
    next: &'a [&'a [u8]],
    tile: &[T],
    outputs: usize,
) -> Lookahead<'a> {
    Lookahead::new(next, tile.len() / (SIDE * Vector::<T, S>::LEN) * outputs.div_ceil(3))
}

/// Sets `scores[r * outputs + c]` to the dot product of row r and weight column c.
pub(super) fn scores<T: Real>(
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
    dispatch!(level(), simd => thin_scores(simd, tile, weights, stride, scores, next));
}

#[inline(always)]
fn thin_scores<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    weights: &[T],
    stride: usize,
    scores: &mut [T],
    next: &[&[u8]],
) {
    let outputs = weights.len() / stride;
    let mut ahead = lookahead::<T, S>(next, tile, outputs);
    for (rows, scores) in tile.chunks(SIDE * stride).zip(scores.chunks_mut(SIDE * outputs)) {
        if rows.len() < SIDE * stride {
            for (row, scores) in rows.chunks(stride).zip(scores.chunks_mut(outputs)) {
                for (column, score) in weights.chunks(stride).zip(scores) {
                    *score = dot(simd, row, column);
                }
            }
            continue;
        }
        for (first, size) in groups(outputs) {
            let (weights, scores) = (&weights[first * stride..], &mut scores[first..]);
            ahead.aim();
            match size {
                1 => dots::<T, S, 1>(simd, rows, weights, scores, outputs, &mut ahead),
                2 => dots::<T, S, 2>(simd, rows, weights, scores, outputs, &mut ahead),
                _ => dots::<T, S, 3>(simd, rows, weights, scores, outputs, &mut ahead),
            }
        }
    }
}

/// The dot products of [`SIDE`] rows with the first `C` weight columns.
#[inline(always)]
fn dots<T: Real, S: Simd, const C: usize>(
    simd: S,
    rows: &[T],
    weights: &[T],
    scores: &mut [T],
    outputs: usize,
    ahead: &mut Lookahead,
) {
    let (stride, lanes) = (rows.len() / SIDE, Vector::<T, S>::LEN);
    assert!(weights.len() >= C * stride);
    let zero = Vector::<T, S>::splat(simd, T::default());
    let mut sums = [[zero; C]; SIDE];
    for at in (0..stride / lanes).map(|vector| vector * lanes) {
        ahead.advance();
        let mut w = [zero; C];
        for (c, w) in w.iter_mut().enumerate() {
            // SAFETY: `at + lanes ≤ stride`, and `weights` holds `C` strides.
            *w = unsafe { load(simd, weights, c * stride + at) };
        }
        for (r, sums) in sums.iter_mut().enumerate() {
            // SAFETY: `at + lanes ≤ stride`, and `rows` holds `SIDE` strides.
            let x = unsafe { load(simd, rows, r * stride + at) };
            for c in 0..C {
                sums[c] = x.mul_add(w[c], sums[c]);
            }
        }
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

/// The dot product of two slices of any equal length.
#[inline(always)]
pub(super) fn dot<T: Real, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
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

/// Adds `factors[r * outputs + c]` times row r to weight column c.
pub(super) fn add<T: Real>(
    tile: &[T],
    factors: &[T],
    stride: usize,
    weights: &mut [T],
    next: &[&[u8]],
) {
    let (rows, outputs) = (tile.len() / stride, weights.len() / stride);
    if outputs > 1
        && 5 * factors.iter().filter(|&&factor| factor != T::default()).count() < factors.len()
    {
        return dispatch!(level(), simd => add_few(simd, tile, factors, stride, weights, next));
    }
    if outputs >= MANY_OUTPUTS && rows >= SIDE {
        let tile = MatRef::from_column_major_slice(tile, stride, rows);
        let factors = MatRef::from_row_major_slice(factors, rows, outputs);
        let weights = MatMut::from_column_major_slice_mut(weights, stride, outputs);
        return matmul(weights, Accum::Add, tile, factors, T::narrow(1.0), Par::Seq);
    }
    dispatch!(level(), simd => thin_add(simd, tile, factors, stride, weights, next));
}

/// As [`add`], one factor at a time: a hinge leaves most of them zero.
#[inline(always)]
fn add_few<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    factors: &[T],
    stride: usize,
    weights: &mut [T],
    next: &[&[u8]],
) {
    let (outputs, lanes) = (weights.len() / stride, Vector::<T, S>::LEN);
    let mut ahead = Lookahead::new(next, tile.len() / (SIDE * lanes));
    for (row, factors) in tile.chunks_exact(stride).zip(factors.chunks_exact(outputs)) {
        for (c, &factor) in
            factors.iter().enumerate().filter(|(_, factor)| **factor != T::default())
        {
            let factor = Vector::<T, S>::splat(simd, factor);
            let mut slots = weights[c * stride..][..stride].chunks_exact_mut(SIDE * lanes);
            let mut values = row.chunks_exact(SIDE * lanes);
            ahead.aim();
            for (slots, values) in slots.by_ref().zip(values.by_ref()) {
                ahead.advance();
                add_vectors(simd, factor, values, slots);
            }
            add_vectors(simd, factor, values.remainder(), slots.into_remainder());
        }
    }
}

#[inline(always)]
fn add_vectors<T: Real, S: Simd>(simd: S, factor: Vector<T, S>, values: &[T], slots: &mut [T]) {
    let lanes = Vector::<T, S>::LEN;
    for (slot, x) in slots.chunks_exact_mut(lanes).zip(values.chunks_exact(lanes)) {
        let x = Vector::<T, S>::from_slice(simd, x);
        x.mul_add(factor, Vector::<T, S>::from_slice(simd, slot)).store_slice(slot);
    }
}

#[inline(always)]
fn thin_add<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    factors: &[T],
    stride: usize,
    weights: &mut [T],
    next: &[&[u8]],
) {
    let (outputs, lanes) = (weights.len() / stride, Vector::<T, S>::LEN);
    let mut ahead = lookahead::<T, S>(next, tile, outputs);
    let shape = (tile.len() / stride, stride, outputs);
    let mut at = 0;
    while at < stride {
        // Two vectors at a time halve the wait of each sum for the one before.
        let vectors =
            [SIDE, 2, 1].into_iter().find(|count| at + count * lanes <= stride).unwrap_or(1);
        for (first, size) in groups(outputs) {
            let (x, g, w) = (&tile[at..], &factors[first..], &mut weights[first * stride + at..]);
            ahead.aim();
            match (vectors, size) {
                (SIDE, 1) => add_panel::<T, S, SIDE, 1>(simd, x, g, w, shape, &mut ahead),
                (SIDE, 2) => add_panel::<T, S, SIDE, 2>(simd, x, g, w, shape, &mut ahead),
                (SIDE, _) => add_panel::<T, S, SIDE, 3>(simd, x, g, w, shape, &mut ahead),
                (2, 1) => add_panel::<T, S, 2, 1>(simd, x, g, w, shape, &mut ahead),
                (2, 2) => add_panel::<T, S, 2, 2>(simd, x, g, w, shape, &mut ahead),
                (2, _) => add_panel::<T, S, 2, 3>(simd, x, g, w, shape, &mut ahead),
                (_, 1) => add_panel::<T, S, 1, 1>(simd, x, g, w, shape, &mut ahead),
                (_, 2) => add_panel::<T, S, 1, 2>(simd, x, g, w, shape, &mut ahead),
                (_, _) => add_panel::<T, S, 1, 3>(simd, x, g, w, shape, &mut ahead),
            }
        }
        at += vectors * lanes;
    }
}

/// Updates the first `V` vectors of the first `C` weight columns.
#[inline(always)]
fn add_panel<T: Real, S: Simd, const V: usize, const C: usize>(
    simd: S,
    tile: &[T],
    factors: &[T],
    weights: &mut [T],
    (rows, stride, outputs): (usize, usize, usize),
    ahead: &mut Lookahead,
) {
    let lanes = Vector::<T, S>::LEN;
    let last = rows.saturating_sub(1);
    assert!(tile.len() >= last * stride + V * lanes && factors.len() >= last * outputs + C);
    assert!(weights.len() >= (C - 1) * stride + V * lanes);
    let zero = Vector::<T, S>::splat(simd, T::default());
    let mut sums = [[zero; C]; V];
    for r in 0..rows {
        ahead.advance();
        let mut g = [zero; C];
        for (c, g) in g.iter_mut().enumerate() {
            // SAFETY: the first assertion covers the last row's factors.
            *g = SimdBase::splat(simd, unsafe { *factors.get_unchecked(r * outputs + c) });
        }
        for (v, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the first assertion covers the last row's vectors.
            let x = unsafe { load(simd, tile, r * stride + v * lanes) };
            for c in 0..C {
                sums[c] = x.mul_add(g[c], sums[c]);
            }
        }
    }
    for (v, sums) in sums.into_iter().enumerate() {
        for (c, sum) in sums.into_iter().enumerate() {
            let at = c * stride + v * lanes;
            // SAFETY: the second assertion covers the last column's vectors.
            let slot = unsafe { weights.get_unchecked_mut(at..at + lanes) };
            (sum + Vector::<T, S>::from_slice(simd, slot)).store_slice(slot);
        }
    }
}
