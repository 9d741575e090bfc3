//! Dual coordinate ascent, for sparse or wide data with the L2 penalty (Hsieh and others, ICML 2008).
//!
//! It keeps W = −XᵀG, where G is the gradient that the slopes make, and visits rows in a seeded
//! random order, solving exactly for all of a row's slopes at once.
//!
//! A free bias is the weight of a small constant feature, penalised about a centre that moves to
//! the bias after each epoch. That is the method of multipliers on the constraint that G balances.

use super::prepare::Prepared;
use super::{Solution, Start, Task};
use crate::Result;
use crate::control::Monitor;
use crate::matrix::{Features, Precision, Reader, Weights, vector, zeros};
use crate::objective::{Anchor, Block, Derivatives, Rule, Tally};
use crate::sweep::{Local, Rows};

const NAME: &str = "dual coordinate ascent";
/// The square of the constant feature, as a share of a typical ‖x‖².
const BIAS_SHARE: f64 = 0.03;
/// Rows whose gaps are summed at a time.
const RUN: usize = 256;

/// Ascends until the goal is met, or until it would take longer than `alternative`, the work of
/// another method.
pub(super) fn solve(
    data: &Prepared,
    task: &Task,
    start: Start,
    alternative: f64,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let (k, d, goal, x) = (task.outputs(), task.penalty.features, task.goal, data.features.x);
    // The kernels know of no penalty that differs by column, so standardising takes a copy.
    let spreads = task.penalty.spreads;
    let copy = spreads
        .map(|spreads| x.gather(&data.ids, (d, true), |j, value| (j as u32, value / spreads[j])));
    let scaled = copy.as_ref().map(|copy| data.with_matrix(copy.view(), &[])).transpose()?;
    let source = scaled.as_ref().unwrap_or(data);
    let mut features = source.features.clone();
    if task.penalty.free_bias {
        // The median, since a few long rows would otherwise make the constant swamp the rest.
        let mut norms: Vec<f64> = source
            .norms
            .iter()
            .copied()
            .filter(|&norm| norm > 0.0)
            .chain([source.shape.mean_norm])
            .collect();
        let middle = norms.len() / 2;
        features.constant =
            (BIAS_SHARE * *norms.select_nth_unstable_by(middle, f64::total_cmp).1).sqrt().max(1e-8);
    }
    let bias_unit = if task.penalty.free_bias { features.constant } else { 1.0 };
    let inverse_spreads: Vec<f64> =
        spreads.iter().flat_map(|spreads| spreads.iter().map(|spread| spread.recip())).collect();

    let mut ascent =
        Ascent::new(Rows { features: &features, ..source.rows() }, &source.norms, task);
    ascent.warm_up(data, task, start, bias_unit);
    let certify = |ascent: &Ascent, monitor: &Monitor| {
        let mut theta = ascent.weights.to_theta();
        vector::scale_rows(&mut theta[..inverse_spreads.len() * k], &inverse_spreads, 1.0);
        if task.penalty.free_bias {
            theta[d * k..].copy_from_slice(&ascent.centre);
        }
        vector::scale(&mut theta[d * k..], bias_unit);
        let mut rows = Local::new(data.rows(), task.rule, monitor.alarm);
        rows.set_multipliers(&ascent.slopes);
        Solution::certify_early(&mut rows, task, theta, NAME, monitor)
    };

    // One thread, reading at random.
    let row_work = 4.0 * data.shape.pass_work(1 << 30, k) / f64::from(1 << 30) + 8000.0;
    let (mut best, mut spent, mut optimism, mut dual) = (None, 0.0, 1.0_f64, 0.0);
    // The work done and the gap seen, by epoch.
    let mut trail: Vec<(f64, f64)> = Vec::new();
    while monitor.stop().is_none() {
        let (seen, visited) = ascent.epoch(monitor);
        spent += visited as f64 * row_work + 50.0 * data.shape.rows as f64;
        if 4 * visited > data.shape.rows || trail.len().is_multiple_of(8) {
            dual = ascent.dual().max(0.0);
        }
        // Each row's gap is seen just before it is closed, so the sum lags an epoch behind.
        let rate = trail.last().map_or(1.0, |last| (seen / last.1).clamp(0.02, 1.0).sqrt());
        let gap = seen * rate + ascent.imbalance_cost(dual);
        trail.push((spent, seen));
        monitor.record(dual + gap, gap);
        let allowed = goal.allowed(dual + gap, dual) / optimism;
        if std::env::var_os("HL").is_some() {
            eprintln!(
                "{:.4} epoch {} D {dual:.7e} seen {:.2e} gap {:.2e} visited {visited}",
                monitor.seconds(),
                trail.len(),
                seen / dual,
                gap / dual
            );
        } //TRACE
        if gap <= allowed {
            let solution = certify(&ascent, monitor)?;
            if std::env::var_os("HL").is_some() {
                eprintln!("{:.4} cert {:.2e}", monitor.seconds(), solution.gap() / dual);
            } //TRACE
            optimism = (solution.gap() / gap).clamp(1.1 * optimism, 3.0 * optimism);
            let solution = solution.or_better(best);
            if solution.meets(&goal) {
                return Ok(solution.judged(&goal));
            }
            best = Some(solution);
            spent += data.shape.step_work(k);
            ascent.wake_all();
        }
        let (then, earlier) = trail[trail.len() / 2];
        let ahead = if seen < earlier {
            (spent - then) * (gap / allowed).ln() / (earlier / seen).ln()
        } else {
            f64::INFINITY
        };
        if !gap.is_finite()
            || spent > 2.0 * alternative
            || (trail.len() >= 6 && spent > 0.15 * alternative && ahead > 1.5 * alternative)
        {
            break;
        }
    }
    Ok(certify(&ascent, monitor)?.or_better(best).judged(&goal))
}

