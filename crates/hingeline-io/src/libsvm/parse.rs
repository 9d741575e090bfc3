//! One block of LIBSVM text: `label [qid:n] index:value ... [# comment]`.
//!
//! The first line may instead count the rows, the features and perhaps the labels.

use hingeline::limits::{FEATURES, MAGNITUDE};

use crate::error::{invalid, quoted};
use crate::rows::Rows;
use crate::text::{Block, as_text};
use crate::{Cells, Result};

/// Which indices are kept, and which of them is feature 0.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub base: u32,
    pub features: usize,
}

impl Window {
    /// Every index, as it is written.
    pub const ALL: Self = Self { base: 0, features: FEATURES + 1 };
}

/// What one block holds.
#[derive(Default)]
pub(crate) struct Parsed {
    pub rows: Rows,
    /// Empty for a row with no label.
    pub labels: Cells,
    pub lines: Vec<u64>,
    pub query_ids: Vec<i64>,
    /// One more than the highest feature kept.
    pub width: usize,
    /// The first line with index 0.
    pub zero_line: Option<u64>,
    /// How many entries were outside the window.
    pub outside: u64,
    /// The length of the text.
    pub bytes: usize,
    /// The numbers of rows and of features, if the file opens with them.
    pub counts: Option<(u64, u64)>,
    /// Set by the caller: whether to keep values that no fit could take, such as `nan`.
    pub keeps_any_value: bool,
}

impl Parsed {
    pub fn parse(&mut self, block: &Block, window: Window) -> Result<()> {
        let mut rows = std::mem::take(&mut self.rows);
        rows.clear();
        let (bytes, keeps_any_value) = (block.bytes.len(), self.keeps_any_value);
        *self = Self { rows, bytes, keeps_any_value, ..Self::default() };
        let (mut rest, mut first_line) = (block.bytes.as_slice(), block.first_line);
        if first_line == 1 {
            self.counts = counts(rest);
        }
        if self.counts.is_some() {
            (rest, first_line) = (next_line(rest), 2);
        }
        for line in first_line.. {
            if rest.is_empty() {
                break;
            }
            rest = self.parse_line(rest, line, window).map_err(|error| error.at(line))?;
        }
        Ok(())
    }

    /// Parses the first line of `text` and returns the other lines.
    fn parse_line<'a>(&mut self, text: &'a [u8], line: u64, window: Window) -> Result<&'a [u8]> {
        let mut rest = skip_blanks(text);
        if matches!(rest, [] | [b'\n' | b'#', ..]) {
            return Ok(next_line(rest));
        }
        let label = Some(token(rest)).filter(|label| !label.contains(&b':')).unwrap_or_default();
        if label.contains(&b',') {
            return Err(invalid!("{} is not one label; a row has one class", quoted(label)));
        }
        self.labels.push(as_text(label, line)?);
        self.lines.push(line);
        rest = skip_blanks(&rest[label.len()..]);
        if let Some(id) = token(rest).strip_prefix(b"qid:") {
            let number = str::from_utf8(id).ok().and_then(|id| id.parse().ok());
            self.query_ids.push(number.ok_or_else(|| invalid!("{} is no query id", quoted(id)))?);
            rest = skip_blanks(&rest["qid:".len() + id.len()..]);
        }

        let start = self.rows.indices.len();
        while !matches!(rest, [] | [b'\n' | b'#', ..]) {
            rest = match entry(rest) {
                Some((index, value, after)) => {
                    self.rows.push(index, value);
                    after
                }
                None => self.unusual_entry(rest, window)?,
            };
        }
        self.finish_row(start, line, window)?;
        Ok(next_line(rest))
    }

    /// Takes an entry that [`entry`] does not, as C's `strtol` and `strtod` would, or says why it
    /// is none. Returns the text after it.
    #[cold]
    fn unusual_entry<'a>(&mut self, text: &'a [u8], window: Window) -> Result<&'a [u8]> {
        let Some(colon) = token(text).iter().position(|&byte| byte == b':') else {
            return Err(invalid!("{} is not of the form index:value", quoted(token(text))));
        };
        let after_colon = skip_blanks(&text[colon + 1..]);
        let (value, rest) = after_colon.split_at(token(after_colon).len());
        let shown = || quoted(&text[..text.len() - rest.len()]);
        let digits = text[..colon].strip_prefix(b"+").unwrap_or(&text[..colon]);
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(invalid!("the index in {} is not a whole number from 0 up", shown()));
        }
        let value: f64 = fast_float2::parse(value)
            .map_err(|_| invalid!("the value in {} is not a number", shown()))?;
        if !(value.abs() <= MAGNITUDE || self.keeps_any_value) {
            let reason = format_args!("must be finite, and at most {MAGNITUDE:e} in size");
            return Err(invalid!("the value in {} {reason}", shown()));
        }
        let index = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u32>().ok());
        match index.filter(|&index| index as usize <= FEATURES) {
            Some(index) => self.rows.push(index, value),
            None if window.features < Window::ALL.features => self.outside += 1,
            None => {
                let reason = format_args!("is past the limit of {FEATURES} features");
                return Err(invalid!("the index in {} {reason}", shown()));
            }
        }
        Ok(skip_blanks(rest))
    }

    /// Sorts the row that begins at `start`, and moves it into the window.
    fn finish_row(&mut self, start: usize, line: u64, window: Window) -> Result<()> {
        let Rows { values, indices, .. } = &mut self.rows;
        let row = &indices[start..];
        if !row.iter().zip(row.iter().skip(1)).fold(true, |sorted, (a, b)| sorted & (a < b)) {
            let mut entries: Vec<_> = indices.drain(start..).zip(values.drain(start..)).collect();
            entries.sort_by_key(|entry| entry.0);
            if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(invalid!("index {} appears twice", pair[0].0));
            }
            indices.extend(entries.iter().map(|entry| entry.0));
            values.extend(entries.iter().map(|entry| entry.1));
        }
        let stored = indices.len();
        if indices.get(start) == Some(&0) {
            self.zero_line.get_or_insert(line);
            if window.base > 0 {
                indices.remove(start);
                values.remove(start);
            }
        }
        indices[start..].iter_mut().for_each(|index| *index -= window.base);
        let inside = indices[start..].partition_point(|&index| (index as usize) < window.features);
        indices.truncate(start + inside);
        values.truncate(start + inside);
        self.outside += (stored - indices.len()) as u64;
        self.width = self.width.max(indices[start..].last().map_or(0, |&last| last as usize + 1));
        self.rows.end_row();
        Ok(())
    }
}

