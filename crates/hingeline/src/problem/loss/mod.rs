//! The losses.
//!
//! A loss never sees scores or labels, only *terms*. A [`super::Coding`] turns a row's scores into terms:
//! Δ − y f for each one-against-the-rest score, or Δ + f_j − f_y for each wrong class j of a joint
//! fit. A loss's derivatives in those terms, which are never negative, are the dual variables,
//! `duals`. The textbook's α is one of them times C and the row's weight.
//!
//! All arrays hold one row after another.

mod crammer_singer;
mod hinge;
mod softmax;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::{Loss, Multiclass, Settings};

/// A proximal term of strength 1/σ that pulls the dual variables towards a centre, and so smooths a
/// hinge. At σ = 0 they are the centre, made feasible.
#[derive(Clone, Copy)]
pub(crate) struct ProxTerm<'a> {
    pub centre: &'a [f64],
    pub sigma: f64,
}

/// A loss's derivatives on a block, at a cost of one, and scratch space to sum them in.
#[derive(Default)]
pub(crate) struct Derivatives {
    pub duals: Vec<f64>,
    /// h, for each term.
    pub curvatures: Vec<f64>,
    /// γ, for each group; meaningful only where the datafit couples terms.
    pub couplings: Vec<f64>,
    pub scratch: Vec<f64>,
}

impl Derivatives {
    pub fn resize(&mut self, terms: usize, groups: usize) {
        self.duals.resize(terms, 0.0);
        self.curvatures.resize(terms, 0.0);
        self.couplings.resize(groups, 0.0);
    }
}

/// A convex loss on groups of terms, at a cost of one.
///
/// Results "for each group" are shorter than the terms by the size of a group.
pub(crate) trait TermLoss: Sync {
    /// Whether a joint row's terms form one group. Otherwise each term is a group of its own.
    fn couples(&self) -> bool;

    /// Sets the loss of each group.
    fn values(&self, terms: &[f64], values: &mut [f64]);

    /// As [`Self::values`], where the loss's own dual variables at these terms may save work.
    fn values_given_duals(&self, terms: &[f64], _slopes: &[f64], values: &mut [f64]) {
        self.values(terms, values);
    }

    /// Sets the dual variables and the second derivative, which for each group is diag(h) − γ h hᵀ.
    /// With no proximal term, a kink gets one of its dual variables and no curvature.
    fn derivatives(&self, terms: &[f64], prox: Option<ProxTerm>, out: &mut Derivatives);

    /// Sets each group's −ℓ*(dual variables), the negated conjugate, for feasible dual variables.
    fn dual_values(&self, duals: &[f64], values: &mut [f64]);

    /// One exact step of dual coordinate descent on a row: changes `duals` by the δ that maximises
    /// −ℓ*(dual variables + δ) + δ·terms − q/2 · (‖δ‖² + (Σδ)² if `joint`).
    fn ascend(&self, terms: &[f64], q: f64, joint: bool, duals: &mut [f64], scratch: &mut Vec<f64>);
}

/// The losses, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LossKind {
    Hinge,
    SquaredHinge,
    CrammerSinger,
    Softmax,
}

impl LossKind {
    pub fn of(settings: &Settings) -> Self {
        match (settings.loss, settings.multiclass) {
            (_, Multiclass::CrammerSinger) => Self::CrammerSinger,
            (Loss::Hinge, _) => Self::Hinge,
            (Loss::SquaredHinge, _) => Self::SquaredHinge,
            (Loss::Softmax, _) => Self::Softmax,
        }
    }

    pub fn get(self) -> &'static dyn TermLoss {
        match self {
            Self::Hinge => &hinge::Hinge::<false>,
            Self::SquaredHinge => &hinge::Hinge::<true>,
            Self::CrammerSinger => &crammer_singer::CrammerSinger,
            Self::Softmax => &softmax::Softmax,
        }
    }

    /// Whether the loss has kinks, so that it must be smoothed for Newton's method.
    pub fn is_kinked(self) -> bool {
        matches!(self, Self::Hinge | Self::CrammerSinger)
    }

    /// Whether the loss is zero beyond a margin, so that only some rows support the fit.
    pub fn has_margin(self) -> bool {
        self != Self::Softmax
    }
}
