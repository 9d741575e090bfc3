//! The Hessian, or a stand-in for it, as Gram matrices of the rows that have curvature.

use serde::{Deserialize, Serialize};

use super::members::{Members, Shortlist};
use super::share::Share;
use super::{Local, Shape, Sums};
use crate::matrix::{Features, Precision, vector, zeros};
use crate::objective::{Coding, Rule};
use crate::threads;

/// Which Gram matrices to build, from the cheapest to the most faithful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    /// The diagonal of the shared one.
    Diagonal,
    /// One for all scores, weighted by their mean curvature.
    Shared,
    /// The Hessian's diagonal blocks for these scores.
    Blocks { first: usize, count: usize },
    /// One for each pair of classes c > c′, in order. A joint Hessian is their sum, each times
    /// (e_c − e_c′)(e_c − e_c′)ᵀ.
    Pairs,
}

impl Form {
    /// Whether a holder in memory updates these matrices. Under a loss with a margin, few rows change
    /// their curvature from one step to the next.
    pub fn is_updated(self, rule: &Rule, shape: &Shape) -> bool {
        let k = rule.coding.outputs();
        let is_per_score =
            (self == Self::Shared && k == 1) || self == Self::Blocks { first: 0, count: k };
        let pays = shape.gram_work_per_row > shape.width * shape.width / 8 && shape.traffic == 0.0;
        is_per_score
            && rule.loss.has_margin()
            && pays
            && 48 * k * shape.width * shape.width <= shape.budget
    }

