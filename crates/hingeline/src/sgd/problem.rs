//! The objective in the form that a descent takes it: the mean loss, plus the penalty over C·N.

use super::layout::Layout;
use super::scaling::Scaling;
use crate::control::Alarm;
use crate::error::check_size;
use crate::linalg::{Features, Precision};
use crate::problem::Classes;
use crate::problem::{Datafit, LossKind, Targets};
use crate::{Bias, Data, Optimizer, Result, Settings, Split, limits};

/// Single precision is used on f32 data from this many entries on, where it saves real time.
const LARGE: usize = 1 << 20;
/// From this many entries on, a sparse row repays being taken by itself.
const LONG_ROW: usize = 64;

pub(crate) struct SgdProblem<'a> {
    /// The matrix, without a constant column: the bias is kept apart, since it does not decay.
    pub features: Features<'a>,
    pub precision: Precision,
    pub layout: Layout,
    /// The rows to train on.
    pub rows: Vec<u32>,
    /// The rows that early stopping watches.
    pub held_out: Vec<u32>,
    /// For each row of the matrix, its class among those being trained.
    pub labels: Vec<u32>,
    /// For each row of the matrix, its weight.
    pub weights: Vec<f64>,
    /// Its cost is one over the mean weight, so that a batch's loss estimates the mean.
    pub datafit: Datafit,
    /// N, the sum of the weights, class weights included.
    pub total_weight: f64,
    /// The factors on Σ|w| and on Σw²/2.
    pub l1: f64,
    pub l2: f64,
    /// The rate at which the L2 penalty erases the noise of old batches, from every column alike.
    pub forgetting: f64,
    pub free_bias: bool,
    /// Columns that were scaled only to help the descent, each with its factor.
    pub eased: Vec<(usize, f64)>,
    /// The mean of ‖x‖² over a sample of the rows, the constant included.
    pub mean_square: f64,
    pub loss_at_zero: f64,
    /// Whether each row of a batch moves the weights before the next one is scored.
    pub in_turn: bool,
    pub momentum: f64,
    pub dropout: f64,
    pub average_after: Option<usize>,
    pub shuffle: bool,
    pub seed: u64,
    pub alarm: Alarm<'a>,
}

impl<'a> SgdProblem<'a> {
    /// The problem of training on all of `data`.
    pub fn whole(settings: &Settings, data: &Data<'a>) -> Result<Self> {
        let classes = Classes::new(settings, &Classes::totals(data))?;
        // The certificate at the end holds every row's scores.
        check_size(data.x.columns(), settings.scores_for(data.classes), data.rows().len())?;
        let mut layout = Layout::new(settings, data.x.columns(), &classes, data.classes)?;
        if settings.standardize {
            layout.scaling = Some(Scaling::standard(settings, data)?);
        }
        let mut problem = Self::new(settings, data, &classes, layout)?;
        if let Some(share) = settings.descent.early_stopping.and_then(|rule| rule.holdout) {
            let split = Split::holdout(&data.with_subset(&problem.rows)?, share, settings.seed)?;
            (problem.rows, problem.held_out) = (split.training, split.validation);
        }
        Ok(problem)
    }

    /// The problem of training on `data`, which may lack some of the `classes`.
    pub fn new(
        settings: &Settings,
        data: &Data<'a>,
        classes: &Classes,
        layout: Layout,
    ) -> Result<Self> {
        let (rows, own) = classes.select(data);
        let (mut labels, mut weights) = (vec![0; data.x.rows()], vec![0.0; data.x.rows()]);
        let (coding, mut total_weight) = (classes.coding.clone(), 0.0);
        for ((&row, label), weight) in rows.iter().zip(own.labels).zip(own.weights) {
            (labels[row as usize], weights[row as usize]) = (label, weight);
            // Against the rest, the class weight is not in the row's weight, but it is in N.
            if (label as usize) < classes.present.len() {
                total_weight +=
                    weight * coding.positive_factor(label).map_or(1.0, |(_, factor)| factor);
            }
        }
        let mut problem = Self {
            features: Features::new(data.x, 0.0),
            precision: Precision::Double,
            eased: eased_columns(settings, &layout),
            layout,
            datafit: Datafit::new(LossKind::of(settings), coding, settings.margin, 1.0),
            rows,
            held_out: Vec::new(),
            labels,
            weights,
            total_weight,
            l1: 0.0,
            l2: 0.0,
            forgetting: 0.0,
            free_bias: settings.bias == Bias::Free,
            mean_square: 0.0,
            loss_at_zero: 0.0,
            in_turn: false,
            momentum: settings.descent.momentum,
            dropout: settings.descent.dropout,
            average_after: settings.descent.average_after,
            shuffle: settings.descent.shuffle,
            seed: settings.seed,
            alarm: Alarm::default(),
        };
        problem.normalise(settings, total_weight, total_weight / problem.rows.len() as f64);
        problem.in_turn = settings.optimizer != Optimizer::Gd
            && (settings.descent.learning_rate, settings.descent.batch_size) == (None, None)
            && (problem.outputs(), problem.momentum) == (1, 0.0)
            && data.x.is_sparse()
            && problem.features.entries_per_row() >= LONG_ROW;
        problem.survey()?;
        Ok(problem)
    }

