//! Cholesky factors of Gram matrices.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::cholesky::llt::inverse::{inverse, inverse_scratch};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::{MatMut, MatRef, Par};
use fearless_simd::{dispatch, prelude::*};

use super::Precision;
use super::dense::dot;
use super::memory::Aligned;
use super::simd::{Real, level, vectorized, with_real};
use crate::threads;

type Columns<'a> = dyn Fn(usize, &mut [f64]) + Sync + 'a;

/// L with L Lᵀ ≈ S A S, where S scales A's diagonal to one.
pub(crate) struct Factor {
    lower: Aligned,
    scale: Vec<f64>,
    precision: Precision,
}

impl Factor {
    /// Factors the lower half of a positive semi-definite matrix, stored by column.
    ///
    /// Where rounding or a null space gets in the way, the diagonal is raised until it succeeds.
    pub fn new(matrix: &[f64], precision: Precision, threads: usize) -> Self {
        let size = matrix.len().isqrt();
        let diagonal: Vec<f64> = matrix.iter().step_by(size + 1).copied().collect();
        let column = |j: usize, column: &mut [f64]| {
            column[j..].copy_from_slice(&matrix[j * size..][j..size])
        };
        Self::of_columns(&diagonal, &column, precision, threads)
    }

    /// As [`Self::new`], for a matrix that is never stored: `column` writes each one's part below
    /// the diagonal.
    pub fn of_columns(
        diagonal: &[f64],
        column: &Columns,
        precision: Precision,
        threads: usize,
    ) -> Self {
        let size = diagonal.len();
        let scale =
            diagonal.iter().map(|&d| if d > 0.0 { d.sqrt().recip() } else { 0.0 }).collect();
        let lower = Aligned::new(size * stride(size) * with_real!(precision, T => size_of::<T>()));
        let mut factor = Self { lower, scale, precision };
        with_real!(precision, T => factor.decompose::<T>(column, T::EPSILON.widen(), threads));
        factor
    }

    /// The threads that a factor of this size keeps busy.
    pub fn threads_for(size: usize) -> usize {
        threads::shares(size.saturating_pow(3) / 3000)
    }

