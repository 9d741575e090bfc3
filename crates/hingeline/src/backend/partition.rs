//! One thread's rows, and its part of each request.

use std::ops::Range;

use super::gradient::{Gradient, halves};
use super::hessian::CurvedRows;
use super::{Request, Rows, Sums};
use crate::control::Alarm;
use crate::linalg::{Precision, Reader, Weights, vector, vectorized, zeros};
use crate::problem::{Datafit, Derivatives, ProxTerm};

/// Terms in a block: few enough that a block's arrays stay in cache.
const BLOCK_TERMS: usize = 2048;

pub(super) struct Partition<'a> {
    pub rows: Rows<'a>,
    pub datafit: &'a Datafit,
    pub alarm: Alarm<'a>,
    pub terms: Vec<f64>,
    /// The most that a term can be off, if that is known.
    pub term_error: Option<f64>,
    /// The change in the terms for a step of one.
    direction: Vec<f64>,
    /// The proximal centre, and σ.
    pub prox: Option<(Vec<f64>, f64)>,
    /// Whether a certificate returns its dual variables.
    pub keeps_duals: bool,
    /// Kept between Hessian products at one point.
    pub curved: Option<CurvedRows>,
}

impl<'a> Partition<'a> {
    pub fn new(rows: Rows<'a>, datafit: &'a Datafit, alarm: Alarm<'a>, terms: Vec<f64>) -> Self {
        Self {
            rows,
            datafit,
            alarm,
            terms,
            term_error: None,
            direction: Vec::new(),
            prox: None,
            keeps_duals: datafit.loss.has_margin() && !rows.shape.is_remote(),
            curved: None,
        }
    }

