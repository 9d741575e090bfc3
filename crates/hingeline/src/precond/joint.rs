//! The whole Hessian of joint scores.

use crate::linalg::zeros;

/// The lower half of a joint Hessian, in the order of θ, from the Gram matrix of each pair of classes.
/// The rows of θ that are `pinned` must have no L1 penalty.
pub(crate) fn whole_hessian(
    grams: &[f64],
    width: usize,
    k: usize,
    pinned: impl Fn(usize) -> bool,
) -> Vec<f64> {
    let size = width * k;
    let mut hessian: Vec<f64> = zeros(size * size);
    let pairs = (0..k).flat_map(|a| (0..a).map(move |b| (a, b)));
    for ((a, b), gram) in pairs.zip(grams.chunks(width * width)) {
        for j in 0..width {
            for (i, &value) in gram[j * width..][..width].iter().enumerate().skip(j) {
                let corner = j * k * size + i * k;
                hessian[corner + a * size + a] += value;
                hessian[corner + b * size + b] += value;
                hessian[corner + b * size + a] -= value;
                hessian[corner + a * size + b] -= value;
            }
        }
    }
    (0..width).filter(|&row| pinned(row)).for_each(|row| pin_common_shift(&mut hessian, row, k));
    hessian
}

/// Gives curvature to the direction in which one feature's weights all move together. No gradient
/// points that way, so Newton's step is unchanged, but the matrix is no longer near singular.
fn pin_common_shift(hessian: &mut [f64], row: usize, k: usize) {
    let size = hessian.len().isqrt();
    let corner = row * k * (size + 1);
    let pin = (0..k).map(|c| hessian[corner + c * (size + 1)]).sum::<f64>() / (k * k) as f64;
    (0..k)
        .for_each(|c| hessian[corner + c * size..][..k].iter_mut().for_each(|entry| *entry += pin));
}
