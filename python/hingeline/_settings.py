"""scikit-learn's conventions for parameters, as the library's settings."""

import os
from numbers import Integral, Real
from typing import Any

import numpy as np
import sklearn
from joblib import cpu_count
from numpy.typing import NDArray
from sklearn.utils._param_validation import HasMethods, Hidden, Interval, StrOptions
from sklearn.utils.fixes import parse_version

from hingeline._warnings import warn

SKLEARN = parse_version(sklearn.__version__).release

#: scikit-learn's placeholders for "not given", which programs pass on from `get_params`.
UNSET = Hidden(StrOptions({"deprecated", "warn"}))
POSITIVE = Interval(Real, 0, None, closed="neither")
POSITIVE_OR_INFINITE = Interval(Real, 0, None, closed="right")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
RATIO = Interval(Real, 0, 1, closed="both")
COUNT = Interval(Integral, 1, None, closed="left")

#: The parameters that every estimator has.
COMMON_CONSTRAINTS: dict[str, list[Any]] = {
    "fit_intercept": ["boolean"],
    "class_weight": [None, dict, StrOptions({"balanced"})],
    "verbose": ["verbose"],
    "random_state": ["random_state"],
    "n_jobs": [None, COUNT, Interval(Integral, None, -1, closed="right")],
    "standardize": ["boolean"],
    "time_limit": [None, NOT_NEGATIVE],
    "encoder": [None, HasMethods("_learn")],
}

MULTICLASS = {
    "ovr": "ovr",
    "multinomial": "joint",
    "weston_watkins": "joint",
    "crammer_singer": "crammer-singer",
}


def threads(n_jobs: int | None) -> int:
    """The library's thread count, where 0 means all cores."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # This variable is how joblib and job schedulers tell a worker its share of the cores.
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(allotted) if allotted.isdecimal() else 0
    if n_jobs is None or n_jobs == -1:
        return cores
    return max(1, (cores or cpu_count()) + 1 + int(n_jobs))


def seed(random_state: Any) -> int:
    """The library's seed. None is a fixed one, so that fits repeat bit for bit."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(random_state or 0)


def is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and value in ("deprecated", "warn"))


def reciprocal(values: Any) -> Any:
    """C for alpha, or alpha for C. Zero and infinity are each other's."""
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(values, float)


def strength(C: float) -> Any:
    return "infinite" if np.isinf(C) else {"c": float(C)}


def bias(fit_intercept: bool, intercept_scaling: Any) -> Any:
    if not fit_intercept:
        return "none"
    return {"penalised": float(intercept_scaling)} if is_set(intercept_scaling) else "free"


def duration(seconds: float | None) -> dict[str, int] | None:
    if seconds is None:
        return None
    return {"secs": int(seconds), "nanos": int(seconds % 1 * 1e9)}


def class_weight(weights: Any, classes: NDArray[Any]) -> Any:
    if not isinstance(weights, dict):
        return weights or "uniform"
    labels = classes.tolist()
    # A fold may lack a class that has a weight. With some class left out too, it is likely a typo.
    if weights.keys() - labels and (missing := [label for label in labels if label not in weights]):
        raise ValueError(f"The classes, {missing}, are not in class_weight")
    return {"given": [float(weights.get(label, 1.0)) for label in labels]}


def l1_ratio(penalty: str, ratio: float | None) -> float:
    """ρ, where a penalty that is named wins over the ratio, as in scikit-learn's logistic fits."""
    if penalty == "elasticnet" and ratio is None:
        raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
    named = {"l1": 1.0, "l2": 0.0}.get(penalty)
    if named is None:
        return float(ratio or 0.0)
    if ratio and ratio != named:
        warn(f"penalty={penalty!r} overrides l1_ratio={ratio}.")
    return named
