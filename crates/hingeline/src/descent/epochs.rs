//! A whole run of SGD or gradient descent on rows in memory.

use super::batch::Batches;
use super::iterate::Position;
use super::rate::{Rates, Trials, averages, ceiling, rung};
use super::scratch::Seen;
use super::task::Task;
use super::walker::{State, Walker, walk_together};
use super::{Journal, Outcome};
use crate::objective::LossKind;
use crate::{
    Descent, EarlyStopping, Error, Length, Optimizer, Result, Schedule, Settings, Stop, threads,
};

/// How many times the adaptive schedule lowers the rate before it gives up.
const REDUCTIONS: usize = 6;
/// How many lower rates are tried if a found one diverges over the full length.
pub(super) const RETRIES: i32 = 12;

/// A found rate must serve a longer run that a plateau or the clock ends about here.
const LIKELY_EPOCHS: usize = 16;

/// More walkers than this would each take too few steps.
const WALKERS: usize = 4;

/// The size and number of a run's steps.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub batch_size: usize,
    pub steps: usize,
    /// How many of them can be counted on.
    likely_steps: usize,
    /// When the update is left to us, several threads each walk through their own rows, and meet at
    /// their mean now and then (local SGD; Stich, arXiv 1805.09767).
    walkers: usize,
}

impl Plan {
    pub fn new(settings: &Settings, task: &Task) -> Self {
        let (descent, rows, entries) =
            (&settings.descent, task.rows.len(), task.features.entries_per_row());
        // Sixteen dense rows fill the kernels' tiles. Few rows, or long sparse ones, are better
        // spent on more steps.
        let is_limited = task.features.x.is_sparse() && !task.in_turn;
        let most = if is_limited { (2048 / entries).clamp(1, 16) } else { 16 };
        let batch_size = match settings.optimizer {
            Optimizer::Gd => rows,
            _ => descent.batch_size.unwrap_or((rows / 256).clamp(1, most)).min(rows),
        };
        let is_free = settings.optimizer == Optimizer::Sgd
            && (descent.learning_rate, descent.batch_size, descent.average_after)
                == (None, None, None)
            && !matches!(descent.length, Some(Length::Steps(_)));
        let repays = rows >= 4096 && rows * entries > 8 * task.features.width();
        let walkers =
            if is_free && repays { threads::shares(rows * entries / 32).min(WALKERS) } else { 1 };
        let epoch = rows.div_ceil(batch_size * walkers);
        let steps = match settings.descent.length {
            Some(Length::Steps(steps)) => steps,
            Some(Length::Epochs(epochs)) => epochs.saturating_mul(epoch),
            None => (10 * epoch).max(1000).next_multiple_of(epoch),
        };
        let steps =
            steps.min(settings.max_steps.unwrap_or(usize::MAX).max(1).saturating_mul(epoch));
        let likely_steps = steps.min((LIKELY_EPOCHS * epoch).max(1000));
        Self { batch_size, steps, likely_steps, walkers }
    }

    /// The same steps, for one walker that may see these rows only once.
    pub fn streamed(self, task: &Task) -> Self {
        Self { walkers: 1, likely_steps: task.rows.len().div_ceil(self.batch_size), ..self }
    }

