//! How a method ended, and the judgement of its proof. Only the second reaches a user.

use std::ops::Range;

use super::{Certificate, Proof, Stop};
use crate::backend::RowSource;
use crate::control::Monitor;
use crate::linalg::vector;
use crate::problem::{Goal, Problem, Start};
use crate::{Error, Result};

/// A gap of this share is as small as rounding usually allows. A fit that stalls there, within its
/// `tol`, is excused the test against the best bias alone.
const FLOOR: f64 = 1e-9;
/// How many times the estimated effect of rounding a gap may be, and still be blamed on it.
const BLAME: f64 = 100.0;

/// Why a method returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    /// Its proof meets the goal.
    Converged,
    /// It reached the goal's milestone.
    Milestone,
    /// Another method would probably finish sooner.
    OutOfBudget,
    /// Its steps no longer close the gap.
    Stalled,
    /// The caller's time, steps or patience ran out.
    Stopped(Stop),
}

pub(crate) struct Solved {
    pub proof: Proof,
    pub exit: Exit,
}

impl Solved {
    /// The exit is `otherwise` only if the proof falls short and the fit may go on.
    pub fn new(proof: Proof, goal: &Goal, monitor: &Monitor, otherwise: Exit) -> Self {
        let exit = match monitor.stop() {
            _ if proof.suffices(goal, otherwise) => Exit::Converged,
            Some(stop) => Exit::Stopped(stop),
            None if otherwise == Exit::Converged => Exit::Stalled,
            None => otherwise,
        };
        Self { proof, exit }
    }

    /// Whether no other method need be tried.
    pub fn is_final(&self) -> bool {
        !matches!(self.exit, Exit::OutOfBudget | Exit::Stalled)
    }
}

/// What one step of a plan leaves for the next.
pub(crate) enum Outcome {
    Solved(Solved),
    /// Only a better place to start from.
    Start(Start),
}

/// A proof, with what a user is told of it.
pub(crate) struct Verdict {
    proof: Proof,
    stop: Stop,
    has_bound: bool,
}

impl Proof {
    fn suffices(&self, goal: &Goal, exit: Exit) -> bool {
        let is_at_floor = self.gap() <= goal.tol.min(FLOOR) * self.objective();
        let has_ended = matches!(exit, Exit::Stalled | Exit::Converged);
        self.meets(goal) || (has_ended && is_at_floor && self.objective().is_finite())
    }

    /// The verdict, once rounding is allowed for. The solvers measured the rows from `origin`.
    pub fn judge(
        self,
        exit: Exit,
        (rows, origin): (&dyn RowSource, &[f64]),
        problem: &Problem,
    ) -> Result<Verdict> {
        let (proof, error) = self.with_rounding(rows, problem, origin)?;
        // Errors in the terms become errors in the gradient, which the penalty's conjugate sees.
        let noise = error * proof.mass * rows.shape().mean_norm.sqrt();
        let felt = if problem.penalty.l1_ratio == 1.0 { proof.objective() } else { noise };
        let rounding = BLAME * (noise * felt + error * proof.mass);
        proof.verdict(exit, &problem.goal, rounding)
    }

    /// The verdict on a point as it is. `rounding` is the largest gap that could be due to that.
    pub fn verdict(mut self, exit: Exit, goal: &Goal, rounding: f64) -> Result<Verdict> {
        let (objective, bound) = (self.objective(), self.bound);
        if !(bound <= objective * (1.0 + FLOOR) && bound.is_finite()) {
            return Err(Error::Unsound { objective, bound });
        }
        self.bound = bound.min(objective);
        let stop = match exit {
            _ if self.suffices(goal, exit) => Stop::Certified,
            Exit::Stopped(stop) if !stop.is_success() => stop,
            Exit::Converged => Stop::Precision,
            _ if self.gap() <= rounding.max(FLOOR * objective) => Stop::Precision,
            _ => Stop::Stalled,
        };
        Ok(Verdict { proof: self, stop, has_bound: true })
    }

