//! Named columns of cells, before any cell is given a meaning.

use std::sync::Arc;

use crate::error::{invalid, quoted};
use crate::{Column, DateOrder, Decimal, Error, Result};

/// How a column spells numbers and dates, as far as its file shows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spelling {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    /// Whether people edit this format, so that even its typed text has slips of case and spacing.
    pub by_hand: bool,
}

/// Named columns of one length: a data frame, or a part of a table.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub(crate) names: Arc<[String]>,
    /// A column that nobody asked for is empty.
    pub(crate) columns: Vec<Column>,
    /// Each row's line in a text file, or else its number from 1.
    pub(crate) places: Vec<u64>,
    pub(crate) from_text: bool,
    /// One for each column.
    pub(crate) spellings: Arc<[Spelling]>,
}

impl Frame {
    /// Puts columns side by side.
    pub fn new(columns: Vec<(String, Column)>) -> Result<Self> {
        let rows = columns.first().map_or(0, |(_, column)| column.rows());
        if let Some((name, column)) = columns.iter().find(|(_, column)| column.rows() != rows) {
            return Err(invalid!("column {} has {} rows, not {rows}", quoted(name), column.rows()));
        }
        let (names, columns): (Vec<_>, _) = columns.into_iter().unzip();
        let places = (1..=rows as u64).collect();
        let spellings = vec![Spelling::default(); names.len()].into();
        Ok(Self { names: names.into(), columns, places, spellings, from_text: false })
    }

    /// Some rows of a [`TableSource`](crate::TableSource), which adds what it knows of the columns.
    pub(crate) fn piece(columns: Vec<Column>, places: Vec<u64>) -> Self {
        Self { columns, places, ..Self::default() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.places.len()
    }

    /// Whether a row has nothing in any column that was read.
    pub(crate) fn is_empty_row(&self, row: usize) -> bool {
        self.columns.iter().all(|column| column.rows() == 0 || column.text(row).is_empty())
    }

    /// Drops the rows that fail `keep`, and says how many there were.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Self, usize) -> bool) -> usize {
        let kept: Vec<usize> = (0..self.rows()).filter(|&row| keep(self, row)).collect();
        let dropped = self.rows() - kept.len();
        if dropped > 0 {
            for column in self.columns.iter_mut().filter(|column| column.rows() > 0) {
                *column = column.select(kept.iter().copied().map(Some));
            }
            self.places = kept.iter().map(|&row| self.places[row]).collect();
        }
        dropped
    }

    /// An error that names a cell and goes on with `complaint`.
    pub(crate) fn blame(&self, row: usize, column: usize, complaint: &str) -> Error {
        let (name, cell) = (quoted(&self.names[column]), self.columns[column].text(row));
        let reason = format!("column {name} has {}, {complaint}", quoted(&*cell));
        placed(self.places[row], self.from_text, &reason)
    }
}

/// An error at a line of text, or else at a row.
pub(crate) fn placed(place: u64, is_line: bool, reason: &str) -> Error {
    if is_line { Error::invalid(reason).at(place) } else { invalid!("row {place}: {reason}") }
}
