//! The model file, and other files that are replaced whole or not at all.

use std::path::PathBuf;

use hingeline::Settings;
use hingeline_io::{Classes, Inputs, OutputFile, SavedModel};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::Result;
use crate::fit::FitParts;
use crate::plain::Plain;

/// The dict that `_saving.as_saved` makes.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SavedParts<'py> {
    fit: FitParts<'py>,
    settings: Plain<Settings>,
    classes: Plain<Classes>,
    inputs: Plain<Inputs>,
    tuning: Plain<Option<hingeline::Path>>,
    interface: Plain<serde_json::Value>,
    imported: bool,
}

impl SavedParts<'_> {
    pub fn saved(self) -> Result<SavedModel> {
        Ok(SavedModel {
            fingerprint: self.fit.fingerprint,
            tuning: self.tuning.0,
            interface: self.interface.0,
            imported: self.imported,
            ..SavedModel::new(self.fit.fit()?, self.settings.0, self.classes.0, self.inputs.0)
        })
    }
}

#[pyfunction]
pub fn save(py: Python<'_>, saved: SavedParts<'_>, path: PathBuf) -> Result<()> {
    let saved = saved.saved()?;
    Ok(py.detach(|| saved.save(&path))?)
}

#[pyfunction]
pub fn write_file(py: Python<'_>, content: &[u8], path: PathBuf) -> Result<()> {
    Ok(py.detach(|| OutputFile::create(&path)?.finish(content))?)
}

#[pyfunction]
pub fn feature_names(saved: SavedParts<'_>) -> Result<Vec<String>> {
    Ok(saved.saved()?.feature_names())
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> Result<Bound<'_, PyDict>> {
    parts_of(py, py.detach(|| SavedModel::load(&path))?)
}

#[pyfunction]
pub fn encode_model(saved: SavedParts<'_>) -> Result<Vec<u8>> {
    Ok(saved.saved()?.to_bytes()?)
}

#[pyfunction]
pub fn decode_model<'py>(py: Python<'py>, file: &[u8]) -> Result<Bound<'py, PyDict>> {
    parts_of(py, SavedModel::from_bytes(file)?)
}

fn parts_of(py: Python<'_>, saved: SavedModel) -> Result<Bound<'_, PyDict>> {
    let parts = PyDict::new(py);
    parts.set_item("fit", FitParts::of(py, saved.fit, saved.fingerprint)?)?;
    parts.set_item("settings", Plain(saved.settings))?;
    parts.set_item("classes", Plain(saved.classes))?;
    parts.set_item("inputs", Plain(saved.inputs))?;
    parts.set_item("tuning", Plain(saved.tuning))?;
    parts.set_item("interface", Plain(saved.interface))?;
    parts.set_item("imported", saved.imported)?;
    Ok(parts)
}
