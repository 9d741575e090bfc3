//! `hingeline predict`

use std::borrow::Cow;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use hingeline::{Link, Matrix, Model};
use hingeline_io::{Column, ReadOptions, SavedModel};

use crate::Status;
use crate::console::{Destination, print_notes};
use crate::input::DataArgs;
use crate::prediction::{Detail, Predictions, rank};
use crate::settings::ThreadArgs;
use crate::watch::reading;

/// Predict a label for each row, one a line; with more columns, as CSV with a header
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline predict model new.csv
  hingeline predict model new.csv --keep id --probabilities -o predictions.csv
  hingeline predict model new.csv --top 3
  hingeline predict model one.jpg two.png more-photos
  xzcat a9a.t.xz | hingeline predict model - --threshold 0.3")]
pub struct Args {
    /// A model file, ours or LIBLINEAR's
    model: PathBuf,
    /// Add the scores: one for each class or, for two, one that is positive for the later class
    #[arg(long)]
    scores: bool,
    /// Add the probability of each class
    #[arg(long)]
    probabilities: bool,
    /// Give the K best classes, each with its probability; or its score, if the model has none
    #[arg(long, value_name = "K", conflicts_with = "threshold")]
    top: Option<NonZeroUsize>,
    /// Of two classes, predict the later one if its probability is above X; or its score, if the
    /// model has no probabilities
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Copy this column of the data in front of each prediction; may be repeated
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    data: DataArgs,
    /// More images or text files, or folders of them
    #[arg(value_name = "FILES")]
    more_files: Vec<PathBuf>,
}

pub fn run(mut args: Args) -> Result<Status> {
    let saved = SavedModel::load(&args.model)?;
    let (model, names) = (&saved.fit.model, saved.classes.names());
    args.check(model)?;
    if args.top.is_some() && !args.scores && !args.probabilities {
        args.scores = *model.link() == Link::None;
        args.probabilities = !args.scores;
    }
    let options = args.data.read.options(args.threads.threads);
    let options = ReadOptions { more_files: args.more_files.clone(), ..options };
    if let Some(file) = saved.file_column(&args.data.path, &options)
        && !args.keep.iter().any(|name| name == file)
    {
        args.keep.insert(0, file.into());
    }
    let mut inputs = args.data.paths();
    inputs.extend(args.more_files.iter().chain([&args.model]).map(PathBuf::as_path));
    let mut destination = Destination::open(args.output.as_deref(), &inputs)?;
    let labels: Vec<_> = names.iter().map(|name| csv_cell(name)).collect();

    // The header waits for the first rows, so that a file that is refused prints nothing.
    let mut header = args.header(model, &names);
    let path = &args.data.path;
    let mut predict = |options: &ReadOptions| {
        let lines = |x: Matrix<'_>, kept: &[Column]| Ok(args.lines(model, &labels, x, kept)?);
        saved.for_each_batch(path, options, &args.keep, lines, |lines: String| {
            destination.write(std::mem::take(&mut header).as_bytes())?;
            destination.write(lines.as_bytes())
        })
    };
    let on_screen = args.output.is_none() && std::io::stdout().is_terminal();
    let notes = if on_screen { predict(&options) } else { reading(path, options, predict) }?;
    destination.write(header.as_bytes())?;
    destination.finish()?;
    print_notes(&notes);
    Ok(Status::Success)
}

impl Args {
    fn check(&self, model: &Model) -> Result<()> {
        let has_probabilities = *model.link() != Link::None;
        ensure!(
            has_probabilities || !self.probabilities,
            "this model has no probabilities; train it with --probabilities, or with --loss softmax"
        );
        if let Some(threshold) = self.threshold {
            ensure!(
                model.classes() == 2,
                "--threshold needs two classes; this model has {}",
                model.classes()
            );
            ensure!(!threshold.is_nan(), "--threshold must be a number");
            ensure!(
                !has_probabilities || (0.0..=1.0).contains(&threshold),
                "--threshold is a probability for this model, so it must be from 0 to 1"
            );
        }
        Ok(())
    }

