//! One file for each command.

mod check;
mod completions;
mod evaluate;
mod export;
mod inspect;
mod liblinear;
mod predict;
mod report;
mod train;
mod tune;

use anyhow::Result;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Train(train::Args),
    Tune(tune::Args),
    Predict(predict::Args),
    Evaluate(evaluate::Args),
    Inspect(inspect::Args),
    Check(check::Args),
    Report(report::Args),
    Export(export::Args),
    Liblinear(liblinear::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Train(args) => train::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Predict(args) => predict::run(args),
            Self::Evaluate(args) => evaluate::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Check(args) => check::run(args),
            Self::Report(args) => report::run(args),
            Self::Export(args) => export::run(args),
            Self::Liblinear(args) => liblinear::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
