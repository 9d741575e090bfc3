//! SciPy's CSR matrices.
//!
//! The kernels trust column indices that were checked once, while any Python thread may write to a
//! NumPy array at any time. So the indices are copied first, and the copy is checked and used. The
//! values, whose change could spoil a result but not memory, stay where they are. The offsets are
//! already the package's own copy.

use hingeline::{Matrix, MatrixBuf, Values, ValuesBuf, with_threads};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::error::Result;

/// Fewer entries than this are copied and checked before another thread would wake.
const MANY: usize = 1 << 18;
/// The entries in a block whose indices stay in the cache from their copy to their use.
const BLOCK: usize = 1 << 16;

#[derive(FromPyObject)]
pub enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

/// Indices that may change while they are read.
#[derive(Clone, Copy)]
enum Lent<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Lent<'_> {
    fn len(self) -> usize {
        match self {
            Self::Narrow(indices) => indices.len(),
            Self::Wide(indices) => indices.len(),
        }
    }

    /// An index that does not fit becomes one past any width, which the library then refuses.
    fn copy(self, first: usize, to: &mut [u32]) {
        let span = first..first + to.len();
        match self {
            Self::Narrow(indices) => to.copy_from_slice(bytemuck::cast_slice(&indices[span])),
            Self::Wide(indices) => {
                let narrow =
                    indices[span].iter().map(|&index| index.try_into().unwrap_or(u32::MAX));
                to.iter_mut().zip(narrow).for_each(|(to, index)| *to = index);
            }
        }
    }
}

/// A matrix that has yet to be checked.
#[derive(Clone, Copy)]
pub struct Csr<'a> {
    values: Values<'a>,
    indices: Lent<'a>,
    offsets: &'a [usize],
    columns: usize,
}

impl<'a> Csr<'a> {
    pub fn new(
        values: Values<'a>,
        indices: &'a Indices<'_>,
        offsets: &'a [usize],
        columns: usize,
    ) -> PyResult<Self> {
        let indices = match indices {
            Indices::Narrow(indices) => Lent::Narrow(indices.as_slice()?),
            Indices::Wide(indices) => Lent::Wide(indices.as_slice()?),
        };
        Ok(Self { values, indices, offsets, columns })
    }

    /// Calls `job` with the matrix. If it is untidy, the values are copied too, to be sorted.
    pub fn with<R>(
        self,
        py: Python<'_>,
        threads: usize,
        job: impl FnOnce(Matrix<'_>) -> Result<R>,
    ) -> Result<R> {
        let Self { values, indices, offsets, columns } = self;
        let (mut few, mut many);
        let (own, checked): (&[u32], _) = if indices.len() < MANY {
            few = vec![0; indices.len()];
            indices.copy(0, &mut few);
            (&few, Matrix::csr(values, &few, offsets, columns))
        } else {
            // NumPy asks for huge pages, which halve the copy's time, and raises if memory is short.
            let array = py.import("numpy")?.call_method1("empty", (indices.len(), "u4"))?;
            many = array.cast_into::<PyArray1<u32>>().map_err(PyErr::from)?.readwrite();
            let own = many.as_slice_mut()?;
            let copy_and_check = move || {
                let own = own;
                let parts = own.par_chunks_mut(2 * MANY).enumerate();
                parts.for_each(|(part, own)| indices.copy(part * 2 * MANY, own));
                let own = &*own;
                (own, Matrix::csr(values, own, offsets, columns))
            };
            py.detach(|| with_threads(threads, copy_and_check))?
        };
        if let Ok(tidy) = checked {
            return job(tidy);
        }
        let values: ValuesBuf = match values {
            Values::F32(values) => values.to_vec().into(),
            Values::F64(values) => values.to_vec().into(),
        };
        job(MatrixBuf::csr(values, own.to_vec(), offsets.to_vec(), columns)?.view())
    }

    /// What `job` gives for each block of rows in turn, which needs no copy of all the indices.
    /// `None` if the matrix is small, or if a block fails: the whole matrix then says where.
    pub fn map<T: Clone + Send>(
        self,
        threads: usize,
        overhead: usize,
        job: &(impl Fn(Matrix<'_>) -> hingeline::Result<Vec<T>> + Sync),
    ) -> Option<Vec<T>> {
        let rows = self.offsets.len().checked_sub(1)?;
        let count = (self.indices.len() / BLOCK.max(32 * overhead)).min(rows);
        if count < 4 {
            return None;
        }
        let block = |own: &mut Vec<u32>, at: usize| {
            let (start, end) = (at * rows / count, (at + 1) * rows / count);
            let span = self.offsets[start]..self.offsets[end];
            let values = match self.values {
                Values::F32(values) => Values::F32(values.get(span.clone())?),
                Values::F64(values) => Values::F64(values.get(span.clone())?),
            };
            own.resize((span.end <= self.indices.len()).then_some(span.len())?, 0);
            self.indices.copy(span.start, own);
            let offsets = self.offsets[start..=end].iter().map(|end| end.checked_sub(span.start));
            let offsets: Vec<usize> = offsets.collect::<Option<_>>()?;
            job(Matrix::csr(values, own, &offsets, self.columns).ok()?).ok()
        };
        let all =
            || (0..count).into_par_iter().map_init(Vec::new, block).collect::<Option<Vec<_>>>();
        Some(with_threads(threads, all).ok()??.concat())
    }
}
