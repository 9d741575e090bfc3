//! Errors that say where and why.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with the file and line where they are known.
#[derive(Debug)]
pub struct Error {
    /// The file, as the user named it.
    pub file: Option<String>,
    /// The line, counted from 1.
    pub line: Option<u64>,
    /// What went wrong.
    pub cause: Cause,
}

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system could not read or write.
    #[error(transparent)]
    Io(io::Error),
    /// The content is malformed, ambiguous or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// The library refused the data or the model.
    #[error(transparent)]
    Library(hingeline::Error),
}

impl Error {
    /// An error about content.
    pub(crate) fn invalid(reason: impl ToString) -> Self {
        Cause::Invalid(reason.to_string()).into()
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, path: &Path) -> Self {
        let is_stdin = path == Path::new("-");
        let name = || if is_stdin { "standard input".into() } else { path.display().to_string() };
        self.file.get_or_insert_with(name);
        self
    }

    /// Counts rows from the start of the file, not from that of a part after `rows` others.
    pub(crate) fn after_rows(mut self, rows: usize) -> Self {
        if let Cause::Library(hingeline::Error::Feature { row, .. }) = &mut self.cause {
            *row += rows;
        }
        self
    }

    pub(crate) fn at(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }
}

/// Runs `job`, naming `path` in any error.
pub(crate) fn in_file<T>(path: &Path, job: impl FnOnce() -> Result<T>) -> Result<T> {
    job().map_err(|error| error.in_file(path))
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { file: None, line: None, cause }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Cause::Io(error).into()
    }
}

impl From<hingeline::Error> for Error {
    fn from(error: hingeline::Error) -> Self {
        Cause::Library(error).into()
    }
}

/// Formats an [`Error::invalid`].
macro_rules! invalid {
    ($($argument:tt)*) => { $crate::Error::invalid(format_args!($($argument)*)) };
}
pub(crate) use invalid;

/// A user's text as a message shows it: quoted, with control characters escaped, and short.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 60;
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{shown:?}{}", if text.len() > SHOWN { "…" } else { "" })
}

/// The first few of `items`, quoted.
pub(crate) fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(24).map(|item| quoted(item.as_ref())).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
