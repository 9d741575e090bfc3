"""The hooks by which skl2onnx converts an estimator, alone or at the end of a pipeline.

The outputs have the names and types that it gives scikit-learn's own linear classifiers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


class OnnxMixin:
    def onnx_parser(self) -> Callable[..., list[Any]]:
        """For skl2onnx: declares the outputs."""
        return partial(_outputs, self)

    def onnx_shape_calculator(self) -> Callable[[Any], None]:
        """For skl2onnx. The outputs are declared with their shapes, so nothing is left to do."""
        return lambda operator: None

    def onnx_converter(self) -> Callable[[Any, Any, Any], None]:
        """For skl2onnx: adds the nodes."""
        return _convert


def _options(estimator: Any, scope: Any) -> tuple[bool, bool]:
    """Whether the second output holds probabilities, and whether as a map for each row."""
    given = scope.options or {}
    options = given.get(type(estimator), {}) | given.get(id(estimator), {})
    if options.keys() - {"zipmap", "raw_scores"} or options.get("zipmap") == "columns":
        raise ValueError(f"The options are zipmap and raw_scores, True or False; not {options}.")
    calibrated = hasattr(estimator, "predict_proba")
    return calibrated and not options.get("raw_scores"), calibrated and options.get("zipmap", True)


def _labels(estimator: Any) -> Any:
    classes = estimator.classes_
    return classes.astype(object if classes.dtype.kind in "OU" else np.int64)


def _outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    from skl2onnx.common import data_types as types

    if hasattr(estimator, "encoder_"):
        raise ValueError("Save a model that encodes a table, and use `hingeline export`.")
    # skl2onnx checks a model's options against those of the converter that its type names.
    scope.registered_models["aliases"][type(estimator)] = "SklearnLinearClassifier"
    rows, labels = inputs[0].get_first_dimension(), _labels(estimator)
    label = types.StringTensorType if labels.dtype == object else types.Int64TensorType
    declare = scope.declare_local_variable
    if _options(estimator, scope)[1]:
        maps = types.SequenceType(types.DictionaryType(label([]), types.FloatTensorType([])))
        return [declare("output_label", label([rows])), declare("output_probability", maps)]
    double = isinstance(inputs[0].type, types.DoubleTensorType)
    numbers = (types.DoubleTensorType if double else types.FloatTensorType)([rows, len(labels)])
    return [declare("label", label([rows])), declare("probabilities", numbers)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from onnx import TensorProto, helper
    from skl2onnx.common.data_types import DoubleTensorType

    def node(kind: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        output = output or scope.get_unique_variable_name(kind.lower())
        names = [one if isinstance(one, str) else constant(np.asarray(one)) for one in inputs]
        name = scope.get_unique_operator_name(kind)
        container.add_node(kind, names, [output], name=name, **attributes)
        return output

    def constant(array: Any) -> str:
        name = scope.get_unique_variable_name("constant")
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        values = [v.encode() if isinstance(v, str) else v for v in array.ravel().tolist()]
        container.add_initializer(name, kind, array.shape, values)
        return name

    def both(column: Any) -> Any:
        """Two classes' one score f as the pair −f and f."""
        return column * [-1.0, 1.0] if len(bias) == 1 else column

    estimator, (label, numbers) = operator.raw_operator, operator.outputs
    (weights, bias, link), labels = estimator._model(), _labels(estimator)
    probabilities, as_maps = _options(estimator, scope)

    x = node("Cast", operator.inputs[0].full_name, to=TensorProto.DOUBLE)
    result = node("Add", node("MatMul", x, both(weights)), both(bias))
    node("Gather", labels, node("ArgMax", result, axis=1, keepdims=0), output=label.full_name)
    if probabilities:
        if isinstance(link, dict):
            scale, offsets = link["calibrated"]["scale"], np.array(link["calibrated"]["offsets"])
            result = node("Add", node("Mul", result, scale), both(offsets))
        if len(bias) == 1:
            result = node("Mul", result, 0.5)
        elif link == "sigmoids":
            # ln σ(f), written so that it stays finite far from the boundary.
            tail = node("Log", node("Add", node("Exp", node("Neg", node("Abs", result))), 1.0))
            result = node("Sub", node("Min", result, 0.0), tail)
        result = node("Softmax", result, axis=1)
    if as_maps:
        keys = {
            "classlabels_strings" if labels.dtype == object else "classlabels_int64s": [*labels]
        }
        result = node("Cast", result, to=TensorProto.FLOAT)
        node("ZipMap", result, output=numbers.full_name, op_domain="ai.onnx.ml", **keys)
    else:
        kind = (
            TensorProto.DOUBLE if isinstance(numbers.type, DoubleTensorType) else TensorProto.FLOAT
        )
        node("Cast", result, output=numbers.full_name, to=kind)
