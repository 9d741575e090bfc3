//! Decides what one column of a training table holds.

use super::encode::UNCLEAR_DATE;
use super::trial::{FEW_VALUES, Trial};
use super::whole::Whole;
use crate::column::{Cell, Lists};
use crate::table::Declared;
use crate::table::date::{self, Reading};
use crate::table::values::{self, boolean, is_blank, number};
use crate::tally::Tally;
use crate::{Column, DateOrder, Error, Result};

/// What the user said that a column is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asked {
    Nothing,
    Number,
    Category,
    Text,
}

pub(super) enum Role {
    /// No feature, and the words for why.
    Unused(String),
    /// Numbers that are no feature, and why.
    Key(&'static str),
    Number,
    Boolean,
    Date {
        order: Option<DateOrder>,
        /// The clock on which moments with a zone are read, in seconds ahead of UTC.
        offset: Option<i32>,
    },
    Category {
        /// Those of all the rows.
        values: Vec<String>,
        typed: bool,
        remark: Option<String>,
    },
    List {
        width: usize,
    },
    Text,
}

pub(super) struct Verdict {
    pub role: Role,
    /// How many cells are missing.
    pub blanks: usize,
    /// The column of each frame in its role's type, if it was parsed from text.
    pub parsed: Vec<Option<Column>>,
}

impl Verdict {
    fn new(role: Role, blanks: usize) -> Self {
        Self { role, blanks, parsed: Vec::new() }
    }

    pub fn unused(words: &str) -> Self {
        Self::new(Role::Unused(words.into()), 0)
    }

    pub fn left_out(reason: &str) -> Self {
        Self::unused(&format!("left out: {reason}"))
    }
}

impl Whole<'_> {
    pub fn judge(
        self,
        asked: Asked,
        declared: Declared,
        all_rows: usize,
        is_alone: bool,
    ) -> Result<Verdict> {
        if self.filled().next().is_none() {
            return Ok(Verdict::left_out("it has no values"));
        }
        if let Some(listed) = self.listed().filter(|_| asked == Asked::Nothing) {
            let blanks = listed.iter().filter(|number| number.is_nan()).count();
            let numbers = Verdict::new(Role::Number, blanks);
            return Ok(if listed.len() < all_rows / 2 {
                numbers
            } else {
                self.unless_key(numbers, all_rows)
            });
        }
        let is_typed = self.filled().all(|(_, cell)| matches!(cell, Cell::String(_)));
        match asked {
            Asked::Category => return Ok(self.categories(&self.tally())),
            Asked::Number => return self.every_cell_a_number(),
            Asked::Text => return Ok(self.text()),
            Asked::Nothing if matches!(declared, Declared::Text | Declared::Document) => {
                return Ok(self.text());
            }
            Asked::Nothing => {}
        }
        if declared == Declared::Category {
            return Ok(self.categories_unless_ids(&self.tally()));
        }
        let found = if is_typed { self.dates_in_full()? } else { self.values(all_rows)? };
        if let Some(verdict) = found {
            return Ok(verdict);
        } else if self.is_prose(is_alone) {
            return Ok(self.text());
        }
        let tally = self.tally();
        if has_one_unit(&tally) && !is_typed {
            return Err(
                self.blame_first("a number with a unit; remove the unit, or give --categorical")
            );
        } else if are_ids(&tally)
            && let Some(verdict) = self.numbers_among_ids(all_rows)?
        {
            return Ok(verdict);
        }
        Ok(self.categories_unless_ids(&tally))
    }

