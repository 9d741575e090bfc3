//! What a fit returns.

use serde::{Deserialize, Serialize};

use crate::{Control, Data, Model, Progress, Result, Settings};

/// A model, with the evidence of how good it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The classifier.
    pub model: Model,
    /// How far it is from the optimum.
    pub certificate: Certificate,
    /// One entry for each outer step.
    pub history: Vec<Progress>,
    /// The dual point behind the certificate, for exact fits of the hinge and squared hinge.
    pub multipliers: Option<Multipliers>,
}

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// A descent's epochs stopped improving.
    Plateau,
    /// A descent barely lowered the objective, because its learning rate is too low.
    Flat,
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
        })
    }
}

/// Proof of a fit's quality: `lower_bound` ≤ the optimum ≤ `objective`, both computed in f64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The method that finished the fit.
    pub solver: String,
    /// Outer steps taken.
    pub steps: usize,
    /// Seconds taken.
    pub seconds: f64,
}

impl Certificate {
    /// The relative gap (P − D) / P.
    pub fn gap(&self) -> Option<f64> {
        let gap = |bound: f64| (self.objective - bound) / self.objective.max(f64::MIN_POSITIVE);
        self.lower_bound.map(|bound| gap(bound).max(0.0))
    }

    /// Whether the fit reached its goal.
    pub fn converged(&self) -> bool {
        matches!(self.stop, Stop::Certified | Stop::Stationary)
    }
}

/// The support vectors and their dual coefficients.
///
/// With the L2 penalty, column c of W is Σ over the listed rows of `coefficient[c] · x`. With one
/// score a coefficient is y·α. For joint losses it is −α at each wrong class, and the sum of those
/// α at the row's own class.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Multipliers {
    /// The rows with some α > 0, in increasing order, numbered as in the caller's matrix.
    pub rows: Vec<u32>,
    /// For each of those rows, one coefficient for each score.
    pub coefficients: Vec<f64>,
}

impl Settings {
    /// Finds the optimum.
    pub fn fit(&self, data: &Data<'_>) -> Result<Fit> {
        self.fit_with(data, Control::default())
    }

    /// Finds the optimum, with an observer, a way to cancel or a warm start.
    pub fn fit_with(&self, data: &Data<'_>, control: Control<'_>) -> Result<Fit> {
        if self.optimizer != crate::Optimizer::Exact {
            return crate::descent::fit(self, data, control);
        }
        crate::solver::fit(self, data, control)
    }

    /// The objective of any model on these rows, with a lower bound on the optimum.
    pub fn certify(&self, data: &Data<'_>, model: &Model) -> Result<Certificate> {
        crate::solver::certify(self, data, model)
    }
}
