//! Splits a document into words, and a word into character n-grams.

use std::ops::{Range, RangeInclusive};

use super::characters::{Role, fold};
use super::lexicon::{KEY_BYTES, Key};

/// The word that stands for a space in a script without spaces, where it parts phrases.
const PAUSE: &str = "<space>";
/// What an n-gram has at a side where the word goes on.
const MORE: char = '*';
/// How many words are looked up together.
const BATCH: usize = 512;

/// Splits one document after another, and holds a batch of its words.
#[derive(Default)]
pub(super) struct Splitter {
    folded: String,
    pub keys: Vec<Key>,
    spans: Vec<Range<usize>>,
}

impl Splitter {
    /// Visits a document's words in batches. A word is a run of letters and digits, a symbol, or one
    /// letter of a script without spaces.
    pub fn split(&mut self, document: &str, mut visit: impl FnMut(&Self)) {
        fold(document, &mut self.folded);
        let end = self.folded.trim_end().len();
        self.folded.truncate(end);
        // With these after it, a key can be read whole from any place, and a pause has a spelling.
        self.folded.extend(["                ", PAUSE]);
        let mut at = 0;
        while at < end {
            at = self.fill(at, end);
            visit(self);
        }
    }

    /// The spelling of a word in the batch.
    pub fn word(&self, place: usize) -> &str {
        &self.folded[self.spans[place].clone()]
    }

    /// Takes a batch of words from `at` on, and says where it stopped.
    fn fill(&mut self, mut at: usize, end: usize) -> usize {
        let Self { folded, keys, spans } = self;
        keys.clear();
        spans.clear();
        while at < end && keys.len() < BATCH {
            let rest = &folded.as_bytes()[at..];
            let head = u128::from_le_bytes(*rest.first_chunk().unwrap_or(&[0; KEY_BYTES]));
            if let Some(letter) = unspaced_before_another(head) {
                keys.push(letter);
                spans.push(at..at + 3);
                at += 3;
                continue;
            }
            let letters = leading_ascii_letters(head);
            let (mut role, mut length, mut next) = (Role::Letter, letters.max(1), Role::Symbol);
            // ASCII settles most words, with no loop over their bytes.
            if letters == KEY_BYTES || !rest[0].is_ascii_graphic() || !rest[length].is_ascii() {
                (role, length, next) = first_word(&folded[at..]);
            }
            if role != Role::Space {
                keys.push(Key::with_head(&rest[..length], head));
                spans.push(at..at + length);
            }
            at += length;
            if role == Role::Unspaced && next == Role::Space && at < end {
                keys.push(Key::of(PAUSE));
                spans.push(folded.len() - PAUSE.len()..folded.len());
            }
            at += usize::from(rest[length] == b' ');
        }
        at
    }
}

/// The key of the first character, if it and the next are letters of an unspaced script in three bytes.
/// That settles most of a Chinese text.
#[inline]
fn unspaced_before_another(head: u128) -> Option<Key> {
    let is_unspaced = |bytes: u32| {
        let code = (bytes & 0xf) << 12 | (bytes >> 2 & 0xfc0) | (bytes >> 16 & 0x3f);
        bytes & 0xf0 == 0xe0
            && char::from_u32(code).is_some_and(|letter| Role::of(letter) == Role::Unspaced)
    };
    (is_unspaced(head as u32) && is_unspaced((head >> 24) as u32))
        .then(|| Key::with_head(&head.to_le_bytes()[..3], head))
}

/// How many of the low bytes are digits or small ASCII letters.
#[inline]
fn leading_ascii_letters(bytes: u128) -> usize {
    const ONES: u128 = u128::MAX / 0xff;
    const TOPS: u128 = 0x80 * ONES;
    // A byte's top bit says whether the rest of it has reached the bound.
    let reaches = |bound: u8| (bytes & !TOPS) + u128::from(0x80 - bound) * ONES;
    let within = |low: u8, high: u8| reaches(low) & !reaches(high + 1);
    let letters = (within(b'a', b'z') | within(b'0', b'9')) & !bytes;
    (!letters & TOPS).trailing_zeros() as usize / 8
}

/// The role of the first character, the length in bytes of the word that it starts, and the role of
/// what follows.
#[inline]
fn first_word(text: &str) -> (Role, usize, Role) {
    let mut rest = text.chars();
    let role = rest.next().map_or(Role::Space, Role::of);
    let runs_on = matches!(role, Role::Letter | Role::Katakana);
    loop {
        let length = text.len() - rest.as_str().len();
        match rest.next().map_or(Role::Space, Role::of) {
            Role::Mark if role != Role::Space => {}
            next if runs_on && next == role => {}
            next => return (role, length, next),
        }
    }
}

/// Whether a word is a letter of a script without spaces.
pub(super) fn is_unspaced(word: &str) -> bool {
    word.starts_with(|first| Role::of(first) == Role::Unspaced)
}

/// Visits a word's n-grams, spelt as `ca*`, `*ar*` and `*rd`. Each end of the word counts as a
/// character. The whole word is not among them.
pub(super) fn for_each_gram(
    word: &str,
    lengths: &RangeInclusive<usize>,
    gram: &mut String,
    mut visit: impl FnMut(&str),
) {
    if word == PAUSE || word.chars().nth(1).is_none() {
        return;
    }
    for (start, _) in word.char_indices() {
        let ends = word[start..].char_indices().map(|(at, last)| start + at + last.len_utf8());
        for (letters, end) in (1..=*lengths.end()).zip(ends) {
            let sides = |is_edge: bool| 0..=usize::from(is_edge);
            for opens in sides(start == 0) {
                for closes in sides(end == word.len() && opens == 0) {
                    if lengths.contains(&(opens + letters + closes)) {
                        gram.clear();
                        gram.extend((opens == 0).then_some(MORE));
                        gram.push_str(&word[start..end]);
                        gram.extend((closes == 0).then_some(MORE));
                        visit(gram);
                    }
                }
            }
        }
    }
}
