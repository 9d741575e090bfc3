//! Finds most rows' top score in f32, at twice the speed, with proof that f64 would agree.

use crate::matrix::{Features, InPlace, Precision, Reader, Weights};

/// Weights in f32, with a bound on the error that they and the arithmetic make.
pub(super) struct Screen<'a> {
    features: &'a Features<'a>,
    weights: Weights,
    in_place: Option<InPlace<'a>>,
    bias: &'a [f64],
    /// The most that two scores' difference can be off, for each unit of a row's length.
    error: f64,
}

impl<'a> Screen<'a> {
    pub fn new(features: &'a Features<'a>, weights: &[f64], bias: &'a [f64]) -> Self {
        let k = bias.len();
        let length = |c: usize| weights[c..].iter().step_by(k).map(|w| w * w).sum::<f64>().sqrt();
        // In any order, a dot product of n terms errs by at most about n·ε/2 · ‖x‖‖w‖.
        let error = 1.1
            * (features.width() + 4) as f64
            * f64::from(f32::EPSILON)
            * (0..k).map(length).fold(1e-20, f64::max);
        let in_place = InPlace::new(features.x, weights, k);
        let weights = Weights::new(features, weights, k, Precision::Single);
        Self { features, weights, in_place, bias, error }
    }

    /// Writes the likely class of consecutive rows, and returns those whose class is in doubt.
    pub fn classes(&self, rows: &[u32], classes: &mut [u32]) -> Vec<u32> {
        let k = self.bias.len();
        let mut reader = Reader::new(self.features, k, Precision::Single);
        let (size, mut doubtful) = (reader.tile_rows(), Vec::new());
        let (mut narrow, mut scores) = (vec![0.0; size * k], vec![0.0; size * k]);
        for (first, classes) in (0..).step_by(size).zip(classes.chunks_mut(size)) {
            let (tile, rest) = rows[first..].split_at(classes.len());
            let length = if let Some(in_place) = &self.in_place {
                let first = tile[0] as usize;
                let length = in_place.scores(first..first + tile.len(), &mut narrow);
                scores.iter_mut().zip(&narrow).for_each(|(to, &score)| *to = score.into());
                length
            } else {
                reader.expect(rest);
                reader.scores(tile, &self.weights, &mut scores);
                reader.tile_length(&self.weights)
            };
            let error = self.error * length;
            for ((&row, class), scores) in tile.iter().zip(classes).zip(scores.chunks_exact(k)) {
                let (mut top, mut second, mut sum) = (f64::MIN, f64::MIN, 0.0);
                for ((c, score), bias) in (0..).zip(scores).zip(self.bias) {
                    // Bare comparisons make no branches. A NaN shows in the sum.
                    let score = score + bias;
                    let lower = if score < top { score } else { top };
                    *class = std::hint::select_unpredictable(score > top, c, *class);
                    second = if lower > second { lower } else { second };
                    top = if score > top { score } else { top };
                    sum += score;
                }
                if !(sum.is_finite() && top - second > error + 1e-15 * top.abs()) {
                    doubtful.push(row);
                }
            }
        }
        doubtful
    }
}
