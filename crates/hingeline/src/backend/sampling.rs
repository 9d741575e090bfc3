//! Weighted lists of rows, in increasing order, and samples of them.

use crate::linalg::vector;

/// The rows of one Gram matrix.
#[derive(Clone, Default)]
pub(crate) struct WeightedRows {
    pub ids: Vec<u32>,
    pub weights: Vec<f64>,
}

/// How many times likelier than its curvature alone says each row is to be drawn. A sample that
/// missed a very long row would miss most of the curvature in that row's direction.
#[derive(Default)]
pub(crate) struct Importance {
    /// Powers of two, by row of the matrix; empty if the rows are of like length.
    exponents: Vec<u8>,
}

impl Importance {
    pub fn new(ids: &[u32], squared_norms: &[f64]) -> Self {
        let sample = squared_norms.iter().step_by((squared_norms.len() / 256) | 1);
        let mut sample: Vec<f64> = sample.copied().filter(|&norm| norm > 0.0).collect();
        sample.sort_by(f64::total_cmp);
        let median = sample.get(sample.len() / 2).copied().unwrap_or(f64::INFINITY);
        if !squared_norms.iter().any(|&norm| norm > 30.0 * median) {
            return Self::default();
        }
        let mut exponents = vec![0; ids.iter().max().map_or(0, |&id| id as usize + 1)];
        for (&id, norm) in ids.iter().zip(squared_norms) {
            exponents[id as usize] = ((norm / median) as u32).clamp(1, 256).ilog2() as u8;
        }
        Self { exponents }
    }

    #[inline]
    pub fn of(&self, id: u32) -> f64 {
        self.exponents.get(id as usize).map_or(1.0, |&exponent| f64::from(1 << exponent))
    }

    /// Takes it back out of the weights of drawn rows.
    pub fn remove(&self, members: &mut WeightedRows) {
        if !self.exponents.is_empty() {
            members.weights.iter_mut().zip(&members.ids).for_each(|(w, &id)| *w /= self.of(id));
        }
    }
}

/// A list that sheds most of its light rows as it grows, well short of where a draw would.
#[derive(Clone, Default)]
pub(super) struct Shortlist {
    pub members: WeightedRows,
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

impl WeightedRows {
    #[inline]
    pub fn push(&mut self, id: u32, weight: f64) {
        if weight > 0.0 {
            self.ids.push(id);
            self.weights.push(weight);
        }
    }

    fn joined(parts: &[&Self]) -> Self {
        let (ids, weights): (Vec<_>, Vec<_>) =
            parts.iter().map(|part| (&part.ids[..], &part.weights[..])).unzip();
        Self { ids: ids.concat(), weights: weights.concat() }
    }

    /// Joins the parts. Past `target` rows, draws rows in proportion to their weight, without bias:
    /// the heavy ones are all kept, and the rest are stratified.
    pub fn draw(parts: &[&Self], target: f64, seed: u64) -> (Self, bool) {
        let all = || parts.iter().flat_map(|part| part.ids.iter().zip(&part.weights));
        if parts.iter().map(|part| part.ids.len()).sum::<usize>() as f64 <= target {
            return (Self::joined(parts), false);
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

    /// The rows to add to `ratio` times this list's matrix to make `new`'s. Those that lose weight
    /// come last, with negative weights.
    pub fn changes_to(&self, ratio: f64, new: &Self) -> Self {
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
        let [mut joined, left] = changes;
        joined.ids.extend(left.ids);
        joined.weights.extend(left.weights.iter().map(|weight| -weight));
        joined
    }

    /// The heaviest `count` rows of the parts, and the weight of the rest.
    pub fn heaviest(parts: &[&Self], count: usize) -> (Self, f64) {
        let all = Self::joined(parts);
        if all.ids.len() <= count {
            return (all, 0.0);
        }
        let mut all: Vec<(u32, f64)> = all.ids.into_iter().zip(all.weights).collect();
        all.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1));
        let rest = all.drain(count..).map(|row| row.1).sum();
        all.sort_unstable_by_key(|row| row.0);
        let (ids, weights) = all.into_iter().unzip();
        (Self { ids, weights }, rest)
    }

    pub fn lightest(&self) -> f64 {
        self.weights.iter().copied().fold(f64::MAX, f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_keeps_a_very_long_row_at_its_own_weight_and_stands_for_the_rest() {
        let ids: Vec<u32> = (0..10_000).collect();
        let norms: Vec<f64> = ids.iter().map(|&id| if id == 1234 { 1e6 } else { 1.0 }).collect();
        let (importance, mut list) = (Importance::new(&ids, &norms), Shortlist::new(100.0));
        ids.iter().for_each(|&id| list.push(id, 0.3 * importance.of(id)));
        let (mut drawn, _) = WeightedRows::draw(&[&list.members], 100.0, 0);
        importance.remove(&mut drawn);
        assert_eq!(drawn.ids.binary_search(&1234).map(|at| drawn.weights[at]), Ok(0.3));
        assert!(drawn.ids.len() < 110 && (vector::sum(&drawn.weights) - 3000.0).abs() < 100.0);
    }
}
