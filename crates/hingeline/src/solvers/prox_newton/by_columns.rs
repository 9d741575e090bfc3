//! The exact Hessian, applied through a copy of the columns. It suits sparse and wide data.

use super::{Coordinate, Quadratic};
use crate::backend::Local;
use crate::linalg::{Matrix, MatrixBuf, zeros};
use crate::precond::Point;
use crate::threads;

/// Some rows, column by column.
pub(super) struct Columns {
    ids: Vec<u32>,
    transposed: MatrixBuf,
}

/// With one score, a state is h·u for each row, where u is the change in its score, and then the
/// changes in Σ mean·w and in the bias. With a free bias the columns are centred on their h-weighted means, since
/// frequent features are otherwise nearly collinear with the bias.
///
/// With joint scores, let a hold h at the wrong classes and −Σh at the row's own, y. Then
/// (Hu)_c = a_c (u_c − u_y − γ a·u), less a·u at c = y. A state is u, class by class, and then a·u.
pub(super) struct ByColumns<'a> {
    columns: Matrix<'a>,
    outputs: usize,
    /// h or a, class by class.
    curvatures: Vec<f64>,
    labels: Vec<u32>,
    couplings: Vec<f64>,
    /// For each place that may move, its column's mean and its diagonal entry.
    summaries: Vec<(f64, f64)>,
    total: f64,
    mean_length: usize,
    /// The heaviest columns, then the bias, and an estimate of their Gram matrix.
    heavy: (Vec<usize>, Vec<f64>),
}

impl<'a> ByColumns<'a> {
    pub fn new(
        local: &Local,
        point: &Point,
        coordinates: &[Coordinate],
        heavy: Option<(Vec<usize>, Vec<f64>)>,
        kept: &'a mut Option<Columns>,
    ) -> Self {
        let (rows, coding, k) = (local.rows, &local.datafit.coding, point.problem.outputs());
        let mut ids = Vec::new();
        if 4 * point.curved > rows.ids.len() {
            // Copying the columns again would cost more than carrying the flat rows along.
            ids.extend_from_slice(rows.ids);
        } else {
            local.for_each_curved(|id, _, _, _| ids.push(id));
        }
        kept.take_if(|kept| kept.ids != ids);
        let Columns { ids, transposed } =
            kept.get_or_insert_with(|| Columns { transposed: rows.features.transposed(&ids), ids });
        let n = ids.len();
        let (mut curvatures, mut labels, mut couplings) = (zeros(n * k), vec![0; n], vec![0.0; n]);
        let (mut place, mut scores) = (0, vec![0.0; k]);
        local.for_each_curved(|id, label, h, coupling| {
            // An interrupted walk may have left the list short.
            let Some(skipped) = ids[place..].iter().position(|&listed| listed == id) else {
                return;
            };
            place += skipped;
            (labels[place], couplings[place], scores[0]) = (label, coupling, h[0]);
            if coding.is_joint() {
                coding.to_scores(&[label], h, &mut scores);
            }
            scores.iter().enumerate().for_each(|(c, &a)| curvatures[c * n + place] = a);
        });
        let centres = k == 1 && point.problem.penalty.free_bias;
        let total = if centres { curvatures.iter().sum() } else { 0.0 };
        let lengths = coordinates.iter().map(|c| transposed.view().span(c.at / k).len());
        let mean_length = lengths.sum::<usize>() / coordinates.len().max(1);
        let summaries = vec![(0.0, 0.0); point.theta.len()];
        let mut model = Self {
            columns: transposed.view(),
            outputs: k,
            curvatures,
            labels,
            couplings,
            summaries,
            total,
            mean_length,
            heavy: heavy.unwrap_or_default(),
        };
        let parts = threads::split(coordinates.len(), model.columns.stored());
        // Dealing the columns out in turn shares the long ones.
        let dealt = (0..parts.len())
            .map(|first| coordinates[first..].iter().step_by(parts.len()))
            .collect();
        let found = threads::map(dealt, |part| {
            part.map(|c| (c.at, model.summarise(c.at))).collect::<Vec<_>>()
        });
        found.into_iter().flatten().for_each(|(at, summary)| model.summaries[at] = summary);
        model
    }

