//! A data frame as Arrow's record batches, which is how the table encoder takes typed columns.

use std::sync::Arc;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float32Array, Float64Array, Int64Array,
    LargeListArray, LargeStringArray, RecordBatch, RecordBatchIterator, RecordBatchReader,
    TimestampMicrosecondArray, types,
};
use arrow_schema::{ArrowError, SchemaRef};
use hingeline_io::TableSource;
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyCapsule;

/// What `_tables.Table.columns` makes: the capsule of an Arrow C stream, or a list of [`Column`]s.
pub struct DataFrame {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl DataFrame {
    /// The rows, to be read without the GIL. No cell is copied.
    pub fn source(&self) -> TableSource<'static> {
        let batches = self.batches.clone().into_iter().map(Ok);
        TableSource::from_arrow(RecordBatchIterator::new(batches, self.schema.clone()))
    }

    #[allow(unsafe_code)]
    fn from_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: Arrow's PyCapsule interface gives this name only to a valid `ArrowArrayStream`.
        // It is moved out and marked as released, as that interface asks of its consumer.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
        let reader = reader.map_err(unreadable)?;
        let schema = reader.schema();
        Ok(Self { schema, batches: reader.collect::<Result<_, _>>().map_err(unreadable)? })
    }
}

impl<'py> FromPyObject<'_, 'py> for DataFrame {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(capsule) = object.cast::<PyCapsule>() {
            return Self::from_stream(&capsule);
        }
        let columns: Vec<Column<'py>> = object.extract()?;
        let arrays = columns.into_iter().map(|column| Ok((column.0.clone(), column.array()?)));
        let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
        let batch = RecordBatch::try_from_iter(arrays).map_err(unreadable)?;
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }
}

/// For an array, or pandas without pyarrow: a column's name, its kind, its cells, and which of them are missing.
#[derive(FromPyObject)]
struct Column<'py>(String, String, Bound<'py, PyAny>, PyReadonlyArray1<'py, bool>);

impl Column<'_> {
    fn array(&self) -> PyResult<ArrayRef> {
        let texts = || self.2.extract::<Vec<PyBackedStr>>();
        Ok(match self.1.as_str() {
            "float64" => Arc::new(Float64Array::from(self.numbers()?)),
            "float32" => Arc::new(Float32Array::from(self.numbers()?)),
            "int64" => Arc::new(Int64Array::from(self.numbers()?)),
            "bool" => Arc::new(BooleanArray::from(self.numbers()?)),
            "microseconds" => Arc::new(TimestampMicrosecondArray::from(self.numbers()?)),
            "lists" => {
                let lists: Vec<PyReadonlyArray1<f64>> = self.2.extract()?;
                let lists = lists.iter().map(|list| list.as_array().into_iter().map(|&x| Some(x)));
                let lists = self.masked(lists);
                Arc::new(LargeListArray::from_iter_primitive::<types::Float64Type, _, _>(lists))
            }
            "category" => Arc::new(
                self.masked(texts()?.iter().map(|text| &**text))
                    .collect::<DictionaryArray<types::Int32Type>>(),
            ),
            _ => Arc::new(self.masked(texts()?.iter()).collect::<LargeStringArray>()),
        })
    }

    fn numbers<T: Element + Copy>(&self) -> PyResult<Vec<Option<T>>> {
        let numbers: PyReadonlyArray1<T> = self.2.extract()?;
        Ok(self.masked(numbers.as_array().into_iter().copied()).collect())
    }

    fn masked<T>(&self, cells: impl Iterator<Item = T>) -> impl Iterator<Item = Option<T>> {
        cells.zip(self.3.as_array()).map(|(cell, missing)| (!missing).then_some(cell))
    }
}

fn unreadable(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("The data frame could not be read: {error}"))
}
