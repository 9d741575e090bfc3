//! Decides what one column of a training table holds.

use super::date::{self, Reading};
use super::encoding::{Encoded, Kind, UNCLEAR_DATE};
use super::values::{boolean, is_blank, number};
use crate::frame::{Cell, Spelling};
use crate::tally::Tally;
use crate::{Error, Frame, Result};

/// A column with no more different values than this may well be categories.
const FEW_VALUES: usize = 12;

/// Where a cell is: its frame and its row.
type Place = (usize, usize);

/// One column, across all the frames of a table.
#[derive(Clone, Copy)]
pub(super) struct Whole<'a> {
    pub frames: &'a [Frame],
    pub column: usize,
}

/// How a column is treated, and the words for it. Without an encoding it is left out.
pub(super) struct Verdict {
    pub encoded: Option<Encoded>,
    pub summary: String,
}

impl Verdict {
    pub fn left_out(reason: &str) -> Self {
        Self { encoded: None, summary: format!("left out: {reason}") }
    }
}

/// The cells that read as one type, and those that do not.
struct Trial<T> {
    values: Vec<T>,
    blanks: usize,
    strays: usize,
    first_stray: Option<Place>,
}

impl<'a> Whole<'a> {
    pub fn cells(self) -> impl Iterator<Item = (Place, Cell<'a>)> {
        self.frames.iter().enumerate().flat_map(move |(at, frame)| {
            let column = &frame.columns[self.column];
            (0..column.rows()).map(move |row| ((at, row), column.cell(row)))
        })
    }

    fn blame(self, (frame, row): Place, complaint: &str) -> Error {
        self.frames[frame].blame(row, self.column, complaint)
    }

    pub fn judge(self, categorical: bool) -> Result<Verdict> {
        let Spelling { decimal, date_order } = self.frames[0].spellings[self.column];
        if self.cells().all(|(_, cell)| cell.is_missing()) {
            return Ok(Verdict::left_out("it has no values"));
        } else if categorical {
            return self.categories(true);
        }
        if let Some(trial) = self.read_as("a number", |cell| number(cell, decimal))? {
            let median = median(trial.values);
            return Ok(self.verdict(Kind::Number { median: Some(median) }, "number", trial.blanks));
        }
        let flag = |cell: Cell<'_>| boolean(&cell.text()).map(f64::from);
        // A few cells of "maybe" are a third category, not a slip.
        if let Some(trial) = self.attempt(flag).filter(|trial| trial.strays == 0) {
            let kind = Kind::Boolean { median: median(trial.values) };
            return Ok(self.verdict(kind, "boolean", trial.blanks));
        }
        let Some(trial) = self.read_as("a date", |cell| date::read(&cell.text()))? else {
            return self.categories(false);
        };
        let shown = || trial.values.iter().find_map(|reading| reading.order());
        let order = shown().filter(|_| date_order.is_none()).or(date_order);
        let days = |reading: &Reading| reading.resolve(order).map(|date| date.days);
        let Some(days) = trial.values.iter().map(days).collect::<Option<Vec<f64>>>() else {
            let unclear = |text: &str| date::read(text).is_some_and(|r| r.resolve(order).is_none());
            let place = self.cells().find(|(_, cell)| unclear(&cell.text()));
            return Err(self.blame(place.map_or((0, 0), |(place, _)| place), UNCLEAR_DATE));
        };
        let origin = days.iter().copied().fold(f64::INFINITY, f64::min).floor();
        let kind = Kind::Date { origin, median: median(days) - origin, order };
        Ok(self.verdict(kind, "date, as days, month and weekday", trial.blanks))
    }

