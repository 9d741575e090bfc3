//! Products of sparse rows with weights that lie feature by feature.
//!
//! A feature's weights are `stride` numbers: one, or a whole number of vectors, so that each
//! non-zero costs a few vector operations for all outputs together.

mod ahead;
mod panels;
mod sides;
mod single;

use fearless_simd::dispatch;

use panels::{add_panels, dot_panels, row};
use single::{add_each, dot_each, is_long};
pub(super) use single::{dot_and_add, scatter};

use super::Features;
use super::simd::{Real, level};
use super::view::{Pattern, each_precision};

#[inline(always)]
fn entries<'a, V>(pattern: Pattern<'a>, values: &'a [V], row: u32) -> (&'a [u32], &'a [V]) {
    let span = pattern.span(row);
    (&pattern.indices[span.clone()], &values[span])
}

/// Writes the one score of each row. The caller will next ask for the rows `then`.
#[inline]
pub(super) fn dots<T: Real>(
    features: &Features,
    pattern: Pattern,
    (rows, then): (&[u32], &[u32]),
    weights: &[T],
    scores: &mut [f64],
) {
    let bias = weights[features.x.columns].widen() * features.constant;
    each_precision!(features.x.values, values => {
        let each = if is_long(pattern) { dot_each::<_, _, true> } else { dot_each::<_, _, false> };
        // SAFETY: the bias, which was read with a check, lies past the matrix's indices.
        unsafe { each(pattern, values, (rows, then), (weights, bias), scores) }
    });
}

/// Adds each row, times its one factor, to the weights.
#[inline]
pub(super) fn add_multiples<T: Real>(
    features: &Features,
    pattern: Pattern,
    rows: &[u32],
    factors: &[f64],
    weights: &mut [T],
) {
    assert!(weights.len() >= features.width());
    let total = each_precision!(features.x.values, values => {
        let each = if is_long(pattern) { add_each::<_, _, true> } else { add_each::<_, _, false> };
        // SAFETY: the assertion showed that the weights reach past the matrix's indices.
        unsafe { each(pattern, values, rows, factors, weights) }
    });
    weights[features.x.columns] += T::narrow(features.constant) * total;
}

/// Writes `stride` scores for each row.
pub(super) fn scores<T: Real>(
    features: &Features,
    pattern: Pattern,
    rows: &[u32],
    (weights, stride): (&[T], usize),
    scores: &mut [T],
) {
    each_precision!(features.x.values, values => {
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
    each_precision!(features.x.values, values => {
        for (&at, factors) in rows.iter().zip(factors.chunks_exact(stride)) {
            if factors.iter().any(|&factor| factor != T::default()) {
                let row = row(features, pattern, values, at);
                dispatch!(level(), simd => add_panels(simd, row, factors, weights));
            }
        }
    });
}
