//! Turns a frame's cells into rows of features.

use foldhash::HashMap;
use hingeline::Values;
use hingeline::limits::MAGNITUDE;

use super::dates::Dates;
use super::{Encoded, Encoding, Kind};
use crate::column::{Cell, List};
use crate::error::quoted;
use crate::rows::Rows;
use crate::table::date;
use crate::table::values::{self, boolean, is_blank, number};
use crate::tally::key;
use crate::{Cells, Column, Decimal, Frame, Result, Vectorizer};

pub(super) const UNCLEAR_DATE: &str =
    "and the order of day and month is unclear; give --date-order day-first or month-first";
const TOO_LARGE: &str = "which is infinite or too large";

/// What is wrong with a cell.
type Complaint = &'static str;

/// For each column in use, how many cells were unlike any in training.
#[derive(Default)]
pub(crate) struct Surprises(Vec<u64>);

impl Surprises {
    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(total, count)| *total += count);
    }

    pub fn notes(&self, encoding: &Encoding) -> Vec<String> {
        let counts = encoding.columns.iter().zip(&self.0).filter(|(_, count)| **count > 0);
        let note = |(encoded, count): (&Encoded, &u64)| {
            let what = match encoded.kind {
                Kind::Category { .. } => "a category not seen in training, which adds nothing",
                Kind::List { .. } => "no list, which adds nothing",
                Kind::Text(_) => "no term seen in training, which adds nothing",
                _ => "no value, and took the training median",
            };
            format!("{count} cell(s) in column {} had {what}", quoted(encoding.name(encoded)))
        };
        counts.map(note).collect()
    }
}

/// Finds a category by any spelling.
#[derive(Default)]
pub(crate) struct Categories {
    exact: HashMap<String, u32>,
    /// By their keys, unless several share one.
    loose: HashMap<String, Option<u32>>,
    typed: bool,
}

impl Categories {
    pub fn new(values: &[String], typed: bool) -> Self {
        let mut loose = HashMap::default();
        for (value, place) in values.iter().zip(0..) {
            loose
                .entry(key(value.trim()))
                .and_modify(|shared| *shared = None)
                .or_insert(Some(place));
        }
        Self { exact: values.iter().cloned().zip(0..).collect(), loose, typed }
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        self.exact.get(text).copied().or_else(|| *self.loose.get(&key(text.trim()))?)
    }

    /// Text that spells a missing cell is one, unless training had it as typed text.
    #[inline]
    pub fn is_missing(&self, cell: Cell<'_>) -> bool {
        match cell {
            Cell::String(text) if !self.typed => Cell::Text(text.trim()).is_missing(),
            Cell::Text(text) if self.typed && !text.is_empty() => {
                cell.is_missing() && !self.exact.contains_key(text)
            }
            _ => cell.is_missing(),
        }
    }
}

/// An encoding, ready for the columns of one table.
pub(crate) struct Encoder<'a> {
    steps: Vec<Step<'a>>,
}

struct Step<'a> {
    encoded: &'a Encoded,
    /// Its place in the table at hand.
    column: usize,
    first_feature: u32,
    categories: Categories,
    /// For a date that counts from another, that one's place and encoding.
    earlier: Option<(usize, &'a Dates)>,
}

impl<'a> Encoder<'a> {
    /// `places` says where each of the encoding's names stands in the table; all those in use do.
    pub fn new(encoding: &'a Encoding, places: &[Option<usize>]) -> Self {
        let mut features = 0;
        let steps = encoding.columns.iter().filter_map(|encoded| {
            let (mut categories, mut earlier) = (Categories::default(), None);
            match &encoded.kind {
                Kind::Category { values, typed } => categories = Categories::new(values, *typed),
                Kind::Date(dates) if let Some(after) = dates.after() => {
                    earlier = places[after].zip(encoding.dates_in(after));
                }
                _ => {}
            }
            let first_feature = features;
            features += encoded.features() as u32;
            Some(Step {
                encoded,
                column: places[encoded.column]?,
                first_feature,
                categories,
                earlier,
            })
        });
        Self { steps: steps.collect() }
    }

