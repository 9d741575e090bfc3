//! The inverse of the Hessian, or of a stand-in for it.

use super::descent::Point;
use super::schedule::Plan;
use crate::matrix::{Factor, Precision, vector, zeros};
use crate::sweep::{Form, Request, Sampling, Sweep};
use crate::{Result, threads};

pub(super) struct Preconditioner {
    inverse: Inverse,
    outputs: usize,
    /// Joint scores can all move together at no cost in loss, so directions are kept clear of that.
    joint: bool,
    /// Whether it was, when built, the Hessian itself.
    pub exact: bool,
    pub sampled: bool,
    /// The work of applying it once.
    pub work: f64,
}

enum Inverse {
    /// A diagonal, and perhaps a factor that replaces it on some rows of θ.
    Diagonal(Vec<f64>, Option<(Vec<usize>, Factor)>),
    /// One factor for all scores, or one of the whole Hessian.
    One(Factor),
    Blocks(Vec<Factor>),
}

impl Preconditioner {
    pub fn build(rows: &mut dyn Sweep, point: &Point, plan: &Plan) -> Result<Self> {
        let (k, width, precision) =
            (point.task.outputs(), point.shape.width, plan.sampling.precision);
        let mut sampled = false;
        let mut fetch = |form| -> Result<Vec<f64>> {
            let sums = rows.ask(Request::Curvature(form, plan.sampling))?;
            sampled |= sums.sampled;
            Ok(sums.values)
        };
        let factor = |matrix: &mut [f64], threads| {
            add_penalty(point, matrix, matrix.len().isqrt() + 1);
            Factor::new(matrix, precision, threads)
        };
        let threads_for = |size: usize| threads::shares(size.pow(3) / 3000);
        let square = (width * width * k) as f64;
        let (inverse, work) = match plan.form {
            Form::Diagonal => {
                let mut diagonal = fetch(Form::Diagonal)?;
                add_penalty(point, &mut diagonal, 1);
                let corner = corner(rows, point, &diagonal, plan.sampling)?
                    .map(|(members, gram)| (members, Factor::new(&gram, Precision::Double, 1)));
                (
                    Inverse::Diagonal(diagonal.iter().map(|entry| entry.recip()).collect(), corner),
                    (30 * width * k) as f64,
                )
            }
            Form::Shared => {
                let factor = factor(&mut fetch(Form::Shared)?, threads_for(width));
                (Inverse::One(factor), square * (2.0 + 10.0 / k as f64))
            }
            Form::Blocks { .. } => {
                // A few at a time: the matrices are larger than their factors.
                let batch = (point.shape.budget / (48 * width * width)).max(2);
                let mut factors = Vec::new();
                for first in (0..k).step_by(batch) {
                    let mut grams = fetch(Form::Blocks { first, count: batch.min(k - first) })?;
                    factors
                        .extend(threads::map(grams.chunks_mut(width * width).collect(), |gram| {
                            factor(gram, 1)
                        }));
                }
                (Inverse::Blocks(factors), 12.0 * square)
            }
            Form::Pairs => {
                let mut hessian = whole_hessian(&fetch(Form::Pairs)?, width, k, |_| true);
                (
                    Inverse::One(factor(&mut hessian, threads_for(width * k))),
                    12.0 * square * k as f64,
                )
            }
        };
        let joint = point.task.rule.coding.is_joint();
        let whole = match plan.form {
            Form::Diagonal => false,
            Form::Shared => k == 1,
            Form::Blocks { .. } => !joint,
            Form::Pairs => true,
        };
        Ok(Self {
            inverse,
            outputs: k,
            joint,
            sampled,
            exact: whole && !sampled && precision == Precision::Double,
            work,
        })
    }

    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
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
            Inverse::One(factor) => factor.solve(&mut result, threads),
            Inverse::Blocks(factors) => {
                let solve = |c: usize| {
                    let mut column: Vec<f64> = vector[c..].iter().step_by(k).copied().collect();
                    factors[c].solve(&mut column, 1);
                    column
                };
                let columns = threads::map(threads::parts(k, threads), |part| {
                    part.map(solve).collect::<Vec<_>>()
                });
                for (c, column) in columns.into_iter().flatten().enumerate() {
                    result[c..]
                        .iter_mut()
                        .step_by(k)
                        .zip(column)
                        .for_each(|(to, value)| *to = value);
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

/// A sparse matrix's heaviest columns and the bias, with their part of the Hessian. In tables and in
/// text, a few columns are in most rows and hold nearly all the correlation.
pub(super) fn corner(
    rows: &mut dyn Sweep,
    point: &Point,
    diagonal: &[f64],
    sampling: Sampling,
) -> Result<Option<(Vec<usize>, Vec<f64>)>> {
    let (shape, penalty) = (&point.shape, &point.task.penalty);
    let stiffness = |j: usize| {
        let (l1, l2) = penalty.factors(j);
        diagonal[j] / (l2 + l1 * l1)
    };
    let mut members: Vec<usize> =
        (0..penalty.features).filter(|&j| shape.sparse && stiffness(j) > 30.0).collect();
    if members.is_empty() {
        return Ok(None);
    }
    let most = (shape.pass_work(point.curved.min(shape.rows), 1).cbrt() as usize).clamp(16, 256);
    if members.len() > most {
        members.select_nth_unstable_by(most, |&a, &b| stiffness(b).total_cmp(&stiffness(a)));
        members.truncate(most);
        members.sort_unstable();
    }
    let share = (40 * members.len()) as f64 / shape.rows as f64;
    let sampling = Sampling { share, precision: Precision::Double, ..sampling };
    let mut gram =
        rows.ask(Request::Corner(members.iter().map(|&j| j as u32).collect(), sampling))?.values;
    members.push(penalty.features);
    for (entry, &j) in gram.iter_mut().step_by(members.len() + 1).zip(&members) {
        *entry += penalty.factors(j).1;
        // A sample can miss a column that is rare but large.
        if *entry < 0.5 * diagonal[j] {
            *entry = diagonal[j];
        }
    }
    Ok(Some((members, gram)))
}

/// Adds the L2 penalty to a diagonal whose entries are `step` apart.
fn add_penalty(point: &Point, matrix: &mut [f64], step: usize) {
    let per_row = matrix.len().div_ceil(step) / point.shape.width;
    for (at, entry) in matrix.iter_mut().step_by(step).enumerate() {
        *entry += point.task.penalty.factors(at / per_row).1;
        if *entry <= 0.0 {
            // A free bias with no curved row.
            *entry = point.unit_curvature;
        }
    }
}

/// The lower half of a joint Hessian, in the order of θ, from the Gram matrix of each pair of classes.
/// The rows of θ that are `pinned` must have no L1 penalty.
pub(super) fn whole_hessian(
    grams: &[f64],
    width: usize,
    k: usize,
    pinned: impl Fn(usize) -> bool,
) -> Vec<f64> {
    let size = width * k;
    let mut hessian: Vec<f64> = zeros(size * size);
    let pairs = (0..k).flat_map(|a| (0..a).map(move |b| (a, b)));
    for ((a, b), gram) in pairs.zip(grams.chunks(width * width)) {
        for j in 0..width {
            for (i, &value) in gram[j * width..][..width].iter().enumerate().skip(j) {
                let corner = j * k * size + i * k;
                hessian[corner + a * size + a] += value;
                hessian[corner + b * size + b] += value;
                hessian[corner + b * size + a] -= value;
                hessian[corner + a * size + b] -= value;
            }
        }
    }
    (0..width).filter(|&row| pinned(row)).for_each(|row| pin_common_shift(&mut hessian, row, k));
    hessian
}

/// Gives curvature to the direction in which one feature's weights all move together. No gradient
/// points that way, so Newton's step is unchanged, but the matrix is no longer near singular.
fn pin_common_shift(hessian: &mut [f64], row: usize, k: usize) {
    let size = hessian.len().isqrt();
    let corner = row * k * (size + 1);
    let pin = (0..k).map(|c| hessian[corner + c * (size + 1)]).sum::<f64>() / (k * k) as f64;
    (0..k)
        .for_each(|c| hessian[corner + c * size..][..k].iter_mut().for_each(|entry| *entry += pin));
}
