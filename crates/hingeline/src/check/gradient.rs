//! A gradient against central differences.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{check_len, check_setting};

/// Step sizes, relative to the coordinate. No one step suits every function: a long one crosses
/// kinks and feels curvature, and a short one drowns in rounding.
const STEPS: [f64; 5] = [1e-5, 1e-7, 1e-3, 1e-9, 1e-11];

/// One coordinate's derivative, found both ways.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The coordinate.
    pub index: usize,
    /// The derivative that was claimed.
    pub analytic: f64,
    /// The central difference.
    pub numerical: f64,
    /// |analytic − numerical| over the larger of the two, less what rounding can explain.
    pub error: f64,
}

/// The result of [`check_gradient`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GradientCheck {
    /// Whether some coordinates were compared, and all agreed within [`Self::TOLERANCE`].
    pub passed: bool,
    /// The largest error.
    pub error: f64,
    /// The coordinates that were compared, the worst first.
    pub comparisons: Vec<Comparison>,
    /// The coordinates left out because the point is on a kink, where no derivative exists.
    pub kinks: Vec<usize>,
}

impl GradientCheck {
    /// The largest relative error that passes.
    pub const TOLERANCE: f64 = 1e-5;
}

/// Compares `gradient` with central differences of `function` at `point`, along up to `count`
/// coordinates drawn with `seed`.
///
/// A step that crosses a kink, such as the hinge's, is shortened until it does not.
///
/// ```
/// let cubes = |x: &[f64]| x.iter().map(|x| x.powi(3)).sum();
/// assert!(hingeline::check_gradient(cubes, &[3.0, 12.0], &[1.0, 2.0], 20, 0)?.passed);
/// assert!(!hingeline::check_gradient(cubes, &[3.0, 6.0], &[1.0, 2.0], 20, 0)?.passed);
/// # Ok::<(), hingeline::Error>(())
/// ```
pub fn check_gradient(
    function: impl FnMut(&[f64]) -> f64,
    gradient: &[f64],
    point: &[f64],
    count: usize,
    seed: u64,
) -> Result<GradientCheck> {
    check_len("entries in the gradient", point.len(), gradient.len())?;
    let indices =
        fastrand::Rng::with_seed(seed).choose_multiple(0..point.len(), count.min(point.len()));
    check_along(function, gradient, point, &indices)
}

pub(super) fn check_along(
    mut function: impl FnMut(&[f64]) -> f64,
    gradient: &[f64],
    point: &[f64],
    indices: &[usize],
) -> Result<GradientCheck> {
    let centre = function(point);
    let finite = centre.is_finite() && point.iter().chain(gradient).all(|value| value.is_finite());
    check_setting(finite, "the point, the function and the gradient", "must be finite")?;
    let mut moved = point.to_vec();
    let (mut comparisons, mut kinks) = (Vec::new(), Vec::new());
    for &index in indices {
        let along = |value: f64| {
            moved[index] = value;
            function(&moved)
        };
        match differentiate(along, point[index], centre) {
            Some((numerical, uncertainty)) => {
                let analytic = gradient[index];
                let excess = ((analytic - numerical).abs() - uncertainty).max(0.0);
                let error = excess / analytic.abs().max(numerical.abs()).max(f64::MIN_POSITIVE);
                comparisons.push(Comparison { index, analytic, numerical, error });
            }
            None => kinks.push(index),
        }
        moved[index] = point[index];
    }
    comparisons.sort_by(|a, b| b.error.total_cmp(&a.error));
    let error = comparisons.first().map_or(0.0, |worst| worst.error);
    let passed = !comparisons.is_empty() && error <= GradientCheck::TOLERANCE;
    Ok(GradientCheck { passed, error, comparisons, kinks })
}

/// The derivative at `x` and its uncertainty, or `None` on a kink.
///
/// The claimed derivative plays no part in choosing the step. A step is trusted when the function
/// is a parabola across it: its one-sided, second-order differences then equal the central one.
fn differentiate(mut function: impl FnMut(f64) -> f64, x: f64, centre: f64) -> Option<(f64, f64)> {
    let mut kink: Option<f64> = None;
    for relative in STEPS {
        let step = (x + relative * x.abs().max(1.0)) - x;
        let [far_left, left, right, far_right] =
            [-2.0, -1.0, 1.0, 2.0].map(|n| function(x + n * step) - centre);
        let slope = (right - left) / (2.0 * step);
        let from_right = (4.0 * right - far_right) / (2.0 * step);
        let from_left = (far_left - 4.0 * left) / (2.0 * step);
        let disagreement = (from_right - slope).abs().max((from_left - slope).abs());
        let rounding = 16.0 * f64::EPSILON * (centre.abs() + right.abs()) / step;
        let size = from_left.abs().max(from_right.abs());
        // Once a kink has been seen, a step so short that rounding could hide it proves nothing.
        let sharp = kink.is_none_or(|kink| rounding <= 1e-3 * kink.max(size));
        if sharp && disagreement <= 1e-6 * size + rounding {
            return Some((slope, disagreement + rounding));
        }
        kink = kink.or(Some(disagreement));
    }
    None
}