    pub fn encode(&self, frame: &Frame, rows: &mut Rows) -> Result<Surprises> {
        let mut surprises = vec![0; self.steps.len()];
        let (mut listed, mut steps) = (Vec::new(), Vec::new());
        for (step, surprises) in self.steps.iter().zip(&mut surprises) {
            match step.plain_entries(frame) {
                Some(entries) => listed.extend(entries),
                None => steps.push((step.lane(frame), step, surprises, None)),
            }
        }
        rows.clear();
        for row in 0..frame.rows() {
            for (lane, step, surprises, vectorizer) in &mut steps {
                if let Some((feature, value)) = lane.feature(row) {
                    if value != 0.0 {
                        rows.push(step.first_feature + feature, value);
                    }
                    continue;
                }
                match step.encode(frame, row, vectorizer, rows) {
                    Ok(familiar) => **surprises += u64::from(!familiar),
                    Err(complaint) => return Err(frame.blame(row, step.column, complaint)),
                }
            }
            rows.end_row();
        }
        rows.insert(listed);
        Ok(Surprises(surprises))
    }
}

/// A short way for a column's ordinary cells, chosen once for each frame.
enum Lane<'a> {
    Numbers(&'a [f64]),
    /// With a decimal point.
    SpeltNumbers(&'a Cells),
    Categories(&'a Cells, &'a Categories),
    None,
}

impl Lane<'_> {
    /// The one feature of a cell, unless it needs the long way.
    #[inline(always)]
    fn feature(&self, row: usize) -> Option<(u32, f64)> {
        let number = match *self {
            Self::Numbers(numbers) => numbers[row],
            Self::SpeltNumbers(cells) => fast_float2::parse(cells.get(row)).ok()?,
            Self::Categories(cells, categories) => {
                let text = Some(cells.get(row)).filter(|text| !text.is_empty())?;
                return Some((*categories.exact.get(text)?, 1.0));
            }
            Self::None => return None,
        };
        (number.abs() <= MAGNITUDE).then_some((0, number))
    }
}

impl<'a> Step<'a> {
    fn lane<'b>(&'b self, frame: &'b Frame) -> Lane<'b> {
        let has_points = frame.spellings[self.column].decimal != Some(Decimal::Comma);
        match (&self.encoded.kind, &frame.columns[self.column]) {
            (Kind::Number { .. }, Column::Numbers(numbers)) => Lane::Numbers(numbers),
            (Kind::Number { .. }, Column::Text(cells)) if has_points => Lane::SpeltNumbers(cells),
            (Kind::Category { .. }, column) if let Some(cells) = column.cells() => {
                Lane::Categories(cells, &self.categories)
            }
            _ => Lane::None,
        }
    }

    /// For sparse numbers that stand as they are, each one's row, feature and value.
    fn plain_entries(&self, frame: &Frame) -> Option<impl Iterator<Item = (u32, u32, f64)>> {
        let (Kind::Number { .. }, Column::Sparse(numbers)) =
            (&self.encoded.kind, &frame.columns[self.column])
        else {
            return None;
        };
        let entries = numbers.listed.iter().zip(&numbers.values).filter(|entry| *entry.1 != 0.0);
        let entries = entries.map(|(&row, &value)| (row, self.first_feature, value));
        numbers.values.iter().all(|value| value.abs() <= MAGNITUDE).then_some(entries)
    }

