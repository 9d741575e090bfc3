//! Solving on a cluster in few rounds: start from a sample, and finish a hinge at the driver.

use super::excerpt::Gathered;
use super::protocol::{Answer, Frame, Job, Question, damaged};
use super::replay::Stateless;
use super::survey::Survey;
use super::{Ask, margin};
use crate::backend::{Backend, RowSource, is_large_offset};
use crate::certificate::{Outcome, Solved};
use crate::control::Monitor;
use crate::linalg::vector;
use crate::plan::{self, Machine};
use crate::problem::{Classes, Coding, Datafit, Goal, LossKind, Problem, Shape, Start};
use crate::solvers::{Budget, descent};
use crate::train::{Solvable, constant, solve_copy};
use crate::{Bias, Result, Settings, threads};

/// Data of up to this many entries are simply sent to the driver.
const SMALL: usize = 200_000;
/// The most entries that the driver holds in the sample, and again near the margin.
const DRIVER_ENTRIES: usize = 24 << 20;
/// The most rows, since every problem is told which they are.
const DRIVER_ROWS: usize = 1 << 20;
/// The work that a round costs by itself: about a fifth of a second.
const ROUND_WORK: f64 = 1e10;
/// The work of bringing one number of an answer to the driver.
const NUMBER_WORK: f64 = 2000.0;

/// A sample is solved at no more than this stiffness, so that it is not separated.
const SAMPLE_STIFFNESS: f64 = 1e4;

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
        for (weight, &label) in sample.targets.weights.iter_mut().zip(&sample.targets.labels) {
            *weight *= share / rates.get(label as usize).ok_or_else(|| damaged("a label"))?;
        }
        Ok(Self { frame, ask, threads: settings.threads, sample, is_whole })
    }

    pub fn round(&self, job: Job) -> Result<Answer> {
        let mut answer = (self.ask)(&Question::new(&self.frame, job))?;
        answer.check()?;
        if let Some(triangles) = answer.triangles.take() {
            answer.sums.values = triangles.unpack(self.frame.shape.width)?;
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
        problem: &Problem,
        theta: Vec<f64>,
        monitor: &mut Monitor,
    ) -> Result<Solved> {
        let (x, start) = (rows.x.view(), Start::at(theta));
        threads::with_threads_for(x.stored() * problem.outputs(), self.threads, || {
            solve_copy((x, self.frame.constant), rows.targets.view(), problem, start, monitor)
        })?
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

impl RowSource for Cluster<'_> {
    fn shape(&self) -> Shape {
        self.frame.shape
    }

    fn backend<'a>(&'a self, datafit: &'a Datafit) -> Box<dyn Backend + 'a> {
        Box::new(Stateless::new(self, datafit))
    }
}

impl Solvable for Cluster<'_> {
    fn solve(
        &self,
        problem: &Problem,
        start: Start,
        machine: Machine,
        monitor: &mut Monitor,
    ) -> Result<Solved> {
        let (shape, datafit) = (self.frame.shape, problem.datafit);
        let (is_cold, mut theta) = (start.is_cold(problem.outputs()), start.theta);
        if self.is_whole {
            return self.solve_here(&self.sample, problem, theta, monitor);
        }
        if is_cold && (shape.sparse || self.sample.x.view().rows() > shape.width) {
            // At the same C a sample is regularised more heavily, which suits its smaller size.
            let c = datafit.c * (SAMPLE_STIFFNESS / problem.stiffness(&shape)).min(1.0);
            let datafit = Datafit { c, ..datafit.clone() };
            let rough = Problem { datafit: &datafit, goal: Goal::gap(1e-2), ..*problem };
            theta = self
                .solve_here(&self.sample, &rough, theta, &mut monitor.silent())?
                .proof
                .into_start()
                .theta;
        }
        let mut best = None;
        if datafit.loss == LossKind::Hinge
            && datafit.coding == Coding::binary()
            && self.frame.class_count == 2
        {
            let solved = margin::solve(self, problem, theta, monitor)?;
            if solved.is_final() {
                return Ok(solved);
            }
            theta = best.insert(solved.proof).theta().to_vec();
        }
        // Of all the methods, only the primal solvers apply to remote rows, so there is one step.
        let method = plan::plan(problem, &shape, false, machine)[0].method;
        let mut rows = Stateless::new(self, datafit);
        monitor.note_finisher(method);
        match descent::solve(
            method,
            &mut rows,
            problem,
            Start::at(theta),
            Budget::UNLIMITED,
            monitor,
        )? {
            Outcome::Solved(Solved { proof, exit }) => {
                Ok(Solved::new(proof.or_better(best), &problem.goal, monitor, exit))
            }
            Outcome::Start(_) => unreachable!("only local rows have an active set"),
        }
    }
}
