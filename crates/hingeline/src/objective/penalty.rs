//! The elastic-net penalty on θ, which holds each feature's weights and then the bias.

use super::Tally;
use crate::matrix::vector;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Penalty<'a> {
    pub l1_ratio: f64,
    /// Penalising each weight times its column's spread is the same as standardising the column,
    /// and leaves the data as they are.
    pub spreads: Option<&'a [f64]>,
    pub free_bias: bool,
    pub features: usize,
}

impl Penalty<'_> {
    /// The factors on |w| and on w²/2 for a row of θ.
    #[inline]
    pub fn factors(&self, row: usize) -> (f64, f64) {
        let spread = match self.spreads {
            _ if row == self.features => f64::from(u8::from(!self.free_bias)),
            Some(spreads) => spreads[row],
            None => 1.0,
        };
        (self.l1_ratio * spread, (1.0 - self.l1_ratio) * spread * spread)
    }

    /// Splits the places of θ into runs that share their factors.
    pub fn runs(&self, len: usize) -> impl Iterator<Item = (std::ops::Range<usize>, (f64, f64))> {
        let k = len / (self.features + 1);
        let step = if self.spreads.is_some() { 1 } else { self.features.max(1) };
        let starts = (0..self.features).step_by(step);
        let features = starts.map(move |j| (j * k..(j + step) * k, self.factors(j)));
        features.chain([(len - k..len, self.factors(self.features))])
    }

    pub fn value(&self, theta: &[f64]) -> f64 {
        let of_run = |(run, (l1, l2)): (std::ops::Range<usize>, (f64, f64))| {
            let theta = &theta[run];
            let absolute = if l1 > 0.0 { theta.iter().map(|w| w.abs()).sum() } else { 0.0 };
            l1 * absolute + 0.5 * l2 * vector::dot(theta, theta)
        };
        self.runs(theta.len()).map(of_run).sum()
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

    /// A lower bound on the optimum from feasible, balanced slopes, given their tally
    /// and the loss gradient v = XᵀG that they make.
    ///
    /// The slopes may also be scaled by any s ≤ 1. The loss's share is concave and zero at zero,
    /// so it then lies above its chords. A pure L1 penalty needs that, to bring v within ρ.
    pub fn bound(&self, tally: &Tally, gradient: &[f64]) -> f64 {
        let dual = tally.dual;
        let (mut conjugate, mut reach) = (0.0, 1.0_f64);
        for (run, (l1, l2)) in
            self.runs(gradient.len()).filter(|(_, factors)| *factors != (0.0, 0.0))
        {
            let gradient = &gradient[run];
            if l1 == 0.0 {
                conjugate += vector::dot(gradient, gradient) / (2.0 * l2);
                continue;
            }
            for excess in gradient.iter().map(|v| v.abs() - l1).filter(|excess| *excess > 0.0) {
                conjugate += excess * excess / (2.0 * l2);
                reach = reach.max(1.0 + excess / l1);
            }
        }
        if !(dual > 0.0 && conjugate >= 0.0) {
            return 0.0;
        }
        // The conjugate at s·v is at most s² times that at v.
        let s = (dual / (2.0 * conjugate)).min(1.0);
        let smooth = if s > 0.0 { s * dual - s * s * conjugate } else { 0.0 };
        let (cut, lost) = (1.0 - reach.recip(), tally.cut.unwrap_or(Tally::CUT * dual));
        let within = match cut <= Tally::CUT {
            true => dual - lost * cut / Tally::CUT,
            false => (dual - lost) * (1.0 - cut) / (1.0 - Tally::CUT),
        };
        if self.l1_ratio > 0.0 { smooth.max(within) } else { smooth }
    }
}
