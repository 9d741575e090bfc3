//! Cross-validation along a warm-started path of C, and the refit at its best point.

use serde::{Deserialize, Deserializer, Serialize};

use super::encoder::FoldFeatures;
use super::folds::{Counted, FoldFit};
use super::metrics::mean;
use super::trail::Trail;
use crate::error::check_setting;
use crate::error::check_size;
use crate::threads::{map, with_threads};
use crate::{Control, Data, Fit, Grid, Loss, Metric, Optimizer, Result, Settings, Split};

/// Below this many numbers in the data and the weights, a fit's memory is of no account.
const TINY_FIT: usize = 1 << 16;
/// From this many on, one fit keeps the threads busy.
const SMALL_FIT: usize = 1 << 21;

/// What to try, and how to choose. Start from `Search::default()`.
///
/// ```
/// use hingeline::{Control, Data, Matrix, Search, Settings, Split};
///
/// let x: Vec<f64> = (0..20).map(f64::from).collect();
/// let labels: Vec<u32> = (0..20).map(|row| u32::from(row >= 8)).collect();
/// let data = Data::new(Matrix::dense(&x[..], 20, 1)?, &labels, 2)?;
///
/// let folds = Split::folds(&data, 5, 0)?;
/// let tuned = Search::default().tune(&Settings::default(), &data, &folds, Control::default())?;
/// assert!(tuned.path.best().validation >= 0.9 && tuned.fit.certificate.converged());
/// # Ok::<(), hingeline::Error>(())
/// ```
#[derive(Clone)]
pub struct Search<'a> {
    /// The values of C; by default ten, taken from the data.
    pub grid: Grid,
    /// The L1 ratios, each tried with every C. If empty, the settings' own.
    pub l1_ratios: Vec<f64>,
    /// The figure to choose by; accuracy by default.
    pub metric: Metric,
    /// Called after each fit on a fold, from any of the search's threads.
    pub observer: Option<&'a (dyn Fn(&Trial<'_>) + Sync)>,
}

impl Default for Search<'_> {
    fn default() -> Self {
        Self {
            grid: Grid::FromData(10),
            l1_ratios: Vec::new(),
            metric: Metric::default(),
            observer: None,
        }
    }
}

/// One finished fit of a search.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// Its place among the splits.
    pub fold: usize,
    /// Its place in [`Path::points`].
    pub point: usize,
    /// How many fits the whole search takes.
    pub total: usize,
    /// The model of that fold's training rows, on the fold's own features if it has any.
    pub model: &'a crate::Model,
    /// The outer steps that it took.
    pub steps: usize,
}

/// The scores at one setting. Means are over the folds on which the metric is defined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathPoint {
    /// The value of C. JSON has no infinity, and holds null for it.
    #[serde(deserialize_with = "number_or_infinity")]
    pub c: f64,
    /// The L1 ratio.
    pub l1_ratio: f64,
    /// The mean score on the folds' own training rows.
    pub training: f64,
    /// The mean score on the rows kept out.
    pub validation: f64,
    /// The standard deviation of the validation score between folds.
    pub deviation: f64,
    /// The validation score of each fold.
    pub folds: Vec<Option<f64>>,
    /// The mean of [`crate::Model::margin_width`], over the folds where it is finite.
    pub margin_width: Option<f64>,
    /// The mean number of weights that are not zero.
    pub nonzero_weights: f64,
    /// How many of its exact fits ended without a certificate.
    pub uncertified: usize,
}

fn number_or_infinity<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<f64, D::Error> {
    if !from.is_human_readable() {
        return f64::deserialize(from);
    }
    Ok(Option::deserialize(from)?.unwrap_or(f64::INFINITY))
}

/// The result of cross-validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// What the scores measure.
    pub metric: Metric,
    /// For each L1 ratio in turn, each C, in the order given.
    pub points: Vec<PathPoint>,
}

