//! Watching, stopping and warm-starting a fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::{Fit, Method, Settings, Stage, Stop};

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
    /// Set it to end the fit early, with the best model so far and its certificate. Where the
    /// certificate alone would take long, the fit returns [`crate::Error::Interrupted`] instead.
    pub cancel: Option<&'a AtomicBool>,
    /// An earlier fit with the same features and classes to start from.
    pub warm_start: Option<&'a Fit>,
}

/// The reasons from outside for a fit to end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Alarm<'a> {
    cancel: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
}

impl Alarm<'_> {
    pub fn ringing(&self) -> Option<Stop> {
        if self.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            return Some(Stop::Cancelled);
        }
        self.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| Stop::TimeLimit)
    }
}

/// What has run. It holds whole numbers, so the order in which threads add to it does not matter.
#[derive(Default)]
struct Ledger {
    /// Each method's runs, and its work in thousands.
    methods: [(AtomicUsize, AtomicU64); Method::ALL.len()],
    /// One more than the place of the latest solver to have ended a problem.
    finisher: AtomicUsize,
}

/// Counts a fit's steps and work, and reports them.
#[derive(Clone)]
pub(crate) struct Monitor<'a> {
    pub alarm: Alarm<'a>,
    pub history: Vec<Progress>,
    observer: Option<&'a (dyn Fn(&Progress) + Sync)>,
    max_steps: Option<usize>,
    started: Instant,
    ledger: Arc<Ledger>,
}

impl<'a> Monitor<'a> {
    pub fn new(settings: &Settings, control: Control<'a>) -> Self {
        let started = Instant::now();
        let deadline = settings.time_limit.and_then(|limit| started.checked_add(limit));
        let (alarm, observer) = (Alarm { cancel: control.cancel, deadline }, control.observer);
        let (max_steps, ledger) = (settings.max_steps, Arc::default());
        Self { alarm, history: Vec::new(), observer, max_steps, started, ledger }
    }

    /// A monitor for preliminary work, whose steps are neither counted nor reported.
    pub fn silent(&self) -> Self {
        Self {
            history: Vec::new(),
            observer: None,
            max_steps: None,
            ledger: self.ledger.clone(),
            ..*self
        }
    }

    /// As [`Self::silent`], for a side problem that is no part of the plan.
    pub fn aside(&self) -> Self {
        Self { ledger: Arc::default(), ..self.silent() }
    }

    /// Notes one run of a method, and its work.
    pub fn charge(&self, method: Method, work: f64) {
        let (runs, spent) = &self.ledger.methods[method as usize];
        runs.fetch_add(1, Ordering::Relaxed);
        spent.fetch_add(1 + (work / 1e3).min(1e15) as u64, Ordering::Relaxed);
    }

    pub fn note_finisher(&self, solver: Method) {
        self.ledger.finisher.fetch_max(solver as usize + 1, Ordering::Relaxed);
    }

    pub fn finisher(&self) -> &'static str {
        let place = self.ledger.finisher.load(Ordering::Relaxed).checked_sub(1);
        place.map_or("none", |place| Method::ALL[place].name())
    }

    pub fn stages(&self) -> Vec<Stage> {
        let read = |&method: &Method| {
            let (runs, spent) = &self.ledger.methods[method as usize];
            let (runs, share) =
                (runs.load(Ordering::Relaxed), spent.load(Ordering::Relaxed) as f64);
            Stage { method, runs, share }
        };
        let mut stages: Vec<_> =
            Method::ALL.iter().map(read).filter(|stage| stage.runs > 0).collect();
        let total: f64 = stages.iter().map(|stage| stage.share).sum();
        stages.iter_mut().for_each(|stage| stage.share /= total);
        stages
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Records a step, given the objective and an estimate of its distance from the optimum.
    pub fn record(&mut self, objective: f64, gap: f64) {
        let gap = if gap < objective { gap.max(0.0) / objective } else { 1.0 };
        let progress =
            Progress { step: self.history.len() + 1, seconds: self.seconds(), objective, gap };
        self.observer.inspect(|observer| observer(&progress));
        self.history.push(progress);
    }

    /// Why no further step may be taken, if so.
    pub fn stop(&self) -> Option<Stop> {
        let spent = self.max_steps.is_some_and(|steps| self.history.len() >= steps);
        self.alarm.ringing().or(spent.then_some(Stop::StepLimit))
    }
}
