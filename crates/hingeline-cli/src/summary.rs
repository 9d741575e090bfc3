//! What `train` and `tune` say about the data and the fit.

use anyhow::Result;
use hingeline::{Data, Loss, Model, Multiclass, Optimizer};
use hingeline_io::{Classes, Dataset, SavedModel};
use serde_json::{Value, json};

use crate::Status;
use crate::console::{note, out, print_table, printable, significant};
use crate::describe::step_name;

const MOST_CLASSES_SHOWN: usize = 12;
const MOST_COLUMNS_SHOWN: usize = 60;

/// Prints the size of the data, their classes, and how each column of a table was treated.
pub fn print_read(dataset: &Dataset) -> Result<()> {
    let x = dataset.matrix();
    let storage =
        if x.is_sparse() { format!("sparse, {} values", x.stored()) } else { "dense".into() };
    out!("read {} rows with {} features ({storage})", x.rows(), x.columns())?;
    let mut counts = vec![0; dataset.classes.count()];
    dataset.labels.iter().for_each(|&class| counts[class as usize] += 1);
    print_classes(&dataset.classes, &counts)?;
    print_treatments(&dataset.treatments)
}

pub fn print_classes(classes: &Classes, counts: &[u64]) -> Result<()> {
    let counted = classes.names().into_iter().zip(counts).take(MOST_CLASSES_SHOWN);
    let counted: Vec<_> =
        counted.map(|(name, count)| format!("{} ({count})", printable(&name))).collect();
    let more = if counts.len() > MOST_CLASSES_SHOWN { ", …" } else { "" };
    Ok(out!("{} classes: {}{more}", counts.len(), counted.join(", "))?)
}

pub fn print_treatments(treatments: &[(String, String)]) -> Result<()> {
    let is_wide = treatments.len() > MOST_COLUMNS_SHOWN;
    let shown = treatments.iter().filter(|(_, treatment)| !(is_wide && treatment == "number"));
    let mut rows: Vec<_> =
        shown.map(|(name, how)| vec![format!("  {name}"), how.clone()]).collect();
    if rows.len() < treatments.len() {
        rows.push(vec![format!("  {} others", treatments.len() - rows.len()), "numbers".into()]);
    }
    print_table(&rows, 2)?;
    Ok(out!()?)
}

/// How a model does on some rows.
#[derive(Clone, Default)]
pub struct Score {
    right: f64,
    total: f64,
    pub rows: usize,
    /// For each class, whether it was ever predicted.
    predicted: Vec<bool>,
}

impl Score {
    pub fn of(model: &Model, data: &Data<'_>, threads: usize) -> Result<Self> {
        let mut score = Self::default();
        score.add(model, data, threads)?;
        Ok(score)
    }

    pub fn add(&mut self, model: &Model, data: &Data<'_>, threads: usize) -> hingeline::Result<()> {
        let classes = model.predict(data.matrix(), threads)?;
        self.predicted.resize(model.classes(), false);
        for row in data.rows() {
            self.predicted[classes[row] as usize] = true;
            self.right += data.weight(row) * f64::from(classes[row] == data.labels()[row]);
            self.total += data.weight(row);
            self.rows += 1;
        }
        Ok(())
    }

    pub fn accuracy(&self) -> f64 {
        self.right / self.total
    }

    fn only_class(&self) -> Option<usize> {
        let first = self.predicted.iter().position(|&seen| seen);
        first.filter(|_| first == self.predicted.iter().rposition(|&seen| seen))
    }
}

