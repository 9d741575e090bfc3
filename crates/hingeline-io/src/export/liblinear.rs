//! LIBLINEAR's model file.
//!
//! With two classes its score is positive for the first label, and ours for the second class.
//! Listing the labels in reverse keeps every weight's sign, and settles a score of 0 alike.
//!
//! It also has models of one class, which always predict it. Ours then list that label twice.

use std::collections::BTreeSet;
use std::io::Write;

use hingeline::{Bias, Certificate, Fit, Link, Loss, Model, Multiclass, Settings, SettingsBuilder};

use crate::error::{invalid, quoted};
use crate::{Classes, Error, Inputs, Result, SavedModel};

/// A score whose sigmoid is 1 to the last bit.
const CERTAIN: f64 = 40.0;

/// One of LIBLINEAR's classifiers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LiblinearSolver {
    name: &'static str,
    loss: Loss,
    multiclass: Multiclass,
    l1_ratio: f64,
}

const fn ovr(name: &'static str, loss: Loss, l1_ratio: f64) -> LiblinearSolver {
    LiblinearSolver { name, loss, multiclass: Multiclass::OneVsRest, l1_ratio }
}

const SOLVERS: [LiblinearSolver; 8] = [
    ovr("L2R_LR", Loss::Softmax, 0.0),
    ovr("L2R_L2LOSS_SVC_DUAL", Loss::SquaredHinge, 0.0),
    ovr("L2R_L2LOSS_SVC", Loss::SquaredHinge, 0.0),
    ovr("L2R_L1LOSS_SVC_DUAL", Loss::Hinge, 0.0),
    LiblinearSolver { multiclass: Multiclass::CrammerSinger, ..ovr("MCSVM_CS", Loss::Hinge, 0.0) },
    ovr("L1R_L2LOSS_SVC", Loss::SquaredHinge, 1.0),
    ovr("L1R_LR", Loss::Softmax, 1.0),
    ovr("L2R_LR_DUAL", Loss::Softmax, 0.0),
];

impl LiblinearSolver {
    /// The classifier that `-s number` selects.
    pub fn numbered(number: usize) -> Option<Self> {
        SOLVERS.get(number).copied()
    }

    /// Its loss, penalty and multiclass scheme.
    pub fn settings(self) -> SettingsBuilder {
        Settings::builder().loss(self.loss).multiclass(self.multiclass).l1_ratio(self.l1_ratio)
    }

    /// The one nearest to `settings`. Only the number of columns matters for predicting labels.
    fn nearest(settings: &Settings, two_columns: bool) -> Self {
        let likeness = |solver: &LiblinearSolver| {
            let joint = solver.multiclass == Multiclass::CrammerSinger;
            let should_be_joint = two_columns || settings.multiclass == Multiclass::CrammerSinger;
            (
                joint == should_be_joint,
                solver.loss == settings.loss,
                solver.l1_ratio == settings.l1_ratio.floor(),
            )
        };
        SOLVERS.into_iter().rev().max_by_key(likeness).unwrap_or(SOLVERS[0])
    }
}

pub(crate) fn is_liblinear(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"solver_type")
}

impl SavedModel {
    /// LIBLINEAR's model file, naming `solver` or else the nearest to the settings.
    pub fn to_liblinear(&self, solver: Option<LiblinearSolver>) -> Result<Vec<u8>> {
        if matches!(&self.inputs, Inputs::Table(encoding) if !encoding.is_plain()) {
            return Err(invalid!(
                "LIBLINEAR's format cannot hold a table's text, categories, dates or missing cells; ONNX can hold all but text"
            ));
        }
        let model = &*self.model_of_raw_numbers()?;
        let (scores, binary) = (model.score_count(), model.classes() == 2);
        let mut labels = self.integer_labels()?;
        if binary {
            labels.reverse();
            labels.dedup();
        }
        let two_columns = binary && scores == 2;
        let solver =
            solver.unwrap_or_else(|| LiblinearSolver::nearest(&self.settings, two_columns));
        let constant = match self.settings.bias {
            Bias::Penalised(constant) => constant,
            Bias::None if model.bias().iter().all(|&bias| bias == 0.0) => -1.0,
            _ => 1.0,
        };

        let mut text = Vec::new();
        writeln!(text, "solver_type {}\nnr_class {}", solver.name, labels.len())?;
        writeln!(text, "label {}\nnr_feature {}", labels.join(" "), model.features())?;
        writeln!(text, "bias {constant}\nw")?;
        let bias: Vec<f64> = model.bias().iter().map(|bias| bias / constant).collect();
        let mut number = zmij::Buffer::new();
        for row in model.weights().chunks(scores).chain((constant > 0.0).then_some(&bias[..])) {
            // LIBLINEAR decides between two classes by the first column alone.
            let opposed = [row[scores - 1] - row[0], row[0] - row[scores - 1]].map(|w| w / 2.0);
            let row = match solver.multiclass {
                Multiclass::CrammerSinger if labels.len() == 1 => &[0.0][..],
                Multiclass::CrammerSinger if two_columns => &opposed,
                Multiclass::CrammerSinger if binary => &[row[0], -row[0]],
                _ => row,
            };
            for &weight in row {
                text.extend(if weight == 0.0 { "0" } else { number.format(weight) }.as_bytes());
                text.push(b' ');
            }
            text.push(b'\n');
        }
        Ok(text)
    }

