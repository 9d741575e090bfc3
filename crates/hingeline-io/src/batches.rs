//! Reads data for a model whose inputs are known, a batch at a time, in constant memory.

use std::borrow::Cow;
use std::path::Path;

use hingeline::Matrix;

use crate::array::Features;
use crate::encoder::Binding;
use crate::error::{in_file, invalid};
use crate::libsvm::{self, Parsed, Window};
use crate::opened::{Opened, Text};
use crate::rows::Rows;
use crate::text::Block;
use crate::{Classes, Column, Decimal, Inputs, Pixels, ReadOptions, Result, SavedModel, pipeline};

/// What a model needs from a file.
pub(crate) struct Request<'a> {
    pub inputs: &'a Inputs,
    pub features: usize,
    /// The model's classes, if labels and weights are needed. A table's rows with no label are then
    /// skipped.
    pub classes: Option<&'a Classes>,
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
            Text::Table(table) => {
                let mut encoding = self.inputs.encoding(self.features, table.schema.names.len())?;
                if table.schema.is_of_files() {
                    encoding = Cow::Owned(encoding.for_files());
                }
                let extras = (self.classes, self.keep);
                return Binding::for_each_batch(table, &encoding, extras, options, work, sink);
            }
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

    /// How the model takes images, which are opened for no other model.
    pub fn pixels(&self, options: &ReadOptions) -> Result<Pixels> {
        let Inputs::Images(pixels) = *self.inputs else {
            return Err(invalid!("the model takes no images"));
        };
        match options.image_shape.map(|given| given.or_colour(pixels.shape.channels() == 3)) {
            Some(given) if given != pixels.shape => Err(invalid!(
                "the model's images are {}; --image-shape cannot change that",
                pixels.shape
            )),
            _ => Ok(pixels),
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
        let request = Request { inputs: &self.inputs, features, classes: None, keep };
        // A failure to write is no fault of the file being read.
        let mut unwritten = None;
        let mut sink = |output: &mut O| {
            sink(std::mem::take(output))
                .map_err(|error| std::io::Error::from(unwritten.insert(error).kind()).into())
        };
        let outcome = in_file(path, || {
            let mut notes = Vec::new();
            match Opened::new(path, options, Some(&request), &mut notes)? {
                Opened::Text(text) => notes.extend(request.for_each_batch(
                    text,
                    options,
                    |batch, output| {
                        work(batch.rows.view(features)?, &batch.kept).map(|o| *output = o)
                    },
                    |_, output| sink(output),
                )?),
                Opened::Images(files) => {
                    let work = |x: Matrix<'_>, rows| work(x, &files.kept(keep, rows)?);
                    notes.extend(request.pixels(options)?.for_each_run(
                        &files,
                        options.threads,
                        work,
                        &mut sink,
                    )?);
                }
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
