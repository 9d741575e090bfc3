"""The objective written twice more, in NumPy and in cvxpy, with no use of the package's own."""

import warnings
from dataclasses import dataclass, field
from functools import cache

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from hingeline import LinearSVC, LogisticRegression

SHAPES = {
    "tall": (90, 7),
    "wide": (24, 50),
    "long": (700, 16),
    "text": (240, 900),
    "classes": (200, 50),
    "wide-text": (400, 4000),
    "very-long": (7000, 4),
    "big": (6000, 60),
    "big-text": (3000, 20000),
}


@cache
def dataset(shape, classes, flavour="noisy", seed=0):
    """Correlated features, half of them zero, whose labels follow a noisy linear rule."""
    rng = np.random.default_rng(seed)
    n, d = SHAPES[shape]
    if shape.endswith("text"):
        columns = (d * rng.random(n * 20) ** 3).astype(int)
        X = sp.csr_array((rng.random(n * 20), (np.arange(n * 20) // 20, columns)), shape=(n, d))
    else:
        X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 0.5) * (rng.random((n, d)) < 0.5)
    scores = X @ rng.normal(size=(d, classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    y = np.argmax(scores + (flavour != "separable") * rng.gumbel(size=scores.shape) / 2, axis=1)
    if flavour == "scales":
        X = X * 10.0 ** np.linspace(-3, 3, d)
        X[:, d // 2] += 1000
    if flavour == "long-rows":
        X = sp.csr_array(X.multiply(np.ceil(rng.pareto(0.8, size=(n, 1))).clip(max=3000)))
    if flavour == "repeats":
        X, y = X[np.arange(n) % (n // 3)], y[np.arange(n) % (n // 2)]
    if flavour == "degenerate":
        X = np.round(X * 1024) / 1024  # so that the difference of two columns is exact
        X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 0], 3.0, 0.0, X[:, 0] - X[:, 5]
        X[-4:] = X[:4]
    # Every storage then holds the very same numbers.
    return X.astype(np.float32).astype(np.float64), y


def dense(X):
    return X.toarray() if sp.issparse(X) else X


STORAGES = {
    "dense": dense,
    "dense32": lambda X: dense(X).astype(np.float32),
    "sparse": sp.csr_array,
    "sparse32": lambda X: sp.csr_array(X).astype(np.float32),
}


@dataclass(frozen=True)
class Problem:
    loss: str
    scheme: str
    classes: int
    shape: str = "tall"
    flavour: str = "noisy"
    C: float = 1.0
    l1_ratio: float = 0.0
    bias: str | float = "free"
    margin: float = 1.0
    row_weights: bool = False
    class_weights: str | None = None
    standardize: bool = False
    tol: float = field(default=1e-4, compare=False)

    @property
    def data(self):
        return dataset(self.shape, self.classes, self.flavour)

    @property
    def sample_weight(self):
        rows = len(self.data[1])
        if not self.row_weights:
            return np.ones(rows)
        return np.random.default_rng(1).choice([0, 0.1, 1, 2.5, 20], size=rows)

    @property
    def class_factors(self):
        if self.class_weights == "balanced":
            totals = np.bincount(self.data[1], self.sample_weight)
            return totals.mean() / totals
        return np.resize([3, 0.5, 1, 2] if self.class_weights else 1.0, self.classes)

    @property
    def spreads(self):
        """What each weight is multiplied by in the penalty."""
        X = self.data[0]
        if not self.standardize:
            return np.ones(X.shape[1])
        return np.sqrt(np.diag(np.cov(dense(X).T, aweights=self.sample_weight)))

    @property
    def scores(self):
        return 1 if self.classes == 2 and self.scheme != "crammer_singer" else self.classes

    def fit(self, storage, method="auto"):
        given = dict(enumerate(self.class_factors))
        options = {
            "C": self.C,
            "l1_ratio": self.l1_ratio,
            "fit_intercept": self.bias != "none",
            "intercept_scaling": None if isinstance(self.bias, str) else self.bias,
            "class_weight": given if self.class_weights == "given" else self.class_weights,
            "standardize": self.standardize,
            "tol": self.tol,
            "time_limit": 120,
            "method": method,
        }
        if self.loss == "softmax":
            scheme = self.scheme.replace("joint", "multinomial")
            model = LogisticRegression(multi_class=scheme, **options)
        else:
            scheme = self.scheme.replace("joint", "weston_watkins")
            model = LinearSVC(loss=self.loss, multi_class=scheme, margin=self.margin, **options)
        X, y = self.data
        return model.fit(STORAGES[storage](X), y, self.sample_weight if self.row_weights else None)

    def coefficients(self, model):
        """W with a column for each score, and b."""
        W, b = model.coef_.T, model.intercept_
        return (W, b) if len(b) == self.scores else (W * [-0.5, 0.5], b * [-0.5, 0.5])

    def _terms(self):
        """Which entries of the scores are a row's own class, and the weight of each entry."""
        y = self.data[1]
        own = (y[:, None] == np.arange(self.classes)[-self.scores :]).astype(float)
        factors = self.class_factors[y][:, None]
        if self.scheme == "ovr" and self.classes > 2:
            factors = np.where(own, factors, 1.0)
        return own, self.sample_weight[:, None] * factors

    @property
    def _separate(self):
        return self.scheme == "ovr" or self.scores == 1

    def violations(self, W, b):
        """Δ − y·f, or Δ + f_j − f_y with a zero at the row's own class."""
        f, (own, _) = self.data[0] @ W + b, self._terms()
        if self._separate:
            return self.margin - (2 * own - 1) * f
        return (1 - own) * (self.margin + f - (own * f).sum(axis=1, keepdims=True))

    def objective(self, W, b):
        f, (own, weights) = self.data[0] @ W + b, self._terms()
        if self.loss == "softmax" and self._separate:
            losses = np.logaddexp(0, (1 - 2 * own) * f)
        elif self.loss == "softmax":
            losses = own * (logsumexp(f, axis=1, keepdims=True) - f)
        else:
            losses = np.maximum(self.violations(W, b), 0) ** (1 if self.loss == "hinge" else 2)
        if self.scheme == "crammer_singer":
            losses = losses.max(axis=1, keepdims=True)
        penalised = (W * self.spreads[:, None]).ravel()
        if not isinstance(self.bias, str):
            penalised = np.r_[penalised, b / self.bias]
        penalty = (1 - self.l1_ratio) / 2 * penalised @ penalised
        penalty += self.l1_ratio * np.abs(penalised).sum()
        if np.isinf(self.C):
            return (weights * losses).sum() if self.loss == "softmax" else penalty
        return self.C * (weights * losses).sum() + penalty

    @cache  # noqa: B019
    def reference(self):
        """The objective at Clarabel's solution: never below the optimum, and within about 1e-7."""
        (X, _), (own, weights) = self.data, self._terms()
        # Unknowns on the scale of the scores keep Clarabel accurate on columns of mixed scales.
        size = np.maximum(np.abs(dense(X)).max(axis=0), 1.0)[:, None]
        W = cp.multiply(1 / size, cp.Variable((X.shape[1], self.scores)))
        b = cp.Variable((1, self.scores))
        f = sp.csr_array(X) @ W + np.ones((X.shape[0], 1)) @ b
        own_score = cp.sum(cp.multiply(own, f), axis=1, keepdims=True)
        if self._separate:
            shortfall, wrong = -cp.multiply(2 * own - 1, f), 1.0
        else:
            shortfall, wrong = f - own_score @ np.ones((1, self.scores)), 1 - own
        violations = shortfall + self.margin * wrong
        if self.loss == "softmax" and self._separate:
            losses = cp.logistic(shortfall)
        elif self.loss == "softmax":
            losses = cp.log_sum_exp(f, axis=1, keepdims=True) - own_score
        elif self.scheme == "crammer_singer":
            losses = cp.max(violations, axis=1, keepdims=True)
        else:
            losses = cp.pos(violations) if self.loss == "hinge" else cp.square(cp.pos(violations))
        loss = cp.sum(cp.multiply(np.broadcast_to(weights, losses.shape), losses))

        penalised = cp.multiply(self.spreads[:, None], W)
        if not isinstance(self.bias, str):
            penalised = cp.vstack([penalised, b / self.bias])
        penalty = (1 - self.l1_ratio) / 2 * cp.sum_squares(penalised) if self.l1_ratio < 1 else 0
        penalty += self.l1_ratio * cp.sum(cp.abs(penalised)) if self.l1_ratio else 0
        constraints = [b == 0] if self.bias == "none" else []
        if np.isfinite(self.C):
            goal = self.C * loss + penalty
        elif self.loss == "softmax":
            goal = loss
        else:
            goal, constraints = penalty, [*constraints, violations <= 0]
        with warnings.catch_warnings(action="ignore"):
            accuracy = {"tol_gap_rel": 1e-10, "tol_gap_abs": 1e-12, "tol_feas": 1e-10}
            cp.Problem(cp.Minimize(goal), constraints).solve(cp.CLARABEL, **accuracy)
        return self.objective(W.value, b.value[0] * (self.bias != "none"))
