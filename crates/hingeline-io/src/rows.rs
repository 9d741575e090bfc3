//! Sparse rows as a parser makes them, and the matrix that they add up to.

use std::io;

use hingeline::{Matrix, MatrixBuf, ValuesBuf};

use crate::Result;

/// A few rows in CSR form.
pub(crate) struct Rows {
    pub values: Vec<f64>,
    pub indices: Vec<u32>,
    pub offsets: Vec<usize>,
}

impl Default for Rows {
    fn default() -> Self {
        Self { values: Vec::new(), indices: Vec::new(), offsets: vec![0] }
    }
}

impl Rows {
    pub fn clear(&mut self) {
        self.values.clear();
        self.indices.clear();
        self.offsets.truncate(1);
    }

    #[inline]
    pub fn push(&mut self, index: u32, value: f64) {
        self.indices.push(index);
        self.values.push(value);
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.offsets.push(self.indices.len());
    }

    /// Adds entries to the rows, each as its row, its index and its value.
    pub fn insert(&mut self, mut entries: Vec<(u32, u32, f64)>) {
        if entries.is_empty() {
            return;
        }
        for (row, &[start, end]) in (0..).zip(self.offsets.array_windows()) {
            entries.extend((start..end).map(|at| (row, self.indices[at], self.values[at])));
        }
        entries.sort_unstable_by_key(|entry| (entry.0, entry.1));
        (self.indices, self.values) = entries.iter().map(|entry| (entry.1, entry.2)).unzip();
        for (row, offset) in (0..).zip(&mut self.offsets) {
            *offset = entries.partition_point(|entry| entry.0 < row);
        }
    }

    pub fn view(&self, columns: usize) -> Result<Matrix<'_>> {
        Ok(Matrix::csr(self.values.as_slice(), &self.indices, &self.offsets, columns)?)
    }
}

/// Collects [`Rows`] into one matrix, in f32 for as long as that changes no number.
pub(crate) struct Assembler {
    values: ValuesBuf,
    pub indices: Vec<u32>,
    offsets: Vec<usize>,
    /// How many times the first rows the whole is expected to be.
    expected_growth: f64,
}

impl Assembler {
    pub fn new(narrow: bool) -> Self {
        let values = if narrow { ValuesBuf::F32(Vec::new()) } else { ValuesBuf::F64(Vec::new()) };
        Self { values, indices: Vec::new(), offsets: vec![0], expected_growth: 1.0 }
    }

    /// Says that the next rows are about one part in `parts` of the whole.
    pub fn expect(&mut self, parts: f64) {
        self.expected_growth = parts * 1.2;
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn append(&mut self, rows: &Rows) -> Result<()> {
        let added = rows.values.len();
        let expected = (added as f64 * std::mem::take(&mut self.expected_growth)) as usize;
        let lossless = |all, &value: &f64| all & (f64::from(value as f32) == value);
        if let ValuesBuf::F32(narrow) = &self.values
            && !rows.values.iter().fold(true, lossless)
        {
            let mut wide = Vec::new();
            reserve(&mut wide, narrow.len(), narrow.capacity())?;
            wide.extend(narrow.iter().map(|&value| f64::from(value)));
            self.values = ValuesBuf::F64(wide);
        }
        match &mut self.values {
            ValuesBuf::F32(values) => {
                reserve(values, added, expected)?;
                values.extend(rows.values.iter().map(|&value| value as f32));
            }
            ValuesBuf::F64(values) => {
                reserve(values, added, expected)?;
                values.extend(&rows.values);
            }
        }
        let start = self.indices.len();
        reserve(&mut self.indices, added, expected)?;
        self.indices.extend(&rows.indices);
        reserve(&mut self.offsets, rows.offsets.len(), 0)?;
        self.offsets.extend(rows.offsets[1..].iter().map(|end| start + end));
        Ok(())
    }

    pub fn into_sparse(self, columns: usize) -> Result<MatrixBuf> {
        Ok(MatrixBuf::csr(self.values, self.indices, self.offsets, columns)?)
    }

    /// The matrix, dense unless sparse is smaller.
    pub fn into_smaller(self, columns: usize) -> Result<MatrixBuf> {
        let rows = self.rows();
        let value_bytes = if matches!(self.values, ValuesBuf::F32(_)) { 4 } else { 8 };
        let sparse_bytes = self.indices.len() * (value_bytes + size_of::<u32>());
        if sparse_bytes < rows.saturating_mul(columns).saturating_mul(value_bytes) || columns == 0 {
            return self.into_sparse(columns);
        }
        let values = match &self.values {
            ValuesBuf::F32(values) => ValuesBuf::F32(self.scatter(values, columns)?),
            ValuesBuf::F64(values) => ValuesBuf::F64(self.scatter(values, columns)?),
        };
        Ok(MatrixBuf::dense(values, rows, columns)?)
    }

    fn scatter<T: Copy + Default>(&self, values: &[T], columns: usize) -> Result<Vec<T>> {
        let mut dense = Vec::new();
        reserve(&mut dense, self.rows() * columns, 0)?;
        for span in self.offsets.windows(2) {
            let start = dense.len();
            dense.resize(start + columns, T::default());
            (span[0]..span[1]).for_each(|at| dense[start + self.indices[at] as usize] = values[at]);
        }
        Ok(dense)
    }
}

/// Makes room for `needed` more items, and for `hoped` if that is possible.
pub(crate) fn reserve<T>(items: &mut Vec<T>, needed: usize, hoped: usize) -> Result<()> {
    let before = items.capacity();
    if items.try_reserve(needed.max(hoped)).is_err() {
        items.try_reserve(needed).map_err(io::Error::from)?;
    }
    if items.capacity() != before {
        ask_for_huge_pages(items.as_mut_ptr().cast(), items.capacity() * size_of::<T>());
    }
    Ok(())
}

/// Zeros whose pages are not touched yet, so that the threads that fill them share that cost.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(length: usize) -> Option<Vec<T>> {
    let mut items = bytemuck::try_zeroed_vec::<T>(length).ok()?;
    ask_for_huge_pages(items.as_mut_ptr().cast(), size_of_val(&items[..]));
    Some(items)
}

/// Faults on small pages would take as long as the parsing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    const PAGE: usize = 1 << 12;
    if bytes >= 1 << 23 {
        // Advising whole pages keeps the mapping in one piece, so that it can grow without a copy.
        let lead = start.addr() % PAGE;
        // SAFETY: this advice changes no content, and a range that the kernel refuses is harmless.
        unsafe {
            libc::madvise(start.wrapping_sub(lead).cast(), lead + bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_start: *mut u8, _bytes: usize) {}
