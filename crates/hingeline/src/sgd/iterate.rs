//! The weights during a descent, kept so that a step costs only the batch's non-zeros.
//!
//! W is `scale` times the stored weights, so the L2 penalty changes one number. Momentum and the L1
//! penalty move every weight at every step; those moves are logged, and a feature makes up the ones
//! that it missed when a batch next holds it.
//!
//! Rows taken in turn never pay the L1 penalty: they read each weight shrunk by all that is owed.
//! That is regularised dual averaging (Xiao, JMLR 2010), in which noise cannot lift a weight off zero.

use serde::{Deserialize, Serialize};

use super::problem::SgdProblem;
use super::rate::Rate;
use crate::linalg::{Move, Precision, Weights, shrink, vector};

/// The whole log is applied once the steps in it have cost this many visits to each feature.
const LOG_WORK: usize = 16;

/// An [`Iterate`] at rest. Both vectors hold each feature's numbers, then the bias's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Empty for all zeros.
    pub theta: Vec<f64>,
    pub velocity: Vec<f64>,
}

impl Position {
    /// Whether it could be a position of this many parameters.
    pub fn is_possible(&self, parameters: usize) -> bool {
        let fits = |part: &[f64]| [0, parameters].contains(&part.len()) && vector::all_finite(part);
        fits(&self.theta) && fits(&self.velocity)
    }
}

pub(crate) struct Iterate<'a> {
    problem: &'a SgdProblem<'a>,
    pub weights: Weights,
    pub scale: f64,
    /// The weights of the constant feature.
    pub bias: Vec<f64>,
    velocity: Option<Weights>,
    bias_velocity: Vec<f64>,
    /// Entry i is what a feature owes if it has had the first i moves. Thresholds are running sums.
    log: Vec<Move>,
    threshold_sum: f64,
    /// How many logged moves each feature has had.
    paid: Vec<u32>,
    log_work: usize,
}

impl<'a> Iterate<'a> {
    pub fn new(problem: &'a SgdProblem<'a>, from: &Position) -> Self {
        let (k, columns) = (problem.outputs(), problem.features.x.columns());
        let unpack = |theta: &[f64]| {
            let (weights, bias) = theta.split_at((columns * k).min(theta.len()));
            let bias = if bias.is_empty() { vec![0.0; k] } else { bias.to_vec() };
            (Weights::new(&problem.features, weights, k, problem.precision), bias)
        };
        let (weights, bias) = unpack(&from.theta);
        let (velocity, bias_velocity) =
            (problem.momentum > 0.0).then(|| unpack(&from.velocity)).unzip();
        let bias_velocity = bias_velocity.unwrap_or_else(|| vec![0.0; k]);
        let (log, paid) = (Vec::new(), Vec::new());
        Self {
            problem,
            weights,
            scale: 1.0,
            bias,
            velocity,
            bias_velocity,
            log,
            threshold_sum: 0.0,
            paid,
            log_work: 0,
        }
    }

    /// All of it is in the problem's precision, which may let a certificate read it faster.
    pub fn theta(&mut self) -> Vec<f64> {
        self.settle();
        self.weights.scale(std::mem::replace(&mut self.scale, 1.0));
        let is_single = self.problem.precision == Precision::Single;
        let rounded = |&bias: &f64| if is_single { f64::from(bias as f32) } else { bias };
        with_bias(self.weights.to_theta(), &self.bias.iter().map(rounded).collect::<Vec<_>>())
    }

    pub fn position(&mut self) -> Position {
        let theta = self.theta();
        let velocity = self.velocity.as_ref().map(|v| with_bias(v.to_theta(), &self.bias_velocity));
        Position { theta, velocity: velocity.unwrap_or_default() }
    }

    /// The penalty, on the scale of the mean loss.
    pub fn penalty(&mut self) -> f64 {
        if !self.defers() {
            self.settle();
        }
        // Eased columns take back their part of the sums, which needs all the digits.
        let (mut absolute, mut squares) =
            match self.problem.l1 == 0.0 && self.problem.eased.is_empty() {
                true => (0.0, self.weights.squared_norm()),
                false => self.weights.norms(self.threshold_sum),
            };
        for &(feature, factor) in &self.problem.eased {
            let weights = self.feature(feature);
            absolute -= (1.0 - factor) * weights.iter().map(|w| w.abs()).sum::<f64>();
            squares -= (1.0 - factor * factor) * vector::dot(&weights, &weights);
        }
        let (l1, l2) = (self.problem.l1, self.problem.l2);
        let of_bias = self.bias.iter().map(|b| l1 * b.abs() + 0.5 * l2 * b * b).sum();
        l1 * self.scale * absolute
            + 0.5 * l2 * self.scale * self.scale * squares
            + if self.problem.free_bias { 0.0 } else { of_bias }
    }

    fn feature(&self, feature: usize) -> Vec<f64> {
        let mut weights = vec![0.0; self.bias.len()];
        self.weights.add_to(feature, &mut weights);
        weights
    }

    /// Eased columns have thresholds of their own, so one cannot be deferred for all.
    fn defers(&self) -> bool {
        self.problem.in_turn && self.problem.eased.is_empty()
    }

    /// How far to shrink each stored weight, after [`Self::prepare`].
    pub fn deferred_threshold(&self) -> f64 {
        if self.defers() { self.threshold_sum } else { 0.0 }
    }

    /// Brings the features of these rows up to date.
    pub fn prepare(&mut self, rows: &[u32]) {
        if self.log.is_empty() || self.defers() {
            return;
        }
        let x = self.problem.features.x;
        let entries = rows.len() * self.problem.features.entries_per_row();
        self.log_work += entries;
        if entries > x.columns() || self.log_work > LOG_WORK * x.columns() {
            return self.settle();
        }
        self.paid.resize(x.columns(), 0);
        rows.iter().for_each(|&row| x.for_each_in_row(row as usize, |j, _| self.catch_up(j)));
        let centred = self.problem.layout.scaling.iter().flat_map(|scaling| &scaling.centred);
        centred.for_each(|&j| self.catch_up(j));
    }

