//! Sums of rows times factors.

use crate::matrix::{Features, Precision, Reader, Weights, zeros};

/// Rows whose gradient may be summed in f32 before it is moved to f64.
const SINGLE_RUN: usize = 4096;

/// The next `count` rows in two parts, for two products to fetch one each as they work.
pub(super) fn halves(rows: &[u32], count: usize) -> (&[u32], &[u32]) {
    let count = count.min(rows.len());
    rows[..count].split_at(count / 2)
}

/// A running sum of rows times factors.
pub(super) struct Gradient<'a> {
    pub reader: Reader<'a>,
    recent: Weights,
    recent_rows: usize,
    total: Vec<f64>,
    kept: Vec<u32>,
}

impl<'a> Gradient<'a> {
    pub fn new(features: &'a Features, outputs: usize, precision: Precision) -> Self {
        let (reader, recent) = (
            Reader::new(features, outputs, precision),
            Weights::zeros(features, outputs, precision),
        );
        Self {
            reader,
            recent,
            recent_rows: 0,
            total: zeros(features.width() * outputs),
            kept: Vec::new(),
        }
    }

    pub fn add(&mut self, ids: &[u32], factors: &[f64]) {
        if self.recent_rows >= SINGLE_RUN && self.recent.precision() == Precision::Single {
            self.recent.add_to(0, &mut self.total);
            self.recent.clear();
            self.recent_rows = 0;
        }
        self.reader.add(ids, factors, &mut self.recent);
        self.recent_rows += ids.len();
    }

    /// As [`Self::add`], but never reads a row whose factors are all zero. Spoils `factors`.
    pub fn add_nonzero(&mut self, ids: &[u32], factors: &mut [f64]) {
        let (k, mut count) = (factors.len() / ids.len(), 0);
        let mut kept = std::mem::take(&mut self.kept);
        kept.resize(ids.len(), 0);
        for (r, &id) in ids.iter().enumerate() {
            kept[count] = id;
            if k == 1 {
                // Free of branches, which would often be mispredicted.
                factors[count] = factors[r];
                count += usize::from(factors[r] != 0.0);
            } else if factors[r * k..][..k].iter().any(|&factor| factor != 0.0) {
                if count < r {
                    factors.copy_within(r * k..(r + 1) * k, count * k);
                }
                count += 1;
            }
        }
        self.add(&kept[..count], factors);
        self.kept = kept;
    }

    pub fn finish(mut self) -> Vec<f64> {
        self.recent.add_to(0, &mut self.total);
        self.total
    }
}
