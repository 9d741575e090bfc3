//! The softmax loss, ln(1 + Σ eᵗ). On one term it is the logistic loss.
//!
//! Its dual variables are the probabilities of the wrong classes.

use super::{Derivatives, ProxTerm, TermLoss};
use crate::linalg::vector::{self, update};
use crate::linalg::vectorized;

pub(super) struct Softmax;

/// Terms are brought down to this, where the 1 in the loss is long lost to rounding.
const CEILING: f64 = 200.0;

/// Sets `powers` to eᵗ, after lowering any group that could overflow. Tells `lowered` of each.
fn exponentials(
    terms: &[f64],
    size: usize,
    powers: &mut [f64],
    mut lowered: impl FnMut(usize, f64),
) {
    powers.copy_from_slice(terms);
    if vectorized(
        #[inline(always)]
        || terms.iter().fold(false, |any, &t| any | (t > CEILING)),
    ) {
        for (group, terms) in powers.chunks_mut(size).enumerate() {
            let excess = terms.iter().copied().fold(CEILING, f64::max) - CEILING;
            terms.iter_mut().for_each(|t| *t = (*t - excess).min(CEILING));
            lowered(group, excess);
        }
    }
    vector::exp(powers);
}

impl TermLoss for Softmax {
    fn couples(&self) -> bool {
        true
    }

    fn values(&self, terms: &[f64], values: &mut [f64]) {
        let (mut powers, mut excesses) = (vec![0.0; terms.len()], Vec::new());
        exponentials(terms, terms.len() / values.len(), &mut powers, |_, excess| {
            excesses.push(excess)
        });
        vector::sum_rows(&powers, values);
        vector::ln_1p(values);
        vector::add_scaled(values, 1.0, &excesses);
    }

    fn values_given_duals(&self, terms: &[f64], duals: &[f64], values: &mut [f64]) {
        vector::sum_rows(duals, values);
        // The own class's probability is what the dual variables leave of one, until rounding swamps it.
        if values.iter().fold(false, |any, &wrong| any | (wrong > 1.0 - 1e-5)) {
            return self.values(terms, values);
        }
        vector::scale(values, -1.0);
        vector::ln_1p(values);
        vector::scale(values, -1.0);
    }

    fn derivatives(&self, terms: &[f64], prox: Option<ProxTerm>, out: &mut Derivatives) {
        if let Some(prox) = prox {
            // There is no kink to smooth: an proximal term only ever names a dual point.
            return out.duals.copy_from_slice(prox.centre);
        }
        let size = terms.len() / out.couplings.len();
        exponentials(terms, size, &mut out.duals, |_, _| {});
        let own = &mut out.couplings;
        vector::sum_rows(&out.duals, own);
        vectorized(
            #[inline(always)]
            || own.iter_mut().for_each(|sum| *sum = 1.0 / (1.0 + *sum)),
        );
        vector::scale_rows(&mut out.duals, own, 1.0);
        out.curvatures.copy_from_slice(&out.duals);
        if size == 1 {
            update(&mut out.curvatures, own, |wrong, own| wrong * own);
        }
        own.fill(if size == 1 { 0.0 } else { 1.0 });
    }

    fn dual_values(&self, duals: &[f64], values: &mut [f64]) {
        let mut parts = duals.to_vec();
        vector::ln(&mut parts);
        update(&mut parts, duals, |log, a| -a * log);
        vector::sum_rows(&parts, values);
        let wrong = &mut parts[..values.len()];
        vector::sum_rows(duals, wrong);
        let mut logs: Vec<f64> = wrong.iter().map(|sum| -sum.min(1.0 - f64::EPSILON)).collect();
        vector::ln_1p(&mut logs);
        update(&mut logs, wrong, |log, wrong| log * (1.0 - wrong).max(0.0));
        vector::add_scaled(values, -1.0, &logs);
    }

    fn ascend(
        &self,
        terms: &[f64],
        q: f64,
        joint: bool,
        duals: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        if joint {
            return ascend_joint(terms, q, duals, scratch);
        }
        for (a, &t) in duals.iter_mut().zip(terms) {
            *a = logistic_step(t + q * *a, q);
        }
    }
}

