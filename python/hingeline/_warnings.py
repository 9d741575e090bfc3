"""Warnings that point at the user's own line."""

import inspect
import itertools
import warnings

_LIBRARIES = ("hingeline", "sklearn", "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame = inspect.currentframe()
    for level in itertools.count(1):
        if frame is None or frame.f_globals.get("__name__", "").split(".")[0] not in _LIBRARIES:
            return warnings.warn(message, category, stacklevel=level)
        frame = frame.f_back
