//! One thread's part of a certificate.

use super::Sums;
use super::gradient::{Gradient, halves};
use super::partition::Partition;
use super::screened::Refiner;
use crate::linalg::{Precision, Weights, room, vector, zeros};
use crate::problem::{Derivatives, Totals};

impl Partition<'_> {
    /// With no `weights`, the terms are exact already. If the rows are to be summed by sides, the
    /// answer's values are their factors in that sum.
    pub(super) fn certify(
        &mut self,
        weights: Option<&Weights>,
        factors: Option<&[f64]>,
        cut: bool,
    ) -> Sums {
        let (datafit, features) = (self.datafit, self.rows.features);
        let (k, mut sums, mut out) =
            (datafit.coding.outputs(), Sums::default(), Derivatives::default());
        let mut gradient =
            (!features.suits_sides(k)).then(|| Gradient::new(features, k, Precision::Double));
        sums.duals = self.keeps_duals.then(|| room(self.terms.len()));
        // Wide weights and a wide gradient would push each other out of the cache.
        let apart = weights.filter(|_| features.overflows_cache(k));
        let ready = apart
            .map(|weights| self.multiply(weights, datafit.margin, zeros(self.terms.len()), false));
        let fused = weights.filter(|_| ready.is_none());
        let mut refiner = self
            .term_error
            .take()
            .and_then(|term_error| Refiner::new(datafit, &self.terms, term_error));
        let (mut scores, mut row_factors) = (Vec::new(), Vec::new());
        for (rows, span) in self.blocks(false) {
            // The dual point comes from the terms that the solver saw, before they are recomputed.
            self.derive(rows, span.clone(), &mut out);
            factors.inspect(|factors| {
                datafit.coding.balance(factors, rows.targets.labels, &mut out.duals)
            });
            sums.duals.iter_mut().for_each(|duals| duals.extend_from_slice(&out.duals));
            out.duals.clone_into(&mut scores);
            datafit.to_gradient(rows.targets, &mut scores, &mut row_factors);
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
                    datafit.coding.to_terms(rows.targets.labels, &scores, datafit.margin, terms);
                }
            }
            let mut totals =
                datafit.totals(rows.targets, terms, &out.duals, false, &mut out.scratch);
            if cut {
                out.duals.clone_into(&mut scores);
                vector::scale(&mut scores, 1.0 - Totals::CUT);
                totals.cut =
                    Some(totals.dual - datafit.dual(rows.targets, &scores, &mut out.scratch).dual);
            }
            sums.totals += totals;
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
