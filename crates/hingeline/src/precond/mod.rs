//! Preconditioners: the inverse of the Hessian, or of a stand-in for it, and when to build which.

mod category_schur;
mod heavy_columns;
mod joint;
mod low_rank;
mod newton_system;
mod point;
mod policy;
mod row_space;

use category_schur::CategorySchur;
pub(crate) use heavy_columns::heavy_columns;
pub(crate) use joint::JointHessian;
use low_rank::LowRank;
pub(crate) use newton_system::NewtonSystem;
pub(crate) use point::{Point, product_precision};
pub(crate) use policy::{Policy, Recipe, forms};

use crate::backend::{Backend, Form, Request, Sums};
use crate::linalg::{Factor, Precision, vector};
use crate::{Result, threads};

/// A Gram matrix of this many rows for each column hardly depends on which rows they are.
const CLOSE_ROWS: f64 = 60.0;

pub(crate) struct Preconditioner {
    inverse: Inverse,
    outputs: usize,
    /// Joint scores can all move together at no cost in loss, so directions are kept clear of that.
    joint: bool,
    /// Whether it was, when built, the Hessian itself.
    pub exact: bool,
    /// Whether it was that but for rounding, and at most a small error of sampling.
    pub close: bool,
    pub sampled: bool,
    /// The work of applying it once.
    pub work: f64,
}

enum Inverse {
    /// A diagonal, and perhaps a factor that replaces it on some rows of θ.
    Diagonal(Vec<f64>, Option<(Vec<usize>, Factor)>),
    /// A factor of the whole Hessian.
    Whole(Factor),
    /// Groups of scores, each with one factor.
    Blocks(Vec<(Vec<usize>, Factor)>),
    LowRank(Vec<LowRank>),
    CategorySchur(Vec<CategorySchur>),
}

