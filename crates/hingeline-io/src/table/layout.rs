//! Works out a text table's separator, header and spelling from its first rows.

use std::borrow::Cow;
use std::sync::Arc;

use super::delimited::Splitter;
use super::header::{self, Start};
use super::{names, spelling};
use crate::error::invalid;
use crate::frame::Spelling;
use crate::text::{Blocks, as_text};
use crate::{ReadOptions, Result};

/// In order of preference where several fit: commas also stand inside numbers and sentences.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const ROWS_FOR_SEPARATOR: usize = 100;
const ROWS_FOR_HEADER: usize = 1000;

pub(crate) struct Layout {
    pub separator: u8,
    pub names: Arc<[String]>,
    pub has_header: bool,
    pub spellings: Arc<[Spelling]>,
    pub transcoded: bool,
}

/// One of the first rows.
pub(super) struct Row<'a> {
    pub cells: Vec<Cow<'a, str>>,
    pub line: u64,
    /// The byte after it.
    pub end: usize,
}

impl Row<'_> {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl Layout {
    /// Reads what stands above the data. `known` are names that a header would hold.
    pub fn read(
        blocks: &mut Blocks<'_>,
        options: &ReadOptions,
        known: Option<&[String]>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let text = as_text(blocks.head(), 1)?;
        if text.bytes().take(1000).filter(|&byte| byte == 0).count() > text.len().min(1000) / 4 {
            return Err(invalid!(
                "this is not UTF-8 text; if it is UTF-16, give --encoding utf-16le"
            ));
        }
        if text.trim_start().starts_with(['{', '<']) && text.trim_end().ends_with(['}', '>']) {
            return Err(invalid!("this looks like JSON or markup, not a table or LIBSVM text"));
        }
        let separator = options.separator.unwrap_or_else(|| separator_of(text));
        let mut rows = sample(text, separator, ROWS_FOR_HEADER);
        rows.retain(|row| row.filled() > 0 || row.cells.len() > 1);
        let Some((width, _)) = usual_width(&rows) else {
            Splitter::new(text, separator, 1).next_row(&mut Vec::new())?;
            return Err(invalid!("there are no rows of data"));
        };
        let Start { titles, header } = header::find(&rows, width, options.header, known)?;
        if let Some(title) = rows[..titles].iter().find(|row| row.filled() > 0) {
            notes
                .push(format!("skipped {titles} row(s) above the table, from line {}", title.line));
        }
        let above = titles + usize::from(header.is_some());

        let skipped = rows[..above].last().map_or(0, |row| row.end);
        let has_header = header.is_some();
        let names = names::distinct(header.unwrap_or_else(|| vec![String::new(); width]));
        let spellings = spelling::of_columns(&rows[above..], names.len(), separator, options)?;
        blocks.skip(skipped);
        blocks.separator = Some(separator);
        Ok(Self { separator, names, has_header, spellings, transcoded: options.encoding.is_some() })
    }
}

/// Up to `count` rows. A quote that the head cuts short ends them.
fn sample(text: &str, separator: u8, count: usize) -> Vec<Row<'_>> {
    let mut splitter = Splitter::new(text, separator, 1);
    let rows = std::iter::from_fn(|| {
        let mut cells = Vec::new();
        let line = splitter.next_row(&mut cells).ok()??;
        Some(Row { cells, line, end: splitter.at })
    });
    rows.take(count).collect()
}

/// The commonest number of cells in a row, and how many rows have it.
fn usual_width(rows: &[Row<'_>]) -> Option<(usize, usize)> {
    let filled = || rows.iter().filter(|row| row.filled() > 0);
    let mut widths: Vec<usize> = filled().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    // Notes above a table may outnumber its rows, but then the last row still shows its width.
    let last = filled().next_back()?.cells.len();
    let runs = widths.chunk_by(|a, b| a == b).map(|run| (run[0], run.len()));
    runs.filter(|&(width, count)| width > 1 || last == 1 || count == widths.len())
        .max_by_key(|&(width, count)| (count, width))
}

fn separator_of(text: &str) -> u8 {
    let fit = |separator: u8| {
        let rows = sample(text, separator, ROWS_FOR_SEPARATOR);
        let (width, count) = usual_width(&rows).filter(|&(width, _)| width > 1)?;
        // The wrong separator cuts through quoted cells and leaves their quotes showing.
        let clean = |row: &&Row<'_>| !row.cells.iter().any(|cell| cell.contains('"'));
        let clean_rows = rows.iter().filter(|row| row.cells.len() == width).filter(clean).count();
        Some((count, clean_rows, separator, rows.len()))
    };
    let best = SEPARATORS.into_iter().rev().filter_map(fit).max_by_key(|fit| (fit.0, fit.1));
    let numbers_in_columns = || {
        let last = sample(text, b' ', ROWS_FOR_SEPARATOR).pop();
        last.is_some_and(|row| row.cells.iter().any(|cell| cell.parse::<f64>().is_ok()))
    };
    match (best, fit(b' ')) {
        (Some((count, _, separator, _)), Some(spaced)) if 2 * count > spaced.0 => separator,
        (_, Some((count, .., rows))) if 4 * count > 3 * rows && numbers_in_columns() => b' ',
        (best, _) => best.map_or(b',', |(_, _, separator, _)| separator),
    }
}
