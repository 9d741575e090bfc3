"""Every loss, scheme, penalty and bias against Clarabel: lower bound ≤ optimum ≤ objective."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from hingeline import LinearSVC, LogisticRegression
from oracle import Problem

FORMS = [
    *(
        Problem(loss, scheme, classes)
        for loss in ("hinge", "squared_hinge", "softmax")
        for scheme, classes in (("joint", 2), ("joint", 4), ("ovr", 3))
    ),
    Problem("hinge", "crammer_singer", 2),
    Problem("hinge", "crammer_singer", 4),
]
HINGES = [form for form in FORMS if form.loss != "softmax"]


def forms(problems=FORMS):
    names = [f"{form.loss}-{form.scheme}{form.classes}" for form in problems]
    return pytest.mark.parametrize("form", problems, ids=names)


penalties = pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0], ids=["l2", "mix", "l1"])
storages = pytest.mark.parametrize("storage", ["dense", "sparse"])
shapes = pytest.mark.parametrize("shape", ["tall", "wide"])


def assert_certified(problem, storage, reference=None, method="auto"):
    """`reference` is the objective of some other model, by default Clarabel's."""
    model = problem.fit(storage, method)
    objective, bound = model.objective_, model.certificate_["lower_bound"]
    assert model.converged_
    assert objective == pytest.approx(problem.objective(*problem.coefficients(model)), rel=1e-9)
    assert objective - bound <= problem.tol * objective
    assert bound <= (reference or problem.reference()) * (1 + 1e-9)
    if reference is None:
        assert objective >= problem.reference() * (1 - 1e-5), "Clarabel was far from the optimum"
    return model


@storages
@shapes
@pytest.mark.parametrize("bias", ["free", "none", 2.0])
@penalties
@forms()
def test_every_cell(form, l1_ratio, bias, shape, storage):
    model = assert_certified(replace(form, l1_ratio=l1_ratio, bias=bias, shape=shape), storage)
    assert bias != "none" or not model.intercept_.any()


@storages
@shapes
@pytest.mark.parametrize("flavour", ["scales", "degenerate"])
@penalties
@forms()
def test_mixed_scales_and_repeated_or_constant_columns(form, l1_ratio, flavour, shape, storage):
    assert_certified(replace(form, l1_ratio=l1_ratio, flavour=flavour, shape=shape), storage)


@storages
@pytest.mark.parametrize("class_weights", ["given", "balanced"])
@penalties
@forms()
def test_row_and_class_weights(form, l1_ratio, class_weights, storage):
    weighted = replace(form, l1_ratio=l1_ratio, row_weights=True, class_weights=class_weights)
    assert_certified(weighted, storage)


@storages
@pytest.mark.parametrize("C", [1e-4, 1e4])
@penalties
@forms()
def test_extreme_strengths(form, l1_ratio, C, storage):
    assert_certified(replace(form, l1_ratio=l1_ratio, C=C), storage)


@storages
@penalties
@forms(HINGES)
def test_margin(form, l1_ratio, storage):
    assert_certified(replace(form, l1_ratio=l1_ratio, margin=7.0), storage)


@storages
@penalties
@forms()
def test_standardize(form, l1_ratio, storage):
    options = {"flavour": "scales", "standardize": True, "row_weights": True}
    assert_certified(replace(form, l1_ratio=l1_ratio, **options), storage)


@pytest.mark.parametrize("storage", ["dense", "dense32", "sparse", "sparse32"])
@pytest.mark.parametrize("shape", ["long", "text"])
@penalties
@forms()
def test_problems_too_large_to_count_as_tiny(form, l1_ratio, shape, storage):
    assert_certified(replace(form, l1_ratio=l1_ratio, shape=shape, C=3.0), storage)


