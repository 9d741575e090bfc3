//! The best bias of a two-class hinge. Where a whole interval is best, it is the middle.

use super::Proof;
use crate::backend::Backend;
use crate::problem::{Coding, LossKind, Problem};

/// A fit's bias is usually within this share of the margin from its best.
const NEAR: f64 = 0.02;

impl Proof {
    /// Moves each free hinge bias to its best value for the weights, given a backend that has just
    /// measured this proof. The objective cannot rise.
    #[must_use]
    pub fn with_best_bias(mut self, rows: &dyn Backend, problem: &Problem) -> Self {
        let datafit = problem.datafit;
        let (Coding::Signs { first, factors }, LossKind::Hinge, true, Some(rows)) =
            (&datafit.coding, datafit.loss, problem.penalty.free_bias, rows.local())
        else {
            return self;
        };
        let (targets, terms) = (rows.rows.targets, rows.terms().collect::<Vec<_>>());
        let (k, bias_at, mut loss) = (factors.len(), self.theta.len() - factors.len(), 0.0);
        for (c, factor) in factors.iter().enumerate() {
            let rows = terms[c..].iter().step_by(k).zip(targets.labels.iter().zip(targets.weights));
            // Looked up, since a branch on the label would often be mispredicted.
            let sides = [(1.0, 1.0), (-1.0, *factor)];
            let signed = rows.map(|(&term, (&label, &weight))| {
                let (sign, factor) = sides[usize::from(label == first + c as u32)];
                (sign, term, weight * factor)
            });
            let change = best_change(signed.clone(), NEAR * datafit.margin);
            self.theta[bias_at + c] += change;
            let hinge = |term: f64| if term < 0.0 { 0.0 } else { term };
            loss +=
                signed.map(|(sign, term, cost)| cost * hinge(term + sign * change)).sum::<f64>();
        }
        Self { loss: datafit.c * loss, ..self }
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
