//! Rows sent to the driver.

use serde::{Deserialize, Serialize};

use crate::matrix::zeros;
use crate::sweep::Rows;
use crate::{Matrix, MatrixBuf, Result, ValuesBuf};

/// Some rows of one block, in the block's own storage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Excerpt {
    values: ValuesBuf,
    pattern: Option<(Vec<u32>, Vec<usize>)>,
    /// What is still to be subtracted from each row.
    centre: Vec<f64>,
    labels: Vec<u32>,
    weights: Vec<f64>,
}

impl Excerpt {
    pub fn of(rows: &Rows, places: &[usize]) -> Self {
        let (x, ids) = (rows.features.x, places.iter().map(|&i| rows.ids[i]).collect::<Vec<_>>());
        let (values, pattern) =
            x.gather(&ids, (x.columns(), x.is_sparse()), |j, value| (j as u32, value)).into_parts();
        let (labels, weights) = places.iter().map(|&i| (rows.labels[i], rows.weights[i])).unzip();
        Self { values, pattern, centre: rows.features.centre().to_vec(), labels, weights }
    }

    /// One row that stands for many, given their weighted sum and then their weight.
    pub fn mean(label: u32, sum: &[f64]) -> Option<Self> {
        let (&weight, sum) = sum.split_last().filter(|(weight, _)| **weight > 0.0)?;
        let values = ValuesBuf::F64(sum.iter().map(|sum| sum / weight).collect());
        Some(Self {
            values,
            pattern: None,
            centre: Vec::new(),
            labels: vec![label],
            weights: vec![weight],
        })
    }

    fn matrix(&self, columns: usize) -> Result<Matrix<'_>> {
        match &self.pattern {
            Some((indices, offsets)) => Matrix::csr(self.values.view(), indices, offsets, columns),
            None => Matrix::dense(self.values.view(), self.labels.len(), columns),
        }
    }
}

/// Excerpts joined into one f64 matrix, measured from the fit's origin.
pub(super) struct Gathered {
    pub x: MatrixBuf,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
}

impl Gathered {
    pub fn new(excerpts: Vec<Excerpt>, columns: usize) -> Result<Self> {
        let sparse = excerpts.iter().any(|excerpt| excerpt.pattern.is_some());
        let count = excerpts.iter().map(|excerpt| excerpt.labels.len()).sum();
        let (mut labels, mut weights, mut indices, mut offsets) =
            (Vec::new(), Vec::new(), Vec::new(), vec![0]);
        let mut values: Vec<f64> = zeros(if sparse { 0 } else { count * columns });
        for excerpt in excerpts {
            let x = excerpt.matrix(columns)?;
            for row in 0..x.rows() {
                let start = (labels.len() + row) * columns;
                x.for_each_in_row(row, |j, value| {
                    let value = value - excerpt.centre.get(j).unwrap_or(&0.0);
                    if !sparse {
                        values[start + j] = value;
                    } else if value != 0.0 {
                        values.push(value);
                        indices.push(j as u32);
                    }
                });
                offsets.push(indices.len());
            }
            labels.extend(excerpt.labels);
            weights.extend(excerpt.weights);
        }
        let x = if sparse {
            MatrixBuf::csr(values, indices, offsets, columns)
        } else {
            MatrixBuf::dense(values, count, columns)
        };
        Ok(Self { x: x?, labels, weights })
    }
}
