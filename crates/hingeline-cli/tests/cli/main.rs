//! Runs the real binary.

mod limits;
mod looking;
mod safety;
mod text;
mod training;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// x = [−3, −1, 1, 3] with labels [0, 0, 1, 1]. The hinge's optimum is w = 1, b = 0.
const LINE: &str = "0 1:-3\n0 1:-1\n1 1:1\n1 1:3\n";
const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");

/// A fresh folder to run commands in. A command is its words, split at spaces.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, content)| folder.write(name, content));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hingeline"));
        command.args(words.split(' ')).current_dir(&self.0);
        command
    }

    /// Standard output and standard error of a command that must end with `status`.
    #[track_caller]
    fn run(&self, words: &str, status: i32) -> (String, String) {
        finished(self.command(words).output().unwrap(), status)
    }

    #[track_caller]
    fn output(&self, words: &str) -> String {
        self.run(words, 0).0
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.output(words)).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, words: &str, expected: &str) {
        let (output, errors) = self.run(words, 2);
        assert!(output.is_empty() && errors.contains(expected), "{errors} lacks {expected:?}");
    }
}

#[track_caller]
fn finished(output: Output, status: i32) -> (String, String) {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    (stdout, stderr)
}

#[track_caller]
fn assert_close(value: &Value, expected: f64, tolerance: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= tolerance, "{value} is not {expected}");
}
