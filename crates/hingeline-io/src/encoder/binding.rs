//! Matches a table's columns to those that a model was trained on.

use std::borrow::Cow;

use hingeline::MatrixBuf;

use super::encode::Encoder;
use super::labelled::{drop_unlabelled, unlabelled_note, weights_in};
use super::{Encoded, Encoding, Kind, Surprises};
use crate::batches::Batch;
use crate::column::{Cell, MISSING};
use crate::error::{invalid, listed, quoted};
use crate::rows::Assembler;
use crate::table::names::{Finder, is_index, unnamed};
use crate::table::{Declared, Expected, Schema};
use crate::{Classes, Column, Frame, Inputs, ReadOptions, Result, SavedModel, TableSource};

/// Where a model's columns stand in one table.
pub(crate) struct Binding {
    /// For each of the encoding's names, its place in the table.
    places: Vec<Option<usize>>,
    target: Option<usize>,
}

impl Inputs {
    /// What a model with these inputs expects of a table.
    pub(crate) fn expected(&self, features: usize) -> Expected<'_> {
        match self {
            Self::Table(encoding) => {
                let (width, format_1) = (encoding.columns.len(), encoding.format_1);
                let named = encoding.columns.iter().filter(|_| encoding.has_header);
                let needed = named.map(|encoded| encoding.name(encoded)).collect();
                let names = if encoding.has_header { &encoding.names[..] } else { &[] };
                Expected { names, needed, width, format_1 }
            }
            Self::Names(names) => {
                let needed = names.iter().map(String::as_str).collect();
                Expected { names, needed, width: features, format_1: false }
            }
            _ => Expected { width: features, ..Expected::default() },
        }
    }

    /// The name of the column, if these inputs are one column of text and nothing else.
    pub(crate) fn only_text(&self) -> Option<&str> {
        match self {
            Self::Table(encoding)
                if let [only @ Encoded { kind: Kind::Text(_), .. }] = &encoding.columns[..] =>
            {
                Some(encoding.name(only))
            }
            _ => None,
        }
    }

    /// These inputs as the encoding of a table that is `width` columns wide.
    pub(crate) fn encoding(&self, features: usize, width: usize) -> Result<Cow<'_, Encoding>> {
        let (names, has_header) = match self {
            Self::Table(encoding) => return Ok(Cow::Borrowed(encoding)),
            Self::Names(names) => (names.clone(), true),
            _ if features > width => return Err(wrong_width(width, features)),
            _ => ((0..features).map(unnamed).collect(), false),
        };
        let kind = Kind::Number { median: None };
        let plain = |column| Encoded { column, kind: kind.clone(), indicator: false };
        let (columns, target, weight) = ((0..names.len()).map(plain).collect(), None, None);
        Ok(Cow::Owned(Encoding {
            names,
            has_header,
            target,
            weight,
            columns,
            format_1: false,
            from_files: false,
        }))
    }
}

impl Binding {
    fn new(encoding: &Encoding, schema: &Schema, target: Option<usize>) -> Result<Self> {
        let names = &schema.names[..];
        let by_name = schema.has_header
            && match encoding.has_header {
                true => is_numbered(&encoding.names) || !is_numbered(names),
                // A table with no header gave its columns names too, which a caller may use.
                false => encoding.column_names() == names,
            };
        let is_own = |&place: &usize| schema.declared[place] != Declared::Index;
        let mut binding = if by_name {
            let finder = Finder::new(names);
            let places: Vec<_> = encoding.names.iter().map(|name| finder.by_name(name)).collect();
            // A model that never knew its label's name can only take the one column left over.
            let mut left: Vec<_> =
                (0..names.len()).map(|place| Some(place).filter(is_own)).collect();
            places.iter().flatten().for_each(|&place| left[place] = None);
            let left: Vec<usize> = left.into_iter().flatten().collect();
            let only_left = left.first().copied().filter(|_| left.len() == 1);
            Self { target: encoding.target.map_or(only_left, |target| places[target]), places }
        } else {
            // A row index counts as a column only if the training table had one too.
            let had_index = encoding.has_header
                && encoding.names.iter().zip(0..).any(|(name, column)| is_index(name, column));
            let columns = (0..names.len()).filter(|place| had_index || is_own(place));
            Self::by_position(encoding, &columns.collect::<Vec<_>>(), target)?
        };
        binding.target = target.or(binding.target);
        let is_absent = |encoded: &&Encoded| binding.places[encoded.column].is_none();
        let absent: Vec<&str> = encoding
            .columns
            .iter()
            .filter(is_absent)
            .map(|encoded| encoding.name(encoded))
            .collect();
        if !absent.is_empty() {
            let (absent, names) = (listed(absent), listed(names));
            return Err(invalid!(
                "the model needs the column(s) {absent}, but there are only {names}"
            ));
        }
        Ok(binding)
    }

    /// Places among `columns`, which are all the training table's, with or without a label.
    fn by_position(encoding: &Encoding, columns: &[usize], target: Option<usize>) -> Result<Self> {
        let unlabelled = encoding.names.len() - usize::from(encoding.target.is_some());
        let target = match columns.len().checked_sub(unlabelled) {
            Some(0) => None,
            Some(1) => target.or(Some(columns[encoding.target.unwrap_or(unlabelled)])),
            _ => return Err(wrong_width(columns.len(), unlabelled)),
        };
        let mut others = columns.iter().copied().filter(|&place| Some(place) != target);
        let place = |j| if Some(j) == encoding.target { target } else { others.next() };
        Ok(Self { places: (0..encoding.names.len()).map(place).collect(), target })
    }

