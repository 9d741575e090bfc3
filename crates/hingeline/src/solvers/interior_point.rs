//! A primal-dual interior-point method with Mehrotra's predictor and corrector, for the hinges.
//!
//! Each step factors the whole Hessian on every row, so it is dear; but it needs about thirty steps
//! however degenerate the problem is. It finishes what the method of multipliers finds hard.
//!
//! Each group of terms t has a slack ξ, with s = ξ − t ≥ 0 and multipliers α. For the plain hinge
//! ξ ≥ 0 has the multiplier β = cost − Σα; for the squared one, α = 2·cost·ξ. Under an L1 penalty
//! w = p − q, where p and q have the multipliers z₊ and z₋ = 2·l1 − z₊. Eliminating all but θ leaves
//! a Hessian of the usual form, with h = α/s.

use crate::backend::Dataset;
use crate::backend::{Backend, Form, Local, Request, Sampling};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::{Factor, Precision, Reader, Weights, vector};
use crate::precond::whole_hessian;
use crate::problem::{Problem, Shape};
use crate::{Error, Method, Result, threads};

/// The work that it would probably take, if it applies and fits in memory.
pub(crate) fn work(problem: &Problem, shape: &Shape) -> Option<f64> {
    let (datafit, size) = (problem.datafit, (shape.width * problem.outputs()) as f64);
    let terms = datafit.coding.terms() as f64;
    let members =
        shape.rows as f64 * if datafit.couples() { terms * (terms + 1.0) / 2.0 } else { terms };
    let applies =
        datafit.loss.has_margin() && (datafit.coding.is_joint() || problem.outputs() == 1);
    let fits = 20.0 * size * size + 16.0 * members + 160.0 * shape.rows as f64 * terms
        <= shape.budget as f64;
    let step = 2.0 * members * (shape.gram_work_per_row + 1000) as f64
        + size * size * (size / 2.0 + 300.0);
    (applies && fits).then_some(30.0 * (step + 4.0 * shape.step_work(problem.outputs())))
}

/// Variables that must stay positive and their multipliers, in complementary pairs: (s, α) for each
/// term, (ξ, β) for each group of a plain hinge, and (p, z₊), (q, z₋) for each L1 weight.
#[derive(Clone)]
struct Pairs {
    primal: Vec<f64>,
    dual: Vec<f64>,
}

struct Interior<'a> {
    data: &'a Dataset<'a>,
    problem: &'a Problem<'a>,
    theta: Vec<f64>,
    pairs: Pairs,
    /// Each term's cost.
    costs: Vec<f64>,
    /// Terms in a group, and the number of (ξ, β) pairs.
    group: usize,
    slacks: usize,
    /// The places of θ under an L1 penalty, with their factors.
    kinks: Vec<(usize, f64)>,
}

pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    best: Option<Proof>,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let mut method = Interior::new(data, problem);
    let mut best = best.map_or_else(|| method.certify(0.0, monitor), Ok)?;
    let mut misses = 0;
    for _ in 0..200 {
        match method.step(monitor) {
            Ok(true) if monitor.stop().is_none() => {}
            Ok(_) | Err(Error::Interrupted) => break,
            Err(error) => return Err(error),
        }
        let gap = vector::dot(&method.pairs.primal, &method.pairs.dual);
        monitor.record(best.objective(), best.gap().min(gap));
        if gap <= best.allowed(&problem.goal).max(1e-6 * best.objective()) {
            best = method.certify(gap, monitor)?.or_better(Some(best));
            misses += usize::from(gap < 1e-15 * best.objective());
            if best.meets(&problem.goal) || misses > 3 {
                break;
            }
        }
    }
    monitor.charge(Method::InteriorPoint, work(problem, &data.shape).unwrap_or(0.0));
    Ok(Solved::new(best, &problem.goal, monitor, Exit::Stalled))
}

impl<'a> Interior<'a> {
    fn new(data: &'a Dataset, problem: &'a Problem) -> Self {
        let (datafit, len) = (problem.datafit, data.shape.width * problem.outputs());
        let mut costs = vec![1.0; data.ids.len() * datafit.coding.terms()];
        datafit.weigh(data.targets, &mut costs);
        let group = if datafit.couples() { datafit.coding.terms() } else { 1 };
        let runs = problem.penalty.runs(len).filter(|(_, factors)| factors.0 > 0.0);
        let kinks: Vec<_> =
            runs.flat_map(|(run, factors)| run.map(move |at| (at, factors.0))).collect();

        // At θ = 0 every term is Δ. Start from ξ = 2Δ.
        let (margin, kinked) = (datafit.margin, datafit.loss.is_kinked());
        let share = if kinked { 1.0 / (group + 1) as f64 } else { 4.0 * margin };
        let mut pairs = Pairs {
            primal: vec![margin; costs.len()],
            dual: costs.iter().map(|cost| share * cost).collect(),
        };
        let level = margin * vector::sum(&pairs.dual) / costs.len() as f64;
        let slacks =
            costs.iter().step_by(group).filter(|_| kinked).map(|cost| (2.0 * margin, share * cost));
        let halves = kinks.iter().flat_map(|&(_, l1)| [(level / l1, l1); 2]);
        for (primal, dual) in slacks.chain(halves) {
            pairs.primal.push(primal);
            pairs.dual.push(dual);
        }
        let slacks = if kinked { costs.len() / group } else { 0 };
        Self { data, problem, theta: vec![0.0; len], pairs, costs, group, slacks, kinks }
    }

