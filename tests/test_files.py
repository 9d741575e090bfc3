"""The model file and LIBSVM text, shared with the command line."""

import gzip
import io
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.datasets
from numpy.testing import assert_allclose, assert_array_equal

import hingeline
from conftest import ROOT
from hingeline import LinearSVC, LinearSVCCV, LogisticRegression, SGDClassifier


@pytest.mark.parametrize("labels", [["cat", "dog"], [-3, 0, 4], [False, True], [1.0, 2.0, 3.0]])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(l1_ratio=0.5, multi_class="ovr", intercept_scaling=3),
        LinearSVC(multi_class="crammer_singer", probability=True, class_weight="balanced"),
        LinearSVCCV(Cs=[0.1, 1.0], loss="hinge"),
        SGDClassifier("log_loss", max_iter=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_save_and_load_change_nothing(estimator, labels, iris, tmp_path):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    estimator.fit(X, np.take(labels, iris[1], mode="clip")).save(tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    assert type(loaded) is type(estimator) and loaded.get_params() == estimator.get_params()
    assert [(label, type(label)) for label in loaded.classes_.tolist()] == [
        (label, type(label)) for label in labels
    ]
    for name in ("coef_", "intercept_", "feature_names_in_", "support_", "dual_coef_"):
        assert_array_equal(getattr(loaded, name, None), getattr(estimator, name, None))
    assert (loaded.certificate_, loaded.history_) == (estimator.certificate_, estimator.history_)
    if hasattr(estimator, "predict_proba"):
        assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))


def test_the_command_line_and_python_share_models(command, iris, tmp_path):
    X, y = iris
    data, model = tmp_path / "iris.svm", tmp_path / "model"
    sklearn.datasets.dump_svmlight_file(X, y, str(data), zero_based=False)
    ours = LinearSVC(loss="hinge", multi_class="weston_watkins", C=3.0).fit(X, y)
    ours.save(model)
    assert command("predict", model, data).split() == [str(label) for label in ours.predict(X)]

    trained = json.loads(command("train", data, "-o", model, "--loss", "hinge", "-C", 3, "--json"))
    assert trained["objective"] == pytest.approx(ours.objective_, rel=1e-4)
    loaded = hingeline.load(model)
    assert repr(loaded) == repr(ours.set_params(l1_ratio=0.0))
    assert_allclose(loaded.coef_, ours.coef_, atol=1e-3)


def test_a_liblinear_model_loads(command, iris, tmp_path):
    data, model, labels = (tmp_path / name for name in ("iris.svm", "model", "labels"))
    X, y = iris[0][::-1], iris[1][::-1]
    sklearn.datasets.dump_svmlight_file(X, y, str(data), zero_based=False)
    command("liblinear", "train", "-B", 1, data, model)
    command("liblinear", "predict", data, model, labels)
    loaded = hingeline.load(model)
    assert_array_equal(loaded.predict(X), np.loadtxt(labels))
    assert loaded.objective_ is None


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_tables_model_predicts_from_a_data_frame(command, library, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200).round(3)),
            "colour": rng.choice(["red", "green", None], 200),
            "floor": rng.choice([1, 2, 3, None], 200),
            "new": rng.random(200) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 200), "D"),
            "sold": rng.choice(["yes", "no"], 200),
        }
    )
    data, path = tmp_path / "table.csv", tmp_path / "model"
    table.to_csv(data, index=False)
    command("train", data, "--target", "sold", "--categorical", "floor", "-o", path)
    printed = io.StringIO(command("predict", path, data, "--probabilities"))
    expected = pd.read_csv(printed)["probability_yes"]

    model = pickle.loads(pickle.dumps(hingeline.load(path)))
    if library == "pandas":
        frame = pd.read_csv(data, parse_dates=["day"]).iloc[:, ::-1]
    else:
        frame = pytest.importorskip("polars").read_csv(data, try_parse_dates=True)
    assert_allclose(model.predict_proba(frame)[:, 1], expected, atol=1e-5)
    with pytest.raises(ValueError, match="colour"):
        model.predict(table.drop(columns="colour"))
    with pytest.warns(UserWarning, match="colour"):
        model.predict(table.assign(colour="mauve"))


def test_bad_model_files_raise_the_usual_exceptions(iris, tmp_path):
    path = tmp_path / "model"
    with pytest.raises(FileNotFoundError, match="model"):
        hingeline.load(path)
    LinearSVC().fit(*iris).save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="model"):
        hingeline.load(path)