impl Path {
    /// The place of the best validation score; in a tie, that of the smallest C.
    pub fn best_index(&self) -> usize {
        let better = |a: &PathPoint, b: &PathPoint| {
            // Means of equal scores in another order differ in the last bit.
            let tied = (a.validation - b.validation).abs() <= 1e-12;
            if tied { a.c < b.c } else { self.metric.prefers(a.validation, b.validation) }
        };
        let pick = |best, at| if better(&self.points[at], &self.points[best]) { at } else { best };
        (0..self.points.len()).fold(0, pick)
    }

    /// The point at [`Self::best_index`].
    ///
    /// # Panics
    ///
    /// If there are no points; a search never returns such a path.
    pub fn best(&self) -> &PathPoint {
        &self.points[self.best_index()]
    }
}

/// A path, and the fit on all rows at its best point.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuned {
    /// The scores at every point.
    pub path: Path,
    /// The settings that were chosen.
    pub settings: Settings,
    /// The fit with those settings.
    pub fit: Fit,
}

/// What is kept of one fit on one fold.
#[derive(Clone, Copy, Default)]
struct Outcome {
    training: Option<f64>,
    validation: Option<f64>,
    margin_width: Option<f64>,
    nonzero_weights: usize,
    uncertified: bool,
}

fn at_point(settings: &Settings, c: f64, l1_ratio: f64) -> Result<Settings> {
    settings.to_builder().c(c).l1_ratio(l1_ratio).build()
}

impl Search<'_> {
    /// Cross-validates, then fits all the rows at the best point. `control`'s observer sees that fit.
    pub fn tune(
        &self,
        settings: &Settings,
        data: &Data<'_>,
        splits: &[Split],
        control: Control<'_>,
    ) -> Result<Tuned> {
        let path = self.path(settings, data, splits, control)?;
        let settings = at_point(settings, path.best().c, path.best().l1_ratio)?;
        let fit = settings.fit_with(data, control)?;
        Ok(Tuned { path, settings, fit })
    }

    /// Scores every point on every split. The strength in `settings` is not used.
    ///
    /// A row that a split lists twice, as a bootstrap does, counts twice.
    pub fn path(
        &self,
        settings: &Settings,
        data: &Data<'_>,
        splits: &[Split],
        control: Control<'_>,
    ) -> Result<Path> {
        check_setting(!splits.is_empty(), "cross-validation", "needs at least one split")?;
        let defined = self.metric != Metric::LogLoss || settings.loss == Loss::Softmax;
        let reason = "needs probabilities: use the softmax loss, or another metric";
        check_setting(defined, "tuning by log loss", reason)?;
        check_size(data.x.columns(), settings.scores_for(data.classes), data.rows().len())?;
        let ratios =
            if self.l1_ratios.is_empty() { &[settings.l1_ratio] } else { &self.l1_ratios[..] };
        let cs = self.grid.values(settings, data, ratios)?;
        let places = || ratios.iter().flat_map(|&ratio| cs.iter().map(move |&c| (c, ratio)));
        let points = places().map(|(c, ratio)| at_point(settings, c, ratio));
        let points = points.collect::<Result<Vec<_>>>()?;

        let mut rising: Vec<usize> = (0..cs.len()).collect();
        rising.sort_by(|&a, &b| cs[a].total_cmp(&cs[b]));
        let walk = Walk { search: self, data, splits, points: &points, rising: &rising, control };
        let outcomes = with_threads(settings.threads, || walk.all_folds())??;

        let point =
            |(at, place)| summarise(place, outcomes.iter().map(|fold| fold[at]), self.metric);
        let points = places().enumerate().map(point).collect::<Result<_>>()?;
        Ok(Path { metric: self.metric, points })
    }
}

/// The fits of one search.
struct Walk<'a> {
    search: &'a Search<'a>,
    data: &'a Data<'a>,
    splits: &'a [Split],
    points: &'a [Settings],
    /// The places of one ratio's points, by rising C: each fit starts from the one before.
    rising: &'a [usize],
    control: Control<'a>,
}

