"""The estimators that choose C, against scikit-learn's own cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale

from hingeline import LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV

CS, FOLDS = [0.003, 0.03, 0.3, 3.0], StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "roc_auc", "f1"])
def test_a_warm_path_scores_as_cold_fits_do(scoring, cancer):
    options = {"standardize": True, "class_weight": "balanced", "tol": 1e-10}
    cold = GridSearchCV(LinearSVC(**options), {"C": CS}, cv=FOLDS, scoring=scoring).fit(*cancer)
    warm = LinearSVCCV(Cs=CS, cv=FOLDS, scoring=scoring, **options).fit(*cancer)
    assert_allclose(warm.scores_.mean(axis=0)[0], cold.cv_results_["mean_test_score"], atol=1e-6)
    assert cold.best_params_["C"] == warm.C_
    assert_allclose(warm.coef_, cold.best_estimator_.coef_, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("l1_ratios", [None, [0.0]])
def test_attributes_equal_scikit_learns(iris, classes, legacy, l1_ratios):
    X, y = scale(iris[0]), iris[1] % classes
    options = {"Cs": CS, "cv": FOLDS, "scoring": "neg_log_loss", "tol": 1e-11}
    options |= {"use_legacy_attributes": legacy, "l1_ratios": l1_ratios}
    theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", **options).fit(X, y)
    ours = LogisticRegressionCV(**options).fit(X, y)
    for name in ("C_", "Cs_", "coef_", "intercept_", "scores_", "coefs_paths_"):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert mine.keys() == expected.keys()
            mine, expected = list(mine.values()), list(expected.values())
        assert_allclose(mine, expected, atol=1e-5, strict=True, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), rel=1e-5)


def test_the_default_range_follows_the_scale_of_the_data(iris):
    X, y = iris
    plain, scaled = (LinearSVCCV(multi_class="weston_watkins").fit(X * s, y) for s in (1, 1000))
    assert_allclose(scaled.Cs_, plain.Cs_ / 1e6, rtol=0.5)
    assert plain.converged_ and plain.score(X, y) > 0.95


def test_the_refit_is_at_the_best_ratio(cancer):
    options = {"l1_ratios": [0, 1], "use_legacy_attributes": False, "store_paths": False}
    tuned = LogisticRegressionCV(Cs=CS, standardize=True, **options).fit(*cancer)
    means = tuned.scores_.mean(axis=0)
    assert means[int(tuned.l1_ratio_), CS.index(tuned.C_)] == pytest.approx(np.max(means))
    single = LogisticRegression(C=tuned.C_, l1_ratio=tuned.l1_ratio_, standardize=True)
    assert tuned.objective_ == pytest.approx(single.fit(*cancer).objective_, rel=1e-4)
    assert not hasattr(tuned, "coefs_paths_")
