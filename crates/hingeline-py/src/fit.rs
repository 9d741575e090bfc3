//! Exact fits, and what they return.

use hingeline::{Certificate, Control, Fit, Multipliers, Progress, Settings};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Rows, row_order, table};
use crate::error::Result;
use crate::model::ModelParts;
use crate::plain::Plain;
use crate::watch::{is_brief, watched};

/// The dict that Python knows as `Fit`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct FitParts<'py> {
    model: ModelParts<'py>,
    certificate: Plain<Certificate>,
    history: Plain<Vec<Progress>>,
    multipliers: Option<(PyReadonlyArray1<'py, u32>, PyReadonlyArrayDyn<'py, f64>)>,
    pub fingerprint: Option<u64>,
}

impl FitParts<'_> {
    pub fn fit(self) -> Result<Fit> {
        let multipliers = match &self.multipliers {
            Some((rows, coefficients)) => Some(Multipliers {
                rows: rows.as_array().to_vec(),
                coefficients: row_order(coefficients)?.to_vec(),
            }),
            None => None,
        };
        let (model, certificate) = (self.model.model()?, self.certificate.0);
        Ok(Fit { model, certificate, history: self.history.0, multipliers })
    }

    pub fn of(py: Python<'_>, fit: Fit, fingerprint: Option<u64>) -> Result<Bound<'_, PyDict>> {
        let Fit { model, certificate, history, multipliers } = fit;
        let multipliers = match multipliers {
            Some(Multipliers { rows, coefficients }) => {
                Some((PyArray1::from_vec(py, rows), table(py, coefficients, model.score_count())?))
            }
            None => None,
        };
        let parts = PyDict::new(py);
        parts.set_item("model", ModelParts::of(py, model)?)?;
        parts.set_item("certificate", Plain(certificate))?;
        parts.set_item("history", Plain(history))?;
        parts.set_item("multipliers", multipliers)?;
        parts.set_item("fingerprint", fingerprint)?;
        Ok(parts)
    }
}

#[pyfunction]
pub fn gap(certificate: Plain<Certificate>) -> Option<f64> {
    certificate.0.gap()
}

/// The end of a warning about a fit that did not converge.
#[pyfunction]
pub fn shortfall(certificate: Plain<Certificate>) -> Option<String> {
    let certificate = Some(certificate.0).filter(|certificate| !certificate.converged())?;
    let gap = certificate.gap().map(|gap| format!(" Its gap is {gap:.2e}.")).unwrap_or_default();
    Some(format!("stopped short of the optimum: {}.{gap}", certificate.stop))
}

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    rows: Rows<'py>,
    warm_start: Option<FitParts<'py>>,
    on_step: Option<Py<PyAny>>,
) -> Result<Bound<'py, PyDict>> {
    let warm_start = warm_start.map(FitParts::fit).transpose()?;
    rows.with(settings.0.threads, |data| {
        let job = |control: Control<'_>| {
            settings.0.fit_with(data, Control { warm_start: warm_start.as_ref(), ..control })
        };
        let fit = if on_step.is_none() && is_brief(&settings.0, data) {
            py.detach(|| job(Control::default()))?
        } else {
            watched(py, on_step.as_ref(), job)??
        };
        let fingerprint = fit.multipliers.is_some().then(|| data.fingerprint());
        FitParts::of(py, fit, fingerprint)
    })
}
