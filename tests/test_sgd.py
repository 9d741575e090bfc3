"""`SGDClassifier`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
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
