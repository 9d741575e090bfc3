//! The `hingeline` command, as a library so that the Python package can offer it too.

mod commands;
mod console;
mod descent;
mod describe;
mod input;
mod prediction;
pub mod report;
mod settings;
mod stream;
mod summary;
mod warnings;
mod watch;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use clap::Parser;

use commands::Command;
use console::note;

/// Train linear classifiers to a certified optimum
#[derive(Parser)]
#[command(name = "hingeline", bin_name = "hingeline", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  hingeline train penguins.csv --target species -o model
  hingeline evaluate model penguins.csv
  hingeline predict model penguins.csv --probabilities

The exit status is 0 on success, 2 for bad input or usage, and 3 for a fit that ended uncertified.";

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Uncertified = 3,
}

/// Runs the command line and returns its exit status. The first argument is the program's name.
///
/// It prints, and it installs a handler for Ctrl-C, which may end the process.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let cli = match Cli::try_parse_from(with_alias_expanded(args.into_iter().map(Into::into))) {
        Ok(cli) => cli,
        Err(error) => {
            error.print().ok();
            return if error.use_stderr() { Status::BadInput } else { Status::Success } as u8;
        }
    };
    // Scripts written for LIBLINEAR expect its status.
    let is_drop_in = matches!(cli.command, Command::Liblinear(_));
    let status = cli.command.run().unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return Status::Success;
        }
        note!("error: {error:#}");
        if is_drop_in { Status::Failure } else { Status::BadInput }
    });
    status as u8
}

/// Linked as `train` or `predict`, with or without `liblinear-` before it, the program is that
/// command of LIBLINEAR's.
fn with_alias_expanded(args: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut args: Vec<OsString> = args.collect();
    let name = args.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    if let Some(action @ ("train" | "predict")) = name.map(|n| n.trim_start_matches("liblinear-")) {
        args.splice(1..1, ["liblinear".into(), action.into()]);
    }
    args
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(hingeline_io::Error { cause: hingeline_io::Cause::Io(cause), .. }) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
