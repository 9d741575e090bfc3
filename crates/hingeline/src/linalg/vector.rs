//! Arithmetic on f64 slices, at the best SIMD level.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::{dispatch, prelude::*};

use super::simd::{level, vectorized};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(level(), simd => super::dense::dot(simd, a, b))
}

/// The sum of a slice. It keeps four running sums, so that it vectorises where it is inlined.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let add = |sums: [f64; 4], chunk: &[f64; 4]| std::array::from_fn(|i| sums[i] + chunk[i]);
    let sums = chunks.iter().fold([0.0; 4], add);
    rest.iter().fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, value| sum + value)
}

pub fn all_finite(values: &[f64]) -> bool {
    vectorized(
        #[inline(always)]
        || values.iter().fold(true, |all, value| all & value.is_finite()),
    )
}

/// Replaces each `a` by `change(a, b)`.
#[inline(always)]
pub fn update(a: &mut [f64], b: &[f64], change: impl Fn(f64, f64) -> f64) {
    vectorized(
        #[inline(always)]
        || a.iter_mut().zip(b).for_each(|(a, &b)| *a = change(*a, b)),
    );
}

/// a ← a + factor · b.
pub fn add_scaled(a: &mut [f64], factor: f64, b: &[f64]) {
    update(a, b, |a, b| a + factor * b);
}

/// The largest share of itself by which any of these positive values would fall, or zero.
pub fn steepest_fall(values: &[f64], changes: &[f64]) -> f64 {
    let fall = |top: f64, value: f64, change: f64| {
        if -change > top * value { -change / value } else { top }
    };
    values.iter().zip(changes).fold(0.0, |top, (&value, &change)| fall(top, value, change))
}

/// Reflects `point` in `mirror`, and then moves it a share of the way to `origin`.
pub fn reflect(point: &mut [f64], mirror: &[f64], origin: &[f64], pull: f64) {
    update(point, mirror, |point, mirror| 2.0 * mirror - point);
    update(point, origin, |point, origin| point + pull * (origin - point));
}

pub fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// Multiplies each of the equally long rows of `values` by its factor, and all by `common`.
pub fn scale_rows(values: &mut [f64], factors: &[f64], common: f64) {
    match values.len() / factors.len().max(1) {
        0 | 1 => update(values, factors, |value, factor| value * (factor * common)),
        width => vectorized(
            #[inline(always)]
            || {
                for (row, factor) in values.chunks_exact_mut(width).zip(factors) {
                    row.iter_mut().for_each(|value| *value *= factor * common);
                }
            },
        ),
    }
}

/// The sum of the equally long rows of `values`, each times its factor.
pub fn weighted_sum(values: &[f64], factors: &[f64]) -> f64 {
    let width = values.len() / factors.len().max(1);
    if width <= 1 {
        return dot(values, factors);
    }
    vectorized(
        #[inline(always)]
        || match factors.iter().fold(true, |same, factor| same & (*factor == factors[0])) {
            true => factors[0] * sum(values),
            false => {
                values.chunks_exact(width).zip(factors).map(|(row, factor)| factor * sum(row)).sum()
            }
        },
    )
}

/// Sums each of the equally long rows of `values`.
pub fn sum_rows(values: &[f64], sums: &mut [f64]) {
    match values.len() / sums.len().max(1) {
        0 | 1 => sums.copy_from_slice(values),
        width => vectorized(
            #[inline(always)]
            || {
                for (to, row) in sums.iter_mut().zip(values.chunks_exact(width)) {
                    *to = sum(row);
                }
            },
        ),
    }
}

/// These rows of a table that has `count` rows.
pub fn pick_rows(table: &[f64], count: usize, rows: impl Iterator<Item = usize>) -> Vec<f64> {
    match table.len() / count {
        1 => rows.map(|i| table[i]).collect(),
        width => rows.flat_map(|i| &table[i * width..][..width]).copied().collect(),
    }
}

/// Undoes [`pick_rows`]: puts `count` rows at these places in a table of `total` rows of zeros.
pub fn place_rows(
    rows: &[f64],
    count: usize,
    places: impl Iterator<Item = usize>,
    total: usize,
) -> Vec<f64> {
    let width = rows.len() / count;
    let mut table = super::zeros(total * width);
    match width {
        1 => places.zip(rows).for_each(|(i, &value)| table[i] = value),
        _ => places
            .zip(rows.chunks(width))
            .for_each(|(i, row)| table[i * width..][..width].copy_from_slice(row)),
    }
    table
}

