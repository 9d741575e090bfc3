"""The parts of docstrings that several estimators share."""

from textwrap import indent
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_PARTS = {
    "exact": """\
tol : float, default=1e-4
    The relative duality gap to reach.
intercept_scaling : float or None, default=None
    None leaves the bias free. A number makes it the penalised weight of a constant feature
    with that value, as in LIBLINEAR.
max_iter : int or None, default=None
    A cap on outer steps.
dual : bool or "auto"
    Accepted for compatibility. The solver is chosen for the data, and the optimum is the same.""",
    "common": """\
fit_intercept : bool, default=True
    Whether there is a bias.
class_weight : dict, "balanced" or None, default=None
    Factors on the rows of each class.
standardize : bool, default=False
    Fit as if each column were divided by its standard deviation. `coef_` is for the columns as
    they are, and sparse data stay sparse.
time_limit : float or None, default=None
    Seconds after which the fit stops with the best model so far.
n_jobs : int or None, default=None
    Threads. None means all cores, or inside a joblib worker its share of them.
random_state : int, RandomState or None, default=None
    The seed. None is a fixed one.
verbose : int, default=0
    Show a progress bar on standard error.""",
    "attributes": """\
coef_ : array of shape (1, n_features) for two classes, otherwise (n_classes, n_features)
intercept_ : array of shape (1,) or (n_classes,)
classes_ : array of shape (n_classes,)
objective_ : float
    The objective at these coefficients.
duality_gap_ : float or None
    No model has an objective below `objective_ * (1 - duality_gap_)`. None with no penalty.
converged_ : bool
    Whether the optimum was reached, within the tolerance.
certificate_ : dict
    The objective and its parts, the lower bound, the solver and why it stopped.
history_ : list of dict
    The step, seconds, objective and estimated gap after each outer step.
n_iter_ : int or array
n_features_in_ : int
feature_names_in_ : array of str, if X had column names""",
}


def with_shared_docs(cls: Class) -> Class:
    """Fills `{exact}`, `{common}` and `{attributes}` in a class's docstring."""
    lines = []
    for line in (cls.__doc__ or "").splitlines():
        margin, _, name = line.partition("{")
        part = _PARTS.get(name.removesuffix("}"))
        lines.append(indent(part, margin) if part else line)
    cls.__doc__ = "\n".join(lines)
    return cls
