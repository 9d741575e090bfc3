//! Proximal Newton, for L1 and elastic-net penalties (Lee, Sun and Saunders, arXiv 1206.1623).
//!
//! Each direction minimises a quadratic model of the loss plus the true penalty, so the weights
//! that belong at zero land on it exactly.

mod by_columns;
mod by_gram;
mod few;
mod lasso;

use by_columns::{ByColumns, Columns};
use by_gram::{ByGram, Grams};
use few::Few;
use lasso::{Coordinate, Hessian, Lasso, Minimum};

use super::Task;
use super::descent::{Method, Point};
use super::preconditioner::corner;
use super::quasi_newton::Secants;
use super::schedule::{Plan, Schedule, forms};
use crate::Result;
use crate::matrix::vector::{add_scaled, dot};
use crate::matrix::zeros;
use crate::sweep::{Form, Request, Sampling, Sweep};

/// A model Hessian B on the places of θ. A *state* stands for B times some change in θ.
trait Quadratic: Sync {
    /// The state of no change.
    fn state(&self) -> Vec<f64>;

    /// Adds `change` at one place.
    fn shift(&self, state: &mut [f64], at: usize, change: f64);

    /// B times the change, at one place.
    fn slope(&self, state: &[f64], at: usize) -> f64;

    fn diagonal(&self, at: usize) -> f64;

    /// The work of one shift and one slope.
    fn work(&self) -> f64;

    /// Whether B knows that a feature's joint weights can all move together at no cost.
    fn links_classes(&self) -> bool;

    /// Which of B's main blocks a place is in, if their entries are at hand.
    fn block(&self, at: usize) -> Option<usize>;

    /// A place's entries with others of its block.
    fn entries(&self, at: usize, others: &[usize], entries: &mut [f64]);

    /// Whether B is the Hessian itself.
    fn is_exact(&self) -> bool;
}

pub(super) struct ProximalNewton {
    schedule: Schedule,
    secants: Secants,
    grams: Option<Grams>,
    /// Rows to draw for each column of a Gram matrix, and the work at which to build the next.
    draws: f64,
    due: f64,
    columns: Option<Columns>,
    /// The mean square of each column's entries: the units in which the model is damped.
    squares: Vec<f64>,
    damping: f64,
    caution: f64,
}

impl ProximalNewton {
    pub fn new(task: &Task) -> Self {
        let (schedule, secants) = (Schedule::new(task.seed), Secants::new(3));
        Self {
            schedule,
            secants,
            grams: None,
            draws: 6.0,
            due: 0.0,
            columns: None,
            squares: Vec::new(),
            damping: 0.1,
            caution: 1e-3,
        }
    }

    /// The Hessian itself, if it is cheap enough to build at every step.
    fn whole_hessian(&self, point: &Point) -> Option<Plan> {
        let k = point.task.outputs();
        let form = if k == 1 { Form::Shared } else { Form::Pairs };
        let plan = self.schedule.plan(point, form);
        let steps = if point.smoothed { 40.0 } else { 2.0 };
        let cheap = plan.work <= steps * (point.shape.step_work(k) + 3e7)
            || plan.work <= 0.3 * self.schedule.spent;
        (cheap && forms(point).contains(&form)).then_some(plan)
    }

