//! Finds most rows' top score in f32, with proof that f64 would agree.

use crate::linalg::Rough;

/// Writes the likely class of each row, and returns the rows whose class is in doubt.
pub(super) fn screen(rough: &Rough, rows: &[u32], classes: &mut [u32]) -> Vec<u32> {
    let mut doubtful = Vec::new();
    rough.score(rows, |places, scores, error| {
        let scores = scores.chunks_exact(scores.len() / places.len());
        for ((&row, class), scores) in
            rows[places.clone()].iter().zip(&mut classes[places]).zip(scores)
        {
            let (mut top, mut second, mut sum) = (f64::MIN, f64::MIN, 0.0);
            for (c, &score) in (0..).zip(scores) {
                // Bare comparisons make no branches. A NaN shows in the sum.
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
    });
    doubtful
}
