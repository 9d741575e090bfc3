//! fastText's format: a text on each line, among whose words `__label__x` is its label.

use super::{Declared, Expected, Schema, TableSource, names};
use crate::error::{invalid, listed};
use crate::text::{Block, Blocks, as_text, numbered_lines};
use crate::{Column, Frame, Result};

const PREFIX: &str = "__label__";
const NAMES: [&str; 2] = ["text", PREFIX];

/// Whether the first line has a label; or else is no header, and the model was trained on such lines.
pub(crate) fn is_fasttext(head: &[u8], expected: Option<&Expected<'_>>) -> bool {
    let first = head.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let first = String::from_utf8_lossy(first);
    let is_label = |word: &str| {
        word.len() > PREFIX.len() && word.starts_with(PREFIX) && !word.contains([',', ';'])
    };
    let is_name = |cell: &str| names::key(cell.trim_matches('"')) == NAMES[0];
    first.split_whitespace().any(is_label)
        || (expected.is_some_and(|expected| expected.names == NAMES)
            && !first.split([',', ';', '\t', '|']).any(is_name))
}

impl<'a> TableSource<'a> {
    pub(crate) fn from_fasttext(blocks: Blocks<'a>) -> Self {
        let declared = vec![Declared::Text, Declared::Category];
        Self::from_lines(
            Schema { declared, ..Schema::new(NAMES.map(String::from).into()) },
            blocks,
            parse,
        )
    }
}

fn parse(block: &Block, wanted: &[bool]) -> Result<Frame> {
    let (mut texts, mut labels, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for (line, text) in numbered_lines(as_text(&block.bytes, block.first_line)?, block.first_line) {
        let (mut own, mut pieces, mut start) = (Vec::new(), Vec::new(), 0);
        for at in memchr::memmem::find_iter(text.as_bytes(), PREFIX) {
            if at >= start && text[..at].chars().next_back().is_none_or(char::is_whitespace) {
                let end = text[at..].find(char::is_whitespace).map_or(text.len(), |end| at + end);
                pieces.push(text[start..at].trim());
                own.push(&text[at + PREFIX.len()..end]);
                start = end;
            }
        }
        pieces.push(text[start..].trim());
        pieces.retain(|piece| !piece.is_empty());
        own.dedup();
        if own.len() > 1 && wanted[1] {
            let found = listed(&own);
            return Err(invalid!(
                "this line has several labels ({found}), but a row can have only one"
            )
            .at(line));
        }
        texts.push(Some(pieces.join(" ")));
        labels.push(own.first().copied().filter(|label| !label.is_empty()));
        lines.push(line);
    }
    let columns = [texts.into_iter().collect(), labels.into_iter().collect()];
    Ok(Frame::piece(columns.map(Column::Strings).into(), lines))
}
