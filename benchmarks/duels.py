"""Other work than one exact fit: files, tuning, SGD and prediction, each against its usual tool.

Each entry takes the data folder and whether it is our side.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from sklearn import datasets, linear_model, svm
from sklearn.model_selection import StratifiedKFold

import hingeline
from hingeline import _core
from problems import Problem, load
from session import Row, Session, megabytes, versus
from worker import Entry

#: The command: a binary that the environment names, or else the Python package's.
_BINARY = os.environ.get("HINGELINE")
HINGELINE = [_BINARY] if _BINARY else [sys.executable, "-m", "hingeline"]


@dataclass(frozen=True)
class Duel:
    work: str
    peer: str
    goal: float
    enter: Callable[[Path, bool], Entry]
    #: How to show the figures other than time, if there are any.
    note: str = ""

    def __call__(self, session: Session) -> Row:
        ours = session.ours(self.work, self.enter, session.data, True)
        cap = session.cap_for(ours, self.goal)
        theirs = session.theirs(f"{self.work}: {self.peer}", cap, self.enter, session.data, False)
        notes = [
            self.note.format(megabytes=megabytes(side["memory"]), **side)
            for side in (ours, theirs)
            if self.note and "memory" in side
        ]
        row = versus(ours, self.peer, theirs, self.goal)
        return {"work": self.work, **row, "ours; theirs": "; ".join(notes)}


def nothing(_: Any) -> dict[str, Any]:
    return {}


def scratch(name: str) -> str:
    """A new path in the folder that the run removes at its end, even after a worker is killed."""
    return f"{mkdtemp(dir=os.environ['BENCHMARK_SCRATCH'])}/{name}"


def run(*command: Any) -> str:
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


def train_json(*arguments: Any) -> dict[str, Any]:
    return json.loads(run(*HINGELINE, "train", *arguments, "-o", scratch("model"), "--json"))


def imdb_text(folder: Path) -> Path:
    """imdb as LIBSVM text, written the first time that it is needed."""
    path = folder / "imdb" / "train.svm"
    if not path.exists():
        X, y = load(folder, "imdb")
        datasets.dump_svmlight_file(X, 2 * y - 1, f"{path}.new", zero_based=False)
        Path(f"{path}.new").replace(path)
    return path


def _liblinear(verb: str, ours: bool) -> list[str]:
    return [*HINGELINE, "liblinear", verb] if ours else [f"liblinear-{verb}"]


def file_to_model(folder: Path, ours: bool) -> Entry:
    command = [*_liblinear("train", ours), "-q", imdb_text(folder), scratch("model")]
    return lambda: run(*command), nothing


def file_to_predictions(folder: Path, ours: bool) -> Entry:
    text, model = imdb_text(folder), scratch("model")
    run(*_liblinear("train", True), "-q", text, model)
    return lambda: run(*_liblinear("predict", ours), text, model, scratch("labels")), nothing


def file_to_python(folder: Path, ours: bool) -> Entry:
    text, read = imdb_text(folder), (hingeline if ours else datasets).load_svmlight_file
    return lambda: read(str(text)), nothing


def table_to_model(folder: Path, ours: bool) -> Entry:
    """Both sides run inside the worker, so that its memory is theirs and imports are not timed."""
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    path = folder / "flights" / "flights.csv"
    if ours:
        command = ["hingeline", "train", str(path), "--target", "late", "-o", scratch("model")]
        return lambda: _core.run(command), lambda status: {"converged": status == 0}

    def pipeline() -> Any:
        table = pd.read_csv(path).dropna(subset="late")
        numbers = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
        )
        columns = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        model = make_pipeline(columns, linear_model.LogisticRegression())
        return model.fit(table.drop(columns="late"), table["late"])

    return pipeline, nothing


def cross_validation(folder: Path, ours: bool) -> Entry:
    X, y = load(folder, "isolet")
    kind = (hingeline if ours else linear_model).LogisticRegressionCV
    # scikit-learn's defaults, spelled out so that both sides fit the same fifty problems.
    model = kind(Cs=np.logspace(-4, 4, 10), cv=StratifiedKFold(5), use_legacy_attributes=False)
    return lambda: model.fit(X, y), lambda _: {"accuracy": model.scores_.mean(axis=0).max()}


def sgd(name: str, options: dict[str, Any], folder: Path, ours: bool) -> Entry:
    X, y = load(folder, name)
    kind = (hingeline if ours else linear_model).SGDClassifier
    model = kind(random_state=0, n_jobs=-1, **options)
    problem = Problem(name, "hinge", 1 / (model.alpha * len(y)), "ovr", model.penalty == "l1")

    def judge(_: Any) -> dict[str, Any]:
        objective = problem.objective(X, y, model.coef_, model.intercept_)
        return {"objective": objective, "epochs": int(model.n_iter_)}

    return lambda: model.fit(X, y), judge


def prediction(rows: int, folder: Path, ours: bool) -> Entry:
    X, y = load(folder, "fashion")
    model = (
        (hingeline if ours else linear_model).LogisticRegression(max_iter=3).fit(X[:500], y[:500])
    )
    X = X[:rows]
    return lambda: model.predict(X), nothing


def iris(estimator: str, _: Path, ours: bool) -> Entry:
    X, y = datasets.load_iris(return_X_y=True)
    kind = getattr(
        hingeline if ours else svm if estimator == "LinearSVC" else linear_model, estimator
    )
    return lambda: kind().fit(X, y), nothing