    /// The place of a kink's first pair.
    fn half(&self, kink: usize) -> usize {
        self.costs.len() + self.slacks + 2 * kink
    }

    fn ratio(&self, pair: usize) -> f64 {
        self.pairs.dual[pair] / self.pairs.primal[pair]
    }

    /// How fast a group's Σα grows with its ξ.
    fn firmness(&self, group: usize) -> f64 {
        if self.slacks > 0 { self.ratio(self.costs.len() + group) } else { 2.0 * self.costs[group] }
    }

    fn terms_of(&self, group: usize) -> std::ops::Range<usize> {
        group * self.group..(group + 1) * self.group
    }

    /// γ = 1 / (Σh + firmness).
    fn coupling(&self, group: usize) -> f64 {
        1.0 / (self.terms_of(group).map(|j| self.ratio(j)).sum::<f64>() + self.firmness(group))
    }

    /// The curvature that a kink's barriers add.
    fn barrier(&self, kink: usize) -> f64 {
        1.0 / (self.ratio(self.half(kink)).recip() + self.ratio(self.half(kink) + 1).recip())
    }

    fn factor(&self, monitor: &Monitor) -> Result<Factor> {
        let (k, width, datafit) =
            (self.problem.outputs(), self.data.shape.width, self.problem.datafit);
        let couplings: Vec<f64> =
            (0..self.costs.len() / self.group).map(|group| self.coupling(group)).collect();
        let curvature = |j: usize| {
            self.ratio(j) * if datafit.couples() { 1.0 } else { couplings[j] * self.firmness(j) }
        };
        let mut rows = Local::new(self.data.rows(), datafit, monitor.alarm);
        rows.set_curvatures(&(0..self.costs.len()).map(curvature).collect::<Vec<_>>(), &couplings);
        let form = if datafit.coding.is_joint() { Form::Pairs } else { Form::Shared };
        let sampling = Sampling { share: 1.0, precision: Precision::Double, seed: 0 };
        let mut hessian = rows.ask(Request::Curvature(form, sampling))?.values;
        if datafit.coding.is_joint() {
            hessian =
                whole_hessian(&hessian, width, k, |row| self.problem.penalty.factors(row).0 == 0.0);
        }
        let size = width * k;
        (0..size).for_each(|at| hessian[at * (size + 1)] += self.problem.penalty.factors(at / k).1);
        self.kinks
            .iter()
            .enumerate()
            .for_each(|(kink, &(at, _))| hessian[at * (size + 1)] += self.barrier(kink));
        Ok(Factor::new(&hessian, Precision::Double, threads::shares(size.pow(3) / 3000)))
    }

