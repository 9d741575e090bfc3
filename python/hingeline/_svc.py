"""The linear support vector machine."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from hingeline import _core, _settings
from hingeline._docs import with_shared_docs
from hingeline._encoder import Encoder
from hingeline._exact import EXACT_CONSTRAINTS, SINGLE_CONSTRAINTS, ExactClassifier
from hingeline._types import Fit, Floats, Rows, Settings

SVC_CONSTRAINTS: dict[str, list[Any]] = {
    **EXACT_CONSTRAINTS,
    "penalty": [StrOptions({"l1", "l2"})],
    "loss": [StrOptions({"hinge", "squared_hinge"})],
    "multi_class": [StrOptions({"ovr", "weston_watkins", "crammer_singer"})],
    "margin": [_settings.POSITIVE],
    "probability": ["boolean"],
}


class HingeClassifier(ExactClassifier):
    """What `LinearSVC` and `LinearSVCCV` share."""

    def _own_settings(self) -> Settings:
        loss = "hinge" if self.multi_class == "crammer_singer" else self.loss.replace("_", "-")
        return {"loss": loss, "margin": float(self.margin)}

    def _uses_folds(self) -> bool:
        return bool(self.probability)

    def _finished(self, fit: Fit, settings: Settings, rows: Rows) -> Fit:
        return {**fit, "model": _core.calibrate(settings, rows, fit)} if self.probability else fit

    @property
    def margin_(self) -> float | Floats:
        """The margin's width, 2Δ/‖w‖, at each boundary."""
        model = self._model()
        widths = _core.margins(self._settings_in_force(), model)
        return widths[0] if len(self.classes_) == 2 else np.array(widths)

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("Probabilities need a fit with probability=True.")
        return True


@with_shared_docs
class LinearSVC(HingeClassifier):
    """A linear support vector machine, trained to a certified optimum.

    It minimises `C Σ loss + (1 − l1_ratio)/2 ‖W‖² + l1_ratio ‖W‖₁`. Every loss works with every
    penalty and multiclass scheme, on unscaled data too.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
    loss : "squared_hinge" or "hinge", default="squared_hinge"
    C : float, default=1.0
        The factor on the summed loss. `np.inf` asks for the hard margin, which raises
        `ValueError` if the classes are not separable.
    l1_ratio : float or None, default=None
        The elastic net's mix, from 0 (L2) to 1 (L1). When set, it wins over `penalty`.
    multi_class : "ovr", "weston_watkins" or "crammer_singer", default="ovr"
        Each class against the rest, or all at once. "crammer_singer" ignores `loss`.
    margin : float, default=1.0
        Δ in `max(0, Δ − y f)`.
    probability : bool, default=False
        Calibrate probabilities on held-out folds, which adds `predict_proba`.
    warm_start : bool, default=False
        Start from `coef_` and `intercept_`.
    {exact}
    method : str, default="auto"
        Methods to force or leave out, for tests and benchmarks: "interior-point,no-subsample".
    {common}

    Attributes
    ----------
    {attributes}
    support_ : array of shape (n_support,)
        The rows whose multiplier is above zero.
    dual_coef_ : array of shape (len(coef_), n_support)
        With the L2 penalty, `coef_` is `dual_coef_ @ X[support_]`.
    margin_ : float or array
        The margin's width: one for two classes, otherwise one for each class (one-vs-rest) or
        for each pair of classes.
    """

    _parameter_constraints: ClassVar = SVC_CONSTRAINTS | SINGLE_CONSTRAINTS

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        l1_ratio: float | None = None,
        margin: float = 1.0,
        probability: bool = False,
        standardize: bool = False,
        warm_start: bool = False,
        time_limit: float | None = None,
        method: str = "auto",
        n_jobs: int | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self._keep(locals())

    def _own_settings(self) -> Settings:
        ratio = self.penalty == "l1" if self.l1_ratio is None else self.l1_ratio
        penalty = {"strength": _settings.strength(self.C), "l1_ratio": float(ratio)}
        return super()._own_settings() | penalty
