//! The `hingeline` command.

fn main() -> std::process::ExitCode {
    hingeline_cli::run(std::env::args_os()).into()
}
