//! Opens a file or standard input, undoes its compression and tells its format.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use memmap2::Mmap;

use crate::error::{invalid, listed};
use crate::text::Blocks;
use crate::{ReadOptions, Result, foreign, limits};

pub(crate) type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The content of a data file.
pub(crate) enum Source<'a> {
    Text(Blocks<'a>),
    Npy(Bytes),
    Npz(Bytes),
    Parquet(Bytes),
    Arrow(Bytes),
    Workbook(Bytes),
}

impl<'a> Source<'a> {
    /// Opens `path`; `-` is standard input. A binary file is mapped, not read.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new(Box::new(io::stdin()), None, options);
        }
        let file = File::open(path)?;
        let regular = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
        Self::new(Box::new(file), regular, options)
    }

    /// Reads `stream`, which is the content of `file` if there is one.
    pub fn new(stream: Stream<'a>, file: Option<File>, options: &ReadOptions) -> Result<Self> {
        let consumed = Arc::new(AtomicU64::new(0));
        let (counter, progress) = (consumed.clone(), options.progress.clone());
        let (magic, stream) = peek(watch(stream, move |total| {
            counter.store(total, Relaxed);
            progress.iter().for_each(|report| report(total));
            Ok(())
        }))?;
        let (decoder, file): (Stream<'a>, _) = match magic.as_slice() {
            [0x1f, 0x8b, ..] => (Box::new(flate2::read::MultiGzDecoder::new(stream)), None),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1' | 0x17, ..] => {
                (Box::new(bzip2::read::MultiBzDecoder::new(stream)), None)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                (Box::new(liblzma::read::XzDecoder::new_multi_decoder(stream)), None)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Box::new(zstd::Decoder::new(stream)?), None)
            }
            _ => (stream, file),
        };
        let limited = move |total| limits::check_expansion(consumed.load(Relaxed), total);
        let (magic, mut stream) = peek(watch(decoder, limited))?;

        let binary: fn(Bytes) -> Result<Self> = match magic.as_slice() {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => |bytes| Ok(Self::Npy(bytes)),
            [b'P', b'K', 3, 4, ..] => Self::from_zip,
            [b'P', b'A', b'R', b'1', ..0x20, ..] => |bytes| Ok(Self::Parquet(bytes)),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                |bytes| Ok(Self::Arrow(bytes))
            }
            _ => {
                foreign::check_marks(&magic)?;
                let size = file.map(|file| file.metadata()).transpose()?.map(|file| file.len());
                return Ok(Self::Text(Blocks::new(decoded(stream, options)?, size)?));
            }
        };
        binary(match file {
            Some(file) => map(&file)?,
            None => {
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes)?;
                bytes.into()
            }
        })
    }

    /// Tells what a zip archive is from the names in it.
    fn from_zip(bytes: Bytes) -> Result<Self> {
        let archive = zip::ZipArchive::new(Cursor::new(bytes.clone()))
            .map_err(|error| invalid!("this zip archive is damaged: {error}"))?;
        let names: Vec<_> = archive.file_names().flatten().collect();
        let has = |name: &str| names.iter().any(|entry| entry.ends_with(name));
        let (format, advice) = match () {
            () if has(".npy") => return Ok(Self::Npz(bytes)),
            () if has("xl/workbook.xml") => return Ok(Self::Workbook(bytes)),
            () if has("xl/workbook.bin") => ("an Excel .xlsb workbook".into(), "save it as .xlsx"),
            () if has("META-INF/manifest.xml") => {
                ("an OpenDocument file".into(), "save it as .xlsx")
            }
            () if has("data.pkl") => ("a PyTorch file".into(), "save it as .npy"),
            () => (format!("a zip archive of {}", listed(&names)), "unpack it first"),
        };
        Err(foreign::refusal(&format, advice))
    }
}

#[allow(unsafe_code)]
pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is read-only, and any bytes are valid numbers. As with every program that
    // maps its input, another process must not rewrite the file while it is in use.
    unsafe { Mmap::map(file) }.map(Bytes::from_owner)
}

pub(crate) fn decoded<'a>(stream: Stream<'a>, options: &ReadOptions) -> Result<Stream<'a>> {
    let named = |name: &String| {
        let label = name.replace("latin-", "latin");
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| invalid!("{name:?} is not an encoding; try utf-8, latin1 or utf-16le"))
    };
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(options.encoding.as_ref().map(named).transpose()?);
    Ok(Box::new(decoder.utf8_passthru(true).strip_bom(true).bom_override(true).build(stream)))
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut stream: Stream<'_>) -> io::Result<(Vec<u8>, Stream<'_>)> {
    let mut magic = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}

/// Calls `report` with the running total of bytes after each read.
fn watch<'a>(stream: Stream<'a>, report: impl Fn(u64) -> io::Result<()> + Send + 'a) -> Stream<'a> {
    struct Watched<'a, F>(Stream<'a>, u64, F);

    impl<F: Fn(u64) -> io::Result<()>> Read for Watched<'_, F> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let Self(stream, total, report) = self;
            let count = stream.read(buffer)?;
            *total += count as u64;
            report(*total).map(|()| count)
        }
    }
    Box::new(Watched(stream, 0, report))
}
