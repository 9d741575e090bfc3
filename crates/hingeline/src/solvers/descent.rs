//! The loop of the primal solvers: take the gradient, check the gap, find a direction, and search
//! along it. It runs on any backend.

use super::Directions;
use super::augmented_lagrangian::{Rounds, first_sigma};
use super::budget::{Budget, Trend};
use super::lbfgs::Lbfgs;
use super::line_search::Line;
use super::newton_cg::NewtonCg;
use super::prox_newton::ProxNewton;
use crate::backend::{Backend, Request, Sums};
use crate::certificate::{Exit, Outcome, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::{Precision, vector};
use crate::precond::{Point, product_precision};
use crate::problem::{Milestone, Problem, Shape, Start, Totals};
use crate::{Error, Method, Result};

/// Products in f32 serve while the stiffness is under this many times `tol`.
const F32_STIFFNESS: f64 = 1e10;
/// Steps with no clear fall in the gap, after which f32 is blamed.
const F32_PATIENCE: usize = 50;
/// After this many, independent scores are taken to be holding each other up.
const SHARED_PATIENCE: usize = 100;
/// Rows are near their last places once the loss's share of the gap is under this share of P.
const SETTLED: f64 = 0.3;
/// Leaving rows out pays if no more than this share of them stays.
const MOST_ACTIVE: f64 = 0.6;

/// Runs L-BFGS, Newton-CG, proximal Newton or the augmented Lagrangian. For the last, the backend
/// must hold the start's dual variables, if it has any.
pub(crate) fn solve(
    method: Method,
    rows: &mut dyn Backend,
    problem: &Problem,
    start: Start,
    budget: Budget,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    let (shape, goal) = (rows.shape(), problem.goal);
    let directions: Box<dyn Directions> = match method {
        _ if problem.penalty.has_l1() => Box::new(ProxNewton::new(problem)),
        Method::Lbfgs => Box::new(Lbfgs::new(problem, &shape)),
        _ => Box::new(NewtonCg::new(problem)),
    };
    rows.ask(Request::Start(start.theta.as_slice().into()))?;
    let sigma = start.sigma.unwrap_or_else(|| first_sigma(problem, &shape));
    let is_smoothed = method == Method::AugmentedLagrangian;
    let rounds = is_smoothed.then(|| Rounds::begin(rows, sigma)).transpose()?;
    let needs_f64 = goal.exact
        || problem.stiffness(&shape) >= F32_STIFFNESS * goal.tol
        || !problem.fits_f32(&shape);
    let (theta, best, active) = (start.theta, None, None);
    let mut descent =
        Descent { problem, shape, theta, directions, rounds, needs_f64, best, active };

    let ending = descent.run(rows, budget, monitor);
    let Descent { theta, best, directions, rounds, active, .. } = descent;
    monitor.charge(method, directions.policy().spent + shape.step_work(problem.outputs()));
    if let Some(local) = rows.local().filter(|_| active.is_some()) {
        let (duals, sigma) = (Some(local.centre()), rounds.map(|rounds| rounds.sigma));
        return Ok(Outcome::Start(Start { theta, duals, sigma, active }));
    }
    let (proof, exit) = match (ending, best) {
        // This exit always follows a certificate.
        (Ok(Exit::Converged), Some(best)) => (best, Exit::Converged),
        (ending @ (Ok(_) | Err(Error::Interrupted)), best) => {
            let proof = Proof::unless_cancelled(rows, problem, theta, monitor)?;
            (proof.or_better(best), ending.unwrap_or(Exit::Stalled))
        }
        (Err(error), _) => return Err(error),
    };
    Ok(Outcome::Solved(Solved::new(proof, &goal, monitor, exit)))
}

struct Descent<'a> {
    problem: &'a Problem<'a>,
    shape: Shape,
    theta: Vec<f64>,
    directions: Box<dyn Directions>,
    /// The rounds of the augmented Lagrangian, if the loss is smoothed.
    rounds: Option<Rounds>,
    needs_f64: bool,
    best: Option<Proof>,
    /// The rows that still matter, once [`Milestone::FewActiveRows`] is reached.
    active: Option<Vec<usize>>,
}

/// What came of the last direction.
#[derive(Default)]
struct Step {
    length: f64,
    /// What it gained, and what a length of one would have, by the first slope.
    gain: f64,
    promise: f64,
    /// Weights that the direction led to zero, but a shorter step may not have.
    stragglers: Vec<usize>,
    /// The sums at the new point, if the step found them on its way.
    sums: Option<Sums>,
}

