//! A two-class hinge, solved at the driver on the rows near the margin.
//!
//! The driver holds those rows. Each class's other rows on each side of the margin become one mean
//! row (Park and Klabjan, arXiv 1607.01400). By Jensen's inequality that loss is nowhere above the
//! true one, so its bound holds for the whole set, and the two agree wherever no other row crosses
//! the margin. Each round fetches the rows that the last solution carried across. Rows are
//! kept while there is room, so that no mistake is made twice.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::excerpt::{Excerpt, Gathered};
use super::protocol::{Answer, Job, damaged};
use crate::backend::{Backend, Local, Request, Rows, Sums};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::{Alarm, Monitor};
use crate::linalg::{Precision, Reader, Weights, vector};
use crate::problem::{Coding, Datafit};
use crate::problem::{Goal, Problem};
use crate::{Method, Result};

/// The points on the way from the best θ to the trial at which a round takes the loss.
const STEPS: [f64; 10] = [1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01, 0.0];
/// Two classes, each with two sides of the margin.
const GROUPS: usize = 4;

/// Names a block and its contents. Spark may rebuild a lost block with other rows in it.
pub(super) type BlockKey = (u64, u64);

/// Asks for the loss between two points, for more rows, and for the sums of those that remain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct NearMargin {
    datafit: Datafit,
    best: Vec<f64>,
    trial: Vec<f64>,
    /// The places of the rows that the driver has, in order of key.
    held: Vec<(BlockKey, Vec<u32>)>,
    /// The least and the most to send, as shares of a block's rows.
    shares: (f64, f64),
}

/// Some of a block's rows, and their places in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fetched {
    key: BlockKey,
    places: Vec<u32>,
    rows: Excerpt,
}

impl NearMargin {
    /// `values` holds the loss at each of the [`STEPS`], and then each group's weighted sum of rows
    /// with its weight.
    pub fn answer(&self, rows: Rows, key: BlockKey) -> Result<Answer> {
        let width = rows.features.width();
        if self.datafit.coding != Coding::binary()
            || [self.best.len(), self.trial.len()] != [width; 2]
        {
            return Err(damaged("a number of weights"));
        }
        let mut local = Local::new(rows, &self.datafit, Alarm::default());
        let mut terms_at = |theta: &[f64]| {
            local.ask(Request::Start(theta.into())).map(|_| local.terms().collect::<Vec<_>>())
        };
        let (best, trial) = (terms_at(&self.best)?, terms_at(&self.trial)?);
        let mut scratch = Vec::new();
        let loss_at =
            |step| self.datafit.loss(rows.targets, &between(&best, &trial, step), &mut scratch);
        let mut values = STEPS.map(loss_at).to_vec();

        let mut is_held = vec![false; best.len()];
        if let Ok(at) = self.held.binary_search_by_key(&key, |held| held.0) {
            for &place in &self.held[at].1 {
                *is_held.get_mut(place as usize).ok_or_else(|| damaged("a row's place"))? = true;
            }
        }
        let places = self.choose(&best, &trial, &is_held);
        places.iter().for_each(|&place| is_held[place as usize] = true);
        for group in 0..GROUPS {
            let is_member = |&i: &usize| {
                !is_held[i]
                    && 2 * rows.targets.labels[i] as usize + usize::from(best[i] > 0.0) == group
            };
            let (ids, weights): (Vec<u32>, Vec<f64>) = (0..best.len())
                .filter(is_member)
                .map(|i| (rows.ids[i], rows.targets.weights[i]))
                .unzip();
            let mut sum = Weights::zeros(rows.features, 1, Precision::Double);
            Reader::new(rows.features, 1, Precision::Double).add(&ids, &weights, &mut sum);
            values.extend(sum.to_theta());
            *values.last_mut().expect("there is a constant column") = vector::sum(&weights);
        }
        let fetched = vec![Fetched { key, rows: Excerpt::of(&rows, &places), places }];
        Ok(Answer { sums: Sums { values, ..Sums::default() }, fetched, ..Answer::default() })
    }

    /// The rows that cross the margin on the way to the trial, soonest first, and then the nearest.
    fn choose(&self, best: &[f64], trial: &[f64], is_held: &[bool]) -> Vec<u32> {
        let free = (0..best.len()).filter(|&i| !is_held[i]);
        let mut ranked: Vec<(f64, u32)> =
            free.map(|i| (distance(best[i], trial[i]), i as u32)).collect();
        let crossing = ranked.iter().filter(|row| row.0 < 0.0).count() as f64;
        let (least, most) = (self.shares.0 * best.len() as f64, self.shares.1 * best.len() as f64);
        let count = (least + 2.0 * crossing).min(most).ceil() as usize;
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut places: Vec<u32> = ranked.iter().take(count).map(|row| row.1).collect();
        places.sort_unstable();
        places
    }
}

/// How near the margin a term comes on its way. It is negative if it crosses, and least if it does
/// so at once.
fn distance(from: f64, to: f64) -> f64 {
    if (from > 0.0) == (to > 0.0) { from.abs().min(to.abs()) } else { from / (from - to) - 1.0 }
}

/// The point at `step` of the way, which is exact at both ends.
fn between(from: &[f64], to: &[f64], step: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| (1.0 - step) * from + step * to).collect()
}

