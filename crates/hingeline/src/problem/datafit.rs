//! The loss of labelled, weighted rows: C · Σ sᵢ ℓ.

use serde::{Deserialize, Serialize};

use super::{Coding, Derivatives, LossKind, ProxTerm, Targets};
use crate::linalg::{vector, vectorized};

/// Everything about the loss but the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Datafit {
    pub loss: LossKind,
    pub coding: Coding,
    /// Δ, which is part of every term; zero for softmax.
    pub margin: f64,
    pub c: f64,
}

/// Sums over rows at a primal and a dual point, costs included.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub loss: f64,
    /// The loss's share of the dual objective.
    pub dual: f64,
    /// How much of that is lost when the dual variables are scaled by 1 − [`Totals::CUT`], if it is known.
    pub cut: Option<f64>,
    /// The loss's share of the gap, which is zero where the dual variables are the loss's own.
    pub gap: f64,
    /// The sum of the dual variables.
    pub mass: f64,
}

impl Totals {
    pub const CUT: f64 = 0.01;
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.dual += other.dual;
        self.cut = self.cut.into_iter().chain(other.cut).reduce(|a, b| a + b);
        self.gap += other.gap;
        self.mass += other.mass;
    }
}

impl Datafit {
    pub fn new(loss: LossKind, coding: Coding, margin: f64, c: f64) -> Self {
        Self { loss, coding, margin: if loss.has_margin() { margin } else { 0.0 }, c }
    }

    /// Whether all of a row's terms are one group.
    pub fn couples(&self) -> bool {
        self.coding.is_joint() && self.loss.get().couples()
    }

    fn groups(&self, targets: Targets) -> usize {
        targets.labels.len() * if self.couples() { 1 } else { self.coding.terms() }
    }

    /// Multiplies values, one for each term or for each group, by their costs.
    pub fn weigh(&self, targets: Targets, values: &mut [f64]) {
        vector::scale_rows(values, targets.weights, self.c);
        if self.coding.has_factors() {
            for (row, &label) in values.chunks_mut(self.coding.terms()).zip(targets.labels) {
                self.coding.positive_factor(label).inspect(|&(c, factor)| row[c] *= factor);
            }
        }
    }

    /// The sum of `change(a, b)` over the terms, each times its cost.
    #[inline(always)]
    pub fn total(
        &self,
        targets: Targets,
        (a, b): (&[f64], &[f64]),
        scratch: &mut Vec<f64>,
        change: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        scratch.resize(a.len(), 0.0);
        let entries = scratch.iter_mut().zip(a.iter().zip(b));
        vectorized(
            #[inline(always)]
            || entries.for_each(|(to, (&a, &b))| *to = change(a, b)),
        );
        self.weighted_sum(targets, scratch)
    }

    /// The sum of values, one for each term or for each group, times their costs. Spoils `values`.
    fn weighted_sum(&self, targets: Targets, values: &mut [f64]) -> f64 {
        if self.coding.has_factors() {
            self.weigh(targets, values);
            return vector::sum(values);
        }
        self.c * vector::weighted_sum(values, targets.weights)
    }

    pub fn loss(&self, targets: Targets, terms: &[f64], scratch: &mut Vec<f64>) -> f64 {
        scratch.resize(self.groups(targets), 0.0);
        self.loss.get().values(terms, scratch);
        self.weighted_sum(targets, scratch)
    }

    pub fn derive(
        &self,
        targets: Targets,
        terms: &[f64],
        prox: Option<ProxTerm>,
        out: &mut Derivatives,
    ) {
        out.resize(terms.len(), self.groups(targets));
        self.loss.get().derivatives(terms, prox, out);
    }

    /// Totals a block. If the dual variables are the loss's `own` at these terms, the conjugate follows
    /// from the loss and is not computed.
    pub fn totals(
        &self,
        targets: Targets,
        terms: &[f64],
        duals: &[f64],
        own: bool,
        scratch: &mut Vec<f64>,
    ) -> Totals {
        scratch.resize(self.groups(targets), 0.0);
        match own {
            true => self.loss.get().values_given_duals(terms, duals, scratch),
            false => self.loss.get().values(terms, scratch),
        }
        let loss = self.weighted_sum(targets, scratch);
        let pairing = self.total(targets, (duals, terms), scratch, |a, t| a * t);
        let Totals { mass, dual, .. } = if own {
            let mass = self.total(targets, (duals, duals), scratch, |a, _| a);
            Totals { mass, dual: loss - pairing + self.margin * mass, ..Totals::default() }
        } else {
            self.dual(targets, duals, scratch)
        };
        let gap = if own { 0.0 } else { loss - pairing - (dual - self.margin * mass) };
        Totals { loss, dual, cut: None, gap, mass }
    }

    /// The totals that depend on the dual variables alone.
    pub fn dual(&self, targets: Targets, duals: &[f64], scratch: &mut Vec<f64>) -> Totals {
        let mass = self.total(targets, (duals, duals), scratch, |a, _| a);
        scratch.resize(self.groups(targets), 0.0);
        self.loss.get().dual_values(duals, scratch);
        Totals {
            mass,
            dual: self.weighted_sum(targets, scratch) + self.margin * mass,
            ..Totals::default()
        }
    }

    /// The loss's first and second derivative along a direction of the terms.
    pub fn along(
        &self,
        targets: Targets,
        derivatives: &mut Derivatives,
        direction: &[f64],
    ) -> [f64; 2] {
        let Derivatives { duals, curvatures, couplings, scratch } = derivatives;
        let slope = self.total(targets, (duals, direction), scratch, |a, u| a * u);
        vector::update(curvatures, direction, |h, u| h * u);
        let mut curvature = self.total(targets, (curvatures, direction), scratch, |hu, u| hu * u);
        if self.couples() {
            scratch.truncate(couplings.len());
            vector::sum_rows(curvatures, scratch);
            vector::update(scratch, couplings, |sum, coupling| coupling * sum * sum);
            curvature -= self.weighted_sum(targets, scratch);
        }
        [slope, curvature]
    }

    /// Turns dual variables into the gradient in the scores, costs included. Spoils `duals`.
    pub fn to_gradient(&self, targets: Targets, duals: &mut [f64], gradient: &mut Vec<f64>) {
        self.weigh(targets, duals);
        gradient.resize(targets.labels.len() * self.coding.outputs(), 0.0);
        self.coding.to_scores(targets.labels, duals, gradient);
    }
}
