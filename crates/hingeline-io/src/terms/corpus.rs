//! Counts the documents that each word, pair and n-gram is found in. The counts are exact, so they
//! do not depend on how the work is shared out.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::lexicon::{Lexicon, Lists};
use super::numbering::{ABSENT, Numbering};
use super::tokens::{Splitter, for_each_gram};
use super::{EDGE, Pair, WORD_BITS};

/// A pair and the number of its document fill 64 bits.
const DOCUMENT_BITS: u32 = 64 - 2 * WORD_BITS;
pub(super) const MOST_DOCUMENTS: usize = 1 << DOCUMENT_BITS;
/// Pairs are dealt into piles of about this many, whose counts stay in the cache.
const PILE: usize = 1 << 15;
/// Less text than this is not worth another thread.
const PART_BYTES: usize = 1 << 15;
/// In a part's words, the end of a document.
const END: u32 = u32::MAX;

/// Documents, as the numbers of their words.
pub(super) struct Corpus {
    pub words: Lexicon,
    /// For each word, the documents that have it.
    pub counts: Vec<u32>,
    /// The words of all the documents, with repeats.
    pub length: usize,
    parts: Vec<Part>,
}

/// A run of documents, with a numbering of its own.
struct Part {
    first_document: usize,
    text: Vec<u32>,
    /// The corpus's number for each of the part's.
    numbers: Vec<u32>,
}

/// Counts documents, which come in order, once each.
#[derive(Clone, Copy, Default)]
struct Counter {
    count: u32,
    /// The document after the last one counted.
    next: u32,
}

impl Counter {
    #[inline]
    fn note(&mut self, document: u32) {
        self.count += u32::from(document >= self.next);
        self.next = document + 1;
    }
}

impl Corpus {
    /// There may be [`MOST_DOCUMENTS`], with `bytes` in all.
    pub fn of(documents: &[&str], bytes: usize) -> Self {
        let parts = (bytes / PART_BYTES).clamp(1, rayon::current_num_threads());
        let share = documents.len().div_ceil(parts).max(1);
        let split: Vec<_> = documents.par_chunks(share).map(split).collect();
        let mut corpus =
            Self { words: Lexicon::default(), counts: Vec::new(), length: 0, parts: Vec::new() };
        for (part, (words, counters, text)) in split.into_iter().enumerate() {
            let numbers: Vec<u32> = if part == 0 {
                corpus.words = words;
                (0..counters.len() as u32).collect()
            } else {
                words.spellings().map(|word| corpus.words.number(word)).collect()
            };
            corpus.counts.resize(corpus.words.len(), 0);
            for (&number, counter) in numbers.iter().zip(counters) {
                corpus.counts[number as usize] += counter.count;
            }
            corpus.length += text.len();
            corpus.parts.push(Part { first_document: part * share, text, numbers });
        }
        corpus.length -= documents.len();
        corpus
    }

    /// The pairs of the `ranked` words, by their ranks and in no order, and the count of each.
    pub fn count_pairs(&self, ranked: &[u32]) -> Vec<(Pair, u32)> {
        let mut ranks = vec![ABSENT; self.words.len()];
        (0..).zip(ranked).for_each(|(rank, &word)| ranks[word as usize] = rank);
        let piles = (self.length / PILE).clamp(8, 1024).next_power_of_two();
        let dealt: Vec<_> = self.parts.par_iter().map(|part| part.deal(&ranks, piles)).collect();
        let count = |(pairs, counters): &mut (Numbering<Pair>, Vec<Counter>), pile: usize| {
            pairs.clear();
            counters.clear();
            for &entry in dealt.iter().flat_map(|piles| &piles[pile]) {
                let number = pairs.number(Pair(entry >> DOCUMENT_BITS)) as usize;
                if number == counters.len() {
                    counters.push(Counter::default());
                }
                counters[number].note(entry as u32 & (MOST_DOCUMENTS as u32 - 1));
            }
            pairs
                .keys()
                .iter()
                .zip(&*counters)
                .map(|(&pair, counter)| (pair, counter.count))
                .collect()
        };
        (0..piles)
            .into_par_iter()
            .map_init(Default::default, count)
            .collect::<Vec<Vec<_>>>()
            .concat()
    }

    /// The n-grams of these lengths, and the count of each.
    pub fn count_grams(&self, lengths: &RangeInclusive<usize>) -> (Lexicon, Vec<u32>) {
        let (mut grams, mut buffer) = (Lexicon::default(), String::new());
        let grams_of = Lists::of(&self.words, |word, list| {
            for_each_gram(word, lengths, &mut buffer, |gram| list.push(grams.number(gram)));
        });
        let count = |part: &Part| {
            let mut counters = vec![Counter::default(); grams.len()];
            for (document, words) in (0..).zip(part.documents()) {
                for &word in words {
                    let grams = grams_of.get(part.numbers[word as usize]);
                    grams.iter().for_each(|&gram| counters[gram as usize].note(document));
                }
            }
            counters
        };
        let mut counts = vec![0; grams.len()];
        for counters in self.parts.par_iter().map(count).collect::<Vec<_>>() {
            counts.iter_mut().zip(counters).for_each(|(count, counter)| *count += counter.count);
        }
        (grams, counts)
    }
}

fn split(documents: &[&str]) -> (Lexicon, Vec<Counter>, Vec<u32>) {
    let (mut words, mut counters) = (Lexicon::default(), Vec::new());
    let (mut splitter, mut text) = (Splitter::default(), Vec::new());
    for (number, document) in (0..).zip(documents) {
        let start = text.len();
        splitter.split(document, |batch| {
            let start = text.len();
            words.numbering().find_all(&batch.keys, &mut text);
            for (place, word) in
                text[start..].iter_mut().enumerate().filter(|(_, word)| **word == ABSENT)
            {
                *word = words.number(batch.word(place));
            }
        });
        counters.resize(words.len(), Counter::default());
        text[start..].iter().for_each(|&word| counters[word as usize].note(number));
        text.push(END);
    }
    (words, counters, text)
}

impl Part {
    fn documents(&self) -> impl Iterator<Item = &[u32]> {
        self.text.split(|&word| word == END)
    }

    /// Deals each pair, with its document, to the pile that it hashes to.
    fn deal(&self, ranks: &[u32], piles: usize) -> Vec<Vec<u64>> {
        let ranks: Vec<_> = self.numbers.iter().map(|&number| ranks[number as usize]).collect();
        let shift = 64 - piles.ilog2();
        let mut piles: Vec<Vec<u64>> =
            (0..piles).map(|_| Vec::with_capacity(self.text.len() / piles * 5 / 4)).collect();
        for (document, words) in (self.first_document as u64..).zip(self.documents()) {
            for_each_pair(words.iter().map(|&word| ranks[word as usize]), |Pair(pair)| {
                let pile = pair.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift;
                piles[pile as usize].push(pair << DOCUMENT_BITS | document);
            });
        }
        piles
    }
}

/// Visits the known words that are neighbours, and the first and last beside the document's edge.
#[inline]
pub(super) fn for_each_pair(words: impl Iterator<Item = u32>, mut visit: impl FnMut(Pair)) {
    let mut previous = EDGE;
    for word in words {
        if previous != ABSENT && word != ABSENT {
            visit(Pair::new(previous, word));
        }
        previous = word;
    }
    if previous < EDGE {
        visit(Pair::new(previous, EDGE));
    }
}