impl Preconditioner {
    pub fn build(rows: &mut dyn Backend, point: &Point, recipe: &Recipe) -> Result<Self> {
        let (k, width, precision) =
            (point.problem.outputs(), point.shape.width, recipe.sampling.precision);
        if let Some(rank) = recipe.rank {
            return Self::of_low_rank(rows, point, recipe, rank);
        }
        let mut sampled = false;
        let mut fetch = |form| -> Result<Sums> {
            let sums = rows.ask(Request::Curvature(form, recipe.sampling))?;
            sampled |= sums.draw_weight > 0.0;
            Ok(sums)
        };
        let factor = |matrix: &mut [f64], threads| {
            add_penalty(point, matrix, matrix.len().isqrt() + 1);
            Factor::new(matrix, precision, threads)
        };
        let square = (width * width * k) as f64;
        let (inverse, work) = match recipe.form {
            Form::Diagonal => {
                let mut diagonal = fetch(Form::Diagonal)?.values;
                add_penalty(point, &mut diagonal, 1);
                let corner = heavy_columns(rows, point, &diagonal, recipe.sampling)?
                    .map(|(members, gram)| (members, Factor::new(&gram, Precision::Double, 1)));
                (
                    Inverse::Diagonal(diagonal.iter().map(|entry| entry.recip()).collect(), corner),
                    (30 * width * k) as f64,
                )
            }
            Form::Shared => {
                let Sums { values: mut gram, masses, .. } = fetch(Form::Shared)?;
                let cube = width.pow(2) * (width / 3 + 150);
                let most = (2 * recipe.work as usize / cube)
                    .min(point.shape.budget / (32 * width * width));
                let groups = similar_scores(&masses, most.clamp(1, 12));
                let mut blocks = Vec::new();
                let count = groups.len();
                for (scores, scale) in groups {
                    let mut scaled = if count > 1 {
                        gram.iter().map(|entry| scale * entry).collect()
                    } else {
                        std::mem::take(&mut gram)
                    };
                    blocks.push((scores, factor(&mut scaled, Factor::threads_for(width))));
                }
                (Inverse::Blocks(blocks), square * (2.0 + 10.0 / k as f64))
            }
            Form::Blocks { .. } if let Some((start, end)) = point.shape.category => {
                let local = rows.local().expect("only local rows have a category");
                let (features, all) = (local.rows.features, local.heaviest(point.shape.rows));
                let threads = (threads::shares(recipe.work as usize / 200) / k).max(1);
                let penalised = |entry, j| penalised(point, entry, j);
                let blocks = threads::map(all, |(members, _)| {
                    CategorySchur::new(features, &members, start..end, penalised, threads)
                });
                let work = blocks.iter().map(CategorySchur::solve_work).sum();
                (Inverse::CategorySchur(blocks), work)
            }
            Form::Blocks { .. } => {
                // A few at a time: the matrices are larger than their factors.
                let batch = (point.shape.budget / (48 * width * width)).max(2);
                let mut factors = Vec::new();
                for first in (0..k).step_by(batch) {
                    let mut grams =
                        fetch(Form::Blocks { first, count: batch.min(k - first) })?.values;
                    factors
                        .extend(threads::map(grams.chunks_mut(width * width).collect(), |gram| {
                            factor(gram, 1)
                        }));
                }
                (Inverse::Blocks((0..k).map(|c| vec![c]).zip(factors).collect()), 12.0 * square)
            }
            Form::Pairs | Form::Stars => {
                let grams = fetch(Form::Pairs)?.values;
                let factor = JointHessian::new(&grams, width, k, |_| true)
                    .factor(|entry, at| penalised(point, entry, at / k), precision);
                (Inverse::Whole(factor), 12.0 * square * k as f64)
            }
        };
        let joint = point.problem.datafit.coding.is_joint();
        let whole = match recipe.form {
            Form::Diagonal => false,
            Form::Shared => k == 1,
            Form::Blocks { .. } => !joint,
            Form::Pairs | Form::Stars => true,
        };
        let drawn =
            (recipe.sampling.share * point.shape.rows as f64).min((point.curved / k) as f64);
        Ok(Self {
            inverse,
            outputs: k,
            joint,
            sampled,
            close: whole && (!sampled || drawn >= CLOSE_ROWS * width as f64),
            exact: whole && !sampled && precision == Precision::Double,
            work,
        })
    }

    fn of_low_rank(
        rows: &mut dyn Backend,
        point: &Point,
        recipe: &Recipe,
        rank: usize,
    ) -> Result<Self> {
        let (k, width) = (point.problem.outputs(), point.shape.width);
        let Sums { values: mut squares, masses, .. } =
            rows.ask(Request::Curvature(Form::Diagonal, recipe.sampling))?;
        vector::scale(&mut squares, k as f64 / vector::sum(&masses).max(f64::MIN_POSITIVE));
        let local = rows.local().expect("a low rank is planned only for local rows");
        let features = local.rows.features;
        let blocks = threads::map(local.heaviest(rank), |heavy| {
            LowRank::with_tail(features, point, heavy, &squares)
        });
        let (joint, work) =
            (point.problem.datafit.coding.is_joint(), (24 * k * rank * width) as f64);
        Ok(Self {
            inverse: Inverse::LowRank(blocks),
            outputs: k,
            joint,
            exact: false,
            close: false,
            sampled: true,
            work,
        })
    }

    /// The rows of θ that a diagonal has a block for.
    pub fn corner(&self) -> Option<&[usize]> {
        let Inverse::Diagonal(_, Some((members, _))) = &self.inverse else { return None };
        Some(members)
    }

