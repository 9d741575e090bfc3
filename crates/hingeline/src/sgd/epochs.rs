//! A whole run of SGD or gradient descent on rows in memory.

use super::batch::Batches;
use super::iterate::Position;
use super::problem::SgdProblem;
use super::rate::{Rates, Trials, averages, ceiling, rung};
use super::scratch::Seen;
use super::stepper::{State, Stepper, walk_together};
use super::{Journal, Outcome};
use crate::problem::LossKind;
use crate::{
    Descent, EarlyStopping, Error, Length, Optimizer, Result, Schedule, Settings, Stop, threads,
};

/// How many times the adaptive schedule lowers the rate before it gives up.
const REDUCTIONS: usize = 6;
/// How many lower rates are tried if a found one diverges over the full length.
pub(super) const RETRIES: i32 = 12;

/// A found rate must serve a longer run that a plateau or the clock ends about here.
const LIKELY_EPOCHS: usize = 16;

/// More steppers than this would each take too few steps.
const WALKERS: usize = 4;

/// The size and number of a run's steps.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub batch_size: usize,
    pub steps: usize,
    /// How many of them can be counted on.
    likely_steps: usize,
    /// When the update is left to us, several threads each walk through their own rows, and meet at
    /// their mean now and then (local SGD; Stich, arXiv 1805.09767).
    steppers: usize,
}

impl Steps {
    pub fn new(settings: &Settings, problem: &SgdProblem) -> Self {
        let (descent, rows, entries) =
            (&settings.descent, problem.rows.len(), problem.features.entries_per_row());
        // Sixteen dense rows fill the kernels' tiles. Few rows, or long sparse ones, are better
        // spent on more steps.
        let is_limited = problem.features.x.is_sparse() && !problem.in_turn;
        let most = if is_limited { (2048 / entries).clamp(1, 16) } else { 16 };
        let batch_size = match settings.optimizer {
            Optimizer::Gd => rows,
            _ => descent.batch_size.unwrap_or((rows / 256).clamp(1, most)).min(rows),
        };
        let is_free = settings.optimizer == Optimizer::Sgd
            && (descent.learning_rate, descent.batch_size, descent.average_after)
                == (None, None, None)
            && !matches!(descent.length, Some(Length::Steps(_)));
        let repays = rows >= 4096 && rows * entries > 8 * problem.features.width();
        let steppers =
            if is_free && repays { threads::shares(rows * entries / 32).min(WALKERS) } else { 1 };
        let epoch = rows.div_ceil(batch_size * steppers);
        let steps = match settings.descent.length {
            Some(Length::Steps(steps)) => steps,
            Some(Length::Epochs(epochs)) => epochs.saturating_mul(epoch),
            None => (10 * epoch).max(1000).next_multiple_of(epoch),
        };
        let steps =
            steps.min(settings.max_steps.unwrap_or(usize::MAX).max(1).saturating_mul(epoch));
        let likely_steps = steps.min((LIKELY_EPOCHS * epoch).max(1000));
        Self { batch_size, steps, likely_steps, steppers }
    }

    /// The same steps, for one stepper that may see these rows only once.
    pub fn streamed(self, problem: &SgdProblem) -> Self {
        Self { steppers: 1, likely_steps: problem.rows.len().div_ceil(self.batch_size), ..self }
    }

