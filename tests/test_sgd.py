"""`SGDClassifier`."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

from hingeline import LinearSVC, LogisticRegression, SGDClassifier
from oracle import dataset

# scikit-learn's own SGDClassifier fails the same two.
ORDER_MATTERS = {
    f"check_sample_weight_equivalence_on_{storage}_data": "repeated rows take separate steps"
    for storage in ("dense", "sparse")
}


@parametrize_with_checks([SGDClassifier()], expected_failed_checks=lambda _: ORDER_MATTERS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", ["long", "text"])
@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_it_approaches_the_certified_optimum(loss, shape):
    X, y = dataset(shape, 3)
    exact = LinearSVC(loss=loss) if loss == "hinge" else LogisticRegression(multi_class="ovr")
    optimum = exact.set_params(C=100 / len(y)).fit(X, y).objective_
    model = SGDClassifier(loss, alpha=0.01, max_iter=200, tol=None).fit(X, y)
    assert model.certificate_["lower_bound"] <= optimum <= model.objective_ * (1 + 1e-4)
    assert model.objective_ < 1.02 * optimum
    assert (model.n_iter_, model.t_) == (200, 200 * len(y) + 1)


@pytest.mark.parametrize("rate", ["constant", "invscaling"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_given_rate_takes_scikit_learns_steps(rate, classes):
    X, y = dataset("tall", classes)
    options = {"learning_rate": rate, "alpha": 0.1, "shuffle": False, "max_iter": 3, "tol": None}
    theirs = linear_model.SGDClassifier("log_loss", **options).fit(X, y)
    ours = SGDClassifier("log_loss", **options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


def test_partial_fit_goes_on_where_it_stopped_even_through_a_pickle():
    X, y = dataset("long", 3)
    options = {"learning_rate": "invscaling", "momentum": 0.5, "shuffle": False}
    whole, pieces = SGDClassifier(max_iter=1, tol=None, **options), SGDClassifier(**options)
    for rows in np.split(np.arange(len(y)), [1, 300]):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(X[rows], y[rows], classes=[0, 1, 2])))
    assert_allclose(pieces.coef_, whole.fit(X, y).coef_, atol=1e-9)
    assert pieces.t_ == whole.t_


def test_partial_fit_refuses_a_new_label_and_keeps_its_model():
    X, y = dataset("tall", 3)
    model = SGDClassifier().partial_fit(X, y % 2, classes=[0, 1])
    before = model.coef_.copy()
    with pytest.raises(ValueError, match="label 2"):
        model.partial_fit(X, y)
    assert_array_equal(model.coef_, before)


def test_divergence_is_an_error():
    model = SGDClassifier("squared_hinge", learning_rate="constant", eta0=1e3)
    with pytest.raises(ValueError, match="too high"):
        model.fit(*dataset("long", 2))
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "log_loss"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_the_size_of_the_chunks_hardly_matters_on_unscaled_data(loss, storage):
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).integers(0, len(y), 900)
    for size in (1, 10, 31, 300):
        model = SGDClassifier(loss)
        for rows in np.array_split(order, len(order) // size):
            model.partial_fit(storage(X[rows]), y[rows], [0, 1, 2])
        assert model.score(X, y) > 0.93, size


def test_only_the_ratios_of_the_weights_count_as_when_rows_are_repeated():
    X, y = dataset("tall", 3)
    weights = np.arange(len(y)) % 3 + 1.0
    model = SGDClassifier("log_loss", alpha=0.05, max_iter=300, tol=None)
    repeated = model.fit(X.repeat(weights.astype(int), 0), y.repeat(weights.astype(int))).coef_
    for factor in (1, 1000):
        assert_allclose(model.fit(X, y, sample_weight=factor * weights).coef_, repeated, atol=0.01)


def test_a_damaged_pickle_is_an_error_or_goes_on():
    X, y = dataset("tall", 3)
    model, refused = SGDClassifier().partial_fit(X[:3], y[:3], [0, 1, 2]), 0
    whole = model._trainer
    for at in range(len(whole)):
        damaged = copy.copy(model)
        damaged._trainer = whole[:at] + bytes([whole[at] ^ 3]) + whole[at + 1 :]
        try:
            damaged.partial_fit(X[:3], y[:3])
        except ValueError:
            refused += 1
    assert refused > 10
