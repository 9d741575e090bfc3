"""The other tools, each behind one interface.

`prepare` does whatever is not timed, such as converting the data and compiling. It returns a
function from a tolerance (None for the tool's default) to coefficients and intercepts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from problems import Problem

Fit = Callable[[float | None], tuple[Any, Any]]
MANY = 1_000_000


@dataclass(frozen=True)
class Peer:
    title: str
    package: str
    prepare: Callable[[Problem, Any, Any, int], Fit]
    #: The forms that it solves, as `form` names them.
    solves: set[str]
    #: Those of them in which it can leave the bias free.
    free_bias: set[str]
    #: Where to start looking for its loosest tolerance that is accurate enough.
    tol: float


def form(problem: Problem, classes: int) -> str:
    """Such as "hinge", "joint softmax" or "l1 ovr squared_hinge"."""
    return f"{'l1 ' * problem.l1}{(problem.scheme + ' ') * (classes > 2)}{problem.loss}"


def _liblinear(
    solvers: dict[str, int], parallel: bool, problem: Problem, X: Any, y: Any, threads: int
) -> Fit:
    from liblinear import liblinear

    classes = int(y.max()) + 1
    rows = liblinear.problem(y, sp.csr_matrix(X, dtype=float), bias=1)
    solver = solvers[form(problem, classes)]
    flags = f"-q -s {solver} -c {problem.C} -B 1" + " -R" * (not problem.penalised_bias)
    flags += f" -m {threads}" * parallel

    def fit(tol: float | None) -> tuple[Any, Any]:
        parameters = liblinear.parameter(flags + (f" -e {tol}" if tol else ""))
        model = liblinear.toPyModel(liblinear.liblinear.train(rows, parameters))
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, classes if classes > 2 else 1))
        labels = model.get_labels()
        W = W[:, np.argsort(labels)] if classes > 2 else W * (1 if labels[0] == 1 else -1)
        return W[:-1].T, W[-1]

    return fit


def _estimator(make: Callable[..., Any], X: Any, y: Any, max_iter: int = MANY) -> Fit:
    def fit(tol: float | None) -> tuple[Any, Any]:
        model = make(**({"tol": tol, "max_iter": max_iter} if tol else {})).fit(X, y)
        return model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_, model.intercept_

    return fit


def _linear_svc(problem: Problem, X: Any, y: Any, _: int) -> Fit:
    from sklearn.svm import LinearSVC

    options = {"loss": problem.loss, "multi_class": problem.scheme.replace("joint", "ovr")}
    make = partial(LinearSVC, "l1" if problem.l1 else "l2", C=problem.C, random_state=0, **options)
    return _estimator(make, X.astype(float), y)


def _svc(package: str, problem: Problem, X: Any, y: Any, _: int) -> Fit:
    SVC = __import__(f"{package}.svm").svm.SVC
    make = partial(SVC, kernel="linear", C=problem.C, cache_size=2000)
    return _estimator(make, X.astype(float), y, max_iter=1000 * MANY)


def _logistic(package: str, solver: str, problem: Problem, X: Any, y: Any, _: int) -> Fit:
    kind = __import__(f"{package}.linear_model").linear_model.LogisticRegression
    return _estimator(partial(kind, C=problem.C, l1_ratio=float(problem.l1), solver=solver), X, y)


def _snapml(problem: Problem, X: Any, y: Any, threads: int) -> Fit:
    import snapml

    options = {"regularizer": 1 / problem.C, "fit_intercept": True, "n_jobs": threads}
    if problem.loss == "hinge":
        return _estimator(partial(snapml.SupportVectorMachine, **options), X, y, 10_000)
    options |= {"penalty": "l1", "dual": False} if problem.l1 else {}
    return _estimator(partial(snapml.LogisticRegression, **options), X, y, 10_000)


def _cyanure(problem: Problem, X: Any, y: Any, threads: int) -> Fit:
    from cyanure.estimators import Classifier

    # Its loss is a mean, and its squared hinge is halved.
    logistic = problem.loss == "softmax"
    make = partial(
        Classifier,
        loss="logistic" if logistic else "sqhinge",
        penalty="l1" if problem.l1 else "l2",
        lambda_1=(1 if logistic else 0.5) / (problem.C * len(y)),
        n_threads=threads,
        verbose=False,
    )
    return _estimator(make, X, y, 10_000)


def _skglm(problem: Problem, X: Any, y: Any, _: int) -> Fit:
    from skglm import SparseLogisticRegression

    X = sp.csc_matrix(X, dtype=float) if sp.issparse(X) else np.asfortranarray(X, float)
    make = partial(SparseLogisticRegression, alpha=1 / (problem.C * len(y)))
    make(max_iter=2).fit(X, y)  # compiles its kernels
    return _estimator(make, X, y, 1000)


def _and_ovr(solvers: dict[str, int]) -> dict[str, int]:
    ovr = {
        name.replace("l1 ", "l1 ovr ") if "l1" in name else f"ovr {name}": solver
        for name, solver in solvers.items()
    }
    return solvers | ovr


_PRIMAL = _and_ovr({"softmax": 0, "squared_hinge": 2, "l1 squared_hinge": 5, "l1 softmax": 6})
_PARALLEL_DUAL = _and_ovr({"squared_hinge": 1, "hinge": 3})
_DUAL = _PARALLEL_DUAL | _and_ovr({"softmax": 7}) | {"crammer_singer hinge": 4}
_SVM = {name for name in _PRIMAL | _DUAL if "softmax" not in name}
_SOFTMAX = {"softmax", "joint softmax"}
_CYANURE = _SOFTMAX | {"l1 softmax", "squared_hinge", "ovr squared_hinge", "l1 squared_hinge"}


def _liblinear_peer(title: str, solvers: dict[str, int], parallel: bool) -> Peer:
    free, tol = ({*solvers}, 1e-3) if solvers is _PRIMAL else (set(), 0.1)
    prepare = partial(_liblinear, solvers, parallel)
    return Peer(title, "liblinear-multicore", prepare, {*solvers}, free, tol)


def _free(title: str, package: str, prepare: Any, solves: set[str], tol: float) -> Peer:
    return Peer(title, package, prepare, solves, solves, tol)


PEERS = {
    "liblinear": _liblinear_peer("LIBLINEAR, dual", _DUAL, False),
    "multicore-dual": _liblinear_peer("multi-core LIBLINEAR, dual", _PARALLEL_DUAL, True),
    "multicore": _liblinear_peer("multi-core LIBLINEAR, primal", _PRIMAL, True),
    "linear-svc": Peer("scikit-learn LinearSVC", "scikit-learn", _linear_svc, _SVM, set(), 0.1),
    "svc": _free("scikit-learn SVC", "scikit-learn", partial(_svc, "sklearn"), {"hinge"}, 1e-3),
    **{
        solver: _free(
            f"scikit-learn {solver}",
            "scikit-learn",
            partial(_logistic, "sklearn", solver),
            _SOFTMAX,
            1e-4,
        )
        for solver in ("lbfgs", "newton-cg", "newton-cholesky")
    },
    "intel-svc": _free(
        "Intel's SVC", "scikit-learn-intelex", partial(_svc, "sklearnex"), {"hinge"}, 1e-3
    ),
    "intel-lbfgs": _free(
        "Intel's lbfgs",
        "scikit-learn-intelex",
        partial(_logistic, "sklearnex", "lbfgs"),
        _SOFTMAX,
        1e-4,
    ),
    "snapml": Peer("Snap ML", "snapml", _snapml, {"hinge", "softmax", "l1 softmax"}, set(), 0.01),
    "cyanure": _free("Cyanure", "cyanure", _cyanure, _CYANURE, 1e-3),
    "skglm": _free("skglm", "skglm", _skglm, {"l1 softmax"}, 1e-6),
}
