//! Reductions: each maps a problem to a smaller one with the same optimum, or to an easier one that
//! gives a start, and lifts the answer back. They know no solver, only the [`Inner`] they are given.

pub(crate) mod active_set;
pub(crate) mod columns;
pub(crate) mod continuation;
pub(crate) mod duplicates;
pub(crate) mod row_span;
pub(crate) mod subsample;
pub(crate) mod working_set;

use crate::Result;
use crate::backend::Dataset;
use crate::certificate::Solved;
use crate::control::Monitor;
use crate::problem::{Problem, Start};

/// Solves a reduced problem.
pub(crate) type Inner<'a> = &'a dyn Fn(&Dataset, &Problem, Start, &mut Monitor) -> Result<Solved>;
