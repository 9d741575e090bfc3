//! Class labels that keep their type.

use serde::{Deserialize, Serialize};

/// The label of each class, in the order of the class numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Classes {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Finite numbers.
    Floats(Vec<f64>),
    /// False and true.
    Booleans(Vec<bool>),
    /// Anything else.
    Text(Vec<String>),
}

impl Classes {
    /// Each label as text.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Integers(labels) => labels.iter().map(ToString::to_string).collect(),
            Self::Floats(labels) => labels.iter().map(ToString::to_string).collect(),
            Self::Booleans(labels) => labels.iter().map(ToString::to_string).collect(),
            Self::Text(labels) => labels.clone(),
        }
    }

    /// The number of classes.
    pub fn count(&self) -> usize {
        match self {
            Self::Integers(labels) => labels.len(),
            Self::Floats(labels) => labels.len(),
            Self::Booleans(labels) => labels.len(),
            Self::Text(labels) => labels.len(),
        }
    }

    /// The labels as a JSON list of their own type.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Integers(labels) => labels.as_slice().into(),
            Self::Floats(labels) => labels.as_slice().into(),
            Self::Booleans(labels) => labels.as_slice().into(),
            Self::Text(labels) => labels.as_slice().into(),
        }
    }
}
