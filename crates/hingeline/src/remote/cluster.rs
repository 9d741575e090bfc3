//! Solving on a cluster in few rounds: start from a sample, and finish a hinge at the driver.

use super::Ask;
use super::excerpt::{Excerpt, Gathered};
use super::protocol::{Answer, Frame, Job, Question, Survey};
use super::replay::Stateless;
use crate::control::Monitor;
use crate::matrix::{Precision, vector};
use crate::objective::{Coding, LossKind, Rule};
use crate::solver::{
    Classes, Goal, Holder, Line, Solution, Start, Task, constant, descend, solve_copy,
};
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
    pub fn new(
        settings: &Settings,
        classes: &Classes,
        survey: &Survey,
        ask: &'a Ask<'a>,
    ) -> Result<Self> {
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
            mean_norm: (0..features)
                .map(|j| moments.squares[j] / moments.weight + offset(j).powi(2))
                .sum(),
            latency: ROUND_WORK,
            traffic: 300.0 * survey.blocks as f64,
        };
        let frame =
            Frame { classes: classes.clone(), constant: constant(settings.bias), origin, shape };

        let is_whole = survey.entries <= SMALL;
        let wanted = (12 * shape.width)
            .max(20_000)
            .min(rows / 6)
            .min(DRIVER_ENTRIES / shape.entries_per_row);
        let share = if is_whole { 1.0 } else { wanted as f64 / rows as f64 };
        // Rare classes are drawn more often, and then weighted down.
        let rate = |&class: &usize| share.max(30.0 / survey.counts[class]).min(1.0);
        let rates: Vec<f64> = classes.present.iter().map(rate).chain([share]).collect();
        let (classes, job) =
            (survey.totals.len(), Job::Sample { rates: rates.clone(), seed: settings.seed });
        let mut sample =
            Gathered::new(ask(&Question::new(&frame, classes, job))?.excerpts, features)?;
        sample
            .weights
            .iter_mut()
            .zip(&sample.labels)
            .for_each(|(weight, &label)| *weight *= share / rates[label as usize]);
        Ok(Self { frame, ask, classes, threads: settings.threads, sample, is_whole })
    }

    pub fn round(&self, job: Job) -> Result<Answer> {
        (self.ask)(&Question::new(&self.frame, self.classes, job))
    }

    fn solve_here(
        &self,
        rows: &Gathered,
        task: &Task,
        theta: Vec<f64>,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let (x, start) = (rows.x.view(), Start { theta, slopes: None });
        let solution =
            threads::with_threads_for(x.stored() * task.outputs(), self.threads, || {
                solve_copy(
                    (x, self.frame.constant),
                    (&rows.labels, &rows.weights),
                    task,
                    start,
                    monitor,
                )
            })??;
        Ok(Solution { slopes: None, ..solution })
    }

    /// Solves a two-class hinge on the rows near the margin, with one mean row for each class's rows
    /// well inside it (Park and Klabjan, arXiv 1607.01400).
    ///
    /// By Jensen's inequality that loss is nowhere above the true one, so its bound holds for the
    /// whole set; near θ the two agree, so its solution lies downhill.
    fn finish_near_margin(
        &self,
        task: &Task,
        mut theta: Vec<f64>,
        monitor: &mut Monitor,
    ) -> Result<Solution> {
        let (shape, goal) = (self.frame.shape, task.goal);
        let share =
            0.2_f64.min((DRIVER_ENTRIES / shape.entries_per_row) as f64 / shape.rows as f64);
        let mut bound = 0.0_f64;
        let at = |theta: &[f64], loss: f64, bound: f64, stop: Stop| {
            let (penalty, solver) =
                (task.penalty.value(theta), "Newton on the rows near the margin");
            Solution { theta: theta.to_vec(), loss, penalty, bound, slopes: None, stop, solver }
                .judged(&goal)
        };

        for round in 0.. {
            let job = Job::NearMargin { rule: task.rule.clone(), theta: theta.clone(), share };
            let Answer { sums, mut excerpts, .. } = self.round(job)?;
            excerpts.extend(
                (0..)
                    .zip(sums.values.chunks(shape.width))
                    .filter_map(|(label, sum)| Excerpt::mean(label, sum)),
            );
            let near = Gathered::new(excerpts, shape.width - 1)?;
            let before =
                at(&theta, sums.tally.loss, bound, monitor.stop().unwrap_or(Stop::Precision));
            if before.stop != Stop::Precision
                || round == 12
                || !(near.labels.contains(&0) && near.labels.contains(&1))
            {
                return Ok(before);
            }
            let needed = 0.5 * goal.allowed(before.objective(), bound) / before.objective();
            let rough = Goal {
                tol: needed.max(1e-3 * before.gap() / before.objective()),
                baseline: f64::INFINITY,
                ..goal
            };
            let reduced = self.solve_here(
                &near,
                &Task { goal: rough, ..*task },
                theta.clone(),
                &mut monitor.silent(),
            )?;
            bound = bound.max(reduced.bound);
            let mut rows = Stateless::new(self, task.rule, &reduced.theta);
            let sums = rows.ask(Request::Gradient(Precision::Double))?;
            let reached = at(&reduced.theta, sums.tally.loss, bound, Stop::Precision);
            let objective = reached.objective().min(before.objective());
            monitor.record(objective, objective - bound);
            if reached.stop == Stop::Certified {
                return Ok(reached);
            }
            // Search back from the far end, where the gradient is known.
            vector::add_scaled(&mut theta, -1.0, &reduced.theta);
            let line = Line::new(task, &reduced.theta, &sums.values, &theta);
            rows.ask(Request::Aim(theta.as_slice().into(), Precision::Double))?;
            let overshot = line.slope < 0.0 && reached.gap() > 0.3 * (before.objective() - bound);
            let step = if overshot { line.search(&mut rows)? } else { 0.0 };
            vector::update(&mut theta, &reduced.theta, |back, far| far + step * back);
        }
        unreachable!("the last round always returns")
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
            let rule = Rule {
                c: task.rule.c * (1e4 / task.stiffness(&shape)).min(1.0),
                ..task.rule.clone()
            };
            let rough = Task { rule: &rule, goal: Goal::gap(1e-2), ..*task };
            theta = self.solve_here(&self.sample, &rough, theta, &mut monitor.silent())?.theta;
        }
        let mut best = None;
        if task.rule.loss == LossKind::Hinge
            && task.rule.coding == Coding::binary()
            && self.classes == 2
        {
            let solution = self.finish_near_margin(task, theta, monitor)?;
            if solution.stop != Stop::Precision {
                return Ok(solution);
            }
            theta = best.insert(solution).theta.clone();
        }
        let mut rows = Stateless::new(self, task.rule, &theta);
        Ok(descend(&mut rows, task, theta, f64::INFINITY, monitor)?
            .or_better(best)
            .judged(&task.goal))
    }

    fn range(&self, rule: &Rule, theta: &[f64]) -> Result<(f64, f64)> {
        Ok(Stateless::new(self, rule, theta).ask(Request::Range)?.range.unwrap_or_default())
    }

    fn works_row_by_row(&self, _: &Task) -> bool {
        false
    }
}
