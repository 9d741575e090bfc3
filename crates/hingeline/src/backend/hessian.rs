//! A share's rows that have curvature, and the Hessian's product on them.

use super::gradient::{Gradient, halves};
use super::partition::Partition;
use crate::linalg::vector::nonzero_rows;
use crate::linalg::{Weights, vector, vectorized};
use crate::problem::Derivatives;

/// The rows that have curvature, with h and γ, costs included.
#[derive(Default)]
pub(super) struct CurvedRows {
    ids: Vec<u32>,
    labels: Vec<u32>,
    curvatures: Vec<f64>,
    couplings: Vec<f64>,
}

impl Partition<'_> {
    pub fn set_curved(&mut self, curvatures: Vec<f64>, couplings: Vec<f64>) {
        self.curved = Some(CurvedRows {
            ids: self.rows.ids.to_vec(),
            labels: self.rows.targets.labels.to_vec(),
            curvatures,
            couplings,
        });
    }

    /// Calls `visit` with the id, label, h and γ of each row that has curvature, costs included.
    pub fn for_each_curved(&self, mut visit: impl FnMut(u32, u32, &[f64], f64)) {
        let (datafit, mut out) = (self.datafit, Derivatives::default());
        if let Some(CurvedRows { ids, labels, curvatures, couplings }) = &self.curved {
            let rows = curvatures.chunks(datafit.coding.terms()).enumerate();
            return rows.for_each(|(r, h)| visit(ids[r], labels[r], h, couplings[r]));
        }
        let (couples, m, mut places) = (datafit.couples(), datafit.coding.terms(), Vec::new());
        for (rows, span) in self.blocks(true) {
            self.derive(rows, span, &mut out);
            datafit.weigh(rows.targets, &mut out.curvatures);
            for &r in nonzero_rows(&out.curvatures, m, &mut places) {
                let coupling = if couples {
                    out.couplings[r] / (datafit.c * rows.targets.weights[r])
                } else {
                    0.0
                };
                visit(rows.ids[r], rows.targets.labels[r], &out.curvatures[r * m..][..m], coupling);
            }
        }
    }

    pub fn product(&mut self, weights: &Weights) -> Vec<f64> {
        let curved = self.curved.take().unwrap_or_else(|| {
            let mut curved = CurvedRows::default();
            self.for_each_curved(|id, label, h, coupling| {
                curved.ids.push(id);
                curved.labels.push(label);
                curved.curvatures.extend_from_slice(h);
                curved.couplings.push(coupling);
            });
            curved
        });
        let coding = &self.datafit.coding;
        let (k, m) = (coding.outputs(), coding.terms());
        let mut gradient = Gradient::new(self.rows.features, k, weights.precision());
        let size = gradient.reader.tile_rows().min(curved.ids.len()).max(1);
        let (mut scores, mut terms) = (vec![0.0; size * k], vec![0.0; size * m]);
        for (tile, (ids, labels)) in
            curved.ids.chunks(size).zip(curved.labels.chunks(size)).enumerate()
        {
            if tile % 16 == 0 && self.alarm.ringing().is_some() {
                break;
            }
            let (scores, terms) = (&mut scores[..ids.len() * k], &mut terms[..ids.len() * m]);
            let curvatures = &curved.curvatures[tile * size * m..];
            let (sooner, later) = halves(&curved.ids[tile * size + ids.len()..], size);
            gradient.reader.expect_dense(sooner);
            gradient.reader.scores(ids, weights, scores);
            gradient.reader.expect_dense(later);
            coding.to_terms(labels, scores, 0.0, terms);
            vector::update(terms, curvatures, |u, h| u * h);
            if self.datafit.couples() {
                let rows = terms
                    .chunks_mut(m)
                    .zip(curvatures.chunks(m))
                    .zip(&curved.couplings[tile * size..]);
                vectorized(
                    #[inline(always)]
                    || {
                        for ((terms, h), coupling) in rows {
                            let shared = coupling * vector::sum(terms);
                            terms.iter_mut().zip(h).for_each(|(term, h)| *term -= shared * h);
                        }
                    },
                );
            }
            coding.to_scores(labels, terms, scores);
            gradient.add(ids, scores);
        }
        self.curved = Some(curved);
        gradient.finish()
    }
}
