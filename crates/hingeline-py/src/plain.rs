//! Settings, certificates and other small records, as Python's own dicts, lists and numbers.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value that crosses the boundary through serde.
pub struct Plain<T>(pub T);

impl<'py, T: DeserializeOwned> FromPyObject<'_, 'py> for Plain<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let value = pythonize::depythonize(&object);
        value.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Plain<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }
}

/// A record that Python only carries, from one call or process to another.
pub fn encode(record: &impl Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(record).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        PyValueError::new_err(format!("{error}; was this written by another version of hingeline?"))
    })
}
