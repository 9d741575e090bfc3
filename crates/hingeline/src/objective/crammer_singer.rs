//! The Crammer-Singer loss: the largest of a row's terms, or zero. Its slopes sum to at most one.

use super::hinge::joint_shift;
use super::{Anchor, Derivatives, TermLoss};

pub(super) struct CrammerSinger;

impl TermLoss for CrammerSinger {
    fn couples(&self) -> bool {
        true
    }

    fn values(&self, terms: &[f64], values: &mut [f64]) {
        for (terms, value) in terms.chunks(terms.len() / values.len()).zip(values) {
            *value = terms.iter().fold(0.0, |top, &t| if t > top { t } else { top });
        }
    }

    fn derivatives(&self, terms: &[f64], anchor: Option<Anchor>, out: &mut Derivatives) {
        let size = terms.len() / out.couplings.len();
        let results = out.slopes.chunks_mut(size).zip(out.curvatures.chunks_mut(size));
        for (row, ((slopes, curvatures), coupling)) in results.zip(&mut out.couplings).enumerate() {
            let terms = &terms[row * size..][..size];
            *coupling = 0.0;
            let Some(Anchor { multipliers, sigma }) = anchor else {
                let top = (0..size).fold(0, |top, j| if terms[j] > terms[top] { j } else { top });
                slopes.fill(0.0);
                curvatures.fill(0.0);
                slopes[top] = f64::from(u8::from(terms[top] > 0.0));
                continue;
            };
            for ((slope, t), a) in slopes.iter_mut().zip(terms).zip(&multipliers[row * size..]) {
                *slope = a + sigma * t;
            }
            let capped = project(slopes);
            // One slope that takes the whole cap cannot move.
            let curvature = if capped == 1 { 0.0 } else { sigma };
            for (to, &slope) in curvatures.iter_mut().zip(&*slopes) {
                *to = if slope > 0.0 { curvature } else { 0.0 };
            }
            if capped > 1 && sigma > 0.0 {
                *coupling = 1.0 / (sigma * capped as f64);
            }
        }
    }

    fn dual_values(&self, _: &[f64], values: &mut [f64]) {
        values.fill(0.0);
    }

    fn ascend(&self, terms: &[f64], q: f64, _: bool, slopes: &mut [f64], _: &mut Vec<f64>) {
        let rate = 1.0 / q;
        let shift = joint_shift(terms, slopes, |a, t| a + t * rate, 1.0, f64::INFINITY);
        slopes.iter_mut().zip(terms).for_each(|(a, t)| *a += t * rate - shift);
        project(slopes);
    }
}

/// Projects onto {a ≥ 0, Σa ≤ 1} by Michelot's method. If the cap binds, returns how many share it.
fn project(values: &mut [f64]) -> usize {
    let above = |values: &[f64], level: f64| {
        values.iter().fold(
            (0.0, 0),
            |(sum, count), &a| if a > level { (sum + a, count + 1) } else { (sum, count) },
        )
    };
    let (mut level, mut sharing) = (0.0, 0);
    if above(values, level).0 > 1.0 {
        // Measuring from the top keeps the one exact, however large the values are.
        let top = values.iter().copied().fold(0.0, f64::max);
        values.iter_mut().for_each(|a| *a -= top);
        level = -top.min(1.0);
        let (mut sum, mut count) = above(values, level);
        while sharing == 0 || count < sharing {
            (level, sharing) = ((sum - 1.0) / count as f64, count);
            (sum, count) = above(values, level);
        }
    }
    values.iter_mut().for_each(|a| *a = if *a > level { *a - level } else { 0.0 });
    sharing
}
