//! Solving on a cluster in few rounds: start from a sample, and finish a hinge at the driver.

use super::excerpt::Gathered;
use super::protocol::{Answer, Frame, Job, Question};
use super::replay::Stateless;
use super::survey::Survey;
use super::{Ask, margin};
use crate::control::Monitor;
use crate::matrix::vector;
use crate::objective::{Coding, LossKind, Rule};
use crate::solver::{
    Classes, Goal, Holder, Solution, Start, Task, constant, descend, is_large_offset, solve_copy,
};
use crate::sweep::{Request, Shape, Sweep};
use crate::{Bias, Result, Settings, Stop, threads};

/// Data of up to this many entries are simply sent to the driver.
const SMALL: usize = 200_000;
/// The most entries that the driver holds in the sample, and again near the margin.
const DRIVER_ENTRIES: usize = 24 << 20;
/// The most rows, since every task is told which they are.
const DRIVER_ROWS: usize = 1 << 20;
/// The work that a round costs by itself: about a fifth of a second.
const ROUND_WORK: f64 = 1e10;
/// The work of bringing one number of an answer to the driver.
const NUMBER_WORK: f64 = 2000.0;

pub(super) struct Cluster<'a> {
    pub frame: Frame,
    ask: &'a Ask<'a>,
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
            category: None,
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
            traffic: NUMBER_WORK,
        };
        let frame = Frame {
            classes: classes.clone(),
            class_count: survey.totals.len(),
            constant: constant(settings.bias),
            origin,
            shape,
        };

        let is_whole = survey.entries <= SMALL;
        let wanted = (12 * shape.width)
            .max(20_000)
            .min(rows / 6)
            .min(DRIVER_ENTRIES / shape.entries_per_row);
        let share = if is_whole { 1.0 } else { wanted as f64 / rows as f64 };
        // Rare classes are drawn more often, and then weighted down.
        let rate = |&class: &usize| share.max(30.0 / survey.counts[class]).min(1.0);
        let rates: Vec<f64> = classes.present.iter().map(rate).chain([share]).collect();
        let job = Job::Sample { rates: rates.clone(), seed: settings.seed };
        let excerpts = ask(&Question::new(&frame, job))?.excerpts;
        let mut sample = Gathered::new(&excerpts.iter().collect::<Vec<_>>(), features)?;
        sample
            .weights
            .iter_mut()
            .zip(&sample.labels)
            .for_each(|(weight, &label)| *weight *= share / rates[label as usize]);
        Ok(Self { frame, ask, threads: settings.threads, sample, is_whole })
    }

    pub fn round(&self, job: Job) -> Result<Answer> {
        let mut answer = (self.ask)(&Question::new(&self.frame, job))?;
        if let Some(triangles) = answer.triangles.take() {
            answer.sums.values = triangles.unpack(self.frame.shape.width);
        }
        Ok(answer)
    }

    /// The most rows that the driver may hold near the margin: a third of them, and one for each
    /// weight, since that many may lie on it.
    pub fn capacity(&self) -> usize {
        let Shape { rows, width, entries_per_row, .. } = self.frame.shape;
        (rows / 3 + width.min(rows / 3)).min(DRIVER_ENTRIES / entries_per_row).min(DRIVER_ROWS)
    }

    pub fn solve_here(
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
}

/// Dense blocks are centred. If any block is sparse, only columns with a large offset are.
fn origin(survey: &Survey) -> Vec<f64> {
    // Blocks of either precision must subtract the same numbers.
    let mean = |j: usize| f64::from(survey.moments.mean[j].clamp(-1e38, 1e38) as f32);
    let features = survey.moments.mean.len();
    let Some(columns) = &survey.offset_columns else { return (0..features).map(mean).collect() };
    let mut origin = vec![0.0; features];
    columns.iter().filter(|&&j| is_large_offset(mean(j))).for_each(|&j| origin[j] = mean(j));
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
        if is_cold && (shape.sparse || self.sample.labels.len() > shape.width) {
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
            && self.frame.class_count == 2
        {
            let solution = margin::solve(self, task, theta, monitor)?;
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
