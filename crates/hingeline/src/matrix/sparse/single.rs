//! Sparse kernels for one output. They are bound by scattered reads and by branches.

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::entries;
use crate::matrix::Matrix;
use crate::matrix::memory::prefetch_line;
use crate::matrix::simd::{Real, level};
use crate::matrix::view::{Pattern, each_precision};

/// Entries are taken this many at a time: a cache line of indices.
const RUN: usize = 16;
/// Up to this length, the branches between runs and their remainder cost more than runs save.
const SHORT: usize = 24;
/// From this many entries on, a matrix will not stay in cache from one pass to the next.
const UNCACHED: usize = 4 << 20;

pub(super) fn is_long(pattern: Pattern) -> bool {
    pattern.indices.len() > SHORT * (pattern.offsets.len() - 1)
}

/// Where the next row to be read lies.
#[derive(Clone, Copy, Default)]
struct Ahead {
    /// In entries from the start of this row, wrapping round.
    distance: usize,
    /// Whether to keep it out of the outer caches, where it would only displace the weights.
    passes_through: bool,
}

impl Ahead {
    #[inline(always)]
    fn new(pattern: Pattern, row: u32, next: Option<&u32>) -> Self {
        let start = |row: &u32| pattern.offsets[*row as usize];
        Self {
            distance: start(next.unwrap_or(&row)).wrapping_sub(start(&row)),
            passes_through: pattern.indices.len() > UNCACHED,
        }
    }

    /// Fetches a run of the next row during each run of this one. Asking for a whole row at once
    /// would stall the processor.
    #[inline(always)]
    fn fetch_run<V>(self, indices: &[u32], values: &[V]) {
        let Self { distance, passes_through } = self;
        prefetch_line(indices.as_ptr().wrapping_add(distance), passes_through);
        for line in (0..RUN).step_by(64 / size_of::<V>()) {
            prefetch_line(
                values.as_ptr().wrapping_add(line).wrapping_add(distance),
                passes_through,
            );
        }
    }
}

impl Matrix<'_> {
    /// Adds `factor` times one sparse row to `vector`, each entry also times its `scales`.
    pub(crate) fn add_row(&self, row: usize, factor: f64, scales: &[f64], vector: &mut [f64]) {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return };
        assert!(vector.len() >= self.columns && scales.len() >= self.columns);
        // SAFETY: a matrix's indices are below its width.
        each_precision!(self.values, values => unsafe {
            let change = |j: usize, x: f64| factor * x * scales.get_unchecked(j);
            scatter(&pattern.indices[span.clone()], &values[span], vector, change)
        });
    }

    /// The dot product of one sparse row with a dense vector.
    pub(crate) fn row_dot(&self, row: usize, vector: &[f64]) -> f64 {
        let (span, Some(pattern)) = (self.span(row), self.pattern) else { return 0.0 };
        assert!(vector.len() >= self.columns);
        let ahead = (span.len() > SHORT).then(Ahead::default);
        each_precision!(self.values, values => {
            let entries = (&pattern.indices[span.clone()], &values[span]);
            // SAFETY: a matrix's indices are below its width.
            dispatch!(level(), simd => unsafe { gathered_dot(simd, entries, vector, ahead) })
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
    (rows, then): (&[u32], Option<&u32>),
    (weights, bias): (&[T], f64),
    scores: &mut [f64],
) {
    dispatch!(level(), simd => for (r, (&at, score)) in rows.iter().zip(scores).enumerate() {
        let ahead = LONG.then(|| Ahead::new(pattern, at, rows.get(r + 1).or(then)));
        // SAFETY: the caller vouches for the indices.
        *score = bias + unsafe { gathered_dot(simd, entries(pattern, values, at), weights, ahead) };
    });
}

/// It goes run by run if told how far `ahead` the next row lies, and otherwise entry by entry.
/// The arithmetic is in f64 whatever the weights' type, which costs nothing beside the reads.
///
/// # Safety
///
/// Every index must be in range of `weights`.
#[inline(always)]
unsafe fn gathered_dot<V: Real, T: Real, S: Simd>(
    simd: S,
    (indices, values): (&[u32], &[V]),
    weights: &[T],
    ahead: Option<Ahead>,
) -> f64 {
    // SAFETY: the caller vouches for the indices.
    let weight = |j: u32| unsafe { weights.get_unchecked(j as usize).widen() };
    let in_turn = |indices: &[u32], values: &[V]| {
        indices.iter().zip(values).fold(0.0, |sum, (&j, &x)| {
            // This keeps the loop from being unrolled, which would add a branch to mispredict.
            std::hint::black_box(());
            sum + weight(j) * x.widen()
        })
    };
    let Some(ahead) = ahead else { return in_turn(indices, values) };
    let mut sums = [f64x4::splat(simd, 0.0); 2];
    let ((long_indices, indices), (long_values, values)) =
        (indices.as_chunks::<RUN>(), values.as_chunks::<RUN>());
    for (indices, values) in long_indices.iter().zip(long_values) {
        ahead.fetch_run(indices, values);
        for (at, (j, x)) in indices.as_chunks().0.iter().zip(values.as_chunks().0).enumerate() {
            let w: f64x4<S> = <[u32; 4]>::map(*j, weight).simd_into(simd);
            let x: f64x4<S> = <[V; 4]>::map(*x, V::widen).simd_into(simd);
            sums[at % 2] = w.mul_add(x, sums[at % 2]);
        }
    }
    ahead.fetch_run(indices, values);
    (sums[0] + sums[1]).reduce_sum() + in_turn(indices, values)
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
    let mut total = T::default();
    for (r, (&at, &factor)) in rows.iter().zip(factors).enumerate() {
        let factor = T::flushed(factor);
        if factor == T::default() {
            continue;
        }
        total += factor;
        let ((indices, values), change) =
            (entries(pattern, values, at), |_, x| factor * T::narrow(x));
        let runs = if LONG { indices.len() / RUN * RUN } else { 0 };
        let ((long_indices, indices), (long_values, values)) =
            (indices.split_at(runs), values.split_at(runs));
        let ahead = if LONG { Ahead::new(pattern, at, rows.get(r + 1)) } else { Ahead::default() };
        for (indices, values) in
            long_indices.as_chunks::<RUN>().0.iter().zip(long_values.as_chunks::<RUN>().0)
        {
            ahead.fetch_run(indices, values);
            // SAFETY: the caller vouches for the indices.
            unsafe { scatter(indices, values, weights, change) };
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
/// Every index must be in range of `sums`.
#[inline(always)]
pub(in crate::matrix) unsafe fn scatter<V: Real, T: Real>(
    indices: &[u32],
    values: &[V],
    sums: &mut [T],
    change: impl Fn(usize, f64) -> T,
) {
    let sums = sums.as_mut_ptr();
    // SAFETY: the caller vouches for the indices.
    let read = |j: u32, x: V| unsafe { *sums.add(j as usize) } + change(j as usize, x.widen());
    // SAFETY: as above.
    let write = |j: u32, sum: T| unsafe { *sums.add(j as usize) = sum };
    let ((indices, last_indices), (values, last_values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    for (&[a, b, c, d], x) in indices.iter().zip(values) {
        let new = [(a, read(a, x[0])), (b, read(b, x[1])), (c, read(c, x[2])), (d, read(d, x[3]))];
        new.into_iter().for_each(|(j, sum)| write(j, sum));
    }
    last_indices.iter().zip(last_values).take(3).for_each(|(&j, &x)| write(j, read(j, x)));
}
