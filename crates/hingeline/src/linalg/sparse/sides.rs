//! Sums of long, wide sparse rows. Two threads share each sum, one on each side of a middle column,
//! so that each needs half the cache that a whole sum of its own would.

use super::single::add_spans;
use crate::linalg::memory::prefetch;
use crate::linalg::view::{Pattern, each_precision};
use crate::linalg::{Features, vector, zeros};
use crate::threads;

/// How many rows ahead a row's middle is fetched.
const FORESIGHT: usize = 8;

impl Features<'_> {
    /// Whether [`Self::sum_by_sides`] is the faster way to add up rows.
    pub fn suits_sides(&self, outputs: usize) -> bool {
        self.x.is_sparse() && outputs == 1 && self.width() > 1 << 18 && self.entries_per_row() > 128
    }

    /// The sum of sparse rows times their factors, the constant included.
    pub fn sum_by_sides(&self, rows: &[u32], factors: &[f64]) -> Vec<f64> {
        let pattern = self.x.pattern.expect("only sparse rows have sides");
        let mut places = Vec::new();
        let places = vector::nonzero_rows(factors, 1, &mut places);
        let terms: Vec<(u32, f64)> = places.iter().map(|&r| (rows[r], factors[r])).collect();
        let work = terms.len() * self.entries_per_row();
        let groups = threads::parts(terms.len(), threads::shares(work).div_ceil(2));
        let find_splits = || {
            let (middle, parts) =
                (middle_column(pattern, &terms), threads::split(terms.len(), work));
            (middle, threads::map(parts, |part| splits(pattern, &terms[part], middle)).concat())
        };
        let clear = || threads::map(groups.clone(), |_| zeros::<f64>(self.width()));
        let ((middle, splits), mut sums) = threads::join(work, find_splits, clear);
        let sides = sums.iter_mut().zip(groups).flat_map(|(sum, group)| {
            let (left, right) = sum.split_at_mut(middle);
            [(group.clone(), false, left), (group, true, right)]
        });
        threads::map(sides.collect(), |(group, is_right, sum)| {
            self.add_side(pattern, (&terms[group.clone()], &splits[group]), (middle, is_right), sum)
        });
        let mut total = sums.remove(0);
        sums.iter().for_each(|sum| vector::add_scaled(&mut total, 1.0, sum));
        total[self.x.columns] = self.constant * vector::sum(factors);
        total
    }

    /// `sum` holds the columns below `middle`, or those from it on.
    fn add_side(
        &self,
        pattern: Pattern,
        (terms, splits): (&[(u32, f64)], &[usize]),
        (middle, is_right): (usize, bool),
        sum: &mut [f64],
    ) {
        let columns = if is_right { middle..self.x.columns } else { 0..middle };
        assert!(sum.len() >= columns.len());
        let sum = sum.as_mut_ptr().wrapping_sub(columns.start);
        let spans = terms.iter().zip(splits).map(|(&(row, factor), &split)| {
            let span = pattern.span(row);
            (if is_right { split..span.end } else { span.start..split }, factor)
        });
        each_precision!(self.x.values, values => {
            // SAFETY: a row's indices increase and are below the width, so those on this side of its
            // split are all among `columns`, whose sums only this thread holds.
            unsafe { add_spans::<_, _, true>(pattern, values, spans, sum) }
        });
    }
}

/// The column that halves the entries of a sample of the rows.
fn middle_column(pattern: Pattern, terms: &[(u32, f64)]) -> usize {
    let sample = terms.iter().step_by(terms.len() / 32 + 1);
    let mut columns: Vec<u32> =
        sample.flat_map(|&(row, _)| &pattern.indices[pattern.span(row)]).copied().collect();
    let half = columns.len() / 2;
    if columns.is_empty() { 0 } else { *columns.select_nth_unstable(half).1 as usize }
}

/// Each row's first entry from `column` on. It is looked for from the row's middle outwards, since
/// bisection would wait for memory several times.
fn splits(pattern: Pattern, terms: &[(u32, f64)], column: usize) -> Vec<usize> {
    let split = |(at, &(row, _)): (usize, &(u32, f64))| {
        if let Some(&(later, _)) = terms.get(at + FORESIGHT) {
            let span = pattern.span(later);
            let middle = pattern.indices.as_ptr().wrapping_add(span.start.midpoint(span.end));
            [-16, 0, 16].into_iter().for_each(|step| prefetch(middle.wrapping_offset(step)));
        }
        let span = pattern.span(row);
        let (left, right) = pattern.indices[span.clone()].split_at(span.len() / 2);
        let beyond = left.iter().rev().take_while(|&&j| j as usize >= column).count();
        let short = right.iter().take_while(|&&j| (j as usize) < column).count();
        span.start + left.len() - beyond + short
    };
    terms.iter().enumerate().map(split).collect()
}
