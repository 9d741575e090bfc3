//! Copies of chosen rows and columns.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::memory::prefetch_start;
use super::simd::{Real, Vector, level, vectorized};
use super::view::each_precision;
use super::{Features, Matrix, MatrixBuf, ValuesBuf, zeros};
use crate::threads::{self, pieces};

impl Matrix<'_> {
    /// Copies `rows` into a matrix of `columns` columns, in the same precision.
    ///
    /// `entry` gives each stored entry its new column, or one past the end to drop it, and its new
    /// value. It must keep the columns in order. A sparse copy leaves out the zeros of dense rows.
    pub(crate) fn gather(
        &self,
        rows: &[u32],
        (columns, sparse): (usize, bool),
        entry: impl Fn(usize, f64) -> (u32, f64) + Sync,
    ) -> MatrixBuf {
        let keeps = |j, x| {
            let (j, x) = entry(j, x);
            ((j as usize) < columns) & (x != 0.0)
        };
        each_precision!(self.values, values => match sparse {
            true => self.gather_sparse(values, rows, columns, keeps, &entry),
            false => self.gather_dense(values, rows, columns, |row, line| {
                self.for_each_in_row(row, |j, x| {
                    let (j, x) = entry(j, x);
                    if let Some(slot) = line.get_mut(j as usize) {
                        *slot = Real::narrow(x);
                    }
                });
            }),
        })
    }

    /// Copies these columns, given in order, of `rows`.
    pub(crate) fn gather_columns(&self, rows: &[u32], columns: &[u32]) -> MatrixBuf {
        if !self.is_sparse() {
            return each_precision!(self.values, values => {
                self.gather_dense(values, rows, columns.len(), |row, line| {
                    let row = &values[self.span(row)];
                    line.iter_mut().zip(columns).for_each(|(to, &j)| *to = row[j as usize]);
                })
            });
        }
        // A bit for each column stays in cache where a number for each would not.
        let mut words = vec![(0_u32, 0_u32); self.columns.div_ceil(32)];
        for (place, &j) in columns.iter().enumerate().rev() {
            let (bits, first) = &mut words[j as usize / 32];
            (*bits, *first) = (*bits | 1 << (j % 32), place as u32);
        }
        let keeps = |j: usize, _| words[j / 32].0 >> (j % 32) & 1 == 1;
        let entry = |j: usize, value| {
            let (bits, first) = words[j / 32];
            (first + (bits & ((1 << (j % 32)) - 1)).count_ones(), value)
        };
        each_precision!(self.values, values => {
            self.gather_sparse(values, rows, columns.len(), keeps, entry)
        })
    }

    /// A dense matrix whose rows `fill` makes from these, in the precision of `values`.
    fn gather_dense<V: Real>(
        &self,
        values: &[V],
        rows: &[u32],
        columns: usize,
        fill: impl Fn(usize, &mut [V]) + Sync,
    ) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let mut copy: Vec<V> = zeros(rows.len() * columns);
        let share = rows.len().div_ceil(threads::shares(copy.len())).max(1);
        let parts = rows.chunks(share).zip(copy.chunks_mut(share * columns.max(1)));
        threads::map(parts.collect(), |(rows, copy)| {
            for (at, line) in copy.chunks_mut(columns).enumerate() {
                let next = rows.get(at + 1).map_or(0..0, |&next| self.span(next as usize));
                prefetch_start(&values[next], 4096);
                fill(rows[at] as usize, line);
            }
        });
        MatrixBuf { rows: rows.len(), columns, values: copy.into(), pattern: None }
    }

    /// Marks the entries to keep, and then copies them straight to their places.
    fn gather_sparse<V: Real>(
        &self,
        values: &[V],
        rows: &[u32],
        columns: usize,
        keeps: impl Fn(usize, f64) -> bool + Sync,
        entry: impl Fn(usize, f64) -> (u32, f64) + Sync,
    ) -> MatrixBuf
    where
        ValuesBuf: From<Vec<V>>,
    {
        let all: Vec<u32> = (0..self.columns as u32).take_while(|_| !self.is_sparse()).collect();
        let runs = |row: u32| {
            let span = self.span(row as usize);
            let indices = self.pattern.map_or(&all[..], |pattern| &pattern.indices[span.clone()]);
            indices.chunks(64).zip(values[span].chunks(64))
        };
        let parts = threads::split(rows.len(), rows.len() * (self.stored() / self.rows.max(1)));
        let marks = threads::map(parts.clone(), |part| {
            let mut masks = Vec::with_capacity(part.len());
            dispatch!(level(), simd => for &row in &rows[part] {
                for (indices, values) in runs(row) {
                    let (keeps, mut mask) = (|j: u32, x: V| u64::from(keeps(j as usize, x.widen())), 0);
                    if self.is_sparse() {
                        for (&j, &x) in indices.iter().zip(values).rev() {
                            mask = 2 * mask + keeps(j, x);
                        }
                    } else {
                        for at in set_bits(nonzeros(simd, values)) {
                            mask |= keeps(indices[at], values[at]) << at;
                        }
                    }
                    masks.push(mask);
                }
            });
            (masks.iter().map(|mask: &u64| mask.count_ones() as usize).sum::<usize>(), masks)
        });
        let counts = || marks.iter().map(|marks| marks.0);
        let stored = counts().sum();
        let (mut kept, mut indices, mut offsets) =
            (zeros(stored), zeros(stored), zeros(rows.len() + 1));
        let places = pieces(&mut kept, counts()).zip(pieces(&mut indices, counts()));
        let ends = pieces(&mut offsets[1..], parts.iter().map(Range::len));
        threads::map(places.zip(ends).enumerate().collect(), |(part, ((kept, indices), ends))| {
            vectorized(
                #[inline(always)]
                || {
                    let (first, mut next) = (counts().take(part).sum::<usize>(), 0);
                    let mut masks = marks[part].1.iter().copied();
                    for (&row, end) in rows[parts[part].clone()].iter().zip(ends) {
                        for ((from, values), mask) in runs(row).zip(&mut masks) {
                            for at in set_bits(mask) {
                                let (j, x) = entry(from[at] as usize, values[at].widen());
                                (indices[next], kept[next]) = (j, V::narrow(x));
                                next += 1;
                            }
                        }
                        *end = first + next;
                    }
                },
            )
        });
        MatrixBuf {
            rows: rows.len(),
            columns,
            values: kept.into(),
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
        let mut offsets = vec![0; self.width() + 1];
        for &row in rows {
            self.for_each_in_row(row, |j, _| offsets[j + 1] += 1);
        }
        (1..offsets.len()).for_each(|j| offsets[j] += offsets[j - 1]);
        let stored = offsets[self.width()];
        let (mut values, mut indices) = (zeros::<V>(stored), zeros::<u32>(stored));
        // Each thread takes a run of columns with about as many entries.
        let shares = threads::shares(stored);
        let edge = |share: usize| offsets.partition_point(|&start| start < stored * share / shares);
        let runs: Vec<_> = (0..shares).map(|share| edge(share)..edge(share + 1)).collect();
        let counts = || runs.iter().map(|run| offsets[run.end] - offsets[run.start]);
        let places = pieces(&mut values, counts()).zip(pieces(&mut indices, counts()));
        threads::map(runs.iter().zip(places).collect(), |(run, (values, indices))| {
            let mut next: Vec<usize> =
                offsets[run.clone()].iter().map(|start| start - offsets[run.start]).collect();
            for (i, &row) in (0..).zip(rows) {
                self.for_each_in_part(row, run.clone(), |j, x| {
                    let next = &mut next[j - run.start];
                    (indices[*next], values[*next]) = (i, V::narrow(x));
                    *next += 1;
                });
            }
        });
        let pattern = Some((offsets, indices));
        MatrixBuf { rows: self.width(), columns: rows.len(), values: values.into(), pattern }
    }
}

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// A bit for each of up to 64 values, set unless it is zero.
#[inline(always)]
fn nonzeros<V: Real, S: Simd>(simd: S, values: &[V]) -> u64 {
    let (lanes, zero) = (Vector::<V, S>::LEN, V::default());
    let runs = values.chunks_exact(lanes);
    let rest = runs.remainder().iter().rev().fold(0, |mask, &x| 2 * mask + u64::from(x != zero));
    runs.rev().fold(
        rest,
        #[inline(always)]
        |mask, run| {
            mask << lanes | (!Vector::<V, S>::from_slice(simd, run).simd_eq(zero)).to_bitmask()
        },
    )
}
