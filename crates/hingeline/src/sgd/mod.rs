//! Gradient descent and random search, on the exact solvers' losses and kernels.
//!
//! A step is W ← W − η · gradient of (mean batch loss + penalty / (C·N)). The L1 part is applied
//! last and stops a weight at zero, where it has no gradient.

mod batch;
mod epochs;
mod iterate;
mod layout;
mod opening;
mod options;
mod problem;
mod random;
mod rate;
mod scaling;
mod scratch;
mod stepper;
mod trainer;

use std::time::Instant;

pub(crate) use batch::Batches;
pub(crate) use epochs::Steps;
pub(crate) use iterate::{Iterate, Position};
pub use options::{Descent, EarlyStopping, Length, Optimizer, Schedule};
pub(crate) use problem::SgdProblem;
pub(crate) use rate::{Trials, rung};
pub use trainer::Trainer;

use crate::control::Monitor;
use crate::threads::with_threads_for;
use crate::{Control, Data, Error, Fit, Progress, Result, Settings, Stop};

/// The history is thinned whenever it grows to this length.
const LONGEST_HISTORY: usize = 1000;

/// Where a run ended.
struct Outcome {
    theta: Vec<f64>,
    stop: Stop,
    method: String,
    epochs: usize,
    steps: usize,
}

/// The course of a run, for the observer and the history.
struct Journal<'a> {
    began: Instant,
    /// Turns the mean form of the objective into the summed one.
    scale: f64,
    observer: Option<&'a (dyn Fn(&Progress) + Sync)>,
    history: Vec<Progress>,
    recorded: usize,
    stride: usize,
}

impl Journal<'_> {
    fn restart(&mut self) {
        (self.history, self.recorded, self.stride) = (Vec::new(), 0, 1);
    }

    fn record(&mut self, step: usize, mean_objective: f64) {
        let (seconds, objective) =
            (self.began.elapsed().as_secs_f64(), self.scale * mean_objective);
        let progress = Progress { step, seconds, objective, gap: 1.0 };
        self.observer.inspect(|observer| observer(&progress));
        self.history.extend(self.recorded.is_multiple_of(self.stride).then_some(progress));
        self.recorded += 1;
        if self.history.len() == LONGEST_HISTORY {
            self.history = self.history.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
    }
}

/// The factor from the mean form of the objective to the certificate's.
fn summed_scale(settings: &Settings, problem: &SgdProblem) -> f64 {
    let c = settings.c_for(problem.total_weight);
    problem.total_weight * if c.is_finite() { c } else { 1.0 }
}

pub(crate) fn fit(settings: &Settings, data: &Data<'_>, control: Control<'_>) -> Result<Fit> {
    let (began, alarm) = (Instant::now(), Monitor::new(settings, control).alarm);
    with_threads_for(data.x.stored(), settings.threads, || {
        let mut problem = SgdProblem { alarm, ..SgdProblem::whole(settings, data)? };
        problem.ease(settings, data)?;
        let start = control
            .warm_start
            .map(|fit| problem.layout.position(&fit.model))
            .transpose()?
            .unwrap_or_default();
        let scale = summed_scale(settings, &problem);
        let mut journal = Journal {
            began,
            scale,
            observer: control.observer,
            history: Vec::new(),
            recorded: 0,
            stride: 1,
        };
        let outcome = match settings.optimizer {
            Optimizer::RandomSearch => random::search(settings, &problem, &mut journal)?,
            _ => epochs::descend(settings, &problem, &start, &mut journal)?,
        };
        let model = problem.layout.model(outcome.theta)?;
        let proof = settings.certify(data, &model)?;
        let mut stop = if proof.stop == Stop::Certified { Stop::Certified } else { outcome.stop };

        let judged = matches!(stop, Stop::StepLimit | Stop::Plateau)
            && settings.optimizer != Optimizer::RandomSearch;
        if let Some(rate) =
            settings.descent.learning_rate.filter(|_| judged && start.theta.is_empty())
        {
            let share_of_start = proof.objective / (scale * problem.loss_at_zero);
            if share_of_start > 2.0 {
                return Err(Error::Diverged { step: outcome.steps, rate });
            }
            // Rows with nothing to learn give a flat run at any rate, so ask what a good one is.
            let sizes = Steps::new(settings, &problem);
            if share_of_start > 0.98
                && rung(sizes.find_rate(&problem, &start, settings.descent.schedule_in_force()))
                    > 10.0 * rate
            {
                stop = Stop::Flat;
            }
        }
        let seconds = began.elapsed().as_secs_f64();
        let certificate = proof.after_run(outcome.method, stop, outcome.epochs, seconds);
        Ok(Fit { model, certificate, history: journal.history, multipliers: None })
    })?
}
