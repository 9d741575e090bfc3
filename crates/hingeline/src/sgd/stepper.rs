//! Step after step: the state that outlasts a batch, an epoch or a chunk of a stream.

use serde::{Deserialize, Serialize};

use super::batch::Batches;
use super::iterate::{Iterate, Position};
use super::problem::SgdProblem;
use super::rate::Rates;
use super::scratch::Seen;
use crate::linalg::vector;
use crate::{Error, Result, threads};

/// A run has diverged when its recent loss is this many times the loss that it began with.
const DIVERGED: f64 = 100.0;
/// How many rows count as recent.
const RECENT_ROWS: f64 = 64.0;
/// No stream is longer, and counts up to this can be added without overflow.
pub(super) const MOST_ROWS: usize = usize::MAX / 4;

/// All that a descent carries from one set of rows to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub position: Position,
    pub rates: Rates,
    pub batch_size: usize,
    pub steps: usize,
    pub rows_seen: usize,
    /// The mean of θ over the last `averaged` steps.
    average: Vec<f64>,
    averaged: usize,
    seed: u64,
}

impl State {
    pub fn new(position: Position, rates: Rates, batch_size: usize, seed: u64) -> Self {
        Self {
            position,
            rates,
            batch_size,
            steps: 0,
            rows_seen: 0,
            average: Vec::new(),
            averaged: 0,
            seed,
        }
    }

    /// Goes on from other parameters, which the mean so far says nothing about.
    pub fn move_to(&mut self, position: Position) {
        (self.position, self.average, self.averaged) = (position, Vec::new(), 0);
    }

    /// Whether a descent on this many parameters could have come to this state.
    pub fn is_possible(&self, parameters: usize) -> bool {
        let Rates { initial, fall, .. } = self.rates;
        let counts = [self.steps, self.rows_seen, self.averaged];
        self.position.is_possible(parameters)
            && self.average.len() == if self.averaged > 0 { parameters } else { 0 }
            && counts.iter().all(|&count| count <= MOST_ROWS)
            && self.batch_size > 0
            && (initial > 0.0 && initial.is_finite())
            && fall.is_none_or(|(first, end)| first < end)
    }

    /// A copy with random choices of its own.
    pub fn for_walker(&self, index: usize) -> Self {
        Self { seed: self.seed.wrapping_add(index as u64), ..self.clone() }
    }

    /// The parameters to hand out.
    pub fn theta(&self) -> &[f64] {
        if self.averaged > 0 { &self.average } else { &self.position.theta }
    }

    pub fn into_theta(self) -> Vec<f64> {
        if self.averaged > 0 { self.average } else { self.position.theta }
    }
}

/// A [`State`] at work on one problem.
pub(crate) struct Stepper<'a> {
    problem: &'a SgdProblem<'a>,
    pub state: State,
    pub at: Iterate<'a>,
    batches: Batches<'a>,
    first_loss: Option<f64>,
    recent_loss: f64,
    /// The steps that the average has yet to take in.
    unaveraged: usize,
    /// How many steppers its steps are averaged among.
    team: usize,
}

impl<'a> Stepper<'a> {
    pub fn new(problem: &'a SgdProblem<'a>, mut state: State) -> Self {
        let at = Iterate::new(problem, &std::mem::take(&mut state.position));
        let batches = Batches::new(problem, problem.dropout, state.seed);
        Self {
            problem,
            state,
            at,
            batches,
            first_loss: None,
            recent_loss: 0.0,
            unaveraged: 0,
            team: 1,
        }
    }

    /// Puts `order` in the order of the next epoch.
    pub fn shuffle(&mut self, order: &mut [u32]) {
        if self.problem.shuffle && self.state.batch_size < order.len() {
            self.batches.random.shuffle(order);
        }
    }

    /// Steps through `rows`, unless it is interrupted.
    pub fn walk(&mut self, rows: &[u32]) -> Result<Seen> {
        let (problem, mut seen) = (self.problem, Seen::default());
        for first in (0..rows.len())
            .step_by(self.state.batch_size)
            .take_while(|_| problem.alarm.ringing().is_none())
        {
            seen += self.step(&rows[first..])?;
        }
        Ok(seen)
    }

    /// One step on the first batch of `rows`; the rest will come next.
    fn step(&mut self, rows: &[u32]) -> Result<Seen> {
        let problem = self.problem;
        let (batch, later) = rows.split_at(self.state.batch_size.min(rows.len()));
        let mut rate = self.state.rates.at(self.state.steps, problem);
        if self.state.rates.schedule.is_none() && problem.features.x.is_sparse() {
            rate.own_share = 1.0 / self.team as f64;
        }
        if (self.state.rates.schedule, self.state.rates.fall) == (None, None) {
            // The rate was found for whole batches, and a stream's chunks may be far smaller.
            let share = batch.len() as f64 / self.state.batch_size as f64;
            (rate.weights, rate.bias) = (share * rate.weights, share * rate.bias);
        }
        let seen = self.batches.step(batch, later, rate, &mut self.at);
        self.state.steps += 1;
        self.state.rows_seen += batch.len();

        let first_loss = *self.first_loss.get_or_insert(seen.mean().max(problem.loss_at_zero));
        self.recent_loss +=
            (seen.mean() - self.recent_loss) * (batch.len() as f64 / RECENT_ROWS).min(1.0);
        if !self.recent_loss.is_finite() || self.recent_loss > DIVERGED * first_loss {
            problem.check_rows(batch)?;
            return Err(self.diverged());
        }
        if problem.average_after.is_some_and(|rows| self.state.rows_seen > rows) {
            self.unaveraged += 1;
            // On wide, sparse data one model stands for the several steps that repay reading it.
            if self.unaveraged * batch.len() * problem.features.entries_per_row()
                >= problem.features.width()
            {
                self.average();
            }
        }
        Ok(seen)
    }

    fn diverged(&self) -> Error {
        Error::Diverged { step: self.state.steps, rate: self.state.rates.initial }
    }

    fn average(&mut self) {
        let (theta, state) = (self.at.theta(), &mut self.state);
        state.averaged += self.unaveraged;
        let share = std::mem::take(&mut self.unaveraged) as f64 / state.averaged as f64;
        state.average.resize(theta.len(), 0.0);
        vector::update(&mut state.average, &theta, |mean, value| mean + share * (value - mean));
    }

    pub fn finish(mut self) -> Result<State> {
        if self.unaveraged > 0 {
            self.average();
        }
        self.state.position = self.at.position();
        self.state.seed = self.batches.random.u64(..);
        let finite = vector::all_finite(&self.state.position.theta);
        if finite { Ok(self.state) } else { Err(self.diverged()) }
    }
}

/// Gives each stepper its share of `rows`, and then moves them all to their mean.
pub(crate) fn walk_together(steppers: &mut [Stepper], rows: &[u32]) -> Result<Seen> {
    let (shares, count) = (rows.chunks(rows.len().div_ceil(steppers.len())), steppers.len());
    steppers.iter_mut().for_each(|stepper| stepper.team = count);
    let mut seen = Seen::default();
    for result in threads::map(steppers.iter_mut().zip(shares).collect(), |(stepper, rows)| {
        stepper.walk(rows)
    }) {
        seen += result?;
    }
    let steps = steppers[0].state.steps;
    steppers.iter_mut().for_each(|stepper| stepper.state.steps = steps);
    Iterate::meet(steppers.iter_mut().map(|stepper| &mut stepper.at).collect());
    Ok(seen)
}
