//! L1 penalties on wide data: solve on a few columns, add those that break the optimality
//! conditions, and repeat. Each round ends with a certificate on all the columns.

use super::choose::{anchored_rows, descend_from};
use super::prepare::Prepared;
use super::{Goal, Solution, Start, Task};
use crate::control::Monitor;
use crate::matrix::{vector, zeros};
use crate::objective::{LossKind, Penalty, Rule};
use crate::sweep::{Local, Request, Shape, Sweep};
use crate::{Result, Stop};

/// C is large once it is this many times the C at which the first weight leaves zero.
const STEEP: f64 = 300.0;

/// How many columns a round may add, if it keeps fewer than this.
fn least_growth(shape: &Shape) -> usize {
    (shape.rows / 20).clamp(50, 2000)
}

pub(super) fn suits(task: &Task, shape: &Shape) -> bool {
    task.penalty.l1_ratio > 0.0 && shape.width > 4 * least_growth(shape)
}

pub(super) fn solve(
    data: &Prepared,
    task: &Task,
    mut start: Start,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let (k, features, goal) = (task.outputs(), task.penalty.features, task.goal);
    let in_use = |theta: &[f64]| -> Vec<bool> {
        theta.chunks(k).take(features).map(|w| w.iter().any(|&w| w != 0.0)).collect()
    };
    let mut chosen = in_use(&start.theta);
    let (mut best, mut tol, mut solver) = (None, 1.0_f64, "proximal Newton");
    let (mut spent, mut last) = (false, f64::INFINITY);
    // The last round's terms, which its few columns give far sooner than all of them would.
    let mut terms: Option<Vec<f64>> = None;
    loop {
        let mut rows = match &terms {
            Some(terms) => Local::at_terms(
                data.rows(),
                task.rule,
                monitor.alarm,
                terms,
                start.slopes.as_deref(),
            ),
            None => anchored_rows(data, task, &start, monitor)?,
        };
        if monitor.stop().is_some() {
            return Ok(Solution::certify_early(&mut rows, task, start.theta, solver, monitor)?
                .or_better(best)
                .judged(&goal));
        }
        rows.terms_are_exact |= start.slopes.is_none();
        let (mut solution, gradient) =
            Solution::measure(&mut rows, task, start.theta.clone(), solver)?;
        super::bias::settle(&rows, task, &mut solution);
        let gap = solution.gap() / solution.objective();
        let pull = |j: usize| {
            gradient[j * k..][..k].iter().fold(0.0, |top, v| v.abs().max(top))
                / task.penalty.factors(j).0
        };
        let is_cold = best.is_none() && !chosen.contains(&true);
        if is_cold && is_separable(task, &data.shape) && (0..features).any(|j| pull(j) > STEEP) {
            start = solve_at_a_tenth(data, task, start, monitor)?;
            (chosen, best) = (in_use(&start.theta), Some(solution));
            continue;
        }
        let solved = chosen.clone();
        // While the objective falls, zero weights must earn their place again. After that the set only
        // grows, so that it cannot cycle.
        if solution.objective() < (1.0 - 1e-4) * std::mem::replace(&mut last, solution.objective())
        {
            chosen = in_use(&start.theta);
        }
        let mut candidates: Vec<(f64, usize)> = (0..features)
            .filter(|&j| !chosen[j])
            .map(|j| (pull(j), j))
            .filter(|c| c.0 > 0.6)
            .collect();
        let violated = candidates.iter().any(|&(pull, j)| pull > 1.0 && !solved[j]);
        let solution = solution.or_better(best);
        let polished = !goal.exact || (tol == 0.0 && !violated);
        if (solution.meets(&goal) && polished) || (spent && !violated) {
            return Ok(solution.judged(&goal));
        }

        let kept = start.theta.chunks(k).filter(|w| w.iter().any(|&w| w != 0.0)).count();
        let growth = kept.max(least_growth(&data.shape));
        let complete =
            candidates.iter().filter(|candidate| candidate.0 > 1.0).count() <= growth / 4;
        if candidates.len() > growth {
            candidates.select_nth_unstable_by(growth, |a, b| b.0.total_cmp(&a.0));
        }
        candidates.iter().take(growth).for_each(|&(_, j)| chosen[j] = true);
        let columns: Vec<usize> = (0..features).filter(|&j| chosen[j]).collect();
        if 2 * columns.len() > features {
            return Ok(descend_from(data, task, start, monitor)?
                .or_better(Some(solution))
                .judged(&goal));
        }
        // Solve loosely while the set is still far from right.

        let needed =
            0.9 * goal.allowed(solution.objective(), solution.bound) / solution.objective();
        tol = match (goal.exact, complete) {
            (true, _) => 0.0,
            // A hinge's set changes until the very end.
            (false, true) if task.rule.loss.is_kinked() && violated => {
                needed.max(0.1 * gap).min(0.5 * tol)
            }
            (false, true) => needed.min(0.5 * tol),
            // Near one, the gap is one less the inverse of the strongest pull.
            (false, false) => (0.9 * gap).max(1.0 - 4.0 * (1.0 - gap)),
        };
        // The gap follows the worst column, so on unscaled ones it lags far behind the objective.
        let is_rough = !(complete || goal.exact || task.rule.loss.is_kinked());
        let least_gain = if is_rough { 0.02 } else { 0.0 };
        let loose =
            Task { goal: Goal { exact: goal.exact, least_gain, ..Goal::gap(tol) }, ..*task };
        let part = solve_on(data, &loose, &columns, start, |part, task, start| {
            let solution = descend_from(part, task, start, monitor)?;
            let mut rows = Local::new(part.rows(), task.rule, monitor.alarm);
            rows.ask(Request::Start(solution.theta.as_slice().into()))?;
            terms = Some(rows.terms().collect());
            Ok(solution)
        })?;
        (spent, solver, best) = (
            (part.stop == Stop::Precision && !is_rough) || tol < 1e-15,
            part.solver,
            Some(solution),
        );
        start = part.into_start();
    }
}