    /// The places that may move: those off zero, and those that the gradient nearly pulls off it.
    fn coordinates(&self, point: &Point) -> Vec<Coordinate> {
        let k = point.task.outputs();
        let mut coordinates = Vec::new();
        for (run, (l1, l2)) in point.task.penalty.runs(point.theta.len()) {
            for at in
                run.filter(|&at| point.theta[at] != 0.0 || point.gradient[at].abs() >= 0.85 * l1)
            {
                let (start, gradient) = (point.theta[at], point.gradient[at]);
                let mut coordinate = Coordinate { at, start, gradient, l1, l2, damping: 0.0 };
                if let Some(square) = self.squares.get(at / k) {
                    // However flat the model, no weight should move its rows' scores by more than a few units.
                    let restraint = if point.task.rule.loss.has_margin() {
                        0.0
                    } else {
                        0.5 * l1 * coordinate.violation() * square.sqrt()
                    };
                    coordinate.damping = restraint + self.damping * point.unit_curvature * square;
                }
                coordinates.push(coordinate);
            }
        }
        // Weights join a few at a time, the most strongly pulled first: most of the rest would only
        // leave again.
        let is_out = |c: &Coordinate| c.start == 0.0 && c.l1 > 0.0;
        let mut pulls: Vec<f64> =
            coordinates.iter().filter(|c| is_out(c)).map(|c| c.gradient.abs() / c.l1).collect();
        let room = (coordinates.len() - pulls.len()).max(500);
        if pulls.len() > room {
            let least = *pulls.select_nth_unstable_by(room, |a, b| b.total_cmp(a)).1;
            coordinates.retain(|c| !is_out(c) || c.gradient.abs() / c.l1 >= least);
        }
        coordinates
    }
}

/// The places that may move, and the work that may be spent on them.
type Problem<'a> = (&'a [Coordinate], f64);

/// The models of the Hessian.
impl ProximalNewton {
    /// Makes the Gram matrices the planned ones, of all the columns.
    fn build_all(&mut self, rows: &mut dyn Sweep, point: &Point, plan: &Plan) -> Result<()> {
        self.grams = None;
        self.adopt(Grams::of_all(rows, point, plan)?, plan.work);
        Ok(())
    }

    /// Makes them those of the columns that may move, unless the last ones still serve.
    fn build_few(
        &mut self,
        rows: &mut dyn Sweep,
        point: &Point,
        coordinates: &[Coordinate],
        few: Few,
    ) -> Result<()> {
        if let Some(grams) = &self.grams {
            let mut unrest = [0.0; 2];
            coordinates.iter().for_each(|c| {
                unrest[usize::from(grams.slot(c.at).is_some())] += c.violation().powi(2)
            });
            if unrest[0] <= 0.5 * unrest[1] && self.schedule.spent < self.due {
                return Ok(());
            }
            // Later matrices serve for longer, so they repay more rows.
            self.draws *= 1.15;
        }
        self.grams = None;
        let (share, work) = few.sample(point, self.draws);
        let seed = (point.task.seed >> 1) + self.schedule.spent as u64 % (1 << 40);
        let sampling = Sampling { share, precision: point.precision(), seed };
        self.adopt(Grams::of_columns(rows, point, few.columns, sampling, &self.squares)?, work);
        Ok(())
    }

    fn adopt(&mut self, mut grams: Grams, work: f64) {
        if !grams.exact {
            self.secants.pairs.iter().for_each(|pair| grams.learn(pair));
        }
        self.grams = Some(grams);
        self.schedule.spent += work;
        self.due = self.schedule.spent + 6.0 * work;
    }

    /// Places that the Gram matrices do not cover stay where they are.
    fn by_gram(
        &self,
        rows: &mut dyn Sweep,
        point: &Point,
        (coordinates, budget): Problem,
    ) -> Result<Minimum> {
        let grams = self.grams.as_ref().expect("they are built first");
        let in_slot = |c: &Coordinate| Some((c.at, Coordinate { at: grams.slot(c.at)?, ..*c }));
        let (places, covered): (Vec<usize>, Vec<Coordinate>) =
            coordinates.iter().filter_map(in_slot).unzip();
        let closely = grams.exact && (point.task.rule.loss.is_kinked() || point.task.goal.exact);
        let accuracy = if closely {
            1e-4
        } else if grams.exact {
            0.02
        } else {
            0.2
        };
        let times = &mut |change: &[f64]| times_hessian(rows, point, (&places, &[]), change);
        let minimum = Lasso::new(&ByGram::new(grams), &covered, point, self.caution).minimise(
            accuracy,
            budget,
            Hessian { times, work: product_work(point) },
        )?;
        let mut ends = minimum.ends.into_iter();
        let end = |c: &Coordinate| grams.slot(c.at).and_then(|_| ends.next()).unwrap_or(c.start);
        Ok(Minimum { ends: coordinates.iter().map(end).collect(), ..minimum })
    }

