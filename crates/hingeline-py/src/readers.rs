//! LIBSVM text.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::features_of;
use crate::error::Result;

#[derive(FromPyObject)]
pub enum Source {
    Content(PyBackedBytes),
    Path(PathBuf),
}

/// The features, the labels and the query ids.
#[pyfunction]
pub fn read_libsvm(
    py: Python<'_>,
    source: Source,
    base: Option<u32>,
    threads: usize,
) -> Result<Bound<'_, PyAny>> {
    let file = py.detach(|| match &source {
        Source::Content(bytes) => hingeline_io::read_libsvm(&bytes[..], base, threads),
        Source::Path(path) => hingeline_io::read_libsvm_file(path, base, threads),
    })?;
    let labels = PyArray1::from_vec(py, file.labels);
    let query_ids = PyArray1::from_vec(py, file.query_ids);
    Ok((features_of(py, file.matrix)?, labels, query_ids).into_bound_py_any(py)?)
}
