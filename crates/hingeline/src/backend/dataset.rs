//! Rows in memory, with their measured properties.

use std::borrow::Cow;
use std::ops::Range;

use super::{Backend, Importance, Local, RowSource};
use crate::Result;
use crate::control::Alarm;
use crate::linalg::{Features, Matrix, vector};
use crate::problem::{Datafit, Shape, Targets};

/// The work that a request to local rows costs, however few they are.
const LATENCY: f64 = 1e6;
/// A column is huge if its entries are typically above this. Rounding then shows in its gradient.
const HUGE: f64 = 1e6;

/// The relative error that a long sum, and the dual variables in it, may carry.
const LAST_BITS: f64 = 32.0 * f64::EPSILON;

/// Chosen rows of a matrix, ready for the solvers.
pub(crate) struct Dataset<'a> {
    pub features: Features<'a>,
    pub ids: Cow<'a, [u32]>,
    pub targets: Targets<'a>,
    /// Each row's ‖x‖², after centring.
    pub norms: Vec<f64>,
    pub shape: Shape,
    importance: Importance,
    huge_columns: Vec<(usize, f64)>,
}

/// A view of a [`Dataset`], or of some of its rows.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub features: &'a Features<'a>,
    pub ids: &'a [u32],
    pub targets: Targets<'a>,
    pub shape: Shape,
    pub importance: &'a Importance,
    /// Each huge column, with the mean size of its entries.
    pub huge_columns: &'a [(usize, f64)],
}

impl Rows<'_> {
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { ids: &self.ids[range.clone()], targets: self.targets.slice(range), ..*self }
    }

    /// Zeroes a huge column's gradient if it is within the rounding of its own sum, given the `mass`
    /// of the dual variables. It is then exactly zero for entries that differ from the given ones in
    /// their last five bits. A free bias is balanced no more closely.
    pub(super) fn drop_rounding(&self, gradient: &mut [f64], mass: f64) {
        let k = gradient.len() / self.features.width();
        for &(j, size) in self.huge_columns {
            let is_noise = |value: &&mut f64| value.abs() <= LAST_BITS * mass * size;
            gradient[j * k..][..k].iter_mut().filter(is_noise).for_each(|value| *value = 0.0);
        }
    }
}

impl<'a> Dataset<'a> {
    pub fn new(
        features: Features<'a>,
        ids: Cow<'a, [u32]>,
        targets: Targets<'a>,
        budget: usize,
    ) -> Result<Self> {
        let norms = features.squared_norms(&ids)?;
        Ok(Self::with_norms(features, ids, targets, norms, budget))
    }

    pub(super) fn with_norms(
        features: Features<'a>,
        ids: Cow<'a, [u32]>,
        targets: Targets<'a>,
        norms: Vec<f64>,
        budget: usize,
    ) -> Self {
        let mean = |values: &[f64]| vector::sum(values) / values.len().max(1) as f64;
        let mut shape = Shape {
            rows: ids.len(),
            width: features.width(),
            sparse: features.x.is_sparse(),
            entries_per_row: features.entries_per_row(),
            gram_work_per_row: features.gram_work_per_row(),
            category: None,
            budget,
            mean_weight: mean(targets.weights),
            mean_norm: mean(&norms),
            latency: LATENCY,
            traffic: 0.0,
        };
        if !norms.is_empty() {
            shape.category = find_category(features.x, &ids, &shape);
        }
        let huge_columns =
            if shape.mean_norm > HUGE * HUGE { find_huge(&features, &ids) } else { Vec::new() };
        let importance = Importance::new(&ids, &norms);
        Self { features, ids, targets, norms, shape, importance, huge_columns }
    }

    /// The same targets, on a matrix that holds just these rows.
    pub fn with_matrix<'b>(&'b self, x: Matrix<'b>, centre: &[f64]) -> Result<Dataset<'b>> {
        let features = Features::new(x, self.features.constant).centred(centre);
        let budget = self.shape.budget.saturating_sub(x.bytes()).max(self.shape.budget / 2);
        Dataset::new(features, (0..x.rows() as u32).collect(), self.targets, budget)
    }

    /// The rows at these places, with new targets.
    pub fn part<'b>(&'b self, places: &[usize], targets: Targets<'b>) -> Dataset<'b> {
        let (ids, norms): (Vec<u32>, _) =
            places.iter().map(|&i| (self.ids[i], self.norms[i])).unzip();
        Dataset::with_norms(self.features.clone(), ids.into(), targets, norms, self.shape.budget)
    }

    pub fn rows(&self) -> Rows<'_> {
        let Self { features, ids, targets, shape, importance, huge_columns, .. } = self;
        Rows { features, ids, targets: *targets, shape: *shape, importance, huge_columns }
    }
}

impl RowSource for Dataset<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn backend<'a>(&'a self, datafit: &'a Datafit) -> Box<dyn Backend + 'a> {
        Box::new(Local::new(self.rows(), datafit, Alarm::default()))
    }
}

fn find_huge(features: &Features, ids: &[u32]) -> Vec<(usize, f64)> {
    let mut sizes = vec![0.0; features.width()];
    for &id in ids {
        features.for_each_in_row(id, |j, x| sizes[j] += x.abs() / ids.len() as f64);
    }
    sizes.into_iter().enumerate().filter(|column| column.1 > HUGE).collect()
}

/// A narrower Hessian is cheap to factor whole.
const NARROWEST: usize = 200;

/// The start and end of a category that holds most of the columns, if there is one.
fn find_category(x: Matrix, ids: &[u32], shape: &Shape) -> Option<(usize, usize)> {
    if !shape.sparse || !(NARROWEST..shape.rows).contains(&shape.width) {
        return None;
    }
    let suits = |category: &Range<usize>| {
        let rest = shape.width - category.len();
        2 * rest < shape.width && 64 * shape.width * rest < shape.budget
    };
    // Other data are ruled out by a few rows.
    let sample = ids.iter().copied().step_by(ids.len() / 200 + 1);
    let category =
        suits(&x.longest_category(sample)).then(|| x.longest_category(ids.iter().copied()));
    category.filter(suits).map(|category| (category.start, category.end))
}
