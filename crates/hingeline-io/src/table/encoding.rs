//! How each column of a table becomes features.

use foldhash::HashMap;
use hingeline::Fill;
use hingeline::limits::MAGNITUDE;
use serde::{Deserialize, Serialize};

use super::date;
use super::values::{boolean, is_blank, number};
use crate::error::quoted;
use crate::frame::{Cell, Spelling};
use crate::rows::Rows;
use crate::tally::key;
use crate::{DateOrder, Frame, Result};

/// How a table's columns become a model's features, as learnt from the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    /// The name of every column of the training table, used or not.
    pub(crate) names: Vec<String>,
    pub(crate) has_header: bool,
    /// The place of the label among the names.
    pub(crate) target: usize,
    /// The place of the row weights.
    pub(crate) weight: Option<usize>,
    /// The columns in use, in the order of their features.
    pub(crate) columns: Vec<Encoded>,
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
    Number { median: Option<f64> },
    /// 0 or 1.
    Boolean { median: f64 },
    /// Days since `origin`, then one feature for each month and each weekday.
    Date { origin: f64, median: f64, order: Option<DateOrder> },
    /// One feature for each value.
    Category { values: Vec<String> },
}

impl Encoded {
    pub fn features(&self) -> usize {
        usize::from(self.indicator)
            + match &self.kind {
                Kind::Number { .. } | Kind::Boolean { .. } => 1,
                Kind::Date { .. } => 1 + date::calendar_names().count(),
                Kind::Category { values } => values.len(),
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

    pub(crate) fn features(&self) -> usize {
        self.columns.iter().map(Encoded::features).sum()
    }

    /// The features that hold a median where their cell was missing.
    pub(crate) fn fills(&self) -> Vec<Fill> {
        let (mut fills, mut column) = (Vec::new(), 0);
        for encoded in &self.columns {
            let next = column + encoded.features();
            if let (
                true,
                Kind::Number { median: Some(value) }
                | Kind::Boolean { median: value }
                | Kind::Date { median: value, .. },
            ) = (encoded.indicator, &encoded.kind)
            {
                fills.push(Fill { column, indicator: next - 1, value: *value });
            }
            column = next;
        }
        fills
    }

    pub(crate) fn feature_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for encoded in &self.columns {
            let name = self.name(encoded);
            match &encoded.kind {
                Kind::Number { .. } | Kind::Boolean { .. } => names.push(name.to_owned()),
                Kind::Date { .. } => {
                    names.push(format!("{name} (days)"));
                    names.extend(date::calendar_names().map(|part| format!("{name}={part}")));
                }
                Kind::Category { values } => {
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

    pub(crate) fn is_consistent(&self) -> bool {
        let places = self.columns.iter().map(|encoded| encoded.column);
        places.chain(self.weight).chain([self.target]).all(|place| place < self.names.len())
    }
}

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
                _ => "no value, and took the training median",
            };
            format!("{count} cell(s) in column {} had {what}", quoted(encoding.name(encoded)))
        };
        counts.map(note).collect()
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
    /// Each category by its usual spelling, and by its key.
    categories: HashMap<String, u32>,
}

impl<'a> Encoder<'a> {
    /// `places` says where each column in use stands in the table.
    pub fn new(encoding: &'a Encoding, places: &[usize]) -> Self {
        let mut features = 0;
        let steps = encoding.columns.iter().zip(places).map(|(encoded, &column)| {
            let mut categories = HashMap::default();
            if let Kind::Category { values } = &encoded.kind {
                categories.extend(values.iter().map(|value| key(value)).zip(0..));
                categories.extend(values.iter().cloned().zip(0..));
            }
            let first_feature = features;
            features += encoded.features() as u32;
            Step { encoded, column, first_feature, categories }
        });
        Self { steps: steps.collect() }
    }

    pub fn encode(&self, frame: &Frame, rows: &mut Rows) -> Result<Surprises> {
        let mut surprises = vec![0; self.steps.len()];
        rows.clear();
        for row in 0..frame.rows() {
            for (step, surprises) in self.steps.iter().zip(&mut surprises) {
                let cell = frame.columns[step.column].cell(row);
                match step.encode(cell, frame.spellings[step.column], rows) {
                    Ok(familiar) => *surprises += u64::from(!familiar),
                    Err(complaint) => return Err(frame.blame(row, step.column, complaint)),
                }
            }
            rows.end_row();
        }
        Ok(Surprises(surprises))
    }
}

impl Step<'_> {
    /// Adds a cell's features, and says whether training saw its like.
    #[inline(always)]
    fn encode(
        &self,
        cell: Cell<'_>,
        spelling: Spelling,
        rows: &mut Rows,
    ) -> std::result::Result<bool, &'static str> {
        let mut put = |feature: u32, value: f64| {
            if value != 0.0 {
                rows.push(self.first_feature + feature, value);
            }
            Ok(true)
        };
        let fill = match &self.encoded.kind {
            Kind::Number { median } => match number(cell, spelling.decimal) {
                Some(number) if number.abs() <= MAGNITUDE => return put(0, number),
                Some(_) => return Err("which is infinite or too large"),
                None if is_blank(cell) => median.ok_or("but this model needs every value")?,
                None => return put(0, flag(cell).ok_or("which is not a number")?),
            },
            Kind::Boolean { median } if is_blank(cell) => *median,
            Kind::Boolean { .. } => return put(0, flag(cell).ok_or("which is not true or false")?),
            Kind::Date { median, .. } if is_blank(cell) => *median,
            Kind::Date { origin, order, .. } => {
                let reading = date::read(&cell.text()).ok_or("which is not a date")?;
                let date = reading.resolve(spelling.date_order.or(*order)).ok_or(UNCLEAR_DATE)?;
                put(0, date.days - origin)?;
                put(1 + date.calendar[0], 1.0)?;
                return put(1 + date.calendar[1], 1.0);
            }
            Kind::Category { .. } if cell.is_missing() => 0.0,
            Kind::Category { .. } => {
                let text = cell.text();
                let known =
                    self.categories.get(&*text).or_else(|| self.categories.get(&key(&text)));
                return known.map_or(Ok(false), |&category| put(category, 1.0));
            }
        };
        put(0, fill)?;
        if self.encoded.indicator {
            put(self.encoded.features() as u32 - 1, 1.0)
        } else {
            Ok(false)
        }
    }
}

pub(super) const UNCLEAR_DATE: &str =
    "and the order of day and month is unclear; give --date-order day-first or month-first";

fn flag(cell: Cell<'_>) -> Option<f64> {
    let word = boolean(&cell.text()).map(f64::from);
    word.or_else(|| number(cell, None).filter(|&number| number == 0.0 || number == 1.0))
}
