//! The primal loop: take the gradient, check the gap, find a direction, search along it.
//!
//! A loss with kinks is minimised by the method of multipliers (Niu and others, arXiv 1910.01312;
//! Yan and Li, arXiv 1912.06800). Each round smooths it around the multipliers a, so that its
//! slope is clip(a + σt, 0, 1), minimises that, takes the slopes as the new multipliers and raises
//! σ. Only terms near the margin keep any curvature, so Newton steps become cheap.

use super::line_search::Line;
use super::near_margin::Near;
use super::newton::Newton;
use super::proximal::ProximalNewton;
use super::quasi_newton::QuasiNewton;
use super::schedule::Schedule;
use super::trend::Trend;
use super::{Solution, Task};
use crate::control::{Alarm, Monitor};
use crate::matrix::{Precision, vector};
use crate::objective::Tally;
use crate::sweep::{Request, Shape, Sums, Sweep};
use crate::{Error, Result};

/// What a method knows at the current point.
pub(super) struct Point<'a> {
    pub task: &'a Task<'a>,
    pub shape: Shape,
    pub theta: &'a [f64],
    /// The gradient of the loss alone.
    pub gradient: &'a [f64],
    /// How many terms have curvature.
    pub curved: usize,
    /// The sum of the slopes, costs included.
    pub mass: f64,
    /// The curvature of one typical term.
    pub unit_curvature: f64,
    /// Whether f32 arithmetic would limit progress.
    pub stiff: bool,
    /// The gap that would end the fit.
    pub allowed: f64,
    /// A forecast of the steps still to go.
    pub steps_left: f64,
    /// How far the last direction was followed.
    pub last_step: f64,
    pub smoothed: bool,
    pub alarm: Alarm<'a>,
}

impl Point<'_> {
    /// The precision of products with the rows.
    pub fn precision(&self) -> Precision {
        precision(&self.shape, self.stiff)
    }

    /// The gradient of the loss plus the L2 penalty.
    pub fn full_gradient(&self) -> Vec<f64> {
        let mut gradient = self.gradient.to_vec();
        self.task.penalty.add_ridge(self.theta, &mut gradient);
        gradient
    }
}

fn precision(shape: &Shape, stiff: bool) -> Precision {
    // A sparse product is bound by its scattered reads, so f32 would gain little.
    if stiff || shape.sparse { Precision::Double } else { Precision::Single }
}

/// A way to find directions.
pub(super) trait Method {
    fn name(&self) -> &'static str;

    fn schedule(&self) -> &Schedule;

    fn direction(&mut self, rows: &mut dyn Sweep, point: &Point) -> Result<Vec<f64>>;
}

fn choose_method(task: &Task, shape: &Shape) -> Box<dyn Method> {
    if task.penalty.l1_ratio > 0.0 {
        return Box::new(ProximalNewton::new(task));
    }
    match QuasiNewton::new(task, shape) {
        Some(method) => Box::new(method),
        None => Box::new(Newton::new(task)),
    }
}

/// Minimises from θ. If the loss is [smoothed](first_sigma), the holder's multipliers go with it.
/// It gives up once it has done as much work as `patience`.
pub(crate) fn descend(
    rows: &mut dyn Sweep,
    task: &Task,
    theta: Vec<f64>,
    patience: f64,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let shape = rows.shape();

    let narrow_suffices = !task.goal.exact
        && task.stiffness(&shape) < 1e10 * task.goal.tol
        && task.is_moderate(&shape);
    let method = choose_method(task, &shape);
    let (sigma, stiff) = (first_sigma(task, &shape), !narrow_suffices);
    let mut descent = Descent { task, shape, theta, method, sigma, stiff, patience, best: None };
    rows.ask(Request::Start(descent.theta.as_slice().into()))?;
    Ok(descent.resume(rows, monitor)?.judged(&task.goal))
}

/// The σ to start from, if the loss is to be smoothed.
///
/// With few rows for each weight the data are about separable, and at a large C the multipliers
/// stay far below their cap. A gentle start then finds them in easy stages.
pub(super) fn first_sigma(task: &Task, shape: &Shape) -> Option<f64> {
    let rule = task.rule;
    let crowding = (shape.rows as f64 / (4.0 * shape.width as f64)).max(1.0).powf(2.0);
    let (gentle, goal) = (2.0 * crowding / task.stiffness(shape), task.goal);
    if rule.loss.is_kinked() {
        return Some(0.5 * goal.head_start * gentle.min(1.0) / rule.margin);
    }
    // Stopping early would leave multipliers too small to say which columns are wanted.
    let goes_on = !goal.until_separated && (goal.least_gain == 0.0 || task.penalty.l1_ratio == 0.0);
    Some(gentle * goal.head_start).filter(|&sigma| rule.loss.has_margin() && sigma < 0.1 && goes_on)
}

