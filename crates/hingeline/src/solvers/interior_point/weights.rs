//! The interior point's variables for an L1 penalty.
//!
//! Each weight is p − q, where p ≥ 0 and q ≥ 0 have the multipliers z₊ and z₋ = 2·l1 − z₊.

use super::pairs::{Outlook, Pairs, Trial};
use crate::problem::Penalty;

pub(super) struct WeightPairs {
    /// The places of θ under the penalty, with their factors.
    kinks: Vec<(usize, f64)>,
    len: usize,
    /// (p, z₊) and then (q, z₋), for each of them.
    pairs: Pairs,
}

fn kinks(penalty: &Penalty, len: usize) -> impl Iterator<Item = (usize, f64)> {
    let runs = penalty.runs(len).filter(|(_, factors)| factors.0 > 0.0);
    runs.flat_map(|(run, factors)| run.map(move |at| (at, factors.0)))
}

impl WeightPairs {
    pub fn count(penalty: &Penalty, len: usize) -> usize {
        2 * kinks(penalty, len).count()
    }

    /// The feasible variables at θ whose products are all `level`.
    pub fn new(penalty: &Penalty, theta: &[f64], level: f64) -> Self {
        let kinks: Vec<_> = kinks(penalty, theta.len()).collect();
        let halves = |&(at, l1): &(usize, f64)| {
            let (w, unit) = (theta[at], level / l1);
            let smaller = 0.5 * unit * (1.0 + unit / (w.hypot(unit) + w.abs()));
            [smaller + w.max(0.0), smaller + (-w).max(0.0)]
        };
        let primal: Vec<f64> = kinks.iter().flat_map(halves).collect();
        let dual = primal.iter().map(|primal| level / primal).collect();
        Self { kinks, len: theta.len(), pairs: Pairs::new(primal, dual) }
    }

    /// How far the pair at this place moves its weight, for each unit that its multiplier falls.
    fn give(&self, pair: usize) -> f64 {
        self.pairs.primal[pair] / self.pairs.dual[pair]
    }

    /// The curvature that a kink's barriers add.
    fn barrier(&self, kink: usize) -> f64 {
        1.0 / (self.give(2 * kink) + self.give(2 * kink + 1))
    }

    /// How far its weight would move if its multipliers stood still.
    fn drift(&self, kink: usize) -> f64 {
        let own = |pair: usize| self.pairs.wanted[pair] * self.give(pair);
        own(2 * kink) - own(2 * kink + 1)
    }

    /// The penalty's and the barriers' curvature at each place of θ.
    pub fn diagonal(&self, penalty: &Penalty) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.len];
        penalty.add_ridge(&vec![1.0; self.len], &mut diagonal);
        self.kinks
            .iter()
            .enumerate()
            .for_each(|(kink, &(at, _))| diagonal[at] += self.barrier(kink));
        diagonal
    }

    /// Takes aim, and adds the slopes that the multipliers would have if θ stood still.
    pub fn add_gradient(&mut self, level: f64, trust: f64, gradient: &mut [f64]) {
        self.pairs.aim(level, trust);
        for (kink, (&(at, _), dual)) in self.kinks.iter().zip(self.pairs.dual.chunks(2)).enumerate()
        {
            gradient[at] -= 0.5 * (dual[0] - dual[1]) + self.barrier(kink) * self.drift(kink);
        }
    }

    /// Sets the changes that come with this change in θ.
    pub fn follow(&mut self, direction: &[f64]) -> Outlook {
        for kink in 0..self.kinks.len() {
            let rise = self.barrier(kink) * (self.drift(kink) - direction[self.kinks[kink].0]);
            for (pair, rise) in [(2 * kink, rise), (2 * kink + 1, -rise)] {
                self.pairs.primal_change[pair] = (self.pairs.wanted[pair] - rise) * self.give(pair);
                self.pairs.dual_change[pair] = rise;
            }
        }
        self.pairs.outlook()
    }

    pub fn advance(&mut self, step: (f64, bool), damping: f64) -> Trial {
        let mut trial = Trial::default();
        for halves in (0..self.kinks.len()).map(|kink| 2 * kink..2 * kink + 2) {
            let limits = self.pairs.limits(halves.clone(), step.0, damping, (0.0, step.0));
            self.pairs.advance(halves, step, limits, &mut trial);
        }
        trial
    }

    /// θ, with zeros for the weights whose penalty is under `least`.
    pub fn rounded(&self, theta: &[f64], least: f64) -> Vec<f64> {
        let mut theta = theta.to_vec();
        for &(at, l1) in &self.kinks {
            theta[at] = if l1 * theta[at].abs() < least { 0.0 } else { theta[at] };
        }
        theta
    }
}
