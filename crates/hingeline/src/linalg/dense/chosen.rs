//! Products in f64 for a few chosen pairs of a dense f32 row and an output.

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::SIDE;
use crate::linalg::memory::prefetch;
use crate::linalg::simd::level;
use crate::linalg::{Features, Values, Weights, vector};

/// A cache line of entries.
const RUN: usize = 16;

impl Features<'_> {
    /// Replaces each of `scores` that is not zero by that row's score for that output, and adds the
    /// row, times the factor in the same place, to that output's `sums`.
    ///
    /// The centre is taken off afterwards. In f64, f32 entries leave enough digits for that.
    pub fn score_and_add_chosen(
        &self,
        rows: &[u32],
        (weights, scores): (&Weights, &mut [f64]),
        (factors, sums): (&[f64], &mut Weights),
    ) {
        let (Values::F32(values), None) = (self.x.values, self.x.pattern) else {
            unreachable!("only dense f32 rows are screened")
        };
        let (k, stride, columns) = (weights.outputs, weights.steps.1, self.x.columns);
        let row = |r: usize| &values[self.x.span(rows[r] as usize)];
        let weights = weights.numbers.get::<f64>().chunks(stride);
        let mut places = vec![0; rows.len()];
        for (c, (weights, sums)) in
            (0..k).zip(weights.zip(sums.numbers.get_mut().chunks_mut(stride)))
        {
            let mut count = 0;
            for r in 0..rows.len() {
                places[count] = r;
                count += usize::from(scores[r * k + c] != 0.0);
            }
            let (chosen, mut total) = (&places[..count], 0.0);
            let bias = weights[columns] * self.constant - vector::dot(self.centre(), weights);
            // A short last group repeats its last row.
            let group =
                |first: usize| std::array::from_fn(|i| row(chosen[(first + i).min(count - 1)]));
            for (first, own) in (0..).step_by(SIDE).zip(chosen.chunks(SIDE)) {
                let factors =
                    std::array::from_fn(|i| own.get(i).map_or(0.0, |r| factors[r * k + c]));
                let (rows, next) = (group(first), group(first + SIDE));
                let (weights, sums) = (&weights[..columns], &mut sums[..columns]);
                let dots = dispatch!(level(), simd => {
                    dot_and_add(simd, (rows, next), weights, factors, sums)
                });
                own.iter().zip(dots).for_each(|(r, dot)| scores[r * k + c] = dot + bias);
                total += vector::sum(&factors);
            }
            vector::add_scaled(sums, -total, self.centre());
            sums[columns] += total * self.constant;
        }
    }
}

/// The rows' dot products with `weights`. It adds the rows times their factors to `sums`, and
/// fetches the `next` rows.
#[inline(always)]
fn dot_and_add<S: Simd>(
    simd: S,
    (rows, next): ([&[f32]; SIDE], [&[f32]; SIDE]),
    weights: &[f64],
    factors: [f64; SIDE],
    sums: &mut [f64],
) -> [f64; SIDE] {
    let mut dots = [f64x4::splat(simd, 0.0); SIDE];
    let (long_weights, long_sums) = (weights.as_chunks::<RUN>().0, sums.as_chunks_mut::<RUN>().0);
    for (run, (weights, sums)) in long_weights.iter().zip(long_sums).enumerate() {
        for next in next {
            prefetch(next.as_ptr().wrapping_add(run * RUN));
        }
        let runs = rows.map(|row| &row.as_chunks::<RUN>().0[run]);
        for (at, (w, slot)) in
            weights.as_chunks::<4>().0.iter().zip(sums.as_chunks_mut::<4>().0).enumerate()
        {
            let (w, mut sum): (f64x4<S>, f64x4<S>) =
                ((*w).simd_into(simd), (*slot).simd_into(simd));
            for r in 0..SIDE {
                let x: f64x4<S> = runs[r].as_chunks::<4>().0[at].map(f64::from).simd_into(simd);
                dots[r] = x.mul_add(w, dots[r]);
                sum = x.mul_add(factors[r], sum);
            }
            sum.store_slice(slot);
        }
    }
    let mut totals = [0.0; SIDE];
    for r in 0..SIDE {
        totals[r] = dots[r].reduce_sum();
        for j in weights.len() / RUN * RUN..weights.len() {
            totals[r] += f64::from(rows[r][j]) * weights[j];
            sums[j] += f64::from(rows[r][j]) * factors[r];
        }
    }
    totals
}
