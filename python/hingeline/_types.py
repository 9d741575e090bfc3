"""The plain values that cross into the extension module and back."""

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from hingeline._core import Encoded

Floats = NDArray[np.float64]
Codes = NDArray[np.uint32]

#: The fields of the Rust library's `Settings`, as serde spells them.
Settings = dict[str, Any]
#: An array in row order, or a CSR matrix's values, indices, offsets and width.
Arrays = NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[np.uintp], int]
#: Those, or what the encoder made, which stays on the Rust side.
Features = Arrays | Encoded
#: Features, each row's class, the number of classes, and each row's weight.
Rows = tuple[Features, Codes, int, Floats | None]
#: Weights with a row for each feature, a bias for each score, and the link to probabilities.
Model = tuple[Floats, Floats, Any]


class Step(TypedDict):
    """Where a fit stood after one outer step. The gap is an estimate."""

    step: int
    seconds: float
    objective: float
    gap: float


class Certificate(TypedDict):
    """Proof of a fit's quality: `lower_bound` ≤ the optimum ≤ `objective`."""

    objective: float
    lower_bound: float | None
    loss: float
    penalty: float
    c: float | None
    stop: str
    solver: str
    steps: int
    seconds: float


class Fit(TypedDict):
    """A model with its evidence.

    The multipliers are the support rows and their coefficients. The fingerprint tells whether
    later data are the rows that they number.
    """

    model: Model
    certificate: Certificate
    history: list[Step]
    multipliers: tuple[Codes, Floats] | None
    fingerprint: int | None


class Search(TypedDict):
    """What cross-validation tries. The folds' models are kept if their weights are this few."""

    grid: dict[str, Any]
    l1_ratios: list[float]
    metric: str
    splits: list[tuple[Codes, Codes]]
    kept_weights: float


OnStep = Callable[[Step], None] | None
