//! The loop that runs a plan on rows in memory.

use super::{Machine, Step, plan};
use crate::backend::{Dataset, Local};
use crate::certificate::{Exit, Outcome, Proof, Solved};
use crate::control::Monitor;
use crate::problem::{Goal, Problem, Start};
use crate::reduce::{Inner, active_set, columns, continuation, row_span, subsample, working_set};
use crate::solvers::{descent, dual_cd, interior_point, pdhg};
use crate::{Method, Result};

/// Takes each step from where the last one ended, until one is final. A reduced problem gets a plan
/// of its own, without the steps that have been taken.
pub(crate) fn run(
    data: &Dataset,
    problem: &Problem,
    mut start: Start,
    machine: Machine,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let steps = plan(problem, &data.shape, start.is_cold(problem.outputs()), machine);
    if let Some(solved) = is_already_optimal(data, problem, &start, steps[0].method, monitor)? {
        return Ok(solved);
    }
    let (mut best, mut methods) = (None::<Solved>, problem.methods);
    for step in steps {
        methods = match step.method {
            // A sample may be sampled again, and the main solver goes on in the active set.
            Method::Subsample => methods.release(step.method),
            _ if step.until.is_some() => methods,
            method => methods.skip(method),
        };
        let inner = |data: &Dataset, problem: &Problem, start: Start, monitor: &mut Monitor| {
            let methods = if step.method == Method::Subsample {
                methods
            } else {
                methods.skip(Method::Subsample)
            };
            run(data, &Problem { methods, ..*problem }, start, machine, monitor)
        };
        let earlier = best.take().map(|solved| solved.proof);
        match take(step, (data, problem), (start, &earlier), &inner, monitor)? {
            Outcome::Start(next) => {
                (start, best) = (next, earlier.map(|proof| Solved { proof, exit: Exit::Stalled }));
            }
            Outcome::Solved(Solved { proof, exit }) => {
                let solved = Solved::new(proof.or_better(earlier), &problem.goal, monitor, exit);
                if step.method.is_solver() && (solved.is_final() || step.budget.limit.is_infinite())
                {
                    monitor.note_finisher(step.method);
                }
                if solved.is_final() {
                    return Ok(solved);
                }
                start = best.insert(solved).proof.clone().into_start();
            }
        }
    }
    Ok(best.expect("a plan's last step always ends on a proof"))
}

fn take(
    Step { method, budget, until }: Step,
    (data, problem): (&Dataset, &Problem),
    (mut start, best): (Start, &Option<Proof>),
    inner: Inner,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    Ok(Outcome::Solved(match method {
        Method::Continuation => {
            return continuation::start(data, problem, start, inner, monitor).map(Outcome::Start);
        }
        Method::Subsample => {
            return subsample::start(data, problem, start, inner, monitor).map(Outcome::Start);
        }
        Method::EmptyColumns => columns::without_empty(data, problem, start, inner, monitor)?,
        Method::WorkingSet => working_set::solve(data, problem, start, inner, monitor)?,
        Method::RowSpan => row_span::solve(data, problem, start, inner, monitor)?,
        Method::ActiveSet if let Some(active) = start.active.take() => {
            active_set::solve(data, problem, (start, active), inner, monitor)?
        }
        // Duplicates are merged once for all the scores, before any plan is made.
        Method::ActiveSet | Method::Duplicates => return Ok(Outcome::Start(start)),
        Method::DualCd => dual_cd::solve(data, problem, start, budget, monitor)?,
        Method::Pdhg => pdhg::solve(data, problem, start, budget, monitor)?,
        Method::InteriorPoint => {
            interior_point::solve(data, problem, (start, best.clone()), monitor)?
        }
        Method::Lbfgs | Method::NewtonCg | Method::ProxNewton | Method::AugmentedLagrangian => {
            let mut rows = Local::new(data.rows(), problem.datafit, monitor.alarm);
            if let Some(duals) =
                start.duals.take().filter(|_| method == Method::AugmentedLagrangian)
            {
                rows.set_duals(&duals);
            }
            let goal = Goal { until: until.or(problem.goal.until), ..problem.goal };
            return descent::solve(
                method,
                &mut rows,
                &Problem { goal, ..*problem },
                start,
                budget,
                monitor,
            );
        }
    }))
}

/// A warm start's proof, if that ends the fit. It is not taken where the `first` method would see
/// as much at no cost.
fn is_already_optimal(
    data: &Dataset,
    problem: &Problem,
    start: &Start,
    first: Method,
    monitor: &Monitor,
) -> Result<Option<Solved>> {
    let is_hidden = match first {
        Method::WorkingSet | Method::EmptyColumns => false,
        Method::DualCd => start.duals.is_some() || !start.is_cold(problem.outputs()),
        _ => start.duals.is_some() && start.sigma.is_none(),
    };
    if !is_hidden {
        return Ok(None);
    }
    let mut rows = Local::at_start(data.rows(), problem.datafit, monitor.alarm, start)?;
    let proof = Proof::unless_cancelled(&mut rows, problem, start.theta.clone(), monitor)?;
    let is_polished = !problem.goal.exact || proof.gap() <= 1e-12 * proof.objective();
    let solved = Solved::new(proof, &problem.goal, monitor, Exit::OutOfBudget);
    Ok((solved.is_final() && is_polished).then_some(solved))
}
