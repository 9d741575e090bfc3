//! Finds most rows' top score in f32, at twice the speed, with proof that f64 would agree.

use crate::matrix::{Features, Precision, Reader, Weights, vector};

/// Weights in f32, with a bound on the error that they and the arithmetic make.
pub(super) struct Screen<'a> {
    weights: Weights,
    bias: &'a [f64],
    /// The most that two scores' difference can be off, for each unit of a row's length.
    error: f64,
}

impl<'a> Screen<'a> {
    pub fn new(features: &Features, weights: &[f64], bias: &'a [f64]) -> Self {
        let k = bias.len();
        let length = |c: usize| weights[c..].iter().step_by(k).map(|w| w * w).sum::<f64>().sqrt();
        // In any order, a dot product of n terms errs by at most about n·ε/2 · ‖x‖‖w‖.
        let error = 1.1
            * (features.width() + 4) as f64
            * f64::from(f32::EPSILON)
            * (0..k).map(length).fold(1e-20, f64::max);
        Self { weights: Weights::new(features, weights, k, Precision::Single), bias, error }
    }

    /// Writes rough scores. Returns the places of the rows whose top score is in doubt.
    pub fn scores(&self, reader: &mut Reader, rows: &[u32], scores: &mut [f64]) -> Vec<usize> {
        let (k, size, mut doubtful) = (self.bias.len(), reader.tile_rows(), Vec::new());
        for (first, scores) in (0..).step_by(size).zip(scores.chunks_mut(size * k)) {
            let (tile, rest) = rows[first..].split_at(scores.len() / k);
            reader.expect(rest);
            reader.scores(tile, &self.weights, scores);
            let error = self.error * reader.tile_length(&self.weights);
            for (place, scores) in (first..).zip(scores.chunks_mut(k)) {
                let is_finite = vector::sum(scores).is_finite();
                let (mut top, mut second) = (f64::MIN, f64::MIN);
                for (score, bias) in scores.iter_mut().zip(self.bias) {
                    *score += bias;
                    (top, second) = (top.max(*score), second.max(top.min(*score)));
                }
                if !(is_finite && top - second > error + 1e-15 * top.abs()) {
                    doubtful.push(place);
                }
            }
        }
        doubtful
    }
}
