//! Metrics, tuning, calibration, geometry, gradient descent and the checks.

mod checks;
mod descent;
mod geometry;
mod metrics;
mod samples;
mod tuning;
