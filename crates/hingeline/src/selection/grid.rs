//! The values of C to try.

use serde::{Deserialize, Serialize};

use crate::error::check_setting;
use crate::matrix::Moments;
use crate::{Data, Loss, Result, Settings};

/// The values of C on a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grid {
    /// This many, evenly spaced in the logarithm, from a nearly flat model to a nearly free one.
    FromData(usize),
    /// These, in any order.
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
            check_setting(
                values.iter().all(|c| c.is_finite()),
                "each C on a path",
                "must be finite",
            )?;
            return Ok(values.clone());
        }
        let (low, high) = decades(settings, data, l1_ratios);
        let share = |at: usize| if count == 1 { 0.5 } else { at as f64 / (count - 1) as f64 };
        let mut values: Vec<f64> =
            (0..count).map(|at| rounded(10f64.powf(low + share(at) * (high - low)))).collect();
        values.dedup();
        Ok(values)
    }
}

/// Three significant digits, so that the printed C is the one that was used.
fn rounded(c: f64) -> f64 {
    format!("{c:.2e}").parse().unwrap_or(c)
}

/// The powers of ten between which the penalty goes from ruling the fit to hardly mattering.
///
/// Multiplying the features by t does what multiplying C by t² does under L2, and by t under L1.
/// The scale is a median over columns, so that one column in large units does not set the range.
/// The top also frees the well-filled column in the smallest units, which may hold all the signal.
fn decades(settings: &Settings, data: &Data<'_>, l1_ratios: &[f64]) -> (f64, f64) {
    let moments = Moments::of(data);
    let (variances, mut densities) = (moments.variances(), vec![0.0; data.x.columns()]);
    for row in data.rows() {
        let share = data.weight(row) / moments.weight;
        data.x.for_each_in_row(row, |j, value| {
            densities[j] += if value == 0.0 { 0.0 } else { share }
        });
    }
    let varying = variances.iter().zip(&densities).filter(|(variance, _)| **variance > 0.0);
    let filled = varying.clone().filter(|(_, density)| **density > 0.1 && !settings.standardize);
    let least_variance = filled.map(|(variance, _)| *variance).fold(f64::INFINITY, f64::min);
    let (mut squares, densities): (Vec<f64>, Vec<f64>) = if settings.standardize {
        varying.map(|_| (1.0, 1.0)).unzip()
    } else {
        varying.map(|(variance, density)| (variance / density, density)).unzip()
    };
    let entry_square = match squares.len() {
        0 => 1.0,
        count => *squares.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    };
    let row_square = entry_square * densities.iter().sum::<f64>().max(1.0);

    let rows = data.rows().len().max(1) as f64;
    let mean_weight = moments.weight / rows;
    // The hinges reach zero loss at a finite C, where softmax only tends to it.
    let reach = if settings.loss == Loss::Softmax { 1e3 } else { 1e2 };
    let flat = (10.0 / rows).min(0.1);
    let (mut low, mut high) = (f64::MAX, f64::MIN);
    for &ratio in l1_ratios {
        let mix = |l2: f64, l1: f64| {
            ((1.0 - ratio) * l2 / row_square + ratio * l1 / entry_square.sqrt()) / mean_weight
        };
        low = low.min(mix(flat, flat));
        let usual = mix(reach, 10.0);
        let freeing = (1.0 - ratio) / least_variance + ratio / least_variance.sqrt();
        // A column that is constant but for rounding must not stretch the range without end.
        high = high.max((reach * freeing / moments.weight).max(usual).min(1e10 * usual));
    }
    let decade = |c: f64| c.log10().round().clamp(-30.0, 30.0);
    (decade(low), decade(high))
}
