//! The readers and the model file, through the crate's public interface.

mod arrays;
mod damage;
mod guesses;
mod libsvm;
mod model_file;
mod tables;

use hingeline::{Certificate, Fit, Link, Matrix, Model, Settings, Stop};
use hingeline_io::{Dataset, ReadOptions, Result, SavedModel};
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn read_with(content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset> {
    Dataset::read(file(content).path(), options)
}

fn read(content: impl AsRef<[u8]>) -> Result<Dataset> {
    read_with(content, &ReadOptions::default())
}

fn read_for(saved: &SavedModel, content: impl AsRef<[u8]>) -> Result<Dataset> {
    Dataset::read_for(saved, file(content).path(), &ReadOptions::default())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("expected an error with {words:?}") };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message} lacks one of {words:?}");
}

fn dense(x: Matrix<'_>) -> Vec<Vec<f64>> {
    let row = |row| {
        let mut values = vec![0.0; x.columns()];
        x.for_each_in_row(row, |column, value| values[column] = value);
        values
    };
    (0..x.rows()).map(row).collect()
}

/// A model of the right shape for `dataset`, with no fit behind it.
fn model_for(dataset: &Dataset) -> SavedModel {
    let settings = Settings::default();
    let scores = settings.scores_for(dataset.classes.count());
    let weights = (0..dataset.matrix().columns() * scores).map(|at| (at as f64).sin()).collect();
    let mut certificate = Certificate::unproved(0.2, 0.1, 1.0);
    (certificate.lower_bound, certificate.stop) = (Some(0.1 + 0.2 - 1e-9), Stop::Certified);
    let model = Model::new(weights, vec![0.25; scores], Link::Softmax).unwrap();
    let fit = Fit { model, certificate, history: Vec::new(), multipliers: None };
    SavedModel::new(fit, settings, dataset.classes.clone(), dataset.inputs.clone())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
