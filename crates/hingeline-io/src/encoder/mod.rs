//! The one way from raw columns to features.
//!
//! A [`Table`] gives each column a role, going by all its cells and never by the labels. What is
//! learnt from values (medians, categories, ranges) is an [`Encoding`], and may come from any of
//! the rows, so that held-out rows teach it nothing.

mod binding;
pub(crate) mod dates;
mod encode;
mod encoding;
mod folds;
mod keys;
mod labelled;
mod learn;
mod prose;
mod roles;
mod trend;
mod trial;
mod whole;

use hingeline::MatrixBuf;
use rayon::prelude::*;

pub(crate) use binding::Binding;
pub(crate) use encode::{Categories, Surprises};
pub use encoding::Encoding;
pub(crate) use encoding::{Encoded, Kind};
pub(crate) use labelled::Labelled;

use crate::rows::{Assembler, Rows, reserve};
use crate::table::names::{Finder, unnamed};
use crate::table::{Declared, Schema};
use crate::{Frame, ReadOptions, Result, TableSource, pipeline};
use encode::Encoder;
use roles::{Asked, Role, Verdict};
use whole::Whole;

/// The memory that must stay free while a long table is read.
const HEADROOM: usize = 1 << 28;

/// A table in memory, with a role for each column.
pub struct Table {
    frames: Vec<Frame>,
    schema: Schema,
    target: Option<usize>,
    weight: Option<usize>,
    verdicts: Vec<Verdict>,
    threads: usize,
}

/// What the options say of each column.
struct Choices {
    target: Option<usize>,
    weight: Option<usize>,
    wanted: Vec<bool>,
    asked: Vec<Asked>,
}

impl Choices {
    fn new(schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let finder = Finder::new(&schema.names);
        let target = finder
            .if_given("--target", &options.target)?
            .or(schema.is_of_files().then(|| schema.names.len() - 1));
        let weight = finder.if_given("--weight", &options.weight)?;
        let mut asked = vec![Asked::Nothing; schema.names.len()];
        for (option, names, what) in [
            ("--numeric", &options.numeric, Asked::Number),
            ("--text", &options.text, Asked::Text),
            ("--categorical", &options.categorical, Asked::Category),
        ] {
            finder.for_options(option, names)?.into_iter().for_each(|j| asked[j] = what);
        }
        let is_index =
            |j: usize| schema.declared[j] == Declared::Index && asked[j] == Asked::Nothing;
        let mut wanted: Vec<bool> = (0..asked.len()).map(|j| !is_index(j)).collect();
        finder.for_options("--ignore", &options.ignore)?.iter().for_each(|&j| wanted[j] = false);
        target.iter().chain(&weight).for_each(|&j| wanted[j] = true);
        Ok(Self { target, weight, wanted, asked })
    }

    /// Hands `keep` each frame of the wanted columns, in order.
    fn read(
        &self,
        source: TableSource<'_>,
        options: &ReadOptions,
        mut keep: impl FnMut(Frame) -> Result<usize> + Send,
    ) -> Result<()> {
        let compact = |frame, slot: &mut Frame| {
            *slot = frame;
            let columns = slot.columns.iter_mut().zip(slot.spellings.iter());
            columns.for_each(|(column, &spelling)| column.compact(spelling));
            Ok(())
        };
        source.for_each_frame(&self.wanted, options, compact, |frame| {
            let frames_kept = keep(std::mem::take(frame))?;
            // Frames are made of many small allocations, whose failure would be an abort.
            reserve(&mut Vec::<u8>::new(), (frames_kept << 20).min(HEADROOM), 0)
        })
    }
}

impl Table {
    /// Reads a table of features, such as a data frame. No label is looked for.
    pub fn read(source: TableSource<'_>, options: &ReadOptions) -> Result<Self> {
        let schema = source.schema.clone();
        let (choices, mut frames) = (Choices::new(&schema, options)?, Vec::new());
        choices.read(source, options, |frame| {
            frames.push(frame);
            Ok(frames.len())
        })?;
        let rows = frames.iter().map(Frame::rows).sum();
        Self::new(frames, schema, &choices, rows, options.threads)
    }

