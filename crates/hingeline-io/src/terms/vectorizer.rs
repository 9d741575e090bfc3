//! Turns documents into rows of tf-idf.

use std::sync::LazyLock;

use super::corpus::for_each_pair;
use super::lexicon::{Key, Lists};
use super::numbering::ABSENT;
use super::tokens::{Splitter, for_each_gram};
use super::{Pair, Terms, Vocabulary};

/// The length of every row. Rows of length 1 would need C = 36 for the fit that these get at C = 1.
const ROW_NORM: f64 = 6.0;
/// A word has many n-grams, which at full weight would drown it.
const GRAM_WEIGHT: f32 = 0.6;

/// What a vocabulary needs to make rows. It is built when first used, and never saved.
pub(super) struct Index {
    /// The features of each word's n-grams.
    grams_of: Option<Lists>,
    weights: Vec<f32>,
}

impl Index {
    pub fn of(terms: &Terms) -> Self {
        let mut buffer = String::new();
        let append = |word: &str, list: &mut Vec<u32>| terms.find_grams(word, &mut buffer, list);
        let grams_of = terms.gram_lengths.is_some().then(|| Lists::of(&terms.words, append));
        Self { grams_of, weights: weights(terms) }
    }

    /// The n-grams that come with a word, each with its value for one unit of the word's.
    pub fn grams_of(&self, word: usize) -> impl Iterator<Item = (usize, f64)> {
        let grams = self.grams_of.iter().flat_map(move |lists| lists.get(word as u32));
        let share = move |gram: usize| f64::from(self.weights[gram] / self.weights[word]);
        grams.map(move |&gram| (gram as usize, share(gram as usize)))
    }
}

fn weights(terms: &Terms) -> Vec<f32> {
    let idf = |count: u32| {
        let idf = 1.0 + (f64::from(terms.documents + 1) / f64::from(count + 1)).ln();
        (if terms.favours_rare { idf * idf.sqrt() } else { idf }) as f32
    };
    let usual: Vec<f32> = (0..terms.documents.min(1000)).map(idf).collect();
    let look_up = |&count: &u32| usual.get(count as usize).copied().unwrap_or_else(|| idf(count));
    let mut weights: Vec<f32> = terms.counts.iter().map(look_up).collect();
    weights[terms.first_gram()..].iter_mut().for_each(|weight| *weight *= GRAM_WEIGHT);
    weights
}

impl Terms {
    fn find_grams(&self, word: &str, buffer: &mut String, features: &mut Vec<u32>) {
        let Some(lengths) = &self.gram_lengths else { return };
        for_each_gram(word, lengths, buffer, |gram| {
            match self.grams.numbering().find(Key::of(gram)) {
                ABSENT => {}
                number => features.push(self.first_gram() as u32 + number),
            }
        });
    }
}

/// One thread's means to turn documents into features.
pub struct Vectorizer<'a> {
    terms: &'a Terms,
    index: &'a Index,
    splitter: Splitter,
    gram: String,
    words: Vec<u32>,
    pairs: Vec<Pair>,
    found: Vec<u32>,
    bag: Bag,
    features: Vec<u32>,
    values: Vec<f32>,
}

