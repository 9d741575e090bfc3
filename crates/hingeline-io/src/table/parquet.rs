//! Parquet files, read a few thousand rows at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::names;
use crate::error::{invalid, quoted};
use crate::{Column, Error, Frame, Result};

const CELLS_IN_A_FRAME: usize = 1 << 18;

pub(crate) struct Parquet {
    file: SerializedFileReader<Bytes>,
    pub names: Arc<[String]>,
    next_group: usize,
    /// For the row group being read, a reader for each column that is wanted.
    readers: Vec<Option<ColumnReader>>,
    rows_left: usize,
    rows_read: u64,
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        invalid!("{error}")
    }
}

impl Parquet {
    pub fn open(bytes: Bytes) -> Result<Self> {
        let file = guarded(|| Ok(SerializedFileReader::new(bytes)?))?;
        let columns = file.metadata().file_metadata().schema_descr().columns();
        let name = |column: &Arc<ColumnDescriptor>| match column.max_rep_level() {
            0 => column.path().string(),
            _ => column.path().parts()[0].clone(),
        };
        let names = names::distinct(columns.iter().map(name).collect());
        Ok(Self { file, names, next_group: 0, readers: Vec::new(), rows_left: 0, rows_read: 0 })
    }

    pub fn next(&mut self, wanted: &[bool]) -> Result<Option<Frame>> {
        guarded(|| {
            while self.rows_left == 0 {
                if self.next_group == self.file.num_row_groups() {
                    return Ok(None);
                }
                let group = self.file.get_row_group(self.next_group)?;
                let reader = |j: usize| wanted[j].then(|| group.get_column_reader(j)).transpose();
                self.readers =
                    (0..wanted.len()).map(reader).collect::<std::result::Result<_, _>>()?;
                self.rows_left = group.metadata().num_rows().try_into().map_err(Error::invalid)?;
                self.next_group += 1;
            }
            let rows = self.rows_left.min((CELLS_IN_A_FRAME / wanted.len().max(1)).max(256));
            let schema = self.file.metadata().file_metadata().schema_descr();
            let columns = self.readers.iter_mut().zip(schema.columns()).map(|(reader, about)| {
                reader.as_mut().map_or(Ok(Column::default()), |reader| column(reader, about, rows))
            });
            let columns = columns.collect::<Result<_>>()?;
            let places = (self.rows_read + 1..).take(rows).collect();
            self.rows_left -= rows;
            self.rows_read += rows as u64;
            Ok(Some(Frame { names: self.names.clone(), columns, places, ..Frame::default() }))
        })
    }
}

/// The Parquet library panics on some damaged files.
fn guarded<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(invalid!("the file is damaged")))
}