    fn summarise(&self, at: usize) -> (f64, f64) {
        let (mut sum, mut diagonal, (column, _, a)) = (0.0, 0.0, self.locate(at));
        self.columns.for_each_in_row(column, |i, x| {
            sum += x * a[i];
            diagonal += x
                * x
                * if self.outputs == 1 {
                    a[i]
                } else {
                    a[i].abs() - self.couplings[i] * a[i] * a[i]
                };
        });
        let mean = if self.total > 0.0 && column + 1 < self.columns.rows() {
            sum / self.total
        } else {
            0.0
        };
        (mean, (diagonal - mean * sum).max(1e-9 * diagonal))
    }

    /// What the model subtracts from a place's column.
    pub fn mean(&self, at: usize) -> f64 {
        self.summaries[at].0
    }

    /// A place's column, its class, and that class's curvatures.
    fn locate(&self, at: usize) -> (usize, usize, &[f64]) {
        let (n, c) = (self.labels.len(), at % self.outputs);
        (at / self.outputs, c, &self.curvatures[c * n..][..n])
    }
}

impl Quadratic for ByColumns<'_> {
    fn state(&self) -> Vec<f64> {
        zeros(self.labels.len() * if self.outputs == 1 { 1 } else { self.outputs + 1 } + 2)
    }

    fn shift(&self, state: &mut [f64], at: usize, change: f64) {
        let (n, (column, c, a)) = (self.labels.len(), self.locate(at));
        let (scores, sums) =
            state.split_at_mut(if self.outputs == 1 { 0 } else { n * self.outputs });
        self.columns.add_row(column, change, a, sums);
        if self.outputs > 1 {
            return self.columns.for_each_in_row(column, |i, x| scores[c * n + i] += x * change);
        }
        sums[n] += self.mean(at) * change;
        if column + 1 == self.columns.rows() {
            sums[n + 1] += change;
        }
    }

    fn slope(&self, state: &[f64], at: usize) -> f64 {
        let (n, (column, c, a)) = (self.labels.len(), self.locate(at));
        if self.outputs == 1 {
            // Centring takes each column's mean out of the state, and out of the product with it.
            let own = if column + 1 == self.columns.rows() {
                state[n]
            } else {
                self.mean(at) * (state[n] + state[n + 1])
            };
            return self.columns.row_dot(column, state) - self.total * own;
        }
        let (mut slope, sums) = (0.0, &state[n * self.outputs..]);
        self.columns.for_each_in_row(column, |i, x| {
            let own = self.labels[i] as usize;
            let wrong =
                a[i] * (state[c * n + i] - state[own * n + i] - self.couplings[i] * sums[i]);
            slope += x * (wrong - if own == c { sums[i] } else { 0.0 });
        });
        slope
    }

    fn diagonal(&self, at: usize) -> f64 {
        self.summaries[at].1
    }

    fn work(&self) -> f64 {
        (self.mean_length + 10) as f64 * if self.outputs == 1 { 150.0 } else { 400.0 }
    }

    fn links_classes(&self) -> bool {
        self.outputs > 1
    }

    fn block(&self, at: usize) -> Option<usize> {
        let is_centred_away = self.total > 0.0 && at + 1 == self.columns.rows();
        self.heavy.0.binary_search(&at).ok().filter(|_| !is_centred_away).map(|_| 0)
    }

    fn entries(&self, at: usize, others: &[usize], entries: &mut [f64]) {
        let (members, gram) = &self.heavy;
        let member = |at: usize| members.partition_point(|&j| j < at);
        let entry = |a: usize, b: usize| gram[a.min(b) * members.len() + a.max(b)];
        let (own, bias) = (member(at), members.len() - 1);
        let mean = if self.total > 0.0 { entry(own, bias) / entry(bias, bias) } else { 0.0 };
        for (to, other) in entries.iter_mut().zip(others.iter().map(|&at| member(at))) {
            *to = entry(own, other) - mean * entry(other, bias);
        }
    }

    fn is_exact(&self) -> bool {
        true
    }
}
