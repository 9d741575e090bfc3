"""Estimators that choose C by cross-validation."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer
from sklearn.utils._param_validation import Options, StrOptions
from sklearn.utils.metadata_routing import _raise_for_params, _routing_enabled, process_routing

from hingeline import _settings
from hingeline._docs import with_shared_docs
from hingeline._encoder import Encoder
from hingeline._logistic import LOGISTIC_CONSTRAINTS, LogisticRegression
from hingeline._search import SEARCH_CONSTRAINTS, TunedClassifier
from hingeline._svc import SVC_CONSTRAINTS, HingeClassifier, LinearSVC
from hingeline._types import Rows, Settings


@with_shared_docs
class LinearSVCCV(TunedClassifier, HingeClassifier):
    """`LinearSVC`, with C chosen by cross-validation.

    Parameters
    ----------
    {search}
    penalty, loss, multi_class, margin, probability
        As in `LinearSVC`. `l1_ratios`, when set, wins over `penalty`.
    {exact}
    {common}

    Attributes
    ----------
    {searched}
    {attributes}
    support_, dual_coef_, margin_
        As in `LinearSVC`.
    """

    _parameter_constraints: ClassVar = SVC_CONSTRAINTS | SEARCH_CONSTRAINTS

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        cv: Any = None,
        scoring: Any = None,
        store_paths: bool | str = "auto",
        penalty: str = "l2",
        loss: str = "squared_hinge",
        dual: bool | str = "auto",
        tol: float = 1e-4,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        margin: float = 1.0,
        probability: bool = False,
        standardize: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self._keep(locals())

    def _ratios(self) -> list[float]:
        return self._given_ratios() or [float(self.penalty == "l1")]

    def _untuned(self) -> LinearSVC:
        return LinearSVC(n_jobs=self.n_jobs)


@with_shared_docs
class LogisticRegressionCV(TunedClassifier):
    """`LogisticRegression`, with C chosen by cross-validation.

    Parameters
    ----------
    {search}
    alphas : int or array, default=10
        The same as `Cs`, with values given as 1/C. Set one of the two.
    refit : bool, default=True
        Must be True: an average of the folds' models has no certificate.
    use_legacy_attributes : bool or None, default=None
        True makes `scores_` and `coefs_paths_` dicts by class, with the L1 ratios after C, and
        `C_`, `alpha_` and `l1_ratio_` arrays. False gives the shapes below. None is the installed
        scikit-learn's default: True in 1.9, and False from 1.10.
    penalty, solver, multi_class
        As in `LogisticRegression`.
    {exact}
    {common}

    Attributes
    ----------
    {searched}
    alpha_, alphas_
        1/`C_` and 1/`Cs_`.
    {attributes}
    """

    _parameter_constraints: ClassVar = {
        **LOGISTIC_CONSTRAINTS,
        **SEARCH_CONSTRAINTS,
        "penalty": [StrOptions({"l1", "l2", "elasticnet"}), _settings.UNSET],
        "alphas": [_settings.COUNT, "array-like"],
        "refit": [Options(bool, {True})],
        "use_legacy_attributes": ["boolean", None, _settings.UNSET],
    }

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float | None = None,
        random_state: Any = None,
        use_legacy_attributes: bool | None = None,
        store_paths: bool | str = "auto",
        multi_class: str = "multinomial",
        standardize: bool = False,
        time_limit: float | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self._keep(locals())

    def _own_settings(self) -> Settings:
        return {"loss": "softmax"}

    def _ratios(self) -> list[float]:
        given: list[Any] = self._given_ratios() or [None]
        return list(dict.fromkeys(_settings.l1_ratio(self.penalty, ratio) for ratio in given))

    def _cs(self) -> Any:
        def is_default(values: Any) -> bool:
            return isinstance(values, Integral) and values == 10

        if is_default(self.alphas):
            return super()._cs()
        if not is_default(super()._cs()):
            raise ValueError("Set either alphas or Cs, which are 1/alphas, but not both.")
        return (
            self.alphas if isinstance(self.alphas, Integral) else _settings.reciprocal(self.alphas)
        )

    def _untuned(self) -> LogisticRegression:
        return LogisticRegression(n_jobs=self.n_jobs, multi_class=self.multi_class)

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any], given: Any) -> None:
        super()._train(settings, rows, classes, given)
        self.alpha_: Any = float(_settings.reciprocal(self.C_))
        self.alphas_, self.solver_ = _settings.reciprocal(self.Cs_), self._certificate["solver"]
        is_old, asked = _settings.SKLEARN < (1, 10), self.use_legacy_attributes
        if not (asked if _settings.is_set(asked) else is_old):
            return

        def legacy(values: NDArray[Any]) -> NDArray[Any]:
            return values[:, 0] if is_old and not self._given_ratios() else values.swapaxes(1, 2)

        scored, best = classes[-len(self.coef_) :], [[self.C_], [self.alpha_], [self.l1_ratio_]]
        self.C_, self.alpha_, self.l1_ratio_ = np.repeat(best, len(scored), axis=1)
        self.scores_ = dict.fromkeys(scored, legacy(self.scores_))
        self.n_iter_ = legacy(self.n_iter_)[None]
        if hasattr(self, "coefs_paths_"):
            paths = np.moveaxis(legacy(self.coefs_paths_), -2, 0)
            self.coefs_paths_ = dict(zip(scored, paths, strict=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The score that `scoring` names."""
        _raise_for_params(params, self, "score")
        metadata = {} if sample_weight is None else {"sample_weight": sample_weight}
        if _routing_enabled() and callable(self.scoring):
            metadata = process_routing(self, "score", **metadata, **params)["scorer"]["score"]
        fitted = self._untuned()
        fitted.__dict__ = fitted.__dict__ | self.__dict__
        return get_scorer(self._scoring())(fitted, X, y, **metadata)
