//! The Hessian, or a stand-in for it, as Gram matrices of the rows that have curvature.

use serde::{Deserialize, Serialize};

use super::share::Share;
use super::{Local, Sums};
use crate::matrix::{Features, Precision, vector, zeros};
use crate::objective::Coding;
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

/// The rows of one Gram matrix.
#[derive(Clone, Default)]
struct Members {
    ids: Vec<u32>,
    weights: Vec<f64>,
}

/// A list that sheds most of its light rows as it grows, well short of where a draw would.
#[derive(Clone, Default)]
struct Shortlist {
    members: Members,
    /// Lighter rows are pooled, and the one that fills the pool stands for it.
    floor: f64,
    pool: f64,
    total: f64,
    target: f64,
}

impl Shortlist {
    #[inline]
    fn push(&mut self, id: u32, mut weight: f64) {
        if weight <= self.floor {
            self.pool += weight;
            if self.pool <= self.floor {
                return;
            }
            self.pool -= self.floor;
            weight = self.floor;
        }
        self.members.push(id, weight);
        self.total += weight;
        if self.members.ids.len() as f64 > self.target {
            self.floor = 0.5 * self.total / self.target;
        }
    }
}

impl Members {
    #[inline]
    fn push(&mut self, id: u32, weight: f64) {
        if weight > 0.0 {
            self.ids.push(id);
            self.weights.push(weight);
        }
    }

    /// Joins the parts. Past `target` rows, draws rows in proportion to their weight, without bias:
    /// the heavy ones are all kept, and the rest are stratified.
    fn draw(parts: &[&Self], target: f64, seed: u64) -> (Self, bool) {
        let all = || parts.iter().flat_map(|part| part.ids.iter().zip(&part.weights));
        if parts.iter().map(|part| part.ids.len()).sum::<usize>() as f64 <= target {
            let (ids, weights) = all().unzip();
            return (Self { ids, weights }, false);
        }
        let mut level = parts.iter().map(|part| vector::sum(&part.weights)).sum::<f64>() / target;
        // Rows above the level use one draw each, so lower it to spend the draws that they leave.
        for _ in 0..2 {
            let used =
                |part: &&Self| part.weights.iter().map(|weight| weight.min(level)).sum::<f64>();
            level = parts.iter().map(used).sum::<f64>() / target;
        }
        let (mut drawn, mut rng) = (Self::default(), fastrand::Rng::with_seed(seed));
        let (mut passed, mut strata, mut next) = (0.0, 0.0, level * rng.f64());
        for (&id, &weight) in all() {
            if weight >= level {
                drawn.push(id, weight);
                continue;
            }
            passed += weight;
            if passed > next {
                drawn.push(id, level);
                strata += 1.0;
                next = level * (strata + rng.f64());
            }
        }
        (drawn, true)
    }
}

impl Share<'_> {
    fn members(&self, form: Form, coding: &Coding, target: f64) -> Vec<Members> {
        let mut lists =
            vec![Shortlist { target, ..Shortlist::default() }; form.count(coding.outputs())];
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

    pub(super) fn grams(&self, form: Form, columns: Option<&[u32]>, sampling: Sampling) -> Sums {
        let (features, coding) = (self.rows.features, &self.rule.coding);
        let target = (sampling.share * self.rows.ids.len() as f64).max(1.0);
        let parts =
            threads::map(self.shares.iter().collect(), |share| share.members(form, coding, target));
        let width = columns.map_or(features.width(), |columns| columns.len() + 1);
        let size = if form == Form::Diagonal { width } else { width * width };
        let count = form.count(coding.outputs());

        let add = |members: &Members, part: std::ops::Range<usize>, sum: &mut [f64]| {
            let (ids, weights) = (&members.ids[part.clone()], &members.weights[part]);
            let abandon = || self.alarm.ringing().is_some();
            match (form, columns) {
                (Form::Diagonal, _) => features.add_squares(ids, weights, sum),
                (_, None) => features.add_gram(ids, weights, sampling.precision, sum, &abandon),
                (_, Some(columns)) => {
                    let copy = features.x.gather_columns(ids, columns);
                    let ids: Vec<u32> = (0..ids.len() as u32).collect();
                    Features::new(copy.view(), features.constant).add_gram(
                        &ids,
                        weights,
                        sampling.precision,
                        sum,
                        &abandon,
                    );
                }
            }
        };
        let mut values: Vec<f64> = zeros(count * size);
        let build = |(index, sum): (usize, &mut [f64])| {
            let lists: Vec<&Members> = parts.iter().map(|lists| &lists[index]).collect();
            let (members, sampled) = Members::draw(&lists, target, sampling.seed + index as u64);
            // Threads split one matrix's rows only when there are too few matrices to go round.
            let work = members.ids.len() * features.gram_work_per_row() / 200;
            let ways = (threads::shares(work) / count)
                .min(1 + self.rows.shape.budget / (24 * size))
                .max(1);
            let mut spares: Vec<Vec<f64>> = (1..ways).map(|_| zeros(size)).collect();
            let sums = std::iter::once(&mut *sum).chain(spares.iter_mut().map(Vec::as_mut_slice));
            let jobs = threads::parts(members.ids.len(), ways).into_iter().zip(sums);
            threads::map(jobs.collect(), |(part, sum)| add(&members, part, sum));
            spares.iter().for_each(|spare| vector::add_scaled(sum, 1.0, spare));
            sampled
        };
        let sampled =
            threads::map(values.chunks_mut(size).enumerate().collect(), build).contains(&true);
        Sums { values, sampled, ..Sums::default() }
    }
}
