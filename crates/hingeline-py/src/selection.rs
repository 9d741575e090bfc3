//! Folds, paths over C and calibration.

use std::sync::Mutex;

use hingeline::{Grid, Metric, Search, Settings, Split, Trial};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Rows;
use crate::error::Result;
use crate::fit::FitParts;
use crate::model::ModelParts;
use crate::plain::Plain;
use crate::watch::watched;

type Subset<'py> = Bound<'py, PyArray1<u32>>;

#[pyfunction]
pub fn folds<'py>(
    py: Python<'py>,
    rows: Rows<'py>,
    count: usize,
    seed: u64,
) -> Result<Vec<(Subset<'py>, Subset<'py>)>> {
    let splits = rows.with(1, |data| Ok(Split::folds(data, count, seed)?))?;
    let array = |rows| PyArray1::from_vec(py, rows);
    Ok(splits.into_iter().map(|split| (array(split.training), array(split.validation))).collect())
}

/// The dict that Python knows as `Search`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SearchParts<'py> {
    grid: Plain<Grid>,
    l1_ratios: Vec<f64>,
    metric: Plain<Metric>,
    splits: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
    /// The most weights, over all the folds' models, that are worth keeping.
    kept_weights: f64,
}

#[pyfunction]
pub fn path<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    rows: Rows<'py>,
    search: SearchParts<'py>,
    on_step: Option<Py<PyAny>>,
) -> Result<Bound<'py, PyDict>> {
    let SearchParts { grid, l1_ratios, metric, splits, kept_weights } = search;
    let split = |(training, validation): &(PyReadonlyArray1<u32>, PyReadonlyArray1<u32>)| Split {
        training: training.as_array().to_vec(),
        validation: validation.as_array().to_vec(),
    };
    let splits: Vec<Split> = splits.iter().map(split).collect();
    let trials = Mutex::new(Vec::new());
    let record = |trial: &Trial<'_>| {
        let kept = trial.total as f64 * trial.model.weights().len() as f64 <= kept_weights;
        let entry = (trial.fold, trial.point, trial.steps, kept.then(|| trial.model.clone()));
        trials.lock().expect("pushing does not panic").push(entry);
    };
    let search = Search { grid: grid.0, l1_ratios, metric: metric.0, observer: Some(&record) };
    let path = rows.with(settings.0.threads, |data| {
        Ok(watched(py, on_step.as_ref(), |control| {
            search.path(&settings.0, data, &splits, control)
        })??)
    })?;

    let mut trials = trials.into_inner().expect("pushing does not panic");
    trials.sort_by_key(|&(fold, point, ..)| (fold, point));
    let result = PyDict::new(py);
    result.set_item("best", path.best_index())?;
    result.set_item("path", Plain(path))?;
    result.set_item("steps", trials.iter().map(|trial| trial.2).collect::<Vec<_>>())?;
    let models = trials.into_iter().filter_map(|trial| trial.3);
    let models = models.map(|model| ModelParts::of(py, model));
    result.set_item("models", models.collect::<PyResult<Vec<_>>>()?)?;
    Ok(result)
}

#[pyfunction]
pub fn calibrate<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    rows: Rows<'py>,
    fit: FitParts<'py>,
) -> Result<Bound<'py, PyAny>> {
    let (settings, fit) = (settings.0, fit.fit()?);
    let model = rows.with(settings.threads, |data| {
        Ok(watched(py, None, |control| settings.calibrate(data, &fit, control))??)
    })?;
    Ok(ModelParts::of(py, model)?)
}
