//! Sweeps: the one way in which the primal solvers see the rows.
//!
//! A [`Request`] is plain data. It goes over blocks of rows and comes back as [`Sums`], which add
//! across blocks, so one solver serves threads, a mapped file, a subset of rows and a cluster.
//! What is kept for each row (its terms and multipliers) belongs to whoever holds the rows.

mod certify;
mod curvature;
mod curved;
mod gradient;
mod local;
mod members;
mod screened;
mod share;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use curvature::{Form, Sampling};
pub(crate) use local::{Local, Rows};
pub(crate) use members::{Emphasis, Members};
pub(crate) use screened::Screened;

use crate::Result;
use crate::matrix::{Precision, vector};
use crate::objective::Tally;

/// A holder of rows. It has a current point, and perhaps a direction and multipliers.
pub(crate) trait Sweep {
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
    Aim(Cow<'a, [f64]>, Precision),
    /// Sets the direction, and answers as [`Self::Gradient`] would after a step of one, in one pass.
    Probe(Cow<'a, [f64]>, Precision),
    /// Moves the point this far along the direction.
    Move(f64),
    /// Makes the current slopes (at first, zeros) the multipliers, and smooths around them with this σ.
    Anchor(f64),
    /// The tally, and the gradient as `values`.
    Gradient(Precision),
    /// The first and second derivative at each of these steps along the direction.
    Line(Vec<f64>),
    /// Gram matrices weighted by the curvature, one after another.
    Curvature(Form, Sampling),
    /// Gram matrices of just these columns, given in order, and the constant: the shared one, or
    /// one for each score.
    Corners(Vec<Vec<u32>>, Sampling),
    /// The Hessian times a vector.
    Product(Cow<'a, [f64]>, Precision),
    /// For each column, the weighted sum of its squares and the weight of its stored entries.
    Squares,
    /// The range of the terms.
    Range,
    /// The flows of multipliers between classes.
    Flows,
    /// All in f64: the tally at θ and at the current slopes, balanced by the given factors, with
    /// those slopes' gradient as `values`. θ becomes the current point. `cut` asks for [`Tally::cut`].
    Certify { theta: Cow<'a, [f64]>, factors: Option<Vec<f64>>, cut: bool },
}

/// The answer to a request. Fields that it did not ask for stay as they are by default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    pub tally: Tally,
    /// The squared distance from the multipliers to the slopes.
    pub moved: f64,
    /// How many terms have curvature.
    pub curved: usize,
    /// If a Gram matrix came from a sample, the curvature that one drawn row stands for.
    pub grain: f64,
    /// Beside the shared Gram matrix, each score's summed curvature.
    pub masses: Vec<f64>,
    /// The lowest and highest term.
    pub range: Option<(f64, f64)>,
    pub values: Vec<f64>,
}

impl Sums {
    pub fn merge(mut self, other: Self) -> Self {
        self.tally += other.tally;
        self.moved += other.moved;
        self.curved += other.curved;
        self.grain = self.grain.max(other.grain);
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

/// The measurable properties of the rows, from which methods are chosen.
///
/// *Work* is counted in the time of one f32 multiply-add inside a matrix product. Solvers switch on
/// work and never on a clock, so that results repeat.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub rows: usize,
    /// Features, and one for the bias.
    pub width: usize,
    pub sparse: bool,
    pub entries_per_row: usize,
    pub gram_work_per_row: usize,
    /// The start and end of a long run of columns of which no row holds two, if the rows are local.
    pub category: Option<(usize, usize)>,
    /// The bytes that a solver may spend, beyond copies of the weights and the scores.
    pub budget: usize,
    pub mean_weight: f64,
    /// The mean of ‖x‖².
    pub mean_norm: f64,
    /// The work that any request costs, however few the rows.
    pub latency: f64,
    /// The work of bringing back each number of an answer.
    pub traffic: f64,
}

impl Shape {
    /// The work of one product with this many rows.
    pub fn pass_work(&self, rows: usize, outputs: usize) -> f64 {
        let per_entry =
            if self.sparse { 40 + 6 * outputs } else { 12 + outputs + outputs.min(32) / 3 };
        (rows * (self.entries_per_row * per_entry + 100 + 20 * outputs) + 40 * self.width * outputs)
            as f64
            + self.latency
    }

    /// The work of one step of descent: two products, and a few evaluations of the loss.
    pub fn step_work(&self, outputs: usize) -> f64 {
        2.0 * self.pass_work(self.rows, outputs) + (300 * self.rows * outputs) as f64
    }
}
