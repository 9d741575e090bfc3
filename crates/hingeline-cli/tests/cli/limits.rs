//! Under a cap on memory and time, work that is too large is refused and never aborts.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::{Folder, finished};

/// Runs a command on one thread, with 1 GB of address space and 20 seconds of CPU.
#[track_caller]
fn capped(folder: &Folder, words: &str, status: i32) -> (String, String) {
    let script = format!("ulimit -v 1000000; ulimit -t 20; exec \"$0\" {words} --threads 1");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_hingeline")]).current_dir(&folder.0);
    finished(shell.output().unwrap(), status)
}

#[track_caller]
fn assert_refused(folder: &Folder, words: &str, cause: &str) {
    let (_, errors) = capped(folder, words, 2);
    assert!(errors.contains(cause), "{words}: {errors}");
}

#[test]
fn an_index_past_the_limit_is_refused_at_its_line() {
    let folder = Folder::with(&[("past", "0 1:1\n1 4000000000:1\n")]);
    assert_refused(&folder, "train past -o model", "past, line 2: the index");
    assert_eq!(folder.names(), ["past"]);
}

#[test]
fn headers_that_lie_are_refused() {
    let model = "solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 260000000\nbias -1\nw\n1\n";
    let folder = Folder::with(&[("labels", "0\n1\n"), ("lying", model)]);
    let header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (4000000000, 1000), }\n";
    let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header, &[0; 16]].concat();
    std::fs::write(folder.path("array"), array).unwrap();
    assert_refused(&folder, "train array --labels labels -o model", "but 16 bytes follow");
    assert_refused(&folder, "predict lying labels", "damaged");
}

#[test]
fn every_kind_of_fit_refuses_what_cannot_fit_in_memory() {
    let classes: String = (0..30_000).map(|row| format!("{} 1:1\n", row % 10_000)).collect();
    let wide = "0 1:1\n1 260000000:1\n".repeat(5);
    let folder = Folder::with(&[("wide", &wide), ("classes", &classes)]);
    for data in ["wide", "classes"] {
        for command in [
            "train -o model",
            "train -o model --optimizer sgd",
            "train -o model --optimizer sgd --stream",
            "train -o model --optimizer random-search",
            "tune -o model",
            "check",
        ] {
            assert_refused(&folder, &format!("{command} {data}"), "MB of memory");
        }
    }
    assert_eq!(folder.names(), ["classes", "wide"]);
}

#[test]
fn many_classes_need_memory_only_where_all_their_scores_do() {
    let labels: String = (0..5000).map(|label| format!(" {label}")).collect();
    let model = format!(
        "solver_type L2R_LR\nnr_class 5000\nlabel{labels}\nnr_feature 1\nbias -1\nw\n{labels}\n"
    );
    let folder = Folder::with(&[("model", &model), ("rows", &"0 1:1\n".repeat(30_000))]);
    assert_eq!(capped(&folder, "predict model rows", 0).0, "4999\n".repeat(30_000));
    assert_refused(&folder, "predict model rows --scores", "MB of memory");
    assert_refused(&folder, "evaluate model rows", "MB of memory");
    assert_refused(&folder, "report model rows -o page", "MB of memory");
}
