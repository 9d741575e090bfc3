//! What is minimised: a datafit, which is a loss on labelled rows, plus a penalty.
//!
//! The parameters θ are one flat slice: each feature's weights for every score, and then the bias.

mod balance;
mod classes;
mod coding;
mod datafit;
mod goal;
mod loss;
mod penalty;
mod shape;
mod targets;

pub(crate) use classes::Classes;
pub(crate) use coding::Coding;
pub(crate) use datafit::{Datafit, Totals};
pub(crate) use goal::{Goal, Milestone};
pub(crate) use loss::{Derivatives, LossKind, ProxTerm};
pub(crate) use penalty::Penalty;
pub(crate) use shape::Shape;
pub(crate) use targets::{Targets, TargetsBuf};

use crate::Methods;

/// An objective, with how closely and by what means it may be minimised. The rows come apart.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub datafit: &'a Datafit,
    pub penalty: Penalty<'a>,
    pub goal: Goal,
    pub methods: Methods,
    pub seed: u64,
}

impl Problem<'_> {
    pub fn outputs(&self) -> usize {
        self.datafit.coding.outputs()
    }

    /// Whether its numbers are of sizes that f32 holds with room to spare.
    pub fn fits_f32(&self, shape: &Shape) -> bool {
        let cost = self.datafit.c * shape.mean_weight;
        let sizes = [shape.mean_norm, cost, self.datafit.margin.max(1e-9)];
        sizes.iter().all(|size| (1e-10..1e10).contains(size))
    }

    /// The *stiffness*, C · mean ‖x‖²: the curvature that a typical row adds, over the penalty's.
    /// It predicts ill conditioning.
    pub fn stiffness(&self, shape: &Shape) -> f64 {
        let norm = if self.penalty.scales.is_some() { shape.width as f64 } else { shape.mean_norm };
        let margin = if self.datafit.loss.is_kinked() { self.datafit.margin } else { 1.0 };
        self.datafit.c * shape.mean_weight * norm / margin
    }
}

/// Where a solver begins.
#[derive(Clone, Default)]
pub(crate) struct Start {
    pub theta: Vec<f64>,
    /// A dual point to go with it, if the rows are local.
    pub duals: Option<Vec<f64>>,
    /// The σ that an augmented Lagrangian had reached at this point, if it is to go on from there.
    pub sigma: Option<f64>,
    /// The places of the rows near the margin or inside it, if they are known to be few.
    pub active: Option<Vec<usize>>,
}

impl Start {
    pub fn at(theta: Vec<f64>) -> Self {
        Self { theta, ..Self::default() }
    }

    /// Whether it has no weights, but perhaps a bias.
    pub fn is_cold(&self, outputs: usize) -> bool {
        self.theta[..self.theta.len() - outputs].iter().all(|&w| w == 0.0)
    }
}
