//! Whether the columns that may move are few enough for Gram matrices of their own.

use super::Coordinate;
use crate::precond::Point;

pub(super) struct ActiveColumns {
    /// For each score, its columns in order, without the bias.
    pub columns: Vec<Vec<u32>>,
    /// The mean size of a matrix, and of the part of a row that it takes in.
    side: f64,
    entries: f64,
}

impl ActiveColumns {
    /// Returns nothing if the matrices would be much larger than the columns themselves.
    pub fn new(point: &Point, coordinates: &[Coordinate]) -> Option<Self> {
        let (k, shape) = (point.problem.outputs(), &point.shape);
        let mut columns = vec![Vec::new(); k];
        for feature in coordinates.chunk_by(|a, b| a.at / k == b.at / k) {
            let j = (feature[0].at / k) as u32;
            match feature.len() {
                _ if j as usize + 1 == shape.width => {}
                // These may all be shifted together.
                count if 2 * count > k => columns.iter_mut().for_each(|own| own.push(j)),
                _ => feature.iter().for_each(|c| columns[c.at % k].push(j)),
            }
        }
        let numbers: usize = columns.iter().map(|own| (own.len() + 1).pow(2)).sum();
        let side = (numbers as f64 / k as f64).sqrt();
        // Sparse columns that matter tend to be the fuller ones.
        let share = (side / shape.width as f64).powf(if shape.sparse { 0.5 } else { 1.0 });
        let entries = share * shape.entries_per_row as f64;
        let slack = if k == 1 { 2.0 } else { 16.0 };
        let pays =
            side * side <= slack * entries * shape.rows as f64 && 24 * numbers <= shape.budget;
        pays.then_some(Self { columns, side, entries })
    }

    /// The share of the rows to draw, at `draws` or more for each column, and the work of building.
    pub fn sample(&self, point: &Point, draws: f64) -> (f64, f64) {
        let (k, shape) = (self.columns.len() as f64, &point.shape);
        let product = (24.0 * self.entries.powi(2)).min(self.side * (self.side + 32.0)) / 2.0;
        let per_row = k * (product + 50.0 * shape.entries_per_row as f64);
        // A sparse column is in only a few of the rows drawn.
        let draws = draws
            * self.side
            * if shape.sparse { (self.side / self.entries).sqrt().max(1.0) * 0.25 } else { 1.0 };
        let rows = draws.max(0.5 * shape.step_work(self.columns.len()) / per_row);
        // Rows that cost less than factoring their matrix are not worth saving.
        let rows = rows.max(k * self.side.powi(3) / 3.0 / per_row);
        let work = rows.min(point.curved.min(shape.rows) as f64) * per_row
            + k * (200.0 * shape.rows as f64 + (100.0 + shape.traffic) * self.side.powi(2));
        (rows / shape.rows as f64, work + shape.latency)
    }
}
