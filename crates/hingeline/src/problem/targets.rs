//! What rows are to predict, and how much each counts. Only [`super::Coding`] interprets a label.

use std::ops::Range;

/// The label and the positive weight of each of some rows.
#[derive(Clone, Copy)]
pub(crate) struct Targets<'a> {
    pub labels: &'a [u32],
    pub weights: &'a [f64],
}

impl Targets<'_> {
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self { labels: &self.labels[rows.clone()], weights: &self.weights[rows] }
    }

    /// A copy of those at these places.
    pub fn pick(self, places: impl Iterator<Item = usize>) -> TargetsBuf {
        let (labels, weights) = places.map(|i| (self.labels[i], self.weights[i])).unzip();
        TargetsBuf { labels, weights }
    }
}

/// Owned [`Targets`].
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct TargetsBuf {
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
}

impl TargetsBuf {
    pub fn view(&self) -> Targets<'_> {
        Targets { labels: &self.labels, weights: &self.weights }
    }
}
