//! The exact solvers. Each takes a problem, a start and a [`Budget`], and ends in an
//! [`Exit`](crate::certificate::Exit). None knows of another, or of the plan that runs it.

pub(crate) mod augmented_lagrangian;
mod budget;
pub(crate) mod descent;
pub(crate) mod dual_cd;
pub(crate) mod interior_point;
pub(crate) mod lbfgs;
mod line_search;
mod newton_cg;
pub(crate) mod pdhg;
mod prox_newton;

pub(crate) use budget::Budget;

use crate::Result;
use crate::backend::Backend;
use crate::precond::{Point, Policy};

/// A way to find directions for [`descent`].
trait Directions {
    fn next(&mut self, rows: &mut dyn Backend, point: &Point) -> Result<Vec<f64>>;

    /// Its account of the work done.
    fn policy(&self) -> &Policy;
}
