//! A Parquet file, or a folder of parts, read a few thousand rows at a time.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use percent_encoding::percent_decode_str;

use super::typed::{Leaves, guarded, leaf};
use super::{Declared, Job, Schema, TableSource};
use crate::error::{in_file, invalid, quoted};
use crate::{Column, Error, Frame, Result, source};

/// What Spark and Hive name the folder of the rows whose key is null.
const NULL_KEY: &str = "__HIVE_DEFAULT_PARTITION__";

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        invalid!("{error}")
    }
}

/// One file of a table.
struct Part {
    /// Its place, if it is one of a folder's.
    path: Option<PathBuf>,
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
    leaves: Leaves,
    /// The columns that its folders' names give, as in `year=2024`.
    keys: Vec<(String, String)>,
}

/// Where a part has one of the table's columns.
enum Origin {
    Unwanted,
    /// A column of the batches, and the way down through its structs.
    Leaf(usize, Vec<usize>),
    Key(String),
}

impl Part {
    fn new(bytes: Bytes) -> Result<Self> {
        let metadata = guarded(|| with_wide_timestamps(&bytes))?;
        let leaves = Leaves::of(metadata.schema());
        Ok(Self { path: None, bytes, metadata, leaves, keys: Vec::new() })
    }

    fn in_folder(folder: &Path, path: PathBuf) -> Result<Self> {
        let part = in_file(&path, || Self::new(source::map(&File::open(&path)?)?))?;
        let folders = path.parent().and_then(|parent| parent.strip_prefix(folder).ok());
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let keys = folders.into_iter().flatten().filter_map(|name| name.to_str()?.split_once('='));
        let keys = keys
            .map(|(key, value)| (decoded(key), decoded(if value == NULL_KEY { "" } else { value })))
            .filter(|(key, _)| !part.leaves.schema.names.contains(key))
            .collect();
        Ok(Self { path: Some(path), keys, ..part })
    }

    fn schema(&self) -> Schema {
        let mut schema = self.leaves.schema.clone();
        let keys = self.keys.iter().map(|key| &key.0);
        schema.names = schema.names.iter().chain(keys).cloned().collect();
        schema.declared.resize(schema.names.len(), Declared::Nothing);
        schema
    }

    /// Starts to read the `wanted` ones among `names`. No other column is decoded.
    fn read(
        self,
        names: &[String],
        wanted: &[bool],
    ) -> Result<(ParquetRecordBatchReader, Arc<[Origin]>)> {
        let own = self.schema().names;
        let places: foldhash::HashMap<&String, usize> = own.iter().zip(0..).collect();
        let place = |(name, &wanted): (&String, &bool)| {
            let absent =
                || invalid!("it lacks the column {}, which other parts have", quoted(name));
            wanted.then(|| places.get(name).copied().ok_or_else(absent)).transpose()
        };
        let places: Vec<_> = names.iter().zip(wanted).map(place).collect::<Result<_>>()?;
        let paths = &self.leaves.paths;
        let mut roots: Vec<usize> =
            places.iter().flatten().filter_map(|&place| Some(paths.get(place)?[0])).collect();
        roots.sort_unstable();
        roots.dedup();
        let origin = |place: Option<usize>| match place {
            None => Origin::Unwanted,
            Some(place) if let Some(path) = paths.get(place) => {
                Origin::Leaf(roots.partition_point(|&root| root < path[0]), path[1..].to_vec())
            }
            Some(place) => Origin::Key(self.keys[place - paths.len()].1.clone()),
        };
        let origins = places.into_iter().map(origin).collect();
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), roots);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes, self.metadata)
            .with_projection(mask)
            .with_batch_size(self.leaves.rows_in_a_frame());
        Ok((guarded(|| Ok(reader.build()?))?, origins))
    }
}

/// Spark's INT96 timestamps would be read as nanoseconds, which wrap around after the year 2262.
fn with_wide_timestamps(bytes: &Bytes) -> Result<ArrowReaderMetadata> {
    let metadata = ArrowReaderMetadata::load(bytes, ArrowReaderOptions::new())?;
    let stored = metadata.parquet_schema().root_schema().get_fields();
    let widened = metadata.schema().fields().iter().zip(stored).map(|(field, stored)| match field
        .data_type()
    {
        DataType::Timestamp(_, zone) if stored.get_physical_type() == Type::INT96 => {
            let kind = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
            Arc::new(Field::clone(field).with_data_type(kind))
        }
        _ => field.clone(),
    });
    let schema = arrow_schema::Schema::new(widened.collect::<Vec<_>>())
        .with_metadata(metadata.schema().metadata().clone());
    if schema == **metadata.schema() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    Ok(ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?)
}

