//! What the user may say about a file. Everything is optional.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How to read a data file. Whatever is left unset is worked out from its content.
#[derive(Clone, Default)]
pub struct ReadOptions {
    /// A table's label column, by name or by position from 1. By default, the last.
    pub target: Option<String>,
    /// A file with an array's labels: `.npy`, or text with one label a line.
    pub labels: Option<PathBuf>,
    /// A table's column of row weights.
    pub weight: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to treat as categories, whatever they look like.
    pub categorical: Vec<String>,
    /// Columns to keep as numbers, though they look like row numbers, keys or text.
    pub numeric: Vec<String>,
    /// Columns to treat as free text, whatever they look like.
    pub text: Vec<String>,
    /// The shape that training images are brought to.
    pub image_shape: Option<crate::ImageShape>,
    /// More images or text files to predict after the first, or folders of them.
    pub more_files: Vec<PathBuf>,
    /// A workbook's sheet, by name or by position from 1.
    pub sheet: Option<String>,
    /// Whether a table's first row holds the names of its columns.
    pub header: Option<bool>,
    /// The byte between a table's cells. A space stands for any run of spaces.
    pub separator: Option<u8>,
    /// The decimal mark of a table's numbers.
    pub decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024.
    pub date_order: Option<DateOrder>,
    /// The text's encoding, such as `latin1`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// The index of a LIBSVM file's first feature: 0 or 1.
    pub index_base: Option<u32>,
    /// The number of threads; 0 means all.
    pub threads: usize,
    /// Called with the number of bytes read from the file so far.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The order of day and month in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DateOrder {
    /// 31/01/2024
    DayFirst,
    /// 01/31/2024
    MonthFirst,
}
