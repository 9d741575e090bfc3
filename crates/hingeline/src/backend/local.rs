//! Rows in this process, shared among threads.

use super::grams::CachedGram;
use super::partition::Partition;
use super::{Backend, Form, Request, Rows, Sums};
use crate::control::Alarm;
use crate::linalg::{Weights, vector, zeros};
use crate::problem::{Datafit, Shape, Start};
use crate::{Error, Result, threads};

/// A backend that keeps each row's state in memory. Each thread has a fixed share of the rows and
/// sums are added in order, so the same thread count gives the same bits.
pub(crate) struct Local<'a> {
    pub rows: Rows<'a>,
    pub datafit: &'a Datafit,
    /// Whether the terms are those of the point to be certified, computed afresh in f64.
    pub terms_are_exact: bool,
    pub(super) alarm: Alarm<'a>,
    pub(super) partitions: Vec<Partition<'a>>,
    /// The answer to [`Request::Squares`], which never changes.
    squares: Option<Sums>,
    pub(super) kept: Vec<Option<CachedGram>>,
}

impl<'a> Local<'a> {
    pub fn new(rows: Rows<'a>, datafit: &'a Datafit, alarm: Alarm<'a>) -> Self {
        let (count, k) = (rows.ids.len(), datafit.coding.outputs());
        // Each share holds a gradient of its own.
        let affordable = (rows.shape.budget / (16 * rows.features.width() * k)).max(2);
        let work = (rows.shape.step_work(k) - 2.0 * rows.shape.latency) / 100.0;
        let parts = threads::parts(count, threads::shares(work as usize).min(affordable));
        let terms = parts.into_iter().map(|part| zeros(part.len() * datafit.coding.terms()));
        Self::of_runs(rows, datafit, alarm, terms.collect())
    }

    /// A backend with a share for each run of rows, given by their terms.
    pub(super) fn of_runs(
        rows: Rows<'a>,
        datafit: &'a Datafit,
        alarm: Alarm<'a>,
        runs: Vec<Vec<f64>>,
    ) -> Self {
        let mut end = 0;
        let partition = |terms: Vec<f64>| {
            let start = end;
            end += terms.len() / datafit.coding.terms();
            Partition::new(rows.slice(start..end), datafit, alarm, terms)
        };
        let partitions = runs.into_iter().map(partition).collect();
        Self {
            rows,
            datafit,
            terms_are_exact: false,
            alarm,
            partitions,
            squares: None,
            kept: Vec::new(),
        }
    }

    /// A backend at the start's dual point: its dual variables if it has them, or else its θ's.
    pub fn at_start(
        rows: Rows<'a>,
        datafit: &'a Datafit,
        alarm: Alarm<'a>,
        start: &Start,
    ) -> Result<Self> {
        let mut local = Self::new(rows, datafit, alarm);
        match &start.duals {
            Some(duals) => local.set_duals(duals),
            None => drop(local.ask(Request::Start(start.theta.as_slice().into()))?),
        }
        Ok(local)
    }

    /// A backend at a point whose terms are known, with these `duals` as its dual point if given.
    pub fn at_terms(
        rows: Rows<'a>,
        datafit: &'a Datafit,
        alarm: Alarm<'a>,
        terms: &[f64],
        duals: Option<&[f64]>,
    ) -> Self {
        let mut local = Self { terms_are_exact: true, ..Self::new(rows, datafit, alarm) };
        let length = local.partitions[0].terms.len();
        local
            .partitions
            .iter_mut()
            .zip(terms.chunks(length))
            .for_each(|(part, terms)| part.terms.copy_from_slice(terms));
        duals.inspect(|duals| local.set_duals(duals));
        local
    }

    /// Makes these dual variables the dual point, whatever the terms.
    pub fn set_duals(&mut self, mut duals: &[f64]) {
        for part in &mut self.partitions {
            let own;
            (own, duals) = duals.split_at(part.terms.len());
            part.prox = Some((own.to_vec(), 0.0));
        }
    }

    /// Makes Gram matrices use this h for each term and, if terms couple, this γ for each row.
    pub fn set_curvatures(&mut self, curvatures: &[f64], couplings: &[f64]) {
        let (m, mut first) = (self.datafit.coding.terms(), 0);
        for part in &mut self.partitions {
            let rows = first..first + part.terms.len() / m;
            let couplings = if self.datafit.couples() {
                couplings[rows.clone()].to_vec()
            } else {
                vec![0.0; rows.len()]
            };
            part.set_curved(curvatures[rows.start * m..rows.end * m].to_vec(), couplings);
            first = rows.end;
        }
    }

