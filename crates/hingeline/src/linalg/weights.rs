//! Parameters, laid out for the kernels.

use fearless_simd::dispatch;

use super::memory::Aligned;
use super::simd::{Real, lanes, level, vectorized, with_real};
use super::{Features, Precision, dense, room, zeros};
use crate::threads;

/// Parameters θ, rearranged for the kernels of one matrix.
///
/// Outside this type θ is always a flat f64 slice, feature by feature with the bias last:
/// `theta[j * outputs + c]`.
pub(crate) struct Weights {
    pub(super) numbers: Aligned,
    pub(super) precision: Precision,
    width: usize,
    pub(super) outputs: usize,
    /// The distances from one feature to the next, and from one output to the next.
    pub(super) steps: (usize, usize),
    pub(super) len: usize,
}

/// Whether these numbers lose nothing in f32.
pub(crate) fn fits_single(values: &[f64]) -> bool {
    let fits = |run: &[f64]| run.iter().fold(true, |all, &w| all & (f64::from(w as f32) == w));
    vectorized(
        #[inline(always)]
        || values.chunks(1024).all(fits),
    )
}

impl Weights {
    pub fn zeros(features: &Features, outputs: usize, precision: Precision) -> Self {
        let (width, lanes) = (features.width(), lanes(precision));
        let steps = match (features.x.is_sparse(), outputs) {
            (true, 1) => (1, 1),
            (true, _) => (outputs.next_multiple_of(lanes), 1),
            (false, _) => (1, width.next_multiple_of(lanes)),
        };
        let len = if features.x.is_sparse() { width * steps.0 } else { outputs * steps.1 };
        let numbers = Aligned::new(len * with_real!(precision, T => size_of::<T>()));
        Self { numbers, precision, width, outputs, steps, len }
    }

    /// Packs θ. If it has no bias row, the bias is zero.
    pub fn new(features: &Features, theta: &[f64], outputs: usize, precision: Precision) -> Self {
        let mut weights = Self::zeros(features, outputs, precision);
        weights.set(0, theta);
        weights
    }

    /// Packs θ for scores in f64 arithmetic. A sparse product with one output is that in any case, so
    /// weights that lose nothing in f32 are stored so, and take half the cache.
    pub fn exact(features: &Features, theta: &[f64], outputs: usize) -> Self {
        let pack = |precision| Self::new(features, theta, outputs, precision);
        if features.overflows_cache(outputs) && outputs == 1 && fits_single(&theta[..1024]) {
            let (fits, narrow) =
                threads::join(theta.len() / 8, || fits_single(theta), || pack(Precision::Single));
            if fits {
                return narrow;
            }
        }
        pack(Precision::Double)
    }

    /// Overwrites the weights of the features from `first` on.
    pub fn set(&mut self, first: usize, theta: &[f64]) {
        let (feature_step, output_step) = self.steps;
        with_real!(self.precision, T => {
            let numbers = &mut self.numbers.get_mut::<T>()[first * feature_step..];
            if feature_step == self.outputs {
                numbers.iter_mut().zip(theta).for_each(|(to, &value)| *to = T::narrow(value));
                return;
            }
            for (j, feature) in theta.chunks_exact(self.outputs).enumerate() {
                for (c, &value) in feature.iter().enumerate() {
                    numbers[j * feature_step + c * output_step] = T::narrow(value);
                }
            }
        });
    }

    /// Adds the weights of the features from `first` on to `theta`, as far as it reaches.
    pub fn add_to(&self, first: usize, theta: &mut [f64]) {
        let (feature_step, output_step) = self.steps;
        with_real!(self.precision, T => {
            let numbers = &self.numbers.get::<T>()[first * feature_step..];
            if feature_step == self.outputs {
                theta.iter_mut().zip(numbers).for_each(|(to, value)| *to += value.widen());
                return;
            }
            for (j, feature) in theta.chunks_exact_mut(self.outputs).enumerate() {
                for (c, value) in feature.iter_mut().enumerate() {
                    *value += numbers[j * feature_step + c * output_step].widen();
                }
            }
        });
    }

    pub fn to_theta(&self) -> Vec<f64> {
        if self.steps == (self.outputs, 1) {
            let mut theta = room(self.len);
            with_real!(self.precision, T => {
                theta.extend(self.numbers.get::<T>()[..self.len].iter().map(|w| w.widen()));
            });
            return theta;
        }
        let mut theta = zeros(self.width * self.outputs);
        self.add_to(0, &mut theta);
        theta
    }

    pub fn into_theta(self) -> Vec<f64> {
        match (self.precision, self.steps) == (Precision::Double, (self.outputs, 1)) {
            true => self.numbers.into_vec(),
            false => self.to_theta(),
        }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Starts fetching the weights that a sparse row will need.
    pub fn prefetch(&self, features: &Features, row: u32) {
        let step = self.steps.0 * with_real!(self.precision, T => size_of::<T>());
        let (start, span) = (self.numbers.get::<u8>().as_ptr(), features.x.span(row as usize));
        for &j in features.x.pattern.map_or(&[][..], |pattern| &pattern.indices[span]) {
            super::memory::prefetch(start.wrapping_add(j as usize * step));
        }
    }

    /// The sum of the squares of all the weights, the bias included.
    pub fn squared_norm(&self) -> f64 {
        with_real!(self.precision, T => {
            let parts = self.numbers.get::<T>()[..self.len].chunks(4096);
            let square = |part: &[T]| dispatch!(level(), simd => dense::dot(simd, part, part));
            parts.map(|part| square(part).widen()).sum()
        })
    }

    pub fn copy_from(&mut self, other: &Self) {
        with_real!(self.precision, T => {
            let numbers = &mut self.numbers.get_mut::<T>()[..self.len];
            numbers.copy_from_slice(&other.numbers.get()[..self.len]);
        });
    }

    /// Sets both to their mean.
    pub fn meet(&mut self, other: &mut Self) {
        Self::pool(vec![(0.5, self), (0.5, other)]);
    }

    pub fn clear(&mut self) {
        self.numbers.get_mut::<f64>().fill(0.0);
    }
}
