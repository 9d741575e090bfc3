//! The float types and SIMD levels that each kernel is compiled for.

use fearless_simd::{Level, Simd, SimdBase, SimdFloatElement, dispatch};
use serde::{Deserialize, Serialize};

/// The precision of a product's arithmetic, whatever the precision of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Precision {
    Single,
    Double,
}

/// Evaluates one expression with `$real` standing for the float type of a [`Precision`].
macro_rules! with_real {
    ($precision:expr, $real:ident => $body:expr) => {
        match $precision {
            $crate::linalg::Precision::Single => {
                type $real = f32;
                $body
            }
            $crate::linalg::Precision::Double => {
                type $real = f64;
                $body
            }
        }
    };
}
pub(super) use with_real;

pub(super) trait Real: SimdFloatElement + faer::traits::RealField + bytemuck::Pod {
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;

    /// As [`Self::narrow`], but zero where products with it would be subnormal, which is very slow
    /// on some processors.
    #[inline(always)]
    fn flushed(value: f64) -> Self {
        Self::narrow(if size_of::<Self>() == 4 && value.abs() < 1e-30 { 0.0 } else { value })
    }
}

impl Real for f32 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }
}

/// The widest vector of `T` at SIMD level `S`.
pub(super) type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

#[cfg(test)]
thread_local! {
    pub(super) static FORCED_LEVEL: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// The best SIMD level of this processor.
#[inline]
pub(super) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = FORCED_LEVEL.get() {
        return level;
    }
    Level::new()
}

/// Runs plain loops compiled for the best SIMD level. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(loops: impl FnOnce() -> R) -> R {
    dispatch!(level(), _ => loops())
}

/// How many numbers fill a vector.
pub(super) fn lanes(precision: Precision) -> usize {
    fn count<T: Real, S: Simd>(_: S) -> usize {
        Vector::<T, S>::LEN
    }
    with_real!(precision, T => dispatch!(level(), simd => count::<T, _>(simd)))
}

/// Loads the vector that starts at `at`.
///
/// # Safety
///
/// `values` must hold a whole vector from `at` on.
#[inline(always)]
pub(super) unsafe fn load<T: Real, S: Simd>(simd: S, values: &[T], at: usize) -> Vector<T, S> {
    debug_assert!(at + Vector::<T, S>::LEN <= values.len());
    // SAFETY: the caller vouches for the range.
    SimdBase::from_slice(simd, unsafe { values.get_unchecked(at..at + Vector::<T, S>::LEN) })
}
