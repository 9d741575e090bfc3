//! Images as features: one for each channel of each pixel.

mod decode;
mod picture;
mod shape;

use std::ops::Range;
use std::path::Path;

use hingeline::limits::FEATURES;
use hingeline::{Matrix, MatrixBuf, Model, ValuesBuf};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::folder::Listing;
use crate::rows::zeroed;
use crate::{Error, ReadOptions, Result, pipeline};
use picture::Size;
pub use shape::ImageShape;

/// The shape and the scale are worked out from this many images, evenly spread.
const SAMPLE: usize = 256;
/// Images that all have one size keep it, up to this many pixels.
const KEPT_PIXELS: usize = 128 * 128;
/// Others are brought to their median size, reduced to at most this many.
const RESIZED_PIXELS: usize = 64 * 64;
/// The usual length of a row, within a factor of √2. At this length, C = 1 suits most sets.
const ROW_NORM: f64 = 2.0;
/// About how many values are predicted together.
const RUN_VALUES: usize = 1 << 17;
const DAMAGED_SHOWN: usize = 10;

/// How an image becomes a model's features: it is brought to `shape`, and each value from 0 to 255
/// becomes (value − `centre`) · `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pixels {
    /// The size of every image, and whether it is in colour.
    pub shape: ImageShape,
    /// About the mean value.
    pub centre: u8,
    /// A power of two, so that scaling is exact.
    pub scale: f32,
}

impl Pixels {
    /// Chooses the shape, unless the options give it, and the scale.
    pub(crate) fn choose(listing: &Listing, options: &ReadOptions) -> Result<Self> {
        let count = listing.len().min(SAMPLE);
        let sample: Vec<&Path> =
            (0..count).map(|at| listing.path(at * listing.len() / count)).collect();
        hingeline::with_threads(options.threads, || {
            // Damaged images are passed over here. Reading them all will name each.
            let look = |path: &&Path| {
                decode::read(path, 8).ok().map(|one| (one.shown_size(), one.has_colour()))
            };
            let (sizes, colours): (Vec<Size>, Vec<bool>) =
                sample.par_iter().filter_map(look).unzip();
            let colour = colours.contains(&true);
            let shape = options.image_shape.map_or_else(
                || ImageShape::new(usual_size(&sizes), colour),
                |given| given.or_colour(colour),
            );
            if shape.features() > FEATURES {
                return Err(invalid!(
                    "images of {shape} are past the limit of {FEATURES} features"
                ));
            }
            let sums = |path: &&Path| {
                let values = read(path, shape).ok()?.0.into_iter().map(u64::from);
                Some(values.fold([0; 3], |[n, sum, squares], v| [n + 1, sum + v, squares + v * v]))
            };
            let add = |a: [u64; 3], b: [u64; 3]| std::array::from_fn(|at| a[at] + b[at]);
            let [count, sum, squares] =
                sample.par_iter().filter_map(sums).reduce(|| [0; 3], add).map(|sum| sum as f64);
            let mean = sum / count;
            let length =
                ((squares / count - mean * mean).max(1.0) * shape.features() as f64).sqrt();
            let scale = 2_f32.powi((ROW_NORM / length).log2().round() as i32);
            Ok(Self { shape, centre: mean.round() as u8, scale })
        })?
    }

    /// The features of every image. If any is damaged, the error names them.
    pub(crate) fn read_all(
        &self,
        listing: &Listing,
        threads: usize,
        notes: &mut Vec<String>,
    ) -> Result<MatrixBuf> {
        let (rows, columns) = (listing.len(), self.shape.features());
        let mut features: Vec<f32> = zeroed(rows.saturating_mul(columns)).ok_or_else(|| {
            let size = rows * columns / 250_000_000;
            invalid!(
                "{rows} images of {} need {size} GB of memory; give a smaller --image-shape",
                self.shape
            )
        })?;
        let fill = |(row, features)| self.fill(listing.path(row), features).map_err(Box::new);
        let outcomes: Vec<_> = hingeline::with_threads(threads, || {
            features.par_chunks_mut(columns).enumerate().with_max_len(256).map(fill).collect()
        })?;
        let resized = outcomes.iter().filter(|outcome| matches!(outcome, Ok(true))).count();
        refuse(outcomes.into_iter().filter_map(|outcome| Some(*outcome.err()?)).collect())?;
        notes.extend(self.resized_note(resized));
        Ok(MatrixBuf::dense(ValuesBuf::F32(features), rows, columns)?)
    }

