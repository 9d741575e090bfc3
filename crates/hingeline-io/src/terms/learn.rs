//! Chooses a vocabulary. docs/text.md has the measurements behind each rule.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use rayon::prelude::*;

use super::corpus::{Corpus, MOST_DOCUMENTS};
use super::lexicon::Lexicon;
use super::numbering::Numbering;
use super::{MOST_TERMS, Terms};

/// The most text that a vocabulary is learnt from. It bounds the memory for counting.
const SAMPLE_BYTES: usize = 1 << 27;
/// A corpus is rich in rare terms if those found in one document only are this share of what its
/// documents hold. New documents then often turn on a rare term.
const LONE_TERM_SHARE: f64 = 0.02;
/// Such a corpus keeps its lone terms, if the vocabulary stays this small with them.
const SMALL_VOCABULARY: usize = 1 << 17;
/// With more text than this, words and pairs have examples enough without n-grams.
const GRAM_BYTES: usize = 1 << 24;
/// In documents of up to this many words, one misspelt or inflected word is a real loss.
const SHORT_DOCUMENT: usize = 100;
/// So it is in any document, if this share of its words is found in no other.
const LONE_WORD_SHARE: f64 = 0.1;
/// Chinese, Japanese and Korean carry more bits than this in a character, and alphabets fewer.
const LARGE_ALPHABET_BITS: f64 = 6.0;

impl Terms {
    pub(super) fn learn(documents: &[&str]) -> Self {
        let documents = sample(documents, SAMPLE_BYTES, MOST_DOCUMENTS);
        Self::learn_at_most(&documents, MOST_TERMS)
    }

    pub(super) fn learn_at_most(documents: &[&str], most: usize) -> Self {
        let bytes = documents.iter().map(|document| document.len()).sum();
        let corpus = Corpus::of(documents, bytes);

        // A pair is never in more documents than its words, so the rarest words' need no counting.
        let floor = if corpus.words.len() <= SMALL_VOCABULARY { 1 } else { 2 };
        let floor = least_count(corpus.counts.iter().copied(), floor, most);
        let candidates = ranked(&corpus.words, &corpus.counts, floor);
        let count_grams = || {
            let lengths = grams_pay(&corpus, documents.len(), bytes).then(|| gram_lengths(&corpus));
            (
                lengths.as_ref().map(|lengths| corpus.count_grams(lengths)).unwrap_or_default(),
                lengths,
            )
        };
        let (mut pairs, ((grams, gram_counts), gram_lengths)) =
            rayon::join(|| corpus.count_pairs(&candidates), count_grams);

        let counts = || {
            corpus
                .counts
                .iter()
                .chain(&gram_counts)
                .chain(pairs.iter().map(|pair| &pair.1))
                .copied()
        };
        let favours_rare = lone_share(counts()) >= LONE_TERM_SHARE;
        let keeps_lone = favours_rare && counts().count() <= SMALL_VOCABULARY;
        let least = least_count(counts(), floor.max(if keeps_lone { 1 } else { 2 }), most);
        let number_pairs = || {
            pairs.retain(|&(_, count)| count >= least);
            pairs.par_sort_unstable_by_key(|&(pair, _)| pair);
            Numbering::of(pairs.iter().map(|&(pair, _)| pair).collect())
        };
        let keep = |lexicon: &Lexicon, counts: &[u32], ranked: &[u32]| -> (Lexicon, Vec<u32>) {
            let kept = ranked.iter().copied().filter(|&term| counts[term as usize] >= least);
            (
                kept.clone().map(|term| lexicon.spelling(term)).collect(),
                kept.map(|term| counts[term as usize]).collect(),
            )
        };
        let keep_spellings = || {
            [
                keep(&corpus.words, &corpus.counts, &candidates),
                keep(&grams, &gram_counts, &ranked(&grams, &gram_counts, least)),
            ]
        };
        let (numbered_pairs, [(words, mut counts), (grams, gram_counts)]) =
            rayon::join(number_pairs, keep_spellings);
        counts.extend(pairs.iter().map(|&(_, count)| count).chain(gram_counts));
        Self {
            documents: documents.len() as u32,
            counts,
            words,
            pairs: numbered_pairs,
            grams,
            gram_lengths,
            favours_rare,
        }
    }
}

/// Documents spread evenly through all of them, within the limits. The last may be cut short.
pub(super) fn sample<'a>(
    all: &[&'a str],
    most_bytes: usize,
    most_documents: usize,
) -> Vec<&'a str> {
    let bytes: usize = all.iter().map(|document| document.len()).sum();
    let share = (most_bytes as f64 / bytes as f64).min(most_documents as f64 / all.len() as f64);
    // Multiples of the golden ratio spread evenly, and fall in with no period of the data.
    let is_chosen = |at: usize| share >= 1.0 || (at as f64 * 0.618_033_988_749_895).fract() < share;
    let mut room = most_bytes;
    let fitted = |(_, document): (usize, &&'a str)| {
        let part = &document[..document.floor_char_boundary(room)];
        let had_room = room > 0;
        room = room.saturating_sub(document.len());
        had_room.then_some(part)
    };
    all.iter()
        .enumerate()
        .filter(|&(at, _)| is_chosen(at))
        .map_while(fitted)
        .take(most_documents)
        .collect()
}

fn grams_pay(corpus: &Corpus, documents: usize, bytes: usize) -> bool {
    let lone_words = corpus.counts.iter().filter(|&&count| count == 1).count();
    let is_short = corpus.length <= SHORT_DOCUMENT * documents;
    bytes <= GRAM_BYTES && (is_short || lone_words as f64 >= LONE_WORD_SHARE * corpus.length as f64)
}

fn gram_lengths(corpus: &Corpus) -> RangeInclusive<usize> {
    let mut uses = HashMap::<char, u64>::default();
    for (word, &count) in corpus.words.spellings().zip(&corpus.counts) {
        word.chars().for_each(|character| *uses.entry(character).or_default() += u64::from(count));
    }
    let mut uses: Vec<u64> = uses.into_values().collect();
    uses.sort_unstable();
    let total = uses.iter().sum::<u64>() as f64;
    let shares = uses.iter().map(|&count| count as f64 / total);
    let entropy: f64 = shares.map(|share| -share * share.log2()).sum();
    if entropy > LARGE_ALPHABET_BITS { 1..=3 } else { 3..=4 }
}

fn lone_share(counts: impl Iterator<Item = u32>) -> f64 {
    let add = |(lone, all), count| (lone + u64::from(count == 1), all + u64::from(count));
    let (lone, all) = counts.fold((0, 0), add);
    lone as f64 / all as f64
}

/// The least count, from `floor` up, that at most `most` of the `counts` reach.
fn least_count(counts: impl Iterator<Item = u32> + Clone, floor: u32, most: usize) -> u32 {
    let counts = counts.filter(|&count| count >= floor);
    if counts.clone().count() <= most {
        return floor;
    }
    let mut counts: Vec<u32> = counts.collect();
    *counts.select_nth_unstable_by_key(most, |&count| Reverse(count)).1 + 1
}

/// Those that reach `least`, the commonest first, so that the busiest weights lie together.
fn ranked(lexicon: &Lexicon, counts: &[u32], least: u32) -> Vec<u32> {
    let all = (0..).zip(counts).filter(|&(_, &count)| count >= least);
    let mut kept: Vec<_> =
        all.map(|(at, &count)| (Reverse(count), lexicon.spelling(at), at)).collect();
    kept.par_sort_unstable();
    kept.into_iter().map(|(.., at)| at).collect()
}
