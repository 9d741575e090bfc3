"""Data sets and problems, and the objective by which every contestant is judged."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

import hingeline


@dataclass(frozen=True)
class Generated:
    """A seeded data set whose labels follow a linear rule."""

    rows: int
    features: int
    classes: int = 2
    #: Entries in each row, on columns of very unequal frequency. None means dense and correlated.
    nonzeros: int | None = None
    noise: float = 0.5
    #: The share of the rows in the second of two classes.
    positives: float | None = None
    #: The rank of dense features, if it is not full.
    rank: int | None = None
    dtype: str = "float32"

    def __str__(self) -> str:
        notes = {
            f"{self.rows:,} × {self.features:,}": True,
            f"{self.nonzeros} a row": self.nonzeros,
            f"{self.classes:,} classes": self.classes > 2,
            "separable": not self.noise,
            f"{self.positives} positive": self.positives,
            f"rank {self.rank}": self.rank,
            self.dtype: self.dtype != "float32",
        }
        return ", ".join(note for note, applies in notes.items() if applies)

    def load(self) -> tuple[Any, Any]:
        rng, n, d = np.random.default_rng(0), self.rows, self.features
        if self.nonzeros:
            columns = (d ** rng.random(n * self.nonzeros) - 1).astype(np.int32)
            values = rng.random(len(columns), np.float32) * (3 / self.nonzeros) ** 0.5
            X = sp.csr_matrix((values, columns, np.arange(n + 1) * self.nonzeros), shape=(n, d))
            X.sum_duplicates()
        else:
            rank = self.rank or min(n, d)
            mixing = rng.standard_normal((rank, d), np.float32)
            mixing /= np.sqrt(np.arange(1, rank + 1, dtype=np.float32) * 5)[:, None]
            X = rng.standard_normal((n, rank), np.float32) @ mixing + np.float32(0.5)
        scores = X @ rng.standard_normal((d, self.classes), np.float32)
        scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
        scores += self.noise * rng.standard_normal(scores.shape, np.float32)
        y = scores.argmax(axis=1)
        if self.positives:
            y = scores[:, 1] > np.quantile(scores[:, 1], 1 - self.positives)
        return X.astype(self.dtype, copy=False), np.unique(y, return_inverse=True)[1]


def features_file(folder: Path, name: str) -> Path:
    sparse = folder / name / "train-x.npz"
    return sparse if sparse.exists() else sparse.with_suffix(".npy")


def load(folder: Path, data: str | Generated) -> tuple[Any, Any]:
    """A set's training features, and its labels as 0, 1, 2…"""
    if isinstance(data, Generated):
        return data.load()
    path = features_file(folder, data)
    X = sp.csr_matrix(sp.load_npz(path)) if path.suffix == ".npz" else np.load(path)
    return X, np.unique(np.load(path.with_name("train-y.npy")), return_inverse=True)[1]


@dataclass(frozen=True)
class Problem:
    """`C Σ loss + ½‖W‖²`, or with ‖W‖₁."""

    data: str | Generated
    loss: str
    C: float = 1.0
    #: "joint", "ovr" or "crammer_singer". With two classes the first two are the same.
    scheme: str = "joint"
    l1: bool = False
    #: Most peers can only fit the bias as the penalised weight of a constant feature.
    penalised_bias: bool = False
    #: Every contestant gets one thread, whatever the run's own count.
    one_thread: bool = False

    def __str__(self) -> str:
        scheme = {"joint": "", "ovr": "one-vs-rest ", "crammer_singer": "Crammer-Singer "}
        loss = f"{'L1 ' * self.l1}{scheme[self.scheme]}{self.loss.replace('_', ' ')}"
        notes = ", penalised bias" * self.penalised_bias + ", one thread" * self.one_thread
        return f"{self.data}, {loss}, C = {self.C:g}{notes}"

    def with_penalised_bias(self, penalised: bool) -> "Problem":
        return replace(self, penalised_bias=penalised)

    def estimator(self, **options: Any) -> Any:
        scaling = 1.0 if self.penalised_bias else None
        options |= {"C": self.C, "l1_ratio": float(self.l1), "intercept_scaling": scaling}
        options["n_jobs"] = 1 if self.one_thread else None
        if self.loss == "softmax":
            scheme = self.scheme.replace("joint", "multinomial")
            return hingeline.LogisticRegression(multi_class=scheme, **options)
        scheme = self.scheme.replace("joint", "weston_watkins")
        return hingeline.LinearSVC(loss=self.loss, multi_class=scheme, **options)

    def objective(self, X: Any, y: Any, coef: Any, intercept: Any) -> float:
        """In float64, from coefficients laid out as scikit-learn's."""
        W, b = np.atleast_2d(coef).astype(float).T, np.ravel(intercept).astype(float)
        W = np.ascontiguousarray(W)
        blocks = (slice(start, start + 8192) for start in range(0, len(y), 8192))
        loss = sum(self._loss(X[rows] @ W + b, y[rows]) for rows in blocks)
        penalised = np.r_[W.ravel(), b] if self.penalised_bias else W.ravel()
        penalty = np.abs(penalised).sum() if self.l1 else penalised @ penalised / 2
        return float(self.C * loss + penalty)

    def _loss(self, scores: Any, y: Any) -> float:
        k = scores.shape[1]
        own = y[:, None] == (np.arange(k) if k > 1 else 1)
        if k == 1 or self.scheme == "ovr":
            shortfall = np.where(own, -scores, scores)
            if self.loss == "softmax":
                return np.logaddexp(0, shortfall).sum()
            hinges = np.maximum(1 + shortfall, 0)
        else:
            shortfall = scores - scores[own][:, None]
            if self.loss == "softmax":
                return logsumexp(shortfall, axis=1).sum()
            hinges = np.maximum(1 + shortfall, 0) * ~own
        if self.scheme == "crammer_singer":
            return hinges.max(axis=1).sum()
        return (hinges if self.loss == "hinge" else hinges**2).sum()
