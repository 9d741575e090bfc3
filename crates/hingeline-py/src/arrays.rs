//! NumPy and SciPy arrays, borrowed as the library's matrices and labelled rows.

use std::borrow::Cow;

use hingeline::{Data, Matrix, MatrixBuf, Values, ValuesBuf, with_threads};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::Result;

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

#[derive(FromPyObject)]
enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

impl Indices<'_> {
    /// An index that does not fit becomes one past any width, which the library then refuses.
    fn columns(&self) -> PyResult<Cow<'_, [u32]>> {
        Ok(match self {
            Self::Narrow(indices) => bytemuck::cast_slice(indices.as_slice()?).into(),
            Self::Wide(indices) => {
                let (indices, mut narrow) = (indices.as_slice()?, Vec::new());
                let refused = |_| PyMemoryError::new_err("no memory for 32-bit column indices");
                narrow.try_reserve_exact(indices.len()).map_err(refused)?;
                narrow.extend(indices.iter().map(|&index| index.try_into().unwrap_or(u32::MAX)));
                narrow.into()
            }
        })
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
    /// Calls `job` with the matrix. Only untidy CSR is copied, so that the caller's stays as it is.
    pub fn with<R>(&self, threads: usize, job: impl FnOnce(Matrix<'_>) -> Result<R>) -> Result<R> {
        let values = self.values.values()?;
        let Some((indices, offsets, columns)) = &self.pattern else {
            let &[rows, columns] = self.values.shape() else {
                return Err(PyValueError::new_err("features must have two dimensions").into());
            };
            return job(Matrix::dense(values, rows, columns)?);
        };
        let py = offsets.py();
        let (indices, offsets) = (indices.columns()?, offsets.as_slice().map_err(PyErr::from)?);
        let check = || Matrix::csr(values, &indices, offsets, *columns);
        // A few rows are checked before another thread would wake.
        let checked = if indices.len() < 1 << 20 {
            check()
        } else {
            py.detach(|| with_threads(threads, check))?
        };
        if let Ok(tidy) = checked {
            return job(tidy);
        }
        let values: ValuesBuf = match values {
            Values::F32(values) => values.to_vec().into(),
            Values::F64(values) => values.to_vec().into(),
        };
        job(MatrixBuf::csr(values, indices.into_owned(), offsets.to_vec(), *columns)?.view())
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
