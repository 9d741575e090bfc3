//! L-BFGS (Liu and Nocedal, 1989), started from a preconditioner in place of the identity.
//!
//! Correlated or unscaled features cost plain L-BFGS hundreds of passes. A Gram matrix from a few
//! rows for each feature removes most of that, and the pairs correct for its sampling error.

use std::collections::VecDeque;

use super::Directions;
use crate::Result;
use crate::backend::Backend;
use crate::linalg::vector::{add_scaled, dot, scale, update};
use crate::precond::Point;
use crate::precond::Policy;
use crate::precond::Preconditioner;
use crate::problem::Problem;
use crate::problem::Shape;

/// More pairs than this save no more steps.
const MOST_PAIRS: usize = 20;

/// The latest steps s and the changes y that they made in the gradient, oldest first.
pub(super) struct Secants {
    pub pairs: VecDeque<(Vec<f64>, Vec<f64>)>,
    last: Option<(Vec<f64>, Vec<f64>)>,
    capacity: usize,
}

impl Secants {
    pub fn new(capacity: usize) -> Self {
        Self { pairs: VecDeque::new(), last: None, capacity }
    }

    /// Returns the pair that this point completes, if any.
    pub fn visit(&mut self, theta: &[f64], gradient: &[f64]) -> Option<&(Vec<f64>, Vec<f64>)> {
        let (mut s, mut y) = self.last.replace((theta.to_vec(), gradient.to_vec()))?;
        update(&mut s, theta, |old, new| new - old);
        update(&mut y, gradient, |old, new| new - old);
        if dot(&s, &y) > 0.0 {
            self.pairs.push_back((s, y));
        } else {
            // Only rounding makes a convex function look like this.
            self.pairs.clear();
        }
        self.keep(self.capacity);
        self.pairs.back()
    }

    pub fn keep(&mut self, newest: usize) {
        self.pairs.drain(..self.pairs.len().saturating_sub(newest));
    }
}

pub(super) struct Lbfgs {
    policy: Policy,
    preconditioner: Option<Preconditioner>,
    secants: Secants,
    /// The factor on the preconditioner, and the steps since that was built.
    scale: f64,
    age: usize,
}

/// How many pairs can be kept before they cost more memory or work than the rows.
pub(crate) fn affordable_pairs(problem: &Problem, shape: &Shape) -> usize {
    let size = shape.width * problem.outputs();
    let by_work = shape.step_work(problem.outputs()) as usize / (200 * size);
    (shape.budget / (48 * size)).min(by_work)
}

impl Lbfgs {
    pub fn new(problem: &Problem, shape: &Shape) -> Self {
        let secants = Secants::new(affordable_pairs(problem, shape).clamp(2, MOST_PAIRS));
        Self {
            policy: Policy::new(problem.seed),
            preconditioner: None,
            secants,
            scale: 1.0,
            age: 0,
        }
    }
}

impl Directions for Lbfgs {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn next(&mut self, rows: &mut dyn Backend, point: &Point) -> Result<Vec<f64>> {
        let mut direction = point.full_gradient();
        self.secants.visit(point.theta, &direction);
        if let Some(recipe) = self.policy.next(point) {
            (self.preconditioner, self.age) = (None, 0);
            if self.preconditioner.insert(Preconditioner::build(rows, point, &recipe)?).exact {
                self.secants.keep(0);
            }
            // Older pairs describe curvature that the new matrix knows better.
            self.secants.keep(4);
        }
        let preconditioner =
            self.preconditioner.as_ref().expect("the first step always builds one");
        self.policy.spend(point.shape.step_work(point.problem.outputs()), 0.0);

        let pairs = &self.secants.pairs;
        scale(&mut direction, -1.0);
        let mut shares = Vec::new();
        for (s, y) in pairs.iter().rev() {
            let curvature = dot(s, y);
            let share = dot(s, &direction) / curvature;
            add_scaled(&mut direction, -share, y);
            shares.push((share, curvature));
        }
        direction = preconditioner.apply(rows, &direction);
        // The scale changes slowly, and measuring it costs as much as the rest.
        if let Some((s, y)) = pairs.back().filter(|_| self.age < 3 || self.age.is_multiple_of(4)) {
            // The usual scale follows the stiffest directions, which the pairs already cover.
            self.scale = 1.2 * dot(s, y) / dot(y, &preconditioner.apply(rows, y));
        }
        self.age += 1;
        scale(&mut direction, if pairs.is_empty() { 1.0 } else { self.scale });
        for ((s, y), (share, curvature)) in pairs.iter().zip(shares.into_iter().rev()) {
            let correction = share - dot(y, &direction) / curvature;
            add_scaled(&mut direction, correction, s);
        }
        Ok(direction)
    }
}
