"""The estimators as stand-ins for scikit-learn's."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import ScoringMonitor
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import hingeline
from hingeline import (
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    SGDClassifier,
    _settings,
)


@parametrize_with_checks(
    [
        LinearSVC(),
        LinearSVC(loss="hinge", multi_class="weston_watkins"),
        LogisticRegression(),
        LinearSVCCV(Cs=3),
        LogisticRegressionCV(Cs=3),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [LinearSVC(), LogisticRegression()])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "theirs",
    [
        svm.LinearSVC,
        linear_model.LogisticRegression,
        linear_model.LogisticRegressionCV,
        linear_model.SGDClassifier,
    ],
)
def test_every_parameter_and_method_is_there(theirs):
    ours = getattr(hingeline, theirs.__name__)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)
    assert {name for name in dir(theirs) if name[0] != "_" and callable(getattr(theirs, name))} <= {
        *dir(ours)
    }
    assert "{" not in ours.__doc__


def test_hinge_agrees_with_svc(cancer):
    X, y = scale(cancer[0]), cancer[1]
    theirs = svm.SVC(kernel="linear", tol=1e-9).fit(X, y)
    ours = LinearSVC(loss="hinge", tol=1e-12).fit(X, y)
    order = np.argsort(theirs.support_)
    # LIBSVM holds its kernel in single precision.
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_array_equal(ours.support_, theirs.support_[order])
    assert_allclose(ours.dual_coef_, theirs.dual_coef_[:, order], atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_logistic_agrees_with_scikit_learn(classes, class_weight):
    X, y = load_wine(return_X_y=True)
    y, options = y % classes, {"class_weight": class_weight, "tol": 1e-12}
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **options).fit(X, y)
    ours = LogisticRegression(**options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"class_weight": {0: 4.0}}, {"multi_class": "crammer_singer"}, {"penalty": "l1"}],
    ids=str,
)
def test_a_penalised_bias_agrees_with_liblinear(classes, options):
    X, y = load_wine(return_X_y=True)
    X, y, options = scale(X), y % classes, {"C": 0.1, "intercept_scaling": 2, **options}
    theirs = svm.LinearSVC(tol=1e-8, max_iter=10**6, **options).fit(X, y)
    ours = LinearSVC(tol=1e-12, **options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


def test_grid_search_over_a_pipeline_in_two_processes(iris):
    pipeline = make_pipeline(StandardScaler(), LinearSVC(multi_class="weston_watkins"))
    search = GridSearchCV(pipeline, {"linearsvc__C": [1e-4, 1.0]}, n_jobs=2, error_score="raise")
    assert search.fit(*iris).best_params_ == {"linearsvc__C": 1.0}
    assert search.best_score_ > 0.95


def test_calibration_wrapper(iris):
    assert CalibratedClassifierCV(LinearSVC(loss="hinge")).fit(*iris).score(*iris) > 0.9


def test_feature_selection(iris):
    X = np.c_[iris[0][:, 2:], np.random.default_rng(0).normal(size=(150, 3)) / 100]
    sparse = SelectFromModel(LogisticRegression(l1_ratio=1))
    for selector in (RFE(LinearSVC(), n_features_to_select=2), sparse):
        assert selector.fit(X, iris[1]).get_support(indices=True).tolist() == [0, 1]


def first_scores(monitor):
    logs = monitor.get_logs()
    return (logs.data if _settings.SKLEARN < (1, 10) else logs.train_scores)[0].values()


def test_callbacks_see_the_fit(iris):
    name = "scoring" if _settings.SKLEARN < (1, 10) else "scoring_train"
    monitor = ScoringMonitor(**{name: "accuracy"})
    model = LogisticRegression().set_callbacks(monitor).fit(*iris)
    assert model.score(*iris) in first_scores(monitor)


@pytest.mark.skipif(_settings.SKLEARN < (1, 10), reason="callbacks are routed to from 1.10")
@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVCCV(Cs=2), SGDClassifier()])
@pytest.mark.parametrize("routing", [False, True])
def test_callbacks_are_given_the_rows_weights(estimator, routing, iris):
    weights = np.arange(150.0)
    with config_context(enable_metadata_routing=routing):
        scorer = get_scorer("accuracy")
        if routing:
            scorer.set_score_request(sample_weight=True)
        monitor = ScoringMonitor(scoring_train=scorer)
        model = clone(estimator).set_callbacks(monitor).fit(*iris, sample_weight=weights)
    assert model.score(*iris, sample_weight=weights) in first_scores(monitor)


@pytest.mark.parametrize(
    "kind", [linear_model.LogisticRegression, linear_model.LogisticRegressionCV, svm.LinearSVC]
)
def test_scikit_learns_own_defaults_can_be_passed_on(kind, iris):
    parameters = kind().get_params() | {"max_iter": None}
    assert getattr(hingeline, kind.__name__)(**parameters).fit(*iris).converged_


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
def test_alpha_is_the_reciprocal_of_c(solver, cancer):
    X, y = cancer[0][:, :3], cancer[1]
    for alpha, c in [(4, 0.25), (0, np.inf)]:
        model = LogisticRegression(alpha=alpha, solver=solver).fit(X, y)
        assert_array_equal(model.coef_, LogisticRegression(C=c).fit(X, y).coef_)
    assert LogisticRegression(tol=5, solver=solver).fit(X, y).converged_


def test_predictions_follow_coefficients_that_are_set_by_hand():
    model = LogisticRegression()
    with pytest.raises(NotFittedError):
        model.predict([[1.0, 2.0]])
    model.coef_, model.intercept_, model.classes_ = np.array([[1.0, -1]]), 0.5, np.array(["a", "b"])
    assert model.decision_function([[1.0, 2.0]]) == -0.5
    model.coef_[0, 1] = 0
    assert model.predict([[1.0, 2.0]]) == "b"
    assert model.sparsify().predict_proba([[-0.5, 9.0]]).tolist() == [[0.5, 0.5]]


def test_a_pickle_keeps_everything(iris):
    model = LinearSVC(loss="hinge", probability=True).fit(*iris)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(iris[0]), model.predict_proba(iris[0]))
    assert (copy.certificate_, copy.history_) == (model.certificate_, model.history_)


def test_only_a_calibrated_svm_has_probabilities(cancer):
    assert not hasattr(LinearSVC().fit(*cancer), "predict_proba")
    for scheme in ("ovr", "crammer_singer"):
        model = LinearSVC(probability=True, multi_class=scheme, standardize=True).fit(*cancer)
        probabilities = model.predict_proba(cancer[0])
        assert_allclose(probabilities.mean(axis=0), np.bincount(cancer[1]) / 569, atol=0.02)


def test_penalty_names(iris):
    def coef(kind, **options):
        return kind(**options).fit(*iris).coef_

    assert_array_equal(coef(LogisticRegression, penalty="l1"), coef(LogisticRegression, l1_ratio=1))
    assert_array_equal(coef(LinearSVC, penalty="l1", l1_ratio=0), coef(LinearSVC))
    with pytest.warns(UserWarning, match="overrides l1_ratio"):
        coef(LogisticRegression, penalty="l2", l1_ratio=0.5)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(C=0), "'C' parameter"),
        (LinearSVC(C=1e40), "C must be from"),
        (LinearSVC(n_jobs=0), "'n_jobs' parameter"),
        (LinearSVC(class_weight={7: 2.0}), "not in class_weight"),
        (LinearSVC(class_weight={0: -1.0}), "class weight"),
        (LogisticRegression(alpha=2, C=2), "not both"),
        (LogisticRegression(solver="magic"), "'solver' parameter"),
        (LogisticRegression(penalty="elasticnet", l1_ratio=None), "l1_ratio must be specified"),
        (LogisticRegressionCV(refit=False), "'refit' parameter"),
        (hingeline.SGDClassifier(loss="modified_huber"), "'loss' parameter"),
    ],
)
def test_a_value_that_cannot_be_honoured_is_an_error(estimator, message, iris):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*iris)