/// How much attention a row needs.
#[derive(Clone, Copy, Default)]
struct Rest {
    /// Roughly what its last step gained.
    gain: f32,
    /// Visits in a row that changed nothing.
    quiet: u8,
    /// Epochs still to sit out.
    left: u8,
}

struct Ascent<'a> {
    rows: Rows<'a>,
    norms: &'a [f64],
    rule: &'a Rule,
    free_bias: bool,
    reader: Reader<'a>,
    weights: Weights,
    slopes: Vec<f64>,
    /// The centre of the bias's penalty, and the bias's distance from it in the last epoch.
    centre: Vec<f64>,
    pull: Vec<f64>,
    mass: f64,
    rests: Vec<Rest>,
    rng: fastrand::Rng,
}

impl<'a> Ascent<'a> {
    fn new(rows: Rows<'a>, norms: &'a [f64], task: &Task<'a>) -> Self {
        let (k, n, shape) = (task.outputs(), rows.ids.len(), &rows.shape);
        let moderate = [shape.mean_norm, task.rule.c * shape.mean_weight]
            .iter()
            .all(|size| (1e-10..1e10).contains(size));
        let narrow = moderate && task.goal.tol >= 1e-6 * task.stiffness(shape).max(1.0);
        let precision = if narrow { Precision::Single } else { Precision::Double };
        Self {
            rows,
            norms,
            rule: task.rule,
            free_bias: task.penalty.free_bias,
            reader: Reader::new(rows.features, k, precision),
            weights: Weights::zeros(rows.features, k, precision),
            slopes: zeros(n * task.rule.coding.terms()),
            centre: vec![0.0; k],
            pull: vec![0.0; k],
            mass: 0.0,
            rests: vec![Rest::default(); n],
            rng: fastrand::Rng::with_seed(task.seed),
        }
    }