/// Solves logit(a) + q·a = target.
fn logistic_step(target: f64, q: f64) -> f64 {
    // By symmetry the root is below one half, where the equation is convex in the logit, so that
    // Newton's method descends to it from any upper bound.
    let flipped = target > 0.5 * q;
    let target = if flipped { q - target } else { target };
    let mut logit = target.min(0.0);
    let mut a = 0.0;
    for _ in 0..60 {
        let power = logit.exp();
        a = power / (1.0 + power);
        let slope = a * (1.0 - a);
        let step = (logit + q * a - target) / (1.0 + q * slope);
        logit -= step;
        if step < 1e-2 {
            a -= step * slope * (1.0 - step * (0.5 - a));
            break;
        }
    }
    if flipped { 1.0 - a } else { a }
}

/// Brings `logs` near the solution where q is too large for Newton's method to start from afar.
///
/// For a given ν, q·p is Wright's ω of target + ln q − ν. Their sum is convex in ν, which rises to
/// its root from where the top class alone has p = 1.
fn approach_joint(targets: &[f64], q: f64, logs: &mut [f64], omegas: &mut [f64]) {
    let mut shift = targets.iter().copied().fold(f64::MIN, f64::max) - q - q.ln();
    for _ in 0..50 {
        // ln ω(c) is below both c and ln max(c, 1), and Newton's method descends to it from above.
        logs.iter_mut().zip(targets).for_each(|(log, target)| *log = (target - shift).max(1.0));
        vector::ln(logs);
        update(logs, targets, |log, target| log.min(target - shift));
        for refine in [true, true, false] {
            omegas.copy_from_slice(logs);
            vector::exp(omegas);
            for ((log, omega), target) in
                logs.iter_mut().zip(&*omegas).zip(targets).filter(|_| refine)
            {
                *log -= (*log + omega - (target - shift)) / (1.0 + omega);
            }
        }
        let (sum, slope) = omegas
            .iter()
            .fold((0.0, 0.0), |(sum, slope), omega| (sum + omega, slope + omega / (1.0 + omega)));
        let step = (sum - q) / slope;
        if step < 0.3 {
            return;
        }
        shift += step;
    }
}

/// Solves ln p + q·p = target − ν for all classes at once, with ν such that Σp = 1, by Newton's
/// method on ln p. Every iterate is a distribution, so an early end is still feasible.
fn ascend_joint(terms: &[f64], q: f64, duals: &mut [f64], scratch: &mut Vec<f64>) {
    let (m, k) = (terms.len(), terms.len() + 1);
    scratch.resize(4 * k, 0.0);
    let (targets, rest) = scratch.split_at_mut(k);
    let (logs, rest) = rest.split_at_mut(k);
    let (p, gains) = rest.split_at_mut(k);
    logs[..m].copy_from_slice(terms);
    logs[m] = 0.0;
    targets[..m].iter_mut().zip(terms).zip(&*duals).for_each(|((to, t), a)| *to = t + q * a);
    targets[m] = q * (1.0 - vector::sum(duals));
    if q > 3.0 {
        approach_joint(targets, q, logs, p);
    }
    vectorized(
        #[inline(always)]
        || {
            let mut settled = false;
            for _ in 0..30 {
                let top = logs.iter().fold(f64::MIN, |top, &log| if log > top { log } else { top });
                p.iter_mut().zip(&*logs).for_each(|(p, log)| *p = log - top);
                vector::exp(p);
                vector::scale(p, 1.0 / vector::sum(p));
                if settled {
                    break;
                }
                let (mut total, mut mean) = (0.0, 0.0);
                for j in 0..k {
                    gains[j] = 1.0 / (1.0 + q * p[j]);
                }
                let residual = |j: usize, log: f64| targets[j] - log - q * p[j];
                for j in 0..k {
                    total += p[j] * gains[j];
                    mean += p[j] * gains[j] * residual(j, logs[j]);
                }
                let (mean, mut largest) = (mean / total, 0.0_f64);
                for j in 0..k {
                    let step = (residual(j, logs[j]) - mean) * gains[j];
                    // The step trusts a straight line, which an exponential soon leaves.
                    logs[j] += if step > 2.0 { 2.0 } else { step };
                    largest = if step.abs() > largest { step.abs() } else { largest };
                }
                settled = largest < 0.1;
            }
        },
    );
    duals.copy_from_slice(&p[..m]);
}
