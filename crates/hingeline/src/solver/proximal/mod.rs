//! Proximal Newton, for L1 and elastic-net penalties (Lee, Sun and Saunders, arXiv 1206.1623).
//!
//! Each direction minimises a quadratic model of the loss plus the true penalty, so the weights
//! that belong at zero land on it exactly.

mod by_columns;
mod by_gram;
mod lasso;

use by_columns::{ByColumns, Columns};
use by_gram::{ByGram, Grams};
use lasso::{Coordinate, Lasso};

use super::Task;
use super::descent::{Method, Point};
use super::preconditioner::corner;
use super::quasi_newton::Secants;
use super::schedule::{Plan, Schedule, forms};
use crate::Result;
use crate::matrix::zeros;
use crate::sweep::{Form, Request, Sampling, Sweep};

/// Rows drawn for each column of a Gram matrix that is built at every step.
const DRAWS: f64 = 14.0;

/// A model Hessian B on the places of θ. A *state* stands for B times some change in θ.
trait Quadratic {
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

    /// An entry of a main block.
    fn entry(&self, a: usize, b: usize) -> f64;
}

pub(super) struct ProximalNewton {
    schedule: Schedule,
    secants: Secants,
    grams: Option<Grams>,
    columns: Option<Columns>,
    /// Each column's mean square: the units in which the model is damped.
    squares: Vec<f64>,
    damping: f64,
}

impl ProximalNewton {
    pub fn new(task: &Task) -> Self {
        let (schedule, secants) = (Schedule::new(task.seed), Secants::new(12));
        Self { schedule, secants, grams: None, columns: None, squares: Vec::new(), damping: 0.1 }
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
                run.filter(|&at| point.theta[at] != 0.0 || point.gradient[at].abs() >= 0.7 * l1)
            {
                let damping = self
                    .squares
                    .get(at / k)
                    .map_or(0.0, |square| self.damping * point.unit_curvature * square);
                coordinates.push(Coordinate {
                    at,
                    start: point.theta[at],
                    gradient: point.gradient[at],
                    l1,
                    l2,
                    damping,
                });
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
/// Where each of those places ends, and the work that it took.
type Ends = Result<(Vec<f64>, f64)>;

/// Three models of the Hessian.
impl ProximalNewton {
    /// Gram matrices of all the columns: the `whole` Hessian, or whatever the schedule affords.
    fn by_gram(
        &mut self,
        rows: &mut dyn Sweep,
        point: &Point,
        (coordinates, budget): Problem,
        whole: Option<Plan>,
    ) -> Ends {
        let plan = whole.or_else(|| self.schedule.next(point));
        if let Some(plan) =
            plan.or_else(|| self.grams.is_none().then(|| self.schedule.plan(point, Form::Diagonal)))
        {
            self.grams = None;
            let exact = self.grams.insert(Grams::build(rows, point, &plan)?).exact;
            self.secants.keep(if exact { 0 } else { 2 });
        }
        let grams = self.grams.as_ref().expect("one was built above");
        let closely = grams.exact && (point.task.rule.loss.is_kinked() || point.task.goal.exact);
        Ok(Lasso::new(&ByGram::new(grams, &self.secants), coordinates, point)
            .minimise(if closely { 1e-4 } else { 0.02 }, budget))
    }

    /// A new Gram matrix of just the columns that may move. Being small, it can have many rows.
    fn on_few_columns(
        &mut self,
        rows: &mut dyn Sweep,
        point: &Point,
        (coordinates, budget): Problem,
    ) -> Ends {
        let (shape, bias) = (&point.shape, point.theta.len() - 1);
        let mut places: Vec<usize> =
            coordinates.iter().map(|coordinate| coordinate.at).filter(|&at| at != bias).collect();
        let side = (places.len() + 1) as f64;
        let draws = (DRAWS * side)
            .max(0.5 * shape.step_work(1) / (side * side + 100.0 * shape.width as f64));
        let sampling = Sampling {
            share: draws / shape.rows as f64,
            precision: point.precision(),
            seed: point.task.seed >> 1,
        };
        let grams =
            Grams::of_columns(rows, places.iter().map(|&at| at as u32).collect(), sampling)?;
        places.push(bias);
        self.secants.keep(if grams.exact { 0 } else { 3 });
        let renumbered: Vec<Coordinate> = (0..)
            .zip(coordinates)
            .map(|(at, coordinate)| Coordinate { at, ..*coordinate })
            .collect();
        Ok(Lasso::new(&ByGram::new(&grams, &self.secants.restricted(&places)), &renumbered, point)
            .minimise(0.02, budget))
    }

    /// The Hessian itself, through the columns. It may centre them, which moves the last `bias` too.
    fn by_columns(
        &mut self,
        rows: &mut dyn Sweep,
        point: &Point,
        (coordinates, budget): Problem,
        bias: &mut f64,
    ) -> Ends {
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
        let (ends, work) = Lasso::new(&model, &centred, point).minimise(0.1, budget);
        *bias = -coordinates
            .iter()
            .zip(&ends)
            .map(|(c, end)| model.mean(c.at) * (end - c.start))
            .sum::<f64>();
        Ok((ends, work))
    }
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
        // A loss with a margin is flat in many directions. Damp them, as Levenberg and Marquardt do.
        if loss.has_margin() && self.squares.is_empty() {
            let total = shape.mean_weight * shape.rows as f64;
            self.squares =
                rows.ask(Request::Squares)?.values.iter().map(|square| square / total).collect();
        }
        let change =
            if point.last_step >= 1.0 { 0.1 } else { (0.5 / point.last_step).clamp(1.0, 30.0) };
        self.damping = (self.damping * change).clamp(1e-10, 1e3);
        if !point.smoothed {
            self.secants.visit(point.theta, point.gradient);
        }

        let coordinates = self.coordinates(point);
        let whole = self.whole_hessian(point);
        let model_work = whole.as_ref().map_or(0.0, |plan| plan.work);
        // The model is worth a few times the work of a step; more, if it is a hinge's and so is exact.
        let is_exact = loss.is_kinked() || point.task.goal.exact;
        let budget = (shape.step_work(k) + model_work + 1e7) * if is_exact { 30.0 } else { 8.0 };
        let tall = shape.rows > shape.width && !shape.sparse && forms(point).len() > k.min(2);
        let few = DRAWS * (coordinates.len() as f64).powi(3) <= 4.0 * shape.step_work(k)
            && 4 * coordinates.len() < 3 * shape.width;
        let mut direction: Vec<f64> = zeros(point.theta.len());
        let problem = (&coordinates[..], budget);
        let (ends, work) = if k == 1 && tall && few && !point.smoothed && !is_exact {
            self.on_few_columns(rows, point, problem)?
        } else if rows.local().is_some() && whole.is_none() && (point.smoothed || !tall) {
            self.by_columns(rows, point, problem, &mut direction[point.theta.len() - 1])?
        } else {
            self.by_gram(rows, point, problem, whole)?
        };
        self.schedule.spent += model_work;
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
