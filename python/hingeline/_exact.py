"""What the estimators that find the optimum share."""

from numbers import Integral
from typing import Any

from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval, StrOptions

from hingeline import _core, _settings
from hingeline._base import LinearClassifier
from hingeline._progress import progress_bar
from hingeline._types import Fit, Rows, Settings

EXACT_CONSTRAINTS: dict[str, list[Any]] = {
    **_settings.COMMON_CONSTRAINTS,
    "dual": ["boolean", StrOptions({"auto"}), _settings.UNSET],
    "tol": [_settings.NOT_NEGATIVE],
    "intercept_scaling": [None, _settings.POSITIVE, _settings.UNSET],
    "max_iter": [None, Interval(Integral, 0, None, closed="left")],
}

#: The parameters of an estimator with one value of C.
SINGLE_CONSTRAINTS: dict[str, list[Any]] = {
    "C": [_settings.POSITIVE_OR_INFINITE],
    "l1_ratio": [None, _settings.RATIO],
    "warm_start": ["boolean"],
    "method": [str],
}


class ExactClassifier(LinearClassifier):
    """Fits until the gap is within `tol`, and warns if it cannot."""

    def _all_settings(self, classes: NDArray[Any]) -> Settings:
        return {
            **super()._all_settings(classes),
            "bias": _settings.bias(self.fit_intercept, self.intercept_scaling),
            # No relative gap is above 1.
            "tol": min(float(self.tol), 1.0),
            "method": getattr(self, "method", "auto"),
            "max_steps": None if self.max_iter is None else int(self.max_iter),
        }

    def _train(self, settings: Settings, rows: Rows, classes: NDArray[Any], given: Any) -> None:
        with progress_bar(self.verbose, self.tol) as on_step:
            fit = _core.fit(settings, rows, self._start(settings, rows, classes), on_step)
        self._adopt(self._finished(fit, settings, rows), settings, classes)
        self._warn_if_uncertified()

    def _finished(self, fit: Fit, settings: Settings, rows: Rows) -> Fit:
        """The fit, with whatever this estimator adds to it."""
        return fit
