//! Gradient descent and random search, on the exact solvers' losses and kernels.

mod options;

pub use options::{Descent, EarlyStopping, Length, Optimizer, Schedule};
