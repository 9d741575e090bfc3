//! Allowing for rounding in the scores.
//!
//! A term is known only to within some e. Usually that moves the objective by about e of itself. But
//! where a hinge at a large C has many rows on its kink, C·e for each can outweigh all the rest.
//! Every loss rises with its terms, so the loss at a margin of Δ + e is then a safe value for P.

use super::Proof;
use crate::Result;
use crate::backend::{Request, RowSource};
use crate::linalg::vector;
use crate::problem::{Datafit, Problem};

/// The error in a term, for each unit of the sizes of the products that make it.
const UNIT: f64 = 2.0 * f64::EPSILON;
/// An allowance under this share of the objective is not worth a pass over the rows.
const NEGLIGIBLE: f64 = 1e-10;
/// Scaling θ up by this many times e/Δ takes the rows on a kink clear of it.
const CLEARANCE: f64 = 4.0;

impl Proof {
    /// Raises P and lowers D by what rounding could hide, wherever that matters. Also returns e.
    /// The caller's rows are measured from zero, and the solvers' from `origin`.
    pub(super) fn with_rounding(
        mut self,
        rows: &dyn RowSource,
        problem: &Problem,
        origin: &[f64],
    ) -> Result<(Self, f64)> {
        let (shape, datafit, k) = (rows.shape(), problem.datafit, problem.outputs());
        let (weights, bias) = self.theta.split_at(self.theta.len() - k);
        let largest = |row: &[f64]| row.iter().fold(0.0, |top, w| w.abs().max(top));
        let along = |sizes: &mut dyn Iterator<Item = f64>| -> f64 {
            sizes.zip(weights.chunks(k)).map(|(size, row)| size * largest(row)).sum()
        };
        let (fixed, shift) =
            (datafit.margin + largest(bias), along(&mut origin.iter().map(|x| x.abs())));
        let all_costs = datafit.c * shape.mean_weight * (shape.rows * k) as f64;
        let exposed = if datafit.loss.is_kinked() { all_costs } else { self.mass };
        let matters =
            |size: f64| UNIT * (fixed + shift + size) * exposed > NEGLIGIBLE * self.objective();

        let mut size = (shape.mean_norm * vector::dot(weights, weights)).sqrt();
        if !matters(size) {
            return Ok((self, UNIT * (fixed + size)));
        }
        // On unscaled columns the product of the lengths is far too large.
        let mut backend = rows.backend(datafit);
        backend.ask(Request::Start(vec![0.0; self.theta.len()].into()))?;
        let squares = backend.ask(Request::Squares)?.values;
        let typical = |column: &[f64]| (column[0] / column[1].max(f64::MIN_POSITIVE)).sqrt();
        size = size.min(along(&mut squares.chunks(2).map(typical)));
        let (error, is_negligible) = (UNIT * (fixed + size), !matters(size));
        if is_negligible {
            return Ok((self, error));
        }

        let cautious = Datafit { margin: datafit.margin + error, ..datafit.clone() };
        let mut backend = rows.backend(&cautious);
        let mut at_scale = |scale: f64| -> Result<Self> {
            let mut theta: Vec<f64> = self.theta.iter().map(|w| scale * w).collect();
            if !origin.is_empty() {
                // Measure the very model that will be returned.
                let (bias_at, (_, moves)) =
                    (theta.len() - k, bias_at_zero(&theta, origin, datafit.coding.is_joint()));
                vector::add_scaled(&mut theta[bias_at..], 1.0, &moves);
            }
            backend.ask(Request::Start(theta.as_slice().into()))?;
            let (loss, penalty) =
                (backend.ask(Request::Loss)?.totals.loss, problem.penalty.value(&theta));
            Ok(Self { theta, loss, penalty, bound: 0.0, duals: None, mass: 0.0 })
        };
        let mut point = at_scale(1.0)?;
        if datafit.loss.is_kinked() && point.objective() > (1.0 + NEGLIGIBLE) * self.objective() {
            for clearing in [error, error + 0.1 * UNIT * shift, error + UNIT * shift] {
                point =
                    at_scale(1.0 + CLEARANCE * clearing / datafit.margin)?.or_better(Some(point));
            }
        }
        (self.theta, self.loss, self.penalty) = (point.theta, point.loss, point.penalty);
        self.bound = (self.bound - error * self.mass).max(0.0);
        Ok((self, error))
    }
}

/// The free bias for rows that are measured from zero, given θ for rows measured from `origin`. Also
/// returns how far rounding moved it. If it `is_joint`, it is shifted to a sum of zero.
///
/// A column of timestamps makes the products far larger than the bias, so their errors are carried.
pub(crate) fn bias_at_zero(theta: &[f64], origin: &[f64], is_joint: bool) -> (Vec<f64>, Vec<f64>) {
    let k = theta.len() / (origin.len() + 1);
    let add = |(high, low): (f64, f64), value: f64| {
        let sum = high + value;
        let taken = sum - high;
        (sum, low + ((high - (sum - taken)) + (value - taken)))
    };
    let mut sums: Vec<(f64, f64)> =
        theta[theta.len() - k..].iter().map(|&bias| (bias, 0.0)).collect();
    for (weights, &x) in theta.chunks(k).zip(origin) {
        for (sum, &w) in sums.iter_mut().zip(weights) {
            let (high, low) = add(*sum, -x * w);
            *sum = (high, low + (-x).mul_add(w, x * w));
        }
    }
    let mean = sums.iter().map(|sum| sum.0 + sum.1).sum::<f64>() / k as f64;
    let largest = sums.iter().fold(0.0, |top, sum| sum.0.abs().max(top));
    // A whole number of the largest's last places, so that a second call rounds alike.
    let quantum = 8.0 * (largest.next_up() - largest);
    let mean = if is_joint && largest > 0.0 { (mean / quantum).round() * quantum } else { 0.0 };
    let round = |&(high, low): &(f64, f64)| {
        let (high, low) = add((high, low), -mean);
        let bias = high + low + 0.0;
        (bias, (bias - high) - low)
    };
    sums.iter().map(round).unzip()
}
