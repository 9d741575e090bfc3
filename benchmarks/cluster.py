"""Hingeline against MLlib, on one local Spark session for each."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from duels import scratch
from problems import Problem, load
from racing import TARGET, optimum
from session import Figures, Row, Session, versus
from worker import Entry


def _entry(folder: Path, problem: Problem, threads: int, ours: bool) -> Entry:
    """The frame is cached, and Spark is warm from a small fit, before the clock starts."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyspark.ml import classification
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession

    import hingeline.spark

    X, y = load(folder, problem.data)
    path, offsets = scratch("rows.parquet"), np.arange(len(y) + 1) * X.shape[1]
    table = pa.table({"x": pa.ListArray.from_arrays(offsets, X.ravel()), "label": y.astype(float)})
    pq.write_table(table, path, row_group_size=2000)
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    builder = SparkSession.builder.master(f"local[{threads}]").config("spark.driver.memory", "6g")
    frame = builder.config("spark.ui.enabled", False).getOrCreate().read.parquet(path)
    frame = (
        frame.select(array_to_vector("x").alias("features"), "label").repartition(threads).cache()
    )
    frame.count()

    name = "LinearSVC" if problem.loss == "hinge" else "LogisticRegression"
    kind = getattr(hingeline.spark if ours else classification, name)
    kind(regParam=1.0, maxIter=2).fit(frame.sample(0.02, seed=0))
    estimator = kind(regParam=1 / (problem.C * len(y)), standardization=False)

    def judge(model: Any) -> Figures:
        if y.max() > 1:
            coef, intercept = model.coefficientMatrix.toArray(), model.interceptVector.toArray()
        else:
            coef, intercept = model.coefficients.toArray(), model.intercept
        figures = {"objective": problem.objective(X, y, coef, intercept)}
        if ours:
            return figures | {"rounds": model.rounds, "converged": model.converged}
        summary = model.summary() if callable(model.summary) else model.summary
        return figures | {"rounds": summary.totalIterations}

    return lambda: estimator.fit(frame), judge


@dataclass(frozen=True)
class SparkDuel:
    """MLlib runs its default 100 iterations. If it is not yet accurate, it needs longer still."""

    problem: Problem
    goal: float

    def __call__(self, session: Session) -> Row:
        work, arguments = f"{self.problem}, on Spark", (session.data, self.problem, session.threads)
        ours = session.ours(work, _entry, *arguments, True)
        cap = session.cap_for(ours, self.goal)
        theirs = session.theirs(f"{work}: MLlib", cap, _entry, *arguments, False)
        best = optimum(session, self.problem)
        notes = [
            f"{side['rounds']} {unit}, error {max(side['objective'] / best - 1, 0):.0e}"
            for side, unit in ((ours, "rounds"), (theirs, "iterations"))
            if "objective" in side
        ]
        if theirs.get("objective", 0) > best * (1 + TARGET):
            theirs = theirs | {"more_than": True}
        row = versus(ours, "MLlib", theirs, self.goal)
        return {"work": work, **row, "ours; theirs": "; ".join(notes)}
