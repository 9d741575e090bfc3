"""Estimators that choose C by cross-validation."""

import math
import warnings
from copy import copy
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import Hidden, Options, StrOptions

from hingeline import _core, _input, _settings
from hingeline._docs import with_shared_docs
from hingeline._exact import ExactClassifier
from hingeline._logistic import LOGISTIC_CONSTRAINTS
from hingeline._progress import progress_bar
from hingeline._svc import SVC_CONSTRAINTS, HingeClassifier
from hingeline._types import Codes, Floats, Model, Rows, Search, Settings

#: The scorers that the library computes itself, with no copy of the folds.
_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced-accuracy",
    "neg_log_loss": "log-loss",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
}

#: The most weights in a `coefs_paths_` that nobody asked for: 64 MB.
_SMALL_PATHS = 1 << 23

#: scikit-learn's placeholder for "the default", which callers may pass on.
_DEFAULT = Hidden(StrOptions({"warn"}))

_SEARCH_CONSTRAINTS: dict[str, list[Any]] = {
    "Cs": [_settings.COUNT, "array-like"],
    "l1_ratios": ["array-like", None, _DEFAULT],
    "cv": ["cv_object"],
    "scoring": [StrOptions(set(get_scorer_names())), callable, None, _DEFAULT],
    "store_paths": ["boolean", StrOptions({"auto"})],
}


