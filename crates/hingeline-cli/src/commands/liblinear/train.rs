//! `liblinear-train`

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hingeline::{Bias, ClassWeight, Data, Grid, Matrix, MatrixBuf, Search, Settings, Split};
use hingeline_io::{Classes, Inputs, LiblinearSolver, Libsvm, ReadOptions, SavedModel};

use super::{Arguments, usage};
use crate::Status;
use crate::console::{self, note, out, significant};
use crate::watch::{interrupted, reading, watched};

pub const USAGE: &str = "\
Usage: hingeline liblinear train [options] training_set_file [model_file]
options:
-s type : the classifier (default 1)
     0, 7 -- L2-regularized logistic regression
     1, 2 -- L2-regularized squared hinge
     3    -- L2-regularized hinge
     4    -- Crammer and Singer
     5    -- L1-regularized squared hinge
     6    -- L1-regularized logistic regression
-c cost : the parameter C (default 1)
-e epsilon : stop at a relative duality gap of epsilon, if that is below 0.0001
-B bias : if bias >= 0, x becomes [x; bias]; if < 0, there is no bias term (default -1)
-R : do not regularize the bias; needs -B
-wi weight : multiply C by weight for the class with label i
-v n : n-fold cross validation
-C : find C by cross validation
-m n : the number of threads (default all)
-q : print nothing";

const LARGEST_LOG2_C: i32 = 10;
/// Stands for a weight of 0. The library leaves out a class with no weight, where LIBLINEAR still
/// trains its score, on the other classes' rows.
const NO_WEIGHT: f64 = 1e-12;

#[derive(Default)]
struct Flags {
    solver: Option<usize>,
    c: Option<f64>,
    epsilon: Option<f64>,
    constant: Option<f64>,
    free_bias: bool,
    weights: Vec<(i64, f64)>,
    folds: Option<usize>,
    find_c: bool,
    threads: usize,
    quiet: bool,
}

impl Flags {
    fn parse(arguments: &mut Arguments) -> Result<Self> {
        let mut flags = Self::default();
        while let Some(flag) = arguments.flag() {
            match flag.as_str() {
                "-s" => flags.solver = Some(arguments.value(&flag)?),
                "-c" => flags.c = Some(arguments.value(&flag)?),
                "-e" => flags.epsilon = Some(arguments.value(&flag)?),
                "-B" => flags.constant = Some(arguments.value(&flag)?),
                "-R" => flags.free_bias = true,
                "-v" => flags.folds = Some(arguments.value(&flag)?),
                "-C" => flags.find_c = true,
                "-m" => flags.threads = arguments.value(&flag)?,
                "-q" => flags.quiet = true,
                // LIBLINEAR's classifiers take these too, and make no use of them.
                "-p" | "-n" => drop(arguments.value::<f64>(&flag)?),
                _ => match flag.strip_prefix("-w").map(str::parse) {
                    Some(Ok(label)) => flags.weights.push((label, arguments.value(&flag)?)),
                    _ => bail!("unknown option: {flag}\n{USAGE}"),
                },
            }
        }
        Ok(flags)
    }

    fn solver(&self) -> Result<LiblinearSolver> {
        match self.solver.unwrap_or(if self.find_c { 2 } else { 1 }) {
            number @ 11..=13 => bail!("-s {number} is support vector regression, not a classifier"),
            21 => bail!("-s 21 is the one-class SVM, not a classifier"),
            number => LiblinearSolver::numbered(number).context("unknown solver type"),
        }
    }

    fn settings(&self) -> Result<Settings> {
        let bias = match self.constant.filter(|&constant| constant > 0.0) {
            Some(_) if self.free_bias => Bias::Free,
            Some(constant) => Bias::Penalised(constant),
            None if self.free_bias => bail!("to not regularize the bias, give -B 1 along with -R"),
            None => Bias::None,
        };
        ensure!(self.epsilon.is_none_or(|epsilon| epsilon > 0.0), "-e must be above 0");
        let settings = self.solver()?.settings().bias(bias).c(self.c.unwrap_or(1.0));
        Ok(settings.tol(self.epsilon.unwrap_or(1.0).min(1e-4)).threads(self.threads).build()?)
    }

