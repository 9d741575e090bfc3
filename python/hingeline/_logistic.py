"""Logistic regression and its multinomial form."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from hingeline import _settings
from hingeline._docs import with_shared_docs
from hingeline._encoder import Encoder
from hingeline._exact import EXACT_CONSTRAINTS, SINGLE_CONSTRAINTS, ExactClassifier
from hingeline._types import Settings
from hingeline._warnings import warn

_NEWTON = {"newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"}

LOGISTIC_CONSTRAINTS: dict[str, list[Any]] = {
    **EXACT_CONSTRAINTS,
    "penalty": [StrOptions({"l1", "l2", "elasticnet"}), None, _settings.UNSET],
    "solver": [StrOptions({"auto", "lbfgs", "liblinear", "sag", "saga", *_NEWTON})],
    "multi_class": [StrOptions({"multinomial", "ovr"})],
}


@with_shared_docs
class LogisticRegression(ExactClassifier):
    """Logistic or softmax regression, trained to a certified optimum.

    It minimises `C Σ cross-entropy + (1 − l1_ratio)/2 ‖W‖² + l1_ratio ‖W‖₁`, on unscaled data too.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None
        scikit-learn's older way to give `l1_ratio` and `C=np.inf`. When set, it wins over them.
    C : float, default=1.0
        The factor on the summed loss. `np.inf` means no penalty.
    alpha : float, default=1.0
        1/C, the factor on the penalty. Set one of the two.
    l1_ratio : float, default=0.0
        The elastic net's mix, from 0 (L2) to 1 (L1).
    multi_class : "multinomial" or "ovr", default="multinomial"
    solver : str
        Accepted for compatibility, like `dual`.
    warm_start : bool, default=False
        Start from `coef_` and `intercept_`.
    {exact}
    method : str, default="auto"
        Methods to force or leave out, for tests and benchmarks: "interior-point,no-subsample".
    {common}

    Attributes
    ----------
    {attributes}
    solver_ : str
        The method that finished the fit.
    """

    _parameter_constraints: ClassVar = {
        **LOGISTIC_CONSTRAINTS,
        **SINGLE_CONSTRAINTS,
        "C": [_settings.POSITIVE_OR_INFINITE, _settings.UNSET],
        "alpha": [_settings.NOT_NEGATIVE],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        multi_class: str = "multinomial",
        standardize: bool = False,
        time_limit: float | None = None,
        encoder: Encoder | None = None,
        method: str = "auto",
    ) -> None:
        self._keep(locals())

    def _own_settings(self) -> Settings:
        c = self.C if _settings.is_set(self.C) else 1.0
        if self.alpha != 1:
            if c != 1:
                raise ValueError("Set either alpha or C, which is 1/alpha, but not both.")
            c = _settings.reciprocal(self.alpha)
        if self.penalty is not None:
            ratio = _settings.l1_ratio(self.penalty, self.l1_ratio)
            return {"loss": "softmax", "strength": _settings.strength(c), "l1_ratio": ratio}
        if c not in (1.0, np.inf):
            warn(f"penalty=None overrides C={c}.")
        return {"loss": "softmax", "strength": "infinite"}

    def _adopt(self, *fit: Any) -> None:
        super()._adopt(*fit)
        self.n_iter_, self.solver_ = np.array([self.n_iter_], np.int32), self._certificate["solver"]
