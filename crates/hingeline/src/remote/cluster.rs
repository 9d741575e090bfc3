//! Solving on a cluster in few rounds: start from a sample, and finish a hinge at the driver.

use super::Ask;
use super::excerpt::{Excerpt, Gathered};
use super::protocol::{Answer, Frame, Job, Question, Survey};
use super::replay::Stateless;
use crate::control::Monitor;
use crate::matrix::{Precision, vector};
use crate::objective::{Coding, LossKind, Rule};
use crate::solver::{Classes, Goal, Holder, Line, Solution, Start, Task, constant, descend, solve_copy};
use crate::sweep::{Request, Shape, Sweep};
use crate::{Bias, Result, Settings, Stop, threads};

/// Data of up to this many entries are simply sent to the driver.
const SMALL: usize = 200_000;
/// The most entries that the driver holds otherwise.
const DRIVER_ENTRIES: usize = 24 << 20;
/// The work that a round costs by itself: about a fifth of a second.
const ROUND_WORK: f64 = 1e10;

pub(super) struct Cluster<'a> {
    pub frame: Frame,
    ask: &'a Ask<'a>,
    classes: usize,
    threads: usize,
    /// A sample with each class in its true proportion by weight, or all the rows of a small set.
    sample: Gathered,
    is_whole: bool,
}

impl<'a> Cluster<'a> {
    pub fn new(settings: &Settings, classes: &Classes, survey: &Survey, ask: &'a Ask<'a>) -> Result<Self> {
        let (moments, rows) = (&survey.moments, vector::sum(&survey.counts) as usize);
        let origin = if settings.bias == Bias::Free { origin(survey) } else { Vec::new() };
        let offset = |j: usize| moments.mean[j] - origin.get(j).unwrap_or(&0.0);
        let features = moments.mean.len();
        let shape = Shape {
            rows,
            width: features + 1,
            sparse: survey.offset_columns.is_some(),
            entries_per_row: survey.entries / rows,
            gram_work_per_row: survey.gram_work / rows,
            budget: 1 << 29,
            mean_weight: vector::sum(&classes.totals) / rows as f64,
            mean_norm: (0..features).map(|j| moments.squares[j] / moments.weight + offset(j).powi(2)).sum(),
            latency: ROUND_WORK,
            traffic: 300.0 * survey.blocks as f64,
        };
        let frame = Frame { classes: classes.clone(), constant: constant(settings.bias), origin, shape };

        let is_whole = survey.entries <= SMALL;
        let wanted = (12 * shape.width).max(20_000).min(rows / 6).min(DRIVER_ENTRIES / shape.entries_per_row);
        let share = if is_whole { 1.0 } else { wanted as f64 / rows as f64 };
        // Rare classes are drawn more often, and then weighted down.
        let rate = |&class: &usize| share.max(30.0 / survey.counts[class]).min(1.0);
        let rates: Vec<f64> = classes.present.iter().map(rate).chain([share]).collect();
        let (classes, job) = (survey.totals.len(), Job::Sample { rates: rates.clone(), seed: settings.seed });
        let mut sample = Gathered::new(ask(&Question::new(&frame, classes, job))?.excerpts, features)?;
        sample.weights.iter_mut().zip(&sample.labels).for_each(|(weight, &label)| *weight *= share / rates[label as usize]);
        Ok(Self { frame, ask, classes, threads: settings.threads, sample, is_whole })
    }

    pub fn round(&self, job: Job) -> Result<Answer> {
        (self.ask)(&Question::new(&self.frame, self.classes, job))
    }

    fn solve_here(&self, rows: &Gathered, task: &Task, theta: Vec<f64>, monitor: &mut Monitor) -> Result<Solution> {
        let (x, start) = (rows.x.view(), Start { theta, slopes: None });
        let solution = threads::with_threads_for(x.stored() * task.outputs(), self.threads, || {
            solve_copy((x, self.frame.constant), (&rows.labels, &rows.weights), task, start, monitor)
        })??;
        Ok(Solution { slopes: None, ..solution })
    }

