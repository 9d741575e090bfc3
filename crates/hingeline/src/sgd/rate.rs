//! The learning rate: how it falls, and how a good one is found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::batch::Batches;
use super::iterate::{Iterate, Position};
use super::problem::SgdProblem;
use crate::{Schedule, threads};

/// The most rows in a trial's batch, and the rows on which its result is judged.
const TRIAL_ROWS: usize = 512;
/// With no end in sight, a found rate starts to fall like 1/√t after this many steps.
const OPEN_ENDED_STEPS: f64 = 100.0;

/// The most that the bias of a found rate starts at.
const BIAS_RATE: f64 = 0.3;

/// The rate at each step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rates {
    pub initial: f64,
    /// `None` is the schedule of a found rate.
    pub schedule: Option<Schedule>,
    /// The steps between which a linear schedule falls to zero, if the end is known.
    pub fall: Option<(usize, usize)>,
}

/// The rates of one step.
#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub weights: f64,
    pub bias: f64,
    /// Makes a hinge's slope allow for the row's own step, which is this much of the whole. A given
    /// rate must not do that, and on dense rows it gains nothing.
    pub own_share: f64,
}

impl Rates {
    pub fn at(&self, step: usize, problem: &SgdProblem) -> Rate {
        let weights = self.of_weights(step, problem);
        let (mut bias, left) = (weights, self.left(step));
        if self.schedule.is_none() {
            // The penalty does not average the bias's noise away, so its rate must end at zero.
            let tail = left.map_or(f64::INFINITY, |left| 4.0 * left * self.initial);
            bias = bias.min(tail / (1.0 + self.pull(step, problem) * problem.forgetting));
            // Every row moves the bias, so the high rate that rare features want would shake it about.
            let calm = BIAS_RATE * (1.0 - problem.momentum) / problem.layout.constant.powi(2);
            bias *= (calm / self.initial).min(1.0);
        }
        Rate { weights, bias, own_share: 0.0 }
    }

    fn left(&self, step: usize) -> Option<f64> {
        self.fall.map(|(first, end)| end.saturating_sub(step) as f64 / (end - first) as f64)
    }

    fn pull(&self, step: usize, problem: &SgdProblem) -> f64 {
        self.initial * step as f64 / (1.0 - problem.momentum)
    }

    fn of_weights(&self, step: usize, problem: &SgdProblem) -> f64 {
        let (t, left, pull) = (step as f64, self.left(step), self.pull(step, problem));
        self.initial
            * match (self.schedule, left) {
                (Some(Schedule::Constant | Schedule::Adaptive), _) => 1.0,
                (Some(Schedule::Linear), _) => left.unwrap_or(1.0),
                (Some(Schedule::InverseTime), _) => 1.0 / (1.0 + pull * (problem.l1 + problem.l2)),
                (Some(Schedule::Power(power)), _) => (t + 1.0).powf(-power),
                // Cooling after a plateau starts from wherever the rate has come to.
                (None, Some(left)) if self.fall.is_some_and(|(first, _)| first > 0) => {
                    left / (1.0 + pull * problem.forgetting)
                }
                // The line suits a weak penalty, and 1/(αt), which weighs all rows alike, a strong one.
                (None, Some(left)) => left.min(1.0 / (1.0 + pull * problem.forgetting)),
                (None, None) => 1.0 / ((1.0 + t / OPEN_ENDED_STEPS).sqrt() + pull * problem.l2),
            }
    }
}

/// Whether a found rate falls so far in these steps, by the penalty alone, that the model is close
/// to a plain mean of them all.
pub(super) fn averages(rate: f64, steps: usize, problem: &SgdProblem) -> bool {
    rate * steps as f64 * problem.forgetting / (1.0 - problem.momentum) > 16.0
}

/// The highest rung worth finding for a run of `steps`.
pub(super) fn ceiling(problem: &SgdProblem, batch_size: usize, steps: usize) -> i32 {
    // Beyond this the penalty sets the rate of all but the first steps, so that trials would tell
    // rungs apart by noise alone.
    let forgotten = (1.0 - problem.momentum) / problem.forgetting * (300.0 / steps as f64).min(1.0);
    // A row's own step should not move its score by many margins.
    let wild = 14.0 * batch_size as f64 * problem.safe_rate() * problem.datafit.margin.max(1.0);
    let rate = if problem.in_turn { forgotten.min(wild) } else { forgotten };
    (2.0 * rate.log10()).floor().min(600.0) as i32
}

/// The rates 1, 3, 10, 30… and their like below 1.
pub(crate) fn rung(index: i32) -> f64 {
    let text = format!("{}e{}", 1 + 2 * index.rem_euclid(2), index.div_euclid(2));
    text.parse().unwrap_or(f64::MIN_POSITIVE)
}

/// Short descents from one start, over the same rows in the same order.
pub(crate) struct Trials<'a> {
    problem: &'a SgdProblem<'a>,
    start: &'a Position,
    schedule: Option<Schedule>,
    order: Vec<u32>,
    batch_size: usize,
    steps: usize,
    /// Rungs above this are not tried.
    pub ceiling: i32,
    /// The objective that each rung reached; infinite if it diverged.
    pub results: BTreeMap<i32, f64>,
}