fn column(reader: &mut ColumnReader, about: &ColumnDescriptor, rows: usize) -> Result<Column> {
    let unreadable = |what: &str| {
        let name = quoted(&about.path().parts()[0]);
        invalid!("column {name} holds {what}; leave it out with --ignore")
    };
    if about.max_rep_level() > 0 {
        return Err(unreadable("lists"));
    }
    let bytes = |cells: Vec<Option<Vec<u8>>>| match about.logical_type_ref() {
        Some(LogicalType::Float16) => Ok(numbers(cells, |bytes| {
            bytes.first_chunk().map_or(f64::NAN, |&bits| half::f16::from_le_bytes(bits).to_f64())
        })),
        _ if about.converted_type() == ConvertedType::DECIMAL => {
            let signed = |bytes: Vec<u8>| {
                let sign = if bytes.first().is_some_and(|&top| top >= 0x80) { -1 } else { 0 };
                bytes.iter().fold(sign, |value: i128, &byte| value << 8 | i128::from(byte))
            };
            Ok(integers(cells.into_iter().map(|cell| cell.map(signed)).collect(), about))
        }
        _ => {
            let texts =
                cells.iter().map(|cell| str::from_utf8(cell.as_deref().unwrap_or_default()));
            let cells = texts.collect::<std::result::Result<_, _>>();
            cells.map(Column::Text).map_err(|_| unreadable("bytes that are not text"))
        }
    };
    let unsigned =
        matches!(about.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    Ok(match reader {
        ColumnReader::BoolColumnReader(reader) => {
            texts(read(reader, about, rows, |&flag| flag)?, |flag| flag.to_string())
        }
        ColumnReader::Int32ColumnReader(reader) => {
            let widen = |&n: &i32| if unsigned { (n as u32).into() } else { n.into() };
            integers(read(reader, about, rows, widen)?, about)
        }
        ColumnReader::Int64ColumnReader(reader) => {
            let widen = |&n: &i64| if unsigned { (n as u64).into() } else { n.into() };
            integers(read(reader, about, rows, widen)?, about)
        }
        ColumnReader::Int96ColumnReader(reader) => {
            timestamps(read(reader, about, rows, |time| time.to_micros().into())?, 1_000)
        }
        ColumnReader::FloatColumnReader(reader) => {
            numbers(read(reader, about, rows, |&x| x)?, f64::from)
        }
        ColumnReader::DoubleColumnReader(reader) => {
            numbers(read(reader, about, rows, |&x| x)?, |x| x)
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            bytes(read(reader, about, rows, |cell| cell.data().to_vec())?)?
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            bytes(read(reader, about, rows, |cell| cell.data().to_vec())?)?
        }
    })
}

/// The next `rows` cells; `None` for a null.
fn read<T: DataType, U>(
    reader: &mut ColumnReaderImpl<T>,
    about: &ColumnDescriptor,
    rows: usize,
    convert: impl Fn(&T::T) -> U,
) -> Result<Vec<Option<U>>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
        return Err(invalid!("column {} ends early", quoted(about.name())));
    }
    let mut values = values.iter().map(convert);
    let is_present = |row| levels.get(row).is_none_or(|&level| level == about.max_def_level());
    Ok((0..rows).map(|row| if is_present(row) { values.next() } else { None }).collect())
}

fn integers(cells: Vec<Option<i128>>, about: &ColumnDescriptor) -> Column {
    match (about.converted_type(), about.logical_type_ref()) {
        (ConvertedType::DATE, _) => timestamps(cells, 86_400_000_000_000),
        (ConvertedType::TIMESTAMP_MILLIS, _) => timestamps(cells, 1_000_000),
        (ConvertedType::TIMESTAMP_MICROS, _) => timestamps(cells, 1_000),
        (_, Some(LogicalType::Timestamp(time))) => match time.unit {
            TimeUnit::MILLIS => timestamps(cells, 1_000_000),
            TimeUnit::MICROS => timestamps(cells, 1_000),
            TimeUnit::NANOS => timestamps(cells, 1),
        },
        (ConvertedType::DECIMAL, _) => {
            let unit = 10_f64.powi(about.type_scale());
            numbers(cells, |digits| digits as f64 / unit)
        }
        // As labels or categories, such large numbers must keep every digit.
        _ if cells.iter().flatten().any(|n| n.abs() >> 53 > 0) => texts(cells, |n| n.to_string()),
        _ => numbers(cells, |n| n as f64),
    }
}

fn timestamps(cells: Vec<Option<i128>>, nanoseconds_each: i128) -> Column {
    texts(cells, |count| match jiff::Timestamp::from_nanosecond(count * nanoseconds_each) {
        Ok(time) => time.to_string().trim_end_matches("T00:00:00Z").to_owned(),
        Err(_) => "a date out of range".to_owned(),
    })
}

fn numbers<T>(cells: Vec<Option<T>>, convert: impl Fn(T) -> f64) -> Column {
    Column::Numbers(cells.into_iter().map(|cell| cell.map_or(f64::NAN, &convert)).collect())
}

fn texts<T>(cells: Vec<Option<T>>, convert: impl Fn(T) -> String) -> Column {
    Column::Text(cells.into_iter().map(|cell| cell.map(&convert).unwrap_or_default()).collect())
}
