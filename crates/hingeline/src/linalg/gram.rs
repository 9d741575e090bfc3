//! Weighted Gram matrices, Σ w x xᵀ. They are stored by column, and only the lower half is set.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef};

use super::factor::parallelism;
use super::memory::{Aligned, prefetch_start};
use super::simd::{Real, vectorized};
use super::sparse::scatter;
use super::view::each_precision;
use super::{Features, Precision, vector, zeros};
use crate::threads;

/// A scattered multiply-add takes about as long as this many inside a matrix product.
const SCATTER_COST: f64 = 24.0;
const TILE_ROWS: usize = 256;

/// The work of one row's outer product inside a matrix product. Rows that take less are scattered.
pub(crate) fn dense_gram_work(width: usize) -> usize {
    width * (width + 32) / 2
}

impl Features<'_> {
    /// The work of adding one row to a Gram matrix, in a matrix product's multiply-adds.
    pub fn gram_work_per_row(&self) -> usize {
        // Long rows cost far more than their share, so the mean length would mislead.
        let sample = (0..self.x.rows).step_by((self.x.rows / 512) | 1);
        let squares = sample.clone().map(|row| ((self.x.span(row).len() + 1) as f64).powi(2));
        let pairs = squares.sum::<f64>() / sample.len().max(1) as f64;
        ((SCATTER_COST * pairs / 2.0) as usize).min(dense_gram_work(self.width()))
    }

    fn scatters(&self) -> bool {
        self.x.is_sparse() && self.gram_work_per_row() < dense_gram_work(self.width())
    }

    /// Adds the rows' outer products to `gram`. Any negative weights must come last. It gives up,
    /// with the sum incomplete, once `abandon` says so.
    pub fn add_gram(
        &self,
        rows: &[u32],
        weights: &[f64],
        (precision, threads): (Precision, usize),
        gram: &mut [f64],
        abandon: &dyn Fn() -> bool,
    ) {
        if self.scatters() {
            return self.scatter_gram(rows, weights, gram, threads);
        }
        if precision == Precision::Double {
            return self.multiply_gram(rows, weights, gram, threads, abandon);
        }
        let mut narrow: Vec<f32> = zeros(gram.len());
        self.multiply_gram(rows, weights, &mut narrow, threads, abandon);
        let width = self.width();
        for (j, (sums, narrow)) in gram.chunks_mut(width).zip(narrow.chunks(width)).enumerate() {
            sums[j..].iter_mut().zip(&narrow[j..]).for_each(|(sum, value)| *sum += value.widen());
        }
    }

    fn multiply_gram<T: Real>(
        &self,
        rows: &[u32],
        weights: &[f64],
        gram: &mut [T],
        threads: usize,
        abandon: &dyn Fn() -> bool,
    ) {
        let width = self.width();
        let stride = width.next_multiple_of(8);
        let mut tile = Aligned::new(TILE_ROWS.min(rows.len()) * stride * size_of::<T>());
        let positive = weights.partition_point(|&weight| weight >= 0.0);
        let tiles = [(0..positive, 1.0), (positive..rows.len(), -1.0)].into_iter().flat_map(
            |(part, sign)| {
                rows[part.clone()]
                    .chunks(TILE_ROWS)
                    .zip(weights[part].chunks(TILE_ROWS))
                    .map(move |tile| (tile, sign))
            },
        );
        for ((rows, weights), sign) in tiles.take_while(|_| !abandon()) {
            let tile = &mut tile.get_mut::<T>()[..rows.len() * stride];
            self.load(rows, tile, stride);
            vectorized(
                #[inline(always)]
                || {
                    for (line, weight) in tile.chunks_exact_mut(stride).zip(weights) {
                        let root = T::narrow(weight.abs().sqrt());
                        line.iter_mut().for_each(|value| *value *= root);
                    }
                },
            );
            let tile = MatRef::from_column_major_slice_with_stride(tile, width, rows.len(), stride);
            add_square(
                MatMut::from_column_major_slice_mut(gram, width, width),
                sign,
                tile,
                threads,
            );
        }
    }

    /// Goes over the rows once for each panel of columns, so that its sums stay in cache.
    fn scatter_gram(&self, rows: &[u32], weights: &[f64], gram: &mut [f64], threads: usize) {
        let width = self.width();
        let panels = (gram.len() / 60_000).min(self.entries_per_row() / 3).max(threads);
        let panel = width.div_ceil(panels);
        let mut hands: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
        for (at, sums) in gram.chunks_mut(panel * width).enumerate() {
            hands[at % threads].push((at * panel, sums));
        }
        threads::map(hands, |hand| {
            let mut places = vec![0; rows.len()];
            hand.into_iter()
                .for_each(|panel| self.scatter_panel(rows, weights, &mut places, panel));
        });
        gram[width * width - 1] += vector::sum(weights) * self.constant * self.constant;
    }

    /// `places` says how far along each row the earlier panels reached.
    fn scatter_panel(
        &self,
        rows: &[u32],
        weights: &[f64],
        places: &mut [u32],
        (first, sums): (usize, &mut [f64]),
    ) {
        let (width, Some(pattern)) = (self.width(), self.x.pattern) else { return };
        let end = first + sums.len() / width;
        each_precision!(self.x.values, values => for (r, (&row, &weight)) in rows.iter().zip(weights).enumerate() {
            if let Some(&next) = rows.get(r + 4) {
                let span = self.x.span(next as usize);
                let rest = span.start + places[r + 4] as usize..span.end;
                prefetch_start(&pattern.indices[rest.clone()], 256);
                prefetch_start(&values[rest], 256);
            }
            let span = self.x.span(row as usize);
            let (indices, values) = (&pattern.indices[span.clone()], &values[span]);
            let mut at = places[r] as usize;
            while let Some(j) = indices.get(at).map(|&j| j as usize).filter(|&j| j < end) {
                if j >= first {
                    let column = &mut sums[(j - first) * width..][..width];
                    let factor = weight * values[at].widen();
                    // SAFETY: a matrix's indices are below its width.
                    unsafe { scatter(&indices[at..], &values[at..], column.as_mut_ptr(), |_, x| factor * x) };
                    column[width - 1] += factor * self.constant;
                }
                at += 1;
            }
            places[r] = at as u32;
        });
    }

    /// The rows' inner products with each other, with each column times its `scale`. Only the
    /// given `columns` count, so that threads can share the work.
    pub fn inner_products(
        &self,
        rows: &[u32],
        columns: std::ops::Range<usize>,
        scale: &[f64],
    ) -> Vec<f64> {
        let count = rows.len();
        let mut products = zeros(count * count);
        if self.x.is_sparse() && 30 * self.entries_per_row() < self.width() {
            // Each column adds the products of just those rows that have an entry in it.
            let transposed = self.transposed(rows);
            for j in columns {
                let (mut places, mut values) = (Vec::new(), Vec::new());
                transposed.view().for_each_in_row(j, |i, x| {
                    places.push(i);
                    values.push(x * scale[j]);
                });
                for (at, (&i, x)) in places.iter().zip(&values).enumerate() {
                    let line: &mut [f64] = &mut products[i * count..][..count];
                    places[at..]
                        .iter()
                        .zip(&values[at..])
                        .for_each(|(&other, y)| line[other] += x * y);
                }
            }
            return products;
        }
        let mut tile = vec![0.0; count * TILE_ROWS];
        for first in columns.clone().step_by(TILE_ROWS) {
            let part = first..columns.end.min(first + TILE_ROWS);
            for (&row, line) in rows.iter().zip(tile.as_chunks_mut::<TILE_ROWS>().0) {
                if self.x.is_sparse() {
                    line.fill(0.0);
                }
                self.for_each_in_part(row, part.clone(), |j, x| line[j - first] = x);
                line.iter_mut().zip(&scale[part.clone()]).for_each(|(x, scale)| *x *= scale);
            }
            let tile =
                MatRef::from_row_major_slice_with_stride(&tile, count, part.len(), TILE_ROWS);
            add_square(
                MatMut::from_column_major_slice_mut(&mut products, count, count),
                1.0,
                tile,
                1,
            );
        }
        products
    }
}

/// Adds the lower half of `factor` A Aᵀ.
fn add_square<T: Real>(sum: MatMut<T>, factor: f64, a: MatRef<T>, threads: usize) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(
        sum,
        lower,
        Accum::Add,
        a,
        full,
        a.transpose(),
        full,
        T::narrow(factor),
        parallelism(threads),
    );
}
