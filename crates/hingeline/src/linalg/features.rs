//! A matrix as the solvers see it: centred, with a constant last column for the bias.

use std::ops::Range;

use super::memory::{prefetch_at, prefetch_start};
use super::simd::{Real, vectorized};

use super::view::each_precision;
use super::{Matrix, Values};

/// The rows (x − centre, constant) of a matrix. Only dense matrices have a centre.
#[derive(Clone)]
pub(crate) struct Features<'a> {
    pub x: Matrix<'a>,
    /// The value of the last column: 1 for a free bias, 0 for none.
    pub constant: f64,
    centre: Vec<f64>,
    centre_f32: Vec<f32>,
}

impl<'a> Features<'a> {
    pub fn new(x: Matrix<'a>, constant: f64) -> Self {
        let width = if x.is_sparse() { 0 } else { x.columns };
        Self { x, constant, centre: vec![0.0; width], centre_f32: vec![0.0; width] }
    }

    /// Subtracts a point near `mean` from dense rows as they are read. Correcting sums afterwards
    /// would cancel to nonsense on a column of timestamps.
    pub fn centred(mut self, mean: &[f64]) -> Self {
        for (j, &mean) in mean.iter().enumerate().take(self.centre.len()) {
            self.centre_f32[j] = mean as f32;
            self.centre[j] = match self.x.values {
                Values::F32(_) => self.centre_f32[j].into(),
                Values::F64(_) => mean,
            };
        }
        self
    }

    /// What is subtracted from each row; empty for a sparse matrix.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// The number of columns, the constant one included.
    pub fn width(&self) -> usize {
        self.x.columns + 1
    }

    /// The mean number of entries that a row holds, the constant included.
    pub fn entries_per_row(&self) -> usize {
        self.x.stored().div_ceil(self.x.rows.max(1)) + 1
    }

    /// Whether sparse rows' reads of the weights will often miss the cache.
    pub fn overflows_cache(&self, outputs: usize) -> bool {
        self.x.is_sparse() && self.width() * outputs > 1 << 17
    }

    /// Calls `visit` with the column and value of each entry of a row, the constant last.
    #[inline]
    pub fn for_each_in_row(&self, row: u32, visit: impl FnMut(usize, f64)) {
        self.for_each_in_part(row, 0..self.width(), visit);
    }

    /// As [`Self::for_each_in_row`], on just these columns.
    #[inline]
    pub(super) fn for_each_in_part(
        &self,
        row: u32,
        columns: Range<usize>,
        mut visit: impl FnMut(usize, f64),
    ) {
        let span = self.x.span(row as usize);
        each_precision!(self.x.values, values => match self.x.pattern {
            Some(pattern) => {
                let (indices, values) = (&pattern.indices[span.clone()], &values[span]);
                let find = |column| match column {
                    0 => 0,
                    _ if column >= self.x.columns => indices.len(),
                    _ => indices.partition_point(|&j| (j as usize) < column),
                };
                let part = find(columns.start)..find(columns.end);
                let entries = indices[part.clone()].iter().zip(&values[part]);
                entries.for_each(|(&j, x)| visit(j as usize, x.widen()));
            }
            None => {
                let part = columns.start.min(self.x.columns)..columns.end.min(self.x.columns);
                let entries = values[span][part.clone()].iter().zip(&self.centre[part.clone()]);
                part.zip(entries).for_each(|(j, (x, centre))| visit(j, x.widen() - centre));
            }
        });
        if columns.contains(&self.x.columns) {
            visit(self.x.columns, self.constant);
        }
    }

    /// Starts fetching the offsets that say where these rows are.
    pub fn prefetch_places(&self, rows: &[u32]) {
        if let Some(pattern) = self.x.pattern {
            prefetch_at(pattern.offsets, rows);
            prefetch_at(&pattern.offsets[1..], rows);
        }
    }

    /// Starts fetching a row that will be read soon.
    #[inline]
    pub fn prefetch(&self, row: u32) {
        const BYTES: usize = 2048;
        let span = self.x.span(row as usize);
        if let Some(pattern) = self.x.pattern {
            prefetch_start(&pattern.indices[span.clone()], BYTES);
        }
        each_precision!(self.x.values, values => prefetch_start(&values[span], BYTES));
    }

    /// The bytes of these dense rows: one span if they lie close together, and otherwise one each.
    pub(super) fn spans_of(&self, rows: &[u32]) -> impl Iterator<Item = &'a [u8]> {
        let close =
            |(first, last): (&u32, &u32)| (last.wrapping_sub(*first) as usize) < 2 * rows.len();
        let run = if rows.first().zip(rows.last()).is_some_and(close) { rows.len() } else { 1 };
        rows.chunks(run).map(|run| {
            let span =
                self.x.span(run[0] as usize).start..self.x.span(run[run.len() - 1] as usize).end;
            each_precision!(self.x.values, values => bytemuck::cast_slice(&values[span]))
        })
    }

    /// Writes each row into `tile`, `stride` numbers apart, leaving the padding as it is.
    pub(super) fn load<T: Real>(&self, rows: &[u32], tile: &mut [T], stride: usize) {
        match self.x.values {
            Values::F32(values) => self.load_from(values, &self.centre_f32, rows, tile, stride),
            Values::F64(values) => self.load_from(values, &self.centre, rows, tile, stride),
        }
    }

    fn load_from<V: Real, T: Real>(
        &self,
        values: &[V],
        centre: &[V],
        rows: &[u32],
        tile: &mut [T],
        stride: usize,
    ) {
        vectorized(
            #[inline(always)]
            || {
                for (&row, line) in rows.iter().zip(tile.chunks_exact_mut(stride)) {
                    let span = self.x.span(row as usize);
                    if let Some(pattern) = self.x.pattern {
                        line.fill(T::default());
                        for (&j, value) in pattern.indices[span.clone()].iter().zip(&values[span]) {
                            line[j as usize] = T::narrow(value.widen());
                        }
                    } else {
                        match centre.len() {
                            0..4 => subtract::<_, _, 1>(&values[span], centre, line),
                            4..8 => subtract::<_, _, 4>(&values[span], centre, line),
                            _ => subtract::<_, _, 8>(&values[span], centre, line),
                        }
                    }
                    line[self.x.columns] = T::narrow(self.constant);
                }
            },
        );
    }
}

/// Sets `line` to `row − centre`, which are at least `N` long, `N` entries at a time. The last run
/// overlaps the one before: on short rows, a loop over the remainder would cost more than the rest.
#[inline(always)]
fn subtract<V: Real, T: Real, const N: usize>(row: &[V], centre: &[V], line: &mut [T]) {
    let run = |row: &[V; N], centre: &[V; N]| -> [T; N] {
        // Subtract in the wider of the two types.
        std::array::from_fn(|i| {
            T::narrow(match size_of::<T>() > size_of::<V>() {
                true => row[i].widen() - centre[i].widen(),
                false => (row[i] - centre[i]).widen(),
            })
        })
    };
    let (row, line) = (&row[..centre.len()], &mut line[..centre.len()]);
    let runs = row.as_chunks().0.iter().zip(centre.as_chunks().0);
    for (to, (row, centre)) in line.as_chunks_mut().0.iter_mut().zip(runs) {
        // This keeps the compiler from vectorising across runs, with checks of its own for each row.
        std::hint::black_box(());
        *to = run(row, centre);
    }
    if let (Some(to), Some(row), Some(centre)) =
        (line.last_chunk_mut(), row.last_chunk(), centre.last_chunk())
    {
        *to = run(row, centre);
    }
}