    /// Runs `work` on a few images at a time in parallel, and `sink` on the results in order.
    pub(crate) fn for_each_run<O: Default + Send>(
        &self,
        listing: &Listing,
        threads: usize,
        work: impl Fn(Matrix<'_>, Range<usize>) -> Result<O> + Sync + Send,
        mut sink: impl FnMut(&mut O) -> Result<()> + Send,
    ) -> Result<Option<String>> {
        let columns = self.shape.features();
        let (mut runs, mut resized) = (listing.runs((RUN_VALUES / columns).clamp(1, 32)), 0);
        pipeline::run(
            threads,
            |rows| Ok(runs.next().map(|next| *rows = next).is_some()),
            |rows: &mut Range<usize>, (features, resized, output): &mut (Vec<f32>, usize, O)| {
                features.resize(rows.len() * columns, 0.0);
                *resized = 0;
                for (row, features) in rows.clone().zip(features.chunks_mut(columns)) {
                    *resized += usize::from(self.fill(listing.path(row), features)?);
                }
                let x = Matrix::dense(features.as_slice(), rows.len(), columns)?;
                work(x, rows.clone()).map(|result| *output = result)
            },
            |(_, count, output)| {
                resized += *count;
                sink(output)
            },
        )?;
        Ok(self.resized_note(resized))
    }

    /// Writes an image's features, and says whether it had to be resized.
    fn fill(&self, path: &Path, features: &mut [f32]) -> Result<bool> {
        let (values, is_resized) = read(path, self.shape)?;
        let (centre, scale) = (f32::from(self.centre), self.scale);
        features
            .iter_mut()
            .zip(values)
            .for_each(|(feature, value)| *feature = (f32::from(value) - centre) * scale);
        Ok(is_resized)
    }

    fn resized_note(&self, count: usize) -> Option<String> {
        let (height, width) = (self.shape.height(), self.shape.width());
        (count > 0).then(|| format!("{count} image(s) were resized to {height}x{width}"))
    }

    /// The words for how images are treated.
    pub(crate) fn treatment(&self) -> String {
        let (height, width, divisor) =
            (self.shape.height(), self.shape.width(), self.scale.recip());
        let kind = if self.shape.channels() == 3 { "colour" } else { "grey" };
        format!("{height}x{width} in {kind}, as (value − {}) / {divisor}", self.centre)
    }

    pub(crate) fn feature_names(&self) -> Vec<String> {
        let channels: &[&str] =
            if self.shape.channels() == 3 { &[" red", " green", " blue"] } else { &[""] };
        let name = |feature: usize| {
            let (pixel, channel) = (feature / channels.len(), channels[feature % channels.len()]);
            format!(
                "row {} column {}{channel}",
                pixel / self.shape.width(),
                pixel % self.shape.width()
            )
        };
        (0..self.shape.features()).map(name).collect()
    }

    /// A model of these features as one that takes the values from 0 to 255.
    pub(crate) fn unscaled(&self, model: &Model) -> Result<Model> {
        let weights: Vec<f64> =
            model.weights().iter().map(|weight| weight * f64::from(self.scale)).collect();
        let mut bias = model.bias().to_vec();
        for feature in weights.chunks(bias.len()) {
            bias.iter_mut()
                .zip(feature)
                .for_each(|(bias, weight)| *bias -= f64::from(self.centre) * weight);
        }
        Ok(Model::new(weights, bias, model.link().clone())?)
    }
}

/// An image's values in `shape`, and whether it had another size.
fn read(path: &Path, shape: ImageShape) -> Result<(Vec<u8>, bool)> {
    let picture = decode::read(path, shape.height().max(shape.width()))?;
    let is_resized = picture.shown_size() != (shape.height(), shape.width());
    Ok((picture.into_shape(shape).map_err(|error| error.in_file(path))?, is_resized))
}

fn usual_size(sizes: &[Size]) -> (u16, u16) {
    let median = |side: fn(&Size) -> usize| {
        let mut sides: Vec<usize> = sizes.iter().map(side).collect();
        sides.sort_unstable();
        sides.get(sides.len() / 2).copied().unwrap_or(1)
    };
    let (height, width) = (median(|size| size.0), median(|size| size.1));
    let is_kept =
        height * width <= KEPT_PIXELS && sizes.iter().all(|&size| size == (height, width));
    let share = if is_kept {
        1.0
    } else {
        (RESIZED_PIXELS as f64 / (height * width) as f64).sqrt().min(1.0)
    };
    let reduced = |side: usize| ((side as f64 * share).round() as u16).max(1);
    (reduced(height), reduced(width))
}

/// The first failure, with the files of the next few.
fn refuse(failures: Vec<Error>) -> Result<()> {
    let mut failures = failures.into_iter();
    let Some(first) = failures.next() else { return Ok(()) };
    let count = failures.len();
    if count == 0 {
        return Err(first);
    }
    let others: Vec<String> = failures.filter_map(|other| other.file).take(DAMAGED_SHOWN).collect();
    let more = if count > DAMAGED_SHOWN { ", …" } else { "" };
    let cause =
        invalid!("{}; {count} more cannot be read: {}{more}", first.cause, others.join(", ")).cause;
    Err(Error { cause, ..first })
}
