//! The whole Hessian's inverse through the rows that have much curvature, however many weights
//! there are.
//!
//! Under every loss here, a joint row's curvature is min over t of Σ a_c (f_c − t)², where f are its
//! scores: springs from each class to one free point. With those points held still, each class is a
//! block of [low rank](LowRank). The points then solve a Schur complement with a side for each row.

use super::low_rank::{LowRank, TAIL_SPREAD};
use crate::backend::{Local, WeightedRows};
use crate::linalg::{Factor, Features, Precision, vector, zeros};
use crate::problem::{Penalty, Problem, Shape};
use crate::threads;

/// A spring that adds less than this to the penalty's curvature is left to the diagonal.
const SLACK: f64 = 0.05;
/// At the optimum a score has about as many rows on its margin as it has weights, at most. The
/// springs that are kept may be this many times as many.
const SPARE: f64 = 1.5;
/// The stiffest spring, as a multiple of its row's others. It stands in for a rigid one.
const RIGID: f64 = 1e4;
/// The identity cancels by as much as the rows outweigh the diagonal, so that has this floor.
const FLOOR: f64 = 1e-10;

pub(super) struct RowSpace {
    /// Each score's block, and where its rows are among those of the complement.
    blocks: Vec<(LowRank, Vec<usize>)>,
    complement: Option<(Factor, usize)>,
    pub build_work: f64,
    pub solve_work: f64,
}

#[derive(Clone, Copy)]
struct Spring {
    id: u32,
    score: u32,
    stiffness: f64,
    /// The curvature that it gives its score, with the free point at rest.
    curvature: f64,
}

/// The work of building, and the bytes that it takes, for `rows` rows and `each` for each score.
fn cost(shape: &Shape, (k, is_joint): (usize, bool), each: f64, rows: f64) -> (f64, f64) {
    let (k, side) = (k as f64, if is_joint { rows } else { 0.0 });
    let product =
        if shape.sparse { 20.0 * shape.entries_per_row as f64 } else { shape.width as f64 };
    let block = each * each * (product + 400.0 + each * if is_joint { 1.2 } else { 0.4 });
    let work = k * (block + 100.0 * each * shape.entries_per_row as f64)
        + side * side * (side / 3.0 + 200.0);
    (work, 8.0 * ((k + 3.0) * each * each + 1.5 * side * side))
}

impl RowSpace {
    /// The work of building it on this many terms, if it fits in memory.
    pub fn work(problem: &Problem, shape: &Shape, terms: usize) -> Option<f64> {
        let (k, is_joint) = (problem.outputs(), problem.datafit.coding.is_joint());
        let rows = terms.min(shape.rows) as f64;
        let springs = terms as f64 + if is_joint { rows } else { 0.0 };
        let each = (springs / k as f64)
            .min(Self::most_springs(shape, k, is_joint) as f64 / k as f64)
            .min(rows);
        let (work, bytes) = cost(shape, (k, is_joint), each, rows);
        (bytes <= 1.5 * shape.budget as f64 && !shape.is_remote())
            .then_some(work + 500.0 * (shape.rows * k) as f64)
    }

    fn most_springs(shape: &Shape, k: usize, is_joint: bool) -> usize {
        (SPARE * (shape.width * k) as f64) as usize + if is_joint { shape.rows } else { 0 }
    }

    /// `diagonal` is what the penalty adds at each place of θ, and `squares` each column's mean square.
    pub fn new(rows: &Local, penalty: &Penalty, diagonal: &[f64], squares: &[f64]) -> Self {
        let (coding, features, shape) = (&rows.datafit.coding, rows.rows.features, rows.rows.shape);
        let (k, is_joint, mut springs) = (coding.outputs(), coding.is_joint(), springs(rows));
        let reach: f64 = (0..penalty.features)
            .map(|j| squares[j] / penalty.factors(j).1)
            .filter(|x| !x.is_nan())
            .sum();
        let weight = |spring: &Spring| spring.curvature * rows.rows.importance.of(spring.id);
        let mut totals = vec![0.0; k];
        springs.iter().for_each(|spring| totals[spring.score as usize] += spring.curvature);
        let least = if penalty.has_l1() { 0.0 } else { SLACK / reach };
        let mut ranked: Vec<f64> =
            springs.iter().map(weight).filter(|&weight| weight > least).collect();
        let mut count = ranked.len().min(Self::most_springs(&shape, k, is_joint));
        let side = |count: usize| (count / 2).min(shape.rows) as f64;
        while cost(&shape, (k, is_joint), (count / k) as f64, side(count)).1 > shape.budget as f64 {
            count -= count / 20;
        }
        let least = if count < ranked.len() {
            *ranked.select_nth_unstable_by(count, |a, b| b.total_cmp(a)).1
        } else {
            least
        };

        // Ties, as at a cold start, would leave none; the diagonal then serves alone.
        let (mut tails, mut members, mut side) =
            (vec![0.0; k], vec![(WeightedRows::default(), Vec::new()); k], 0);
        for row in springs.chunk_by_mut(|a, b| a.id == b.id) {
            let is_linked =
                row.iter().filter(|spring| weight(spring) > least).count() > usize::from(is_joint);
            for spring in &*row {
                if is_linked && weight(spring) > least {
                    let (members, places) = &mut members[spring.score as usize];
                    members.push(spring.id, spring.stiffness);
                    places.push(side);
                } else {
                    tails[spring.score as usize] += spring.curvature;
                }
            }
            side += usize::from(is_linked);
        }
        let each =
            (members.iter().map(|own| own.1.len().pow(2)).sum::<usize>() as f64 / k as f64).sqrt();
        let blocks =
            threads::map(members.into_iter().enumerate().collect(), |(c, (members, places))| {
                let tail = TAIL_SPREAD * tails[c] + FLOOR * totals[c];
                let entries = squares
                    .iter()
                    .enumerate()
                    .map(|(j, square)| diagonal[j * k + c] + tail * square);
                let inverse =
                    entries.map(|entry| if entry > 0.0 { entry.recip() } else { 0.0 }).collect();
                (LowRank::new(features, members, inverse, Precision::Double), places)
            });
        let complement = is_joint.then(|| (complement(&blocks, side), side));
        let side = if is_joint { side as f64 } else { 0.0 };
        let solve_work = k as f64 * each * (40.0 * each + 60.0 * shape.entries_per_row as f64)
            + 40.0 * side * side;
        Self {
            blocks,
            complement,
            build_work: cost(&shape, (k, is_joint), each, side).0,
            solve_work,
        }
    }

