"""LIBSVM text, read in parallel."""

import os
from typing import Any, Literal

import numpy as np

from hingeline import _core
from hingeline._input import as_matrix, as_sparse
from hingeline._settings import threads


def load_svmlight_file(
    f: Any,
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | Literal["auto"] = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> tuple[Any, ...]:
    """Read a LIBSVM (svmlight) file, as scikit-learn's function of this name does.

    Parameters
    ----------
    f : path, file descriptor or binary file object
        Its text may be compressed with gzip, bzip2, xz or zstd.
    n_features : int, optional
        The width of the result, if it should be wider than the file needs.
    dtype : NumPy type, default=np.float64
    multilabel : bool, default=False
        Must be False: each row has one label.
    zero_based : bool or "auto", default="auto"
        "auto" counts indices from 1 unless the file has an index 0.
    query_id : bool, default=False
        Also return each row's `qid`.
    offset, length : int
        Must keep their defaults: the whole file is read.

    Returns
    -------
    X : CSR matrix of shape (n_samples, n_features)
        A sparse array, if scikit-learn's `sparse_interface` is set to "sparray".
    y : array of shape (n_samples,)
    query_id : array of shape (n_samples,), if asked for
    """
    if multilabel or offset != 0 or length > 0:
        raise ValueError("multilabel, offset and length are not supported.")
    if zero_based not in (True, False, "auto"):
        raise ValueError(f"zero_based must be True, False or 'auto', not {zero_based!r}.")
    source: str | bytes
    if isinstance(f, int):
        with open(f, "rb", closefd=False) as file:
            source = file.read()
    elif hasattr(f, "read"):
        source = f.read()
        if not isinstance(source, bytes):
            raise TypeError("The file must be opened in binary mode.")
    else:
        source = os.fsdecode(f)
    base = None if zero_based == "auto" else int(not zero_based)
    (values, indices, offsets, width), y, queries = _core.read_libsvm(source, base, threads(None))
    if n_features is not None and n_features < width:
        raise ValueError(f"n_features is {n_features}, but the file has {width} features.")
    arrays = values.astype(dtype, copy=False), indices, offsets, n_features or max(width, 1)
    X = as_sparse(as_matrix(arrays))
    X.has_canonical_format = True
    return (X, y, queries) if query_id else (X, y)
