//! LIBSVM text, and data frames for models that were trained on tables.

use std::path::PathBuf;

use hingeline_io::Encoding;
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::features_of;
use crate::error::Result;
use crate::frames::DataFrame;
use crate::plain::Plain;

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

#[pyfunction]
pub fn table_columns(encoding: Plain<Encoding>) -> Vec<String> {
    encoding.0.column_names()
}

/// The features of a frame's rows, and notes on anything unfamiliar in them.
#[pyfunction]
pub fn encode_table(
    py: Python<'_>,
    encoding: Plain<Encoding>,
    frame: DataFrame,
    threads: usize,
) -> Result<(Bound<'_, PyAny>, Vec<String>)> {
    let (matrix, notes) = py.detach(|| encoding.0.encode(frame.source(), threads))?;
    Ok((features_of(py, matrix)?, notes))
}
