//! The data file and the options that say how to read it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hingeline_io::{
    Dataset, DateOrder, Decimal, Folds, ImageShape, RawData, ReadOptions, SavedModel,
};

use crate::console::print_notes;
use crate::watch::reading;

const HEADING: &str = "Reading the data";

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct DataArgs {
    /// CSV, TSV, .xlsx, Parquet, Arrow, JSON Lines, ARFF, fastText, LIBSVM text, .npy or sparse .npz, which may be compressed; a folder of images or text files; - is standard input
    #[arg(value_name = "DATA")]
    pub path: PathBuf,
    #[command(flatten)]
    pub read: ReadArgs,
}

#[derive(clap::Args)]
pub struct ReadArgs {
    /// A table's label column, by name or by position from 1 [default: the last, or the model's]
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    target: Option<String>,
    /// An array's labels: .npy, or text with one label a line
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    labels: Option<PathBuf>,
    /// A table's column of row weights
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    weight: Option<String>,
    /// Columns to leave out of training
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    ignore: Vec<String>,
    /// Columns to train on as categories, whatever they look like
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    categorical: Vec<String>,
    /// Columns to train on as numbers, though they look like row numbers, keys or text
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    numeric: Vec<String>,
    /// Columns to train on as free text, whatever they look like
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    text: Vec<String>,
    /// Resize training images to HEIGHTxWIDTH; add x1 for grey or x3 for colour. In a report on
    /// other data, draw the weights as pictures of this shape
    #[arg(long, value_name = "SHAPE", help_heading = HEADING)]
    pub image_shape: Option<ImageShape>,
    /// A workbook's sheet, by name or by position from 1 [default: the one that holds the table]
    #[arg(long, value_name = "SHEET", help_heading = HEADING)]
    sheet: Option<String>,
    /// The first row holds the columns' names
    #[arg(long, help_heading = HEADING)]
    header: bool,
    /// The first row is data
    #[arg(long, conflicts_with = "header", help_heading = HEADING)]
    no_header: bool,
    /// The character between cells, or "tab" or "space"
    #[arg(long, value_name = "CHARACTER", value_parser = separator, help_heading = HEADING)]
    separator: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", help_heading = HEADING,
        value_parser = named([("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER", help_heading = HEADING,
        value_parser = named([("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)]))]
    date_order: Option<DateOrder>,
    /// The text's encoding, such as latin1 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    encoding: Option<String>,
    /// The index of the first feature in LIBSVM text [default: the model's, or 1 unless 0 appears]
    #[arg(long, value_name = "BASE", value_parser = named([("0", 0_u32), ("1", 1)]), help_heading = HEADING)]
    index_base: Option<u32>,
}

impl ReadArgs {
    pub fn options(&self, threads: usize) -> ReadOptions {
        ReadOptions {
            target: self.target.clone(),
            labels: self.labels.clone(),
            weight: self.weight.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            sheet: self.sheet.clone(),
            text: self.text.clone(),
            image_shape: self.image_shape,
            more_files: Vec::new(),
            header: (self.header || self.no_header).then_some(self.header),
            separator: self.separator,
            decimal: self.decimal,
            date_order: self.date_order,
            encoding: self.encoding.clone(),
            index_base: self.index_base,
            threads,
            progress: None,
        }
    }

    /// Reads `path` as `saved`'s features and classes, and prints the notes on it.
    pub fn for_model(&self, path: &Path, saved: &SavedModel, threads: usize) -> Result<Dataset> {
        let dataset = reading(path, self.options(threads), |options| {
            Dataset::read_for(saved, path, options)
        })?;
        print_notes(&dataset.notes);
        Ok(dataset)
    }
}

impl DataArgs {
    /// Reads training data, and prints the notes on them.
    pub fn for_training(&self, threads: usize) -> Result<Dataset> {
        Ok(self.raw(threads)?.encode(None, Folds::Never)?)
    }

    /// Reads training data with nothing learnt from them yet, and prints the notes on them.
    pub fn raw(&self, threads: usize) -> Result<RawData> {
        let path = &self.path;
        let raw =
            reading(path, self.read.options(threads), |options| RawData::read(path, options))?;
        print_notes(raw.notes());
        Ok(raw)
    }

    /// Reads the data as `saved`'s features and classes, and prints the notes on them.
    pub fn for_model(&self, saved: &SavedModel, threads: usize) -> Result<Dataset> {
        self.read.for_model(&self.path, saved, threads)
    }

    /// The files that are read.
    pub fn paths(&self) -> Vec<&Path> {
        [self.path.as_path()].into_iter().chain(self.read.labels.as_deref()).collect()
    }
}

/// Parses one of a few names, which the help and the completions list.
pub fn named<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |given| {
        choices.iter().find(|(name, _)| *name == given).map(|&(_, value)| value).ok_or("unknown")
    })
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("it must be one ASCII character other than a quote"),
    }
}
