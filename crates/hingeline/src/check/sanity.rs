//! The usual checks of a loss and its gradient, on the code that gradient descent runs.

use serde::{Deserialize, Serialize};

use super::gradient::{GradientCheck, check_along};
use crate::linalg::{Precision, vector};
use crate::sgd::{Batches, Iterate, Position, SgdProblem, Steps, Trials, rung};
use crate::threads::with_threads_for;
use crate::{ClassWeight, Data, Loss, Multiclass, Result, Schedule, Settings, Strength};

/// The rows behind the gradient check. Few rows have few kinks.
const ROWS: usize = 64;
/// The weights that are checked, besides a few biases.
const WEIGHTS: usize = 20;

/// The mean loss of a model that knows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartCheck {
    /// Whether the two agree.
    pub passed: bool,
    /// The mean loss at W = 0, without class weights.
    pub loss: f64,
    /// What it must be: k − 1 for the multiclass hinge, ln k for softmax, and so on.
    pub expected: f64,
}

/// The objective of one random model under a growing penalty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PenaltyCheck {
    /// Whether it rises each time.
    pub passed: bool,
    /// With no penalty, with some, and with ten times as much.
    pub objectives: [f64; 3],
}

/// A short descent at one rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateTrial {
    /// The learning rate.
    pub rate: f64,
    /// The mean loss plus the penalty at its end, unless it diverged.
    pub objective: Option<f64>,
}

/// Short descents at rising rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateSweep {
    /// The rate that did best.
    pub suggested: f64,
    /// The steps in each trial.
    pub steps: usize,
    /// The rows in each step of a full run.
    pub batch_size: usize,
    /// The trials, by rising rate.
    pub trials: Vec<RateTrial>,
}

/// The result of [`Settings::check`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    /// Whether all three checks passed.
    pub passed: bool,
    /// The gradient of the objective at a random model. Indices count the weights, then the biases.
    pub gradient: GradientCheck,
    /// The starting loss.
    pub start: StartCheck,
    /// The effect of the penalty.
    pub penalty: PenaltyCheck,
    /// The search for a learning rate.
    pub rates: RateSweep,
}

impl Settings {
    /// Checks the loss, its gradient and the penalty on `data`, and suggests a learning rate.
    pub fn check(&self, data: &Data<'_>) -> Result<Checks> {
        data.x.check_entries(data.rows(), crate::limits::MAGNITUDE)?;
        with_threads_for(data.x.stored(), self.threads, || {
            // The rate is for the plain update.
            let mut problem = SgdProblem { in_turn: false, ..SgdProblem::whole(self, data)? };
            let rates = sweep(self, &problem);
            let mut random = fastrand::Rng::with_seed(self.seed);
            problem.rows = random.choose_multiple(problem.rows.iter().copied(), ROWS);
            problem.precision = Precision::Double;
            let point = problem.random_position(self.margin, &mut random);
            let gradient = gradient(&problem, &point, &mut random)?;
            let penalty = penalty(self, problem, &point)?;
            let start = start(self, data)?;
            let passed = gradient.passed && start.passed && penalty.passed;
            Ok(Checks { passed, gradient, start, penalty, rates })
        })?
    }
}

fn objective(problem: &SgdProblem, position: &Position) -> f64 {
    let mut at = Iterate::new(problem, position);
    Batches::new(problem, 0.0, 0).loss(&problem.rows, &mut at).loss / problem.rows.len() as f64
        + at.penalty()
}