    /// Scales down columns that dwarf the rest, if the update is left to us. The objective stays.
    pub fn ease(&mut self, settings: &Settings, data: &Data<'_>) -> Result<()> {
        let is_free = settings.optimizer != Optimizer::RandomSearch
            && settings.descent.schedule_in_force().is_none();
        if !is_free || settings.standardize || self.dropout > 0.0 {
            return Ok(());
        }
        if let Some(scaling) = Scaling::levelling(settings, data, &self.rows)? {
            self.layout.scaling = Some(scaling);
            (self.eased, self.forgetting) = (eased_columns(settings, &self.layout), 0.0);
            self.survey()?;
        }
        Ok(())
    }

    /// Scales the loss and the penalty for rows whose weights have this sum and this mean.
    pub fn normalise(&mut self, settings: &Settings, total_weight: f64, mean_weight: f64) {
        let alpha = 1.0 / (settings.c_for(total_weight) * total_weight);
        (self.l1, self.l2) = (alpha * settings.l1_ratio, alpha * (1.0 - settings.l1_ratio));
        self.forgetting = if settings.optimizer == Optimizer::Gd || !self.eased.is_empty() {
            0.0
        } else {
            self.l2
        };
        self.datafit.c = 1.0 / mean_weight;
    }

    /// Takes the scale of the rows and of the loss from a sample.
    fn survey(&mut self) -> Result<()> {
        let sample: Vec<u32> =
            self.rows.iter().copied().step_by(self.rows.len() / 128 + 1).collect();
        self.check_rows(&sample)?;
        let (x, mut squares) = (self.features.x, 0.0);
        for &row in &sample {
            x.for_each_in_row(row as usize, |j, value| squares += self.scaled(j, value).powi(2));
        }
        self.mean_square = squares / sample.len().max(1) as f64 + self.layout.constant.powi(2);
        let moderate = (1e-8..1e12).contains(&self.mean_square);
        if x.is_single() && x.stored() >= LARGE && moderate {
            self.precision = Precision::Single;
        }
        let terms = vec![self.datafit.margin; self.datafit.coding.terms()];
        let block = Targets { labels: &[0], weights: &[1.0 / self.datafit.c] };
        self.loss_at_zero = self.datafit.loss(block, &terms, &mut Vec::new());
        Ok(())
    }

    pub fn outputs(&self) -> usize {
        self.datafit.coding.outputs()
    }

    /// An entry as the descent sees it.
    #[inline]
    pub fn scaled(&self, feature: usize, value: f64) -> f64 {
        let (centre, factor) = self.layout.column(feature);
        (value - centre) * factor
    }

    /// A rate at which one step moves a row's scores by about one.
    pub fn safe_rate(&self) -> f64 {
        (1.0 - self.momentum) / (self.mean_square + self.l2).max(1e-100)
    }

    /// Names an entry that no rate could cope with.
    pub fn check_rows(&self, rows: &[u32]) -> Result<()> {
        self.features.x.check_entries(rows.iter().map(|&row| row as usize), limits::MAGNITUDE)
    }
}

fn eased_columns(settings: &Settings, layout: &Layout) -> Vec<(usize, f64)> {
    let scaling = layout.scaling.iter().filter(|_| !settings.standardize);
    let factors = scaling.flat_map(|scaling| scaling.factors.iter().copied().enumerate());
    factors.filter(|(_, factor)| *factor < 1.0).collect()
}
