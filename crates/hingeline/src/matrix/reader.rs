//! The two products that every solver is made of: rows times weights, and rows added to weights.

use fearless_simd::dispatch;

use super::memory::Aligned;
use super::simd::{Real, lanes, level, with_real};
use super::{Features, Precision, dense, sparse, zeros};

/// Parameters θ, rearranged for the kernels of one matrix.
///
/// Outside this type θ is always a flat f64 slice, feature by feature with the bias last:
/// `theta[j * outputs + c]`.
pub(crate) struct Weights {
    pub(super) numbers: Aligned,
    pub(super) precision: Precision,
    width: usize,
    pub(super) outputs: usize,
    /// The distances from one feature to the next, and from one output to the next.
    pub(super) steps: (usize, usize),
    pub(super) len: usize,
}

impl Weights {
    pub fn zeros(features: &Features, outputs: usize, precision: Precision) -> Self {
        let (width, lanes) = (features.width(), lanes(precision));
        let steps = match (features.x.is_sparse(), outputs) {
            (true, 1) => (1, 1),
            (true, _) => (outputs.next_multiple_of(lanes), 1),
            (false, _) => (1, width.next_multiple_of(lanes)),
        };
        let len = if features.x.is_sparse() { width * steps.0 } else { outputs * steps.1 };
        let numbers = Aligned::new(len * with_real!(precision, T => size_of::<T>()));
        Self { numbers, precision, width, outputs, steps, len }
    }

    /// Packs θ. If it has no bias row, the bias is zero.
    pub fn new(features: &Features, theta: &[f64], outputs: usize, precision: Precision) -> Self {
        let mut weights = Self::zeros(features, outputs, precision);
        weights.set(0, theta);
        weights
    }

    /// Packs θ for scores in f64 arithmetic. A sparse product with one output is that in any case, so
    /// weights that lose nothing in f32 are stored so, and take half the cache.
    pub fn exact(features: &Features, theta: &[f64], outputs: usize) -> Self {
        let fits = |run: &[f64]| run.iter().fold(true, |all, &w| all & (f64::from(w as f32) == w));
        let is_narrow =
            features.overflows_cache(outputs) && outputs == 1 && theta.chunks(1024).all(fits);
        Self::new(
            features,
            theta,
            outputs,
            if is_narrow { Precision::Single } else { Precision::Double },
        )
    }

    /// Overwrites the weights of the features from `first` on.
    pub fn set(&mut self, first: usize, theta: &[f64]) {
        let (feature_step, output_step) = self.steps;
        with_real!(self.precision, T => {
            let numbers = &mut self.numbers.get_mut::<T>()[first * feature_step..];
            if feature_step == self.outputs {
                numbers.iter_mut().zip(theta).for_each(|(to, &value)| *to = T::narrow(value));
                return;
            }
            for (j, feature) in theta.chunks_exact(self.outputs).enumerate() {
                for (c, &value) in feature.iter().enumerate() {
                    numbers[j * feature_step + c * output_step] = T::narrow(value);
                }
            }
        });
    }

    /// Adds the weights of the features from `first` on to `theta`, as far as it reaches.
    pub fn add_to(&self, first: usize, theta: &mut [f64]) {
        let (feature_step, output_step) = self.steps;
        with_real!(self.precision, T => {
            let numbers = &self.numbers.get::<T>()[first * feature_step..];
            if feature_step == self.outputs {
                theta.iter_mut().zip(numbers).for_each(|(to, value)| *to += value.widen());
                return;
            }
            for (j, feature) in theta.chunks_exact_mut(self.outputs).enumerate() {
                for (c, value) in feature.iter_mut().enumerate() {
                    *value += numbers[j * feature_step + c * output_step].widen();
                }
            }
        });
    }

    pub fn to_theta(&self) -> Vec<f64> {
        let mut theta = zeros(self.width * self.outputs);
        self.add_to(0, &mut theta);
        theta
    }

