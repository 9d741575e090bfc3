use hingeline::{Multipliers, Progress};
use hingeline_io::{Classes, SavedModel};

use crate::{assert_refused, model_for, read, read_for};

fn full_model() -> SavedModel {
    let table = "x,day,kind,y\n0.1,2024-01-31,a,cat\n,2024-02-01,,dog\n0.7,,b,eel\n";
    let mut saved = model_for(&read(table).unwrap());
    saved.fit.history =
        vec![Progress { step: 1, seconds: 0.1, objective: f64::INFINITY, gap: 1.0 }];
    saved.fit.multipliers = Some(Multipliers { rows: vec![2], coefficients: vec![0.1, 0.2, -0.3] });
    SavedModel {
        fingerprint: Some(u64::MAX),
        interface: serde_json::json!({ "a": [1e-300] }),
        ..saved
    }
}

#[test]
fn saving_and_loading_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    for classes in [
        Classes::Integers(vec![i64::MIN, 0, i64::MAX]),
        Classes::Floats(vec![0.1 + 0.2, 1.2, 1e300]),
        Classes::Text(vec!["\"".into(), "a\nb".into(), "é".into()]),
    ] {
        let saved = SavedModel { classes, ..full_model() };
        saved.save(&path).unwrap();
        assert_eq!(SavedModel::load(&path).unwrap(), saved);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn every_cut_and_every_altered_byte_is_refused() {
    let bytes = full_model().to_bytes().unwrap();
    for at in 0..bytes.len() {
        assert!(SavedModel::from_bytes(&bytes[..at]).is_err(), "cut at {at}");
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(SavedModel::from_bytes(&altered).is_err(), "altered at {at}");
    }
    assert!(SavedModel::from_bytes(&[&bytes[..], b"\n"].concat()).is_err());
}

/// Never regenerate this file: every later release must open it.
#[test]
fn the_version_1_file_opens_and_predicts_as_it_did() {
    let saved = SavedModel::from_bytes(include_bytes!("../fixtures/version-1.model")).unwrap();
    assert_eq!(saved.classes.names(), ["cat", "dog", "eel"]);
    assert_eq!(saved.tuning.as_ref().unwrap().best().c, 0.464);
    assert!(saved.certificate().unwrap().converged() && saved.fit.multipliers.is_some());

    let rows = "size,colour,seen,tame,kind\n4.5,blue,2024-03-15,no,eel\n,green,,yes,cat\n";
    let model = &saved.fit.model;
    let scores = model.scores(read_for(&saved, rows).unwrap().matrix(), 1).unwrap();
    let expected = [0.008066868, 0.196646352, 0.795286780, 0.198894113, 0.349333993, 0.451771894];
    let found = model.probabilities(&scores).unwrap();
    assert!(
        expected.iter().enumerate().all(|(at, share)| (found[at] - share).abs() < 1e-9),
        "{found:?}"
    );
}

#[test]
fn a_later_version_is_named() {
    let mut bytes = full_model().to_bytes().unwrap();
    let field = br#"version\":2"#;
    let at = bytes.windows(field.len()).position(|window| window == field).unwrap();
    bytes[at + field.len() - 1] = b'3';
    let (content, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32fast::hash(content).to_le_bytes();
    assert_refused(SavedModel::from_bytes(&bytes), &["version 3", "newer"]);
}

#[test]
fn a_model_that_would_not_open_again_is_not_written() {
    let mut saved = full_model();
    saved.fit.certificate.objective = f64::NAN;
    assert_refused(saved.to_bytes(), &["not finite"]);
    let mislabelled = SavedModel { classes: Classes::Booleans(vec![false, true]), ..full_model() };
    assert_refused(mislabelled.to_bytes(), &["labels"]);
}

#[test]
fn a_liblinear_model_keeps_its_signs_and_is_refused_if_cut() {
    let text =
        "solver_type L2R_LR\nnr_class 2\nlabel 3 7\nnr_feature 2\nbias 2\nw\n0.5 \n-1.5 \n0.25 \n";
    let saved = SavedModel::from_bytes(text.as_bytes()).unwrap();
    assert_eq!(saved.classes, Classes::Integers(vec![7, 3]));
    assert_eq!((saved.fit.model.weights(), saved.fit.model.bias()), (&[0.5, -1.5][..], &[0.5][..]));
    assert_eq!(saved.certificate(), None);
    assert_eq!(saved.to_liblinear(None).unwrap(), text.as_bytes());
    assert!((0..text.len()).all(|at| SavedModel::from_bytes(&text.as_bytes()[..at]).is_err()));
    assert_refused(
        SavedModel::from_bytes(text.replace("L2R_LR", "L2R_L2LOSS_SVR").as_bytes()),
        &["classifier"],
    );
}
