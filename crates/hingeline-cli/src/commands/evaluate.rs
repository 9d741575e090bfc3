//! `hingeline evaluate`

use std::path::PathBuf;

use anyhow::Result;
use hingeline::{Evaluation, Metric};
use hingeline_io::SavedModel;
use serde_json::{Value, json};

use crate::Status;
use crate::console::{out, print_table, significant};
use crate::input::DataArgs;
use crate::settings::ThreadArgs;
use crate::warnings::Guessing;

/// Past this, the matrix is too wide to read, and the commonest mistakes are listed instead.
const MOST_CLASSES_IN_MATRIX: usize = 30;
const MOST_CLASSES_IN_JSON_MATRIX: usize = 2000;

/// Score a model on labelled data: accuracy, figures for each class, the confusion matrix
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline evaluate model test.csv
  hingeline evaluate model x.npy --labels y.npy --json")]
pub struct Args {
    /// A model file, ours or LIBLINEAR's
    model: PathBuf,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let (saved, threads) = (SavedModel::load(&args.model)?, args.threads.threads);
    let dataset = args.data.for_model(&saved, threads)?;
    let data = dataset.data()?;
    let evaluation = saved.fit.model.evaluate(&data, threads);
    let mut evaluation =
        evaluation.map_err(|error| hingeline_io::Error::from(error).in_file(&args.data.path))?;
    Guessing::beside(&evaluation).warn(Metric::Accuracy, evaluation.accuracy, "on these rows");
    // A row whose label the model lacks is a mistake, though it has no place in the other figures.
    let rows = dataset.labels.len();
    if data.rows().len() < rows {
        let known: f64 = data.rows().map(|row| data.weight(row)).sum();
        let share = known / (0..rows).map(|row| data.weight(row)).sum::<f64>();
        evaluation.accuracy *= share;
        evaluation.top_5_accuracy.iter_mut().for_each(|accuracy| *accuracy *= share);
    }
    if args.json {
        out!("{}", to_json(&evaluation, rows, &saved))?;
    } else {
        print(&evaluation, rows, &saved.classes.names())?;
    }
    Ok(Status::Success)
}

pub fn headline_json(evaluation: &Evaluation, rows: usize) -> Value {
    json!({
        "rows": rows,
        "accuracy": evaluation.accuracy,
        "top_5_accuracy": evaluation.top_5_accuracy,
        "balanced_accuracy": evaluation.balanced_accuracy,
        "largest_class_share": Guessing::beside(evaluation).score(Metric::Accuracy),
        "auc": evaluation.auc,
        "log_loss": evaluation.log_loss,
    })
}

fn to_json(evaluation: &Evaluation, rows: usize, saved: &SavedModel) -> Value {
    let (mut facts, labels) = (headline_json(evaluation, rows), saved.classes.to_json());
    let figures = evaluation.classes.iter().enumerate().map(|(class, figures)| {
        json!({
            "label": labels[class],
            "precision": figures.precision,
            "recall": figures.recall,
            "f1": figures.f1,
            "support": figures.support,
        })
    });
    facts["classes"] = figures.collect();
    let k = evaluation.classes.len();
    if k <= MOST_CLASSES_IN_JSON_MATRIX {
        let row = |truth| {
            (0..k).map(|predicted| evaluation.confusion(truth, predicted)).collect::<Value>()
        };
        facts["confusion"] = (0..k).map(row).collect();
    }
    facts
}

fn print(evaluation: &Evaluation, rows: usize, names: &[String]) -> Result<()> {
    out!("rows               {rows}")?;
    out!("accuracy           {:.2}%", 100.0 * evaluation.accuracy)?;
    if let Some(accuracy) = evaluation.top_5_accuracy {
        out!("top-5 accuracy     {:.2}%", 100.0 * accuracy)?;
    }
    out!("balanced accuracy  {:.2}%", 100.0 * evaluation.balanced_accuracy)?;
    evaluation.auc.map(|auc| out!("AUC                {auc:.4}")).transpose()?;
    evaluation.log_loss.map(|loss| out!("log loss           {loss:.4}")).transpose()?;

    let count = |weight| significant(weight, 10);
    let mut table = vec![["class", "precision", "recall", "F1", "rows"].map(String::from).to_vec()];
    for (name, class) in names.iter().zip(&evaluation.classes) {
        let shares = [class.precision, class.recall, class.f1].map(|share| format!("{share:.4}"));
        table.push([&[name.clone()][..], &shares, &[count(class.support)]].concat());
    }
    out!()?;
    print_table(&table, 1)?;
    out!()?;

    let k = names.len();
    if k <= MOST_CLASSES_IN_MATRIX {
        let mut table = vec![[&["true \\ predicted".to_owned()], names].concat()];
        table.extend((0..k).map(|truth| {
            let counts = (0..k).map(|predicted| count(evaluation.confusion(truth, predicted)));
            [names[truth].clone()].into_iter().chain(counts).collect()
        }));
        return Ok(print_table(&table, 1)?);
    }
    let mut mistakes = Vec::new();
    for (truth, class) in evaluation.classes.iter().enumerate() {
        let pairs = class
            .predicted_as
            .iter()
            .map(|(&predicted, &weight)| (truth, predicted as usize, weight));
        mistakes.extend(pairs.filter(|&(truth, predicted, _)| truth != predicted));
    }
    mistakes.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut table = vec![["true", "most often mistaken for", "rows"].map(String::from).to_vec()];
    table.extend(mistakes.iter().take(20).map(|&(truth, predicted, weight)| {
        vec![names[truth].clone(), names[predicted].clone(), count(weight)]
    }));
    Ok(print_table(&table, 2)?)
}
