//! Judging and choosing models: metrics, folds, paths over C and calibration.

mod calibration;
mod encoder;
mod folds;
mod grid;
mod metrics;
mod path;
mod trail;
mod units;

pub use encoder::{FoldEncoder, median};
pub use folds::Split;
pub use grid::Grid;
pub use metrics::{ClassFigures, Evaluation, Metric};
pub use path::{Path, PathPoint, Search, Trial, Tuned};
