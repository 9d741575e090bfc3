//! Data readers, table encoding, the model file and exports for [`hingeline`].

mod classes;
mod error;
pub mod limits;
mod model_file;
mod output;
mod saved;

pub use classes::Classes;
pub use error::{Cause, Error, Result, file_name};
pub use output::OutputFile;
pub use saved::{Inputs, SavedModel};
