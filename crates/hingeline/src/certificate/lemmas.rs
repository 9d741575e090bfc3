//! Proofs that follow from others with no pass over the rows. Each says why it holds.

use std::ops::Range;

use super::Proof;
use crate::linalg::{vector, zeros};
use crate::problem::Penalty;

/// Objectives or bounds that differ by less than this share are equal but for rounding.
const TIE: f64 = 1e-14;

impl Proof {
    /// The better point and the better bound of two proofs for one problem; this one's, in a tie.
    /// Any bound holds for every point.
    #[must_use]
    pub fn or_better(mut self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        let tie = TIE * earlier.objective().min(self.objective());
        if self.objective() > earlier.objective() + tie || self.objective().is_nan() {
            (self.theta, self.loss, self.penalty) = (earlier.theta, earlier.loss, earlier.penalty);
        }
        if earlier.bound > self.bound + tie {
            (self.bound, self.duals, self.mass) = (earlier.bound, earlier.duals, earlier.mass);
        }
        self
    }

    /// For rows of which each stands for a group of equal ones, the proof for them all. The loss is
    /// linear in a row's weight, so the copies may share its dual variables.
    #[must_use]
    pub fn for_copies(self, groups: &[u32], distinct: usize) -> Self {
        let places = || groups.iter().map(|&group| group as usize);
        Self {
            duals: self.duals.map(|duals| vector::pick_rows(&duals, distinct, places())),
            ..self
        }
    }

    /// For the `used` columns, the proof with all the `features`, of which the rest are empty. An
    /// empty column adds nothing to any score or gradient, and a weight of zero has no penalty.
    #[must_use]
    pub fn for_empty_columns(self, used: &[usize], features: usize) -> Self {
        let rows = used.iter().copied().chain([features]);
        Self { theta: vector::place_rows(&self.theta, used.len() + 1, rows, features + 1), ..self }
    }

    /// Adds the proof for these of `k` independent scores to that for some of the others. Their
    /// problems share nothing, so objectives and bounds add.
    pub(super) fn beside(self, others: Option<Self>, scores: Range<usize>, k: usize) -> Self {
        let space = |values: &Vec<f64>| zeros(values.len() / scores.len() * k);
        let mut whole = others.unwrap_or_else(|| {
            let (theta, duals) = (space(&self.theta), self.duals.as_ref().map(space));
            Self { theta, duals, loss: 0.0, penalty: 0.0, bound: 0.0, mass: 0.0 }
        });
        let place = |to: &mut [f64], from: &[f64]| {
            for (to, from) in to.chunks_mut(k).zip(from.chunks(scores.len())) {
                to[scores.clone()].iter_mut().zip(from).for_each(|(to, from)| *to = *from);
            }
        };
        place(&mut whole.theta, &self.theta);
        if let (Some(to), Some(from)) = (&mut whole.duals, &self.duals) {
            place(to, from);
        }
        whole.loss += self.loss;
        whole.penalty += self.penalty;
        whole.bound += self.bound;
        whole.mass += self.mass;
        whole
    }

    /// From a hinge at any `c`, the proof for the hard margin at a θ with no term above zero. That θ
    /// has no loss, and the hard margin's optimum is at least any hinge's.
    #[must_use]
    pub fn for_hard_margin(mut self, separator: Vec<f64>, penalty: &Penalty, c: f64) -> Self {
        // With no C to speak of, the dual variables are given at C = 1.
        self.duals.iter_mut().for_each(|duals| vector::scale(duals, c));
        Self { loss: 0.0, penalty: penalty.value(&separator), theta: separator, ..self }
    }

    /// θ with the loss that remote blocks found there, and the bound of a `relaxed` problem: one
    /// whose objective is nowhere above the true one.
    pub fn of_remote_loss(
        (theta, loss): (Vec<f64>, f64),
        penalty: &Penalty,
        relaxed: Option<&Self>,
    ) -> Self {
        let (bound, mass) = relaxed.map_or((0.0, 0.0), |relaxed| (relaxed.bound, relaxed.mass));
        Self { penalty: penalty.value(&theta), theta, loss, bound, mass, duals: None }
    }
}
