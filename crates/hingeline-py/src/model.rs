//! Scores, classes and probabilities.

use hingeline::{Link, Model, Scorer};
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
    fn scorer(&self) -> Result<Scorer<'_>> {
        let Self(weights, bias, _) = self;
        if weights.shape().last() != Some(&bias.len()) {
            return Err(PyValueError::new_err("each score needs weights and one bias").into());
        }
        Ok(Scorer::new(row_order(weights)?, bias.as_slice()?)?)
    }

    fn with_weights(&self, weights: Vec<f64>) -> Result<Model> {
        Ok(Model::new(weights, self.1.as_array().to_vec(), self.2.0.clone())?)
    }

    pub fn model(&self) -> Result<Model> {
        self.scorer()?;
        self.with_weights(row_order(&self.0)?.to_vec())
    }

    fn scores(&self, py: Python<'_>, x: &Features<'_>, threads: usize) -> Result<Vec<f64>> {
        let scorer = self.scorer()?;
        x.map_rows(py, (threads, self.0.len()), |x| scorer.scores(x, threads))
    }

    pub fn of<'py>(py: Python<'py>, model: Model) -> PyResult<Bound<'py, PyAny>> {
        let (weights, bias, link) = model.into_parts();
        let parts = (table(py, weights, bias.len())?, PyArray1::from_vec(py, bias), Plain(link));
        Ok(parts.into_pyobject(py)?.into_any())
    }
}

/// A checksum of the weights and biases, the same on every machine and for either sign of zero.
#[pyfunction]
pub fn checksum(model: ModelParts<'_>) -> Result<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), [0.0; 512]);
    for part in row_order(&model.0)?.chunks(512).chain(model.1.as_slice()?.chunks(512)) {
        buffer.iter_mut().zip(part).for_each(|(copy, weight)| *copy = weight + 0.0);
        hasher.update(bytemuck::cast_slice(&buffer[..part.len()]));
    }
    Ok(hasher.finalize())
}

#[pyfunction]
pub fn scores<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray2<f64>>> {
    Ok(table(py, model.scores(py, &x, threads)?, model.1.len())?)
}

#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray1<u32>>> {
    let scorer = model.scorer()?;
    let classes = x.map_rows(py, (threads, model.0.len()), |x| scorer.predict(x, threads))?;
    Ok(PyArray1::from_vec(py, classes))
}

#[pyfunction]
pub fn probabilities<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
    x: Features<'py>,
    threads: usize,
) -> Result<Bound<'py, PyArray2<f64>>> {
    let (scores, link) = (model.scores(py, &x, threads)?, model.with_weights(Vec::new())?);
    Ok(table(py, py.detach(|| link.probabilities(&scores))?, link.classes())?)
}
