//! SciPy's sparse `.npz`: a zip of `.npy` arrays.

use std::io::{Cursor, Read};

use bytes::Bytes;
use hingeline::{MatrixBuf, ValuesBuf, limits};
use zip::{CompressionMethod, ZipArchive};

use super::npy::Npy;
use crate::error::{invalid, quoted};
use crate::rows::reserve;
use crate::{Error, Result};

/// How many rows or columns a matrix may have for each byte of its file, past a million.
const SIZE_PER_BYTE: usize = 1000;

/// Reads a matrix that `scipy.sparse.save_npz` wrote as CSR, CSC or COO.
pub(crate) fn read(bytes: &Bytes) -> Result<MatrixBuf> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).map_err(damaged)?;
    if archive.index_for_name("format.npy").is_none() {
        return Err(invalid!(
            "this zip archive is not from scipy.sparse.save_npz; save a dense array with \
             numpy.save, and a spreadsheet as CSV"
        ));
    }
    let has_coords = archive.index_for_name("coords.npy").is_some();
    let mut array = |name| member(&mut archive, bytes, name);
    let position = |integer| usize::try_from(integer).unwrap_or(usize::MAX);
    let index = |integer| u32::try_from(integer).unwrap_or(u32::MAX);

    let format = array("format")?.column()?;
    let format = if format.rows() == 1 { format.text(0) } else { "".into() };
    let [rows, columns] = array("shape")?.integers(position)?[..] else {
        return Err(invalid!("the sparse array must have two dimensions"));
    };
    if rows > limits::ROWS.min((1 << 20) + SIZE_PER_BYTE * bytes.len()) {
        return Err(damaged(format_args!("it claims {rows} rows")));
    }
    let values = array("data")?.numbers()?;
    let (row_of, column_of) = match &*format {
        "csr" => {
            let (indices, offsets) = (array("indices")?, array("indptr")?.integers(position)?);
            if offsets.len() != rows + 1 {
                return Err(damaged("its row offsets do not match its shape"));
            }
            return Ok(MatrixBuf::csr(values, indices.integers(index)?, offsets, columns)?);
        }
        "csc" => {
            let row_of = array("indices")?.integers(index)?;
            let mut column_of = Vec::new();
            for (&end, column) in array("indptr")?.integers(position)?.iter().skip(1).zip(0..) {
                if !(column_of.len()..=row_of.len()).contains(&end) {
                    return Err(damaged("its column offsets are out of order"));
                }
                column_of.resize(end, column);
            }
            (row_of, column_of)
        }
        "coo" if has_coords => {
            let mut row_of = array("coords")?.integers(index)?;
            let column_of = row_of.split_off(row_of.len() / 2);
            (row_of, column_of)
        }
        "coo" => (array("row")?.integers(index)?, array("col")?.integers(index)?),
        other => return Err(invalid!("save it as CSR, not {}: use tocsr()", quoted(other))),
    };
    from_coordinates(values, &row_of, &column_of, rows, columns)
}

fn from_coordinates(
    values: ValuesBuf,
    row_of: &[u32],
    column_of: &[u32],
    rows: usize,
    columns: usize,
) -> Result<MatrixBuf> {
    let mut offsets = Vec::new();
    reserve(&mut offsets, rows + 1, 0)?;
    offsets.resize(rows + 1, 0);
    for &row in row_of {
        *offsets.get_mut(row as usize + 1).ok_or_else(|| damaged("a row is past its shape"))? += 1;
    }
    (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);

    fn by_row<T: Copy>(items: &[T], row_of: &[u32], offsets: &[usize]) -> Result<Vec<T>> {
        if items.len() != row_of.len() {
            return Err(damaged("its arrays differ in length"));
        }
        let (mut sorted, mut next) = (items.to_vec(), offsets.to_vec());
        for (&item, &row) in items.iter().zip(row_of) {
            sorted[next[row as usize]] = item;
            next[row as usize] += 1;
        }
        Ok(sorted)
    }
    let values: ValuesBuf = match values {
        ValuesBuf::F32(values) => by_row(&values, row_of, &offsets)?.into(),
        ValuesBuf::F64(values) => by_row(&values, row_of, &offsets)?.into(),
    };
    Ok(MatrixBuf::csr(values, by_row(column_of, row_of, &offsets)?, offsets, columns)?)
}

fn member(archive: &mut ZipArchive<Cursor<&[u8]>>, bytes: &Bytes, name: &str) -> Result<Npy> {
    let file = archive.by_name(&format!("{name}.npy")).map_err(damaged)?;
    let size = file.size();
    if file.compression() == CompressionMethod::Stored {
        let stored =
            file.data_start().and_then(|at| bytes.get(at as usize..)?.get(..size as usize));
        let intact = stored.filter(|stored| crc32fast::hash(stored) == file.crc32());
        return Npy::parse(&bytes.slice_ref(intact.ok_or_else(|| damaged("a checksum differs"))?));
    }
    crate::limits::check_expansion(bytes.len() as u64, size)?;
    let mut content = Vec::new();
    reserve(&mut content, size as usize, 0)?;
    // Reading to the very end is what checks the checksum.
    file.take(size + 1).read_to_end(&mut content).map_err(damaged)?;
    Npy::parse(&content.into())
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    invalid!("the archive is damaged: {reason}")
}
