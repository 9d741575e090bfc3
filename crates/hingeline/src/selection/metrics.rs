//! How well a model classifies. The definitions are scikit-learn's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{check_len, check_setting};
use crate::{Data, Error, Link, Model, Result};

/// One figure by which to compare models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// The share of rows classified rightly.
    #[default]
    Accuracy,
    /// The mean of the classes' recalls.
    BalancedAccuracy,
    /// The mean of −ln(probability of the true class). Lower is better.
    LogLoss,
    /// The area under the ROC curve; with more classes, the mean for each against the rest.
    Auc,
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::LogLoss => "log loss",
            Self::Auc => "AUC",
        })
    }
}

impl Metric {
    /// Whether a score of `a` is better than one of `b`.
    pub(crate) fn prefers(self, a: f64, b: f64) -> bool {
        if self == Self::LogLoss { a < b } else { a > b }
    }

    /// This figure alone, or `None` where the rows or the model do not define it.
    pub(crate) fn measure(
        self,
        model: &Model,
        data: &Data<'_>,
        threads: usize,
    ) -> Result<Option<f64>> {
        let scores = model.scores_of(data, threads)?;
        let (labels, weights) = labels_and_weights(data);
        if weights.iter().all(|&weight| weight == 0.0) {
            return Ok(None);
        }
        let rows = Scored::new(model, &scores, &labels, Some(&weights))?;
        Ok(match self {
            Self::Accuracy => Some(accuracy(&rows.class_figures())),
            Self::BalancedAccuracy => Some(balanced_accuracy(&rows.class_figures())),
            Self::LogLoss => rows.log_loss(),
            Self::Auc => rows.auc(),
        })
    }
}

/// The figures of one class. A ratio with nothing to divide by is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassFigures {
    /// The share of the rows predicted as this class that belong to it.
    pub precision: f64,
    /// The share of this class's rows that are predicted as it.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The total weight of this class's rows.
    pub support: f64,
    /// This class's row of the confusion matrix, without its zeros.
    pub predicted_as: BTreeMap<u32, f64>,
}

/// Every figure for one model on one set of rows. Rows count by their weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The share of rows classified rightly.
    pub accuracy: f64,
    /// The share of rows whose class has one of the five highest scores, if there are more classes.
    pub top_5_accuracy: Option<f64>,
    /// The mean recall of the classes that have rows.
    pub balanced_accuracy: f64,
    /// The area under the ROC curve, if at least two classes have rows. See [`Metric::Auc`].
    pub auc: Option<f64>,
    /// The mean of −ln(probability of the true class), if the model has probabilities.
    pub log_loss: Option<f64>,
    /// One entry for each of the model's classes.
    pub classes: Vec<ClassFigures>,
}

impl Evaluation {
    /// Judges the result of [`Model::scores`] against each row's class.
    pub fn of_scores(
        model: &Model,
        scores: &[f64],
        labels: &[u32],
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let rows = Scored::new(model, scores, labels, weights)?;
        let classes = rows.class_figures();
        Ok(Self {
            accuracy: accuracy(&classes),
            top_5_accuracy: rows.top_accuracy(5),
            balanced_accuracy: balanced_accuracy(&classes),
            auc: rows.auc(),
            log_loss: rows.log_loss(),
            classes,
        })
    }

    /// The weight of the rows of class `truth` that were predicted as `predicted`.
    pub fn confusion(&self, truth: usize, predicted: usize) -> f64 {
        self.classes[truth].weight_as(predicted)
    }
}

impl ClassFigures {
    fn weight_as(&self, predicted: usize) -> f64 {
        self.predicted_as.get(&(predicted as u32)).copied().unwrap_or(0.0)
    }
}

impl Model {
    /// Judges the model on the rows in use. `threads` of 0 means all.
    pub fn evaluate(&self, data: &Data<'_>, threads: usize) -> Result<Evaluation> {
        let (labels, weights) = labels_and_weights(data);
        Evaluation::of_scores(self, &self.scores_of(data, threads)?, &labels, Some(&weights))
    }
}

fn labels_and_weights(data: &Data<'_>) -> (Vec<u32>, Vec<f64>) {
    data.rows().map(|row| (data.labels[row], data.weight(row))).unzip()
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn accuracy(classes: &[ClassFigures]) -> f64 {
    let right = classes.iter().enumerate().map(|(c, class)| class.weight_as(c)).sum();
    ratio(right, classes.iter().map(|class| class.support).sum())
}

fn balanced_accuracy(classes: &[ClassFigures]) -> f64 {
    let present = classes.iter().filter(|class| class.support > 0.0);
    mean(present.map(|class| class.recall)).unwrap_or(0.0)
}

/// Scores beside the truth, checked to agree in size.
struct Scored<'a> {
    model: &'a Model,
    scores: &'a [f64],
    labels: &'a [u32],
    weights: Option<&'a [f64]>,
}

