"""The Spark estimators, against local fits and against MLlib. Spark runs on loopback."""

import os
import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("pyspark")

import pyarrow as pa
import pyspark
from pyspark.ml import Pipeline, PipelineModel, classification
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import SparkSession

import hingeline
from hingeline.spark import LinearSVC, LogisticRegression, _blocks
from oracle import Problem, dataset

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java"),
    pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::FutureWarning"),
]


@contextmanager
def session(master):
    environment = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_HOME": os.path.dirname(pyspark.__file__),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    options = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 2,
        "spark.driver.memory": "2g",
        "spark.executor.memory": "512m",
        "spark.executorEnv.PYTHONPATH": os.path.dirname(hingeline.__path__[0]),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        with SparkSession.builder.master(master).config(map=options).getOrCreate() as spark:
            yield spark


@pytest.fixture(scope="class")
def spark():
    # Two cores, and three attempts at each task.
    with session("local[2,3]") as spark:
        yield spark


def frame(spark, X, y, weights=None, partitions=2):
    """A mix of dense and sparse vectors, as VectorAssembler gives."""

    def vector(row):
        (stored,) = row.nonzero()
        if 2 * len(stored) > len(row):
            return Vectors.dense(row)
        return Vectors.sparse(len(row), stored, row[stored])

    weights = np.ones(len(y)) if weights is None else weights
    rows = [(vector(x), float(c), float(s)) for x, c, s in zip(X, y, weights, strict=True)]
    rdd = spark.sparkContext.parallelize(rows, partitions)
    return spark.createDataFrame(rdd, ["features", "label", "weight"])


def assert_optimal(model, problem):
    W, b = model.coefficientMatrix.toArray().T, model.interceptVector.toArray()
    assert model.converged and model.gap <= 1e-4
    assert model.certificate["objective"] == pytest.approx(problem.objective(W, b), rel=1e-9)
    assert model.certificate["lower_bound"] <= problem.fit("dense").objective_ * (1 + 1e-9)


def estimator_for(problem):
    kind = LinearSVC if problem.loss == "hinge" else LogisticRegression
    return kind(
        regParam=1 / (problem.C * problem.sample_weight.sum()),
        elasticNetParam=problem.l1_ratio,
        standardization=problem.standardize,
        fitIntercept=problem.bias == "free",
        weightCol="weight",
    )


def column(frame, name):
    return np.array([row[0] for row in frame.select(name).collect()])


