//! One thread's part of a certificate.

use super::Sums;
use super::gradient::{Gradient, halves};
use super::screened::Refiner;
use super::share::Share;
use crate::matrix::{Precision, Weights, vector, zeros};
use crate::objective::{Derivatives, Tally};

impl Share<'_> {
    /// With no `weights`, the terms are exact already. If the rows are to be summed by sides, the
    /// answer's values are their factors in that sum.
    pub(super) fn certify(
        &mut self,
        weights: Option<&Weights>,
        factors: Option<&[f64]>,
        cut: bool,
    ) -> Sums {
        let (rule, features) = (self.rule, self.rows.features);
        let (k, mut sums, mut out) =
            (rule.coding.outputs(), Sums::default(), Derivatives::default());
        let mut gradient =
            (!features.suits_sides(k)).then(|| Gradient::new(features, k, Precision::Double));
        self.certified.iter_mut().for_each(Vec::clear);
        // Wide weights and a wide gradient would push each other out of the cache.
        let apart = weights.filter(|_| features.overflows_cache(k));
        let ready = apart
            .map(|weights| self.multiply(weights, rule.margin, zeros(self.terms.len()), false));
        let fused = weights.filter(|_| ready.is_none());
        let mut refiner =
            self.doubt.take().and_then(|doubt| Refiner::new(rule, &self.terms, doubt));
        let (mut scores, mut row_factors) = (Vec::new(), Vec::new());
        for (rows, span) in self.blocks(false) {
            // The dual point comes from the terms that the solver saw, before they are recomputed.
            self.derive(rows, span.clone(), &mut out);
            factors.inspect(|factors| rule.coding.balance(factors, rows.labels, &mut out.slopes));
            self.certified.iter_mut().for_each(|slopes| slopes.extend_from_slice(&out.slopes));
            out.slopes.clone_into(&mut scores);
            rule.to_gradient(rows.block(), &mut scores, &mut row_factors);
            let terms = &mut self.terms[span.clone()];
            ready.as_ref().inspect(|ready| terms.copy_from_slice(&ready[span]));
            match (&mut gradient, fused, &mut refiner) {
                (None, ..) => sums.values.extend_from_slice(&row_factors),
                (Some(gradient), None, _) => gradient.add_nonzero(rows.ids, &mut row_factors),
                (Some(gradient), Some(weights), Some(refiner)) => {
                    refiner.score_and_add(rows, weights, terms, &row_factors, &mut gradient.recent);
                }
                (Some(gradient), Some(weights), None) => {
                    scores.resize(rows.ids.len() * k, 0.0);
                    score_and_add(rows.ids, weights, &mut scores, &mut row_factors, gradient);
                    rule.coding.to_terms(rows.labels, &scores, rule.margin, terms);
                }
            }
            let mut tally = rule.tally(rows.block(), terms, &out.slopes, false, &mut out.scratch);
            if cut {
                out.slopes.clone_into(&mut scores);
                vector::scale(&mut scores, 1.0 - Tally::CUT);
                tally.cut =
                    Some(tally.dual - rule.dual(rows.block(), &scores, &mut out.scratch).dual);
            }
            sums.tally += tally;
        }
        gradient.into_iter().for_each(|gradient| sums.values = gradient.finish());
        sums
    }
}

/// Scores rows, and adds them times their `factors` while they are in cache. Spoils `factors`.
fn score_and_add(
    ids: &[u32],
    weights: &Weights,
    scores: &mut [f64],
    factors: &mut [f64],
    gradient: &mut Gradient,
) {
    let (run, k) = (gradient.reader.tile_rows(), scores.len() / ids.len());
    let tiles = scores.chunks_mut(run * k).zip(factors.chunks_mut(run * k));
    for (first, (scores, factors)) in (0..).step_by(run).zip(tiles) {
        let (ids, next) = ids[first..].split_at(scores.len() / k);
        let (sooner, later) = halves(next, run);
        gradient.reader.expect_dense(sooner);
        gradient.reader.scores(ids, weights, scores);
        gradient.reader.expect_dense(later);
        gradient.add_nonzero(ids, factors);
    }
}
