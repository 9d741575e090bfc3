//! The Hessian, or a stand-in for it, as Gram matrices of the rows that have curvature.

use serde::{Deserialize, Serialize};

use super::partition::Partition;
use super::sampling::{Importance, Shortlist, WeightedRows};
use super::{Local, Sums};
use crate::linalg::{Features, Precision, vector, zeros};
use crate::problem::{Coding, Datafit, Shape};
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
    /// As those, but a row links each class only to its heaviest. That is within a small factor of
    /// the Hessian, at a cost that is linear in the classes.
    Stars,
}

impl Form {
    /// Whether a backend in memory updates these matrices. Under a loss with a margin, few rows change
    /// their curvature from one step to the next.
    pub fn is_updated(self, datafit: &Datafit, shape: &Shape) -> bool {
        let k = datafit.coding.outputs();
        let is_per_score =
            (self == Self::Shared && k == 1) || self == Self::Blocks { first: 0, count: k };
        let pays = shape.rows.max(800) * shape.gram_work_per_row > 100 * shape.width * shape.width
            && !shape.is_remote();
        is_per_score
            && datafit.loss.has_margin()
            && pays
            && 48 * k * shape.width * shape.width <= shape.budget
    }

    pub fn count(self, outputs: usize) -> usize {
        match self {
            Self::Diagonal | Self::Shared => 1,
            Self::Blocks { count, .. } => count,
            Self::Pairs | Self::Stars => outputs * (outputs - 1) / 2,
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
pub(super) struct CachedGram {
    members: WeightedRows,
    gram: Vec<f64>,
    precision: Precision,
    /// Rows that have come and gone. Each leaves a little rounding error behind.
    churn: usize,
}

fn copy_lower_half(from: &[f64], to: &mut [f64]) {
    let size = from.len().isqrt();
    for (j, (from, to)) in from.chunks(size).zip(to.chunks_mut(size)).enumerate() {
        to[j..].copy_from_slice(&from[j..]);
    }
}

impl Partition<'_> {
    /// Calls `visit` with each row's mean curvature. Returns each score's summed curvature.
    fn for_each_shared(&self, coding: &Coding, mut visit: impl FnMut(u32, f64)) -> Vec<f64> {
        let mut masses = vec![0.0; coding.outputs()];
        self.for_each_curved(|id, label, h, coupling| {
            if masses.len() == 1 {
                masses[0] += h[0];
                return visit(id, h[0]);
            }
            let (label, total) = (label as usize, vector::sum(h));
            let displaced = masses.get(label).copied();
            vector::update(&mut masses, h, |mass, h| mass + (h - coupling * h * h));
            let mut trace = total - coupling * vector::dot(h, h);
            if let Some(displaced) = displaced.filter(|_| coding.is_joint()) {
                // The last class's term stands in the place of the row's own.
                masses[h.len()] += masses[label] - displaced;
                masses[label] = displaced + total * (1.0 - coupling * total);
                trace += total * (1.0 - coupling * total);
            }
            visit(id, trace / h.len() as f64);
        });
        masses
    }

    /// The rows of each matrix and, for the shared one, each score's summed curvature.
    fn members(
        &self,
        form: Form,
        target: f64,
        importance: &Importance,
    ) -> (Vec<WeightedRows>, Vec<f64>) {
        let coding = &self.datafit.coding;
        let mut lists = vec![Shortlist::new(target); form.count(coding.outputs())];
        if form == Form::Shared {
            let masses = self.for_each_shared(coding, |id, weight| {
                lists[0].push(id, weight * importance.of(id))
            });
            return (vec![lists.remove(0).members], masses);
        }
        let joint = coding.is_joint();
        self.for_each_curved(|id, label, h, coupling| {
            let total = if joint { vector::sum(h) } else { 0.0 };
            // The share of each term's curvature that lies between its class and the row's own.
            let (own, boost) = (1.0 - coupling * total, importance.of(id));
            let class = |term| if joint { coding.class_of_term(label, term) } else { term };
            let pair = |a: usize, b: usize| a.max(b) * (a.max(b) - 1) / 2 + a.min(b);
            match form {
                Form::Stars => {
                    // With each class's spring to the row's free point, as in `precond::row_space`.
                    let springs = h.iter().enumerate().map(|(j, &h)| (class(j), h));
                    let springs = springs.chain([(label as usize, own.max(0.0) / coupling)]);
                    let top = springs
                        .clone()
                        .fold((0, 0.0), |top, spring| if spring.1 > top.1 { spring } else { top });
                    for (c, spring) in springs.filter(|spring| spring.0 != top.0) {
                        lists[pair(c, top.0)].push(id, boost * spring * top.1 / (top.1 + spring));
                    }
                }
                Form::Blocks { first, .. } => {
                    let diagonal =
                        h.iter().enumerate().map(|(j, h)| (class(j), h - coupling * h * h));
                    for (c, weight) in diagonal.chain([(label as usize, total * own)]) {
                        if let Some(list) = lists.get_mut(c.wrapping_sub(first)) {
                            list.push(id, boost * weight);
                        }
                    }
                }
                _ => {
                    for (j, &curvature) in h.iter().enumerate().filter(|(_, h)| **h > 0.0) {
                        lists[pair(class(j), label as usize)].push(id, boost * curvature * own);
                        for (i, other) in h[..j].iter().enumerate().filter(|_| coupling > 0.0) {
                            lists[pair(class(j), class(i))]
                                .push(id, boost * coupling * curvature * other);
                        }
                    }
                }
            }
        });
        (lists.into_iter().map(|list| list.members).collect(), Vec::new())
    }
}

impl Local<'_> {
    /// Calls `visit` with the id, label, h and γ of each row that has curvature, costs included.
    pub fn for_each_curved(&self, mut visit: impl FnMut(u32, u32, &[f64], f64)) {
        self.partitions.iter().for_each(|part| part.for_each_curved(&mut visit));
    }

    /// For each score, its `count` rows of most curvature, and the curvature of the rest.
    pub fn heaviest(&self, count: usize) -> Vec<(WeightedRows, f64)> {
        let coding = &self.datafit.coding;
        let form = match coding.outputs() {
            1 => Form::Shared,
            count => Form::Blocks { first: 0, count },
        };
        let parts = threads::map(self.partitions.iter().collect(), |part| {
            part.members(form, 2.0 * count as f64, &Importance::default()).0
        });
        let lists = |c: usize| parts.iter().map(|lists| &lists[c]).collect::<Vec<_>>();
        (0..coding.outputs()).map(|c| WeightedRows::heaviest(&lists(c), count)).collect()
    }

    pub(super) fn diagonal(&self) -> Sums {
        let features = self.rows.features;
        let parts = threads::map(self.partitions.iter().collect(), |part| {
            let mut values: Vec<f64> = zeros(features.width());
            let masses = part.for_each_shared(&self.datafit.coding, |id, weight| {
                features.for_each_in_row(id, |j, x| values[j] += weight * x * x)
            });
            Sums { values, masses, ..Sums::default() }
        });
        parts.into_iter().fold(Sums::default(), Sums::merge)
    }

    pub(super) fn grams(
        &mut self,
        form: Form,
        columns: Option<&[Vec<u32>]>,
        sampling: Sampling,
    ) -> Sums {
        let (features, coding) = (self.rows.features, &self.datafit.coding);
        let target = (sampling.share * self.rows.ids.len() as f64).max(1.0);
        let parts = threads::map(self.partitions.iter().collect(), |part| {
            part.members(form, target, self.rows.importance)
        });
        let count = form.count(coding.outputs());
        let columns_of = |index: usize| columns.map(|columns| &columns[index][..]);
        let size_of = |index: usize| {
            columns_of(index).map_or(features.width(), |columns| columns.len() + 1).pow(2)
        };
        let keeps = columns.is_none() && form.is_updated(self.datafit, &self.rows.shape);
        let mut kept = std::mem::take(&mut self.kept);
        if kept.len() != count || !keeps {
            kept = (0..count).map(|_| None).collect();
        }

        let row_work = features.gram_work_per_row();
        let add = |index: usize, members: &WeightedRows, sum: &mut [f64]| {
            // Threads share one matrix only when there are too few to go round. They split a large
            // product's results, and otherwise the rows.
            let (size, work) = (sum.len(), members.ids.len() * row_work / 200);
            let threads = (threads::shares(work.saturating_sub(size / 2)) / count).max(1);
            let ways = match size > 1 << 20 {
                true => 1,
                false => threads.min(1 + self.rows.shape.budget / (24 * size)),
            };
            let mut spares: Vec<Vec<f64>> = (1..ways).map(|_| zeros(size)).collect();
            let sums = std::iter::once(&mut *sum).chain(spares.iter_mut().map(Vec::as_mut_slice));
            let jobs = threads::parts(members.ids.len(), ways).into_iter().zip(sums);
            threads::map(jobs.collect(), |(part, sum)| {
                self.add_gram(
                    (&members.ids[part.clone()], &members.weights[part]),
                    columns_of(index),
                    (sampling.precision, threads / ways),
                    sum,
                );
            });
            spares.iter().for_each(|spare| vector::add_scaled(sum, 1.0, spare));
        };
        let build = |(index, (sum, kept)): (usize, (&mut [f64], &mut Option<CachedGram>))| {
            let lists: Vec<&WeightedRows> = parts.iter().map(|part| &part.0[index]).collect();
            let (mut members, sampled) =
                WeightedRows::draw(&lists, target, sampling.seed + index as u64);
            let draw_weight = if sampled { members.lightest() } else { 0.0 };
            self.rows.importance.remove(&mut members);
            if let Some(earlier) =
                kept.as_mut().filter(|earlier| !sampled && earlier.precision == sampling.precision)
            {
                // A new σ scales every weight alike.
                let ratio = members.lightest() / earlier.members.lightest();
                let changes = earlier.members.changes_to(ratio, &members);
                let changed = changes.ids.len();
                earlier.churn += changed;
                if changed < members.ids.len() && earlier.churn < 8 * members.ids.len() {
                    if ratio != 1.0 {
                        vector::scale(&mut earlier.gram, ratio);
                    }
                    add(index, &changes, &mut earlier.gram);
                    copy_lower_half(&earlier.gram, sum);
                    earlier.members = members;
                    return 0.0;
                }
            }
            add(index, &members, sum);
            *kept = (keeps && !sampled).then(|| CachedGram {
                members,
                gram: sum.to_vec(),
                precision: sampling.precision,
                churn: 0,
            });
            draw_weight
        };
        let mut values: Vec<f64> = zeros((0..count).map(size_of).sum());
        let matrices = threads::pieces(&mut values, (0..count).map(size_of));
        let grains = threads::map(matrices.zip(&mut kept).enumerate().collect(), build);
        self.kept = kept;
        let mut masses = vec![0.0; coding.outputs()];
        parts.iter().for_each(|part| vector::add_scaled(&mut masses, 1.0, &part.1));
        Sums { values, masses, draw_weight: vector::sum(&grains) / count as f64, ..Sums::default() }
    }

    fn add_gram(
        &self,
        (ids, weights): (&[u32], &[f64]),
        columns: Option<&[u32]>,
        manner: (Precision, usize),
        sum: &mut [f64],
    ) {
        let (features, abandon) = (self.rows.features, || self.alarm.ringing().is_some());
        match columns {
            None => features.add_gram(ids, weights, manner, sum, &abandon),
            Some(columns) => {
                let copy = features.x.gather_columns(ids, columns);
                let ids: Vec<u32> = (0..ids.len() as u32).collect();
                let centre: Vec<f64> = columns
                    .iter()
                    .filter_map(|&j| features.centre().get(j as usize).copied())
                    .collect();
                Features::new(copy.view(), features.constant)
                    .centred(&centre)
                    .add_gram(&ids, weights, manner, sum, &abandon);
            }
        }
    }
}