impl Descent<'_> {
    fn run(
        &mut self,
        rows: &mut dyn Backend,
        budget: Budget,
        monitor: &mut Monitor,
    ) -> Result<Exit> {
        let (problem, goal) = (self.problem, self.problem.goal);
        let (mut trend, mut proven, mut gained) = (Trend::default(), Trend::default(), 0.0);
        // How many times the last certificate's gap was larger than the estimate that prompted it.
        let mut optimism = 1.0_f64;
        let mut last = Step { length: 1.0, gain: f64::INFINITY, ..Step::default() };
        loop {
            let mut sums = last.sums.take().map_or_else(|| self.gradient(rows), Ok)?;
            let (objective, gap) = self.estimate(&sums);
            if last.gain.is_finite() {
                monitor.record(objective, gap);
            }
            let allowed = goal.allowed(objective, objective - gap);
            let loss_allowed =
                if goal.exact { 1e-13 * objective } else { 0.5 * allowed / optimism };
            let is_polished = !goal.exact
                || (last.gain.min(gap) <= 1e-17 * objective && sums.totals.gap <= loss_allowed);
            let has_slowed = self.rounds.is_none() && last.gain < goal.least_gain() * gained;
            if has_slowed || (gap * optimism <= allowed && is_polished) {
                last.stragglers.drain(..).for_each(|at| self.theta[at] = 0.0);
                if has_slowed {
                    return Ok(Exit::Milestone);
                }
                let proof = Proof::new(rows, problem, self.theta.clone())?;
                optimism = (proof.gap() / gap).max(1.2 * optimism).min(10.0 * optimism);
                let best = proof.or_better(self.best.take());
                if self.best.insert(best).meets(&goal) {
                    return Ok(Exit::Converged);
                }
                sums = self.gradient(rows)?;
            }
            if goal.seeks_separator() && is_separated(rows, problem)? {
                return Ok(Exit::Milestone);
            }
            trend.add(self.directions.policy().spent, gap, last.gain / objective);
            // An L1 gap is in proportion to the gradient's error, so rounding can dither it for long.
            let is_stuck = trend.idle > 1 || (problem.penalty.has_l1() && gap > 100.0 * allowed);
            if !self.needs_f64
                && (last.gain < 1e-10 * objective && is_stuck || trend.flat > F32_PATIENCE)
            {
                (self.needs_f64, trend) = (true, Trend::default());
                rows.ask(Request::Start(self.theta.as_slice().into()))?;
                sums = self.gradient(rows)?;
            }
            let can_part = problem.outputs() > 1 && !problem.datafit.coding.is_joint();
            if trend.has_stalled()
                || (can_part && trend.flat > SHARED_PATIENCE)
                || !objective.is_finite()
                || monitor.stop().is_some()
            {
                return Ok(Exit::Stalled);
            }
            // An estimate above the objective may fall fast, and still prove nothing.
            let useful = (gap * optimism).min(objective);
            proven.add(self.directions.policy().spent, useful, 1.0);
            if proven.exceeds(&budget, useful / allowed.max(1e-3 * goal.tol * objective)) {
                return Ok(Exit::OutOfBudget);
            }
            if let Some(rounds) = &mut self.rounds
                && rounds.is_solved(gap, &sums)
                && sums.totals.gap > loss_allowed
            {
                rounds.advance(rows, problem, &sums)?;
                if sums.totals.gap < SETTLED * objective && self.finds_few_active(rows) {
                    return Ok(Exit::Milestone);
                }
                sums = self.gradient(rows)?;
            }

            let (allowed, alarm) = (allowed / optimism, monitor.alarm);
            let point = Point {
                problem,
                shape: self.shape,
                theta: &self.theta,
                gradient: &sums.values,
                curved: sums.curved,
                mass: sums.totals.mass,
                unit_curvature: self.unit_curvature(),
                needs_f64: self.needs_f64,
                allowed,
                steps_left: trend.steps_to(allowed),
                last_step: last.length,
                smoothed: self.rounds.is_some(),
                alarm,
            };
            let direction = self.directions.next(rows, &point)?;
            last = self.follow(rows, &direction, (&sums, objective), last.length)?;
            gained += last.gain;
            if let Some(rounds) = &mut self.rounds {
                rounds.note_step(last.gain.max(last.promise), &sums);
            }
        }
    }

    fn precision(&self) -> Precision {
        product_precision(&self.shape, self.needs_f64)
    }

    fn gradient(&self, rows: &mut dyn Backend) -> Result<Sums> {
        let mut sums = rows.ask(Request::Gradient(self.precision()))?;
        if let Some(rounds) =
            self.rounds.as_ref().filter(|_| !self.problem.goal.exact && !self.shape.is_remote())
        {
            rounds.expect_repair(self.problem, &self.shape, &mut sums);
        }
        Ok(sums)
    }

    fn unit_curvature(&self) -> f64 {
        let (datafit, sigma) =
            (self.problem.datafit, self.rounds.as_ref().map_or(1.0, |rounds| rounds.sigma));
        datafit.c
            * self.shape.mean_weight
            * if datafit.loss.is_kinked() { sigma } else { sigma.min(1.0) }
    }

    fn finds_few_active(&mut self, rows: &dyn Backend) -> bool {
        let is_wanted = self.problem.goal.until == Some(Milestone::FewActiveRows);
        let is_forced = self.problem.methods.admit(Method::ActiveSet, false);
        let most = self.shape.rows as f64 * if is_forced { 1.0 } else { MOST_ACTIVE };
        let active = rows.local().filter(|_| is_wanted).map(|rows| rows.active_rows(rows.centre()));
        self.active = active.filter(|active| (1.0..=most).contains(&(active.len() as f64)));
        self.active.is_some()
    }

    /// Moves to about the best point along a direction.
    fn follow(
        &mut self,
        rows: &mut dyn Backend,
        direction: &[f64],
        (sums, objective): (&Sums, f64),
        last_length: f64,
    ) -> Result<Step> {
        let (problem, is_dear) = (self.problem, self.shape.is_remote());
        let line = Line::new(problem, &self.theta, &sums.values, direction);
        let mut step = Step { promise: -line.slope, ..Step::default() };
        if line.slope >= 0.0 || line.slope.is_nan() {
            return Ok(step);
        }
        // On a smooth loss, a full step that worked once will probably work again.
        let is_smooth = !problem.datafit.loss.has_margin() && !problem.goal.exact;
        if is_smooth && (is_dear || (0.7..1.5).contains(&last_length)) {
            let ahead = rows.ask(Request::Probe(direction.into(), self.precision()))?;
            let rise = ahead.totals.loss - sums.totals.loss;
            let is_good = line.is_near_one(&ahead.values, direction, rise, objective, is_dear);
            step.sums = is_good.then_some(ahead);
        } else {
            rows.ask(Request::Direction(direction.into(), self.precision()))?;
        }
        step.length = if step.sums.is_some() { 1.0 } else { line.search(rows)? };
        step.gain = step.promise * step.length;
        rows.ask(Request::Move(step.length))?;
        if problem.penalty.has_l1() {
            let lands = |&at: &usize| direction[at] != 0.0 && direction[at] == -self.theta[at];
            step.stragglers = (0..direction.len()).filter(lands).collect();
        }
        vector::add_scaled(&mut self.theta, step.length, direction);
        Ok(step)
    }

    /// The objective, and the gap that a certificate would probably show.
    fn estimate(&self, sums: &Sums) -> (f64, f64) {
        let (penalty, mut totals) = (&self.problem.penalty, sums.totals);
        if self.rounds.is_none() {
            totals.cut = Some(-Totals::CUT * vector::dot(&self.theta, &sums.values));
        }
        let objective = totals.loss + penalty.value(&self.theta);
        let mut gap = objective - penalty.bound(&totals, &sums.values);
        if penalty.free_bias {
            let bias = self.theta.len() - self.problem.outputs()..;
            let (b, gradient) = (&self.theta[bias.clone()], &sums.values[bias]);
            if penalty.l1_ratio == 0.0 {
                let mut residual = sums.values.clone();
                penalty.add_ridge(&self.theta, &mut residual);
                gap = totals.gap.max(0.0) + penalty.ridge_gap(&residual);
            } else {
                gap = (gap - vector::dot(b, gradient)).abs();
            }
            // Balancing the multipliers costs in proportion to their imbalance at a kink, and to
            // its square on a curve.
            let imbalance =
                gradient.iter().map(|g| g.abs()).sum::<f64>() / totals.mass.max(f64::MIN_POSITIVE);
            gap += if self.problem.datafit.loss.is_kinked() {
                0.5 * imbalance * totals.loss
            } else {
                imbalance * imbalance * objective
            };
        }
        (objective, gap)
    }
}

/// Whether every row is on its own side, with a tenth of the margin to spare.
fn is_separated(rows: &mut dyn Backend, problem: &Problem) -> Result<bool> {
    Ok(rows.ask(Request::Range)?.range.is_some_and(|range| range.1 < 0.9 * problem.datafit.margin))
}