    /// Takes the start's slopes, or those that its weights imply, scaled down if they overshoot.
    fn warm_up(&mut self, data: &Prepared, task: &Task, start: Start, bias_unit: f64) {
        let (rule, k, block) = (self.rule, task.outputs(), self.rows.block());
        let (weights, bias) = start.theta.split_at(start.theta.len() - k);
        if weights.iter().any(|&w| w != 0.0) {
            let (mut scores, mut out) =
                (vec![0.0; self.rows.ids.len() * k], Derivatives::default());
            let mut terms = vec![0.0; self.slopes.len()];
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
            self.slopes.copy_from_slice(&out.slopes);
            rule.to_gradient(block, &mut out.slopes, &mut scores);
            vector::scale(&mut scores, -1.0);
            self.reader.add(self.rows.ids, &scores, &mut self.weights);
            let shrink =
                (2.0 * task.penalty.value(&start.theta) / self.weights.squared_norm()).sqrt();
            if shrink < 0.9 {
                vector::scale(&mut self.slopes, shrink);
                let mut theta = self.weights.to_theta();
                vector::scale(&mut theta, shrink);
                self.weights.set(0, &theta);
            }
        }
        if self.free_bias {
            self.centre = bias.iter().map(|b| b / bias_unit).collect();
            let mut moved = self.centre.clone();
            self.weights.add_to(self.bias_row(), &mut moved);
            self.weights.set(self.bias_row(), &moved);
        }
    }

    fn bias_row(&self) -> usize {
        self.rows.features.width() - 1
    }

    fn wake_all(&mut self) {
        self.rests.iter_mut().for_each(|rest| rest.left = 0);
    }

    /// Visits each row that is not resting. Returns the sum of their gaps, and their number.
    fn epoch(&mut self, monitor: &Monitor) -> (f64, usize) {
        let (mut order, mut count) = (vec![0; self.rests.len()], 0);
        for (i, rest) in (0..).zip(&mut self.rests) {
            order[count] = i;
            count += usize::from(rest.left == 0);
            rest.left = rest.left.saturating_sub(1);
        }
        order.truncate(count);
        self.rng.shuffle(&mut order);
        let mut gap = 0.0;
        for run in order.chunks(RUN).take_while(|_| monitor.alarm.ringing().is_none()) {
            gap += self.visit(run).gap;
        }
        let visits = order.len() + self.revisit(order);
        if self.free_bias {
            let mut bias = vec![0.0; self.centre.len()];
            self.weights.add_to(self.bias_row(), &mut bias);
            self.pull = bias.iter().zip(&self.centre).map(|(bias, centre)| bias - centre).collect();
            self.centre.copy_from_slice(&bias);
            vector::add_scaled(&mut bias, 1.0, &self.pull);
            self.weights.set(self.bias_row(), &bias);
        }
        (gap, visits)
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
        let all = gain(&self.rests, &rows);
        rows.select_nth_unstable_by(few, |&a, &b| {
            self.rests[b as usize].gain.total_cmp(&self.rests[a as usize].gain)
        });
        rows.truncate(few);
        if gain(&self.rests, &rows) < 0.4 as f32 * all {
            return 0;
        }
        let mut visits = 0;
        while visits < count / 3 && rows.len() > 1 {
            rows.chunks(RUN).for_each(|run| _ = self.visit(run));
            visits += rows.len();
            // The order stays as it is: a row visited twice running would seem to be done.
            let least =
                (0.1 * all / count as f32).max(0.2 * gain(&self.rests, &rows) / rows.len() as f32);
            rows.retain(|&i| self.rests[i as usize].gain > least);
        }
        visits
    }

