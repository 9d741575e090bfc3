//! Numbers different spellings in the order in which they come.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::numbering::Numbering;

/// Spellings up to this length are their own key.
pub(super) const KEY_BYTES: usize = 16;

/// A spelling in a fixed size: its bytes, which are never zero, or for a long one a 120-bit hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u128);

impl Key {
    pub fn of(spelling: &str) -> Self {
        let bytes = spelling.bytes().take(KEY_BYTES);
        let head = bytes.rfold(0, |head, byte| head << 8 | u128::from(byte));
        Self::with_head(spelling.as_bytes(), head)
    }

    /// `head` has the first bytes of the spelling in its low end, and anything after them.
    #[inline]
    pub fn with_head(spelling: &[u8], head: u128) -> Self {
        match spelling.len() {
            length @ 1..=KEY_BYTES => Self(head & u128::MAX >> (8 * (KEY_BYTES - length))),
            _ => {
                let hash = |seed| u128::from(FixedState::with_seed(seed).hash_one(spelling));
                // No UTF-8 starts with this byte.
                Self(hash(0x243f_6a88_85a3_08d3) << 64 | hash(0x1319_8a2e_0370_7344) | 0xff)
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Lexicon {
    numbering: Numbering<Key>,
    /// The spellings, end to end.
    text: String,
    ends: Vec<usize>,
}

impl Lexicon {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn numbering(&self) -> &Numbering<Key> {
        &self.numbering
    }

    pub fn spelling(&self, number: u32) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start..self.ends[number as usize]]
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        (0..self.len() as u32).map(|number| self.spelling(number))
    }

    /// The number of a spelling, which is added if it is new.
    pub fn number(&mut self, spelling: &str) -> u32 {
        let number = self.numbering.number(Key::of(spelling));
        if number as usize == self.len() {
            self.push(spelling);
        }
        number
    }

    fn push(&mut self, spelling: &str) {
        self.text.push_str(spelling);
        self.ends.push(self.text.len());
    }
}

/// From spellings that differ.
impl<'a> FromIterator<&'a str> for Lexicon {
    fn from_iter<T: IntoIterator<Item = &'a str>>(spellings: T) -> Self {
        let mut lexicon = Self::default();
        let spellings = spellings.into_iter().inspect(|spelling| lexicon.push(spelling));
        Self { numbering: Numbering::of(spellings.map(Key::of).collect()), ..lexicon }
    }
}

/// A list of numbers for each of a lexicon's words, end to end.
pub(super) struct Lists {
    pub items: Vec<u32>,
    offsets: Vec<usize>,
}

impl Lists {
    pub fn of(words: &Lexicon, mut append: impl FnMut(&str, &mut Vec<u32>)) -> Self {
        let mut lists = Self { items: Vec::new(), offsets: vec![0] };
        for word in words.spellings() {
            append(word, &mut lists.items);
            lists.offsets.push(lists.items.len());
        }
        lists
    }

    #[inline]
    pub fn get(&self, word: u32) -> &[u32] {
        &self.items[self.offsets[word as usize]..self.offsets[word as usize + 1]]
    }
}
