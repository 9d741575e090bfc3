//! Columns as a descent sees them: (x − centre) · factor.

use serde::{Deserialize, Serialize};

use crate::linalg::Moments;
use crate::{Bias, Data, Result, Settings, limits};

/// Columns are uneven when the entries' mean square is this many times their lower quartile.
const UNEVEN: f64 = 300.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaling {
    pub centres: Vec<f64>,
    pub factors: Vec<f64>,
    /// The columns that have a centre, in order.
    pub centred: Vec<usize>,
}

impl Scaling {
    /// Gives each column a standard deviation of 1.
    pub fn standard(settings: &Settings, data: &Data<'_>) -> Result<Self> {
        Self::new(settings, data, f64::recip)
    }

    /// Brings large columns down to the size of the small ones, if a sample shows them uneven.
    pub fn levelling(settings: &Settings, data: &Data<'_>, rows: &[u32]) -> Result<Option<Self>> {
        let mut squares = Vec::new();
        for &row in rows.iter().step_by(rows.len() / 16 + 1) {
            data.x
                .for_each_in_row(row as usize, |_, x| squares.extend((x != 0.0).then_some(x * x)));
        }
        let (count, sum) = (squares.len(), squares.iter().sum::<f64>());
        let quartile =
            (count > 0).then(|| *squares.select_nth_unstable_by(count / 4, f64::total_cmp).1);
        let uneven = quartile.filter(|quartile| sum > UNEVEN * quartile * count as f64);
        let level = |quartile: f64| quartile.sqrt().clamp(1e-20, 1.0);
        uneven
            .map(|quartile| Self::new(settings, data, |spread| (level(quartile) / spread).min(1.0)))
            .transpose()
    }

    /// Whether it could be a scaling of this many columns.
    pub fn is_possible(&self, columns: usize) -> bool {
        (self.centres.len(), self.factors.len()) == (columns, columns)
            && self.centres.iter().all(|centre| centre.is_finite())
            && self.factors.iter().all(|&factor| factor > 0.0 && factor.is_finite())
            && self.centred.is_sorted_by(|a, b| a < b)
            && self.centred.last().is_none_or(|&column| column < columns)
    }

    /// With a free bias, centring changes nothing but the conditioning. Sparse rows must stay sparse,
    /// so there it is only for columns whose mean exceeds their spread, which most rows hold anyway.
    fn new(settings: &Settings, data: &Data<'_>, factor: impl Fn(f64) -> f64) -> Result<Self> {
        data.x
            .check_entries(data.rows().filter(|&row| data.weight(row) > 0.0), limits::MAGNITUDE)?;
        let moments = Moments::of(data);
        let spreads = moments.scales();
        let is_centred = |&j: &usize| {
            settings.bias == Bias::Free
                && (!data.x.is_sparse() || moments.mean[j].abs() > spreads[j])
        };
        let centred: Vec<usize> = (0..spreads.len()).filter(is_centred).collect();
        let mut centres = vec![0.0; spreads.len()];
        centred.iter().for_each(|&j| centres[j] = moments.mean[j]);
        Ok(Self { centres, factors: spreads.into_iter().map(factor).collect(), centred })
    }
}
