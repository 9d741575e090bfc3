//! Repairs to a hinge's point that need only its terms: the best bias, and the best scale.
//!
//! Where a whole interval of biases is best, it takes the middle.

use super::Proof;
use crate::backend::Backend;
use crate::linalg::vector;
use crate::problem::{Coding, Problem, Targets};

/// A fit's bias is usually within this share of the margin from its best.
const NEAR: f64 = 0.02;

/// Scaling θ up by a share δ costs at most about 2δ of the objective. These are the δ to try, as
/// shares of the relative gap that is allowed.
const STRETCHES: [f64; 2] = [0.03, 0.25];

impl Proof {
    /// Makes two cheap repairs to a hinge's point, given a backend that has just measured this proof.
    /// Neither can raise the objective.
    #[must_use]
    pub fn repaired(mut self, rows: &dyn Backend, problem: &Problem) -> Self {
        let (datafit, goal) = (problem.datafit, &problem.goal);
        let Some(rows) = rows.local().filter(|_| datafit.loss.is_kinked()) else { return self };
        let (targets, mut terms) = (rows.rows.targets, Vec::new());
        if let (Coding::Signs { first, factors }, true) =
            (&datafit.coding, problem.penalty.free_bias)
        {
            terms = rows.terms().collect();
            let (k, bias_at) = (factors.len(), self.theta.len() - factors.len());
            for (c, factor) in factors.iter().enumerate() {
                // Looked up, since a branch on the label would often be mispredicted.
                let sides = [(1.0, 1.0), (-1.0, *factor)];
                let side = |label: u32| sides[usize::from(label == first + c as u32)];
                let rows =
                    terms[c..].iter().step_by(k).zip(targets.labels.iter().zip(targets.weights));
                let signed = rows.map(|(&term, (&label, &weight))| {
                    (side(label).0, term, weight * side(label).1)
                });
                let change = best_change(signed, NEAR * datafit.margin);
                self.theta[bias_at + c] += change;
                let rows = terms[c..].iter_mut().step_by(k).zip(targets.labels);
                rows.for_each(|(term, &label)| *term += side(label).0 * change);
            }
            self.loss = datafit.loss(targets, &terms, &mut Vec::new());
        }
        if self.meets(goal) || goal.exact || self.loss < 0.5 * self.allowed(goal) {
            return self;
        }
        if terms.is_empty() {
            terms = rows.terms().collect();
        }
        self.stretched(&terms, targets, problem)
    }

    /// The best of a few multiples of θ. At a large C, rows that are a hair inside the margin cost far
    /// more than the penalty that would take them out.
    fn stretched(mut self, terms: &[f64], targets: Targets, problem: &Problem) -> Self {
        let (datafit, margin) = (problem.datafit, problem.datafit.margin);
        let worst = terms.iter().fold(0.0, |top, &term| term.max(top));
        let separating = (worst < margin).then(|| (worst + 1e-14 * margin) / (margin - worst));
        let (origin, mut moved, mut scratch) = (self.theta.clone(), terms.to_vec(), Vec::new());
        for stretch in STRETCHES.map(|share| share * problem.goal.tol).into_iter().chain(separating)
        {
            vector::update(&mut moved, terms, |_, term| term + stretch * (term - margin));
            let theta: Vec<f64> = origin.iter().map(|w| w + stretch * w).collect();
            let (loss, penalty) =
                (datafit.loss(targets, &moved, &mut scratch), problem.penalty.value(&theta));
            if loss + penalty < self.objective() {
                self = Self { theta, loss, penalty, ..self };
            }
        }
        self
    }
}

/// The change in the bias that minimises Σ cost · max(0, term + sign · change). Only the kinks within
/// `reach` of zero are sorted, unless it lies beyond them.
fn best_change(rows: impl Iterator<Item = (f64, f64, f64)> + Clone, reach: f64) -> f64 {
    // Each row's loss has its kink at one change in the bias; the slope rises by its cost there.
    let (mut kinks, mut descent, mut passed) = (Vec::new(), 0.0, 0.0);
    for (sign, term, cost) in rows.clone() {
        descent += 0.5 * (1.0 - sign) * cost;
        passed += f64::from(u8::from(sign * term > reach)) * cost;
        if term.abs() <= reach || term.is_nan() {
            kinks.push((-sign * term, cost));
        }
    }
    let (least, most) = (descent * (1.0 - 1e-12) - passed, descent * (1.0 + 1e-12) - passed);
    let weight_to = |kinks: &[(f64, f64)], end: f64| {
        kinks.iter().filter(|kink| kink.0 <= end).map(|kink| kink.1).sum::<f64>()
    };
    if reach.is_finite() && !(least > 0.0 && weight_to(&kinks, reach) > most) {
        return best_change(rows, f64::INFINITY);
    }
    let low = quantile(&mut kinks, least);
    let next = kinks.iter().map(|kink| kink.0).filter(|&place| place > low).reduce(f64::min);
    0.5 * (low + next.filter(|_| weight_to(&kinks, low) <= most).unwrap_or(low))
}

/// The first place, in increasing order, at which the weights so far reach `target`.
fn quantile(mut entries: &mut [(f64, f64)], mut target: f64) -> f64 {
    while entries.len() > 1 {
        let half = entries.len() / 2;
        entries.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
        let (below, above) = entries.split_at_mut(half);
        let weight: f64 = below.iter().map(|entry| entry.1).sum();
        (entries, target) =
            if weight >= target { (below, target) } else { (above, target - weight) };
    }
    entries[0].0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_change_is_the_middle_of_its_interval_whatever_the_reach() {
        // The slope starts at −3, and rises by one at each of −0.5, −0.1, 0.2, 0.4, 0.7 and 0.9.
        let rows = [(1.0, 0.5), (-1.0, -0.1), (1.0, -0.2), (-1.0, 0.4), (-1.0, 0.7), (1.0, -0.9)];
        for reach in [0.01, 0.15, 0.3, 0.45, 0.6, 2.0] {
            let change = best_change(rows.iter().map(|&(sign, term)| (sign, term, 1.0)), reach);
            assert!((change - 0.3).abs() < 1e-15, "{change} at a reach of {reach}");
        }
    }
}
