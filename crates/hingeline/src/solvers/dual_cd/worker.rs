//! One thread's steps of dual coordinate descent.

use crate::backend::Rows;
use crate::linalg::{Precision, Reader, Weights};
use crate::problem::{Datafit, Targets};

/// The rows, with what is kept for each.
pub(super) struct Table<'a> {
    pub rows: Rows<'a>,
    pub norms: &'a [f64],
    pub datafit: &'a Datafit,
    pub duals: Vec<f64>,
    pub shrinking: Vec<Shrinking>,
}

/// What became of some rows.
pub(super) struct Visit<'a> {
    run: &'a [u32],
    duals: Vec<f64>,
    shrinking: Vec<Shrinking>,
    /// The sum of their gaps, each as it was when the row was reached.
    gap: f64,
}

impl Table<'_> {
    /// Writes a visit back, and returns its gap.
    pub fn record(&mut self, visit: Visit) -> f64 {
        let m = self.datafit.coding.terms();
        for ((&i, duals), rest) in
            visit.run.iter().zip(visit.duals.chunks_exact(m)).zip(visit.shrinking)
        {
            self.duals[i as usize * m..][..m]
                .iter_mut()
                .zip(duals)
                .for_each(|(to, slope)| *to = *slope);
            self.shrinking[i as usize] = rest;
        }
        visit.gap
    }
}

/// How much attention a row needs.
#[derive(Clone, Copy, Default)]
pub(super) struct Shrinking {
    /// Roughly what its last step gained.
    pub gain: f32,
    /// Visits in a row that changed nothing.
    quiet: u8,
    /// Epochs still to sit out.
    pub left: u8,
}

/// A copy of the weights, and the scratch space to work on it.
pub(super) struct Worker<'a> {
    pub reader: Reader<'a>,
    pub weights: Weights,
}

impl<'a> Worker<'a> {
    pub fn new(rows: &Rows<'a>, outputs: usize, precision: Precision) -> Self {
        Self {
            reader: Reader::new(rows.features, outputs, precision),
            weights: Weights::zeros(rows.features, outputs, precision),
        }
    }

    /// Takes a step on each of these rows. The weights move `boost` times as far as the dual variables say.
    pub fn visit<'r>(&mut self, table: &Table, run: &'r [u32], boost: f64) -> Visit<'r> {
        let (datafit, features) = (table.datafit, table.rows.features);
        let (coding, loss) = (&datafit.coding, datafit.loss.get());
        let (k, m, joint) = (coding.outputs(), coding.terms(), coding.is_joint());
        // Gathering first lets these scattered reads overlap.
        let ids: Vec<u32> = run.iter().map(|&i| table.rows.ids[i as usize]).collect();
        features.prefetch_places(&ids);
        let labels: Vec<u32> = run.iter().map(|&i| table.rows.targets.labels[i as usize]).collect();
        let weights: Vec<f64> =
            run.iter().map(|&i| table.rows.targets.weights[i as usize]).collect();
        let norms: Vec<f64> =
            run.iter().map(|&i| table.norms[i as usize] + features.constant.powi(2)).collect();
        let short = table.rows.shape.entries_per_row < 100;
        let ahead = (40 / table.rows.shape.entries_per_row).clamp(1, 4);
        // Such rows are fetched bit by bit, each while the one before is scored.
        let is_paced = !short && k == 1 && features.x.is_sparse();
        ids.iter().take(2 * ahead).for_each(|&id| features.prefetch(id));
        let mut shrinking: Vec<Shrinking> =
            run.iter().map(|&i| table.shrinking[i as usize]).collect();

        let mut before = Vec::with_capacity(run.len() * m);
        run.iter().for_each(|&i| before.extend_from_slice(&table.duals[i as usize * m..][..m]));
        let (mut terms, mut scores, mut change, mut scratch) =
            (vec![0.0; before.len()], vec![0.0; k], vec![0.0; m], Vec::new());

        let mut after = before.clone();
        for (r, (terms, old)) in terms.chunks_exact_mut(m).zip(before.chunks_exact(m)).enumerate() {
            if is_paced {
                self.reader.expect(&ids[r + 1..ids.len().min(r + 3)]);
            } else {
                ids.get(r + 2 * ahead).inspect(|&&id| features.prefetch(id));
            }
            if short {
                ids.get(r + ahead).inspect(|&&id| self.weights.prefetch(features, id));
            }
            let (id, label, cost) = (&ids[r..=r], &labels[r..=r], datafit.c * weights[r]);
            self.reader.scores(id, &self.weights, &mut scores);
            coding.to_terms(label, &scores, datafit.margin, terms);
            let (duals, q) = (&mut after[r * m..][..m], (cost * norms[r]).max(1e-100));
            loss.ascend(terms, q, joint, duals, &mut scratch);
            let positive = coding.positive_factor(label[0]);
            if let Some((c, factor)) = positive {
                duals[c] = old[c];
                loss.ascend(&terms[c..=c], q * factor, false, &mut duals[c..=c], &mut scratch);
            }
            let moved: f64 =
                duals.iter().zip(old).map(|(new, old)| (new - old) * (new - old)).sum();
            shrinking[r].gain = (moved * q * weights[r] / table.rows.shape.mean_weight) as f32;
            if moved == 0.0 {
                // Shrink it away for longer each time, so that a row is never more than twice as stale.
                shrinking[r].quiet = (shrinking[r].quiet + 1).min(7);
                shrinking[r].left = (1 << (shrinking[r].quiet - 1)) - 1;
                continue;
            }
            (shrinking[r].quiet, shrinking[r].left) = (0, 0);
            change
                .iter_mut()
                .zip(old)
                .zip(&*duals)
                .for_each(|((change, old), new)| *change = boost * cost * (old - new));
            positive.inspect(|&(c, factor)| change[c] *= factor);
            coding.to_scores(label, &change, &mut scores);
            self.reader.add(id, &scores, &mut self.weights);
        }
        let gap = datafit
            .totals(
                Targets { labels: &labels, weights: &weights },
                &terms,
                &before,
                false,
                &mut scratch,
            )
            .gap;
        Visit { run, duals: after, shrinking, gap }
    }
}
