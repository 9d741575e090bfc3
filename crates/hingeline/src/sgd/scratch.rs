//! The loss of a few rows, and its gradient.

use super::iterate::Iterate;
use super::problem::SgdProblem;
use super::rate::Rate;
use crate::linalg::{Reader, Weights, vector};
use crate::problem::{Derivatives, LossKind, ProxTerm, Targets};

/// The slope at the kink of a softened hinge.
const KINK_SLOPE: f64 = 0.25;

/// The summed loss of some rows, and their summed weight.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    pub loss: f64,
    pub weight: f64,
}

impl Seen {
    pub fn mean(self) -> f64 {
        self.loss / self.weight
    }
}

impl std::ops::AddAssign for Seen {
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.weight += other.weight;
    }
}

/// The numbers of the rows in hand.
#[derive(Default)]
pub(super) struct Scratch {
    labels: Vec<u32>,
    weights: Vec<f64>,
    /// The scores, and then the gradient in them.
    scores: Vec<f64>,
    terms: Vec<f64>,
    derivatives: Derivatives,
    pub bias_gradient: Vec<f64>,
    kink_slopes: Vec<f64>,
}

impl Scratch {
    /// Scores the rows that `reader` knows as `places`, and that the problem knows as `rows`.
    pub fn measure(
        &mut self,
        problem: &SgdProblem,
        at: &Iterate,
        reader: &mut Reader,
        places: &[u32],
        rows: &[u32],
    ) -> Seen {
        self.take(problem, rows);
        reader.scores(places, &at.weights, &mut self.scores);
        let (scale, constant) = (at.scale, problem.layout.constant);
        for scores in self.scores.chunks_exact_mut(problem.outputs()) {
            scores.iter_mut().zip(&at.bias).for_each(|(f, b)| *f = scale * *f + constant * b);
        }
        let rule = &problem.datafit;
        rule.coding.to_terms(&self.labels, &self.scores, rule.margin, &mut self.terms);
        self.seen(problem)
    }

    fn take(&mut self, problem: &SgdProblem, rows: &[u32]) {
        self.labels.clear();
        self.labels.extend(rows.iter().map(|&row| problem.labels[row as usize]));
        self.weights.clear();
        self.weights.extend(rows.iter().map(|&row| problem.weights[row as usize]));
        self.scores.resize(rows.len() * problem.outputs(), 0.0);
        self.terms.resize(rows.len() * problem.datafit.coding.terms(), 0.0);
    }

    fn seen(&mut self, problem: &SgdProblem) -> Seen {
        let rule = &problem.datafit;
        let block = Targets { labels: &self.labels, weights: &self.weights };
        let loss = rule.loss(block, &self.terms, &mut self.derivatives.scratch);
        Seen { loss, weight: rule.c * vector::sum(&self.weights) }
    }

    /// After [`Self::measure`]: finds the gradient in the scores, and adds `share` of it to the bias's.
    ///
    /// If a row's step will move its own terms by `reach`, a hinge's kink is spread over that
    /// width, so that a row near the margin is not carried far across it.
    pub fn differentiate(&mut self, problem: &SgdProblem, share: f64, reach: f64) {
        let block = Targets { labels: &self.labels, weights: &self.weights };
        self.kink_slopes.resize(self.terms.len(), KINK_SLOPE);
        let anchor = softening(problem, reach, &self.kink_slopes);
        problem.datafit.derive(block, &self.terms, anchor, &mut self.derivatives);
        problem.datafit.to_gradient(block, &mut self.derivatives.duals, &mut self.scores);
        self.bias_gradient.resize(problem.outputs(), 0.0);
        for slopes in self.scores.chunks_exact(problem.outputs()) {
            self.bias_gradient
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, g)| *sum += share * problem.layout.constant * g);
        }
    }

    /// After [`Self::differentiate`]: adds `factor` times the summed gradient to `target`.
    pub fn add(&mut self, reader: &mut Reader, places: &[u32], factor: f64, target: &mut Weights) {
        vector::scale(&mut self.scores, factor);
        reader.add(places, &self.scores, target);
    }

    /// A whole step with one score, in which each row moves the weights before the next is scored,
    /// while those that it has just read are still in the nearest cache.
    pub fn step_in_turn(
        &mut self,
        (problem, at): (&SgdProblem, &mut Iterate),
        reader: &Reader,
        (places, rows): (&[u32], &[u32]),
        (rate, reach): (Rate, f64),
    ) -> Seen {
        self.take(problem, rows);
        // The scores' place holds the gradient that each row would have at a slope of one.
        let block = Targets { labels: &self.labels, weights: &self.weights };
        self.terms.fill(1.0);
        problem.datafit.to_gradient(block, &mut self.terms, &mut self.scores);
        let (anchor, share) = (softening(problem, reach, &[KINK_SLOPE]), 1.0 / rows.len() as f64);
        let (loss, out) = (problem.datafit.loss.get(), &mut self.derivatives);
        out.resize(1, 1);
        let factor = at.begin_step(rate);
        let threshold = at.deferred_threshold();
        let (scale, bias, mut total) = (at.scale, problem.layout.constant * at.bias[0], 0.0);
        reader.score_and_add(places, (&mut at.weights, threshold), &mut |r, score| {
            let unit = self.scores[r];
            self.terms[r] = problem.datafit.margin + unit.signum() * (scale * score + bias);
            loss.derivatives(&self.terms[r..=r], anchor, out);
            let gradient = share * unit * out.duals[0];
            total += gradient;
            factor * gradient
        });
        at.end_step(rate, &[problem.layout.constant * total]);
        self.seen(problem)
    }
}

/// Spreads a hinge's kink over the `reach` of a row's own step.
fn softening<'a>(problem: &SgdProblem, reach: f64, kink_slopes: &'a [f64]) -> Option<ProxTerm<'a>> {
    (reach > 1e-9 && problem.datafit.loss == LossKind::Hinge)
        .then(|| ProxTerm { centre: kink_slopes, sigma: reach.recip() })
}