    /// The Hessian itself, through the columns. It may centre them, which moves the last `bias` too.
    fn by_columns(
        &mut self,
        rows: &mut dyn Sweep,
        point: &Point,
        (coordinates, budget): Problem,
        bias: &mut f64,
    ) -> Result<Minimum> {
        let mut heavy = None;
        if point.task.outputs() == 1 && point.shape.sparse && point.shape.mean_norm > 10.0 {
            let sampling = self.schedule.plan(point, Form::Diagonal).sampling;
            let diagonal = rows.ask(Request::Curvature(Form::Diagonal, sampling))?.values;
            heavy = corner(rows, point, &diagonal, sampling)?;
        }
        let local = rows.local().expect("this model is chosen only for local rows");
        let model = ByColumns::new(local, point, coordinates, heavy, &mut self.columns);
        let bias_gradient = point.gradient[point.theta.len() - 1];
        let centred: Vec<Coordinate> = coordinates
            .iter()
            .map(|c| Coordinate { gradient: c.gradient - model.mean(c.at) * bias_gradient, ..*c })
            .collect();
        let (places, means): (Vec<usize>, Vec<f64>) =
            coordinates.iter().map(|c| (c.at, model.mean(c.at))).unzip();
        let times = &mut |change: &[f64]| times_hessian(rows, point, (&places, &means), change);
        let minimum = Lasso::new(&model, &centred, point, self.caution).minimise(
            0.1,
            budget,
            Hessian { times, work: product_work(point) },
        )?;
        *bias = -(0..means.len())
            .map(|i| means[i] * (minimum.ends[i] - coordinates[i].start))
            .sum::<f64>();
        Ok(minimum)
    }
}

fn product_work(point: &Point) -> f64 {
    1.5 * point.shape.pass_work(point.curved.min(point.shape.rows), point.task.outputs())
}

/// The Hessian times a change at some places, whose columns have had any `means` subtracted.
fn times_hessian(
    rows: &mut dyn Sweep,
    point: &Point,
    (places, means): (&[usize], &[f64]),
    change: &[f64],
) -> Result<Vec<f64>> {
    let (mut vector, bias) = (zeros(point.theta.len()), point.theta.len() - 1);
    places.iter().zip(change).for_each(|(&at, &change)| vector[at] = change);
    vector[bias] -= dot(means, change);
    let product = rows.ask(Request::Product(vector.into(), point.precision()))?.values;
    let mut own: Vec<f64> = places.iter().map(|&at| product[at]).collect();
    add_scaled(&mut own, -product[bias], means);
    Ok(own)
}

