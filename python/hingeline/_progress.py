"""The progress bar that `verbose` shows."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hingeline._types import OnStep, Step

_WIDTH = 24


@contextmanager
def progress_bar(verbose: int, tol: float) -> Iterator[OnStep]:
    """Yields the function that draws a step. The bar fills as the gap's digits approach `tol`."""
    if not verbose:
        yield None
        return

    def draw(step: Step) -> None:
        share = math.log(max(step["gap"], 1e-16)) / math.log(min(max(tol, 1e-16), 0.5))
        bar = "#" * round(_WIDTH * min(max(share, 0.0), 1.0))
        figures = "step {step}  objective {objective:.7g}  gap {gap:.1e}  {seconds:.1f} s"
        print(f"\r[{bar:<{_WIDTH}}] {figures.format(**step)} ", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(file=sys.stderr)
