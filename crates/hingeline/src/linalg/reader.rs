//! The two products that every solver is made of: rows times weights, and rows added to weights.

use fearless_simd::dispatch;

use super::dense::InPlace;
use super::memory::Aligned;
use super::simd::{Real, lanes, level, with_real};
use super::{Features, Precision, Weights, dense, sparse};

/// One thread's scratch space for products with one matrix, in one precision.
pub(crate) struct Reader<'a> {
    features: &'a Features<'a>,
    precision: Precision,
    outputs: usize,
    tile: Tile,
    tile_rows: usize,
    /// The rows that the caller will ask for next, and the bytes to fetch during this tile.
    expected: Vec<u32>,
    ahead: Vec<&'a [u8]>,
    /// The tile's scores or factors, `step` numbers for each row.
    narrow: Aligned,
    step: usize,
    /// Whether dense rows are read where they lie, wherever a kernel can do that.
    in_place: bool,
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
        let tile_rows =
            (bytes / (row_bytes + step * size)).clamp(fewest, dense::MOST_ROWS).next_multiple_of(4);
        let tile_rows = tile_rows.min((32 << 20) / row_bytes.max(1)).min(features.x.rows).max(1);
        let tile = Tile { numbers: Aligned::new(tile_rows * row_bytes), rows: Vec::new() };
        let narrow = Aligned::new(tile_rows * step * size);
        Self {
            features,
            precision,
            outputs,
            tile,
            tile_rows,
            expected: Vec::new(),
            ahead: Vec::new(),
            narrow,
            step,
            in_place: false,
        }
    }

    /// As [`Self::new`], but it saves copying dense rows that need no change and are not too short.
    pub fn direct(features: &'a Features<'a>, outputs: usize, precision: Precision) -> Self {
        let x = features.x;
        let in_place = !x.is_sparse()
            && x.columns >= 32
            && outputs < dense::MANY_OUTPUTS
            && x.is_single() == (precision == Precision::Single)
            && features.constant == 0.0
            && features.centre().iter().all(|&centre| centre == 0.0);
        Self { in_place, ..Self::new(features, outputs, precision) }
    }

    /// How many rows can be scored and then added while they are in cache.
    pub fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    /// The sum of the squares of a tile of dense rows just scored, and perhaps of others among them.
    pub fn squares(&self, rows: &[u32], weights: &Weights) -> f64 {
        with_real!(self.precision, T => {
            let square = |part: &[T]| dispatch!(level(), simd => dense::dot(simd, part, part)).widen();
            match self.in_place {
                true => self.features.spans_of(rows).map(bytemuck::cast_slice).map(square).sum(),
                false => square(&self.tile.numbers.get()[..rows.len() * weights.steps.1]),
            }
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

    /// For sparse rows, one output and no constant: scores each row, and at once adds the multiple of
    /// it that `factor` makes of its place and its score. The weights just read are still in cache.
    /// For scoring, each is shrunk by `threshold`.
    pub fn score_and_add(
        &self,
        rows: &[u32],
        (weights, threshold): (&mut Weights, f64),
        factor: &mut dyn FnMut(usize, f64) -> f64,
    ) {
        assert!(weights.outputs == 1 && self.features.constant == 0.0);
        with_real!(weights.precision, T => {
            let (rows, numbers) = ((rows, &self.expected[..]), weights.numbers.get_mut::<T>());
            sparse::dot_and_add(self.features.x, rows, (numbers, threshold), factor);
        });
    }

    /// Adds `factors[r * outputs + c]` times `rows[r]` to output c's weights.
    pub fn add(&mut self, rows: &[u32], factors: &[f64], weights: &mut Weights) {
        assert!(weights.precision == self.precision && weights.outputs == self.outputs);
        with_real!(self.precision, T => self.add_as::<T>(rows, factors, weights));
    }

    fn scores_as<T: Real>(&mut self, rows: &[u32], weights: &Weights, scores: &mut [f64]) {
        let numbers = &weights.numbers.get::<T>()[..weights.len];
        if let (Some(pattern), 1) = (self.features.x.pattern, self.outputs) {
            let (rows, scores) = ((rows, &self.expected[..]), &mut scores[..rows.len()]);
            return sparse::dots(self.features, pattern, rows, numbers, scores);
        }
        for (at, scores) in scores[..rows.len() * self.outputs]
            .chunks_mut(self.tile_rows * self.outputs)
            .enumerate()
        {
            let (rows, rest) = rows[at * self.tile_rows..].split_at(scores.len() / self.outputs);
            self.look_ahead(rest);
            let narrow = &mut self.narrow.get_mut::<T>()[..rows.len() * self.step];
            if let Some(pattern) = self.features.x.pattern {
                sparse::scores(self.features, pattern, rows, (numbers, self.step), narrow);
            } else if self.in_place {
                let next = if rest.is_empty() { &self.expected } else { rest };
                InPlace::new(self.features, rows).scores(numbers, weights.steps.1, narrow, next);
            } else {
                let tile = self.tile.load(self.features, rows, weights.steps.1);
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
            let (rows, rest) = rows[at * self.tile_rows..].split_at(factors.len() / self.outputs);
            self.look_ahead(rest);
            let narrow = &mut self.narrow.get_mut::<T>()[..rows.len() * self.step];
            convert((factors, self.outputs), (narrow, self.step), T::flushed);
            let numbers = &mut weights.numbers.get_mut::<T>()[..weights.len];
            if let Some(pattern) = self.features.x.pattern {
                sparse::add(self.features, pattern, rows, narrow, (numbers, self.step));
            } else if self.in_place && (self.outputs == 1 || dense::are_few(narrow, self.outputs)) {
                InPlace::new(self.features, rows).add(narrow, weights.steps.1, numbers);
            } else {
                let tile = self.tile.load(self.features, rows, weights.steps.1);
                dense::add(tile, narrow, weights.steps.1, numbers, &self.ahead);
            }
        }
    }

    /// Notes the bytes of dense rows to fetch for the next tile: from `rest`, or else those expected.
    fn look_ahead(&mut self, rest: &[u32]) {
        if self.features.x.is_sparse() || self.in_place {
            return;
        }
        let next =
            if rest.is_empty() { &self.expected } else { &rest[..self.tile_rows.min(rest.len())] };
        self.ahead.clear();
        self.ahead.extend(self.features.spans_of(next));
        if rest.is_empty() {
            self.expected.clear();
        }
    }
}

/// Dense rows, converted, centred and padded.
struct Tile {
    numbers: Aligned,
    /// Which they are, so that adding the rows just scored does not read them again.
    rows: Vec<u32>,
}

impl Tile {
    fn load<T: Real>(&mut self, features: &Features, rows: &[u32], stride: usize) -> &[T] {
        if self.rows != rows {
            features.load::<T>(rows, self.numbers.get_mut(), stride);
            rows.clone_into(&mut self.rows);
        }
        &self.numbers.get()[..rows.len() * stride]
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
