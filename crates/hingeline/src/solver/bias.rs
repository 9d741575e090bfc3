//! The best bias of a two-class hinge. Where a whole interval is best, it is the middle.

use super::prepare::Prepared;
use super::{Solution, Task};
use crate::Result;
use crate::control::Alarm;
use crate::objective::{Coding, LossKind};
use crate::sweep::{Local, Request, Sweep};

/// Moves each free hinge bias to its best value for the weights. The objective cannot rise.
pub(super) fn settle(data: &Prepared, task: &Task, mut solution: Solution) -> Result<Solution> {
    let Coding::Signs { first, factors } = &task.rule.coding else { return Ok(solution) };
    if task.rule.loss != LossKind::Hinge || !task.penalty.free_bias {
        return Ok(solution);
    }
    let mut rows = Local::new(data.rows(), task.rule, Alarm::default());
    rows.ask(Request::Start(solution.theta.as_slice().into()))?;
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
        let change = 0.5
            * (quantile(&mut kinks, descent * (1.0 - 1e-12))
                + quantile(&mut kinks, descent * (1.0 + 1e-12)));
        solution.theta[bias_at + c] += change;
        loss +=
            signed().map(|(sign, term, cost)| cost * (term + sign * change).max(0.0)).sum::<f64>();
    }
    solution.loss = task.rule.c * loss;
    Ok(solution.judged(&task.goal))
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
