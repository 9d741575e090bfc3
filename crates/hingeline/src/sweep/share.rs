//! One thread's rows, and its part of each request.

use std::ops::Range;

use super::curved::Curved;
use super::gradient::{Gradient, halves};
use super::{Request, Rows, Sums};
use crate::control::Alarm;
use crate::matrix::{Precision, Reader, Weights, vector, vectorized, zeros};
use crate::objective::{Anchor, Derivatives, Rule};

/// Terms in a block: few enough that a block's arrays stay in cache.
const BLOCK_TERMS: usize = 2048;

pub(super) struct Share<'a> {
    pub rows: Rows<'a>,
    pub rule: &'a Rule,
    pub alarm: Alarm<'a>,
    pub terms: Vec<f64>,
    /// The most that a term can be off, if that is known.
    pub doubt: Option<f64>,
    /// The change in the terms for a step of one.
    direction: Vec<f64>,
    /// The multipliers, and σ.
    pub anchor: Option<(Vec<f64>, f64)>,
    /// The slopes behind the last certificate, if they are kept.
    pub certified: Option<Vec<f64>>,
    /// Kept between Hessian products at one point.
    pub curved: Option<Curved>,
}

impl<'a> Share<'a> {
    pub fn new(rows: Rows<'a>, rule: &'a Rule, alarm: Alarm<'a>, terms: Vec<f64>) -> Self {
        Self {
            rows,
            rule,
            alarm,
            terms,
            doubt: None,
            direction: Vec::new(),
            anchor: None,
            certified: rule.loss.has_margin().then(Vec::new),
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
                self.terms = self.multiply(weights, self.rule.margin, terms, false);
            }
            (Request::Aim(..), Some(weights)) => {
                let direction = self.take_direction();
                self.direction = self.multiply(weights, 0.0, direction, true);
            }
            (Request::Move(step), _) => vector::add_scaled(&mut self.terms, *step, &self.direction),
            (Request::Anchor(sigma), _) => self.shift_anchor(*sigma),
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
                for (&id, weight) in self.rows.ids.iter().zip(self.rows.weights) {
                    self.rows.features.for_each_in_row(id, |j, x| {
                        columns[j] = [columns[j][0] + weight * x * x, columns[j][1] + weight]
                    });
                }
            }
            (Request::Range, _) => {
                sums.range =
                    self.terms.iter().map(|&t| (t, t)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            }
            (Request::Flows, _) => sums.values = self.flows(),
            (Request::Certify { factors, cut, .. }, weights) => {
                sums = self.certify(weights, factors.as_deref(), *cut)
            }
            _ => unreachable!("the holder packs each vector, and builds Gram matrices itself"),
        }
        if !matches!(request, Request::Product(..)) {
            self.curved = None;
        }
        sums
    }

    /// Each block's rows, and its range of terms.
    pub fn blocks(
        &self,
        interruptible: bool,
    ) -> impl Iterator<Item = (Rows<'a>, Range<usize>)> + use<'a> {
        let (rows, alarm, m) = (self.rows, self.alarm, self.rule.coding.terms());
        let size = (BLOCK_TERMS / m).clamp(128, 1024).next_multiple_of(64);
        let starts = (0..rows.ids.len()).step_by(size);
        starts.take_while(move |_| !interruptible || alarm.ringing().is_none()).map(move |start| {
            let end = rows.ids.len().min(start + size);
            (rows.slice(start..end), start * m..end * m)
        })
    }

    fn anchor(&self, span: Range<usize>) -> Option<Anchor<'_>> {
        self.anchor
            .as_ref()
            .map(|(multipliers, sigma)| Anchor { multipliers: &multipliers[span], sigma: *sigma })
    }

    pub fn derive(&self, rows: Rows, span: Range<usize>, out: &mut Derivatives) {
        self.rule.derive(rows.block(), &self.terms[span.clone()], self.anchor(span), out);
    }

    fn start_at_bias(&mut self, theta: &[f64]) {
        let (coding, constant) = (&self.rule.coding, self.rows.features.constant);
        let bias: Vec<f64> =
            theta[theta.len() - coding.outputs()..].iter().map(|b| b * constant).collect();
        for (rows, span) in self.blocks(false) {
            coding.to_terms(
                rows.labels,
                &bias.repeat(rows.ids.len()),
                self.rule.margin,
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
        let k = self.rule.coding.outputs();
        let (mut reader, mut scores) =
            (Reader::new(self.rows.features, k, weights.precision()), Vec::new());
        for (rows, span) in self.blocks(interruptible) {
            scores.resize(rows.ids.len() * k, 0.0);
            reader.scores(rows.ids, weights, &mut scores);
            self.rule.coding.to_terms(rows.labels, &scores, offset, &mut terms[span]);
        }
        terms
    }

    fn shift_anchor(&mut self, sigma: f64) {
        let (mut multipliers, mut out) = (zeros(self.terms.len()), Derivatives::default());
        for (rows, span) in self.blocks(false).filter(|_| self.anchor.is_some()) {
            self.derive(rows, span.clone(), &mut out);
            multipliers[span].copy_from_slice(&out.slopes);
        }
        self.anchor = Some((multipliers, sigma));
    }

    pub fn reflect(&mut self, origin: &[f64], pull: f64) {
        let mut out = Derivatives::default();
        for (rows, span) in self.blocks(false) {
            self.derive(rows, span.clone(), &mut out);
            let Some((multipliers, _)) = &mut self.anchor else { return };
            vector::reflect(&mut multipliers[span.clone()], &out.slopes, &origin[span], pull);
        }
    }

    fn take_direction(&mut self) -> Vec<f64> {
        let reused = std::mem::take(&mut self.direction);
        if reused.is_empty() { zeros(self.terms.len()) } else { reused }
    }

    /// At the current point, or after a `step` of some weights, whose change in the terms it notes.
    fn gradient(&self, precision: Precision, mut step: Option<(&Weights, &mut [f64])>) -> Sums {
        let (rule, mut sums, mut out) = (self.rule, Sums::default(), Derivatives::default());
        let (k, m) = (rule.coding.outputs(), rule.coding.terms());
        let mut gradient = Gradient::new(self.rows.features, k, precision);
        // After a step, rows are scored and then added while they are in cache.
        let run = if step.is_some() { gradient.reader.tile_rows() } else { usize::MAX };
        let (mut terms, mut slopes, mut scores, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (block, span) in self.blocks(true) {
            self.terms[span.clone()].clone_into(&mut terms);
            slopes.clear();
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
                    rule.coding.to_terms(rows.labels, &scores, 0.0, &mut direction[own.clone()]);
                    vector::add_scaled(terms, 1.0, &direction[own.clone()]);
                    gradient.reader.expect_dense(later);
                }
                rule.derive(rows.block(), terms, self.anchor(own), &mut out);
                slopes.extend_from_slice(&out.slopes);
                sums.curved += vectorized(
                    #[inline(always)]
                    || out.curvatures.iter().filter(|&&h| h > 0.0).count(),
                );
                rule.to_gradient(rows.block(), &mut out.slopes, &mut scores);
                gradient.add_nonzero(rows.ids, &mut scores);
            }
            let scratch = &mut out.scratch;
            sums.tally +=
                rule.tally(block.block(), &terms, &slopes, self.anchor.is_none(), scratch);
            if let Some(anchor) = self.anchor(span) {
                sums.moved +=
                    rule.total(block.block(), (&slopes, anchor.multipliers), scratch, |a, b| {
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
            self.rule.derive(rows.block(), &terms, self.anchor(span), &mut out);
            let [slope, curvature] = self.rule.along(rows.block(), &mut out, direction);
            sums = [sums[0] + slope, sums[1] + curvature];
        }
        sums
    }

    fn flows(&self) -> Vec<f64> {
        let coding = &self.rule.coding;
        let (mut flows, mut out) = (zeros(coding.flow_count()), Derivatives::default());
        for (rows, span) in self.blocks(false) {
            self.derive(rows, span, &mut out);
            self.rule.weigh(rows.block(), &mut out.slopes);
            coding.add_flows(rows.labels, &out.slopes, &mut flows);
        }
        flows
    }
}
