//! Arrow's arrays as columns: the one path for Parquet, Feather and data frames.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{self as kinds, ArrowPrimitiveType, DecimalType};
use arrow_array::{
    Array, PrimitiveArray, RecordBatch, RecordBatchReader, downcast_integer_array,
    downcast_run_array, downcast_temporal_array,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Fields, TimeUnit};
use bytes::Bytes;
use hingeline::ValuesBuf;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::date::{Moment, SECONDS_IN_A_DAY};
use super::{Declared, Job, Schema, TableSource};
use crate::column::{Cell, Lists};
use crate::error::{invalid, quoted};
use crate::table::values::number;
use crate::{Column, Error, Frame, Result};

const CELLS_IN_A_FRAME: usize = 1 << 18;
/// Long strings are much work each, so that a frame has only about this much of them.
const TEXT_IN_A_FRAME: usize = 1 << 15;

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let reason = error.to_string().replace("Parquet argument error: Parquet error: ", "");
        invalid!("the data are damaged: {reason}")
    }
}

/// The Arrow and Parquet libraries panic on some damaged files.
pub(super) fn guarded<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(invalid!("the file is damaged")))
}

/// An Arrow schema's columns, in which each field of a struct is a column of its own.
#[derive(Clone)]
pub(super) struct Leaves {
    pub schema: Schema,
    /// For each column, its place among the fields, and then within each struct.
    pub paths: Arc<[Vec<usize>]>,
    /// About how many cells a row has.
    cells: usize,
}

impl Leaves {
    pub fn of(arrow: &arrow_schema::Schema) -> Self {
        let mut leaves = Vec::new();
        flatten(arrow.fields(), "", &[], &mut leaves);
        let mut schema = Schema::new(leaves.iter().map(|leaf| leaf.0.clone()).collect());
        let pandas = arrow.metadata().get("pandas");
        let pandas: serde_json::Value =
            pandas.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let listed = |key: &str| pandas[key].as_array().into_iter().flatten();
        let indices: foldhash::HashSet<_> =
            listed("index_columns").filter_map(|name| name.as_str()).collect();
        let categories: foldhash::HashSet<_> = listed("columns")
            .filter(|column| column["pandas_type"] == "categorical")
            .filter_map(|column| column["field_name"].as_str())
            .collect();
        for (declared, (name, _, kind)) in schema.declared.iter_mut().zip(&leaves) {
            if indices.contains(name.as_str()) {
                *declared = Declared::Index;
            } else if categories.contains(name.as_str()) || matches!(kind, DataType::Dictionary(..))
            {
                *declared = Declared::Category;
            }
        }
        // A list's length is seldom in the schema; an embedding's is in the hundreds.
        let cells = leaves.iter().map(|leaf| if leaf.2.is_list() { 256 } else { 1 }).sum();
        Self { schema, paths: leaves.into_iter().map(|leaf| leaf.1).collect(), cells }
    }

    pub fn rows_in_a_frame(&self) -> usize {
        (CELLS_IN_A_FRAME / self.cells.max(1)).max(256)
    }
}

fn rows_of_text_in_a_frame(batch: &RecordBatch) -> usize {
    let strings = batch.columns().iter().filter(|column| column.data_type().is_string());
    match strings.map(|column| column.get_buffer_memory_size() / column.len().max(1)).max() {
        Some(bytes @ 48..) => (TEXT_IN_A_FRAME / bytes).max(128),
        _ => usize::MAX,
    }
}

fn flatten<'a>(
    fields: &'a Fields,
    prefix: &str,
    above: &[usize],
    leaves: &mut Vec<(String, Vec<usize>, &'a DataType)>,
) {
    for (place, field) in fields.iter().enumerate() {
        let (name, path) = (format!("{prefix}{}", field.name()), [above, &[place]].concat());
        match field.data_type() {
            DataType::Struct(fields) => flatten(fields, &format!("{name}."), &path, leaves),
            kind => leaves.push((name, path, kind)),
        }
    }
}

impl<'a> TableSource<'a> {
    /// Arrow's file format, which is also Feather's, or its stream format.
    pub(crate) fn from_arrow_file(bytes: Bytes) -> Result<Self> {
        guarded(|| {
            Ok(match bytes.starts_with(b"ARROW1") {
                true => Self::from_arrow(FileReader::try_new(Cursor::new(bytes), None)?),
                false => Self::from_arrow(StreamReader::try_new(Cursor::new(bytes), None)?),
            })
        })
    }

