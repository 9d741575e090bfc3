//! NumPy and SciPy arrays, and the separate file that holds their labels.

mod npy;
mod npz;

use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use hingeline::{Matrix, MatrixBuf, Values};

use crate::error::{in_file, invalid};
use crate::labels::Labels;
use crate::source::Source;
use crate::text::{Block, as_text};
use crate::{Column, ReadOptions, Result};
use npy::Npy;

/// A matrix in memory, or in a mapped file.
pub(crate) enum Features {
    Owned(MatrixBuf),
    Mapped { array: Npy, rows: usize, columns: usize },
}

impl Features {
    /// Dimensions after the first are flattened, so that a stack of images is a row for each.
    pub fn from_npy(bytes: &Bytes) -> Result<Self> {
        let array = Npy::parse(bytes)?;
        let Some((&rows, others)) = array.shape.split_first() else {
            return Err(invalid!("the array is a single value, not rows of features"));
        };
        let columns = others.iter().product();
        if columns == 0 {
            return Err(invalid!("the array has no columns"));
        }
        match array.borrowed() {
            Some(values) => drop(Matrix::dense(values, rows, columns)?),
            None => return Ok(Self::Owned(MatrixBuf::dense(array.numbers()?, rows, columns)?)),
        }
        Ok(Self::Mapped { array, rows, columns })
    }

    pub fn from_npz(bytes: &Bytes) -> Result<Self> {
        npz::read(bytes).map(Self::Owned)
    }

    pub fn view(&self) -> Matrix<'_> {
        match self {
            Self::Owned(matrix) => matrix.view(),
            Self::Mapped { rows, .. } => self.part(0..*rows),
        }
    }

    /// Ranges of rows to go through one at a time, so that results take little memory.
    pub fn parts(&self) -> Vec<Range<usize>> {
        let rows = self.view().rows();
        let step = match self {
            Self::Owned(_) => rows.max(1),
            Self::Mapped { columns, .. } => ((1 << 20) / columns).clamp(16, 4096),
        };
        (0..rows).step_by(step).map(|start| start..rows.min(start + step)).collect()
    }

    /// The rows of one of [`Self::parts`].
    pub fn part(&self, rows: Range<usize>) -> Matrix<'_> {
        let Self::Mapped { array, columns, .. } = self else { return self.view() };
        let span = rows.start * columns..rows.end * columns;
        let values = array.borrowed().map(|values| match values {
            Values::F32(values) => Values::F32(&values[span]),
            Values::F64(values) => Values::F64(&values[span]),
        });
        let matrix = values.and_then(|values| Matrix::dense(values, rows.len(), *columns).ok());
        matrix.expect("the array was checked when it was opened")
    }
}

/// Reads the labels of an array of `rows` rows.
pub(crate) fn read_labels(options: &ReadOptions, rows: usize) -> Result<Labels> {
    let Some(path) = &options.labels else {
        return Err(invalid!("an array holds no labels; name their file with --labels"));
    };
    in_file(path, || labels_in(path, options, rows))
}

fn labels_in(path: &Path, options: &ReadOptions, rows: usize) -> Result<Labels> {
    let mut labels = Labels::default();
    match Source::open(path, &ReadOptions { progress: None, ..options.clone() })? {
        Source::Npy(bytes) => {
            let array = Npy::parse(&bytes)?;
            if array.shape.iter().filter(|&&size| size > 1).count() > 1 {
                return Err(invalid!("labels must be one column, not of shape {:?}", array.shape));
            }
            labels.extend(&array.column()?, &[])?;
        }
        Source::Text(mut blocks) => {
            let (mut block, mut lines) = (Block::default(), Vec::new());
            while blocks.next(&mut block)? {
                let text = as_text(&block.bytes, block.first_line)?;
                let numbered = text.lines().map(str::trim).zip(block.first_line..);
                let filled = numbered.filter(|(label, _)| !label.is_empty());
                lines
                    .extend(filled.map(|(label, line)| (label.trim_matches('"').to_owned(), line)));
            }
            let has_header =
                lines.len() == rows + 1 && lines[1..].iter().all(|l| l.0 != lines[0].0);
            let (texts, places): (Vec<_>, Vec<_>) =
                lines.into_iter().skip(has_header.into()).unzip();
            labels.from_text = true;
            labels.extend(&Column::Text(texts.iter().collect()), &places)?;
        }
        _ => return Err(invalid!("labels must be a .npy array, or text with one label a line")),
    }
    match labels.rows.len() {
        count if count == rows => Ok(labels),
        count => Err(invalid!("it has {count} labels, but the array has {rows} rows")),
    }
}
