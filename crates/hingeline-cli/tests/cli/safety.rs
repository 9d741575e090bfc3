//! Whatever goes wrong, no input or older output is harmed, and nothing is left behind.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use crate::{Folder, LINE, finished};

#[test]
fn an_output_never_overwrites_an_input() {
    let folder = Folder::with(&[("line", LINE)]);
    folder.output("train line -o model");
    let model = folder.read("model");
    symlink("line", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("line"), folder.path("hard")).unwrap();
    for command in [
        "train line -o ./line",
        "train line -o soft",
        "train line -o hard",
        "predict model line -o line",
        "predict model line -o model",
        "export model --format json -o model",
    ] {
        folder.assert_refused(command, "is an input");
    }
    let redirected =
        folder.command("train - -o line").stdin(File::open(folder.path("line")).unwrap()).output();
    finished(redirected.unwrap(), 2);
    folder.run("liblinear train line line", 1);
    assert_eq!((folder.read("line"), folder.read("model")), (LINE.into(), model));
}

#[test]
fn a_failed_run_leaves_the_old_output_whole() {
    let late_error = LINE.repeat(50_000) + "1 1:nan\n";
    let folder = Folder::with(&[("line", LINE), ("bad", &late_error), ("old", "precious")]);
    folder.output("train line -o model");
    folder.assert_refused("train bad -o old", "bad, line 200001: ");
    folder.assert_refused("predict model bad -o old", "bad, line 200001: ");
    folder.assert_refused("train bad -o new", "finite");
    folder.assert_refused("train line -o no/folder", "no/folder");
    assert_eq!(folder.read("old"), b"precious");
    assert_eq!(folder.names(), ["bad", "line", "model", "old"]);
}

#[test]
fn a_write_that_is_cut_off_leaves_the_old_model_whole() {
    let folder = Folder::with(&[("wide", "0 1:1\n1 50000:1\n"), ("old", "precious")]);
    // A cap on file size fails the write as a full disk does or, unless trapped, kills the process.
    for (trap, status) in [("trap '' XFSZ;", Some(2)), ("", None)] {
        let script = format!("{trap} ulimit -c 0; ulimit -f 16; exec \"$0\" train wide -o old");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_hingeline")]).current_dir(&folder.0);
        assert_eq!(shell.output().unwrap().status.code(), status);
        assert_eq!(folder.read("old"), b"precious");
    }
    // Only Linux has files with no name, which even a kill cannot leave behind.
    assert!(!cfg!(target_os = "linux") || folder.names() == ["old", "wide"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_that_names_the_output() {
    let folder = Folder::with(&[("line", LINE)]);
    folder.assert_refused("train line -o /dev/full", "/dev/full: No space left");
    folder.output("train line -o model");
    let full = File::create("/dev/full").unwrap();
    finished(folder.command("predict model line").stdout(full).output().unwrap(), 2);
}

#[test]
fn a_read_only_folder_is_refused_before_the_data_are_read() {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.path("locked")).unwrap();
    fs::set_permissions(folder.path("locked"), Permissions::from_mode(0o555)).unwrap();
    // Permissions do not bind the superuser, but nobody may add a file to /proc.
    let locked = if File::create(folder.path("locked/probe")).is_ok() { "/proc" } else { "locked" };
    folder.assert_refused(&format!("train absent -o {locked}/model"), &format!("{locked}/model: "));
}

#[test]
fn a_link_to_the_output_stays_a_link() {
    let folder = Folder::with(&[("line", LINE), ("v1", "old")]);
    symlink("v1", folder.path("current")).unwrap();
    folder.output("train line -o current");
    assert!(folder.path("current").is_symlink());
    assert_eq!(folder.output("predict v1 line"), "0\n0\n1\n1\n");
}

#[test]
fn a_closed_pipe_ends_quietly_and_loses_no_model() {
    let folder = Folder::with(&[("long", &LINE.repeat(20_000))]);
    for command in ["train long -o model", "predict model long"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(finished(folder.command(command).stdout(writer).output().unwrap(), 0).1, "");
    }
}

#[test]
fn predictions_flow_before_the_input_ends() {
    let folder = Folder::with(&[("line", LINE)]);
    folder.output("train line -o model");
    let mut command = folder.command("predict model - --threads 1");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let endless =
        std::thread::spawn(move || while input.write_all(LINE.repeat(1000).as_bytes()).is_ok() {});
    let mut first = [0; 8];
    child.stdout.take().unwrap().read_exact(&mut first).unwrap();
    assert_eq!(&first, b"0\n0\n1\n1\n");
    assert!(child.wait().unwrap().success());
    endless.join().unwrap();
}
