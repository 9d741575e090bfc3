"""The search over C that the tuning estimators share."""

import math
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import _check_method_params

from hingeline import _core, _input, _settings
from hingeline._exact import ExactClassifier
from hingeline._progress import progress_bar
from hingeline._scoring import fold_scorer
from hingeline._types import Codes, Floats, Model, Rows, Search, Settings
from hingeline._warnings import warn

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

SEARCH_CONSTRAINTS: dict[str, list[Any]] = {
    "Cs": [_settings.COUNT, "array-like", _settings.UNSET],
    "l1_ratios": ["array-like", None, _settings.UNSET],
    "cv": ["cv_object"],
    "scoring": [StrOptions(set(get_scorer_names())), callable, None, _settings.UNSET],
    "store_paths": ["boolean", StrOptions({"auto"})],
}


class TunedClassifier(ExactClassifier):
    """Walks a warm-started path over C on each fold, then fits all the rows at the best point."""

    def _ratios(self) -> list[float]:
        """The L1 ratios to try."""
        raise NotImplementedError

    def _given_ratios(self) -> list[float] | None:
        if not _settings.is_set(self.l1_ratios):
            return None
        if len(self.l1_ratios) == 0:
            raise ValueError("l1_ratios must hold at least one number.")
        return [float(ratio) for ratio in self.l1_ratios]

    def _cs(self) -> Any:
        """The values of C, or their number."""
        return self.Cs if _settings.is_set(self.Cs) else 10

    def _scoring(self) -> Any:
        return self.scoring if _settings.is_set(self.scoring) else "accuracy"

    def _uses_folds(self) -> bool:
        return True

    def _untuned(self) -> ExactClassifier:
        """An estimator of the kind that is tuned, whose `score` does not call a scorer again."""
        raise NotImplementedError

    def get_metadata_routing(self) -> MetadataRouter:
        """Where `fit` sends metadata, such as `groups` to a splitter."""
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if callable(self.scoring):
            calls = MethodMapping().add(caller="fit", callee="score")
            router.add(
                scorer=self.scoring, method_mapping=calls.add(caller="score", callee="score")
            )
        return router if _settings.SKLEARN < (1, 10) else self._add_callback_routing(router)

    def _splits(self, rows: Rows, seed: int, X: Any, routed: Any) -> list[tuple[Codes, Codes]]:
        if self.cv is None or isinstance(self.cv, Integral):
            return _core.folds(rows, 5 if self.cv is None else int(self.cv), seed)
        metadata = {} if routed is None else routed["splitter"]["split"]
        splits = check_cv(self.cv).split(X, rows[1], **metadata)
        numbers = np.arange(len(rows[1]), dtype=np.uint32)
        return [(np.sort(numbers[train]), np.sort(numbers[test])) for train, test in splits]

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any], given: Any) -> None:
        metric, cs = None if callable(self.scoring) else _METRICS.get(self._scoring()), self._cs()
        # With an encoder each fold has features of its own, so their weights do not line up.
        stored = not hasattr(self, "encoder_") and self.store_paths
        keep = {True: math.inf, False: 0, "auto": _SMALL_PATHS}[not metric or stored]
        counted = isinstance(cs, Integral)
        search: Search = {
            "grid": {"from-data": int(cs)} if counted else {"given": [*map(float, cs)]},
            "l1_ratios": self._ratios(),
            "metric": metric or "accuracy",
            "splits": self._splits(rows, settings["seed"], given["X"], given["routed"]),
            "kept_weights": keep,
        }
        with progress_bar(self.verbose, self.tol) as on_step:
            found = _core.path(settings, rows, search, on_step)
        points, shape = found["path"]["points"], (len(search["splits"]), len(self._ratios()), -1)
        if uncertified := sum(point["uncertified"] for point in points):
            message = f"{uncertified} fits on the folds stopped short of their optimum."
            warn(message, ConvergenceWarning)

        cs = np.array([point["c"] for point in points])
        if metric:
            scores = np.array([point["folds"] for point in points], float).T
            scores, best = -scores if metric == "log-loss" else scores, found["best"]
        else:
            scores = self._scored(found["models"], search["splits"], rows, classes, given["routed"])
            rising = np.argsort(cs, kind="stable")
            best = rising[np.nanargmax(np.nanmean(scores, axis=0)[rising])]
        c, ratio = points[best]["c"], points[best]["l1_ratio"]
        chosen = {"strength": _settings.strength(c), "l1_ratio": ratio}
        super()._train(settings | chosen, rows, classes, given)

        # The report draws the path on a logarithmic axis.
        self._extras = {"tuning": found["path"] if metric and np.isfinite(cs).all() else None}
        self.C_: Any = c
        self.l1_ratio_: Any = ratio
        self.l1_ratios_ = np.array(self._ratios())
        self.Cs_ = cs.reshape(shape[1:])[0]
        self.scores_: Any = scores.reshape(shape)
        self.n_iter_ = np.reshape(found["steps"], shape)
        self.__dict__.pop("coefs_paths_", None)
        if found["models"] and stored:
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
        routed: Any,
    ) -> Floats:
        """Each fold's models, judged by a scorer that only Python has."""
        x, labels, _, weights = rows
        metadata = {} if weights is None else {"sample_weight": weights}
        if routed is not None and callable(self.scoring):
            metadata = routed["scorer"]["score"]
        trial = self._untuned()
        scorer, trial.classes_ = fold_scorer(self._scoring(), classes)
        scores = np.empty((len(splits), len(models) // len(splits)))
        for fold, (training, test) in enumerate(splits):
            features = x.fold(training) if isinstance(x, _core.Encoded) else x
            X, y = _input.as_matrix(features)[test], trial.classes_[labels[test]]
            own = _check_method_params(labels, metadata, test)
            for point in range(scores.shape[1]):
                trial._set_model(models[fold * scores.shape[1] + point])
                scores[fold, point] = scorer(trial, X, y, **own)
        return scores