impl Method for ProximalNewton {
    fn name(&self) -> &'static str {
        "proximal Newton"
    }

    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    fn direction(&mut self, rows: &mut dyn Sweep, point: &Point) -> Result<Vec<f64>> {
        let (shape, loss, k) = (&point.shape, point.task.rule.loss, point.task.outputs());
        // A margin or a rare column leaves flat directions. Damp them, as Levenberg and Marquardt do.
        if (loss.has_margin() || shape.sparse) && self.squares.is_empty() {
            let sums = rows.ask(Request::Squares)?.values;
            self.squares =
                sums.chunks(2).map(|column| column[0] / column[1].max(f64::MIN_POSITIVE)).collect();
        }
        let change =
            if point.last_step >= 1.0 { 0.1 } else { (0.5 / point.last_step).clamp(1.0, 30.0) };
        self.damping = (self.damping * change).clamp(1e-10, 1e3);
        if !point.smoothed
            && let Some(pair) = self.secants.visit(point.theta, point.gradient)
        {
            self.grams.iter_mut().for_each(|grams| grams.learn(pair));
        }

        let coordinates = self.coordinates(point);
        let whole = self.whole_hessian(point);
        let model_work = whole.as_ref().map_or(0.0, |plan| plan.work);
        // The model is worth a few times the work of a step; more, if it is a hinge's and so is exact.
        let is_exact = loss.is_kinked() || point.task.goal.exact;
        let budget = (shape.step_work(k) + model_work + 1e7) * if is_exact { 30.0 } else { 8.0 };
        let few = Few::new(point, &coordinates).filter(|_| !point.smoothed && !is_exact);
        let mut direction: Vec<f64> = zeros(point.theta.len());
        let problem = (&coordinates[..], budget);
        let Minimum { ends, work, caution } = if whole.is_none()
            && few.is_none()
            && rows.local().is_some()
        {
            self.grams = None;
            self.by_columns(rows, point, problem, &mut direction[point.theta.len() - 1])?
        } else {
            match (few, whole) {
                // A rough answer on sparse columns may not repay any Gram matrix.
                (Some(few), None)
                    if k == 1
                        && shape.sparse
                        && point.task.goal.tol > 0.01
                        && self.schedule.spent
                            < 3.0 * few.sample(point, self.draws).1 - 3.0 * shape.step_work(k) =>
                {
                    if self.grams.is_none() {
                        self.build_all(rows, point, &self.schedule.plan(point, Form::Diagonal))?;
                    }
                    self.due = 0.0;
                }
                (Some(few), whole)
                    if whole.is_none()
                        || (k == 1 && !shape.sparse && 4 * coordinates.len() < 3 * shape.width) =>
                {
                    self.build_few(rows, point, &coordinates, few)?
                }
                (_, Some(plan)) => self.build_all(rows, point, &plan)?,
                _ => self.build_all(rows, point, &self.schedule.plan(point, Form::Diagonal))?,
            }
            self.by_gram(rows, point, problem)?
        };
        self.caution = caution;
        self.schedule.spend(shape.step_work(k) + work, 0.0);
        coordinates
            .iter()
            .zip(ends)
            .for_each(|(coordinate, end)| direction[coordinate.at] += end - coordinate.start);
        if point.task.rule.coding.is_joint() {
            for (row, (direction, theta)) in
                direction.chunks_mut(k).zip(point.theta.chunks(k)).enumerate()
            {
                shift_to_least_penalty(direction, theta, point.task.penalty.factors(row));
            }
        }
        Ok(direction)
    }
}

/// Moving all of one feature's joint weights together leaves the loss as it is, which a model that
/// ignores the links between classes cannot see. This takes the best such move.
fn shift_to_least_penalty(direction: &mut [f64], theta: &[f64], (l1, l2): (f64, f64)) {
    if l1 == 0.0 || direction.iter().all(|&change| change == 0.0) {
        return;
    }
    let ends: Vec<f64> = theta.iter().zip(&*direction).map(|(w, change)| w + change).collect();
    let shift = best_shift(&ends, l1, l2, l2 * ends.iter().sum::<f64>());
    if shift != 0.0 {
        direction
            .iter_mut()
            .zip(theta)
            .for_each(|(change, w)| *change = ((w + *change) - shift) - w);
    }
}

/// The s that minimises l1 · Σ|w − s| + curvature · k s²/2 − pull · s. With pure L1 it is a median.
fn best_shift(weights: &[f64], l1: f64, curvature: f64, pull: f64) -> f64 {
    let mut ends = weights.to_vec();
    ends.sort_by(f64::total_cmp);
    let k = ends.len() as f64;
    // The penalty's slope in the amount subtracted, when `below` of the weights are under it.
    let slope =
        |shift: f64, below: usize| l1 * (2.0 * below as f64 - k) + curvature * k * shift - pull;
    let (under, over) = (ends.partition_point(|&w| w < 0.0), ends.partition_point(|&w| w <= 0.0));
    if slope(0.0, under) <= 0.0 && slope(0.0, over) >= 0.0 {
        return 0.0;
    }
    let place = (0..ends.len()).find(|&i| slope(ends[i], i + 1) >= 0.0).unwrap_or(ends.len());
    match ends.get(place) {
        Some(&kink) if slope(kink, place) <= 0.0 => kink,
        _ => -slope(0.0, place) / (curvature * k),
    }
}