class TestOnLocalCores:
    @pytest.mark.parametrize(
        "problem",
        [
            Problem("hinge", "joint", 2, "big", "scales", standardize=True, row_weights=True),
            Problem("hinge", "joint", 3, "long", l1_ratio=1.0),
            Problem("hinge", "joint", 4, "big", C=0.001),
            Problem("softmax", "joint", 2, "big", l1_ratio=0.4, bias="none"),
            Problem("softmax", "joint", 4, "big", "degenerate", row_weights=True),
        ],
        ids=lambda problem: f"{problem.loss}{problem.classes}",
    )
    def test_the_result_is_the_optimum(self, spark, problem):
        rows = frame(spark, *problem.data, problem.sample_weight)
        assert_optimal(estimator_for(problem).setMaxBlockSizeInMB(0.5).fit(rows), problem)

    def test_empty_partitions_and_partitions_of_one_class(self, spark):
        problem = Problem("hinge", "joint", 2, "big", C=0.01)
        X, y = problem.data
        parts = [frame(spark, X[y == c], y[y == c], partitions=1) for c in (1, 0)]
        rows = parts[0].union(parts[0].filter("label = 7")).union(parts[1])
        assert_optimal(estimator_for(problem).fit(rows), problem)

    def test_a_retried_task_changes_no_bit(self, spark, monkeypatch):
        problem = Problem("softmax", "joint", 3, "big", C=0.01)
        rows, answer = frame(spark, *problem.data), _blocks._answer
        expected = estimator_for(problem).fit(rows)
        retries = spark.sparkContext.accumulator(0)

        def flaky(*arguments):
            task, result = pyspark.TaskContext.get(), answer(*arguments)
            if task.partitionId() == 1 and task.attemptNumber() == 0:
                raise OSError("this task was meant to fail")
            retries.add(task.attemptNumber())
            return result

        monkeypatch.setattr(_blocks, "_answer", flaky)
        assert estimator_for(problem).fit(rows).coefficientMatrix == expected.coefficientMatrix
        assert retries.value > 0

    @pytest.mark.parametrize("kind", [LinearSVC, LogisticRegression])
    def test_the_driver_never_holds_all_of_a_large_set(self, spark, kind, monkeypatch):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(400_000, 10))
        y = X.sum(axis=1) + rng.normal(size=len(X)) > 0
        table = pa.table({"x": pa.FixedSizeListArray.from_arrays(X.ravel(), 10), "label": y * 1.0})
        rows = spark.createDataFrame(table).coalesce(2).withColumn("features", array_to_vector("x"))
        received, ask = [], _blocks.Blocks.ask

        def counted(*arguments):
            received.append(sum(map(len, answers := ask(*arguments))))
            return answers

        monkeypatch.setattr(_blocks.Blocks, "ask", counted)
        model = kind(regParam=1 / len(y), standardization=False).fit(rows)
        options = {"loss": "hinge"} if kind is LinearSVC else {}
        local = getattr(hingeline, kind.__name__)(**options).fit(X, y)
        assert model.certificate["objective"] == pytest.approx(local.objective_, rel=1e-4)
        assert model.certificate["lower_bound"] <= local.objective_
        assert max(received) < X.nbytes / 4 and sum(received) < X.nbytes / 2

    @pytest.mark.parametrize(
        ("classes", "params"),
        [
            (2, {}),
            (2, {"regParam": 0.02, "elasticNetParam": 0.5, "family": "multinomial"}),
            (3, {"regParam": 0.05, "weightCol": "weight", "thresholds": [0.2, 0.5, 0.3]}),
        ],
        ids=str,
    )
    def test_parameters_and_columns_mean_what_they_do_in_mllib(self, spark, classes, params):
        problem = Problem("softmax", "joint", classes, row_weights=True)
        rows = frame(spark, *problem.data, problem.sample_weight).cache()
        theirs = classification.LogisticRegression(tol=1e-12, maxIter=500, **params).fit(rows)
        ours = LogisticRegression(tol=1e-10, **params).fit(rows)
        expected = theirs.coefficientMatrix.toArray()
        assert_allclose(ours.coefficientMatrix.toArray(), expected, atol=1e-4, strict=True)
        mine, expected = ours.transform(rows), theirs.transform(rows)
        assert mine.dtypes == expected.dtypes
        for name in ("rawPrediction", "probability", "prediction"):
            assert_allclose(column(mine, name), column(expected, name), atol=1e-3)

    def test_a_constant_column_stands_in_for_the_intercept_where_mllib_drops_it(self, spark, iris):
        rows = frame(spark, np.c_[iris[0][:, :1], np.ones(150)], iris[1] == 2).cache()
        options = {"regParam": 0.01, "fitIntercept": False}
        theirs = classification.LogisticRegression(**options).fit(rows)
        ours = LogisticRegression(**options).fit(rows)
        assert theirs.coefficients[1] == 0 and ours.coefficients[1] < 0
        mean_objective = ours.certificate["objective"] * options["regParam"]
        assert mean_objective < 0.9 * theirs.summary.objectiveHistory[-1]

    def test_a_tuned_pipeline_saves_loads_and_converts(self, spark, iris, tmp_path):
        X, y = iris
        table = [(*x, "abc"[c]) for x, c in zip(X.tolist(), y, strict=True)]
        rows = spark.createDataFrame(table, [*"wxyz", "name"]).coalesce(1).cache()
        svm = LinearSVC(regParam=100.0)
        stages = [
            VectorAssembler(inputCols=[*"wxyz"], outputCol="features"),
            StringIndexer(inputCol="name", outputCol="label", stringOrderType="alphabetAsc"),
        ]
        Pipeline(stages=[*stages, svm]).save(str(tmp_path / "pipeline"))
        pipeline = Pipeline.load(str(tmp_path / "pipeline"))
        assert pipeline.getStages()[-1].getRegParam() == 100
        grid = [{pipeline.getStages()[-1].regParam: value} for value in (100.0, 0.01)]
        judge = MulticlassClassificationEvaluator(metricName="accuracy")
        search = CrossValidator(estimator=pipeline, estimatorParamMaps=grid, evaluator=judge)
        search.setNumFolds(2).setSeed(0).fit(rows).bestModel.save(str(tmp_path / "model"))

        loaded = PipelineModel.load(str(tmp_path / "model"))
        model, predictions = loaded.stages[-1], column(loaded.transform(rows), "prediction")
        assert model.getRegParam() == 0.01 and model.converged and np.mean(predictions == y) > 0.95
        assert model.predict(Vectors.dense(X[70])) == predictions[70]
        model.toLocal().save(tmp_path / "local")
        assert_array_equal(hingeline.load(tmp_path / "local").predict(X), predictions)

    def test_a_fit_cut_short_warns(self, spark):
        rows = frame(spark, *dataset("big", 2))
        with pytest.warns(RuntimeWarning, match="stopped short"):
            assert not LinearSVC(regParam=1e-4, maxIter=1).fit(rows).converged

    @pytest.mark.parametrize(
        ("X", "y", "message"),
        [
            ([[1], [2]], [0, -1], "one is -1"),
            ([[1], [2]], [1, 1], "two classes"),
            ([[1], [np.nan]], [0, 1], "partition 1: row 0, column 0 is NaN"),
            ([[1], [2, 3]], [0, 1], "differ in size"),
        ],
    )
    def test_bad_input_is_a_plain_error(self, spark, X, y, message):
        with pytest.raises(ValueError, match=message):
            LogisticRegression().fit(frame(spark, [np.array(x, float) for x in X], y))

    def test_a_tree_of_merges_keeps_the_order(self, spark):
        letters = spark.sparkContext.parallelize(enumerate("abcdefghijklmnopqr"), 18)
        tree = _blocks.reduce_in_order(letters, lambda parts: f"({''.join(parts)})", depth=2)
        assert tree == ["(abcdefghijklmnop)", "(qr)"]


def test_on_separate_executor_processes():
    problem = Problem("hinge", "joint", 2, "big", C=0.01)
    with session("local-cluster[2,1,1024]") as spark:
        rows = frame(spark, *problem.data)
        model = estimator_for(problem).fit(rows)
        assert_optimal(model, problem)
        expected = model.toLocal().predict(problem.data[0])
        assert_array_equal(column(model.transform(rows), "prediction"), expected)