    /// With no penalty there is no bound. This keeps the loss alone, at a C of one in place of `c`.
    pub fn without_penalty(self, c: f64, stop: Stop) -> Verdict {
        let proof = Self { loss: self.loss / c, penalty: 0.0, bound: 0.0, duals: None, ..self };
        let stop = if stop == Stop::Certified { Stop::Stationary } else { stop };
        Verdict { proof, stop, has_bound: false }
    }

    /// With no penalty, a separator has no loss once it is scaled by this factor, which takes every
    /// row beyond the margin.
    pub fn beyond_the_margin(mut self, scale: f64) -> Verdict {
        vector::scale(&mut self.theta, scale);
        Self { loss: 0.0, ..self }.without_penalty(1.0, Stop::Stationary)
    }
}

impl Verdict {
    pub fn is_stuck(&self) -> bool {
        matches!(self.stop, Stop::Precision | Stop::Stalled)
    }

    /// Adds the verdict for these of `k` independent scores to that for some of the others. The
    /// whole is a success only if every part is.
    pub fn beside(self, others: Option<Self>, scores: Range<usize>, k: usize) -> Self {
        let failure = others.as_ref().map(|others| others.stop).filter(|stop| !stop.is_success());
        let proof = self.proof.beside(others.map(|others| others.proof), scores, k);
        Self { proof, stop: failure.unwrap_or(self.stop), ..self }
    }

    /// As [`Proof::for_copies`].
    #[must_use]
    pub fn for_copies(self, groups: &[u32], distinct: usize) -> Self {
        Self { proof: self.proof.for_copies(groups, distinct), ..self }
    }

    pub fn into_start(self) -> Start {
        self.proof.into_start()
    }

    /// The certificate, and the point that it is for.
    pub fn publish(self, c: f64, monitor: &Monitor) -> (Certificate, Start) {
        let Proof { loss, penalty, bound, .. } = self.proof;
        let mut certificate = Certificate::unproved(loss, penalty, c);
        certificate.lower_bound = self.has_bound.then_some(bound.min(loss + penalty));
        certificate.stop = self.stop;
        (certificate.solver, certificate.plan) = (monitor.finisher().to_owned(), monitor.stages());
        (certificate.steps, certificate.seconds) = (monitor.history.len(), monitor.seconds());
        (certificate, self.into_start())
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn verdict(loss: f64, bound: f64, exit: Exit) -> Result<Stop> {
        let proof = Proof { theta: Vec::new(), loss, penalty: 1.0, bound, duals: None, mass: 1.0 };
        proof.verdict(exit, &Goal::gap(1e-4), 1e-3).map(|verdict| verdict.stop)
    }

    #[test]
    fn a_bound_above_the_objective_or_a_nan_is_an_error() {
        for (loss, bound) in
            [(1.0, 2.001), (f64::NAN, 1.0), (1.0, f64::NAN), (f64::INFINITY, f64::INFINITY)]
        {
            assert_matches!(verdict(loss, bound, Exit::Converged), Err(Error::Unsound { .. }));
        }
    }

    #[test]
    fn only_the_gap_can_certify_whatever_the_solver_claims() {
        assert_eq!(verdict(1.0, 1.9999, Exit::Stalled), Ok(Stop::Certified));
        for claim in [Exit::Converged, Exit::Stopped(Stop::Certified), Exit::Milestone] {
            assert!(!verdict(1.0, 1.99, claim).unwrap().is_success());
            assert!(!verdict(f64::INFINITY, 1.99, claim).unwrap().is_success());
        }
    }

    #[test]
    fn precision_is_blamed_only_for_a_gap_that_it_explains() {
        assert_eq!(verdict(1.0, 1.9995, Exit::Stalled), Ok(Stop::Precision));
        assert_eq!(verdict(1.0, 1.9, Exit::Stalled), Ok(Stop::Stalled));
    }
}
