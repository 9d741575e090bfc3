//! The first rows of a stream, kept until there are enough to choose the scales and the rate on.

use serde::{Deserialize, Serialize};

use crate::error::check_len;
use crate::{Data, Matrix, Result};

/// Fewer rows than this are too few to choose a rate by trials.
pub(super) const FEW_ROWS: usize = 32;
const ENOUGH_ROWS: usize = 256;
/// Long rows are enough from this many entries on, which bounds the copy.
const ENOUGH_ENTRIES: usize = 1 << 18;

/// Whether a choice made on this many rows and entries can stand for the rest of a stream.
pub(super) fn is_enough(rows: usize, entries: usize) -> bool {
    rows >= ENOUGH_ROWS || (rows >= FEW_ROWS && entries >= ENOUGH_ENTRIES)
}

/// A copy of some rows, dense or sparse as the first of them was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Opening {
    values: Vec<f64>,
    indices: Vec<u32>,
    /// Empty if the rows are dense.
    offsets: Vec<usize>,
    labels: Vec<u32>,
    weights: Vec<f64>,
}

impl Opening {
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn is_enough(&self) -> bool {
        is_enough(self.rows(), self.values.len())
    }

    pub fn extend(&mut self, data: &Data<'_>, rows: &[u32]) {
        if self.labels.is_empty() && data.x.is_sparse() {
            self.offsets = vec![0];
        }
        for row in rows.iter().map(|&row| row as usize) {
            if self.offsets.is_empty() {
                let first = self.values.len();
                self.values.resize(first + data.x.columns(), 0.0);
                data.x.for_each_in_row(row, |j, value| self.values[first + j] = value);
            } else {
                data.x.for_each_in_row(row, |j, value| {
                    self.indices.push(j as u32);
                    self.values.push(value);
                });
                self.offsets.push(self.values.len());
            }
            self.labels.push(data.labels[row]);
            self.weights.push(data.weight(row));
        }
    }

    pub fn data(&self, features: usize, classes: usize) -> Result<Data<'_>> {
        let x = if self.offsets.is_empty() {
            check_len("column indices", 0, self.indices.len())?;
            Matrix::dense(&self.values[..], self.rows(), features)?
        } else {
            Matrix::csr(&self.values[..], &self.indices, &self.offsets, features)?
        };
        Data::new(x, &self.labels, classes)?.with_weights(&self.weights)
    }
}
