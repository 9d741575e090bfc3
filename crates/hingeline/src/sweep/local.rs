//! Rows in this process, shared among threads.

use super::curvature::Kept;
use super::share::Share;
use super::{Emphasis, Form, Request, Shape, Sums, Sweep};
use crate::control::Alarm;
use crate::matrix::{Features, Weights, zeros};
use crate::objective::{Block, Rule};
use crate::{Error, Result, threads};

/// Chosen rows of a matrix, with a label and a positive weight for each.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub features: &'a Features<'a>,
    pub ids: &'a [u32],
    pub labels: &'a [u32],
    pub weights: &'a [f64],
    pub emphasis: &'a Emphasis,
    pub shape: Shape,
}

impl<'a> Rows<'a> {
    pub fn slice(&self, range: std::ops::Range<usize>) -> Self {
        let (ids, labels) = (&self.ids[range.clone()], &self.labels[range.clone()]);
        Self { ids, labels, weights: &self.weights[range], ..*self }
    }

    /// The ids, labels and weights at these places.
    pub fn pick(&self, places: &[usize]) -> (Vec<u32>, Vec<u32>, Vec<f64>) {
        places.iter().map(|&i| (self.ids[i], self.labels[i], self.weights[i])).collect()
    }

    pub fn block(&self) -> Block<'a> {
        Block { labels: self.labels, weights: self.weights }
    }
}

/// A holder that keeps each row's state in memory. Each thread has a fixed share of the rows and
/// sums are added in order, so the same thread count gives the same bits.
pub(crate) struct Local<'a> {
    pub rows: Rows<'a>,
    pub rule: &'a Rule,
    /// Whether the terms are those of the point to be certified, computed afresh in f64.
    pub terms_are_exact: bool,
    pub(super) alarm: Alarm<'a>,
    pub(super) shares: Vec<Share<'a>>,
    pub(super) kept: Vec<Option<Kept>>,
}

impl<'a> Local<'a> {
    pub fn new(rows: Rows<'a>, rule: &'a Rule, alarm: Alarm<'a>) -> Self {
        let (count, k) = (rows.ids.len(), rule.coding.outputs());
        // Each share holds a gradient of its own.
        let affordable = (rows.shape.budget / (16 * rows.features.width() * k)).max(2);
        let work = (rows.shape.step_work(k) - 2.0 * rows.shape.latency) / 100.0;
        let parts = threads::parts(count, threads::shares(work as usize).min(affordable));
        let terms = parts.into_iter().map(|part| zeros(part.len() * rule.coding.terms()));
        Self::of_runs(rows, rule, alarm, terms.collect())
    }

    /// A holder with a share for each run of rows, given by their terms.
    pub(super) fn of_runs(
        rows: Rows<'a>,
        rule: &'a Rule,
        alarm: Alarm<'a>,
        runs: Vec<Vec<f64>>,
    ) -> Self {
        let mut end = 0;
        let share = |terms: Vec<f64>| {
            let start = end;
            end += terms.len() / rule.coding.terms();
            Share::new(rows.slice(start..end), rule, alarm, terms)
        };
        let shares = runs.into_iter().map(share).collect();
        Self { rows, rule, terms_are_exact: false, alarm, shares, kept: Vec::new() }
    }

    /// A holder at a point whose terms are known, with these `slopes` as its dual point if given.
    pub fn at_terms(
        rows: Rows<'a>,
        rule: &'a Rule,
        alarm: Alarm<'a>,
        terms: &[f64],
        slopes: Option<&[f64]>,
    ) -> Self {
        let mut local = Self { terms_are_exact: true, ..Self::new(rows, rule, alarm) };
        let length = local.shares[0].terms.len();
        local
            .shares
            .iter_mut()
            .zip(terms.chunks(length))
            .for_each(|(share, terms)| share.terms.copy_from_slice(terms));
        slopes.inspect(|slopes| local.set_multipliers(slopes));
        local
    }

    /// Makes these slopes the dual point, whatever the terms.
    pub fn set_multipliers(&mut self, mut slopes: &[f64]) {
        for share in &mut self.shares {
            let own;
            (own, slopes) = slopes.split_at(share.terms.len());
            share.anchor = Some((own.to_vec(), 0.0));
        }
    }

