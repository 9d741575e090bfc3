//! Data readers, table encoding, the model file and exports for [`hingeline`].
//!
//! ```no_run
//! use std::path::Path;
//!
//! use hingeline::Settings;
//! use hingeline_io::{Dataset, ReadOptions, SavedModel};
//!
//! let options = ReadOptions { target: Some("species".into()), ..ReadOptions::default() };
//! let dataset = Dataset::read(Path::new("penguins.csv"), &options)?;
//! let settings = Settings::default();
//! let fit = settings.fit(&dataset.data()?)?;
//! SavedModel::new(fit, settings, dataset.classes, dataset.inputs).save(Path::new("model"))?;
//! # Ok::<(), hingeline_io::Error>(())
//! ```

mod array;
mod batches;
mod classes;
mod clues;
mod column;
mod dataset;
mod encoder;
mod error;
mod export;
mod folder;
mod foreign;
mod frame;
mod images;
mod labels;
mod libsvm;
mod limits;
mod model_file;
mod opened;
mod options;
mod output;
mod pipeline;
mod rows;
mod saved;
mod shards;
mod source;
mod table;
mod tally;
mod terms;
mod text;

pub use classes::Classes;
pub use clues::Clue;
pub use column::{Cells, Column, Lists, Sparse, Strings};
pub use dataset::{Dataset, Folds, RawData};
pub use encoder::{Encoding, Table};
pub use error::{Cause, Error, Result};
pub use export::LiblinearSolver;
pub use frame::Frame;
pub use images::{ImageShape, Pixels};
pub use libsvm::{Libsvm, read_libsvm, read_libsvm_file};
pub use options::{DateOrder, Decimal, ReadOptions};
pub use output::OutputFile;
pub use saved::{Inputs, SavedModel};
pub use shards::{Dealing, Shards};
pub use table::TableSource;
pub use table::date::Moment;
pub use terms::{Vectorizer, Vocabulary};