impl<'a> Vectorizer<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary) -> Self {
        Self {
            terms: &vocabulary.0.terms,
            index: vocabulary.index(),
            splitter: Splitter::default(),
            gram: String::new(),
            words: Vec::new(),
            pairs: Vec::new(),
            found: Vec::new(),
            bag: Bag::new(vocabulary.len()),
            features: Vec::new(),
            values: Vec::new(),
        }
    }

    /// A document's features, in order, and their values. It has none if no term of it is known.
    pub fn row(&mut self, document: &str) -> (&[u32], &[f32]) {
        static DAMPED: LazyLock<[f32; 256]> =
            LazyLock::new(|| std::array::from_fn(|count| (1.0 + (count as f64).ln()) as f32));

        self.count_terms(document);
        let Self { index, bag, features, values, .. } = self;
        bag.drain_into(features);
        let damped = &*DAMPED;
        values.clear();
        values.extend(features.iter().map(|&feature| {
            let count = std::mem::take(&mut bag.counts[feature as usize]);
            damped[usize::from(count)] * index.weights[feature as usize]
        }));
        let squares: f64 = values.iter().map(|&value| f64::from(value * value)).sum();
        let scale = (ROW_NORM / squares.sqrt()) as f32;
        values.iter_mut().for_each(|value| *value *= scale);
        (features, values)
    }

    fn count_terms(&mut self, document: &str) {
        let Self { terms, index, splitter, gram, words, pairs, found, bag, .. } = self;
        words.clear();
        splitter.split(document, |batch| {
            let start = words.len();
            terms.words.numbering().find_all(&batch.keys, words);
            let Some(grams_of) = &index.grams_of else { return };
            found.clear();
            for (place, &word) in words[start..].iter().enumerate() {
                match word {
                    ABSENT => terms.find_grams(batch.word(place), gram, found),
                    _ => bag.add(grams_of.get(word), 0),
                }
            }
            bag.add(found, 0);
        });
        bag.add(words, 0);
        pairs.clear();
        for_each_pair(words.iter().copied(), |pair| pairs.push(pair));
        found.clear();
        terms.pairs.find_all(pairs, found);
        bag.add(found, terms.words.len());
    }
}

/// Counts features, and lists them in order without sorting.
struct Bag {
    /// They stop at 255, so that they fit the cache. One more at the end takes what is absent.
    counts: Vec<u8>,
    /// A bit for each feature that is in the bag,
    present: Vec<u64>,
    /// and one for each word of those bits that is not zero.
    summary: Vec<u64>,
    /// The places of those words.
    busy: Vec<u32>,
    /// At least the number of features in the bag.
    added: usize,
}

impl Bag {
    fn new(features: usize) -> Self {
        let (present, summary) = (vec![0; features / 64 + 1], vec![0; features / (64 * 64) + 1]);
        Self { counts: vec![0; features + 1], present, summary, busy: Vec::new(), added: 0 }
    }

    /// Adds the features with these numbers, counted from `first`.
    #[inline]
    fn add(&mut self, numbers: &[u32], first: usize) {
        let absent = self.counts.len() - 1;
        for &number in numbers {
            let feature = first.saturating_add(number as usize).min(absent);
            self.counts[feature] = self.counts[feature].saturating_add(1);
            self.present[feature / 64] |= 1 << (feature % 64);
            self.summary[feature / (64 * 64)] |= 1 << (feature / 64 % 64);
        }
        self.added += numbers.len();
    }

    /// Writes the features over `sorted`. Their counts are left for the caller to take.
    fn drain_into(&mut self, sorted: &mut Vec<u32>) {
        let most = std::mem::take(&mut self.added).min(self.counts.len());
        take_ones(&mut self.summary, 0.., most, &mut self.busy);
        take_ones(&mut self.present, self.busy.iter().copied(), most, sorted);
        sorted.pop_if(|&mut last| last as usize == self.counts.len() - 1);
    }
}

/// Writes over `places` those of the bits that are set in these words, of which there are at most
/// `most`, and clears the bits.
#[inline]
fn take_ones(
    bits: &mut [u64],
    words: impl Iterator<Item = u32>,
    most: usize,
    places: &mut Vec<u32>,
) {
    /// Most words have a bit or two. Writing this many places, used or not, spares a branch on each.
    const STRIDE: usize = 3;
    places.clear();
    places.resize(most + STRIDE, 0);
    let mut length = 0;
    for word in words {
        let Some(mut ones) = bits.get_mut(word as usize).map(std::mem::take) else { break };
        loop {
            for _ in 0..STRIDE {
                places[length] = 64 * word + ones.trailing_zeros();
                length += usize::from(ones != 0);
                ones &= ones.wrapping_sub(1);
            }
            if ones == 0 {
                break;
            }
        }
    }
    places.truncate(length);
}
