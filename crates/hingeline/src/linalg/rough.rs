//! Scores of dense rows in f32, at twice the speed of f64, with a bound on their error.

use super::{Features, Matrix, Precision, Reader, Weights};

pub(crate) struct Rough<'a> {
    features: Features<'a>,
    weights: Weights,
    bias: Vec<f64>,
    /// The most that two scores' difference can be off, for each unit of a row's length.
    error: f64,
}

impl<'a> Rough<'a> {
    pub fn new(x: Matrix<'a>, weights: &[f64], bias: Vec<f64>) -> Self {
        let (features, k) = (Features::new(x, 0.0), bias.len());
        let length =
            |c: usize| weights.iter().skip(c).step_by(k).map(|w| w * w).sum::<f64>().sqrt();
        // In any order, a dot product of n terms errs by at most about n·ε/2 · ‖x‖‖w‖.
        let error = 1.1
            * (features.width() + 4) as f64
            * f64::from(f32::EPSILON)
            * (0..k).map(length).fold(1e-20, f64::max);
        let weights = Weights::new(&features, weights, k, Precision::Single);
        Self { features, weights, bias, error }
    }

    /// Gives `visit` the places of a few rows at a time, their scores, and the most that one of a
    /// row's scores, or a difference of two, can be off. Overflow makes that or a score not finite.
    pub fn score(&self, rows: &[u32], mut visit: impl FnMut(std::ops::Range<usize>, &[f64], f64)) {
        let k = self.bias.len();
        let mut reader = Reader::direct(&self.features, k, Precision::Single);
        let (size, mut scores) = (reader.tile_rows(), Vec::new());
        for (first, tile) in (0..).step_by(size).zip(rows.chunks(size)) {
            scores.resize(tile.len() * k, 0.0);
            reader.expect(&rows[first + tile.len()..]);
            reader.scores(tile, &self.weights, &mut scores);
            for scores in scores.chunks_exact_mut(k) {
                scores.iter_mut().zip(&self.bias).for_each(|(score, bias)| *score += bias);
            }
            // The second term covers entries whose squares are too small for f32.
            let length = reader.squares(tile, &self.weights).sqrt() + 1e-15;
            visit(first..first + tile.len(), &scores, self.error * length);
        }
    }
}
