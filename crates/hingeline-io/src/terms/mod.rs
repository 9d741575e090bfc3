//! Free text as features: tf-idf of words, word pairs and, where they pay, character n-grams.
//!
//! The features are in that order. A term found `tf` times in a document, and in `df` of the `n`
//! training documents, has the value (1 + ln tf) · idf, with idf = 1 + ln((1 + n) / (1 + df)).
//! A corpus that is rich in rare terms takes idf^1.5, and an n-gram counts for 0.6. Each row is then
//! scaled to the length 6.

mod characters;
mod corpus;
mod learn;
mod lexicon;
mod numbering;
mod stored;
#[cfg(test)]
mod tests;
mod tokens;
mod vectorizer;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

pub(crate) use characters::letters_run_together;
use lexicon::Lexicon;
use numbering::Numbering;
use stored::Stored;
use tokens::is_unspaced;
use vectorizer::Index;
pub use vectorizer::Vectorizer;

/// The most terms in a vocabulary. Those found in the most documents are kept.
const MOST_TERMS: usize = 1 << 20;
/// The bits that hold a word's number, or [`EDGE`].
const WORD_BITS: u32 = MOST_TERMS.ilog2() + 1;
/// In a pair, the start or the end of the document.
const EDGE: u32 = MOST_TERMS as u32;

/// The numbers of two words that follow each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pair(u64);

impl Pair {
    #[inline]
    fn new(first: u32, second: u32) -> Self {
        Self(u64::from(first) << WORD_BITS | u64::from(second))
    }

    #[inline]
    fn words(self) -> (u32, u32) {
        ((self.0 >> WORD_BITS) as u32, self.0 as u32 & ((1 << WORD_BITS) - 1))
    }
}

/// What is learnt from a corpus.
struct Terms {
    documents: u32,
    /// For each feature, the documents that have its term.
    counts: Vec<u32>,
    words: Lexicon,
    /// In increasing order.
    pairs: Numbering<Pair>,
    grams: Lexicon,
    gram_lengths: Option<RangeInclusive<usize>>,
    /// Whether the idf is raised to the power 1.5.
    favours_rare: bool,
}

impl Terms {
    fn first_gram(&self) -> usize {
        self.words.len() + self.pairs.keys().len()
    }
}

/// The terms of a corpus, each with its weight. Clones share their memory.
#[derive(Clone)]
pub struct Vocabulary(Arc<Shared>);

struct Shared {
    terms: Terms,
    index: OnceLock<Index>,
}

impl Vocabulary {
    /// Learns from `documents`, on rayon's current threads. The result is the same for any number.
    pub fn learn(documents: &[&str]) -> Self {
        Self::new(Terms::learn(documents))
    }

    fn new(terms: Terms) -> Self {
        Self(Arc::new(Shared { terms, index: OnceLock::new() }))
    }

    /// The number of terms, and so of features.
    pub fn len(&self) -> usize {
        self.0.terms.counts.len()
    }

    /// Whether the corpus had no term to keep.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of the first features are words or pairs. The rest are character n-grams.
    pub(crate) fn phrases(&self) -> usize {
        self.0.terms.first_gram()
    }

    /// A feature's term, as `card`, `my card`, `<start> why`, `银行`, or for an n-gram `*ard`.
    pub fn term(&self, feature: usize) -> String {
        let Terms { words, pairs, grams, .. } = &self.0.terms;
        let Some(pair) = feature.checked_sub(words.len()) else {
            return words.spelling(feature as u32).to_owned();
        };
        let Some((first, second)) = pairs.keys().get(pair).map(|pair| pair.words()) else {
            return grams.spelling((pair - pairs.keys().len()) as u32).to_owned();
        };
        let spell = |word, edge| if word == EDGE { edge } else { words.spelling(word) };
        let (first, second) = (spell(first, "<start>"), spell(second, "<end>"));
        [first, second].join(if is_unspaced(first) && is_unspaced(second) { "" } else { " " })
    }

    /// The means to turn documents into features. Make one for each thread, not for each document.
    pub fn vectorizer(&self) -> Vectorizer<'_> {
        Vectorizer::new(self)
    }

    /// If a feature is a word, its n-grams, each with its value for one unit of the word's.
    pub(crate) fn grams_of(&self, feature: usize) -> impl Iterator<Item = (usize, f64)> {
        let word = Some(feature).filter(|&feature| feature < self.0.terms.words.len());
        word.into_iter().flat_map(|word| self.index().grams_of(word))
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| Index::of(&self.0.terms))
    }
}

/// The numbers of terms of each kind.
impl fmt::Display for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Terms { words, pairs, grams, .. } = &self.0.terms;
        match (words.len(), pairs.keys().len(), grams.len()) {
            (words, pairs, 0) => write!(f, "{words} words and {pairs} pairs"),
            (words, pairs, grams) => {
                write!(f, "{words} words, {pairs} pairs and {grams} character n-grams")
            }
        }
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vocabulary({self})")
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        Stored::of(&self.0.terms) == Stored::of(&other.0.terms)
    }
}
