"""Data frames for a model that the command line trained on a table."""

import sys
import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hingeline import _core
from hingeline._types import Features


def encoding(saved: dict[str, Any]) -> dict[str, Any] | None:
    """How the model turns a table's columns into features, if it does."""
    inputs = saved.get("inputs")
    return inputs.get("table") if isinstance(inputs, dict) else None


def encoded(saved: dict[str, Any], X: Any, threads: int = 0) -> Features:
    """The frame's columns, matched by name and encoded as in training."""
    table = saved["inputs"]["table"]
    needed = _core.table_columns(table)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"This model takes a data frame with the columns {needed}.")
    names = {str(name): name for name in frame.columns}
    # Otherwise the library sees every column, so that it can say which are missing.
    if names.keys() >= set(needed):
        frame = frame[:, [list(names).index(name) for name in needed]]
    features, notes = _core.encode_table(table, as_frame(frame.to_native()), threads)
    for note in notes:
        warnings.warn(note, stacklevel=4)
    return features


def as_frame(frame: Any) -> object:
    """A frame as the extension takes it: an Arrow C stream, or else its columns one by one."""
    if not nw.dependencies.is_pandas_dataframe(frame):
        return frame.__arrow_c_stream__()
    frame = frame.reset_index(drop=True).rename(columns=str)
    try:
        return frame.__arrow_c_stream__()
    except (ImportError, ValueError, TypeError, NotImplementedError, OverflowError):
        # pandas needs pyarrow for that, which refuses a column of mixed types.
        return [
            (name, *_cells(column), column.isna().to_numpy(bool)) for name, column in frame.items()
        ]


def _cells(column: Any) -> tuple[str, Any]:
    """The kind of a pandas column, and its cells, with any value in place of a missing one."""
    held = sys.modules["pandas"].api.types.infer_dtype(column)
    first = next(iter(column.dropna()), None)
    if held == "boolean":
        return "bool", column.to_numpy(bool, na_value=False)
    if held == "integer" and column.dropna().abs().max() < 2**63:
        return "int64", column.to_numpy(np.int64, na_value=0)
    if held in {"floating", "mixed-integer-float", "decimal"}:
        kind = "float32" if str(column.dtype).lower() == "float32" else "float64"
        return kind, column.to_numpy(kind, na_value=np.nan)
    if column.dtype.kind == "m":
        return "float64", column.dt.total_seconds().to_numpy(np.float64)
    if column.dtype.kind == "M" and column.dt.tz is None:
        return "microseconds", column.to_numpy("datetime64[us]").view(np.int64)
    if isinstance(first, list | tuple | np.ndarray):
        return "lists", [np.array(cell if np.ndim(cell) else [], np.float64) for cell in column]
    # A date with a zone prints with its offset, which is all that the encoder needs of the zone.
    return "category" if held == "categorical" else "text", [str(cell) for cell in column]
