//! One column of cells: typed, or spelt as text.

use std::borrow::Cow;

use hingeline::{Values, ValuesBuf};

use crate::Decimal;
use crate::frame::Spelling;
use crate::table::date::Moment;

/// The spellings of a missing cell that are unlikely to be a category: `None` and `Na` may be one.
pub(crate) const MISSING: [&str; 13] =
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"];

#[inline(always)]
fn is_spelt_missing(text: &str) -> bool {
    // One test that nearly every cell fails is predicted well, where two in turn are not.
    const STARTS: u128 = 1 << b'?' | 1 << b'N' | 1 << b'n' | 1 << b'#' | 1 << b'<' | 1 << b'\\';
    let first = text.as_bytes().first().map_or(b'?', |first| first & 0x7f);
    (text.len() <= 4) & (STARTS >> first & 1 == 1) && MISSING.contains(&text)
}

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
        &self.text[span(&self.ends, row)]
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
    }
}

#[inline]
fn span(ends: &[usize], row: usize) -> std::ops::Range<usize> {
    row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]
}

impl<T: AsRef<str>> FromIterator<T> for Cells {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text.as_ref().trim()));
        cells
    }
}

/// Texts that stand for themselves. Only `None` is missing.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    cells: Cells,
    nulls: Vec<bool>,
}

impl<T: AsRef<str>> FromIterator<Option<T>> for Strings {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(texts: I) -> Self {
        let mut strings = Self::default();
        for text in texts {
            strings.cells.push(text.as_ref().map_or("", T::as_ref));
            strings.nulls.push(text.is_none());
        }
        strings
    }
}

/// A list of numbers for each row. An empty one is missing.
#[derive(Clone, Debug)]
pub struct Lists {
    pub(crate) values: ValuesBuf,
    pub(crate) ends: Vec<usize>,
}

impl Lists {
    /// Joins lists, in single precision if that changes no number.
    pub(crate) fn new<L: IntoIterator<Item = f64>>(lists: impl Iterator<Item = L>) -> Self {
        let mut values = Vec::new();
        let append = |list| {
            values.extend(list);
            values.len()
        };
        let ends = lists.map(append).collect();
        Self { values: ValuesBuf::F64(values).narrowed(), ends }
    }

    #[inline]
    fn get(&self, row: usize) -> List<'_> {
        List(match &self.values {
            ValuesBuf::F32(values) => Values::F32(&values[span(&self.ends, row)]),
            ValuesBuf::F64(values) => Values::F64(&values[span(&self.ends, row)]),
        })
    }
}

/// One row's list of numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct List<'a>(pub Values<'a>);

