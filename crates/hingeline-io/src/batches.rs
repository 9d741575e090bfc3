//! Reads data for a model whose inputs are known, a batch at a time, in constant memory.

use std::path::Path;

use hingeline::Matrix;

use crate::array::Features;
use crate::error::{in_file, invalid};
use crate::libsvm::{self, Parsed, Window};
use crate::rows::Rows;
use crate::source::Source;
use crate::table::{Binding, Table};
use crate::text::{Block, Blocks};
use crate::{Column, Decimal, Inputs, ReadOptions, Result, SavedModel, pipeline};

/// An opened data file.
pub(crate) enum Opened<'a> {
    Text(Text<'a>),
    Array(Features),
}

/// A file that is parsed as it is read.
pub(crate) enum Text<'a> {
    Libsvm(Blocks<'a>),
    Table(Table<'a>),
}

impl<'a> Opened<'a> {
    /// `inputs` are those of the model that the data are for, if there is one.
    pub fn new(
        path: &Path,
        options: &ReadOptions,
        inputs: Option<&Inputs>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let opened = match Source::open(path, options)? {
            Source::Npy(bytes) => Self::Array(Features::from_npy(&bytes)?),
            Source::Npz(bytes) => Self::Array(Features::from_npz(&bytes)?),
            Source::Parquet(bytes) => Self::Text(Text::Table(Table::from_parquet(bytes)?)),
            Source::Text(blocks) => {
                let name = path.to_string_lossy().to_lowercase();
                let named_table = name.rsplit('.').take(2).any(|end| end == "csv" || end == "tsv");
                let expected = matches!(inputs, Some(Inputs::Indices { .. }));
                let as_table = named_table || options.separator.is_some();
                Self::Text(if !as_table && libsvm::is_libsvm(blocks.head()).unwrap_or(expected) {
                    Text::Libsvm(blocks)
                } else {
                    let known = inputs.map(Binding::known_names);
                    Text::Table(Table::from_text(blocks, options, known, notes)?)
                })
            }
        };
        opened.check(options).map(|()| opened)
    }

    /// An option that means nothing for this format must not be dropped in silence.
    fn check(&self, options: &ReadOptions) -> Result<()> {
        let (format, is_table, is_array) = match self {
            Self::Text(Text::Table(_)) => ("a table", true, false),
            Self::Text(Text::Libsvm(_)) => ("LIBSVM text", false, false),
            Self::Array(_) => ("an array", false, true),
        };
        let misplaced = [
            ("--labels", options.labels.is_some() && !is_array),
            ("--target", options.target.is_some() && !is_table),
            ("--weight", options.weight.is_some() && !is_table),
            ("--ignore", !options.ignore.is_empty() && !is_table),
            ("--categorical", !options.categorical.is_empty() && !is_table),
        ];
        match misplaced.iter().find(|(_, misplaced)| *misplaced) {
            Some((option, _)) => Err(invalid!("{option} does not apply: this is {format}")),
            None => Ok(()),
        }
    }
}

/// What a model needs from a file.
pub(crate) struct Request<'a> {
    pub inputs: &'a Inputs,
    pub features: usize,
    /// Whether labels and weights are needed. A table's rows with no label are then skipped.
    pub labels: bool,
    pub keep: &'a [String],
}

/// Some rows, as a model's features.
#[derive(Default)]
pub(crate) struct Batch {
    pub rows: Rows,
    pub labels: Column,
    /// Empty if the rows have none.
    pub weights: Vec<f64>,
    pub kept: Vec<Column>,
    pub places: Vec<u64>,
    pub from_text: bool,
    pub decimal: Option<Decimal>,
}

