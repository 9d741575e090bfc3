"""Linear SVM and softmax classifiers, trained to a certified optimum.

The estimators replace scikit-learn's of the same names:

>>> from hingeline import LinearSVC
>>> model = LinearSVC(loss="hinge").fit([[-3], [-1], [1], [3]], [0, 0, 1, 1])
>>> model.converged_, model.support_.tolist()
(True, [1, 2])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from hingeline._core import VERSION as __version__

if TYPE_CHECKING:
    from hingeline._checks import check as check
    from hingeline._checks import check_gradient as check_gradient
    from hingeline._checks import loss as loss
    from hingeline._encoder import Encoder as Encoder
    from hingeline._logistic import LogisticRegression as LogisticRegression
    from hingeline._saving import load as load
    from hingeline._sgd import SGDClassifier as SGDClassifier
    from hingeline._svc import LinearSVC as LinearSVC
    from hingeline._svmlight import load_svmlight_file as load_svmlight_file
    from hingeline._tuning import LinearSVCCV as LinearSVCCV
    from hingeline._tuning import LogisticRegressionCV as LogisticRegressionCV

# Each name is imported on first use, so that the command line never waits for scikit-learn.
_HOMES = {
    "Encoder": "_encoder",
    "LinearSVC": "_svc",
    "LinearSVCCV": "_tuning",
    "LogisticRegression": "_logistic",
    "LogisticRegressionCV": "_tuning",
    "SGDClassifier": "_sgd",
    "check": "_checks",
    "check_gradient": "_checks",
    "loss": "_checks",
    "load": "_saving",
    "load_svmlight_file": "_svmlight",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hingeline' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"hingeline.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
