//! What a fit returns.

use crate::{Certificate, Control, Data, Model, Progress, Result, Settings};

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
            return crate::sgd::fit(self, data, control);
        }
        crate::train::fit(self, data, control)
    }

    /// The objective of any model on these rows, with a lower bound on the optimum.
    pub fn certify(&self, data: &Data<'_>, model: &Model) -> Result<Certificate> {
        crate::train::certify(self, data, model)
    }
}
