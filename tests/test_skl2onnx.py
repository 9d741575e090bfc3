"""Pipelines that end in our estimators, converted by skl2onnx and run in ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, linear_model, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeline import LinearSVC, LinearSVCCV, LogisticRegression, SGDClassifier

# skl2onnx 1.20 cannot be imported beside scikit-learn 1.10.
to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx


def run(model, X, **options):
    session = onnxruntime.InferenceSession(to_onnx(model, X[:1], **options).SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X}), strict=True))


@pytest.mark.parametrize("labels", [[3, 7], ["cat", "dog", "eel"]], ids=str)
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LogisticRegression(multi_class="ovr"),
        LinearSVC(),
        LinearSVC(multi_class="crammer_singer", probability=True),
        LinearSVCCV(Cs=2),
        SGDClassifier("log_loss"),
    ],
    ids=repr,
)
def test_the_graph_predicts_as_the_pipeline_does(estimator, labels, iris):
    X, y = iris[0].astype(np.float32), np.take(labels, iris[1], mode="wrap")
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    predicted, numbers = run(pipeline, X, options={"zipmap": False}).values()
    assert_array_equal(predicted, pipeline.predict(X))
    if hasattr(pipeline, "predict_proba"):
        assert_allclose(numbers, pipeline.predict_proba(X), atol=1e-5)
    else:
        scores = pipeline.decision_function(X).reshape(len(X), -1)
        assert_allclose(numbers[:, -scores.shape[1] :], scores, atol=1e-5)


@pytest.mark.parametrize("options", [None, {"raw_scores": True}])
@pytest.mark.parametrize("alone", [False, True])
def test_the_outputs_are_those_of_scikit_learns_estimators(alone, options, iris):
    X, y = StandardScaler().fit_transform(iris[0]).astype(np.float32), iris[1]
    pairs = [
        (LogisticRegression(tol=1e-9), linear_model.LogisticRegression(tol=1e-9)),
        (LinearSVC(tol=1e-9, intercept_scaling=1), svm.LinearSVC(tol=1e-9)),
    ]
    # skl2onnx fails on a pipeline that ends in scikit-learn's own LinearSVC.
    for pair in pairs[: 2 if alone and not options else 1]:
        models = pair if alone else [make_pipeline(StandardScaler(), one) for one in pair]
        ours, theirs = (
            run(model.fit(X, y), X, options=options and {id(one): options})
            for model, one in zip(models, pair, strict=True)
        )
        assert ours.keys() == theirs.keys()
        for mine, expected in zip(ours.values(), theirs.values(), strict=True):
            if isinstance(expected, list):
                mine, expected = ([*map(list, map(dict.items, rows))] for rows in (mine, expected))
            assert_allclose(mine, expected, atol=5e-3)