/// The places of those rows, `width` values each, that are not all zero. It is free of branches,
/// which would often be mispredicted.
pub fn nonzero_rows<'a>(values: &[f64], width: usize, places: &'a mut Vec<usize>) -> &'a [usize] {
    places.resize(values.len() / width, 0);
    let (places, mut count) = (&mut places[..], 0);
    let mut note = |r: usize, is_nonzero: bool| {
        places[count] = r;
        count += usize::from(is_nonzero);
    };
    match width {
        1 => values.iter().enumerate().for_each(|(r, &value)| note(r, value != 0.0)),
        _ => vectorized(
            #[inline(always)]
            || {
                for (r, row) in values.chunks_exact(width).enumerate() {
                    // Shifting drops the sign of a negative zero.
                    note(r, row.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 != 0);
                }
            },
        ),
    }
    &places[..count]
}

/// Applies a function of vectors to a slice of any length.
macro_rules! in_place {
    ($values:expr, $function:ident) => {{
        #[inline(always)]
        fn apply<S: Simd>(simd: S, values: &mut [f64]) {
            let mut chunks = values.chunks_exact_mut(S::f64s::LEN);
            for chunk in &mut chunks {
                $function(simd, S::f64s::from_slice(simd, chunk)).store_slice(chunk);
            }
            let rest = chunks.into_remainder();
            if !rest.is_empty() {
                let padded = S::f64s::from_fn(simd, |i| rest.get(i).copied().unwrap_or(1.0));
                rest.copy_from_slice(&$function(simd, padded).as_slice()[..rest.len()]);
            }
        }
        dispatch!(level(), simd => apply(simd, $values))
    }};
}

/// eˣ for x up to 700. Below −300 it is zero, which keeps products clear of subnormal numbers.
pub fn exp(values: &mut [f64]) {
    in_place!(values, exp_of);
}

/// ln x for normal positive x. Zero gives a large negative number, so that 0 · ln 0 is 0.
pub fn ln(values: &mut [f64]) {
    in_place!(values, ln_of);
}

/// ln(1 + x) for x > −1, accurate near zero.
pub fn ln_1p(values: &mut [f64]) {
    in_place!(values, ln_1p_of);
}

/// ln 2 in two parts, the first short enough that its multiples are exact.
const LN_2_HIGH: f64 = 0.693_145_751_953_125;
const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;
/// Adding this leaves the nearest integer in a number's lowest bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// Horner's rule in x², on the even and odd coefficients side by side to shorten the chain.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f64s, coefficients: [f64; N]) -> S::f64s {
    let square = x * x;
    let mut even = S::f64s::splat(simd, coefficients[N - 2]);
    let mut odd = S::f64s::splat(simd, coefficients[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(square, coefficients[2 * pair]);
        odd = odd.mul_add(square, coefficients[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

#[inline(always)]
fn exp_of<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const TAYLOR: [f64; 14] = {
        let (mut terms, mut n) = ([1.0; 14], 1);
        while n < 14 {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x));
    let power = S::f64s::from_bits((rounded.to_bits() + 1023) << 52);
    x.simd_lt(-300.0).select(S::f64s::splat(simd, 0.0), polynomial(simd, rest, TAYLOR) * power)
}

#[inline(always)]
fn ln_of<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const ATANH: [f64; 10] = {
        let (mut terms, mut n) = ([0.0; 10], 0);
        while n < 10 {
            terms[n] = 2.0 / (2 * n + 1) as f64;
            n += 1;
        }
        terms
    };
    // Split x into a power of two and a mantissa between √½ and √2.
    let shifted = x.to_bits() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let twos = S::f64s::from_bits((shifted >> 52) + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = S::f64s::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let rest = polynomial(simd, ratio * ratio, ATANH) * ratio;
    twos.mul_add(LN_2_HIGH, twos.mul_add(LN_2_LOW, rest))
}

#[inline(always)]
fn ln_1p_of<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let sum = x + 1.0;
    ln_of(simd, sum) + (x - (sum - 1.0)) / sum
}
