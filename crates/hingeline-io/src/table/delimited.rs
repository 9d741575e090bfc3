//! Rows of separated text.
//!
//! Quoting follows RFC 4180, except that spaces may stand around any cell, quoted or not.
//! Apostrophes quote a cell too, if they stand at both its ends on one line.

use std::borrow::Cow;

use crate::error::invalid;
use crate::text::{Block, as_text, closing_quote, count_lines};
use crate::{Cells, Column, Frame, Result, limits};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Whether apostrophes may quote a cell.
    pub apostrophes: bool,
    /// Whether the text was decoded from an encoding that the user named.
    pub transcoded: bool,
}

/// Goes through a text row by row.
#[derive(Clone, Copy)]
pub(crate) struct Splitter<'a> {
    text: &'a str,
    separator: u8,
    apostrophes: bool,
    /// The next byte to read.
    pub at: usize,
    /// The line that it is on.
    pub line: u64,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str, separator: u8, apostrophes: bool, line: u64) -> Self {
        Self { text, separator, apostrophes, at: 0, line }
    }

    /// Fills `cells` with the next row that is not blank, and returns its first line.
    pub fn next_row(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<Option<u64>> {
        let bytes = self.text.as_bytes();
        cells.clear();
        loop {
            self.skip_spaces();
            match bytes.get(self.at) {
                None => return Ok(None),
                Some(b'\n') => self.line += 1,
                Some(b'\r') => {}
                Some(_) => break,
            }
            self.at += 1;
        }
        let line = self.line;
        loop {
            cells.push(match bytes.get(self.at) {
                Some(b'"') => self.quoted()?,
                Some(b'\'') if self.apostrophes => self.in_apostrophes(),
                _ => self.bare(),
            });
            if bytes.get(self.at) != Some(&self.separator) {
                return Ok(Some(line));
            }
            if cells.len() >= limits::COLUMNS {
                return Err(
                    invalid!("a table may have {} columns at most", limits::COLUMNS).at(line)
                );
            }
            self.at += 1;
            self.skip_spaces();
            if self.separator == b' ' && matches!(bytes.get(self.at), None | Some(b'\n' | b'\r')) {
                return Ok(Some(line));
            }
        }
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while self.text.as_bytes().get(self.at) == Some(&b' ') {
            self.at += 1;
        }
    }

    #[inline]
    fn bare(&mut self) -> Cow<'a, str> {
        let rest = &self.text[self.at..];
        let ends = |byte: u8| byte == self.separator || byte == b'\n' || byte == b'\r';
        let cell = &rest[..rest.bytes().position(ends).unwrap_or(rest.len())];
        self.at += cell.len();
        let tidy = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        let is_trimmed = tidy(cell.as_bytes().first()) && tidy(cell.as_bytes().last());
        Cow::Borrowed(if is_trimmed { cell } else { trim(cell) })
    }

    /// A cell that opens with an apostrophe. If the next lone one does not end it, it is a word's.
    #[cold]
    fn in_apostrophes(&mut self) -> Cow<'a, str> {
        let rest = &self.text.as_bytes()[self.at + 1..];
        let mut marks = memchr::memchr3_iter(b'\'', b'\n', b'\r', rest);
        let closing = loop {
            match marks.next().filter(|&at| rest[at] == b'\'') {
                Some(at) if rest.get(at + 1) == Some(&b'\'') => _ = marks.next(),
                Some(at) => break at,
                None => return self.bare(),
            }
        };
        let mut after = Self { at: self.at + closing + 2, ..*self };
        if !after.bare().is_empty() {
            return self.bare();
        }
        let inside = trim(&self.text[self.at + 1..][..closing]);
        *self = after;
        if inside.contains('\'') { inside.replace("''", "'").into() } else { inside.into() }
    }

    fn quoted(&mut self) -> Result<Cow<'a, str>> {
        let Some(closing) = closing_quote(self.text.as_bytes(), self.at) else {
            return Err(invalid!("a quote opens a cell here and never closes").at(self.line));
        };
        let (inside, line) = (&self.text[self.at + 1..closing], self.line);
        self.line += count_lines(inside.as_bytes());
        self.at = closing + 1;
        let after = self.bare();
        if !after.is_empty() && self.line > line {
            // Two stray quotes would otherwise swallow every row between them.
            return Err(invalid!("a quote opens a cell here and closes inside another").at(line));
        }
        Ok(match inside.contains('"') || !after.is_empty() {
            true => Cow::Owned(trim(&format!("{} {after}", inside.replace("\"\"", "\""))).into()),
            false => Cow::Borrowed(trim(inside)),
        })
    }
}

fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
}

/// Splits a block into the columns that are `wanted`.
pub(super) fn parse(block: &Block, dialect: Dialect, wanted: &[bool]) -> Result<Frame> {
    let text = as_text(&block.bytes, block.first_line)?;
    if let Some(at) = dialect.transcoded.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
        let line = block.first_line + count_lines(&block.bytes[..at]);
        return Err(invalid!("this is not text in the encoding given").at(line));
    }
    let mut splitter =
        Splitter::new(text, dialect.separator, dialect.apostrophes, block.first_line);
    // A row has a separator for each column, which bounds the room that blank lines could claim.
    let rows = (count_lines(&block.bytes) as usize).min(text.len() / wanted.len());
    let room = |&wanted: &bool| Cells::with_capacity(if wanted { rows } else { 0 });
    let mut columns: Vec<Cells> = wanted.iter().map(room).collect();
    let (mut cells, mut places) = (Vec::new(), Vec::new());
    loop {
        let start = splitter;
        let Some(line) = splitter.next_row(&mut cells)? else { break };
        if cells.len() < wanted.len() {
            // As in `'90s,rockin'`, where the apostrophes are no quotes.
            Splitter { apostrophes: false, ..start }.next_row(&mut cells)?;
        }
        if cells.len() != wanted.len() {
            if cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            let (found, width) = (cells.len(), wanted.len());
            return Err(
                invalid!("this row has {found} cell(s), but the table has {width}").at(line)
            );
        }
        for ((column, cell), _) in columns.iter_mut().zip(&cells).zip(wanted).filter(|c| *c.1) {
            column.push(cell);
        }
        places.push(line);
    }
    columns.iter_mut().for_each(Cells::shrink_to_fit);
    Ok(Frame::piece(columns.into_iter().map(Column::Text).collect(), places))
}
