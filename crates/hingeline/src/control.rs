//! Watching, stopping and warm-starting a fit.

use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::Fit;

/// Where a fit stands after one outer step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Outer steps so far.
    pub step: usize,
    /// Seconds since the fit began.
    pub seconds: f64,
    /// The objective at this step.
    pub objective: f64,
    /// An estimate of the relative gap, from 0 to 1. Only the final [`crate::Certificate`] is proof.
    pub gap: f64,
}

/// Optional hooks into one fit. Start from `Control::default()`.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    /// Called after each outer step, from one of the fit's threads.
    pub observer: Option<&'a (dyn Fn(&Progress) + Sync)>,
    /// Set it to end the fit early, with the best model so far and its certificate.
    pub cancel: Option<&'a AtomicBool>,
    /// An earlier fit with the same features and classes to start from.
    pub warm_start: Option<&'a Fit>,
}
