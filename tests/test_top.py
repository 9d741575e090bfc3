"""The best few classes, on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.metrics import top_k_accuracy_score

from hingeline import LinearSVC, LogisticRegression


def saved(estimator, classes, folder):
    X, y = make_classification(300, n_informative=6, n_classes=classes, random_state=0)
    dump_svmlight_file(X, y, str(folder / "data"), zero_based=False)
    estimator.fit(X, y).save(folder / "model")
    return X, y, (folder / "model", folder / "data")


@pytest.mark.parametrize("classes", [2, 9])
@pytest.mark.parametrize(
    ("kind", "flags", "shown"),
    [
        (LogisticRegression, [], ["probability"]),
        (LogisticRegression, ["--scores", "--probabilities"], ["score", "probability"]),
        (LinearSVC, [], ["score"]),
    ],
)
def test_predict_gives_the_best_classes_in_order(kind, flags, shown, classes, command, tmp_path):
    X, y, paths = saved(model := kind(), classes, tmp_path)
    table = pd.read_csv(
        io.StringIO(command("predict", *paths, "--top", 3, "--keep", "label", *flags))
    )
    ranks = range(1, min(classes, 3) + 1)
    assert [*table] == ["label", *(f"{name}_{k}" for k in ranks for name in ["prediction", *shown])]
    scores = model.decision_function(X)
    scores = np.c_[-scores, scores] if classes == 2 else scores
    best = np.argsort(-scores)[:, :3]
    assert_array_equal(table.filter(like="prediction"), best)
    assert_array_equal(table["label"], y)
    for name in shown:
        expected = scores if name == "score" else model.predict_proba(X)
        assert_allclose(table.filter(like=name), np.take_along_axis(expected, best, 1), atol=1e-12)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(penalty="l1", C=1e-3, fit_intercept=False)]
)
def test_top_five_accuracy_is_scikit_learns_even_with_ties(model, command, tmp_path):
    X, y, paths = saved(model, 12, tmp_path)
    expected = top_k_accuracy_score(y, model.decision_function(X), k=5)
    assert json.loads(command("evaluate", *paths, "--json"))["top_5_accuracy"] == pytest.approx(
        expected
    )
    assert f"top-5 accuracy     {expected:.2%}" in command("evaluate", *paths)


def test_five_classes_have_no_top_five(command, tmp_path):
    paths = saved(LinearSVC(), 5, tmp_path)[2]
    assert json.loads(command("evaluate", *paths, "--json"))["top_5_accuracy"] is None
