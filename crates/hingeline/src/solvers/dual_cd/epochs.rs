//! The order in which dual coordinate descent visits rows, and its state between epochs.

use super::worker::{Shrinking, Table, Worker};
use crate::backend::Dataset;
use crate::backend::Rows;
use crate::control::Monitor;
use crate::linalg::{Precision, Reader, Weights, vector, zeros};
use crate::problem::{Derivatives, ProxTerm, Totals};
use crate::problem::{Problem, Start};
use crate::threads;

/// Rows whose gaps are summed at a time.
const RUN: usize = 256;

pub(super) struct DualCd<'a> {
    pub table: Table<'a>,
    pub worker: Worker<'a>,
    /// A second thread's worker, for as long as it helps, and the rows between their meetings.
    twin: Option<(Worker<'a>, usize)>,
    last_gap: f64,
    free_bias: bool,
    /// The centre of the bias's penalty, and the bias's distance from it in the last epoch.
    pub centre: Vec<f64>,
    pull: Vec<f64>,
    mass: f64,
    rng: fastrand::Rng,
}

impl<'a> DualCd<'a> {
    pub fn new(rows: Rows<'a>, norms: &'a [f64], problem: &Problem<'a>) -> Self {
        let (k, n, shape) = (problem.outputs(), rows.ids.len(), &rows.shape);

        let narrow =
            problem.fits_f32(shape) && problem.goal.tol >= 1e-6 * problem.stiffness(shape).max(1.0);
        let precision = if narrow { Precision::Single } else { Precision::Double };
        // Meeting costs a pass over the weights, and an epoch needs several meetings.
        let window = (2 * shape.width / shape.entries_per_row).max(n / 32).max(4 * RUN);
        let has_twin = 6 * window <= n
            && threads::shares(n * shape.entries_per_row) > 1
            && (k == 1 || problem.datafit.coding.is_joint());
        let duals = zeros(n * problem.datafit.coding.terms());
        Self {
            table: Table {
                rows,
                norms,
                datafit: problem.datafit,
                duals,
                shrinking: vec![Shrinking::default(); n],
            },
            worker: Worker::new(&rows, k, precision),
            twin: has_twin.then(|| (Worker::new(&rows, k, precision), window)),
            last_gap: f64::INFINITY,
            free_bias: problem.penalty.free_bias,
            centre: vec![0.0; k],
            pull: vec![0.0; k],
            mass: 0.0,
            rng: fastrand::Rng::with_seed(problem.seed),
        }
    }

    /// Takes the start's dual variables, or those that its weights imply, scaled down if they overshoot.
    pub fn warm_up(&mut self, data: &Dataset, problem: &Problem, start: Start, bias_unit: f64) {
        let (datafit, k, block) = (self.table.datafit, problem.outputs(), self.table.rows.targets);
        let (weights, bias) = start.theta.split_at(start.theta.len() - k);
        if weights.iter().any(|&w| w != 0.0) {
            let (mut scores, mut out) =
                (vec![0.0; self.table.rows.ids.len() * k], Derivatives::default());
            let mut terms = vec![0.0; self.table.duals.len()];
            if start.duals.is_none() {
                let theta = Weights::new(&data.features, &start.theta, k, Precision::Double);
                Reader::new(&data.features, k, Precision::Double).scores(
                    &data.ids,
                    &theta,
                    &mut scores,
                );
                datafit.coding.to_terms(block.labels, &scores, datafit.margin, &mut terms);
            }
            let prox = start
                .duals
                .as_deref()
                .map(|multipliers| ProxTerm { centre: multipliers, sigma: 0.0 });
            datafit.derive(block, &terms, prox, &mut out);
            self.table.duals.copy_from_slice(&out.duals);
            datafit.to_gradient(block, &mut out.duals, &mut scores);
            vector::scale(&mut scores, -1.0);
            self.worker.reader.add(self.table.rows.ids, &scores, &mut self.worker.weights);
            let shrink = (2.0 * problem.penalty.value(&start.theta)
                / self.worker.weights.squared_norm())
            .sqrt();
            if shrink < 0.9 {
                vector::scale(&mut self.table.duals, shrink);
                let mut theta = self.worker.weights.to_theta();
                vector::scale(&mut theta, shrink);
                self.worker.weights.set(0, &theta);
            }
        }
        if self.free_bias {
            self.centre = bias.iter().map(|b| b / bias_unit).collect();
            let mut moved = self.centre.clone();
            self.worker.weights.add_to(self.bias_row(), &mut moved);
            self.worker.weights.set(self.bias_row(), &moved);
        }
    }

    fn bias_row(&self) -> usize {
        self.table.rows.features.width() - 1
    }

    pub fn wake_all(&mut self) {
        self.table.shrinking.iter_mut().for_each(|rest| rest.left = 0);
    }