    pub fn into_theta(self) -> Vec<f64> {
        match (self.precision, self.steps) == (Precision::Double, (self.outputs, 1)) {
            true => self.numbers.into_vec(),
            false => self.to_theta(),
        }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Starts fetching the weights that a sparse row will need.
    pub fn prefetch(&self, features: &Features, row: u32) {
        let step = self.steps.0 * with_real!(self.precision, T => size_of::<T>());
        let (start, span) = (self.numbers.get::<u8>().as_ptr(), features.x.span(row as usize));
        for &j in features.x.pattern.map_or(&[][..], |pattern| &pattern.indices[span]) {
            super::memory::prefetch(start.wrapping_add(j as usize * step));
        }
    }

    /// The sum of the squares of all the weights, the bias included.
    pub fn squared_norm(&self) -> f64 {
        with_real!(self.precision, T => {
            let parts = self.numbers.get::<T>()[..self.len].chunks(4096);
            let square = |part: &[T]| dispatch!(level(), simd => dense::dot(simd, part, part));
            parts.map(|part| square(part).widen()).sum()
        })
    }

    pub fn copy_from(&mut self, other: &Self) {
        with_real!(self.precision, T => {
            let numbers = &mut self.numbers.get_mut::<T>()[..self.len];
            numbers.copy_from_slice(&other.numbers.get()[..self.len]);
        });
    }

    /// Sets both to their mean.
    pub fn meet(&mut self, other: &mut Self) {
        Self::pool(vec![(0.5, self), (0.5, other)]);
    }

    pub fn clear(&mut self) {
        self.numbers.get_mut::<f64>().fill(0.0);
    }
}

/// One thread's scratch space for products with one matrix, in one precision.
pub(crate) struct Reader<'a> {
    features: &'a Features<'a>,
    precision: Precision,
    outputs: usize,
    /// Dense rows, converted, centred and padded.
    tile: Aligned,
    tile_rows: usize,
    /// The rows now in the tile, so that adding the rows just scored does not read them again.
    loaded: Vec<u32>,
    /// The rows that the caller will ask for next, and the bytes to fetch during this tile.
    expected: Vec<u32>,
    ahead: Vec<&'a [u8]>,
    /// The tile's scores or factors, `step` numbers for each row.
    narrow: Aligned,
    step: usize,
}

impl<'a> Reader<'a> {
    pub fn new(features: &'a Features<'a>, outputs: usize, precision: Precision) -> Self {
        let (size, lanes) = (with_real!(precision, T => size_of::<T>()), lanes(precision));
        let sparse = features.x.is_sparse();
        let row_bytes = if sparse { 0 } else { features.width().next_multiple_of(lanes) * size };
        let step = if sparse && outputs > 1 { outputs.next_multiple_of(lanes) } else { outputs };
        // One output reads a tile once, so it can stay in L1. More need longer runs of rows to
        // repay the traffic on their weights.
        let (bytes, fewest) = match outputs {
            1 => (16 << 10, 4),
            2..dense::MANY_OUTPUTS => (24 << 10, 16),
            _ => (1 << 20, 128),
        };
        let tile_rows = (bytes / (row_bytes + step * size)).clamp(fewest, 256).next_multiple_of(4);
        let tile_rows = tile_rows.min((32 << 20) / row_bytes.max(1)).min(features.x.rows).max(1);
        let (tile, narrow) =
            (Aligned::new(tile_rows * row_bytes), Aligned::new(tile_rows * step * size));
        Self {
            features,
            precision,
            outputs,
            tile,
            tile_rows,
            loaded: Vec::new(),
            expected: Vec::new(),
            ahead: Vec::new(),
            narrow,
            step,
        }
    }

    /// How many rows can be scored and then added while they are in cache.
    pub fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    /// The root of the sum of squares of the dense rows just read: a bound on each one's length.
    pub fn tile_length(&self, weights: &Weights) -> f64 {
        with_real!(self.precision, T => {
            let tile = &self.tile.get::<T>()[..self.loaded.len() * weights.steps.1];
            dispatch!(level(), simd => dense::dot(simd, tile, tile)).widen().sqrt()
        })
    }

    /// Names the rows that will be scored after the next ones, so that they are fetched meanwhile.
    pub fn expect(&mut self, rows: &[u32]) {
        self.expect_dense(rows);
        if self.features.x.is_sparse()
            && (self.outputs > 1 || self.features.entries_per_row() < 100)
        {
            rows.iter().take(self.tile_rows).for_each(|&row| self.features.prefetch(row));
        }
    }

    /// As [`Self::expect`], for rows in order: the processor fetches sparse ones by itself.
    pub fn expect_dense(&mut self, rows: &[u32]) {
        rows[..rows.len().min(self.tile_rows)].clone_into(&mut self.expected);
    }

