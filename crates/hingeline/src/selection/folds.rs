//! Stratified, seeded splits of the rows, and fitting on one.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use crate::error::check_setting;
use crate::{Control, Data, Error, Fit, Link, Model, Result, Settings};

/// Rows to train on and rows to judge by, each in increasing order, for [`Data::with_subset`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The rows to train on.
    pub training: Vec<u32>,
    /// The rows kept out.
    pub validation: Vec<u32>,
}

impl Split {
    /// Deals the rows into `count` folds, each with its share of every class.
    ///
    /// Rows with no weight are left out. With fewer rows than folds, each row is a fold.
    pub fn folds(data: &Data<'_>, count: usize, seed: u64) -> Result<Vec<Self>> {
        let reason = format_args!("must be from 2 to 10000, not {count}");
        check_setting((2..=10_000).contains(&count), "the number of folds", reason)?;
        let dealt = shuffled_classes(data, seed)?.concat();
        let count = count.min(dealt.len());
        let fold = |first: usize| dealt[first..].iter().copied().step_by(count).collect();
        Ok((0..count).map(|first| Self::keeping_out(data, fold(first))).collect())
    }

    /// Keeps out `share` of the rows of each class, but never a class's last row.
    pub fn holdout(data: &Data<'_>, share: f64, seed: u64) -> Result<Self> {
        let reason = format_args!("must be between 0 and 1, not {share}");
        check_setting(share > 0.0 && share < 1.0, "the share held out", reason)?;
        let (mut validation, mut seen) = (Vec::new(), 0);
        for rows in shuffled_classes(data, seed)? {
            // Rounding the running total keeps the overall share right with many small classes.
            seen += rows.len();
            let due = ((share * seen as f64).round() as usize).saturating_sub(validation.len());
            validation.extend(&rows[..due.min(rows.len() - 1)]);
        }
        let reason = format_args!("leaves no row to judge by: {share} of {seen} rows is too few");
        check_setting(!validation.is_empty(), "the share held out", reason)?;
        Ok(Self::keeping_out(data, validation))
    }

    fn keeping_out(data: &Data<'_>, mut validation: Vec<u32>) -> Self {
        validation.sort_unstable();
        let mut kept_out = validation.iter().peekable();
        let training = weighted_rows(data).filter(|row| kept_out.next_if_eq(&row).is_none());
        Self { training: training.collect(), validation }
    }

    /// The training rows and the validation rows of `data`.
    pub fn apply<'a>(&'a self, data: &Data<'a>) -> Result<(Data<'a>, Data<'a>)> {
        Ok((data.with_subset(&self.training)?, data.with_subset(&self.validation)?))
    }
}

/// One side of a split, with the repeats of a row turned into its weight.
pub(super) struct Counted<'a> {
    rows: Cow<'a, [u32]>,
    weights: Option<Vec<f64>>,
}

impl<'a> Counted<'a> {
    pub fn new(data: &Data<'_>, rows: &'a [u32]) -> Self {
        if rows.array_windows().all(|[a, b]| a != b) {
            return Self { rows: rows.into(), weights: None };
        }
        let mut weights = vec![0.0; data.x.rows()];
        // A row past the end stays in the list, for `apply` to refuse.
        for row in rows.iter().map(|&row| row as usize).filter(|&row| row < data.x.rows()) {
            weights[row] += data.weight(row);
        }
        let mut rows = rows.to_vec();
        rows.dedup();
        Self { rows: rows.into(), weights: Some(weights) }
    }

    pub fn apply(&'a self, data: &Data<'a>) -> Result<Data<'a>> {
        let data = data.with_subset(&self.rows)?;
        self.weights.as_ref().map_or(Ok(data), |weights| data.with_weights(weights))
    }
}

fn weighted_rows(data: &Data<'_>) -> impl Iterator<Item = u32> {
    data.rows().filter(|&row| data.weight(row) > 0.0).map(|row| row as u32)
}

/// The rows of each class that has any, in a seeded random order.
fn shuffled_classes(data: &Data<'_>, seed: u64) -> Result<Vec<Vec<u32>>> {
    let mut classes = vec![Vec::new(); data.classes];
    weighted_rows(data).for_each(|row| classes[data.labels[row as usize] as usize].push(row));
    classes.retain(|rows| !rows.is_empty());
    if classes.len() < 2 {
        return Err(Error::TooFewClasses { found: classes.len() });
    }
    let mut random = fastrand::Rng::with_seed(seed);
    classes.iter_mut().for_each(|rows| random.shuffle(rows));
    Ok(classes)
}

/// What one fold's training rows gave.
pub(super) enum FoldFit {
    Fitted(Box<Fit>),
    /// The split left a single class to learn from, so the model always predicts it.
    OneClass(Model),
}

impl FoldFit {
    /// Fits `training`. A cancelled fit is an error here: a partial one would skew the scores.
    pub fn new(settings: &Settings, training: &Data<'_>, control: Control<'_>) -> Result<Self> {
        let warm_start =
            control.warm_start.filter(|_| settings.optimizer == crate::Optimizer::Exact);
        let result = settings.fit_with(training, Control { observer: None, warm_start, ..control });
        if control.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Error::Interrupted);
        }
        match result {
            Err(Error::TooFewClasses { found: 1 }) => {
                one_class(settings, training).map(Self::OneClass)
            }
            other => other.map(|fit| Self::Fitted(Box::new(fit))),
        }
    }

    pub fn model(&self) -> &Model {
        match self {
            Self::Fitted(fit) => &fit.model,
            Self::OneClass(model) => model,
        }
    }

    pub fn fit(&self) -> Option<&Fit> {
        match self {
            Self::Fitted(fit) => Some(fit),
            Self::OneClass(_) => None,
        }
    }
}

fn one_class(settings: &Settings, training: &Data<'_>) -> Result<Model> {
    let class = weighted_rows(training).next().map_or(0, |row| training.labels[row as usize]);
    let bias: Vec<f64> = match settings.scores_for(training.classes) {
        1 => vec![if class == 0 { Model::ABSENT_BIAS } else { -Model::ABSENT_BIAS }],
        k => (0..k as u32).map(|c| if c == class { 0.0 } else { Model::ABSENT_BIAS }).collect(),
    };
    Model::new(vec![0.0; training.x.columns() * bias.len()], bias, Link::Softmax)
}
