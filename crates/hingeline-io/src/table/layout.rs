//! Works out a text table's separator, header and spelling from its first rows.

use std::borrow::Cow;

use super::delimited::{self, Dialect, Splitter};
use super::header::{self, Start};
use super::{Expected, Schema, TableSource, separator, spelling};
use crate::error::invalid;
use crate::text::{Blocks, as_text};
use crate::{ReadOptions, Result};

const ROWS_FOR_HEADER: usize = 1000;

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

impl<'a> TableSource<'a> {
    /// Separated text, of which this reads what stands above the data.
    pub(crate) fn from_text(
        mut blocks: Blocks<'a>,
        options: &ReadOptions,
        expected: Option<&Expected<'_>>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let text = as_text(blocks.head(), 1)?;
        let separator = options.separator.unwrap_or_else(|| separator::find(text, expected));
        let apostrophes = !expected.is_some_and(|expected| expected.format_1);
        let mut rows = sample(text, separator, apostrophes, ROWS_FOR_HEADER);
        rows.retain(|row| row.filled() > 0 || row.cells.len() > 1);
        let Some((width, _)) = usual_width(&rows) else {
            Splitter::new(text, separator, apostrophes, 1).next_row(&mut Vec::new())?;
            return Err(invalid!("there are no rows of data"));
        };
        let Start { titles, header } = header::find(&rows, width, options.header, expected)?;
        if let Some(title) = rows[..titles].iter().find(|row| row.filled() > 0) {
            notes
                .push(format!("skipped {titles} row(s) above the table, from line {}", title.line));
        }
        let above = titles + usize::from(header.is_some());

        let skipped = rows[..above].last().map_or(0, |row| row.end);
        let mut schema = match header {
            Some(names) => Schema::new(names),
            None => Schema::headless(width),
        };
        let width = schema.names.len();
        schema.spellings = Some(spelling::of_columns(&rows[above..], width, separator, options)?);
        blocks.skip(skipped);
        blocks.separator = Some(separator);
        let dialect = Dialect { separator, apostrophes, transcoded: options.encoding.is_some() };
        Ok(Self::from_lines(schema, blocks, move |block, wanted| {
            delimited::parse(block, dialect, wanted)
        }))
    }
}

/// Up to `count` rows. A quote that the head cuts short ends them.
pub(super) fn sample(text: &str, separator: u8, apostrophes: bool, count: usize) -> Vec<Row<'_>> {
    let mut splitter = Splitter::new(text, separator, apostrophes, 1);
    let rows = std::iter::from_fn(|| {
        let mut cells = Vec::new();
        let line = splitter.next_row(&mut cells).ok()??;
        Some(Row { cells, line, end: splitter.at })
    });
    rows.take(count).collect()
}

/// The commonest number of cells in a row, and how many rows have it.
pub(super) fn usual_width(rows: &[Row<'_>]) -> Option<(usize, usize)> {
    let filled = || rows.iter().filter(|row| row.filled() > 0);
    let mut widths: Vec<usize> = filled().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    // Notes above a table may outnumber its rows, but then the last row still shows its width.
    let last = filled().next_back()?.cells.len();
    let runs = widths.chunk_by(|a, b| a == b).map(|run| (run[0], run.len()));
    runs.filter(|&(width, count)| width > 1 || last == 1 || count == widths.len())
        .max_by_key(|&(width, count)| (count, width))
}
