//! Facts about rows and columns, from which a fit is planned.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::dense::dot;
use super::gather::set_bits;
use super::memory::Aligned;
use super::simd::{Real, level, vectorized};
use super::view::each_precision;
use super::{Features, Matrix, vector, zeros};
use crate::{Error, Result, limits, threads};

/// Weighted means and summed squared deviations of the columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub weight: f64,
    squared_weight: f64,
    pub mean: Vec<f64>,
    pub squares: Vec<f64>,
}

impl Moments {
    /// The moments of the rows in use that have weight.
    pub fn of(data: &crate::Data<'_>) -> Self {
        let weighted =
            data.rows().map(|row| (row as u32, data.weight(row))).filter(|row| row.1 > 0.0);
        let (rows, weights): (Vec<u32>, Vec<f64>) = weighted.unzip();
        data.x.moments(&rows, &weights)
    }

    /// Each column's variance.
    pub fn variances(&self) -> Vec<f64> {
        self.squares.iter().map(|squares| squares / self.weight.max(f64::MIN_POSITIVE)).collect()
    }

    /// Pools two sets of rows without subtracting large sums (Chan, Golub and LeVeque).
    pub fn merge(mut self, other: Self) -> Self {
        if self.weight == 0.0 {
            return other;
        }
        let share = other.weight / (self.weight + other.weight);
        for (j, (mean, squares)) in other.mean.iter().zip(&other.squares).enumerate() {
            let shift = mean - self.mean[j];
            self.mean[j] += share * shift;
            self.squares[j] += squares + shift * shift * share * self.weight;
        }
        self.weight += other.weight;
        self.squared_weight += other.squared_weight;
        self
    }

    /// Each column's sample standard deviation as MLlib weights it, or 1 for a constant column.
    pub fn scales(&self) -> Vec<f64> {
        let freedom = (self.weight - self.squared_weight / self.weight).max(1e-12 * self.weight);
        let scale = |squares: &f64| (squares / freedom).sqrt();
        self.squares
            .iter()
            .map(scale)
            .map(|scale| if scale > 1e-100 { scale } else { 1.0 })
            .collect()
    }
}

impl Matrix<'_> {
    /// The moments of these rows, each with its weight.
    pub(crate) fn moments(&self, rows: &[u32], weights: &[f64]) -> Moments {
        let parts = threads::split(rows.len(), self.stored());
        let moments =
            threads::map(parts, |part| self.moments_of(&rows[part.clone()], &weights[part]));
        moments.into_iter().fold(Moments::default(), Moments::merge)
    }

    fn moments_of(&self, rows: &[u32], weights: &[f64]) -> Moments {
        // For each column's stored entries: the first, their count and weight, and the sums of
        // their deviations from the first. A constant column then has a spread of exactly zero.
        let mut columns: Vec<[f64; 5]> = zeros(self.columns);
        for (&row, &weight) in rows.iter().zip(weights) {
            self.for_each_in_row(row as usize, |j, x| {
                let [first, count, held, sum, squares] = columns[j];
                let first = if count == 0.0 { x } else { first };
                let moved = weight * (x - first);
                columns[j] =
                    [first, count + 1.0, held + weight, sum + moved, squares + moved * (x - first)];
            });
        }
        let weight: f64 = weights.iter().sum();
        let (mean, squares) = columns
            .into_iter()
            .map(|[first, count, held, sum, squares]| {
                let shift = if held > 0.0 { sum / held } else { 0.0 };
                let (mean, squares) = (first + shift, (squares - sum * shift).max(0.0));
                let absent = if count < rows.len() as f64 { 1.0 - held / weight } else { 0.0 };
                (mean * (1.0 - absent), squares + mean * mean * held * absent)
            })
            .unzip();
        Moments { weight, squared_weight: vector::dot(weights, weights), mean, squares }
    }

    /// The column means and the share of non-zeros in an evenly spaced sample of dense rows.
    pub(crate) fn sample(&self, rows: &[u32]) -> (Vec<f64>, f64) {
        let sample = rows.iter().step_by(rows.len().div_ceil(1000).max(1) | 1);
        let (count, mut nonzero) = (sample.len() as f64, 0);
        let mut mean = vec![0.0; self.columns];
        each_precision!(self.values, values => vectorized(#[inline(always)] || {
            let first = &values[self.span(rows[0] as usize)];
            for &row in sample {
                let row = &values[self.span(row as usize)];
                nonzero += row.iter().filter(|x| **x != 0.0).count();
                for ((sum, x), first) in mean.iter_mut().zip(row).zip(first) {
                    *sum += x.widen() - first.widen();
                }
            }
            mean.iter_mut().zip(first).for_each(|(mean, first)| *mean = first.widen() + *mean / count);
        }));
        (mean, nonzero as f64 / (count * self.columns as f64).max(1.0))
    }

    /// The columns that stay within a factor of two of their first value, with that value.
    /// Subtracting it is exact, and leaves a sparse matrix as sparse as it was.
    pub(crate) fn offset_columns(&self, rows: &[u32]) -> Vec<(usize, f64)> {
        let mut columns = Vec::new();
        self.for_each_in_row(rows[0] as usize, |j, x| columns.push((j, x)));
        for &row in rows {
            columns
                .retain(|&(j, first)| (0.5..=2.0).contains(&(self.get(row as usize, j) / first)));
            if columns.is_empty() {
                break;
            }
        }
        columns
    }

    /// The columns in which some of these sparse rows has an entry.
    pub(crate) fn used_columns(&self, rows: &[u32]) -> Vec<usize> {
        let mut bits = vec![0_u64; self.columns.div_ceil(64)];
        rows.iter().for_each(|&row| {
            self.for_each_in_row(row as usize, |j, _| bits[j / 64] |= 1 << (j % 64))
        });
        let words = bits.into_iter().enumerate();
        words.flat_map(|(at, word)| set_bits(word).map(move |bit| 64 * at + bit)).collect()
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let span = self.span(row);
        let at = match self.pattern {
            Some(pattern) => pattern.indices[span.clone()].binary_search(&(column as u32)).ok(),
            None => Some(column),
        };
        at.map_or(0.0, |at| each_precision!(self.values, values => values[span.start + at].widen()))
    }

    /// Names the first entry of these rows that is larger than `limit` or not a number.
    pub(crate) fn check_entries(
        &self,
        rows: impl IntoIterator<Item = usize>,
        limit: f64,
    ) -> Result<()> {
        rows.into_iter().try_for_each(|row| {
            let mut result = Ok(());
            self.for_each_in_row(row, |column, value| {
                if (value.is_nan() || value.abs() > limit) && result.is_ok() {
                    result = Err(Error::Feature { row, column, value });
                }
            });
            result
        })
    }
}

