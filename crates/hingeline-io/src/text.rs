//! Cuts text into blocks of whole lines, which threads can parse apart.

use std::io::{self, ErrorKind, Read};

use memchr::{memchr, memchr_iter, memrchr};

use crate::error::invalid;
use crate::source::Stream;
use crate::{Error, Result, limits};

/// Small enough that a block and what it parses to stay in a core's cache.
const BLOCK_BYTES: usize = 1 << 18;
/// The head grows to hold this many lines, so that a very wide table shows its shape.
const HEAD_LINES: usize = 30;
const HEAD_BYTES: usize = 1 << 25;

/// Whole lines, the last ending in a line feed.
#[derive(Default)]
pub(crate) struct Block {
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

/// A text, ready to be read block by block.
pub(crate) struct Blocks<'a> {
    stream: Stream<'a>,
    /// Read, but not yet handed out.
    pending: Vec<u8>,
    line: u64,
    ended: bool,
    /// Lines end in a carriage return alone, as old Mac programs write them.
    returns_only: bool,
    /// With a table's separator, a line feed inside a quoted cell does not end a block.
    pub separator: Option<u8>,
    /// The length of the text, if it is known.
    pub size: Option<u64>,
}

impl<'a> Blocks<'a> {
    pub fn new(stream: Stream<'a>, size: Option<u64>) -> Result<Self> {
        let (pending, separator) = (Vec::new(), None);
        let mut blocks =
            Self { stream, pending, line: 1, ended: false, returns_only: false, separator, size };
        let mut head = Vec::new();
        let first = blocks.stream.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut head);
        blocks.ended = first.map_err(read_error)? < BLOCK_BYTES;
        while !blocks.ended
            && head.len() < HEAD_BYTES
            && memchr_iter(b'\n', &head).nth(HEAD_LINES).is_none()
        {
            let filled = head.len();
            blocks.read_more(&mut head, filled)?;
        }
        blocks.returns_only = memchr_iter(b'\r', &head).count() > 2 * count_lines(&head) as usize;
        blocks.mend_line_ends(&mut head);
        blocks.pending = head;
        Ok(blocks)
    }

    /// The first whole lines, without consuming them.
    pub fn head(&self) -> &[u8] {
        match memrchr(b'\n', &self.pending) {
            Some(last) if !self.ended => &self.pending[..=last],
            _ => &self.pending,
        }
    }

    /// Drops the first bytes of the head.
    pub fn skip(&mut self, bytes: usize) {
        self.line += count_lines(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    /// Whether the head is the whole text.
    pub fn is_short(&self) -> bool {
        self.ended
    }

    /// Makes the latest `block` unread again, from `line` on.
    pub fn put_back(&mut self, block: &Block, line: u64) {
        let read = memchr_iter(b'\n', &block.bytes).take((line - block.first_line) as usize).last();
        self.pending.splice(..0, block.bytes[read.map_or(0, |last| last + 1)..].iter().copied());
        self.line = line;
    }

    /// Fills `block`, or returns false at the end of the text.
    pub fn next(&mut self, block: &mut Block) -> Result<bool> {
        let bytes = &mut block.bytes;
        // The old content is overwritten, not cleared, which would cost a pass to zero it again.
        let mut filled = self.pending.len();
        bytes.resize(bytes.len().max(filled), 0);
        bytes[..filled].copy_from_slice(&self.pending);
        self.pending.clear();
        loop {
            self.read_more(bytes, filled)?;
            if self.ended && bytes.last().is_some_and(|&last| last != b'\n') {
                bytes.push(b'\n');
            }
            filled = bytes.len();
            if let Some(end) = self.last_row_end(bytes) {
                self.pending.extend(&bytes[end..]);
                bytes.truncate(end);
                break;
            } else if self.ended && bytes.is_empty() {
                return Ok(false);
            } else if self.ended {
                return Err(invalid!("a quote opens a cell here and never closes").at(self.line));
            } else if filled >= limits::LINE_BYTES {
                let limit = limits::LINE_BYTES >> 20;
                return Err(invalid!(
                    "this row is past the limit of {limit} MiB, or a quote in it never closes"
                )
                .at(self.line));
            }
        }
        block.first_line = self.line;
        self.line += count_lines(bytes);
        Ok(true)
    }

    /// Keeps the first `filled` bytes and adds at least as many, if the text has them.
    fn read_more(&mut self, bytes: &mut Vec<u8>, filled: usize) -> Result<()> {
        let mut end = filled;
        if !self.ended {
            let wanted = (2 * filled).clamp(BLOCK_BYTES, limits::LINE_BYTES).max(filled + 1);
            bytes.try_reserve(wanted.saturating_sub(bytes.len())).map_err(io::Error::from)?;
            bytes.resize(wanted, 0);
        }
        while !self.ended && end < bytes.len() {
            match self.stream.read(&mut bytes[end..]) {
                Ok(0) => self.ended = true,
                Ok(count) => end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(read_error(error)),
            }
        }
        bytes.truncate(end);
        self.mend_line_ends(&mut bytes[filled..]);
        Ok(())
    }

    fn mend_line_ends(&self, bytes: &mut [u8]) {
        if self.returns_only {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }

    /// The position after the last line feed that is not inside a quoted cell.
    fn last_row_end(&self, bytes: &[u8]) -> Option<usize> {
        let (mut end, mut at) = (None, 0);
        loop {
            let opening = self.separator.and_then(|separator| opening_quote(bytes, at, separator));
            let outside = &bytes[at..opening.unwrap_or(bytes.len())];
            end = memrchr(b'\n', outside).map(|last| at + last + 1).or(end);
            match opening.and_then(|opening| closing_quote(bytes, opening)) {
                Some(closing) => at = closing + 1,
                None => return end,
            }
        }
    }
}

fn read_error(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => {
            invalid!("the compressed data end early: the file was cut short")
        }
        _ => error.into(),
    }
}

/// The first quote from `from` on that starts a cell, perhaps after spaces.
pub(crate) fn opening_quote(bytes: &[u8], from: usize, separator: u8) -> Option<usize> {
    memchr_iter(b'"', &bytes[from..]).map(|at| from + at).find(|&quote| {
        let before = bytes[..quote].iter().rfind(|&&byte| byte != b' ' || byte == separator);
        before.is_none_or(|&byte| byte == separator || byte == b'\n' || byte == b'\r')
    })
}

/// The quote that closes the cell opened at `opening`. Two in a row stand for one in the text.
pub(crate) fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// The lines that are not blank, trimmed, each after its number.
pub(crate) fn numbered_lines(text: &str, first_line: u64) -> impl Iterator<Item = (u64, &str)> {
    (first_line..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// Checks that `bytes`, which start on `first_line`, are text.
pub(crate) fn as_text(bytes: &[u8], first_line: u64) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        invalid!("this is not UTF-8 text; name its encoding, as in --encoding latin1")
            .at(first_line + count_lines(&bytes[..error.valid_up_to()]))
    })
}
