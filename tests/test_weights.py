"""Weights that users assign or edit."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, linear_model

import hingeline
from hingeline import LinearSVC, LinearSVCCV, LogisticRegression, SGDClassifier
from oracle import dataset

STEADY = {"learning_rate": "invscaling", "alpha": 0.1, "shuffle": False, "tol": None, "max_iter": 2}


def zero_in_place(model):
    model.coef_[:] = 0


def shift_the_bias(model):
    model.intercept_ = 0.25


def nudge_one_weight(model):
    model.coef_[0, 0] = np.nextafter(model.coef_[0, 0], 9)


@pytest.mark.parametrize("edit", [zero_in_place, shift_the_bias, nudge_one_weight])
@pytest.mark.parametrize("estimator", [LinearSVC(C=3.0), LogisticRegression(), LinearSVCCV(Cs=2)])
def test_a_certificate_goes_only_with_the_weights_that_it_proves(
    estimator, edit, command, iris, tmp_path
):
    model, path = clone(estimator).fit(*iris), tmp_path / "model"
    edit(model)
    model.save(path)
    for copy in (model, pickle.loads(pickle.dumps(model)), hingeline.load(path)):
        assert {copy.certificate_, copy.objective_, copy.duality_gap_, copy.converged_} == {None}
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.decision_function(iris[0]), model.decision_function(iris[0]))
    assert not hasattr(hingeline.load(path), "support_")
    assert json.loads(command("export", path, "--format", "json"))["certificate"] is None
    assert model.fit(*iris).converged_


def test_sparse_coefficients_keep_their_certificate(cancer):
    assert LinearSVC(penalty="l1", C=0.01).fit(*cancer).sparsify().converged_


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["LogisticRegression", "SGDClassifier"])
def test_weights_that_were_never_fitted_predict_as_in_scikit_learn(kind, classes, tmp_path):
    X, y = dataset("tall", classes)
    coef = np.random.default_rng(0).normal(size=(1 if classes == 2 else classes, X.shape[1]))
    options = {"loss": "log_loss"} if kind == "SGDClassifier" else {}
    ours, theirs = (getattr(library, kind)(**options) for library in (hingeline, linear_model))
    for model in (ours, theirs):
        model.coef_, model.intercept_, model.classes_ = coef, 0.5, np.unique(y)
    ours.save(tmp_path / "model")
    for model in (ours, hingeline.load(tmp_path / "model")):
        assert_allclose(model.predict_proba(X), theirs.predict_proba(X))


def assigned(model, X, y):
    model.coef_, model.intercept_ = np.full((3, X.shape[1]), 0.3), np.array([1.0, 0, -1])
    return model


PROGRAMS = {
    "before the first chunk": lambda m, X, y: assigned(m, X, y).partial_fit(X, y, [0, 1, 2]),
    "between chunks": lambda m, X, y: assigned(m.partial_fit(X, y, [0, 1, 2]), X, y).partial_fit(
        X, y
    ),
    "a warm start": lambda m, X, y: assigned(m.set_params(warm_start=True), X, y).fit(X, y),
    "a cold start": lambda m, X, y: assigned(m, X, y).fit(X, y),
    "coef_init": lambda m, X, y: m.fit(X, y, np.ones((3, X.shape[1]))),
    "intercept_init": lambda m, X, y: m.fit(X, y, intercept_init=np.arange(3.0)),
    "two classes": lambda m, X, y: m.fit(X, y % 2, np.ones(X.shape[1]), 2.0),
    "a chunk after a fit": lambda m, X, y: m.fit(X, y).partial_fit(X, y),
    "a new rate": lambda m, X, y: (
        m.partial_fit(X, y, [0, 1, 2]).set_params(eta0=0.1).partial_fit(X, y)
    ),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_sgd_goes_on_as_scikit_learns_does(program):
    X, y = dataset("tall", 3)
    kinds = SGDClassifier, linear_model.SGDClassifier
    ours, theirs = (PROGRAMS[program](kind("log_loss", **STEADY), X, y) for kind in kinds)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    assert ours.t_ == theirs.t_


def test_a_schedule_goes_on_through_a_model_file(tmp_path):
    X, y = dataset("tall", 3)
    model = SGDClassifier(**STEADY).partial_fit(X, y, [0, 1, 2])
    model.save(tmp_path / "model")
    assert_allclose(
        hingeline.load(tmp_path / "model").partial_fit(X, y).coef_, model.partial_fit(X, y).coef_
    )


@pytest.mark.parametrize("rows", [5, 500])
def test_a_found_rate_goes_on_from_assigned_weights(rows):
    X, y = dataset("long", 3)
    model = SGDClassifier("log_loss").partial_fit(X[:rows], y[:rows], [0, 1, 2])
    # Adding one number to every weight of a column that is always zero changes no loss.
    X = np.c_[X[:, :-1], np.zeros(len(X))]
    model.coef_[:, -1] = 7
    assert_allclose(model.partial_fit(X[:rows], y[:rows]).coef_[:, -1], 7, rtol=0.05)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_an_exact_fit_starts_from_assigned_weights(estimator, cancer):
    X, y = cancer[0][:, :3] / 10, cancer[1]
    best = clone(estimator).set_params(tol=1e-12).fit(X, y)
    warm = clone(estimator).set_params(warm_start=True, tol=0.1)
    warm.coef_, warm.intercept_ = best.coef_.copy(), best.intercept_.copy()
    assert warm.fit(X, y).objective_ == pytest.approx(best.objective_, rel=1e-9)
    assert warm.n_iter_ < clone(warm).fit(X, y).n_iter_


def test_a_start_of_the_wrong_shape_is_an_error(iris):
    with pytest.raises(ValueError, match=r"shapes \(3, 4\) and \(3,\)"):
        SGDClassifier().fit(*iris, coef_init=np.ones(150))
