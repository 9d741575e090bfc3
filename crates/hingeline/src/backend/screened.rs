//! Certificates that find the terms in f32 first. Beyond its margin a term has no loss and no slope,
//! whatever its exact value, so only those that may be short of it are computed again in f64.

use super::{Local, Rows};
use crate::control::Alarm;
use crate::linalg::{Rough, Weights, fits_single, room, vector};
use crate::problem::{Datafit, Shape, TargetsBuf};
use crate::threads;

/// The rows that may have a positive term at some point, with their terms there in f32.
pub(crate) struct Screened {
    ids: Vec<u32>,
    targets: TargetsBuf,
    /// One run of rows' terms from each thread.
    terms: Vec<Vec<f64>>,
    /// The most that a term can be off.
    term_error: f64,
}

impl Screened {
    /// `None` if f32 would be no faster at θ, or too far off.
    ///
    /// The dual point will come from the rough terms. That costs the bound nothing to speak of only
    /// if the weights themselves are no finer than f32, as a descent's are.
    pub fn find(rows: Rows, datafit: &Datafit, theta: &[f64]) -> Option<Self> {
        let (features, k, m) = (rows.features, datafit.coding.outputs(), datafit.coding.terms());
        let (x, (weights, bias)) = (features.x, theta.split_at(theta.len() - k));
        let repays = datafit.loss.has_margin() && k >= 4 && (64..1 << 16).contains(&x.columns());
        if !(repays && !x.is_sparse() && x.is_single() && fits_single(weights)) {
            return None;
        }
        // The rough scores are of the rows as they lie, with no centre.
        let mut bias: Vec<f64> = bias.iter().map(|bias| bias * features.constant).collect();
        for (weights, centre) in weights.chunks(k).zip(features.centre()) {
            vector::add_scaled(&mut bias, -centre, weights);
        }
        let rounding = 1e-12 * bias.iter().fold(datafit.margin, |top, bias| top.max(bias.abs()));
        let rough = Rough::new(x, weights, bias);
        let parts = threads::split(rows.ids.len(), rows.ids.len() * x.columns());
        let parts = threads::map(parts, |part| {
            let (own, mut term_error, mut is_close) = (rows.slice(part.clone()), 0.0_f64, true);
            let (mut places, mut kept, mut terms) = (Vec::new(), room(part.len() * m), Vec::new());
            rough.score(own.ids, |tile, scores, error| {
                // Rows that are not finite, or that could overflow, fail this too.
                is_close &= error + rounding < datafit.margin.min(1e20);
                term_error = term_error.max(error + rounding);
                terms.resize(tile.len() * m, 0.0);
                datafit.coding.to_terms(
                    &own.targets.labels[tile.clone()],
                    scores,
                    datafit.margin,
                    &mut terms,
                );
                for (place, terms) in tile.zip(terms.chunks_exact(m)) {
                    // A backend needs one row at least.
                    if terms.iter().fold(place == 0, |any, &term| any | (term >= -term_error)) {
                        places.push(part.start + place);
                        kept.extend_from_slice(terms);
                    }
                }
            });
            is_close.then_some((places, (kept, term_error)))
        });
        let (places, (terms, errors)): (Vec<_>, (_, Vec<_>)) =
            parts.into_iter().collect::<Option<_>>()?;
        let places = places.concat();
        let ids = places.iter().map(|&i| rows.ids[i]).collect();
        let targets = rows.targets.pick(places.into_iter());
        Some(Self { ids, targets, terms, term_error: errors.into_iter().fold(0.0, f64::max) })
    }

    /// A backend of just these rows, ready for a certificate. It is the same as that of `all`.
    pub fn backend<'a>(
        &'a mut self,
        all: Rows<'a>,
        datafit: &'a Datafit,
        alarm: Alarm<'a>,
    ) -> Local<'a> {
        let Self { ids, targets, terms, term_error } = self;
        let shape = Shape { rows: ids.len(), ..all.shape };
        let rows = Rows { ids, targets: targets.view(), shape, ..all };
        let mut local = Local::of_runs(rows, datafit, alarm, std::mem::take(terms));
        local.partitions.iter_mut().for_each(|part| part.term_error = Some(*term_error));
        local
    }
}

/// Computes again the terms that may be positive.
pub(super) struct Refiner<'a> {
    datafit: &'a Datafit,
    term_error: f64,
    /// One for each term in doubt.
    marks: Vec<f64>,
    scores: Vec<f64>,
    exact: Vec<f64>,
}

impl<'a> Refiner<'a> {
    /// `None` if so many terms are in doubt that computing them all is faster.
    pub fn new(datafit: &'a Datafit, terms: &[f64], term_error: f64) -> Option<Self> {
        let count = terms.iter().filter(|&&term| term >= -term_error).count();
        let (marks, scores, exact) = Default::default();
        (2 * count < terms.len()).then_some(Self { datafit, term_error, marks, scores, exact })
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
        let Self { datafit, term_error, marks, scores, exact } = self;
        let k = datafit.coding.outputs();
        marks.clear();
        marks.extend(terms.iter().map(|&term| f64::from(u8::from(term >= -*term_error))));
        // This leaves a zero in just those scores that no marked term depends on.
        scores.resize(rows.ids.len() * k, 0.0);
        datafit.coding.to_scores(rows.targets.labels, marks, scores);
        rows.features.score_and_add_chosen(rows.ids, (weights, scores), (factors, sums));
        exact.resize(terms.len(), 0.0);
        datafit.coding.to_terms(rows.targets.labels, scores, datafit.margin, exact);
        vector::update(
            terms,
            exact,
            |rough, exact| if rough >= -*term_error { exact } else { rough },
        );
    }
}
