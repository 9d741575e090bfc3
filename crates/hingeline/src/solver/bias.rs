//! The best bias of a two-class hinge. Where a whole interval is best, it is the middle.

use super::{Solution, Task};
use crate::objective::{Coding, LossKind};
use crate::sweep::Local;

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
        // Each row's loss has its kink at one change in the bias; the slope rises by its cost there.
        let rows = || terms[c..].iter().step_by(k).zip(data.labels.iter().zip(data.weights.iter()));
        let signed = || {
            rows().map(|(&term, (&label, &weight))| match label == first + c as u32 {
                true => (-1.0, term, weight * factor),
                false => (1.0, term, weight),
            })
        };
        let mut kinks: Vec<(f64, f64)> =
            signed().map(|(sign, term, cost)| (-sign * term, cost)).collect();
        let descent: f64 = signed().filter(|row| row.0 < 0.0).map(|row| row.2).sum();
        let low = quantile(&mut kinks, descent * (1.0 - 1e-12));
        let reached: f64 = kinks.iter().filter(|kink| kink.0 <= low).map(|kink| kink.1).sum();
        let next = kinks.iter().map(|kink| kink.0).filter(|&place| place > low).reduce(f64::min);
        let change =
            0.5 * (low + next.filter(|_| reached <= descent * (1.0 + 1e-12)).unwrap_or(low));
        solution.theta[bias_at + c] += change;
        loss +=
            signed().map(|(sign, term, cost)| cost * (term + sign * change).max(0.0)).sum::<f64>();
    }
    solution.loss = task.rule.c * loss;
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
