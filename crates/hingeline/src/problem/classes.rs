//! Which classes take part in a fit, and how much each counts.

use serde::{Deserialize, Serialize};

use super::{Coding, TargetsBuf};
use crate::error::check_len;
use crate::linalg::zeros;
use crate::{ClassWeight, Data, Error, Multiclass, Result, Settings, Strength};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Classes {
    /// The classes that have weight. The solvers number them by their place here.
    pub present: Vec<usize>,
    /// For each of the caller's classes, its label for the solvers and the factor on its rows.
    rows: Vec<(u32, f64)>,
    /// The summed weight of each of the solvers' labels.
    pub totals: Vec<f64>,
    pub coding: Coding,
    /// N: the sum of row weight times class weight.
    pub total_weight: f64,
    /// The hard margin holds for every row alike, whatever its weight.
    unweighted: bool,
}

impl Classes {
    /// Each class's summed row weight.
    pub fn totals(data: &Data) -> Vec<f64> {
        let mut totals = vec![0.0; data.classes];
        data.rows().for_each(|row| totals[data.labels[row] as usize] += data.weight(row));
        totals
    }

    pub fn new(settings: &Settings, totals: &[f64]) -> Result<Self> {
        let count = totals.len();
        let factors = match &settings.class_weight {
            ClassWeight::Uniform => vec![1.0; count],
            ClassWeight::Given(factors) => factors.clone(),
            ClassWeight::Balanced => {
                let even = totals.iter().sum::<f64>()
                    / totals.iter().filter(|&&total| total > 0.0).count() as f64;
                totals.iter().map(|&total| if total > 0.0 { even / total } else { 0.0 }).collect()
            }
        };
        check_len("class weights", count, factors.len())?;
        let present: Vec<usize> = (0..count).filter(|&c| totals[c] * factors[c] > 0.0).collect();
        if present.len() < 2 {
            return Err(Error::TooFewClasses { found: present.len() });
        }
        let unweighted =
            settings.strength == Strength::Infinite && settings.loss != crate::Loss::Softmax;
        let coding = match settings.multiclass {
            _ if settings.scores_for(count) == 1 => Coding::binary(),
            Multiclass::OneVsRest => Coding::Signs {
                first: 0,
                factors: present
                    .iter()
                    .map(|&c| if unweighted { 1.0 } else { factors[c] })
                    .collect(),
            },
            _ => Coding::Joint { classes: present.len() },
        };
        // Against the rest, a class's factor counts only in its own score, and a class with no
        // score is still part of the rest.
        let against_rest = count > 2 && !coding.is_joint();
        let label = |c: usize| present.binary_search(&c).unwrap_or(present.len()) as u32;
        let rows: Vec<_> =
            (0..count).map(|c| (label(c), if against_rest { 1.0 } else { factors[c] })).collect();
        let mut by_label = vec![0.0; present.len() + 1];
        rows.iter()
            .zip(totals)
            .for_each(|(&(label, factor), total)| by_label[label as usize] += factor * total);
        by_label.pop_if(|rest| *rest == 0.0);
        let total_weight = totals.iter().zip(&factors).map(|(total, factor)| total * factor).sum();
        Ok(Self { present, rows, totals: by_label, coding, total_weight, unweighted })
    }

    /// The rows that have weight, with their labels and weights for the solvers.
    pub fn select(&self, data: &Data) -> (Vec<u32>, TargetsBuf) {
        let count = data.rows().len();
        let (mut ids, mut labels, mut weights) = (zeros(count), zeros(count), zeros(count));
        let mut kept = 0;
        for row in data.rows() {
            let (label, factor) = self.rows[data.labels[row] as usize];
            let weight = factor * data.weight(row);
            if weight > 0.0 {
                (ids[kept], labels[kept]) = (row as u32, label);
                weights[kept] = if self.unweighted { 1.0 } else { weight };
                kept += 1;
            }
        }
        ids.truncate(kept);
        labels.truncate(kept);
        weights.truncate(kept);
        (ids, TargetsBuf { labels, weights })
    }

    /// The model's score for each of the solvers' outputs.
    pub fn columns(&self) -> &[usize] {
        if self.coding.outputs() == 1 { &[0] } else { &self.present }
    }
}
