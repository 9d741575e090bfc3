//! Chooses a method for rows in memory, from their shape.

use super::descent::{descend, first_sigma};
use super::prepare::Prepared;
use super::{
    Holder, Solution, Start, Task, ascent, interior, primal_dual, reduction, sample, working_set,
};
use crate::control::{Alarm, Monitor};
use crate::objective::Rule;
use crate::sweep::{Local, Request, Shape, Sweep};
use crate::{Result, Stop};

impl Holder for Prepared<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn solve(&self, task: &Task, start: Start, monitor: &mut Monitor) -> Result<Solution> {
        solve(self, task, start, monitor)
    }

    fn range(&self, rule: &Rule, theta: &[f64]) -> Result<(f64, f64)> {
        let mut rows = Local::new(self.rows(), rule, Alarm::default());
        rows.ask(Request::Start(theta.into()))?;
        Ok(rows.ask(Request::Range)?.range.unwrap_or_default())
    }

    fn works_row_by_row(&self, task: &Task) -> bool {
        ascent_alternative(task, &self.shape).is_some()
    }
}

fn solve(
    data: &Prepared,
    task: &Task,
    mut start: Start,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let (shape, goal) = (&data.shape, &task.goal);
    if working_set::suits(task, shape) {
        return working_set::solve(data, task, start, monitor);
    }
    if shape.sparse && shape.width > 2 * shape.rows * shape.entries_per_row {
        // Most columns are empty, as with hashed features. Their weights and gradients are zero, so a
        // certificate on the others holds for all.
        let columns = data.features.x.used_columns(&data.ids);
        return working_set::solve_on(data, task, &columns, start, |part, task, start| {
            solve(part, task, start, monitor)
        });
    }
    let mut best = None;
    let is_final = |solution: &Solution| solution.stop != Stop::Precision;
    let check = |start: &Start, monitor: &Monitor| {
        let mut rows = anchored_rows(data, task, start, monitor)?;
        Ok(Solution::certify_early(&mut rows, task, start.theta.clone(), "a warm start", monitor)?
            .judged(goal))
    };
    let alternative = ascent_alternative(task, shape);
    let is_cold = start.theta[..start.theta.len() - task.outputs()].iter().all(|&w| w == 0.0);
    if start.slopes.is_some() || (alternative.is_some() && !is_cold) {
        let solution: Solution = check(&start, monitor)?;
        let polished = !goal.exact || solution.gap() <= 1e-12 * solution.objective();
        if is_final(&solution) && polished {
            return Ok(solution);
        }
    }
    if let Some(alternative) = alternative {
        let solution = ascent::solve(data, task, start, alternative, monitor)?;
        if is_final(&solution) {
            return Ok(solution);
        }
        start = solution.clone().into_start();
        best = Some(solution);
    }
    if reduction::work(task, shape)
        .is_some_and(|work| work <= 300.0 * shape.step_work(task.outputs()))
    {
        start = reduction::solve(data, task, start, monitor)?;
        let solution =
            Solution { solver: "Newton on the rows' inner products", ..check(&start, monitor)? };
        if is_final(&solution) {
            return Ok(solution);
        }
    }
    let mut task = *task;
    if is_cold
        && best.is_none()
        && sample::suits(&task, data)
        && let Some(theta) = sample::solve(data, &task, &start, monitor)?
    {
        start = Start { theta, slopes: None };
        task.goal.head_start = f64::INFINITY;
    }
    Ok(descend_from(data, &task, start, monitor)?.or_better(best).judged(goal))
}

