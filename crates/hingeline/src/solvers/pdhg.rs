//! Primal-dual hybrid gradient steps, for a hinge with an L1 penalty on wide data.
//!
//! That is a degenerate linear program, or nearly one, whose Hessians are singular and too large to
//! factor. Each step here costs two products. They are reflected and drawn back to where their run
//! began, and a run restarts once it has made progress (Lu and Yang, arXiv 2407.16144).

use super::Budget;
use crate::backend::Dataset;
use crate::backend::{Backend, Local, Request};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::{Precision, vector};
use crate::problem::{Problem, Start};
use crate::{Error, Method, Result};

/// Steps between certificates.
const CHECK: usize = 50;

pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    start: Start,
    budget: Budget,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let mut rows = Local::new(data.rows(), problem.datafit, monitor.alarm);
    let mut costs = vec![1.0; data.ids.len() * problem.datafit.coding.terms()];
    rows.set_duals(start.duals.as_deref().unwrap_or(&vec![0.0; costs.len()]));
    problem.datafit.weigh(data.targets, &mut costs);
    let mut best = Proof::unless_cancelled(&mut rows, problem, start.theta, monitor)?;
    let (check_work, before) =
        (CHECK as f64 * data.shape.step_work(problem.outputs()), monitor.history.len());
    let ending = step_sizes(&mut rows, problem, &costs).and_then(|sizes| {
        Steps { rows, problem, costs, sizes }.run(&mut best, budget.limit / check_work, monitor)
    });
    monitor.charge(Method::Pdhg, check_work * (1 + monitor.history.len() - before) as f64);
    let exit = if ending == Err(Error::Interrupted) { Exit::Stalled } else { ending? };
    Ok(Solved::new(best, &problem.goal, monitor, exit))
}

/// A size for each weight's step that is stable beside a step of one in the dual variables.
fn step_sizes(rows: &mut Local, problem: &Problem, costs: &[f64]) -> Result<Vec<f64>> {
    let squares = rows.ask(Request::Squares)?.values;
    let inverse = |square: &f64| if *square > 0.0 { square.recip() } else { 0.0 };
    let mut sizes: Vec<f64> = squares
        .iter()
        .step_by(2)
        .flat_map(|square| vec![inverse(square); problem.outputs()])
        .collect();
    // The power method finds the largest eigenvalue of the scaled Gram matrix.
    rows.set_curvatures(costs, &vec![0.0; rows.rows.ids.len()]);
    let mut rng = fastrand::Rng::with_seed(problem.seed);
    let mut probe: Vec<f64> = sizes.iter().map(|size| size.sqrt() * (rng.f64() - 0.3)).collect();
    let mut largest = 1.0;
    for _ in 0..30 {
        let product =
            rows.ask(Request::Product(probe.as_slice().into(), Precision::Double))?.values;
        probe.copy_from_slice(&product);
        vector::update(&mut probe, &sizes, |product, size| product * size);
        largest = vector::dot(&probe, &product).sqrt().max(f64::MIN_POSITIVE);
        vector::scale(&mut probe, largest.recip());
    }
    vector::scale(&mut sizes, 0.9 / largest);
    Ok(sizes)
}

struct Steps<'a> {
    rows: Local<'a>,
    problem: &'a Problem<'a>,
    /// Each term's cost.
    costs: Vec<f64>,
    sizes: Vec<f64>,
}

