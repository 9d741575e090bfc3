//! Dual coordinate ascent, for sparse or wide data with the L2 penalty (Hsieh and others, ICML 2008).
//!
//! It keeps W = −XᵀG, where G is the gradient that the slopes make, and visits rows in a seeded
//! random order, solving exactly for all of a row's slopes at once.
//!
//! A free bias is the weight of a small constant feature, penalised about a centre that moves to
//! the bias after each epoch. That is the method of multipliers on the constraint that G balances.

mod epochs;
mod lane;

use epochs::Ascent;

use super::prepare::Prepared;
use super::{Solution, Start, Task};
use crate::Result;
use crate::control::Monitor;
use crate::matrix::{Precision, vector};
use crate::sweep::{Local, Rows};

const NAME: &str = "dual coordinate ascent";
/// The square of the constant feature, as a share of a typical ‖x‖².
const BIAS_SHARE: f64 = 0.03;

/// Ascends until the goal is met, or until it would take longer than `alternative`, the work of
/// another method.
pub(super) fn solve(
    data: &Prepared,
    task: &Task,
    start: Start,
    alternative: f64,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let (k, d, goal, x) = (task.outputs(), task.penalty.features, task.goal, data.features.x);
    // The kernels know of no penalty that differs by column, so standardising takes a copy.
    let spreads = task.penalty.spreads;
    let copy = spreads
        .map(|spreads| x.gather(&data.ids, (d, true), |j, value| (j as u32, value / spreads[j])));
    let scaled = copy.as_ref().map(|copy| data.with_matrix(copy.view(), &[])).transpose()?;
    let source = scaled.as_ref().unwrap_or(data);
    let mut features = source.features.clone();
    if task.penalty.free_bias {
        // The median, since a few long rows would otherwise make the constant swamp the rest.
        let mut norms: Vec<f64> = source
            .norms
            .iter()
            .copied()
            .filter(|&norm| norm > 0.0)
            .chain([source.shape.mean_norm])
            .collect();
        let middle = norms.len() / 2;
        features.constant =
            (BIAS_SHARE * *norms.select_nth_unstable_by(middle, f64::total_cmp).1).sqrt().max(1e-8);
    }
    let bias_unit = if task.penalty.free_bias { features.constant } else { 1.0 };
    let inverse_spreads: Vec<f64> =
        spreads.iter().flat_map(|spreads| spreads.iter().map(|spread| spread.recip())).collect();

    let mut ascent =
        Ascent::new(Rows { features: &features, ..source.rows() }, &source.norms, task);
    ascent.warm_up(data, task, start, bias_unit);
    let certify = |ascent: &Ascent, monitor: &Monitor| {
        let mut theta = ascent.lane.weights.to_theta();
        vector::scale_rows(&mut theta[..inverse_spreads.len() * k], &inverse_spreads, 1.0);
        if task.penalty.free_bias {
            theta[d * k..].copy_from_slice(&ascent.centre);
        }
        vector::scale(&mut theta[d * k..], bias_unit);
        if ascent.lane.weights.precision() == Precision::Single {
            // Like the weights, so that the certificate can read them all in f32.
            theta[d * k..].iter_mut().for_each(|bias| *bias = f64::from(*bias as f32));
        }
        let mut rows = Local::new(data.rows(), task.rule, monitor.alarm);
        rows.set_multipliers(&ascent.table.slopes);
        Solution::certify_early(&mut rows, task, theta, NAME, monitor)
    };

    // One thread, reading at random.
    let row_work = 4.0 * data.shape.pass_work(1 << 30, k) / f64::from(1 << 30) + 8000.0;
    let (mut best, mut spent, mut optimism, mut dual) = (None, 0.0, 1.0_f64, 0.0);
    // The work done and the gap seen, by epoch.
    let mut trail: Vec<(f64, f64)> = Vec::new();
    while monitor.stop().is_none() {
        let (seen, visited) = ascent.epoch(monitor);
        spent += visited as f64 * row_work + 50.0 * data.shape.rows as f64;
        if 4 * visited > data.shape.rows || trail.len().is_multiple_of(8) {
            dual = ascent.dual().max(0.0);
        }
        // Each row's gap is seen just before it is closed, so the sum lags an epoch behind.
        let rate = trail.last().map_or(1.0, |last| (seen / last.1).clamp(0.02, 1.0).sqrt());
        let gap = seen * rate + ascent.imbalance_cost(dual);
        trail.push((spent, seen));
        monitor.record(dual + gap, gap);
        let allowed = goal.allowed(dual + gap, dual) / optimism;
        if gap <= allowed {
            let solution = certify(&ascent, monitor)?;
            optimism = (solution.gap() / gap).clamp(1.1 * optimism, 3.0 * optimism);
            let solution = solution.or_better(best);
            if solution.meets(&goal) {
                return Ok(solution.judged(&goal));
            }
            best = Some(solution);
            spent += data.shape.step_work(k);
            ascent.wake_all();
        }
        let (then, earlier) = trail[trail.len() / 2];
        let ahead = if seen < earlier {
            (spent - then) * (gap / allowed).ln() / (earlier / seen).ln()
        } else {
            f64::INFINITY
        };
        if !gap.is_finite()
            || spent > 2.0 * alternative
            || (trail.len() >= 6 && spent > 0.15 * alternative && ahead > 1.5 * alternative)
        {
            break;
        }
    }
    Ok(certify(&ascent, monitor)?.or_better(best).judged(&goal))
}
