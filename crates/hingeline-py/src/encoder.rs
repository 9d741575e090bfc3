//! The table encoder. Its features stay on this side, so that a fit neither copies nor checks them.

use hingeline::{Data, Matrix, MatrixBuf};
use hingeline_io::{DateOrder, Pixels, ReadOptions, Table};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::{Features, features_of};
use crate::error::Result;
use crate::frames::DataFrame;
use crate::plain::Plain;

/// What the user said of the columns.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    text: Vec<String>,
    categorical: Vec<String>,
    numeric: Vec<String>,
    ignore: Vec<String>,
    date_order: Plain<Option<DateOrder>>,
    threads: usize,
}

impl From<Options> for ReadOptions {
    fn from(options: Options) -> Self {
        let Options { text, categorical, numeric, ignore, date_order, threads } = options;
        let date_order = date_order.0;
        Self { text, categorical, numeric, ignore, date_order, threads, ..Self::default() }
    }
}

/// How a table's columns become features.
#[pyclass(frozen, module = "hingeline._core")]
pub struct Encoding(hingeline_io::Encoding);

#[pymethods]
impl Encoding {
    /// From the form that [`Self::plain`] gives.
    #[new]
    fn new(plain: Plain<hingeline_io::Encoding>) -> Result<Self> {
        if !plain.0.is_consistent() {
            return Err(PyValueError::new_err("the encoding is damaged").into());
        }
        Ok(Self(plain.0))
    }

    /// As the model file holds it.
    fn plain(&self) -> Plain<&hingeline_io::Encoding> {
        Plain(&self.0)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> (Bound<'py, PyType>, (Plain<&hingeline_io::Encoding>,)) {
        (py.get_type::<Self>(), (self.plain(),))
    }

    /// The columns that it needs.
    fn column_names(&self) -> Vec<String> {
        self.0.column_names()
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.feature_names()
    }

    /// The features of a frame's rows, and notes on anything unfamiliar in them.
    fn encode(
        &self,
        py: Python<'_>,
        frame: DataFrame,
        threads: usize,
    ) -> Result<(Encoded, Vec<String>)> {
        let (matrix, notes) = py.detach(|| self.0.encode(frame.source(), threads))?;
        Ok((Encoded { matrix: Some(matrix), origin: None }, notes))
    }
}

/// The features of some rows.
#[pyclass(module = "hingeline._core")]
pub struct Encoded {
    /// `None` once it has been given away.
    matrix: Option<MatrixBuf>,
    /// For training rows whose folds each learn an encoding of their own.
    origin: Option<(Table, hingeline_io::Encoding)>,
}

impl Encoded {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        self.matrix.as_ref().map(MatrixBuf::view).ok_or_else(given_away)
    }

    /// Calls `job` with `data`, which are these rows, ready to be split into folds.
    pub fn for_folds<R>(&self, data: Data<'_>, job: impl FnOnce(&Data<'_>) -> R) -> R {
        match &self.origin {
            Some((table, encoding)) => job(&data.with_encoder(&table.for_folds(encoding))),
            None => job(&data),
        }
    }
}

#[pymethods]
impl Encoded {
    #[getter]
    fn shape(&self) -> PyResult<(usize, usize)> {
        self.matrix().map(|x| (x.rows(), x.columns()))
    }

    #[getter]
    fn is_sparse(&self) -> PyResult<bool> {
        self.matrix().map(|x| x.is_sparse())
    }

    /// Gives the features away as arrays, without a copy.
    fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        features_of(py, self.matrix.take().ok_or_else(given_away)?)
    }

    /// Every row's features, by the encoding that the `training` rows alone teach.
    fn fold<'py>(
        &self,
        py: Python<'py>,
        training: PyReadonlyArray1<'py, u32>,
    ) -> Result<Bound<'py, PyAny>> {
        let (table, encoding) = self.origin.as_ref().ok_or_else(given_away)?;
        let rows = training.as_array().to_vec();
        Ok(features_of(py, py.detach(|| table.encode(&table.learn_fold(encoding, &rows)?))?)?)
    }
}

fn given_away() -> PyErr {
    PyValueError::new_err("these rows are no longer held")
}

type Treatments = Vec<(String, String)>;

/// Learns an encoding. Returns it with the rows' features, the words for how each column is
/// treated, and notes. The cells are kept only `for_folds`.
#[pyfunction]
pub fn learn_encoding(
    py: Python<'_>,
    frame: DataFrame,
    options: Options,
    for_folds: bool,
) -> Result<(Encoding, Encoded, Treatments, Vec<String>)> {
    py.detach(|| {
        let table = Table::read(frame.source(), &options.into())?;
        drop(frame);
        let encoding = table.learn(None)?;
        let (treatments, notes) = (table.treatments(&encoding), table.notes());
        let encoded = if for_folds {
            Encoded {
                matrix: Some(table.encode(&encoding)?),
                origin: Some((table, encoding.clone())),
            }
        } else {
            Encoded { matrix: Some(table.into_features(&encoding)?), origin: None }
        };
        Ok((Encoding(encoding), encoded, treatments, notes))
    })
}

/// Rows of values from 0 to 255, as a model that was trained on image files takes them.
#[pyfunction]
pub fn encode_pixels(pixels: Plain<Pixels>, x: Features<'_>) -> Result<Encoded> {
    let scaled = |value: f64| (value as f32 - f32::from(pixels.0.centre)) * pixels.0.scale;
    x.with(1, |x| {
        let mut values = Vec::new();
        values.try_reserve_exact(x.rows() * x.columns()).map_err(std::io::Error::from)?;
        values.resize(x.rows() * x.columns(), scaled(0.0));
        for (row, values) in values.chunks_mut(x.columns().max(1)).enumerate() {
            x.for_each_in_row(row, |column, value| values[column] = scaled(value));
        }
        Ok(Encoded { matrix: Some(MatrixBuf::dense(values, x.rows(), x.columns())?), origin: None })
    })
}
