"""What every estimator shares: the course of a fit, and prediction."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.metadata_routing import _raise_for_params, _routing_enabled, process_routing
from sklearn.utils.metaestimators import available_if

from hingeline import _core, _input, _saving, _settings, _tables
from hingeline._encoder import Encoder
from hingeline._inspection import InspectionMixin
from hingeline._onnx import OnnxMixin
from hingeline._types import Features, Fit, Floats, Rows, Settings
from hingeline._warnings import warn
from hingeline._weights import WeightsMixin


class LinearClassifier(
    WeightsMixin,
    InspectionMixin,
    OnnxMixin,
    CallbackSupportMixin,
    ClassifierMixin,
    SparseCoefMixin,
    BaseEstimator,
):
    """Scores Wᵀx + b. Predictions always come from `coef_` and `intercept_`, which may be set."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    # With metadata routing, be handed the rows' weights as scikit-learn's own estimators are.
    _auto_request_sample_weight = True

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

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any], given: Any) -> None:
        """Fits the rows and adopts the result. `given` has the other arguments of `fit`."""
        raise NotImplementedError

    def _has_probabilities(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list of texts
            It is never changed. C-ordered float32 and float64 and tidy CSR's values are not
            copied. Text, categories, dates, lists and a frame's missing cells are encoded.
        y : array of shape (n_samples,)
            Labels of any sortable type.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 is the same as repeating the row.
        **params
            With scikit-learn's metadata routing, whatever a splitter, scorer or callback asks for.
        """
        with self._all_or_nothing():
            self._fit_and_call_back(X, y, sample_weight, params)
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
    def _fit_and_call_back(
        self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any], **given: Any
    ) -> None:
        _raise_for_params(params, self, "fit")
        routed = None
        if _routing_enabled():
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
        rows, classes = _input.training_rows(self, X, y, sample_weight)
        task = self._init_callback_context() if hasattr(self, "_skl_callbacks") else None
        if task:
            metadata = self._callback_metadata("on_fit_task_begin", sample_weight, routed)
            task.call_on_fit_task_begin(estimator=self, X=X, y=y, metadata=metadata)
        self._extras = None
        self._train(self._all_settings(classes), rows, classes, {"X": X, "routed": routed, **given})
        if task:
            metadata = self._callback_metadata("on_fit_task_end", sample_weight, routed)
            task.call_on_fit_task_end(
                estimator=self, X=X, y=y, metadata=metadata, reconstruction_attributes={}
            )

    def _callback_metadata(self, hook: str, sample_weight: Any, routed: Any) -> Any:
        if _settings.SKLEARN < (1, 10):
            return {"sample_weight": sample_weight}
        if routed is None:
            return self._get_manual_callback_params(sample_weight)[hook]
        return routed["callback"][hook]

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

    def _start(self, settings: Settings, rows: Rows, classes: NDArray[Any]) -> Fit | None:
        """The present weights, if a warm start was asked for and they suit these rows."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_")):
            return None
        self.__dict__.setdefault("classes_", classes)
        shape = _input.shape(rows[0])[1], len(classes) if len(classes) > 2 else 1
        usable = (
            np.array_equal(classes, self.classes_)
            and self._model()[0].shape == shape
            and self._settings_in_force()["multiclass"] == settings["multiclass"]
        )
        return self._as_fit() if usable else None

    def _warn_if_uncertified(self) -> None:
        if shortfall := _core.shortfall(self._certificate):
            warn(f"{type(self).__name__} {shortfall}", ConvergenceWarning)

    def _uses_folds(self) -> bool:
        """Whether a fit also fits parts of the rows, each of which must learn its own encoder."""
        return False

    def _training_features(self, X: Any) -> Features:
        """X as numbers, by a new encoder if it needs one. Records its width and column names."""
        old = self.__dict__.pop("encoder_", None)
        if self.encoder is None and not _tables.is_raw(X):
            x = _input.checked_features(self, X, reset=True)
            # An array is not scanned: the library finds a NaN in its own pass, and refuses it.
            if isinstance(x, tuple) or x is X or not (_tables.is_frame(X) and np.isnan(x.min())):
                return x
        encoder = Encoder() if self.encoder is None else clone(self.encoder)
        encoded = encoder._learn(X, self.n_jobs, for_folds=self._uses_folds())
        if old and getattr(self, "warm_start", False) and not encoder._has_features_of(old):
            self.__dict__.pop("coef_", None)
        self._adopt_encoder(encoder)
        return encoded

    def _adopt_encoder(self, encoder: Encoder) -> None:
        self.encoder_, self.n_features_in_ = encoder, encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_

    def _features(self, X: Any) -> Features:
        if "encoder_" in self.__dict__:
            return self.encoder_._encode(X, self.n_jobs)
        inputs = (self._extras or {}).get("inputs")
        if isinstance(inputs, dict) and "images" in inputs:
            rows = np.reshape(X, (len(X), -1)) if np.ndim(X) > 2 else X
            x = _input.checked_features(self, rows, reset=False)
            return _core.encode_pixels(inputs["images"], x)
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
        return np.take(self.classes_, places)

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
        _saving.save(self, path)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "certificate_" in state:
            kind: type = type(self)
            self.__dict__ = _defaults(kind) | self.__dict__
            _saving.migrate_first_pickle(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {one.name: one.default for one in parameters if one.kind != one.VAR_KEYWORD}
