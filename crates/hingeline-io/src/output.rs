//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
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
    /// A file that is mounted by itself, as `docker -v` does, cannot be renamed over either. The
    /// content waits in a temporary file, and is copied into it at the end.
    Mounted {
        draft: File,
        place: File,
    },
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
                    let place = File::options().write(true).open(path)?;
                    let path = path.canonicalize()?;
                    if is_mount_point(&path) {
                        Target::Mounted { draft: tempfile::tempfile()?, place }
                    } else {
                        Target::Replaced(AtomicWriteFile::open(path)?)
                    }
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
            Target::Mounted { draft, place } => Ok(overwrite(&place, &draft)?),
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

#[cfg(target_os = "linux")]
fn is_mount_point(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|facts| facts.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_path: &Path) -> bool {
    false
}

/// Writes the part that lengthens the file first, so that a full disk leaves the old content whole.
fn overwrite(mut place: &File, mut draft: &File) -> io::Result<()> {
    let (old, new) = (place.metadata()?.len(), draft.metadata()?.len());
    let mut copy = |from: u64, bytes: u64| {
        draft.seek(SeekFrom::Start(from))?;
        place.seek(SeekFrom::Start(from))?;
        io::copy(&mut io::Read::take(draft, bytes), &mut place).map(drop)
    };
    if let Err(error) = copy(old, new.saturating_sub(old)) {
        return place.set_len(old).and(Err(error));
    }
    copy(0, old.min(new))?;
    place.set_len(new)?;
    place.sync_all()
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
            Self::Direct(file) | Self::Mounted { draft: file, .. } => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
