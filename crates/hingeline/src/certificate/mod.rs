//! The only code that can prove anything about a fit.
//!
//! A solver proposes weights and dual variables. [`Proof::measure`] computes the objective P and the
//! lower bound D from them in f64, and keeps the weights where nothing else can change them.
//! `lemmas` holds each way in which one proof follows from others, and [`Proof::judge`] alone can
//! call a fit certified. It fails closed: a NaN, or a bound above the objective, is an error.

mod lemmas;
mod proof;
mod repair;
mod report;
mod rounding;
mod verdict;

pub(crate) use proof::Proof;
pub use report::{Certificate, Stop};
pub(crate) use rounding::bias_at_zero;
pub(crate) use verdict::{Exit, Outcome, Solved, Verdict};
