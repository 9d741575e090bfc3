//! A whole run of SGD or gradient descent on rows in memory.

use super::batch::{Batches, Seen};
use super::iterate::Position;
use super::rate::{Rates, Trials, rung};
use super::task::Task;
use super::walker::{State, Walker};
use super::{Journal, Outcome};
use crate::{Descent, EarlyStopping, Error, Length, Optimizer, Result, Schedule, Settings, Stop};

/// How many times the adaptive schedule lowers the rate before it gives up.
const REDUCTIONS: usize = 6;
/// How many lower rates are tried if a found one diverges over the full length.
pub(super) const RETRIES: i32 = 12;

/// The size and number of a run's steps.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub batch_size: usize,
    pub steps: usize,
}

impl Plan {
    pub fn new(settings: &Settings, rows: usize) -> Self {
        // Sixteen rows fill the kernels' tiles, but few rows are better spent on more steps.
        let batch_size = match settings.optimizer {
            Optimizer::Gd => rows,
            _ => settings.descent.batch_size.unwrap_or((rows / 256).clamp(1, 16)).min(rows),
        };
        let epoch = rows.div_ceil(batch_size);
        let steps = match settings.descent.length {
            Some(Length::Steps(steps)) => steps,
            Some(Length::Epochs(epochs)) => epochs.saturating_mul(epoch),
            None => (10 * epoch).max(1000).next_multiple_of(epoch),
        };
        Self {
            batch_size,
            steps: steps.min(settings.max_steps.unwrap_or(usize::MAX).max(1).saturating_mul(epoch)),
        }
    }

    /// The rung of a good rate for this plan.
    pub fn find_rate(self, task: &Task, start: &Position, schedule: Option<Schedule>) -> i32 {
        let steps = Trials::length(task, self.batch_size, self.steps);
        Trials::new(task, start, schedule, self.batch_size, steps).best()
    }
}

impl Descent {
    pub(crate) fn schedule_in_force(&self) -> Option<Schedule> {
        self.schedule.or(self.learning_rate.map(|_| Schedule::Constant))
    }
}

pub(super) fn descend(
    settings: &Settings,
    task: &Task,
    start: &Position,
    journal: &mut Journal,
) -> Result<Outcome> {
    let plan = Plan::new(settings, task.rows.len());
    let schedule = settings.descent.schedule_in_force();
    let mut attempt = |initial: f64| {
        journal.restart();
        let rates = Rates { initial, schedule, fall: Some((0, plan.steps)) };
        run(
            settings,
            task,
            State::new(start.clone(), rates, plan.batch_size, task.seed),
            plan.steps,
            journal,
        )
    };
    if let Some(rate) = settings.descent.learning_rate {
        return attempt(rate);
    }
    let found = plan.find_rate(task, start, schedule);
    for lower in 0..RETRIES {
        match attempt(rung(found - lower)) {
            Err(Error::Diverged { .. }) => {}
            result => return result,
        }
    }
    attempt(rung(found - RETRIES))
}

fn run(
    settings: &Settings,
    task: &Task,
    state: State,
    mut steps: usize,
    journal: &mut Journal,
) -> Result<Outcome> {
    let (batch_size, rate) = (state.batch_size, state.rates.initial);
    let epoch_steps = task.rows.len().div_ceil(batch_size);
    let adaptive = state.rates.schedule == Some(Schedule::Adaptive);
    let watch = settings
        .descent
        .early_stopping
        .or(adaptive.then(|| EarlyStopping { holdout: None, ..Default::default() }));
    let mut plateau = watch.map(Plateau::new);
    let interval = if watch.is_some() { epoch_steps.min(steps / 200) } else { steps / 200 };
    let interval = interval.max(epoch_steps.min(64 / batch_size)).max(1);
    // The penalty costs a pass over the weights, so on wide data it is refreshed less often.
    let penalty_interval =
        8 * task.features.width() / (interval * batch_size * task.features.entries_per_row()) + 1;

    let mut walker = Walker::new(task, state);
    let mut order = task.rows.clone();
    let (mut stop, mut reductions, mut epochs) = (Stop::StepLimit, 0, 0);
    let (mut recent, mut penalty) = (Seen::default(), 0.0);
    'run: while walker.state.steps < steps {
        walker.shuffle(&mut order);
        epochs += 1;
        let mut whole = Seen::default();
        for first in (0..order.len()).step_by(batch_size).take(steps - walker.state.steps) {
            if let Some(reason) = task.interruption() {
                stop = reason;
                break 'run;
            }
            let step = walker.state.steps;
            if step.is_multiple_of(interval * penalty_interval) {
                penalty = walker.at.penalty();
            }
            let seen = walker.step(&order[first..])?;
            whole += seen;
            recent += seen;
            if step.is_multiple_of(interval) {
                journal.record(step + 1, std::mem::take(&mut recent).mean() + penalty);
            }
        }
        let Some(watched) = &mut plateau else { continue };
        let objective = match &task.held_out[..] {
            [] => whole.mean() + walker.at.penalty(),
            rows => Batches::new(task, 0.0, 0).loss(rows, &mut walker.at).mean(),
        };
        if !watched.reached(objective) {
            continue;
        }
        let (now, rates) = (walker.state.steps, &mut walker.state.rates);
        if adaptive && reductions < REDUCTIONS {
            rates.initial /= 5.0;
            reductions += 1;
        } else if settings.descent.early_stopping.is_some() {
            // A found rate first falls to zero, which takes the noise out of the last steps.
            let cooling = if rates.schedule.is_none() { (epochs / 4 + 1) * epoch_steps } else { 0 };
            steps = steps.min(now + cooling);
            rates.fall = Some((now, steps));
            (stop, plateau) = (Stop::Plateau, None);
        }
    }
    let state = walker.finish()?;
    let method = match settings.optimizer {
        Optimizer::Gd => format!("gradient descent at rate {rate:?}"),
        _ => format!("SGD ({} batches of {batch_size} at rate {rate:?})", state.steps),
    };
    Ok(Outcome { theta: state.theta().to_vec(), stop, method, epochs, steps: state.steps })
}

/// Counts the epochs that have failed to improve.
struct Plateau {
    rule: EarlyStopping,
    best: f64,
    failures: usize,
}

impl Plateau {
    fn new(rule: EarlyStopping) -> Self {
        Self { rule, best: f64::INFINITY, failures: 0 }
    }

    fn reached(&mut self, objective: f64) -> bool {
        self.failures = if objective < self.best - self.rule.tol { 0 } else { self.failures + 1 };
        self.best = self.best.min(objective);
        self.failures > 0 && self.failures.is_multiple_of(self.rule.patience)
    }
}