impl TableSource<'_> {
    pub(crate) fn from_parquet(bytes: Bytes, format_1: bool) -> Result<Self> {
        Ok(Self::from_parts(Part::new(bytes)?, std::iter::empty(), format_1))
    }

    /// The Parquet files in `folder` as one table, if that is what it holds.
    pub(crate) fn from_parquet_folder(folder: &Path, format_1: bool) -> Result<Option<Self>> {
        let mut paths = Vec::new();
        list_parts(folder, 0, &mut paths)?;
        let folder = folder.to_owned();
        let mut parts = paths.into_iter().map(move |path| Part::in_folder(&folder, path));
        Ok(parts.next().transpose()?.map(|first| Self::from_parts(first, parts, format_1)))
    }

    fn from_parts(
        first: Part,
        others: impl Iterator<Item = Result<Part>> + Send + 'static,
        format_1: bool,
    ) -> Self {
        let schema = first.schema();
        let (names, mut parts) = (schema.names.clone(), [Ok(first)].into_iter().chain(others));
        let (mut current, mut path, mut rows_read) = (None, None::<PathBuf>, 0);
        let mut next = move |wanted: &[bool], path: &mut Option<PathBuf>| loop {
            let Some((reader, origins)) = &mut current else {
                let Some(part) = parts.next().transpose()? else { return Ok(None) };
                *path = part.path.clone();
                current = Some(part.read(&names, wanted)?);
                continue;
            };
            let Some(batch) = guarded(|| Ok(reader.next().transpose()?))? else {
                current = None;
                continue;
            };
            let (rows, names, origins) = (batch.num_rows(), names.clone(), origins.clone());
            let places = (rows_read + 1..).take(rows).collect();
            rows_read += rows as u64;
            return Ok(Some(Box::new(move || {
                let columns = origins.iter().zip(&*names).map(|(origin, name)| match origin {
                    Origin::Unwanted => Ok(Column::default()),
                    Origin::Leaf(root, path) => leaf(batch.column(*root), path, name, format_1),
                    Origin::Key(key) => Ok(Column::Text(std::iter::repeat_n(key, rows).collect())),
                });
                Ok(Frame::piece(columns.collect::<Result<_>>()?, places))
            }) as Job));
        };
        Self::from_pieces(schema, move |wanted| {
            next(wanted, &mut path).map_err(|error: Error| match &path {
                Some(path) => error.in_file(path),
                None => error,
            })
        })
    }
}

/// Lists the Parquet files under `folder` by name, passing over markers such as `_SUCCESS`.
/// Whether a folder is meant as a table, though perhaps one that cannot be read.
pub(crate) fn holds_parquet(folder: &Path) -> bool {
    let mut parts = Vec::new();
    list_parts(folder, 0, &mut parts).is_err() || !parts.is_empty()
}

fn list_parts(folder: &Path, depth: usize, parts: &mut Vec<PathBuf>) -> Result<()> {
    // Only a link back to a parent goes deeper.
    const DEEPEST: usize = 32;
    let mut entries = folder.read_dir()?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|entry| {
        // So that data_10 comes after data_9.
        let name = entry.file_name();
        (name.len(), name)
    });
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        if name == "_delta_log" {
            return Err(invalid!(
                "this is a Delta Lake table, whose files include deleted rows; export it as Parquet"
            ));
        } else if name.starts_with(['.', '_']) && !name.contains('=') {
            continue;
        } else if path.is_dir() && depth == DEEPEST {
            return Err(invalid!("its folders are nested over {DEEPEST} deep"));
        } else if path.is_dir() {
            list_parts(&path, depth + 1, parts)?;
        } else if name.ends_with(".parquet") || name.ends_with(".pq") || is_bare_part(&path)? {
            parts.push(path);
        }
    }
    Ok(())
}

/// Hive and Athena give their parts no extension.
fn is_bare_part(path: &Path) -> Result<bool> {
    let mut magic = Vec::new();
    if path.extension().is_none() && path.is_file() {
        File::open(path)?.take(4).read_to_end(&mut magic)?;
    }
    Ok(magic == b"PAR1")
}