    fn class_weight(&self, labels: &[i64]) -> ClassWeight {
        let mut weights = vec![1.0; labels.len()];
        for &(label, weight) in &self.weights {
            match labels.iter().position(|&known| known == label) {
                Some(class) => weights[class] *= weight,
                None => note!("WARNING: class label {label} specified in weight is not found"),
            }
        }
        weights.iter_mut().filter(|weight| **weight == 0.0).for_each(|weight| *weight = NO_WEIGHT);
        if self.weights.is_empty() { ClassWeight::Uniform } else { ClassWeight::Given(weights) }
    }
}

pub fn run(mut arguments: Arguments) -> Result<Status> {
    let flags = Flags::parse(&mut arguments)?;
    let (path, model_path) = match &arguments.paths()[..] {
        [data] => (data.clone(), default_model_path(data)),
        [data, model] => (data.clone(), model.clone()),
        _ => return usage(USAGE),
    };
    let settings = flags.settings()?;
    let validates = flags.find_c || flags.folds.is_some();
    let file = (!validates).then(|| console::create(&model_path, &[&path])).transpose()?;

    let options =
        ReadOptions { index_base: Some(1), threads: flags.threads, ..ReadOptions::default() };
    let read = reading(&path, options, |options| Libsvm::read_for_fit(&path, options))?;
    let (mut labels, mut classes) =
        numbered(&read.labels).with_context(|| path.display().to_string())?;
    let (mut x, mut class_weight) = (read.matrix, flags.class_weight(&labels));
    if let ([label], false) = (&labels[..], validates) {
        // LIBLINEAR trains a lone class against nothing. The library needs two, so the other class
        // gets one empty row of no weight.
        let own = if let ClassWeight::Given(weights) = &class_weight { weights[0] } else { 1.0 };
        (labels, class_weight) = (vec![*label; 2], ClassWeight::Given(vec![NO_WEIGHT * own, own]));
        (x, classes) = (with_empty_row(x.view())?, [vec![1; classes.len()], vec![0]].concat());
    }
    let settings = settings.to_builder().class_weight(class_weight).build()?;
    let data = Data::new(x.view(), &classes, labels.len())?;
    let Some(file) = file else { return validate(&flags, &settings, &data) };

    let fit = watched("training", |control| settings.fit_with(&data, control))?;
    ensure!(!interrupted(), "interrupted; no model was written");
    let saved =
        SavedModel::new(fit, settings, Classes::Integers(labels), Inputs::Indices { base: 1 });
    file.finish(&saved.to_liblinear(Some(flags.solver()?))?)?;
    let certificate = &saved.fit.certificate;
    let gap = significant(certificate.gap().unwrap_or(f64::NAN), 2);
    if !certificate.converged() {
        note!("WARNING: the fit is not certified: {}; its gap is {gap}", certificate.stop);
    }
    if !flags.quiet {
        out!("optimization finished, #iter = {}", certificate.steps)?;
        out!("Objective value = {:.6}\nRelative gap = {gap}", certificate.objective)?;
    }
    Ok(Status::Success)
}

fn default_model_path(data: &Path) -> PathBuf {
    Path::new(data.file_name().unwrap_or_default()).with_added_extension("model")
}

