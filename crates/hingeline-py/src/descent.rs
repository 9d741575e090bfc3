//! Descent in pieces, and the checks that go with it.

use hingeline::{Checks, GradientCheck, Settings, Trainer};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Rows, row_order};
use crate::error::Result;
use crate::fit::FitParts;
use crate::model::ModelParts;
use crate::plain::{Plain, decode, encode};

/// One epoch, from `start` if there is one. A new trainer's schedule begins after `rows_seen`.
///
/// The trainer goes back and forth as bytes, so that an estimator pickles with it.
#[pyfunction]
pub fn learn<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    rows: Rows<'py>,
    trainer: Option<&[u8]>,
    start: Option<ModelParts<'py>>,
    rows_seen: usize,
) -> Result<(Bound<'py, PyDict>, Vec<u8>)> {
    let start = start.map(|start| start.model()).transpose()?;
    let (fit, trainer) = rows.with(settings.0.threads, |data| {
        py.detach(|| {
            let is_new = trainer.is_none();
            let mut trainer = match trainer {
                Some(bytes) => decode(bytes)?,
                None => Trainer::new(&settings.0, data.matrix().columns(), data.classes(), None)?,
            };
            match &start {
                Some(model) if is_new => trainer.resume_from(model, rows_seen)?,
                Some(model) => trainer.set_model(model)?,
                None => {}
            }
            trainer.learn(data)?;
            Ok((trainer.fit(data)?, encode(&trainer)?))
        })
    })?;
    Ok((FitParts::of(py, fit, None)?, trainer))
}

#[pyfunction]
pub fn row_losses<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    scores: PyReadonlyArrayDyn<'py, f64>,
    labels: PyReadonlyArray1<'py, u32>,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let width = scores.shape().get(1).copied().unwrap_or(1);
    let losses =
        hingeline::row_losses(&settings.0, row_order(&scores)?, width, labels.as_slice()?)?;
    Ok(PyArray1::from_vec(py, losses))
}

#[pyfunction]
pub fn check(py: Python<'_>, settings: Plain<Settings>, rows: Rows<'_>) -> Result<Plain<Checks>> {
    rows.with(settings.0.threads, |data| Ok(Plain(py.detach(|| settings.0.check(data))?)))
}

#[pyfunction]
pub fn check_gradient(
    function: Bound<'_, PyAny>,
    gradient: Vec<f64>,
    point: Vec<f64>,
    count: usize,
    seed: u64,
) -> Result<Plain<GradientCheck>> {
    let call = |at: &[f64]| function.call1((PyArray1::from_slice(function.py(), at),))?.extract();
    // The library's function cannot fail, so the first exception waits here until it returns.
    let mut latest: PyResult<f64> = Ok(0.0);
    let value = |at: &[f64]| {
        if latest.is_ok() {
            latest = call(at);
        }
        *latest.as_ref().unwrap_or(&f64::NAN)
    };
    let check = hingeline::check_gradient(value, &gradient, &point, count, seed);
    latest?;
    Ok(Plain(check?))
}
