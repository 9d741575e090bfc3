//! Rows that repeat, as those of a table of categories do. Copies of a row with one label are that
//! row at their summed weight, and they share its dual variables.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::backend::Dataset;
use crate::certificate::Verdict;
use crate::linalg::vector::pick_rows;
use crate::problem::{Start, Targets};
use crate::{Result, threads};

/// Rows sorted into groups of equal ones.
#[derive(Default)]
pub(crate) struct Duplicates {
    /// The place of each group's first row, in order.
    firsts: Vec<usize>,
    /// Each row's group.
    groups: Vec<u32>,
}

impl Duplicates {
    /// Returns nothing if there are over `most` groups.
    pub fn find(data: &Dataset, most: usize) -> Option<Self> {
        let count = data.ids.len();
        let parts =
            threads::map(threads::split(count, 10 * count), |part| Self::among(data, part, most));
        let parts: Vec<Self> = parts.into_iter().collect::<Option<_>>()?;
        let joined =
            Self::among(data, parts.iter().flat_map(|part| part.firsts.iter().copied()), most)?;
        let (mut groups, mut renamed) = (Vec::with_capacity(count), &joined.groups[..]);
        for part in &parts {
            groups.extend(part.groups.iter().map(|&group| renamed[group as usize]));
            renamed = &renamed[part.firsts.len()..];
        }
        Some(Self { groups, ..joined })
    }

    /// Groups the rows at these places, unless there are over `most` groups.
    fn among(data: &Dataset, places: impl Iterator<Item = usize>, most: usize) -> Option<Self> {
        let (mut seen, mut found) = (HashMap::default(), Self::default());
        found.groups.reserve(places.size_hint().0);
        for i in places {
            let group = match seen
                .entry((data.targets.labels[i], data.features.x.row_bytes(data.ids[i])))
            {
                Entry::Occupied(group) => *group.get(),
                Entry::Vacant(_) if found.firsts.len() == most => return None,
                Entry::Vacant(slot) => {
                    found.firsts.push(i);
                    *slot.insert(found.firsts.len() as u32 - 1)
                }
            };
            found.groups.push(group);
        }
        Some(found)
    }

    /// Calls `solve` on one row of each group. The start and the solution are those of all the rows.
    pub fn solve(
        &self,
        data: &Dataset,
        start: Option<Start>,
        solve: impl FnOnce(&Dataset, Option<Start>) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let labels: Vec<u32> = self.firsts.iter().map(|&i| data.targets.labels[i]).collect();
        let mut weights = vec![0.0; labels.len()];
        self.groups
            .iter()
            .zip(data.targets.weights)
            .for_each(|(&group, weight)| weights[group as usize] += weight);
        let count = self.groups.len();
        let pick = |duals: Vec<f64>| pick_rows(&duals, count, self.firsts.iter().copied());
        let start = start.map(|start| Start { duals: start.duals.map(pick), ..start });
        let part = data.part(&self.firsts, Targets { labels: &labels, weights: &weights });
        Ok(solve(&part, start)?.for_copies(&self.groups, labels.len()))
    }
}

/// Chao's estimate (1984) from a sample: many rows seen once and few seen twice mean many unseen.
pub(crate) fn estimate_distinct(data: &Dataset) -> f64 {
    let count = data.ids.len();
    let mut rng = fastrand::Rng::with_seed(0);
    // Drawn with no regard to order, since copies may lie side by side.
    let mut places: Vec<usize> = (0..5 * count.isqrt()).map(|_| rng.usize(..count)).collect();
    places.sort_unstable();
    places.dedup();
    let sample = Duplicates::among(data, places.into_iter(), count).unwrap_or_default();
    let mut sizes = vec![0; sample.firsts.len()];
    sample.groups.iter().for_each(|&group| sizes[group as usize] += 1);
    let seen = |times| sizes.iter().filter(|&&size| size == times).count() as f64;
    sizes.len() as f64 + seen(1) * seen(1) / (2.0 * seen(2) + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::linalg::Features;

    fn find(values: &[f64], labels: &[u32]) -> Option<Duplicates> {
        let features = Features::new(Matrix::dense(values, labels.len(), 1).unwrap(), 1.0);
        let (ids, weights) = ((0..labels.len() as u32).collect(), vec![1.0; labels.len()]);
        let data =
            Dataset::new(features, ids, Targets { labels, weights: &weights }, 1 << 20).unwrap();
        crate::with_threads(3, || Duplicates::find(&data, 6000)).unwrap()
    }

    #[test]
    fn rows_are_grouped_by_their_values_and_label_in_order_of_appearance() {
        let values: Vec<f64> = (0..12_000).map(|row| f64::from(row / 100)).collect();
        let labels: Vec<u32> = (0..12_000).map(|row| row % 2).collect();
        let repeats = find(&values, &labels).unwrap();
        assert!(repeats.groups.into_iter().eq((0..12_000).map(|row| row / 100 * 2 + row % 2)));
        assert!(repeats.firsts.into_iter().eq((0..240).map(|group| group / 2 * 100 + group % 2)));
    }

    #[test]
    fn one_common_row_among_distinct_ones_is_not_worth_merging() {
        let values: Vec<f64> = (0..12_000).map(|row| f64::from(row.max(4000))).collect();
        assert!(find(&values, &[0; 12_000]).is_none());
    }
}
