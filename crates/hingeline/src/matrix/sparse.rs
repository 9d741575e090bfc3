//! Products of sparse rows with weights that lie feature by feature.
//!
//! A feature's weights are `stride` numbers: one, or a whole number of vectors, so that each
//! non-zero costs a few vector operations for all outputs together.

use fearless_simd::{dispatch, prelude::*};

use super::memory::prefetch;
use super::simd::{Real, Vector, level, load, vectorized};
use super::view::{Pattern, each_precision};
use super::{Features, Matrix};

/// The most vectors of one feature that are handled in one walk along a row.
const PANEL: usize = 5;
/// How many non-zeros ahead a feature's weights are fetched.
const AHEAD: usize = 12;
/// With one output, entries are taken this many at a time: a cache line of indices.
const RUN: usize = 16;

/// One row's entries. Every index is below `bias`, the position of the constant.
#[derive(Clone, Copy)]
struct Row<'a, V> {
    indices: &'a [u32],
    values: &'a [V],
    bias: usize,
    constant: f64,
}

#[inline(always)]
fn row<'a, V>(features: &Features, pattern: Pattern<'a>, values: &'a [V], row: u32) -> Row<'a, V> {
    let span = pattern.offsets[row as usize]..pattern.offsets[row as usize + 1];
    let (indices, values) = (&pattern.indices[span.clone()], &values[span]);
    Row { indices, values, bias: features.x.columns, constant: features.constant }
}

/// How many entries lie from the start of one row to that of the next to be read, wrapping round.
#[inline(always)]
fn distance(pattern: Pattern, row: u32, next: Option<&u32>) -> usize {
    pattern.offsets[*next.unwrap_or(&row) as usize].wrapping_sub(pattern.offsets[row as usize])
}

/// Fetches a run of the next row during each run of this one. Asking for a whole row at once would
/// stall the processor.
#[inline(always)]
fn fetch_run<V>(indices: &[u32], values: &[V], distance: usize) {
    prefetch(indices.as_ptr().wrapping_add(distance));
    for line in (0..RUN).step_by(64 / size_of::<V>()) {
        prefetch(values.as_ptr().wrapping_add(line).wrapping_add(distance));
    }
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

/// Writes `stride` scores for each row. The caller will next ask for the row `then`.
pub(super) fn scores<T: Real>(
    features: &Features,
    pattern: Pattern,
    (rows, then): (&[u32], Option<&u32>),
    (weights, stride): (&[T], usize),
    scores: &mut [T],
) {
    assert!(weights.len() >= features.width() * stride);
    each_precision!(features.x.values, values => {
        if stride == 1 {
            return vectorized(#[inline(always)] || for (r, (&at, score)) in rows.iter().zip(scores).enumerate() {
                let ahead = distance(pattern, at, rows.get(r + 1).or(then));
                *score = dot(row(features, pattern, values, at), weights, ahead);
            });
        }
        for (&at, scores) in rows.iter().zip(scores.chunks_exact_mut(stride)) {
            let row = row(features, pattern, values, at);
            dispatch!(level(), simd => dot_panels(simd, row, weights, scores));
        }
    });
}

/// Adds each row to the weights, with `stride` factors for each row.
pub(super) fn add<T: Real>(
    features: &Features,
    pattern: Pattern,
    rows: &[u32],
    factors: &[T],
    (weights, stride): (&mut [T], usize),
) {
    assert!(weights.len() >= features.width() * stride);
    each_precision!(features.x.values, values => {
                if stride == 1 {
            return vectorized(#[inline(always)] || for (r, (&at, &factor)) in rows.iter().zip(factors).enumerate() {
                if factor != T::default() {
                    let ahead = distance(pattern, at, rows.get(r + 1));
                    add_one(row(features, pattern, values, at), factor, weights, ahead);
                }
            });
        }
        for (&at, factors) in rows.iter().zip(factors.chunks_exact(stride)) {
            if factors.iter().any(|&factor| factor != T::default()) {
                let row = row(features, pattern, values, at);
                dispatch!(level(), simd => add_panels(simd, row, factors, weights));
            }
        }
    });
}

