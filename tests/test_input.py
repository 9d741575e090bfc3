"""Every kind of features and labels gives the same model, and stays as it was."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from hingeline import LinearSVC, LogisticRegression

RNG = np.random.default_rng(0)
X = RNG.integers(0, 4, size=(60, 5)).astype(float)
Y = (X @ RNG.normal(size=(5, 3)) + 2 * RNG.normal(size=(60, 3))).argsort(axis=0)[:, 0] % 3
NAMES = list("abcde")


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(X):
    """Each entry split in two, and each row's indices in falling order."""
    flipped = sp.csr_matrix(X[:, ::-1])
    indices = (X.shape[1] - 1 - flipped.indices).repeat(2)
    return sp.csr_matrix((flipped.data.repeat(2) / 2, indices, 2 * flipped.indptr), X.shape)


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "misaligned": misaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "csr-matrix": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo-int": lambda X: sp.coo_array(X.astype(int)),
    "csr-int64": wide_indices,
    "csr-untidy": untidy,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "float32"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form):
    expected, given = LogisticRegression().fit(X, Y), FORMS[form](X)
    model = LogisticRegression().fit(given, Y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.decision_function(given), expected.decision_function(X), atol=1e-5)
    assert model.n_features_in_ == 5
    if form in ("pandas", "polars"):
        assert model.feature_names_in_.tolist() == NAMES


def test_untidy_csr_is_left_as_it_was():
    given = untidy(X)
    before = [part.copy() for part in (given.data, given.indices, given.indptr)]
    LinearSVC().fit(given, Y).predict(given)
    for now, then in zip((given.data, given.indices, given.indptr), before, strict=True):
        assert_array_equal(now, then)


@pytest.mark.parametrize("index", [-1, 5, 2**32])
def test_an_index_outside_the_matrix_is_an_error(index):
    broken = wide_indices(X)
    broken.indices[-1] = index
    with pytest.raises(ValueError, match="row 59 has an index past the last column"):
        LinearSVC().fit(broken, Y)


@pytest.mark.parametrize("form", ["memmap", "float64", "csr"])
def test_borrowable_features_are_not_copied(form, tmp_path):
    big = RNG.normal(size=(4000, 100)).astype(np.float32)
    np.save(tmp_path / "x.npy", big)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    given = {"memmap": mapped, "float64": big.astype(float), "csr": sp.csr_array(big)}[form]
    model, y = LogisticRegression().fit(X, Y), big[:, 0] > 0
    tracemalloc.start()
    model.fit(given, y).predict(given)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # A fit checks and uses its own copy of a sparse matrix's indices.
    assert peak < big.nbytes / 5 + (given.indices.nbytes if form == "csr" else 0)


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", "dog", "eel"],
        [-3, 0, 4],
        [1.0, 2.0, 10.0],
        [False, True, True],
        np.array(["a", "b", "c"], dtype=object),
        pd.Categorical(["x", "y", "z"]),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels):
    y = pd.Series(labels).take(Y)
    places = np.unique(np.asarray(y), return_inverse=True)[1]
    expected = np.unique(np.asarray(y))[LinearSVC().fit(X, places).predict(X)]
    for given in (y, y.tolist(), pl.Series(y.tolist())):
        assert LinearSVC().fit(X, given).predict(X).tolist() == expected.tolist()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(storage, value):
    bad = X.copy()
    bad[7, 2] = value
    with pytest.raises(ValueError, match=r"row 7, column 2 is (NaN|inf)"):
        LinearSVC().fit(storage(bad), Y)
    with pytest.raises(ValueError, match=r"row 7, column 2 is (NaN|inf)"):
        LinearSVC().fit(X, Y).predict(storage(bad))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (Y[1:], None, "expected 60 labels, found 59"),
        (Y * 0, None, "at least two classes"),
        (Y + 0.5, None, "continuous"),
        (Y, -np.ones(60), "row 0 has weight -1"),
    ],
)
def test_a_failed_fit_leaves_the_estimator_as_it_was(y, weights, message):
    model = LinearSVC().fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X[:, :3], y, weights)
    assert_array_equal(model.predict(X), expected)