    /// The rung of a good rate for this plan.
    pub fn find_rate(self, task: &Task, start: &Position, schedule: Option<Schedule>) -> i32 {
        let steps = Trials::length(task, self.batch_size, self.steps);
        let trials = || Trials::new(task, start, schedule, self.batch_size, steps);
        if schedule.is_some() {
            return trials().best();
        }
        let ceiling = ceiling(task, self.batch_size, self.likely_steps);
        // If the run averages, 1/(αt) is the best schedule from any first rate up to the ceiling.
        let is_bounded = task.rule.loss != LossKind::SquaredHinge;
        let is_plain = task.in_turn && is_bounded && start.theta.is_empty();
        if is_plain && averages(rung(ceiling), self.likely_steps, task) {
            return ceiling;
        }
        let mut trials = trials();
        trials.ceiling = ceiling;
        let best = trials.best();
        let best = if task.l1 > 0.0 { trials.at_least_moving(best) } else { best };
        // A mean of walkers dilutes each one's steps on rare features, so they go a rung higher.
        // Rows that are taken in turn have found a higher one already.
        let higher = i32::from(self.walkers > 1 && !task.in_turn);
        trials.top_of_plateau(best).map_or(best, |top| ceiling.min(top + higher))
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
    let plan = Plan::new(settings, task);
    let schedule = settings.descent.schedule_in_force();
    let mut attempt = |initial: f64| {
        journal.restart();
        let rates = Rates { initial, schedule, fall: Some((0, plan.steps)) };
        run(
            settings,
            task,
            State::new(start.clone(), rates, plan.batch_size, task.seed),
            plan,
            journal,
        )
    };
    if let Some(rate) = settings.descent.learning_rate {
        return attempt(rate);
    }
    // With L1 alone the rate stays level until a plateau, whereas a trial's falls.
    let is_level = task.l1 > 0.0 && task.l2 == 0.0 && settings.descent.early_stopping.is_some();
    let found = plan.find_rate(task, start, schedule) - i32::from(is_level && schedule.is_none());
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
    Plan { batch_size, mut steps, likely_steps, walkers }: Plan,
    journal: &mut Journal,
) -> Result<Outcome> {
    let (rate, step_rows) = (state.rates.initial, batch_size * walkers);
    let epoch_steps = task.rows.len().div_ceil(step_rows);
    let adaptive = state.rates.schedule == Some(Schedule::Adaptive);
    let watch = settings
        .descent
        .early_stopping
        .or(adaptive.then(|| EarlyStopping { holdout: None, ..Default::default() }));
    let mut plateau = watch.map(Plateau::new);
    // The steps that cost as much as one pass over the weights, which the penalty and a meeting take.
    let pass = task.features.width().div_ceil(batch_size * task.features.entries_per_row());
    let round = match walkers {
        1 => (steps / 200).max(64 / batch_size).max(1),
        // A meeting takes out the walkers' noise, which a mean of all the steps does anyway.
        _ => {
            let passes = if averages(rate, likely_steps, task) { 4 } else { 2 };
            let least = (passes * pass).max((epoch_steps / 32).clamp(32, 128));
            epoch_steps.div_ceil((epoch_steps / least).max(1))
        }
    };
    let round = round.min(epoch_steps);

    if state.position.theta.is_empty() {
        journal.record(0, task.loss_at_zero);
    }
    let mut team =
        threads::map((0..walkers).collect(), |index| Walker::new(task, state.for_walker(index)));
    let mut order = task.rows.clone();
    let (mut stop, mut reductions, mut epochs) = (Stop::StepLimit, 0, 0);
    let (mut penalty, mut penalty_due) = (0.0, usize::from(state.position.theta.is_empty()));
    'run: while team[0].state.steps < steps {
        team[0].shuffle(&mut order);
        epochs += 1;
        let mut whole = Seen::default();
        let wanted = (steps - team[0].state.steps).saturating_mul(step_rows).min(order.len());
        for rows in order[..wanted].chunks(round * step_rows) {
            if team[0].state.steps >= penalty_due {
                (penalty, penalty_due) = (team[0].at.penalty(), team[0].state.steps + 4 * pass - 3);
            }
            let seen = walk_together(&mut team, rows)?;
            if let Some(reason) = task.alarm.ringing() {
                stop = reason;
                break 'run;
            }
            whole += seen;
            journal.record(team[0].state.steps, seen.mean() + penalty);
        }
        let walker = &mut team[0];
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
            let cooling = match rates.schedule {
                Some(_) => 0,
                None if averages(rate, now, task) => epochs / 8 + 1,
                None => epochs / 4 + 1,
            };
            steps = steps.min(now + cooling * epoch_steps);
            rates.fall = Some((now, steps));
            (stop, plateau) = (Stop::Plateau, None);
        }
        let rates = *rates;
        team.iter_mut().for_each(|walker| walker.state.rates = rates);
    }
    let state = team.into_iter().next().expect("there is always a walker").finish()?;
    let scaled = if task.eased.is_empty() { "" } else { " on rescaled columns" };
    let method = match settings.optimizer {
        Optimizer::Gd => format!("gradient descent at rate {rate:?}{scaled}"),
        _ => format!(
            "SGD ({} batches of {batch_size} at rate {rate:?}{scaled})",
            state.steps * walkers
        ),
    };
    Ok(Outcome { steps: state.steps, theta: state.into_theta(), stop, method, epochs })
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