    #[inline]
    fn catch_up(&mut self, feature: usize) {
        let paid = std::mem::replace(&mut self.paid[feature], self.log.len() as u32);
        if let Some(mut owed) = self.owed(paid as usize) {
            if !self.problem.eased.is_empty() {
                owed.threshold *= self.problem.layout.column(feature).1;
            }
            self.weights.move_feature(feature, self.velocity.as_mut(), owed);
        }
    }

    fn owed(&self, paid: usize) -> Option<Move> {
        self.log
            .get(paid)
            .map(|&owed| Move { threshold: self.threshold_sum - owed.threshold, ..owed })
    }

    /// Brings every feature up to date.
    pub fn settle(&mut self) {
        if self.deferred_threshold() > 0.0 {
            self.weights
                .move_all(None, Move { drift: 0.0, decay: 1.0, threshold: self.threshold_sum });
        }
        if self.threshold_sum > 0.0 && !self.problem.eased.is_empty() {
            // Eased columns have thresholds of their own, so they cannot all move as one.
            self.paid.resize(self.problem.features.x.columns(), 0);
        }
        if self.paid.is_empty() {
            self.owed(0)
                .into_iter()
                .for_each(|owed| self.weights.move_all(self.velocity.as_mut(), owed));
        }
        (0..self.paid.len()).for_each(|feature| self.catch_up(feature));
        self.paid.clear();
        self.log.clear();
        (self.threshold_sum, self.log_work) = (0.0, 0);
    }

    /// Moves them all to their mean.
    pub fn meet(mut all: Vec<&mut Self>) {
        let share = 1.0 / all.len() as f64;
        if all.len() == 1 {
            return;
        }
        let mut bias = vec![0.0; all[0].bias.len()];
        all.iter().for_each(|at| vector::add_scaled(&mut bias, share, &at.bias));
        all.iter_mut().filter(|at| !at.defers()).for_each(|at| at.settle());
        let threshold_sum = all.iter().map(|at| share * at.scale * at.threshold_sum).sum();
        let parts = all.iter_mut().map(|at| {
            at.threshold_sum = threshold_sum;
            at.bias.copy_from_slice(&bias);
            (share * std::mem::replace(&mut at.scale, 1.0), &mut at.weights)
        });
        Weights::pool(parts.collect());
    }

    /// Takes one step. `add_gradient` adds a multiple of the loss's gradient to the weights that it
    /// is given; `bias_gradient` is the rest of that gradient.
    pub fn step(
        &mut self,
        rate: Rate,
        bias_gradient: &[f64],
        add_gradient: impl FnOnce(f64, &mut Weights),
    ) {
        let factor = self.begin_step(rate);
        add_gradient(factor, self.velocity.as_mut().unwrap_or(&mut self.weights));
        self.end_step(rate, bias_gradient);
    }

    /// Applies the L2 penalty, and returns the factor on the gradient of the loss.
    pub fn begin_step(&mut self, Rate { weights: rate, .. }: Rate) -> f64 {
        let SgdProblem { momentum, l2, .. } = *self.problem;
        // Momentum multiplies the loss's pull by 1/(1 − μ); the penalty must keep pace.
        let mut decay = 1.0 - rate / (1.0 - momentum) * l2;
        for &(feature, factor) in self.problem.eased.iter().filter(|_| l2 > 0.0) {
            // Give back the part of the common decay that this feature does not owe.
            decay = decay.max(0.01);
            self.weights.scale_feature(feature, (1.0 - factor * factor * (1.0 - decay)) / decay);
        }
        self.scale *= decay;
        if self.scale < 1e-4 {
            self.settle();
            self.weights.scale(std::mem::replace(&mut self.scale, 1.0));
        }
        if self.velocity.is_some() { 1.0 } else { -rate / self.scale }
    }

    /// Logs the moves of momentum and of the L1 penalty, and moves the bias.
    pub fn end_step(&mut self, rate: Rate, bias_gradient: &[f64]) {
        let SgdProblem { momentum, l1, l2, .. } = *self.problem;
        let Rate { weights: rate, bias: bias_rate, .. } = rate;
        let threshold = rate / (1.0 - momentum) * l1;
        if self.defers() {
            self.threshold_sum += threshold / self.scale;
        } else if momentum > 0.0 || threshold > 0.0 {
            self.log.push(Move { drift: 0.0, decay: 1.0, threshold: self.threshold_sum });
            self.threshold_sum += threshold / self.scale;
            for owed in self.log.iter_mut().rev().take_while(|owed| owed.decay > 0.0) {
                owed.drift += owed.decay * rate / self.scale;
                owed.decay = if owed.decay > 1e-16 { owed.decay * momentum } else { 0.0 };
                self.log_work += 1;
            }
        }
        let pull = if self.problem.free_bias { 0.0 } else { bias_rate / (1.0 - momentum) };
        for ((bias, velocity), gradient) in
            self.bias.iter_mut().zip(&mut self.bias_velocity).zip(bias_gradient)
        {
            *bias =
                shrink((1.0 - pull * l2) * *bias - bias_rate * (*velocity + gradient), pull * l1);
            *velocity = momentum * (*velocity + gradient);
        }
    }
}

fn with_bias(mut theta: Vec<f64>, bias: &[f64]) -> Vec<f64> {
    let first = theta.len() - bias.len();
    theta[first..].copy_from_slice(bias);
    theta
}