impl Steps<'_> {
    fn run(&mut self, best: &mut Proof, checks: f64, monitor: &mut Monitor) -> Result<Exit> {
        // σ is the step in the dual variables; those in the weights are divided by it.
        let mut theta = best.theta().to_vec();
        let ratio = self.balance(
            (&self.rows.centre(), &theta),
            (&vec![0.0; self.costs.len()], &vec![0.0; theta.len()]),
        );
        let mut sigma = ratio.unwrap_or(0.3 / self.problem.datafit.margin);
        let mut gradient = self.rows.ask(Request::Gradient(Precision::Double))?.values;
        self.rows.ask(Request::Recentre(sigma))?;
        let mut origin = (theta.clone(), gradient.clone(), self.rows.centre());
        // The steps of this run, and the length of its first and of the one last checked.
        let (mut age, mut first, mut last, mut idle) = (0, 0.0, 0.0, 0);
        let mut tilt = 1.0_f64;
        for step in 1.. {
            let next = self.descend(&theta, &gradient, sigma);
            let mut ahead = theta.clone();
            vector::update(&mut ahead, &next, |old, new| 2.0 * new - old);
            self.rows.ask(Request::Start(ahead.as_slice().into()))?;
            let sums = self.rows.ask(Request::Gradient(Precision::Double))?;
            let length = || {
                let crossed = (0..next.len())
                    .map(|at| (next[at] - theta[at]) * (sums.values[at] - gradient[at]));
                let square = sigma * self.distance(&next, &theta) + sums.moved / sigma
                    - 2.0 * crossed.sum::<f64>();
                square.max(0.0).sqrt()
            };
            if age == 0 {
                (first, last) = (length(), f64::INFINITY);
            }
            age += 1;
            if step % CHECK == 0 {
                let length = length();
                let proof = Proof::new(&mut self.rows, self.problem, next.clone())?;
                let (gap, penalty_gap) = (best.gap(), proof.gap() - sums.totals.gap);
                *best = proof.or_better(Some(best.clone()));
                monitor.record(best.objective(), best.gap());
                idle = if best.gap() < gap { 0 } else { idle + CHECK };
                if best.meets(&self.problem.goal) || (step / CHECK) as f64 > checks {
                    return Ok(Exit::OutOfBudget);
                }
                if idle > 20_000 + step / 2 || monitor.stop().is_some() {
                    break;
                }
                self.rows.ask(Request::Start(ahead.into()))?;
                let has_turned =
                    length < 0.8 * first && length > std::mem::replace(&mut last, length);
                if length < 0.2 * first || has_turned || 100 * age > 36 * step {
                    self.rows.ask(Request::Recentre(0.0))?;
                    let duals = self.rows.centre();
                    // Longer steps in the weights bring the dual point within its bounds sooner.
                    let lag = (sums.totals.gap / penalty_gap).abs().clamp(1e-3, 1e3);
                    if lag.is_finite() {
                        tilt = (tilt * lag.powf(0.1)).clamp(0.03, 3.0);
                    }
                    if let Some(ratio) = self.balance((&duals, &next), (&origin.2, &origin.0)) {
                        sigma *= (tilt * ratio / sigma).sqrt().clamp(0.1, 10.0);
                    }
                    self.rows.ask(Request::Recentre(sigma))?;
                    (theta, gradient, age) = (next, sums.values, 0);
                    origin = (theta.clone(), gradient.clone(), duals);
                    continue;
                }
            }
            let pull = 1.0 / (age + 1) as f64;
            vector::reflect(&mut theta, &next, &origin.0, pull);
            vector::reflect(&mut gradient, &sums.values, &origin.1, pull);
            self.rows.reflect(&origin.2, pull);
        }
        Ok(Exit::Stalled)
    }

    /// A proximal gradient step.
    fn descend(&self, theta: &[f64], gradient: &[f64], sigma: f64) -> Vec<f64> {
        let steps: Vec<f64> = self.sizes.iter().map(|size| size / sigma).collect();
        // An empty column has no step, and no use for a weight.
        let moved =
            |at: usize| if steps[at] > 0.0 { theta[at] - steps[at] * gradient[at] } else { 0.0 };
        let mut next: Vec<f64> = (0..theta.len()).map(moved).collect();
        self.problem.penalty.prox(&mut next, &steps);
        next
    }

    /// The σ that suits the distances between two pairs of dual variables and θ, if both sides moved.
    fn balance(&self, a: (&[f64], &[f64]), b: (&[f64], &[f64])) -> Option<f64> {
        let moved = (0..a.0.len()).map(|j| self.costs[j] * (a.0[j] - b.0[j]).powi(2));
        Some((moved.sum::<f64>() / self.distance(a.1, b.1)).sqrt())
            .filter(|ratio| ratio.is_normal())
    }

    /// The squared distance between two θ, in units of their steps.
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let moving = (0..a.len()).filter(|&at| self.sizes[at] > 0.0);
        moving.map(|at| (a[at] - b[at]).powi(2) / self.sizes[at]).sum()
    }
}
