//! Missing cells, filled from a fit's own rows so that held-out rows teach it nothing.

use crate::{Control, Data, Fit, MatrixBuf, Model, Result, Settings};

/// A column whose missing cells hold a stand-in value, with the column that is 1 in those rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fill {
    /// The column of values.
    pub column: usize,
    /// The column that marks the missing ones.
    pub indicator: usize,
    /// What the missing cells hold.
    pub value: f64,
}

impl Fill {
    /// The median of some values, if there are any.
    pub fn median(mut values: Vec<f64>) -> Option<f64> {
        let count = values.len();
        let (below, &mut middle, _) =
            (count > 0).then(|| values.select_nth_unstable_by(count / 2, f64::total_cmp))?;
        let lower = below.iter().copied().reduce(f64::max).filter(|_| count.is_multiple_of(2));
        Some(lower.map_or(middle, |lower| lower.midpoint(middle)))
    }

    /// How far the median of the rows in use is from the stand-in.
    fn correction(&self, data: &Data) -> f64 {
        let known = data.rows().filter(|&row| data.x.get(row, self.indicator) == 0.0);
        Self::median(known.map(|row| data.x.get(row, self.column)).collect())
            .map_or(0.0, |median| median - self.value)
    }
}

/// Fits with each missing cell at the median of the rows in use. The difference from the stand-in
/// goes into the indicator's weight, so the model takes the matrix as it is.
pub(crate) fn fit(settings: &Settings, data: &Data, control: Control) -> Result<Fit> {
    let plain = Data { fills: &[], ..*data };
    let changes: Vec<(&Fill, f64)> = data
        .fills
        .iter()
        .map(|fill| (fill, fill.correction(data)))
        .filter(|change| change.1 != 0.0)
        .collect();
    if changes.is_empty() {
        return settings.fit_with(&plain, control);
    }
    let (x, mut used) = (data.x, data.rows().peekable());
    let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    for row in 0..x.rows() {
        if used.next_if_eq(&row).is_some() {
            let mut push = |column: usize, value: f64| {
                values.extend((value != 0.0).then_some(value));
                indices.extend((value != 0.0).then_some(column as u32));
            };
            x.for_each_in_row(row, &mut push);
            // Entries that share a column are added.
            changes
                .iter()
                .for_each(|(fill, change)| push(fill.column, change * x.get(row, fill.indicator)));
        }
        offsets.push(values.len());
    }
    let refilled = MatrixBuf::csr(values, indices, offsets, x.columns())?;

    let convert = |mut fit: Fit, sign: f64| {
        let (k, mut weights) = (fit.model.score_count(), fit.model.weights().to_vec());
        for (fill, change) in changes.iter().filter(|_| fit.model.features() == x.columns()) {
            (0..k).for_each(|c| {
                weights[fill.indicator * k + c] += sign * change * weights[fill.column * k + c]
            });
        }
        fit.model = Model::new(weights, fit.model.bias().to_vec(), fit.model.link().clone())?;
        Ok(fit)
    };
    let warm = control.warm_start.map(|warm| convert(warm.clone(), -1.0)).transpose()?;
    let control = Control { warm_start: warm.as_ref(), ..control };
    convert(settings.fit_with(&Data { x: refilled.view(), ..plain }, control)?, 1.0)
}
