"""The table encoder, as a scikit-learn transformer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from hingeline import _core, _input, _settings
from hingeline._tables import Table
from hingeline._warnings import warn

_ROLES = ("text", "categorical", "numeric", "ignore")


class Encoder(TransformerMixin, BaseEstimator):
    """Turns raw columns into features, exactly as the command line does.

    It takes a pandas or Polars frame, a 2-D array, or a list of texts. Numbers stay as they are,
    categories become indicators, free text becomes tf-idf, dates become a trend and their cycles,
    and a list of numbers becomes a block of features. Missing numbers get the median and an
    indicator. Columns that only name or number the rows are left out.

    The estimators use one by themselves when X is not all numbers. Give them one as `encoder` to
    set its options.

    Parameters
    ----------
    text, categorical, numeric, ignore : column or list of columns, default=None
        Columns to read as free text, as categories, as numbers, or not at all, whatever they look
        like. A column is given by its name, or by its position from 0.
    date_order : "day-first", "month-first" or None, default=None
        How to read a text such as 01/02/2024, if no cell settles it.
    sparse_output : bool or "auto", default="auto"
        "auto" is whichever is smaller for the training rows, or dense if `set_output` asks for
        frames.
    dtype : np.float64, np.float32 or None, default=None
        None is float32 where that changes no number, as with text, and otherwise float64.
    n_jobs : int or None, default=None
        Threads. None means all cores, or inside a joblib worker its share of them.

    Attributes
    ----------
    treatments_ : dict
        For each column, the words for how it was treated. A model file does not keep them.
    n_features_in_ : int
    feature_names_in_ : array of str, if X had column names
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{role: [None, str, int, "array-like"] for role in _ROLES},
        "date_order": [None, StrOptions({"day-first", "month-first"})],
        "sparse_output": ["boolean", StrOptions({"auto"})],
        "dtype": "no_validation",  # type: ignore[dict-item]
        "n_jobs": _settings.COMMON_CONSTRAINTS["n_jobs"],
    }

    def __init__(
        self,
        *,
        text: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        ignore: Any = None,
        date_order: str | None = None,
        sparse_output: bool | str = "auto",
        dtype: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.text, self.categorical, self.numeric, self.ignore = text, categorical, numeric, ignore
        self.date_order, self.sparse_output = date_order, sparse_output
        self.dtype, self.n_jobs = dtype, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns' roles, medians, categories and vocabularies. `y` is never used."""
        self._learn(X, self.n_jobs)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """As `fit` and then `transform`, but X is read only once."""
        return self._as_output(self._learn(X, self.n_jobs))

    def transform(self, X: Any) -> Any:
        """The features of these rows. A frame's columns are found by name, in any order."""
        check_is_fitted(self)
        return self._as_output(self._encode(X, self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """A name for each feature, such as `age`, `island=Dream` or `age is missing`."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array(self._encoding.feature_names(), object)

    def _learn(self, X: Any, n_jobs: int | None, *, for_folds: bool = False) -> _core.Encoded:
        self._validate_params()
        table = Table(X)
        options: dict[str, Any] = {role: table.named(getattr(self, role)) for role in _ROLES}
        if table.is_one_column and table.holds_strings() and not any(options.values()):
            options["text"] = table.names
        options |= {"date_order": self.date_order, "threads": _settings.threads(n_jobs)}
        with _in_pythons_words() as notes:
            encoding, encoded, treatments, said = _core.learn_encoding(
                table.columns(), options, for_folds
            )
            notes.extend(said)
        self._adopt(encoding, table.names, table.has_names)
        self.treatments_ = {name: _reworded(words) for name, words in treatments}
        self._is_sparse = encoded.is_sparse
        return encoded

    def _adopt(self, encoding: _core.Encoding, names: list[str], has_names: bool) -> None:
        self._encoding, self._names, self._needed = encoding, names, encoding.column_names()
        self.n_features_in_, self._is_sparse = len(names), True
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(names, object)

    def _adopt_saved(self, plain: dict[str, Any], has_names: bool) -> Self:
        """Becomes the encoder of a model file."""
        others = plain["target"], plain["weight"]
        names = [name for place, name in enumerate(plain["names"]) if place not in others]
        self._adopt(_core.Encoding(plain), names, has_names and plain["has_header"])
        return self

    def _has_features_of(self, other: Self) -> bool:
        return self._encoding.feature_names() == other._encoding.feature_names()

    def _encode(self, X: Any, n_jobs: int | None) -> _core.Encoded:
        table = Table(X)
        if table.is_one_column and len(self._needed) == 1:
            table.names = self._needed
        elif not table.is_frame:
            table.rename(self._names, type(self).__name__)
        with _in_pythons_words() as notes:
            columns = table.columns(self._needed)
            encoded, said = self._encoding.encode(columns, _settings.threads(n_jobs))
            notes.extend(said)
        return encoded

    def _as_output(self, encoded: _core.Encoded) -> Any:
        matrix, sparse = _input.as_matrix(encoded.take()), self.sparse_output
        if sparse == "auto":
            sparse = self._is_sparse and _get_output_config("transform", self)["dense"] == "default"
        matrix = matrix.astype(self.dtype or matrix.dtype, copy=False)
        if sparse:
            return _input.as_sparse(matrix)
        return matrix.toarray() if sp.issparse(matrix) else matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _reworded(message: str) -> str:
    """The library's messages name the command line's options."""
    option = rf"(?<!\S)--({'|'.join(_ROLES)}|date-order)\b"
    return re.sub(option, lambda found: f"Encoder({found[1].replace('-', '_')}=…)", message)


@contextmanager
def _in_pythons_words() -> Iterator[list[str]]:
    """Rewords the library's errors, and warns of the notes that are added to the list."""
    notes: list[str] = []
    try:
        yield notes
    except ValueError as error:
        raise ValueError(_reworded(str(error))) from None
    for note in notes:
        warn(_reworded(note))
