//! Dense rows added to weights.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{dispatch, prelude::*};

use super::{Lines, MANY_OUTPUTS, MOST_ROWS, Packed, SIDE, groups, turns};
use crate::linalg::memory::Lookahead;
use crate::linalg::simd::{Real, Vector, level, load};

/// Whether so few factors are not zero that each is best added by itself, as under a hinge.
pub(in crate::linalg) fn are_few<T: Real>(factors: &[T], outputs: usize) -> bool {
    let count = factors.iter().filter(|&&factor| factor != T::default()).count();
    outputs > 1 && 5 * count < factors.len()
}

/// Adds `factors[r * outputs + c]` times row r to weight column c.
pub(in crate::linalg) fn add<T: Real>(
    tile: &[T],
    factors: &[T],
    stride: usize,
    weights: &mut [T],
    next: &[&[u8]],
) {
    let (rows, outputs) = (tile.len() / stride, weights.len() / stride);
    if are_few(factors, outputs) {
        return dispatch!(level(), simd => {
            let ahead = Lookahead::new(next, turns::<T, _>(simd, tile.len() / SIDE, 1));
            let lines = Packed { tile, shape: (rows, stride), ahead };
            add_few(simd, lines, factors, (weights, stride))
        });
    }
    if outputs >= MANY_OUTPUTS && rows >= SIDE {
        let tile = MatRef::from_column_major_slice(tile, stride, rows);
        let factors = MatRef::from_row_major_slice(factors, rows, outputs);
        let weights = MatMut::from_column_major_slice_mut(weights, stride, outputs);
        return matmul(weights, Accum::Add, tile, factors, T::narrow(1.0), Par::Seq);
    }
    dispatch!(level(), simd => thin_add(simd, tile, factors, stride, weights, next));
}

/// As [`add`], for the factors that are not zero.
#[inline(always)]
pub(super) fn add_few<'a, T: Real, S: Simd>(
    simd: S,
    mut lines: impl Lines<'a, T>,
    factors: &[T],
    (weights, stride): (&mut [T], usize),
) {
    let (outputs, (rows, columns)) = (weights.len() / stride, lines.shape());
    let mut places = [0; MOST_ROWS];
    for (c, weights) in weights.chunks_exact_mut(stride).enumerate() {
        let factor = |r: u16| factors[usize::from(r) * outputs + c];
        // A branch on each factor would often be mispredicted.
        let mut count = 0;
        for r in 0..rows as u16 {
            places[count] = r;
            count += usize::from(factor(r) != T::default());
        }
        let (pairs, last) = places[..count].as_chunks::<2>();
        for &[a, b] in pairs {
            let terms = [(lines.row(a.into()), factor(a)), (lines.row(b.into()), factor(b))];
            add_rows(simd, terms, &mut weights[..columns], &mut lines);
        }
        for &r in last {
            add_rows(simd, [(lines.row(r.into()), factor(r))], &mut weights[..columns], &mut lines);
        }
    }
}

/// Adds `R` rows, each times its factor, to one weight column.
#[inline(always)]
fn add_rows<'a, T: Real, S: Simd, const R: usize>(
    simd: S,
    terms: [(&[T], T); R],
    weights: &mut [T],
    ahead: &mut impl Lines<'a, T>,
) {
    let (lanes, mut at) = (Vector::<T, S>::LEN, 0);
    assert!(terms.iter().all(|(row, _)| row.len() == weights.len()));
    ahead.aim(0);
    for count in [SIDE, 1] {
        while at + count * lanes <= weights.len() {
            if count == SIDE {
                (0..R).for_each(|_| ahead.advance());
            }
            for _ in 0..count {
                let slot = &mut weights[at..at + lanes];
                let mut sum = Vector::<T, S>::from_slice(simd, slot);
                for (row, factor) in terms {
                    // SAFETY: each row is as long as the weights, which hold this vector.
                    sum = unsafe { load(simd, row, at) }.mul_add(factor, sum);
                }
                sum.store_slice(slot);
                at += lanes;
            }
        }
    }
    for (row, factor) in terms {
        weights[at..].iter_mut().zip(&row[at..]).for_each(|(w, &x)| *w += factor * x);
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
    let mut ahead = Lookahead::new(next, turns::<T, S>(simd, tile.len() / SIDE, outputs));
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
