//! The certificate as a user sees it, and as a model file keeps it.

use serde::{Deserialize, Serialize};

use crate::Stage;

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stop {
    /// The gap is within the tolerance.
    Certified,
    /// With no penalty: a vanishing ridge no longer changes the loss, within the tolerance.
    Stationary,
    /// With no penalty: the data are separable, so softmax has no finite optimum.
    Separable,
    /// The time limit passed.
    TimeLimit,
    /// The cap on steps was reached.
    StepLimit,
    /// The caller cancelled it.
    Cancelled,
    /// Rounding errors stopped further progress.
    Precision,
    /// No method could close the gap, though rounding is not the cause.
    Stalled,
    /// A descent's epochs stopped improving.
    Plateau,
    /// A descent barely lowered the objective, because its learning rate is too low.
    Flat,
}

impl Stop {
    pub(crate) fn is_success(self) -> bool {
        matches!(self, Self::Certified | Self::Stationary)
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Certified => "the gap is within the tolerance",
            Self::Stationary => "a vanishing penalty no longer changes the loss",
            Self::Separable => {
                "the data are separable, so no finite optimum exists without a penalty"
            }
            Self::TimeLimit => "the time limit passed",
            Self::StepLimit => "the limit on steps was reached",
            Self::Plateau => "its epochs stopped improving",
            Self::Flat => {
                "its steps ran out with the objective barely lower: the learning rate is too low"
            }
            Self::Cancelled => "it was interrupted",
            Self::Precision => "it reached the limit of floating-point precision",
            Self::Stalled => "no method could close the gap further",
        })
    }
}

/// Proof of a fit's quality: `lower_bound` ≤ the optimum ≤ `objective`, both computed in f64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(clippy::manual_non_exhaustive, reason = "the seal also holds inside this crate")]
pub struct Certificate {
    /// P, the model's objective: `loss + penalty`.
    pub objective: f64,
    /// D, the value of a feasible dual point. A fit with no penalty has none.
    pub lower_bound: Option<f64>,
    /// C times the weighted sum of losses; with no penalty, the sum itself.
    pub loss: f64,
    /// The penalty.
    pub penalty: f64,
    /// The C that the strength stood for, if finite.
    pub c: Option<f64>,
    /// Why the fit ended.
    pub stop: Stop,
    /// The name of the solver that finished the fit.
    pub solver: String,
    /// The methods that ran in an exact fit, with their shares of its work.
    #[serde(default)]
    pub plan: Vec<Stage>,
    /// Outer steps taken.
    pub steps: usize,
    /// Seconds taken.
    pub seconds: f64,
    /// No other module can make one.
    #[serde(skip)]
    seal: (),
}

impl Certificate {
    /// A record that proves nothing: it has no bound, and has not converged. `c` may be infinite.
    pub fn unproved(loss: f64, penalty: f64, c: f64) -> Self {
        Self {
            objective: loss + penalty,
            lower_bound: None,
            loss,
            penalty,
            c: c.is_finite().then_some(c),
            stop: Stop::StepLimit,
            solver: String::new(),
            plan: Vec::new(),
            steps: 0,
            seconds: 0.0,
            seal: (),
        }
    }

    /// One model's certificate on all the rows, from those on parts of them. Each part comes with its
    /// share of the rows' weight, and was measured with `c` divided by that share.
    ///
    /// The objective is then the weighted mean of the parts' objectives, so the same mean of their
    /// bounds is a bound, if a looser one.
    pub fn of_parts(parts: &[(f64, Self)], c: f64) -> Self {
        let mean = |figure: fn(&Self) -> f64| -> f64 {
            parts.iter().map(|(share, part)| share * figure(part)).sum()
        };
        if c.is_infinite() {
            return Self::unproved(parts.iter().map(|part| part.1.loss).sum(), 0.0, c);
        }
        let lower_bound = Some(mean(|part| part.lower_bound.unwrap_or(0.0)));
        Self { lower_bound, ..Self::unproved(mean(|part| part.loss), mean(|part| part.penalty), c) }
    }

    /// The same proof, with an account of the run that found its model. That run's `stop` can
    /// neither give nor take away a success.
    #[must_use]
    pub fn after_run(self, solver: String, stop: Stop, steps: usize, seconds: f64) -> Self {
        let stop = if self.stop.is_success() || stop.is_success() { self.stop } else { stop };
        Self { stop, solver, steps, seconds, ..self }
    }

    /// The relative gap (P − D) / P. It is negative or NaN only in a damaged record.
    pub fn gap(&self) -> Option<f64> {
        let gap = |bound: f64| (self.objective - bound) / self.objective.max(f64::MIN_POSITIVE);
        self.lower_bound.map(gap)
    }

    /// Whether the fit reached its goal.
    pub fn converged(&self) -> bool {
        match self.stop {
            Stop::Certified => self.gap().is_some_and(|gap| gap >= 0.0),
            stop => stop.is_success() && self.objective.is_finite(),
        }
    }
}
