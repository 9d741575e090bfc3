//! What each character stands for, and how it joins its neighbours.
//!
//! The answers come from Unicode's tables, which are slow to search, so each is remembered.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use unicode_normalization::char::{canonical_combining_class, is_combining_mark};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_segmentation::UnicodeSegmentation;

/// A character's part in the word boundaries of Unicode's Annex 29.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Space,
    /// A letter or digit of a script that puts spaces between words.
    Letter,
    /// It runs on with its like, but not with other letters.
    Katakana,
    /// A letter of a script without spaces, such as Chinese or Thai.
    Unspaced,
    /// It belongs to the character before it.
    Mark,
    /// Punctuation, emoji and the rest.
    Symbol,
}

/// One answer for each character; 0 until it is asked for. Untouched pages cost nothing.
struct Memo([AtomicU32; char::MAX as usize + 1]);

impl Memo {
    const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }

    #[inline]
    fn get(&self, character: char, work_out: impl FnOnce() -> u32) -> u32 {
        let slot = &self.0[character as usize];
        slot.load(Relaxed).checked_sub(1).unwrap_or_else(|| {
            std::hint::cold_path();
            let answer = work_out();
            slot.store(answer + 1, Relaxed);
            answer
        })
    }
}

impl Role {
    #[inline]
    pub fn of(character: char) -> Self {
        use Role::*;
        static ROLES: Memo = Memo::new();
        let role = ROLES.get(character, || Self::look_up(character) as u32);
        [Space, Letter, Katakana, Unspaced, Mark, Symbol][role as usize]
    }

    fn look_up(character: char) -> Self {
        match character {
            _ if character.is_whitespace() || character.is_control() => Self::Space,
            ZERO_WIDTH_SPACE => Self::Space,
            _ if is_combining_mark(character) => Self::Mark,
            _ if !character.is_alphanumeric() => Self::Symbol,
            _ if joins('a', character) => Self::Letter,
            _ if joins(character, character) => Self::Katakana,
            _ => Self::Unspaced,
        }
    }
}

/// Whether this is a letter of a script that puts no spaces between words.
pub(crate) fn letters_run_together(character: char) -> bool {
    !character.is_ascii() && matches!(Role::of(character), Role::Unspaced | Role::Katakana)
}

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Whether there is no word boundary between two characters.
fn joins(first: char, second: char) -> bool {
    String::from_iter([first, second]).split_word_bounds().nth(1).is_none()
}

/// Writes `text` over `folded`, in one case, without accents, and in compatibility form (NFKC).
pub(super) fn fold(text: &str, folded: &mut String) {
    /// Answers that are not characters: this one folds to none or several, or it may combine with
    /// the one before.
    const IRREGULAR: u32 = char::MAX as u32 + 1;
    const COMBINING: u32 = IRREGULAR + 1;
    static FOLDS: Memo = Memo::new();
    let look_up = |character: char| {
        let combines = |part| is_nfc_quick(std::iter::once(part)) == IsNormalized::Maybe;
        let mut parts = fold_slowly(std::iter::once(character));
        match (parts.next(), parts.next()) {
            _ if std::iter::once(character).nfkd().take(1).any(combines) => COMBINING,
            (Some(only), None) => only.into(),
            _ => IRREGULAR,
        }
    };

    folded.clear();
    // Most characters stand for themselves, and are copied in runs.
    let (mut rest, mut copied) = (if text.is_ascii() { "" } else { text }.chars(), 0);
    while let Some(character) = rest.next() {
        if character.is_ascii() {
            let blocks = rest.as_str().as_bytes().as_chunks::<16>().0;
            let ascii = 16 * blocks.iter().take_while(|block| block.is_ascii()).count();
            rest = rest.as_str()[ascii..].chars();
            continue;
        }
        let answer = FOLDS.get(character, || look_up(character));
        if answer == u32::from(character) {
            continue;
        }
        let end = text.len() - rest.as_str().len();
        folded.push_str(&text[copied..end - character.len_utf8()]);
        copied = end;
        match char::from_u32(answer) {
            Some(other) => folded.push(other),
            None => {
                let previous = if answer == COMBINING { folded.pop() } else { None };
                folded.extend(fold_slowly(previous.into_iter().chain([character])));
            }
        }
    }
    folded.push_str(&text[copied..]);
    folded.make_ascii_lowercase();
}

fn fold_slowly(text: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    // By way of the capital, ß meets ss, ς meets σ, and the Turkish ı meets i.
    let uncased = |character: char| {
        character.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    };
    let mut previous = ' ';
    let matters = move |&character: &char| {
        // Й, ї and ў are letters in their own right.
        let is_letter = matches!((previous, character), ('и' | 'у', '\u{306}') | ('і', '\u{308}'));
        previous = character;
        is_letter || !(is_accent(character) || is_invisible(character))
    };
    text.nfkd()
        .filter(|&character| character != IOTA_BELOW)
        .flat_map(uncased)
        .filter(matters)
        .map(typewritten)
        .nfc()
}

/// Phones and word processors curl quotes and lengthen dashes unasked.
fn typewritten(character: char) -> char {
    match character {
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        '\u{2010}'..='\u{2015}' | '−' => '-',
        _ => character,
    }
}

/// An accent, though its capital is a letter.
const IOTA_BELOW: char = '\u{345}';

/// The marks that writers often leave out: those above and below letters, and the vowel points of
/// Hebrew and Arabic. The vowels and tones of Indic scripts and Thai are in other classes.
fn is_accent(character: char) -> bool {
    matches!(canonical_combining_class(character), 10..=35 | 200..)
}

/// Soft hyphens, joiners, marks of direction and the modifiers of emoji.
fn is_invisible(character: char) -> bool {
    let is_variation_selector = matches!(character, '\u{fe00}'..='\u{fe0f}');
    is_variation_selector || (joins('!', character) && Role::of(character) == Role::Symbol)
}
