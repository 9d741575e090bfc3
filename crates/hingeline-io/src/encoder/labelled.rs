//! Reads a training table, whose label and row weights are among its columns.

use hingeline::limits::MAGNITUDE;

use super::roles::Asked;
use super::whole::Whole;
use super::{Choices, Table};
use crate::error::{invalid, quoted};
use crate::labels::{Labels, continuous};
use crate::table::names::unnamed;
use crate::table::values::number;
use crate::table::{Declared, date};
use crate::{Cause, Classes, Column, Error, Frame, ReadOptions, Result, TableSource};

/// What a training table turned out to hold.
pub(crate) struct Labelled {
    /// The rows that have a label, or an even sample of them.
    pub table: Table,
    pub labels: Labels,
    pub classes: Classes,
}

impl Labelled {
    /// Reads the whole table, keeping at most about `most_cells` of its cells.
    pub fn read(
        source: TableSource<'_>,
        options: &ReadOptions,
        most_cells: usize,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let schema = source.schema.clone();
        let (names, mut choices) = (&schema.names, Choices::new(&schema, options)?);
        let mut sample = Sample::new(most_cells, names.len());
        let (mut target, mut labels, mut unlabelled) = (choices.target, Labels::default(), 0);
        choices.read(source, options, |mut frame| {
            let target = match target {
                Some(target) => target,
                None => *target.insert(last_column(&frame, &choices, schema.has_header)?),
            };
            unlabelled += drop_unlabelled(&mut frame, target);
            (labels.decimal, labels.from_text) = (frame.spellings[target].decimal, frame.from_text);
            labels.tally.by_hand = frame.spellings[target].by_hand;
            labels
                .extend(&frame.columns[target], &frame.places)
                .map_err(|e| about(&names[target], e))?;
            if most_cells < usize::MAX {
                labels.rows.clear();
            }
            sample.add(frame);
            Ok(sample.frames.len())
        })?;
        let target = target.ok_or_else(|| invalid!("there are no rows of data"))?;
        let target_name = quoted(&names[target]);
        if sample.rows == 0 {
            return Err(invalid!("there are no rows of data with a label in column {target_name}"));
        }
        let default_note =
            format!("the label is the last column, {target_name}; --target names another");
        notes.extend(choices.target.replace(target).is_none().then_some(default_note));
        notes.extend(unlabelled_note(unlabelled));
        let trusted = choices.asked[target] == Asked::Category
            || schema.declared[target] == Declared::Category;
        let classes =
            classes_of(&labels, trusted, notes).map_err(|error| about(&names[target], error))?;

        refuse_totals(&sample.frames)?;
        let table = Table::new(sample.frames, schema, &choices, labels.count(), options.threads)?;
        notes.extend(table.notes());
        Ok(Self { table, labels, classes })
    }

    /// The weight of each row, if the table has them.
    pub fn weights(&self) -> Result<Option<Vec<f64>>> {
        let Table { frames, weight, .. } = &self.table;
        let parts = frames.iter().map(|frame| weights_in(frame, *weight));
        let weights = parts.collect::<Result<Vec<_>>>()?.concat();
        Ok(weight.map(|_| weights))
    }
}

/// Frames whose rows are thinned evenly whenever there are too many.
struct Sample {
    frames: Vec<Frame>,
    rows: usize,
    most_rows: usize,
    bytes: usize,
    most_bytes: usize,
    /// The share of the rows that is kept.
    share: f64,
}

impl Sample {
    fn new(most_cells: usize, columns: usize) -> Self {
        // Cells of free text are far larger than most.
        let (most_rows, most_bytes) =
            ((most_cells / columns.max(1)).max(1000), most_cells.saturating_mul(32));
        Self { frames: Vec::new(), rows: 0, most_rows, bytes: 0, most_bytes, share: 1.0 }
    }

