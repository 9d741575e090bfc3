//! Margins, geometry, influential weights and the report.

use hingeline::{Boundary, Influence, RowGeometry, Settings};
use hingeline_cli::report::{Options, render};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Rows;
use crate::error::Result;
use crate::files::SavedParts;
use crate::fit::FitParts;
use crate::model::ModelParts;
use crate::plain::Plain;

/// The margin's width at each boundary.
#[pyfunction]
pub fn margins(settings: Plain<Settings>, model: ModelParts<'_>) -> Result<Vec<f64>> {
    let (settings, model) = (settings.0, model.model()?);
    let width = |boundary| {
        Ok(model.geometry(&settings, boundary, None, None)?.width.unwrap_or(f64::INFINITY))
    };
    model.boundaries(&settings).map(width).collect()
}

/// One boundary's geometry, with an array for each figure of the rows.
#[pyfunction]
pub fn geometry<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    fit: FitParts<'py>,
    boundary: Plain<Boundary>,
    rows: Rows<'py>,
) -> Result<Bound<'py, PyDict>> {
    let (settings, fingerprint, fit) = (settings.0, fit.fingerprint, fit.fit()?);
    let geometry = rows.with(1, |data| {
        let trained_on = fingerprint == Some(data.fingerprint());
        let multipliers = fit.multipliers.as_ref().filter(|_| trained_on);
        Ok(py.detach(|| fit.model.geometry(&settings, boundary.0, Some(data), multipliers))?)
    })?;
    let rows = || geometry.rows.iter();
    let column = |figure: fn(&RowGeometry) -> f64| PyArray1::from_iter(py, rows().map(figure));
    let multipliers: Option<Vec<f64>> = rows().map(|row| row.multiplier).collect();
    let result = PyDict::new(py);
    result.set_item("normal", PyArray1::from_slice(py, &geometry.normal))?;
    result.set_item("bias", geometry.bias)?;
    result.set_item("width", geometry.width.unwrap_or(f64::INFINITY))?;
    result.set_item("rows", PyArray1::from_iter(py, rows().map(|row| row.row as i64)))?;
    result.set_item("margin", column(|row| row.margin))?;
    result.set_item("distance", column(|row| row.distance))?;
    result.set_item("projection", column(|row| row.projection))?;
    result.set_item("slack", column(|row| row.slack))?;
    result.set_item("multiplier", multipliers.map(|values| PyArray1::from_vec(py, values)))?;
    result.set_item("place", Plain(rows().map(|row| row.place).collect::<Vec<_>>()))?;
    Ok(result)
}

#[pyfunction]
pub fn influences(
    py: Python<'_>,
    model: ModelParts<'_>,
    rows: Option<Rows<'_>>,
    count: usize,
) -> Result<Plain<Vec<Influence>>> {
    let model = model.model()?;
    Ok(Plain(match rows {
        Some(rows) => {
            rows.with(1, |data| Ok(py.detach(|| model.influences(Some(data), count))?))?
        }
        None => model.influences(None, count)?,
    }))
}

#[pyfunction]
pub fn report(
    py: Python<'_>,
    saved: SavedParts<'_>,
    rows: Rows<'_>,
    image_shape: Option<&str>,
    title: Option<String>,
) -> Result<String> {
    let saved = saved.saved()?;
    rows.with(1, |data| {
        let page = py.detach(|| {
            let image_shape = image_shape.map(str::parse).transpose()?;
            render(&saved, data, &Options { title, image_shape })
        });
        Ok(page.map_err(|error| PyValueError::new_err(format!("{error:#}")))?)
    })
}