ALL_LOSSES, MARGINS = ("hinge", "squared_hinge", "softmax"), ("hinge", "squared_hinge")
#: Each method's losses and L1 ratios.
METHODS = {
    "dual-cd": (ALL_LOSSES, [0.0]),
    "lbfgs": (["softmax"], [0.0]),
    "newton-cg": (["squared_hinge", "softmax"], [0.0]),
    "prox-newton": (["squared_hinge", "softmax"], [0.4, 1.0]),
    "augmented-lagrangian": (MARGINS, [0.0, 0.4]),
    "pdhg": (MARGINS, [0.0, 1.0]),
    "interior-point": (MARGINS, [0.0, 0.4, 1.0]),
    "duplicates": (ALL_LOSSES, [0.0]),
    "empty-columns": (ALL_LOSSES, [0.0]),
    "working-set": (ALL_LOSSES, [0.4]),
    "continuation": (["squared_hinge", "softmax"], [1.0]),
    "row-span": (ALL_LOSSES, [0.0]),
    "subsample": (ALL_LOSSES, [0.0]),
    "active-set": (["hinge"], [0.0]),
}


def forced_cases():
    for method, (losses, ratios) in METHODS.items():
        for form in (form for form in FORMS if form.loss in losses):
            for ratio, storage in product(ratios, ["dense", "sparse"]):
                if (method, storage) != ("empty-columns", "dense"):
                    name = f"{method}-{form.loss}-{form.scheme}{form.classes}-{ratio}-{storage}"
                    yield pytest.param(method, replace(form, l1_ratio=ratio), storage, id=name)


@pytest.mark.parametrize(("method", "form", "storage"), list(forced_cases()))
def test_each_method_when_forced(method, form, storage):
    shape = {"dense": "long", "sparse": "text"}[storage]
    flavour = "repeats" if method == "duplicates" else "noisy"
    problem = replace(form, shape=shape, flavour=flavour, C=3.0)
    plan = assert_certified(problem, storage, method=method).certificate_["plan"]
    assert method in [stage["method"] for stage in plan]


@pytest.mark.parametrize("loss", MARGINS)
def test_many_noisy_classes_on_a_few_distinct_rows(loss):
    assert_certified(Problem(loss, "joint", 8, shape="classes", flavour="repeats"), "dense")


@pytest.mark.parametrize(("l1_ratio", "storage"), [(0.0, "dense32"), (1.0, "sparse")])
@forms([form for form in FORMS if form.loss != "hinge" and form.classes < 4])
def test_rows_enough_to_start_from_a_sample(form, l1_ratio, storage):
    assert_certified(replace(form, l1_ratio=l1_ratio, shape="very-long", row_weights=True), storage)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@forms([form for form in FORMS if form.loss != "hinge" and form.classes < 4])
def test_text_with_a_few_very_long_rows(form, l1_ratio):
    problem, reference = replace(form, l1_ratio=l1_ratio, shape="text", flavour="long-rows"), None
    if form.loss == "softmax":
        # Clarabel gives up on these.
        tight = replace(problem, tol=1e-6).fit("sparse")
        reference = problem.objective(*problem.coefficients(tight))
    assert_certified(problem, "sparse", reference)


@pytest.mark.parametrize(("shape", "storage"), [("big", "dense32"), ("big-text", "sparse32")])
@penalties
@forms()
def test_large_problems_never_bound_above_a_tighter_fit(form, l1_ratio, shape, storage):
    tol = 1e-6
    if shape == "big-text" and form.loss == "hinge" and l1_ratio == 1:
        # These linear programs take seconds for each further digit.
        shape, tol = (shape if form.classes == 2 else "wide-text"), 2e-5
    problem = replace(form, l1_ratio=l1_ratio, shape=shape, C=0.5, row_weights=True)
    tight = replace(problem, tol=tol).fit("sparse")
    assert_certified(problem, storage, problem.objective(*problem.coefficients(tight)))