    /// Reads every cell, unless most plainly are not of this type.
    fn attempt<T>(self, read: impl Fn(Cell<'_>) -> Option<T>) -> Option<Trial<T>> {
        let values = Vec::with_capacity(self.frames.iter().map(Frame::rows).sum());
        let mut trial = Trial { values, blanks: 0, strays: 0, first_stray: None };
        self.cells().try_for_each(|(place, cell)| {
            match read(cell) {
                Some(value) => trial.values.push(value),
                None if is_blank(cell) => trial.blanks += 1,
                None if trial.strays > 1000 + trial.values.len() => return None,
                None => {
                    trial.strays += 1;
                    trial.first_stray.get_or_insert(place);
                }
            }
            Some(())
        })?;
        (trial.values.len() > trial.strays).then_some(trial)
    }

    /// The column's values if it is of this type, and an error if all but a few slips are.
    fn read_as<T>(
        self,
        what: &str,
        read: impl Fn(Cell<'_>) -> Option<T>,
    ) -> Result<Option<Trial<T>>> {
        let Some(trial) = self.attempt(&read) else { return Ok(None) };
        let Some(first_stray) = trial.first_stray else { return Ok(Some(trial)) };
        let (mut typed, mut strays) = (Tally::default(), Tally::default());
        for (_, cell) in self.cells().filter(|(_, cell)| !is_blank(*cell)) {
            if read(cell).is_some() { &mut typed } else { &mut strays }.add(cell, 0);
        }
        // As in 0, 1, 2, 3+.
        let is_scale =
            typed.distinct.len() <= FEW_VALUES && strays.distinct.iter().all(|one| one.count >= 5);
        // As in ticket numbers, some with letters.
        let is_mixture = strays.distinct.len() > 3 && 10 * trial.strays > trial.values.len();
        if is_scale || is_mixture {
            return Ok(None);
        }
        let advice = "mend the cell, or name the column with --categorical or --ignore";
        Err(self.blame(first_stray, &format!("which is not {what} as most others are; {advice}")))
    }

    fn categories(self, forced: bool) -> Result<Verdict> {
        let (mut tally, mut filled, mut blanks) = (Tally::default(), 0, 0);
        self.cells().for_each(|(_, cell)| {
            if cell.is_missing() {
                blanks += 1;
            } else {
                tally.add(cell, 0);
                filled += 1;
            }
        });
        if !forced && are_measurements(&tally) {
            let first =
                self.cells().find(|(_, cell)| !cell.is_missing()).map_or((0, 0), |cell| cell.0);
            return Err(
                self.blame(first, "a number with a unit; remove the unit, or give --categorical")
            );
        } else if !forced && filled >= 10 && 10 * tally.distinct.len() >= 9 * filled {
            return Ok(Verdict::left_out("nearly every value is different, as in an id"));
        }
        let (values, remark) = tally.values();
        let mut summary = match values.len() {
            1 => "1 category".to_owned(),
            count => format!("{count} categories"),
        };
        summary.extend(remark.map(|remark| format!(" ({remark})")));
        Ok(self.verdict(Kind::Category { values }, &summary, blanks))
    }

    fn verdict(self, kind: Kind, summary: &str, blanks: usize) -> Verdict {
        let summary = match (&kind, blanks) {
            (_, 0) => summary.to_owned(),
            (Kind::Category { .. }, _) => format!("{summary}, and one for {blanks} missing"),
            _ => format!("{summary}; {blanks} missing, given the median and an indicator"),
        };
        Verdict {
            encoded: Some(Encoded { column: self.column, kind, indicator: blanks > 0 }),
            summary,
        }
    }
}

/// Whether there are many values, each a number and then the same unit.
fn are_measurements(tally: &Tally) -> bool {
    fn unit(text: &str) -> Option<&str> {
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.,".contains(c));
        (unit.len() < text.len() && !unit.contains(|c: char| c.is_ascii_digit()))
            .then(|| unit.trim())
    }
    let mut units = tally.distinct.iter().map(|one| unit(&one.text));
    let first = units.next().flatten().filter(|unit| !unit.is_empty());
    tally.distinct.len() > FEW_VALUES && first.is_some() && units.all(|unit| unit == first)
}

fn median(values: Vec<f64>) -> f64 {
    hingeline::Fill::median(values).unwrap_or_default()
}
