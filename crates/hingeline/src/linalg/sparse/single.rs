//! Sparse kernels for one output. They are bound by scattered reads and by branches.

use std::ops::Range;

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::ahead::{Ahead, RUN};
use super::entries;
use crate::linalg::simd::{Real, level};
use crate::linalg::view::{Pattern, each_precision};
use crate::linalg::{Matrix, shrink};

/// Up to this length, the branches between runs and their remainder cost more than runs save.
const SHORT: usize = 24;

pub(super) fn is_long(pattern: Pattern) -> bool {
    pattern.indices.len() > SHORT * (pattern.offsets.len() - 1)
}

impl Matrix<'_> {
    /// Adds `factor` times one sparse row to `vector`, each entry also times its `scales`.
    pub(crate) fn add_row(&self, row: usize, factor: f64, scales: &[f64], vector: &mut [f64]) {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return };
        assert!(vector.len() >= self.columns && scales.len() >= self.columns);
        // SAFETY: a matrix's indices are below its width.
        each_precision!(self.values, values => unsafe {
            let change = |j: usize, x: f64| factor * x * scales.get_unchecked(j);
            scatter(&pattern.indices[span.clone()], &values[span], vector.as_mut_ptr(), change)
        });
    }

    /// The dot product of one sparse row with a dense vector.
    pub(crate) fn row_dot(&self, row: usize, vector: &[f64]) -> f64 {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return 0.0 };
        assert!(vector.len() >= self.columns);
        let between = (span.len() > SHORT).then_some(|| {});
        each_precision!(self.values, values => {
            let entries = (&pattern.indices[span.clone()], &values[span]);
            // SAFETY: a matrix's indices are below its width.
            dispatch!(level(), simd => unsafe { gathered_dot(simd, entries, (vector, None), between) })
        })
    }
}

/// # Safety
///
/// The pattern's indices must be in range of `weights`.
#[inline(never)]
pub(super) unsafe fn dot_each<V: Real, T: Real, const LONG: bool>(
    pattern: Pattern,
    values: &[V],
    (rows, then): (&[u32], &[u32]),
    (weights, bias): (&[T], f64),
    scores: &mut [f64],
) {
    dispatch!(level(), simd => {
        let mut ahead = LONG.then(|| Ahead::new(pattern, values, spans(pattern, rows, then)));
        for (&at, score) in rows.iter().zip(scores) {
            let entries = entries(pattern, values, at);
            let fetch = ahead.as_mut().map(|ahead| || ahead.fetch_run());
            // SAFETY: the caller vouches for the indices.
            *score = bias + unsafe { gathered_dot(simd, entries, (weights, None), fetch) };
            ahead.iter_mut().for_each(|ahead| ahead.fetch_rest(entries.0.len()));
        }
    });
}

#[inline(always)]
fn spans<'a>(
    pattern: Pattern<'a>,
    rows: &'a [u32],
    then: &'a [u32],
) -> impl Iterator<Item = Range<usize>> {
    rows.iter().chain(then).map(move |&row| pattern.span(row))
}

/// It goes run by run if it has something to do `between` runs, and otherwise entry by entry.
/// Each weight is shrunk by any `threshold`. The arithmetic is in f64 whatever the weights' type,
/// which costs nothing beside the reads.
///
/// # Safety
///
/// Every index must be in range of `weights`.
#[inline(always)]
unsafe fn gathered_dot<V: Real, T: Real, S: Simd>(
    simd: S,
    (indices, values): (&[u32], &[V]),
    (weights, threshold): (&[T], Option<f64>),
    between: Option<impl FnMut()>,
) -> f64 {
    // SAFETY: the caller vouches for the indices.
    let weight = |j: u32| unsafe { weights.get_unchecked(j as usize).widen() };
    let one_by_one = |indices: &[u32], values: &[V]| {
        indices.iter().zip(values).fold(0.0, |sum, (&j, &x)| {
            // This keeps the loop from being unrolled, which would add a branch to mispredict.
            std::hint::black_box(());
            sum + threshold.map_or(weight(j), |threshold| shrink(weight(j), threshold)) * x.widen()
        })
    };
    let Some(mut between) = between else { return one_by_one(indices, values) };
    let mut sums = [f64x4::splat(simd, 0.0); 2];
    let ((long_indices, indices), (long_values, values)) =
        (indices.as_chunks::<RUN>(), values.as_chunks::<RUN>());
    for (indices, values) in long_indices.iter().zip(long_values) {
        between();
        for (at, (j, x)) in indices.as_chunks().0.iter().zip(values.as_chunks().0).enumerate() {
            let mut w: f64x4<S> = <[u32; 4]>::map(*j, weight).simd_into(simd);
            if let Some(threshold) = threshold {
                w -= w.max(-threshold).min(threshold);
            }
            let x: f64x4<S> = <[V; 4]>::map(*x, V::widen).simd_into(simd);
            sums[at % 2] = w.mul_add(x, sums[at % 2]);
        }
    }
    (sums[0] + sums[1]).reduce_sum() + one_by_one(indices, values)
}

