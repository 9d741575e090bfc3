//! Labelled rows, borrowed from the caller.

use crate::error::{check_len, check_limit, check_setting};
use crate::{Error, FoldEncoder, Matrix, Result, limits};

/// Features with a class for each row, and optionally weights and a choice of rows.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) labels: &'a [u32],
    pub(crate) classes: usize,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) subset: Option<&'a [u32]>,
    pub(crate) encoder: Option<&'a dyn FoldEncoder>,
}

impl<'a> Data<'a> {
    /// Pairs each row of `x` with a class number below `classes`.
    pub fn new(x: Matrix<'a>, labels: &'a [u32], classes: usize) -> Result<Self> {
        check_len("labels", x.rows(), labels.len())?;
        check_limit("classes", classes, limits::CLASSES)?;
        match labels.iter().position(|&label| label as usize >= classes) {
            Some(row) => Err(Error::Label { row, label: labels[row], classes }),
            None => Ok(Self { x, labels, classes, weights: None, subset: None, encoder: None }),
        }
    }

    /// Gives each row of the matrix a weight. A weight of 2 is the same as repeating the row.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        check_len("row weights", self.x.rows(), weights.len())?;
        match weights.iter().position(|weight| !(0.0..=limits::MAGNITUDE).contains(weight)) {
            Some(row) => Err(Error::Weight { row, value: weights[row] }),
            None => Ok(Self { weights: Some(weights), ..self }),
        }
    }

    /// Uses only these rows of the matrix, given in increasing order. Nothing is copied.
    pub fn with_subset(self, rows: &'a [u32]) -> Result<Self> {
        let valid = rows.is_sorted_by(|a, b| a < b)
            && rows.last().is_none_or(|&row| (row as usize) < self.x.rows());
        check_setting(valid, "the subset", "must list rows of the matrix in increasing order")?;
        Ok(Self { subset: Some(rows), ..self })
    }

    /// Names what made the features, so that tuning and calibration have it learn again in each
    /// fold. A plain fit takes the matrix as it is.
    #[must_use]
    pub fn with_encoder(self, encoder: &'a dyn FoldEncoder) -> Self {
        Self { encoder: Some(encoder), ..self }
    }

    /// The whole matrix, whatever the subset.
    pub fn matrix(&self) -> Matrix<'a> {
        self.x
    }

    /// The class of each row of the matrix.
    pub fn labels(&self) -> &'a [u32] {
        self.labels
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The weight of a row of the matrix.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The rows in use, in increasing order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = usize> + Clone + use<'a> {
        let subset = self.subset;
        let count = subset.map_or(self.x.rows(), <[u32]>::len);
        (0..count).map(move |i| subset.map_or(i, |rows| rows[i] as usize))
    }
}