    fn integer_labels(&self) -> Result<Vec<String>> {
        let label = |name: String| {
            let number = match name.as_str() {
                "false" | "true" => Ok(i32::from(name == "true")),
                _ => name.parse(),
            };
            number.map(|number| number.to_string()).map_err(|_| {
                invalid!("LIBLINEAR's labels are 32-bit integers, and {} is not one", quoted(&name))
            })
        };
        let names = self.classes.names();
        let labels: Vec<String> = names.iter().cloned().map(label).collect::<Result<_>>()?;
        let count = |texts: &[String]| texts.iter().collect::<BTreeSet<_>>().len();
        if count(&labels) < count(&names) {
            return Err(invalid!("LIBLINEAR would read two of the labels as the same integer"));
        }
        Ok(labels)
    }

    pub(crate) fn from_liblinear(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(damaged)?;
        let mut words = text.split_ascii_whitespace();
        let (mut solver, mut classes, mut features) = (None, 0, None);
        let (mut labels, mut constant) = (Vec::<i64>::new(), -1.0);
        loop {
            match words.next().ok_or_else(|| damaged("it has no weights"))? {
                "solver_type" => {
                    let name = words.next().unwrap_or_default();
                    let known = SOLVERS.into_iter().find(|solver| solver.name == name);
                    solver = Some(
                        known.ok_or_else(|| invalid!("{} is not a classifier", quoted(name)))?,
                    );
                }
                "nr_class" => classes = parse(words.next())?,
                "nr_feature" => features = Some(parse::<u32>(words.next())? as usize),
                "bias" => constant = parse(words.next())?,
                "label" => {
                    labels = (0..classes).map(|_| parse(words.next())).collect::<Result<_>>()?
                }
                "w" => break,
                other => {
                    return Err(damaged(format_args!("{} is not one of its keys", quoted(other))));
                }
            }
        }
        let (Some(solver), Some(features), 1.., true) =
            (solver, features, classes, labels.len() == classes)
        else {
            return Err(damaged("it needs a solver_type, nr_feature and a label for each class"));
        };
        let bias = if constant > 0.0 { Bias::Penalised(constant) } else { Bias::None };
        let settings = solver.settings().bias(bias).build()?;
        let scores = settings.scores_for(classes);
        let mut weights: Vec<f64> = words.map(|word| parse(Some(word))).collect::<Result<_>>()?;
        let expected = (features + usize::from(constant >= 0.0)).saturating_mul(scores);
        if weights.len() != expected || !text.ends_with('\n') {
            return Err(damaged(format_args!(
                "it should end after {expected} weights, on a whole line"
            )));
        }
        if classes == 2 {
            labels.reverse();
        }
        if classes == 2 && scores == 2 {
            weights.as_chunks_mut().0.iter_mut().for_each(|row| *row = [-row[0], row[0]]);
        }
        let mut bias = weights.split_off(features * scores);
        bias.iter_mut().for_each(|bias| *bias *= constant);
        bias.resize(scores, 0.0);
        if classes == 1 {
            labels.push(labels[0]);
            weights.fill(0.0);
            bias[0] = CERTAIN;
        }
        let link = if solver.loss == Loss::Softmax { Link::Sigmoids } else { Link::None };
        let model = Model::new(weights, bias, link)?;
        let fit = Fit {
            model,
            certificate: no_certificate(solver),
            history: Vec::new(),
            multipliers: None,
        };
        let saved =
            Self::new(fit, settings, Classes::Integers(labels), Inputs::Indices { base: 1 });
        Ok(Self { imported: true, ..saved })
    }
}

/// Fills the place of what the file does not record; [`SavedModel::certificate`] hides it.
fn no_certificate(solver: LiblinearSolver) -> Certificate {
    let mut certificate = Certificate::unproved(0.0, 0.0, f64::INFINITY);
    certificate.solver = format!("LIBLINEAR {}", solver.name);
    certificate
}

fn parse<T: std::str::FromStr>(word: Option<&str>) -> Result<T> {
    let word = word.unwrap_or_default();
    word.parse().map_err(|_| damaged(format_args!("{} stands where a number should", quoted(word))))
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    invalid!("this LIBLINEAR model is damaged: {reason}")
}
