//! `hingeline tune`

use anyhow::{Result, ensure};
use hingeline::{Grid, Metric, Path, Search, Split, Trial};
use hingeline_io::{Folds, SavedModel};

use super::train::{OutputArgs, parts};
use crate::Status;
use crate::console::{note, out, print_table, significant};
use crate::describe::figure;
use crate::input::{DataArgs, named};
use crate::settings::SettingsArgs;
use crate::watch::{counter, watched};

const HEADING: &str = "The search";

/// Choose C by cross-validation, then fit all the rows
#[derive(clap::Args)]
#[command(
    mut_args(|arg| if ["c", "lambda", "hard_margin"].contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg }),
    after_help = "\
Examples:
  hingeline tune penguins.csv --target species -o model
  hingeline tune a9a.xz --loss hinge --grid 0.01,0.1,1 --metric auc -o model
  hingeline tune x.npy --labels y.npy --l1-ratios 0,0.5,1 --standardize -o model"
)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// The values of C to try [default: a range taken from the data]
    #[arg(long, value_name = "C,C,…", value_delimiter = ',', help_heading = HEADING)]
    grid: Vec<f64>,
    /// How many values of C to take from the data
    #[arg(long, value_name = "N", default_value_t = 10, conflicts_with = "grid", help_heading = HEADING)]
    points: usize,
    /// L1 ratios to try, each with every C
    #[arg(long, value_name = "X,X,…", value_delimiter = ',', conflicts_with_all = ["l1_ratio", "beta"], help_heading = HEADING)]
    l1_ratios: Vec<f64>,
    /// The number of folds
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = HEADING)]
    folds: usize,
    /// The score to choose by
    #[arg(long, value_name = "NAME", default_value = "accuracy", help_heading = HEADING, value_parser = named([
        ("accuracy", Metric::Accuracy), ("balanced-accuracy", Metric::BalancedAccuracy),
        ("log-loss", Metric::LogLoss), ("auc", Metric::Auc),
    ]))]
    metric: Metric,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let fixed =
        args.settings.c.is_some() || args.settings.lambda.is_some() || args.settings.hard_margin;
    ensure!(!fixed, "tune chooses C itself; list the values to try with --grid, or use train");
    ensure!(args.grid.iter().all(|c| c.is_finite()), "each C in --grid must be finite");
    args.settings.check()?;
    let file = args.output.create(&args.data.paths())?;
    let raw = args.data.raw(args.settings.threads)?;
    let settings = args.settings.resolve(raw.classes())?;
    let (dataset, split) = args.output.encode(raw, &settings, Folds::Expected)?;
    let (training, holdout) = parts(&dataset, split.as_ref())?;

    let tuned = watched("training", |control| {
        let count = counter("cross-validating");
        let observer = |trial: &Trial<'_>| count(trial.total);
        let grid =
            if args.grid.is_empty() { Grid::FromData(args.points) } else { Grid::Given(args.grid) };
        let search = Search {
            grid,
            l1_ratios: args.l1_ratios,
            metric: args.metric,
            observer: Some(&observer),
        };
        search.tune(
            &settings,
            &training,
            &Split::folds(&training, args.folds, settings.seed)?,
            control,
        )
    })?;
    let saved = args.output.complete(tuned.fit, tuned.settings, &dataset, &training)?;
    let saved = SavedModel { tuning: Some(tuned.path), ..saved };
    args.output.save(file, &saved)?;
    args.output.report(&saved, &dataset, &training, holdout.as_ref())
}

/// Prints the path as a table.
pub fn print_path(path: &Path) -> Result<()> {
    let Some(first) = path.points.first() else { return Ok(()) };
    let varies_ratio = path.points.iter().any(|point| point.l1_ratio != first.l1_ratio);
    let has_zeros = path.points.iter().any(|point| point.l1_ratio > 0.0);
    let shown = [true, varies_ratio, true, true, true, true, has_zeros, true];
    let line = |cells: [String; 8]| {
        cells.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell)).collect()
    };
    let heads = ["C", "L1 ratio", "training", "validation", "±", "margin", "weights", ""];
    let mut table: Vec<Vec<String>> = vec![line(heads.map(String::from))];
    let best = path.best_index();
    table.extend(path.points.iter().enumerate().map(|(at, point)| {
        line([
            significant(point.c, 6),
            figure(point.l1_ratio),
            format!("{:.4}", point.training),
            format!("{:.4}", point.validation),
            format!("{:.4}", point.deviation),
            point.margin_width.map_or("none".to_owned(), figure),
            format!("{:.0}", point.nonzero_weights),
            if at == best { "← best" } else { "" }.to_owned(),
        ])
    }));
    out!("{} over {} folds:", path.metric, first.folds.len())?;
    print_table(&table, 0)?;
    Ok(out!()?)
}

/// Notes what should lower one's trust in the choice.
pub fn warn_of(path: &Path) {
    let best = path.best();
    let others = || path.points.iter().filter(|point| point.c != best.c);
    if others().count() > 0 && others().all(|point| point.c < best.c) {
        note!("note: the best C is the largest one tried; --grid can go further");
    }
    let uncertified: usize = path.points.iter().map(|point| point.uncertified).sum();
    if uncertified > 0 {
        note!("warning: {uncertified} of the fits on folds ended uncertified");
    }
}