    /// Visits each row that is not resting. Returns the sum of their gaps, and their number.
    pub fn epoch(&mut self, monitor: &Monitor) -> (f64, usize) {
        let (mut order, mut count) = (vec![0; self.table.shrinking.len()], 0);
        for (i, rest) in (0..).zip(&mut self.table.shrinking) {
            order[count] = i;
            count += usize::from(rest.left == 0);
            rest.left = rest.left.saturating_sub(1);
        }
        order.truncate(count);
        self.rng.shuffle(&mut order);
        let gap = self.visit_all(&order, monitor);
        // Two workers keep pace with one only where rows are nearly independent, and epochs are few.
        if gap > 0.7 * std::mem::replace(&mut self.last_gap, gap) {
            self.twin = None;
        }
        let visits = order.len() + self.revisit(order);
        if self.free_bias {
            let mut bias = vec![0.0; self.centre.len()];
            self.worker.weights.add_to(self.bias_row(), &mut bias);
            self.pull = bias.iter().zip(&self.centre).map(|(bias, centre)| bias - centre).collect();
            self.centre.copy_from_slice(&bias);
            vector::add_scaled(&mut bias, 1.0, &self.pull);
            self.worker.weights.set(self.bias_row(), &bias);
        }
        (gap, visits)
    }

    /// Two workers each take half a window of rows, moving their own weights twice as far so as to
    /// stand in for the other (as in CoCoA+, Ma and others, arXiv 1502.03508), and then meet at their
    /// mean. Nothing races, so the bits repeat.
    fn visit_all(&mut self, order: &[u32], monitor: &Monitor) -> f64 {
        let running = |_: &&[u32]| monitor.alarm.ringing().is_none();
        let Some((twin, window)) = &mut self.twin else {
            return order.chunks(RUN).take_while(running).map(|run| self.visit(run)).sum();
        };
        twin.weights.copy_from(&self.worker.weights);
        let mut gap = 0.0;
        for window in order.chunks(*window).take_while(running) {
            let (first, second) = window.split_at(window.len() / 2);
            let visits = threads::map(
                vec![(&mut self.worker, first), (&mut *twin, second)],
                |(worker, rows)| {
                    rows.chunks(RUN)
                        .map(|run| worker.visit(&self.table, run, 2.0))
                        .collect::<Vec<_>>()
                },
            );
            gap += visits.into_iter().flatten().map(|visit| self.table.record(visit)).sum::<f64>();
            self.worker.weights.meet(&mut twin.weights);
        }
        gap
    }

    fn visit(&mut self, run: &[u32]) -> f64 {
        let visit = self.worker.visit(&self.table, run, 1.0);
        self.table.record(visit)
    }

    /// Rows that nearly repeat each other converge slowly. If a few rows made most of an epoch's
    /// progress, this goes over them again and again. Returns the number of visits.
    fn revisit(&mut self, mut rows: Vec<u32>) -> usize {
        let (count, few) = (rows.len(), rows.len() / 64);
        if few < 2 {
            return 0;
        }
        let gain = |shrinking: &[Shrinking], rows: &[u32]| {
            rows.iter().map(|&i| shrinking[i as usize].gain).sum::<f32>()
        };
        let all = gain(&self.table.shrinking, &rows);
        rows.select_nth_unstable_by(few, |&a, &b| {
            self.table.shrinking[b as usize].gain.total_cmp(&self.table.shrinking[a as usize].gain)
        });
        rows.truncate(few);
        if gain(&self.table.shrinking, &rows) < 0.4 * all {
            return 0;
        }
        let mut visits = 0;
        while visits < count / 3 && rows.len() > 1 {
            rows.chunks(RUN).for_each(|run| _ = self.visit(run));
            visits += rows.len();
            // The order stays as it is: a row visited twice running would seem to be done.
            let least = (0.1 * all / count as f32)
                .max(0.2 * gain(&self.table.shrinking, &rows) / rows.len() as f32);
            rows.retain(|&i| self.table.shrinking[i as usize].gain > least);
        }
        visits
    }

    /// The dual objective, but for the bias's constraint.
    pub fn dual(&mut self) -> f64 {
        let (m, mut totals, mut scratch) =
            (self.table.datafit.coding.terms(), Totals::default(), Vec::new());
        for (run, duals) in self.table.duals.chunks(RUN * m).enumerate() {
            let rows = self.table.rows.slice(run * RUN..run * RUN + duals.len() / m);
            totals += self.table.datafit.dual(rows.targets, duals, &mut scratch);
        }
        self.mass = totals.mass;
        let mut bias = vec![0.0; self.centre.len()];
        if self.free_bias {
            self.worker.weights.add_to(self.bias_row(), &mut bias);
        }
        totals.dual - 0.5 * (self.worker.weights.squared_norm() - vector::dot(&bias, &bias))
    }

    /// About what the bound would lose to balancing the dual variables.
    pub fn imbalance_cost(&self, dual: f64) -> f64 {
        let flow = self.pull.iter().map(|pull| pull.abs()).sum::<f64>()
            / self.table.rows.features.constant;
        let share = if self.free_bias && self.mass > 0.0 { flow / self.mass } else { 0.0 };
        dual * share * if self.table.datafit.loss.is_kinked() { 0.2 } else { share }
    }
}