    /// Sets `scores[r * outputs + c]` to output c's score of `rows[r]`.
    pub fn scores(&mut self, rows: &[u32], weights: &Weights, scores: &mut [f64]) {
        assert!(weights.precision == self.precision && weights.outputs == self.outputs);
        with_real!(self.precision, T => self.scores_as::<T>(rows, weights, scores));
    }

    /// Adds `factors[r * outputs + c]` times `rows[r]` to output c's weights.
    pub fn add(&mut self, rows: &[u32], factors: &[f64], weights: &mut Weights) {
        assert!(weights.precision == self.precision && weights.outputs == self.outputs);
        with_real!(self.precision, T => self.add_as::<T>(rows, factors, weights));
    }

    fn scores_as<T: Real>(&mut self, rows: &[u32], weights: &Weights, scores: &mut [f64]) {
        let numbers = &weights.numbers.get::<T>()[..weights.len];
        if let (Some(pattern), 1) = (self.features.x.pattern, self.outputs) {
            let (rows, scores) = ((rows, self.expected.first()), &mut scores[..rows.len()]);
            return sparse::dots(self.features, pattern, rows, numbers, scores);
        }
        for (at, scores) in scores[..rows.len() * self.outputs]
            .chunks_mut(self.tile_rows * self.outputs)
            .enumerate()
        {
            let rows = self.load::<T>(&rows[at * self.tile_rows..], weights);
            let narrow = &mut self.narrow.get_mut::<T>()[..rows.len() * self.step];
            if let Some(pattern) = self.features.x.pattern {
                sparse::scores(self.features, pattern, rows, (numbers, self.step), narrow);
            } else {
                let tile = &self.tile.get()[..rows.len() * weights.steps.1];
                dense::scores(tile, numbers, weights.steps.1, narrow, &self.ahead);
            }
            convert((narrow, self.step), (scores, self.outputs), T::widen);
        }
    }

    fn add_as<T: Real>(&mut self, rows: &[u32], factors: &[f64], weights: &mut Weights) {
        if let (Some(pattern), 1) = (self.features.x.pattern, self.outputs) {
            let (factors, numbers) = (&factors[..rows.len()], weights.numbers.get_mut::<T>());
            return sparse::add_multiples(self.features, pattern, rows, factors, numbers);
        }
        for (at, factors) in
            factors[..rows.len() * self.outputs].chunks(self.tile_rows * self.outputs).enumerate()
        {
            let rows = self.load::<T>(&rows[at * self.tile_rows..], weights);
            let narrow = &mut self.narrow.get_mut::<T>()[..rows.len() * self.step];
            convert((factors, self.outputs), (narrow, self.step), T::flushed);
            let numbers = &mut weights.numbers.get_mut::<T>()[..weights.len];
            if let Some(pattern) = self.features.x.pattern {
                sparse::add(self.features, pattern, rows, narrow, (numbers, self.step));
            } else {
                let tile = &self.tile.get()[..rows.len() * weights.steps.1];
                dense::add(tile, narrow, weights.steps.1, numbers, &self.ahead);
            }
        }
    }

    /// Takes a tile's worth of `rows`, and notes the bytes to fetch for the tile after.
    fn load<'r, T: Real>(&mut self, rows: &'r [u32], weights: &Weights) -> &'r [u32] {
        let (rows, rest) = rows.split_at(self.tile_rows.min(rows.len()));
        if self.features.x.is_sparse() {
            return rows;
        }
        if self.loaded != rows {
            self.features.load::<T>(rows, self.tile.get_mut(), weights.steps.1);
            rows.clone_into(&mut self.loaded);
        }
        let next =
            if rest.is_empty() { &self.expected } else { &rest[..self.tile_rows.min(rest.len())] };
        self.ahead.clear();
        self.ahead.extend(self.features.spans_of(next));
        if rest.is_empty() {
            self.expected.clear();
        }
        rows
    }
}

/// Copies rows between two layouts, one of which may be padded.
#[inline(always)]
fn convert<A: Copy, B>(from: (&[A], usize), to: (&mut [B], usize), change: impl Fn(A) -> B) {
    let copy =
        |from: &[A], to: &mut [B]| to.iter_mut().zip(from).for_each(|(b, &a)| *b = change(a));
    if from.1 == to.1 {
        copy(from.0, to.0);
    } else {
        from.0.chunks(from.1).zip(to.0.chunks_mut(to.1)).for_each(|(from, to)| copy(from, to));
    }
}