    /// Replaces θ by the inverse times it.
    pub fn solve(&self, features: &Features, theta: &mut [f64]) {
        let k = self.blocks.len();
        let begun = threads::map(self.blocks.iter().enumerate().collect(), |(c, (block, _))| {
            let mut column: Vec<f64> = theta[c..].iter().step_by(k).copied().collect();
            (block.begin(features, &mut column), column)
        });
        // The free points move until the forces on each cancel.
        let points = self.complement.as_ref().map(|(factor, side)| {
            let mut net = vec![0.0; *side];
            for ((_, places), (forces, _)) in self.blocks.iter().zip(&begun) {
                places.iter().zip(forces).for_each(|(&i, force)| net[i] += force);
            }
            factor.solve(&mut net, 1);
            net
        });
        let columns = threads::map(
            self.blocks.iter().zip(begun).collect(),
            |((block, places), (mut forces, mut column))| {
                if let Some(points) = &points {
                    let mut relief: Vec<f64> = places.iter().map(|&i| points[i]).collect();
                    block.factor.solve(&mut relief, 1);
                    vector::add_scaled(&mut forces, -1.0, &relief);
                }
                block.finish(features, &forces, &mut column);
                column
            },
        );
        for (c, column) in columns.into_iter().enumerate() {
            theta[c..].iter_mut().step_by(k).zip(column).for_each(|(to, value)| *to = value);
        }
    }
}

/// Every spring, in the order of the rows.
fn springs(rows: &Local) -> Vec<Spring> {
    let (coding, mut springs) = (&rows.datafit.coding, Vec::new());
    rows.for_each_curved(|id, label, h, coupling| {
        let mut push = |score: usize, stiffness: f64, curvature: f64| {
            springs.extend((curvature > 0.0).then_some(Spring {
                id,
                score: score as u32,
                stiffness,
                curvature,
            }));
        };
        for (term, &h) in h.iter().enumerate() {
            let score = if coding.is_joint() { coding.class_of_term(label, term) } else { term };
            push(score, h, h - coupling * h * h);
        }
        // 1/γ is the sum of all the row's springs, its own class's among them.
        let (total, own) = (vector::sum(h), 1.0 - coupling * vector::sum(h));
        if coding.is_joint() && own > 1e-14 {
            push(label as usize, (own / coupling).min(RIGID * total), total * own);
        }
    });
    springs
}

/// The factor of the sum of the blocks' inverses, each at its rows' places.
fn complement(blocks: &[(LowRank, Vec<usize>)], side: usize) -> Factor {
    let mut sum: Vec<f64> = zeros(side * side);
    for batch in blocks.chunks(threads::shares(side * side).min(4)) {
        let inverses = threads::map(batch.iter().collect(), |(block, _)| block.factor.inverse());
        let share = side.div_ceil(4 * batch.len()).max(1);
        threads::map(sum.chunks_mut((share * side).max(1)).enumerate().collect(), |(part, sum)| {
            for ((_, places), inverse) in batch.iter().zip(&inverses) {
                for (at, &j) in places.iter().enumerate().filter(|(_, j)| **j / share == part) {
                    let (column, values) =
                        (&mut sum[j % share * side..][..side], &inverse[at * places.len()..]);
                    places[at..]
                        .iter()
                        .zip(&values[at..])
                        .for_each(|(&i, value)| column[i] += value);
                }
            }
        });
    }
    Factor::new(&sum, Precision::Double, Factor::threads_for(side))
}
