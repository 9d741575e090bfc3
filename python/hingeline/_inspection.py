"""Looking inside a fitted estimator: its geometry, its weights and its report."""

import html
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from hingeline import _core, _input, _saving
from hingeline._types import Floats


@dataclass(frozen=True)
class Geometry:
    """One boundary, w·x + b = 0, and the rows of its classes. Each array has an entry for each row.

    Attributes
    ----------
    normal, bias : w and b
    width : the margin's width, 2Δ/‖w‖
    rows : the rows' numbers in X
    margin : y·f, the score signed so that more is better
    distance : (w·x + b)/‖w‖
    projection : p, with w·x = p‖w‖
    slack : max(0, Δ − y·f)
    multiplier : α, for a hinge fit on its own training data; otherwise None
    place : "outside", "on" (y·f within 1% of Δ), "inside" or "misclassified"
    """

    normal: Floats
    bias: float
    width: float
    rows: NDArray[np.int64]
    margin: Floats
    distance: Floats
    projection: Floats
    slack: Floats
    multiplier: Floats | None
    place: NDArray[np.str_]


class Influence(NamedTuple):
    """A weight, the label whose score it raises, and its size times its column's spread."""

    feature: str
    label: Any
    weight: float
    influence: float


@dataclass(frozen=True, repr=False)
class Report:
    """A page of pictures that works offline. A notebook shows it in place."""

    html: str

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page as one HTML file. If that fails, any old file stays whole."""
        _core.write_file(self.html.encode(), path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


class InspectionMixin:
    """The counterparts of `hingeline inspect` and `hingeline report`."""

    def geometry(self: Any, X: Any, y: Any, positive: Any = None, negative: Any = None) -> Geometry:
        """Where each row lies, seen from the boundary between two labels.

        With two classes, the labels may be left out. For a one-vs-rest model, `positive` alone
        gives that class's boundary against the rest.
        """
        check_is_fitted(self)
        if positive is None and len(self.classes_) > 2:
            raise ValueError("With more than two classes, name the boundary's `positive` label.")
        sides = [label for label in (positive, negative) if label is not None]
        numbers = _input.class_numbers(sides, self.classes_).tolist() if sides else [1]
        if len(self.classes_) == 2:
            numbers.append(1 - numbers[0])
        boundary = dict(zip(("positive", "negative"), [*numbers, None], strict=False))
        parts = _core.geometry(
            self._settings_in_force(), self._as_fit(), boundary, self._labelled(X, y)
        )
        return Geometry(place=np.array(parts.pop("place")), **parts)

    def influences(self: Any, X: Any = None, count: int = 20) -> list[Influence]:
        """The most influential weights, the largest first. Without X, by their size alone."""
        model, rows = self._model(), None
        if X is not None:
            x = self._features(X)
            rows = x, np.zeros(_input.shape(x)[0], np.uint32), len(self.classes_), None
        names = _core.feature_names(_saving.as_saved(self))
        labels = self.classes_.tolist()[-len(model[1]) :]
        return [
            Influence(names[one["feature"]], labels[one["score"]], one["weight"], one["influence"])
            for one in _core.influences(model, rows, count)
        ]

    def report(
        self: Any,
        X: Any,
        y: Any,
        *,
        image_shape: tuple[int, ...] | None = None,
        title: str | None = None,
    ) -> Report:
        """Pictures of the boundary, the margins, the fit's progress, the errors and the weights.

        With `image_shape`, such as `(32, 32, 3)`, each class's weights are drawn as an image.
        """
        check_is_fitted(self)
        shape = image_shape and "x".join(map(str, image_shape))
        saved, rows = _saving.as_saved(self), self._labelled(X, y)
        return Report(_core.report(saved, rows, shape or None, title or type(self).__name__))
