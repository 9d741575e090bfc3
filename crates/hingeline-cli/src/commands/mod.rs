//! One file for each command.

mod completions;
mod evaluate;
mod export;
mod liblinear;
mod predict;
mod train;

use anyhow::Result;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Train(train::Args),
    Predict(predict::Args),
    Evaluate(evaluate::Args),
    Export(export::Args),
    Liblinear(liblinear::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Train(args) => train::run(args),
            Self::Predict(args) => predict::run(args),
            Self::Evaluate(args) => evaluate::run(args),
            Self::Export(args) => export::run(args),
            Self::Liblinear(args) => liblinear::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
