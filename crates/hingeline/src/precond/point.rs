//! What is known at the point where a Hessian is wanted.

use crate::control::Alarm;
use crate::linalg::Precision;
use crate::problem::{Problem, Shape};

pub(crate) struct Point<'a> {
    pub problem: &'a Problem<'a>,
    pub shape: Shape,
    pub theta: &'a [f64],
    /// The gradient of the loss alone.
    pub gradient: &'a [f64],
    /// How many terms have curvature.
    pub curved: usize,
    /// The sum of the dual variables, costs included.
    pub mass: f64,
    /// The curvature of one typical term.
    pub unit_curvature: f64,
    /// Whether f32 arithmetic would limit progress.
    pub needs_f64: bool,
    /// The gap that would end the fit.
    pub allowed: f64,
    /// A forecast of the steps still to go.
    pub steps_left: f64,
    /// How far the last direction was followed.
    pub last_step: f64,
    pub smoothed: bool,
    pub alarm: Alarm<'a>,
}

impl Point<'_> {
    /// The precision of products with the rows.
    pub fn precision(&self) -> Precision {
        product_precision(&self.shape, self.needs_f64)
    }

    /// The gradient of the loss plus the L2 penalty.
    pub fn full_gradient(&self) -> Vec<f64> {
        let mut gradient = self.gradient.to_vec();
        self.problem.penalty.add_ridge(self.theta, &mut gradient);
        gradient
    }
}

pub(crate) fn product_precision(shape: &Shape, needs_f64: bool) -> Precision {
    // A sparse product is bound by its scattered reads, so f32 would gain little.
    if needs_f64 || shape.sparse { Precision::Double } else { Precision::Single }
}
