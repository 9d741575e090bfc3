//! Sums over rows: the one way in which the primal solvers and the certificate see the data.
//!
//! A [`Request`] is plain data. It goes over blocks of rows and comes back as [`Sums`], which add
//! across blocks, so one solver serves threads, a mapped file, a subset of rows and a cluster.
//! What is kept for each row (its terms and dual variables) belongs to the backend.

mod certify;
mod dataset;
mod gradient;
mod grams;
mod hessian;
mod local;
mod partition;
mod sampling;
mod screened;
mod storage;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use dataset::{Dataset, Rows};
pub(crate) use grams::{Form, Sampling};
pub(crate) use local::Local;
pub(crate) use sampling::{Importance, WeightedRows};
pub(crate) use screened::Screened;
pub(crate) use storage::{Purpose, Storage, is_large_offset};

use crate::Result;
use crate::linalg::{Precision, vector};
use crate::problem::{Datafit, Shape, Totals};

/// Rows, here or elsewhere, that backends can be made for.
pub(crate) trait RowSource: Sync {
    fn shape(&self) -> Shape;

    /// A backend whose point is still to be set.
    fn backend<'a>(&'a self, datafit: &'a Datafit) -> Box<dyn Backend + 'a>;

    /// The lowest and highest term at θ.
    fn range(&self, datafit: &Datafit, theta: &[f64]) -> Result<(f64, f64)> {
        let mut backend = self.backend(datafit);
        backend.ask(Request::Start(theta.into()))?;
        Ok(backend.ask(Request::Range)?.range.unwrap_or_default())
    }
}

/// Answers requests. It has a current point, and perhaps a direction and a proximal centre.
pub(crate) trait Backend {
    fn shape(&self) -> Shape;

    fn ask(&mut self, request: Request<'_>) -> Result<Sums>;

    /// The rows themselves, if they are in this process and can be gathered.
    fn local(&self) -> Option<&Local<'_>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    /// Makes θ the current point.
    Start(Cow<'a, [f64]>),
    /// Sets the direction.
    Direction(Cow<'a, [f64]>, Precision),
    /// Sets the direction, and answers as [`Self::Gradient`] would after a step of one, in one pass.
    Probe(Cow<'a, [f64]>, Precision),
    /// Moves the point this far along the direction.
    Move(f64),
    /// Makes the current dual variables (at first, zeros) the proximal centre, with this σ.
    Recentre(f64),
    /// The totals, and the gradient as `values`.
    Gradient(Precision),
    /// The first and second derivative at each of these steps along the direction.
    Line(Vec<f64>),
    /// Gram matrices weighted by the curvature, one after another.
    Curvature(Form, Sampling),
    /// Gram matrices of just these columns, given in order, and the constant: the shared one, or
    /// one for each score.
    Submatrices(Vec<Vec<u32>>, Sampling),
    /// The Hessian times a vector.
    Product(Cow<'a, [f64]>, Precision),
    /// For each column, the weighted sum of its squares and the weight of its stored entries.
    Squares,
    /// The loss, in the totals.
    Loss,
    /// The range of the terms.
    Range,
    /// The flows of multipliers between classes.
    Flows,
    /// All in f64: the totals at θ and at the current dual variables, balanced by the given factors, with
    /// those dual variables' gradient as `values`. θ becomes the current point. `cut` asks for [`Totals::cut`].
    Certify { theta: Cow<'a, [f64]>, factors: Option<Vec<f64>>, cut: bool },
}

/// The answer to a request. Fields that it did not ask for stay as they are by default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    pub totals: Totals,
    /// The squared distance from the proximal centre to the dual variables.
    pub moved: f64,
    /// How many terms have curvature.
    pub curved: usize,
    /// If a Gram matrix came from a sample, the curvature that one drawn row stands for.
    pub draw_weight: f64,
    /// Beside the shared Gram matrix, each score's summed curvature.
    pub masses: Vec<f64>,
    /// The lowest and highest term.
    pub range: Option<(f64, f64)>,
    pub values: Vec<f64>,
    /// Under a margin, the dual variables that a certificate used. They never leave their process.
    #[serde(skip)]
    pub duals: Option<Vec<f64>>,
}

impl Sums {
    pub fn merge(mut self, other: Self) -> Self {
        self.totals += other.totals;
        self.moved += other.moved;
        self.curved += other.curved;
        match (&mut self.duals, other.duals) {
            (Some(own), Some(more)) => own.extend(more),
            (own, more) => *own = own.take().or(more),
        }
        self.draw_weight = self.draw_weight.max(other.draw_weight);
        self.range =
            self.range.into_iter().chain(other.range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        for (own, other) in [(&mut self.values, other.values), (&mut self.masses, other.masses)] {
            if own.is_empty() {
                *own = other;
            } else {
                vector::add_scaled(own, 1.0, &other);
            }
        }
        self
    }
}
