//! Minimises a quadratic model plus the penalty.
//!
//! Coordinate descent finds which weights are zero, but crawls on correlated columns. Whenever it
//! slows, a Newton step on the others, with their signs fixed, takes over.

mod newton_step;

use super::{Quadratic, best_shift};
use crate::Result;
use crate::precond::Point;

/// A place of θ that may move, and what the model says of it apart from B.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    pub at: usize,
    pub start: f64,
    pub gradient: f64,
    pub l1: f64,
    pub l2: f64,
    pub damping: f64,
}

impl Coordinate {
    /// How far its start is from optimal, as a share of its L1 factor.
    pub fn violation(&self) -> f64 {
        let slope = self.gradient + self.l2 * self.start;
        match self.start {
            _ if self.l1 == 0.0 => 0.0,
            0.0 => (slope.abs() / self.l1 - 1.0).max(0.0),
            start => (slope / self.l1 + start.signum()).abs(),
        }
    }
}

/// The loss's Hessian itself, on the coordinates, by way of the rows.
pub(super) struct Hessian<'a> {
    pub times: &'a mut dyn FnMut(&[f64]) -> Result<Vec<f64>>,
    pub work: f64,
}

pub(super) struct Minimum {
    /// Each coordinate's new value.
    pub ends: Vec<f64>,
    pub work: f64,
}

/// What one model's minimisation leaves for the next.
pub(super) struct Memory {
    /// The share of l1/|w| that is added to the Newton system's diagonal. At one, no step would
    /// cross zero; each flat direction then moves as far as its own weights allow.
    caution: f64,
    factors: Vec<newton_step::Block>,
}

impl Memory {
    pub fn new() -> Self {
        Self { caution: 1e-3, factors: Vec::new() }
    }

    /// For when the model's places change their meaning.
    pub fn forget_factors(&mut self) {
        self.factors.clear();
    }
}

pub(super) struct Lasso<'a> {
    model: &'a dyn Quadratic,
    coordinates: &'a [Coordinate],
    values: Vec<f64>,
    /// Each coordinate's curvature beyond B's, and in all.
    extra: Vec<f64>,
    curvatures: Vec<f64>,
    state: Vec<f64>,
    order: Vec<usize>,
    rng: fastrand::Rng,
    point: &'a Point<'a>,
    memory: &'a mut Memory,
    spent: f64,
}

impl<'a> Lasso<'a> {
    pub fn new(
        model: &'a dyn Quadratic,
        coordinates: &'a [Coordinate],
        point: &'a Point,
        memory: &'a mut Memory,
    ) -> Self {
        let of = |c: &Coordinate| {
            let diagonal = model.diagonal(c.at).max(0.0);
            // Repeated columns make B singular.
            let extra = c.l2 + c.damping + 1e-13 * diagonal;
            (extra, diagonal + extra)
        };
        let (extra, curvatures) = coordinates.iter().map(of).unzip();
        let values = coordinates.iter().map(|c| c.start).collect();
        let (order, rng) =
            ((0..coordinates.len()).collect(), fastrand::Rng::with_seed(point.problem.seed));
        Self {
            model,
            coordinates,
            values,
            extra,
            curvatures,
            state: model.state(),
            order,
            rng,
            point,
            memory,
            spent: 0.0,
        }
    }

    /// Ends once a sweep moves `accuracy` times as far as the first, or `budget` has been spent.
    pub fn minimise(mut self, accuracy: f64, budget: f64, mut hessian: Hessian) -> Result<Minimum> {
        let first = self.sweep();
        let mut last = first;
        while self.spent < budget && self.point.alarm.ringing().is_none() {
            let moved = self.sweep();
            if moved <= accuracy * accuracy * first * (1.0 - moved / last).max(1e-3) {
                break;
            }
            if moved > 0.7 * last {
                self.centre_classes();
                let by_rows = self.model.is_exact()
                    && hessian.work < self.model.work() * self.order.len() as f64;
                self.newton_step(by_rows.then_some(&mut hessian))?;
            }
            last = moved;
        }
        // Once the zeros have settled, the rows can correct a model that costs more than they do.
        let flips = (0..self.values.len())
            .filter(|&i| (self.values[i] == 0.0) != (self.coordinates[i].start == 0.0))
            .count();
        if !self.model.is_exact()
            && self.spent > 0.5 * hessian.work
            && 30 * flips < self.values.len()
        {
            self.newton_step(Some(&mut hessian))?;
        }
        Ok(Minimum { ends: self.values, work: self.spent })
    }

    /// The slope of everything but the L1 penalty.
    fn slope(&self, i: usize) -> f64 {
        self.slope_beyond_model(i) + self.model.slope(&self.state, self.coordinates[i].at)
    }

    fn slope_beyond_model(&self, i: usize) -> f64 {
        let c = &self.coordinates[i];
        c.gradient + c.l2 * c.start + self.extra[i] * (self.values[i] - c.start)
    }

    /// Minimises over each coordinate in turn. Returns the squared distance moved.
    fn sweep(&mut self) -> f64 {
        let mut moved = 0.0;
        self.spent += self.model.work() * self.order.len() as f64;
        // A fixed order is far slower on columns that are all correlated alike.
        self.rng.shuffle(&mut self.order);
        for place in 0..self.order.len() {
            let i = self.order[place];
            let c = &self.coordinates[i];
            let (curvature, slope) = (self.curvatures[i], self.slope(i));
            let pull = curvature * self.values[i] - slope;
            let value = match pull.abs() {
                size if size <= c.l1 * (1.0 + 1e-13) && c.l1 > 0.0 => 0.0,
                _ if curvature > 0.0 => self.values[i] - (slope + c.l1.copysign(pull)) / curvature,
                _ => continue,
            };
            let change = value - std::mem::replace(&mut self.values[i], value);
            if change != 0.0 {
                self.model.shift(&mut self.state, c.at, change);
                moved += curvature * change * change;
            }
        }
        moved
    }

    /// Where all of a feature's joint weights are off zero, the Newton system is singular. Moving
    /// them together to their least penalty puts one on zero.
    fn centre_classes(&mut self) {
        let k = self.point.problem.outputs();
        for first in (0..self.values.len()).filter(|_| self.model.links_classes()) {
            let Coordinate { at, l1, l2, damping, .. } = self.coordinates[first];
            let is_whole = at % k == 0
                && l1 > 0.0
                && self.coordinates.get(first + k - 1).is_some_and(|last| last.at == at + k - 1);
            if !is_whole {
                continue;
            }
            let pull = (first..first + k).map(|i| {
                l2 * self.values[i] + damping * (self.values[i] - self.coordinates[i].start)
            });
            let shift = best_shift(&self.values[first..first + k], l1, l2 + damping, pull.sum());
            for c in (0..k).filter(|_| shift != 0.0) {
                self.values[first + c] -= shift;
                self.model.shift(&mut self.state, at + c, -shift);
            }
        }
    }
}
