//! Tells free text from categories, names and ids.

use foldhash::HashSet;

use super::whole::Whole;
use crate::column::Cell;
use crate::terms::letters_run_together;

/// How many cells are looked at, and how much of each.
const SAMPLE: usize = 1000;
const SAMPLE_BYTES: usize = 200;

/// What the cells of a column are like.
struct Likeness {
    /// The mean number of words in a cell.
    words: f64,
    /// The share of the words that start with a capital.
    capitalised: f64,
    /// The share of the characters that are digits.
    digits: f64,
    cells: usize,
    distinct: usize,
}

impl Whole<'_> {
    /// Whether the column is best read as text. The only column of features need show less.
    pub fn is_prose(self, is_alone: bool) -> bool {
        let Likeness { words, capitalised, digits, cells, distinct } = self.likeness();
        let mostly_differ = 2 * distinct > cells;
        let are_many = mostly_differ && distinct > 12;
        // People, places and firms. A headline in title case is longer.
        let are_names = capitalised > 0.85 && words < 5.0;
        match words {
            8.0.. => true,
            _ if is_alone => words >= 2.0 || (are_many && digits < 0.15),
            3.0.. => !are_names && (mostly_differ || distinct > 100),
            2.0.. => !are_names && are_many,
            _ => false,
        }
    }

    fn likeness(self) -> Likeness {
        let texts_at = |stride: usize| -> Vec<&str> {
            let text = |cell| match cell {
                Cell::Text(text) | Cell::String(text) if !text.is_empty() => Some(text),
                _ => None,
            };
            self.every(stride).filter(|cell| !cell.is_missing()).filter_map(text).collect()
        };
        // Rows are passed over unread, unless most of them have no text.
        let rows: usize = self.frames.iter().map(crate::Frame::rows).sum();
        let some = Some(texts_at(rows / (4 * SAMPLE) + 1)).filter(|some| some.len() >= SAMPLE);
        let texts = some.unwrap_or_else(|| texts_at(1));
        let sample: Vec<&str> =
            texts.iter().copied().step_by(texts.len().div_ceil(SAMPLE).max(1)).collect();
        let (mut words, mut capitalised, mut digits, mut characters) = (0.0, 0.0, 0, 0);
        for text in sample.iter().map(|text| &text[..text.floor_char_boundary(SAMPLE_BYTES)]) {
            for piece in text.split_whitespace() {
                let own_digits = piece.bytes().filter(u8::is_ascii_digit).count();
                (digits, characters) = (digits + own_digits, characters + piece.chars().count());
                let unspaced = piece.chars().filter(|&letter| letters_run_together(letter)).count();
                match piece.chars().find(|character| character.is_alphabetic()) {
                    // A word of Chinese has about two characters.
                    _ if unspaced > 0 => words += unspaced as f64 / 2.0,
                    Some(first) if own_digits == 0 => {
                        words += 1.0;
                        capitalised += f64::from(first.is_uppercase());
                    }
                    _ => {}
                }
            }
        }
        Likeness {
            words: words / sample.len().max(1) as f64,
            capitalised: capitalised / words,
            digits: digits as f64 / characters as f64,
            cells: sample.len(),
            distinct: sample.iter().collect::<HashSet<_>>().len(),
        }
    }
}
