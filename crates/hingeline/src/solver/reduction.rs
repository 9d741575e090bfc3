//! Few rows and many columns, with the L2 penalty.
//!
//! The optimal weights lie in the span of the rows, so only the rows' inner products K matter. With
//! K = R Rᵀ, the rows of R are an equivalent data set with as many columns as rows. Its solution V
//! maps back as W = Xᵀ K⁻¹ R V.

use super::choose::descend_from;
use super::prepare::Prepared;
use super::{Start, Task};
use crate::control::Monitor;
use crate::matrix::{Factor, Features, Matrix, Precision, Reader, Weights, vector};
use crate::objective::Penalty;
use crate::sweep::Shape;
use crate::{Result, threads};

/// The work of reducing, if it is possible and would leave a smaller problem.
pub(super) fn work(task: &Task, shape: &Shape) -> Option<f64> {
    let fits = shape.rows.saturating_mul(shape.rows) <= shape.budget / 64;
    let suits = task.penalty.l1_ratio == 0.0 && 2 * shape.rows <= shape.width && fits;
    suits.then(|| (shape.rows as f64 + 60.0) * (shape.rows * shape.width) as f64)
}

/// Solves the reduced problem, and returns the point that stands for its solution.
pub(super) fn solve(
    data: &Prepared,
    task: &Task,
    start: Start,
    monitor: &mut Monitor,
) -> Result<Start> {
    let (n, k, d) = (data.ids.len(), task.outputs(), task.penalty.features);
    let scale: Vec<f64> = (0..d).map(|j| task.penalty.factors(j).1.sqrt().recip()).collect();
    let parts = threads::map(threads::split(d, n * n * d / 100), |part| {
        data.features.inner_products(&data.ids, part, &scale)
    });
    let products = parts.into_iter().reduce(|mut sum, part| {
        vector::add_scaled(&mut sum, 1.0, &part);
        sum
    });
    let factor = Factor::new(
        &products.unwrap_or_default(),
        Precision::Double,
        threads::shares(n.pow(3) / 3000),
    );
    let points = factor.to_rows();
    let reduced = data.with_matrix(Matrix::dense(&points[..], n, n)?, &[])?;

    // Both maps go through the scores that the weights alone give the rows.
    let carry = |from: (&Features, &[u32]), theta: &[f64], to: (&Features, &[u32])| {
        let (weights, bias) = theta.split_at(theta.len() - k);
        let mut sums = Weights::zeros(to.0, k, Precision::Double);
        if weights.iter().any(|&w| w != 0.0) {
            let mut scores = vec![0.0; n * k];
            let weights = Weights::new(from.0, weights, k, Precision::Double);
            Reader::new(from.0, k, Precision::Double).scores(from.1, &weights, &mut scores);
            factor.solve(&mut scores, 1);
            Reader::new(to.0, k, Precision::Double).add(to.1, &scores, &mut sums);
        }
        sums.set(to.0.width() - 1, bias);
        sums.to_theta()
    };
    let (wide, narrow) = ((&data.features, &data.ids[..]), (&reduced.features, &reduced.ids[..]));
    let start = Start { theta: carry(wide, &start.theta, narrow), slopes: start.slopes };
    let penalty = Penalty { spreads: None, features: n, ..task.penalty };
    let solution = descend_from(&reduced, &Task { penalty, ..*task }, start, monitor)?;

    let mut theta = carry(narrow, &solution.theta, wide);
    let squares: Vec<f64> = scale.iter().map(|scale| scale * scale).collect();
    vector::scale_rows(&mut theta[..d * k], &squares, 1.0);
    Ok(Start { theta, slopes: solution.slopes })
}
