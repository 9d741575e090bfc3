//! The later rounds of a hinge with one score, on the rows inside its margin or close to it.
//!
//! Leaving out rows can only lower the objective, so the multipliers of those that stay, with zeros
//! for the rest, bound the whole problem too. A pass over all the rows then gives the objective,
//! and shows which of them must come back.

use super::Solution;
use super::descent::Descent;
use crate::Result;
use crate::control::Monitor;
use crate::matrix::vector;
use crate::sweep::{Local, Rows, Shape};

/// A row is close if it is outside the margin by less than this share of it.
const REACH: f64 = 0.3;
/// Leaving rows out pays if no more than this share stays.
const MOST: f64 = 0.6;
const FEWEST_ROWS: usize = 2000;

/// The places of the rows that matter now or soon may, in order.
pub(super) struct Near(Vec<usize>);

impl Near {
    /// Returns nothing if too many rows are near.
    pub fn find(rows: &Local) -> Option<Self> {
        let count = rows.rows.ids.len();
        if count < FEWEST_ROWS || rows.rule.coding.outputs() > 1 {
            return None;
        }
        let near = Self::including(rows, rows.multipliers());
        (1.0..=MOST * count as f64).contains(&(near.0.len() as f64)).then_some(near)
    }

    /// The close rows, and those with a mark above zero.
    fn including(rows: &Local, mut marks: Vec<f64>) -> Self {
        let reach = REACH * rows.rule.margin;
        marks
            .iter_mut()
            .zip(rows.terms())
            .for_each(|(mark, term)| *mark += (term + reach).max(0.0));
        Self(vector::nonzero_rows(&marks, 1, &mut Vec::new()).to_vec())
    }

    fn pick(&self, all: &[f64]) -> Vec<f64> {
        self.0.iter().map(|&i| all[i]).collect()
    }

    /// Undoes [`Self::pick`], with zeros for the other rows.
    fn spread(&self, own: impl IntoIterator<Item = f64>, count: usize) -> Vec<f64> {
        let mut all = vec![0.0; count];
        self.0.iter().zip(own).for_each(|(&i, value)| all[i] = value);
        all
    }
}

impl Descent<'_> {
    /// Goes on from where `all` stands, to a solution on all its rows.
    pub fn finish_near(
        &mut self,
        all: &Local,
        mut near: Near,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let (task, whole, count) = (self.task, all.rows, all.rows.ids.len());
        let (mut terms, mut slopes): (Vec<f64>, _) = (all.terms().collect(), all.multipliers());
        let mut best = self.best.take();
        loop {
            let (ids, labels, weights) = whole.pick(&near.0);
            let shape = Shape { rows: ids.len(), ..whole.shape };
            let part = Rows { ids: &ids, labels: &labels, weights: &weights, shape, ..whole };
            let (own_terms, own_slopes) = (near.pick(&terms), near.pick(&slopes));
            let mut rows =
                Local::at_terms(part, task.rule, monitor.alarm, &own_terms, Some(&own_slopes));
            rows.terms_are_exact = false;
            let own = self.resume(&mut rows, monitor)?;
            let has_failed = !own.meets(&task.goal);
            slopes = near.spread(own.slopes.into_iter().flatten(), count);

            let mut rows = Local::new(whole, task.rule, monitor.alarm);
            rows.set_multipliers(&slopes);
            let solution =
                Solution::certify_early(&mut rows, task, own.theta.clone(), own.solver, monitor)?
                    .or_better(best);
            if has_failed || solution.meets(&task.goal) {
                return Ok(solution);
            }
            // The set only grows, so that it cannot cycle.
            near = Near::including(&rows, near.spread(std::iter::repeat(1.0), count));
            if near.0.len() == ids.len() {
                return Ok(solution);
            }
            (self.theta, terms, best) = (own.theta, rows.terms().collect(), Some(solution));
        }
    }
}