    fn add(&mut self, mut frame: Frame) {
        // Multiples of the golden ratio spread evenly, and fall in with no period of the data.
        let thin = |frame: &mut Frame, share: f64| {
            frame.retain(|frame, row| {
                (frame.places[row] as f64 * 0.618_033_988_749_895).fract() < share
            })
        };
        if self.share < 1.0 {
            thin(&mut frame, self.share);
        }
        self.rows += frame.rows();
        self.bytes += text_bytes(&frame);
        self.frames.push(frame);
        if self.rows > self.most_rows || (self.bytes > self.most_bytes && self.rows > 100) {
            self.share /= 2.0;
            self.rows -= self.frames.iter_mut().map(|frame| thin(frame, self.share)).sum::<usize>();
            self.frames.retain(|frame| frame.rows() > 0);
            self.bytes = self.frames.iter().map(text_bytes).sum();
        }
    }
}

fn text_bytes(frame: &Frame) -> usize {
    frame.columns.iter().map(Column::text_bytes).sum()
}

/// The default label: the last column, but not the unnamed and nearly empty one that a trailing
/// separator or a remark in the margin makes.
fn last_column(frame: &Frame, choices: &Choices, has_header: bool) -> Result<usize> {
    let is_filler = |j: usize| {
        let filled = || (0..frame.rows()).filter(|&row| !frame.columns[j].text(row).is_empty());
        frame.names[j] == unnamed(j)
            && filled().count() <= if has_header { frame.rows() / 2 } else { 0 }
    };
    let is_candidate = |&j: &usize| choices.wanted[j] && Some(j) != choices.weight && !is_filler(j);
    let last = (0..choices.wanted.len()).rfind(is_candidate);
    last.ok_or_else(|| invalid!("no column is left to be the label"))
}

/// Drops the rows with no label, and counts those that had anything else.
pub(super) fn drop_unlabelled(frame: &mut Frame, target: usize) -> usize {
    let mut count = 0;
    frame.retain(|frame, row| {
        let missing = frame.columns[target].cell(row).is_missing();
        count += usize::from(missing && !frame.is_empty_row(row));
        !missing
    });
    count
}

pub(super) fn unlabelled_note(count: usize) -> Option<String> {
    (count > 0).then(|| format!("skipped {count} row(s) with no label"))
}

pub(super) fn weights_in(frame: &Frame, column: Option<usize>) -> Result<Vec<f64>> {
    let Some(column) = column else { return Ok(Vec::new()) };
    let weight = |row| {
        number(frame.columns[column].cell(row), frame.spellings[column].decimal)
            .filter(|weight| (0.0..=MAGNITUDE).contains(weight))
            .ok_or_else(|| frame.blame(row, column, "but a weight must be a number from 0 up"))
    };
    (0..frame.rows()).map(weight).collect()
}

fn classes_of(labels: &Labels, trusted: bool, notes: &mut Vec<String>) -> Result<Classes> {
    let classes = labels.classes(trusted, notes)?;
    let distinct = &labels.tally.distinct;
    // Measurements thin out into values that occur once; numbered classes seldom do.
    let once = distinct.iter().filter(|one| one.count == 1).count();
    let is_measured = match classes {
        Classes::Integers(_) => classes.count() > 50 && 10 * once > classes.count(),
        _ => classes.count() > 20 && distinct.iter().all(|one| date::read(&one.text).is_some()),
    };
    if is_measured && !trusted { Err(continuous(classes.count())) } else { Ok(classes) }
}

fn about(target: &str, error: Error) -> Error {
    if !matches!(error.cause, Cause::Invalid(_)) {
        return error;
    }
    let advice = "choose another with --target, or insist on it with --categorical";
    let cause =
        invalid!("{} (the label is column {}; {advice})", error.cause, quoted(target)).cause;
    Error { cause, ..error }
}

/// A spreadsheet's closing row of sums would be learnt as data.
fn refuse_totals(frames: &[Frame]) -> Result<()> {
    let Some(last) = frames.iter().rfind(|frame| frame.rows() > 0) else { return Ok(()) };
    let is_total = |text: &str| {
        let word = text.trim_end_matches(':').to_lowercase();
        ["total", "totals", "grand total", "sum"].contains(&word.as_str())
    };
    let totals = || Whole { frames, column: 0 }.cells().filter(|(_, cell)| is_total(&cell.text()));
    let row = last.rows() - 1;
    if last.columns[0].rows() > 0 && is_total(&last.columns[0].text(row)) && totals().count() == 1 {
        return Err(last.blame(row, 0, "so this looks like a row of totals; remove it"));
    }
    Ok(())
}
