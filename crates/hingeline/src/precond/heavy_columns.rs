//! A block for a few columns, beside a diagonal for the rest.

use super::Point;
use crate::Result;
use crate::backend::{Backend, Request, Sampling};
use crate::linalg::Precision;

/// A sparse matrix's heaviest columns and the bias, with their part of the Hessian. In tables and in
/// text, a few columns are in most rows and hold nearly all the correlation.
pub(crate) fn heavy_columns(
    rows: &mut dyn Backend,
    point: &Point,
    diagonal: &[f64],
    sampling: Sampling,
) -> Result<Option<(Vec<usize>, Vec<f64>)>> {
    let (shape, penalty) = (&point.shape, &point.problem.penalty);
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
    let mut gram = rows
        .ask(Request::Submatrices(vec![members.iter().map(|&j| j as u32).collect()], sampling))?
        .values;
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
