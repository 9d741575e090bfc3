"""The estimators that choose C, against scikit-learn's own cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, linear_model
from sklearn.metrics import f1_score, fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.preprocessing import scale

import hingeline
from hingeline import LinearSVC, LinearSVCCV, LogisticRegression, LogisticRegressionCV
from hingeline._settings import SKLEARN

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
@pytest.mark.parametrize("ratios", [{}, {"l1_ratios": [0.0]}])
def test_attributes_equal_scikit_learns(iris, classes, legacy, ratios):
    X, y = scale(iris[0]), iris[1] % classes
    options = {"Cs": CS, "cv": FOLDS, "scoring": "neg_log_loss", "tol": 1e-11}
    options |= {"use_legacy_attributes": legacy, **ratios}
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


QUIET = pytest.mark.filterwarnings("ignore::FutureWarning")
NEW_SHAPES = {"use_legacy_attributes": False, "tol": 1e-11}


def both(X, y, metadata=None, **options):
    """The folds' scores, ours and scikit-learn's."""
    usual = {"Cs": CS, "cv": FOLDS, "l1_ratios": [0.0], "solver": "newton-cholesky", **NEW_SHAPES}
    kinds = LogisticRegressionCV, linear_model.LogisticRegressionCV
    return [kind(**usual | options).fit(X, y, **metadata or {}).scores_ for kind in kinds]


def own_f1(model, X, y):
    return f1_score(y, model.predict(X))


@QUIET
@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], ["ham", "spam"], [True, False]], ids=str)
@pytest.mark.parametrize(
    "scoring",
    [
        "f1",
        "precision",
        "average_precision",
        "neg_brier_score",
        "matthews_corrcoef",
        make_scorer(fbeta_score, beta=2),
        lambda model, X, y: model.score(X, y),
        own_f1,
    ],
)
def test_scorers_give_scikit_learns_values(scoring, labels, cancer):
    X, y = scale(cancer[0][:, :3]), np.take(labels, cancer[1])
    if SKLEARN < (1, 10) and labels[0] == "ham" and scoring in ("average_precision", own_f1):
        pytest.skip("scikit-learn 1.9 refuses this itself")
    assert_allclose(*both(X, y, scoring=scoring), atol=1e-6)


def test_a_scorer_may_name_its_own_label_or_call_score(cancer):
    X, y = scale(cancer[0][:, :3]), np.take(["ham", "spam"], cancer[1])
    scoring = make_scorer(f1_score, pos_label="ham")
    cold = GridSearchCV(LinearSVC(), {"C": CS}, cv=FOLDS, scoring=scoring).fit(X, y)
    warm = LinearSVCCV(Cs=CS, cv=FOLDS, scoring=scoring).fit(X, y)
    assert_allclose(warm.scores_.mean(axis=0)[0], cold.cv_results_["mean_test_score"], atol=3e-3)
    tuned = LogisticRegressionCV(Cs=2, scoring=lambda model, X, y: model.score(X, y)).fit(X, y)
    assert tuned.score(X, y) == np.mean(tuned.predict(X) == y)


@QUIET
def test_c_may_be_infinite_and_a_split_may_repeat_rows(cancer, tmp_path):
    X, y, rng = scale(cancer[0][:, :3]), cancer[1], np.random.default_rng(0)
    splits = [(rng.integers(0, 400, 400), rng.integers(400, 569, 100)) for _ in range(2)]
    options = {"Cs": [0.1, np.inf], "cv": splits, "scoring": "neg_log_loss"}
    assert_allclose(*both(X, y, **options), atol=1e-5)
    model = LogisticRegressionCV(**options).fit(X, y)
    model.save(tmp_path / "model")
    assert_allclose(hingeline.load(tmp_path / "model").coef_, model.coef_)
    assert "<svg" in model.report(X, y).html


@QUIET
def test_metadata_is_routed_to_the_splitter_and_the_scorer(cancer):
    X, y = scale(cancer[0][:, :3]), cancer[1]
    metadata = {"groups": np.arange(569) % 7, "worth": np.arange(569.0)}
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        LogisticRegressionCV(cv=GroupKFold(3)).fit(X, y, groups=metadata["groups"])
    with config_context(enable_metadata_routing=True):
        scoring = get_scorer("accuracy").set_score_request(sample_weight="worth")
        assert_allclose(*both(X, y, metadata, cv=GroupKFold(3), scoring=scoring))
        groups = {"groups": metadata["groups"]}
        assert_allclose(*both(X, y, groups, cv=GroupKFold(3), scoring="accuracy"))


@QUIET
def test_the_default_shapes_are_the_installed_scikit_learns(iris):
    X, y = scale(iris[0]), iris[1]
    ours, theirs = (
        kind(cv=FOLDS).fit(X, y)
        for kind in (LogisticRegressionCV, linear_model.LogisticRegressionCV)
    )
    for name in [name for name in dir(theirs) if name.endswith("_") and name[0] != "_"]:
        if hasattr(theirs, name):
            mine, expected = getattr(ours, name), getattr(theirs, name)
            assert (type(mine), np.shape(mine)) == (type(expected), np.shape(expected)), name


def test_alphas_are_the_reciprocals_of_c(iris):
    by_alpha = LogisticRegressionCV(alphas=[4.0, 0.5], **NEW_SHAPES).fit(*iris)
    assert by_alpha.Cs_.tolist() == [0.25, 2] and by_alpha.alphas_.tolist() == [4, 0.5]
    assert_allclose(
        by_alpha.coef_, LogisticRegression(alpha=by_alpha.alpha_, tol=1e-11).fit(*iris).coef_
    )
    with pytest.raises(ValueError, match="not both"):
        LogisticRegressionCV(alphas=3, Cs=4).fit(*iris)


def test_a_dead_column_changes_neither_the_range_nor_the_choice():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 20))
    y = X @ rng.normal(size=20) + 2 * rng.normal(size=500) > 0
    for kind in (LogisticRegressionCV, LinearSVCCV):
        dead, without = kind().fit(X * [*[1] * 19, 1e-8], y), kind().fit(X[:, :19], y)
        assert_allclose(dead.Cs_, without.Cs_)
        assert dead.C_ == without.C_
