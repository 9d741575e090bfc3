//! Warm starts along a path of rising C.

use std::borrow::Cow;

use super::folds::FoldFit;
use crate::linalg::vector;
use crate::{Fit, Link, Loss, Model, Settings};

/// The last fit on a path, and the way that the path was heading.
///
/// On nearly separable rows, softmax weights grow like ln C, so the next optimum lies much closer to
/// the line through the last two than to the last one.
#[derive(Default)]
pub(super) struct Trail {
    last: Option<Fit>,
    log_c: f64,
    /// The change in the weights and then the biases, for each unit of ln C.
    heading: Vec<f64>,
    /// The heading's length over that of the one before, at most 1: a path that settles slows down.
    pace: f64,
}

fn parameters(model: &Model) -> impl Iterator<Item = f64> {
    model.weights().iter().chain(model.bias()).copied()
}

impl Trail {
    /// Where the fit with these settings should start.
    pub fn start(&self, settings: &Settings) -> Option<Cow<'_, Fit>> {
        let last = self.last.as_ref()?;
        if self.heading.is_empty() {
            return Some(Cow::Borrowed(last));
        }
        let mut weights: Vec<f64> = parameters(&last.model).collect();
        vector::add_scaled(
            &mut weights,
            self.pace * (settings.c_for(1.0).ln() - self.log_c),
            &self.heading,
        );
        let bias = weights.split_off(last.model.weights().len());
        let (model, certificate) =
            (Model::new(weights, bias, Link::None).ok()?, last.certificate.clone());
        Some(Cow::Owned(Fit { model, certificate, history: Vec::new(), multipliers: None }))
    }

    pub fn extend(&mut self, settings: &Settings, fitted: FoldFit) {
        let FoldFit::Fitted(fit) = fitted else { return };
        let log_c = settings.c_for(1.0).ln();
        let is_smooth = settings.loss == Loss::Softmax && settings.l1_ratio == 0.0;
        if let Some(last) = self.last.as_ref().filter(|_| is_smooth && log_c > self.log_c) {
            let before = vector::dot(&self.heading, &self.heading);
            let changes = parameters(&fit.model).zip(parameters(&last.model));
            self.heading = changes.map(|(new, old)| (new - old) / (log_c - self.log_c)).collect();
            self.pace = if before > 0.0 {
                (vector::dot(&self.heading, &self.heading) / before).sqrt().min(1.0)
            } else {
                0.0
            };
        }
        (self.last, self.log_c) = (Some(*fit), log_c);
    }
}