    pub fn count(self, outputs: usize) -> usize {
        match self {
            Self::Diagonal | Self::Shared => 1,
            Self::Blocks { count, .. } => count,
            Self::Pairs => outputs * (outputs - 1) / 2,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sampling {
    /// A matrix with more rows than this share of all rows is estimated from about that many.
    pub share: f64,
    pub precision: Precision,
    pub seed: u64,
}

/// A Gram matrix that is updated as rows enter and leave it.
pub(super) struct Kept {
    members: Members,
    gram: Vec<f64>,
    precision: Precision,
    /// Rows that have come and gone. Each leaves a little rounding error behind.
    churn: usize,
}

impl Share<'_> {
    fn members(&self, form: Form, coding: &Coding, target: f64) -> Vec<Members> {
        let mut lists = vec![Shortlist::new(target); form.count(coding.outputs())];
        let joint = coding.is_joint();
        self.for_each_curved(|id, label, h, coupling| {
            let total = if joint { vector::sum(h) } else { 0.0 };
            // The share of each term's curvature that lies between its class and the row's own.
            let own = 1.0 - coupling * total;
            let class = |term| if joint { coding.class_of_term(label, term) } else { term };
            match form {
                Form::Diagonal | Form::Shared => {
                    let trace = h.iter().map(|h| h - coupling * h * h).sum::<f64>() + total * own;
                    lists[0].push(id, trace / h.len() as f64);
                }
                Form::Blocks { first, .. } => {
                    let diagonal =
                        h.iter().enumerate().map(|(j, h)| (class(j), h - coupling * h * h));
                    for (c, weight) in diagonal.chain([(label as usize, total * own)]) {
                        if let Some(list) = lists.get_mut(c.wrapping_sub(first)) {
                            list.push(id, weight);
                        }
                    }
                }
                Form::Pairs => {
                    let pair = |a: usize, b: usize| a.max(b) * (a.max(b) - 1) / 2 + a.min(b);
                    for (j, &curvature) in h.iter().enumerate().filter(|(_, h)| **h > 0.0) {
                        lists[pair(class(j), label as usize)].push(id, curvature * own);
                        for (i, other) in h[..j].iter().enumerate().filter(|_| coupling > 0.0) {
                            lists[pair(class(j), class(i))].push(id, coupling * curvature * other);
                        }
                    }
                }
            }
        });
        lists.into_iter().map(|list| list.members).collect()
    }
}

impl Local<'_> {
    /// Calls `visit` with the id, label, h and γ of each row that has curvature, costs included.
    pub fn for_each_curved(&self, mut visit: impl FnMut(u32, u32, &[f64], f64)) {
        self.shares.iter().for_each(|share| share.for_each_curved(&mut visit));
    }

    pub(super) fn grams(
        &mut self,
        form: Form,
        columns: Option<&[u32]>,
        sampling: Sampling,
    ) -> Sums {
        let (features, coding) = (self.rows.features, &self.rule.coding);
        let target = (sampling.share * self.rows.ids.len() as f64).max(1.0);
        let parts =
            threads::map(self.shares.iter().collect(), |share| share.members(form, coding, target));
        let width = columns.map_or(features.width(), |columns| columns.len() + 1);
        let size = if form == Form::Diagonal { width } else { width * width };
        let count = form.count(coding.outputs());
        let keeps = columns.is_none() && form.is_updated(self.rule, &self.rows.shape);
        let mut kept = std::mem::take(&mut self.kept);
        if kept.len() != count || !keeps {
            kept = (0..count).map(|_| None).collect();
        }

        let add = |members: &Members, sum: &mut [f64]| {
            // Threads split one matrix's rows only when there are too few matrices to go round.
            let work = members.ids.len() * features.gram_work_per_row() / 200;
            let ways = (threads::shares(work.saturating_sub(size / 2)) / count)
                .min(1 + self.rows.shape.budget / (24 * size))
                .max(1);
            let mut spares: Vec<Vec<f64>> = (1..ways).map(|_| zeros(size)).collect();
            let sums = std::iter::once(&mut *sum).chain(spares.iter_mut().map(Vec::as_mut_slice));
            let jobs = threads::parts(members.ids.len(), ways).into_iter().zip(sums);
            threads::map(jobs.collect(), |(part, sum)| {
                self.add_gram(
                    (&members.ids[part.clone()], &members.weights[part]),
                    (form, columns),
                    sampling.precision,
                    sum,
                );
            });
            spares.iter().for_each(|spare| vector::add_scaled(sum, 1.0, spare));
        };
        let build = |(index, (sum, kept)): (usize, (&mut [f64], &mut Option<Kept>))| {
            let lists: Vec<&Members> = parts.iter().map(|lists| &lists[index]).collect();
            let (members, sampled) = Members::draw(&lists, target, sampling.seed + index as u64);
            if let Some(earlier) =
                kept.as_mut().filter(|earlier| !sampled && earlier.precision == sampling.precision)
            {
                // A new σ scales every weight alike.
                let ratio = members.lightest() / earlier.members.lightest();
                let [joined, left] = earlier.members.changes_to(ratio, &members);
                let changed = joined.ids.len() + left.ids.len();
                earlier.churn += changed;
                if changed < members.ids.len() && earlier.churn < 8 * members.ids.len() {
                    add(&left, sum);
                    vector::update(sum, &earlier.gram, |left, earlier| ratio * earlier - left);
                    add(&joined, sum);
                    earlier.gram.copy_from_slice(sum);
                    earlier.members = members;
                    return false;
                }
            }
            add(&members, sum);
            *kept = (keeps && !sampled).then(|| Kept {
                members,
                gram: sum.to_vec(),
                precision: sampling.precision,
                churn: 0,
            });
            sampled
        };
        let mut values: Vec<f64> = zeros(count * size);
        let sampled =
            threads::map(values.chunks_mut(size).zip(&mut kept).enumerate().collect(), build)
                .contains(&true);
        self.kept = kept;
        Sums { values, sampled, ..Sums::default() }
    }

    fn add_gram(
        &self,
        (ids, weights): (&[u32], &[f64]),
        (form, columns): (Form, Option<&[u32]>),
        precision: Precision,
        sum: &mut [f64],
    ) {
        let (features, abandon) = (self.rows.features, || self.alarm.ringing().is_some());
        match (form, columns) {
            (Form::Diagonal, _) => features.add_squares(ids, weights, sum),
            (_, None) => features.add_gram(ids, weights, precision, sum, &abandon),
            (_, Some(columns)) => {
                let copy = features.x.gather_columns(ids, columns);
                let ids: Vec<u32> = (0..ids.len() as u32).collect();
                let centre: Vec<f64> = columns
                    .iter()
                    .filter_map(|&j| features.centre().get(j as usize).copied())
                    .collect();
                Features::new(copy.view(), features.constant)
                    .centred(&centre)
                    .add_gram(&ids, weights, precision, sum, &abandon);
            }
        }
    }
}
