//! What can go wrong, and the sizes past which input is refused.

/// Sizes past which input is refused.
pub mod limits {
    /// The most features in a matrix.
    pub const FEATURES: usize = 1 << 28;
    /// The most rows in a matrix.
    pub const ROWS: usize = u32::MAX as usize;
    /// The most classes in a fit.
    pub const CLASSES: usize = 20_000;
    /// The most weights (features times scores) in a model.
    pub const WEIGHTS: usize = 1 << 30;
    /// The largest size of a feature or a row weight in a fit: sums of squares must stay finite.
    pub const MAGNITUDE: f64 = 1e50;
}

/// The result of any call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum Error {
    #[error("{name} {reason}")]
    Setting { name: &'static str, reason: String },
    #[error("expected {expected} {what}, found {found}")]
    Shape { what: &'static str, expected: usize, found: usize },
    #[error("sparse row {row} {reason}")]
    SparseRow { row: usize, reason: &'static str },
    #[error(
        "row {row}, column {column} is {value:e}; features must be finite and at most 1e50 in size"
    )]
    Feature { row: usize, column: usize, value: f64 },
    #[error("row {row} has weight {value}; weights must be from 0 to 1e50")]
    Weight { row: usize, value: f64 },
    #[error("row {row} has class {label}, but there are only {classes} classes")]
    Label { row: usize, label: u32, classes: usize },
    #[error(
        "training needs at least two classes with a weight above zero, but the data have {found} class(es)"
    )]
    TooFewClasses { found: usize },
    #[error("{found} {what} is past the limit of {limit}")]
    Limit { what: &'static str, found: usize, limit: usize },
    #[error("this needs about {} MB of memory, more than is available", bytes >> 20)]
    Memory { bytes: usize },
    #[error("not separable: no linear boundary puts every row on its own side; use a finite C")]
    NotSeparable,
    #[error(
        "the descent diverged by step {step}: a learning rate of {rate:?} is too high; lower it, or give none to have one found"
    )]
    Diverged { step: usize, rate: f64 },
    #[error("the model holds a weight or bias that is not finite")]
    NonFiniteModel,
    #[error(
        "this model has no probabilities: train it with the softmax loss, or ask for calibration"
    )]
    NoProbabilities,
    #[error(
        "the certificate failed its own check: the objective is {objective:e} and its lower bound {bound:e}; this is a fault in Hingeline, so please report it"
    )]
    Unsound { objective: f64, bound: f64 },
    #[error("stopped before there was a model to return")]
    Interrupted,
    #[error("could not start threads: {0}")]
    Threads(String),
    #[error("the blocks of rows could not be asked: {0}")]
    Remote(String),
}

pub(crate) fn check_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Shape { what, expected, found }) }
}

pub(crate) fn check_limit(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found <= limit { Ok(()) } else { Err(Error::Limit { what, found, limit }) }
}

/// Asking for the memory at once turns what would be an abort halfway into an error.
pub(crate) fn check_memory(bytes: usize) -> Result<()> {
    let granted = bytes < 1 << 26 || crate::linalg::can_allocate(bytes);
    if granted { Ok(()) } else { Err(Error::Memory { bytes }) }
}

pub(crate) fn check_setting(valid: bool, name: &'static str, reason: impl ToString) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Setting { name, reason: reason.to_string() }) }
}

/// Refuses a fit that is past the limits, or that the system has no memory for.
pub(crate) fn check_size(features: usize, scores: usize, rows: usize) -> Result<()> {
    check_limit(
        "weights (features times scores)",
        features.saturating_mul(scores),
        limits::WEIGHTS,
    )?;
    check_memory(8 * scores * (8 * features + 3 * rows + 2 * scores))
}
