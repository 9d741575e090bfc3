//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::Result;
use crate::error::in_file;

/// A file being written. Until [`OutputFile::commit`] succeeds, any old file stays as it was.
pub struct OutputFile {
    path: PathBuf,
    writer: BufWriter<Target>,
}

enum Target {
    Replaced(AtomicWriteFile),
    /// A device or a pipe, such as `/dev/null`, which must not be renamed over.
    Direct(File),
}

impl OutputFile {
    /// Starts the file, so that a path that cannot be written fails before any long work.
    pub fn create(path: &Path) -> Result<Self> {
        in_file(path, || {
            let target = match fs::metadata(path) {
                Ok(old) if !old.is_file() => {
                    Target::Direct(File::options().write(true).open(path)?)
                }
                Ok(_) => {
                    // A rename would get round the file's own permissions, and replace a link.
                    File::options().write(true).open(path)?;
                    Target::Replaced(AtomicWriteFile::open(path.canonicalize()?)?)
                }
                Err(_) => Target::Replaced(AtomicWriteFile::open(path)?),
            };
            Ok(Self { path: path.into(), writer: BufWriter::with_capacity(1 << 16, target) })
        })
    }

    /// Syncs the new content and puts it in place.
    pub fn commit(self) -> Result<()> {
        in_file(&self.path, || match self.writer.into_inner().map_err(io::Error::from)? {
            Target::Replaced(file) => Ok(file.commit()?),
            Target::Direct(_) => Ok(()),
        })
    }

    /// Writes `bytes` and commits.
    pub fn finish(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes)?;
        self.commit()
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Replaced(file) => file.write(bytes),
            Self::Direct(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