class TunedClassifier(ExactClassifier):
    """Walks a warm-started path over C on each fold, then fits all the rows at the best point."""

    def _ratios(self) -> list[float]:
        """The L1 ratios to try."""
        raise NotImplementedError

    def _given_ratios(self) -> list[float] | None:
        if self.l1_ratios is None or isinstance(self.l1_ratios, str):
            return None
        if len(self.l1_ratios) == 0:
            raise ValueError("l1_ratios must hold at least one number.")
        return [float(ratio) for ratio in self.l1_ratios]

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def _splits(self, rows: Rows, seed: int) -> list[tuple[Codes, Codes]]:
        if self.cv is None or isinstance(self.cv, Integral):
            return _core.folds(rows, 5 if self.cv is None else int(self.cv), seed)
        splits = check_cv(self.cv).split(_input.as_matrix(rows[0]), rows[1])
        numbers = np.arange(len(rows[1]), dtype=np.uint32)
        return [(np.sort(numbers[train]), np.sort(numbers[test])) for train, test in splits]

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any]) -> None:
        metric = _METRICS.get(self._scoring())
        keep = {True: math.inf, False: 0, "auto": _SMALL_PATHS}[not metric or self.store_paths]
        counted = isinstance(self.Cs, Integral)
        search: Search = {
            "grid": {"from-data": int(self.Cs)} if counted else {"given": [*map(float, self.Cs)]},
            "l1_ratios": self._ratios(),
            "metric": metric or "accuracy",
            "splits": self._splits(rows, settings["seed"]),
            "kept_weights": keep,
        }
        with progress_bar(self.verbose, self.tol) as on_step:
            found = _core.path(settings, rows, search, on_step)
        points, shape = found["path"]["points"], (len(search["splits"]), len(self._ratios()), -1)
        if uncertified := sum(point["uncertified"] for point in points):
            message = f"{uncertified} fits on the folds stopped short of their optimum."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

        if metric:
            scores = np.array([point["folds"] for point in points], float).T
            scores, best = -scores if metric == "log-loss" else scores, found["best"]
        else:
            scores = self._scored(found["models"], search["splits"], rows, classes)
            best = int(np.nanargmax(scores.mean(axis=0)))
        c, ratio = points[best]["c"], points[best]["l1_ratio"]
        chosen = {"strength": _settings.strength(c), "l1_ratio": ratio}
        super()._train(settings | chosen, rows, classes)

        self._extras = {"tuning": found["path"] if metric else None}
        self.C_: Any = c
        self.l1_ratio_: Any = ratio
        self.l1_ratios_ = np.array(self._ratios())
        self.Cs_ = np.array([point["c"] for point in points]).reshape(shape[1:])[0]
        self.scores_: Any = scores.reshape(shape)
        self.n_iter_ = np.reshape(found["steps"], shape)
        self.__dict__.pop("coefs_paths_", None)
        if found["models"] and self.store_paths:
            paths = np.array([self._coefficients(model) for model in found["models"]])
            self.coefs_paths_: Any = paths.reshape(*self.scores_.shape, *paths.shape[1:])

    def _coefficients(self, model: Model) -> Floats:
        """A row for each score: its weights, then its bias if it has one."""
        trial = copy(self)
        trial._set_model(model)
        return np.c_[trial.coef_, trial.intercept_] if self.fit_intercept else trial.coef_

    def _scored(
        self,
        models: list[Model],
        splits: list[tuple[Codes, Codes]],
        rows: Rows,
        classes: NDArray[Any],
    ) -> Floats:
        """Each fold's models, judged by a scorer that only Python has."""
        x, labels, _, weights = rows
        scorer, trial = get_scorer(self._scoring()), copy(self)
        trial.classes_ = classes
        trial.__dict__.pop("feature_names_in_", None)
        scores = np.empty((len(splits), len(models) // len(splits)))
        for fold, (_, test) in enumerate(splits):
            X, y = _input.as_matrix(x)[test], classes[labels[test]]
            weighted = {} if weights is None else {"sample_weight": weights[test]}
            for point in range(scores.shape[1]):
                trial._set_model(models[fold * scores.shape[1] + point])
                scores[fold, point] = scorer(trial, X, y, **weighted)
        return scores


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

    _parameter_constraints: ClassVar = SVC_CONSTRAINTS | _SEARCH_CONSTRAINTS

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
    ) -> None:
        self._keep(locals())

    def _ratios(self) -> list[float]:
        return self._given_ratios() or [float(self.penalty == "l1")]


@with_shared_docs
class LogisticRegressionCV(TunedClassifier):
    """`LogisticRegression`, with C chosen by cross-validation.

    Parameters
    ----------
    {search}
    refit : bool, default=True
        Must be True: an average of the folds' models has no certificate.
    use_legacy_attributes : bool, default=True
        As in scikit-learn, True makes `scores_` and `coefs_paths_` dicts by class, with the L1
        ratios after C, and `C_` and `l1_ratio_` arrays. False gives the shapes below.
    penalty, solver, multi_class
        As in `LogisticRegression`.
    {exact}
    {common}

    Attributes
    ----------
    {searched}
    {attributes}
    """

    _parameter_constraints: ClassVar = {
        **LOGISTIC_CONSTRAINTS,
        **_SEARCH_CONSTRAINTS,
        "penalty": [StrOptions({"l1", "l2", "elasticnet"}), Hidden(StrOptions({"deprecated"}))],
        "refit": [Options(bool, {True})],
        "use_legacy_attributes": ["boolean", _DEFAULT],
    }

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float | None = None,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        store_paths: bool | str = "auto",
        multi_class: str = "multinomial",
        standardize: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._keep(locals())

    def _own_settings(self) -> Settings:
        return {"loss": "softmax"}

    def _ratios(self) -> list[float]:
        given: list[Any] = self._given_ratios() or [None]
        return list(dict.fromkeys(_settings.l1_ratio(self.penalty, ratio) for ratio in given))

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any]) -> None:
        super()._train(settings, rows, classes)
        if not self.use_legacy_attributes:
            return

        def legacy(values: NDArray[Any]) -> NDArray[Any]:
            return values.swapaxes(1, 2) if self._given_ratios() else values[:, 0]

        scored = classes[-len(self.coef_) :]
        self.C_, self.l1_ratio_ = np.repeat([[self.C_], [self.l1_ratio_]], len(scored), axis=1)
        self.scores_ = dict.fromkeys(scored, legacy(self.scores_))
        self.n_iter_ = legacy(self.n_iter_)[None]
        if hasattr(self, "coefs_paths_"):
            paths = np.moveaxis(legacy(self.coefs_paths_), -2, 0)
            self.coefs_paths_ = dict(zip(scored, paths, strict=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that `scoring` names."""
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self._scoring())(self, X, y, **weighted)
