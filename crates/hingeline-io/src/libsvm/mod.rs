//! LIBSVM's sparse text format, parsed in parallel.

mod parse;

use std::io::Read;
use std::path::Path;

use hingeline::MatrixBuf;

pub(crate) use parse::{Parsed, Window};

use crate::error::{in_file, invalid, quoted};
use crate::rows::Assembler;
use crate::source::Source;
use crate::text::{Block, Blocks};
use crate::{ReadOptions, Result, pipeline};

const MOST_FEATURES: u64 = hingeline::limits::FEATURES as u64;

/// A LIBSVM file as it is written, with no notion of classes.
#[derive(Debug)]
pub struct Libsvm {
    /// The features: CSR in f64, unless they were read [for a fit](Self::read_for_fit).
    pub matrix: MatrixBuf,
    /// Each row's label.
    pub labels: Vec<f64>,
    /// The `qid` of each row that has one.
    pub query_ids: Vec<i64>,
}

impl Libsvm {
    /// Reads a file into the smallest matrix that holds it, and refuses values that no fit can take.
    pub fn read_for_fit(path: &Path, options: &ReadOptions) -> Result<Self> {
        let read = |source| read_plain(source, true, options.index_base, options.threads);
        in_file(path, || read(Source::open(path, options)?))
    }
}

/// Reads LIBSVM text, which may be compressed.
///
/// With no `base`, indices start at 1 unless a 0 appears. `threads` of 0 means all. Values that are
/// not finite are kept.
pub fn read_libsvm(reader: impl Read + Send, base: Option<u32>, threads: usize) -> Result<Libsvm> {
    read_plain(Source::new(Box::new(reader), None, &ReadOptions::default())?, false, base, threads)
}

/// As [`read_libsvm`], from a path.
pub fn read_libsvm_file(path: &Path, base: Option<u32>, threads: usize) -> Result<Libsvm> {
    in_file(path, || read_plain(Source::open(path, &ReadOptions::default())?, false, base, threads))
}

fn read_plain(
    source: Source<'_>,
    for_fit: bool,
    base: Option<u32>,
    threads: usize,
) -> Result<Libsvm> {
    let Source::Text(blocks) = source else { return Err(invalid!("this is not LIBSVM text")) };
    let (mut labels, mut query_ids) = (Vec::new(), Vec::new());
    let mut assembler = Assembler::new(for_fit);
    let window = scan_with(!for_fit, blocks, base, threads, Some(&mut assembler), |parsed| {
        for (row, &line) in parsed.lines.iter().enumerate() {
            let label = parsed.labels.get(row);
            let complaint = |_| invalid!("the label {} is not a number", quoted(label)).at(line);
            labels.push(fast_float2::parse(label).map_err(complaint)?);
        }
        query_ids.append(&mut parsed.query_ids);
        Ok(())
    })?;
    let finish = if for_fit { Assembler::into_smaller } else { Assembler::into_sparse };
    Ok(Libsvm { matrix: finish(assembler, window.features)?, labels, query_ids })
}

/// Reads a file whose features are not yet known, and returns their base and number.
pub(crate) fn scan(
    blocks: Blocks<'_>,
    base: Option<u32>,
    threads: usize,
    assembler: Option<&mut Assembler>,
    visit: impl FnMut(&mut Parsed) -> Result<()> + Send,
) -> Result<Window> {
    scan_with(false, blocks, base, threads, assembler, visit)
}

fn scan_with(
    keeps_any_value: bool,
    mut blocks: Blocks<'_>,
    base: Option<u32>,
    threads: usize,
    mut assembler: Option<&mut Assembler>,
    mut visit: impl FnMut(&mut Parsed) -> Result<()> + Send,
) -> Result<Window> {
    let (mut size, mut width, mut zero_line) = (blocks.size, 0, None);
    let (mut rows, mut counts) = (0, None);
    pipeline::run(
        threads,
        |block| blocks.next(block),
        |block: &mut Block, parsed: &mut Parsed| {
            parsed.keeps_any_value = keeps_any_value;
            parsed.parse(block, Window::ALL)
        },
        |parsed| {
            (width, zero_line) = (width.max(parsed.width), zero_line.or(parsed.zero_line));
            (rows, counts) = (rows + parsed.lines.len() as u64, counts.or(parsed.counts));
            if let Some(assembler) = &mut assembler {
                if let Some(size) = size.take() {
                    assembler.expect(size as f64 / parsed.bytes as f64);
                }
                assembler.append(&parsed.rows)?;
            }
            visit(parsed)
        },
    )?;
    let base = match (base, zero_line) {
        (Some(1..), Some(line)) => return Err(invalid!("index 0, where the first is 1").at(line)),
        (Some(base), _) => base.min(1),
        (None, _) => u32::from(zero_line.is_none()),
    };
    if let Some(assembler) = assembler.filter(|_| base == 1) {
        assembler.indices.iter_mut().for_each(|index| *index -= 1);
    }
    let features = width.saturating_sub(base as usize);
    match counts {
        None => Ok(Window { base, features }),
        // The file may be the head of a longer one, whose last features it lacks.
        Some((stated_rows, stated @ ..=MOST_FEATURES))
            if stated_rows >= rows && stated >= features as u64 =>
        {
            Ok(Window { base, features: stated as usize })
        }
        Some(_) => Err(invalid!(
            "this is neither a row of index:value entries nor a count of the {rows} rows and \
             {features} features that follow"
        )
        .at(1)),
    }
}

/// Whether the first lines of a text are LIBSVM's rather than a table's, if they show it.
pub(crate) fn is_libsvm(head: &[u8]) -> Option<bool> {
    let is_entry = |word: &&str| {
        word.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<i128>().is_ok()) && !value.contains([':', ';'])
        })
    };
    let (mut like, mut unlike) = (0, 0);
    for line in head.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#")).take(50) {
        let line = String::from_utf8_lossy(&line[..line.len().min(1000)]);
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let words: Vec<&str> = words.take(9).collect();
        let entries = words.iter().copied().filter(is_entry).count();
        // One entry beside a comma is more likely a time of day in a table.
        let plausible = entries > 1 || (entries == 1 && !words[words.len() - 1].contains(','));
        if plausible && 2 * entries + 1 >= words.len() {
            like += 1;
        } else if words.len() > 1 || words.iter().any(|word| word.contains([',', ';', '|'])) {
            unlike += 1;
        }
    }
    (like + unlike > 0).then_some(like >= unlike)
}

/// The index base that the first lines suggest.
pub(crate) fn base_in(head: &[u8]) -> u32 {
    u32::from(!head.split(u8::is_ascii_whitespace).any(|word| word.starts_with(b"0:")))
}
