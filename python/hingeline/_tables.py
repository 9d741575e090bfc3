"""Data frames for a model that the command line trained on a table."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hingeline import _core
from hingeline._types import Features, Floats


def encoding(saved: dict[str, Any]) -> dict[str, Any] | None:
    """How the model turns a table's columns into features, if it does."""
    inputs = saved.get("inputs")
    return inputs.get("table") if isinstance(inputs, dict) else None


def encoded(saved: dict[str, Any], X: Any) -> Features:
    """The frame's columns, matched by name and encoded as in training."""
    needed = _core.table_columns(saved["inputs"]["table"])
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"This model takes a data frame with the columns {needed}.")
    names = {str(name): name for name in frame.columns}
    # Otherwise the library sees every column, so that it can say which are missing.
    given = needed if names.keys() >= set(needed) else names
    columns = [(name, _cells(frame.get_column(names[name]))) for name in given]
    features, notes = _core.encode_table(saved, columns)
    for note in notes:
        warnings.warn(note, stacklevel=4)
    return features


def _cells(column: Any) -> Floats | list[str]:
    """Numbers with NaN for a missing one, or the text that a CSV file would hold."""
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return ["" if missing else str(cell) for cell, missing in cells]