impl Walk<'_> {
    /// Small fits share cores badly, so their folds run side by side, in few enough lanes to stay
    /// within twice the memory of one fit.
    fn all_folds(&self) -> Result<Vec<Vec<Outcome>>> {
        let (x, folds) = (self.data.x, (0..self.splits.len()).collect::<Vec<_>>());
        let lanes = match x.stored() + 10 * x.columns() * self.data.classes {
            ..TINY_FIT => folds.len(),
            TINY_FIT..SMALL_FIT => 2,
            _ => 1,
        };
        let lane =
            |folds: &[usize]| folds.iter().map(|&fold| self.fold(fold)).collect::<Result<Vec<_>>>();
        let lanes = map(folds.chunks(folds.len().div_ceil(lanes)).collect(), lane);
        Ok(lanes.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn fold(&self, fold: usize) -> Result<Vec<Outcome>> {
        let Split { training, validation } = &self.splits[fold];
        let sides = [training, validation].map(|rows| Counted::new(self.data, rows));
        let features = FoldFeatures::new(self.data, training)?;
        let data = features.apply(self.data);
        let (training, validation) = (sides[0].apply(&data)?, sides[1].apply(&data)?);
        let mut outcomes = vec![Outcome::default(); self.points.len()];
        for first in (0..self.points.len()).step_by(self.rising.len()) {
            let mut trail = Trail::default();
            for point in self.rising.iter().map(|at| first + at) {
                let settings = &self.points[point];
                let start = trail.start(settings);
                let warm_start = start.as_deref();
                let fitted =
                    FoldFit::new(settings, &training, Control { warm_start, ..self.control })?;
                drop(start);
                let (model, certificate) =
                    (fitted.model(), fitted.fit().map(|fit| &fit.certificate));
                let score = |rows| self.search.metric.measure(model, rows, settings.threads);
                outcomes[point] = Outcome {
                    training: score(&training)?,
                    validation: score(&validation)?,
                    margin_width: model.margin_width(settings),
                    nonzero_weights: model
                        .weights()
                        .iter()
                        .filter(|&&weight| weight != 0.0)
                        .count(),
                    uncertified: settings.optimizer == Optimizer::Exact
                        && certificate.is_some_and(|certificate| !certificate.converged()),
                };
                if let Some(observer) = self.search.observer {
                    let total = self.points.len() * self.splits.len();
                    let steps = certificate.map_or(0, |certificate| certificate.steps);
                    observer(&Trial { fold, point, total, model, steps });
                }
                trail.extend(settings, fitted);
            }
        }
        Ok(outcomes)
    }
}

fn summarise(
    (c, l1_ratio): (f64, f64),
    folds: impl Iterator<Item = Outcome> + Clone,
    metric: Metric,
) -> Result<PathPoint> {
    let average = |figure: &dyn Fn(Outcome) -> Option<f64>| mean(folds.clone().filter_map(figure));
    let means = average(&|fold| fold.training).zip(average(&|fold| fold.validation));
    let Some((training, validation)) = means else {
        let reason = format!("has no fold with the rows to measure {metric}; use fewer folds");
        return Err(crate::Error::Setting { name: "cross-validation", reason });
    };
    let variance = average(&|fold| fold.validation.map(|score| (score - validation).powi(2)));
    Ok(PathPoint {
        c,
        l1_ratio,
        training,
        validation,
        deviation: variance.unwrap_or(0.0).sqrt(),
        folds: folds.clone().map(|fold| fold.validation).collect(),
        margin_width: average(&|fold| fold.margin_width),
        nonzero_weights: average(&|fold| Some(fold.nonzero_weights as f64)).unwrap_or(0.0),
        uncertified: folds.clone().filter(|fold| fold.uncertified).count(),
    })
}
