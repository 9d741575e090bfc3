//! From settings to problems, and from their verdicts to a model.

mod in_memory;
mod one_vs_rest;
mod unbounded;

pub(crate) use in_memory::{certify, fit, solve_copy};

use crate::backend::{Dataset, RowSource};
use crate::certificate::{Solved, Verdict, bias_at_zero};
use crate::control::Monitor;
use crate::linalg::{Features, room, vector, zeros};
use crate::plan::{self, Machine};
use crate::problem::{Classes, Datafit, Goal, LossKind, Penalty, Problem, Start, Targets};
use crate::{Bias, Fit, Link, Loss, Matrix, Methods, Model, Result, Settings, Strength};

/// Rows that problems can be solved on: those in memory, or those of a cluster.
pub(crate) trait Solvable: RowSource {
    fn solve(
        &self,
        problem: &Problem,
        start: Start,
        machine: Machine,
        monitor: &mut Monitor,
    ) -> Result<Solved>;
}

impl Solvable for Dataset<'_> {
    fn solve(
        &self,
        problem: &Problem,
        start: Start,
        machine: Machine,
        monitor: &mut Monitor,
    ) -> Result<Solved> {
        plan::run(self, problem, start, machine, monitor)
    }
}

/// A fit, as far as it is the same wherever the rows are.
pub(crate) struct Training<'a> {
    pub settings: &'a Settings,
    pub classes: &'a Classes,
    /// The caller's number of classes.
    pub class_count: usize,
    pub features: usize,
    /// The point that the backend measures rows from; empty if it is zero.
    pub origin: &'a [f64],
    /// The columns' scales, if [`needs_scales`].
    pub scales: &'a [f64],
}

pub(crate) fn needs_scales(settings: &Settings) -> bool {
    settings.standardize || settings.c_for(1.0).is_infinite()
}

/// The value of the constant feature.
pub(crate) fn constant(bias: Bias) -> f64 {
    match bias {
        Bias::Free => 1.0,
        Bias::None => 0.0,
        Bias::Penalised(constant) => constant,
    }
}