    /// Solves a two-class hinge on the rows near the margin, with one mean row for each class's rows
    /// well inside it (Park and Klabjan, arXiv 1607.01400).
    ///
    /// By Jensen's inequality that loss is nowhere above the true one, so its bound holds for the
    /// whole set; near θ the two agree, so its solution lies downhill.
    fn finish_near_margin(&self, task: &Task, mut theta: Vec<f64>, monitor: &mut Monitor) -> Result<Solution> {
        let (shape, goal) = (self.frame.shape, task.goal);
        let share = 0.2_f64.min((DRIVER_ENTRIES / shape.entries_per_row) as f64 / shape.rows as f64);
        let (mut bound, mut stop) = (0.0_f64, Stop::Precision);
        let at = |theta: &[f64], loss: f64, bound: f64, stop: Stop| {
            let (penalty, solver) = (task.penalty.value(theta), "Newton on the rows near the margin");
            Solution { theta: theta.to_vec(), loss, penalty, bound, slopes: None, stop, solver }.judged(&goal)
        };
        let gradient = |theta: &[f64]| Stateless::new(self, task.rule, theta).ask(Request::Gradient(Precision::Double));
        let mut loss = f64::INFINITY;
        for _ in 0..10 {
            let job = Job::NearMargin { rule: task.rule.clone(), theta: theta.clone(), width: 4.0 * task.rule.margin, share };
            let Answer { sums, mut excerpts, .. } = self.round(job)?;
            excerpts.extend((0..).zip(sums.values.chunks(shape.width)).filter_map(|(label, sum)| Excerpt::mean(label, sum)));
            let near = Gathered::new(excerpts, shape.width - 1)?;
            let before = at(&theta, sums.tally.loss, bound, stop);
            loss = before.loss;
            if !(near.labels.contains(&0) && near.labels.contains(&1)) {
                break;
            }
            let tol = 0.5 * goal.allowed(before.objective(), bound) / before.objective();
            let reduced = self.solve_here(&near, &Task { goal: Goal { tol: tol.min(0.5 * goal.tol), ..goal }, ..*task }, theta.clone(), &mut monitor.silent())?;
            bound = bound.max(reduced.bound);
            let mut sums = gradient(&reduced.theta)?;
            let reached = at(&reduced.theta, sums.tally.loss, bound, stop);
            if reached.stop == Stop::Certified || reached.objective() - bound <= 0.3 * (before.objective() - bound) {
                theta = reduced.theta;
            } else {
                // Search back from the far end, where the gradient is already known.
                vector::add_scaled(&mut theta, -1.0, &reduced.theta);
                let (back, line) = (&theta, Line::new(task, &reduced.theta, &sums.values, &theta));
                let mut rows = Stateless::new(self, task.rule, &reduced.theta);
                rows.ask(Request::Aim(back.into(), Precision::Double))?;
                let step = if line.slope < 0.0 { line.search(&mut rows)? } else { 0.0 };
                vector::update(&mut theta, &reduced.theta, |back, far| far + step * back);
                sums = gradient(&theta)?;
            }
            loss = sums.tally.loss;
            let now = at(&theta, loss, bound, stop);
            monitor.record(now.objective(), now.gap());
            stop = if now.stop == Stop::Certified { now.stop } else { monitor.stop().unwrap_or(stop) };
            if stop != Stop::Precision {
                break;
            }
        }
        Ok(at(&theta, loss, bound, stop))
    }
}

/// Dense blocks are centred. If any block is sparse, only columns with a large offset are.
fn origin(survey: &Survey) -> Vec<f64> {
    // Blocks of either precision must subtract the same numbers.
    let mean = |j: usize| f64::from(survey.moments.mean[j].clamp(-1e38, 1e38) as f32);
    let features = survey.moments.mean.len();
    let Some(columns) = &survey.offset_columns else { return (0..features).map(mean).collect() };
    let mut origin = vec![0.0; features];
    columns.iter().filter(|&&j| mean(j).abs() > 30.0).for_each(|&j| origin[j] = mean(j));
    if origin.iter().all(|&offset| offset == 0.0) { Vec::new() } else { origin }
}

impl Holder for Cluster<'_> {
    fn shape(&self) -> Shape {
        self.frame.shape
    }

    fn solve(&self, task: &Task, start: Start, monitor: &mut Monitor) -> Result<Solution> {
        let mut theta = start.theta;
        if self.is_whole {
            return self.solve_here(&self.sample, task, theta, monitor);
        }
        let shape = self.frame.shape;
        let is_cold = theta[..theta.len() - task.outputs()].iter().all(|&w| w == 0.0);
        if is_cold && self.sample.labels.len() > shape.width {
            // At the same C a sample is regularised more heavily, which suits its smaller size. A
            // huge C is held back so that the sample is not separated.
            let rule = Rule { c: task.rule.c * (1e4 / task.stiffness(&shape)).min(1.0), ..task.rule.clone() };
            let rough = Task { rule: &rule, goal: Goal::gap(1e-2), ..*task };
            theta = self.solve_here(&self.sample, &rough, theta, &mut monitor.silent())?.theta;
        }
        let mut best = None;
        if task.rule.loss == LossKind::Hinge && task.rule.coding == Coding::binary() && self.classes == 2 {
            let solution = self.finish_near_margin(task, theta, monitor)?;
            if solution.stop != Stop::Precision {
                return Ok(solution);
            }
            theta = best.insert(solution).theta.clone();
        }
        let mut rows = Stateless::new(self, task.rule, &theta);
        Ok(descend(&mut rows, task, theta, false, monitor)?.or_better(best).judged(&task.goal))
    }

    fn range(&self, rule: &Rule, theta: &[f64]) -> Result<(f64, f64)> {
        Ok(Stateless::new(self, rule, theta).ask(Request::Range)?.range.unwrap_or_default())
    }

    fn works_row_by_row(&self, _: &Task) -> bool {
        false
    }
}
