//! Labelled data, read whole from a file of any format.

use std::path::Path;

use hingeline::{Data, Fill, Matrix, MatrixBuf};

use crate::array::{Features, read_labels};
use crate::batches::Request;
use crate::encoder::Labelled;
use crate::error::{in_file, invalid};
use crate::labels::{Labels, UNKNOWN};
use crate::opened::{Opened, Text};
use crate::rows::Assembler;
use crate::{Classes, Inputs, ReadOptions, Result, SavedModel, libsvm};

/// Features, with a class for each row.
pub struct Dataset {
    features: Features,
    /// The rows whose label is one of the classes, unless all are.
    known: Option<Vec<u32>>,
    fills: Vec<Fill>,
    /// The class number of each row.
    pub labels: Vec<u32>,
    /// The label of each class.
    pub classes: Classes,
    /// The weight of each row, if the table has them.
    pub weights: Option<Vec<f64>>,
    /// How the file's columns became features.
    pub inputs: Inputs,
    /// For a training table, each column's name and how it was treated.
    pub treatments: Vec<(String, String)>,
    /// Whatever else the user should know about how it was read.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Reads training data: LIBSVM text, a table, or an array. `-` is standard input.
    ///
    /// A `.npy` file of f32 or f64 in row order is mapped, not copied.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        in_file(path, || {
            let mut notes = Vec::new();
            let (features, labels, inputs) = match Opened::new(path, options, None, &mut notes)? {
                Opened::Array(array) => {
                    let labels = read_labels(options, array.view().rows())?;
                    (array, labels, Inputs::Positions)
                }
                Opened::Text(Text::Libsvm(blocks)) => {
                    let (mut rows, mut labels) = (Assembler::new(true), Labels::default());
                    let window = libsvm::scan(
                        blocks,
                        options.index_base,
                        options.threads,
                        Some(&mut rows),
                        |parsed| labels.take_from(parsed),
                    )?;
                    let matrix = rows.into_smaller(window.features)?;
                    (Features::Owned(matrix), labels, Inputs::Indices { base: window.base })
                }
                Opened::Text(Text::Table(table)) => {
                    let labelled = Labelled::read(table, options, usize::MAX, &mut notes)?;
                    let weights = labelled.weights()?;
                    let Labelled { table, labels, classes } = labelled;
                    let encoding = table.learn(None)?;
                    let treatments = table.treatments(&encoding);
                    let features = Features::Owned(table.into_features(&encoding)?);
                    let fills = encoding.fills();
                    let dataset =
                        Self::new(features, &labels, classes, Inputs::Table(encoding), notes);
                    return Ok(Self { fills, weights, treatments, ..dataset });
                }
            };
            let labels_file = options.labels.as_deref().unwrap_or(path);
            let classes = in_file(labels_file, || labels.classes(false, &mut notes))?;
            Ok(Self::new(features, &labels, classes, inputs, notes))
        })
    }

    /// Reads labelled data as `saved`'s features, with its class numbers.
    pub fn read_for(saved: &SavedModel, path: &Path, options: &ReadOptions) -> Result<Self> {
        let features = saved.fit.model.features();
        let request =
            Request { inputs: &saved.inputs, features, classes: Some(&saved.classes), keep: &[] };
        in_file(path, || {
            let (mut notes, mut weights) = (Vec::new(), Vec::new());
            let (features, labels) = match Opened::new(path, options, Some(&request), &mut notes)? {
                Opened::Array(array) => {
                    request.check_array(&array)?;
                    let labels = read_labels(options, array.view().rows())?;
                    (array, labels)
                }
                Opened::Text(text) => {
                    let (mut rows, mut labels) = (Assembler::new(true), Labels::default());
                    notes.extend(request.for_each_batch(
                        text,
                        options,
                        |_, (): &mut ()| Ok(()),
                        |batch, ()| {
                            (labels.decimal, labels.from_text) = (batch.decimal, batch.from_text);
                            labels.extend(&batch.labels, &batch.places)?;
                            weights.append(&mut batch.weights);
                            rows.append(&batch.rows)
                        },
                    )?);
                    (Features::Owned(rows.into_smaller(features)?), labels)
                }
            };
            if labels.rows.is_empty() {
                return Err(invalid!("there are no rows of data with a label"));
            }
            let labels_file = options.labels.as_deref().unwrap_or(path);
            notes.extend(in_file(labels_file, || labels.compare(&saved.classes))?);
            let dataset =
                Self::new(features, &labels, saved.classes.clone(), saved.inputs.clone(), notes);
            Ok(Self { weights: (!weights.is_empty()).then_some(weights), ..dataset })
        })
    }

    fn new(
        features: Features,
        labels: &Labels,
        classes: Classes,
        inputs: Inputs,
        notes: Vec<String>,
    ) -> Self {
        let mut labels = labels.numbered(&classes);
        let known = labels.contains(&UNKNOWN).then(|| {
            (0..).zip(&labels).filter(|(_, class)| **class != UNKNOWN).map(|(row, _)| row).collect()
        });
        labels.iter_mut().filter(|class| **class == UNKNOWN).for_each(|class| *class = 0);
        let treatments = Vec::new();
        Self {
            features,
            known,
            fills: Vec::new(),
            labels,
            classes,
            weights: None,
            inputs,
            treatments,
            notes,
        }
    }

    /// Rows that were already numbered and encoded.
    pub(crate) fn of_parts(
        matrix: MatrixBuf,
        labels: Vec<u32>,
        weights: Vec<f64>,
        classes: Classes,
    ) -> Self {
        let empty = Self::new(
            Features::Owned(matrix),
            &Labels::default(),
            classes,
            Inputs::Positions,
            Vec::new(),
        );
        Self { labels, weights: Some(weights), ..empty }
    }

    /// The features of every row.
    pub fn matrix(&self) -> Matrix<'_> {
        self.features.view()
    }

    /// The rows with their labels and weights. Any whose label a model lacks are not in use.
    pub fn data(&self) -> Result<Data<'_>> {
        let mut data = Data::new(self.matrix(), &self.labels, self.classes.count())?
            .with_fills(&self.fills)?;
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights)?;
        }
        Ok(self.known.as_ref().map_or(Ok(data), |rows| data.with_subset(rows))?)
    }
}
