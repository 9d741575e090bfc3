//! Proximal Newton, for L1 and elastic-net penalties (Lee, Sun and Saunders, arXiv 1206.1623).
//!
//! Each direction minimises a quadratic model of the loss plus the true penalty, so the weights
//! that belong at zero land on it exactly.

mod active_columns;
mod by_columns;
mod by_gram;
mod lasso;
mod models;

use by_columns::Columns;
use by_gram::Grams;

use lasso::{Coordinate, Memory, Minimum};

use super::Directions;
use crate::precond::Point;
use crate::problem::Problem;

use super::lbfgs::Secants;
use crate::Result;
use crate::precond::Policy;

use crate::backend::{Backend, Request};
use crate::linalg::zeros;

/// A model Hessian B on the places of θ. A *state* stands for B times some change in θ.
trait Quadratic: Sync {
    /// The state of no change.
    fn state(&self) -> Vec<f64>;

    /// Adds `change` at one place.
    fn shift(&self, state: &mut [f64], at: usize, change: f64);

    /// B times the change, at one place.
    fn slope(&self, state: &[f64], at: usize) -> f64;

    fn diagonal(&self, at: usize) -> f64;

    /// The work of one shift and one slope.
    fn work(&self) -> f64;

    /// Whether B knows that a feature's joint weights can all move together at no cost.
    fn links_classes(&self) -> bool;

    /// Which of B's main blocks a place is in, if their entries are at hand.
    fn block(&self, at: usize) -> Option<usize>;

    /// A place's entries with others of its block.
    fn entries(&self, at: usize, others: &[usize], entries: &mut [f64]);

    /// Whether B is the Hessian itself.
    fn is_exact(&self) -> bool;
}

pub(super) struct ProxNewton {
    policy: Policy,
    secants: Secants,
    grams: Option<Grams>,
    /// Rows to draw for each column of a Gram matrix, and the work at which to build the next.
    draws: f64,
    due: f64,
    columns: Option<Columns>,
    /// The mean square of each column's entries: the units in which the model is damped.
    squares: Vec<f64>,
    damping: f64,
    /// The inverse of how far one weight may move a score. It eases while full steps succeed.
    restraint: f64,
    memory: Memory,
}

impl ProxNewton {
    pub fn new(problem: &Problem) -> Self {
        let (policy, secants) = (Policy::new(problem.seed), Secants::new(3));
        Self {
            policy,
            secants,
            grams: None,
            draws: 6.0,
            due: 0.0,
            columns: None,
            squares: Vec::new(),
            damping: 0.1,
            restraint: 1.0,
            memory: Memory::new(),
        }
    }

    /// The places that may move: those off zero, and those that the gradient nearly pulls off it.
    fn coordinates(&self, point: &Point) -> Vec<Coordinate> {
        let k = point.problem.outputs();
        let mut coordinates = Vec::new();
        for (run, (l1, l2)) in point.problem.penalty.runs(point.theta.len()) {
            for at in
                run.filter(|&at| point.theta[at] != 0.0 || point.gradient[at].abs() >= 0.85 * l1)
            {
                let (start, gradient) = (point.theta[at], point.gradient[at]);
                let mut coordinate = Coordinate { at, start, gradient, l1, l2, damping: 0.0 };
                if let Some(square) = self.squares.get(at / k) {
                    // However flat the model, no weight may move a score very far.
                    let restraint = if point.problem.datafit.loss.has_margin() {
                        0.0
                    } else {
                        self.restraint * l1 * coordinate.violation() * square.sqrt()
                    };
                    coordinate.damping = restraint + self.damping * point.unit_curvature * square;
                }
                coordinates.push(coordinate);
            }
        }
        // Weights join a few at a time, the most strongly pulled first: most of the rest would only
        // leave again.
        let is_out = |c: &Coordinate| c.start == 0.0 && c.l1 > 0.0;
        let mut pulls: Vec<f64> =
            coordinates.iter().filter(|c| is_out(c)).map(|c| c.gradient.abs() / c.l1).collect();
        let room = (coordinates.len() - pulls.len()).max(500);
        if pulls.len() > room {
            let least = *pulls.select_nth_unstable_by(room, |a, b| b.total_cmp(a)).1;
            coordinates.retain(|c| !is_out(c) || c.gradient.abs() / c.l1 >= least);
        }
        coordinates
    }
}

