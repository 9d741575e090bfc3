//! How independent scores, as in one-vs-rest, are grouped and shared among threads.
//!
//! Scores that are solved together share each pass over the rows, but also each step's length.

use super::{Machine, is_tiny, plan};
use crate::Method;
use crate::problem::{Problem, Shape};

/// The most scores that share a visit to a row, and a primal step.
const DUAL_GROUP: usize = 16;
const PRIMAL_GROUP: usize = 32;
/// Past this stiffness each score has few rows inside its margin, and can shrink away the others.
const SHRINKS_ALONE: f64 = 15.0;
/// The work of a step that keeps one more thread busy.
const THREAD_WORK: f64 = 6e6;
/// Groups in hand for each thread, so that none waits long for the slowest.
const QUEUED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grouping {
    /// Scores in a group.
    pub size: usize,
    /// Groups that are solved side by side.
    pub batch: usize,
}

impl Grouping {
    pub const APART: Self = Self { size: 1, batch: 1 };

    /// What each group of `k` scores has to itself.
    pub fn share_of(self, k: usize, machine: Machine) -> Machine {
        Machine { threads: (machine.threads / k.div_ceil(self.size).min(self.batch)).max(1) }
    }
}

/// `is_bounded` says that C is finite.
pub(crate) fn group_scores(
    problem: &Problem,
    shape: &Shape,
    is_bounded: bool,
    machine: Machine,
) -> Grouping {
    let (k, loss) = (problem.outputs(), problem.datafit.loss);
    let steps = plan(problem, shape, true, Machine { threads: 1 });
    let (first, last) = (steps[0].method, steps[steps.len() - 1].method);
    let by_rows =
        first == Method::DualCd || (first == Method::EmptyColumns && !problem.penalty.has_l1());
    let threads = machine.threads.min((shape.step_work(k) / THREAD_WORK) as usize).max(1);
    let is_forced_apart = problem.methods.admit(Method::InteriorPoint, false);
    let size = match by_rows {
        _ if !is_bounded || problem.penalty.has_l1() || is_tiny(shape, k) || is_forced_apart => 1,
        true if loss.has_margin() && problem.stiffness(shape) > SHRINKS_ALONE => 1,
        true => k.div_ceil(threads).min(DUAL_GROUP),
        // Each score then goes at a pace of its own, with its own rows near the boundary.
        false
            if last == Method::AugmentedLagrangian
                || (last == Method::NewtonCg && !loss.has_margin()) =>
        {
            1
        }
        false => PRIMAL_GROUP,
    };
    // Groups that hold large matrices go one at a time, with the threads inside each.
    let is_light = by_rows || 64 * shape.width.pow(2) * size * threads < shape.budget;
    Grouping { size, batch: if is_light && threads > 1 { QUEUED * threads } else { 1 } }
}
