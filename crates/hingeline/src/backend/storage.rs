//! Puts rows in the storage that suits them.

use super::Dataset;
use crate::linalg::{Features, Matrix, MatrixBuf, can_allocate};
use crate::problem::Targets;
use crate::{Error, Result};

/// Memory that any fit may spend, beyond half its data's size.
const BASE_BUDGET: usize = 280 << 20;

/// Sparse rows with more than this share of non-zeros are faster as dense ones.
const DENSEST_SPARSE: f64 = 0.3;
/// Dense rows with less than this share are faster as sparse ones.
const SPARSEST_DENSE: f64 = 0.15;
/// A matrix of fewer cells is always made dense, and one of up to five times as many is left so.
const SMALL_CELLS: usize = 20_000;

/// What rows are prepared for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Solve,
    /// Only to measure a given model. That saves a pass: the rows get no norms, and are not checked.
    Measure,
}

/// Whether a sparse column's offset is worth a copy without it. The solvers cope with a modest one.
pub(crate) fn is_large_offset(offset: f64) -> bool {
    offset.abs() > 1e4
}

/// As much of `budget` as the system allows, as it may not under a cap on memory.
fn granted(budget: usize) -> Result<usize> {
    // The matrix product reserves this for each thread, though it touches little of it.
    let reserved = crate::threads::shares(usize::MAX / 2).min(8) * (72 << 20);
    let granted =
        (0..6).map(|halvings| budget >> halvings).find(|budget| can_allocate(reserved + budget));
    granted.ok_or(Error::Memory { bytes: reserved + (budget >> 5) })
}

/// The caller's rows, or a copy in better storage, and the point that they are measured from.
pub(crate) struct Storage<'a> {
    x: Matrix<'a>,
    ids: &'a [u32],
    copy: Option<MatrixBuf>,
    /// What a sparse copy has had subtracted, by column.
    offsets: Vec<(usize, f64)>,
    /// What dense rows will have subtracted.
    mean: Vec<f64>,
}

impl<'a> Storage<'a> {
    /// With a free bias, moving the origin changes nothing but the conditioning, so it is moved.
    pub fn choose(x: Matrix<'a>, ids: &'a [u32], free_bias: bool) -> Self {
        let (d, cells) = (x.columns(), x.rows() * x.columns());
        let mut storage = Self { x, ids, copy: None, offsets: Vec::new(), mean: Vec::new() };
        let density = if x.is_sparse() {
            x.stored() as f64 / cells as f64
        } else {
            let density;
            (storage.mean, density) = x.sample(ids);
            density
        };
        // A copy of a mapped file could be larger than memory.
        let copy_fits = |entries: f64| 12.0 * entries < (1_u64 << 30) as f64;
        let becomes_dense = x.is_sparse()
            && (density > DENSEST_SPARSE || cells < SMALL_CELLS)
            && 8 * cells <= BASE_BUDGET / 2 + x.bytes() / 2;
        let becomes_sparse = !x.is_sparse()
            && density < SPARSEST_DENSE
            && cells > 5 * SMALL_CELLS
            && copy_fits(density * cells as f64);
        if becomes_dense {
            let copy = storage.copy.insert(x.gather(ids, (d, false), |j, value| (j as u32, value)));
            storage.mean = copy.view().sample(&(0..ids.len() as u32).collect::<Vec<_>>()).0;
        } else if becomes_sparse || x.is_sparse() {
            storage.mean.clear();
            storage.offsets = if free_bias { x.offset_columns(ids) } else { Vec::new() };
            storage.offsets.retain(|offset| becomes_sparse || is_large_offset(offset.1));
            if !storage.offsets.is_empty() {
                let origin = storage.origin(&[]);
                storage.copy =
                    Some(x.gather(ids, (d, true), |j, value| (j as u32, value - origin[j])));
            } else if becomes_sparse {
                storage.copy = Some(x.gather(ids, (d, true), |j, value| (j as u32, value)));
            }
        }
        if !free_bias {
            storage.mean.clear();
        }
        storage
    }

    /// As [`Self::choose`], for rows that will only be measured. Dense ones then repay no copy.
    pub fn for_measuring(x: Matrix<'a>, ids: &'a [u32], free_bias: bool) -> Self {
        if x.is_sparse() {
            return Self::choose(x, ids, free_bias);
        }
        let few: Vec<u32> = ids.iter().copied().step_by(ids.len() / 64 + 1).collect();
        let mean = if free_bias { x.sample(&few).0 } else { Vec::new() };
        Self { x, ids, copy: None, offsets: Vec::new(), mean }
    }

    pub fn prepare<'b>(
        &'b self,
        constant: f64,
        targets: Targets<'b>,
        purpose: Purpose,
    ) -> Result<Dataset<'b>> {
        let (x, ids) = match &self.copy {
            Some(copy) => (copy.view(), (0..self.ids.len() as u32).collect()),
            None => (self.x, self.ids.into()),
        };
        let copied = self.copy.as_ref().map_or(0, |copy| copy.view().bytes());
        let budget = (BASE_BUDGET + (self.x.bytes() / 2).min(4 << 30))
            .saturating_sub(copied)
            .max(BASE_BUDGET / 2);
        let budget = if x.stored() > 1 << 16 { granted(budget)? } else { budget };
        let features = Features::new(x, constant).centred(&self.mean);
        let prepared = match purpose {
            Purpose::Solve => Dataset::new(features, ids, targets, budget),
            Purpose::Measure => Ok(Dataset::with_norms(features, ids, targets, Vec::new(), budget)),
        };
        if matches!(prepared, Err(Error::Feature { .. }))
            || self.offsets.iter().any(|offset| offset.1.abs() > 1e49)
        {
            // Name the entry as the caller knows it.
            self.x
                .check_entries(self.ids.iter().map(|&id| id as usize), crate::limits::MAGNITUDE)?;
        }
        prepared
    }

    /// The point that the solvers measure rows from, given their centre; empty if it is zero.
    pub fn origin(&self, centre: &[f64]) -> Vec<f64> {
        if self.offsets.is_empty() {
            return centre.to_vec();
        }
        let mut origin = vec![0.0; self.x.columns()];
        self.offsets.iter().for_each(|&(j, offset)| origin[j] = offset);
        origin
    }
}
