//! The words that decide each class of a model of text.

use crate::encoder::Kind;
use crate::{Inputs, SavedModel, Vocabulary};

/// A word or a pair of words that speaks for a class.
#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    /// The term; with several columns of text, as `column:term`.
    pub term: String,
    /// Its weight for the class. For a word with character n-grams, it is the weights' product with
    /// the vector of length 1 that the word and those n-grams make.
    pub weight: f64,
}

/// A column of text among a model's features.
struct Block<'a> {
    name: &'a str,
    first_feature: usize,
    vocabulary: &'a Vocabulary,
}

impl SavedModel {
    /// For each class, up to `count` terms with weight for it, the heaviest first. `None` if the
    /// model reads no text.
    pub fn clues(&self, count: usize) -> Option<Vec<Vec<Clue>>> {
        let (model, blocks) = (&self.fit.model, self.blocks_of_text());
        let scores = model.score_count();
        // Each class's best so far, as weight, block and term; and the least weight that may join them.
        let mut leaders = vec![(Vec::<(f64, usize, usize)>::new(), 0.0); model.classes()];
        let trim = |best: &mut Vec<(f64, usize, usize)>| {
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            best.truncate(count);
            best.last().map_or(f64::INFINITY, |last| last.0)
        };
        let mut totals = vec![0.0; scores];
        for (place, Block { first_feature, vocabulary, .. }) in blocks.iter().enumerate() {
            let weights_of =
                |feature: usize| &model.weights()[(first_feature + feature) * scores..][..scores];
            for term in 0..vocabulary.phrases() {
                totals.copy_from_slice(weights_of(term));
                let mut square = 1.0;
                for (gram, share) in vocabulary.grams_of(term) {
                    square += share * share;
                    totals
                        .iter_mut()
                        .zip(weights_of(gram))
                        .for_each(|(total, weight)| *total += share * weight);
                }
                totals.iter_mut().for_each(|total| *total /= f64::sqrt(square));
                let by_class = if let [only] = totals[..] { &[-only, only][..] } else { &totals };
                for ((best, least), &weight) in leaders.iter_mut().zip(by_class) {
                    if weight > *least {
                        best.push((weight, place, term));
                        if best.len() / 2 > count {
                            *least = trim(best);
                        }
                    }
                }
            }
        }
        let clue = |(weight, place, term): (f64, usize, usize)| {
            let Block { name, vocabulary, .. } = blocks[place];
            let term = vocabulary.term(term);
            Clue { term: if blocks.len() > 1 { format!("{name}:{term}") } else { term }, weight }
        };
        let listed = |(mut best, _)| {
            trim(&mut best);
            best.into_iter().map(clue).collect()
        };
        (!blocks.is_empty()).then(|| leaders.into_iter().map(listed).collect())
    }

    /// Whether every column that the model reads is text.
    pub fn reads_only_text(&self) -> bool {
        matches!(&self.inputs, Inputs::Table(encoding) if encoding.columns.len() == self.blocks_of_text().len())
    }

    fn blocks_of_text(&self) -> Vec<Block<'_>> {
        let Inputs::Table(encoding) = &self.inputs else { return Vec::new() };
        let (mut blocks, mut first_feature) = (Vec::new(), 0);
        for encoded in &encoding.columns {
            if let Kind::Text(vocabulary) = &encoded.kind {
                blocks.push(Block { name: encoding.name(encoded), first_feature, vocabulary });
            }
            first_feature += encoded.features();
        }
        blocks
    }
}
