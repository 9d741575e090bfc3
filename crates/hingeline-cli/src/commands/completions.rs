//! `hingeline completions`

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;

use crate::{Cli, Status};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline completions bash > ~/.local/share/bash-completion/completions/hingeline
  hingeline completions fish > ~/.config/fish/completions/hingeline.fish")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "hingeline", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::Success)
}
