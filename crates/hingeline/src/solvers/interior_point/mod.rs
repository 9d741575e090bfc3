//! A primal-dual interior-point method with Mehrotra's predictor and corrector, for the losses with
//! a margin (Mehrotra, 1992; Ferris and Munson, 2002).
//!
//! Each step factors a Hessian, so it is dear; but it needs about thirty steps however degenerate
//! or badly scaled the problem is. It finishes what the other solvers find hard.
//!
//! `terms` and `weights` hold the pairs of variables whose products are driven to zero together.
//! Eliminating them leaves a Newton system in θ alone, of the usual form.

mod pairs;
mod terms;
mod weights;

use pairs::{Outlook, Trial};
use terms::TermPairs;
use weights::WeightPairs;

use crate::backend::{Backend, Dataset, Local, Request};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::vector;
use crate::precond::NewtonSystem;
use crate::problem::{Problem, Shape, Start};
use crate::{Error, Method, Result, threads};

/// The steps that it usually takes, and the most that it may.
const USUAL_STEPS: f64 = 30.0;
const MOST_STEPS: usize = 200;
/// The work on one term in a step, outside the Newton system.
const TERM_WORK: f64 = 3000.0;
/// A step goes this share of the way to the boundary.
const DAMPING: f64 = 0.99;
/// In a longer step, each variable that would pass the boundary goes this share of the way.
const LONG_DAMPING: f64 = 0.9;
/// Such a step must bring this share of the fall in the gap that it aims at, and withhold at most
/// this share of the squared change in the multipliers.
const LEAST_FALL: f64 = 0.3;
const MOST_WITHHELD: f64 = 0.1;
/// A step aims to leave at most this share of the gap. After a short step it aims at the second,
/// which mostly returns to the path.
const MOST_CENTRING: f64 = 0.3;
const RECENTRING: f64 = 0.8;
const SHORT_STEP: f64 = 0.1;
/// How closely the Newton system is solved: to predict, to move, and to move near the end.
const ACCURACY: [f64; 3] = [1e-2, 1e-3, 1e-8];
/// Once the gap is met, this many more steps are spent to make the vanishing variables exact zeros.
const TIDYING_STEPS: usize = 3;

/// The work that it would probably take, if it applies and fits in memory.
pub(crate) fn work(problem: &Problem, shape: &Shape) -> Option<f64> {
    let (coding, terms) = (&problem.datafit.coding, shape.rows * problem.datafit.coding.terms());
    let applies = problem.datafit.loss.has_margin() && (coding.is_joint() || coding.outputs() == 1);
    let system =
        NewtonSystem::work(problem, shape).filter(|_| applies && 150 * terms < shape.budget)?;
    Some(USUAL_STEPS * (system + overhead(problem, shape)))
}

fn overhead(problem: &Problem, shape: &Shape) -> f64 {
    let terms = shape.rows * problem.datafit.coding.terms();
    4.0 * shape.step_work(problem.outputs()) + TERM_WORK * terms as f64
}

struct InteriorPoint<'a> {
    data: &'a Dataset<'a>,
    problem: &'a Problem<'a>,
    theta: Vec<f64>,
    /// One part for each thread.
    terms: Vec<TermPairs<'a>>,
    weights: WeightPairs,
    pair_count: f64,
    spent: f64,
    last_step: f64,
}

/// Starts on the central path through the `best` point so far, or through the start's.
pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    (start, best): (Start, Option<Proof>),
    monitor: &mut Monitor,
) -> Result<Solved> {
    let mut rows = Local::at_start(
        data.rows(),
        problem.datafit,
        monitor.alarm,
        &Start::at(start.theta.clone()),
    )?;
    let mut best =
        Proof::unless_cancelled(&mut rows, problem, start.theta, monitor)?.or_better(best);
    let mut method = InteriorPoint::new(data, problem, &best, &mut rows)?;
    let (goal, mut gap, mut tidying, mut untidy) = (&problem.goal, best.gap(), 0, None);
    for _ in 0..MOST_STEPS {
        let scale =
            best.objective().min(method.mass() + problem.penalty.value(&method.theta) + gap);
        let allowed = best.allowed(goal) * scale / best.objective();
        match method.step(&mut rows, gap < 30.0 * allowed) {
            Ok(Some(after)) if monitor.stop().is_none() => gap = after,
            Ok(_) | Err(Error::Interrupted) => break,
            Err(error) => return Err(error),
        }
        monitor.record(scale, best.gap().min(gap));
        if gap > allowed.max(1e-6 * scale) {
            continue;
        }
        best = method.prove(&mut rows, Some(gap))?.or_better(Some(best));
        let is_polished = !goal.exact || gap < 1e-13 * scale;
        if best.meets(goal) && is_polished {
            break;
        }
        let raw = method.prove(&mut rows, None)?.or_better(untidy);
        tidying += usize::from((raw.meets(goal) && is_polished) || gap < 1e-15 * scale);
        untidy = Some(raw);
        if tidying > TIDYING_STEPS {
            break;
        }
    }
    monitor.charge(Method::InteriorPoint, method.spent);
    if !best.meets(goal) {
        best = best.or_better(Some(method.prove(&mut rows, None)?.or_better(untidy)));
    }
    Ok(Solved::new(best, goal, monitor, Exit::Stalled))
}

