//! The hinge max(0, t) and its square. On joint terms they are the Weston-Watkins losses.

use super::{Derivatives, ProxTerm, TermLoss};
use crate::linalg::{vector::update, vectorized};

pub(super) struct Hinge<const SQUARED: bool>;

impl<const SQUARED: bool> Hinge<SQUARED> {
    /// The largest feasible slope.
    const CAP: f64 = if SQUARED { f64::INFINITY } else { 1.0 };
    /// The conjugate's second derivative.
    const STIFFNESS: f64 = if SQUARED { 0.5 } else { 0.0 };
}

impl<const SQUARED: bool> TermLoss for Hinge<SQUARED> {
    fn couples(&self) -> bool {
        false
    }

    fn values(&self, terms: &[f64], values: &mut [f64]) {
        update(values, terms, |_, t| {
            if t < 0.0 {
                0.0
            } else if SQUARED {
                t * t
            } else {
                t
            }
        });
    }

    fn derivatives(&self, terms: &[f64], prox: Option<ProxTerm>, out: &mut Derivatives) {
        let Some(ProxTerm { centre, sigma }) = prox else {
            update(&mut out.duals, terms, |_, t| {
                if t <= 0.0 {
                    0.0
                } else if SQUARED {
                    2.0 * t
                } else {
                    1.0
                }
            });
            return update(
                &mut out.curvatures,
                terms,
                |_, t| if SQUARED && t > 0.0 { 2.0 } else { 0.0 },
            );
        };
        let damping = 1.0 / (1.0 + Self::STIFFNESS * sigma);
        let results = out.duals.iter_mut().zip(&mut out.curvatures);
        vectorized(
            #[inline(always)]
            || {
                for ((slope, curvature), (t, a)) in results.zip(terms.iter().zip(centre)) {
                    let free = (a + sigma * t) * damping;
                    *slope = free.clamp(0.0, Self::CAP);
                    *curvature = if free > 0.0 && free < Self::CAP { sigma * damping } else { 0.0 };
                }
            },
        );
    }

    fn dual_values(&self, duals: &[f64], values: &mut [f64]) {
        update(values, duals, |_, a| -0.5 * Self::STIFFNESS * a * a);
    }

    fn ascend(&self, terms: &[f64], q: f64, joint: bool, duals: &mut [f64], _: &mut Vec<f64>) {
        let rate = 1.0 / (q + Self::STIFFNESS);
        let free = |a: f64, t: f64| a + (t - Self::STIFFNESS * a) * rate;
        let shift = if joint { joint_shift(terms, duals, free, q * rate, Self::CAP) } else { 0.0 };
        for (a, &t) in duals.iter_mut().zip(terms) {
            *a = (free(*a, t) - shift).clamp(0.0, Self::CAP);
        }
    }
}

/// The shift s that all of a joint row's new dual variables share, `clamp(free − s, 0, cap)`.
///
/// It solves s = `pull` · Σ (new − old), which is monotone and piecewise linear, by Newton's method
/// inside a bracket (Wang and Scott, arXiv 2102.05640, sort instead).
#[inline(always)]
pub(super) fn joint_shift(
    terms: &[f64],
    duals: &[f64],
    free: impl Fn(f64, f64) -> f64,
    pull: f64,
    cap: f64,
) -> f64 {
    let (mut shift, mut low, mut high) = (0.0, f64::NEG_INFINITY, f64::INFINITY);
    for _ in 0..100 {
        let (mut change, mut moving) = (0.0, 0.0);
        for (&a, &t) in duals.iter().zip(terms) {
            let new = free(a, t) - shift;
            change += new.clamp(0.0, cap) - a;
            moving += f64::from(u8::from(new > 0.0 && new < cap));
        }
        let excess = shift - pull * change;
        if excess.abs() <= 1e-13 * shift.abs() {
            break;
        }
        *(if excess > 0.0 { &mut high } else { &mut low }) = shift;
        let next = shift - excess / (1.0 + pull * moving);
        if (next - shift).abs() <= 1e-15 * (1.0 + shift.abs()) * change.abs().min(1.0) {
            return next;
        }
        shift = if next > low && next < high { next } else { 0.5 * (low + high) };
        if !(shift > low && shift < high) {
            return next;
        }
    }
    shift
}
