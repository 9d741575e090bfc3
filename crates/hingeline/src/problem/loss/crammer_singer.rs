//! The Crammer-Singer loss: the largest of a row's terms, or zero. Its dual variables sum to at most one.

use super::hinge::joint_shift;
use super::{Derivatives, ProxTerm, TermLoss};
use crate::linalg::{vector::sum, vectorized};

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

    fn derivatives(&self, terms: &[f64], prox: Option<ProxTerm>, out: &mut Derivatives) {
        let size = terms.len() / out.couplings.len();
        out.couplings.fill(0.0);
        let Some(ProxTerm { centre, sigma }) = prox else {
            out.duals.fill(0.0);
            out.curvatures.fill(0.0);
            for (duals, terms) in out.duals.chunks_mut(size).zip(terms.chunks(size)) {
                let top = (0..size).fold(0, |top, j| if terms[j] > terms[top] { j } else { top });
                duals[top] = f64::from(u8::from(terms[top] > 0.0));
            }
            return;
        };
        vectorized(
            #[inline(always)]
            || {
                let results = out.duals.iter_mut().zip(&mut out.curvatures);
                for ((slope, curvature), (t, a)) in results.zip(terms.iter().zip(centre)) {
                    let free = a + sigma * t;
                    (*slope, *curvature) = if free > 0.0 { (free, sigma) } else { (0.0, 0.0) };
                }
                let rows =
                    out.duals.chunks_exact_mut(size).zip(out.curvatures.chunks_exact_mut(size));
                for ((duals, curvatures), coupling) in rows.zip(&mut out.couplings) {
                    match project(duals, &mut out.scratch) {
                        0 => {}
                        // One slope that takes the whole cap cannot move.
                        1 => curvatures.fill(0.0),
                        sharing => {
                            curvatures
                                .iter_mut()
                                .zip(&*duals)
                                .for_each(|(h, &a)| *h = if a > 0.0 { sigma } else { 0.0 });
                            *coupling =
                                if sigma > 0.0 { 1.0 / (sigma * sharing as f64) } else { 0.0 };
                        }
                    }
                }
            },
        );
    }

    fn dual_values(&self, _: &[f64], values: &mut [f64]) {
        values.fill(0.0);
    }

    fn ascend(&self, terms: &[f64], q: f64, _: bool, duals: &mut [f64], scratch: &mut Vec<f64>) {
        let rate = 1.0 / q;
        let shift = joint_shift(terms, duals, |a, t| a + t * rate, 1.0, f64::INFINITY);
        duals.iter_mut().zip(terms).for_each(|(a, t)| *a = (*a + (t * rate - shift)).max(0.0));
        project(duals, scratch);
    }
}

/// Projects values of zero or more onto Σa ≤ 1, by Michelot's method. If the cap binds, returns how
/// many share it.
#[inline(always)]
fn project(values: &mut [f64], scratch: &mut Vec<f64>) -> usize {
    if sum(values) <= 1.0 {
        return 0;
    }
    // Most are zero, so the rest are set apart.
    scratch.resize(values.len(), 0.0);
    let (few, mut count) = (&mut scratch[..], 0);
    for &a in &*values {
        few[count] = a;
        count += usize::from(a > 0.0);
    }
    let few = &few[..count];
    // Measuring from the top keeps the one exact, however large the values are.
    let top = few.iter().fold(0.0, |top, &a| if a > top { a } else { top });
    let (mut level, mut sharing) = (-top.min(1.0), usize::MAX);
    loop {
        let above = few.iter().map(|a| a - top).filter(|&a| a > level);
        let (total, count) = above.fold((0.0, 0), |(total, count), a| (total + a, count + 1));
        if count >= sharing {
            break;
        }
        (level, sharing) = (((total - 1.0) / count as f64).max(level), count);
    }
    values.iter_mut().for_each(|a| *a = if *a - top > level { (*a - top) - level } else { 0.0 });
    sharing
}
