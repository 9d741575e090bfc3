"""`coef_` and `intercept_`, which users may edit, and the evidence that holds until they do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from hingeline import _core
from hingeline._types import Certificate, Fit, Floats, Model, Settings

#: Fills the place of a certificate, for weights that have none.
_NO_CERTIFICATE: Certificate = {
    "objective": 0.0,
    "lower_bound": None,
    "loss": 0.0,
    "penalty": 0.0,
    "c": None,
    "stop": "step-limit",
    "solver": "set by hand",
    "steps": 0,
    "seconds": 0.0,
}


class WeightsMixin:
    """The way between the library's fits and an estimator's attributes."""

    coef_: Any
    intercept_: Any
    classes_: NDArray[Any]
    multi_class: str

    #: The checksum of the weights that `_certificate` proves.
    _proven: int | None = None
    #: The rest of what a model file holds.
    _extras: dict[str, Any] | None = None

    def _own_settings(self) -> Settings:
        """The settings that are particular to this kind of estimator."""
        raise NotImplementedError

    def _all_settings(self, classes: NDArray[Any]) -> Settings:
        raise NotImplementedError

    def _settings_in_force(self) -> Settings:
        """The fit's settings or, for weights that were set by hand, the parameters'."""
        return self.__dict__.get("_fitted_settings") or self._all_settings(self.classes_)

    def _adopt(self, fit: Fit, settings: Settings, classes: NDArray[Any]) -> None:
        """Sets the fitted attributes."""
        self._set_model(fit["model"])
        self.classes_, self._fitted_settings = classes, settings
        self._certificate, self._proven = fit["certificate"], _core.checksum(self._model())
        self._fingerprint, self.history_ = fit["fingerprint"], fit["history"]
        self.n_iter_: Any = self._certificate["steps"]

        for stale in ("support_", "dual_coef_"):
            self.__dict__.pop(stale, None)
        if fit["multipliers"]:
            support, coefficients = fit["multipliers"]
            self.support_, self.dual_coef_ = support.astype(np.intp), _folded(coefficients).T

    def _set_model(self, model: Model) -> None:
        weights, bias, link = model
        self.coef_, self.intercept_ = _folded(weights).T, _folded(bias)
        self._link = _with_offsets(link, _folded)

    def _model(self) -> Model:
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        weights, bias = as_weights(self.coef_, self.__dict__.get("intercept_", 0.0))
        return weights, bias, self.__dict__.get("_link") or self._usual_link()

    def _usual_link(self) -> str:
        if self._own_settings()["loss"] != "softmax":
            return "none"
        return "sigmoids" if self.multi_class == "ovr" else "softmax"

    def _is_proven(self) -> bool:
        """Whether the weights are still those of the fit."""
        return _core.checksum(self._model()) == self._proven

    def _as_fit(self) -> Fit:
        """The inverse of `_adopt`."""
        settings = self._settings_in_force()
        fit = unproven_fit(self._model(), settings)
        if not self._is_proven():
            return fit
        if hasattr(self, "support_"):
            coefficients = _unfolding(settings, len(self.dual_coef_))(self.dual_coef_.T)
            fit["multipliers"] = self.support_.astype(np.uint32), coefficients
        fit["certificate"], fit["history"] = self._certificate, self.history_
        fit["fingerprint"] = self._fingerprint
        return fit

    @property
    def certificate_(self) -> Certificate | None:
        """The proof of the fit's quality. None once `coef_` or `intercept_` has been changed."""
        return self._certificate if self._is_proven() else None

    @property
    def objective_(self) -> float | None:
        """The objective at these coefficients."""
        return certificate["objective"] if (certificate := self.certificate_) else None

    @property
    def duality_gap_(self) -> float | None:
        """No model has an objective below `objective_ * (1 - duality_gap_)`."""
        return _core.gap(certificate) if (certificate := self.certificate_) else None

    @property
    def converged_(self) -> bool | None:
        """Whether the optimum was reached, within the tolerance."""
        return _core.shortfall(certificate) is None if (certificate := self.certificate_) else None


def as_weights(coef: Any, intercept: Any) -> tuple[Floats, Floats]:
    """The library's weights and bias, from any form that scikit-learn predicts from."""
    coef = np.atleast_2d(coef.toarray() if hasattr(coef, "toarray") else coef)
    bias = np.array(intercept, np.float64).ravel()
    return np.ascontiguousarray(coef.T, np.float64), bias.repeat(len(coef) if len(bias) == 1 else 1)


def unproven_fit(model: Model, settings: Settings) -> Fit:
    """A fit of which only the weights are known."""
    weights, bias, link = model
    unfolded = _unfolding(settings, len(bias))
    return {
        "model": (unfolded(weights), unfolded(bias), _with_offsets(link, unfolded)),
        "certificate": _NO_CERTIFICATE,
        "history": [],
        "multipliers": None,
        "fingerprint": None,
    }


def _folded(columns: Floats) -> Floats:
    """Crammer-Singer's two scores for two classes as the one that scikit-learn shows."""
    return np.diff(columns) if columns.shape[-1] == 2 else columns


def _unfolding(settings: Settings, scores: int) -> Callable[[Floats], Floats]:
    """The inverse of `_folded`: at an optimum the two scores are opposite."""
    if settings["multiclass"] == "crammer-singer" and scores == 1:
        return lambda column: np.ascontiguousarray(column * [-0.5, 0.5])
    return np.ascontiguousarray


def _with_offsets(link: Any, change: Callable[[Floats], Floats]) -> Any:
    """A calibrated link has an offset for each score, which must fold as the scores do."""
    if not isinstance(link, dict):
        return link
    calibration = link["calibrated"]
    offsets = change(np.array(calibration["offsets"])).tolist()
    return {"calibrated": {**calibration, "offsets": offsets}}
