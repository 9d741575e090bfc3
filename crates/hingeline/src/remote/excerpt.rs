//! Rows sent to the driver.

use serde::{Deserialize, Serialize};

use super::protocol::damaged;
use crate::backend::Rows;
use crate::linalg::{Features, Precision, Reader, Weights, zeros};
use crate::problem::{Datafit, Targets, TargetsBuf};
use crate::{Matrix, MatrixBuf, Result, ValuesBuf};

/// Some rows of one block, in the block's own storage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Excerpt {
    values: ValuesBuf,
    pattern: Option<(Vec<u32>, Vec<usize>)>,
    /// What is still to be subtracted from each row.
    centre: Vec<f64>,
    targets: TargetsBuf,
}

impl Excerpt {
    pub fn of(rows: &Rows, places: &[u32]) -> Self {
        let ids: Vec<u32> = places.iter().map(|&i| rows.ids[i as usize]).collect();
        Self::copy((rows.features.x, &ids), rows.features.centre(), rows.targets, places)
    }

    /// Just these of its rows.
    pub fn part(&self, places: &[u32], columns: usize) -> Result<Self> {
        Ok(Self::copy((self.matrix(columns)?, places), &self.centre, self.targets.view(), places))
    }

    fn copy((x, ids): (Matrix, &[u32]), centre: &[f64], targets: Targets, places: &[u32]) -> Self {
        let (values, pattern) =
            x.gather(ids, (x.columns(), x.is_sparse()), |j, value| (j as u32, value)).into_parts();
        let targets = targets.pick(places.iter().map(|&i| i as usize));
        Self { values, pattern, centre: centre.to_vec(), targets }
    }

    /// One row that stands for many, given their weighted sum and then their weight.
    pub fn mean(label: u32, sum: &[f64]) -> Option<Self> {
        let (&weight, sum) = sum.split_last().filter(|(weight, _)| **weight > 0.0)?;
        let values = ValuesBuf::F64(sum.iter().map(|sum| sum / weight).collect());
        Some(Self {
            values,
            pattern: None,
            centre: Vec::new(),
            targets: TargetsBuf { labels: vec![label], weights: vec![weight] },
        })
    }

    fn matrix(&self, columns: usize) -> Result<Matrix<'_>> {
        let rows = self.len();
        let x = match &self.pattern {
            Some((indices, offsets)) => Matrix::csr(self.values.view(), indices, offsets, columns)?,
            None => Matrix::dense(self.values.view(), rows, columns)?,
        };
        let is_whole = x.rows() == rows && self.targets.weights.len() == rows;
        if is_whole { Ok(x) } else { Err(damaged("a number of rows")) }
    }

    pub fn len(&self) -> usize {
        self.targets.labels.len()
    }
}

/// Excerpts joined into one f64 matrix, measured from the fit's origin.
pub(super) struct Gathered {
    pub x: MatrixBuf,
    pub targets: TargetsBuf,
}

impl Gathered {
    pub fn new(excerpts: &[&Excerpt], columns: usize) -> Result<Self> {
        let sparse = excerpts.iter().any(|excerpt| excerpt.pattern.is_some());
        let count = excerpts.iter().map(|excerpt| excerpt.targets.labels.len()).sum();
        let (mut labels, mut weights, mut indices, mut offsets) =
            (Vec::new(), Vec::new(), Vec::new(), vec![0]);
        let mut values: Vec<f64> = zeros(if sparse { 0 } else { count * columns });
        for excerpt in excerpts {
            let x = excerpt.matrix(columns)?;
            for row in 0..x.rows() {
                let start = (labels.len() + row) * columns;
                if sparse {
                    x.for_each_in_row(row, |j, value| {
                        let value = value - excerpt.centre.get(j).unwrap_or(&0.0);
                        if value != 0.0 {
                            values.push(value);
                            indices.push(j as u32);
                        }
                    });
                } else {
                    let line = &mut values[start..][..columns];
                    x.for_each_in_row(row, |j, value| line[j] = value);
                    line.iter_mut().zip(&excerpt.centre).for_each(|(x, centre)| *x -= centre);
                }
                offsets.push(indices.len());
            }
            labels.extend(&excerpt.targets.labels);
            weights.extend(&excerpt.targets.weights);
        }
        let x = if sparse {
            MatrixBuf::csr(values, indices, offsets, columns)
        } else {
            MatrixBuf::dense(values, count, columns)
        };
        Ok(Self { x: x?, targets: TargetsBuf { labels, weights } })
    }

    /// Each row's term at θ, for a datafit with one score.
    pub fn terms(&self, constant: f64, datafit: &Datafit, theta: &[f64]) -> Vec<f64> {
        let (features, count) = (Features::new(self.x.view(), constant), self.targets.labels.len());
        let (mut scores, mut terms) = (vec![0.0; count], vec![0.0; count]);
        let weights = Weights::new(&features, theta, 1, Precision::Double);
        let ids: Vec<u32> = (0..count as u32).collect();
        Reader::new(&features, 1, Precision::Double).scores(&ids, &weights, &mut scores);
        datafit.coding.to_terms(&self.targets.labels, &scores, datafit.margin, &mut terms);
        terms
    }
}