    /// The column as numbers, booleans, dates or lists, if it is one of them.
    fn values(self, all_rows: usize) -> Result<Option<Verdict>> {
        if let Some(numbers) = self.nothing_but_numbers() {
            return Ok(Some(self.unless_key(numbers, all_rows)));
        }
        if let Some((_, Cell::List(first))) = self.filled().next() {
            let blanks = self.cells().filter(|(_, cell)| cell.is_missing()).count();
            return Ok(Some(Verdict::new(Role::List { width: first.len() }, blanks)));
        }
        let decimal = self.frames[0].spellings[self.column].decimal;
        let is_code = |number: &f64| number.fract() == 0.0;
        if let Some(trial) = self.read_as("a number", |cell| number(cell, decimal), is_code)? {
            return Ok(Some(self.unless_key(self.numbers(trial), all_rows)));
        }
        // A few cells of "maybe" are a third category, not a slip.
        if let Some(trial) = self.attempt(|cell| boolean(&cell.text())).filter(|t| t.strays == 0) {
            return Ok(Some(self.parsed(Role::Boolean, trial, Column::Booleans)));
        }
        if let Some(trial) = self.read_as("a date", date::in_cell, |_| true)? {
            return self.dates(trial).map(Some);
        }
        let lists = self.attempt(|cell| values::list(&cell.text())).filter(|t| t.strays == 0);
        Ok(lists.and_then(|trial| {
            let width = trial.values.iter().flatten().next()?.len();
            let is_even =
                width > 1 && trial.values.iter().flatten().all(|list| list.len() == width);
            let column = |lists: Vec<Option<Vec<f64>>>| {
                Column::Lists(Lists::new(lists.into_iter().map(Option::unwrap_or_default)))
            };
            is_even.then(|| self.parsed(Role::List { width }, trial, column))
        }))
    }

    /// The usual case, in which only the frames that are still text need be read.
    fn nothing_but_numbers(self) -> Option<Verdict> {
        let decimal = self.frames[0].spellings[self.column].decimal;
        let mut verdict = Verdict::new(Role::Number, 0);
        let mut is_any_number = false;
        for frame in self.frames {
            let column = &frame.columns[self.column];
            let read = |cell| number(cell, decimal).or_else(|| is_blank(cell).then_some(f64::NAN));
            let parsed = match column {
                Column::Numbers(_) | Column::Singles(_) => None,
                _ => {
                    let mut numbers = Vec::with_capacity(column.rows());
                    (0..column.rows())
                        .try_for_each(|row| read(column.cell(row)).map(|x| numbers.push(x)))?;
                    Some(Column::Numbers(numbers))
                }
            };
            let blanks = match parsed.as_ref().unwrap_or(column) {
                Column::Singles(numbers) => numbers.iter().filter(|x| x.is_nan()).count(),
                Column::Numbers(numbers) => numbers.iter().filter(|x| x.is_nan()).count(),
                _ => 0,
            };
            is_any_number |= blanks < column.rows();
            verdict.blanks += blanks;
            verdict.parsed.push(parsed);
        }
        is_any_number.then_some(verdict)
    }

    /// Typed text is text, unless each cell is a date with its year in full: JSON has no other way
    /// to hold one, and pandas parses none unasked.
    fn dates_in_full(self) -> Result<Option<Verdict>> {
        let has_year = |text: &str| text.split(|c: char| !c.is_ascii_digit()).any(|n| n.len() == 4);
        let trial = self.attempt(|cell| date::in_cell(cell).filter(|_| has_year(&cell.text())));
        trial.filter(|trial| trial.strays == 0).map(|trial| self.dates(trial)).transpose()
    }

    fn any_number(self, cell: Cell<'_>) -> Option<f64> {
        let decimal = self.frames[0].spellings[self.column].decimal;
        number(cell, decimal).or_else(|| values::clock(cell.text().trim()))
    }

    fn every_cell_a_number(self) -> Result<Verdict> {
        let is_stray = |cell| self.any_number(cell).is_none() && !is_blank(cell);
        if let Some((place, _)) = self.cells().find(|&(_, cell)| is_stray(cell)) {
            return Err(self.blame(place, "which is not a number"));
        }
        let trial = self.attempt(|cell| self.any_number(cell));
        Ok(trial.map_or_else(|| Verdict::left_out("it has no values"), |trial| self.numbers(trial)))
    }

    /// Measurements are nearly all different too, and must not be lost as an id would be.
    fn numbers_among_ids(self, all_rows: usize) -> Result<Option<Verdict>> {
        let is_padded = |cell: Cell<'_>| matches!(cell.text().as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_code = |cell: Cell<'_>| is_padded(cell) && !cell.text().contains(':');
        match self.attempt(|cell| self.any_number(cell)) {
            Some(Trial { first_stray: Some(place), .. }) => Err(self.stray(place, "a number")),
            Some(_) if self.filled().any(|(_, cell)| is_code(cell)) => Ok(None),
            Some(trial) => Ok(Some(self.unless_key(self.numbers(trial), all_rows))),
            None if self
                .attempt(|cell| is_dressed_fraction(&cell.text()).then_some(()))
                .is_some() =>
            {
                let advice = "a number with a unit or a sign that is not understood; remove that, or give --ignore";
                let mut cells = self.filled().filter(|(_, cell)| self.any_number(*cell).is_none());
                Err(self.blame(cells.next().map_or((0, 0), |cell| cell.0), advice))
            }
            None => Ok(None),
        }
    }