    /// The rung of a good rate for this sizes.
    pub fn find_rate(
        self,
        problem: &SgdProblem,
        start: &Position,
        schedule: Option<Schedule>,
    ) -> i32 {
        let steps = Trials::length(problem, self.batch_size, self.steps);
        let trials = || Trials::new(problem, start, schedule, self.batch_size, steps);
        if schedule.is_some() {
            return trials().best();
        }
        let ceiling = ceiling(problem, self.batch_size, self.likely_steps);
        // If the run averages, 1/(αt) is the best schedule from any first rate up to the ceiling.
        let is_bounded = problem.datafit.loss != LossKind::SquaredHinge;
        let is_plain = problem.in_turn && is_bounded && start.theta.is_empty();
        if is_plain && averages(rung(ceiling), self.likely_steps, problem) {
            return ceiling;
        }
        let mut trials = trials();
        trials.ceiling = ceiling;
        let best = trials.best();
        let best = if problem.l1 > 0.0 { trials.at_least_moving(best) } else { best };
        // A mean of steppers dilutes each one's steps on rare features, so they go a rung higher.
        // Rows that are taken in turn have found a higher one already.
        let higher = i32::from(self.steppers > 1 && !problem.in_turn);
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
    problem: &SgdProblem,
    start: &Position,
    journal: &mut Journal,
) -> Result<Outcome> {
    let sizes = Steps::new(settings, problem);
    let schedule = settings.descent.schedule_in_force();
    let mut attempt = |initial: f64| {
        journal.restart();
        let rates = Rates { initial, schedule, fall: Some((0, sizes.steps)) };
        run(
            settings,
            problem,
            State::new(start.clone(), rates, sizes.batch_size, problem.seed),
            sizes,
            journal,
        )
    };
    if let Some(rate) = settings.descent.learning_rate {
        return attempt(rate);
    }
    // With L1 alone the rate stays level until a plateau, whereas a trial's falls.
    let is_level =
        problem.l1 > 0.0 && problem.l2 == 0.0 && settings.descent.early_stopping.is_some();
    let found =
        sizes.find_rate(problem, start, schedule) - i32::from(is_level && schedule.is_none());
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
    problem: &SgdProblem,
    state: State,
    Steps { batch_size, mut steps, likely_steps, steppers }: Steps,
    journal: &mut Journal,
) -> Result<Outcome> {
    let (rate, step_rows) = (state.rates.initial, batch_size * steppers);
    let epoch_steps = problem.rows.len().div_ceil(step_rows);
    let adaptive = state.rates.schedule == Some(Schedule::Adaptive);
    let watch = settings
        .descent
        .early_stopping
        .or(adaptive.then(|| EarlyStopping { holdout: None, ..Default::default() }));
    let mut plateau = watch.map(Plateau::new);
    // The steps that cost as much as one pass over the weights, which the penalty and a meeting take.
    let pass = problem.features.width().div_ceil(batch_size * problem.features.entries_per_row());
    let round = match steppers {
        1 => (steps / 200).max(64 / batch_size).max(1),
        // A meeting takes out the steppers' noise, which a mean of all the steps does anyway.
        _ => {
            let passes = if averages(rate, likely_steps, problem) { 4 } else { 2 };
            let least = (passes * pass).max((epoch_steps / 32).clamp(32, 128));
            epoch_steps.div_ceil((epoch_steps / least).max(1))
        }
    };
    let round = round.min(epoch_steps);

    if state.position.theta.is_empty() {
        journal.record(0, problem.loss_at_zero);
    }
    let mut team = threads::map((0..steppers).collect(), |index| {
        Stepper::new(problem, state.for_walker(index))
    });
    let mut order = problem.rows.clone();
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
            if let Some(reason) = problem.alarm.ringing() {
                stop = reason;
                break 'run;
            }
            whole += seen;
            journal.record(team[0].state.steps, seen.mean() + penalty);
        }
        let stepper = &mut team[0];
        let Some(watched) = &mut plateau else { continue };
        let objective = match &problem.held_out[..] {
            [] => whole.mean() + stepper.at.penalty(),
            rows => Batches::new(problem, 0.0, 0).loss(rows, &mut stepper.at).mean(),
        };
        if !watched.reached(objective) {
            continue;
        }
        let (now, rates) = (stepper.state.steps, &mut stepper.state.rates);
        if adaptive && reductions < REDUCTIONS {
            rates.initial /= 5.0;
            reductions += 1;
        } else if settings.descent.early_stopping.is_some() {
            // A found rate first falls to zero, which takes the noise out of the last steps.
            let cooling = match rates.schedule {
                Some(_) => 0,
                None if averages(rate, now, problem) => epochs / 8 + 1,
                None => epochs / 4 + 1,
            };
            steps = steps.min(now + cooling * epoch_steps);
            rates.fall = Some((now, steps));
            (stop, plateau) = (Stop::Plateau, None);
        }
        let rates = *rates;
        team.iter_mut().for_each(|stepper| stepper.state.rates = rates);
    }
    let state = team.into_iter().next().expect("there is always a stepper").finish()?;
    let scaled = if problem.eased.is_empty() { "" } else { " on rescaled columns" };
    let method = match settings.optimizer {
        Optimizer::Gd => format!("gradient descent at rate {rate:?}{scaled}"),
        _ => format!(
            "SGD ({} batches of {batch_size} at rate {rate:?}{scaled})",
            state.steps * steppers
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
