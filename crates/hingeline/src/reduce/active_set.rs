//! A loss with a margin, on the rows inside the margin or close to it.
//!
//! The dual variables of the rows that stay, with zeros for the rest, are a dual point of the whole
//! problem. A pass over all the rows then gives its certificate, and shows which must come back.

use super::Inner;
use crate::backend::{Dataset, Local};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::vector::{pick_rows, place_rows};
use crate::problem::{Problem, Start};
use crate::{Method, Result};

/// `active` lists the places of the rows to begin with.
pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    (mut start, mut active): (Start, Vec<usize>),
    inner: Inner,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let (count, terms) = (data.shape.rows, problem.datafit.coding.terms());
    let mut best = None;
    loop {
        let places = || active.iter().copied();
        let targets = data.targets.pick(places());
        let duals = start.duals.map(|duals| pick_rows(&duals, count, places()));
        let sigma = start.sigma;
        let own =
            inner(&data.part(&active, targets.view()), problem, Start { duals, ..start }, monitor)?;
        monitor.charge(Method::ActiveSet, data.shape.step_work(problem.outputs()));
        let Start { theta, duals, .. } = own.proof.into_start();
        let duals = duals.map(|duals| place_rows(&duals, active.len(), places(), count));
        start = Start { theta, duals, sigma, active: None };

        let mut rows = Local::at_start(data.rows(), problem.datafit, monitor.alarm, &start)?;
        let proof = Proof::unless_cancelled(&mut rows, problem, start.theta.clone(), monitor)?;
        let solved = Solved::new(proof.or_better(best), &problem.goal, monitor, Exit::OutOfBudget);
        if solved.is_final() || own.exit != Exit::Converged {
            return Ok(solved);
        }
        // The set only grows, so that it cannot cycle.
        let grown = rows.active_rows(place_rows(
            &vec![1.0; active.len() * terms],
            active.len(),
            places(),
            count,
        ));
        if grown.len() == active.len() {
            return Ok(solved);
        }
        (active, best) = (grown, Some(solved.proof));
    }
}