impl Features<'_> {
    /// ‖x − centre‖² for each row, without the constant. Fails on an entry that a fit cannot take.
    pub fn squared_norms(&self, rows: &[u32]) -> Result<Vec<f64>> {
        let (parts, mut norms) = (threads::split(rows.len(), self.x.stored()), zeros(rows.len()));
        let places = threads::pieces(&mut norms, parts.iter().map(|part| part.len()));
        threads::map(parts.iter().zip(places).collect(), |(part, norms)| {
            self.norms_of(&rows[part.clone()], norms)
        });
        let moderate = |size: f64| size < limits::MAGNITUDE / 2.0;
        let centre_is_moderate = self.centre().iter().all(|centre| moderate(centre.abs()));
        let suspects =
            rows.iter().zip(&norms).filter(|(_, norm)| !(centre_is_moderate && moderate(**norm)));
        self.x.check_entries(suspects.map(|(&row, _)| row as usize), limits::MAGNITUDE)?;
        Ok(norms)
    }

    fn norms_of(&self, rows: &[u32], norms: &mut [f64]) {
        let width = self.width();
        if self.x.is_sparse() {
            let rows = norms.iter_mut().zip(rows);
            each_precision!(self.x.values, values => vectorized(#[inline(always)] || {
                for (norm, &row) in rows {
                    *norm = sum_of_squares(&values[self.x.span(row as usize)]);
                }
            }));
            return;
        }
        let size = (1024 / width).max(1);
        let mut tile = Aligned::new(8 * size * width);
        let tile = tile.get_mut::<f64>();
        for (rows, norms) in rows.chunks(size).zip(norms.chunks_mut(size)) {
            self.load(rows, tile, width);
            dispatch!(level(), simd => for (norm, line) in norms.iter_mut().zip(tile.chunks_exact(width)) {
               *norm = dot(simd, &line[..width - 1], line);});
        }
    }
}

#[inline(always)]
fn sum_of_squares<V: Real>(values: &[V]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let add = |sums: [f64; 8], chunk: &[V; 8]| {
        std::array::from_fn(|i| sums[i] + chunk[i].widen().powi(2))
    };
    vector::sum(&chunks.iter().fold([0.0; 8], add))
        + rest.iter().map(|x| x.widen().powi(2)).sum::<f64>()
}
