//! A model with everything needed to use it on new data.

use std::borrow::Cow;

use hingeline::{Certificate, Fit, Model, Settings};
use serde::{Deserialize, Serialize};

use crate::{Classes, Encoding, Pixels, Result};

/// How the columns of a file become a model's features.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Inputs {
    /// By position, as in an array.
    #[default]
    Positions,
    /// By the indices of a LIBSVM file.
    Indices {
        /// The index of the first feature: 0 or 1.
        base: u32,
    },
    /// Numeric columns with these names, as in a data frame.
    Names(Vec<String>),
    /// The columns of a table, encoded.
    Table(Encoding),
    /// The pixels of an image.
    Images(Pixels),
}

/// What a model file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedModel {
    /// The classifier, its certificate, its history and its multipliers.
    pub fit: Fit,
    /// The settings that it was fitted with.
    pub settings: Settings,
    /// The label of each class.
    pub classes: Classes,
    /// How new data become features.
    pub inputs: Inputs,
    /// The path over C, if it was tuned.
    pub tuning: Option<hingeline::Path>,
    /// [`hingeline::Data::fingerprint`] of the training data, if the fit has multipliers.
    pub fingerprint: Option<u64>,
    /// Whatever the interface that made it needs to restore its own parameters.
    pub interface: serde_json::Value,
    /// Whether its weights are no fit of ours, and so have no certificate: they came from
    /// LIBLINEAR's model file, or were edited in Python.
    pub imported: bool,
}

impl SavedModel {
    /// A model that was not tuned and has no interface's parameters.
    pub fn new(fit: Fit, settings: Settings, classes: Classes, inputs: Inputs) -> Self {
        let interface = serde_json::Value::Null;
        Self {
            fit,
            settings,
            classes,
            inputs,
            tuning: None,
            fingerprint: None,
            interface,
            imported: false,
        }
    }

    /// The certificate, unless the model was imported.
    pub fn certificate(&self) -> Option<&Certificate> {
        (!self.imported).then_some(&self.fit.certificate)
    }

    /// The multipliers, if `data` are the rows that they were fitted on.
    pub fn multipliers_for(&self, data: &hingeline::Data<'_>) -> Option<&hingeline::Multipliers> {
        self.fit.multipliers.as_ref().filter(|_| self.fingerprint == Some(data.fingerprint()))
    }

    /// A name for each feature; its index or position where the data gave no names.
    pub fn feature_names(&self) -> Vec<String> {
        let numbered = |base| (0..self.fit.model.features()).map(move |j| format!("{}", j + base));
        match &self.inputs {
            Inputs::Positions => numbered(0).collect(),
            Inputs::Indices { base } => numbered(*base as usize).collect(),
            Inputs::Names(names) => names.clone(),
            Inputs::Table(encoding) => encoding.feature_names(),
            Inputs::Images(pixels) => pixels.feature_names(),
        }
    }

    /// The model as one that takes an array as it is: for images, the values from 0 to 255.
    pub fn model_of_raw_numbers(&self) -> Result<Cow<'_, Model>> {
        match &self.inputs {
            Inputs::Images(pixels) => pixels.unscaled(&self.fit.model).map(Cow::Owned),
            _ => Ok(Cow::Borrowed(&self.fit.model)),
        }
    }

    /// Whether the labels, inputs and multipliers have the sizes that the weights call for.
    pub(crate) fn is_consistent(&self) -> bool {
        let model = &self.fit.model;
        let inputs_fit = match &self.inputs {
            Inputs::Positions => true,
            Inputs::Indices { base } => *base <= 1,
            Inputs::Images(pixels) => {
                pixels.shape.features() == model.features() && model.features() > 0
            }
            Inputs::Names(names) => names.len() == model.features(),
            Inputs::Table(encoding) => {
                encoding.is_consistent() && encoding.features() == model.features()
            }
        };
        let multipliers_fit = self.fit.multipliers.as_ref().is_none_or(|multipliers| {
            multipliers.coefficients.len() == multipliers.rows.len() * model.score_count()
        });
        inputs_fit && multipliers_fit && self.classes.count() == model.classes()
    }
}
