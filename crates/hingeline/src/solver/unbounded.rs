//! The two limits of C → ∞: the hard margin, and no penalty. Both are reached by ordinary fits.

use super::{Goal, Holder, Solution, Start, Task};
use crate::control::Monitor;
use crate::matrix::vector;
use crate::objective::{LossKind, Penalty, Rule};
use crate::{Error, Result, Stop};

/// The hard margin: the least penalty with no term above zero.
///
/// Its multipliers sum to at most 2P/Δ, so a hinge with a larger C than that has the same optimum.
/// Any separator's penalty bounds P.
pub(super) fn hard_margin(
    rows: &dyn Holder,
    task: &Task,
    spreads: &[f64],
    monitor: &mut Monitor,
) -> Result<Solution> {
    let theta = separator(rows, task, spreads, monitor)?;
    let margin = task.rule.margin;
    let loss =
        if task.rule.loss == LossKind::SquaredHinge { LossKind::Hinge } else { task.rule.loss };
    let rule = Rule { loss, c: 4.0 * task.penalty.value(&theta) / margin, ..task.rule.clone() };
    let goal = Goal { baseline: f64::INFINITY, ..task.goal };
    let soft = Task { rule: &rule, goal: Goal { tol: 0.9 * goal.tol, ..goal }, ..*task };
    let mut solution =
        rows.solve(&soft, Start { theta: vec![0.0; theta.len()], slopes: None }, monitor)?;
    solution.theta = touching_the_margin(rows, &rule, solution.theta)?.unwrap_or(theta);
    (solution.loss, solution.penalty) = (0.0, task.penalty.value(&solution.theta));
    // With no C to speak of, slopes are given at C = 1.
    solution.slopes.iter_mut().for_each(|slopes| vector::scale(slopes, rule.c));
    if solution.stop == Stop::Certified {
        solution.stop = Stop::Precision;
    }
    Ok(solution.judged(&goal))
}

/// θ scaled so that its nearest row is on the margin, if it separates the rows.
fn touching_the_margin(
    rows: &dyn Holder,
    rule: &Rule,
    mut theta: Vec<f64>,
) -> Result<Option<Vec<f64>>> {
    let clearance = rule.margin - rows.range(rule, &theta)?.1;
    vector::scale(&mut theta, rule.margin / clearance);
    Ok((clearance > 1e-9 * rule.margin).then_some(theta))
}

/// A ridge on standardised columns, which is free of the data's scale.
fn ridge<'a>(task: &Task<'a>, spreads: &'a [f64]) -> Penalty<'a> {
    Penalty { l1_ratio: 0.0, spreads: Some(spreads), ..task.penalty }
}

/// Finds weights that separate the rows, by the squared hinge under a vanishing ridge.
///
/// A separator has no loss, so its ridge is at least any lower bound on that objective. A bound of
/// 1e15 therefore proves that no margin is wider than about 2e-8 standard deviations.
fn separator(
    rows: &dyn Holder,
    task: &Task,
    spreads: &[f64],
    monitor: &mut Monitor,
) -> Result<Vec<f64>> {
    let mut rule = Rule { loss: LossKind::SquaredHinge, c: 1.0, ..task.rule.clone() };
    let goal = Goal { until_separated: true, ..Goal::gap(0.3) };
    let mut start =
        Start { theta: vec![0.0; (task.penalty.features + 1) * task.outputs()], slopes: None };
    loop {
        let stage = Task { rule: &rule, penalty: ridge(task, spreads), goal, ..*task };
        let solution = rows.solve(&stage, start, &mut monitor.silent())?;
        if let Some(theta) = touching_the_margin(rows, &rule, solution.theta.clone())? {
            return Ok(theta);
        }
        if monitor.alarm.ringing().is_some() {
            return Err(Error::Interrupted);
        }
        if solution.bound > 1e15 * rule.margin.powi(2) || rule.c >= 1e16 {
            return Err(Error::NotSeparable);
        }
        (start, rule.c) = (Start { theta: solution.theta, slopes: None }, rule.c * 1e4);
    }
}

/// No penalty: weakens a ridge until it no longer matters. The solution's loss is at C = 1.
pub(super) fn no_penalty(
    rows: &dyn Holder,
    task: &Task,
    spreads: &[f64],
    mut start: Start,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let (shape, tol) = (rows.shape(), task.goal.tol.max(1e-12));
    let mut rule = Rule {
        c: 1e2 / (tol.max(1e-6) * shape.mean_weight * shape.rows as f64),
        ..task.rule.clone()
    };
    let goal =
        Goal { baseline: f64::INFINITY, tol: 0.5 * tol, until_separated: false, ..task.goal };
    // A softmax fit that already looks final, to be compared with one more.
    let mut settled: Option<Vec<f64>> = None;
    for stage in 1.. {
        let mut solution = rows.solve(
            &Task { rule: &rule, penalty: ridge(task, spreads), goal, ..*task },
            start,
            monitor,
        )?;
        let clearance = rule.margin - rows.range(&rule, &solution.theta)?.1;
        let negligible = solution.penalty <= 0.1 * tol * solution.loss;
        let stop = if clearance > 1e-9 * rule.margin && rule.loss.has_margin() {
            vector::scale(&mut solution.theta, (1.0 + 1e-12) * rule.margin / clearance);
            solution.loss = 0.0;
            Some(Stop::Stationary)
        } else if clearance > 0.0 && !rule.loss.has_margin() {
            Some(Stop::Separable)
        } else if let Some(mut change) = settled.take().filter(|_| monitor.stop().is_none()) {
            // If some rows are still running away and none come back, they are separable.
            vector::update(&mut change, &solution.theta, |old, new| new - old);
            let (lowest, highest) = rows.range(&rule, &change)?;
            Some(if lowest < -1.0 && highest < -0.05 * lowest {
                Stop::Separable
            } else {
                Stop::Stationary
            })
        } else if solution.stop != Stop::Certified {
            Some(solution.stop)
        } else if negligible && rule.loss.has_margin() {
            Some(Stop::Stationary)
        } else {
            settled = negligible.then(|| solution.theta.clone());
            (stage > 8).then_some(Stop::Precision)
        };
        if let Some(stop) = stop {
            return Ok(Solution {
                loss: solution.loss / rule.c,
                penalty: 0.0,
                slopes: None,
                stop,
                ..solution
            });
        }
        (start, rule.c) = (solution.into_start(), rule.c * 100.0);
    }
    unreachable!("the last stage always stops")
}