    /// Encodes `table` batch by batch, and returns notes on it. Labels are read if there are
    /// `classes`.
    pub fn for_each_batch<O: Default + Send>(
        table: TableSource<'_>,
        encoding: &Encoding,
        (classes, keep): (Option<&Classes>, &[String]),
        options: &ReadOptions,
        work: impl Fn(&mut Batch, &mut O) -> Result<()> + Sync + Send,
        mut sink: impl FnMut(&mut Batch, &mut O) -> Result<()> + Send,
    ) -> Result<Vec<String>> {
        let (names, has_header) = (table.schema.names.clone(), table.schema.has_header);
        let finder = Finder::new(&names);
        let target = finder.if_given("--target", &options.target)?;
        let binding = Self::new(encoding, &table.schema, target)?;
        let (mut target, mut weight) = (None, None);
        if classes.is_some() {
            let name = encoding.target.map(|target| quoted(&encoding.names[target]) + " ");
            let name = name.unwrap_or_default();
            let absent = || invalid!("the label column {name}is not there; name it with --target");
            target = Some(binding.target.ok_or_else(absent)?);
            let trained_with = encoding.weight.and_then(|weight| binding.places[weight]);
            weight = finder.if_given("--weight", &options.weight)?.or(trained_with);
        }
        let kept = keep.iter().map(|name| finder.for_option("--keep", name));
        let kept: Vec<usize> = kept.collect::<Result<_>>()?;
        let used = encoding.columns.iter().flat_map(|encoded| &binding.places[encoded.column]);
        let mut wanted = vec![false; names.len()];
        used.chain(&kept).chain(&target).chain(&weight).for_each(|&j| wanted[j] = true);

        let encoder = Encoder::new(encoding, &binding.places);
        let mut spelt_as_missing = classes.map(Classes::names).unwrap_or_default();
        spelt_as_missing.retain(|name| !name.is_empty() && MISSING.contains(&name.as_str()));
        let (mut surprises, mut odd_rows) = (Surprises::default(), 0);
        table.for_each_frame(
            &wanted,
            options,
            |mut frame, (batch, output, remarks): &mut (Batch, O, (Surprises, usize))| {
                let odd_rows = match target {
                    Some(target) => {
                        keep_as_text(&mut frame.columns[target], &spelt_as_missing);
                        drop_unlabelled(&mut frame, target)
                    }
                    None if !frame.from_text => 0,
                    None => (0..frame.rows()).filter(|&row| frame.is_empty_row(row)).count(),
                };
                *remarks = (encoder.encode(&frame, &mut batch.rows)?, odd_rows);
                batch.weights = weights_in(&frame, weight)?;
                batch.kept = kept.iter().map(|&j| frame.columns[j].clone()).collect();
                batch.labels =
                    target.map(|j| std::mem::take(&mut frame.columns[j])).unwrap_or_default();
                batch.decimal = target.and_then(|j| frame.spellings[j].decimal);
                batch.from_text = frame.from_text;
                batch.places = frame.places;
                work(batch, output)
            },
            |(batch, output, remarks)| {
                surprises.add(&remarks.0);
                odd_rows += remarks.1;
                sink(batch, output)
            },
        )?;
        let mut notes = surprises.notes(encoding);
        let empty = || format!("{odd_rows} row(s) had only empty cells, and got a prediction too");
        notes.extend(if classes.is_some() {
            unlabelled_note(odd_rows)
        } else {
            (odd_rows > 0).then(empty)
        });
        let by_position = "the table has no header, so its columns were matched by position";
        notes.extend((encoding.has_header && !has_header).then(|| by_position.to_owned()));
        Ok(notes)
    }
}

/// A model that was trained on typed text may have a class such as `NA`.
fn keep_as_text(labels: &mut Column, classes: &[String]) {
    if matches!(labels, Column::Text(_)) && !classes.is_empty() {
        let cells = (0..labels.rows()).map(|row| labels.cell(row));
        let is_label = |cell: &Cell<'_>| {
            !cell.is_missing() || classes.iter().any(|class| *class == cell.text())
        };
        *labels = Column::Strings(cells.map(|cell| is_label(&cell).then(|| cell.text())).collect());
    }
}

/// Whether the names are the 0, 1, 2… that pandas gives to columns that have none.
fn is_numbered(names: &[String]) -> bool {
    names.windows(2).take(2).any(|pair| pair == ["0", "1"])
}

fn wrong_width(found: usize, expected: usize) -> crate::Error {
    invalid!(
        "it has {found} column(s); the model takes {expected} by position, and perhaps a label"
    )
}

impl Encoding {
    /// The features of new rows, with notes on any cells unlike those in training.
    pub fn encode(
        &self,
        table: TableSource<'_>,
        threads: usize,
    ) -> Result<(MatrixBuf, Vec<String>)> {
        let (options, mut rows) =
            (ReadOptions { threads, ..ReadOptions::default() }, Assembler::new(true));
        let append = |batch: &mut Batch, (): &mut ()| rows.append(&batch.rows);
        let notes =
            Binding::for_each_batch(table, self, (None, &[]), &options, |_, ()| Ok(()), append)?;
        Ok((rows.into_smaller(self.features())?, notes))
    }
}

impl SavedModel {
    /// The features of a data frame, with notes on any cells unlike those in training.
    pub fn encode(&self, frame: &Frame) -> Result<(MatrixBuf, Vec<String>)> {
        let encoding = self.inputs.encoding(self.fit.model.features(), frame.names.len())?;
        encoding.encode(TableSource::from_frame(frame.clone()), self.settings.threads)
    }
}
