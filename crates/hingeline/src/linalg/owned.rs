//! A matrix that owns its numbers.

use super::simd::Real;
use super::view::{Pattern, check_offsets, each_precision, increasing};
use super::{Matrix, Values};
use crate::Result;

/// Owned numbers of either precision.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ValuesBuf {
    /// Single precision.
    F32(#[serde(with = "as_bytes")] Vec<f32>),
    /// Double precision.
    F64(#[serde(with = "as_bytes")] Vec<f64>),
}

/// Numbers as one run of bytes, which is many times faster than one number after another.
mod as_bytes {
    use bytemuck::Pod;
    use serde::{Deserializer, Serializer};

    pub fn serialize<T: Pod, S: Serializer>(values: &[T], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytemuck::cast_slice(values))
    }

    pub fn deserialize<'a, T: Pod, D: Deserializer<'a>>(from: D) -> Result<Vec<T>, D::Error> {
        let bytes: std::borrow::Cow<[u8]> = serde_bytes::deserialize(from)?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

impl ValuesBuf {
    /// Borrows the numbers.
    pub fn view(&self) -> Values<'_> {
        match self {
            Self::F32(values) => Values::F32(values),
            Self::F64(values) => Values::F64(values),
        }
    }

    /// The same numbers as f32 if that changes none of them.
    #[must_use]
    pub fn narrowed(self) -> Self {
        match self {
            Self::F64(values) if values.iter().all(|&value| f64::from(value as f32) == value) => {
                Self::F32(values.iter().map(|&value| value as f32).collect())
            }
            unchanged => unchanged,
        }
    }
}

impl From<Vec<f32>> for ValuesBuf {
    fn from(values: Vec<f32>) -> Self {
        Self::F32(values)
    }
}

impl From<Vec<f64>> for ValuesBuf {
    fn from(values: Vec<f64>) -> Self {
        Self::F64(values)
    }
}

type IndicesAndOffsets = (Vec<u32>, Vec<usize>);

/// An owned matrix, checked once and then viewed for free.
#[derive(Clone, Debug, PartialEq)]
pub struct MatrixBuf {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) values: ValuesBuf,
    pub(super) pattern: Option<(Vec<usize>, Vec<u32>)>,
}

impl MatrixBuf {
    /// Takes `rows` rows of `columns` numbers, one row after another.
    pub fn dense(values: impl Into<ValuesBuf>, rows: usize, columns: usize) -> Result<Self> {
        let values = values.into();
        Matrix::dense(values.view(), rows, columns)?;
        Ok(Self { rows, columns, values, pattern: None })
    }

    /// Takes CSR arrays. Each row's indices are sorted, and entries that share one are added.
    pub fn csr(
        values: impl Into<ValuesBuf>,
        mut indices: Vec<u32>,
        mut offsets: Vec<usize>,
        columns: usize,
    ) -> Result<Self> {
        let mut values = values.into();
        if Matrix::csr(values.view(), &indices, &offsets, columns).is_err() {
            check_offsets(&offsets, indices.len(), each_precision!(values.view(), v => v.len()))?;
            match &mut values {
                ValuesBuf::F32(values) => tidy(values, &mut indices, &mut offsets),
                ValuesBuf::F64(values) => tidy(values, &mut indices, &mut offsets),
            }
            Matrix::csr(values.view(), &indices, &offsets, columns)?;
        }
        Ok(Self { rows: offsets.len() - 1, columns, values, pattern: Some((offsets, indices)) })
    }

    /// Borrows the matrix.
    pub fn view(&self) -> Matrix<'_> {
        let pattern = self.pattern.as_ref().map(|(offsets, indices)| Pattern { offsets, indices });
        Matrix { rows: self.rows, columns: self.columns, values: self.values.view(), pattern }
    }

    /// A sparse matrix in f64, with its column's offset subtracted from each stored entry.
    pub(crate) fn less(self, offsets: &[f64]) -> Self {
        let indices = self.pattern.iter().flat_map(|pattern| &pattern.1);
        let values: Vec<f64> = each_precision!(self.values.view(), values => {
            values.iter().zip(indices).map(|(x, &j)| x.widen() - offsets[j as usize]).collect()
        });
        Self { values: values.into(), ..self }
    }

    /// Gives up the values and, if sparse, the column indices and row offsets.
    pub fn into_parts(self) -> (ValuesBuf, Option<IndicesAndOffsets>) {
        (self.values, self.pattern.map(|(offsets, indices)| (indices, offsets)))
    }
}

fn tidy<T: Copy + std::ops::AddAssign>(
    values: &mut Vec<T>,
    indices: &mut Vec<u32>,
    offsets: &mut [usize],
) {
    let mut entries: Vec<(u32, T)> = Vec::new();
    let (mut start, mut kept) = (std::mem::take(&mut offsets[0]), 0);
    for end in &mut offsets[1..] {
        entries.clear();
        entries.extend((start..*end).map(|at| (indices[at], values[at])));
        if !increasing(&indices[start..*end]) {
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by(|later, first| {
                let repeated = later.0 == first.0;
                if repeated {
                    first.1 += later.1;
                }
                repeated
            });
        }
        for &(index, value) in &entries {
            (indices[kept], values[kept]) = (index, value);
            kept += 1;
        }
        start = std::mem::replace(end, kept);
    }
    values.truncate(kept);
    indices.truncate(kept);
}
