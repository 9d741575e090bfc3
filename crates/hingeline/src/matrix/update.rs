//! Changes to packed weights in place, for gradient descent.

use super::Weights;
use super::simd::{Real, vectorized, with_real};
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

    /// Σ|w| and Σw².
    pub fn norms(&self) -> (f64, f64) {
        let mut sums = [[0.0; 8]; 2];
        with_real!(self.precision, T => vectorized(#[inline(always)] || {
            let (chunks, rest) = self.numbers.get::<T>()[..self.len].as_chunks::<8>();
            let mut add = |lane: usize, w: f64| {
                sums[0][lane] += w.abs();
                sums[1][lane] += w * w;
            };
            chunks.iter().for_each(|chunk| (0..8).for_each(|lane| add(lane, chunk[lane].widen())));
            rest.iter().for_each(|w| add(0, w.widen()));
        }));
        (sums[0].iter().sum(), sums[1].iter().sum())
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