    fn numbers(self, trial: Trial<f64>) -> Verdict {
        let column = |numbers: Vec<Option<f64>>| {
            Column::Numbers(numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect())
        };
        self.parsed(Role::Number, trial, column)
    }

    fn unless_key(self, numbers: Verdict, all_rows: usize) -> Verdict {
        self.why_a_key(all_rows).map_or(numbers, |reason| Verdict::new(Role::Key(reason), 0))
    }

    fn dates(self, trial: Trial<Reading>) -> Result<Verdict> {
        let readings = || trial.values.iter().flatten();
        let given = self.frames[0].spellings[self.column].date_order;
        let order = given.or_else(|| readings().find_map(|reading| reading.order()));
        let is_unclear = |reading: &Reading| reading.resolve(order).is_none();
        if let Some(row) =
            trial.values.iter().position(|value| value.as_ref().is_some_and(is_unclear))
        {
            return Err(
                self.blame(self.cells().nth(row).map_or((0, 0), |cell| cell.0), UNCLEAR_DATE)
            );
        }
        // On summer time's clock, a midnight of either season stays in its own day.
        let offset = readings().filter_map(|reading| reading.resolve(order)?.offset).max();
        let column = |readings: Vec<Option<Reading>>| {
            Column::Dates(readings.into_iter().map(|reading| reading?.resolve(order)).collect())
        };
        Ok(self.parsed(Role::Date { order, offset }, trial, column))
    }

    fn parsed<T>(
        self,
        role: Role,
        trial: Trial<T>,
        column: impl Fn(Vec<Option<T>>) -> Column,
    ) -> Verdict {
        let mut values = trial.values.into_iter();
        let parsed =
            self.frames.iter().map(|frame| column(values.by_ref().take(frame.rows()).collect()));
        Verdict { role, blanks: trial.blanks, parsed: parsed.map(Some).collect() }
    }

    fn blame_first(self, complaint: &str) -> Error {
        self.blame(self.filled().next().map_or((0, 0), |cell| cell.0), complaint)
    }

    fn text(self) -> Verdict {
        Verdict::new(Role::Text, self.cells().filter(|(_, cell)| cell.is_missing()).count())
    }

    fn tally(self) -> Tally {
        self.tally_of(self.cells().map(|(_, cell)| cell))
    }

    fn categories_unless_ids(self, tally: &Tally) -> Verdict {
        match are_ids(tally) {
            true => Verdict::left_out("nearly every value is different, as in an id"),
            false => self.categories(tally),
        }
    }

    fn categories(self, tally: &Tally) -> Verdict {
        let (values, remark) = tally.values();
        let rows: usize = self.frames.iter().map(crate::Frame::rows).sum();
        Verdict::new(
            Role::Category { values, typed: tally.is_typed(), remark },
            rows - tally.count(),
        )
    }
}

fn are_ids(tally: &Tally) -> bool {
    let filled = tally.count();
    filled >= 10 && 10 * tally.distinct.len() >= 9 * filled
}

/// Whether there are many values, each a number and then the same unit.
fn has_one_unit(tally: &Tally) -> bool {
    fn unit(text: &str) -> Option<&str> {
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.,".contains(c));
        (unit.len() < text.len() && !unit.contains(|c: char| c.is_ascii_digit()))
            .then(|| unit.trim())
    }
    let mut units = tally.distinct.iter().map(|one| unit(&one.text));
    let first = units.next().flatten().filter(|unit| !unit.is_empty());
    tally.distinct.len() > FEW_VALUES && first.is_some() && units.all(|unit| unit == first)
}

/// Whether a text is a fraction with a few other characters around it, as in `USD 12.50`.
fn is_dressed_fraction(text: &str) -> bool {
    let digits = text.trim_matches(|c: char| !c.is_ascii_digit());
    text.len() - digits.len() <= 6 && values::mark_clue(digits).is_some()
}
