//! From settings to tasks, and from their solutions to a model.

use std::ops::Range;

use super::prepare::Prepared;
use super::{Classes, Goal, Holder, Solution, Start, Task, unbounded};
use crate::control::Monitor;
use crate::matrix::{Features, room, vector, zeros};
use crate::objective::{LossKind, Penalty, Rule};
use crate::{
    Bias, Certificate, Fit, Link, Loss, Matrix, Model, Progress, Result, Settings, Stop, Strength,
    threads,
};

/// Rows times weights, up to which a problem is solved to the limit of precision.
const TINY: usize = 20_000;

/// A fit, as far as it is the same wherever the rows are.
pub(crate) struct Training<'a> {
    pub settings: &'a Settings,
    pub classes: &'a Classes,
    /// The caller's number of classes.
    pub class_count: usize,
    pub features: usize,
    /// The point that the holder measures rows from; empty if it is zero.
    pub origin: &'a [f64],
    /// The columns' spreads, if [`needs_spreads`].
    pub spreads: &'a [f64],
}

pub(crate) fn needs_spreads(settings: &Settings) -> bool {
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

    /// The rule for all the scores. Where C is infinite, it has C = 1.
    pub fn rule(&self) -> Rule {
        let c = if self.c().is_finite() { self.c() } else { 1.0 };
        Rule::new(LossKind::of(self.settings), self.classes.coding.clone(), self.settings.margin, c)
    }

    pub fn task<'a>(&'a self, rule: &'a Rule) -> Task<'a> {
        let penalty = Penalty {
            l1_ratio: self.settings.l1_ratio,
            spreads: self.settings.standardize.then_some(self.spreads),
            free_bias: self.settings.bias == Bias::Free,
            features: self.features,
        };
        Task { rule, penalty, goal: Goal::gap(self.settings.tol), seed: self.settings.seed }
    }

    /// Solves for every score. One-against-the-rest scores are solved a few at a time.
    pub fn solve(
        &self,
        rows: &dyn Holder,
        warm: Option<Start>,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let rule = self.rule();
        let (k, shape) = (rule.coding.outputs(), rows.shape());
        if rule.coding.is_joint() || k == 1 {
            return self.solve_part(rows, &rule, warm, monitor);
        }
        // Scores solved together share each pass over the rows, but also each step's length.
        let task = self.task(&rule);
        let row_by_row = rows.works_row_by_row(&task);
        let side_by_side = threads::shares((shape.step_work(k) / 200.0) as usize);
        let alone = self.c().is_infinite()
            || self.settings.l1_ratio > 0.0
            || shape.rows * shape.width * k <= TINY;
        let size = match row_by_row {
            _ if alone => 1,
            // At a large C each score has few rows inside its margin, and can rest all the others.
            true if rule.loss.has_margin() && task.stiffness(&shape) > 15.0 => 1,
            true => k.div_ceil(side_by_side).min(16),
            false if rule.loss.is_kinked() => 1,
            false => 32,
        };
        // Parts that hold large matrices go one at a time, with the threads inside each.
        let light = row_by_row || 64 * shape.width.pow(2) * size * side_by_side < shape.budget;
        let batch = if light && side_by_side > 1 { 8 * side_by_side } else { 1 };
        self.solve_in_parts(rows, &rule, (size, batch), warm, monitor)
    }

    /// Solves independent scores in parts of about `size`, a `batch` of parts at once.
    fn solve_in_parts(
        &self,
        rows: &dyn Holder,
        rule: &Rule,
        (size, batch): (usize, usize),
        warm: Option<Start>,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let k = rule.coding.outputs();
        let solve = |part: Range<usize>| {
            let rule = Rule { coding: rule.coding.only(part.clone()), ..rule.clone() };
            let pick = |all: &Vec<f64>| {
                all.chunks(k).flat_map(|row| &row[part.clone()]).copied().collect()
            };
            let warm = warm.as_ref().map(|warm| Start {
                theta: pick(&warm.theta),
                slopes: warm.slopes.as_ref().map(pick),
            });
            let mut own = monitor.clone();
            let mut solution = self.solve_part(rows, &rule, warm, &mut own)?;
            if solution.stop == Stop::Precision && part.len() > 1 {
                // One score can cut every step short for the others.
                own = monitor.clone();
                solution = self.solve_in_parts(
                    rows,
                    &rule,
                    (1, 1),
                    Some(solution.into_start()),
                    &mut own,
                )?;
            }
            Ok((part, solution, own.history))
        };
        let mut whole: Option<Solution> = None;
        let mut history = Vec::new();
        for batch in threads::parts(k, k.div_ceil(size)).chunks(batch) {
            for result in threads::map(batch.to_vec(), solve) {
                let (part, solution, steps) = result?;
                whole = Some(join(whole, solution, part, k));
                history = add_histories(history, steps);
            }
        }
        monitor.history = history;
        Ok(whole.expect("there is at least one part"))
    }

    fn solve_part(
        &self,
        rows: &dyn Holder,
        rule: &Rule,
        warm: Option<Start>,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let (shape, mut task) = (rows.shape(), self.task(rule));
        let k = task.outputs();
        task.goal.exact = shape.rows * shape.width * k <= TINY;
        if self.is_hard_margin() {
            return unbounded::hard_margin(rows, &task, self.spreads, monitor);
        }
        let mut theta = zeros(shape.width * k);
        if !task.goal.exact {
            let alone = self.bias_alone(&task, monitor)?;
            task.goal.baseline = alone.objective();
            // At a hinge's best bias alone, whole classes sit on the kink: a poor place to start.
            if !rule.loss.is_kinked() {
                theta[self.features * k..].copy_from_slice(&alone.theta);
            }
        }
        let start = warm.unwrap_or(Start { theta, slopes: None });
        match self.c().is_finite() {
            true => rows.solve(&task, start, monitor),
            false => unbounded::no_penalty(rows, &task, self.spreads, start, monitor),
        }
    }

    /// The best fit with no weights. It is the same task on one row for each class, and no columns.
    fn bias_alone(&self, task: &Task, monitor: &Monitor) -> Result<Solution> {
        let totals = &self.classes.totals;
        let labels: Vec<u32> = (0..totals.len() as u32).collect();
        let features = Features::new(
            Matrix::dense(&[0.0; 0][..], totals.len(), 0)?,
            constant(self.settings.bias),
        );
        let rows = Prepared::new(features, labels.as_slice().into(), &labels, totals, 1 << 26)?;
        let mut theta = vec![0.0; task.outputs()];
        if task.rule.coding.is_joint() && task.penalty.free_bias && !task.rule.loss.has_margin() {
            theta.iter_mut().zip(totals).for_each(|(bias, total)| *bias = total.ln());
        }
        let penalty = Penalty {
            spreads: None,
            features: 0,
            l1_ratio: if task.penalty.free_bias { 0.0 } else { task.penalty.l1_ratio },
            ..task.penalty
        };
        let task = Task { penalty, goal: Goal::gap(1e-13), ..*task };
        super::choose::descend_from(
            &rows,
            &task,
            Start { theta, slopes: None },
            &mut monitor.silent(),
        )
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

    pub fn certificate(&self, solution: &Solution, monitor: &Monitor) -> Certificate {
        let (bounded, objective) =
            (self.c().is_finite() || self.is_hard_margin(), solution.objective());
        Certificate {
            objective,
            // Only rounding can put the bound above the objective.
            lower_bound: bounded.then_some(if solution.bound <= objective * (1.0 + 1e-9) {
                solution.bound.min(objective)
            } else {
                solution.bound
            }),
            loss: solution.loss,
            penalty: solution.penalty,
            c: Some(self.c()).filter(|c| c.is_finite()),
            stop: solution.stop,
            solver: solution.solver.to_string(),
            steps: monitor.history.len(),
            seconds: monitor.seconds(),
        }
    }

    pub fn to_fit(&self, solution: Solution, monitor: Monitor) -> Result<Fit> {
        let (columns, scores) =
            (self.classes.columns(), self.settings.scores_for(self.class_count));
        let (k, certificate) = (columns.len(), self.certificate(&solution, &monitor));
        let mut weights = solution.theta;
        let mut present = weights.split_off(self.features * k);
        vector::scale(&mut present, constant(self.settings.bias));
        weights
            .chunks(k)
            .zip(self.origin)
            .for_each(|(row, &origin)| vector::add_scaled(&mut present, -origin, row));
        let is_joint = self.classes.coding.is_joint();
        let mean = if is_joint && self.settings.bias == Bias::Free {
            vector::sum(&present) / k as f64
        } else {
            0.0
        };
        let mut bias = vec![Model::ABSENT_BIAS; scores];
        columns.iter().zip(present).for_each(|(&c, value)| bias[c] = value - mean + 0.0);
        let link = match self.settings.loss {
            Loss::Softmax if is_joint || scores == 1 => Link::Softmax,
            Loss::Softmax => Link::Sigmoids,
            _ => Link::None,
        };
        let model = Model::new(self.spread_out(weights), bias, link)?;
        Ok(Fit { model, certificate, history: monitor.history, multipliers: None })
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

/// Adds the solution for some of `k` independent scores to that for the others.
fn join(whole: Option<Solution>, part: Solution, outputs: Range<usize>, k: usize) -> Solution {
    let space = |values: &Vec<f64>| zeros(values.len() / outputs.len() * k);
    let mut whole = whole.unwrap_or_else(|| {
        let (theta, slopes) = (space(&part.theta), part.slopes.as_ref().map(space));
        Solution { theta, slopes, loss: 0.0, penalty: 0.0, bound: 0.0, ..part }
    });
    let place = |to: &mut [f64], from: &[f64]| {
        for (to, from) in to.chunks_mut(k).zip(from.chunks(outputs.len())) {
            to[outputs.clone()].iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
    };
    place(&mut whole.theta, &part.theta);
    whole
        .slopes
        .as_mut()
        .zip(part.slopes.as_ref())
        .into_iter()
        .for_each(|(to, from)| place(to, from));
    whole.loss += part.loss;
    whole.penalty += part.penalty;
    whole.bound += part.bound;
    if matches!(whole.stop, Stop::Certified | Stop::Stationary) {
        whole.stop = part.stop;
    }
    whole
}

/// The history of a sum of two independent problems, as if they had gone step by step together.
fn add_histories(a: Vec<Progress>, b: Vec<Progress>) -> Vec<Progress> {
    let (mut longer, shorter) = if a.len() < b.len() { (b, a) } else { (a, b) };
    for (sum, other) in
        longer.iter_mut().zip(shorter.iter().chain(shorter.last().into_iter().cycle()))
    {
        let objective = sum.objective + other.objective;
        sum.gap = (sum.gap * sum.objective + other.gap * other.objective)
            / objective.max(f64::MIN_POSITIVE);
        (sum.objective, sum.seconds) = (objective, sum.seconds.max(other.seconds));
    }
    longer
}
