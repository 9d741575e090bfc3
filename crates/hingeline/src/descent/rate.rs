//! The learning rate: how it falls, and how a good one is found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::batch::Batches;
use super::iterate::{Iterate, Position};
use super::task::Task;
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
    pub fn at(&self, step: usize, task: &Task) -> Rate {
        let weights = self.of_weights(step, task);
        // Every row moves the bias, so the high rate that rare features want would shake it about.
        let calm =
            BIAS_RATE * (1.0 - task.momentum) / (self.initial * task.layout.constant.powi(2));
        Rate {
            weights,
            bias: if self.schedule.is_none() { weights * calm.min(1.0) } else { weights },
            own_share: 0.0,
        }
    }

    fn of_weights(&self, step: usize, task: &Task) -> f64 {
        let t = step as f64;
        let left =
            self.fall.map(|(first, end)| end.saturating_sub(step) as f64 / (end - first) as f64);
        let pull = self.initial * t / (1.0 - task.momentum);
        self.initial
            * match (self.schedule, left) {
                (Some(Schedule::Constant | Schedule::Adaptive), _) => 1.0,
                (Some(Schedule::Linear), _) => left.unwrap_or(1.0),
                (Some(Schedule::InverseTime), _) => 1.0 / (1.0 + pull * (task.l1 + task.l2)),
                (Some(Schedule::Power(power)), _) => (t + 1.0).powf(-power),
                // The line suits a weak penalty, and 1/(αt), which weighs all rows alike, a strong one.
                (None, Some(left)) => left.min(1.0 / (1.0 + pull * task.forgetting)),
                (None, None) => 1.0 / ((1.0 + t / OPEN_ENDED_STEPS).sqrt() + pull * task.l2),
            }
    }
}

/// The rates 1, 3, 10, 30… and their like below 1.
pub(crate) fn rung(index: i32) -> f64 {
    let text = format!("{}e{}", 1 + 2 * index.rem_euclid(2), index.div_euclid(2));
    text.parse().unwrap_or(f64::MIN_POSITIVE)
}

/// Short descents from one start, over the same rows in the same order.
pub(crate) struct Trials<'a> {
    task: &'a Task<'a>,
    start: &'a Position,
    schedule: Option<Schedule>,
    order: Vec<u32>,
    batch_size: usize,
    steps: usize,
    /// The objective that each rung reached; infinite if it diverged.
    pub results: BTreeMap<i32, f64>,
}

impl<'a> Trials<'a> {
    pub fn new(
        task: &'a Task<'a>,
        start: &'a Position,
        schedule: Option<Schedule>,
        batch_size: usize,
        steps: usize,
    ) -> Self {
        let batch_size = batch_size.min(TRIAL_ROWS);
        let mut order = task.rows.clone();
        fastrand::Rng::with_seed(task.seed).shuffle(&mut order);
        Self { task, start, schedule, order, batch_size, steps, results: BTreeMap::new() }
    }

    /// How long a trial should be for a run of `steps`: a small share of it, unless steps are cheap.
    pub fn length(task: &Task, batch_size: usize, steps: usize) -> usize {
        let step_work =
            batch_size.min(TRIAL_ROWS) * task.features.entries_per_row() * task.outputs();
        let cheap = (1_000_000 / step_work).clamp(30, 300);
        (steps / 50).min(task.rows.len() / batch_size).max(cheap).min(steps)
    }

    /// Climbs the rungs from a safe guess until the best one has a worse one on each side.
    pub fn best(&mut self) -> i32 {
        let guess = (2.0 * self.task.safe_rate().log10()).round() as i32;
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
    /// A mean of several walkers dilutes each one's steps on such features, so they go a rung higher.
    pub fn top_of_plateau(&mut self, best: i32, walkers: usize) -> i32 {
        let (features, rows) = (&self.task.features, self.steps * self.batch_size);
        if rows >= self.order.len() || rows * features.entries_per_row() > 8 * features.width() {
            return best;
        }
        let ends = |&index: &i32| {
            if !self.results.contains_key(&(index + 1)) {
                self.run([index, index + 1, index + 2]);
            }
            self.results[&(index + 1)] >= 1.05 * self.results[&index]
        };
        (best..best + 6).find(ends).unwrap_or(best + 6) + i32::from(walkers > 1)
    }

    pub fn run(&mut self, rungs: impl IntoIterator<Item = i32>) {
        let new = rungs.into_iter().filter(|rung| !self.results.contains_key(rung)).collect();
        self.results.extend(threads::map(new, |index| (index, self.objective(rung(index)))));
    }

    /// The objective after a trial, on rows that it has not seen if there are enough.
    pub fn objective(&self, initial: f64) -> f64 {
        let task = self.task;
        let rates = Rates { initial, schedule: self.schedule, fall: Some((0, self.steps)) };
        let mut at = Iterate::new(task, self.start);
        let mut batches = Batches::new(task, task.dropout, task.seed);
        let mut next = self.order.chunks(self.batch_size).skip(1);
        for (step, rows) in self.order.chunks(self.batch_size).cycle().take(self.steps).enumerate()
        {
            if task.alarm.ringing().is_some()
                || !batches
                    .step(rows, next.next().unwrap_or_default(), rates.at(step, task), &mut at)
                    .loss
                    .is_finite()
            {
                return f64::INFINITY;
            }
        }
        let judged = &self.order[self.order.len().saturating_sub(TRIAL_ROWS)..];
        let objective = Batches::new(task, 0.0, 0).loss(judged, &mut at).mean() + at.penalty();
        if objective.is_nan() { f64::INFINITY } else { objective }
    }
}