impl<'a> Scored<'a> {
    fn new(
        model: &'a Model,
        scores: &'a [f64],
        labels: &'a [u32],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        check_len("scores", labels.len() * model.score_count(), scores.len())?;
        check_len("row weights", labels.len(), weights.map_or(labels.len(), <[f64]>::len))?;
        let classes = model.classes();
        if let Some(row) = labels.iter().position(|&label| label as usize >= classes) {
            return Err(Error::Label { row, label: labels[row], classes });
        }
        let rows = Self { model, scores, labels, weights };
        let any = rows.truth().any(|(_, weight)| weight > 0.0);
        check_setting(any, "evaluating", "needs a row with a weight above zero")?;
        Ok(rows)
    }

    /// Each row's class and weight.
    fn truth(&self) -> impl Iterator<Item = (usize, f64)> {
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        self.labels.iter().enumerate().map(move |(row, &label)| (label as usize, weight(row)))
    }

    fn class_figures(&self) -> Vec<ClassFigures> {
        let mut classes = vec![ClassFigures::default(); self.model.classes()];
        let mut predicted_weight = vec![0.0; classes.len()];
        let rows = self.truth().zip(self.scores.chunks(self.model.score_count()));
        for ((label, weight), scores) in rows.filter(|((_, weight), _)| *weight > 0.0) {
            let predicted = Model::class_of(scores);
            predicted_weight[predicted as usize] += weight;
            classes[label].support += weight;
            *classes[label].predicted_as.entry(predicted).or_default() += weight;
        }
        for (c, (class, predicted)) in classes.iter_mut().zip(predicted_weight).enumerate() {
            let right = class.weight_as(c);
            class.precision = ratio(right, predicted);
            class.recall = ratio(right, class.support);
            class.f1 = ratio(2.0 * right, predicted + class.support);
        }
        classes
    }

    /// Of two classes with the same score the later ranks higher, as in scikit-learn.
    fn top_accuracy(&self, count: usize) -> Option<f64> {
        let k = Some(self.model.score_count()).filter(|&k| k > count)?;
        let (mut hits, mut total) = (0.0, 0.0);
        for ((label, weight), scores) in self.truth().zip(self.scores.chunks(k)) {
            let above = scores[..label].iter().filter(|&&score| score > scores[label]).count()
                + scores[label + 1..].iter().filter(|&&score| score >= scores[label]).count();
            hits += if above < count { weight } else { 0.0 };
            total += weight;
        }
        Some(hits / total)
    }

    fn log_loss(&self) -> Option<f64> {
        let probabilities = self.model.probabilities(self.scores).ok()?;
        let (mut loss, mut total) = (0.0, 0.0);
        for ((label, weight), row) in self.truth().zip(probabilities.chunks(self.model.classes())) {
            loss -= weight * row[label].clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln();
            total += weight;
        }
        Some(loss / total)
    }

    fn auc(&self) -> Option<f64> {
        match (self.model.score_count(), self.model.link()) {
            (1, _) => self.class_auc(1, self.scores.iter().copied()),
            (2, _) => self.class_auc(1, self.scores.chunks(2).map(|pair| pair[1] - pair[0])),
            (_, Link::None) => self.mean_auc(self.scores),
            _ => self.mean_auc(&self.model.probabilities(self.scores).ok()?),
        }
    }

    fn mean_auc(&self, table: &[f64]) -> Option<f64> {
        let k = self.model.classes();
        mean((0..k).filter_map(|c| self.class_auc(c, table.chunks(k).map(|row| row[c]))))
    }

    /// The chance that a row of `class` outranks a row of another, with a tie counting half.
    fn class_auc(&self, class: usize, ranks: impl Iterator<Item = f64> + Clone) -> Option<f64> {
        // Only the class's own rows are sorted: with many classes they are few.
        let rows = || ranks.clone().zip(self.truth());
        let own = rows().filter(|(_, (label, _))| *label == class);
        let mut own: Vec<(f64, f64)> = own.map(|(rank, (_, weight))| (rank, weight)).collect();
        own.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut weight_above = vec![0.0];
        for (at, (_, weight)) in own.iter().enumerate() {
            weight_above.push(weight_above[at] + weight);
        }
        let (mut wins, mut others) = (0.0, 0.0);
        for (rank, (_, weight)) in rows().filter(|(_, (label, _))| *label != class) {
            let above = own.partition_point(|entry| entry.0 > rank);
            let level = own.partition_point(|entry| entry.0 >= rank);
            wins += weight * 0.5 * (weight_above[above] + weight_above[level]);
            others += weight;
        }
        let pairs = others * weight_above[own.len()];
        (pairs > 0.0).then(|| wins / pairs)
    }
}
