"""Losses on given scores, checks, geometry and the report."""

import html

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hingeline
from hingeline import LinearSVC, LogisticRegression

SCORES = [[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("hinge", [2.9, 0, 12.9]),
        ("squared_hinge", [2.9**2, 0, 6.3**2 + 6.6**2]),
        ("crammer_singer", [2.9, 0, 6.6]),
        ("softmax", [2.0404, 0.0791, 6.1565]),
    ],
)
def test_the_textbook_losses(kind, expected):
    assert_allclose(hingeline.loss(SCORES, [0, 1, 2], kind), expected, atol=5e-5)


def test_losses_on_one_score():
    assert_allclose(hingeline.loss([0.5, 0.5], [0, 1], "hinge", margin=2), [2.5, 1.5])
    with pytest.raises(ValueError, match="class"):
        hingeline.loss(SCORES, [0, 1, 3], "hinge")


def test_geometry_of_four_points():
    X, y = [[-3], [-1], [1], [3]], ["no", "no", "yes", "yes"]
    model = LinearSVC(loss="hinge").fit(X, y)
    geometry = model.geometry(X, y)
    assert geometry.width == pytest.approx(2)
    assert_allclose(geometry.distance, [-3, -1, 1, 3])
    assert_allclose(geometry.multiplier, [0, 0.5, 0.5, 0])
    assert geometry.place.tolist() == ["outside", "on", "on", "outside"]

    fresh = model.geometry([[0.5], [0.5]], ["yes", "no"])
    assert fresh.multiplier is None and fresh.place.tolist() == ["inside", "misclassified"]
    assert_allclose(fresh.slack, [0.5, 1.5])


def test_geometry_of_a_pair_of_classes(iris):
    model = LinearSVC(multi_class="weston_watkins").fit(*iris)
    geometry = model.geometry(*iris, positive=2, negative=1)
    assert_allclose(geometry.normal, model.coef_[2] - model.coef_[1])
    assert geometry.rows.tolist() == list(range(50, 150))
    assert model.margin_.shape == (3,) and geometry.width == pytest.approx(model.margin_[-1])


def test_influence_is_the_weight_times_the_spread(cancer):
    X = pd.DataFrame(cancer[0]).add_prefix("x")
    model = LogisticRegression().fit(X, cancer[1])
    expected = (np.abs(model.coef_[0]) * X.std()).nlargest(3)
    found = model.influences(X, count=3)
    assert [one.feature for one in found] == expected.index.tolist()
    assert_allclose([one.influence for one in found], expected, rtol=1e-3)


def test_the_report_keeps_labels_as_text(iris):
    y = np.take(["<script>", "b", "c"], iris[1])
    report = LinearSVC(loss="hinge").fit(iris[0], y).report(iris[0], y, image_shape=(2, 2))
    assert "<svg" in report.html and "<script>" not in report.html
    assert html.escape(report.html) in report._repr_html_()


def test_a_wrong_gradient_fails_the_check():
    def hinges(W):
        return np.maximum(0, 1 - W).sum() + (W**2).sum()

    def gradient(W):
        return 2 * W - (W < 1)

    point = [[0.3, 1 + 1e-6], [1.0, -2.0]]
    right = hingeline.check_gradient(hinges, gradient, point)
    assert right.passed and right.kinks == [2]
    assert not hingeline.check_gradient(hinges, 1.01 * gradient(np.array(point)), point).passed
    with pytest.raises(ZeroDivisionError):
        hingeline.check_gradient(lambda _: 1 / 0, [0.0], [0.0])


def test_the_checks_pass_on_our_own_objectives(iris):
    checks = hingeline.check(LinearSVC(loss="hinge", multi_class="weston_watkins"), *iris)
    assert checks.passed and checks.start.loss == pytest.approx(2) and checks.rates.suggested > 0
    assert hingeline.check_gradient(LogisticRegression(l1_ratio=0.5), *iris).passed
