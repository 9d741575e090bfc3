//! Labelled data, read whole from a file of any format.

use std::path::{Path, PathBuf};

use hingeline::{Data, FoldEncoder, Matrix, MatrixBuf};

use crate::array::{Features, read_labels};
use crate::batches::Request;
use crate::encoder::Labelled;
use crate::error::{in_file, invalid};
use crate::labels::{Labels, UNKNOWN};
use crate::opened::{Opened, Text};
use crate::rows::Assembler;
use crate::{Classes, Inputs, Pixels, ReadOptions, Result, SavedModel, Table, libsvm};

/// Features, with a class for each row.
pub struct Dataset {
    features: Features,
    /// The rows whose label is one of the classes, unless all are.
    known: Option<Vec<u32>>,
    /// The cells behind the features, if folds will need them.
    table: Option<Table>,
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

/// Labelled data that nothing has been learnt from yet, so that rows can be held out first.
pub struct RawData {
    /// For a table, with no features so far.
    dataset: Dataset,
    file: PathBuf,
}

/// Whether folds will follow, for which a table may have to stay in memory beside its features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folds {
    /// As in tuning and calibration.
    Expected,
    /// Only plain fits.
    Never,
}

impl RawData {
    /// Reads training data of any format. `-` is standard input.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        Ok(Self { dataset: Dataset::read_raw(path, options)?, file: path.to_owned() })
    }

    /// The label of each class.
    pub fn classes(&self) -> &Classes {
        &self.dataset.classes
    }

    /// What the user should know about how the data were read.
    pub fn notes(&self) -> &[String] {
        &self.dataset.notes
    }

    /// The labels and weights, for [`hingeline::Split`]. A table has no features yet.
    pub fn labels(&self) -> Result<Data<'_>> {
        self.dataset.data()
    }

    /// The features of every row. A table's encoding is learnt from the `training` rows, or all.
    pub fn encode(self, training: Option<&[u32]>, folds: Folds) -> Result<Dataset> {
        let Self { mut dataset, file } = self;
        let Some(table) = dataset.table.take() else { return Ok(dataset) };
        in_file(&file, || {
            let encoding = table.learn(training)?;
            dataset.treatments = table.treatments(&encoding);
            dataset.features = Features::Owned(match folds {
                Folds::Expected if encoding.varies_by_fold() => {
                    dataset.table.insert(table).encode(&encoding)?
                }
                _ => table.into_features(&encoding)?,
            });
            dataset.inputs = Inputs::Table(encoding);
            Ok(())
        })?;
        Ok(dataset)
    }
}

impl FoldEncoder for Dataset {
    fn encode_fold(&self, training: &[u32]) -> hingeline::Result<Option<MatrixBuf>> {
        match (&self.table, &self.inputs) {
            (Some(table), Inputs::Table(encoding)) => {
                table.for_folds(encoding).encode_fold(training)
            }
            _ => Ok(None),
        }
    }
}

impl Dataset {
    /// Reads training data: LIBSVM text, a table, or an array. `-` is standard input.
    ///
    /// A `.npy` file of f32 or f64 in row order is mapped, not copied. A table's encoding is learnt
    /// from all its rows, and again in each fold; to hold rows out, start from [`RawData`].
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        RawData::read(path, options)?.encode(None, Folds::Expected)
    }

    fn read_raw(path: &Path, options: &ReadOptions) -> Result<Self> {
        in_file(path, || {
            let mut notes = Vec::new();
            let (features, labels, inputs) = match Opened::new(path, options, None, &mut notes)? {
                Opened::Array(array) => {
                    let labels = read_labels(options, array.view().rows())?;
                    (array, labels, Inputs::Positions)
                }
                Opened::Images(files) => {
                    let labels = files.all_labels()?;
                    let classes = labels.classes(true, &mut notes)?;
                    let pixels = Pixels::choose(&files, options)?;
                    let features =
                        Features::Owned(pixels.read_all(&files, options.threads, &mut notes)?);
                    let dataset =
                        Self::new(features, &labels, classes, Inputs::Images(pixels), notes);
                    return Ok(Self {
                        treatments: vec![("images".into(), pixels.treatment())],
                        ..dataset
                    });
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
                    let none = MatrixBuf::dense(Vec::<f32>::new(), table.rows(), 0)?;
                    let dataset = Self::new(
                        Features::Owned(none),
                        &labels,
                        classes,
                        Inputs::Positions,
                        notes,
                    );
                    return Ok(Self { table: Some(table), weights, ..dataset });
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
                Opened::Images(files) => {
                    let matrix =
                        request.pixels(options)?.read_all(&files, options.threads, &mut notes)?;
                    (Features::Owned(matrix), files.all_labels()?)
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
            table: None,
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
        let mut data =
            Data::new(self.matrix(), &self.labels, self.classes.count())?.with_encoder(self);
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights)?;
        }
        Ok(self.known.as_ref().map_or(Ok(data), |rows| data.with_subset(rows))?)
    }
}