    /// Arrow's record batches, as a data frame gives them. Each column is taken as its type says.
    pub fn from_arrow(mut reader: impl RecordBatchReader + Send + 'a) -> Self {
        let leaves = Leaves::of(&reader.schema());
        let (mut rest, mut rows_read, mut most_rows) = (None::<RecordBatch>, 0, 0);
        Self::from_pieces(leaves.schema.clone(), move |wanted| {
            let next = || guarded(|| Ok(reader.next().transpose()?)).transpose();
            let is_new = rest.is_none();
            let Some(batch) = rest.take().map(Ok).or_else(next).transpose()? else {
                return Ok(None);
            };
            if is_new {
                most_rows = leaves.rows_in_a_frame().min(rows_of_text_in_a_frame(&batch));
            }
            let rows = batch.num_rows().min(most_rows);
            rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
            let (batch, leaves, wanted) = (batch.slice(0, rows), leaves.clone(), wanted.to_vec());
            let places = (rows_read + 1..).take(rows).collect();
            rows_read += rows as u64;
            Ok(Some(Box::new(move || {
                let read = |j: usize| match leaves.paths[j].split_first() {
                    Some((&root, path)) if wanted[j] => {
                        leaf(batch.column(root), path, &leaves.schema.names[j], false)
                    }
                    _ => Ok(Column::default()),
                };
                Ok(Frame::piece((0..wanted.len()).map(read).collect::<Result<_>>()?, places))
            }) as Job))
        })
    }
}

/// The column at the end of `path` through nested structs.
pub(super) fn leaf(
    array: &dyn Array,
    path: &[usize],
    name: &str,
    format_1: bool,
) -> Result<Column> {
    if let Some((&field, path)) = path.split_first() {
        let inner = leaf(array.as_struct().column(field), path, name, format_1)?;
        return Ok(inner.select((0..array.len()).map(|row| array.is_valid(row).then_some(row))));
    }
    column(array, format_1).map_err(|what| {
        invalid!("column {} holds {what}; leave it out with --ignore", quoted(name))
    })
}

/// A column, or else words for what it holds.
type Converted = Result<Column, String>;

fn column(array: &dyn Array, format_1: bool) -> Converted {
    use DataType as T;
    Ok(match array.data_type() {
        T::Null => Column::Numbers(vec![f64::NAN; array.len()]),
        T::Boolean => Column::Booleans(array.as_boolean().iter().collect()),
        T::Float16 => numbers(array.as_primitive::<kinds::Float16Type>(), half::f16::to_f64),
        T::Float32 if format_1 => numbers(array.as_primitive::<kinds::Float32Type>(), f64::from),
        T::Float32 => {
            Column::Singles(filled(array.as_primitive::<kinds::Float32Type>(), f32::NAN, |x| x))
        }
        T::Float64 => numbers(array.as_primitive::<kinds::Float64Type>(), |x| x),
        T::Decimal32(..) => decimals(array.as_primitive::<kinds::Decimal32Type>(), f64::from),
        T::Decimal64(..) => decimals(array.as_primitive::<kinds::Decimal64Type>(), |n| n as f64),
        T::Decimal128(..) => decimals(array.as_primitive::<kinds::Decimal128Type>(), |n| n as f64),
        T::Decimal256(..) => decimals(array.as_primitive::<kinds::Decimal256Type>(), |n| {
            n.to_i128().map_or_else(|| n.to_string().parse().unwrap_or(f64::NAN), |n| n as f64)
        }),
        T::Utf8 => Column::Strings(array.as_string::<i32>().iter().collect()),
        T::LargeUtf8 => Column::Strings(array.as_string::<i64>().iter().collect()),
        T::Utf8View => Column::Strings(array.as_string_view().iter().collect()),
        T::Binary => bytes(array.as_binary::<i32>().iter())?,
        T::LargeBinary => bytes(array.as_binary::<i64>().iter())?,
        T::BinaryView => bytes(array.as_binary_view().iter())?,
        T::FixedSizeBinary(_) => bytes(array.as_fixed_size_binary().iter())?,
        T::List(_) => lists(array.as_list::<i32>().iter())?,
        T::LargeList(_) => lists(array.as_list::<i64>().iter())?,
        T::ListView(_) => lists(array.as_list_view::<i32>().iter())?,
        T::LargeListView(_) => lists(array.as_list_view::<i64>().iter())?,
        T::FixedSizeList(..) => lists(array.as_fixed_size_list().iter())?,
        T::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = match dictionary.values().is_empty() {
                true => vec![0; array.len()],
                false => dictionary.normalized_keys(),
            };
            let keys =
                keys.into_iter().zip(0..).map(|(key, row)| array.is_valid(row).then_some(key));
            column(dictionary.values(), format_1)?.select(keys)
        }
        T::RunEndEncoded(..) => downcast_run_array!(
            array => column(array.values(), format_1)?
                .select((0..array.len()).map(|row| Some(array.get_physical_index(row)))),
            kind => return Err(format!("values of type {kind}")),
        ),
        kind if kind.is_temporal() && !matches!(kind, T::Interval(_)) => times(array, format_1)?,
        _ => downcast_integer_array!(
            array => whole_numbers(array, filled(array, f64::NAN, |n| i128::from(n) as f64)),
            kind => return Err(format!("values of type {kind}")),
        ),
    })
}

fn filled<T: ArrowPrimitiveType, U: Copy>(
    array: &PrimitiveArray<T>,
    null: U,
    convert: impl Fn(T::Native) -> U,
) -> Vec<U> {
    match array.null_count() {
        0 => array.values().iter().copied().map(convert).collect(),
        _ => array.iter().map(|cell| cell.map_or(null, &convert)).collect(),
    }
}