pub(super) struct Descent<'a> {
    pub task: &'a Task<'a>,
    shape: Shape,
    pub theta: Vec<f64>,
    method: Box<dyn Method>,
    /// σ, if the loss is smoothed.
    sigma: Option<f64>,
    stiff: bool,
    patience: f64,
    pub best: Option<Solution>,
}

/// Why a run of steps ended.
enum Ending {
    /// On a certificate that meets the goal, or follows its least gain.
    Certified,
    GaveUp,
    /// Only these rows still matter.
    Narrowed(Near),
}

impl Descent<'_> {
    /// Descends to the end, on a holder that stands at θ.
    pub fn resume(&mut self, rows: &mut dyn Sweep, monitor: &mut Monitor) -> Result<Solution> {
        self.shape = rows.shape();
        match self.run(rows, monitor) {
            Ok(Ending::Certified) => Ok(self.best.take().expect("it ended on a certificate")),
            Ok(Ending::Narrowed(near)) => {
                self.finish_near(rows.local().expect("only local rows are narrowed"), near, monitor)
            }
            Ok(Ending::GaveUp) | Err(Error::Interrupted) => {
                let (theta, name) = (self.theta.clone(), self.method.name());
                Ok(Solution::certify_early(rows, self.task, theta, name, monitor)?
                    .or_better(self.best.take()))
            }
            Err(error) => Err(error),
        }
    }

    fn run(&mut self, rows: &mut dyn Sweep, monitor: &mut Monitor) -> Result<Ending> {
        let (task, goal) = (self.task, self.task.goal);
        if let Some(sigma) = self.sigma {
            self.smooth(rows, sigma)?;
        }
        let mut trend = Trend::default();
        // How many times the last certificate's gap was larger than the estimate that prompted it.
        let mut optimism = 1.0_f64;
        let (mut decrement, mut step, mut round_steps) = (f64::INFINITY, 1.0, 0);
        let (mut round_is_over, mut gained) = (false, 0.0);
        // Weights that the last direction led to zero, but a shorter step did not.
        let mut stragglers: Vec<usize> = Vec::new();
        let mut probed: Option<Sums> = None;
        loop {
            let mut sums = match probed.take() {
                Some(sums) => sums,
                None => rows.ask(Request::Gradient(precision(&self.shape, self.stiff)))?,
            };
            let (objective, gap) = self.estimate(&sums);
            if decrement.is_finite() {
                monitor.record(objective, gap);
            }
            let allowed = goal.allowed(objective, objective - gap);
            let loss_allowed =
                if goal.exact { 1e-13 * objective } else { 0.5 * allowed / optimism };
            let polished = !goal.exact
                || (decrement.min(gap) <= 1e-17 * objective && sums.tally.gap <= loss_allowed);
            let has_slowed = self.sigma.is_none() && decrement < goal.least_gain * gained;
            if has_slowed || (gap * optimism <= allowed && polished) {
                stragglers.drain(..).for_each(|at| self.theta[at] = 0.0);
                let solution =
                    Solution::certify(rows, task, self.theta.clone(), self.method.name())?;
                optimism = (solution.gap() / gap).clamp(1.2 * optimism, 10.0 * optimism);
                if self.best.insert(solution.or_better(self.best.clone())).meets(&goal)
                    || has_slowed
                {
                    return Ok(Ending::Certified);
                }
                sums = rows.ask(Request::Gradient(precision(&self.shape, self.stiff)))?;
            }
            if goal.until_separated
                && rows
                    .ask(Request::Range)?
                    .range
                    .is_some_and(|range| range.1 < 0.9 * task.rule.margin)
            {
                return Ok(Ending::GaveUp);
            }
            trend.add(gap, decrement / objective);
            // An L1 gap is in proportion to the gradient's error, so rounding can dither it for long.
            let is_stuck = trend.idle > 1 || (task.penalty.l1_ratio > 0.0 && gap > 100.0 * allowed);
            if !self.stiff && (decrement < 1e-10 * objective && is_stuck || trend.flat > 50) {
                (self.stiff, trend) = (true, Trend::default());
                rows.ask(Request::Start(self.theta.as_slice().into()))?;
                sums = rows.ask(Request::Gradient(Precision::Double))?;
            }
            // Independent scores that hold each other up are better solved apart.
            let can_part = task.outputs() > 1 && !task.rule.coding.is_joint();
            if trend.has_stalled()
                || (can_part && trend.flat > 100)
                || self.method.schedule().spent > self.patience
                || !objective.is_finite()
                || monitor.stop().is_some()
            {
                return Ok(Ending::GaveUp);
            }
            if let Some(sigma) = self.sigma {
                let solved = round_is_over || gap - sums.tally.gap <= 0.005 * sums.moved / sigma;
                if solved && sums.tally.gap > loss_allowed {
                    let growth = if round_steps <= 2 { 4.0 } else { 2.0 };
                    self.smooth(rows, (growth * sigma).min(self.largest_sigma(&sums)).max(sigma))?;
                    let is_settled =
                        sums.tally.gap < 0.3 * objective && !goal.exact && !goal.until_separated;
                    if let Some(near) = rows.local().filter(|_| is_settled).and_then(Near::find) {
                        return Ok(Ending::Narrowed(near));
                    }
                    sums = rows.ask(Request::Gradient(precision(&self.shape, self.stiff)))?;
                    round_steps = 0;
                }
            }

            let point = Point {
                task,
                shape: self.shape,
                theta: &self.theta,
                gradient: &sums.values,
                curved: sums.curved,
                mass: sums.tally.mass,
                unit_curvature: task.rule.c
                    * self.shape.mean_weight
                    * self.sigma.map_or(1.0, |sigma| {
                        if task.rule.loss.is_kinked() { sigma } else { sigma.min(1.0) }
                    }),
                stiff: self.stiff,
                allowed: allowed / optimism,
                steps_left: trend.steps_to(allowed / optimism),
                last_step: step,
                smoothed: self.sigma.is_some(),
                alarm: monitor.alarm,
            };
            let direction = self.method.direction(rows, &point)?;
            let line = Line::new(task, &self.theta, &sums.values, &direction);
            (decrement, step) = (0.0, 0.0);
            if line.slope < 0.0 {
                let aim = direction.as_slice().into();
                // On a smooth loss, a full step that worked once will probably work again.
                let is_dear = rows.local().is_none();
                if (is_dear || (0.7..1.5).contains(&point.last_step))
                    && !task.rule.loss.has_margin()
                    && !goal.exact
                {
                    let ahead = rows.ask(Request::Probe(aim, point.precision()))?;
                    probed = line
                        .is_near_one(
                            &ahead.values,
                            &direction,
                            ahead.tally.loss - sums.tally.loss,
                            objective,
                            is_dear,
                        )
                        .then_some(ahead);
                } else {
                    rows.ask(Request::Aim(aim, point.precision()))?;
                }
                step = if probed.is_some() { 1.0 } else { line.search(rows)? };
                rows.ask(Request::Move(step))?;
                if task.penalty.l1_ratio > 0.0 {
                    stragglers = (0..direction.len())
                        .filter(|&at| direction[at] != 0.0 && direction[at] == -self.theta[at])
                        .collect();
                }
                vector::add_scaled(&mut self.theta, step, &direction);
                decrement = -line.slope * step;
                gained += decrement;
            }

            round_is_over = self
                .sigma
                .is_some_and(|sigma| decrement.max(-line.slope) <= 0.1 * sums.moved / sigma);
            round_steps += 1;
        }
    }

    /// Past this σ, rounding in the terms would swamp the slopes.
    fn largest_sigma(&self, sums: &Sums) -> f64 {
        let rule = self.task.rule;
        let mean_slope =
            sums.tally.mass / (rule.c * self.shape.mean_weight * self.shape.rows as f64);
        1e8 * mean_slope.min(1.0) / rule.margin
    }

    fn smooth(&mut self, rows: &mut dyn Sweep, sigma: f64) -> Result<()> {
        self.sigma = Some(sigma);
        rows.ask(Request::Anchor(sigma)).map(drop)
    }

    /// The objective, and the gap that a certificate would probably show.
    fn estimate(&self, sums: &Sums) -> (f64, f64) {
        let (penalty, mut tally) = (&self.task.penalty, sums.tally);
        if self.sigma.is_none() {
            tally.cut = Some(-Tally::CUT * vector::dot(&self.theta, &sums.values));
        }
        let objective = tally.loss + penalty.value(&self.theta);
        let mut gap = objective - penalty.bound(&tally, &sums.values);
        if penalty.free_bias {
            let bias = self.theta.len() - self.task.outputs()..;
            let (b, gradient) = (&self.theta[bias.clone()], &sums.values[bias]);
            if penalty.l1_ratio == 0.0 {
                let mut residual = sums.values.clone();
                penalty.add_ridge(&self.theta, &mut residual);
                gap = tally.gap.max(0.0) + penalty.ridge_gap(&residual);
            } else {
                gap = (gap - vector::dot(b, gradient)).abs();
            }
            // Balancing the multipliers costs in proportion to their imbalance at a kink, and to
            // its square on a curve.
            let imbalance =
                gradient.iter().map(|g| g.abs()).sum::<f64>() / tally.mass.max(f64::MIN_POSITIVE);
            gap += if self.task.rule.loss.is_kinked() {
                0.5 * imbalance * tally.loss
            } else {
                imbalance * imbalance * objective
            };
        }
        (objective, gap)
    }
}