impl Matrix<'_> {
    /// Adds `factor` times one sparse row to `vector`, each entry also times its `scales`.
    pub(crate) fn add_row(&self, row: usize, factor: f64, scales: &[f64], vector: &mut [f64]) {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return };
        assert!(vector.len() >= self.columns && scales.len() >= self.columns);
        each_precision!(self.values, values => for (&j, x) in pattern.indices[span.clone()].iter().zip(&values[span]) {
            // SAFETY: a matrix's indices are below its width.
            unsafe { *vector.get_unchecked_mut(j as usize) += factor * x.widen() * scales.get_unchecked(j as usize) };
        });
    }

    /// The dot product of one sparse row with a dense vector.
    pub(crate) fn row_dot(&self, row: usize, vector: &[f64]) -> f64 {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return 0.0 };
        assert!(vector.len() >= self.columns);
        // SAFETY: a matrix's indices are below its width.
        each_precision!(self.values, values => unsafe { gathered_dot(&pattern.indices[span.clone()], &values[span], vector, 0) })
    }
}

#[inline(always)]
fn dot<V: Real, T: Real>(row: Row<V>, weights: &[T], ahead: usize) -> T {
    let bias = weights[row.bias] * T::narrow(row.constant);
    // SAFETY: indices are below `bias`, which the line above showed to be in range.
    bias + unsafe { gathered_dot(row.indices, row.values, weights, ahead) }
}

/// # Safety
///
/// Every index must be in range of `weights`.
#[inline(always)]
unsafe fn gathered_dot<V: Real, T: Real>(
    indices: &[u32],
    values: &[V],
    weights: &[T],
    ahead: usize,
) -> T {
    // SAFETY: the caller vouches for the indices.
    let term = |j: u32, x: V| unsafe { *weights.get_unchecked(j as usize) } * T::narrow(x.widen());
    let mut wide = [T::default(); 8];
    let ((long_indices, indices), (long_values, values)) =
        (indices.as_chunks::<RUN>(), values.as_chunks::<RUN>());
    for (indices, values) in long_indices.iter().zip(long_values) {
        fetch_run(indices, values, ahead);
        for lane in 0..8 {
            wide[lane] +=
                term(indices[lane], values[lane]) + term(indices[lane + 8], values[lane + 8]);
        }
    }
    fetch_run(indices, values, ahead);
    let mut sums: [T; 4] = std::array::from_fn(|lane| wide[lane] + wide[lane + 4]);
    let ((indices, last_indices), (values, last_values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    for (indices, values) in indices.iter().zip(values) {
        for lane in 0..4 {
            sums[lane] += term(indices[lane], values[lane]);
        }
    }
    for (&j, &x) in last_indices.iter().zip(last_values) {
        sums[0] += term(j, x);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

#[inline(always)]
fn add_one<V: Real, T: Real>(row: Row<V>, factor: T, weights: &mut [T], ahead: usize) {
    weights[row.bias] += factor * T::narrow(row.constant);
    // SAFETY: indices are below `bias`, which the line above showed to be in range.
    let mut add = |j: u32, change: T| *unsafe { weights.get_unchecked_mut(j as usize) } += change;
    let ((long_indices, indices), (long_values, values)) =
        (row.indices.as_chunks::<RUN>(), row.values.as_chunks::<RUN>());
    for (indices, values) in long_indices.iter().zip(long_values) {
        fetch_run(indices, values, ahead);
        (0..RUN).for_each(|at| add(indices[at], factor * T::narrow(values[at].widen())));
    }
    indices.iter().zip(values).for_each(|(&j, x)| add(j, factor * T::narrow(x.widen())));
}

#[inline(always)]
fn dot_panels<V: Real, T: Real, S: Simd>(simd: S, row: Row<V>, weights: &[T], scores: &mut [T]) {
    let (stride, lanes) = (scores.len(), Vector::<T, S>::LEN);
    for (panel, scores) in scores.chunks_mut(PANEL * lanes).enumerate() {
        let weights = &weights[panel * PANEL * lanes..];
        by_panel!(scores.len() / lanes, dot_panel(simd, row, weights, stride, scores));
    }
}

#[inline(always)]
fn add_panels<V: Real, T: Real, S: Simd>(simd: S, row: Row<V>, factors: &[T], weights: &mut [T]) {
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
