//! `hingeline check`

use anyhow::{Result, ensure};
use hingeline::{Checks, Optimizer};
use serde_json::json;

use crate::Status;
use crate::console::{out, print_table, significant};
use crate::describe::figure;
use crate::input::DataArgs;
use crate::settings::SettingsArgs;

/// Check the loss, its gradient and the penalty, and suggest a learning rate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline check penguins.csv --target species --standardize
  hingeline check x.npy --labels y.npy --loss hinge --lambda 0.01 --batch-size 256

The exit status is 1 if a check fails.")]
pub struct Args {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(mut args: Args) -> Result<Status> {
    let optimizer = *args.settings.descent.optimizer.get_or_insert(Optimizer::Sgd);
    ensure!(
        matches!(optimizer, Optimizer::Sgd | Optimizer::Gd),
        "check is for --optimizer sgd or gd"
    );
    args.settings.check()?;
    let dataset = args.data.for_training(args.settings.threads)?;
    let checks = args.settings.resolve(&dataset.classes)?.check(&dataset.data()?);
    let checks =
        checks.map_err(|error| hingeline_io::Error::from(error).in_file(&args.data.path))?;
    if args.json {
        out!("{}", json!(checks))?;
    } else {
        print(&checks)?;
    }
    Ok(if checks.passed { Status::Success } else { Status::Failure })
}

fn print(Checks { gradient, start, penalty, rates, .. }: &Checks) -> Result<()> {
    let verdict = |passed| if passed { "passed" } else { "FAILED" };
    let kinks = match gradient.kinks.len() {
        0 => String::new(),
        count => format!("; {count} on a kink left out"),
    };
    out!(
        "gradient       {}  {} derivatives against central differences: largest error {} beyond rounding{kinks}",
        verdict(gradient.passed),
        gradient.comparisons.len(),
        significant(gradient.error, 2)
    )?;
    let (loss, expected) = (significant(start.loss, 6), significant(start.expected, 6));
    out!(
        "starting loss  {}  {loss} at W = 0, where {expected} is expected",
        verdict(start.passed)
    )?;
    let [none, some, more] = penalty.objectives.map(figure);
    out!(
        "penalty        {}  the objective is {none} with none, {some} with some and {more} with more",
        verdict(penalty.passed)
    )?;

    out!("\nmean loss plus penalty after {} steps:", rates.steps)?;
    let mut table = vec![["rate", "objective", ""].map(String::from).to_vec()];
    table.extend(rates.trials.iter().map(|trial| {
        let objective = trial.objective.map_or("diverged".to_owned(), figure);
        vec![
            figure(trial.rate),
            objective,
            if trial.rate == rates.suggested { "← best" } else { "" }.to_owned(),
        ]
    }));
    print_table(&table, 0)?;
    Ok(out!(
        "\nsuggested: --learning-rate {}, at a batch size of {}",
        figure(rates.suggested),
        rates.batch_size
    )?)
}
