//! Learns a table's classes and encoding.

use hingeline::limits::{FEATURES, MAGNITUDE};
use rayon::prelude::*;

use super::encoding::{Encoder, Encoding};
use super::kinds::{Verdict, Whole};
use super::names::{Finder, unnamed};
use super::values::number;
use super::{Table, date};
use crate::error::{invalid, quoted};
use crate::labels::{Labels, continuous};
use crate::rows::{Assembler, Rows, reserve};
use crate::{Cause, Classes, Error, Frame, ReadOptions, Result, pipeline};

/// The memory that must stay free while a long table is read.
const HEADROOM: usize = 1 << 28;

/// What a training table turned out to hold.
pub(crate) struct Learnt {
    /// The rows that have a label, or an even sample of them.
    frames: Vec<Frame>,
    pub encoding: Encoding,
    pub labels: Labels,
    pub classes: Classes,
    /// Each column's name and treatment.
    pub treatments: Vec<(String, String)>,
}

impl Learnt {
    /// Reads the whole table, keeping at most about `most_cells` of its cells.
    pub fn read(
        table: Table<'_>,
        options: &ReadOptions,
        most_cells: usize,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (names, has_header) = (table.names(), table.has_header());
        let finder = Finder::new(&names);
        let find = |option, name: &Option<String>| {
            name.as_ref().map(|name| finder.for_option(option, name)).transpose()
        };
        let (given_target, weight) =
            (find("--target", &options.target)?, find("--weight", &options.weight)?);
        let mut wanted = vec![true; names.len()];
        finder.for_options("--ignore", &options.ignore)?.iter().for_each(|&j| wanted[j] = false);
        given_target.iter().chain(&weight).for_each(|&j| wanted[j] = true);
        let categorical = finder.for_options("--categorical", &options.categorical)?;

        let mut sample = Sample::new(most_cells / names.len().max(1));
        let (mut target, mut labels, mut unlabelled) = (given_target, Labels::default(), 0);
        let keep = |frame, slot: &mut Frame| {
            *slot = frame;
            let columns = slot.columns.iter_mut().zip(slot.spellings.iter());
            columns.for_each(|(column, &spelling)| column.compact(spelling));
            Ok(())
        };
        table.for_each_frame(&wanted, options, keep, |frame| {
            let mut frame = std::mem::take(frame);
            let target = match target {
                Some(target) => target,
                None => *target.insert(last_column(&frame, &wanted, weight)?),
            };
            unlabelled += drop_unlabelled(&mut frame, target);
            (labels.decimal, labels.from_text) = (frame.spellings[target].decimal, frame.from_text);
            labels
                .extend(&frame.columns[target], &frame.places)
                .map_err(|e| about(&names[target], e))?;
            if most_cells < usize::MAX {
                labels.rows.clear();
            }
            sample.add(frame);
            // Frames are made of many small allocations, whose failure would be an abort.
            reserve(&mut Vec::<u8>::new(), (sample.frames.len() << 20).min(HEADROOM), 0)
        })?;
        let target = target.ok_or_else(|| invalid!("there are no rows of data"))?;
        let target_name = quoted(&names[target]);
        if sample.rows == 0 {
            return Err(invalid!("there are no rows of data with a label in column {target_name}"));
        }
        let default_note =
            format!("the label is the last column, {target_name}; --target names another");
        notes.extend(given_target.is_none().then_some(default_note));
        notes.extend(unlabelled_note(unlabelled));
        let classes = classes_of(&labels, categorical.contains(&target), notes)
            .map_err(|error| about(&names[target], error))?;

        let frames = sample.frames;
        refuse_totals(&frames)?;
        let judge = |column: usize| match column {
            _ if column == target => Ok(Verdict { encoded: None, summary: "the label".into() }),
            _ if Some(column) == weight => {
                Ok(Verdict { encoded: None, summary: "row weights".into() })
            }
            _ if !wanted[column] => Ok(Verdict::left_out("as asked")),
            _ if categorical.contains(&column) => Whole { frames: &frames, column }.judge(true),
            _ if has_header && is_index(&names[column], column) => {
                Ok(Verdict::left_out("a row index"))
            }
            _ => Whole { frames: &frames, column }.judge(false),
        };
        let verdicts: Vec<_> = hingeline::with_threads(options.threads, || {
            (0..names.len()).into_par_iter().with_max_len(1).map(judge).collect()
        })?;
        let (mut columns, mut treatments) = (Vec::new(), Vec::new());
        for (name, verdict) in names.iter().zip(verdicts) {
            let Verdict { encoded, summary } = verdict?;
            columns.extend(encoded);
            treatments.push((name.clone(), summary));
        }
        let encoding = Encoding { names: names.to_vec(), has_header, target, weight, columns };
        match encoding.features() {
            0 => Err(invalid!(
                "no column is left to learn from; if cells run together, give --separator"
            )),
            1..=FEATURES => Ok(Self { frames, encoding, labels, classes, treatments }),
            _ => Err(invalid!("the columns make more than the limit of {FEATURES} features")),
        }
    }

