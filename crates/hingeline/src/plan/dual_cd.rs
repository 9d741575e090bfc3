//! Whether dual coordinate descent should be tried first, and for how long.
//!
//! It is quick where rows are nearly independent: where each has columns of its own, or C is small.

use super::{Machine, applies};
use crate::Method;
use crate::problem::{Problem, Shape};
use crate::reduce::row_span;
use crate::solvers::Budget;

/// With this many columns in use for each row, rows share few.
const WIDE: usize = 3;
/// Under this stiffness one row's step hardly disturbs another's.
const SOFT: f64 = 3.0;
/// Past these stiffnesses a hinge needs hundreds of epochs, on dense and on sparse rows.
const STIFFEST: (f64, f64) = (10.0, 1e4);
/// A Hessian that costs more than this many steps is worth avoiding on soft and on stiff rows.
const DEAR_HESSIAN: (f64, f64) = (3.0, 30.0);
/// On soft dense rows, even one that costs this share of a step is.
const DEAR_DENSE_HESSIAN: f64 = 0.7;
/// With this many rows for each column, Newton's steps are few and read the rows in order.
const TALL: usize = 4;
/// On rows of up to this many entries, a visit costs many times what its entries do.
const SHORT_ROW: usize = 16;
/// The steps that a primal solver takes: on a margin, and on a smooth loss over wide or other rows.
const PRIMAL_STEPS: (f64, f64, f64) = (1000.0, 200.0, 60.0);
/// With a Hessian at each, it takes about this many on a margin.
const NEWTON_STEPS: f64 = 30.0;
/// The shares of a primal solver's work that this one always gets, and may at most get.
const TRIAL: f64 = 0.15;
const LIMIT: f64 = 2.0;
/// Work is counted as on two threads. Primal solvers gain this power of any more, and this none.
const SCALING: f64 = 0.75;

pub(super) fn budget(problem: &Problem, shape: &Shape, machine: Machine) -> Option<Budget> {
    let (step, width) = (shape.step_work(problem.outputs()), shape.width as f64);
    let gram =
        (shape.rows.min(TALL * shape.width) * shape.gram_work_per_row) as f64 + width.powi(3) / 3.0;
    let in_span = row_span::work(shape).filter(|_| 2 * shape.rows <= shape.width);
    let hessian = in_span.map_or(gram, |work| gram.min(work + (shape.rows as f64).powi(3)));
    let (loss, stiffness) = (problem.datafit.loss, problem.stiffness(shape));
    let is_wide = shape.width.min(shape.rows * shape.entries_per_row / 4) > WIDE * shape.rows;
    let suits = match shape.sparse {
        true if loss.is_kinked() || (loss.has_margin() && problem.datafit.coding.is_joint()) => {
            hessian > step * if stiffness < SOFT { DEAR_HESSIAN.0 } else { DEAR_HESSIAN.1 }
                && (is_wide || stiffness < STIFFEST.1)
                && (shape.rows < TALL * shape.width || problem.outputs() > 1)
        }
        true => {
            let most_rows = shape.width * if shape.entries_per_row > SHORT_ROW { 2 } else { 1 };
            // With fewer rows than weights, the dual is well conditioned whatever C is.
            let is_short =
                shape.rows < shape.width * problem.outputs().min(TALL) && stiffness < STIFFEST.1;
            hessian > DEAR_HESSIAN.0 * step
                && (is_wide || is_short || stiffness < SOFT && shape.rows < most_rows)
        }
        false => {
            hessian > step * if stiffness < 2.0 { DEAR_DENSE_HESSIAN } else { DEAR_HESSIAN.0 }
                && loss.is_kinked()
                && stiffness < STIFFEST.0
                && problem.penalty.scales.is_none()
        }
    };
    // On wide data, Newton's method finds a margin no easier than this does.
    let primal = if loss.is_kinked() || (is_wide && loss.has_margin()) {
        (PRIMAL_STEPS.0 * step).min(NEWTON_STEPS * (step + hessian))
    } else {
        step * if is_wide { PRIMAL_STEPS.1 } else { PRIMAL_STEPS.2 }
    };
    let alternative = primal / (machine.threads as f64 / 2.0).max(1.0).powf(SCALING);
    let pays = suits && !problem.goal.exact && !problem.goal.seeks_separator();
    (applies(Method::DualCd, problem, shape) && problem.methods.admit(Method::DualCd, pays))
        .then_some(Budget { trial: TRIAL * alternative, alternative, limit: LIMIT * alternative })
}
