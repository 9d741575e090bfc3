//! The order in which dual ascent visits rows, and its state between epochs.

use super::lane::{Lane, Rest, Table};
use crate::control::Monitor;
use crate::matrix::{Precision, Reader, Weights, vector, zeros};
use crate::objective::{Anchor, Derivatives, Tally};
use crate::solver::prepare::Prepared;
use crate::solver::{Start, Task};
use crate::sweep::Rows;
use crate::threads;

/// Rows whose gaps are summed at a time.
const RUN: usize = 256;

pub(super) struct Ascent<'a> {
    pub table: Table<'a>,
    pub lane: Lane<'a>,
    /// A second thread's lane, for as long as it helps, and the rows between their meetings.
    twin: Option<(Lane<'a>, usize)>,
    last_gap: f64,
    free_bias: bool,
    /// The centre of the bias's penalty, and the bias's distance from it in the last epoch.
    pub centre: Vec<f64>,
    pull: Vec<f64>,
    mass: f64,
    rng: fastrand::Rng,
}

impl<'a> Ascent<'a> {
    pub fn new(rows: Rows<'a>, norms: &'a [f64], task: &Task<'a>) -> Self {
        let (k, n, shape) = (task.outputs(), rows.ids.len(), &rows.shape);

        let narrow =
            task.is_moderate(shape) && task.goal.tol >= 1e-6 * task.stiffness(shape).max(1.0);
        let precision = if narrow { Precision::Single } else { Precision::Double };
        // Meeting costs a pass over the weights, and an epoch needs several meetings.
        let window = (2 * shape.width / shape.entries_per_row).max(n / 32).max(4 * RUN);
        let has_twin = 6 * window <= n
            && threads::shares(n * shape.entries_per_row) > 1
            && (k == 1 || task.rule.coding.is_joint());
        let slopes = zeros(n * task.rule.coding.terms());
        Self {
            table: Table { rows, norms, rule: task.rule, slopes, rests: vec![Rest::default(); n] },
            lane: Lane::new(&rows, k, precision),
            twin: has_twin.then(|| (Lane::new(&rows, k, precision), window)),
            last_gap: f64::INFINITY,
            free_bias: task.penalty.free_bias,
            centre: vec![0.0; k],
            pull: vec![0.0; k],
            mass: 0.0,
            rng: fastrand::Rng::with_seed(task.seed),
        }
    }

    /// Takes the start's slopes, or those that its weights imply, scaled down if they overshoot.
    pub fn warm_up(&mut self, data: &Prepared, task: &Task, start: Start, bias_unit: f64) {
        let (rule, k, block) = (self.table.rule, task.outputs(), self.table.rows.block());
        let (weights, bias) = start.theta.split_at(start.theta.len() - k);
        if weights.iter().any(|&w| w != 0.0) {
            let (mut scores, mut out) =
                (vec![0.0; self.table.rows.ids.len() * k], Derivatives::default());
            let mut terms = vec![0.0; self.table.slopes.len()];
            if start.slopes.is_none() {
                let theta = Weights::new(&data.features, &start.theta, k, Precision::Double);
                Reader::new(&data.features, k, Precision::Double).scores(
                    &data.ids,
                    &theta,
                    &mut scores,
                );
                rule.coding.to_terms(block.labels, &scores, rule.margin, &mut terms);
            }
            let anchor =
                start.slopes.as_deref().map(|multipliers| Anchor { multipliers, sigma: 0.0 });
            rule.derive(block, &terms, anchor, &mut out);
            self.table.slopes.copy_from_slice(&out.slopes);
            rule.to_gradient(block, &mut out.slopes, &mut scores);
            vector::scale(&mut scores, -1.0);
            self.lane.reader.add(self.table.rows.ids, &scores, &mut self.lane.weights);
            let shrink =
                (2.0 * task.penalty.value(&start.theta) / self.lane.weights.squared_norm()).sqrt();
            if shrink < 0.9 {
                vector::scale(&mut self.table.slopes, shrink);
                let mut theta = self.lane.weights.to_theta();
                vector::scale(&mut theta, shrink);
                self.lane.weights.set(0, &theta);
            }
        }
        if self.free_bias {
            self.centre = bias.iter().map(|b| b / bias_unit).collect();
            let mut moved = self.centre.clone();
            self.lane.weights.add_to(self.bias_row(), &mut moved);
            self.lane.weights.set(self.bias_row(), &moved);
        }
    }

    fn bias_row(&self) -> usize {
        self.table.rows.features.width() - 1
    }

    pub fn wake_all(&mut self) {
        self.table.rests.iter_mut().for_each(|rest| rest.left = 0);
    }

