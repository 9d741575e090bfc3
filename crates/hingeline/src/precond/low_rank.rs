//! The Hessian's block for one score, from its few heaviest rows.
//!
//! With many classes, each has fewer rows near its boundary than there are columns. Its block is
//! then about D + XᵀHX on those rows, where the diagonal D is the penalty and a stand-in for the
//! other rows. Woodbury's identity inverts that through a matrix with a side for each row.

use super::Point;
use crate::backend::WeightedRows;
use crate::linalg::{Factor, Features, Precision, Reader, Weights, vector};

/// The other rows matter in the directions that the heaviest miss, where they spread least.
pub(super) const TAIL_SPREAD: f64 = 0.3;

pub(crate) struct LowRank {
    ids: Vec<u32>,
    /// D⁻¹.
    inverse: Vec<f64>,
    /// Of H⁻¹ + X D⁻¹ Xᵀ.
    pub factor: Factor,
    precision: Precision,
}

impl LowRank {
    /// `tail` is the curvature of the rows left out, and `squares` each column's mean square.
    pub fn with_tail(
        features: &Features,
        point: &Point,
        (heavy, tail): (WeightedRows, f64),
        squares: &[f64],
    ) -> Self {
        let bias = squares.len() - 1;
        // The identity cancels by as much as the rows outweigh D, so D has a floor.
        let precision = if point.problem.datafit.loss.has_margin() {
            Precision::Double
        } else {
            point.precision()
        };
        let (mass, is_single) = (vector::sum(&heavy.weights), precision == Precision::Single);
        let least = |j: usize| mass * if j == bias || is_single { 1e-2 } else { 1e-8 };
        let entry = |j: usize| {
            point.problem.penalty.factors(j).1 + TAIL_SPREAD * tail.max(least(j)) * squares[j]
        };
        let inverse: Vec<f64> = (0..=bias)
            .map(entry)
            .map(|entry| 1.0 / if entry > 0.0 { entry } else { point.unit_curvature })
            .collect();
        Self::new(features, heavy, inverse, precision)
    }

    pub fn new(
        features: &Features,
        rows: WeightedRows,
        inverse: Vec<f64>,
        precision: Precision,
    ) -> Self {
        let scale: Vec<f64> = inverse.iter().map(|entry| entry.sqrt()).collect();
        let mut products = features.inner_products(&rows.ids, 0..features.width(), &scale);
        let diagonal = products.iter_mut().step_by(rows.ids.len() + 1);
        diagonal.zip(&rows.weights).for_each(|(entry, weight)| *entry += weight.recip());
        Self { ids: rows.ids, inverse, factor: Factor::new(&products, precision, 1), precision }
    }

    /// Replaces a vector by the block's inverse times it.
    pub fn solve(&self, features: &Features, values: &mut [f64]) {
        let forces = self.begin(features, values);
        self.finish(features, &forces, values);
    }

    /// Replaces a vector by D⁻¹ times it, and returns the force with which each row would resist that.
    pub fn begin(&self, features: &Features, values: &mut [f64]) -> Vec<f64> {
        vector::scale_rows(values, &self.inverse, 1.0);
        let (mut scores, weights) =
            (vec![0.0; self.ids.len()], Weights::new(features, values, 1, self.precision));
        Reader::new(features, 1, self.precision).scores(&self.ids, &weights, &mut scores);
        self.factor.solve(&mut scores, 1);
        scores
    }

    /// Takes the effect of the rows' forces off the vector.
    pub fn finish(&self, features: &Features, forces: &[f64], values: &mut [f64]) {
        let mut sum = Weights::zeros(features, 1, self.precision);
        Reader::new(features, 1, self.precision).add(&self.ids, forces, &mut sum);
        let mut correction = sum.into_theta();
        vector::scale_rows(&mut correction, &self.inverse, 1.0);
        vector::add_scaled(values, -1.0, &correction);
    }
}
