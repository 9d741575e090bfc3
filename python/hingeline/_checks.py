"""Losses on given scores, and the checks to make before trusting a descent."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import clone

from hingeline import _core, _input
from hingeline._base import LinearClassifier
from hingeline._types import Floats

_KINDS = {
    "hinge": {"loss": "hinge"},
    "weston_watkins": {"loss": "hinge"},
    "squared_hinge": {"loss": "squared-hinge"},
    "crammer_singer": {"loss": "hinge", "multiclass": "crammer-singer"},
    "softmax": {"loss": "softmax"},
    "logistic": {"loss": "softmax"},
}


def loss(scores: Any, y: Any, kind: str, *, margin: float = 1.0, ovr: bool = False) -> Floats:
    """Each row's loss.

    Parameters
    ----------
    scores : array of shape (n_samples, n_classes), or (n_samples,) for two classes
    y : array of shape (n_samples,)
        Each row's class, as a number from 0.
    kind : "hinge", "squared_hinge", "crammer_singer" or "softmax"
        "hinge" is also named "weston_watkins", and "softmax" is also named "logistic".
    margin : float, default=1.0
        Δ, for the hinges.
    ovr : bool, default=False
        Sum each class's loss against the rest.
    """
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}.")
    if ovr and kind == "crammer_singer":
        raise ValueError("Crammer-Singer has no one-vs-rest form.")
    scores = np.require(scores, np.float64, ["C", "A"])
    if scores.ndim not in (1, 2):
        raise ValueError("scores must have one or two dimensions.")
    settings = {"multiclass": "ovr" if ovr else "joint", "margin": float(margin), **_KINDS[kind]}
    classes = np.arange(max((2, *scores.shape[1:])))
    return _core.row_losses(settings, scores, _input.class_numbers(y, classes))


def check(estimator: LinearClassifier, X: Any, y: Any, sample_weight: Any = None) -> Any:
    """Check an estimator's objective on these data, as `hingeline check` does. Nothing is fitted.

    The result has `passed`, and the details in `gradient` (as from `check_gradient`), `start` (the
    loss at W = 0 against k − 1 or ln k), `penalty` (more of it raises the objective) and `rates`
    (short descents, with the `suggested` learning rate).
    """
    estimator = clone(estimator)
    estimator._validate_params()
    rows, classes = _input.training_rows(estimator, X, y, sample_weight)
    return _with_attributes(_core.check(estimator._all_settings(classes), rows))


def check_gradient(
    function: Any, gradient: Any, point: Any, /, *, count: int = 20, random_state: int = 0
) -> Any:
    """Compare a gradient with central differences, stepping around kinks such as the hinge's.

    `check_gradient(function, gradient, point)` checks your own, along `count` random coordinates.
    `function` takes an array shaped like `point`; `gradient` is such an array, or a function that
    gives one. `check_gradient(estimator, X, y)` checks an estimator's objective on those data.

    The result has `passed`, the largest relative `error`, the `comparisons` (each with `index`,
    `analytic`, `numerical` and `error`) and the `kinks`, where no derivative exists.
    """
    if isinstance(function, LinearClassifier):
        return check(function, gradient, point).gradient
    point = np.array(point, np.float64)
    claimed = np.asarray(gradient(point.copy()) if callable(gradient) else gradient, np.float64)
    if claimed.shape != point.shape:
        raise ValueError(f"The gradient has shape {claimed.shape}, and the point {point.shape}.")

    def flat(at: Floats) -> float:
        return float(function(at.reshape(point.shape)))

    result = _core.check_gradient(flat, claimed.ravel(), point.ravel(), count, random_state)
    return _with_attributes(result)


def _with_attributes(value: Any) -> Any:
    if isinstance(value, dict):
        return SimpleNamespace(**{name: _with_attributes(part) for name, part in value.items()})
    return [*map(_with_attributes, value)] if isinstance(value, list) else value
