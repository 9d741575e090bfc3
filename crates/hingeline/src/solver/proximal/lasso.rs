//! Minimises a quadratic model plus the penalty.
//!
//! Coordinate descent finds which weights are zero, but crawls on correlated columns. Whenever it
//! slows, a Newton step on the others, with their signs fixed, takes over.

use std::collections::BTreeMap;

use super::{Quadratic, best_shift};
use crate::Result;
use crate::matrix::{Factor, Precision, zeros};
use crate::solver::conjugate::{Operator, conjugate_gradients};
use crate::solver::descent::Point;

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
    /// The share of its diagonal that is added to the Newton system, so that flat directions do not
    /// carry a step far past the nearest zero.
    caution: f64,
    spent: f64,
}

impl<'a> Lasso<'a> {
    pub fn new(model: &'a dyn Quadratic, coordinates: &'a [Coordinate], point: &'a Point) -> Self {
        let of = |c: &Coordinate| {
            let diagonal = model.diagonal(c.at).max(0.0);
            // Repeated columns make B singular.
            let extra = c.l2 + c.damping + 1e-13 * diagonal;
            (extra, diagonal + extra)
        };
        let (extra, curvatures) = coordinates.iter().map(of).unzip();
        let values = coordinates.iter().map(|c| c.start).collect();
        let (order, rng) =
            ((0..coordinates.len()).collect(), fastrand::Rng::with_seed(point.task.seed));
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
            caution: 1e-14,
            spent: 0.0,
        }
    }

    /// Returns each coordinate's new value, once a sweep moves `accuracy` times as far as the first,
    /// or `budget` has been spent, and the work that it took.
    pub fn minimise(mut self, accuracy: f64, budget: f64) -> (Vec<f64>, f64) {
        let first = self.sweep();
        let mut last = first;
        while self.spent < budget && self.point.alarm.ringing().is_none() {
            let moved = self.sweep();
            if moved <= accuracy * accuracy * first * (1.0 - moved / last).max(1e-3) {
                break;
            }
            if moved > 0.7 * last {
                self.centre_classes();
                self.newton_step();
            }
            last = moved;
        }
        (self.values, self.spent)
    }

    /// The slope of everything but the L1 penalty.
    fn slope(&self, i: usize) -> f64 {
        let c = &self.coordinates[i];
        c.gradient
            + c.l2 * c.start
            + self.extra[i] * (self.values[i] - c.start)
            + self.model.slope(&self.state, c.at)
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
        let k = self.point.task.outputs();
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

    /// Solves for the coordinates that are off zero, and goes as far that way as pays, with each
    /// stopping at zero.
    fn newton_step(&mut self) {
        let is_free = |&i: &usize| {
            (self.values[i] != 0.0 || self.coordinates[i].l1 == 0.0) && self.curvatures[i] > 0.0
        };
        let free: Vec<usize> = (0..self.values.len()).filter(is_free).collect();
        let downhill: Vec<f64> = free
            .iter()
            .map(|&i| -self.slope(i) - self.coordinates[i].l1.copysign(self.values[i]))
            .collect();
        let mut subspace = Subspace::new(self, &free);
        let accuracy = if subspace.factors.iter().map(|(members, _)| members.len()).sum::<usize>()
            < free.len()
        {
            0.1
        } else {
            1e-3
        };
        let Ok((direction, mut products)) =
            conjugate_gradients(&mut subspace, downhill.clone(), accuracy, 25)
        else {
            return;
        };
        let reach = |(&i, &change): (&usize, &f64)| match -self.values[i] / change {
            reach if reach > 0.0 && self.coordinates[i].l1 > 0.0 => reach,
            _ => f64::INFINITY,
        };
        let reaches: Vec<f64> = free.iter().zip(&direction).map(reach).collect();
        let nearest = reaches.iter().copied().fold(1.0, f64::min);
        let mut step = 1.0;
        let changes = loop {
            let clipped = |r: usize| {
                if reaches[r] <= step { -self.values[free[r]] } else { step * direction[r] }
            };
            let changes: Vec<f64> = (0..free.len()).map(clipped).collect();
            // Up to the nearest zero the model is the quadratic that was just minimised.
            if step <= nearest {
                break changes;
            }
            let product = subspace.product(&changes, 0.0);
            products += 1;
            if (0..free.len()).map(|r| changes[r] * (downhill[r] - 0.5 * product[r])).sum::<f64>()
                > 0.0
            {
                break changes;
            }
            step = if step < 1e-3 { nearest } else { nearest.max(0.25 * step) };
        };
        let factoring: f64 = subspace
            .factors
            .iter()
            .map(|(members, _)| members.len() as f64)
            .map(|size| size * size * (size + 200.0))
            .sum();
        self.spent += factoring + (products + 1) as f64 * free.len() as f64 * self.model.work();
        self.caution = (self.caution * if step < 0.2 { 30.0 } else { 0.3 })
            .clamp(if step < 0.2 { 1e-6 } else { 1e-14 }, 0.1);
        for (i, change) in free.into_iter().zip(changes) {
            self.values[i] += change;
            self.model.shift(&mut self.state, self.coordinates[i].at, change);
        }
    }
}

/// The model on some of the coordinates.
struct Subspace<'a> {
    lasso: &'a Lasso<'a>,
    free: &'a [usize],
    /// For each of B's blocks, its members (as places in `free`) and their factor.
    factors: Vec<(Vec<usize>, Factor)>,
}

impl<'a> Subspace<'a> {
    fn new(lasso: &'a Lasso, free: &'a [usize]) -> Self {
        let at = |r: usize| lasso.coordinates[free[r]].at;
        let mut blocks: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (r, block) in (0..free.len()).filter_map(|r| Some((r, lasso.model.block(at(r))?))) {
            blocks.entry(block).or_default().push(r);
        }
        let factor = |members: Vec<usize>| {
            let mut matrix: Vec<f64> = zeros(members.len().pow(2));
            for (j, column) in matrix.chunks_mut(members.len()).enumerate() {
                (j..members.len())
                    .for_each(|i| column[i] = lasso.model.entry(at(members[j]), at(members[i])));
                column[j] += lasso.extra[free[members[j]]]
                    + lasso.caution * lasso.curvatures[free[members[j]]];
            }
            (members, Factor::new(&matrix, Precision::Double, 1))
        };
        Self { lasso, free, factors: blocks.into_values().map(factor).collect() }
    }

    fn product(&self, vector: &[f64], caution: f64) -> Vec<f64> {
        let Lasso { model, coordinates, extra, curvatures, .. } = self.lasso;
        let mut state = model.state();
        let entries = || self.free.iter().zip(vector);
        entries().for_each(|(&i, &value)| model.shift(&mut state, coordinates[i].at, value));
        entries()
            .map(|(&i, value)| {
                model.slope(&state, coordinates[i].at)
                    + (extra[i] + caution * curvatures[i]) * value
            })
            .collect()
    }
}

impl Operator for Subspace<'_> {
    fn times(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        Ok(self.product(vector, self.lasso.caution))
    }

    fn precondition(&self, vector: &[f64]) -> Vec<f64> {
        let mut result: Vec<f64> = self
            .free
            .iter()
            .zip(vector)
            .map(|(&i, value)| value / self.lasso.curvatures[i])
            .collect();
        for (members, factor) in &self.factors {
            let mut part: Vec<f64> = members.iter().map(|&r| vector[r]).collect();
            factor.solve(&mut part, 1);
            members.iter().zip(part).for_each(|(&r, value)| result[r] = value);
        }
        result
    }
}
