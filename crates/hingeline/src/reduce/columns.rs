//! A problem on some of its columns, with every other weight at zero.

use super::Inner;
use crate::backend::Dataset;
use crate::certificate::Solved;
use crate::control::Monitor;
use crate::linalg::vector;
use crate::problem::{Penalty, Problem, Start};
use crate::{Method, Result};

/// Leaves out the empty columns, of which hashed features have many.
pub(crate) fn without_empty(
    data: &Dataset,
    problem: &Problem,
    start: Start,
    inner: Inner,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let used = data.features.x.used_columns(&data.ids);
    monitor.charge(Method::EmptyColumns, data.shape.step_work(1));
    let solve = |part: &Dataset, problem: &Problem, start| inner(part, problem, start, monitor);
    let Solved { proof, exit } = on_columns(data, problem, &used, start, solve)?;
    Ok(Solved { proof: proof.for_empty_columns(&used, problem.penalty.features), exit })
}

/// Calls `solve` on a copy of these columns, given in order.
pub(super) fn on_columns<R>(
    data: &Dataset,
    problem: &Problem,
    columns: &[usize],
    start: Start,
    solve: impl FnOnce(&Dataset, &Problem, Start) -> Result<R>,
) -> Result<R> {
    let (features, listed): (_, Vec<u32>) =
        (problem.penalty.features, columns.iter().map(|&j| j as u32).collect());
    let pick =
        |all: &[f64]| -> Vec<f64> { columns.iter().filter_map(|&j| all.get(j).copied()).collect() };
    let copy = data.features.x.gather_columns(&data.ids, &listed);
    let part = data.with_matrix(copy.view(), &pick(data.features.centre()))?;
    let scales = problem.penalty.scales.map(pick);
    let penalty = Penalty { scales: scales.as_deref(), features: columns.len(), ..problem.penalty };
    let theta =
        vector::pick_rows(&start.theta, features + 1, columns.iter().copied().chain([features]));
    solve(&part, &Problem { penalty, ..*problem }, Start { theta, ..start })
}
