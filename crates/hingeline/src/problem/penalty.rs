//! The elastic-net penalty: Σ l1·|w| + l2·w²/2, with factors for each row of θ.
//!
//! This is all that solvers know of it: its value, its factors, its proximal map and its conjugate.

use std::ops::Range;

use super::Totals;
use crate::linalg::{shrink, vector};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Penalty<'a> {
    pub l1_ratio: f64,
    /// Penalising each weight times its column's scale is the same as standardising the column,
    /// and leaves the data as they are.
    pub scales: Option<&'a [f64]>,
    pub free_bias: bool,
    pub features: usize,
}

impl Penalty<'_> {
    pub fn has_l1(&self) -> bool {
        self.l1_ratio > 0.0
    }

    /// The factors on |w| and on w²/2 for a row of θ.
    #[inline]
    pub fn factors(&self, row: usize) -> (f64, f64) {
        let scale = match self.scales {
            _ if row == self.features => f64::from(u8::from(!self.free_bias)),
            Some(scales) => scales[row],
            None => 1.0,
        };
        (self.l1_ratio * scale, (1.0 - self.l1_ratio) * scale * scale)
    }

    /// Splits the places of θ into runs that share their factors. The bias is the last.
    pub fn runs(&self, len: usize) -> impl Iterator<Item = (Range<usize>, (f64, f64))> {
        let k = len / (self.features + 1);
        let step = if self.scales.is_some() { 1 } else { self.features.max(1) };
        let starts = (0..self.features).step_by(step);
        let features = starts.map(move |j| (j * k..(j + step) * k, self.factors(j)));
        features.chain([(len - k..len, self.factors(self.features))])
    }

    pub fn value(&self, theta: &[f64]) -> f64 {
        let of_run = |(run, (l1, l2)): (Range<usize>, (f64, f64))| {
            let theta = &theta[run];
            let absolute = if l1 > 0.0 { theta.iter().map(|w| w.abs()).sum() } else { 0.0 };
            l1 * absolute + 0.5 * l2 * vector::dot(theta, theta)
        };
        self.runs(theta.len()).map(of_run).sum()
    }

    /// Applies the proximal map to θ, with a step of its own for each place.
    pub fn prox(&self, theta: &mut [f64], steps: &[f64]) {
        for (run, (l1, l2)) in self.runs(theta.len()) {
            let map = |w: f64, step: f64| shrink(w, step * l1) / (1.0 + step * l2);
            vector::update(&mut theta[run.clone()], &steps[run], map);
        }
    }

    /// Adds the L2 part's gradient at `theta`, which is also its Hessian times `theta`.
    pub fn add_ridge(&self, theta: &[f64], gradient: &mut [f64]) {
        for (run, (_, l2)) in self.runs(theta.len()) {
            vector::add_scaled(&mut gradient[run.clone()], l2, &theta[run]);
        }
    }

    /// The L2 part's inner product of two vectors.
    pub fn ridge_dot(&self, a: &[f64], b: &[f64]) -> f64 {
        self.runs(a.len()).map(|(run, (_, l2))| l2 * vector::dot(&a[run.clone()], &b[run])).sum()
    }

    /// The L2 penalty's share of the gap, given the objective's gradient. Unlike P − D, it does not
    /// cancel.
    pub fn ridge_gap(&self, gradient: &[f64]) -> f64 {
        let runs = self.runs(gradient.len()).filter(|(_, (_, l2))| *l2 > 0.0);
        runs.map(|(run, (_, l2))| vector::dot(&gradient[run.clone()], &gradient[run]) / (2.0 * l2))
            .sum()
    }

    /// The conjugate at the loss's gradient v, and the factor by which v is beyond the L1 part's
    /// reach. Both are infinite if v pulls on a feature that has no penalty, and the first is NaN
    /// if v holds one. A free bias is left out: the dual variables are balanced for it beforehand.
    fn conjugate(&self, gradient: &[f64]) -> (f64, f64) {
        let (mut conjugate, mut overshoot) = (0.0, 1.0_f64);
        let is_free_bias = |run: &Range<usize>| self.free_bias && run.end == gradient.len();
        for (run, (l1, l2)) in self.runs(gradient.len()).filter(|(run, _)| !is_free_bias(run)) {
            let gradient = &gradient[run];
            if l1 == 0.0 && l2 > 0.0 {
                conjugate += vector::dot(gradient, gradient) / (2.0 * l2);
                overshoot = f64::INFINITY;
                continue;
            }
            for excess in gradient.iter().map(|v| v.abs() - l1).filter(|e| *e > 0.0 || e.is_nan()) {
                conjugate += excess * excess / (2.0 * l2);
                overshoot = overshoot.max(1.0 + excess / l1);
            }
        }
        (conjugate, overshoot)
    }

    /// A lower bound on the optimum from feasible, balanced dual variables, given their totals and
    /// the loss gradient v = XᵀG that they make. It is zero, which always holds, if any is NaN.
    ///
    /// They may also be scaled by any s ≤ 1. The loss's share is concave and zero at zero, so it
    /// then lies above its chords. A pure L1 penalty needs that, to bring v within ρ.
    pub fn bound(&self, totals: &Totals, gradient: &[f64]) -> f64 {
        let (dual, (conjugate, overshoot)) = (totals.dual, self.conjugate(gradient));
        if !(dual > 0.0 && dual.is_finite() && conjugate >= 0.0) {
            return 0.0;
        }
        // The conjugate at s·v is at most s² times that at v.
        let s = (dual / (2.0 * conjugate)).min(1.0);
        let smooth = if s > 0.0 { s * dual - s * s * conjugate } else { 0.0 };
        let (cut, lost) = (1.0 - overshoot.recip(), totals.cut.unwrap_or(Totals::CUT * dual));
        let within_reach = match cut <= Totals::CUT {
            true => dual - lost * cut / Totals::CUT,
            false => (dual - lost) * (1.0 - cut) / (1.0 - Totals::CUT),
        };
        smooth.max(within_reach)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_on_an_unpenalised_feature_or_a_nan_gives_no_bound() {
        let totals = Totals { dual: 10.0, ..Totals::default() };
        for l1_ratio in [0.0, 0.5, 1.0] {
            let penalty =
                Penalty { l1_ratio, scales: Some(&[1.0, 0.0]), free_bias: true, features: 2 };
            assert!(penalty.bound(&totals, &[0.1, 0.0, 5.0]) > 9.99);
            assert_eq!(penalty.bound(&totals, &[0.1, 1e-9, 0.0]), 0.0);
            assert_eq!(penalty.bound(&totals, &[f64::NAN, 0.0, 0.0]), 0.0);
        }
    }
}