/// Adds each row to the weights, times the `factor` of its place and its dot product with them, as
/// shrunk by `threshold`. The caller will next ask for the rows `then`.
pub(in crate::linalg) fn dot_and_add<T: Real>(
    x: Matrix,
    (rows, then): (&[u32], &[u32]),
    (weights, threshold): (&mut [T], f64),
    factor: &mut dyn FnMut(usize, f64) -> f64,
) {
    let pattern = x.pattern.expect("only sparse rows are taken in turn");
    assert!(weights.len() >= x.columns);
    each_precision!(x.values, values => dispatch!(level(), simd => {
        let mut ahead = Ahead::new(pattern, values, spans(pattern, rows, then));
        for (r, &row) in rows.iter().enumerate() {
            let entries = entries(pattern, values, row);
            let fetch = Some(|| ahead.fetch_run());
            // SAFETY: a matrix's indices are below its width.
            let dot = unsafe {
                match threshold > 0.0 {
                    true => gathered_dot(simd, entries, (weights, Some(threshold)), fetch),
                    false => gathered_dot(simd, entries, (weights, None), fetch),
                }
            };
            ahead.fetch_rest(entries.0.len());
            let factor = T::flushed(factor(r, dot));
            if factor != T::default() {
                let change = |_, x| factor * T::narrow(x);
                // SAFETY: as above.
                unsafe { scatter(entries.0, entries.1, weights.as_mut_ptr(), change) };
            }
        }
    }));
}

/// Returns the sum of the factors.
///
/// # Safety
///
/// The pattern's indices must be in range of `weights`.
#[inline(never)]
pub(super) unsafe fn add_each<V: Real, T: Real, const LONG: bool>(
    pattern: Pattern,
    values: &[V],
    rows: &[u32],
    factors: &[f64],
    weights: &mut [T],
) -> T {
    let terms = rows.iter().zip(factors).map(|(&row, &factor)| (row, T::flushed(factor)));
    let terms = terms.filter(|&(_, factor)| factor != T::default());
    let spans = terms.map(|(row, factor)| (pattern.span(row), factor));
    // SAFETY: the caller vouches for the indices.
    unsafe { add_spans::<_, _, LONG>(pattern, values, spans, weights.as_mut_ptr()) }
}

/// Adds spans of entries, each times its factor, to the weights. Returns the sum of the factors.
///
/// # Safety
///
/// As for [`scatter`].
#[inline(always)]
pub(super) unsafe fn add_spans<V: Real, T: Real, const LONG: bool>(
    pattern: Pattern,
    values: &[V],
    spans: impl Iterator<Item = (Range<usize>, T)> + Clone,
    weights: *mut T,
) -> T {
    let mut ahead = LONG.then(|| Ahead::new(pattern, values, spans.clone().map(|(span, _)| span)));
    let mut total = T::default();
    for (span, factor) in spans {
        total += factor;
        let (mut indices, mut values) = (&pattern.indices[span.clone()], &values[span.clone()]);
        let change = |_, x| factor * T::narrow(x);
        if let Some(ahead) = &mut ahead {
            let (long_indices, long_values);
            ((long_indices, indices), (long_values, values)) =
                (indices.as_chunks::<RUN>(), values.as_chunks::<RUN>());
            for (indices, values) in long_indices.iter().zip(long_values) {
                ahead.fetch_run();
                // SAFETY: the caller vouches for the indices.
                unsafe { scatter(indices, values, weights, change) };
            }
            ahead.fetch_rest(span.len());
        }
        // SAFETY: as above.
        unsafe { scatter(indices, values, weights, change) };
    }
    total
}

/// Adds `change(j, x)` to `sums[j]` for each entry. No index may repeat.
///
/// Four sums are read before any is written. Many virtual machines make each read wait for the
/// address of every earlier write, which would otherwise halve the speed.
///
/// # Safety
///
/// At each index from `sums` there must be a number that nothing else is using.
#[inline(always)]
pub(in crate::linalg) unsafe fn scatter<V: Real, T: Real>(
    indices: &[u32],
    values: &[V],
    sums: *mut T,
    change: impl Fn(usize, f64) -> T,
) {
    // SAFETY: the caller vouches for the indices.
    let read =
        |j: u32, x: V| unsafe { *sums.wrapping_add(j as usize) } + change(j as usize, x.widen());
    // SAFETY: as above.
    let write = |j: u32, sum: T| unsafe { *sums.wrapping_add(j as usize) = sum };
    let ((indices, last_indices), (values, last_values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    for (&[a, b, c, d], x) in indices.iter().zip(values) {
        let new = [(a, read(a, x[0])), (b, read(b, x[1])), (c, read(c, x[2])), (d, read(d, x[3]))];
        new.into_iter().for_each(|(j, sum)| write(j, sum));
    }
    last_indices.iter().zip(last_values).take(3).for_each(|(&j, &x)| write(j, read(j, x)));
}
