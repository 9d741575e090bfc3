//! What a fit is planned from.

use serde::{Deserialize, Serialize};

use crate::error::check_size;
use crate::linalg::{Features, Moments, vector};
use crate::problem::Classes;
use crate::{Data, Result};

/// Apart from `widths`, it counts only rows with a weight above zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Survey {
    /// The least and the most columns of any block. If they differ, the rest means nothing.
    pub widths: Option<(usize, usize)>,
    /// Each class's summed weight, and its number of rows.
    pub totals: Vec<f64>,
    pub counts: Vec<f64>,
    pub moments: Moments,
    /// Summed over rows: their stored entries, and the work of a Gram matrix.
    pub entries: usize,
    pub gram_work: usize,
    /// If any block is sparse, the columns in which all its rows have an offset.
    pub offset_columns: Option<Vec<usize>>,
}

impl Survey {
    pub fn of(data: &Data) -> Result<Self> {
        let (x, totals) = (data.x, Classes::totals(data));
        let (widths, mut counts) = (Some((x.columns(), x.columns())), vec![0.0; data.classes]);
        let ids: Vec<u32> =
            data.rows().filter(|&row| data.weight(row) > 0.0).map(|row| row as u32).collect();
        if ids.is_empty() {
            return Ok(Self { widths, totals, counts, ..Self::default() });
        }
        // A width that no fit could take must be refused before anything is sized by it.
        check_size(x.columns(), 1, 0)?;
        let features = Features::new(x, 0.0);
        features.squared_norms(&ids)?;
        ids.iter().for_each(|&id| counts[data.labels[id as usize] as usize] += 1.0);
        let weights: Vec<f64> = ids.iter().map(|&id| data.weight(id as usize)).collect();
        Ok(Self {
            widths,
            totals,
            counts,
            moments: x.moments(&ids, &weights),
            entries: ids.len() * features.entries_per_row(),
            gram_work: ids.len() * features.gram_work_per_row(),
            offset_columns: x
                .is_sparse()
                .then(|| x.offset_columns(&ids).iter().map(|offset| offset.0).collect()),
        })
    }

    /// Whether its lists are as long as they should be, as they may not be after a bad message.
    pub fn is_whole(&self) -> bool {
        let Moments { weight, mean, squares, .. } = &self.moments;
        let has_columns = |(least, most): (usize, usize)| least != most || mean.len() == most;
        let columns = self.offset_columns.iter().flatten();
        self.totals.len() == self.counts.len()
            && mean.len() == squares.len()
            && (*weight == 0.0 || self.widths.is_some_and(has_columns))
            && columns.copied().all(|j| j < mean.len())
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.widths =
            self.widths.into_iter().chain(other.widths).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        if self.widths.is_none_or(|(least, most)| least != most) {
            return self;
        }
        self.know_of(other.totals.len());
        vector::add_scaled(&mut self.totals[..other.totals.len()], 1.0, &other.totals);
        vector::add_scaled(&mut self.counts[..other.counts.len()], 1.0, &other.counts);
        let common = |a: Vec<usize>, b: Vec<usize>| {
            a.into_iter().filter(|j| b.binary_search(j).is_ok()).collect()
        };
        Self {
            moments: self.moments.merge(other.moments),
            entries: self.entries + other.entries,
            gram_work: self.gram_work + other.gram_work,
            offset_columns: self
                .offset_columns
                .into_iter()
                .chain(other.offset_columns)
                .reduce(common),
            ..self
        }
    }

    /// Makes room for at least this many classes.
    pub fn know_of(&mut self, classes: usize) {
        let classes = classes.max(self.totals.len());
        self.totals.resize(classes, 0.0);
        self.counts.resize(classes, 0.0);
    }
}