impl<'a> List<'a> {
    pub fn len(self) -> usize {
        match self.0 {
            Values::F32(values) => values.len(),
            Values::F64(values) => values.len(),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = f64> + use<'a> {
        let (narrow, wide) = match self.0 {
            Values::F32(values) => (values, &[][..]),
            Values::F64(values) => (&[][..], values),
        };
        narrow.iter().map(|&value| f64::from(value)).chain(wide.iter().copied())
    }
}

/// Numbers that are 0 unless they are listed.
#[derive(Clone, Debug)]
pub struct Sparse {
    pub(crate) rows: usize,
    /// In increasing order.
    pub(crate) listed: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

impl Sparse {
    fn get(&self, row: usize) -> f64 {
        self.listed.binary_search(&(row as u32)).map_or(0.0, |at| self.values[at])
    }
}

/// One column of a table.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers; NaN is missing.
    Numbers(Vec<f64>),
    /// Numbers in single precision, which print with fewer digits.
    Singles(Vec<f32>),
    /// Numbers of which most are 0.
    Sparse(Sparse),
    /// False and true.
    Booleans(Vec<Option<bool>>),
    /// Dates, with their time of day.
    Dates(Vec<Option<Moment>>),
    /// Text, which may spell numbers, booleans, dates or a missing cell.
    Text(Cells),
    /// Text from a format with types, which spells nothing but itself.
    Strings(Strings),
    /// Lists of numbers, such as embeddings.
    Lists(Lists),
}

impl Default for Column {
    fn default() -> Self {
        Self::Numbers(Vec::new())
    }
}

impl Column {
    /// A cell as text: empty if it is null or a missing number.
    pub fn text(&self, row: usize) -> Cow<'_, str> {
        self.cell(row).text()
    }

    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Singles(numbers) => numbers.len(),
            Self::Sparse(numbers) => numbers.rows,
            Self::Booleans(flags) => flags.len(),
            Self::Dates(moments) => moments.len(),
            Self::Text(cells) | Self::Strings(Strings { cells, .. }) => cells.ends.len(),
            Self::Lists(lists) => lists.ends.len(),
        }
    }

    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Text(cells) | Self::Strings(Strings { cells, .. }) => cells.text.len(),
            _ => 0,
        }
    }

    #[inline(always)]
    pub(crate) fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) => Cell::Number(numbers[row]),
            Self::Singles(numbers) => Cell::Single(numbers[row]),
            Self::Sparse(numbers) => Cell::Number(numbers.get(row)),
            Self::Booleans(flags) => flags[row].map_or(Cell::Null, Cell::Boolean),
            Self::Dates(moments) => moments[row].map_or(Cell::Null, Cell::Date),
            Self::Text(cells) => Cell::Text(cells.get(row)),
            Self::Strings(strings) if strings.nulls[row] => Cell::Null,
            Self::Strings(strings) => Cell::String(strings.cells.get(row)),
            Self::Lists(lists) if span(&lists.ends, row).is_empty() => Cell::Null,
            Self::Lists(lists) => Cell::List(lists.get(row)),
        }
    }

    /// The texts of a column of text, with an empty one for a null.
    pub(crate) fn cells(&self) -> Option<&Cells> {
        match self {
            Self::Text(cells) | Self::Strings(Strings { cells, .. }) => Some(cells),
            _ => None,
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

    /// The cell at each of `rows`, or a missing one for `None`.
    pub(crate) fn select(&self, rows: impl Iterator<Item = Option<usize>>) -> Self {
        match self {
            Self::Numbers(all) => {
                Self::Numbers(rows.map(|i| i.map_or(f64::NAN, |i| all[i])).collect())
            }
            Self::Singles(all) => {
                Self::Singles(rows.map(|i| i.map_or(f32::NAN, |i| all[i])).collect())
            }
            Self::Sparse(all) => {
                let mut count = 0;
                let numbers =
                    rows.inspect(|_| count += 1).map(|i| i.map_or(f64::NAN, |i| all.get(i)));
                let (listed, values) = (0..).zip(numbers).filter(|entry| entry.1 != 0.0).unzip();
                Self::Sparse(Sparse { rows: count, listed, values })
            }
            Self::Booleans(all) => Self::Booleans(rows.map(|i| all[i?]).collect()),
            Self::Dates(all) => Self::Dates(rows.map(|i| all[i?]).collect()),
            Self::Text(all) => Self::Text(rows.map(|i| i.map_or("", |i| all.get(i))).collect()),
            Self::Strings(Strings { cells, nulls }) => Self::Strings(
                rows.map(|i| i.filter(|&i| !nulls[i]).map(|i| cells.get(i))).collect(),
            ),
            Self::Lists(all) => {
                Self::Lists(Lists::new(rows.map(|i| i.into_iter().flat_map(|i| all.get(i).iter()))))
            }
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
    Null,
    Number(f64),
    Single(f32),
    Boolean(bool),
    Date(Moment),
    /// Text that may spell something else.
    Text(&'a str),
    /// Text that its format says is text.
    String(&'a str),
    List(List<'a>),
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) | Self::String(text) => text.into(),
            Self::Boolean(flag) => if flag { "true" } else { "false" }.into(),
            Self::Number(number) if !number.is_nan() => number.to_string().into(),
            Self::Single(number) if !number.is_nan() => number.to_string().into(),
            Self::Date(moment) => moment.to_string().into(),
            Self::List(list) => format!("{:?}", list.iter().collect::<Vec<_>>()).into(),
            Self::Null | Self::Number(_) | Self::Single(_) => "".into(),
        }
    }

    #[inline(always)]
    pub fn is_missing(self) -> bool {
        match self {
            Self::Null => true,
            Self::Number(number) => number.is_nan(),
            Self::Single(number) => number.is_nan(),
            Self::Text(text) => is_spelt_missing(text),
            Self::Boolean(_) | Self::Date(_) | Self::String(_) | Self::List(_) => false,
        }
    }
}
