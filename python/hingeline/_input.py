"""Users' features, labels and weights, in the forms that the extension module borrows.

Input that is already in such a form skips scikit-learn's checks, which cost more than a small fit
and would read all of X. The library finds values that are not finite during its own pass.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_array,
    column_or_1d,
    validate_data,
)

from hingeline._types import Arrays, Codes, Features, Floats, Rows

_PRECISIONS = (np.dtype(np.float64), np.dtype(np.float32))


def _is_ready(X: Any) -> bool:
    """Whether X is a float array that can be borrowed as it is."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in _PRECISIONS:
        return False
    flags = X.flags
    return flags.c_contiguous and flags.aligned and X.size > 0


def as_features(X: Any, estimator: Any = None) -> Arrays:
    """X as float rows or CSR arrays, copied only if it is neither."""
    if _is_ready(X):
        return X
    if not (sp.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in _PRECISIONS):
        # Pixels and booleans fit in half the memory with no loss.
        small = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.dtype.itemsize <= 2
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=np.float32 if small else _PRECISIONS,
            order="C",
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    if not sp.issparse(X):
        return np.require(X, requirements=["C", "A", "E"])
    stored = X.indptr[-1]
    values, indices = (
        np.require(part[:stored], requirements=["C", "A"]) for part in (X.data, X.indices)
    )
    return values, indices, X.indptr.astype(np.uintp), X.shape[1]


def shape(x: Features) -> tuple[int, int]:
    """The rows and columns of `x`."""
    return (len(x[2]) - 1, x[3]) if isinstance(x, tuple) else x.shape


def as_matrix(x: Arrays) -> Any:
    """The inverse of `as_features`."""
    if not isinstance(x, tuple):
        return x
    # SciPy would otherwise widen the indices to match the offsets.
    offsets = x[2].astype(x[1].dtype) if len(x[0]) < 2**31 else x[2]
    return sp.csr_array((x[0], x[1], offsets), shape=shape(x))


def as_sparse(matrix: Any) -> Any:
    """CSR, as the kind of object that scikit-learn is set to give."""
    is_array = get_config()["sparse_interface"] == "sparray"
    return (sp.csr_array if is_array else sp.csr_matrix)(matrix)


def checked_features(estimator: Any, X: Any, *, reset: bool) -> Arrays:
    """As `as_features`, and records the width and column names, or compares them with the fit's."""
    if _is_ready(X) and "feature_names_in_" not in estimator.__dict__:
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", X.shape[1]):
            return X
    x = as_features(X, estimator)
    validate_data(
        estimator, X if hasattr(X, "shape") else as_matrix(x), reset=reset, skip_check_array=True
    )
    return x


def as_labels(y: Any) -> NDArray[Any]:
    """y as a vector of discrete labels."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU":
        return y
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.dtype == object and set(map(type, y)) == {str}:
        return y
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    return y


def class_numbers(y: Any, classes: NDArray[Any]) -> Codes:
    """Each label's place among `classes`, which must hold it."""
    y, order = column_or_1d(y, warn=True), np.argsort(classes)
    places = order.take(np.searchsorted(classes, y, sorter=order), mode="clip")
    unknown = classes[places] != y
    if unknown.any():
        label = y[unknown][:1].tolist()[0]
        raise ValueError(
            f"y has the label {label!r}, which is not one of the classes {classes.tolist()}"
        )
    return places.astype(np.uint32)


def training_rows(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, NDArray[Any]]:
    """The rows, and the sorted classes by which their labels are numbered."""
    x, y = estimator._training_features(X), as_labels(y)
    if y.dtype == object:
        # Hashing Python's objects is many times faster than sorting them all.
        classes = np.array(sorted(set(y)), object)
        places = {label: place for place, label in enumerate(classes)}
        labels = np.fromiter(map(places.__getitem__, y), np.uint32, len(y))
    elif y.dtype.kind == "i" and len(y) and 0 <= y.min() <= y.max() < len(y):
        # Small integers can be counted, which needs no sort and no search.
        present = np.bincount(y) > 0
        classes = np.flatnonzero(present).astype(y.dtype)
        labels = (present.cumsum() - 1).astype(np.uint32).take(y)
    else:
        classes = np.unique(y)
        labels = np.searchsorted(classes, y).astype(np.uint32)
    return (x, labels, len(classes), as_weights(sample_weight, labels)), classes


def as_weights(sample_weight: Any, labels: Codes) -> Floats | None:
    """One weight for each row, if any were given."""
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, labels, dtype=np.float64)