/// Parses `index:value` and the blanks after it.
#[inline(always)]
fn entry(text: &[u8]) -> Option<(u32, f64, &[u8])> {
    let (index, text) = index(text)?;
    let (value, text) = match text {
        // Counts and indicators fill many files.
        [digit @ b'0'..=b'9', b' ', ..] => (f64::from(digit - b'0'), &text[1..]),
        _ => {
            let (value, length) = fast_float2::parse_partial::<f64, _>(text).ok()?;
            (Some(value).filter(|value| value.abs() <= MAGNITUDE)?, &text[length..])
        }
    };
    match text {
        [b' ', b'0'..=b'9', ..] => Some((index, value, &text[1..])),
        [] | [b' ' | b'\t' | b'\r' | b'\n' | b'#', ..] => Some((index, value, skip_blanks(text))),
        _ => None,
    }
}

/// Parses `index:`. Up to seven digits take no branch on their number, which is hard to predict.
#[inline(always)]
fn index(text: &[u8]) -> Option<(u32, &[u8])> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    if let Some(&word) = text.first_chunk() {
        let digits = u64::from_le_bytes(word) ^ (EACH * u64::from(b'0'));
        let above_nine = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
        let count = above_nine.trailing_zeros() as usize / 8;
        if (1..8).contains(&count) && text[count] == b':' {
            let digits = digits << (64 - 8 * count);
            let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
            return Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, &text[count + 1..]));
        }
    }
    let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    let index = str::from_utf8(digits).ok()?.parse().ok()?;
    (index as usize <= FEATURES).then_some((index, rest.strip_prefix(b":")?))
}

/// The numbers of rows and of features, if the first line is two or three whole numbers.
fn counts(text: &[u8]) -> Option<(u64, u64)> {
    let line = str::from_utf8(&text[..text.len() - next_line(text).len()]).ok()?;
    let numbers = line.split_ascii_whitespace().take(4).map(|word| word.parse().ok());
    match numbers.collect::<Option<Vec<u64>>>()?[..] {
        [rows, features] | [rows, features, _] if rows > 0 => Some((rows, features)),
        _ => None,
    }
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_blank(byte)).count()..]
}

fn token(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|&&byte| !is_blank(byte) && byte != b'\n').count()]
}

fn next_line(text: &[u8]) -> &[u8] {
    memchr::memchr(b'\n', text).map_or(&[], |end| &text[end + 1..])
}
