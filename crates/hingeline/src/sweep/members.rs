//! Weighted lists of rows, in increasing order, and samples of them.

use crate::matrix::vector;

/// The rows of one Gram matrix.
#[derive(Clone, Default)]
pub(crate) struct Members {
    pub ids: Vec<u32>,
    pub weights: Vec<f64>,
}

/// A list that sheds most of its light rows as it grows, well short of where a draw would.
#[derive(Clone, Default)]
pub(super) struct Shortlist {
    pub members: Members,
    /// Lighter rows are pooled, and the one that fills the pool stands for it.
    floor: f64,
    pool: f64,
    total: f64,
    target: f64,
}

impl Shortlist {
    pub fn new(target: f64) -> Self {
        Self { target, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, id: u32, mut weight: f64) {
        if weight <= self.floor {
            self.pool += weight;
            if self.pool <= self.floor {
                return;
            }
            self.pool -= self.floor;
            weight = self.floor;
        }
        self.members.push(id, weight);
        self.total += weight;
        if self.members.ids.len() as f64 > self.target {
            self.floor = 0.5 * self.total / self.target;
        }
    }
}

impl Members {
    #[inline]
    pub fn push(&mut self, id: u32, weight: f64) {
        if weight > 0.0 {
            self.ids.push(id);
            self.weights.push(weight);
        }
    }

    /// Joins the parts. Past `target` rows, draws rows in proportion to their weight, without bias:
    /// the heavy ones are all kept, and the rest are stratified.
    pub fn draw(parts: &[&Self], target: f64, seed: u64) -> (Self, bool) {
        let all = || parts.iter().flat_map(|part| part.ids.iter().zip(&part.weights));
        if parts.iter().map(|part| part.ids.len()).sum::<usize>() as f64 <= target {
            let (ids, weights) = all().unzip();
            return (Self { ids, weights }, false);
        }
        let mut level = parts.iter().map(|part| vector::sum(&part.weights)).sum::<f64>() / target;
        // Rows above the level use one draw each, so lower it to spend the draws that they leave.
        for _ in 0..2 {
            let used =
                |part: &&Self| part.weights.iter().map(|weight| weight.min(level)).sum::<f64>();
            level = parts.iter().map(used).sum::<f64>() / target;
        }
        let (mut drawn, mut rng) = (Self::default(), fastrand::Rng::with_seed(seed));
        let (mut passed, mut strata, mut next) = (0.0, 0.0, level * rng.f64());
        for (&id, &weight) in all() {
            if weight >= level {
                drawn.push(id, weight);
                continue;
            }
            passed += weight;
            if passed > next {
                drawn.push(id, level);
                strata += 1.0;
                next = level * (strata + rng.f64());
            }
        }
        (drawn, true)
    }

    /// The rows to add to `ratio` times this list's matrix, and those to take away, to make `new`'s.
    pub fn changes_to(&self, ratio: f64, new: &Self) -> [Self; 2] {
        let (mut changes, mut old) =
            ([Self::default(), Self::default()], self.ids.iter().zip(&self.weights).peekable());
        for (&id, &weight) in new.ids.iter().zip(&new.weights) {
            while let Some((&gone, weight)) = old.next_if(|(earlier, _)| **earlier < id) {
                changes[1].push(gone, ratio * weight);
            }
            let change = weight
                - old.next_if(|(same, _)| **same == id).map_or(0.0, |(_, weight)| ratio * weight);
            if change.abs() > 1e-13 * weight {
                changes[usize::from(change < 0.0)].push(id, change.abs());
            }
        }
        old.for_each(|(&gone, weight)| changes[1].push(gone, ratio * weight));
        changes
    }

    /// The heaviest `count` rows of the parts, and the weight of the rest.
    pub fn heaviest(parts: &[&Self], count: usize) -> (Self, f64) {
        let all = parts
            .iter()
            .flat_map(|part| part.ids.iter().copied().zip(part.weights.iter().copied()));
        let (mut all, mut rest): (Vec<(u32, f64)>, _) = (all.collect(), 0.0);
        if all.len() > count {
            all.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1));
            rest = all.drain(count..).map(|row| row.1).sum();
            all.sort_unstable_by_key(|row| row.0);
        }
        let (ids, weights) = all.into_iter().unzip();
        (Self { ids, weights }, rest)
    }

    pub fn lightest(&self) -> f64 {
        self.weights.iter().copied().fold(f64::MAX, f64::min)
    }
}
