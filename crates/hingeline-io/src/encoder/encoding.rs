//! How each column of a table becomes features.

use serde::{Deserialize, Serialize};

use super::dates::Dates;
use crate::Vocabulary;

/// How a table's columns become a model's features, as learnt from the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    /// The name of every column of the training table, used or not.
    pub(crate) names: Vec<String>,
    pub(crate) has_header: bool,
    /// The place of the label among the names, if it was one of the columns.
    pub(crate) target: Option<usize>,
    /// The place of the row weights.
    pub(crate) weight: Option<usize>,
    /// The columns in use, in the order of their features.
    pub(crate) columns: Vec<Encoded>,
    /// Whether it was learnt for a model file of format 1, whose data are still read in that way.
    #[serde(default = "is_format_1")]
    pub(crate) format_1: bool,
    /// Whether each training row was a text file, so that a file given later is one too.
    #[serde(default)]
    pub(crate) from_files: bool,
}

fn is_format_1() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Encoded {
    /// Its place among the names.
    pub column: usize,
    pub kind: Kind,
    /// Whether a last feature is 1 where the cell is missing.
    pub indicator: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// The number itself. With no median, a cell may not be missing.
    Number {
        median: Option<f64>,
    },
    /// 0 or 1.
    Boolean {
        median: f64,
    },
    Date(Dates),
    /// One feature for each value.
    Category {
        values: Vec<String>,
        /// Whether they were text by their type, so that no spelling stands for a missing cell.
        #[serde(default)]
        typed: bool,
    },
    /// One feature for each number in a list.
    List {
        width: usize,
    },
    /// The tf-idf of each term.
    Text(Vocabulary),
}

impl Encoded {
    pub fn features(&self) -> usize {
        usize::from(self.indicator)
            + match &self.kind {
                Kind::Number { .. } | Kind::Boolean { .. } => 1,
                Kind::Date(dates) => dates.features(),
                Kind::Category { values, .. } => values.len(),
                Kind::List { width } => *width,
                Kind::Text(vocabulary) => vocabulary.len(),
            }
    }
}

impl Encoding {
    /// The names of the columns that a prediction needs.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|encoded| self.name(encoded).to_owned()).collect()
    }

    pub(crate) fn name(&self, encoded: &Encoded) -> &str {
        &self.names[encoded.column]
    }

    /// The encoding of the dates in a column, if it has dates.
    pub(crate) fn dates_in(&self, column: usize) -> Option<&Dates> {
        self.columns.iter().find_map(|encoded| match &encoded.kind {
            Kind::Date(dates) if encoded.column == column => Some(dates),
            _ => None,
        })
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.columns.iter().map(Encoded::features).sum()
    }

    /// A name for each feature.
    pub fn feature_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for encoded in &self.columns {
            let name = self.name(encoded);
            match &encoded.kind {
                Kind::Number { .. } | Kind::Boolean { .. } => names.push(name.to_owned()),
                Kind::Date(dates) => names.extend(dates.feature_names(name, &self.names)),
                Kind::List { width } => names.extend((0..*width).map(|j| format!("{name}[{j}]"))),
                Kind::Text(vocabulary) => {
                    let terms = (0..vocabulary.len()).map(|feature| vocabulary.term(feature));
                    names.extend(terms.map(|term| {
                        if self.columns.len() > 1 { format!("{name}:{term}") } else { term }
                    }));
                }
                Kind::Category { values, .. } => {
                    names.extend(values.iter().map(|value| format!("{name}={value}")));
                }
            }
            names.extend(encoded.indicator.then(|| format!("{name} is missing")));
        }
        names
    }

    /// Whether each feature is one numeric column, so that an array can stand for the table.
    pub(crate) fn is_plain(&self) -> bool {
        self.columns.iter().all(|encoded| {
            !encoded.indicator && matches!(encoded.kind, Kind::Number { .. } | Kind::Boolean { .. })
        })
    }

    /// Whether its parts fit together, which one that was deserialised need not.
    pub fn is_consistent(&self) -> bool {
        let places = self.columns.iter().map(|encoded| encoded.column);
        let is_sound = |encoded: &Encoded| match &encoded.kind {
            Kind::Date(dates) => {
                dates.after().is_none_or(|earlier| self.dates_in(earlier).is_some())
                    && dates.offset.is_none_or(|offset| offset.unsigned_abs() < 1 << 20)
            }
            Kind::List { width } => *width <= hingeline::limits::FEATURES,
            _ => true,
        };
        places.chain(self.weight).chain(self.target).all(|place| place < self.names.len())
            && self.columns.iter().all(is_sound)
    }
}
