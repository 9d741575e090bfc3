//! Random search: the baseline that uses no gradient.

use super::batch::Batches;
use super::iterate::{Iterate, Position};
use super::problem::SgdProblem;
use super::{Journal, Outcome};
use crate::{Length, Result, Settings, Stop};

impl SgdProblem<'_> {
    /// Random parameters under which a typical score is about `size`.
    pub(crate) fn random_position(&self, size: f64, random: &mut fastrand::Rng) -> Position {
        let reach = size * (3.0 / self.mean_square.max(f64::MIN_POSITIVE)).sqrt();
        let draws =
            (0..self.features.width() * self.outputs()).map(|_| reach * (2.0 * random.f64() - 1.0));
        Position { theta: draws.collect(), velocity: Vec::new() }
    }
}

pub(super) fn search(
    settings: &Settings,
    problem: &SgdProblem,
    journal: &mut Journal,
) -> Result<Outcome> {
    let (Length::Steps(draws) | Length::Epochs(draws)) =
        settings.descent.length.unwrap_or(Length::Steps(1000));
    let mut batches = Batches::new(problem, 0.0, problem.seed);
    let mut best = (f64::INFINITY, Vec::new());
    let (mut stop, mut steps) = (Stop::StepLimit, 0);
    while steps < draws.min(settings.max_steps.unwrap_or(usize::MAX)) {
        if let Some(reason) = problem.alarm.ringing() {
            stop = reason;
            break;
        }
        let position = problem.random_position(0.5 * settings.margin, &mut batches.random);
        let mut at = Iterate::new(problem, &position);
        let objective = batches.loss(&problem.rows, &mut at).mean() + at.penalty();
        if !objective.is_finite() {
            problem.check_rows(&problem.rows)?;
        }
        if objective < best.0 {
            best = (objective, position.theta);
        }
        steps += 1;
        journal.record(steps, best.0);
    }
    Ok(Outcome { theta: best.1, stop, method: "random search".to_owned(), epochs: steps, steps })
}
