"""Estimators that release 0.1.0 pickled, each with the scores and the objective that it gave."""

import pickle

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hingeline
from conftest import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def released(name):
    return pickle.loads((FORMAT_1 / "estimators.pickle").read_bytes())[name]


@pytest.mark.parametrize("name", ["svc", "logistic", "stream", "tuned", "table"])
def test_it_keeps_its_scores_and_certificate_and_can_be_saved(name, iris, tmp_path):
    model, scores, objective = released(name)
    X = pd.read_csv(FORMAT_1 / "rows.csv") if name == "table" else iris[0][::5]
    model.save(tmp_path / "model")
    for copy in model, pickle.loads(pickle.dumps(model)), hingeline.load(tmp_path / "model"):
        assert_allclose(copy.decision_function(X), scores, rtol=1e-12, atol=1e-12)
        assert copy.objective_ == objective


@pytest.mark.parametrize("name", ["svc", "logistic"])
def test_it_fits_again(name, iris):
    model, _, objective = released(name)
    assert model.fit(iris[0][::5], iris[1][::5]).objective_ == pytest.approx(objective, rel=1e-4)


def test_a_stream_goes_on(iris):
    model, _, objective = released("stream")
    for _ in range(20):
        model.partial_fit(iris[0][::5], iris[1][::5])
    assert model.objective_ < objective
