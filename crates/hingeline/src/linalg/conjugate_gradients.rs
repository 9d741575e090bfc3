//! Preconditioned conjugate gradients (Hestenes and Stiefel).

use super::{vector, zeros};
use crate::Result;

/// A positive semi-definite matrix, with an approximate inverse.
pub(crate) trait Operator {
    fn times(&mut self, vector: &[f64]) -> Result<Vec<f64>>;

    fn precondition(&self, vector: &[f64]) -> Vec<f64>;
}

/// Solves A x = `residual` until the residual has shrunk by `accuracy`, in at most `limit`
/// products. Returns x, which always points downhill, and the number of products.
pub(crate) fn conjugate_gradients(
    operator: &mut dyn Operator,
    mut residual: Vec<f64>,
    accuracy: f64,
    limit: usize,
) -> Result<(Vec<f64>, usize)> {
    let mut solution = zeros(residual.len());
    let mut direction = operator.precondition(&residual);
    let mut size = vector::dot(&residual, &direction);
    let enough = accuracy * accuracy * size;
    let mut products = 0;
    while size > enough && products < limit {
        let product = operator.times(&direction)?;
        products += 1;
        let curvature = vector::dot(&direction, &product);
        if curvature <= 1e-14 * size || curvature.is_nan() {
            // Downhill and flat: the line search will find where that ends.
            vector::add_scaled(&mut solution, 1.0, &direction);
            break;
        }
        vector::add_scaled(&mut solution, size / curvature, &direction);
        vector::add_scaled(&mut residual, -size / curvature, &product);
        let preconditioned = operator.precondition(&residual);
        let earlier = std::mem::replace(&mut size, vector::dot(&residual, &preconditioned));
        let carry = size / earlier;
        vector::update(&mut direction, &preconditioned, |direction, new| new + carry * direction);
    }
    Ok((solution, products))
}
