//! Dual coordinate descent, for sparse or wide data with the L2 penalty (Hsieh and others, ICML 2008).
//!
//! It keeps W = −XᵀG, where G is the gradient that the dual variables make, and visits rows in a seeded
//! random order, solving exactly for all of a row's dual variables at once.
//!
//! A free bias is the weight of a small constant feature, penalised about a centre that moves to
//! the bias after each epoch. That is the method of multipliers on the constraint that G balances.

mod epochs;
mod worker;

use epochs::DualCd;

use super::budget::{Budget, Trend};
use crate::backend::Dataset;
use crate::backend::{Local, Rows};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::linalg::{Precision, vector};
use crate::problem::{Problem, Shape, Start};
use crate::{Method, Result};

/// The square of the constant feature, as a share of a typical ‖x‖².
const BIAS_SHARE: f64 = 0.03;

/// The work of one visit to a row: one thread, reading at random.
pub(crate) fn visit_work(shape: &Shape, outputs: usize) -> f64 {
    4.0 * shape.pass_work(1 << 30, outputs) / f64::from(1 << 30) + 8000.0
}

pub(crate) fn solve(
    data: &Dataset,
    problem: &Problem,
    start: Start,
    budget: Budget,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let (k, d, goal, x) =
        (problem.outputs(), problem.penalty.features, problem.goal, data.features.x);
    // The kernels know of no penalty that differs by column, so standardising takes a copy.
    let scales = problem.penalty.scales;
    let copy = scales
        .map(|scales| x.gather(&data.ids, (d, true), |j, value| (j as u32, value / scales[j])));
    let scaled = copy.as_ref().map(|copy| data.with_matrix(copy.view(), &[])).transpose()?;
    let source = scaled.as_ref().unwrap_or(data);
    let mut features = source.features.clone();
    if problem.penalty.free_bias {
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
    let bias_unit = if problem.penalty.free_bias { features.constant } else { 1.0 };
    let inverse_scales: Vec<f64> =
        scales.iter().flat_map(|scales| scales.iter().map(|scale| scale.recip())).collect();

    let mut state =
        DualCd::new(Rows { features: &features, ..source.rows() }, &source.norms, problem);
    state.warm_up(data, problem, start, bias_unit);
    let certify = |state: &DualCd, monitor: &Monitor| {
        let mut theta = state.worker.weights.to_theta();
        vector::scale_rows(&mut theta[..inverse_scales.len() * k], &inverse_scales, 1.0);
        if problem.penalty.free_bias {
            theta[d * k..].copy_from_slice(&state.centre);
        }
        vector::scale(&mut theta[d * k..], bias_unit);
        if state.worker.weights.precision() == Precision::Single {
            // Like the weights, so that the certificate can read them all in f32.
            theta[d * k..].iter_mut().for_each(|bias| *bias = f64::from(*bias as f32));
        }
        let mut rows = Local::new(data.rows(), problem.datafit, monitor.alarm);
        rows.set_duals(&state.table.duals);
        Proof::unless_cancelled(&mut rows, problem, theta, monitor)
    };

    let (mut best, mut spent, mut optimism, mut dual) = (None, 0.0, 1.0_f64, 0.0);
    let (mut trend, mut last_seen, mut epochs) = (Trend::default(), 0.0, 0_usize);
    let exit = loop {
        if monitor.stop().is_some() {
            break Exit::Stalled;
        }
        let (seen, visited) = state.epoch(monitor);
        spent += visited as f64 * visit_work(&data.shape, k) + 50.0 * data.shape.rows as f64;
        if 4 * visited > data.shape.rows || epochs.is_multiple_of(8) {
            dual = state.dual().max(0.0);
        }
        // Each row's gap is seen just before it is closed, so the sum lags an epoch behind.
        let rate = if epochs == 0 { 1.0 } else { (seen / last_seen).clamp(0.02, 1.0).sqrt() };
        let gap = if seen > 0.0 { seen * rate } else { seen } + state.imbalance_cost(dual);
        (last_seen, epochs) = (seen, epochs + 1);
        trend.add(spent, seen, 1.0);
        monitor.record(dual + gap, gap);
        let allowed = goal.allowed(dual + gap * optimism.min(1.0), dual) / optimism;
        // A proof repairs a hinge's point, which at a large C can close far more of the gap than this.
        let is_due = problem.datafit.loss.is_kinked() && epochs >= 32 && epochs.is_power_of_two();
        if gap <= allowed || is_due {
            let proof = certify(&state, monitor)?;
            let ratio = proof.gap() / gap;
            optimism = if gap <= allowed {
                ratio.max(1.1 * optimism).min(3.0 * optimism)
            } else {
                ratio.min(optimism)
            };
            let proof = proof.or_better(best.take());
            spent += data.shape.step_work(k);
            if best.insert(proof).meets(&goal) {
                break Exit::Converged;
            }
            state.wake_all();
        }
        if !gap.is_finite() || trend.flat > 2000 + epochs / 2 {
            break Exit::Stalled;
        }
        if trend.exceeds(&budget, gap / allowed) {
            break Exit::OutOfBudget;
        }
    };
    monitor.charge(Method::DualCd, spent);
    let proof = match best {
        Some(proof) if exit == Exit::Converged => proof,
        best => certify(&state, monitor)?.or_better(best),
    };
    Ok(Solved::new(proof, &goal, monitor, exit))
}
