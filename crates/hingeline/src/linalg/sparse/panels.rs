//! Sparse kernels for several outputs, a panel of vectors at a time.

use fearless_simd::prelude::*;

use super::entries;
use crate::linalg::Features;
use crate::linalg::memory::prefetch;
use crate::linalg::simd::{Real, Vector, load};
use crate::linalg::view::Pattern;

/// The most vectors of one feature that are handled in one walk along a row.
const PANEL: usize = 5;
/// How many non-zeros ahead a feature's weights are fetched.
const AHEAD: usize = 12;

/// One row's entries. Every index is below `bias`, the position of the constant.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, V> {
    indices: &'a [u32],
    values: &'a [V],
    bias: usize,
    constant: f64,
}

#[inline(always)]
pub(super) fn row<'a, V>(
    features: &Features,
    pattern: Pattern<'a>,
    values: &'a [V],
    row: u32,
) -> Row<'a, V> {
    let (indices, values) = entries(pattern, values, row);
    Row { indices, values, bias: features.x.columns, constant: features.constant }
}

/// Calls a panel kernel with its width in vectors as a constant.
macro_rules! by_panel {
    ($vectors:expr, $kernel:ident($($argument:expr),*)) => {
        match $vectors {
            1 => $kernel::<_, _, _, 1>($($argument),*),
            2 => $kernel::<_, _, _, 2>($($argument),*),
            3 => $kernel::<_, _, _, 3>($($argument),*),
            4 => $kernel::<_, _, _, 4>($($argument),*),
            _ => $kernel::<_, _, _, PANEL>($($argument),*),
        }
    };
}

#[inline(always)]
pub(super) fn dot_panels<V: Real, T: Real, S: Simd>(
    simd: S,
    row: Row<V>,
    weights: &[T],
    scores: &mut [T],
) {
    let (stride, lanes) = (scores.len(), Vector::<T, S>::LEN);
    for (panel, scores) in scores.chunks_mut(PANEL * lanes).enumerate() {
        let weights = &weights[panel * PANEL * lanes..];
        by_panel!(scores.len() / lanes, dot_panel(simd, row, weights, stride, scores));
    }
}

#[inline(always)]
pub(super) fn add_panels<V: Real, T: Real, S: Simd>(
    simd: S,
    row: Row<V>,
    factors: &[T],
    weights: &mut [T],
) {
    let (stride, lanes) = (factors.len(), Vector::<T, S>::LEN);
    for (panel, factors) in factors.chunks(PANEL * lanes).enumerate() {
        let weights = &mut weights[panel * PANEL * lanes..];
        by_panel!(factors.len() / lanes, add_panel(simd, row, weights, stride, factors));
    }
}

#[inline(always)]
fn fetch_ahead<V, T>(row: &Row<V>, at: usize, weights: &[T], stride: usize, len: usize) {
    if let Some(&j) = row.indices.get(at + AHEAD) {
        for offset in (0..len * size_of::<T>()).step_by(64) {
            prefetch(weights.as_ptr().wrapping_add(j as usize * stride).wrapping_byte_add(offset));
        }
    }
}

#[inline(always)]
fn dot_panel<V: Real, T: Real, S: Simd, const N: usize>(
    simd: S,
    row: Row<V>,
    weights: &[T],
    stride: usize,
    scores: &mut [T],
) {
    let lanes = Vector::<T, S>::LEN;
    let mut sums = [Vector::<T, S>::splat(simd, T::narrow(row.constant)); N];
    for (v, sum) in sums.iter_mut().enumerate() {
        *sum *=
            Vector::<T, S>::from_slice(simd, &weights[row.bias * stride + v * lanes..][..lanes]);
    }
    for (at, (&j, x)) in row.indices.iter().zip(row.values).enumerate() {
        fetch_ahead(&row, at, weights, stride, N * lanes);
        let x = Vector::<T, S>::splat(simd, T::narrow(x.widen()));
        for (v, sum) in sums.iter_mut().enumerate() {
            // SAFETY: indices are below `bias`, whose vectors were just read with checks.
            *sum = x.mul_add(unsafe { load(simd, weights, j as usize * stride + v * lanes) }, *sum);
        }
    }
    for (v, sum) in sums.into_iter().enumerate() {
        sum.store_slice(&mut scores[v * lanes..][..lanes]);
    }
}

#[inline(always)]
fn add_panel<V: Real, T: Real, S: Simd, const N: usize>(
    simd: S,
    row: Row<V>,
    weights: &mut [T],
    stride: usize,
    factors: &[T],
) {
    let lanes = Vector::<T, S>::LEN;
    let mut g = [Vector::<T, S>::splat(simd, T::default()); N];
    for (v, g) in g.iter_mut().enumerate() {
        *g = SimdBase::from_slice(simd, &factors[v * lanes..][..lanes]);
        let slot = &mut weights[row.bias * stride + v * lanes..][..lanes];
        (*g * T::narrow(row.constant) + Vector::<T, S>::from_slice(simd, slot)).store_slice(slot);
    }
    for (at, (&j, x)) in row.indices.iter().zip(row.values).enumerate() {
        fetch_ahead(&row, at, weights, stride, N * lanes);
        let x = Vector::<T, S>::splat(simd, T::narrow(x.widen()));
        for (v, &g) in g.iter().enumerate() {
            let at = j as usize * stride + v * lanes;
            // SAFETY: indices are below `bias`, whose vectors were just written with checks.
            let slot = unsafe { weights.get_unchecked_mut(at..at + lanes) };
            x.mul_add(g, Vector::<T, S>::from_slice(simd, slot)).store_slice(slot);
        }
    }
}
