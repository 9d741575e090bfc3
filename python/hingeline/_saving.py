"""Estimators to and from the model file that the command line also uses."""

import math
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import hingeline
from hingeline import _core
from hingeline._encoder import Encoder
from hingeline._types import Settings

if TYPE_CHECKING:
    from hingeline._base import LinearClassifier

_LABEL_KINDS = {bool: "booleans", int: "integers", float: "floats", str: "text"}
_ESTIMATORS = (
    "LinearSVC",
    "LinearSVCCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "SGDClassifier",
)


def save(estimator: "LinearClassifier", path: str | PathLike[str]) -> None:
    _core.save(as_saved(estimator), path)


def as_saved(estimator: "LinearClassifier") -> dict[str, Any]:
    """Everything that the model file holds."""
    fit, proven = estimator._as_fit(), estimator._is_proven()
    names = getattr(estimator, "feature_names_in_", None)
    interface: dict[str, Any] = {
        "estimator": type(estimator).__name__,
        "parameters": _json_parameters(estimator),
    }
    inputs: Any = "positions" if names is None else {"names": names.tolist()}
    if hasattr(estimator, "encoder_"):
        inputs = {"table": estimator.encoder_._encoding.plain()}
        interface["has_names"] = names is not None
    if estimator.encoder is not None:
        interface["encoder"] = _json_parameters(estimator.encoder)
    if hasattr(estimator, "t_"):
        interface["t"] = estimator.t_
    return {
        "fit": fit,
        "settings": estimator._settings_in_force(),
        "classes": _tagged(np.asarray(estimator.classes_)),
        "inputs": inputs,
        "tuning": None,
        **(estimator._extras or {}),
        # Like a model of LIBLINEAR's, one whose weights were edited has no certificate.
        "imported": not proven,
        "interface": {"python": interface},
    }


def load(path: str | PathLike[str]) -> "LinearClassifier":
    """Read a model that was saved from Python, by the command line or by LIBLINEAR.

    The result is a fitted estimator. One that was trained on a table predicts from data frames
    with the table's columns. Unlike a pickle, the file holds no code and opens in later releases.
    """
    return from_saved(_core.load(path))


def from_saved(saved: dict[str, Any]) -> "LinearClassifier":
    """The inverse of `as_saved`."""
    fit, settings = saved.pop("fit"), saved.pop("settings")
    (labels,) = saved.pop("classes").values()
    own = (saved.pop("interface", None) or {}).get("python", {})
    kind = "LogisticRegression" if settings["loss"] == "softmax" else "LinearSVC"
    if own.get("estimator") in _ESTIMATORS:
        kind = own["estimator"]
    estimator = getattr(hingeline, kind)()
    parameters = _parameters(settings, fit["certificate"]["c"], labels)
    if saved["imported"]:
        strength = settings["strength"]
        parameters["C"] = math.inf if strength == "infinite" else strength.get("c", 1.0)
    parameters |= {"probability": fit["model"][2] != "none", **own.get("parameters", {})}
    _with_parameters(estimator, parameters)
    estimator._adopt(fit, settings, np.array(labels))
    estimator._extras, estimator.n_features_in_ = saved, len(fit["model"][0])
    if saved["imported"]:
        estimator._proven = None
    if "t" in own:
        estimator.t_ = own["t"]
    if "encoder" in own:
        estimator.encoder = _with_parameters(Encoder(), own["encoder"])
    _adopt_inputs(estimator, saved, own)
    return estimator


def migrate_first_pickle(estimator: Any) -> None:
    """Brings an estimator that release 0.1.0 pickled to the present attributes."""
    state = estimator.__dict__
    estimator._certificate = state.pop("certificate_")
    if state.pop("objective_") is not None:
        estimator._proven = _core.checksum(estimator._model())
    del state["duality_gap_"], state["converged_"]
    # A stream goes on from the weights and `t_`.
    state.pop("_trainer", None)
    if "inputs" in (estimator._extras or {}):
        _adopt_inputs(estimator, estimator._extras, {})


def _adopt_inputs(estimator: Any, saved: dict[str, Any], own: dict[str, Any]) -> None:
    inputs = saved["inputs"] if isinstance(saved["inputs"], dict) else {}
    if "names" in inputs:
        estimator.feature_names_in_ = np.array(inputs["names"], dtype=object)
    elif "table" in inputs:
        encoder = _with_parameters(Encoder(), own.get("encoder", {}))
        estimator._adopt_encoder(encoder._adopt_saved(inputs["table"], own.get("has_names", True)))
        del saved["inputs"]


def _json_parameters(estimator: Any) -> dict[str, Any]:
    parameters = {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}
    return {name: value for name, value in parameters.items() if _is_json(value)}


def _with_parameters(estimator: Any, parameters: dict[str, Any]) -> Any:
    """Sets those of the parameters that it has."""
    names = parameters.keys() & estimator.get_params(deep=False)
    return estimator.set_params(**{name: parameters[name] for name in names})


def _parameters(settings: Settings, c: float | None, labels: list[Any]) -> dict[str, Any]:
    """The parameters that would repeat a fit with these settings."""
    joint = "multinomial" if settings["loss"] == "softmax" else "weston_watkins"
    bias, weights = settings["bias"], settings["class_weight"]
    if isinstance(weights, dict):
        weights = dict(zip(labels, weights["given"], strict=True))
    return {
        "loss": settings["loss"].replace("-", "_"),
        "multi_class": settings["multiclass"].replace("joint", joint).replace("-", "_"),
        "C": math.inf if c is None else c,
        "fit_intercept": bias != "none",
        "intercept_scaling": bias["penalised"] if isinstance(bias, dict) else None,
        "class_weight": None if weights == "uniform" else weights,
        "random_state": settings["seed"] % 2**32 or None,
        **{name: settings[name] for name in ("l1_ratio", "margin", "standardize", "tol")},
    }


def _tagged(classes: NDArray[Any]) -> dict[str, list[Any]]:
    labels = [_plain(label) for label in classes]
    kinds = {_LABEL_KINDS.get(type(label), "") for label in labels}
    if len(kinds) > 1 or "" in kinds or classes.dtype.kind in "mM":
        raise TypeError("A model file holds labels that are numbers, booleans or text; use pickle.")
    return {kinds.pop(): labels}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _is_json(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)
