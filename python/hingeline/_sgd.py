"""Stochastic gradient descent."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval, StrOptions

from hingeline import _core, _input, _settings
from hingeline._base import LinearClassifier
from hingeline._docs import with_shared_docs
from hingeline._encoder import Encoder
from hingeline._progress import progress_bar
from hingeline._types import Rows, Settings
from hingeline._weights import as_weights, unproven_fit

_LOSSES = {"hinge": "hinge", "squared_hinge": "squared-hinge", "log_loss": "softmax"}
_BELOW_ONE = Interval(Real, 0, 1, closed="left")


@with_shared_docs
class SGDClassifier(LinearClassifier):
    """A linear classifier trained by mini-batch SGD, which also states how far it is from optimal.

    It descends `mean loss + alpha ((1 − l1_ratio)/2 ‖W‖² + l1_ratio ‖W‖₁)`. A run that diverges
    raises `ValueError`. When the data fit in memory, the exact estimators are usually faster.

    Parameters
    ----------
    loss : "hinge", "squared_hinge" or "log_loss", default="hinge"
    penalty : "l2", "l1", "elasticnet" or None, default="l2"
    alpha : float, default=1e-4
    l1_ratio : float, default=0.15
        The mix when `penalty` is "elasticnet".
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-3
        Stop when `n_iter_no_change` epochs in a row lower the mean loss by less than this.
    early_stopping : bool, default=False
        Watch the loss on `validation_fraction` of the rows, kept out, and not the training loss.
    learning_rate : "optimal", "constant", "invscaling" or "adaptive", default="optimal"
        "optimal" finds a rate from the data. The others start at `eta0`; "invscaling" divides it
        by the step's number to the power `power_t`, and "adaptive" by 5 when progress stops.
    batch_size : int or None, default=None
        Rows in each step. None means 1 with a given rate, and otherwise a size for the data.
    momentum : float, default=0.0
    dropout : float, default=0.0
        The chance that an input is zeroed in a step.
    average : bool or int, default=False
        Return the mean of the models; with a number, of those after that many rows.
    shuffle : bool, default=True
    multi_class : "ovr", "weston_watkins", "crammer_singer" or "multinomial", default="ovr"
        "weston_watkins" and "multinomial" both mean that all scores are trained at once.
    margin : float, default=1.0
    epsilon : float
        Accepted for compatibility. None of these losses has such a parameter.
    warm_start : bool, default=False
        Start from `coef_` and `intercept_`.
    {common}

    Attributes
    ----------
    {attributes}
    t_ : float
        One more than the number of rows seen.
    """

    _parameter_constraints: ClassVar = {
        **_settings.COMMON_CONSTRAINTS,
        "loss": [StrOptions(set(_LOSSES))],
        "penalty": [StrOptions({"l2", "l1", "elasticnet"}), None],
        "alpha": [_settings.NOT_NEGATIVE],
        "l1_ratio": [_settings.RATIO, None],
        "max_iter": [_settings.COUNT],
        "tol": [_settings.NOT_NEGATIVE, None],
        "shuffle": ["boolean"],
        "epsilon": [_settings.NOT_NEGATIVE],
        "learning_rate": [StrOptions({"optimal", "constant", "invscaling", "adaptive"})],
        "eta0": [_settings.NOT_NEGATIVE],
        "power_t": [Interval(Real, None, None, closed="neither")],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [_settings.COUNT],
        "warm_start": ["boolean"],
        "average": [Interval(Integral, 0, None, closed="left"), "boolean"],
        "batch_size": [_settings.COUNT, None],
        "momentum": [_BELOW_ONE],
        "dropout": [_BELOW_ONE],
        "multi_class": [StrOptions(set(_settings.MULTICLASS))],
        "margin": [_settings.POSITIVE],
    }

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int | None = None,
        momentum: float = 0.0,
        dropout: float = 0.0,
        multi_class: str = "ovr",
        margin: float = 1.0,
        standardize: bool = False,
        time_limit: float | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self._keep(locals())

    def _own_settings(self) -> Settings:
        mix = self.l1_ratio if self.penalty == "elasticnet" else None
        return {
            "optimizer": "sgd",
            "loss": _LOSSES[self.loss],
            "strength": {"alpha": float(self.alpha) if self.penalty else 0.0},
            "l1_ratio": _settings.l1_ratio(self.penalty or "l2", mix),
            "bias": _settings.bias(self.fit_intercept, None),
            "margin": float(self.margin),
            "descent": self._descent(),
        }

    def _descent(self) -> Settings:
        given = self.learning_rate != "optimal"
        schedules = {"optimal": None, "invscaling": {"power": float(self.power_t)}}
        stopping = {
            "holdout": float(self.validation_fraction) if self.early_stopping else None,
            "patience": int(self.n_iter_no_change),
            "tol": float(self.tol or 0.0),
        }
        return {
            "learning_rate": float(self.eta0) if given else None,
            "schedule": schedules.get(self.learning_rate, self.learning_rate),
            "batch_size": int(self.batch_size or given) or None,
            "length": {"epochs": int(self.max_iter)},
            "momentum": float(self.momentum),
            "dropout": float(self.dropout),
            "average_after": int(self.average) - 1 if self.average else None,
            "early_stopping": None if self.tol is None else stopping,
            "shuffle": bool(self.shuffle),
        }

    def _has_probabilities(self) -> bool:
        if self.loss != "log_loss":
            raise AttributeError("Probabilities need loss='log_loss'.")
        return True

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        The descent starts from `coef_init` and `intercept_init`, shaped as `coef_` and
        `intercept_`, if they are given. The other arguments are as for `LinearSVC.fit`.
        """
        with self._all_or_nothing():
            self._fit_and_call_back(X, y, sample_weight, params, start=(coef_init, intercept_init))
        return self

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any], given: Any) -> None:
        start = self._start(settings, rows, classes)
        if any(part is not None for part in given["start"]):
            shape = len(classes) if len(classes) > 2 else 1, _input.shape(rows[0])[1]
            usual = (self.coef_, self._model()[1]) if start else (np.zeros(shape), 0.0)
            pairs = zip(given["start"], usual, strict=True)
            weights, bias = as_weights(*(old if new is None else new for new, old in pairs))
            if (weights.T.shape, bias.shape) != (shape, shape[:1]):
                raise ValueError(
                    f"coef_init and intercept_init must have the shapes {shape} and {shape[:1]}."
                )
            start = unproven_fit((weights, bias, "none"), settings)
        with progress_bar(self.verbose, 1e-4) as on_step:
            fit = _core.fit(settings, rows, start, on_step)
        self._adopt(fit, settings, classes)
        # Running out of epochs, or of progress, is how a descent is meant to end.
        if self._certificate["stop"] in ("flat", "time-limit"):
            self._warn_if_uncertified()
        self._trainer: bytes | None = None
        self.t_ = float(self.n_iter_ * len(rows[1]) + 1)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows, going on from `coef_` and `intercept_` as they are now.

        The first call needs all the `classes`, and teaches the encoder, if X needs one. The
        certificate is for the latest rows alone.
        """
        with self._all_or_nothing():
            for refused in ("early_stopping", "standardize"):
                if getattr(self, refused):
                    raise ValueError(f"{refused} should be False with partial_fit")
            if self.class_weight == "balanced":
                raise ValueError("class_weight 'balanced' is not supported for partial_fit.")
            if not hasattr(self, "classes_") and classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            known = self.classes_ if hasattr(self, "classes_") else np.unique(classes)
            if classes is not None and set(np.unique(classes)) != set(known):
                raise ValueError(f"classes={classes} is not the same as on the first call: {known}")
            self.classes_ = known = np.asarray(known)

            x = self._features(X) if hasattr(self, "n_features_in_") else self._training_features(X)
            labels = _input.class_numbers(_input.as_labels(y), known)
            rows = x, labels, len(known), _input.as_weights(sample_weight, labels)
            settings, state = self._all_settings(known), getattr(self, "_trainer", None)
            if state and settings | {"seed": 0} != self._fitted_settings | {"seed": 0}:
                state = None
            start = None
            if hasattr(self, "coef_") and not (state and self._is_proven()):
                start = unproven_fit(self._model(), settings)["model"]
            seen = int(getattr(self, "t_", 1.0)) - 1
            fit, self._trainer = _core.learn(settings, rows, state, start, seen)
            self._adopt(fit, settings, known)
            self.n_iter_, self.t_ = 1, float(seen + len(labels) + 1)
        return self
