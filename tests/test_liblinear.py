"""The drop-in commands on LIBLINEAR's odd cases, beside its own library."""

import os
import subprocess

import numpy as np
import pytest
from liblinear import liblinearutil
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import hingeline


def write(path, labels):
    """Rows with these labels in turn, spelt as they are given."""
    rng = np.random.default_rng(0)
    classes = np.arange(60) % len(labels)
    X = (rng.normal(size=(60, 4)) + np.eye(4)[classes]).round(3)
    dump_svmlight_file(X, classes, str(path), zero_based=False)
    rows = (line.split(" ", 1) for line in path.read_text().splitlines())
    path.write_text("".join(f"{labels[int(at)]} {entries}\n" for at, entries in rows))
    return liblinearutil.svm_read_problem(str(path))


def read_model(path):
    header, weights = path.read_text().split("\nw\n")
    return header, np.array(weights.split(), float)


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (["02", "01"], "-s 0"),
        (["1", "02", "01", "3.0"], "-s 2 -B 1"),
        (["5"], "-s 0"),
        (["5"], "-s 2 -B 1 -w5 3"),
        (["5"], "-s 4"),
        (["1", "-1"], "-s 0 -B 1 -w1 0"),
        # At C = 1, LIBLINEAR runs out of iterations, and its weights vary from run to run.
        (["1", "-1"], "-s 3 -c 0.1 -w-1 0"),
        (["1", "2", "3"], "-s 2 -w1 0"),
        (["1", "2", "3"], "-s 6 -B 1 -w2 0"),
        (["1", "2", "3"], "-s 4 -w1 0"),
    ],
)
def test_the_model_and_its_predictions_are_liblinears(labels, flags, command, tmp_path):
    data, theirs, ours, predictions = (tmp_path / name for name in "abcd")
    y, x = write(data, labels)
    model = liblinearutil.train(y, x, f"{flags} -e 1e-9 -q")
    liblinearutil.save_model(str(theirs), model)
    assert "WARNING" not in command("liblinear", "train", *flags.split(), "-e", 1e-9, data, ours)
    assert read_model(ours)[0] == read_model(theirs)[0]
    assert_allclose(read_model(ours)[1], read_model(theirs)[1], atol=1e-3)

    logistic = int(model.is_probability_model())
    expected, _, shares = liblinearutil.predict(y, x, model, f"-q -b {logistic}")
    command("liblinear", "predict", "-b", logistic, data, theirs, predictions)
    found = np.loadtxt(predictions, skiprows=logistic, ndmin=2)
    assert (
        found[:, 0].tolist() == expected == [*map(float, command("predict", theirs, data).split())]
    )
    assert (
        hingeline.load(theirs).predict(hingeline.load_svmlight_file(data)[0]).tolist() == expected
    )
    if logistic:
        assert_allclose(found[:, 1:], shares, atol=1e-5)


@pytest.mark.parametrize("labels", [["1", "2"], ["7"]])
def test_more_folds_than_rows_leave_one_out(labels, command, tmp_path):
    y, x = write(tmp_path / "data", labels)
    accuracy = liblinearutil.train(y, x, "-s 0 -e 1e-9 -v 100000 -q")
    printed = command("liblinear", "train", "-s", 0, "-e", 1e-9, "-v", 100_000, tmp_path / "data")
    assert printed == f"Cross Validation Accuracy = {accuracy:g}%\n"


@pytest.mark.skipif("HINGELINE" not in os.environ, reason="it needs the binary")
def test_links_named_train_and_predict_ignore_features_past_the_models(tmp_path):
    def run(name, *words):
        line = [tmp_path / name, *words]
        return subprocess.run(line, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    for name in ("train", "predict"):
        (tmp_path / name).symlink_to(os.environ["HINGELINE"])
    write(tmp_path / "data", ["1", "2"])
    run("train", "-s", "0", "data")
    rows = (tmp_path / "data").read_text()
    (tmp_path / "wide").write_text(rows.replace("\n", " 5:9 2000000000:1 99999999999:1\n"))
    plain, wide = (run("predict", name, "data.model", f"{name}.out") for name in ("data", "wide"))
    assert plain == wide and plain.startswith("Accuracy = ")
    assert (tmp_path / "wide.out").read_text() == (tmp_path / "data.out").read_text()
