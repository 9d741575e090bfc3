//! Metrics, tuning, calibration, geometry, gradient descent and the checks.

mod geometry;
mod metrics;
mod samples;
mod tuning;