impl Directions for ProxNewton {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn next(&mut self, rows: &mut dyn Backend, point: &Point) -> Result<Vec<f64>> {
        let (shape, loss, k) = (&point.shape, point.problem.datafit.loss, point.problem.outputs());
        // A margin or a rare column leaves flat directions, which need damping.
        if (loss.has_margin() || shape.sparse) && self.squares.is_empty() {
            let sums = rows.ask(Request::Squares)?.values;
            self.squares =
                sums.chunks(2).map(|column| column[0] / column[1].max(f64::MIN_POSITIVE)).collect();
        }
        let change =
            if point.last_step >= 1.0 { 0.1 } else { (0.5 / point.last_step).clamp(1.0, 30.0) };
        self.damping = (self.damping * change).clamp(1e-10, 1e3);
        self.restraint = if point.last_step >= 1.0 {
            self.restraint * 0.5
        } else {
            2.0 * change * self.restraint
        }
        .clamp(1e-3, 0.5);
        if !point.smoothed
            && let Some(pair) = self.secants.visit(point.theta, point.gradient)
        {
            self.grams.iter_mut().for_each(|grams| grams.learn(pair));
        }

        let coordinates = self.coordinates(point);
        let mut direction: Vec<f64> = zeros(point.theta.len());
        let bias = &mut direction[point.theta.len() - 1];
        let Minimum { ends, work } = self.minimise(rows, point, &coordinates, bias)?;
        self.policy.spend(shape.step_work(k) + work, 0.0);
        coordinates
            .iter()
            .zip(ends)
            .for_each(|(coordinate, end)| direction[coordinate.at] += end - coordinate.start);
        if point.problem.datafit.coding.is_joint() {
            for (row, (direction, theta)) in
                direction.chunks_mut(k).zip(point.theta.chunks(k)).enumerate()
            {
                shift_to_least_penalty(direction, theta, point.problem.penalty.factors(row));
            }
        }
        Ok(direction)
    }
}

/// Moving all of one feature's joint weights together leaves the loss as it is, which a model that
/// ignores the links between classes cannot see. This takes the best such move.
fn shift_to_least_penalty(direction: &mut [f64], theta: &[f64], (l1, l2): (f64, f64)) {
    if l1 == 0.0 || direction.iter().all(|&change| change == 0.0) {
        return;
    }
    let ends: Vec<f64> = theta.iter().zip(&*direction).map(|(w, change)| w + change).collect();
    let shift = best_shift(&ends, l1, l2, l2 * ends.iter().sum::<f64>());
    if shift != 0.0 {
        direction
            .iter_mut()
            .zip(theta)
            .for_each(|(change, w)| *change = ((w + *change) - shift) - w);
    }
}

/// The s that minimises l1 · Σ|w − s| + curvature · k s²/2 − pull · s. With pure L1 it is a median.
fn best_shift(weights: &[f64], l1: f64, curvature: f64, pull: f64) -> f64 {
    let mut ends = weights.to_vec();
    ends.sort_by(f64::total_cmp);
    let k = ends.len() as f64;
    // The penalty's slope in the amount subtracted, when `below` of the weights are under it.
    let slope =
        |shift: f64, below: usize| l1 * (2.0 * below as f64 - k) + curvature * k * shift - pull;
    let (under, over) = (ends.partition_point(|&w| w < 0.0), ends.partition_point(|&w| w <= 0.0));
    if slope(0.0, under) <= 0.0 && slope(0.0, over) >= 0.0 {
        return 0.0;
    }
    let place = (0..ends.len()).find(|&i| slope(ends[i], i + 1) >= 0.0).unwrap_or(ends.len());
    match ends.get(place) {
        Some(&kink) if slope(kink, place) <= 0.0 => kink,
        _ => -slope(0.0, place) / (curvature * k),
    }
}
