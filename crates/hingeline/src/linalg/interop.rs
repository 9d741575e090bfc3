//! Views of other crates' matrices, each behind the feature of its crate's name.

#[cfg(any(feature = "ndarray", feature = "faer"))]
fn needs_row_order() -> crate::Error {
    let reason =
        "must lie row after row with no gaps; `MatrixBuf::try_from` copies any other layout";
    crate::Error::Setting { name: "a borrowed matrix", reason: reason.into() }
}

#[cfg(feature = "ndarray")]
mod from_ndarray {
    use ndarray::{Array2, ArrayView2};

    use crate::{Error, Matrix, MatrixBuf, Result, Values, ValuesBuf};

    /// Borrows an array in standard layout.
    impl<'a, T> TryFrom<ArrayView2<'a, T>> for Matrix<'a>
    where
        &'a [T]: Into<Values<'a>>,
    {
        type Error = Error;

        fn try_from(array: ArrayView2<'a, T>) -> Result<Self> {
            Self::dense(
                array.to_slice().ok_or_else(super::needs_row_order)?,
                array.nrows(),
                array.ncols(),
            )
        }
    }

    /// Borrows an array in standard layout.
    impl<'a, T> TryFrom<&'a Array2<T>> for Matrix<'a>
    where
        &'a [T]: Into<Values<'a>>,
    {
        type Error = Error;

        fn try_from(array: &'a Array2<T>) -> Result<Self> {
            array.view().try_into()
        }
    }

    /// Copies an array of any layout.
    impl<T: Copy> TryFrom<ArrayView2<'_, T>> for MatrixBuf
    where
        Vec<T>: Into<ValuesBuf>,
    {
        type Error = Error;

        fn try_from(array: ArrayView2<'_, T>) -> Result<Self> {
            Self::dense(array.iter().copied().collect::<Vec<T>>(), array.nrows(), array.ncols())
        }
    }
}

#[cfg(feature = "faer")]
mod from_faer {
    use faer::MatRef;

    use crate::{Error, Matrix, MatrixBuf, Result, Values, ValuesBuf};

    /// Borrows a row-major view, such as the transpose of a matrix with a column for each example.
    impl<'a, T> TryFrom<MatRef<'a, T>> for Matrix<'a>
    where
        &'a [T]: Into<Values<'a>>,
    {
        type Error = Error;

        fn try_from(view: MatRef<'a, T>) -> Result<Self> {
            let (rows, columns) = view.shape();
            if rows == 0 || columns == 0 {
                return Self::dense(&[] as &[T], rows, columns);
            }
            let has_gaps = (columns > 1 && view.col_stride() != 1)
                || (rows > 1 && view.row_stride() != columns as isize);
            if has_gaps {
                return Err(super::needs_row_order());
            }
            // SAFETY: with these strides the view's entries are all those of one run of memory, and
            // it borrows them for 'a.
            Self::dense(
                unsafe { std::slice::from_raw_parts(view.as_ptr(), rows * columns) },
                rows,
                columns,
            )
        }
    }

    /// Copies a view of any layout.
    impl<T: Copy> TryFrom<MatRef<'_, T>> for MatrixBuf
    where
        Vec<T>: Into<ValuesBuf>,
    {
        type Error = Error;

        fn try_from(view: MatRef<'_, T>) -> Result<Self> {
            let values: Vec<T> = view.row_iter().flat_map(|row| row.iter().copied()).collect();
            Self::dense(values, view.nrows(), view.ncols())
        }
    }
}

#[cfg(feature = "sprs")]
mod from_sprs {
    use sprs::{CsMatView, CsMatViewI};

    use crate::error::check_setting;
    use crate::{Error, Matrix, Result, Values};

    fn check_is_csr(is_csr: bool, offsets: &[usize]) -> Result<()> {
        let reason = "must be a whole CSR matrix; `to_csr` makes one";
        check_setting(is_csr && offsets.first() == Some(&0), "a borrowed sparse matrix", reason)
    }

    /// Borrows a CSR matrix whose column indices are `u32`.
    impl<'a, T> TryFrom<CsMatViewI<'a, T, u32, usize>> for Matrix<'a>
    where
        &'a [T]: Into<Values<'a>>,
    {
        type Error = Error;

        fn try_from(view: CsMatViewI<'a, T, u32, usize>) -> Result<Self> {
            let (is_csr, columns) = (view.is_csr(), view.cols());
            let (offsets, indices, values) = view.into_raw_storage();
            check_is_csr(is_csr, offsets)?;
            Self::csr(values, indices, offsets, columns)
        }
    }

    impl<'a> Matrix<'a> {
        /// Borrows the values and offsets of a CSR matrix with `usize` indices, which are narrowed
        /// into `indices`. One with `u32` indices needs only `try_from`.
        pub fn from_sprs<T>(view: CsMatView<'a, T>, indices: &'a mut Vec<u32>) -> Result<Self>
        where
            &'a [T]: Into<Values<'a>>,
        {
            let (is_csr, columns) = (view.is_csr(), view.cols());
            let (offsets, wide, values) = view.into_raw_storage();
            check_is_csr(is_csr, offsets)?;
            // An index too large for this is past the limit on features, and is refused as such.
            *indices = wide.iter().map(|&j| u32::try_from(j).unwrap_or(u32::MAX)).collect();
            Self::csr(values, indices, offsets, columns)
        }
    }
}
