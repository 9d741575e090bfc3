//! NumPy's `.npy` format.

use bytes::Bytes;
use hingeline::{Values, ValuesBuf};

use crate::error::{invalid, quoted};
use crate::rows::reserve;
use crate::{Cells, Column, Result};

/// An array whose header has been checked against its length.
pub(crate) struct Npy {
    pub shape: Vec<usize>,
    fortran_order: bool,
    big_endian: bool,
    /// NumPy's letter for the type, and the bytes in one item.
    item: (u8, usize),
    data: Bytes,
}

impl Npy {
    pub fn parse(bytes: &Bytes) -> Result<Self> {
        let damaged = || invalid!("the array's header is damaged");
        let (start, length) = match *bytes.get(6..12).ok_or_else(damaged)? {
            [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0]) as usize),
            [2 | 3, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => return Err(damaged()),
        };
        let header = bytes.get(start..start + length).and_then(|text| str::from_utf8(text).ok());
        let field = |name: &str, open: char, close: char| {
            let value = header?.split_once(name)?.1.trim_start_matches(['\'', ':', ' ']);
            Some(value.trim_start_matches(open).split_once(close)?.0)
        };
        let sizes = field("'shape", '(', ')').ok_or_else(damaged)?.split(',').map(str::trim);
        let shape = sizes.filter(|size| !size.is_empty()).map(|size| size.parse().ok());
        let shape: Vec<usize> = shape.collect::<Option<_>>().ok_or_else(damaged)?;
        let fortran_order = field("'fortran_order", ' ', 'e').ok_or_else(damaged)? == "Tru";

        let dtype = field("'descr", '\'', '\'').ok_or_else(damaged)?;
        let size = dtype.get(2..).and_then(|size| size.parse::<u16>().ok()).map(usize::from);
        let item = match (dtype.as_bytes().get(1), size) {
            (Some(&kind @ b'f'), Some(size @ (2 | 4 | 8)))
            | (Some(&kind @ (b'i' | b'u')), Some(size @ (1 | 2 | 4 | 8)))
            | (Some(&kind @ b'b'), Some(size @ 1))
            | (Some(&kind @ b'S'), Some(size @ 1..)) => (kind, size),
            (Some(b'U'), Some(size @ 1..)) => (b'U', 4 * size),
            _ => {
                let dtype = quoted(dtype);
                return Err(invalid!("the array's type, {dtype}, is not plain numbers or text"));
            }
        };
        let data = bytes.slice(start + length..);
        // With a size of zero, the others could be anything.
        let promised = shape.iter().try_fold(item.1, |bytes, &size| bytes.checked_mul(size.max(1)));
        if shape.contains(&0) && promised.is_none_or(|bytes| bytes > u32::MAX as usize)
            || !shape.contains(&0) && promised != Some(data.len())
        {
            let found = data.len();
            return Err(invalid!(
                "the header gives the shape {shape:?}, but {found} bytes follow it"
            ));
        }
        let data = if shape.contains(&0) { Bytes::new() } else { data };
        Ok(Self { shape, fortran_order, big_endian: dtype.starts_with('>'), item, data })
    }

    /// The numbers where they lie, if the kernels can read them there.
    pub fn borrowed(&self) -> Option<Values<'_>> {
        match self.item {
            _ if self.big_endian || self.fortran_order => None,
            (b'f', 4) => bytemuck::try_cast_slice(&self.data).ok().map(Values::F32),
            (b'f', 8) => bytemuck::try_cast_slice(&self.data).ok().map(Values::F64),
            _ => None,
        }
    }

    /// A copy of the numbers in row order, in f32 if their type fits in it.
    pub fn numbers(&self) -> Result<ValuesBuf> {
        Ok(match self.item {
            (b'f', 2) => self.convert(|b| half::f16::from_le_bytes(b).to_f32())?.into(),
            (b'f', 4) => self.convert(f32::from_le_bytes)?.into(),
            (b'f', _) => self.convert(f64::from_le_bytes)?.into(),
            (_, 1 | 2) => self.integers(|integer| integer as f32)?.into(),
            _ => ValuesBuf::F64(self.integers(|integer| integer as f64)?).narrowed(),
        })
    }

    /// Each whole number, passed through `cast`.
    pub fn integers<T>(&self, cast: impl Fn(i128) -> T) -> Result<Vec<T>> {
        match self.item {
            (b'u' | b'b', 1) => self.convert(|b| cast(u8::from_le_bytes(b).into())),
            (b'u', 2) => self.convert(|b| cast(u16::from_le_bytes(b).into())),
            (b'u', 4) => self.convert(|b| cast(u32::from_le_bytes(b).into())),
            (b'u', _) => self.convert(|b| cast(u64::from_le_bytes(b).into())),
            (b'i', 1) => self.convert(|b| cast(i8::from_le_bytes(b).into())),
            (b'i', 2) => self.convert(|b| cast(i16::from_le_bytes(b).into())),
            (b'i', 4) => self.convert(|b| cast(i32::from_le_bytes(b).into())),
            (b'i', _) => self.convert(|b| cast(i64::from_le_bytes(b).into())),
            _ => Err(invalid!("the array holds text or fractions where it should not")),
        }
    }

    /// The items as labels.
    pub fn column(&self) -> Result<Column> {
        let items = self.data.chunks_exact(self.item.1);
        let text = |texts: Vec<String>| {
            Column::Text(texts.iter().map(|text| text.trim_end_matches('\0')).collect::<Cells>())
        };
        Ok(match self.item {
            (b'S', _) => text(items.map(|item| String::from_utf8_lossy(item).into()).collect()),
            (b'U', _) => {
                let code = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let letter = |&bytes: &[u8; 4]| char::from_u32(code(bytes));
                text(
                    items
                        .map(|item| item.as_chunks().0.iter().flat_map(letter).collect())
                        .collect(),
                )
            }
            (b'b', _) => text(self.integers(|flag| (flag != 0).to_string())?),
            // Through their shortest spelling, so that a label of 1.2 stays 1.2.
            (b'f', 4) => text(self.convert(|b| f32::from_le_bytes(b).to_string())?),
            (b'i' | b'u', _) if self.integers(|n| n.abs() >> 53 > 0)?.contains(&true) => {
                text(self.integers(|integer| integer.to_string())?)
            }
            _ => Column::Numbers(match self.numbers()? {
                ValuesBuf::F32(numbers) => numbers.into_iter().map(f64::from).collect(),
                ValuesBuf::F64(numbers) => numbers,
            }),
        })
    }

    fn convert<T, const N: usize>(&self, decode: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        let items: &[[u8; N]] = self.data.as_chunks().0;
        let decode = |&(mut item): &[u8; N]| {
            if self.big_endian {
                item.reverse();
            }
            decode(item)
        };
        let mut converted = Vec::new();
        reserve(&mut converted, items.len(), 0)?;
        match self.shape[..] {
            _ if !self.fortran_order || self.shape.len() < 2 || items.is_empty() => {
                converted.extend(items.iter().map(decode));
            }
            [rows, _] => (0..rows)
                .for_each(|row| converted.extend(items[row..].iter().step_by(rows).map(decode))),
            _ => return Err(invalid!("an array in Fortran order may have two dimensions at most")),
        }
        Ok(converted)
    }
}
