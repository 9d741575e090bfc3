//! `hingeline._core`: the library, for the Python package. `_core.pyi` describes each function.

mod arrays;
mod error;
mod fit;
mod model;
mod plain;
mod watch;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::fit::{fit, verdict};
    #[pymodule_export]
    use crate::model::{predict, probabilities, scores};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
