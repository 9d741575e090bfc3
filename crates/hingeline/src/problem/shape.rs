//! The measured properties of the rows, from which methods are chosen.
//!
//! *Work* is counted in the time of one f32 multiply-add inside a matrix product. Methods switch on
//! work and never on a clock, so that results repeat.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub rows: usize,
    /// Features, and one for the bias.
    pub width: usize,
    pub sparse: bool,
    pub entries_per_row: usize,
    pub gram_work_per_row: usize,
    /// The start and end of a long run of columns of which no row holds two, if the rows are local.
    pub category: Option<(usize, usize)>,
    /// The bytes that a solver may spend, beyond copies of the weights and the scores.
    pub budget: usize,
    pub mean_weight: f64,
    /// The mean of ‖x‖².
    pub mean_norm: f64,
    /// The work that any request costs, however few the rows.
    pub latency: f64,
    /// The work of bringing back each number of an answer.
    pub traffic: f64,
}

impl Shape {
    /// Whether the rows are in another process, so that each request is dear.
    pub fn is_remote(&self) -> bool {
        self.traffic > 0.0
    }

    /// The work of fetching and converting one row, and adding it to a Gram matrix.
    pub fn gram_row_work(&self) -> f64 {
        (self.gram_work_per_row + 40 * self.entries_per_row) as f64
    }

    /// The work of one product with this many rows.
    pub fn pass_work(&self, rows: usize, outputs: usize) -> f64 {
        let per_entry =
            if self.sparse { 40 + 6 * outputs } else { 12 + outputs + outputs.min(32) / 3 };
        (rows * (self.entries_per_row * per_entry + 100 + 20 * outputs) + 40 * self.width * outputs)
            as f64
            + self.latency
    }

    /// The work of one step of descent: two products, and a few evaluations of the loss.
    pub fn step_work(&self, outputs: usize) -> f64 {
        2.0 * self.pass_work(self.rows, outputs) + (300 * self.rows * outputs) as f64
    }
}