impl<'a> InteriorPoint<'a> {
    fn new(
        data: &'a Dataset,
        problem: &'a Problem,
        near: &Proof,
        rows: &mut Local,
    ) -> Result<Self> {
        let (datafit, theta, m) =
            (problem.datafit, near.theta().to_vec(), problem.datafit.coding.terms());
        rows.ask(Request::Start(theta.as_slice().into()))?;
        let all: Vec<f64> = rows.terms().collect();
        let pair_count = (TermPairs::count(datafit, data.shape.rows)
            + WeightPairs::count(&problem.penalty, theta.len())) as f64;
        // On the central path the gap is the sum of the products.
        let level = near.gap().max(1e-3 * near.objective())
            / (pair_count
                * all.iter().map(|&term| terms::share(-term, datafit.margin)).sum::<f64>()
                / all.len() as f64);
        let terms = threads::map(threads::split(data.shape.rows, 20 * all.len()), |part| {
            TermPairs::new(
                data.rows().slice(part.clone()),
                datafit,
                &all[part.start * m..part.end * m],
                level,
            )
        });
        let weights = WeightPairs::new(&problem.penalty, &theta, level);
        Ok(Self { data, problem, theta, terms, weights, pair_count, spent: 0.0, last_step: 1.0 })
    }

    fn mass(&self) -> f64 {
        self.problem.datafit.margin
            * self.terms.iter().map(|part| vector::sum(part.multipliers())).sum::<f64>()
    }

    /// Returns the gap that it leaves, if it could move.
    fn step(&mut self, rows: &mut Local, is_near: bool) -> Result<Option<f64>> {
        let parts = threads::map(self.terms.iter_mut().collect(), TermPairs::curvatures);
        let (curvatures, couplings): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        rows.set_curvatures(&curvatures.concat(), &couplings.concat());
        let mut system =
            NewtonSystem::new(rows, self.problem, self.weights.diagonal(&self.problem.penalty))?;

        let (_, guess) = self.direction(&mut system, (0.0, 0.0), ACCURACY[0])?;
        let (gap, reach) = (guess.gap[0], guess.fall.max(1.0).recip());
        let mut centring =
            (guess.gap_after(reach) / gap).clamp(0.02, 1.0).powi(3).min(MOST_CENTRING);
        if self.last_step < SHORT_STEP {
            centring = RECENTRING;
        }
        // The guess's second-order error is trusted only as far as the guess could go.
        let shares = self.terms.iter().map(TermPairs::total_share).sum::<f64>()
            + WeightPairs::count(&self.problem.penalty, self.theta.len()) as f64;
        let aim = (centring * gap / shares, reach);
        let (direction, outlook) =
            self.direction(&mut system, aim, if is_near { ACCURACY[2] } else { ACCURACY[1] })?;
        self.spent += system.spent + overhead(self.problem, &self.data.shape);
        let safe = (DAMPING / outlook.fall).min(1.0);
        if !(safe > 1e-12 && vector::all_finite(&direction) && outlook.gap_after(safe).is_finite())
        {
            return Ok(None);
        }
        // Among many rows a few always block the way. They are held back, and the rest go on.

        let mut longer = (0..12)
            .map(|i| 0.7_f64.powi(i))
            .take_while(|&step| step > 1.1 * safe && self.problem.datafit.loss.is_kinked());
        let long = longer.find(|&step| {
            let trial = self.advance((step, false), LONG_DAMPING);
            trial.gap <= gap * (1.0 - LEAST_FALL * step * (1.0 - centring))
                && trial.withheld <= MOST_WITHHELD * trial.planned
        });
        let (step, damping) = long.map_or((safe, 1.0), |step| (step, LONG_DAMPING));
        vector::add_scaled(&mut self.theta, step, &direction);
        self.last_step = step;
        Ok(Some(self.advance((step, true), damping).gap))
    }

    fn advance(&mut self, step: (f64, bool), damping: f64) -> Trial {
        let parts =
            threads::map(self.terms.iter_mut().collect(), |part| part.advance(step, damping));
        let mut total = Trial { gap: self.weights.advance(step, damping).gap, ..Trial::default() };
        for part in parts {
            total = Trial {
                gap: total.gap + part.gap,
                planned: total.planned + part.planned,
                withheld: total.withheld + part.withheld,
            };
        }
        total
    }

    /// The Newton step towards what [`pairs::Pairs::aim`] asks for.
    fn direction(
        &mut self,
        system: &mut NewtonSystem,
        (level, trust): (f64, f64),
        accuracy: f64,
    ) -> Result<(Vec<f64>, Outlook)> {
        let parts =
            threads::map(self.terms.iter_mut().collect(), |part| part.gradient(level, trust));
        let mut downhill = vec![0.0; self.theta.len()];
        parts.iter().for_each(|part| vector::add_scaled(&mut downhill, 1.0, part));
        self.problem.penalty.add_ridge(&self.theta, &mut downhill);
        self.weights.add_gradient(level, trust, &mut downhill);
        vector::scale(&mut downhill, -1.0);
        let direction = system.solve(downhill, accuracy)?;
        let parts = threads::map(self.terms.iter_mut().collect(), |part| part.follow(&direction));
        let outlook = parts.into_iter().fold(self.weights.follow(&direction), Outlook::and);
        Ok((direction, outlook))
    }

    /// Given the `gap`, it first sets the vanishing weights and multipliers to exact zeros.
    fn prove(&self, rows: &mut Local, gap: Option<f64>) -> Result<Proof> {
        // A weight's or a multiplier's share of the objective either stays, or falls with the gap.
        let scale = self.problem.penalty.value(&self.theta) + self.mass();
        let vanishing = gap.map_or(0.0, |gap| gap.powf(0.7) * scale.powf(0.3) / self.pair_count);
        let least = vanishing / self.problem.datafit.margin;
        rows.set_duals(&self.terms.iter().flat_map(|part| part.duals(least)).collect::<Vec<_>>());
        Proof::new(rows, self.problem, self.weights.rounded(&self.theta, vanishing))
    }
}
