//! NumPy and SciPy arrays, borrowed as the library's matrices and labelled rows.

use hingeline::{Data, Matrix, MatrixBuf, Values, ValuesBuf};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::Result;
use crate::sparse::{Csr, Indices};

/// An array of either precision, in row order.
enum Floats<'py> {
    Single(PyReadonlyArrayDyn<'py, f32>),
    Double(PyReadonlyArrayDyn<'py, f64>),
}

impl<'py> Floats<'py> {
    fn new(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.cast::<PyArrayDyn<f32>>() {
            Ok(single) => Self::Single(single.try_readonly()?),
            Err(_) => Self::Double(array.extract()?),
        })
    }

    fn values(&self) -> PyResult<Values<'_>> {
        Ok(match self {
            Self::Single(array) => row_order(array)?.into(),
            Self::Double(array) => row_order(array)?.into(),
        })
    }

    fn shape(&self) -> &[usize] {
        match self {
            Self::Single(array) => array.shape(),
            Self::Double(array) => array.shape(),
        }
    }
}

/// The array's numbers. `as_slice` alone would also accept column order.
pub fn row_order<'a, T: Element>(array: &'a PyReadonlyArrayDyn<'_, T>) -> PyResult<&'a [T]> {
    if array.is_c_contiguous() {
        Ok(array.as_slice()?)
    } else {
        Err(PyValueError::new_err("the array must be in row order"))
    }
}

/// A 2-D array, or the tuple `(values, indices, offsets, columns)` of a CSR matrix.
pub struct Features<'py> {
    values: Floats<'py>,
    pattern: Option<(Indices<'py>, PyReadonlyArray1<'py, usize>, usize)>,
}

impl<'py> FromPyObject<'_, 'py> for Features<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !object.is_instance_of::<PyTuple>() {
            return Ok(Self { values: Floats::new(&object)?, pattern: None });
        }
        let (values, indices, offsets, columns) = object.extract()?;
        Ok(Self { values: Floats::new(&values)?, pattern: Some((indices, offsets, columns)) })
    }
}

impl Features<'_> {
    fn csr(&self) -> PyResult<Option<(Python<'_>, Csr<'_>)>> {
        let Some((indices, offsets, columns)) = &self.pattern else { return Ok(None) };
        let csr = Csr::new(self.values.values()?, indices, offsets.as_slice()?, *columns)?;
        Ok(Some((offsets.py(), csr)))
    }

    fn dense(&self) -> Result<Matrix<'_>> {
        let &[rows, columns] = self.values.shape() else {
            return Err(PyValueError::new_err("features must have two dimensions").into());
        };
        Ok(Matrix::dense(self.values.values()?, rows, columns)?)
    }

    /// Calls `job` with the matrix.
    pub fn with<R>(&self, threads: usize, job: impl FnOnce(Matrix<'_>) -> Result<R>) -> Result<R> {
        match self.csr()? {
            Some((py, csr)) => csr.with(py, threads, job),
            None => job(self.dense()?),
        }
    }

    /// What `job` gives for the rows, without the GIL. It may be given them a block at a time, and
    /// costs `overhead` for each block, counted in entries.
    pub fn map_rows<T: Clone + Send>(
        &self,
        py: Python<'_>,
        (threads, overhead): (usize, usize),
        job: impl Fn(Matrix<'_>) -> hingeline::Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let blocks =
            self.csr()?.and_then(|(_, csr)| py.detach(|| csr.map(threads, overhead, &job)));
        blocks.map_or_else(|| self.with(threads, |x| Ok(py.detach(|| job(x))?)), Ok)
    }
}

/// The tuple `(features, labels, classes, weights)`.
#[derive(FromPyObject)]
pub struct Rows<'py>(
    Features<'py>,
    PyReadonlyArray1<'py, u32>,
    usize,
    Option<PyReadonlyArray1<'py, f64>>,
);

impl Rows<'_> {
    /// Calls `job` with the labelled rows.
    pub fn with<R>(&self, threads: usize, job: impl FnOnce(&Data<'_>) -> Result<R>) -> Result<R> {
        let Self(features, labels, classes, weights) = self;
        features.with(threads, |x| {
            let data = Data::new(x, labels.as_slice()?, *classes)?;
            match weights {
                Some(weights) => job(&data.with_weights(weights.as_slice()?)?),
                None => job(&data),
            }
        })
    }
}

/// Hands a matrix to Python in the form that [`Features`] takes, without a copy.
pub fn features_of(py: Python<'_>, matrix: MatrixBuf) -> PyResult<Bound<'_, PyAny>> {
    let shape = (matrix.view().rows(), matrix.view().columns());
    let (values, pattern) = matrix.into_parts();
    let values = match values {
        ValuesBuf::F32(values) => PyArray1::from_vec(py, values).into_any(),
        ValuesBuf::F64(values) => PyArray1::from_vec(py, values).into_any(),
    };
    let Some((indices, offsets)) = pattern else { return values.call_method1("reshape", shape) };
    // The limit on features keeps every index below 2³¹.
    let indices = PyArray1::<i32>::from_vec(py, bytemuck::cast_vec(indices));
    (values, indices, PyArray1::from_vec(py, offsets), shape.1).into_bound_py_any(py)
}

/// Hands `values` to NumPy as rows of `width`, without a copy.
pub fn table(py: Python<'_>, values: Vec<f64>, width: usize) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let rows = values.len() / width.max(1);
    PyArray1::from_vec(py, values).reshape([rows, width])
}