fn gradient(
    problem: &SgdProblem,
    point: &Position,
    random: &mut fastrand::Rng,
) -> Result<GradientCheck> {
    let (k, theta) = (problem.outputs(), &point.theta);
    let first_bias = theta.len() - k;
    let (_, weights, bias) =
        Batches::new(problem, 0.0, 0).gradient(&problem.rows, &mut Iterate::new(problem, point));
    let mut slopes = weights.to_theta();
    slopes[first_bias..].copy_from_slice(&bias);
    // Where the loss has no slope, as on a feature that these rows lack, there is little to check.
    let mut indices =
        random.choose_multiple((0..first_bias).filter(|&at| slopes[at] != 0.0), WEIGHTS);
    indices.extend((first_bias..theta.len()).take(3));
    let penalised = if problem.free_bias { first_bias } else { theta.len() };
    vector::update(&mut slopes[..penalised], theta, |slope, w| {
        slope + problem.l1 * w.signum() + problem.l2 * w
    });

    // In units of the typical weight, one step size suits data of any scale.
    let unit = (vector::dot(theta, theta) / theta.len() as f64).sqrt();
    let times =
        |values: &[f64], factor: f64| values.iter().map(|value| value * factor).collect::<Vec<_>>();
    let function = |units: &[f64]| {
        objective(problem, &Position { theta: times(units, unit), velocity: Vec::new() })
    };
    let mut check =
        check_along(function, &times(&slopes, unit), &times(theta, 1.0 / unit), &indices)?;
    for comparison in &mut check.comparisons {
        comparison.analytic /= unit;
        comparison.numerical /= unit;
    }
    Ok(check)
}

fn penalty(settings: &Settings, mut problem: SgdProblem, point: &Position) -> Result<PenaltyCheck> {
    let mut under = |alpha: f64| -> Result<(f64, f64)> {
        let settings = settings.to_builder().strength(Strength::Alpha(alpha)).build()?;
        problem.normalise(&settings, problem.total_weight, 1.0 / problem.datafit.c);
        Ok((objective(&problem, point), Iterate::new(&problem, point).penalty()))
    };
    // Enough penalty to show beside the loss, whatever the scale of the weights.
    let none = under(0.0)?.0;
    let some = (0.1 * none.max(1e-3) / under(1.0)?.1).clamp(1e-29, 1e29);
    let objectives = [none, under(some)?.0, under(10.0 * some)?.0];
    Ok(PenaltyCheck { passed: objectives.is_sorted_by(|a, b| a < b), objectives })
}

fn start(settings: &Settings, data: &Data<'_>) -> Result<StartCheck> {
    let plain =
        settings.to_builder().class_weight(ClassWeight::Uniform).standardize(false).build()?;
    let problem = SgdProblem::whole(&plain, data)?;
    let loss = Batches::new(&problem, 0.0, 0)
        .loss(&problem.rows, &mut Iterate::new(&problem, &Position::default()))
        .mean();
    let k = problem.outputs() as f64;
    let one_term = match settings.loss {
        Loss::Hinge => settings.margin,
        Loss::SquaredHinge => settings.margin.powi(2),
        Loss::Softmax => 2f64.ln(),
    };
    let expected = match (settings.multiclass, settings.loss) {
        _ if k == 1.0 => one_term,
        (Multiclass::OneVsRest, _) => k * one_term,
        (Multiclass::CrammerSinger, _) => one_term,
        (Multiclass::Joint, Loss::Softmax) => k.ln(),
        (Multiclass::Joint, _) => (k - 1.0) * one_term,
    };
    Ok(StartCheck { passed: (loss - expected).abs() <= 1e-9 * expected, loss, expected })
}

fn sweep(settings: &Settings, problem: &SgdProblem) -> RateSweep {
    let (Steps { batch_size, steps, .. }, zero) =
        (Steps::new(settings, problem), Position::default());
    let steps = (4 * Trials::length(problem, batch_size, steps)).min(steps);
    // The suggestion is for passing as the learning rate, which stays constant unless told otherwise.
    let schedule = settings.descent.schedule.or(Some(Schedule::Constant));
    let mut trials = Trials::new(problem, &zero, schedule, batch_size, steps);
    let near = trials.best();
    trials.run(near - 4..=near + 4);
    let suggested = rung(trials.best());
    let trial = |(&index, &objective): (&i32, &f64)| RateTrial {
        rate: rung(index),
        objective: (objective <= 100.0 * problem.loss_at_zero).then_some(objective),
    };
    RateSweep { suggested, steps, batch_size, trials: trials.results.iter().map(trial).collect() }
}