/// Prints the certificate, and the model's `training` score.
pub fn print_fit(saved: &SavedModel, training: &Score) -> Result<()> {
    let certificate = &saved.fit.certificate;
    let number = |value| significant(value, 8);
    let (loss, penalty) = (number(certificate.loss), number(certificate.penalty));
    out!("model        {}", describe(saved))?;
    out!("objective    {} = loss {loss} + penalty {penalty}", number(certificate.objective))?;
    let verdict = match certificate.converged() {
        true if certificate.lower_bound.is_some() => "certified".to_owned(),
        true => format!("stopped because {}", certificate.stop),
        false => format!("not certified: {}", certificate.stop),
    };
    match certificate.lower_bound.zip(certificate.gap()) {
        Some((bound, gap)) => {
            out!("lower bound  {}", number(bound))?;
            out!("gap          {} ({verdict})", significant(gap, 2))?;
        }
        None => out!("lower bound  none without a penalty; {verdict}")?,
    }
    let (steps, seconds) = (certificate.steps, significant(certificate.seconds, 3));
    out!(
        "solver       {}, {steps} {}, {seconds} s",
        certificate.solver,
        step_name(&saved.settings)
    )?;
    if saved.settings.l1_ratio > 0.0 {
        let weights = saved.fit.model.weights();
        let kept = weights.iter().filter(|&&weight| weight != 0.0).count();
        out!("weights      {kept} of {} are not zero", weights.len())?;
    }
    Ok(out!("accuracy     {:.2}% on the training rows", 100.0 * training.accuracy())?)
}

/// The same facts as [`print_fit`], as a JSON object.
pub fn fit_json(saved: &SavedModel, training: &Score) -> Value {
    let certificate = &saved.fit.certificate;
    json!({
        "objective": certificate.objective,
        "lower_bound": certificate.lower_bound,
        "gap": certificate.gap(),
        "converged": certificate.converged(),
        "stop": certificate.stop,
        "loss": certificate.loss,
        "penalty": certificate.penalty,
        "c": certificate.c,
        "solver": certificate.solver,
        "plan": certificate.plan,
        "steps": certificate.steps,
        "seconds": certificate.seconds,
        "rows": training.rows,
        "features": saved.fit.model.features(),
        "classes": saved.classes.to_json(),
        "training_accuracy": training.accuracy(),
        "predicts_one_class": training.only_class().is_some(),
    })
}

/// Warns of a model that is uncertified or predicts one class, and gives the exit status.
pub fn conclude(saved: &SavedModel, training: &Score) -> Status {
    if let Some(class) = training.only_class() {
        note!(
            "warning: the model predicts only one class, {:?}; try --class-weight balanced or a larger C",
            saved.classes.names()[class]
        );
    }
    let certificate = &saved.fit.certificate;
    if certificate.stop == hingeline::Stop::Flat {
        note!("warning: the learning rate is too low; raise it, or give none to have one found");
    }
    if certificate.converged() || saved.settings.optimizer != Optimizer::Exact {
        return Status::Success;
    }
    note!("warning: the fit is not certified: {}", certificate.stop);
    Status::Uncertified
}

/// The loss, penalty and strength, in words.
pub fn describe(saved: &SavedModel) -> String {
    let settings = &saved.settings;
    let binary = saved.classes.count() == 2;
    let loss = match settings.loss {
        Loss::Hinge => "hinge",
        Loss::SquaredHinge => "squared hinge",
        Loss::Softmax if binary || settings.multiclass == Multiclass::OneVsRest => "logistic",
        _ => "softmax",
    };
    let scheme = match settings.multiclass {
        Multiclass::CrammerSinger => "Crammer-Singer ",
        Multiclass::OneVsRest if !binary => "one-vs-rest ",
        Multiclass::Joint if !binary && settings.loss != Loss::Softmax => "Weston-Watkins ",
        _ => "",
    };
    let penalty = match settings.l1_ratio {
        0.0 => "L2 penalty".to_owned(),
        1.0 => "L1 penalty".to_owned(),
        ratio => format!("elastic net with L1 ratio {}", significant(ratio, 4)),
    };
    match saved.fit.certificate.c {
        _ if saved.imported => format!("{scheme}{loss} loss, {penalty}"),
        Some(c) => format!("{scheme}{loss} loss, {penalty}, C = {}", significant(c, 6)),
        None if settings.strength == hingeline::Strength::Infinite
            && settings.loss != Loss::Softmax =>
        {
            format!("{scheme}hard margin, {penalty}")
        }
        None => format!("{scheme}{loss} loss, no penalty"),
    }
}
