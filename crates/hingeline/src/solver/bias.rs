//! The best bias of a two-class hinge. Where a whole interval is best, it is the middle.

use super::{Solution, Task};
use crate::objective::{Coding, LossKind};
use crate::sweep::Local;

/// A fit's bias is usually within this share of the margin from its best.
const NEAR: f64 = 0.02;

/// Moves each free hinge bias to its best value for the weights, given rows whose terms are the
/// solution's. The objective cannot rise.
pub(super) fn settle(rows: &Local, task: &Task, solution: &mut Solution) {
    let Coding::Signs { first, factors } = &task.rule.coding else { return };
    if task.rule.loss != LossKind::Hinge || !task.penalty.free_bias {
        return;
    }
    let data = rows.rows;
    let (k, bias_at, mut loss) = (factors.len(), solution.theta.len() - factors.len(), 0.0);
    let terms: Vec<f64> = rows.terms().collect();
    for (c, factor) in factors.iter().enumerate() {
        let rows = terms[c..].iter().step_by(k).zip(data.labels.iter().zip(data.weights));
        // Looked up, since a branch on the label would often be mispredicted.
        let sides = [(1.0, 1.0), (-1.0, *factor)];
        let signed = rows.map(|(&term, (&label, &weight))| {
            let (sign, factor) = sides[usize::from(label == first + c as u32)];
            (sign, term, weight * factor)
        });
        let change = best_change(signed.clone(), NEAR * task.rule.margin);
        solution.theta[bias_at + c] += change;
        loss +=
            signed.map(|(sign, term, cost)| cost * (term + sign * change).max(0.0)).sum::<f64>();
    }
    solution.loss = task.rule.c * loss;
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