impl Training<'_> {
    fn c(&self) -> f64 {
        self.settings.c_for(self.classes.total_weight)
    }

    fn is_hard_margin(&self) -> bool {
        self.settings.strength == Strength::Infinite && self.settings.loss != Loss::Softmax
    }

    /// The datafit for all the scores. Where C is infinite, it has C = 1.
    pub fn datafit(&self) -> Datafit {
        let c = if self.c().is_finite() { self.c() } else { 1.0 };
        Datafit::new(
            LossKind::of(self.settings),
            self.classes.coding.clone(),
            self.settings.margin,
            c,
        )
    }

    pub fn problem<'a>(&'a self, datafit: &'a Datafit) -> Problem<'a> {
        let penalty = Penalty {
            l1_ratio: self.settings.l1_ratio,
            scales: self.settings.standardize.then_some(self.scales),
            free_bias: self.settings.bias == Bias::Free,
            features: self.features,
        };
        Problem {
            datafit,
            penalty,
            goal: Goal::gap(self.settings.tol),
            methods: self.settings.method,
            seed: self.settings.seed,
        }
    }

    /// Solves for every score.
    pub fn solve(
        &self,
        rows: &dyn Solvable,
        warm: Option<Start>,
        monitor: &mut Monitor,
    ) -> Result<Verdict> {
        let (datafit, machine) = (self.datafit(), Machine::current());
        if datafit.coding.is_joint() || datafit.coding.outputs() == 1 {
            return self.solve_together(rows, &datafit, warm, machine, monitor);
        }
        let grouping = plan::group_scores(
            &self.problem(&datafit),
            &rows.shape(),
            self.c().is_finite(),
            machine,
        );
        self.solve_in_groups(rows, &datafit, warm, (grouping, machine), monitor)
    }

    /// Solves for the datafit's scores as one problem.
    fn solve_together(
        &self,
        rows: &dyn Solvable,
        datafit: &Datafit,
        warm: Option<Start>,
        machine: Machine,
        monitor: &mut Monitor,
    ) -> Result<Verdict> {
        let (shape, mut problem) = (rows.shape(), self.problem(datafit));
        let k = problem.outputs();
        plan::check_forced(&problem, &shape)?;
        problem.goal.exact = plan::is_tiny(&shape, k);
        let stages = unbounded::Stages { rows, scales: self.scales, machine };
        if self.is_hard_margin() {
            return stages.hard_margin(&problem, monitor);
        }
        let mut theta = zeros(shape.width * k);
        if !problem.goal.exact {
            let alone = self.bias_alone(&problem, monitor)?.proof;
            problem.goal.baseline = alone.objective();
            // At a hinge's best bias alone, whole classes sit on the kink: a poor place to start.
            if !datafit.loss.is_kinked() {
                theta[self.features * k..].copy_from_slice(alone.theta());
            }
        }
        let start = warm.unwrap_or(Start::at(theta));
        if self.c().is_infinite() {
            return stages.no_penalty(&problem, start, monitor);
        }
        let Solved { proof, exit } = rows.solve(&problem, start, machine, monitor)?;
        proof.judge(exit, (rows, self.origin), &problem)
    }

    /// The best fit with no weights. It is the same problem on one row for each class, and no columns.
    fn bias_alone(&self, problem: &Problem, monitor: &Monitor) -> Result<Solved> {
        let (weights, datafit, penalty) = (&self.classes.totals, problem.datafit, problem.penalty);
        let labels: Vec<u32> = (0..weights.len() as u32).collect();
        let x = Matrix::dense(&[0.0; 0][..], weights.len(), 0)?;
        let features = Features::new(x, constant(self.settings.bias));
        let rows = Dataset::new(
            features,
            labels.as_slice().into(),
            Targets { labels: &labels, weights },
            1 << 26,
        )?;
        let mut theta = vec![0.0; problem.outputs()];
        if datafit.coding.is_joint() && penalty.free_bias && !datafit.loss.has_margin() {
            theta.iter_mut().zip(weights).for_each(|(bias, total)| *bias = total.ln());
        }
        let l1_ratio = if penalty.free_bias { 0.0 } else { penalty.l1_ratio };
        let penalty = Penalty { scales: None, features: 0, l1_ratio, ..penalty };
        let methods = Methods::default().skip(crate::Method::DualCd);
        let problem = Problem { penalty, goal: Goal::gap(1e-13), methods, ..*problem };
        plan::run(&rows, &problem, Start::at(theta), Machine { threads: 1 }, &mut monitor.aside())
    }

    /// The θ that stands for a model.
    pub fn to_theta(&self, model: &Model) -> Vec<f64> {
        let (columns, unit) = (self.classes.columns(), constant(self.settings.bias));
        let mut theta: Vec<f64> = room((self.features + 1) * columns.len());
        if columns.len() == model.score_count() {
            theta.extend_from_slice(model.weights());
        } else {
            let rows = model.weights().chunks(model.score_count());
            theta.extend(rows.flat_map(|row| columns.iter().map(|&c| row[c])));
        }
        let mut bias: Vec<f64> = columns
            .iter()
            .map(|&c| if model.is_absent(c) { 0.0 } else { model.bias()[c] })
            .collect();
        theta
            .chunks(columns.len())
            .zip(self.origin)
            .for_each(|(row, &origin)| vector::add_scaled(&mut bias, origin, row));
        theta.extend(bias.iter().map(|bias| if unit > 0.0 { bias / unit } else { 0.0 }));
        theta
    }

    /// The model, with the dual variables behind its certificate.
    pub fn to_fit(&self, verdict: Verdict, monitor: Monitor) -> Result<(Fit, Option<Vec<f64>>)> {
        let (columns, scores) =
            (self.classes.columns(), self.settings.scores_for(self.class_count));
        let (k, (certificate, point)) = (columns.len(), verdict.publish(self.c(), &monitor));
        let mut weights = point.theta;
        let is_joint = self.classes.coding.is_joint();
        let shifted =
            (!self.origin.is_empty()).then(|| bias_at_zero(&weights, self.origin, is_joint).0);
        let own = weights.split_off(self.features * k);
        let present = shifted.unwrap_or_else(|| match self.settings.bias {
            Bias::Free => bias_at_zero(&own, &[], is_joint).0,
            bias => own.iter().map(|value| value * constant(bias) + 0.0).collect(),
        });
        let mut bias = vec![Model::ABSENT_BIAS; scores];
        columns.iter().zip(present).for_each(|(&c, value)| bias[c] = value);
        let link = match self.settings.loss {
            Loss::Softmax if is_joint || scores == 1 => Link::Softmax,
            Loss::Softmax => Link::Sigmoids,
            _ => Link::None,
        };
        let model = Model::new(self.spread_out(weights), bias, link)?;
        Ok((Fit { model, certificate, history: monitor.history, multipliers: None }, point.duals))
    }

    /// Widens rows of the solvers' outputs to the model's scores, with zeros for absent classes.
    pub fn spread_out(&self, values: Vec<f64>) -> Vec<f64> {
        let (columns, scores) =
            (self.classes.columns(), self.settings.scores_for(self.class_count));
        if columns.len() == scores {
            return values;
        }
        let mut wide = zeros(values.len() / columns.len() * scores);
        for (to, from) in wide.chunks_mut(scores).zip(values.chunks(columns.len())) {
            columns.iter().zip(from).for_each(|(&c, &value)| to[c] = value);
        }
        wide
    }
}
