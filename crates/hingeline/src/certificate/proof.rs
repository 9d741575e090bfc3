//! A point, its objective, and a lower bound on the optimum.

use crate::backend::{Backend, Request};
use crate::control::Monitor;
use crate::problem::{Goal, Problem, Start};
use crate::{Error, Result, Stop, threads};

/// The most work that a certificate may take after a fit is cancelled: about a third of a second.
const PROMPT_WORK: f64 = 1.5e10;

/// Dual variables are balanced if a free bias feels no more than this share of their sum.
const BALANCED: f64 = 1e-10;

#[derive(Clone)]
pub(crate) struct Proof {
    pub(super) theta: Vec<f64>,
    pub(super) loss: f64,
    pub(super) penalty: f64,
    pub(super) bound: f64,
    /// The dual point behind the bound, for local rows and a loss with a margin.
    pub(super) duals: Option<Vec<f64>>,
    /// The sum of that point's variables, costs included.
    pub(super) mass: f64,
}

impl Proof {
    /// Computes P at θ, and D at the backend's current dual variables, once they are balanced. Also
    /// returns the loss gradient that they make.
    pub fn measure(
        rows: &mut dyn Backend,
        problem: &Problem,
        theta: Vec<f64>,
    ) -> Result<(Self, Vec<f64>)> {
        let penalty = &problem.penalty;
        let flows = penalty.free_bias.then(|| rows.ask(Request::Flows)).transpose()?;
        let factors = flows.map(|flows| problem.datafit.coding.balancing_factors(flows.values));
        let sums = rows.ask(Request::Certify {
            theta: theta.as_slice().into(),
            factors,
            cut: penalty.has_l1(),
        })?;
        let (totals, gradient) = (sums.totals, sums.values);
        let (penalty, bound) = threads::join(
            theta.len() / 8,
            || penalty.value(&theta),
            || penalty.bound(&totals, &gradient),
        );
        // Balancing can fail where the flows between classes run one way only.
        let imbalance: f64 =
            gradient[gradient.len() - problem.outputs()..].iter().map(|g| g.abs()).sum();
        let is_feasible = !problem.penalty.free_bias || imbalance <= BALANCED * totals.mass;
        let bound = if is_feasible { bound } else { 0.0 };
        let (loss, mass, duals) = (totals.loss, totals.mass, sums.duals);
        Ok((Self { theta, loss, penalty, bound, duals, mass }, gradient))
    }

    /// As [`Self::measure`], after which a hinge's point is [repaired](Self::repaired).
    pub fn new(rows: &mut dyn Backend, problem: &Problem, theta: Vec<f64>) -> Result<Self> {
        Ok(Self::measure(rows, problem, theta)?.0.repaired(rows, problem))
    }

    /// As [`Self::new`], unless the fit was cancelled and that would take long.
    pub fn unless_cancelled(
        rows: &mut dyn Backend,
        problem: &Problem,
        theta: Vec<f64>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let is_slow = rows.shape().step_work(problem.outputs()) > PROMPT_WORK;
        if is_slow && monitor.stop() == Some(Stop::Cancelled) {
            return Err(Error::Interrupted);
        }
        Self::new(rows, problem, theta)
    }

    pub fn theta(&self) -> &[f64] {
        &self.theta
    }

    pub fn loss(&self) -> f64 {
        self.loss
    }

    pub fn objective(&self) -> f64 {
        self.loss + self.penalty
    }

    pub fn bound(&self) -> f64 {
        self.bound
    }

    pub fn gap(&self) -> f64 {
        self.objective() - self.bound
    }

    /// The largest gap that would meet the goal.
    pub fn allowed(&self, goal: &Goal) -> f64 {
        goal.allowed(self.objective(), self.bound)
    }

    pub fn meets(&self, goal: &Goal) -> bool {
        self.objective().is_finite() && self.gap() <= self.allowed(goal)
    }

    pub fn into_start(self) -> Start {
        Start { theta: self.theta, duals: self.duals, ..Start::default() }
    }
}