    fn header(&self, model: &Model, names: &[String]) -> String {
        let mut columns = self.keep.clone();
        if let Some(top) = self.top {
            let kinds =
                [(true, "prediction"), (self.scores, "score"), (self.probabilities, "probability")];
            for rank in 1..=top.get().min(model.classes()) {
                columns.extend(
                    kinds.iter().filter(|kind| kind.0).map(|(_, kind)| format!("{kind}_{rank}")),
                );
            }
        } else {
            columns.push("prediction".into());
            match model.score_count() {
                _ if !self.scores => {}
                1 => columns.push("score".into()),
                _ => columns.extend(names.iter().map(|name| format!("score_{name}"))),
            }
            if self.probabilities {
                columns.extend(names.iter().map(|name| format!("probability_{name}")));
            }
        }
        let cells: Vec<_> = columns.iter().map(|name| csv_cell(name)).collect();
        if cells.len() > 1 { cells.join(",") + "\n" } else { String::new() }
    }

    fn lines(
        &self,
        model: &Model,
        labels: &[Cow<'_, str>],
        x: Matrix<'_>,
        kept: &[Column],
    ) -> hingeline::Result<String> {
        let by_probability = self.threshold.is_some() && *model.link() != Link::None;
        let detail = if self.probabilities || by_probability {
            Detail::Probabilities
        } else if self.scores || self.threshold.is_some() {
            Detail::Scores
        } else {
            Detail::Classes
        };
        let predictions = Predictions::of(model, x, detail, self.threads.threads)?;
        let (mut lines, mut number, mut best) = (String::new(), zmij::Buffer::new(), Vec::new());
        for (row, (class, scores, probabilities)) in predictions.rows().enumerate() {
            let class = match (self.threshold, scores, probabilities) {
                (Some(threshold), _, &[_, later]) | (Some(threshold), &[later], _) => {
                    (later > threshold).into()
                }
                (Some(threshold), &[earlier, later], _) => (later - earlier > threshold).into(),
                _ => class,
            };
            for column in kept {
                lines.extend([&*csv_cell(&column.text(row)), ","]);
            }
            let mut write = |class: usize, scores: &[f64], probabilities: &[f64], end: char| {
                lines += &labels[class];
                let shown = [(self.scores, scores), (self.probabilities, probabilities)];
                for &value in
                    shown.iter().filter(|(asked, _)| *asked).flat_map(|(_, values)| *values)
                {
                    lines.extend([",", number.format(value)]);
                }
                lines.push(end);
            };
            let Some(top) = self.top else {
                write(class, scores, probabilities, '\n');
                continue;
            };
            rank(scores, top.get(), &mut best);
            for (at, &(class, score)) in best.iter().enumerate() {
                let end = if at + 1 < best.len() { ',' } else { '\n' };
                write(class, &[score], probabilities.get(class..=class).unwrap_or_default(), end);
            }
        }
        Ok(lines)
    }
}

/// Whether a spreadsheet would compute something from `text`. A sign before plain words or a
/// number, as in `+ve` or `-5 to 0`, calls no function and names no cell.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start();
    let Some(rest) = text.strip_prefix(['=', '+', '-', '@']) else { return false };
    let names_a_cell = |pair: &[u8; 2]| pair[0].is_ascii_alphabetic() && pair[1].is_ascii_digit();
    let is_plain = rest.chars().all(|c| c.is_alphanumeric() || " _.%".contains(c))
        && !rest.as_bytes().array_windows().any(names_a_cell);
    rest.contains(char::is_alphanumeric)
        && (text.starts_with('=') || !is_plain)
        && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// `text` as a CSV cell that a spreadsheet will not run as a formula.
fn csv_cell(text: &str) -> Cow<'_, str> {
    let text: Cow<'_, str> = if is_formula(text) { format!("'{text}").into() } else { text.into() };
    match text.contains([',', ';', '\t', '"', '\r', '\n']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")).into(),
        false => text,
    }
}
