"""The estimators: MLlib's parameters as the library's settings, and the fit."""

import warnings
from typing import Any, ClassVar, Self

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from hingeline import _core
from hingeline._types import Settings
from hingeline.spark._blocks import Blocks
from hingeline.spark._models import LinearModel, LinearSVCModel, LogisticRegressionModel
from hingeline.spark._params import LogisticParams, SVCParams, with_setters
from hingeline.spark._vectors import vector_column


class LinearEstimator(Estimator[Any], DefaultParamsReadable[Any], DefaultParamsWritable):
    _loss: ClassVar[str]
    _model: ClassVar[type[LinearModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name."""
        if unknown := [name for name in params if not self.hasParam(name)]:
            raise TypeError(f"{type(self).__name__} has no parameter {unknown[0]!r}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _get(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _settings(self, classes: int) -> Settings:
        return {
            "loss": self._loss,
            "strength": {"alpha": self._get("regParam")},
            "l1_ratio": self._get("elasticNetParam"),
            "bias": "free" if self._get("fitIntercept") else "none",
            "standardize": self._get("standardization"),
            "tol": self._get("tol"),
            "max_steps": self._get("maxIter"),
        }

    def _fit(self, dataset: DataFrame) -> LinearModel:
        label, weight = self._get("labelCol"), self._get("weightCol")
        numbers = [dataset[name].cast("double") for name in (label, weight) if name]
        rows = dataset.select(vector_column(dataset, self._get("featuresCol")), *numbers)
        rows = rows.toDF(*["features", "label", "weight"][: 1 + len(numbers)])
        # A label column from StringIndexer knows of classes that these rows may lack.
        known = dataset.schema[label].metadata.get("ml_attr", {})
        size, depth = self._get("maxBlockSizeInMB"), self._get("aggregationDepth")
        with Blocks(rows, size, max(depth, 1)) as blocks:
            survey = blocks.ask(*_core.survey_question())
            classes = _core.surveyed_classes(survey)
            classes = max(classes, known.get("num_vals", len(known.get("vals", []))))
            settings = self._settings(classes)
            fit = _core.remote_fit(settings, survey, classes, blocks.ask)

        saved = {
            "fit": fit,
            "settings": settings,
            "classes": {"integers": list(range(classes))},
            "inputs": "positions",
            "tuning": None,
            "interface": {"spark": {"rounds": blocks.rounds}},
            "imported": False,
        }
        model = self._copyValues(self._model(saved))
        if shortfall := _core.shortfall(fit["certificate"]):
            warnings.warn(f"{type(self).__name__} {shortfall}", RuntimeWarning, stacklevel=3)
        return model


@with_setters
class LinearSVC(LinearEstimator, SVCParams):
    """A linear SVM with the hinge loss. More than two classes are trained jointly (Weston-Watkins).

    It takes the keyword parameters of MLlib's `LinearSVC`, and also `elasticNetParam`. `tol` is the
    relative duality gap, 1e-4 by default, and `maxIter` has no default cap.
    """

    _loss = "hinge"
    _model = LinearSVCModel


@with_setters
class LogisticRegression(LinearEstimator, LogisticParams):
    """Logistic or softmax regression.

    It takes the keyword parameters of MLlib's `LogisticRegression`, apart from the bounds. `tol` is
    the relative duality gap, 1e-4 by default, and `maxIter` has no default cap.
    """

    _loss = "softmax"
    _model = LogisticRegressionModel

    def _fit(self, dataset: DataFrame) -> LinearModel:
        if any("Bounds" in param.name and self.isSet(param) for param in self.params):
            raise ValueError("Bounds on the coefficients and intercepts are not supported.")
        if self.getFamily().lower() not in ("auto", "binomial", "multinomial"):
            raise ValueError("family must be auto, binomial or multinomial.")
        self._checkThresholdConsistency()
        return super()._fit(dataset)

    def _settings(self, classes: int) -> Settings:
        settings, family = super()._settings(classes), self.getFamily().lower()
        if family == "binomial" and classes > 2:
            raise ValueError(f"The binomial family needs two classes, but there are {classes}.")
        if family == "multinomial" and classes == 2:
            # The two scores are ±f/2, which halves the L2 part of the penalty on f.
            share = (1 + settings["l1_ratio"]) / 2
            settings["strength"]["alpha"] *= share
            settings["l1_ratio"] /= share
        return settings