    /// Adds a cell's features, and says whether training saw its like.
    fn encode(
        &self,
        frame: &Frame,
        row: usize,
        vectorizer: &mut Option<Box<Vectorizer<'a>>>,
        rows: &mut Rows,
    ) -> Result<bool, Complaint> {
        let mut put = |feature: u32, value: f64| {
            if value != 0.0 {
                rows.push(self.first_feature + feature, value);
            }
        };
        let cell = frame.columns[self.column].cell(row);
        let is_missing = match &self.encoded.kind {
            Kind::Number { median } => {
                let value = match number(cell, frame.spellings[self.column].decimal) {
                    Some(number) if number.abs() <= MAGNITUDE => Some(number),
                    Some(_) => return Err(TOO_LARGE),
                    None if is_blank(cell) => None,
                    None => Some(flag_or_clock(cell).ok_or("which is not a number")?),
                };
                put(0, value.or(*median).ok_or("but this model needs every value")?);
                value.is_none()
            }
            Kind::Boolean { median } if is_blank(cell) => {
                put(0, *median);
                true
            }
            Kind::Boolean { .. } => {
                put(0, flag(cell).ok_or("which is not true or false")?);
                false
            }
            Kind::Date(dates) => {
                let days = days_in(frame, row, self.column, dates)?;
                // Its own step blames the earlier date, if that is unreadable.
                let earlier = |(column, dates)| days_in(frame, row, column, dates).ok()?;
                dates.encode(days, self.earlier.and_then(earlier), &mut put);
                days.is_none()
            }
            Kind::Category { .. } if self.categories.is_missing(cell) => true,
            Kind::Category { .. } => {
                let known = self.categories.find(&cell.text());
                return Ok(known.map(|category| put(category, 1.0)).is_some());
            }
            Kind::List { width } => put_list(cell, *width, &mut put)?,
            Kind::Text(_) if cell.is_missing() => true,
            Kind::Text(vocabulary) => {
                let vectorizer = vectorizer.get_or_insert_with(|| vocabulary.vectorizer().into());
                let (features, values) = vectorizer.row(&cell.text());
                rows.indices.extend(features.iter().map(|feature| self.first_feature + feature));
                rows.values.extend(values.iter().map(|&value| f64::from(value)));
                return Ok(!features.is_empty());
            }
        };
        if is_missing && self.encoded.indicator {
            put(self.encoded.features() as u32 - 1, 1.0);
        }
        Ok(!is_missing || self.encoded.indicator)
    }
}

fn days_in(
    frame: &Frame,
    row: usize,
    column: usize,
    dates: &Dates,
) -> Result<Option<f64>, Complaint> {
    let cell = frame.columns[column].cell(row);
    if is_blank(cell) {
        return Ok(None);
    }
    let reading = date::in_cell(cell).ok_or("which is not a date")?;
    let moment = reading.resolve(frame.spellings[column].date_order.or(dates.order));
    Ok(Some(moment.ok_or(UNCLEAR_DATE)?.days(dates.offset)))
}

/// Gives a list's numbers, or says that it is missing.
fn put_list(
    cell: Cell<'_>,
    width: usize,
    mut put: impl FnMut(u32, f64),
) -> Result<bool, Complaint> {
    let spelt;
    let list = match cell {
        Cell::List(list) => list,
        _ if is_blank(cell) => return Ok(true),
        _ => {
            spelt = values::list(&cell.text()).ok_or("which is not a list of numbers")?;
            List(Values::F64(&spelt))
        }
    };
    if list.len() != width {
        return Err("whose length is not that of the first list in training");
    }
    let (mut feature, mut is_finite) = (0, true);
    list.iter().for_each(|value| {
        put(feature, value);
        (feature, is_finite) = (feature + 1, is_finite & (value.abs() <= MAGNITUDE));
    });
    if is_finite { Ok(false) } else { Err("in which a number is missing, infinite or too large") }
}

fn flag(cell: Cell<'_>) -> Option<f64> {
    let word = boolean(cell.text().trim()).map(f64::from);
    word.or_else(|| number(cell, None).filter(|&number| number == 0.0 || number == 1.0))
}

#[cold]
fn flag_or_clock(cell: Cell<'_>) -> Option<f64> {
    flag(cell).or_else(|| values::clock(cell.text().trim()))
}