@pytest.mark.parametrize("storage", ["dense", "dense32"])
@pytest.mark.parametrize(("flavour", "bias"), [("separable", "none"), ("scales", "free")])
@forms([replace(form, classes=12) for form in FORMS if form.classes > 2])
def test_many_classes_with_few_rows_each(form, flavour, bias, storage):
    assert_certified(replace(form, shape="classes", flavour=flavour, bias=bias, C=10.0), storage)


@pytest.mark.parametrize("l1_ratio", [0.9, 1.0])
@forms([form for form in HINGES if form.loss == "hinge"])
def test_l1_hinges_on_wide_sparse_rows(form, l1_ratio):
    problem = replace(form, l1_ratio=l1_ratio, shape="wide-text", C=0.5, row_weights=True)
    assert_certified(problem, "sparse")


@storages
@pytest.mark.parametrize("bias", ["free", "none", 2.0])
@penalties
@forms(HINGES)
def test_hard_margin(form, l1_ratio, bias, storage):
    problem = replace(form, l1_ratio=l1_ratio, bias=bias, shape="wide", C=np.inf)
    model = assert_certified(problem, storage)
    assert problem.violations(*problem.coefficients(model)).max() <= 1e-9


@storages
@pytest.mark.parametrize("shape", ["tall", "long"])
@penalties
@forms([form for form in HINGES if form.scheme != "ovr"])
def test_hard_margin_on_tall_data(form, l1_ratio, shape, storage):
    problem = replace(form, l1_ratio=l1_ratio, shape=shape, flavour="separable", C=np.inf)
    model = assert_certified(problem, storage)
    assert problem.violations(*problem.coefficients(model)).max() <= 1e-9


@storages
@forms(HINGES)
def test_hard_margin_refuses_overlapping_classes(form, storage):
    with pytest.raises(ValueError, match="not separable"):
        replace(form, shape="long", C=np.inf).fit(storage)


@storages
@pytest.mark.parametrize("flavour", ["noisy", "scales", "degenerate"])
@forms([form for form in FORMS if form.loss == "softmax"])
def test_no_penalty(form, flavour, storage):
    problem = replace(form, shape="long", flavour=flavour, C=np.inf)
    model = problem.fit(storage)
    assert model.converged_ and model.duality_gap_ is None
    assert model.objective_ == pytest.approx(problem.objective(*problem.coefficients(model)))
    assert model.objective_ == pytest.approx(problem.reference(), rel=1e-4)


def test_no_penalty_says_when_no_optimum_is_finite():
    X, y = Problem("softmax", "joint", 3, shape="wide").data
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.score(X, y) == 1


@storages
@forms()
def test_l1_gives_exact_zeros(form, storage):
    coef = replace(form, l1_ratio=1.0, shape="wide", C=0.5).fit(storage).coef_
    assert 0 < np.count_nonzero(coef) < coef.size / 2
    assert np.abs(coef[coef != 0]).min() > 1e-7


@storages
@pytest.mark.parametrize("shape", ["tall", "wide", "long", "text"])
@forms(HINGES)
def test_weights_are_the_sum_of_the_support_vectors(form, shape, storage):
    problem = replace(form, shape=shape, tol=1e-8)
    model = problem.fit(storage)
    rebuilt = model.dual_coef_ @ problem.data[0][model.support_]
    # The gap bounds half the squared distance between the two.
    assert np.sum((rebuilt - model.coef_) ** 2) <= 4 * problem.tol * model.objective_


@pytest.mark.parametrize("estimator", [LinearSVC(loss="hinge"), LinearSVC(), LogisticRegression()])
def test_a_fit_cut_short_still_has_a_true_bound(estimator):
    X, y = Problem("hinge", "joint", 3, shape="big", flavour="scales").data
    optimum = estimator.fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=r"steps.*gap is \d"):
        estimator.set_params(max_iter=1).fit(X, y)
    assert not estimator.converged_
    assert estimator.certificate_["lower_bound"] <= optimum <= estimator.objective_
