//! Tables in every format, read as frames of cells.

pub(crate) mod arff;
pub(crate) mod date;
mod delimited;
pub(crate) mod fasttext;
mod header;
pub(crate) mod json_lines;
mod layout;
pub(crate) mod lines;
pub(crate) mod names;
pub(crate) mod parquet;
mod separator;
mod spelling;
mod typed;
pub(crate) mod values;
mod workbook;

use std::sync::Arc;

use crate::frame::Spelling;
use crate::text::{Block, Blocks};
use crate::{Frame, ReadOptions, Result, pipeline};

/// What a format itself says of a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Declared {
    #[default]
    Nothing,
    /// It names the rows, so it is neither label nor feature.
    Index,
    Category,
    Text,
    /// Text, of which each cell was a whole file.
    Document,
}

/// What is known of a table before its rows are read.
#[derive(Clone)]
pub(crate) struct Schema {
    pub names: Arc<[String]>,
    pub has_header: bool,
    pub declared: Vec<Declared>,
    /// Only separated text shows its own; otherwise the options say.
    pub spellings: Option<Arc<[Spelling]>>,
}

impl Schema {
    /// Columns with these names, made distinct.
    pub fn new(names: Vec<String>) -> Self {
        let names = names::distinct(names);
        let declared = names.iter().enumerate().map(|(column, name)| {
            if names::is_index(name, column) { Declared::Index } else { Declared::Nothing }
        });
        Self { declared: declared.collect(), names, has_header: true, spellings: None }
    }

    /// Whether each row is a text file, whose subfolder is in the last column.
    pub fn is_of_files(&self) -> bool {
        self.declared.first() == Some(&Declared::Document)
    }

    /// Columns with no names.
    pub fn headless(width: usize) -> Self {
        let declared = vec![Declared::Nothing; width];
        Self { has_header: false, declared, ..Self::new(vec![String::new(); width]) }
    }
}

/// What a model expects of a table, which settles doubts about how to read it.
#[derive(Clone, Default)]
pub(crate) struct Expected<'a> {
    /// The names in the training table's header, if it had one.
    pub names: &'a [String],
    /// Those that a prediction needs.
    pub needed: Vec<&'a str>,
    /// How many columns a prediction needs.
    pub width: usize,
    /// Whether cells are read as they were for a model file of format 1: apostrophes are kept, and
    /// Parquet's times are in their own unit and in UTC.
    pub format_1: bool,
}

/// The rest of the work on some rows, which any thread may do.
pub(crate) type Job = Box<dyn FnOnce() -> Result<Frame> + Send>;
type NextJob<'a> = Box<dyn FnMut(&[bool]) -> Result<Option<Job>> + Send + 'a>;
type Parse = Box<dyn Fn(&Block, &[bool]) -> Result<Frame> + Send + Sync>;

/// A table whose columns are known and whose rows are still to be read.
pub struct TableSource<'a> {
    pub(crate) schema: Schema,
    supply: Supply<'a>,
}

enum Supply<'a> {
    Lines(Blocks<'a>, Parse),
    Pieces(NextJob<'a>),
}

impl<'a> TableSource<'a> {
    /// `parse` turns whole lines into the columns that are wanted; the others stay empty.
    pub(crate) fn from_lines(
        schema: Schema,
        blocks: Blocks<'a>,
        parse: impl Fn(&Block, &[bool]) -> Result<Frame> + Send + Sync + 'static,
    ) -> Self {
        Self { schema, supply: Supply::Lines(blocks, Box::new(parse)) }
    }

    /// `next` is told which columns are wanted, and gives the jobs in the order of their rows.
    pub(crate) fn from_pieces(
        schema: Schema,
        next: impl FnMut(&[bool]) -> Result<Option<Job>> + Send + 'a,
    ) -> Self {
        Self { schema, supply: Supply::Pieces(Box::new(next)) }
    }

    /// Columns that are in memory already.
    pub fn from_frame(frame: Frame) -> Self {
        let (schema, mut frame) = (Schema::new(frame.names.to_vec()), Some(frame));
        Self::from_pieces(schema, move |_| {
            Ok(frame.take().map(|frame| Box::new(|| Ok(frame)) as Job))
        })
    }

    /// Runs `work` on frames of the `wanted` columns in parallel, and `sink` on the results in order.
    pub(crate) fn for_each_frame<O: Default + Send>(
        self,
        wanted: &[bool],
        options: &ReadOptions,
        work: impl Fn(Frame, &mut O) -> Result<()> + Sync + Send,
        sink: impl FnMut(&mut O) -> Result<()> + Send,
    ) -> Result<()> {
        let Schema { names, spellings, .. } = self.schema;
        let from_text = matches!(self.supply, Supply::Lines(..));
        let given = Spelling {
            decimal: options.decimal,
            date_order: options.date_order,
            by_hand: from_text,
        };
        let spellings = spellings.unwrap_or_else(|| vec![given; names.len()].into());
        let named = |frame| Frame {
            names: names.clone(),
            spellings: spellings.clone(),
            from_text,
            ..frame
        };
        match self.supply {
            Supply::Lines(mut blocks, parse) => pipeline::run(
                options.threads,
                |block| blocks.next(block),
                |block: &mut Block, output| work(named(parse(block, wanted)?), output),
                sink,
            ),
            Supply::Pieces(mut next) => pipeline::run(
                options.threads,
                |job| next(wanted).map(|next| *job = next).map(|()| job.is_some()),
                |job: &mut Option<Job>, output| {
                    job.take().map_or(Ok(()), |job| work(named(job()?), output))
                },
                sink,
            ),
        }
    }
}
