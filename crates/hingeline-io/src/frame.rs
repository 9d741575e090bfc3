//! Named columns of cells, before any cell is given a meaning.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{invalid, quoted};
use crate::{DateOrder, Decimal, Error, Result};

/// The spellings of a missing cell that are unlikely to be a category: `None` and `Na` may be one.
pub(crate) const MISSING: [&str; 13] =
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"];

/// Many short texts in one buffer.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    /// Makes room for about `rows` short cells.
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self { text: String::with_capacity(4 * rows), ends: Vec::with_capacity(rows) }
    }

    /// Adds a cell. An empty one is missing.
    #[inline]
    pub(crate) fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
    }
}

impl<T: AsRef<str>> FromIterator<T> for Cells {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text.as_ref().trim()));
        cells
    }
}

/// One column of a table.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers; NaN is missing.
    Numbers(Vec<f64>),
    /// Text, which may spell numbers, booleans or dates.
    Text(Cells),
}

impl Default for Column {
    fn default() -> Self {
        Self::Numbers(Vec::new())
    }
}

impl Column {
    /// A cell as text: empty if it is a missing number.
    pub fn text(&self, row: usize) -> Cow<'_, str> {
        self.cell(row).text()
    }

    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(cells) => cells.ends.len(),
        }
    }

    #[inline]
    pub(crate) fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) => Cell::Number(numbers[row]),
            Self::Text(cells) => Cell::Text(cells.get(row)),
        }
    }

    /// Stores a column of plainly spelt numbers as numbers, which are smaller and parsed only once.
    ///
    /// Spellings that a category would keep apart, such as 007 and 1.10, leave it as text.
    pub(crate) fn compact(&mut self, spelling: Spelling) {
        let Self::Text(cells) = self else { return };
        let has_points = spelling.decimal != Some(Decimal::Comma);
        let number = |text| whole_number(text).or_else(|| fraction(text).filter(|_| has_points));
        let (mut numbers, mut start) = (Vec::with_capacity(cells.ends.len()), 0);
        for &end in &cells.ends {
            let Some(number) = number(&cells.text[start..end]) else { return };
            numbers.push(number);
            start = end;
        }
        *self = Self::Numbers(numbers);
    }

    /// Only these rows. A column that was not read stays empty.
    fn select(&self, rows: &[usize]) -> Self {
        match self {
            _ if self.rows() == 0 => Self::default(),
            Self::Numbers(numbers) => Self::Numbers(rows.iter().map(|&i| numbers[i]).collect()),
            Self::Text(cells) => Self::Text(rows.iter().map(|&i| cells.get(i)).collect()),
        }
    }
}

#[inline]
fn fraction(text: &str) -> Option<f64> {
    let is_plain = match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] => false,
        [b'0'..=b'9', .., b'e', b'+' | b'-', _, _] => true,
        digits @ [b'0'..=b'9', .., b'1'..=b'9'] => digits.contains(&b'.'),
        _ => false,
    };
    is_plain.then(|| fast_float2::parse(text).ok())?.filter(|number: &f64| number.abs() < 1e15)
}

/// NaN if `text` is empty.
#[inline]
fn whole_number(text: &str) -> Option<f64> {
    let text = text.as_bytes();
    let (sign, digits) = match text.strip_suffix(b".0").unwrap_or(text) {
        [] if text.is_empty() => return Some(f64::NAN),
        [b'0'] => return Some(0.0),
        [b'-', digits @ ..] => (-1, digits),
        digits => (1, digits),
    };
    let is_exact = matches!(digits, [b'1'..=b'9', ..]) && digits.len() <= f64::DIGITS as usize;
    let add =
        |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0'));
    is_exact.then(|| digits.iter().try_fold(0, add))?.map(|size| (sign * size) as f64)
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Number(f64),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Number(number) if number.is_nan() => "".into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => text.into(),
        }
    }

    #[inline]
    pub fn is_missing(self) -> bool {
        match self {
            Self::Number(number) => number.is_nan(),
            Self::Text(text) => text.len() <= 4 && MISSING.contains(&text),
        }
    }
}

/// How a column spells numbers and dates, as far as its file shows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spelling {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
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
            self.columns.iter_mut().for_each(|column| *column = column.select(&kept));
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