    /// The dual variables that the loss is smoothed around.
    pub fn centre(&self) -> Vec<f64> {
        let centres = self.partitions.iter().filter_map(|part| part.prox.as_ref());
        centres.map(|prox| &prox.0[..]).collect::<Vec<_>>().concat()
    }

    /// Reflects the proximal centre in the dual variables, and moves it a share of the way to `origin`.
    pub fn reflect(&mut self, origin: &[f64], pull: f64) {
        let length = self.partitions[0].terms.len();
        let parts = self.partitions.iter_mut().zip(origin.chunks(length)).collect();
        threads::map(parts, |(part, origin)| part.reflect(origin, pull));
    }

    /// The same backend, for certificates whose dual variables nobody will ask for.
    pub fn without_duals(mut self) -> Self {
        self.partitions.iter_mut().for_each(|part| part.keeps_duals = false);
        self
    }

    /// Every row's terms at the current point.
    pub fn terms(&self) -> impl Iterator<Item = f64> {
        self.partitions.iter().flat_map(|part| part.terms.iter().copied())
    }

    /// The places of the rows that have a term near the margin or inside it, or a mark above zero.
    pub fn active_rows(&self, mut marks: Vec<f64>) -> Vec<usize> {
        /// A term is near if it is beyond the margin by less than this share of it.
        const REACH: f64 = 0.3;
        let reach = REACH * self.datafit.margin;
        marks
            .iter_mut()
            .zip(self.terms())
            .for_each(|(mark, term)| *mark += (term + reach).max(0.0));
        vector::nonzero_rows(&marks, self.datafit.coding.terms(), &mut Vec::new()).to_vec()
    }

    fn pack(&self, request: &Request) -> Option<Weights> {
        let k = self.datafit.coding.outputs();
        let (theta, precision) = match request {
            // With a bias alone, the rows need not be read.
            Request::Start(theta) if theta[..theta.len() - k].iter().all(|&w| w == 0.0) => {
                return None;
            }
            Request::Certify { .. } if self.terms_are_exact => return None,
            Request::Start(theta) | Request::Certify { theta, .. } => {
                return Some(Weights::exact(self.rows.features, theta, k));
            }
            Request::Direction(theta, precision)
            | Request::Probe(theta, precision)
            | Request::Product(theta, precision) => (theta, *precision),
            _ => return None,
        };
        Some(Weights::new(self.rows.features, theta, k, precision))
    }
}

impl Backend for Local<'_> {
    fn shape(&self) -> Shape {
        self.rows.shape
    }

    fn ask(&mut self, request: Request<'_>) -> Result<Sums> {
        let sums = match &request {
            Request::Squares if let Some(squares) = &self.squares => squares.clone(),
            Request::Curvature(Form::Diagonal, _) => self.diagonal(),
            Request::Curvature(form, sampling) => self.grams(*form, None, *sampling),
            Request::Submatrices(columns, sampling) => {
                let form = match columns.len() {
                    1 => Form::Shared,
                    count => Form::Blocks { first: 0, count },
                };
                self.grams(form, Some(columns), *sampling)
            }
            _ => {
                let weights = self.pack(&request);
                let mut answers = threads::map(self.partitions.iter_mut().collect(), |part| {
                    part.answer(&request, weights.as_ref())
                });
                let Rows { features, ids, .. } = self.rows;
                if matches!(request, Request::Certify { .. })
                    && features.suits_sides(self.datafit.coding.outputs())
                {
                    let factors =
                        answers.iter_mut().flat_map(|sums| std::mem::take(&mut sums.values));
                    answers[0].values = features.sum_by_sides(ids, &factors.collect::<Vec<_>>());
                }
                let mut sums = answers.into_iter().fold(Sums::default(), Sums::merge);
                if matches!(
                    request,
                    Request::Gradient(_) | Request::Probe(..) | Request::Certify { .. }
                ) {
                    self.rows.drop_rounding(&mut sums.values, sums.totals.mass);
                }
                sums
            }
        };
        if matches!(request, Request::Squares) {
            self.squares = Some(sums.clone());
        }
        // An interrupted pass leaves its sums incomplete.
        if request.can_be_interrupted() && self.alarm.ringing().is_some() {
            Err(Error::Interrupted)
        } else {
            Ok(sums)
        }
    }

    fn local(&self) -> Option<&Local<'_>> {
        Some(self)
    }
}

impl Request<'_> {
    /// Whether it can be abandoned with the point and the proximal centre left whole.
    pub(super) fn can_be_interrupted(&self) -> bool {
        matches!(
            self,
            Self::Direction(..)
                | Self::Gradient(_)
                | Self::Line(_)
                | Self::Curvature(..)
                | Self::Submatrices(..)
                | Self::Probe(..)
                | Self::Product(..)
        )
    }
}
