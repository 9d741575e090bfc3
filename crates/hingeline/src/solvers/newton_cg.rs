//! Newton's method: solves H d = −∇, directly where the Hessian itself has been factored, and
//! otherwise by preconditioned conjugate gradients on the rows that have curvature (Keerthi and
//! DeCoste, JMLR 2005).

use super::Directions;
use crate::Result;
use crate::backend::{Backend, Request};
use crate::linalg::vector;
use crate::linalg::{Operator, conjugate_gradients};
use crate::precond::Point;
use crate::precond::Policy;
use crate::precond::Preconditioner;
use crate::problem::Problem;

pub(super) struct NewtonCg {
    policy: Policy,
    preconditioner: Option<Preconditioner>,
    /// The products that the preconditioner needed when it was new.
    fresh_products: usize,
    /// The steps since conjugate gradients last checked it.
    unchecked: usize,
}

impl NewtonCg {
    pub fn new(problem: &Problem) -> Self {
        Self {
            policy: Policy::new(problem.seed),
            preconditioner: None,
            fresh_products: 0,
            unchecked: 0,
        }
    }
}

impl Directions for NewtonCg {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn next(&mut self, rows: &mut dyn Backend, point: &Point) -> Result<Vec<f64>> {
        let recipe = self.policy.next(point);
        if let Some(recipe) = &recipe {
            self.preconditioner = None;
            self.preconditioner = Some(Preconditioner::build(rows, point, recipe)?);
        }
        let preconditioner =
            self.preconditioner.as_ref().expect("the first step always builds one");
        let (shape, k) = (&point.shape, point.problem.outputs());
        let mut downhill = point.full_gradient();
        vector::scale(&mut downhill, -1.0);
        // Conjugate gradients would only confirm the direction of a matrix that is close enough.
        let is_trusted = self.fresh_products <= 1
            && self.unchecked < 3
            && (0.7..1.5).contains(&point.last_step)
            && !point.problem.goal.exact;
        if recipe.is_some() && (preconditioner.exact || preconditioner.close && is_trusted) {
            self.policy.spend(shape.step_work(k), 0.0);
            self.unchecked += 1;
            return Ok(preconditioner.apply(rows, &downhill));
        }
        let product_work =
            1.5 * shape.pass_work(point.curved.min(shape.rows), k) + preconditioner.work;
        // Where the last step was cut short, the quadratic is a poor guide and not worth much work.
        let patience = if point.problem.goal.exact {
            1e3
        } else if point.last_step < 0.3 {
            5.0
        } else {
            20.0
        };
        let limit = (patience * shape.step_work(k) / product_work).clamp(2.0, 2000.0) as usize;
        let corner =
            preconditioner.corner().and_then(|corner| last_stretch(point, corner, &downhill));
        let accuracy = if point.problem.goal.exact {
            1e-4
        } else if let Some((_, accuracy)) = &corner {
            *accuracy
        } else if preconditioner.sampled {
            0.3
        } else {
            0.1
        };
        let mut hessian =
            Hessian { rows, point, preconditioner, only: corner.map(|corner| corner.0) };
        let (direction, products) = conjugate_gradients(&mut hessian, downhill, accuracy, limit)?;
        self.unchecked = 0;
        if recipe.is_some() {
            self.fresh_products = products;
        }
        self.policy.spend(
            shape.step_work(k) + products as f64 * product_work,
            products.saturating_sub(self.fresh_products) as f64 * product_work,
        );
        Ok(direction)
    }
}

/// The gap is half the squared gradient, in which an unscaled column counts for far more than it does
/// in the objective. If only the `corner`'s columns are still too far out, this returns which places
/// are theirs, and the accuracy that they need. Alone they converge in a few products.
fn last_stretch(point: &Point, corner: &[usize], gradient: &[f64]) -> Option<(Vec<bool>, f64)> {
    let (k, penalty) = (point.problem.outputs(), &point.problem.penalty);
    let (mut is_inside, mut outside) = (vec![false; gradient.len()], gradient.to_vec());
    for at in corner.iter().flat_map(|row| row * k..(row + 1) * k) {
        (is_inside[at], outside[at]) = (true, 0.0);
    }
    let (gap, rest) = (penalty.ridge_gap(gradient), penalty.ridge_gap(&outside));
    let is_last =
        !point.smoothed && rest < 0.5 * point.allowed && gap > point.allowed.max(10.0 * rest);
    is_last.then(|| (is_inside, (0.1 * point.allowed / gap).sqrt().max(1e-4)))
}

struct Hessian<'a> {
    rows: &'a mut dyn Backend,
    point: &'a Point<'a>,
    preconditioner: &'a Preconditioner,
    /// Which places may move, if not all.
    only: Option<Vec<bool>>,
}

impl Operator for Hessian<'_> {
    fn times(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        let mut product =
            self.rows.ask(Request::Product(vector.into(), self.point.precision()))?.values;
        self.point.problem.penalty.add_ridge(vector, &mut product);
        Ok(product)
    }

    fn precondition(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = self.preconditioner.apply(self.rows, vector);
        let places = result.iter_mut().zip(self.only.iter().flatten());
        places.filter(|(_, may_move)| !**may_move).for_each(|(value, _)| *value = 0.0);
        result
    }
}
