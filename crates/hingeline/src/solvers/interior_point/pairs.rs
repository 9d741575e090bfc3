//! Complementary pairs of variables, and what a step would do to them.

use std::ops::Range;

use crate::linalg::vector;

/// Complementary pairs of positive variables, with the change that a Newton step would make in each.
#[derive(Default)]
pub(super) struct Pairs {
    pub primal: Vec<f64>,
    pub dual: Vec<f64>,
    /// The change that is wanted in each product, over the primal variable.
    pub wanted: Vec<f64>,
    /// Each product's size on the path, as a share of the common level.
    pub shares: Vec<f64>,
    pub primal_change: Vec<f64>,
    pub dual_change: Vec<f64>,
}

/// What a step along the changes would do to some pairs.
#[derive(Clone, Copy, Default)]
pub(super) struct Outlook {
    /// The inverse of the longest step that keeps them positive.
    pub fall: f64,
    /// The coefficients of the sum of their products, as a polynomial in the step.
    pub gap: [f64; 3],
}

impl Pairs {
    pub fn new(primal: Vec<f64>, dual: Vec<f64>) -> Self {
        let zeros = || vec![0.0; primal.len()];
        Self {
            shares: vec![1.0; primal.len()],
            wanted: zeros(),
            primal_change: zeros(),
            dual_change: zeros(),
            primal,
            dual,
        }
    }

    /// Asks for each product to become `level`, less a share of the last change's second-order term.
    pub fn aim(&mut self, level: f64, trust: f64) {
        self.wanted.copy_from_slice(&self.primal_change);
        vector::update(&mut self.wanted, &self.dual_change, |primal, dual| -trust * primal * dual);
        vector::add_scaled(&mut self.wanted, level, &self.shares);
        vector::update(&mut self.wanted, &self.primal, |product, primal| product / primal);
        vector::add_scaled(&mut self.wanted, -1.0, &self.dual);
    }

    pub fn outlook(&self) -> Outlook {
        let Self { primal, dual, primal_change, dual_change, .. } = self;
        let crossed = vector::dot(primal, dual_change) + vector::dot(primal_change, dual);
        Outlook {
            fall: vector::steepest_fall(primal, primal_change)
                .max(vector::steepest_fall(dual, dual_change)),
            gap: [vector::dot(primal, dual), crossed, vector::dot(primal_change, dual_change)],
        }
    }

    /// For some pairs that share a constraint: how far all their primal variables must be lifted, and
    /// how far their dual variables can go, for a step to leave each a part of itself.
    #[inline]
    pub fn limits(
        &self,
        group: Range<usize>,
        step: f64,
        damping: f64,
        (mut lift, mut dual_step): (f64, f64),
    ) -> (f64, f64) {
        for i in group {
            lift = lift.max(-damping * self.primal[i] - step * self.primal_change[i]);
            if dual_step * self.dual_change[i] < -damping * self.dual[i] {
                dual_step = -damping * self.dual[i] / self.dual_change[i];
            }
        }
        (lift, dual_step)
    }

    /// Adds what a step within these [limits](Self::limits) would do, and takes it if it `is_real`.
    #[inline]
    pub fn advance(
        &mut self,
        group: Range<usize>,
        (step, is_real): (f64, bool),
        (lift, dual_step): (f64, f64),
        trial: &mut Trial,
    ) {
        for i in group {
            let primal = self.primal[i] + step * self.primal_change[i] + lift;
            let dual = self.dual[i] + dual_step * self.dual_change[i];
            trial.gap += primal * dual;
            trial.planned += (step * self.dual_change[i]).powi(2);
            trial.withheld += ((step - dual_step) * self.dual_change[i]).powi(2);
            if is_real {
                (self.primal[i], self.dual[i]) = (primal, dual);
            }
        }
    }
}

/// What a step would leave: the sum of the products, and the squared change in the dual variables
/// that it plans and that it withholds.
#[derive(Clone, Copy, Default)]
pub(super) struct Trial {
    pub gap: f64,
    pub planned: f64,
    pub withheld: f64,
}

impl Outlook {
    pub fn and(self, other: Self) -> Self {
        Self {
            fall: self.fall.max(other.fall),
            gap: std::array::from_fn(|i| self.gap[i] + other.gap[i]),
        }
    }

    pub fn gap_after(&self, step: f64) -> f64 {
        self.gap[0] + step * (self.gap[1] + step * self.gap[2])
    }
}