/// Whether the rows can probably be separated, and the loss is flat once they are.
fn is_separable(task: &Task, shape: &Shape) -> bool {
    !shape.sparse && shape.width > shape.rows && task.rule.loss == LossKind::SquaredHinge
}

/// A start for a large C, at which steps from zero would zigzag from one row's margin to another's.
fn solve_at_a_tenth(
    data: &Prepared,
    task: &Task,
    start: Start,
    monitor: &Monitor,
) -> Result<Start> {
    let rule = Rule { c: 0.1 * task.rule.c, ..task.rule.clone() };
    let rough = Task { rule: &rule, goal: Goal::gap(0.1), ..*task };
    let mut start = solve(data, &rough, start, &mut monitor.silent())?.into_start();
    // Near the hard margin, the multipliers hardly change with C.
    start.slopes.iter_mut().for_each(|slopes| vector::scale(slopes, 0.1));
    Ok(start)
}

/// Solves with every other weight at zero. The solution's θ is of full length.
pub(super) fn solve_on(
    data: &Prepared,
    task: &Task,
    columns: &[usize],
    start: Start,
    solve: impl FnOnce(&Prepared, &Task, Start) -> Result<Solution>,
) -> Result<Solution> {
    let (k, features) = (task.outputs(), task.penalty.features);
    let copy = data
        .features
        .x
        .gather_columns(&data.ids, &columns.iter().map(|&j| j as u32).collect::<Vec<_>>());
    let centre: Vec<f64> =
        columns.iter().filter_map(|&j| data.features.centre().get(j).copied()).collect();
    let part = data.with_matrix(copy.view(), &centre)?;

    let spreads: Option<Vec<f64>> =
        task.penalty.spreads.map(|spreads| columns.iter().map(|&j| spreads[j]).collect());
    let penalty = Penalty { spreads: spreads.as_deref(), features: columns.len(), ..task.penalty };
    let rows_of_theta = || columns.iter().chain([&features]).map(|j| j * k..(j + 1) * k);
    let theta = rows_of_theta().flat_map(|row| &start.theta[row]).copied().collect();
    let solution = solve(&part, &Task { penalty, ..*task }, Start { theta, slopes: start.slopes })?;

    let mut theta = zeros(start.theta.len());
    rows_of_theta()
        .zip(solution.theta.chunks(k))
        .for_each(|(row, weights)| theta[row].copy_from_slice(weights));
    Ok(Solution { theta, ..solution })
}
