//! Few rows and many columns, with the L2 penalty.
//!
//! The optimal weights lie in the span of the rows, so only the rows' inner products K matter. With
//! K = R Rᵀ, the rows of R are an equivalent data set with as many columns as rows. Its solution V
//! maps back as W = Xᵀ K⁻¹ R V.

use super::Inner;
use crate::backend::{Dataset, Local};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::{Factor, Features, Matrix, Precision, Reader, Weights, vector};
use crate::problem::{Penalty, Problem, Shape, Start};
use crate::{Method, Result, threads};

/// The work of reducing, if the inner products fit in memory.
pub(crate) fn work(shape: &Shape) -> Option<f64> {
    let fits = shape.rows.saturating_mul(shape.rows) <= shape.budget / 64;
    fits.then(|| (shape.rows as f64 + 60.0) * (shape.rows * shape.width) as f64)
}

/// Solves the reduced problem, and proves the point that stands for its solution.
pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    start: Start,
    inner: Inner,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let (n, k, d) = (data.ids.len(), problem.outputs(), problem.penalty.features);
    let scale: Vec<f64> = (0..d).map(|j| problem.penalty.factors(j).1.sqrt().recip()).collect();
    let parts = threads::map(threads::split(d, n * n * d / 100), |part| {
        data.features.inner_products(&data.ids, part, &scale)
    });
    let products = parts.into_iter().reduce(|mut sum, part| {
        vector::add_scaled(&mut sum, 1.0, &part);
        sum
    });
    let factor =
        Factor::new(&products.unwrap_or_default(), Precision::Double, Factor::threads_for(n));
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
    let start = Start { theta: carry(wide, &start.theta, narrow), ..start };
    let penalty = Penalty { scales: None, features: n, ..problem.penalty };
    let reduced_problem = Problem { penalty, ..*problem };
    let Start { theta, duals, .. } =
        inner(&reduced, &reduced_problem, start, monitor)?.proof.into_start();
    monitor.charge(Method::RowSpan, work(&data.shape).unwrap_or(0.0));

    let mut theta = carry(narrow, &theta, wide);
    let squares: Vec<f64> = scale.iter().map(|scale| scale * scale).collect();
    vector::scale_rows(&mut theta[..d * k], &squares, 1.0);
    let lifted = Start { duals, ..Start::at(theta) };
    let mut rows = Local::at_start(data.rows(), problem.datafit, monitor.alarm, &lifted)?;
    let proof = Proof::unless_cancelled(&mut rows, problem, lifted.theta, monitor)?;
    Ok(Solved::new(proof, &problem.goal, monitor, Exit::Stalled))
}
