//! `liblinear-predict`

use anyhow::{Result, bail, ensure};
use hingeline::{Link, Matrix};
use hingeline_io::{Column, ReadOptions, SavedModel};

use super::{Arguments, usage};
use crate::Status;
use crate::console::{Destination, out, significant};
use crate::prediction::{Detail, Predictions};

pub const USAGE: &str = "\
Usage: hingeline liblinear predict [options] test_file model_file output_file
options:
-b 0|1 : whether to write probabilities too (default 0); for logistic regression only
-q : print nothing";

#[derive(Default)]
struct Batch {
    lines: String,
    right: usize,
    rows: usize,
}

pub fn run(mut arguments: Arguments) -> Result<Status> {
    let (mut probabilities, mut quiet) = (false, false);
    while let Some(flag) = arguments.flag() {
        match flag.as_str() {
            "-b" => probabilities = arguments.value::<i32>(&flag)? != 0,
            "-q" => quiet = true,
            _ => bail!("unknown option: {flag}\n{USAGE}"),
        }
    }
    let [data, model_path, output] = &arguments.paths()[..] else { return usage(USAGE) };
    let saved = SavedModel::load(model_path)?;
    let (model, names) = (&saved.fit.model, saved.classes.names());
    let numbers: Vec<Option<f64>> = names.iter().map(|name| name.parse().ok()).collect();
    // Two labels stand in LIBLINEAR's files in the reverse of our order.
    let order: Vec<usize> = match &names[..] {
        [only, again] if only == again => vec![1],
        [_, _] => vec![1, 0],
        _ => (0..names.len()).collect(),
    };
    let mut destination = Destination::open(Some(output), &[data, model_path])?;
    if probabilities {
        ensure!(
            *model.link() != Link::None,
            "probability output is only supported for logistic regression"
        );
        let labels: Vec<&str> = order.iter().map(|&class| names[class].as_str()).collect();
        destination.write(format!("labels {}\n", labels.join(" ")).as_bytes())?;
    }

    let detail = if probabilities { Detail::Probabilities } else { Detail::Classes };
    let predict = |x: Matrix<'_>, kept: &[Column]| {
        let mut batch = Batch { rows: x.rows(), ..Batch::default() };
        for (row, (class, _, shares)) in Predictions::of(model, x, detail, 0)?.rows().enumerate() {
            let truth = kept[0].text(row);
            let same_number = || numbers[class].is_some() && numbers[class] == truth.parse().ok();
            batch.right += usize::from(truth == names[class] || same_number());
            batch.lines += &names[class];
            if probabilities {
                batch.lines.extend(
                    order.iter().map(|&class| format!(" {}", significant(shares[class], 6))),
                );
            }
            batch.lines.push('\n');
        }
        Ok(batch)
    };
    let (mut right, mut rows) = (0, 0);
    saved.for_each_batch(data, &ReadOptions::default(), &["label".into()], predict, |batch| {
        (right, rows) = (right + batch.right, rows + batch.rows);
        destination.write(batch.lines.as_bytes())
    })?;
    destination.finish()?;
    if !quiet {
        out!(
            "Accuracy = {}% ({right}/{rows})",
            significant(100.0 * right as f64 / rows as f64, 6)
        )?;
    }
    Ok(Status::Success)
}
