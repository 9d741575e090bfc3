"""Small inputs whose right answers were worked out directly, or with Clarabel."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from hingeline import LinearSVC, LogisticRegression, LogisticRegressionCV, load_svmlight_file

X4, Y4 = np.array([[-3.0], [-1], [1], [3]]), np.array([0, 0, 1, 1])


def svm(**options):
    return LinearSVC(loss="hinge", **options)


def assert_line(model, w, b, atol=1e-8):
    assert_allclose(np.r_[model.coef_[0], model.intercept_], [*w, b], atol=atol, rtol=0)


def test_four_points():
    model = svm().fit(X4, Y4)
    assert_line(model, [1], 0)
    assert model.margin_ == pytest.approx(2)
    assert model.support_.tolist() == [1, 2]
    assert_allclose(model.dual_coef_, [[-0.5, 0.5]])
    assert_line(svm().fit(X4[::-1], Y4[::-1]), [1], 0)


def test_support_keeps_the_callers_row_numbers():
    assert svm().fit(X4, Y4, [0, 1, 1, 1]).support_.tolist() == [1, 2]


def test_balanced_weights_equal_repeated_rows():
    counts = [2, 0, 1, 3]
    repeated = svm(class_weight="balanced").fit(X4.repeat(counts, axis=0), Y4.repeat(counts))
    weighted = svm(class_weight="balanced").fit(X4, Y4, counts)
    assert_line(weighted, repeated.coef_[0], repeated.intercept_[0])


def test_the_bias_is_free():
    assert_line(svm().fit([[100], [102]], [0, 1]), [1], -101)


def test_unscaled_breast_cancer(cancer):
    assert svm().fit(*cancer).objective_ == pytest.approx(48.8757, rel=1e-4)
    assert svm(C=np.inf).fit(*cancer).objective_ == pytest.approx(2.92126e8, rel=1.1e-4)


@pytest.mark.parametrize(("name", "optimum"), [("heart_scale", 92.4734), ("svmguide1", 376.3765)])
def test_published_files(public_data, name, optimum):
    model = svm().fit(*load_svmlight_file(public_data(f"libsvm/{name}")))
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("estimator", [svm(tol=1e-10), LogisticRegression(tol=1e-10)])
def test_timestamps_give_the_same_weights_as_their_offsets(estimator):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 10**5, 300), rng.normal(size=300)]
    y = X @ [4e-5, 1] + rng.normal(size=300) > 2
    expected = estimator.fit(X, y).coef_
    assert_allclose(estimator.fit(X + np.array([1.7e9, 0]), y).coef_, expected, rtol=1e-4)


def test_an_imbalanced_table(public_data):
    table = pd.read_csv(public_data("tables/winequality-red.csv"), sep=";")
    X, y = table.drop(columns="quality"), table["quality"] >= 7
    assert_line(svm().fit(X, y), [0] * 11, -1, atol=1e-3)
    auc = roc_auc_score(y, LogisticRegression().fit(X, y).decision_function(X))
    assert auc == pytest.approx(0.88, abs=0.005)


def test_a_tiny_c_leaves_the_log_odds():
    model = LogisticRegression(C=1e-7).fit(np.arange(10)[:, None] % 4, [1] * 7 + [0] * 3)
    assert model.intercept_[0] == pytest.approx(np.log(7 / 3), abs=1e-5)


@pytest.mark.parametrize(
    "estimator", [svm(), svm(multi_class="weston_watkins"), LogisticRegression()]
)
def test_a_class_with_no_weight_keeps_its_column(estimator, iris):
    X, y = iris
    scores = estimator.fit(X, y, sample_weight=y != 1).decision_function(X)
    assert scores.shape == (150, 3) and np.isfinite(scores).all()
    assert set(estimator.predict(X)) == {0, 2}


def test_hard_margin(iris):
    model = svm(C=np.inf).fit(iris[0][:100, 2:], iris[1][:100])
    assert_line(model, [22 / 17, 14 / 17], -3.788235, atol=1e-6)
    assert model.support_.tolist() == [44, 98]
    with pytest.raises(ValueError, match="not separable"):
        model.fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])


def test_extreme_values():
    with pytest.raises(ValueError, match="row 1, column 0 is 1e100"):
        svm().fit([[0], [1e100]], [0, 1])
    assert svm().fit([[0], [0], [4e-208]], [0, 0, 1]).objective_ == pytest.approx(2)


def test_tuning_with_classes_smaller_than_the_folds():
    X, y = np.zeros((10, 2)), [0] * 5 + [1] * 4 + [2]
    probabilities = LogisticRegressionCV(cv=5).fit(X, y).predict_proba(X[:1])
    assert_allclose(probabilities, [[0.5, 0.4, 0.1]], atol=1e-6)


def test_the_margin_only_rescales(iris):
    wide = svm(margin=5, C=2, multi_class="weston_watkins", tol=1e-12).fit(*iris)
    unit = svm(C=2 / 5, multi_class="weston_watkins", tol=1e-12).fit(*iris)
    assert_allclose(wide.coef_, 5 * unit.coef_, atol=1e-4)


@pytest.mark.parametrize("estimator", [svm(), LinearSVC(), LogisticRegression()])
def test_a_warm_start_at_the_optimum_stops_at_its_first_check(estimator, cancer):
    cold = estimator.set_params(warm_start=True).fit(*cancer).objective_
    assert estimator.fit(*cancer).n_iter_ <= 1
    assert estimator.objective_ == pytest.approx(cold, rel=1e-4)


def test_a_warm_start_on_other_data_reaches_their_optimum(cancer, iris):
    model = svm(warm_start=True)
    for X, y in (cancer, (cancer[0][:100], cancer[1][:100]), iris):
        assert model.fit(X, y).objective_ == pytest.approx(svm().fit(X, y).objective_, rel=1e-4)
        assert_array_equal(model.classes_, np.unique(y))
