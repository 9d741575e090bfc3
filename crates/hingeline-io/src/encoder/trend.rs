//! Chooses what a date's trend counts from.
//!
//! Where other columns tell the same time, their weights and the trend's can be large and cancel.
//! Past the training range the trend stops and they go on, which would swing the score.

use super::Table;
use super::roles::Role;
use super::whole::{Chosen, Place, Whole};
use crate::column::Cell;
use crate::table::values::number;
use crate::tally::Tally;

const SAMPLE_ROWS: usize = 2000;
/// Fewer rows could be explained by chance.
const FEWEST_ROWS: usize = 50;
/// A date is told by other columns if they leave less than this share of its variance.
const UNEXPLAINED: f64 = 0.1;
/// How many other dates are tried, and how many other columns may add up.
const MOST_TERMS: usize = 8;

pub(super) enum Start {
    Own,
    /// An earlier column's date, as for a delivery after its order.
    After(usize),
    /// No trend: numbers or categories, such as a year and a month, carry it.
    Told,
}

/// Another column on the sampled rows.
enum Term {
    /// With a mean of 0 and a length of 1.
    Numbers(Vec<f64>),
    Groups(Vec<u32>, usize),
}

impl Table {
    /// A cell of a date column, in days since 1970.
    pub(super) fn days(&self, column: usize, cell: Cell<'_>) -> Option<f64> {
        match (&self.verdicts[column].role, cell) {
            (Role::Date { offset, .. }, Cell::Date(moment)) => Some(moment.days(*offset)),
            _ => None,
        }
    }

    pub(super) fn start_of_trend(&self, column: usize, chosen: &Chosen) -> Start {
        let days = |column, place| self.days(column, self.whole(column).at(place));
        let mut places = chosen.sample(SAMPLE_ROWS);
        places.retain(|&place| days(column, place).is_some());
        let own: Vec<f64> = places.iter().filter_map(|&place| days(column, place)).collect();
        let spread = variance(&own);
        let is_date = |&other: &usize| matches!(self.verdicts[other].role, Role::Date { .. });
        let gaps = (0..column).filter(is_date).take(MOST_TERMS).filter_map(|other| {
            let gap = |(&place, own): (&Place, &f64)| Some(own - days(other, place)?);
            let gaps: Vec<f64> = places.iter().zip(&own).filter_map(gap).collect();
            (2 * gaps.len() > own.len()).then(|| (other, variance(&gaps)))
        });
        match gaps.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((other, gap)) if gap < spread => Start::After(other),
            _ if own.len() >= FEWEST_ROWS
                && self.unexplained(own, &places) < UNEXPLAINED * spread =>
            {
                Start::Told
            }
            _ => Start::Own,
        }
    }

    /// The variance of `days` that is left after greedy regression on the other columns.
    fn unexplained(&self, days: Vec<f64>, places: &[Place]) -> f64 {
        let terms: Vec<Term> = (self.verdicts.iter().enumerate())
            .filter_map(|(column, verdict)| Term::new(self.whole(column), &verdict.role, places))
            .collect();
        let mut residual = centred(days);
        for _ in 0..MOST_TERMS {
            let rests = terms.iter().map(|term| term.removed_from(&residual));
            let best = rests.map(|rest| (variance(&rest), rest)).min_by(|a, b| a.0.total_cmp(&b.0));
            // Among many columns, some always explain a little.
            let Some((_, rest)) = best.filter(|best| best.0 < 0.6 * variance(&residual)) else {
                break;
            };
            residual = rest;
        }
        variance(&residual)
    }
}

impl Term {
    fn new(whole: Whole<'_>, role: &Role, places: &[Place]) -> Option<Self> {
        let cells = places.iter().map(|&place| whole.at(place));
        match role {
            Role::Number => {
                let numbers =
                    centred(cells.map(|cell| number(cell, None).unwrap_or(f64::NAN)).collect());
                let length = numbers.iter().map(|x| x * x).sum::<f64>().sqrt();
                length
                    .is_normal()
                    .then(|| Self::Numbers(numbers.iter().map(|x| x / length).collect()))
            }
            Role::Category { values, .. } if 10 * values.len() <= places.len() => {
                let mut tally = Tally::default();
                let groups = cells.map(|cell| tally.add(cell, 0)).collect();
                Some(Self::Groups(groups, tally.distinct.len()))
            }
            _ => None,
        }
    }

    fn removed_from(&self, residual: &[f64]) -> Vec<f64> {
        match self {
            Self::Numbers(unit) => {
                let slope: f64 = unit.iter().zip(residual).map(|(x, y)| x * y).sum();
                unit.iter().zip(residual).map(|(x, y)| y - slope * x).collect()
            }
            Self::Groups(groups, count) => {
                let mut sums = vec![(0.0, 0.0); *count];
                for (&group, y) in groups.iter().zip(residual) {
                    let (sum, rows) = &mut sums[group as usize];
                    (*sum, *rows) = (*sum + y, *rows + 1.0);
                }
                let mean = |group: &u32| sums[*group as usize].0 / sums[*group as usize].1;
                groups.iter().zip(residual).map(|(group, y)| y - mean(group)).collect()
            }
        }
    }
}

/// Without their mean. A missing one becomes 0.
fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let known = || values.iter().filter(|value| !value.is_nan());
    let mean = known().sum::<f64>() / known().count() as f64;
    values.iter_mut().for_each(|value| *value = if value.is_nan() { 0.0 } else { *value - mean });
    values
}

fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64
}
