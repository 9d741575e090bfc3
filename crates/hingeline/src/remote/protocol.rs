//! Questions for a block of rows, and how a block answers them.

use serde::{Deserialize, Serialize};

use super::excerpt::Excerpt;
use super::replay::Replay;
use crate::control::Alarm;
use crate::error::check_len;
use crate::matrix::{Features, Moments, vector};
use crate::objective::Rule;
use crate::solver::Classes;
use crate::sweep::{Local, Request, Rows, Shape, Sums, Sweep};
use crate::{Data, Result, threads};

/// One round's request to every block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    features: usize,
    classes: usize,
    /// Nothing, for the survey that opens a fit.
    job: Option<(Frame, Job)>,
}

/// How every block is to see its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Frame {
    pub classes: Classes,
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
    /// For a two-class hinge: send the `share` of the rows that are nearest the margin, and the sum of
    /// each class's other rows inside it.
    NearMargin { rule: Rule, theta: Vec<f64>, share: f64 },
}

/// What one or more blocks reply. The default is the answer of no block at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub(super) survey: Option<Survey>,
    pub(super) sums: Sums,
    pub(super) excerpts: Vec<Excerpt>,
}

/// What a fit is planned from. It counts only rows with a weight above zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Survey {
    pub blocks: usize,
    /// Each class's summed weight, and its number of rows.
    pub totals: Vec<f64>,
    pub counts: Vec<f64>,
    pub moments: Moments,
    /// Summed over rows: their stored entries, and the work of a Gram matrix.
    pub entries: usize,
    pub gram_work: usize,
    /// If any block is sparse, the columns in which all its rows have a large offset.
    pub offset_columns: Option<Vec<usize>>,
}

impl Survey {
    fn of(data: &Data) -> Result<Option<Self>> {
        let ids: Vec<u32> =
            data.rows().filter(|&row| data.weight(row) > 0.0).map(|row| row as u32).collect();
        if ids.is_empty() {
            return Ok(None);
        }
        let (x, mut counts) = (data.x, vec![0.0; data.classes]);
        let features = Features::new(x, 0.0);
        features.squared_norms(&ids)?;
        ids.iter().for_each(|&id| counts[data.labels[id as usize] as usize] += 1.0);
        let weights: Vec<f64> = ids.iter().map(|&id| data.weight(id as usize)).collect();
        Ok(Some(Self {
            blocks: 1,
            totals: Classes::totals(data),
            counts,
            moments: x.moments(&ids, &weights),
            entries: ids.len() * features.entries_per_row(),
            gram_work: ids.len() * features.gram_work_per_row(),
            offset_columns: x
                .is_sparse()
                .then(|| x.offset_columns(&ids).iter().map(|offset| offset.0).collect()),
        }))
    }

    fn merge(mut self, other: Self) -> Self {
        vector::add_scaled(&mut self.totals, 1.0, &other.totals);
        vector::add_scaled(&mut self.counts, 1.0, &other.counts);
        let common = |a: Vec<usize>, b: Vec<usize>| {
            a.into_iter().filter(|j| b.binary_search(j).is_ok()).collect()
        };
        Self {
            blocks: self.blocks + other.blocks,
            moments: self.moments.merge(other.moments),
            entries: self.entries + other.entries,
            gram_work: self.gram_work + other.gram_work,
            offset_columns: self
                .offset_columns
                .into_iter()
                .chain(other.offset_columns)
                .reduce(common),
            ..self
        }
    }
}

impl Answer {
    /// The answer of both sets of blocks. The same order of merging gives the same bits.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.excerpts.extend(other.excerpts);
        let survey = self.survey.into_iter().chain(other.survey).reduce(Survey::merge);
        Self { survey, sums: self.sums.merge(other.sums), excerpts: self.excerpts }
    }
}

impl Question {
    pub(super) fn survey(features: usize, classes: usize) -> Self {
        Self { features, classes, job: None }
    }

    pub(super) fn new(frame: &Frame, classes: usize, job: Job) -> Self {
        Self { features: frame.shape.width - 1, classes, job: Some((frame.clone(), job)) }
    }

    /// Answers for one block. `block_id` seeds its random draws, so it should differ between blocks
    /// and stay the same when one is asked again. `threads` of 0 means all.
    pub fn answer(&self, block: &Data<'_>, block_id: u64, threads: usize) -> Result<Answer> {
        check_len("features", self.features, block.x.columns())?;
        check_len("classes", self.classes, block.classes)?;
        threads::with_threads_for(block.x.stored(), threads, || match &self.job {
            None => Ok(Answer { survey: Survey::of(block)?, ..Answer::default() }),
            Some((frame, job)) => {
                frame.answer(job, block, fastrand::Rng::with_seed(block_id).u64(..) >> 2)
            }
        })?
    }
}

impl Frame {
    fn answer(&self, job: &Job, block: &Data, block_seed: u64) -> Result<Answer> {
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
        let rows =
            Rows { features: &features, ids: &ids, labels: &labels, weights: &weights, shape };
        match job {
            Job::Sample { rates, seed } => {
                let mut rng = fastrand::Rng::with_seed(seed ^ block_seed);
                let drawn: Vec<usize> =
                    (0..ids.len()).filter(|&i| rng.f64() < rates[labels[i] as usize]).collect();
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
                Ok(Answer { sums: local.ask(request)?, ..Answer::default() })
            }
            Job::NearMargin { rule, theta, share } => near_margin(rows, rule, theta, *share),
        }
    }
}

/// `values` holds, for each label, the weighted sum of its other rows inside the margin, and then
/// their weight.
fn near_margin(rows: Rows, rule: &Rule, theta: &[f64], share: f64) -> Result<Answer> {
    let mut local = Local::new(rows, rule, Alarm::default());
    local.ask(Request::Start(theta.into()))?;
    let terms: Vec<f64> = local.terms().collect();
    let mut near: Vec<usize> = (0..terms.len()).collect();
    near.sort_by(|&a, &b| terms[a].abs().total_cmp(&terms[b].abs()));
    near.truncate((share * terms.len() as f64).ceil() as usize);
    near.sort_unstable();

    let width = rows.features.width();
    let mut sums = Sums { values: vec![0.0; 2 * width], ..Sums::default() };
    sums.tally.loss = rule.loss(rows.block(), &terms, &mut Vec::new());
    for i in (0..terms.len()).filter(|i| terms[*i] > 0.0 && near.binary_search(i).is_err()) {
        let sum = &mut sums.values[rows.labels[i] as usize * width..][..width];
        let held = sum[width - 1] + rows.weights[i];
        rows.features.for_each_in_row(rows.ids[i], |j, x| sum[j] += rows.weights[i] * x);
        sum[width - 1] = held;
    }
    Ok(Answer { sums, excerpts: vec![Excerpt::of(&rows, &near)], survey: None })
}
