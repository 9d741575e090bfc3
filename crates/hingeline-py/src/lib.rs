//! `hingeline._core`: the library, for the Python package. `_core.pyi` describes each function.

mod arrays;
mod descent;
mod encoder;
mod error;
mod files;
mod fit;
mod frames;
mod inspect;
mod model;
mod plain;
mod readers;
mod remote;
mod selection;
mod sparse;
mod watch;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::descent::{check, check_gradient, learn, row_losses};
    #[pymodule_export]
    use crate::encoder::{Encoded, Encoding, encode_pixels, learn_encoding};
    #[pymodule_export]
    use crate::files::{decode_model, encode_model, feature_names, load, save, write_file};
    #[pymodule_export]
    use crate::fit::{fit, gap, shortfall};
    #[pymodule_export]
    use crate::inspect::{geometry, influences, margins, report};
    #[pymodule_export]
    use crate::model::{checksum, predict, probabilities, scores};
    #[pymodule_export]
    use crate::readers::read_libsvm;
    #[pymodule_export]
    use crate::remote::{answer, merge, remote_fit, survey_question, surveyed_classes};
    #[pymodule_export]
    use crate::selection::{calibrate, folds, path};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, and returns its exit status.
    #[pyo3::pyfunction]
    fn run(py: pyo3::Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| hingeline_cli::run(arguments))
    }
}
