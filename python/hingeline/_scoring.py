"""Scorers that only Python has, applied as scikit-learn's `LogisticRegressionCV` applies them."""

import inspect
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from hingeline._settings import SKLEARN


def fold_scorer(scoring: Any, classes: NDArray[Any]) -> tuple[Any, NDArray[Any]]:
    """The scorer, and the labels that it should see.

    A metric that takes `labels` is told of every class, since a fold may lack some, and that the
    second of two is the positive one. From scikit-learn 1.10 the labels are the classes' numbers.
    A scorer that names labels itself is left alone.
    """
    scorer = copy(get_scorer(scoring))
    arguments = getattr(scorer, "_kwargs", None)
    if arguments and (arguments.get("pos_label") is not None or "labels" in arguments):
        return scorer, classes
    labels = classes if SKLEARN < (1, 10) else np.arange(len(classes))
    taken = () if arguments is None else inspect.signature(scorer._score_func).parameters
    if "labels" in taken:
        positive = {"pos_label": labels[-1]} if len(labels) == 2 and "pos_label" in taken else {}
        scorer._kwargs = {**scorer._kwargs, "labels": labels, **positive}
    return scorer, labels
