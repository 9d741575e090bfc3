//! The options of gradient descent and random search.

use anyhow::{Result, ensure};
use hingeline::{Descent, EarlyStopping, Length, Optimizer, Schedule, SettingsBuilder};

use crate::input::named;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct DescentArgs {
    /// How to minimise [default: auto, the exact fit]
    #[arg(long, value_name = "METHOD", help_heading = HEADING, value_parser = named([
        ("auto", Optimizer::Exact), ("sgd", Optimizer::Sgd), ("gd", Optimizer::Gd),
        ("random-search", Optimizer::RandomSearch),
    ]))]
    pub optimizer: Option<Optimizer>,
    /// The rate in W ← W − rate × gradient of (mean batch loss + λR) [default: one is found]
    #[arg(long, value_name = "X", help_heading = HEADING)]
    learning_rate: Option<f64>,
    /// The rows in each step of SGD [default: up to 16]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    batch_size: Option<usize>,
    /// The number of updates, or of a random search's draws
    #[arg(long, value_name = "N", help_heading = HEADING)]
    steps: Option<usize>,
    /// The number of passes over the rows [default: 10, but at least 1,000 steps]
    #[arg(long, value_name = "N", conflicts_with = "steps", help_heading = HEADING)]
    epochs: Option<usize>,
    /// How the rate falls [default: a given rate is constant, and a found one falls to zero]
    #[arg(long, value_name = "NAME", help_heading = HEADING, value_parser = named([
        ("constant", Schedule::Constant), ("linear", Schedule::Linear), ("inverse-time", Schedule::InverseTime),
        ("inverse-sqrt", Schedule::Power(0.5)), ("adaptive", Schedule::Adaptive),
    ]))]
    schedule: Option<Schedule>,
    /// The share of each step's velocity that the next one keeps, such as 0.9
    #[arg(long, value_name = "X", help_heading = HEADING)]
    momentum: Option<f64>,
    /// Return the mean of the models along the way, from the start or after =ROWS rows
    #[arg(long, value_name = "ROWS", num_args = 0..=1, require_equals = true, default_missing_value = "0", help_heading = HEADING)]
    average: Option<usize>,
    /// The chance that an input is zeroed in a step
    #[arg(long, value_name = "X", help_heading = HEADING)]
    dropout: Option<f64>,
    /// Stop when the loss on a tenth of the rows, or =SHARE, stops falling; =0 watches the training loss
    #[arg(long, value_name = "SHARE", num_args = 0..=1, require_equals = true, default_missing_value = "0.1", help_heading = HEADING)]
    early_stopping: Option<f64>,
    /// How many epochs in a row may fail to improve [default: 5]
    #[arg(long, value_name = "N", requires = "early_stopping", help_heading = HEADING)]
    patience: Option<usize>,
    /// Take the rows in the order of the file
    #[arg(long, help_heading = HEADING)]
    no_shuffle: bool,
}

const HEADING: &str = "Gradient descent";

impl DescentArgs {
    /// Adds these options to `builder`. One that the optimizer would ignore is an error.
    pub fn apply(&self, builder: SettingsBuilder) -> Result<SettingsBuilder> {
        let optimizer = self.optimizer.unwrap_or_default();
        let (sgd, exact) = (optimizer == Optimizer::Sgd, optimizer == Optimizer::Exact);
        let descends = sgd || optimizer == Optimizer::Gd;
        for (flag, given, applies, optimizers) in [
            ("--learning-rate", self.learning_rate.is_some(), descends, "sgd or gd"),
            ("--batch-size", self.batch_size.is_some(), sgd, "sgd"),
            ("--steps", self.steps.is_some(), !exact, "sgd, gd or random-search"),
            ("--epochs", self.epochs.is_some(), descends, "sgd or gd"),
            ("--schedule", self.schedule.is_some(), descends, "sgd or gd"),
            ("--momentum", self.momentum.is_some(), descends, "sgd or gd"),
            ("--average", self.average.is_some(), descends, "sgd or gd"),
            ("--dropout", self.dropout.is_some(), descends, "sgd or gd"),
            ("--early-stopping", self.early_stopping.is_some(), descends, "sgd or gd"),
            ("--no-shuffle", self.no_shuffle, sgd, "sgd"),
        ] {
            ensure!(applies || !given, "{flag} needs --optimizer {optimizers}");
        }
        let usual = EarlyStopping::default();
        Ok(builder.optimizer(optimizer).descent(Descent {
            learning_rate: self.learning_rate,
            batch_size: self.batch_size,
            length: self.steps.map(Length::Steps).or(self.epochs.map(Length::Epochs)),
            schedule: self.schedule,
            momentum: self.momentum.unwrap_or(0.0),
            average_after: self.average,
            dropout: self.dropout.unwrap_or(0.0),
            early_stopping: self.early_stopping.map(|share| EarlyStopping {
                holdout: (share != 0.0).then_some(share),
                patience: self.patience.unwrap_or(usual.patience),
                ..usual
            }),
            shuffle: !self.no_shuffle,
        }))
    }
}