    /// `frames` hold `all_rows` rows, or an even sample of them.
    fn new(
        mut frames: Vec<Frame>,
        schema: Schema,
        choices: &Choices,
        all_rows: usize,
        threads: usize,
    ) -> Result<Self> {
        frames.retain(|frame| frame.rows() > 0);
        if frames.is_empty() {
            return Err(crate::error::invalid!("there are no rows of data"));
        }
        let Choices { target, weight, .. } = *choices;
        let is_feature =
            |&column: &usize| choices.wanted[column] && ![target, weight].contains(&Some(column));
        let is_alone = (0..schema.names.len()).filter(is_feature).count() == 1;
        let rows: usize = frames.iter().map(Frame::rows).sum();
        // As beside a spreadsheet's table, where somebody has typed a remark.
        let is_margin = |column: usize| {
            schema.has_header
                && choices.asked[column] == Asked::Nothing
                && schema.names[column] == unnamed(column)
                && Whole { frames: &frames, column }.filled().count() <= rows / 20
        };
        let judge = |column: usize| match schema.declared[column] {
            _ if Some(column) == target => Ok(Verdict::unused("the label")),
            _ if Some(column) == weight => Ok(Verdict::unused("row weights")),
            Declared::Index if !choices.wanted[column] => Ok(Verdict::left_out("a row index")),
            _ if !choices.wanted[column] => Ok(Verdict::left_out("as asked")),
            _ if is_margin(column) => Ok(Verdict::left_out("it has no name and few values")),
            declared => Whole { frames: &frames, column }.judge(
                choices.asked[column],
                declared,
                all_rows,
                is_alone,
            ),
        };
        let verdicts: Vec<_> = hingeline::with_threads(threads, || {
            (0..schema.names.len()).into_par_iter().with_max_len(1).map(judge).collect()
        })?;
        let mut verdicts = verdicts.into_iter().collect::<Result<Vec<_>>>()?;
        for (column, verdict) in verdicts.iter_mut().enumerate() {
            let parsed = std::mem::take(&mut verdict.parsed);
            let parsed =
                frames.iter_mut().zip(parsed).filter_map(|(frame, cells)| Some((frame, cells?)));
            parsed.for_each(|(frame, cells)| frame.columns[column] = cells);
        }
        Ok(Self { frames, schema, target, weight, verdicts, threads })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.frames.iter().map(Frame::rows).sum()
    }

    /// Notes on the columns of numbers that were left out.
    pub fn notes(&self) -> Vec<String> {
        let note = |(name, verdict): (&String, &Verdict)| match verdict.role {
            Role::Key(reason) => Some(format!(
                "column {} was left out, as {reason}; --numeric keeps it",
                crate::error::quoted(name)
            )),
            _ => None,
        };
        self.schema.names.iter().zip(&self.verdicts).filter_map(note).collect()
    }

    /// The features of every row, by an encoding that was learnt from this table.
    pub fn encode(&self, encoding: &Encoding) -> Result<MatrixBuf> {
        encode_frames(self.frames.iter(), encoding, self.threads)
    }

    /// As [`Self::encode`], freeing the cells on the way.
    pub fn into_features(self, encoding: &Encoding) -> Result<MatrixBuf> {
        encode_frames(self.frames.into_iter(), encoding, self.threads)
    }
}

fn encode_frames<F: std::borrow::Borrow<Frame> + Send>(
    mut frames: impl ExactSizeIterator<Item = F> + Send,
    encoding: &Encoding,
    threads: usize,
) -> Result<MatrixBuf> {
    let places: Vec<_> = (0..encoding.names.len()).map(Some).collect();
    let (encoder, mut assembler) = (Encoder::new(encoding, &places), Assembler::new(true));
    assembler.expect(frames.len() as f64);
    pipeline::run(
        threads,
        |frame: &mut Option<F>| {
            *frame = frames.next();
            Ok(frame.is_some())
        },
        |frame, rows: &mut Rows| {
            frame.take().map_or(Ok(()), |frame| encoder.encode(frame.borrow(), rows).map(drop))
        },
        |rows| assembler.append(rows),
    )?;
    assembler.into_smaller(encoding.features())
}