/// If dual ascent should be tried first, the work that a primal method would probably take.
fn ascent_alternative(task: &Task, shape: &Shape) -> Option<f64> {
    let (step, width) = (shape.step_work(task.outputs()), shape.width as f64);
    let gram =
        (shape.rows.min(4 * shape.width) * shape.gram_work_per_row) as f64 + width.powi(3) / 3.0;
    let hessian = reduction::work(task, shape)
        .map_or(gram, |work| work + (shape.rows as f64).powi(3))
        .min(gram);
    let (loss, stiffness) = (task.rule.loss, task.stiffness(shape));
    let wide = shape.width.min(shape.rows * shape.entries_per_row / 4) > 3 * shape.rows;
    let suits = match shape.sparse {
        // Rows are nearly independent where each has columns of its own, or where C is small.
        true if loss.is_kinked() || (loss.has_margin() && task.rule.coding.is_joint()) => {
            hessian > step * if stiffness < 3.0 { 3.0 } else { 30.0 }
                && (wide || stiffness < 1e4)
                // With many rows for each weight, Newton's steps are few and read them in order.
                && (shape.rows < 4 * shape.width || task.outputs() > 1)
        }
        // On short rows, a step of ascent costs many times what its entries do.
        true => {
            hessian > 3.0 * step
                && (wide
                    || stiffness < 3.0
                        && shape.rows
                            < shape.width * if shape.entries_per_row > 16 { 2 } else { 1 })
        }
        false => {
            hessian > step * if stiffness < 2.0 { 0.7 } else { 3.0 }
                && loss.is_kinked()
                && stiffness < 10.0
                && task.penalty.spreads.is_none()
        }
    };
    // On wide data, Newton's method finds a margin no easier than ascent does.
    let alternative = if loss.is_kinked() || (wide && loss.has_margin()) {
        (1000.0 * step).min(30.0 * (step + hessian))
    } else {
        step * if wide { 200.0 } else { 60.0 }
    };
    let special = task.penalty.l1_ratio > 0.0 || task.goal.exact || task.goal.until_separated;
    (suits && !special).then_some(alternative)
}

/// A holder at the start's dual point: its slopes if it has them, and otherwise those of its θ.
pub(super) fn anchored_rows<'a>(
    data: &'a Prepared,
    task: &Task<'a>,
    start: &Start,
    monitor: &Monitor<'a>,
) -> Result<Local<'a>> {
    let mut rows = Local::new(data.rows(), task.rule, monitor.alarm);
    match &start.slopes {
        Some(slopes) => rows.set_multipliers(slopes),
        None => drop(rows.ask(Request::Start(start.theta.as_slice().into()))?),
    }
    Ok(rows)
}

/// Descends, and turns to the interior point once that has cost about as much as it would.
pub(super) fn descend_from(
    data: &Prepared,
    task: &Task,
    start: Start,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let alarm = monitor.alarm;
    let interior = interior::work(task, &data.shape).filter(|_| task.goal.least_gain == 0.0);
    // Where a Hessian costs thousands of products, an L1 hinge is better off without one. Dense
    // columns are too correlated for that, if there is a choice.
    let by_gradients = task.penalty.l1_ratio > 0.0
        && task.rule.loss.is_kinked()
        && !task.goal.exact
        && interior.is_none_or(|work| {
            data.shape.sparse && work > 1000.0 * data.shape.step_work(task.outputs())
        });
    let attempt = |start: Start, patience: f64, monitor: &mut Monitor| {
        if by_gradients {
            return primal_dual::solve(data, task, start, patience, monitor);
        }
        let mut rows = Local::new(data.rows(), task.rule, alarm);
        if let Some(slopes) = start.slopes.filter(|_| first_sigma(task, &data.shape).is_some()) {
            rows.set_multipliers(&slopes);
        }
        descend(&mut rows, task, start.theta, patience, monitor)
    };
    let Some(patience) = interior else {
        return attempt(start, f64::INFINITY, monitor);
    };
    let share = if task.penalty.l1_ratio > 0.0 && !by_gradients { 0.3 } else { 1.0 };
    let solution = attempt(start, (share * patience).max(5e8), monitor)?;
    let is_separated = || Ok(data.range(task.rule, &solution.theta)?.1 < 0.9 * task.rule.margin);
    if solution.stop != Stop::Precision || (task.goal.until_separated && is_separated()?) {
        return Ok(solution);
    }
    let solution = interior::solve(data, task, solution, monitor)?;
    if solution.stop != Stop::Precision {
        return Ok(solution);
    }
    // Rounding can stop an interior point just short, where descent has an easy finish.
    let start = solution.clone().into_start();
    Ok(attempt(start, f64::INFINITY, monitor)?.or_better(Some(solution)).judged(&task.goal))
}