    /// Visits each row that is not resting. Returns the sum of their gaps, and their number.
    pub fn epoch(&mut self, monitor: &Monitor) -> (f64, usize) {
        let (mut order, mut count) = (vec![0; self.table.rests.len()], 0);
        for (i, rest) in (0..).zip(&mut self.table.rests) {
            order[count] = i;
            count += usize::from(rest.left == 0);
            rest.left = rest.left.saturating_sub(1);
        }
        order.truncate(count);
        self.rng.shuffle(&mut order);
        let gap = self.visit_all(&order, monitor);
        // Two lanes keep pace with one only where rows are nearly independent, and ascent is quick.
        if gap > 0.7 * std::mem::replace(&mut self.last_gap, gap) {
            self.twin = None;
        }
        let visits = order.len() + self.revisit(order);
        if self.free_bias {
            let mut bias = vec![0.0; self.centre.len()];
            self.lane.weights.add_to(self.bias_row(), &mut bias);
            self.pull = bias.iter().zip(&self.centre).map(|(bias, centre)| bias - centre).collect();
            self.centre.copy_from_slice(&bias);
            vector::add_scaled(&mut bias, 1.0, &self.pull);
            self.lane.weights.set(self.bias_row(), &bias);
        }
        (gap, visits)
    }

    /// Two lanes each take half a window of rows, moving their own weights twice as far so as to
    /// stand in for the other (as in CoCoA+, Ma and others, arXiv 1502.03508), and then meet at their
    /// mean. Nothing races, so the bits repeat.
    fn visit_all(&mut self, order: &[u32], monitor: &Monitor) -> f64 {
        let running = |_: &&[u32]| monitor.alarm.ringing().is_none();
        let Some((twin, window)) = &mut self.twin else {
            return order.chunks(RUN).take_while(running).map(|run| self.visit(run)).sum();
        };
        twin.weights.copy_from(&self.lane.weights);
        let mut gap = 0.0;
        for window in order.chunks(*window).take_while(running) {
            let (first, second) = window.split_at(window.len() / 2);
            let visits = threads::map(
                vec![(&mut self.lane, first), (&mut *twin, second)],
                |(lane, rows)| {
                    rows.chunks(RUN)
                        .map(|run| lane.visit(&self.table, run, 2.0))
                        .collect::<Vec<_>>()
                },
            );
            gap += visits.into_iter().flatten().map(|visit| self.table.record(visit)).sum::<f64>();
            self.lane.weights.meet(&mut twin.weights);
        }
        gap
    }

    fn visit(&mut self, run: &[u32]) -> f64 {
        let visit = self.lane.visit(&self.table, run, 1.0);
        self.table.record(visit)
    }

    /// Rows that nearly repeat each other converge slowly. If a few rows made most of an epoch's
    /// progress, this goes over them again and again. Returns the number of visits.
    fn revisit(&mut self, mut rows: Vec<u32>) -> usize {
        let (count, few) = (rows.len(), rows.len() / 64);
        if few < 2 {
            return 0;
        }
        let gain = |rests: &[Rest], rows: &[u32]| {
            rows.iter().map(|&i| rests[i as usize].gain).sum::<f32>()
        };
        let all = gain(&self.table.rests, &rows);
        rows.select_nth_unstable_by(few, |&a, &b| {
            self.table.rests[b as usize].gain.total_cmp(&self.table.rests[a as usize].gain)
        });
        rows.truncate(few);
        if gain(&self.table.rests, &rows) < 0.4 * all {
            return 0;
        }
        let mut visits = 0;
        while visits < count / 3 && rows.len() > 1 {
            rows.chunks(RUN).for_each(|run| _ = self.visit(run));
            visits += rows.len();
            // The order stays as it is: a row visited twice running would seem to be done.
            let least = (0.1 * all / count as f32)
                .max(0.2 * gain(&self.table.rests, &rows) / rows.len() as f32);
            rows.retain(|&i| self.table.rests[i as usize].gain > least);
        }
        visits
    }

    /// The dual objective, but for the bias's constraint.
    pub fn dual(&mut self) -> f64 {
        let (m, mut tally, mut scratch) =
            (self.table.rule.coding.terms(), Tally::default(), Vec::new());
        for (run, slopes) in self.table.slopes.chunks(RUN * m).enumerate() {
            let rows = self.table.rows.slice(run * RUN..run * RUN + slopes.len() / m);
            tally += self.table.rule.dual(rows.block(), slopes, &mut scratch);
        }
        self.mass = tally.mass;
        let mut bias = vec![0.0; self.centre.len()];
        if self.free_bias {
            self.lane.weights.add_to(self.bias_row(), &mut bias);
        }
        tally.dual - 0.5 * (self.lane.weights.squared_norm() - vector::dot(&bias, &bias))
    }

    /// About what the bound would lose to balancing the slopes.
    pub fn imbalance_cost(&self, dual: f64) -> f64 {
        let flow = self.pull.iter().map(|pull| pull.abs()).sum::<f64>()
            / self.table.rows.features.constant;
        let share = if self.free_bias && self.mass > 0.0 { flow / self.mass } else { 0.0 };
        dual * share * if self.table.rule.loss.is_kinked() { 0.2 } else { share }
    }
}
