//! The exact solvers, and the choice among them.
//!
//! [`train`] turns settings into tasks and their solutions into a model. A [`Holder`] solves one
//! task: `choose` does so for rows in memory, and [`crate::remote`] for rows elsewhere.

mod absorbed;
mod ascent;
mod bias;
mod choose;
mod classes;
mod conjugate;
mod descent;
mod in_memory;
mod interior;
mod line_search;
mod low_rank;
mod near_margin;
mod newton;
mod preconditioner;
mod prepare;
mod primal_dual;
mod proximal;
mod quasi_newton;
mod reduction;
mod repeats;
mod sample;
mod schedule;
mod task;
mod train;
mod trend;
mod unbounded;
mod working_set;

pub(crate) use classes::Classes;
pub(crate) use descent::descend;
pub(crate) use in_memory::{certify, check_size, fit, solve_copy};
pub(crate) use prepare::is_large_offset;
pub(crate) use task::{Goal, Solution, Start, Task};
pub(crate) use train::{Training, constant};

use crate::Result;
use crate::control::Monitor;
use crate::objective::Rule;
use crate::sweep::Shape;

/// Rows that tasks can be solved on.
pub(crate) trait Holder: Sync {
    fn shape(&self) -> Shape;

    fn solve(&self, task: &Task, start: Start, monitor: &mut Monitor) -> Result<Solution>;

    /// The lowest and highest term at θ.
    fn range(&self, rule: &Rule, theta: &[f64]) -> Result<(f64, f64)>;

    /// Whether it would take this task a row at a time, on one thread.
    fn works_row_by_row(&self, task: &Task) -> bool;
}