    /// `weights` is the request's vector, packed.
    pub fn answer(&mut self, request: &Request, weights: Option<&Weights>) -> Sums {
        let mut sums = Sums::default();
        match (request, weights) {
            (Request::Start(theta), None) => self.start_at_bias(theta),
            (Request::Start(_), Some(weights)) => {
                let terms = std::mem::take(&mut self.terms);
                self.terms = self.multiply(weights, self.datafit.margin, terms, false);
            }
            (Request::Direction(..), Some(weights)) => {
                let direction = self.take_direction();
                self.direction = self.multiply(weights, 0.0, direction, true);
            }
            (Request::Move(step), _) => vector::add_scaled(&mut self.terms, *step, &self.direction),
            (Request::Recentre(sigma), _) => self.recentre(*sigma),
            (Request::Gradient(precision), _) => sums = self.gradient(*precision, None),
            (Request::Probe(..), Some(weights)) => {
                let mut direction = self.take_direction();
                sums = self.gradient(weights.precision(), Some((weights, &mut direction)));
                self.direction = direction;
            }
            (Request::Line(steps), _) => {
                sums.values = steps.iter().flat_map(|&step| self.along(step)).collect()
            }
            (Request::Product(..), Some(weights)) => sums.values = self.product(weights),
            (Request::Squares, _) => {
                sums.values = zeros(2 * self.rows.features.width());
                let columns = sums.values.as_chunks_mut::<2>().0;
                for (&id, weight) in self.rows.ids.iter().zip(self.rows.targets.weights) {
                    self.rows.features.for_each_in_row(id, |j, x| {
                        columns[j] = [columns[j][0] + weight * x * x, columns[j][1] + weight]
                    });
                }
            }
            (Request::Range, _) => {
                sums.range =
                    self.terms.iter().map(|&t| (t, t)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            }
            (Request::Loss, _) => {
                let mut scratch = Vec::new();
                for (rows, span) in self.blocks(false) {
                    sums.totals.loss +=
                        self.datafit.loss(rows.targets, &self.terms[span], &mut scratch);
                }
            }
            (Request::Flows, _) => sums.values = self.flows(),
            (Request::Certify { factors, cut, .. }, weights) => {
                sums = self.certify(weights, factors.as_deref(), *cut)
            }
            _ => unreachable!("the holder packs each vector, and builds Gram matrices itself"),
        }
        if !matches!(request, Request::Product(..) | Request::Squares) {
            self.curved = None;
        }
        sums
    }

    /// Each block's rows, and its range of terms.
    pub fn blocks(
        &self,
        interruptible: bool,
    ) -> impl Iterator<Item = (Rows<'a>, Range<usize>)> + use<'a> {
        let (rows, alarm, m) = (self.rows, self.alarm, self.datafit.coding.terms());
        let size = (BLOCK_TERMS / m).clamp(128, 1024).next_multiple_of(64);
        let starts = (0..rows.ids.len()).step_by(size);
        starts.take_while(move |_| !interruptible || alarm.ringing().is_none()).map(move |start| {
            let end = rows.ids.len().min(start + size);
            (rows.slice(start..end), start * m..end * m)
        })
    }

    fn prox(&self, span: Range<usize>) -> Option<ProxTerm<'_>> {
        self.prox.as_ref().map(|(centre, sigma)| ProxTerm { centre: &centre[span], sigma: *sigma })
    }

    pub fn derive(&self, rows: Rows, span: Range<usize>, out: &mut Derivatives) {
        self.datafit.derive(rows.targets, &self.terms[span.clone()], self.prox(span), out);
    }

    fn start_at_bias(&mut self, theta: &[f64]) {
        let (coding, constant) = (&self.datafit.coding, self.rows.features.constant);
        let bias: Vec<f64> =
            theta[theta.len() - coding.outputs()..].iter().map(|b| b * constant).collect();
        for (rows, span) in self.blocks(false) {
            coding.to_terms(
                rows.targets.labels,
                &bias.repeat(rows.ids.len()),
                self.datafit.margin,
                &mut self.terms[span],
            );
        }
    }

    pub fn multiply(
        &self,
        weights: &Weights,
        offset: f64,
        mut terms: Vec<f64>,
        interruptible: bool,
    ) -> Vec<f64> {
        let k = self.datafit.coding.outputs();
        let (mut reader, mut scores) =
            (Reader::new(self.rows.features, k, weights.precision()), Vec::new());
        for (rows, span) in self.blocks(interruptible) {
            scores.resize(rows.ids.len() * k, 0.0);
            reader.scores(rows.ids, weights, &mut scores);
            self.datafit.coding.to_terms(rows.targets.labels, &scores, offset, &mut terms[span]);
        }
        terms
    }

    fn recentre(&mut self, sigma: f64) {
        let (mut centre, mut out) = (zeros(self.terms.len()), Derivatives::default());
        for (rows, span) in self.blocks(false).filter(|_| self.prox.is_some()) {
            self.derive(rows, span.clone(), &mut out);
            centre[span].copy_from_slice(&out.duals);
        }
        self.prox = Some((centre, sigma));
    }

    pub fn reflect(&mut self, origin: &[f64], pull: f64) {
        let mut out = Derivatives::default();
        for (rows, span) in self.blocks(false) {
            self.derive(rows, span.clone(), &mut out);
            let Some((centre, _)) = &mut self.prox else { return };
            vector::reflect(&mut centre[span.clone()], &out.duals, &origin[span], pull);
        }
    }

    fn take_direction(&mut self) -> Vec<f64> {
        let reused = std::mem::take(&mut self.direction);
        if reused.is_empty() { zeros(self.terms.len()) } else { reused }
    }

    /// At the current point, or after a `step` of some weights, whose change in the terms it notes.
    fn gradient(&self, precision: Precision, mut step: Option<(&Weights, &mut [f64])>) -> Sums {
        let (datafit, mut sums, mut out) = (self.datafit, Sums::default(), Derivatives::default());
        let (k, m) = (datafit.coding.outputs(), datafit.coding.terms());
        let mut gradient = Gradient::new(self.rows.features, k, precision);
        // After a step, rows are scored and then added while they are in cache.
        let run = if step.is_some() { gradient.reader.tile_rows() } else { usize::MAX };
        let (mut terms, mut duals, mut scores, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (block, span) in self.blocks(true) {
            self.terms[span.clone()].clone_into(&mut terms);
            duals.clear();
            for first in (0..block.ids.len()).step_by(run) {
                let rows = block.slice(first..block.ids.len().min(first + run));
                let own = done * m..(done + rows.ids.len()) * m;
                let terms = &mut terms[first * m..][..own.len()];
                done += rows.ids.len();
                let (sooner, later) = halves(&self.rows.ids[done..], rows.ids.len());
                if let Some((weights, direction)) = &mut step {
                    scores.resize(rows.ids.len() * k, 0.0);
                    gradient.reader.expect_dense(sooner);
                    gradient.reader.scores(rows.ids, weights, &mut scores);
                    datafit.coding.to_terms(
                        rows.targets.labels,
                        &scores,
                        0.0,
                        &mut direction[own.clone()],
                    );
                    vector::add_scaled(terms, 1.0, &direction[own.clone()]);
                    gradient.reader.expect_dense(later);
                }
                datafit.derive(rows.targets, terms, self.prox(own), &mut out);
                duals.extend_from_slice(&out.duals);
                sums.curved += vectorized(
                    #[inline(always)]
                    || out.curvatures.iter().filter(|&&h| h > 0.0).count(),
                );
                datafit.to_gradient(rows.targets, &mut out.duals, &mut scores);
                gradient.add_nonzero(rows.ids, &mut scores);
            }
            let scratch = &mut out.scratch;
            sums.totals +=
                datafit.totals(block.targets, &terms, &duals, self.prox.is_none(), scratch);
            if let Some(prox) = self.prox(span) {
                sums.moved +=
                    datafit.total(block.targets, (&duals, prox.centre), scratch, |a, b| {
                        (a - b) * (a - b)
                    });
            }
        }
        Sums { values: gradient.finish(), ..sums }
    }

    fn along(&self, step: f64) -> [f64; 2] {
        let (mut sums, mut out, mut terms) = ([0.0; 2], Derivatives::default(), Vec::new());
        for (rows, span) in self.blocks(true) {
            let direction = &self.direction[span.clone()];
            self.terms[span.clone()].clone_into(&mut terms);
            vector::add_scaled(&mut terms, step, direction);
            self.datafit.derive(rows.targets, &terms, self.prox(span), &mut out);
            let [slope, curvature] = self.datafit.along(rows.targets, &mut out, direction);
            sums = [sums[0] + slope, sums[1] + curvature];
        }
        sums
    }

    fn flows(&self) -> Vec<f64> {
        let coding = &self.datafit.coding;
        let (mut flows, mut out) = (zeros(coding.flow_count()), Derivatives::default());
        for (rows, span) in self.blocks(false) {
            self.derive(rows, span, &mut out);
            self.datafit.weigh(rows.targets, &mut out.duals);
            coding.add_flows(rows.targets.labels, &out.duals, &mut flows);
        }
        flows
    }
}
