//! Certificates that find the terms in f32 first. Beyond its margin a term has no loss and no slope,
//! whatever its exact value, so only those that may be short of it are computed again in f64.

use super::{Local, Rows, Shape};
use crate::control::Alarm;
use crate::matrix::{Rough, Weights, fits_single, room, vector};
use crate::objective::Rule;
use crate::threads;

/// The rows that may have a positive term at some point, with their terms there in f32.
pub(crate) struct Screened {
    ids: Vec<u32>,
    labels: Vec<u32>,
    weights: Vec<f64>,
    /// One run of rows' terms from each thread.
    terms: Vec<Vec<f64>>,
    /// The most that a term can be off.
    doubt: f64,
}

impl Screened {
    /// `None` if f32 would be no faster at θ, or too far off.
    ///
    /// The dual point will come from the rough terms. That costs the bound nothing to speak of only
    /// if the weights themselves are no finer than f32, as a descent's are.
    pub fn find(rows: Rows, rule: &Rule, theta: &[f64]) -> Option<Self> {
        let (features, k, m) = (rows.features, rule.coding.outputs(), rule.coding.terms());
        let (x, (weights, bias)) = (features.x, theta.split_at(theta.len() - k));
        let repays = rule.loss.has_margin() && k >= 4 && (64..1 << 16).contains(&x.columns());
        if !(repays && !x.is_sparse() && x.is_single() && fits_single(weights)) {
            return None;
        }
        // The rough scores are of the rows as they lie, with no centre.
        let mut bias: Vec<f64> = bias.iter().map(|bias| bias * features.constant).collect();
        for (weights, centre) in weights.chunks(k).zip(features.centre()) {
            vector::add_scaled(&mut bias, -centre, weights);
        }
        let rounding = 1e-12 * bias.iter().fold(rule.margin, |top, bias| top.max(bias.abs()));
        let rough = Rough::new(x, weights, bias);
        let parts = threads::split(rows.ids.len(), rows.ids.len() * x.columns());
        let parts = threads::map(parts, |part| {
            let (own, mut doubt, mut is_close) = (rows.slice(part.clone()), 0.0_f64, true);
            let (mut places, mut kept, mut terms) = (Vec::new(), room(part.len() * m), Vec::new());
            rough.score(own.ids, |tile, scores, error| {
                // Rows that are not finite, or that could overflow, fail this too.
                is_close &= error + rounding < rule.margin.min(1e20);
                doubt = doubt.max(error + rounding);
                terms.resize(tile.len() * m, 0.0);
                rule.coding.to_terms(&own.labels[tile.clone()], scores, rule.margin, &mut terms);
                for (place, terms) in tile.zip(terms.chunks_exact(m)) {
                    // A holder needs one row at least.
                    if terms.iter().fold(place == 0, |any, &term| any | (term >= -doubt)) {
                        places.push(part.start + place);
                        kept.extend_from_slice(terms);
                    }
                }
            });
            is_close.then_some((places, (kept, doubt)))
        });
        let (places, (terms, doubts)): (Vec<_>, (_, Vec<_>)) =
            parts.into_iter().collect::<Option<_>>()?;
        let (ids, labels, weights) = rows.pick(&places.concat());
        Some(Self { ids, labels, weights, terms, doubt: doubts.into_iter().fold(0.0, f64::max) })
    }

    /// A holder of just these rows, ready for a certificate. It is the same as that of `all`.
    pub fn holder<'a>(&'a mut self, all: Rows<'a>, rule: &'a Rule, alarm: Alarm<'a>) -> Local<'a> {
        let Self { ids, labels, weights, terms, doubt } = self;
        let shape = Shape { rows: ids.len(), ..all.shape };
        let rows = Rows { ids, labels, weights, shape, ..all };
        let mut local = Local::of_runs(rows, rule, alarm, std::mem::take(terms));
        local.shares.iter_mut().for_each(|share| share.doubt = Some(*doubt));
        local
    }
}

/// Computes again the terms that may be positive.
pub(super) struct Refiner<'a> {
    rule: &'a Rule,
    doubt: f64,
    /// One for each term in doubt.
    marks: Vec<f64>,
    scores: Vec<f64>,
    exact: Vec<f64>,
}

impl<'a> Refiner<'a> {
    /// `None` if so many terms are in doubt that computing them all is faster.
    pub fn new(rule: &'a Rule, terms: &[f64], doubt: f64) -> Option<Self> {
        let count = terms.iter().filter(|&&term| term >= -doubt).count();
        let (marks, scores, exact) = Default::default();
        (2 * count < terms.len()).then_some(Self { rule, doubt, marks, scores, exact })
    }

    /// Makes exact the `terms` that are in doubt, and adds their rows times the `factors` to `sums`.
    /// No other term has a slope.
    pub fn score_and_add(
        &mut self,
        rows: Rows,
        weights: &Weights,
        terms: &mut [f64],
        factors: &[f64],
        sums: &mut Weights,
    ) {
        let Self { rule, doubt, marks, scores, exact } = self;
        let k = rule.coding.outputs();
        marks.clear();
        marks.extend(terms.iter().map(|&term| f64::from(u8::from(term >= -*doubt))));
        // This leaves a zero in just those scores that no marked term depends on.
        scores.resize(rows.ids.len() * k, 0.0);
        rule.coding.to_scores(rows.labels, marks, scores);
        rows.features.score_and_add_chosen(rows.ids, (weights, scores), (factors, sums));
        exact.resize(terms.len(), 0.0);
        rule.coding.to_terms(rows.labels, scores, rule.margin, exact);
        vector::update(terms, exact, |rough, exact| if rough >= -*doubt { exact } else { rough });
    }
}
