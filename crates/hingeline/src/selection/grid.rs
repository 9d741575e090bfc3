//! The values of C to try.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::units::{Column, live_columns};
use crate::error::check_setting;
use crate::linalg::Moments;
use crate::{Data, Loss, Result, Settings, median};

/// The values of C on a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Grid {
    /// This many, from a nearly flat model to a nearly free one, evenly spaced in the logarithm over
    /// the stretches in which the model changes.
    FromData(usize),
    /// These, in any order. Infinity is [`crate::Strength::Infinite`].
    Given(Vec<f64>),
}

impl Grid {
    pub(super) fn values(
        &self,
        settings: &Settings,
        data: &Data<'_>,
        l1_ratios: &[f64],
    ) -> Result<Vec<f64>> {
        let count = match self {
            Self::FromData(count) => *count,
            Self::Given(values) => values.len(),
        };
        let reason = format_args!("must be from 1 to 10000, not {count}");
        check_setting((1..=10_000).contains(&count), "the number of values of C", reason)?;
        if let Self::Given(values) = self {
            return Ok(values.clone());
        }
        let decades = decades(settings, data, l1_ratios);
        let share = |at: usize| if count == 1 { 0.5 } else { at as f64 / (count - 1) as f64 };
        let value = |at: usize| {
            let place = share(at) * decades.len() as f64;
            let whole = (place as usize).min(decades.len() - 1);
            rounded(10f64.powf(f64::from(decades[whole]) + place - whole as f64))
        };
        let mut values: Vec<f64> = (0..count).map(value).collect();
        values.dedup();
        Ok(values)
    }
}

/// Three significant digits, so that the printed C is the one that was used.
fn rounded(c: f64) -> f64 {
    format!("{c:.2e}").parse().unwrap_or(c)
}

/// The decades in which the model changes with C, each as the power of ten at which it starts.
///
/// Multiplying the features by t does what multiplying C by t² does under L2, and by t under L1.
/// The main stretch follows the median column, so that one in large units does not set it. A
/// well-filled, informative column in small units adds the stretch in which it comes free.
fn decades(settings: &Settings, data: &Data<'_>, l1_ratios: &[f64]) -> Vec<i32> {
    let moments = Moments::of(data);
    let (columns, entry_square, row_entries) = if settings.standardize {
        (Vec::new(), 1.0, moments.squares.iter().filter(|&&sum| sum > 0.0).count() as f64)
    } else {
        let columns = live_columns(data, &moments);
        let median = median(columns.iter().map(Column::entry_square).collect());
        let entries = columns.iter().map(|column| column.density).sum();
        (columns, median.unwrap_or(1.0), entries)
    };
    let row_square = entry_square * row_entries.max(1.0);

    let rows = data.rows().len().max(1) as f64;
    let mean_weight = moments.weight / rows;
    // The hinges reach zero loss at a finite C, where softmax only tends to it.
    let reach = if settings.loss == Loss::Softmax { 1e3 } else { 1e2 };
    let flat = (10.0 / rows).min(0.1);
    let decade = |c: f64| c.log10().round().clamp(-30.0, 30.0) as i32;
    let mut decades = BTreeSet::new();
    for &ratio in l1_ratios {
        let mix = |l2: f64, l1: f64| {
            ((1.0 - ratio) * l2 / row_square + ratio * l1 / entry_square.sqrt()) / mean_weight
        };
        let (low, usual) = (mix(flat, flat), mix(reach, 10.0));
        decades.extend(decade(low).min(29)..decade(usual).max(decade(low) + 1).clamp(-29, 30));
        for column in columns.iter().filter(|column| column.informative && column.density > 0.1) {
            let freeing = (1.0 - ratio) / column.variance + ratio / column.variance.sqrt();
            let stirs = freeing / moments.weight;
            // Further out, the other columns' penalty would be lost in rounding.
            let free = (reach * stirs).min(1e10 * usual);
            decades.extend(decade(stirs.max(usual))..decade(free));
        }
    }
    decades.into_iter().collect()
}
