//! The loss of labelled, weighted rows: C · Σ sᵢ ℓ.

use serde::{Deserialize, Serialize};

use super::{Anchor, Coding, LossKind};
use crate::matrix::{vector, vectorized};

/// Everything about the loss but the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub loss: LossKind,
    pub coding: Coding,
    /// Δ, which is part of every term; zero for softmax.
    pub margin: f64,
    pub c: f64,
}

/// The labels and weights of a few rows.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub labels: &'a [u32],
    pub weights: &'a [f64],
}

/// A loss's derivatives on a block, at a cost of one, and scratch space to sum them in.
#[derive(Default)]
pub(crate) struct Derivatives {
    pub slopes: Vec<f64>,
    /// h, for each term.
    pub curvatures: Vec<f64>,
    /// γ, for each group; meaningful only where the rule [couples](Rule::couples) terms.
    pub couplings: Vec<f64>,
    pub scratch: Vec<f64>,
}

impl Derivatives {
    pub fn resize(&mut self, terms: usize, groups: usize) {
        self.slopes.resize(terms, 0.0);
        self.curvatures.resize(terms, 0.0);
        self.couplings.resize(groups, 0.0);
    }
}

/// Sums over rows at a primal and a dual point, costs included.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub loss: f64,
    /// The loss's share of the dual objective.
    pub dual: f64,
    /// How much of that is lost when the slopes are scaled by 1 − [`Tally::CUT`], if it is known.
    pub cut: Option<f64>,
    /// The loss's share of the gap, which is zero where the slopes are the loss's own.
    pub gap: f64,
    /// The sum of the multipliers.
    pub mass: f64,
}

impl Tally {
    pub const CUT: f64 = 0.01;
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.dual += other.dual;
        self.cut = self.cut.into_iter().chain(other.cut).reduce(|a, b| a + b);
        self.gap += other.gap;
        self.mass += other.mass;
    }
}

impl Rule {
    pub fn new(loss: LossKind, coding: Coding, margin: f64, c: f64) -> Self {
        Self { loss, coding, margin: if loss.has_margin() { margin } else { 0.0 }, c }
    }

    /// Whether all of a row's terms are one group.
    pub fn couples(&self) -> bool {
        self.coding.is_joint() && self.loss.get().couples()
    }

    fn groups(&self, block: Block) -> usize {
        block.labels.len() * if self.couples() { 1 } else { self.coding.terms() }
    }

    /// Multiplies values, one for each term or for each group, by their costs.
    pub fn weigh(&self, block: Block, values: &mut [f64]) {
        vector::scale_rows(values, block.weights, self.c);
        if self.coding.has_factors() {
            for (row, &label) in values.chunks_mut(self.coding.terms()).zip(block.labels) {
                self.coding.positive_factor(label).inspect(|&(c, factor)| row[c] *= factor);
            }
        }
    }

    /// The sum of `change(a, b)` over the terms, each times its cost.
    #[inline(always)]
    pub fn total(
        &self,
        block: Block,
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
        self.weighted_sum(block, scratch)
    }

    /// The sum of values, one for each term or for each group, times their costs. Spoils `values`.
    fn weighted_sum(&self, block: Block, values: &mut [f64]) -> f64 {
        if self.coding.has_factors() {
            self.weigh(block, values);
            return vector::sum(values);
        }
        self.c * vector::weighted_sum(values, block.weights)
    }

    pub fn loss(&self, block: Block, terms: &[f64], scratch: &mut Vec<f64>) -> f64 {
        scratch.resize(self.groups(block), 0.0);
        self.loss.get().values(terms, scratch);
        self.weighted_sum(block, scratch)
    }

    pub fn derive(
        &self,
        block: Block,
        terms: &[f64],
        anchor: Option<Anchor>,
        out: &mut Derivatives,
    ) {
        out.resize(terms.len(), self.groups(block));
        self.loss.get().derivatives(terms, anchor, out);
    }

    /// Tallies a block. If the slopes are the loss's `own` at these terms, the conjugate follows
    /// from the loss and is not computed.
    pub fn tally(
        &self,
        block: Block,
        terms: &[f64],
        slopes: &[f64],
        own: bool,
        scratch: &mut Vec<f64>,
    ) -> Tally {
        scratch.resize(self.groups(block), 0.0);
        match own {
            true => self.loss.get().values_given_slopes(terms, slopes, scratch),
            false => self.loss.get().values(terms, scratch),
        }
        let loss = self.weighted_sum(block, scratch);
        let pairing = self.total(block, (slopes, terms), scratch, |a, t| a * t);
        let Tally { mass, dual, .. } = if own {
            let mass = self.total(block, (slopes, slopes), scratch, |a, _| a);
            Tally { mass, dual: loss - pairing + self.margin * mass, ..Tally::default() }
        } else {
            self.dual(block, slopes, scratch)
        };
        let gap = if own { 0.0 } else { loss - pairing - (dual - self.margin * mass) };
        Tally { loss, dual, cut: None, gap, mass }
    }

    /// The parts of a tally that depend on the slopes alone.
    pub fn dual(&self, block: Block, slopes: &[f64], scratch: &mut Vec<f64>) -> Tally {
        let mass = self.total(block, (slopes, slopes), scratch, |a, _| a);
        scratch.resize(self.groups(block), 0.0);
        self.loss.get().dual_values(slopes, scratch);
        Tally {
            mass,
            dual: self.weighted_sum(block, scratch) + self.margin * mass,
            ..Tally::default()
        }
    }

    /// The loss's first and second derivative along a direction of the terms.
    pub fn along(
        &self,
        block: Block,
        derivatives: &mut Derivatives,
        direction: &[f64],
    ) -> [f64; 2] {
        let Derivatives { slopes, curvatures, couplings, scratch } = derivatives;
        let slope = self.total(block, (slopes, direction), scratch, |a, u| a * u);
        vector::update(curvatures, direction, |h, u| h * u);
        let mut curvature = self.total(block, (curvatures, direction), scratch, |hu, u| hu * u);
        if self.couples() {
            scratch.truncate(couplings.len());
            vector::sum_rows(curvatures, scratch);
            vector::update(scratch, couplings, |sum, coupling| coupling * sum * sum);
            curvature -= self.weighted_sum(block, scratch);
        }
        [slope, curvature]
    }

    /// Turns slopes into the gradient in the scores, costs included. Spoils `slopes`.
    pub fn to_gradient(&self, block: Block, slopes: &mut [f64], gradient: &mut Vec<f64>) {
        self.weigh(block, slopes);
        gradient.resize(block.labels.len() * self.coding.outputs(), 0.0);
        self.coding.to_scores(block.labels, slopes, gradient);
    }
}
