"""Fitted models: their coefficients, `transform`, and saving."""

from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseMatrix, DenseVector
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWriter,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame
from pyspark.sql.pandas.functions import arrow_udf

from hingeline import _core
from hingeline._types import Arrays, Certificate, Floats
from hingeline.spark._params import LogisticParams, SVCParams, with_setters
from hingeline.spark._vectors import as_features, as_lists, vector_column

#: For each of some rows: its raw prediction, its prediction and perhaps its probabilities.
Outputs = dict[str, NDArray[Any]]


class LinearModel(Model, DefaultParamsReadable[Any], MLWritable):
    """What a model file holds, with the parameters that say which columns to read and write."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        super().__init__()
        self._saved = saved or {}

    @property
    def certificate(self) -> Certificate:
        """The objective and its parts, the lower bound, the solver and why it stopped."""
        return self._saved["fit"]["certificate"]

    @property
    def gap(self) -> float | None:
        """The relative duality gap. With no penalty there is none."""
        return _core.gap(self.certificate)

    @property
    def converged(self) -> bool:
        """Whether the optimum was reached, within the tolerance."""
        return _core.shortfall(self.certificate) is None

    @property
    def rounds(self) -> int:
        """The Spark jobs that the fit took."""
        return self._saved["interface"]["spark"]["rounds"]

    @property
    def numFeatures(self) -> int:
        return len(self._saved["fit"]["model"][0])

    @property
    def numClasses(self) -> int:
        return len(self._saved["classes"]["integers"])

    def _shown(self, scores: Floats) -> Floats:
        """Values for each of the library's scores, as values for each of MLlib's."""
        return scores

    @property
    def coefficientMatrix(self) -> DenseMatrix:
        """A row for each class, or one row for two classes."""
        weights = self._shown(self._saved["fit"]["model"][0])
        return DenseMatrix(weights.shape[1], weights.shape[0], weights.ravel())

    @property
    def interceptVector(self) -> DenseVector:
        return DenseVector(self._shown(self._saved["fit"]["model"][1]))

    @property
    def coefficients(self) -> DenseVector:
        """The weights of a model with one score."""
        return DenseVector(_only(self.coefficientMatrix.toArray(), "coefficientMatrix"))

    @property
    def intercept(self) -> float:
        """The bias of a model with one score."""
        return float(_only(self.interceptVector.toArray(), "interceptVector"))

    def toLocal(self) -> Any:
        """The same model as a scikit-learn estimator, whose `save` writes the usual model file.

        Thresholds stay behind: it predicts the class with the highest score.
        """
        from hingeline._saving import from_saved

        return from_saved(_core.decode_model(_core.encode_model(self._saved)))

    def _outputs(self, x: Arrays) -> Outputs:
        scores = self._shown(_core.scores(self._saved["fit"]["model"], x, 1))
        raw = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
        return {"rawPrediction": raw, "prediction": raw.argmax(axis=1)}

    def _one(self, vector: Any, output: str) -> Any:
        return self._outputs(np.array([vector.toArray()], float))[output][0]

    def predict(self, value: Any) -> float:
        """One vector's class."""
        return float(self._one(value, "prediction"))

    def predictRaw(self, value: Any) -> DenseVector:
        """One vector's score for each class."""
        return DenseVector(self._one(value, "rawPrediction"))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        types = {
            "rawPrediction": "array<double>",
            "probability": "array<double>",
            "prediction": "double",
        }
        names = {
            output: name
            for output in types
            if self.hasParam(f"{output}Col") and (name := self.getOrDefault(f"{output}Col"))
        }
        if taken := set(names.values()) & set(dataset.columns):
            raise ValueError(f"Column {taken.pop()} already exists.")
        if not names:
            return dataset
        # A copy, so that later changes to this model's thresholds do not reach a lazy frame.
        compute = partial(_arrow_outputs, self.copy(), list(names))
        fields = ", ".join(f"{output} {types[output]}" for output in names)
        udf = arrow_udf(lambda vectors: compute(vectors), fields)  # type: ignore[call-overload]
        outputs = udf(vector_column(dataset, self.getOrDefault("featuresCol")))
        columns = {
            name: outputs[output] if output == "prediction" else array_to_vector(outputs[output])
            for output, name in names.items()
        }
        return dataset.withColumns(columns)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> DefaultParamsReader[Self]:
        return _Reader(cls)


def _only(rows: Floats, instead: str) -> Any:
    if len(rows) != 1:
        raise AttributeError(f"This model has a score for each class: use {instead}.")
    return rows[0]


def _arrow_outputs(model: LinearModel, wanted: list[str], vectors: pa.StructArray) -> pa.Array:
    outputs = model._outputs(
        as_features(vectors) if len(vectors) else np.empty((0, model.numFeatures))
    )
    columns = [outputs[name].astype(float, copy=False) for name in wanted]
    arrays = [as_lists(column) if column.ndim == 2 else pa.array(column) for column in columns]
    return pa.StructArray.from_arrays(arrays, wanted)


@with_setters
class LinearSVCModel(LinearModel, SVCParams):
    """A fitted `LinearSVC`. With two classes it predicts 1 where the score is above `threshold`."""

    def _outputs(self, x: Arrays) -> Outputs:
        outputs = super()._outputs(x)
        if self.numClasses == 2:
            outputs["prediction"] = outputs["rawPrediction"][:, 1] > self.getThreshold()
        elif self.getThreshold():
            raise ValueError("threshold applies only to two classes.")
        return outputs


@with_setters
class LogisticRegressionModel(LinearModel, LogisticParams):
    """A fitted `LogisticRegression`. `threshold` and `thresholds` work as in MLlib."""

    def _shown(self, scores: Floats) -> Floats:
        paired = self.numClasses == 2 and self.getFamily().lower() == "multinomial"
        return scores * [-0.5, 0.5] if paired else scores

    def _outputs(self, x: Arrays) -> Outputs:
        outputs = super()._outputs(x)
        probability = outputs["probability"] = _core.probabilities(
            self._saved["fit"]["model"], x, 1
        )
        if self.isSet(self.thresholds):
            if len(self.getThresholds()) != self.numClasses:
                raise ValueError(
                    f"thresholds needs one value for each of {self.numClasses} classes."
                )
            with np.errstate(divide="ignore", invalid="ignore"):
                outputs["prediction"] = np.nanargmax(probability / self.getThresholds(), axis=1)
        elif self.numClasses == 2:
            outputs["prediction"] = probability[:, 1] > self.getThreshold()
        return outputs

    def predictProbability(self, value: Any) -> DenseVector:
        """One vector's probability of each class."""
        return DenseVector(self._one(value, "probability"))


class _Writer(DefaultParamsWriter):
    instance: LinearModel

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        file = _core.encode_model(self.instance._saved)
        self.sparkSession.createDataFrame([(file,)], "file binary").coalesce(1).write.parquet(
            f"{path}/data"
        )


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> LinearModel:
        model = super().load(path)
        (row,) = self.sparkSession.read.parquet(f"{path}/data").collect()
        model._saved = _core.decode_model(bytes(row.file))
        return model
