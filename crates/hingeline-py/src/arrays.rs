//! NumPy and SciPy arrays, borrowed as the library's matrices and labelled rows.

use hingeline::{Data, Matrix, MatrixBuf, Values, ValuesBuf};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::encoder::Encoded;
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

/// A 2-D array, the tuple `(values, indices, offsets, columns)` of a CSR matrix, or encoded rows.
pub struct Features<'py>(Storage<'py>);

enum Storage<'py> {
    Dense(Floats<'py>),
    Sparse(Floats<'py>, Indices<'py>, PyReadonlyArray1<'py, usize>, usize),
    Encoded(PyRef<'py, Encoded>),
}

impl<'py> FromPyObject<'_, 'py> for Features<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(if let Ok(encoded) = object.cast::<Encoded>() {
            Storage::Encoded(encoded.try_borrow()?)
        } else if object.is_instance_of::<PyTuple>() {
            let (values, indices, offsets, columns) = object.extract()?;
            Storage::Sparse(Floats::new(&values)?, indices, offsets, columns)
        } else {
            Storage::Dense(Floats::new(&object)?)
        }))
    }
}

impl Features<'_> {
    /// Calls `job` with the matrix.
    pub fn with<R>(&self, threads: usize, job: impl FnOnce(Matrix<'_>) -> Result<R>) -> Result<R> {
        match &self.0 {
            Storage::Dense(values) => match *values.shape() {
                [rows, columns] => job(Matrix::dense(values.values()?, rows, columns)?),
                _ => Err(PyValueError::new_err("features must have two dimensions").into()),
            },
            Storage::Sparse(values, indices, offsets, columns) => {
                let csr = Csr::new(values.values()?, indices, offsets.as_slice()?, *columns)?;
                csr.with(offsets.py(), threads, job)
            }
            Storage::Encoded(encoded) => job(encoded.matrix()?),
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
        if let Storage::Sparse(values, indices, offsets, columns) = &self.0 {
            let csr = Csr::new(values.values()?, indices, offsets.as_slice()?, *columns)?;
            if let Some(results) = py.detach(|| csr.map(threads, overhead, &job)) {
                return Ok(results);
            }
        }
        self.with(threads, |x| Ok(py.detach(|| job(x))?))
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
            let mut data = Data::new(x, labels.as_slice()?, *classes)?;
            if let Some(weights) = weights {
                data = data.with_weights(weights.as_slice()?)?;
            }
            match &features.0 {
                Storage::Encoded(encoded) => encoded.for_folds(data, job),
                _ => job(&data),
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
