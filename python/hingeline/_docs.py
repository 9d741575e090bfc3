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
encoder : Encoder or None, default=None
    How raw columns become features. None means `Encoder()` if X is not all numbers.
time_limit : float or None, default=None
    Seconds after which the fit stops with the best model so far.
n_jobs : int or None, default=None
    Threads. None means all cores, or inside a joblib worker its share of them.
random_state : int, RandomState or None, default=None
    The seed. None is a fixed one.
verbose : int, default=0
    Show a progress bar on standard error.""",
    "search": """\
Cs : int or array, default=10
    The values of C, up to `np.inf`, or how many to spread over a range taken from the data.
l1_ratios : array or None, default=None
    The elastic net's mixes, each tried with every C.
cv : int, splitter or iterable of splits, default=5
    A number gives stratified folds, shuffled by `random_state`. No fold is copied.
scoring : str or callable, default="accuracy"
    Any scorer. Accuracy, balanced accuracy, "neg_log_loss" and "roc_auc" are the fast ones. On
    the folds the second of two classes is the positive one, unless it names a `pos_label`.
store_paths : bool or "auto", default="auto"
    Whether to keep `coefs_paths_`; "auto" keeps it up to 64 MB. An encoded X has none.""",
    "searched": """\
C_, l1_ratio_ : float
    The best point. A tie goes to the smaller C.
Cs_, l1_ratios_ : array
scores_ : array of shape (n_folds, n_l1_ratios, n_cs)
coefs_paths_ : array of shape (n_folds, n_l1_ratios, n_cs, len(coef_), n_features + 1)
    Each fit's weights, followed by its bias if it has one.""",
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
    The objective and its parts, the lower bound, the plan that ran and why it stopped. It and the
    three before it are None once `coef_` or `intercept_` has been changed.
history_ : list of dict
    The step, seconds, objective and estimated gap after each outer step.
n_iter_ : int or array
n_features_in_ : int
feature_names_in_ : array of str, if X had column names
encoder_ : Encoder, if X was encoded
    Its `get_feature_names_out()` names the columns of `coef_`.""",
}


def with_shared_docs(cls: Class) -> Class:
    """Fills lines such as `{common}` in a class's docstring."""
    lines = []
    for line in (cls.__doc__ or "").splitlines():
        margin, _, name = line.partition("{")
        part = _PARTS.get(name.removesuffix("}"))
        lines.append(indent(part, margin) if part else line)
    cls.__doc__ = "\n".join(lines)
    return cls