impl Request<'_> {
    /// Runs `work` on each batch in parallel and `sink` in order. Returns notes on the data.
    pub fn for_each_batch<O: Default + Send>(
        &self,
        text: Text<'_>,
        options: &ReadOptions,
        work: impl Fn(&mut Batch, &mut O) -> Result<()> + Sync + Send,
        mut sink: impl FnMut(&mut Batch, &mut O) -> Result<()> + Send,
    ) -> Result<Vec<String>> {
        let mut blocks = match text {
            Text::Table(table) => return Binding::for_each_batch(table, self, options, work, sink),
            Text::Libsvm(blocks) => blocks,
        };
        self.check_numeric()?;
        if self.keep.iter().any(|name| name != "label") {
            return Err(invalid!("the only column that LIBSVM text can keep is \"label\""));
        }
        let trained = if let Inputs::Indices { base } = self.inputs { Some(*base) } else { None };
        let settled = options.index_base.or(trained);
        let base = settled.unwrap_or_else(|| libsvm::base_in(blocks.head())).min(1);
        let window = Window { base, features: self.features };
        let mut outside = 0;
        pipeline::run(
            options.threads,
            |block| blocks.next(block),
            |block: &mut Block, (batch, output, parsed): &mut (Batch, O, Parsed)| {
                std::mem::swap(&mut batch.rows, &mut parsed.rows);
                parsed.parse(block, window)?;
                if let Some(line) = parsed.zero_line.filter(|_| base == 1 && settled.is_none()) {
                    return Err(invalid!("index 0 appears only here; give --index-base 0").at(line));
                }
                std::mem::swap(&mut batch.rows, &mut parsed.rows);
                batch.labels = Column::Text(std::mem::take(&mut parsed.labels));
                batch.kept = vec![batch.labels.clone(); self.keep.len()];
                (batch.places, batch.from_text) = (std::mem::take(&mut parsed.lines), true);
                work(batch, output)
            },
            |(batch, output, parsed)| {
                outside += parsed.outside;
                sink(batch, output)
            },
        )?;
        let unknown =
            format!("ignored {outside} value(s) of features that the model does not have");
        let guessed = format!("indices were taken to start at {base}; --index-base says otherwise");
        let notes = [(outside > 0, unknown), (settled.is_none() && base == 1, guessed)];
        Ok(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect())
    }

    pub fn check_array(&self, array: &Features) -> Result<()> {
        self.check_numeric()?;
        match array.view().columns() {
            _ if !self.keep.is_empty() => Err(invalid!("an array has no named columns to keep")),
            columns if columns == self.features => Ok(()),
            columns => {
                Err(invalid!("it has {columns} features, but the model has {}", self.features))
            }
        }
    }

    fn check_numeric(&self) -> Result<()> {
        match self.inputs {
            Inputs::Table(encoding) if !encoding.is_plain() => Err(invalid!(
                "this is not a table, and the model needs one, with the columns {}",
                crate::error::listed(encoding.column_names())
            )),
            _ => Ok(()),
        }
    }
}

impl SavedModel {
    /// Reads a file of any length as this model's features, and returns notes on it.
    ///
    /// `work` gets batches of rows in parallel, each with the columns named in `keep`; LIBSVM text
    /// has one, `label`. `sink` gets its results in the order of the file.
    pub fn for_each_batch<O: Default + Send>(
        &self,
        path: &Path,
        options: &ReadOptions,
        keep: &[String],
        work: impl Fn(Matrix<'_>, &[Column]) -> Result<O> + Sync + Send,
        mut sink: impl FnMut(O) -> std::io::Result<()> + Send,
    ) -> Result<Vec<String>> {
        let features = self.fit.model.features();
        let request = Request { inputs: &self.inputs, features, labels: false, keep };
        // A failure to write is no fault of the file being read.
        let mut unwritten = None;
        let mut sink = |output: &mut O| {
            sink(std::mem::take(output))
                .map_err(|error| std::io::Error::from(unwritten.insert(error).kind()).into())
        };
        let outcome = in_file(path, || {
            let mut notes = Vec::new();
            match Opened::new(path, options, Some(&self.inputs), &mut notes)? {
                Opened::Text(text) => notes.extend(request.for_each_batch(
                    text,
                    options,
                    |batch, output| {
                        work(batch.rows.view(features)?, &batch.kept).map(|o| *output = o)
                    },
                    |_, output| sink(output),
                )?),
                Opened::Array(array) => {
                    request.check_array(&array)?;
                    let mut parts = array.parts().into_iter();
                    pipeline::run(
                        options.threads,
                        |rows| Ok(parts.next().map(|next| *rows = next).is_some()),
                        |rows: &mut std::ops::Range<usize>, output| {
                            let result = work(array.part(rows.clone()), &[]);
                            result
                                .map(|o| *output = o)
                                .map_err(|error| error.after_rows(rows.start))
                        },
                        &mut sink,
                    )?;
                }
            }
            Ok(notes)
        });
        unwritten.map_or(outcome, |error| Err(error.into()))
    }
}