/// The rows at the driver.
#[derive(Default)]
struct Held {
    parts: Vec<Fetched>,
}

impl Held {
    fn len(&self) -> usize {
        self.parts.iter().map(|part| part.places.len()).sum()
    }

    fn places(&self) -> Vec<(BlockKey, Vec<u32>)> {
        let mut places = BTreeMap::<_, Vec<u32>>::new();
        self.parts.iter().for_each(|part| places.entry(part.key).or_default().extend(&part.places));
        places.into_iter().collect()
    }

    /// Takes a round's rows, and forgets those of any block that did not answer as it was before.
    fn add(&mut self, fetched: Vec<Fetched>) {
        let keys: BTreeSet<_> = fetched.iter().map(|part| part.key).collect();
        self.parts.retain(|part| keys.contains(&part.key));
        self.parts.extend(fetched.into_iter().filter(|part| !part.places.is_empty()));
    }

    /// Keeps the `count` rows with the least distances.
    fn thin(&mut self, distances: &[f64], count: usize, columns: usize) -> Result<()> {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        let mut is_kept = vec![false; order.len()];
        order.iter().take(count).for_each(|&i| is_kept[i] = true);
        let mut flags = is_kept.iter();
        for part in &mut self.parts {
            let kept: Vec<u32> =
                (0..part.places.len() as u32).filter(|_| flags.next() == Some(&true)).collect();
            part.places = kept.iter().map(|&i| part.places[i as usize]).collect();
            part.rows = part.rows.part(&kept, columns)?;
        }
        Ok(())
    }
}

/// Hands over if the rows that matter are too many for the driver.
pub(super) fn solve(
    cluster: &Cluster,
    problem: &Problem,
    theta: Vec<f64>,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let (shape, goal) = (cluster.frame.shape, problem.goal);
    let (capacity, columns) = (cluster.capacity(), shape.width - 1);
    let share = |rows: usize| rows as f64 / shape.rows as f64;
    let (mut best, mut trial, mut held) = (theta.clone(), theta, Held::default());
    let (mut relaxed, mut gaps) = (None::<Proof>, Vec::new());
    loop {
        let least = capacity / if gaps.is_empty() { 2 } else { 50 };
        let Answer { sums, fetched, .. } = cluster.round(Job::NearMargin(NearMargin {
            datafit: problem.datafit.clone(),
            best: best.clone(),
            trial: trial.clone(),
            held: held.places(),
            shares: (share(least), share(capacity.saturating_sub(held.len()))),
        }))?;
        let is_whole = |part: &Fetched| part.places.len() == part.rows.len();
        if sums.values.len() != STEPS.len() + GROUPS * shape.width || !fetched.iter().all(is_whole)
        {
            return Err(damaged("a number of sums or rows"));
        }
        held.add(fetched);
        monitor.charge(Method::ActiveSet, shape.step_work(1));
        let (losses, groups) = sums.values.split_at(STEPS.len());
        let point = |at: usize| {
            Proof::of_remote_loss(
                (between(&best, &trial, STEPS[at]), losses[at]),
                &problem.penalty,
                relaxed.as_ref(),
            )
        };
        // Only the trial itself has the exact zeros of an L1 penalty.
        let mut reached = point(0);
        if !reached.meets(&goal) {
            reached =
                (1..STEPS.len()).fold(reached, |lowest, at| point(at).or_better(Some(lowest)));
        }
        if !gaps.is_empty() {
            monitor.record(reached.objective(), reached.gap());
        }
        gaps.push(reached.gap());
        let solved = Solved::new(reached, &goal, monitor, Exit::OutOfBudget);
        if solved.is_final() || matches!(gaps[..], [.., earlier, _, _, now] if now >= 0.7 * earlier)
        {
            return Ok(solved);
        }
        let reached = solved.proof;

        let means: Vec<Excerpt> = (0..)
            .zip(groups.chunks(shape.width))
            .filter_map(|(group, sum)| Excerpt::mean(group / 2, sum))
            .collect();
        let parts: Vec<&Excerpt> = held.parts.iter().map(|part| &part.rows).chain(&means).collect();
        let near = Gathered::new(&parts, columns)?;
        let needed = 0.5 * reached.allowed(&goal);
        let tol = needed.max(0.01 * reached.gap()) / reached.objective();
        let head_start = 3.0 * (reached.objective() / reached.gap().max(needed)).sqrt().min(30.0);
        let rough =
            Problem { goal: Goal { tol, head_start, baseline: f64::INFINITY, ..goal }, ..*problem };
        let reduced = cluster
            .solve_here(&near, &rough, reached.theta().to_vec(), &mut monitor.silent())?
            .proof;
        (best, trial) = (reached.into_start().theta, reduced.theta().to_vec());
        relaxed = relaxed.filter(|earlier| earlier.bound() > reduced.bound()).or(Some(reduced));
        if 10 * held.len() > 9 * capacity {
            let terms_at = |theta| near.terms(cluster.frame.constant, problem.datafit, theta);
            let mut distances = terms_at(&best);
            vector::update(&mut distances, &terms_at(&trial), distance);
            held.thin(&distances, 7 * capacity / 10, columns)?;
        }
    }
}