TEXT = b"# a note\n1 qid:7 1:2 3:0.1 # a:b\r\n\n-1 qid:8\n2.5 qid:8 2:-1e-3 5:4\n"


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_based": True}, {"n_features": 9}, {"dtype": np.float32}, {"query_id": True}],
    ids=str,
)
def test_libsvm_text_reads_as_in_scikit_learn(options, tmp_path):
    path = tmp_path / "data.gz"
    path.write_bytes(gzip.compress(TEXT))
    expected = sklearn.datasets.load_svmlight_file(io.BytesIO(TEXT), **options)
    for source in (path, str(path), io.BytesIO(TEXT)):
        X, *rest = hingeline.load_svmlight_file(source, **options)
        assert_array_equal(X.toarray(), expected[0].toarray(), strict=True)
        assert_array_equal(rest, expected[1:])


def test_bad_libsvm_text_names_the_file_and_line(tmp_path):
    (tmp_path / "bad").write_text("1 1:2\n1 1:2 3\n")
    with pytest.raises(ValueError, match="bad, line 2"):
        hingeline.load_svmlight_file(tmp_path / "bad")
    with pytest.raises(ValueError, match="has 5 features"):
        hingeline.load_svmlight_file(io.BytesIO(TEXT), n_features=2)
    with pytest.raises(ValueError, match="not supported"):
        hingeline.load_svmlight_file(io.BytesIO(TEXT), multilabel=True)


@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_any_number_and_any_sparse_interface_read_as_in_scikit_learn(interface):
    text = b"1 1:nan 2:inf 4:-Infinity\nnan 1:1e300 +3:NaN\n"
    with sklearn.config_context(sparse_interface=interface):
        (X, y), expected = (
            m.load_svmlight_file(io.BytesIO(text)) for m in (hingeline, sklearn.datasets)
        )
    assert type(X) is type(expected[0])
    assert_array_equal(X.toarray(), expected[0].toarray())
    assert_array_equal(y, expected[1])


@pytest.mark.parametrize(
    "text",
    [
        "3 3 2\n1 1:2 3:1\n0 2:.5\n1 1:1\n",
        "3 3\r\n1 1:2 3:1\r\n0 2:.5\r\n1 1:1",
        "1 1: 2 3:  1\n0 2: .50\n1 1:\t1\n",
    ],
)
def test_libsvm_text_may_open_with_counts_or_pad_its_values(text, command, tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_bytes(text.encode())
    X, y = hingeline.load_svmlight_file(data)
    assert (X.toarray().tolist(), y.tolist()) == ([[2, 0, 1], [0, 0.5, 0], [1, 0, 0]], [1, 0, 1])
    command("train", data, "-C", 100, "-o", model)
    assert command("predict", model, data).split() == ["1", "0", "1"]


@pytest.mark.parametrize("text", ["1 2 3\n1 1:2\n0 2:1\n", "1 1: 2: 3\n", "1 1:\n2\n"])
def test_a_damaged_line_is_not_taken_for_counts_or_padding(text):
    with pytest.raises(ValueError, match="line 1"):
        hingeline.load_svmlight_file(io.BytesIO(text.encode()))


@pytest.mark.parametrize("kind", [sp.coo_array, sp.coo_matrix, sp.csc_array, sp.csr_array])
def test_scipys_sparse_files_are_read(kind, command, iris, tmp_path):
    X, y = iris
    data, labels, model = tmp_path / "x.npz", tmp_path / "y.npy", tmp_path / "model"
    sp.save_npz(data, kind(X * (X > 1)))
    np.save(labels, y)
    command("train", data, "--labels", labels, "-o", model)
    expected = LogisticRegression().fit(X * (X > 1), y).objective_
    assert hingeline.load(model).objective_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("old_size", [3, 100_000])
def test_an_output_that_is_a_mounted_file_is_written(old_size, tmp_path):
    real, mounted = tmp_path / "real", tmp_path / "mounted"
    real.write_bytes(b"x" * old_size)
    mounted.touch()
    # The mount is in a namespace of its own, and ends with the command.
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", real, mounted]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("files cannot be mounted here")
    train = [*inside, sys.executable, "-m", "hingeline", "train", "-o", mounted]
    assert subprocess.run([*train, tmp_path / "absent"]).returncode == 2
    assert real.read_bytes() == b"x" * old_size
    subprocess.run([*train, ROOT / "examples" / "wine.libsvm"], check=True)
    assert hingeline.load(real).converged_
    assert sorted(tmp_path.iterdir()) == [mounted, real]


@pytest.mark.parametrize("flags", ["--class-weight balanced", "--class-weight 1=5 --loss hinge"])
def test_probabilities_are_calibrated_whatever_the_class_weights(flags, command, tmp_path):
    X, y = sklearn.datasets.make_classification(600, weights=[0.76], flip_y=0.2, random_state=0)
    data, model = tmp_path / "data", tmp_path / "model"
    sklearn.datasets.dump_svmlight_file(X, y, str(data))
    command("train", data, "--probabilities", *flags.split(), "-o", model)
    assert hingeline.load(model).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
