//! Changes to packed weights in place, for gradient descent.

use super::simd::{Real, vectorized, with_real};
use super::{Weights, vector};
use crate::threads;

/// w ← shrink(w − `drift` · v, `threshold`), then v ← `decay` · v.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub drift: f64,
    pub decay: f64,
    pub threshold: f64,
}

/// Moves `value` towards zero by `threshold`, stopping there.
#[inline(always)]
pub(crate) fn shrink(value: f64, threshold: f64) -> f64 {
    value - value.max(-threshold).min(threshold)
}

impl Move {
    #[inline(always)]
    fn apply<T: Real>(self, weights: &mut [T], velocity: Option<&mut [T]>) {
        let Some(velocity) = velocity else {
            return weights
                .iter_mut()
                .for_each(|w| *w = T::narrow(shrink(w.widen(), self.threshold)));
        };
        for (w, v) in weights.iter_mut().zip(velocity) {
            *w = T::narrow(shrink(w.widen() - self.drift * v.widen(), self.threshold));
            // A velocity left to decay would become subnormal, and slow.
            *v = T::flushed(self.decay * v.widen());
        }
    }
}

impl Weights {
    pub fn move_all(&mut self, velocity: Option<&mut Self>, change: Move) {
        with_real!(self.precision, T => vectorized(#[inline(always)] || {
            let velocity = velocity.map(|velocity| velocity.numbers.get_mut::<T>());
            change.apply(&mut self.numbers.get_mut::<T>()[..self.len], velocity);
        }));
    }

    #[inline]
    pub fn move_feature(&mut self, feature: usize, mut velocity: Option<&mut Self>, change: Move) {
        // A feature's weights lie side by side only if the matrix is sparse.
        let run = if self.steps.1 == 1 { self.outputs } else { 1 };
        for output in (0..self.outputs).step_by(run) {
            let first = feature * self.steps.0 + output * self.steps.1;
            with_real!(self.precision, T => {
                let velocity = velocity.as_mut().map(|v| &mut v.numbers.get_mut::<T>()[first..][..run]);
                change.apply(&mut self.numbers.get_mut::<T>()[first..][..run], velocity);
            });
        }
    }

    pub fn scale(&mut self, factor: f64) {
        with_real!(self.precision, T => vectorized(#[inline(always)] || {
            let numbers = &mut self.numbers.get_mut::<T>()[..self.len];
            numbers.iter_mut().for_each(|w| *w *= T::narrow(factor));
        }));
    }

    pub fn scale_feature(&mut self, feature: usize, factor: f64) {
        with_real!(self.precision, T => {
            let numbers = self.numbers.get_mut::<T>()[feature * self.steps.0..].iter_mut();
            numbers.step_by(self.steps.1).take(self.outputs).for_each(|w| *w *= T::narrow(factor));
        });
    }

    /// Becomes `own` times itself, plus `factor` times weights of the same shape.
    pub fn combine(&mut self, own: f64, factor: f64, other: &Self) {
        with_real!(self.precision, T => vectorized(#[inline(always)] || {
            let pairs = self.numbers.get_mut::<T>()[..self.len].iter_mut().zip(other.numbers.get::<T>());
            pairs.for_each(|(w, &other)| *w = T::narrow(own) * *w + T::narrow(factor) * other);
        }));
    }

    /// Sets each of them to their sum, taken with these factors.
    pub fn pool(mut all: Vec<(f64, &mut Self)>) {
        let (len, precision) = (all[0].1.len, all[0].1.precision);
        let share = len.div_ceil(threads::shares(len / 4));
        with_real!(precision, T => {
            let mut parts: Vec<Vec<(T, &mut [T])>> = (0..len.div_ceil(share)).map(|_| Vec::new()).collect();
            for (factor, weights) in &mut all {
                let pieces = weights.numbers.get_mut::<T>()[..len].chunks_mut(share);
                parts.iter_mut().zip(pieces).for_each(|(part, piece)| part.push((T::narrow(*factor), piece)));
            }
            threads::map(parts, |mut part| vectorized(#[inline(always)] || pool_part(&mut part)));
        });
    }

    /// Σ|w| and Σw², with each weight shrunk by `threshold`.
    pub fn norms(&self, threshold: f64) -> (f64, f64) {
        let (mut sizes, mut sums) = ([0.0; 512], (0.0, 0.0));
        with_real!(self.precision, T => vectorized(#[inline(always)] || {
            for run in self.numbers.get::<T>()[..self.len].chunks(sizes.len()) {
                let sizes = &mut sizes[..run.len()];
                for (size, w) in sizes.iter_mut().zip(run) {
                    let excess = w.widen().abs() - threshold;
                    *size = if excess < 0.0 { 0.0 } else { excess };
                }
                sums = (sums.0 + vector::sum(sizes), sums.1 + vector::dot(sizes, sizes));
            }
        }));
        sums
    }
}

#[inline(always)]
fn pool_part<T: Real>(pieces: &mut [(T, &mut [T])]) {
    const RUN: usize = 512;
    let len = pieces[0].1.len();
    for start in (0..len).step_by(RUN) {
        let mut sums = [T::default(); RUN];
        let sums = &mut sums[..RUN.min(len - start)];
        for (factor, piece) in pieces.iter() {
            sums.iter_mut().zip(&piece[start..]).for_each(|(sum, &w)| *sum += *factor * w);
        }
        pieces.iter_mut().for_each(|(_, piece)| piece[start..][..sums.len()].copy_from_slice(sums));
    }
}
