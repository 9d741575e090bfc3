"""Spark's vectors, arriving as Arrow columns, in the forms that the extension module borrows."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import unwrap_udt
from pyspark.sql.types import ArrayType

from hingeline._types import Arrays


def vector_column(frame: DataFrame, name: str) -> Column:
    """A column of vectors or arrays as a plain struct, which Arrow can carry."""
    column = frame[name]
    is_array = isinstance(frame.schema[name].dataType, ArrayType)
    return unwrap_udt(array_to_vector(column) if is_array else column)


def _numbers(array: pa.Array, missing: int = 0) -> NDArray[Any]:
    return (pc.fill_null(array, missing) if array.null_count else array).to_numpy()


def as_features(vectors: pa.StructArray) -> Arrays:
    """Dense rows if all the vectors are dense, and otherwise CSR."""
    if vectors.null_count:
        raise ValueError("The features column has a null.")
    kinds, sizes, indices, values = vectors.flatten()
    is_dense, lengths = _numbers(kinds) == 1, _numbers(pc.list_value_length(values))
    widths = np.unique(np.where(is_dense, lengths, _numbers(sizes))).tolist()
    if len(widths) > 1:
        raise ValueError(f"The feature vectors differ in size: {widths[0]} and {widths[-1]}.")
    entries = _numbers(values.flatten())
    if is_dense.all():
        return entries.reshape(len(vectors), widths[0])
    columns, in_dense_row = np.empty(len(entries), np.int32), is_dense.repeat(lengths)
    columns[in_dense_row] = np.tile(np.arange(widths[0] * is_dense.any()), is_dense.sum())
    columns[~in_dense_row] = _numbers(indices.flatten())
    return entries, columns, np.r_[0, lengths.cumsum()].astype(np.uintp), widths[0]


def as_lists(table: NDArray[Any]) -> pa.Array:
    """Each row of `table` as one Arrow list."""
    offsets = np.arange(len(table) + 1, dtype=np.int32) * table.shape[1]
    return pa.ListArray.from_arrays(offsets, table.ravel())