impl<'a> Trials<'a> {
    pub fn new(
        problem: &'a SgdProblem<'a>,
        start: &'a Position,
        schedule: Option<Schedule>,
        batch_size: usize,
        steps: usize,
    ) -> Self {
        let batch_size = batch_size.min(TRIAL_ROWS);
        let mut order = problem.rows.clone();
        fastrand::Rng::with_seed(problem.seed).shuffle(&mut order);
        Self {
            problem,
            start,
            schedule,
            order,
            batch_size,
            steps,
            ceiling: i32::MAX,
            results: BTreeMap::new(),
        }
    }

    /// How long a trial should be for a run of `steps`: a small share of it, unless steps are cheap.
    pub fn length(problem: &SgdProblem, batch_size: usize, steps: usize) -> usize {
        let step_work =
            batch_size.min(TRIAL_ROWS) * problem.features.entries_per_row() * problem.outputs();
        let cheap = (1_000_000 / step_work / if problem.in_turn { 4 } else { 1 }).clamp(30, 300);
        (steps / 50).min(problem.rows.len() / batch_size).max(cheap).min(steps)
    }

    fn guess(&self) -> i32 {
        // Rows that are taken in turn each have their own step, at their share of the rate.
        let rows = if self.problem.in_turn { self.batch_size as f64 / 3.0 } else { 1.0 };
        let safe = (2.0 * (rows * self.problem.safe_rate()).log10()).round() as i32;
        safe.min(self.ceiling - 2)
    }

    /// The safe guess, if `best` is below it and gained next to nothing. Under an L1 penalty a short
    /// trial's noise can cost more than it learns, so that standing still looks best.
    pub fn at_least_moving(&mut self, best: i32) -> i32 {
        let stands =
            self.start.theta.is_empty() && self.results[&best] > 0.99 * self.problem.loss_at_zero;
        let rung = if stands { best.max(self.guess()) } else { best };
        self.run([rung]);
        rung
    }

    /// Climbs the rungs from a safe guess until the best one has a worse one on each side.
    pub fn best(&mut self) -> i32 {
        let guess = self.guess();
        self.run([guess + 1, guess + 2]);
        let mut best = guess;
        for _ in 0..12 {
            // A tie goes to the lower rate, which is the safer one.
            best = self
                .results
                .iter()
                .min_by(|a, b| a.1.total_cmp(b.1))
                .map_or(guess, |entry| *entry.0);
            match [best - 1, best + 1].map(|rung| self.results.contains_key(&rung)) {
                [false, _] => self.run([best - 1, best - 2]),
                [_, false] => self.run([best + 1, best + 2]),
                _ => break,
            }
        }
        best
    }

    /// The last rung of the level stretch above `best`. A short trial may end before rare features
    /// have been seen twice, and then cannot tell rates apart; a full run wants the highest of them.
    /// `None` if the trials were long enough.
    pub fn top_of_plateau(&mut self, best: i32) -> Option<i32> {
        let (features, rows) = (&self.problem.features, self.steps * self.batch_size);
        if rows >= self.order.len() || rows * features.entries_per_row() > 8 * features.width() {
            return None;
        }
        let ends = |&index: &i32| {
            if !self.results.contains_key(&(index + 1)) {
                self.run([index, index + 1, index + 2]);
            }
            self.results[&(index + 1)] >= 1.05 * self.results[&index]
        };
        Some((best..best + 6).find(ends).unwrap_or(best + 6))
    }

    pub fn run(&mut self, rungs: impl IntoIterator<Item = i32>) {
        let new = rungs.into_iter().filter(|rung| !self.results.contains_key(rung)).collect();
        let result = |index| match index > self.ceiling {
            true => (index, f64::INFINITY),
            false => (index, self.objective(rung(index))),
        };
        self.results.extend(threads::map(new, result));
    }

    /// The objective after a trial, on rows that it has not seen if there are enough.
    pub fn objective(&self, initial: f64) -> f64 {
        let problem = self.problem;
        let rates = Rates { initial, schedule: self.schedule, fall: Some((0, self.steps)) };
        let mut at = Iterate::new(problem, self.start);
        let mut batches = Batches::new(problem, problem.dropout, problem.seed);
        let mut next = self.order.chunks(self.batch_size).skip(1);
        for (step, rows) in self.order.chunks(self.batch_size).cycle().take(self.steps).enumerate()
        {
            if problem.alarm.ringing().is_some()
                || !batches
                    .step(rows, next.next().unwrap_or_default(), rates.at(step, problem), &mut at)
                    .loss
                    .is_finite()
            {
                return f64::INFINITY;
            }
        }
        let judged = &self.order[self.order.len().saturating_sub(TRIAL_ROWS)..];
        let objective = Batches::new(problem, 0.0, 0).loss(judged, &mut at).mean() + at.penalty();
        if objective.is_nan() { f64::INFINITY } else { objective }
    }
}
