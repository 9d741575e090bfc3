//! Sums of rows times factors.

use crate::linalg::{Features, Precision, Reader, Weights, vector};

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
    pub recent: Weights,
    recent_rows: usize,
    /// What has been moved out of `recent`; empty until then.
    total: Vec<f64>,
    places: Vec<usize>,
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
            total: Vec::new(),
            places: Vec::new(),
            kept: Vec::new(),
        }
    }

    pub fn add(&mut self, ids: &[u32], factors: &[f64]) {
        if self.recent_rows >= SINGLE_RUN && self.recent.precision() == Precision::Single {
            match self.total.is_empty() {
                true => self.total = self.recent.to_theta(),
                false => self.recent.add_to(0, &mut self.total),
            }
            self.recent.clear();
            self.recent_rows = 0;
        }
        self.reader.add(ids, factors, &mut self.recent);
        self.recent_rows += ids.len();
    }

    /// As [`Self::add`], but never reads a row whose factors are all zero. Spoils `factors`.
    pub fn add_nonzero(&mut self, ids: &[u32], factors: &mut [f64]) {
        let k = factors.len() / ids.len();
        let places = vector::nonzero_rows(factors, k, &mut self.places);
        if places.len() == ids.len() {
            return self.add(ids, factors);
        }
        let mut kept = std::mem::take(&mut self.kept);
        kept.clear();
        kept.extend(places.iter().map(|&r| ids[r]));
        for (to, &r) in places.iter().enumerate() {
            match k {
                1 => factors[to] = factors[r],
                _ => factors.copy_within(r * k..(r + 1) * k, to * k),
            }
        }
        self.add(&kept, factors);
        self.kept = kept;
    }

    pub fn finish(mut self) -> Vec<f64> {
        if self.total.is_empty() {
            return self.recent.into_theta();
        }
        self.recent.add_to(0, &mut self.total);
        self.total
    }
}
