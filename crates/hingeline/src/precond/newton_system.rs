//! A Newton system that is factored afresh and solved closely, as an interior point needs.
//!
//! The factor is in the space of the weights or of the rows, whichever is cheaper. Where it is not
//! the Hessian itself, conjugate gradients make up the difference.

use super::JointHessian;
use super::row_space::RowSpace;
use crate::Result;
use crate::backend::{Backend, Form, Request, Sampling};
use crate::linalg::{Factor, Operator, Precision, conjugate_gradients};
use crate::problem::{Problem, Shape};

/// The products that a step's two solves usually take, and the most that one may.
const USUAL_PRODUCTS: f64 = 20.0;
const MOST_PRODUCTS: usize = 60;

pub(crate) struct NewtonSystem<'a> {
    rows: &'a mut dyn Backend,
    /// What is added to the loss's Hessian at each place of θ.
    diagonal: Vec<f64>,
    inverse: Inverse,
    /// The work of one round of conjugate gradients, or zero if the factor is exact.
    round_work: f64,
    pub spent: f64,
}

enum Inverse {
    Weights(Factor),
    Rows(RowSpace),
}

/// The Gram matrices for a factor in the space of the weights, and its work, if it fits in memory.
fn in_weights(problem: &Problem, shape: &Shape) -> Option<(Form, f64)> {
    let (datafit, size) = (problem.datafit, (shape.width * problem.outputs()) as f64);
    let (rows, terms) = (shape.rows as f64, datafit.coding.terms() as f64);
    let of = |members: f64| {
        members * (2.0 * shape.gram_row_work() + 2000.0) + size * size * (size / 3.0 + 300.0)
    };
    let (stars, pairs) = (of(rows * terms), of(rows * terms * (terms + 1.0) / 2.0));
    let stars_and_products =
        stars + USUAL_PRODUCTS * (shape.step_work(problem.outputs()) + 40.0 * size * size);
    let choice = match datafit.couples() {
        true if stars_and_products < pairs => (Form::Stars, stars_and_products),
        true => (Form::Pairs, pairs),
        false => (if datafit.coding.is_joint() { Form::Pairs } else { Form::Shared }, stars),
    };
    let bytes = size * size * if datafit.coding.is_joint() { 12.0 } else { 16.0 };
    (bytes <= shape.budget as f64).then_some(choice)
}

fn in_rows(problem: &Problem, shape: &Shape) -> Option<f64> {
    let (k, terms) = (problem.outputs(), shape.rows * problem.datafit.coding.terms());
    let round = shape.step_work(k) + 40.0 * (shape.rows * shape.rows) as f64;
    // With no ridge, the rows outweigh the diagonal by so much that many more products are needed.
    let products =
        if problem.penalty.l1_ratio == 1.0 { 2.0 * MOST_PRODUCTS as f64 } else { USUAL_PRODUCTS };
    RowSpace::work(problem, shape, terms).map(|work| work + products * round)
}

/// The mean square of each column, over all the rows.
fn mean_squares(rows: &mut dyn Backend) -> Result<Vec<f64>> {
    let total = rows.shape().mean_weight * rows.shape().rows as f64;
    Ok(rows.ask(Request::Squares)?.values.iter().step_by(2).map(|sum| sum / total).collect())
}

impl<'a> NewtonSystem<'a> {
    /// The work of one, if any fits in memory.
    pub fn work(problem: &Problem, shape: &Shape) -> Option<f64> {
        in_weights(problem, shape)
            .map(|choice| choice.1)
            .into_iter()
            .chain(in_rows(problem, shape))
            .reduce(f64::min)
    }

    /// Factors the Hessian of the backend's curvatures, plus `diagonal`.
    pub fn new(rows: &'a mut dyn Backend, problem: &Problem, diagonal: Vec<f64>) -> Result<Self> {
        let (shape, k) = (rows.shape(), problem.outputs());
        let by_rows = in_rows(problem, &shape).unwrap_or(f64::INFINITY);
        let Some((form, spent)) = in_weights(problem, &shape).filter(|choice| choice.1 <= by_rows)
        else {
            let squares = mean_squares(rows)?;
            let inverse = RowSpace::new(
                rows.local().expect("its rows are local"),
                &problem.penalty,
                &diagonal,
                &squares,
            );
            let (round_work, spent) = (shape.step_work(k) + inverse.solve_work, inverse.build_work);
            return Ok(Self { rows, diagonal, inverse: Inverse::Rows(inverse), round_work, spent });
        };
        let sampling = Sampling { share: 1.0, precision: Precision::Double, seed: 0 };
        let mut grams = rows.ask(Request::Curvature(form, sampling))?.values;
        let factor = if form == Form::Shared {
            grams
                .iter_mut()
                .step_by(shape.width + 1)
                .zip(&diagonal)
                .for_each(|(entry, more)| *entry += more);
            Factor::new(&grams, Precision::Double, Factor::threads_for(shape.width))
        } else {
            let is_smooth = |row: usize| problem.penalty.factors(row).0 == 0.0;
            JointHessian::new(&grams, shape.width, k, is_smooth)
                .factor(|entry, at| entry + diagonal[at], Precision::Double)
        };
        let round_work = if form == Form::Stars {
            shape.step_work(k) + 40.0 * (diagonal.len() as f64).powi(2)
        } else {
            0.0
        };
        Ok(Self { rows, diagonal, inverse: Inverse::Weights(factor), round_work, spent })
    }

    /// Solves until the residual has shrunk by `accuracy`.
    pub fn solve(&mut self, downhill: Vec<f64>, accuracy: f64) -> Result<Vec<f64>> {
        if self.round_work == 0.0 {
            return Ok(self.precondition(&downhill));
        }
        let (direction, products) = conjugate_gradients(self, downhill, accuracy, MOST_PRODUCTS)?;
        self.spent += products as f64 * self.round_work;
        Ok(direction)
    }
}

impl Operator for NewtonSystem<'_> {
    fn times(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        let mut product = self.rows.ask(Request::Product(vector.into(), Precision::Double))?.values;
        product
            .iter_mut()
            .zip(vector.iter().zip(&self.diagonal))
            .for_each(|(sum, (x, entry))| *sum += x * entry);
        Ok(product)
    }

    fn precondition(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vector.to_vec();
        match &self.inverse {
            Inverse::Weights(factor) => factor.solve(&mut result, 1),
            Inverse::Rows(inverse) => inverse
                .solve(self.rows.local().expect("its rows are local").rows.features, &mut result),
        }
        result
    }
}
