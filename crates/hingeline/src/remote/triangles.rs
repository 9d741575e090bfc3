//! Gram matrices on their way to the driver: just their lower halves, in their own precision.

use serde::{Deserialize, Serialize};

use super::protocol::damaged;
use crate::linalg::{Precision, zeros};
use crate::{Result, ValuesBuf};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Triangles(ValuesBuf);

impl Triangles {
    /// Takes square matrices, one after another and each by column.
    pub fn pack(squares: &[f64], width: usize, precision: Precision) -> Self {
        let columns = squares.chunks(width).enumerate().map(|(j, column)| &column[j % width..]);
        Self(match precision {
            Precision::Single => joined(columns, |value| value as f32).into(),
            Precision::Double => joined(columns, |value| value).into(),
        })
    }

    pub fn unpack(&self, width: usize) -> Result<Vec<f64>> {
        match &self.0 {
            ValuesBuf::F32(values) => squares(values, width),
            ValuesBuf::F64(values) => squares(values, width),
        }
    }

    /// Returns nothing if they differ in precision or size, as only a damaged one can.
    pub fn merge(mut self, other: Self) -> Option<Self> {
        match (&mut self.0, other.0) {
            (ValuesBuf::F32(sums), ValuesBuf::F32(more)) if sums.len() == more.len() => {
                sums.iter_mut().zip(more).for_each(|(a, b)| *a += b)
            }
            (ValuesBuf::F64(sums), ValuesBuf::F64(more)) if sums.len() == more.len() => {
                sums.iter_mut().zip(more).for_each(|(a, b)| *a += b)
            }
            _ => return None,
        }
        Some(self)
    }
}

fn joined<'a, T>(
    columns: impl Iterator<Item = &'a [f64]> + Clone,
    convert: impl Fn(f64) -> T,
) -> Vec<T> {
    let mut values = Vec::with_capacity(columns.clone().map(<[f64]>::len).sum());
    columns.for_each(|column| values.extend(column.iter().map(|&value| convert(value))));
    values
}

fn squares<T: Copy + Into<f64>>(mut values: &[T], width: usize) -> Result<Vec<f64>> {
    if !values.len().is_multiple_of(width * (width + 1) / 2) {
        return Err(damaged("the size of a matrix"));
    }
    let mut squares: Vec<f64> = zeros(2 * values.len() / (width + 1) * width);
    for (j, column) in squares.chunks_mut(width).enumerate() {
        let lower;
        (lower, values) = values.split_at(width - j % width);
        column[j % width..].iter_mut().zip(lower).for_each(|(to, &value)| *to = value.into());
    }
    Ok(squares)
}
