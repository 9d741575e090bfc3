//! What the fuzz targets share.

use hingeline_io::{Dataset, ReadOptions, SavedModel};
use tempfile::NamedTempFile;

/// A model of each kind of input, to read data for.
const MODELS: [&[u8]; 2] = [
    include_bytes!("../../crates/hingeline-io/tests/fixtures/version-1.model"),
    b"solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 2\nbias -1\nw\n1\n2\n",
];

/// A temporary file with this content.
pub fn file(content: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

/// Reads `content` as training data, and as data for a model. Errors are fine; panics are not.
pub fn read(content: &[u8], options: ReadOptions) {
    // Entering the pool once saves a switch of threads at each step.
    hingeline::with_threads(1, || read_in_pool(content, &options)).unwrap();
}

fn read_in_pool(content: &[u8], options: &ReadOptions) {
    static SAVED: std::sync::LazyLock<[SavedModel; 2]> =
        std::sync::LazyLock::new(|| MODELS.map(|bytes| SavedModel::from_bytes(bytes).unwrap()));
    let file = file(content);
    if let Ok(dataset) = Dataset::read(file.path(), options) {
        dataset.data().expect("data that were read are fit to train on");
    }
    for saved in &*SAVED {
        if let Ok(dataset) = Dataset::read_for(saved, file.path(), options) {
            assert_eq!(dataset.data().unwrap().matrix().columns(), saved.fit.model.features());
        }
    }
}
