//! The settings of gradient descent and random search.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::check_setting;

/// How the objective is minimised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// To the certified optimum, by a method chosen for the data.
    #[default]
    #[serde(rename = "auto")]
    Exact,
    /// Mini-batch stochastic gradient descent.
    Sgd,
    /// Gradient descent on all the rows at each step.
    Gd,
    /// The best of many random models: a baseline.
    RandomSearch,
}

/// How long a descent runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Length {
    /// This many updates, or draws of a random search.
    Steps(usize),
    /// This many passes over the rows.
    Epochs(usize),
}

/// How the learning rate η changes with the number of steps taken, t.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// η throughout.
    Constant,
    /// From η down to zero at the last step, in a straight line.
    Linear,
    /// η / (1 + ηαt), where α = 1/(CN) is the penalty's factor on the mean loss.
    InverseTime,
    /// η / (t + 1) to this power.
    Power(f64),
    /// η, divided by 5 whenever the epochs stop improving.
    Adaptive,
}

/// Ends a descent once its epochs stop improving.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyStopping {
    /// The share of the rows to keep out and watch the loss on. `None` watches the training loss.
    pub holdout: Option<f64>,
    /// How many epochs in a row may fail to improve.
    pub patience: usize,
    /// The least fall in the mean loss that counts as improving.
    pub tol: f64,
}

impl Default for EarlyStopping {
    fn default() -> Self {
        Self { holdout: Some(0.1), patience: 5, tol: 1e-3 }
    }
}

/// The settings of every optimizer but the exact one. Start from `Descent::default()`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Descent {
    /// η in W ← W − η · gradient of (mean batch loss + λR). By default a good one is found.
    pub learning_rate: Option<f64>,
    /// Rows in each step of SGD. By default it is chosen for the data.
    pub batch_size: Option<usize>,
    /// How long to run. By default 10 epochs, but at least 1,000 steps.
    pub length: Option<Length>,
    /// By default a given rate stays constant, and a found one falls.
    pub schedule: Option<Schedule>,
    /// μ in v ← μv + gradient of the loss, W ← W − ηv. From 0, the default, to below 1.
    pub momentum: f64,
    /// Return the mean of the models after this many rows have been seen, instead of the last.
    pub average_after: Option<usize>,
    /// The chance that an input is zeroed in a step. The others are scaled up to keep the mean.
    pub dropout: f64,
    /// Stop before the length is reached, if the epochs stop improving.
    pub early_stopping: Option<EarlyStopping>,
    /// Whether each epoch takes the rows in a new random order; it does by default.
    pub shuffle: bool,
}

impl Default for Descent {
    fn default() -> Self {
        Self {
            learning_rate: None,
            batch_size: None,
            length: None,
            schedule: None,
            momentum: 0.0,
            average_after: None,
            dropout: 0.0,
            early_stopping: None,
            shuffle: true,
        }
    }
}

impl Descent {
    pub(crate) fn check(&self) -> Result<()> {
        let share = |name, value: f64| {
            let reason = format_args!("must be at least 0 and below 1, not {value}");
            check_setting((0.0..1.0).contains(&value), name, reason)
        };
        share("momentum", self.momentum)?;
        share("dropout", self.dropout)?;
        let positive = self.learning_rate.is_none_or(|rate| rate > 0.0 && rate.is_finite());
        check_setting(positive, "the learning rate", "must be finite and above 0")?;
        check_setting(self.batch_size != Some(0), "the batch size", "must be at least 1")?;
        let empty = matches!(self.length, Some(Length::Steps(0) | Length::Epochs(0)));
        check_setting(!empty, "the number of steps or epochs", "must be at least 1")?;
        if let Some(Schedule::Power(power)) = self.schedule {
            check_setting(power.is_finite(), "the schedule's power", "must be finite")?;
        }
        if let Some(EarlyStopping { holdout, patience, tol }) = self.early_stopping {
            holdout.map_or(Ok(()), |value| share("the share held out", value))?;
            check_setting(patience > 0, "the patience", "must be at least 1")?;
            check_setting(tol >= 0.0, "the least improvement", "must be at least 0")?;
        }
        Ok(())
    }
}