    /// The Newton step that changes each pair's product by its `target`.
    fn direction(&self, factor: &Factor, targets: &[f64]) -> (Vec<f64>, Pairs) {
        let (data, coding, k) = (self.data, &self.problem.datafit.coding, self.problem.outputs());
        let (Pairs { primal, dual }, terms) = (&self.pairs, self.costs.len());
        let mut change = Pairs { primal: vec![0.0; primal.len()], dual: vec![0.0; primal.len()] };
        let follow_terms = |moves: &[f64], change: &mut Pairs| {
            for group in 0..terms / self.group {
                let own = if self.slacks > 0 {
                    targets[terms + group] / primal[terms + group]
                } else {
                    0.0
                };
                let push =
                    self.terms_of(group).map(|j| targets[j] / primal[j] + self.ratio(j) * moves[j]);
                let slack = self.coupling(group) * (own + push.sum::<f64>());
                for j in self.terms_of(group) {
                    change.primal[j] = slack - moves[j];
                    change.dual[j] = targets[j] / primal[j] - self.ratio(j) * change.primal[j];
                }
                if self.slacks > 0 {
                    change.primal[terms + group] = slack;
                    change.dual[terms + group] = own - self.firmness(group) * slack;
                }
            }
        };
        let mut moves = vec![0.0; terms];
        follow_terms(&moves, &mut change);

        let (mut reader, mut scores) =
            (Reader::new(&data.features, k, Precision::Double), vec![0.0; data.ids.len() * k]);
        let mut sums = Weights::zeros(&data.features, k, Precision::Double);
        let multipliers: Vec<f64> = (0..terms).map(|j| dual[j] + change.dual[j]).collect();
        coding.to_scores(data.targets.labels, &multipliers, &mut scores);
        reader.add(&data.ids, &scores, &mut sums);
        let mut direction = sums.to_theta();
        self.problem.penalty.add_ridge(&self.theta, &mut direction);
        let drift = |p: usize| targets[p] / dual[p] - targets[p + 1] / dual[p + 1];
        for (kink, &(at, _)) in self.kinks.iter().enumerate() {
            let p = self.half(kink);
            direction[at] -= 0.5 * (dual[p] - dual[p + 1]) + self.barrier(kink) * drift(p);
        }
        vector::scale(&mut direction, -1.0);
        factor.solve(&mut direction, 1);

        reader.scores(
            &data.ids,
            &Weights::new(&data.features, &direction, k, Precision::Double),
            &mut scores,
        );
        coding.to_terms(data.targets.labels, &scores, 0.0, &mut moves);
        follow_terms(&moves, &mut change);
        for (kink, &(at, _)) in self.kinks.iter().enumerate() {
            let p = self.half(kink);
            let rise = self.barrier(kink) * (drift(p) - direction[at]);
            for (pair, rise) in [(p, rise), (p + 1, -rise)] {
                change.dual[pair] = rise;
                change.primal[pair] = (targets[pair] - primal[pair] * rise) / dual[pair];
            }
        }
        (direction, change)
    }

    /// The longest step, up to about one, that keeps every pair positive.
    fn reach(&self, change: &Pairs) -> f64 {
        let now = self.pairs.primal.iter().chain(&self.pairs.dual);
        let fall = now
            .zip(change.primal.iter().chain(&change.dual))
            .map(|(value, change)| -change / value);
        fall.fold(1.0, f64::max).recip()
    }

    /// Returns whether it could move.
    fn step(&mut self, monitor: &Monitor) -> Result<bool> {
        let factor = self.factor(monitor)?;
        let Pairs { primal, dual } = &self.pairs;
        let mut targets: Vec<f64> =
            primal.iter().zip(dual).map(|(primal, dual)| -primal * dual).collect();
        let (_, guess) = self.direction(&factor, &targets);
        let (gap, reach) = (-vector::sum(&targets), self.reach(&guess));
        let product =
            |i: usize| (primal[i] + reach * guess.primal[i]) * (dual[i] + reach * guess.dual[i]);
        let centring = ((0..primal.len()).map(product).sum::<f64>() / gap).clamp(0.02, 1.0).powi(3);
        for (i, target) in targets.iter_mut().enumerate() {
            // The guess's second-order error is trusted only as far as the guess could go.
            *target +=
                centring * gap / primal.len() as f64 - reach * guess.primal[i] * guess.dual[i];
        }
        let (direction, change) = self.direction(&factor, &targets);
        let step = 0.99 * self.reach(&change);
        if !(step > 1e-12 && direction.iter().all(|change| change.is_finite())) {
            return Ok(false);
        }
        vector::add_scaled(&mut self.theta, step, &direction);
        vector::add_scaled(&mut self.pairs.primal, step, &change.primal);
        vector::add_scaled(&mut self.pairs.dual, step, &change.dual);
        Ok(true)
    }

    /// Certifies the point with its vanishing weights and multipliers set to exact zeros.
    fn certify(&self, gap: f64, monitor: &Monitor) -> Result<Proof> {
        let (Pairs { primal, dual }, datafit) = (&self.pairs, self.problem.datafit);
        // A weight's or a multiplier's share of the objective either stays, or falls with the gap.
        let scale = self.problem.penalty.value(&self.theta)
            + datafit.margin * vector::sum(&dual[..self.costs.len()]);
        let vanishing = gap.powf(0.7) * scale.powf(0.3) / primal.len() as f64;
        let mut theta = self.theta.clone();
        for &(at, l1) in &self.kinks {
            theta[at] = if l1 * theta[at].abs() < vanishing { 0.0 } else { theta[at] };
        }
        let slope = |j: usize| {
            if dual[j] * datafit.margin < vanishing { 0.0 } else { dual[j] / self.costs[j] }
        };
        let mut rows = Local::new(self.data.rows(), datafit, monitor.alarm);
        rows.set_duals(&(0..self.costs.len()).map(slope).collect::<Vec<_>>());
        Proof::new(&mut rows, self.problem, theta)
    }
}
