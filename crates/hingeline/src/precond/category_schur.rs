//! The Hessian's block for one score, on a table with a large category.
//!
//! The category's own part is diagonal, so it is eliminated at almost no cost, as a fixed effect is
//! absorbed in a regression. Only the Schur complement, on the other columns, is factored.

use std::ops::Range;

use crate::backend::WeightedRows;
use crate::linalg::{Factor, Features, Matrix, MatrixBuf, Precision, Reader, Weights, vector};
use crate::problem::Shape;
use crate::threads;

pub(crate) struct CategorySchur {
    category: Range<usize>,
    /// The inverse of the category's diagonal.
    inverse: Vec<f64>,
    /// A row for each of its columns: the products with the other columns.
    border: MatrixBuf,
    /// Like any [`Features`], the border has a constant column, and so this has an idle last row.
    complement: Factor,
}

impl CategorySchur {
    /// The work of building it from this many rows.
    pub fn work(shape: &Shape, (start, end): (usize, usize), rows: usize) -> f64 {
        let (rest, entries) = ((shape.width - (end - start)) as f64, shape.entries_per_row as f64);
        let links = (entries * rows as f64 / (end - start) as f64).min(rest);
        let border = (end - start) as f64 * (12.0 * links * links).min(rest * rest);
        rows as f64 * (2000.0 + 20.0 * entries * entries)
            + border
            + rest * (200.0 * shape.width as f64 + rest * rest / 1.5)
    }

    /// `penalised` adds the penalty to a column's entry of the diagonal.
    pub fn new(
        features: &Features,
        rows: &WeightedRows,
        category: Range<usize>,
        penalised: impl Fn(f64, usize) -> f64,
        threads: usize,
    ) -> Self {
        let rest = features.width() - category.len();
        // Each thread fills a matrix of its own, which only many rows repay.
        let ways = threads.min(4).min(1 + 30 * rows.ids.len() / (features.width() * rest));
        let mut parts = threads::map(threads::parts(rows.ids.len(), ways), |part| {
            features.bordered_gram(&rows.ids[part.clone()], &rows.weights[part], &category)
        });
        let mut lines = parts.remove(0);
        parts.into_iter().for_each(|part| vector::add_scaled(&mut lines, 1.0, &part));
        let (mut gram, lines) = (lines[..rest * (rest + 1)].to_vec(), &lines[rest * (rest + 1)..]);
        gram.resize((rest + 1) * (rest + 1), 0.0);
        let others = (0..category.start).chain(category.end..features.width());
        gram.iter_mut()
            .step_by(rest + 2)
            .zip(others)
            .for_each(|(entry, j)| *entry = penalised(*entry, j));
        let squares = lines.iter().skip(rest).step_by(rest + 1).zip(category.clone());
        let inverse: Vec<f64> = squares.map(|(&square, j)| penalised(square, j).recip()).collect();

        let levels: Vec<u32> = (0..category.len() as u32).collect();
        let lines = Matrix::dense(lines, levels.len(), rest + 1).expect("it has a line for each");
        let border = lines.gather(&levels, (rest, true), |j, x| (j as u32, x));
        let weights: Vec<f64> = inverse.iter().map(|entry| -entry).collect();
        let manner = (Precision::Double, threads);
        Features::new(border.view(), 0.0).add_gram(&levels, &weights, manner, &mut gram, &|| false);
        let threads = threads.min(Factor::threads_for(rest));
        Self {
            category,
            inverse,
            border,
            complement: Factor::new(&gram, Precision::Double, threads),
        }
    }

    /// The work of one [`Self::solve`].
    pub fn solve_work(&self) -> f64 {
        let border = self.border.view();
        (100 * border.stored() + 200 * border.rows() + 12 * border.columns().pow(2)) as f64
    }

    /// Replaces a vector by the block's inverse times it.
    pub fn solve(&self, values: &mut Vec<f64>) {
        let features = Features::new(self.border.view(), 0.0);
        let mut reader = Reader::new(&features, 1, Precision::Double);
        let levels: Vec<u32> = (0..self.inverse.len() as u32).collect();
        let mut own: Vec<f64> = values.drain(self.category.clone()).collect();
        vector::scale_rows(&mut own, &self.inverse, -1.0);
        let mut rest = Weights::new(&features, values, 1, Precision::Double);
        reader.add(&levels, &own, &mut rest);
        *values = rest.into_theta();
        self.complement.solve(values, 1);

        let mut solved = vec![0.0; own.len()];
        reader.scores(&levels, &Weights::new(&features, values, 1, Precision::Double), &mut solved);
        vector::scale_rows(&mut solved, &self.inverse, -1.0);
        vector::add_scaled(&mut solved, -1.0, &own);
        values.pop();
        values.splice(self.category.start..self.category.start, solved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_inverts_the_hessian_of_a_table_with_a_category_in_the_middle() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut indices, mut offsets) = (Vec::new(), vec![0]);
        for _ in 0..500 {
            let cells = [0..1, 1..4, 4..34, 34..36].map(|columns| rng.u32(columns));
            indices.extend(cells.into_iter().filter(|_| rng.f64() < 0.9));
            offsets.push(indices.len());
        }
        let values: Vec<f64> = indices.iter().map(|_| 2.0 * rng.f64() - 0.5).collect();
        let x = Matrix::csr(&values[..], &indices, &offsets, 36).unwrap();
        let rows = WeightedRows {
            ids: (0..500).collect(),
            weights: (0..500).map(|_| rng.f64()).collect(),
        };
        let category = x.longest_category(0..500);
        assert_eq!(category, 4..34);

        let (features, ridge) = (Features::new(x, 2.0), |j: usize| 0.1 * (j % 3 + 1) as f64);
        let solution: Vec<f64> = (0..37).map(|_| rng.f64() - 0.5).collect();
        let mut product: Vec<f64> = (0..37).map(|j| ridge(j) * solution[j]).collect();
        for (&id, weight) in rows.ids.iter().zip(&rows.weights) {
            let mut score = 0.0;
            features.for_each_in_row(id, |j, x| score += x * solution[j]);
            features.for_each_in_row(id, |j, x| product[j] += weight * score * x);
        }
        CategorySchur::new(&features, &rows, category, |entry, j| entry + ridge(j), 2)
            .solve(&mut product);
        assert_eq!(product.len(), 37);
        assert!(product.iter().zip(solution).all(|(a, b)| (a - b).abs() < 1e-11), "{product:?}");
    }
}
