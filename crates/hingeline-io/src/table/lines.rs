//! Plain lines of text to predict, each of which is one row.

use super::layout::sample;
use super::{Schema, TableSource, names};
use crate::text::{Block, Blocks, as_text, numbered_lines};
use crate::{Column, Frame, Result};

const LINES: usize = 100;

/// Whether the first lines are sentences, and not a table that has the model's `column`.
pub(crate) fn are_sentences(head: &[u8], column: &str) -> Result<bool> {
    let (text, column) = (as_text(head, 1)?, names::key(column));
    let lines: Vec<&str> = numbered_lines(text, 1).map(|(_, line)| line).take(LINES).collect();
    let names_it = |line: &&str| {
        line.split([',', ';', '|', '\t']).any(|cell| names::key(cell.trim_matches('"')) == column)
    };
    let separates = |separator: u8| {
        // A sentence has a space after its comma.
        let is_tight = |line: &&str| {
            line.as_bytes().array_windows().any(|&[mark, next]| mark == separator && next != b' ')
        };
        let rows = sample(text, separator, true, LINES);
        let mut widths = rows.iter().filter(|row| row.filled() > 0).map(|row| row.cells.len());
        let is_even =
            widths.next().is_some_and(|first| first > 1 && widths.all(|one| one == first));
        let tight = lines.iter().copied().filter(is_tight).count();
        is_even && (separator == b'\t' || (tight > 1 && 2 * tight > lines.len()))
    };
    // A header may stand below a title or two.
    Ok(!lines.iter().take(10).any(names_it) && !b",;|\t".iter().copied().any(separates))
}

impl<'a> TableSource<'a> {
    pub(crate) fn from_sentences(blocks: Blocks<'a>, column: &str) -> Self {
        Self::from_lines(Schema::new(vec![column.to_owned()]), blocks, |block: &Block, _| {
            let lines = numbered_lines(as_text(&block.bytes, block.first_line)?, block.first_line);
            let (places, texts): (_, Vec<_>) = lines.unzip();
            Ok(Frame::piece(vec![Column::Strings(texts.into_iter().map(Some).collect())], places))
        })
    }
}
