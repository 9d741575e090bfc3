//! Questions for a block of rows, and how a block answers them.

use serde::{Deserialize, Serialize};

use super::excerpt::Excerpt;
use super::margin::{Fetched, NearMargin};
use super::replay::Replay;
use super::survey::Survey;
use super::triangles::Triangles;
use crate::control::Alarm;
use crate::error::check_len;
use crate::matrix::Features;
use crate::objective::Rule;
use crate::solver::Classes;
use crate::sweep::{Emphasis, Form, Local, Request, Rows, Sampling, Shape, Sums, Sweep};
use crate::{Data, Result, threads};

/// One round's request to every block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// Nothing, for the survey that opens a fit.
    job: Option<(Frame, Job)>,
}

/// How every block is to see its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Frame {
    pub classes: Classes,
    /// The caller's number of classes.
    pub class_count: usize,
    pub constant: f64,
    /// The point that rows are measured from; empty if it is zero.
    pub origin: Vec<f64>,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Job {
    /// Draw rows at this rate for each label.
    Sample { rates: Vec<f64>, seed: u64 },
    /// Rebuild the state of a holder, and answer a request.
    Sweep { rule: Rule, replay: Replay, request: Request<'static> },
    /// For a two-class hinge.
    NearMargin(NearMargin),
}

impl Job {
    /// The whole Gram matrices that it asks for, if any.
    fn grams(&self) -> Option<(Form, Sampling)> {
        match self {
            Self::Sweep { request: Request::Curvature(form, sampling), .. }
                if *form != Form::Diagonal =>
            {
                Some((*form, *sampling))
            }
            _ => None,
        }
    }
}

/// What one or more blocks reply. The default is the answer of no block at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub(super) survey: Survey,
    pub(super) sums: Sums,
    pub(super) excerpts: Vec<Excerpt>,
    pub(super) fetched: Vec<Fetched>,
    /// Stands for the values of `sums`, if they are Gram matrices.
    pub(super) triangles: Option<Triangles>,
}

impl Answer {
    /// In the answer to [`Question::survey`], the number of classes that the blocks know of.
    pub fn classes(&self) -> usize {
        self.survey.totals.len()
    }

    /// The answer of both sets of blocks. The same order of merging gives the same bits.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.excerpts.extend(other.excerpts);
        self.fetched.extend(other.fetched);
        let survey = self.survey.merge(other.survey);
        let triangles = self.triangles.into_iter().chain(other.triangles).reduce(Triangles::merge);
        Self { survey, triangles, sums: self.sums.merge(other.sums), ..self }
    }
}

impl Question {
    /// The question that opens a fit. It needs no knowledge of the rows.
    pub fn survey() -> Self {
        Self { job: None }
    }

    pub(super) fn new(frame: &Frame, job: Job) -> Self {
        Self { job: Some((frame.clone(), job)) }
    }

    /// About how many numbers for each feature a block works through, however few its rows. Blocks
    /// that are small beside this are better joined, in the same way whenever it is the same.
    pub fn overhead(&self) -> usize {
        self.job.as_ref().map_or(1, |(frame, job)| {
            let outputs = frame.classes.coding.outputs();
            job.grams().map_or(outputs, |(form, _)| form.count(outputs) * frame.shape.width)
        })
    }

    /// Answers for one block, which need not know of classes above its own labels. `block_id` names
    /// its rows and seeds its random draws, so it must differ between blocks and stay the same when
    /// one is asked again. `threads` of 0 means all.
    pub fn answer(&self, block: &Data<'_>, block_id: u64, threads: usize) -> Result<Answer> {
        threads::with_threads_for(block.x.stored(), threads, || match &self.job {
            None => Ok(Answer { survey: Survey::of(block)?, ..Answer::default() }),
            Some((frame, job)) => frame.answer(job, block, block_id),
        })?
    }
}

impl Frame {
    fn answer(&self, job: &Job, block: &Data, block_id: u64) -> Result<Answer> {
        check_len("features", self.shape.width - 1, block.x.columns())?;
        check_len("classes", self.class_count, block.classes.max(self.class_count))?;
        let block_seed = fastrand::Rng::with_seed(block_id).u64(..) >> 2;
        let (mut ids, labels, weights) = self.classes.select(block);
        if ids.is_empty() {
            return Ok(Answer::default());
        }
        let shifted = (block.x.is_sparse() && !self.origin.is_empty()).then(|| {
            block.x.gather(&ids, (block.x.columns(), true), |j, value| {
                (j as u32, value - self.origin[j])
            })
        });
        if shifted.is_some() {
            ids = (0..ids.len() as u32).collect();
        }
        let x = shifted.as_ref().map_or(block.x, |shifted| shifted.view());
        let features = Features::new(x, self.constant).centred(&self.origin);
        let shape = Shape { rows: ids.len(), ..self.shape };
        let rows = Rows {
            features: &features,
            ids: &ids,
            labels: &labels,
            weights: &weights,
            emphasis: &Emphasis::default(),
            shape,
        };
        match job {
            Job::Sample { rates, seed } => {
                let mut rng = fastrand::Rng::with_seed(seed ^ block_seed);
                let is_drawn = |&i: &u32| rng.f64() < rates[labels[i as usize] as usize];
                let drawn: Vec<u32> = (0..ids.len() as u32).filter(is_drawn).collect();
                Ok(Answer { excerpts: vec![Excerpt::of(&rows, &drawn)], ..Answer::default() })
            }
            Job::Sweep { rule, replay, request } => {
                let mut local = Local::new(rows, rule, Alarm::default());
                let mut request = request.clone();
                if let Request::Curvature(_, sampling) | Request::Corners(_, sampling) =
                    &mut request
                {
                    sampling.seed ^= block_seed;
                }
                replay.rebuild(&mut local, &request)?;
                let mut sums = local.ask(request)?;
                let triangles = job.grams().map(|(_, sampling)| {
                    Triangles::pack(
                        &std::mem::take(&mut sums.values),
                        shape.width,
                        sampling.precision,
                    )
                });
                Ok(Answer { sums, triangles, ..Answer::default() })
            }
            Job::NearMargin(job) => job.answer(rows, (block_id, block.fingerprint())),
        }
    }
}
