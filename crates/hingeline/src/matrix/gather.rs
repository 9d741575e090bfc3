//! Copies of chosen rows and columns.

use super::simd::Real;
use super::view::each_precision;
use super::{Features, Matrix, MatrixBuf, ValuesBuf, zeros};
use crate::threads;

/// The new position of a column that a copy leaves out.
const DROPPED: u32 = u32::MAX;

/// CSR arrays whose indices are known to be in order and in range.
struct Entries<V> {
    values: Vec<V>,
    indices: Vec<u32>,
    ends: Vec<usize>,
}

impl Matrix<'_> {
    /// Copies `rows` into a matrix of `columns` columns, in the same precision.
    ///
    /// `entry` gives each stored entry its new column, or one past the end to drop it, and its new value. It must
    /// keep the columns in order.
    pub(crate) fn gather(
        &self,
        rows: &[u32],
        (columns, sparse): (usize, bool),
        entry: impl Fn(usize, f64) -> (u32, f64) + Sync,
    ) -> MatrixBuf {
        each_precision!(self.values, like => match sparse {
            true => self.gather_sparse(like, rows, columns, &entry),
            false => self.gather_dense(like, rows, columns, &entry),
        })
    }

    /// Copies these columns, given in order, of `rows`.
    pub(crate) fn gather_columns(&self, rows: &[u32], columns: &[u32]) -> MatrixBuf {
        if !self.is_sparse() {
            return each_precision!(self.values, values => self.pick(values, rows, columns));
        }
        let mut places = vec![DROPPED; self.columns];
        (0..).zip(columns).for_each(|(place, &j)| places[j as usize] = place);
        self.gather(rows, (columns.len(), true), |j, value| (places[j], value))
    }

    fn pick<V: Real>(&self, values: &[V], rows: &[u32], columns: &[u32]) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let mut picked: Vec<V> = zeros(rows.len() * columns.len());
        for (&row, line) in rows.iter().zip(picked.chunks_mut(columns.len().max(1))) {
            let row = &values[self.span(row as usize)];
            line.iter_mut().zip(columns).for_each(|(to, &j)| *to = row[j as usize]);
        }
        MatrixBuf { rows: rows.len(), columns: columns.len(), values: picked.into(), pattern: None }
    }

    fn gather_dense<V: Real>(
        &self,
        _like: &[V],
        rows: &[u32],
        columns: usize,
        entry: &(impl Fn(usize, f64) -> (u32, f64) + Sync),
    ) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let mut values: Vec<V> = zeros(rows.len() * columns);
        let share = rows.len().div_ceil(threads::shares(self.stored())).max(1);
        let parts = rows.chunks(share).zip(values.chunks_mut(share * columns.max(1)));
        threads::map(parts.collect(), |(rows, values)| {
            for (&row, line) in rows.iter().zip(values.chunks_mut(columns)) {
                self.for_each_in_row(row as usize, |j, x| {
                    let (j, x) = entry(j, x);
                    if let Some(slot) = line.get_mut(j as usize) {
                        *slot = V::narrow(x);
                    }
                });
            }
        });
        MatrixBuf { rows: rows.len(), columns, values: values.into(), pattern: None }
    }

    fn gather_sparse<V: Real>(
        &self,
        _like: &[V],
        rows: &[u32],
        columns: usize,
        entry: &(impl Fn(usize, f64) -> (u32, f64) + Sync),
    ) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let parts = threads::map(threads::split(rows.len(), self.stored()), |part| {
            let rows = &rows[part];
            // Room for every entry; the pages that are never written cost nothing.
            let room: usize =
                rows.iter().map(|&row| self.span(row as usize).len().min(columns)).sum();
            let (mut values, mut indices) = (zeros::<V>(room + 1), zeros::<u32>(room + 1));
            let mut kept = 0;
            let ends = rows.iter().map(|&row| {
                // Write every entry and count only the wanted ones: a branch would be mispredicted.
                let mut next = kept;
                self.for_each_in_row(row as usize, |j, x| {
                    let (j, x) = entry(j, x);
                    (indices[next], values[next]) = (j, V::narrow(x));
                    next += usize::from(((j as usize) < columns) & (x != 0.0));
                });
                kept = next;
                kept
            });
            let ends = ends.collect();
            values.truncate(kept);
            indices.truncate(kept);
            Entries { values, indices, ends }
        });
        let stored = parts.iter().map(|part| part.values.len()).sum();
        let (mut values, mut indices, mut offsets) = (zeros(stored), zeros(stored), vec![0]);
        for part in parts {
            let start = offsets[offsets.len() - 1];
            values[start..][..part.values.len()].copy_from_slice(&part.values);
            indices[start..][..part.values.len()].copy_from_slice(&part.indices);
            offsets.extend(part.ends.iter().map(|end| start + end));
        }
        MatrixBuf {
            rows: rows.len(),
            columns,
            values: values.into(),
            pattern: Some((offsets, indices)),
        }
    }

    /// The bytes that its entries take.
    pub(crate) fn bytes(&self) -> usize {
        let value = each_precision!(self.values, values => size_of_val(values));
        value + self.pattern.map_or(0, |pattern| size_of_val(pattern.indices))
    }
}

impl Features<'_> {
    /// The transpose of these rows, as CSR: each of its rows is a column, indexed by place in `rows`.
    /// Centred values are rounded to the matrix's precision.
    pub fn transposed(&self, rows: &[u32]) -> MatrixBuf {
        each_precision!(self.x.values, like => self.transposed_as(like, rows))
    }

    fn transposed_as<V: Real>(&self, _like: &[V], rows: &[u32]) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let mut offsets = vec![0; self.width() + 2];
        for &row in rows {
            self.for_each_in_row(row, |j, _| offsets[j + 2] += 1);
        }
        (2..offsets.len()).for_each(|j| offsets[j] += offsets[j - 1]);
        let stored = offsets[self.width() + 1];
        let (mut values, mut indices) = (zeros::<V>(stored), zeros::<u32>(stored));
        for (i, &row) in rows.iter().enumerate() {
            self.for_each_in_row(row, |j, x| {
                (indices[offsets[j + 1]], values[offsets[j + 1]]) = (i as u32, V::narrow(x));
                offsets[j + 1] += 1;
            });
        }
        offsets.pop();
        let pattern = Some((offsets, indices));
        MatrixBuf { rows: self.width(), columns: rows.len(), values: values.into(), pattern }
    }
}
