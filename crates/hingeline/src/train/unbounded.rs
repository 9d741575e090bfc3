//! The two limits of C → ∞: the hard margin, and no penalty. Both are reached by ordinary fits.

use super::Solvable;
use crate::certificate::{Exit, Solved, Verdict};
use crate::control::Monitor;
use crate::linalg::vector;
use crate::plan::Machine;
use crate::problem::{Datafit, Goal, LossKind, Milestone, Penalty, Problem, Start};
use crate::{Error, Result, Stop};

/// Rows are separated if they clear their side by this share of the margin.
const CLEAR: f64 = 1e-9;
/// Each ridge is this many times weaker than the last, and there are at most this many.
const WEAKENING: f64 = 100.0;
const MOST_RIDGES: usize = 9;

/// What every fit on the way to a limit shares.
pub(super) struct Stages<'a> {
    pub rows: &'a dyn Solvable,
    /// The columns' standard deviations.
    pub scales: &'a [f64],
    pub machine: Machine,
}

impl<'a> Stages<'a> {
    /// The hard margin: the least penalty with no term above zero.
    ///
    /// Its multipliers sum to at most 2P/Δ, so a hinge with a larger C than that has the same
    /// optimum. Any separator's penalty bounds P.
    pub fn hard_margin(&self, problem: &Problem<'a>, monitor: &mut Monitor) -> Result<Verdict> {
        let (theta, given) = (self.separator(problem, monitor)?, problem.datafit);
        let loss = if given.loss == LossKind::SquaredHinge { LossKind::Hinge } else { given.loss };
        let datafit = Datafit {
            loss,
            c: 4.0 * problem.penalty.value(&theta) / given.margin,
            ..given.clone()
        };
        let goal = Goal { baseline: f64::INFINITY, ..problem.goal };
        let soft =
            Problem { datafit: &datafit, goal: Goal { tol: 0.9 * goal.tol, ..goal }, ..*problem };
        let Solved { proof, exit } =
            self.rows.solve(&soft, Start::at(vec![0.0; theta.len()]), self.machine, monitor)?;
        let separator = self.touching_the_margin(&datafit, proof.theta())?.unwrap_or(theta);
        proof.for_hard_margin(separator, &problem.penalty, datafit.c).verdict(exit, &goal, 0.0)
    }

    /// θ scaled so that its nearest row is on the margin, if it separates the rows.
    fn touching_the_margin(&self, datafit: &Datafit, theta: &[f64]) -> Result<Option<Vec<f64>>> {
        let clearance = datafit.margin - self.rows.range(datafit, theta)?.1;
        let scaled = || theta.iter().map(|w| w * (datafit.margin / clearance)).collect();
        Ok((clearance > CLEAR * datafit.margin).then(scaled))
    }

    /// A ridge on standardised columns, which is free of the data's scale.
    fn ridge(&self, problem: &Problem<'a>) -> Penalty<'a> {
        Penalty { l1_ratio: 0.0, scales: Some(self.scales), ..problem.penalty }
    }

    /// Finds weights that separate the rows, by the squared hinge under a vanishing ridge.
    ///
    /// A separator has no loss, so its ridge is at least any lower bound on that objective. A bound
    /// of 1e15 therefore proves that no margin is wider than about 2e-8 standard deviations.
    fn separator(&self, problem: &Problem<'a>, monitor: &mut Monitor) -> Result<Vec<f64>> {
        let mut datafit =
            Datafit { loss: LossKind::SquaredHinge, c: 1.0, ..problem.datafit.clone() };
        let goal = Goal { until: Some(Milestone::Separated), ..Goal::gap(0.3) };
        let mut theta = vec![0.0; (problem.penalty.features + 1) * problem.outputs()];
        loop {
            let stage =
                Problem { datafit: &datafit, penalty: self.ridge(problem), goal, ..*problem };
            let proof = self
                .rows
                .solve(&stage, Start::at(theta), self.machine, &mut monitor.silent())?
                .proof;
            if let Some(theta) = self.touching_the_margin(&datafit, proof.theta())? {
                return Ok(theta);
            }
            if monitor.alarm.ringing().is_some() {
                return Err(Error::Interrupted);
            }
            if proof.bound() > 1e15 * datafit.margin.powi(2) || datafit.c >= 1e16 {
                return Err(Error::NotSeparable);
            }
            (theta, datafit.c) = (proof.into_start().theta, datafit.c * WEAKENING * WEAKENING);
        }
    }

    /// No penalty: weakens a ridge until it no longer matters.
    pub fn no_penalty(
        &self,
        problem: &Problem<'a>,
        mut start: Start,
        monitor: &mut Monitor,
    ) -> Result<Verdict> {
        let (shape, tol) = (self.rows.shape(), problem.goal.tol.max(1e-12));
        let c = 1e2 / (tol.max(1e-6) * shape.mean_weight * shape.rows as f64);
        let mut datafit = Datafit { c, ..problem.datafit.clone() };
        let goal = Goal { baseline: f64::INFINITY, tol: 0.5 * tol, ..problem.goal };
        let has_margin = datafit.loss.has_margin();
        // A softmax fit that already looks final, to be compared with one more.
        let mut settled: Option<Vec<f64>> = None;
        let mut ridges = 0;
        loop {
            let stage =
                Problem { datafit: &datafit, penalty: self.ridge(problem), goal, ..*problem };
            let Solved { proof, exit } = self.rows.solve(&stage, start, self.machine, monitor)?;
            ridges += 1;
            let clearance = datafit.margin - self.rows.range(&datafit, proof.theta())?.1;
            let is_negligible = proof.objective() - proof.loss() <= 0.1 * tol * proof.loss();
            let stop = match exit {
                _ if has_margin && clearance > CLEAR * datafit.margin => {
                    return Ok(proof.beyond_the_margin((1.0 + 1e-12) * datafit.margin / clearance));
                }
                _ if !has_margin && clearance > 0.0 => Stop::Separable,
                Exit::Stopped(stop) => stop,
                _ if let Some(mut change) = settled.take() => {
                    // If some rows are still running away and none come back, they are separable.
                    vector::update(&mut change, proof.theta(), |old, new| new - old);
                    let (lowest, highest) = self.rows.range(&datafit, &change)?;
                    if lowest < -1.0 && highest < -0.05 * lowest {
                        Stop::Separable
                    } else {
                        Stop::Stationary
                    }
                }
                Exit::Converged if is_negligible && has_margin => Stop::Stationary,
                Exit::Converged if ridges < MOST_RIDGES => {
                    settled = is_negligible.then(|| proof.theta().to_vec());
                    (start, datafit.c) = (proof.into_start(), datafit.c * WEAKENING);
                    continue;
                }
                _ => Stop::Stalled,
            };
            return Ok(proof.without_penalty(datafit.c, stop));
        }
    }
}
