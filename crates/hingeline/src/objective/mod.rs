//! The objective: losses, the penalty, and the dual bound that certifies a fit.
//!
//! A loss never sees scores or labels, only *terms*. A [`Coding`] turns a row's scores into terms:
//! Δ − y f for each one-against-the-rest score, or Δ + f_j − f_y for each wrong class j of a joint
//! fit. A loss's *slopes* in those terms, which are never negative, are also the dual variables:
//! the textbook α is a slope times C and the row's weight.
//!
//! All arrays hold one row after another.

mod balance;
mod coding;
mod crammer_singer;
mod hinge;
mod penalty;
mod rule;
mod softmax;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use coding::Coding;
pub(crate) use penalty::Penalty;
pub(crate) use rule::{Block, Derivatives, Rule, Tally};

use crate::{Loss, Multiclass, Settings};

/// Multipliers that a hinge is smoothed around: its slopes are pulled towards them by a proximal
/// term of strength 1/σ. At σ = 0 the slopes are the multipliers, made feasible.
#[derive(Clone, Copy)]
pub(crate) struct Anchor<'a> {
    pub multipliers: &'a [f64],
    pub sigma: f64,
}

/// A convex loss on groups of terms, at a cost of one.
///
/// Results "for each group" are shorter than the terms by the size of a group.
pub(crate) trait TermLoss: Sync {
    /// Whether a joint row's terms form one group. Otherwise each term is a group of its own.
    fn couples(&self) -> bool;

    /// Sets the loss of each group.
    fn values(&self, terms: &[f64], values: &mut [f64]);

    /// As [`Self::values`], where the loss's own slopes at these terms may save work.
    fn values_given_slopes(&self, terms: &[f64], _slopes: &[f64], values: &mut [f64]) {
        self.values(terms, values);
    }

    /// Sets the slopes and the second derivative, which for each group is diag(h) − γ h hᵀ.
    /// With no anchor, a kink gets one of its slopes and no curvature.
    fn derivatives(&self, terms: &[f64], anchor: Option<Anchor>, out: &mut Derivatives);

    /// Sets each group's −ℓ*(slopes), the negated conjugate, for feasible slopes.
    fn dual_values(&self, slopes: &[f64], values: &mut [f64]);

    /// One exact step of dual ascent on a row: changes `slopes` by the δ that maximises
    /// −ℓ*(slopes + δ) + δ·terms − q/2 · (‖δ‖² + (Σδ)² if `joint`).
    fn ascend(
        &self,
        terms: &[f64],
        q: f64,
        joint: bool,
        slopes: &mut [f64],
        scratch: &mut Vec<f64>,
    );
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
