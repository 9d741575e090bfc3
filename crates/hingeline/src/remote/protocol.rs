//! Questions for a block of rows, and how a block answers them.

use serde::{Deserialize, Serialize};

use super::excerpt::Excerpt;
use super::margin::{Fetched, NearMargin};
use super::replay::Replay;
use super::survey::Survey;
use super::triangles::Triangles;
use crate::backend::{Backend, Form, Importance, Local, Request, Rows, Sampling, Sums};
use crate::control::Alarm;
use crate::error::check_len;
use crate::linalg::Features;
use crate::problem::{Classes, Datafit, Shape};
use crate::{Data, Error, Result, threads};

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
    /// Rebuild the state of a backend, and answer a request.
    Backend { datafit: Datafit, replay: Replay, request: Request<'static> },
    /// For a two-class hinge.
    NearMargin(NearMargin),
}

impl Job {
    /// The whole Gram matrices that it asks for, if any.
    fn grams(&self) -> Option<(Form, Sampling)> {
        match self {
            Self::Backend { request: Request::Curvature(form, sampling), .. }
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
    /// Whether it was merged from answers that did not match.
    pub(super) is_damaged: bool,
}

/// The error for a question or an answer that was altered on its way.
pub(super) fn damaged(part: &str) -> Error {
    Error::Remote(format!("a message is damaged: {part} is wrong"))
}

impl Answer {
    /// In the answer to [`Question::survey`], the number of classes that the blocks know of.
    pub fn classes(&self) -> usize {
        self.survey.totals.len()
    }

    /// The answer of both sets of blocks. The same order of merging gives the same bits.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        let lengths = [self.sums.values.len(), other.sums.values.len()];
        let is_alike = lengths[0] == lengths[1] || lengths.contains(&0);
        if self.check().and(other.check()).is_err() || !is_alike {
            return Self { is_damaged: true, ..Self::default() };
        }
        self.excerpts.extend(other.excerpts);
        self.fetched.extend(other.fetched);
        let survey = self.survey.merge(other.survey);
        let (triangles, is_damaged) = match (self.triangles, other.triangles) {
            (Some(own), Some(more)) => {
                own.merge(more).map_or((None, true), |sum| (Some(sum), false))
            }
            (own, more) => (own.or(more), false),
        };
        Self { survey, triangles, is_damaged, sums: self.sums.merge(other.sums), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_whole = !self.is_damaged && self.survey.is_whole();
        if is_whole { Ok(()) } else { Err(damaged("the form of an answer")) }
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
        if ![0, block.x.columns()].contains(&self.origin.len()) {
            return Err(damaged("the origin"));
        }
        let block_seed = fastrand::Rng::with_seed(block_id).u64(..) >> 2;
        let (mut ids, targets) = self.classes.select(block);
        if ids.is_empty() {
            return Ok(Answer::default());
        }
        let shifted = (block.x.is_sparse() && !self.origin.is_empty()).then(|| {
            // In f32 the differences would be rounded, and the proof be for other numbers.
            let copy =
                block.x.gather(&ids, (block.x.columns(), true), |j, value| (j as u32, value));
            copy.less(&self.origin)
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
            targets: targets.view(),
            huge_columns: &[],
            importance: &Importance::default(),
            shape,
        };
        match job {
            Job::Sample { rates, seed } => {
                let mut rng = fastrand::Rng::with_seed(seed ^ block_seed);
                let is_drawn = |&i: &u32| {
                    rates
                        .get(targets.labels[i as usize] as usize)
                        .is_some_and(|&rate| rng.f64() < rate)
                };
                let drawn: Vec<u32> = (0..ids.len() as u32).filter(is_drawn).collect();
                Ok(Answer { excerpts: vec![Excerpt::of(&rows, &drawn)], ..Answer::default() })
            }
            Job::Backend { datafit, replay, request } => {
                let mut local = Local::new(rows, datafit, Alarm::default());
                let mut request = request.clone();
                if let Request::Curvature(_, sampling) | Request::Submatrices(_, sampling) =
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
