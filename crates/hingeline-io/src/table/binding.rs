//! Matches a table's columns to those that a model was trained on.

use std::borrow::Cow;
use std::ops::Range;

use hingeline::MatrixBuf;

use super::encoding::{Encoded, Encoder, Encoding, Kind};
use super::names::{Finder, unnamed};
use super::training::{drop_unlabelled, is_index, unlabelled_note, weights_in};
use super::{Surprises, Table};
use crate::batches::{Batch, Request};
use crate::error::{invalid, listed, quoted};
use crate::rows::{Assembler, Rows};
use crate::{Frame, Inputs, ReadOptions, Result, SavedModel};

/// Where a model's columns stand in one table.
pub(crate) struct Binding<'a> {
    encoding: Cow<'a, Encoding>,
    /// For each of the encoding's names, its place in the table.
    places: Vec<Option<usize>>,
}

impl<'a> Binding<'a> {
    /// The names that a table's header would hold for this model.
    pub fn known_names(inputs: &Inputs) -> &[String] {
        match inputs {
            Inputs::Table(encoding) if encoding.has_header => &encoding.names,
            Inputs::Names(names) => names,
            _ => &[],
        }
    }

    fn new(
        (inputs, features): (&'a Inputs, usize),
        names: &[String],
        has_header: bool,
        target: Option<usize>,
    ) -> Result<Self> {
        let encoding = match inputs {
            Inputs::Table(encoding) => Cow::Borrowed(encoding),
            Inputs::Names(names) => Cow::Owned(numeric(names.clone(), true)),
            _ if features > names.len() => return Err(wrong_width(names.len(), features)),
            _ => Cow::Owned(numeric((0..features).map(unnamed).collect(), false)),
        };
        let index = usize::from(has_header && names.first().is_some_and(|name| is_index(name, 0)));
        let by_name = has_header
            && encoding.has_header
            && (is_numbered(&encoding.names) || !is_numbered(names));
        let mut places: Vec<_> = if by_name {
            let finder = Finder::new(names);
            encoding.names.iter().map(|name| finder.by_name(name)).collect()
        } else {
            // A row index counts as a column only if the training table had one too.
            let had_index = encoding.has_header && is_index(&encoding.names[0], 0);
            by_position(&encoding, if had_index { 0 } else { index }..names.len(), target)?
        };
        if matches!(inputs, Inputs::Names(_)) && by_name {
            // Such a model never knew its label's name: it can only be the one column left over.
            let mut left: Vec<bool> = (0..names.len()).map(|place| place >= index).collect();
            places[..features].iter().flatten().for_each(|&place| left[place] = false);
            places[features] =
                left.iter().position(|&left| left).filter(|_| names.len() == index + features + 1);
        }
        places[encoding.target] = target.or(places[encoding.target]);
        let absent = encoding.columns.iter().filter(|encoded| places[encoded.column].is_none());
        let absent: Vec<&str> = absent.map(|encoded| encoding.name(encoded)).collect();
        if !absent.is_empty() {
            let (absent, names) = (listed(absent), listed(names));
            return Err(invalid!(
                "the model needs the column(s) {absent}, but there are only {names}"
            ));
        }
        Ok(Self { encoding, places })
    }

    fn used_places(&self) -> Vec<usize> {
        self.encoding.columns.iter().filter_map(|encoded| self.places[encoded.column]).collect()
    }

    /// Encodes `table` batch by batch, and returns notes on it.
    pub fn for_each_batch<O: Default + Send>(
        table: Table<'_>,
        request: &Request<'a>,
        options: &ReadOptions,
        work: impl Fn(&mut Batch, &mut O) -> Result<()> + Sync + Send,
        mut sink: impl FnMut(&mut Batch, &mut O) -> Result<()> + Send,
    ) -> Result<Vec<String>> {
        let (names, has_header) = (table.names(), table.has_header());
        let finder = Finder::new(&names);
        let find = |option, name: &Option<String>| {
            name.as_ref().map(|name| finder.for_option(option, name)).transpose()
        };
        let model = (request.inputs, request.features);
        let binding = Self::new(model, &names, has_header, find("--target", &options.target)?)?;
        let encoding = &*binding.encoding;
        let (mut target, mut weight) = (None, None);
        if request.labels {
            let name = quoted(&encoding.names[encoding.target]);
            let absent = || invalid!("the label column {name} is not there; name it with --target");
            target = Some(binding.places[encoding.target].ok_or_else(absent)?);
            let trained_with = encoding.weight.and_then(|weight| binding.places[weight]);
            weight = find("--weight", &options.weight)?.or(trained_with);
        }
        let kept = request.keep.iter().map(|name| finder.for_option("--keep", name));
        let kept: Vec<usize> = kept.collect::<Result<_>>()?;
        let places = binding.used_places();
        let mut wanted = vec![false; names.len()];
        places.iter().chain(&kept).chain(&target).chain(&weight).for_each(|&j| wanted[j] = true);

        let encoder = Encoder::new(encoding, &places);
        let (mut surprises, mut odd_rows) = (Surprises::default(), 0);
        table.for_each_frame(
            &wanted,
            options,
            |mut frame, (batch, output, remarks): &mut (Batch, O, (Surprises, usize))| {
                let odd_rows = match target {
                    Some(target) => drop_unlabelled(&mut frame, target),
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
        notes.extend(if request.labels {
            unlabelled_note(odd_rows)
        } else {
            (odd_rows > 0).then(empty)
        });
        let by_position = "the table has no header, so its columns were matched by position";
        notes.extend((encoding.has_header && !has_header).then(|| by_position.to_owned()));
        Ok(notes)
    }
}

/// The encoding of plain numbers with these names, then a label.
fn numeric(mut names: Vec<String>, has_header: bool) -> Encoding {
    let plain = |column| Encoded { column, kind: Kind::Number { median: None }, indicator: false };
    let (columns, target) = ((0..names.len()).map(plain).collect(), names.len());
    names.push("label".into());
    Encoding { names, has_header, target, weight: None, columns }
}

/// Whether the names are the 0, 1, 2… that pandas gives to columns that have none.
fn is_numbered(names: &[String]) -> bool {
    names.windows(2).take(2).any(|pair| pair == ["0", "1"])
}

/// Places among `columns`, which are all the training table's, or all but its label.
fn by_position(
    encoding: &Encoding,
    columns: Range<usize>,
    target: Option<usize>,
) -> Result<Vec<Option<usize>>> {
    let (all, width) = (encoding.names.len(), columns.len());
    let target = match all.checked_sub(width) {
        Some(0) => Some(target.unwrap_or(columns.start + encoding.target)),
        Some(1) => None,
        _ => return Err(wrong_width(width, all - 1)),
    };
    let mut others = columns.filter(|&place| Some(place) != target);
    Ok((0..all).map(|j| if j == encoding.target { target } else { others.next() }).collect())
}

fn wrong_width(found: usize, expected: usize) -> crate::Error {
    invalid!(
        "it has {found} column(s); the model takes {expected} by position, and perhaps a label"
    )
}

impl SavedModel {
    /// The features of a data frame, with notes on any cells unlike those in training.
    pub fn encode(&self, frame: &Frame) -> Result<(MatrixBuf, Vec<String>)> {
        let features = self.fit.model.features();
        // A table with no header gave its columns names too, which a caller may use.
        let binding = match &self.inputs {
            Inputs::Table(encoding)
                if !encoding.has_header && encoding.column_names() == *frame.names =>
            {
                let mut places = vec![None; encoding.names.len()];
                encoding
                    .columns
                    .iter()
                    .zip(0..)
                    .for_each(|(encoded, j)| places[encoded.column] = Some(j));
                Binding { encoding: Cow::Borrowed(encoding), places }
            }
            _ => Binding::new((&self.inputs, features), &frame.names, true, None)?,
        };
        let (mut rows, mut assembler) = (Rows::default(), Assembler::new(false));
        let surprises =
            Encoder::new(&binding.encoding, &binding.used_places()).encode(frame, &mut rows)?;
        assembler.append(&rows)?;
        Ok((assembler.into_smaller(features)?, surprises.notes(&binding.encoding)))
    }
}