    fn decompose<T: Real>(&mut self, column: &Columns, epsilon: f64, threads: usize) {
        let size = self.scale.len();
        if size == 0 {
            return;
        }
        let par = parallelism(threads);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<T>(size, par, Default::default()));
        let mut raise = 4.0 * epsilon;
        loop {
            // Past this, only a matrix with a NaN can fail; its diagonal will have to do.
            let keep = if raise > 2.0 * size as f64 { 0 } else { size };
            let scale = &self.scale;
            // Dealing the columns out in turn shares the long ones.
            let mut hands: Vec<Vec<_>> = (0..threads.max(1)).map(|_| Vec::new()).collect();
            for (j, lower) in
                self.lower.get_mut::<T>().chunks_mut(stride(size)).take(size).enumerate()
            {
                hands[j % threads.max(1)].push((j, lower));
            }
            threads::map(hands, |hand| {
                let mut values = vec![0.0; size];
                for (j, lower) in hand {
                    column(j, &mut values);
                    let own = if j < keep { scale[j] } else { f64::NAN };
                    let entries =
                        lower[j..size].iter_mut().zip(values[j..].iter().zip(&scale[j..]));
                    vectorized(
                        #[inline(always)]
                        || {
                            for (to, (value, scale)) in entries {
                                let scaled = value * scale * own;
                                *to = T::narrow(if scaled.abs() > epsilon * epsilon {
                                    scaled
                                } else {
                                    0.0
                                });
                            }
                        },
                    );
                    lower[j] = T::narrow(1.0 + raise);
                }
            });
            let lower = MatMut::from_column_major_slice_with_stride_mut(
                self.lower.get_mut::<T>(),
                size,
                size,
                stride(size),
            );
            let stack = MemStack::new(&mut scratch);
            if cholesky_in_place(lower, Default::default(), par, stack, Default::default()).is_ok()
            {
                return;
            }
            raise *= 16.0;
        }
    }

    /// Replaces B by A⁻¹B, where B is stored by row and has any number of columns.
    pub fn solve(&self, values: &mut [f64], threads: usize) {
        with_real!(self.precision, T => self.solve_as::<T>(values, threads));
    }

    fn solve_as<T: Real>(&self, values: &mut [f64], threads: usize) {
        let size = self.scale.len();
        let Some(columns) = values.len().checked_div(size) else { return };
        let scale_of = |at: usize| self.scale[at / columns];
        // Bring the numbers near one, so that f32 neither overflows nor underflows.
        let scaled = values.iter().enumerate().map(|(at, value)| value * scale_of(at));
        let unit = scaled.clone().fold(f64::MIN_POSITIVE, |top, value| top.max(value.abs()));
        let mut work: Vec<T> = scaled.map(|value| T::narrow(value / unit)).collect();
        let lower = self.lower.get::<T>();
        if columns == 1 {
            dispatch!(level(), simd => substitute(simd, lower, &mut work));
        } else {
            let lower =
                MatRef::from_column_major_slice_with_stride(lower, size, size, stride(size));
            let work = MatMut::from_row_major_slice_mut(&mut work, size, columns);
            solve_in_place(lower, work, parallelism(threads), MemStack::new(&mut []));
        }
        for (at, (value, solved)) in values.iter_mut().zip(work).enumerate() {
            *value = solved.widen() * unit * scale_of(at);
        }
    }

    /// The lower half of A⁻¹, by column, from a factor in f64.
    pub fn inverse(&self) -> Vec<f64> {
        let size = self.scale.len();
        let mut values: Vec<f64> = super::zeros(size * size);
        let lower =
            MatRef::from_column_major_slice_with_stride(self.lower.get(), size, size, stride(size));
        let mut scratch = MemBuffer::new(inverse_scratch::<f64>(size, Par::Seq));
        inverse(
            MatMut::from_column_major_slice_mut(&mut values, size, size),
            lower,
            Par::Seq,
            MemStack::new(&mut scratch),
        );
        for (j, column) in values.chunks_mut(size.max(1)).enumerate() {
            super::vector::update(&mut column[j..], &self.scale[j..], |value, scale| {
                value * scale * self.scale[j]
            });
        }
        values
    }

    /// The rows of S⁻¹L, one after another: points whose inner products are the matrix.
    pub fn to_rows(&self) -> Vec<f64> {
        let size = self.scale.len();
        let mut rows = super::zeros(size * size);
        for (i, row) in rows.chunks_mut(size).enumerate().filter(|(i, _)| self.scale[*i] > 0.0) {
            for (j, value) in row[..=i].iter_mut().enumerate() {
                let entry = with_real!(self.precision, T => self.lower.get::<T>()[j * stride(size) + i].widen());
                *value = entry / self.scale[i];
            }
        }
        rows
    }
}

/// Columns start on cache lines.
fn stride(size: usize) -> usize {
    size.next_multiple_of(16)
}

pub(super) fn parallelism(threads: usize) -> Par {
    if threads > 1 { Par::rayon(threads) } else { Par::Seq }
}

/// Forward then backward substitution on one vector, reading the factor down its columns.
#[inline(always)]
fn substitute<T: Real, S: Simd>(simd: S, lower: &[T], x: &mut [T]) {
    let size = x.len();
    let column = |j: usize| &lower[j * stride(size)..][j..size];
    for j in 0..size {
        x[j] /= column(j)[0];
        let factor = x[j];
        x[j + 1..].iter_mut().zip(&column(j)[1..]).for_each(|(x, &entry)| *x -= factor * entry);
    }
    for j in (0..size).rev() {
        x[j] = (x[j] - dot(simd, &column(j)[1..], &x[j + 1..])) / column(j)[0];
    }
}
