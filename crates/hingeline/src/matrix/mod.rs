//! Dense and CSR matrices of f32 or f64, and the kernels that read them.

mod owned;
mod view;

pub use owned::{MatrixBuf, ValuesBuf};
pub use view::{Matrix, Values};