/// The classes' labels and each row's class, numbered so that the model file lists them as
/// LIBLINEAR would: as they first appear, but +1 before −1.
fn numbered(row_labels: &[f64]) -> Result<(Vec<i64>, Vec<u32>)> {
    ensure!(!row_labels.is_empty(), "there are no rows of data");
    if let Some(label) = row_labels.iter().find(|&&label| f64::from(label as i32) != label) {
        bail!("labels must be whole numbers of 32 bits, and {label} is not one");
    }
    let (rows, mut seen) = (row_labels.iter().map(|&label| label as i64), HashSet::new());
    let mut labels: Vec<i64> = rows.clone().filter(|&label| seen.insert(label)).collect();
    // The file lists two classes in reverse.
    if labels.len() == 2 && labels != [-1, 1] {
        labels.reverse();
    }
    let places: HashMap<i64, u32> = labels.iter().copied().zip(0..).collect();
    Ok((labels, rows.map(|label| places[&label]).collect()))
}

fn with_empty_row(x: Matrix<'_>) -> Result<MatrixBuf> {
    let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    for row in 0..x.rows() {
        x.for_each_in_row(row, |column, value| {
            indices.push(column as u32);
            values.push(value);
        });
        offsets.push(values.len());
    }
    offsets.push(values.len());
    Ok(MatrixBuf::csr(values, indices, offsets, x.columns())?)
}

/// `-v` and `-C`.
fn validate(flags: &Flags, settings: &Settings, data: &Data<'_>) -> Result<Status> {
    let (count, rows) = (flags.folds.unwrap_or(5), data.rows().len());
    if count > rows {
        note!("WARNING: there are more folds than rows, so each row is a fold");
    }
    let costs =
        if flags.find_c { costs_to_try(flags.c, data) } else { vec![flags.c.unwrap_or(1.0)] };
    let rates = if data.classes() == 1 {
        costs.into_iter().map(|c| (c, 100.0)).collect()
    } else {
        accuracies(settings, data, count.min(rows), costs)?
    };
    let best = rates.iter().copied().reduce(|best, next| if next.1 > best.1 { next } else { best });
    let (c, rate) =
        best.map(|(c, rate)| (significant(c, 6), significant(rate, 6))).unwrap_or_default();
    if !flags.find_c {
        out!("Cross Validation Accuracy = {rate}%")?;
        return Ok(Status::Success);
    }
    out!("Doing parameter search with {count}-fold cross validation.")?;
    for (c, rate) in rates.iter().filter(|_| !flags.quiet) {
        out!("log2c={:7.2}\trate={}", c.log2(), significant(*rate, 6))?;
    }
    out!("Best C = {c}  CV accuracy = {rate}%")?;
    Ok(Status::Success)
}

/// Each cost, with the percentage of the rows that are classified rightly when kept out.
fn accuracies(
    settings: &Settings,
    data: &Data<'_>,
    folds: usize,
    costs: Vec<f64>,
) -> Result<Vec<(f64, f64)>> {
    let folds = Split::folds(data, folds, settings.seed)?;
    let search = Search { grid: Grid::Given(costs), ..Search::default() };
    let path = watched("validating", |control| search.path(settings, data, &folds, control))?;
    let rates = path.points.iter().map(|point| {
        let right = point.folds.iter().zip(&folds);
        let right = right
            .map(|(share, fold)| (share.unwrap_or(0.0) * fold.validation.len() as f64).round());
        (point.c, 100.0 * right.sum::<f64>() / data.rows().len() as f64)
    });
    Ok(rates.collect())
}

/// Doublings up to 1024, from `first` or else from a C so small that the weights are nearly zero.
fn costs_to_try(first: Option<f64>, data: &Data<'_>) -> Vec<f64> {
    let squared_norm = |row| {
        let mut sum = 0.0;
        data.matrix().for_each_in_row(row, |_, value| sum += value * value);
        sum
    };
    let smallest = || {
        let scale = data.rows().len() as f64 * data.rows().map(squared_norm).fold(1.0, f64::max);
        (-scale.log2()).floor().max(-90.0).exp2()
    };
    let doubled = |c: &f64| Some(2.0 * c).filter(|&c| c <= 2_f64.powi(LARGEST_LOG2_C));
    std::iter::successors(Some(first.unwrap_or_else(smallest)), doubled).collect()
}