    pub fn apply(&self, rows: &dyn Backend, vector: &[f64]) -> Vec<f64> {
        let (k, mut result) = (self.outputs, vector.to_vec());
        let threads = threads::shares(self.work as usize / 100);
        match &self.inverse {
            Inverse::Diagonal(inverse, corner) => {
                vector::scale_rows(&mut result, inverse, 1.0);
                if let Some((members, factor)) = corner {
                    let mut part: Vec<f64> =
                        members.iter().flat_map(|j| &vector[j * k..][..k]).copied().collect();
                    factor.solve(&mut part, 1);
                    members
                        .iter()
                        .zip(part.chunks(k))
                        .for_each(|(j, row)| result[j * k..][..k].copy_from_slice(row));
                }
            }
            Inverse::Whole(factor) => factor.solve(&mut result, threads),
            Inverse::LowRank(blocks) => {
                let features = rows.local().expect("it was built on these rows").rows.features;
                by_score(&mut result, k, |c, column| blocks[c].solve(features, column));
            }
            Inverse::CategorySchur(blocks) => {
                by_score(&mut result, k, |c, column| blocks[c].solve(column))
            }
            Inverse::Blocks(blocks) => {
                let solve = |(scores, factor): &(Vec<usize>, Factor)| {
                    let mut part: Vec<f64> =
                        vector.chunks(k).flat_map(|row| scores.iter().map(|&c| row[c])).collect();
                    factor.solve(&mut part, if 2 * scores.len() > k { threads } else { 1 });
                    part
                };
                let parts = threads::map(threads::parts(blocks.len(), threads), |part| {
                    blocks[part].iter().map(solve).collect::<Vec<_>>()
                });
                for ((scores, _), part) in blocks.iter().zip(parts.into_iter().flatten()) {
                    for (row, solved) in result.chunks_mut(k).zip(part.chunks(scores.len())) {
                        scores.iter().zip(solved).for_each(|(&c, &value)| row[c] = value);
                    }
                }
            }
        }
        for row in result.chunks_mut(k).filter(|_| self.joint) {
            let mean = vector::sum(row) / k as f64;
            row.iter_mut().for_each(|value| *value -= mean);
        }
        result
    }
}

/// Lets `solve` replace each score's column of θ.
fn by_score(theta: &mut [f64], k: usize, solve: impl Fn(usize, &mut Vec<f64>) + Sync) {
    let solved = threads::map((0..k).collect(), |c| {
        let mut column: Vec<f64> = theta[c..].iter().step_by(k).copied().collect();
        solve(c, &mut column);
        column
    });
    for (c, column) in solved.into_iter().enumerate() {
        theta[c..].iter_mut().step_by(k).zip(column).for_each(|(to, value)| *to = value);
    }
}

/// Sorts scores into at `most` so many groups of about equal curvature, and gives each group's as a
/// multiple of the mean. A rare class would otherwise take steps that are far too short.
fn similar_scores(masses: &[f64], most: usize) -> Vec<(Vec<usize>, f64)> {
    let mean = vector::sum(masses) / masses.len() as f64;
    let level = |c: usize| (masses[c] / mean).max(1e-6).ln();
    let mut order: Vec<usize> = (0..masses.len()).collect();
    order.sort_by(|&a, &b| level(b).total_cmp(&level(a)));
    let span = ((level(order[0]) - level(order[order.len() - 1])) / (most as f64 - 0.01)).max(1.0);
    let group = |c: usize| ((level(order[0]) - level(c)) / span) as usize;
    let with_scale = |scores: &[usize]| {
        (
            scores.to_vec(),
            (scores.iter().map(|&c| level(c)).sum::<f64>() / scores.len() as f64).exp(),
        )
    };
    order.chunk_by(|&a, &b| group(a) == group(b)).map(with_scale).collect()
}

/// Adds the L2 penalty to a diagonal whose entries are `step` apart.
fn add_penalty(point: &Point, matrix: &mut [f64], step: usize) {
    let per_row = matrix.len().div_ceil(step) / point.shape.width;
    for (at, entry) in matrix.iter_mut().step_by(step).enumerate() {
        *entry = penalised(point, *entry, at / per_row);
    }
}

/// Adds the L2 penalty to the diagonal's entry for a row of θ.
fn penalised(point: &Point, entry: f64, row: usize) -> f64 {
    let sum = entry + point.problem.penalty.factors(row).1;
    // A free bias with no curved row has none.
    if sum <= 0.0 { point.unit_curvature } else { sum }
}
