//! Judging and choosing models: metrics, folds, paths over C and calibration.

mod calibration;
pub(crate) mod fills;
mod folds;
mod grid;
mod metrics;
mod path;
mod trail;
mod units;

pub use fills::Fill;
pub use folds::Split;
pub use grid::Grid;
pub use metrics::{ClassFigures, Evaluation, Metric};
pub use path::{Path, PathPoint, Search, Trial, Tuned};