fn numbers<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    convert: impl Fn(T::Native) -> f64,
) -> Column {
    Column::Numbers(filled(array, f64::NAN, convert))
}

/// As labels, categories or keys, numbers too long for an f64 must keep every digit.
fn whole_numbers<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, numbers: Vec<f64>) -> Column {
    if !numbers.iter().any(|number| number.abs() >= 2_f64.powi(53)) {
        return Column::Numbers(numbers);
    }
    Column::Text(array.iter().map(|n| n.map(|n| format!("{n:?}")).unwrap_or_default()).collect())
}

fn decimals<T: DecimalType>(
    array: &PrimitiveArray<T>,
    digits: impl Fn(T::Native) -> f64,
) -> Column {
    let unit = 10_f64.powi(array.scale().into());
    let numbers = filled(array, f64::NAN, |n| digits(n) / unit);
    if array.scale() == 0 { whole_numbers(array, numbers) } else { Column::Numbers(numbers) }
}

/// Dates as dates; times of day and durations as seconds.
fn times(array: &dyn Array, format_1: bool) -> Converted {
    #[allow(clippy::useless_conversion, reason = "some of the types are 32 bits wide")]
    let counts: Vec<Option<i64>> = downcast_temporal_array!(
        array => array.iter().map(|count| count.map(i64::from)).collect(),
        DataType::Duration(unit) => match unit {
            TimeUnit::Second => array.as_primitive::<kinds::DurationSecondType>().iter().collect(),
            TimeUnit::Millisecond => array.as_primitive::<kinds::DurationMillisecondType>().iter().collect(),
            TimeUnit::Microsecond => array.as_primitive::<kinds::DurationMicrosecondType>().iter().collect(),
            TimeUnit::Nanosecond => array.as_primitive::<kinds::DurationNanosecondType>().iter().collect(),
        },
        kind => return Err(format!("values of type {kind}")),
    );
    let seconds = |count: i64, unit: &TimeUnit| {
        let each: i64 = match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        // In two parts, so that the same time gives the same bits in every unit.
        count.div_euclid(each) as f64 + count.rem_euclid(each) as f64 / each as f64
    };
    let dates = |moment: &dyn Fn(i64) -> Moment| {
        Column::Dates(counts.iter().map(|count| count.map(moment)).collect())
    };
    let as_written = |seconds| Moment { seconds, offset: format_1.then_some(0) };
    Ok(match array.data_type() {
        DataType::Timestamp(unit, Some(name)) if !format_1 => {
            let zone = zone(name).ok_or_else(|| format!("times in the unknown zone {name:?}"))?;
            dates(&|count| {
                let utc = seconds(count, unit);
                let instant = Timestamp::from_second(utc as i64).unwrap_or(Timestamp::MAX);
                let offset = zone.to_offset(instant).seconds();
                Moment { seconds: utc + f64::from(offset), offset: Some(offset) }
            })
        }
        DataType::Timestamp(unit, _) => dates(&|count| as_written(seconds(count, unit))),
        DataType::Date64 => dates(&|count| as_written(seconds(count, &TimeUnit::Millisecond))),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            let convert = |count| if format_1 { count as f64 } else { seconds(count, unit) };
            Column::Numbers(counts.iter().map(|count| count.map_or(f64::NAN, convert)).collect())
        }
        _ => dates(&|days| as_written(days as f64 * SECONDS_IN_A_DAY)),
    })
}

fn zone(name: &str) -> Option<TimeZone> {
    match super::date::offset(name) {
        Some(seconds) => jiff::tz::Offset::from_seconds(seconds).ok().map(TimeZone::fixed),
        None => TimeZone::get(name).ok(),
    }
}

/// Some writers do not mark their text as text.
fn bytes<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Converted {
    let texts = cells.map(|cell| cell.map(str::from_utf8).transpose());
    let strings = texts.collect::<Result<_, _>>();
    strings.map(Column::Strings).map_err(|_| "bytes that are not text".into())
}

fn lists(rows: impl Iterator<Item = Option<Arc<dyn Array>>>) -> Converted {
    let (mut values, mut ends) = (Vec::new(), Vec::new());
    for row in rows {
        match row.filter(|row| !row.is_empty()).map(|row| column(&row, false)).transpose()? {
            None => {}
            Some(Column::Numbers(numbers)) => values.extend(numbers),
            Some(Column::Singles(numbers)) => values.extend(numbers.into_iter().map(f64::from)),
            Some(wide @ Column::Text(_)) => {
                let read = |row| number(Cell::Text(&wide.text(row)), None).unwrap_or(f64::NAN);
                values.extend((0..wide.rows()).map(read));
            }
            Some(_) => return Err("lists of something other than numbers".into()),
        }
        ends.push(values.len());
    }
    Ok(Column::Lists(Lists { values: ValuesBuf::F64(values).narrowed(), ends }))
}
