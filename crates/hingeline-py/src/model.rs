//! Scores, classes and probabilities.

use hingeline::{Link, Model};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Features, row_order, table};
use crate::error::Result;
use crate::plain::Plain;

/// The tuple `(weights, bias, link)`. Estimators keep these as arrays, which their users may edit.
#[derive(FromPyObject)]
pub struct ModelParts<'py>(PyReadonlyArrayDyn<'py, f64>, PyReadonlyArray1<'py, f64>, Plain<Link>);

impl ModelParts<'_> {
    pub fn model(&self) -> Result<Model> {
        let Self(weights, bias, link) = self;
        if weights.shape().last() != Some(&bias.len()) {
            return Err(PyValueError::new_err("each score needs weights and one bias").into());
        }
        Ok(Model::new(row_order(weights)?.to_vec(), bias.as_array().to_vec(), link.0.clone())?)
    }

    pub fn of<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyAny>> {
        let weights = table(py, model.weights().to_vec(), model.score_count())?;
        let parts = (weights, PyArray1::from_slice(py, model.bias()), Plain(model.link()));
        Ok(parts.into_pyobject(py)?.into_any())
    }
}

fn score_rows(py: Python<'_>, model: &Model, x: &Features<'_>, threads: usize) -> Result<Vec<f64>> {
    x.with(|x| Ok(py.detach(|| model.scores(x, threads))?))
}

#[pyfunction]
pub fn scores<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray2<f64>>> {
    let model = model.model()?;
    Ok(table(py, score_rows(py, &model, &x, threads)?, model.score_count())?)
}

#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray1<u32>>> {
    let model = model.model()?;
    Ok(PyArray1::from_vec(py, x.with(|x| Ok(py.detach(|| model.predict(x, threads))?))?))
}

#[pyfunction]
pub fn probabilities<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray2<f64>>> {
    let model = model.model()?;
    let scores = score_rows(py, &model, &x, threads)?;
    Ok(table(py, py.detach(|| model.probabilities(&scores))?, model.classes())?)
}
