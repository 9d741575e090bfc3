//! The best step along a direction. Terms are linear in the step, so no row is read again.

use crate::Result;
use crate::backend::{Backend, Request};
use crate::linalg::vector;
use crate::problem::Problem;

/// The objective along θ + t·d.
pub(crate) struct Line<'a> {
    problem: &'a Problem<'a>,
    /// The slope at zero, which is negative on a way down.
    pub slope: f64,
    /// The L2 penalty's slope at zero, and its curvature.
    ridge: (f64, f64),
    /// For each weight that moves under an L1 penalty: its value, its change and its factor.
    kinks: Vec<(f64, f64, f64)>,
}

impl<'a> Line<'a> {
    pub fn new(problem: &'a Problem, theta: &[f64], gradient: &[f64], direction: &[f64]) -> Self {
        let penalty = &problem.penalty;
        let ridge = (penalty.ridge_dot(theta, direction), penalty.ridge_dot(direction, direction));
        let mut kinks = Vec::new();
        for (run, (l1, _)) in penalty.runs(theta.len()).filter(|(_, factors)| factors.0 > 0.0) {
            kinks.extend(
                run.filter(|&at| direction[at] != 0.0).map(|at| (theta[at], direction[at], l1)),
            );
        }
        let mut line = Self { problem, slope: 0.0, ridge, kinks };
        line.slope = vector::dot(gradient, direction) + line.penalty_slope(0.0);
        line
    }

    /// The slope on the side of `step` that faces the interior of [0, 1].
    fn penalty_slope(&self, step: f64) -> f64 {
        let of_kink = |&(value, change, l1): &(f64, f64, f64)| {
            let moved = value + step * change;
            let side = if moved != 0.0 {
                moved
            } else if step == 0.0 {
                change
            } else {
                value
            };
            l1 * change * side.signum()
        };
        self.ridge.0 + step * self.ridge.1 + self.kinks.iter().map(of_kink).sum::<f64>()
    }

    /// Whether a step of one is about the best, given the loss's gradient there and its `rise`.
    /// Where each request is dear, any clear gain will do.
    pub fn is_near_one(
        &self,
        gradient: &[f64],
        direction: &[f64],
        rise: f64,
        objective: f64,
        is_dear: bool,
    ) -> bool {
        let slope = vector::dot(gradient, direction) + self.penalty_slope(1.0);
        let kinks = self
            .kinks
            .iter()
            .map(|(value, change, l1)| l1 * ((value + change).abs() - value.abs()));
        let rise = rise + self.ridge.0 + 0.5 * self.ridge.1 + kinks.sum::<f64>();
        let is_short = slope < 0.5 * self.slope && self.problem.penalty.l1_ratio == 0.0;
        let is_flat = !is_short && slope <= -0.6 * self.slope;
        // A small slope alone could be a plateau far past the minimum.
        (is_dear || is_flat) && rise <= 0.1 * self.slope + 1e-8 * objective
    }

    /// Finds where the slope is near zero, by Newton's method inside a bracket. It looks at dual variables
    /// alone, which stay accurate after differences of the objective have drowned in rounding.
    pub fn search(&self, rows: &mut dyn Backend) -> Result<f64> {
        // With an L1 penalty a full step is special: it leaves exact zeros.
        let capped = self.problem.penalty.has_l1();
        let accuracy = if self.problem.datafit.loss.has_margin() { 0.05 } else { 0.3 };
        // Where a request is dear, one request tries several steps.
        let (fan, narrow): (&[f64], _) = match rows.shape().is_remote() {
            false => (&[1.0], 0.2 * accuracy),
            true => (&[1.0, 0.8, 1.25, 0.6, 1.6, 0.45, 2.2, 0.32, 0.22, 0.15, 0.1, 0.03], 0.51),
        };
        let (mut low, mut high, mut guess) = ((0.0, self.slope), (f64::INFINITY, 0.0), 1.0);
        for round in 0..60 {
            let inside = |step: &f64| *step > low.0 && *step < high.0 && (!capped || *step <= 1.0);
            let steps: Vec<f64> = fan.iter().map(|factor| factor * guess).filter(inside).collect();
            if steps.is_empty() {
                break;
            }
            let sums = rows.ask(Request::Line(steps.clone()))?;
            let mut nearest = (f64::INFINITY, f64::NAN);
            for (&step, loss) in steps.iter().zip(sums.values.chunks(2)) {
                let (slope, curvature) =
                    (loss[0] + self.penalty_slope(step), loss[1] + self.ridge.1);
                if capped && step == 1.0 && slope <= 0.5 * curvature.min(-self.slope) {
                    return Ok(1.0);
                }
                if slope <= 0.0 && step > low.0 {
                    low = (step, slope);
                } else if (slope > 0.0 || slope.is_nan()) && step < high.0 {
                    high = (step, slope);
                }
                if slope.abs() < nearest.0 {
                    nearest = (slope.abs(), step - slope / curvature);
                    // A small slope alone could be a plateau far past the minimum.
                    if slope.abs() <= accuracy * (curvature * step).min(-self.slope) {
                        return Ok(if capped { step } else { nearest.1.clamp(low.0, high.0) });
                    }
                }
            }
            let secant = low.0 + (high.0 - low.0) * low.1 / (low.1 - high.1);
            if high.0 - low.0 <= narrow * low.0 {
                return Ok(if secant.is_finite() { secant } else { low.0 });
            }
            guess = match nearest.1 {
                newton if high.0.is_infinite() => newton.min(100.0 * low.0).max(1.1 * low.0),
                newton if newton > low.0 && newton < high.0 && round % 4 != 3 => newton,
                _ if low.0 > 0.0 => (low.0 * high.0).sqrt(),
                _ => secant.min(0.5_f64.powi(round + 1) * high.0).max(1e-3 * high.0),
            };
        }
        Ok(low.0)
    }
}
