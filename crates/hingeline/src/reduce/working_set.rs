//! L1 penalties on wide data: solve on a few columns, add those that break the optimality
//! conditions, and repeat. Each round ends with a certificate on all the columns (Johnson and
//! Guestrin, Blitz, ICML 2015).

use super::Inner;
use super::columns::on_columns;
use crate::backend::{Backend, Dataset, Local, Request};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::vector;
use crate::problem::{Goal, Milestone, Problem, Shape, Start};
use crate::{Method, Result};

/// A column whose gradient is this share of the penalty's slope may soon be wanted.
const NEARLY_PULLED: f64 = 0.6;
/// While a round lowers the objective by this share, zero weights must earn their place again.
const STILL_FALLING: f64 = 1e-4;
/// While the set is far from right, a round ends at a step that adds this share of its gain.
const ROUGH_GAIN: f64 = 0.02;

/// How many columns a round may add, if it keeps fewer than this.
pub(crate) fn least_growth(shape: &Shape) -> usize {
    (shape.rows / 20).clamp(50, 2000)
}

pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    mut start: Start,
    inner: Inner,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let (k, features, goal) = (problem.outputs(), problem.penalty.features, problem.goal);
    let (datafit, alarm) = (problem.datafit, monitor.alarm);
    let in_use = |theta: &[f64]| -> Vec<bool> {
        theta.chunks(k).take(features).map(|w| w.iter().any(|&w| w != 0.0)).collect()
    };
    let mut chosen = in_use(&start.theta);
    let (mut best, mut tol, mut has_stalled, mut last) = (None, 1.0_f64, false, f64::INFINITY);
    // The last round's terms, which its few columns give far sooner than all of them would.
    let mut terms: Option<Vec<f64>> = None;
    loop {
        let mut rows = match &terms {
            Some(terms) => {
                Local::at_terms(data.rows(), datafit, alarm, terms, start.duals.as_deref())
            }
            None => Local::at_start(data.rows(), datafit, alarm, &start)?,
        };
        monitor.charge(Method::WorkingSet, data.shape.step_work(k));
        if monitor.stop().is_some() {
            let proof = Proof::unless_cancelled(&mut rows, problem, start.theta, monitor)?;
            return Ok(Solved::new(proof.or_better(best), &goal, monitor, Exit::Stalled));
        }
        rows.terms_are_exact |= start.duals.is_none();
        let (proof, gradient) = Proof::measure(&mut rows, problem, start.theta.clone())?;
        let proof = proof.repaired(&rows, problem);
        let gap = proof.gap() / proof.objective();
        let pull = |j: usize| {
            let strongest = gradient[j * k..][..k].iter().fold(0.0, |top, v| v.abs().max(top));
            strongest / problem.penalty.factors(j).0
        };
        let solved = chosen.clone();
        // Later the set only grows, so that it cannot cycle.
        if proof.objective()
            < (1.0 - STILL_FALLING) * std::mem::replace(&mut last, proof.objective())
        {
            chosen = in_use(&start.theta);
        }
        let outside = (0..features).filter(|&j| !chosen[j]).map(|j| (pull(j), j));
        let mut candidates: Vec<(f64, usize)> = outside.filter(|c| c.0 > NEARLY_PULLED).collect();
        let is_violated = candidates.iter().any(|&(pull, j)| pull > 1.0 && !solved[j]);
        let proof = proof.or_better(best);
        let is_polished = !goal.exact || (tol == 0.0 && !is_violated);
        if (proof.meets(&goal) && is_polished) || (has_stalled && !is_violated) {
            return Ok(Solved::new(proof, &goal, monitor, Exit::Stalled));
        }

        let kept = start.theta.chunks(k).filter(|w| w.iter().any(|&w| w != 0.0)).count();
        let growth = kept.max(least_growth(&data.shape));
        let is_complete = candidates.iter().filter(|c| c.0 > 1.0).count() <= growth / 4;
        if candidates.len() > growth {
            candidates.select_nth_unstable_by(growth, |a, b| b.0.total_cmp(&a.0));
        }
        candidates.iter().take(growth).for_each(|&(_, j)| chosen[j] = true);
        let columns: Vec<usize> = (0..features).filter(|&j| chosen[j]).collect();
        if 2 * columns.len() > features {
            let whole = inner(data, problem, start, monitor)?;
            return Ok(Solved::new(whole.proof.or_better(Some(proof)), &goal, monitor, whole.exit));
        }

        // Solve loosely while the set is still far from right.
        let needed = 0.9 * proof.allowed(&goal) / proof.objective();
        tol = match (goal.exact, is_complete) {
            (true, _) => 0.0,
            // A hinge's set changes until the very end.
            (false, true) if datafit.loss.is_kinked() && is_violated => {
                needed.max(0.1 * gap).min(0.5 * tol)
            }
            (false, true) => needed.min(0.5 * tol),
            // Near one, the gap is one less the inverse of the strongest pull.
            (false, false) => (0.9 * gap).max(1.0 - 4.0 * (1.0 - gap)),
        };
        // The gap follows the worst column, so on unscaled ones it lags far behind the objective.
        let is_rough = !(is_complete || goal.exact || datafit.loss.is_kinked());
        let until = is_rough.then_some(Milestone::LittleGain(ROUGH_GAIN));
        let loose =
            Problem { goal: Goal { exact: goal.exact, until, ..Goal::gap(tol) }, ..*problem };
        let part = on_columns(data, &loose, &columns, start, |part, problem, start| {
            let solved = inner(part, problem, start, monitor)?;
            let mut rows = Local::new(part.rows(), datafit, alarm);
            rows.ask(Request::Start(solved.proof.theta().into()))?;
            terms = Some(rows.terms().collect());
            Ok(solved)
        })?;
        (has_stalled, best) = ((!part.is_final() && !is_rough) || tol < 1e-15, Some(proof));
        start = part.proof.into_start();
        let places = columns.iter().copied().chain([features]);
        start.theta = vector::place_rows(&start.theta, columns.len() + 1, places, features + 1);
    }
}
