//! Linear classifiers, trained to a certified optimum.
//!
//! For rows xᵢ with weights sᵢ and scores f = Wᵀx + b, a fit minimises
//!
//! ```text
//! C · Σ sᵢ ℓ(yᵢ, fᵢ)  +  (1 − ρ)/2 · ‖W‖²  +  ρ · ‖W‖₁
//! ```
//!
//! and returns the [`Model`] with a [`Certificate`]: its objective, and a lower bound that no
//! model can beat.
//!
//! ```
//! use hingeline::{Data, Loss, Matrix, Settings};
//!
//! let x = Matrix::dense(&[-3.0, -1.0, 1.0, 3.0][..], 4, 1)?;
//! let data = Data::new(x, &[0, 0, 1, 1], 2)?;
//! let fit = Settings::builder().loss(Loss::Hinge).c(1.0).build()?.fit(&data)?;
//!
//! assert!(fit.certificate.converged());
//! assert!((fit.model.weights()[0] - 1.0).abs() < 1e-9);
//! assert_eq!(fit.model.predict(x, 0)?, [0, 0, 1, 1]);
//! # Ok::<(), hingeline::Error>(())
//! ```
//!
//! The library never prints, exits or installs a signal handler.

mod backend;
mod certificate;
mod check;
mod control;
mod data;
mod error;
mod fit;
mod linalg;
mod method;
mod model;
mod plan;
mod precond;
mod problem;
mod reduce;
pub mod remote;
mod selection;
mod settings;
mod sgd;
mod solvers;
mod threads;
mod train;

pub use certificate::{Certificate, Stop};
pub use check::{
    Checks, Comparison, GradientCheck, PenaltyCheck, RateSweep, RateTrial, StartCheck,
    check_gradient, row_losses,
};
pub use control::{Control, Progress};
pub use data::Data;
pub use error::{Error, Result, limits};
pub use fit::{Fit, Multipliers};
pub use linalg::{Matrix, MatrixBuf, Values, ValuesBuf};
pub use method::{Method, Methods, Stage};
pub use model::{Boundary, Geometry, Influence, Link, Model, Place, RowGeometry, Scorer};
pub use selection::{
    ClassFigures, Evaluation, FoldEncoder, Grid, Metric, Path, PathPoint, Search, Split, Trial,
    Tuned, median,
};
pub use settings::{Bias, ClassWeight, Loss, Multiclass, Settings, SettingsBuilder, Strength};
pub use sgd::{Descent, EarlyStopping, Length, Optimizer, Schedule, Trainer};
pub use threads::with_threads;
