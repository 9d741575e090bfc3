"""Data frames, arrays and lists of texts, as the typed columns that the encoder takes."""

import sys
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array

#: What pandas calls a column of Python objects that are all numbers.
_NUMBERS = {"boolean", "integer", "floating", "mixed-integer-float", "decimal"}


def is_frame(X: Any) -> bool:
    return isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame)


def _kind(X: Any) -> str | None:
    """NumPy's letter for the type of an array, a sparse matrix or a pandas column."""
    return getattr(getattr(X, "dtype", None), "kind", None)


def is_raw(X: Any) -> bool:
    """Whether X holds something other than numbers, so that it needs the encoder."""
    if _kind(X) in ("b", "i", "u", "f"):
        return False
    if nw.dependencies.is_pandas_dataframe(X):
        others = [at for at, dtype in enumerate(X.dtypes) if dtype.kind not in "biufc"]
        infer = sys.modules["pandas"].api.types.infer_dtype
        return any(infer(X.iloc[:, at]) not in _NUMBERS for at in others)
    table = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect its rows first.")
    if isinstance(table, nw.DataFrame | nw.Series):
        dtypes = table.schema.dtypes() if isinstance(table, nw.DataFrame) else [table.dtype]
        return not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes)
    if not (isinstance(X, list | tuple) or _kind(X) in ("O", "U", "T")):
        return False
    try:
        np.asarray(X, np.float64)
    except (TypeError, ValueError):
        return any(isinstance(cell, str) for cell in np.asarray(X, object).flat)
    # Texts such as "12" are no rows of numbers.
    return np.ndim(X) == 1 and any(isinstance(cell, str) for cell in X)


class Table:
    """Named columns. Those of an array are named 0, 1, 2…, and a lone column "text"."""

    def __init__(self, X: Any) -> None:
        if sp.issparse(X):
            raise TypeError(
                "The encoder takes a data frame, a dense array or texts; not sparse data."
            )
        if isinstance(X, str | bytes):
            raise ValueError("X is a single text. Put it in a list.")
        table = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
        self.is_one_column = isinstance(table, nw.Series)
        self.is_frame = isinstance(table, nw.DataFrame)
        labels: list[Any]
        if isinstance(table, nw.DataFrame | nw.Series):
            self._frame: Any = table.to_frame() if isinstance(table, nw.Series) else table
            labels = [table.name or "text"] if isinstance(table, nw.Series) else table.columns
            self.has_names = not self.is_one_column and all(isinstance(one, str) for one in labels)
        else:
            cells = np.asarray(X, None if hasattr(X, "dtype") else object)
            if cells.dtype.kind not in "OUT":
                check_array(cells, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
            if cells.ndim not in (1, 2):
                raise ValueError(f"X must be rows or texts, not an array of shape {cells.shape}.")
            self._frame, self.is_one_column, self.has_names = None, cells.ndim == 1, False
            self._cells = cells[:, None] if self.is_one_column else cells
            labels = ["text"] if self.is_one_column else list(range(cells.shape[1]))
        self._labels, self.names = list(labels), [str(label) for label in labels]

    def holds_strings(self) -> bool:
        """Whether its first column is of plain strings."""
        if self._frame is None:
            return any(isinstance(cell, str) for cell in self._cells[:, 0])
        column = self._frame.get_column(self._frame.columns[0])
        if column.dtype == nw.Object:
            return any(isinstance(cell, str) for cell in column)
        return bool(column.dtype == nw.String)

    def named(self, columns: Any) -> list[str]:
        """The names of columns that are given by name or by position."""

        def name(column: Any) -> str:
            if not isinstance(column, Integral) or column in self._labels:
                return str(column)
            if not -len(self.names) <= int(column) < len(self.names):
                raise ValueError(f"There is no column {column}: X has {len(self.names)}.")
            return self.names[int(column)]

        if columns is None:
            return []
        return [*map(name, [columns] if isinstance(columns, str | Integral) else columns)]

    def rename(self, names: list[str], owner: str) -> None:
        """Takes the columns by position."""
        if len(names) != len(self.names):
            raise ValueError(
                f"X has {len(self.names)} features, but {owner} is expecting {len(names)} features "
                f"as input: the columns {names[:20]}."
            )
        self.names = names

    def columns(self, needed: list[str] | None = None) -> object:
        """An Arrow C stream, or else each column's name, kind, cells and missing cells."""
        places = {name: place for place, name in enumerate(self.names)}
        # If some are missing the library sees every column, so that it can say which.
        names = needed if needed and places.keys() >= set(needed) else self.names
        chosen = [places[name] for name in names] if names is needed else range(len(names))
        if self._frame is None:
            pairs = zip(names, chosen, strict=True)
            return [(name, *_array_cells(self._cells[:, place])) for name, place in pairs]
        frame = self._frame if names == self.names else self._frame[:, chosen]
        if not nw.dependencies.is_pandas_dataframe(frame.to_native()):
            renamed = frame.rename(dict(zip(frame.columns, names, strict=True)))
            return renamed.to_native().__arrow_c_stream__()
        frame = frame.to_native().reset_index(drop=True).set_axis(names, axis=1)
        for name, dtype in frame.dtypes.items():
            # Arrow would show only how pandas stores these.
            held = dtype.categories.dtype if dtype.name == "category" else dtype
            if held.name.startswith("interval"):
                frame[name] = frame[name].astype("category").cat.rename_categories(str)
            elif held.name.startswith("period"):
                frame[name] = frame[name].astype(held).dt.to_timestamp()
        try:
            return frame.__arrow_c_stream__()
        except (ImportError, ValueError, TypeError, NotImplementedError, OverflowError):
            # pandas needs pyarrow for that, which refuses a column of mixed types.
            return [(name, *_cells(one), one.isna().to_numpy(bool)) for name, one in frame.items()]


def _array_cells(column: NDArray[Any]) -> tuple[str, Any, NDArray[np.bool_]]:
    """As `_cells` for a column of an array, and which of them are missing."""
    if column.dtype.kind == "M":
        return "microseconds", column.astype("datetime64[us]").view(np.int64), np.isnat(column)
    if column.dtype.kind in "biuf":
        numbers: Any = column.astype(np.float32 if column.dtype == np.float32 else np.float64)
        return numbers.dtype.name, numbers, np.isnan(numbers)
    cells = column.tolist()
    kinds = set(map(type, cells))
    if kinds == {str} and column.dtype.kind == "O":
        return "text", cells, np.zeros(len(cells), bool)
    if column.dtype.kind != "O":
        # One text in a row makes NumPy write all the numbers as text too.
        try:
            return _array_cells(column.astype(np.float64))
        except ValueError:
            cells = column.astype(str).tolist() if column.dtype.kind == "S" else cells
    missing = np.fromiter(map(_is_missing, cells), bool, len(cells))
    filled = [cell for cell, absent in zip(cells, missing, strict=True) if not absent]
    if all(isinstance(cell, Real | np.bool_) for cell in filled):
        return "float64", np.where(missing, np.nan, column).astype(np.float64), missing
    if all(isinstance(cell, list | tuple | np.ndarray) for cell in filled):
        return (
            "lists",
            [np.array(one if np.ndim(one) else [], np.float64) for one in cells],
            missing,
        )
    return "text", [str(cell) for cell in cells], missing


def _is_missing(cell: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    is_nan = isinstance(cell, float | np.floating) and bool(np.isnan(cell))
    return is_nan or type(cell).__name__ in ("NoneType", "NAType", "NaTType")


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
