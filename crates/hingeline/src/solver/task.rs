//! What a solver is asked for, and what it returns.

use crate::control::Monitor;
use crate::objective::{Penalty, Rule};
use crate::sweep::{Local, Request, Shape, Sweep};
use crate::{Error, Result, Stop, threads};

/// A relative gap that is as good as zero.
const ROUNDING: f64 = 1e-12;

/// One problem: minimise the rule's loss plus the penalty.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub rule: &'a Rule,
    pub penalty: Penalty<'a>,
    pub goal: Goal,
    pub seed: u64,
}

impl Task<'_> {
    pub fn outputs(&self) -> usize {
        self.rule.coding.outputs()
    }

    /// Whether its numbers are of sizes that f32 holds with room to spare.
    pub fn is_moderate(&self, shape: &Shape) -> bool {
        let sizes = [shape.mean_norm, self.rule.c * shape.mean_weight, self.rule.margin.max(1e-9)];
        sizes.iter().all(|size| (1e-10..1e10).contains(size))
    }

    /// The curvature that a typical row adds, over the penalty's. It predicts ill conditioning.
    pub fn stiffness(&self, shape: &Shape) -> f64 {
        let norm =
            if self.penalty.spreads.is_some() { shape.width as f64 } else { shape.mean_norm };
        let margin = if self.rule.loss.is_kinked() { self.rule.margin } else { 1.0 };
        self.rule.c * shape.mean_weight * norm / margin
    }
}

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    pub tol: f64,
    /// P₀, the best objective with a bias alone, or infinity if it is not to count.
    pub baseline: f64,
    /// Go on to the limit of precision, as tiny problems can afford to.
    pub exact: bool,
    /// Stop as soon as every row is on its own side.
    pub until_separated: bool,
    /// Stop once a step gains under this share of what all the steps have.
    pub least_gain: f64,
    /// How many times sharper than usual a margin is first smoothed, for a start known to be close.
    pub head_start: f64,
}

impl Goal {
    pub fn gap(tol: f64) -> Self {
        Self {
            tol,
            baseline: f64::INFINITY,
            exact: false,
            until_separated: false,
            least_gain: 0.0,
            head_start: 1.0,
        }
    }

    /// The largest P − D that is good enough. At small C even W = 0 is within `tol`, so the gap
    /// must also be small beside what the weights can gain.
    pub fn allowed(&self, objective: f64, bound: f64) -> f64 {
        let gain = (self.baseline - bound).min(objective);
        (self.tol * objective.min(10.0 * gain)).max(self.tol.min(ROUNDING) * objective)
    }
}

/// Where a solver begins.
#[derive(Clone, Default)]
pub(crate) struct Start {
    pub theta: Vec<f64>,
    /// A dual point to go with it, if the rows are local.
    pub slopes: Option<Vec<f64>>,
}

/// A point with its certificate.
#[derive(Clone)]
pub(crate) struct Solution {
    pub theta: Vec<f64>,
    pub loss: f64,
    pub penalty: f64,
    pub bound: f64,
    /// The dual point behind the bound, for local rows and a loss with a margin.
    pub slopes: Option<Vec<f64>>,
    pub stop: Stop,
    pub solver: &'static str,
}

impl Solution {
    /// As [`Self::measure`], after which a hinge's bias is moved to its best value.
    pub fn certify(
        rows: &mut dyn Sweep,
        task: &Task,
        theta: Vec<f64>,
        solver: &'static str,
    ) -> Result<Self> {
        let (mut solution, _) = Self::measure(rows, task, theta, solver)?;
        rows.local().inspect(|rows| super::bias::settle(rows, task, &mut solution));
        Ok(solution)
    }

    /// Computes P at θ, and D at the holder's current slopes, in f64. Also returns the loss gradient
    /// that those slopes make.
    pub fn measure(
        rows: &mut dyn Sweep,
        task: &Task,
        theta: Vec<f64>,
        solver: &'static str,
    ) -> Result<(Self, Vec<f64>)> {
        let flows = task.penalty.free_bias.then(|| rows.ask(Request::Flows)).transpose()?;
        let factors = flows.map(|flows| task.rule.coding.balancing_factors(flows.values));
        let sums = rows.ask(Request::Certify {
            theta: theta.as_slice().into(),
            factors,
            cut: task.penalty.l1_ratio > 0.0,
        })?;
        let slopes = rows.local().and_then(Local::certified_slopes);
        let (loss, value) = (sums.tally.loss, || task.penalty.value(&theta));
        let (penalty, bound) =
            threads::join(theta.len() / 8, value, || task.penalty.bound(&sums.tally, &sums.values));
        Ok((
            Self { theta, loss, penalty, bound, slopes, stop: Stop::Precision, solver },
            sums.values,
        ))
    }

    /// As [`Self::certify`], for a fit that was told to stop.
    pub fn certify_early(
        rows: &mut dyn Sweep,
        task: &Task,
        theta: Vec<f64>,
        solver: &'static str,
        monitor: &Monitor,
    ) -> Result<Self> {
        /// About a third of a second.
        const PROMPT: f64 = 1.5e10;
        let stop = monitor.stop().unwrap_or(Stop::Precision);
        if stop == Stop::Cancelled && rows.shape().step_work(task.outputs()) > PROMPT {
            return Err(Error::Interrupted);
        }
        Ok(Self { stop, ..Self::certify(rows, task, theta, solver)? })
    }

    pub fn objective(&self) -> f64 {
        self.loss + self.penalty
    }

    pub fn gap(&self) -> f64 {
        self.objective() - self.bound
    }

    pub fn meets(&self, goal: &Goal) -> bool {
        self.gap() <= goal.allowed(self.objective(), self.bound)
    }

    /// Keeps the better point and the better bound of the two; this one's, if it is a tie.
    #[must_use]
    pub fn or_better(mut self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        let tie = 1e-14 * earlier.objective();
        if self.objective() > earlier.objective() + tie || self.objective().is_nan() {
            (self.theta, self.loss, self.penalty) = (earlier.theta, earlier.loss, earlier.penalty);
        }
        if earlier.bound > self.bound + tie {
            (self.bound, self.slopes) = (earlier.bound, earlier.slopes);
        }
        self
    }

    /// Marks it certified if it meets the goal, or is within `tol` and as close as rounding lets it be.
    #[must_use]
    pub fn judged(mut self, goal: &Goal) -> Self {
        let at_rounding =
            self.stop == Stop::Precision && self.gap() <= goal.tol.min(1e-9) * self.objective();
        if self.meets(goal) || at_rounding {
            self.stop = Stop::Certified;
        }
        self
    }

    pub fn into_start(self) -> Start {
        Start { theta: self.theta, slopes: self.slopes }
    }
}
