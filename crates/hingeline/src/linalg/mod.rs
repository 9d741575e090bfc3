//! Dense and CSR matrices of f32 or f64, and the kernels that read them.
//!
//! Solvers never see a storage type, a float type or a SIMD level. They hand a [`Reader`] lists of
//! rows, and get f64 results.
#![allow(unsafe_code, reason = "unchecked loads in the kernels, and hints to the hardware")]

mod category;
mod conjugate_gradients;
mod dense;
mod factor;
mod features;
mod gather;
mod gram;
mod interop;
mod memory;
mod owned;
mod reader;
mod rough;
mod simd;
mod sparse;
mod statistics;
mod update;
pub(crate) mod vector;
mod view;
mod weights;

#[cfg(test)]
mod tests;

pub(crate) use conjugate_gradients::{Operator, conjugate_gradients};
pub(crate) use factor::Factor;
pub(crate) use features::Features;
pub(crate) use gram::dense_gram_work;
pub(crate) use memory::{can_allocate, prefetch_at, room, zeros};
pub use owned::{MatrixBuf, ValuesBuf};
pub(crate) use reader::Reader;
pub(crate) use rough::Rough;
pub(crate) use simd::{Precision, vectorized};
pub(crate) use statistics::Moments;
pub(crate) use update::{Move, shrink};
pub use view::{Matrix, Values};
pub(crate) use weights::{Weights, fits_single};
