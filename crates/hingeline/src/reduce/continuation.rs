//! Continuation in C, for an L1 penalty on rows that can be separated. At a large C, steps from zero
//! would zigzag from one row's margin to another's.

use super::Inner;
use crate::backend::{Backend, Dataset, Local, Request};
use crate::control::Monitor;
use crate::linalg::{Precision, vector};
use crate::problem::{Datafit, Goal, Problem, Start};
use crate::{Method, Result};

/// C is large once it is this many times the C at which the first weight leaves zero.
const STEEP: f64 = 300.0;
/// The factor from one C to the next, and the gap to which each is solved.
const GROWTH: f64 = 10.0;
const ROUGH: f64 = 0.1;

/// Brings a cold start near the optimum, by way of smaller values of C.
pub(crate) fn start(
    data: &Dataset,
    problem: &Problem,
    mut start: Start,
    inner: Inner,
    monitor: &Monitor,
) -> Result<Start> {
    let (k, penalty) = (problem.outputs(), &problem.penalty);
    let mut rows = Local::at_start(data.rows(), problem.datafit, Default::default(), &start)?;
    let gradient = rows.ask(Request::Gradient(Precision::Double))?.values;
    monitor.charge(Method::Continuation, data.shape.step_work(k));
    let pulls = (0..penalty.features * k).map(|at| gradient[at].abs() / penalty.factors(at / k).0);
    let stages = (pulls.fold(0.0, f64::max) / STEEP).log(GROWTH).ceil().min(30.0) as i32;
    for stage in (1..=stages).rev() {
        let datafit =
            Datafit { c: problem.datafit.c / GROWTH.powi(stage), ..problem.datafit.clone() };
        let rough = Problem { datafit: &datafit, goal: Goal::gap(ROUGH), ..*problem };
        start = inner(data, &rough, start, &mut monitor.silent())?.proof.into_start();
        // Near the hard margin, α hardly changes with C.
        start.duals.iter_mut().for_each(|duals| vector::scale(duals, 1.0 / GROWTH));
    }
    Ok(start)
}
