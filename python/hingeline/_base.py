"""What every estimator shares: the course of a fit, the fitted attributes and prediction."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline import _core, _input, _saving, _settings, _tables
from hingeline._inspection import InspectionMixin
from hingeline._types import Features, Fit, Floats, Model, Rows, Settings


class LinearClassifier(
    InspectionMixin, CallbackSupportMixin, ClassifierMixin, SparseCoefMixin, BaseEstimator
):
    """Scores Wᵀx + b. Predictions always come from `coef_` and `intercept_`, which may be set."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]]

    # Defaults for an estimator whose coefficients were set by hand.
    _link: Any = "none"
    _extras: dict[str, Any] | None = None

    coef_: Any
    intercept_: Any
    classes_: NDArray[Any]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _validate_params(self) -> None:
        """Checks only what is not a default. Checking it all takes as long as a small fit."""
        kind: type = type(self)
        defaults = _defaults(kind).items()
        given = {
            name: value for name, usual in defaults if (value := getattr(self, name)) is not usual
        }
        validate_parameter_constraints(self._parameter_constraints, given, kind.__name__)

    def _own_settings(self) -> Settings:
        """The settings that are particular to this kind of estimator."""
        raise NotImplementedError

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any]) -> None:
        """Fits the rows and adopts the result."""
        raise NotImplementedError

    def _has_probabilities(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            It is never changed. C-ordered float32 and float64 and tidy CSR are not copied.
        y : array of shape (n_samples,)
            Labels of any sortable type.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 is the same as repeating the row.
        """
        with self._all_or_nothing():
            self._fit_and_call_back(X, y, sample_weight)
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    @with_callbacks
    def _fit_and_call_back(self, X: Any, y: Any, sample_weight: Any) -> None:
        rows, classes = _input.training_rows(self, X, y, sample_weight)
        task = self._init_callback_context() if hasattr(self, "_skl_callbacks") else None
        arguments = {"X": X, "y": y, "metadata": {"sample_weight": sample_weight}}
        if task:
            task.call_on_fit_task_begin(estimator=self, **arguments)
        self._train(self._all_settings(classes), rows, classes)
        if task:
            task.call_on_fit_task_end(estimator=self, reconstruction_attributes={}, **arguments)

    def _all_settings(self, classes: NDArray[Any]) -> Settings:
        return {
            "multiclass": _settings.MULTICLASS[self.multi_class],
            "standardize": bool(self.standardize),
            "class_weight": _settings.class_weight(self.class_weight, classes),
            "time_limit": _settings.duration(self.time_limit),
            "threads": _settings.threads(self.n_jobs),
            "seed": _settings.seed(self.random_state),
            **self._own_settings(),
        }

    def _adopt(
        self,
        fit: Fit,
        settings: Settings,
        classes: NDArray[Any],
        extras: dict[str, Any] | None = None,
    ) -> None:
        """Sets the fitted attributes. `extras` is the rest of what a model file holds."""
        self._set_model(fit["model"])
        self.classes_, self._fitted_settings, self._extras = classes, settings, extras
        self._fingerprint = fit["fingerprint"]

        self.certificate_, self.history_ = fit["certificate"], fit["history"]
        self.objective_ = self.certificate_["objective"]
        self.duality_gap_ = _core.gap(self.certificate_)
        self.converged_ = _core.shortfall(self.certificate_) is None
        self.n_iter_: Any = self.certificate_["steps"]

        for stale in ("support_", "dual_coef_"):
            self.__dict__.pop(stale, None)
        if fit["multipliers"]:
            support, coefficients = fit["multipliers"]
            self.support_, self.dual_coef_ = support.astype(np.intp), _folded(coefficients).T

    def _set_model(self, model: Model) -> None:
        weights, bias, link = model
        self.coef_, self.intercept_ = _folded(weights).T, _folded(bias)
        self._link, self.n_features_in_ = _with_offsets(link, _folded), len(weights)

    def _as_fit(self) -> Fit:
        """The inverse of `_adopt`."""
        weights, bias, link = self._model()
        paired = self._fitted_settings["multiclass"] == "crammer-singer" and len(bias) == 1
        unfolded = _unfolded if paired else np.ascontiguousarray
        multipliers = None
        if hasattr(self, "support_"):
            multipliers = self.support_.astype(np.uint32), unfolded(self.dual_coef_.T)
        return {
            "model": (unfolded(weights), unfolded(bias), _with_offsets(link, unfolded)),
            "certificate": self.certificate_,
            "history": self.history_,
            "multipliers": multipliers,
            "fingerprint": self._fingerprint,
        }

    def _start(self, settings: Settings, classes: NDArray[Any]) -> Fit | None:
        """The last fit, if a warm start was asked for and its weights have the right shape."""
        usable = (
            getattr(self, "warm_start", False)
            and hasattr(self, "certificate_")
            and np.array_equal(classes, self.classes_)
            and self.coef_.shape[1] == self.n_features_in_
            and self._fitted_settings["multiclass"] == settings["multiclass"]
        )
        return self._as_fit() if usable else None

    def _warn_if_uncertified(self) -> None:
        if shortfall := _core.shortfall(self.certificate_):
            warnings.warn(f"{type(self).__name__} {shortfall}", ConvergenceWarning, stacklevel=6)

    def _model(self) -> Model:
        if "coef_" not in self.__dict__:
            check_is_fitted(self)
        coef = self.coef_.toarray() if hasattr(self.coef_, "toarray") else np.asarray(self.coef_)
        weights = np.ascontiguousarray(coef.T, np.float64)
        return weights, np.array(self.intercept_, np.float64, ndmin=1), self._link

    def _features(self, X: Any) -> Features:
        if self._extras and _tables.encoding(self._extras):
            return _tables.encoded(_saving.as_saved(self), X)
        return _input.checked_features(self, X, reset=False)

    def _labelled(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        """Rows whose labels are numbered as the fitted classes."""
        x, labels = self._features(X), _input.class_numbers(y, self.classes_)
        return x, labels, len(self.classes_), _input.as_weights(sample_weight, labels)

    def decision_function(self, X: Any) -> Floats:
        """Each row's scores; for two classes one score, positive for `classes_[1]`."""
        scores = _core.scores(self._model(), self._features(X), _settings.threads(self.n_jobs))
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label."""
        places = _core.predict(self._model(), self._features(X), _settings.threads(self.n_jobs))
        return self.classes_.take(places)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        return _core.probabilities(self._model(), self._features(X), _settings.threads(self.n_jobs))

    @available_if(lambda self: self._has_probabilities())
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file that `hingeline.load` and the command line read."""
        check_is_fitted(self)
        _saving.save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {one.name: one.default for one in parameters if one.kind != one.VAR_KEYWORD}


def _folded(columns: Floats) -> Floats:
    """Crammer-Singer's two scores for two classes as the one that scikit-learn shows."""
    return np.diff(columns) if columns.shape[-1] == 2 else columns


def _unfolded(column: Floats) -> Floats:
    """The inverse of `_folded`: at an optimum the two scores are opposite."""
    return np.ascontiguousarray(column * [-0.5, 0.5])


def _with_offsets(link: Any, change: Callable[[Floats], Floats]) -> Any:
    """A calibrated link has an offset for each score, which must fold as the scores do."""
    if not isinstance(link, dict):
        return link
    calibration = link["calibrated"]
    offsets = change(np.array(calibration["offsets"])).tolist()
    return {"calibrated": {**calibration, "offsets": offsets}}
