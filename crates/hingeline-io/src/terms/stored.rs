//! A vocabulary as it is saved: a Protocol Buffers message in base 64, of about 4 bytes a term.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::corpus::MOST_DOCUMENTS;
use super::lexicon::Lexicon;
use super::numbering::Numbering;
use super::{EDGE, MOST_TERMS, Pair, Terms, Vocabulary};

/// No model has longer n-grams, and their cost grows with the square of this.
const LONGEST_GRAM: u32 = 8;

#[derive(Message, PartialEq)]
pub(super) struct Stored {
    #[prost(uint32, tag = 1)]
    documents: u32,
    #[prost(uint32, repeated, tag = 2)]
    counts: Vec<u32>,
    /// Each is followed by a line feed.
    #[prost(string, tag = 3)]
    words: String,
    /// Each pair as its difference from the one before.
    #[prost(uint64, repeated, tag = 4)]
    pair_steps: Vec<u64>,
    /// Each is followed by a line feed.
    #[prost(string, tag = 5)]
    grams: String,
    /// The shortest and the longest, if there are n-grams.
    #[prost(uint32, repeated, tag = 6)]
    gram_lengths: Vec<u32>,
    #[prost(bool, tag = 7)]
    favours_rare: bool,
}

impl Stored {
    pub fn of(terms: &Terms) -> Self {
        let lines = |lexicon: &Lexicon| lexicon.spellings().flat_map(|text| [text, "\n"]).collect();
        let step = |last: &mut u64, &Pair(pair): &Pair| Some(pair - std::mem::replace(last, pair));
        let lengths = terms.gram_lengths.iter().flat_map(|range| [*range.start(), *range.end()]);
        Self {
            documents: terms.documents,
            counts: terms.counts.clone(),
            words: lines(&terms.words),
            pair_steps: terms.pairs.keys().iter().scan(0, step).collect(),
            grams: lines(&terms.grams),
            gram_lengths: lengths.map(|length| length as u32).collect(),
            favours_rare: terms.favours_rare,
        }
    }

    /// The terms, unless their parts disagree.
    fn into_terms(self) -> Option<Terms> {
        let Self { documents, counts, words, pair_steps, grams, gram_lengths, favours_rare } = self;
        let gram_lengths = match gram_lengths[..] {
            [] => None,
            [shortest, longest @ ..=LONGEST_GRAM] => Some(shortest as usize..=longest as usize),
            _ => return None,
        };
        let [words, grams] = [&words, &grams].map(|text| text.split_terminator('\n'));
        let sum = |last: &mut u64, step: u64| {
            *last = last.checked_add(step)?;
            Some(Pair(*last))
        };
        let pairs: Vec<Pair> = pair_steps.into_iter().scan(0, sum).collect();
        let word_count = words.clone().count();
        let is_word = |word: u32| word == EDGE || (word as usize) < word_count;
        let is_pair = |pair: &Pair| {
            let (first, second) = pair.words();
            is_word(first) && is_word(second) && *pair == Pair::new(first, second)
        };
        let is_sound = counts.len() <= MOST_TERMS
            && counts.len() == word_count + pairs.len() + grams.clone().count()
            && documents as usize <= MOST_DOCUMENTS
            && counts.iter().all(|&count| count <= documents)
            && pairs.iter().all(is_pair);
        is_sound.then(|| Terms {
            documents,
            counts,
            words: words.collect(),
            pairs: Numbering::of(pairs),
            grams: grams.collect(),
            gram_lengths,
            favours_rare,
        })
    }
}

impl Serialize for Vocabulary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(Stored::of(&self.0.terms).encode_to_vec()))
    }
}

impl<'de> Deserialize<'de> for Vocabulary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes =
            BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(Error::custom)?;
        let terms = Stored::decode(bytes.as_slice()).map_err(Error::custom)?.into_terms();
        terms.map(Self::new).ok_or_else(|| Error::custom("the parts of a vocabulary disagree"))
    }
}
