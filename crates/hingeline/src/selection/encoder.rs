//! Features that are learnt from rows, and so must be learnt again in each fold.

use crate::error::check_len;
use crate::{Data, MatrixBuf, Result};

/// Whatever made the features from raw data by learning from them: medians, a vocabulary.
///
/// Cross-validation and calibration ask it for each fold's own features, so that the rows kept out
/// teach it nothing. See [`Data::with_encoder`].
pub trait FoldEncoder: Sync {
    /// The features of every row, as learnt from the `training` rows alone; or `None` if those at
    /// hand give the same fit. Their number may differ from fold to fold.
    fn encode_fold(&self, training: &[u32]) -> Result<Option<MatrixBuf>>;
}

impl std::fmt::Debug for dyn FoldEncoder + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("FoldEncoder")
    }
}

/// One fold's features, if it has its own.
pub(super) struct FoldFeatures(Option<MatrixBuf>);

impl FoldFeatures {
    pub fn new(data: &Data<'_>, training: &[u32]) -> Result<Self> {
        let Some(encoder) = data.encoder else { return Ok(Self(None)) };
        let own = encoder.encode_fold(training)?;
        if let Some(own) = &own {
            check_len("encoded rows", data.x.rows(), own.view().rows())?;
        }
        Ok(Self(own))
    }

    /// The same rows and labels, with the fold's features.
    pub fn apply<'a>(&'a self, data: &Data<'a>) -> Data<'a> {
        Data { x: self.0.as_ref().map_or(data.x, MatrixBuf::view), encoder: None, ..*data }
    }
}

/// The median of some values, if there are any.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let count = values.len();
    let (below, &mut middle, _) =
        (count > 0).then(|| values.select_nth_unstable_by(count / 2, f64::total_cmp))?;
    let lower = below.iter().copied().reduce(f64::max).filter(|_| count.is_multiple_of(2));
    Some(lower.map_or(middle, |lower| lower.midpoint(middle)))
}