    /// Encodes the rows, freeing their text on the way, and returns their weights too.
    pub fn encode(&mut self, threads: usize) -> Result<(Assembler, Option<Vec<f64>>)> {
        let places: Vec<usize> =
            self.encoding.columns.iter().map(|encoded| encoded.column).collect();
        let encoder = Encoder::new(&self.encoding, &places);
        let weight = self.encoding.weight;
        let (mut assembler, mut all_weights) = (Assembler::new(true), Vec::new());
        assembler.expect(self.frames.len() as f64);
        let mut frames = std::mem::take(&mut self.frames).into_iter();
        pipeline::run(
            threads,
            |frame| Ok(frames.next().map(|next| *frame = next).is_some()),
            |frame: &mut Frame, (rows, weights): &mut (Rows, Vec<f64>)| {
                *weights = weights_in(frame, weight)?;
                encoder.encode(frame, rows).map(drop)
            },
            |(rows, weights)| {
                all_weights.append(weights);
                assembler.append(rows)
            },
        )?;
        Ok((assembler, weight.map(|_| all_weights)))
    }
}

/// Frames whose rows are thinned evenly whenever there are too many.
struct Sample {
    frames: Vec<Frame>,
    rows: usize,
    most_rows: usize,
    /// The share of the rows that is kept.
    share: f64,
}

impl Sample {
    fn new(most_rows: usize) -> Self {
        Self { frames: Vec::new(), rows: 0, most_rows: most_rows.max(1000), share: 1.0 }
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
        self.frames.push(frame);
        if self.rows > self.most_rows {
            self.share /= 2.0;
            self.rows -= self.frames.iter_mut().map(|frame| thin(frame, self.share)).sum::<usize>();
            self.frames.retain(|frame| frame.rows() > 0);
        }
    }
}

/// The default label: the last column, but not the empty one that a trailing separator makes.
fn last_column(frame: &Frame, wanted: &[bool], weight: Option<usize>) -> Result<usize> {
    let is_filler = |j: usize| {
        frame.names[j] == unnamed(j)
            && (0..frame.rows()).all(|row| frame.columns[j].text(row).is_empty())
    };
    let is_candidate = |&j: &usize| wanted[j] && Some(j) != weight && !is_filler(j);
    let is_own = |&j: &usize| !is_index(&frame.names[j], usize::MAX);
    let last = (0..wanted.len()).filter(is_own).rfind(is_candidate);
    last.ok_or_else(|| invalid!("no column is left to be the label"))
}

/// Whether a column is the row index that pandas or R saved.
pub(super) fn is_index(name: &str, column: usize) -> bool {
    name.starts_with("__index_level_")
        || (column == 0 && ([&unnamed(0), "Unnamed: 0", "rownames"].contains(&name)))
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

pub(crate) fn unlabelled_note(count: usize) -> Option<String> {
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