    /// Makes Gram matrices use this h for each term and, if terms couple, this γ for each row.
    pub fn set_curvatures(&mut self, curvatures: &[f64], couplings: &[f64]) {
        let (m, mut first) = (self.rule.coding.terms(), 0);
        for share in &mut self.shares {
            let rows = first..first + share.terms.len() / m;
            let couplings = if self.rule.couples() {
                couplings[rows.clone()].to_vec()
            } else {
                vec![0.0; rows.len()]
            };
            share.set_curved(curvatures[rows.start * m..rows.end * m].to_vec(), couplings);
            first = rows.end;
        }
    }

    /// The multipliers that the loss is smoothed around.
    pub fn multipliers(&self) -> Vec<f64> {
        let anchors = self.shares.iter().filter_map(|share| share.anchor.as_ref());
        anchors.map(|anchor| &anchor.0[..]).collect::<Vec<_>>().concat()
    }

    /// Reflects the multipliers in the slopes, and then moves them a share of the way to `origin`.
    pub fn reflect(&mut self, origin: &[f64], pull: f64) {
        let length = self.shares[0].terms.len();
        let parts = self.shares.iter_mut().zip(origin.chunks(length)).collect();
        threads::map(parts, |(share, origin)| share.reflect(origin, pull));
    }

    /// The slopes behind the last certificate, for a loss with a margin.
    pub fn certified_slopes(&self) -> Option<Vec<f64>> {
        let slopes = self.shares.iter().map(|share| share.certified.as_deref());
        Some(slopes.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The same holder, for certificates whose slopes nobody will ask for.
    pub fn without_slopes(mut self) -> Self {
        self.shares.iter_mut().for_each(|share| share.certified = None);
        self
    }

    /// Every row's terms at the current point.
    pub fn terms(&self) -> impl Iterator<Item = f64> {
        self.shares.iter().flat_map(|share| share.terms.iter().copied())
    }

    fn pack(&self, request: &Request) -> Option<Weights> {
        let k = self.rule.coding.outputs();
        let (theta, precision) = match request {
            // With a bias alone, the rows need not be read.
            Request::Start(theta) if theta[..theta.len() - k].iter().all(|&w| w == 0.0) => {
                return None;
            }
            Request::Certify { .. } if self.terms_are_exact => return None,
            Request::Start(theta) | Request::Certify { theta, .. } => {
                return Some(Weights::exact(self.rows.features, theta, k));
            }
            Request::Aim(theta, precision)
            | Request::Probe(theta, precision)
            | Request::Product(theta, precision) => (theta, *precision),
            _ => return None,
        };
        Some(Weights::new(self.rows.features, theta, k, precision))
    }
}

impl Sweep for Local<'_> {
    fn shape(&self) -> Shape {
        self.rows.shape
    }

    fn ask(&mut self, request: Request<'_>) -> Result<Sums> {
        let sums = match &request {
            Request::Curvature(Form::Diagonal, _) => self.diagonal(),
            Request::Curvature(form, sampling) => self.grams(*form, None, *sampling),
            Request::Corners(columns, sampling) => {
                let form = match columns.len() {
                    1 => Form::Shared,
                    count => Form::Blocks { first: 0, count },
                };
                self.grams(form, Some(columns), *sampling)
            }
            _ => {
                let weights = self.pack(&request);
                let mut answers = threads::map(self.shares.iter_mut().collect(), |share| {
                    share.answer(&request, weights.as_ref())
                });
                let Rows { features, ids, .. } = self.rows;
                if matches!(request, Request::Certify { .. })
                    && features.suits_sides(self.rule.coding.outputs())
                {
                    let factors =
                        answers.iter_mut().flat_map(|sums| std::mem::take(&mut sums.values));
                    answers[0].values = features.sum_by_sides(ids, &factors.collect::<Vec<_>>());
                }
                answers.into_iter().fold(Sums::default(), Sums::merge)
            }
        };
        // An interrupted sweep leaves its sums incomplete.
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
    /// Whether it can be abandoned with the point and the multipliers left whole.
    pub(super) fn can_be_interrupted(&self) -> bool {
        matches!(
            self,
            Self::Aim(..)
                | Self::Gradient(_)
                | Self::Line(_)
                | Self::Curvature(..)
                | Self::Corners(..)
                | Self::Probe(..)
                | Self::Product(..)
        )
    }
}
