//! A run of sparse columns of which no row holds two, as a one-hot category is. Their block of a
//! Gram matrix is diagonal.

use std::ops::Range;

use super::simd::Real;
use super::sparse::scatter;
use super::view::each_precision;
use super::{Features, Matrix, zeros};

impl Matrix<'_> {
    /// The longest run of columns of which none of these sparse rows holds two.
    pub(crate) fn longest_category(&self, rows: impl Iterator<Item = u32>) -> Range<usize> {
        // The nearest later column that shares a row with each.
        let mut ends = vec![self.columns as u32; self.columns];
        for row in rows {
            for pair in self.row_bytes(row).1.windows(2) {
                if pair[1] < ends[pair[0] as usize] {
                    ends[pair[0] as usize] = pair[1];
                }
            }
        }
        let runs = ends.iter().enumerate().rev().scan(self.columns, |end, (start, &own)| {
            *end = (*end).min(own as usize);
            Some(start..*end)
        });
        runs.max_by_key(Range::len).unwrap_or_default()
    }
}

impl Features<'_> {
    /// The weighted Gram matrix of sparse rows, without the zeros of a `category`'s block.
    ///
    /// It has a line for each of the other columns and then for each of the category's. A line holds
    /// the products with the other columns (among those, only the lower half), and one more number:
    /// a category column's own square.
    pub fn bordered_gram(
        &self,
        rows: &[u32],
        weights: &[f64],
        category: &Range<usize>,
    ) -> Vec<f64> {
        let rest = self.width() - category.len();
        let mut lines: Vec<f64> = zeros(self.width() * (rest + 1));
        let Some(pattern) = self.x.pattern else { return lines };
        let (mut columns, mut entries) = (Vec::new(), Vec::new());
        each_precision!(self.x.values, values => for (&row, &weight) in rows.iter().zip(weights) {
            let (span, mut level) = (self.x.span(row as usize), None);
            columns.clear();
            entries.clear();
            for (&j, x) in pattern.indices[span.clone()].iter().zip(&values[span]) {
                if category.contains(&(j as usize)) {
                    level = Some((rest + j as usize - category.start, x.widen()));
                } else {
                    columns.push(if (j as usize) < category.start { j } else { j - category.len() as u32 });
                    entries.push(x.widen());
                }
            }
            columns.push(rest as u32 - 1);
            entries.push(self.constant);
            let mut add = |line: usize, x: f64, first: usize| {
                let line = &mut lines[line * (rest + 1)..][..rest];
                // SAFETY: the columns outside the category were renumbered to be below `rest`.
                unsafe { scatter(&columns[first..], &entries[first..], line.as_mut_ptr(), |_, y| weight * x * y) };
            };
            (0..columns.len()).for_each(|at| add(columns[at] as usize, entries[at], at));
            if let Some((line, x)) = level {
                add(line, x, 0);
                lines[line * (rest + 1) + rest] += weight * x * x;
            }
        });
        lines
    }
}
