//! How a row's scores and label become terms, and how dual variables become gradients of scores.

use serde::{Deserialize, Serialize};

use crate::linalg::{vector, vectorized};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Coding {
    /// Score c separates class `first + c` from the rest, and that class's rows count `factors[c]`
    /// times there. Two classes are the case `first = 1`, with one score.
    Signs { first: u32, factors: Vec<f64> },
    /// A score for each class, and a term for each wrong one. Term j is class j's, except that the
    /// last class takes the place of the row's own.
    Joint { classes: usize },
}

impl Coding {
    pub fn binary() -> Self {
        Self::Signs { first: 1, factors: vec![1.0] }
    }

    pub fn is_joint(&self) -> bool {
        matches!(self, Self::Joint { .. })
    }

    /// The number of scores.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Signs { factors, .. } => factors.len(),
            Self::Joint { classes } => *classes,
        }
    }

    /// The coding of just some independent scores. Joint ones cannot be parted.
    pub fn only(&self, scores: std::ops::Range<usize>) -> Self {
        match self {
            Self::Signs { first, factors } => Self::Signs {
                first: first + scores.start as u32,
                factors: factors[scores].to_vec(),
            },
            Self::Joint { .. } => self.clone(),
        }
    }

    /// The number of terms in a row.
    pub fn terms(&self) -> usize {
        self.outputs() - usize::from(self.is_joint())
    }

    /// The class of a joint row's term.
    #[inline]
    pub fn class_of_term(&self, label: u32, term: usize) -> usize {
        if term == label as usize { self.terms() } else { term }
    }

    /// Sets each term to `offset` plus its difference of scores.
    pub fn to_terms(&self, labels: &[u32], scores: &[f64], offset: f64, terms: &mut [f64]) {
        let (k, m) = (self.outputs(), self.terms());
        if let Self::Signs { first, .. } = self {
            return signed(*first, k, labels, scores, offset, terms);
        }
        vectorized(
            #[inline(always)]
            || {
                for ((scores, terms), &label) in
                    scores.chunks_exact(k).zip(terms.chunks_exact_mut(m)).zip(labels)
                {
                    let own = scores[label as usize];
                    terms
                        .iter_mut()
                        .zip(scores)
                        .for_each(|(term, score)| *term = (score - own) + offset);
                    if let Some(term) = terms.get_mut(label as usize) {
                        *term = (scores[m] - own) + offset;
                    }
                }
            },
        );
    }

    /// The transpose of [`Self::to_terms`]: dual variables in the terms become dual variables in the scores.
    pub fn to_scores(&self, labels: &[u32], duals: &[f64], scores: &mut [f64]) {
        let (k, m) = (self.outputs(), self.terms());
        if let Self::Signs { first, .. } = self {
            return signed(*first, k, labels, duals, 0.0, scores);
        }
        vectorized(
            #[inline(always)]
            || {
                for ((duals, scores), &label) in
                    duals.chunks_exact(m).zip(scores.chunks_exact_mut(k)).zip(labels)
                {
                    scores.iter_mut().zip(duals).for_each(|(score, slope)| *score = *slope);
                    scores[m] = duals.get(label as usize).copied().unwrap_or(0.0);
                    scores[label as usize] = -vector::sum(duals);
                }
            },
        );
    }

    /// Undoes [`Self::to_scores`] for one row.
    pub fn to_duals(&self, label: u32, scores: &[f64], duals: &mut [f64]) {
        match self {
            Self::Signs { .. } => self.to_scores(&[label], scores, duals),
            Self::Joint { .. } => {
                (0..)
                    .zip(duals)
                    .for_each(|(j, slope)| *slope = scores[self.class_of_term(label, j)]);
            }
        }
    }

    /// The score in which a row's class is the positive one, with its factor there, if not 1.
    #[inline]
    pub fn positive_factor(&self, label: u32) -> Option<(usize, f64)> {
        let Self::Signs { first, factors } = self else { return None };
        let c = label.wrapping_sub(*first) as usize;
        factors.get(c).filter(|&&factor| factor != 1.0).map(|&factor| (c, factor))
    }

    pub fn has_factors(&self) -> bool {
        matches!(self, Self::Signs { factors, .. } if factors.iter().any(|&factor| factor != 1.0))
    }
}

/// `offset − from` where a row's class is the positive one, and `offset + from` elsewhere.
fn signed(first: u32, k: usize, labels: &[u32], from: &[f64], offset: f64, to: &mut [f64]) {
    if k == 1 {
        let rows = to.iter_mut().zip(from).zip(labels);
        return vectorized(
            #[inline(always)]
            || {
                rows.for_each(|((to, &from), &label)| {
                    *to = offset + if label == first { -from } else { from }
                });
            },
        );
    }
    vector::update(to, from, |_, from| offset + from);
    for (row, label) in labels.iter().enumerate() {
        let c = label.wrapping_sub(first) as usize;
        if c < k {
            to[row * k + c] = offset - from[row * k + c];
        }
    }
}
