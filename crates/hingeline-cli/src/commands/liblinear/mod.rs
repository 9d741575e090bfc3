//! `hingeline liblinear`: LIBLINEAR's two commands, with their flags, files and output.

mod predict;
mod train;

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::Status;
use crate::console::out;

/// Train and predict with LIBLINEAR's own flags, files and output
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline liblinear train -s 0 -c 4 -B 1 heart_scale
  hingeline liblinear predict -b 1 heart_scale heart_scale.model predictions

Linked as train, predict, liblinear-train or liblinear-predict, the program is that command.")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// As liblinear-train
    #[command(override_help = train::USAGE)]
    Train(Words),
    /// As liblinear-predict
    #[command(override_help = predict::USAGE)]
    Predict(Words),
}

/// Flags such as `-w-1` are beyond clap, so the words are taken as they come.
#[derive(clap::Args)]
struct Words {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> Result<Status> {
    match args.action {
        Action::Train(words) => train::run(words.into()),
        Action::Predict(words) => predict::run(words.into()),
    }
}

/// Flags, each perhaps with a value, and then paths.
struct Arguments(std::iter::Peekable<std::vec::IntoIter<OsString>>);

impl From<Words> for Arguments {
    fn from(Words { words }: Words) -> Self {
        Self(words.into_iter().peekable())
    }
}

impl Arguments {
    fn flag(&mut self) -> Option<String> {
        let flag = self.0.next_if(|word| matches!(word.as_encoded_bytes(), [b'-', _, ..]))?;
        Some(flag.to_string_lossy().into_owned())
    }

    fn value<T: FromStr>(&mut self, flag: &str) -> Result<T> {
        let value = self.0.next().and_then(|word| word.to_str()?.parse().ok());
        value.with_context(|| format!("{flag} needs a number"))
    }

    fn paths(self) -> Vec<PathBuf> {
        self.0.map(PathBuf::from).collect()
    }
}

fn usage(text: &str) -> Result<Status> {
    out!("{text}")?;
    Ok(Status::Failure)
}
