//! The units of the columns, as far as they decide which values of C are worth trying.

use std::collections::BTreeMap;

use crate::Data;
use crate::linalg::Moments;

/// A column that varies.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub variance: f64,
    /// The share of the rows in which it is not zero.
    pub density: f64,
    /// Whether the columns of about its size tell the classes apart better than chance would.
    pub informative: bool,
    /// The likelihood ratio for its mean differing between the classes: χ² if it does not.
    evidence: f64,
}

impl Column {
    /// The typical square of an entry that is not zero.
    pub fn entry_square(&self) -> f64 {
        self.variance / self.density
    }

    /// The power of ten of its entries.
    fn band(&self) -> i32 {
        (0.5 * self.entry_square().log10()).round() as i32
    }
}

/// The columns that vary, without the dead ones: those that are far smaller than any informative one.
pub(super) fn live_columns(data: &Data<'_>, moments: &Moments) -> Vec<Column> {
    let k = data.classes;
    let (mut totals, mut squared_weight) = (vec![0.0; k], 0.0);
    let (mut densities, mut sums) = (vec![0.0; data.x.columns()], vec![0.0; data.x.columns() * k]);
    for row in data.rows().filter(|&row| data.weight(row) > 0.0) {
        let (share, class) = (data.weight(row) / moments.weight, data.labels[row] as usize);
        totals[class] += share;
        squared_weight += share * share;
        data.x.for_each_in_row(row, |j, value| {
            densities[j] += if value == 0.0 { 0.0 } else { share };
            sums[j * k + class] += share * value;
        });
    }
    let column = |(j, variance): (usize, f64)| {
        let classes = sums[j * k..][..k].iter().zip(&totals).filter(|(_, total)| **total > 0.0);
        let between: f64 =
            classes.map(|(sum, total)| total * (sum / total - moments.mean[j]).powi(2)).sum();
        let evidence = -(1.0 - between / variance).max(f64::EPSILON).ln() / squared_weight;
        Column { variance, density: densities[j], informative: false, evidence }
    };
    let varying = moments.variances().into_iter().enumerate().filter(|column| column.1 > 0.0);
    let mut columns: Vec<Column> = varying.map(column).collect();

    let freedom = (totals.iter().filter(|&&total| total > 0.0).count().max(2) - 1) as f64;
    let mut bands = BTreeMap::<i32, Vec<f64>>::new();
    columns.iter().for_each(|column| bands.entry(column.band()).or_default().push(column.evidence));
    bands.retain(|_, evidence| beats_chance(evidence, freedom));
    columns.iter_mut().for_each(|column| column.informative = bands.contains_key(&column.band()));
    if let Some((smallest, _)) = bands.first_key_value() {
        columns.retain(|column| column.band() >= smallest - 1);
    }
    columns
}

/// Whether the largest of these χ² statistics, or their sum, is one that noise seldom gives.
fn beats_chance(statistics: &[f64], freedom: f64) -> bool {
    // The cube root of χ² is nearly normal (Wilson and Hilferty, 1931).
    let deviations = |statistic: f64, freedom: f64| {
        let variance = 2.0 / (9.0 * freedom);
        ((statistic / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
    };
    let count = statistics.len() as f64;
    let largest = statistics.iter().copied().fold(0.0, f64::max);
    deviations(largest, freedom) > (2.0 * (20.0 * count).ln()).sqrt()
        || deviations(statistics.iter().sum(), count * freedom) > 3.0
}