    /// Takes a step on each of these rows. Returns their tally as it was when each was reached.
    fn visit(&mut self, run: &[u32]) -> Tally {
        let (rule, features): (_, &Features) = (self.rule, self.rows.features);
        let (coding, loss) = (&rule.coding, rule.loss.get());
        let (k, m, joint) = (coding.outputs(), coding.terms(), coding.is_joint());
        // Gathering first lets these scattered reads overlap.
        let ids: Vec<u32> = run.iter().map(|&i| self.rows.ids[i as usize]).collect();
        let labels: Vec<u32> = run.iter().map(|&i| self.rows.labels[i as usize]).collect();
        let weights: Vec<f64> = run.iter().map(|&i| self.rows.weights[i as usize]).collect();
        let norms: Vec<f64> =
            run.iter().map(|&i| self.norms[i as usize] + features.constant.powi(2)).collect();
        let short = self.rows.shape.entries_per_row < 100;
        let ahead = (40 / self.rows.shape.entries_per_row).clamp(1, 4);
        ids.iter().take(2 * ahead).for_each(|&id| features.prefetch(id));
        let mut rests: Vec<Rest> = run.iter().map(|&i| self.rests[i as usize]).collect();
        features.prefetch_places(&ids);
        let mut before = Vec::with_capacity(run.len() * m);
        run.iter().for_each(|&i| before.extend_from_slice(&self.slopes[i as usize * m..][..m]));
        let (mut terms, mut scores, mut change, mut scratch) =
            (vec![0.0; before.len()], vec![0.0; k], vec![0.0; m], Vec::new());

        for (r, (terms, old)) in terms.chunks_exact_mut(m).zip(before.chunks_exact(m)).enumerate() {
            ids.get(r + 2 * ahead).inspect(|&&id| features.prefetch(id));
            if short {
                ids.get(r + ahead).inspect(|&&id| self.weights.prefetch(features, id));
            }
            let (i, id, label, cost) =
                (run[r] as usize, &ids[r..=r], &labels[r..=r], rule.c * weights[r]);
            self.reader.scores(id, &self.weights, &mut scores);
            coding.to_terms(label, &scores, rule.margin, terms);
            let (slopes, q) = (&mut self.slopes[i * m..][..m], (cost * norms[r]).max(1e-100));
            loss.ascend(terms, q, joint, slopes, &mut scratch);
            let positive = coding.positive_factor(label[0]);
            if let Some((c, factor)) = positive {
                slopes[c] = old[c];
                loss.ascend(&terms[c..=c], q * factor, false, &mut slopes[c..=c], &mut scratch);
            }
            let moved: f64 =
                slopes.iter().zip(old).map(|(new, old)| (new - old) * (new - old)).sum();
            rests[r].gain = (moved * q * weights[r] / self.rows.shape.mean_weight) as f32;
            if moved == 0.0 {
                // Rest for longer each time, so that a row is never more than twice as stale.
                rests[r].quiet = (rests[r].quiet + 1).min(7);
                rests[r].left = (1 << (rests[r].quiet - 1)) - 1;
                continue;
            }
            (rests[r].quiet, rests[r].left) = (0, 0);
            change
                .iter_mut()
                .zip(old)
                .zip(&*slopes)
                .for_each(|((change, old), new)| *change = cost * (old - new));
            positive.inspect(|&(c, factor)| change[c] *= factor);
            coding.to_scores(label, &change, &mut scores);
            self.reader.add(id, &scores, &mut self.weights);
        }
        run.iter().zip(rests).for_each(|(&i, rest)| self.rests[i as usize] = rest);
        rule.tally(
            Block { labels: &labels, weights: &weights },
            &terms,
            &before,
            false,
            &mut scratch,
        )
    }

    /// The dual objective, but for the bias's constraint.
    fn dual(&mut self) -> f64 {
        let (m, mut tally, mut scratch) = (self.rule.coding.terms(), Tally::default(), Vec::new());
        for (run, slopes) in self.slopes.chunks(RUN * m).enumerate() {
            let rows = self.rows.slice(run * RUN..run * RUN + slopes.len() / m);
            tally += self.rule.dual(rows.block(), slopes, &mut scratch);
        }
        self.mass = tally.mass;
        let mut bias = vec![0.0; self.centre.len()];
        if self.free_bias {
            self.weights.add_to(self.bias_row(), &mut bias);
        }
        tally.dual - 0.5 * (self.weights.squared_norm() - vector::dot(&bias, &bias))
    }

    /// About what the bound would lose to balancing the slopes.
    fn imbalance_cost(&self, dual: f64) -> f64 {
        let flow =
            self.pull.iter().map(|pull| pull.abs()).sum::<f64>() / self.rows.features.constant;
        let share = if self.free_bias && self.mass > 0.0 { flow / self.mass } else { 0.0 };
        dual * share * if self.rule.loss.is_kinked() { 0.2 } else { share }
    }
}
