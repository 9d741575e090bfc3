"""MLlib's own parameters, with the defaults that differ."""

from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.ml.classification import _LinearSVCParams, _LogisticRegressionParams
from pyspark.ml.param import Param
from pyspark.ml.param.shared import HasElasticNetParam

Stage = TypeVar("Stage", bound=type)

_DEFAULTS = {"maxIter": None, "tol": 1e-4}


class SVCParams(_LinearSVCParams, HasElasticNetParam):
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**_DEFAULTS)


class LogisticParams(_LogisticRegressionParams):
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**_DEFAULTS)


def with_setters(stage: Stage) -> Stage:
    """Gives each parameter its `setName` method, which MLlib writes out one by one."""

    def setter(name: str) -> Callable[[Any, Any], Any]:
        return lambda self, value: self._set(**{name: value})

    for name in dir(stage):
        method = f"set{name[0].upper()}{name[1:]}"
        if isinstance(getattr(stage, name, None), Param) and not hasattr(stage, method):
            setattr(stage, method, setter(name))
    return stage
