//! Weighted Gram matrices, Σ w x xᵀ. They are stored by column, and only the lower half is set.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};

use super::memory::Aligned;
use super::simd::{Real, vectorized};
use super::view::each_precision;
use super::{Features, Precision, zeros};

/// A scattered multiply-add takes about as long as this many inside a matrix product.
const SCATTER_COST: usize = 24;
const TILE_ROWS: usize = 256;

impl Features<'_> {
    /// The work of adding one row to a Gram matrix, in a matrix product's multiply-adds.
    pub fn gram_work_per_row(&self) -> usize {
        let entries = self.entries_per_row();
        (SCATTER_COST * entries * entries).min(self.width() * (self.width() + 32)) / 2
    }

    fn scatters(&self) -> bool {
        self.x.is_sparse() && self.gram_work_per_row() < self.width() * (self.width() + 32) / 2
    }

    /// Adds the rows' outer products to `gram`. No weight may be negative. It gives up, with
    /// the sum incomplete, once `abandon` says so.
    pub fn add_gram(
        &self,
        rows: &[u32],
        weights: &[f64],
        precision: Precision,
        gram: &mut [f64],
        abandon: &dyn Fn() -> bool,
    ) {
        if self.scatters() {
            return self.scatter_gram(rows, weights, gram);
        }
        if precision == Precision::Double {
            return self.multiply_gram(rows, weights, gram, abandon);
        }
        let mut narrow: Vec<f32> = zeros(gram.len());
        self.multiply_gram(rows, weights, &mut narrow, abandon);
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
        abandon: &dyn Fn() -> bool,
    ) {
        let width = self.width();
        let stride = width.next_multiple_of(8);
        let mut tile = Aligned::new(TILE_ROWS.min(rows.len()) * stride * size_of::<T>());
        for (rows, weights) in
            rows.chunks(TILE_ROWS).zip(weights.chunks(TILE_ROWS)).take_while(|_| !abandon())
        {
            let tile = &mut tile.get_mut::<T>()[..rows.len() * stride];
            self.load(rows, tile, stride);
            vectorized(
                #[inline(always)]
                || {
                    for (line, weight) in tile.chunks_exact_mut(stride).zip(weights) {
                        let root = T::narrow(weight.sqrt());
                        line.iter_mut().for_each(|value| *value *= root);
                    }
                },
            );
            let tile = MatRef::from_column_major_slice_with_stride(tile, width, rows.len(), stride);
            add_square(MatMut::from_column_major_slice_mut(gram, width, width), tile);
        }
    }

    fn scatter_gram(&self, rows: &[u32], weights: &[f64], gram: &mut [f64]) {
        let (width, Some(pattern)) = (self.width(), self.x.pattern) else { return };
        each_precision!(self.x.values, values => {
            for (&row, &weight) in rows.iter().zip(weights) {
                let span = self.x.span(row as usize);
                let (indices, values) = (&pattern.indices[span.clone()], &values[span]);
                for (at, (&j, x)) in indices.iter().zip(values).enumerate() {
                    let column = &mut gram[j as usize * width..][..width];
                    let factor = weight * x.widen();
                    for (&i, x) in indices[at..].iter().zip(&values[at..]) {
                        // SAFETY: a matrix's indices are below its width.
                        *unsafe { column.get_unchecked_mut(i as usize) } += factor * x.widen();
                    }
                    column[width - 1] += factor * self.constant;
                }
                gram[width * width - 1] += weight * self.constant * self.constant;
            }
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
        let mut tile = vec![0.0; count * TILE_ROWS];
        for first in columns.clone().step_by(TILE_ROWS) {
            let part = first..columns.end.min(first + TILE_ROWS);
            for (&row, line) in rows.iter().zip(tile.chunks_exact_mut(TILE_ROWS)) {
                self.load_part(row, part.clone(), line);
                line.iter_mut().zip(&scale[part.clone()]).for_each(|(x, scale)| *x *= scale);
            }
            let tile =
                MatRef::from_row_major_slice_with_stride(&tile, count, part.len(), TILE_ROWS);
            add_square(MatMut::from_column_major_slice_mut(&mut products, count, count), tile);
        }
        products
    }

    fn load_part(&self, row: u32, columns: std::ops::Range<usize>, line: &mut [f64]) {
        let span = self.x.span(row as usize);
        each_precision!(self.x.values, values => match self.x.pattern {
            Some(pattern) => {
                line.fill(0.0);
                let (indices, values) = (&pattern.indices[span.clone()], &values[span]);
                let find = |column| indices.partition_point(|&j| (j as usize) < column);
                for at in find(columns.start)..find(columns.end) {
                    line[indices[at] as usize - columns.start] = values[at].widen();
                }
            }
            None => {
                let entries = values[span][columns.clone()].iter().zip(&self.centre()[columns]);
                line.iter_mut().zip(entries).for_each(|(to, (x, centre))| *to = x.widen() - centre);
            }
        });
    }
}

/// Adds the lower half of A Aᵀ.
fn add_square<T: Real>(sum: MatMut<T>, a: MatRef<T>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(sum, lower, Accum::Add, a, full, a.transpose(), full, T::narrow(1.0), Par::Seq);
}
