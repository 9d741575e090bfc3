//! A borrowed matrix.

use std::ops::Range;

use crate::error::{check_len, check_limit};
use crate::{Error, Result, limits, threads};

/// Borrowed numbers of either precision.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

/// Evaluates one expression for whichever slice `values` holds.
macro_rules! each_precision {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::Values::F32($slice) => $body,
            $crate::Values::F64($slice) => $body,
        }
    };
}
pub(crate) use each_precision;

impl<'a> From<&'a [f32]> for Values<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::F32(values)
    }
}

impl<'a> From<&'a [f64]> for Values<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::F64(values)
    }
}

/// Where a CSR matrix's entries are. The kernels rely on each row's indices increasing, and being
/// below the width.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern<'a> {
    pub offsets: &'a [usize],
    pub indices: &'a [u32],
}

impl Pattern<'_> {
    #[inline(always)]
    pub fn span(&self, row: u32) -> Range<usize> {
        self.offsets[row as usize]..self.offsets[row as usize + 1]
    }
}

/// A borrowed matrix, dense in row order or CSR. Copying it copies no data.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) values: Values<'a>,
    pub(super) pattern: Option<Pattern<'a>>,
}

impl<'a> Matrix<'a> {
    /// Views `values` as `rows` rows of `columns` numbers, one row after another.
    pub fn dense(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Self> {
        let matrix = Self::sized(values.into(), rows, columns, None)?;
        check_len("values", rows.saturating_mul(columns), matrix.stored())?;
        Ok(matrix)
    }

    /// Views CSR arrays: row i has the entries `offsets[i]..offsets[i + 1]`.
    ///
    /// A row's indices must increase. [`MatrixBuf::csr`](super::MatrixBuf::csr) takes any order.
    /// Inside [`with_threads`](crate::with_threads), they are checked on all of its threads.
    pub fn csr(
        values: impl Into<Values<'a>>,
        indices: &'a [u32],
        offsets: &'a [usize],
        columns: usize,
    ) -> Result<Self> {
        let rows = offsets.len().saturating_sub(1);
        let matrix = Self::sized(values.into(), rows, columns, Some(Pattern { offsets, indices }))?;
        check_offsets(offsets, indices.len(), each_precision!(matrix.values, v => v.len()))?;
        const BLOCK: usize = 64;
        let check = |row: usize| {
            let indices = &indices[offsets[row]..offsets[row + 1]];
            let reason = match indices.last() {
                _ if !increasing(indices) => "has unsorted or repeated indices",
                Some(&last) if last as usize >= columns => "has an index past the last column",
                _ => return None,
            };
            Some(Error::SparseRow { row, reason })
        };
        let faults = threads::map(threads::split(rows, indices.len() / 8), |part| {
            let mut blocks = part.clone().step_by(BLOCK).map(|row| row..part.end.min(row + BLOCK));
            let is_faulty =
                |rows: &Range<usize>| !are_tidy(&offsets[rows.start..=rows.end], indices, columns);
            blocks.find(is_faulty)?.find_map(check)
        });
        faults.into_iter().flatten().next().map_or(Ok(matrix), Err)
    }

    fn sized(
        values: Values<'a>,
        rows: usize,
        columns: usize,
        pattern: Option<Pattern<'a>>,
    ) -> Result<Self> {
        check_limit("rows", rows, limits::ROWS)?;
        check_limit("features", columns, limits::FEATURES)?;
        Ok(Self { rows, columns, values, pattern })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether it is stored as CSR.
    pub fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether its numbers are f32.
    pub(crate) fn is_single(&self) -> bool {
        matches!(self.values, Values::F32(_))
    }

    /// The number of stored entries.
    pub fn stored(&self) -> usize {
        match self.pattern {
            Some(pattern) => pattern.offsets[self.rows] - pattern.offsets[0],
            None => each_precision!(self.values, values => values.len()),
        }
    }

    /// Calls `visit` with the column and value of each stored entry of a row, from left to right.
    #[inline]
    pub fn for_each_in_row(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let span = self.span(row);
        each_precision!(self.values, values => match self.pattern {
            Some(pattern) => {
                let entries = pattern.indices[span.clone()].iter().zip(&values[span]);
                entries.for_each(|(&column, &value)| visit(column as usize, wide(value)));
            }
            None => values[span].iter().enumerate().for_each(|(j, &value)| visit(j, wide(value))),
        })
    }

    /// A row's values and its columns, as they are stored.
    #[inline]
    pub(crate) fn row_bytes(&self, row: u32) -> (&'a [u8], &'a [u32]) {
        let span = self.span(row as usize);
        let indices = self.pattern.map_or(&[][..], |pattern| &pattern.indices[span.clone()]);
        (each_precision!(self.values, values => bytemuck::cast_slice(&values[span])), indices)
    }

    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        match self.pattern {
            Some(pattern) => pattern.offsets[row]..pattern.offsets[row + 1],
            None => row * self.columns..(row + 1) * self.columns,
        }
    }
}

#[inline(always)]
fn wide(value: impl Into<f64>) -> f64 {
    value.into()
}

/// Written without an early exit, so that it compiles to vector comparisons.
#[inline(always)]
pub(super) fn increasing(indices: &[u32]) -> bool {
    let next = indices.get(1..).unwrap_or_default();
    indices.iter().zip(next).fold(0, |faults, (a, b)| faults | u32::from(a >= b)) == 0
}

/// Whether each of these rows has increasing indices below `columns`. It counts the falls in one
/// long loop, and allows those from one row to the next.
fn are_tidy(offsets: &[usize], indices: &[u32], columns: usize) -> bool {
    let all = &indices[offsets[0]..offsets[offsets.len() - 1]];
    let mut falls = 0;
    super::vectorized(
        #[inline(always)]
        || {
            for (a, b) in all.chunks(4096).zip(all.get(1..).unwrap_or_default().chunks(4096)) {
                falls +=
                    a.iter().zip(b).fold(0, |falls, (a, b)| falls + u32::from(a >= b)) as usize;
            }
        },
    );
    let (mut allowed, mut in_range) = (0, true);
    for row in offsets.windows(2).filter(|row| row[0] < row[1]) {
        in_range &= (indices[row[1] - 1] as usize) < columns;
        allowed += usize::from(row[0] > offsets[0] && indices[row[0] - 1] >= indices[row[0]]);
    }
    in_range && falls == allowed
}

pub(super) fn check_offsets(offsets: &[usize], indices: usize, values: usize) -> Result<()> {
    check_len("column indices", values, indices)?;
    let Some(&end) = offsets.last() else {
        return Err(Error::Shape { what: "or more row offsets", expected: 1, found: 0 });
    };
    check_len("stored entries", end, values)?;
    match offsets.windows(2).position(|span| span[0] > span[1]) {
        Some(row) => Err(Error::SparseRow { row, reason: "ends before it starts" }),
        None => Ok(()),
    }
}
