"""Exports in ONNX Runtime, and the drop-in commands beside LIBLINEAR's own."""

import io
import json
import os
import re
import shutil
import subprocess
import unicodedata

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from conftest import ROOT

EXAMPLES = ROOT / "examples"
needs_liblinear = pytest.mark.skipif(
    not shutil.which("liblinear-train"), reason="LIBLINEAR's tools are not installed"
)


def run(*words, **options):
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(params=[(1, -1), (-1, 1), (3, 7), (5, -2, 9)], ids=str)
def problem(request, tmp_path):
    """A LIBSVM file whose labels first appear in the order given. Its last row ties at zero."""
    rng = np.random.default_rng(0)
    k = len(request.param)
    classes = np.arange(90) % k
    x = (rng.normal(size=(90, 4)) + np.eye(4)[classes]).round(3)
    x[-1] = 0
    labels = np.array(request.param)[classes]
    dump_svmlight_file(x, labels, str(tmp_path / "data"), zero_based=False)
    return tmp_path / "data"


def read_model(path):
    header, weights = path.read_text().split("\nw\n")
    return header, np.loadtxt(io.StringIO(weights))


@needs_liblinear
@pytest.mark.parametrize("solver", "01234567")
def test_the_drop_in_matches_liblinear(command, problem, tmp_path, solver):
    theirs, ours, expected, found = (tmp_path / name for name in "abcd")
    first = problem.read_text().split()[0]
    for extra in [[], ["-B", "2", "-c", "0.5", f"-w{first}", "3"]]:
        flags = ["-s", solver, "-e", "1e-9", *extra]
        run("liblinear-train", *flags, problem, theirs)
        command("liblinear", "train", *flags, problem, ours)
        assert read_model(ours)[0] == read_model(theirs)[0]
        np.testing.assert_allclose(read_model(ours)[1], read_model(theirs)[1], atol=0.02)

        for model in [theirs, ours]:
            words = ["-b", "1" if solver in "067" else "0", problem, model]
            accuracy = run("liblinear-predict", *words, expected)
            assert command("liblinear", "predict", *words, found) == accuracy
            assert found.read_text() == expected.read_text()


@needs_liblinear
@pytest.mark.parametrize(
    "flags", ["", "--loss hinge --no-bias", "--multiclass crammer-singer", "--penalised-bias 3"]
)
def test_liblinear_predicts_as_we_do_from_an_export(command, problem, tmp_path, flags):
    model, exported, predictions = (tmp_path / name for name in "abc")
    command("train", problem, *flags.split(), "-o", model)
    command("export", model, "--format", "liblinear", "-o", exported)
    run("liblinear-predict", problem, exported, predictions)
    assert command("predict", model, problem) == predictions.read_text()
    assert command("predict", exported, problem) == predictions.read_text()


@pytest.mark.skipif("HINGELINE" not in os.environ, reason="it needs the binary")
def test_linked_under_liblinears_name_it_is_that_command(tmp_path):
    train = tmp_path / "liblinear-train"
    train.symlink_to(os.environ["HINGELINE"])
    data = EXAMPLES / "wine.libsvm"
    validated = run(train, "-v", "3", data, cwd=tmp_path)
    assert re.fullmatch(r"Cross Validation Accuracy = 9\d\.\d+%\n", validated)
    searched = run(train, "-C", "-s", "0", "-c", "64", data, cwd=tmp_path)
    assert re.search(r"\nBest C = \d+  CV accuracy = 9\d\.\d+%\n$", searched)
    assert os.listdir(tmp_path) == ["liblinear-train"]

    assert run(train, "-q", "-s", "2", "-B", "1", "-R", data, cwd=tmp_path) == ""
    assert (tmp_path / "wine.libsvm.model").read_text().startswith("solver_type L2R_L2LOSS_SVC\n")
    refused = subprocess.run([train, "-s", "11", data], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "regression" in refused.stderr


def assert_runtime_agrees(command, model, data, feed):
    exported = model.with_suffix(".onnx")
    command("export", model, "--format", "onnx", "-o", exported)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    labels, numbers = session.run(None, feed)
    flag = "--" + session.get_outputs()[1].name
    ours = pd.read_csv(io.StringIO(command("predict", model, data, flag)))
    assert labels.tolist() == ours.pop("prediction").tolist()
    np.testing.assert_allclose(numbers, ours, atol=1e-9)


@pytest.mark.parametrize("labels", [[False, True], [1.2, 1.7], [-3, 0, 4], ["cat", "dog", "eel"]])
@pytest.mark.parametrize(
    "flags", ["", "--loss hinge", "--multiclass ovr", "--multiclass crammer-singer --probabilities"]
)
def test_onnx_runtime_predicts_as_we_do(command, tmp_path, labels, flags):
    classes = np.arange(60) % len(labels)
    x = np.random.default_rng(0).normal(size=(60, 4)) + np.eye(4)[classes]
    data, model = tmp_path / "x.npy", tmp_path / "model"
    np.save(tmp_path / "y.npy", np.array(labels)[classes])
    np.save(data, x)
    command("train", data, "--labels", tmp_path / "y.npy", *flags.split(), "-o", model)
    np.save(data, x := np.vstack([x, 1e4 * x]))
    assert_runtime_agrees(command, model, data, {"features": x})


def test_onnx_holds_a_tables_encoding(command, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.read_csv(EXAMPLES / "penguins.csv").rename(columns={"island": "label"})
    hours = rng.integers(-900_000, 900_000, len(table))
    table["seen"] = (pd.Timestamp(0) + pd.to_timedelta(hours, "h")).where(hours % 9 > 0)
    table["ringed"] = hours % 2 == 0
    data, model = tmp_path / "table.csv", tmp_path / "model"
    table.to_csv(data, index=False)
    command("train", data, "--target", "species", "-o", model)
    assert "seen=February" in json.loads(command("export", model, "--format", "json"))["features"]

    table.loc[0, "label"], table.loc[1, "label"], table.loc[2, "year"] = "Atlantis", None, None
    table.to_csv(data, index=False)
    table["seen"] = (table.seen - pd.Timestamp(0)) / pd.Timedelta(days=1)
    feed = {
        name: column.fillna("").to_numpy(object)
        if name in {"label", "sex"}
        else column.to_numpy(float)
        for name, column in table.drop(columns="species").items()
    }
    assert_runtime_agrees(command, model, data, feed)
    with pytest.raises(AssertionError, match=r"cannot hold a table's .*categories"):
        command("export", model, "--format", "liblinear")


def test_onnx_finds_a_category_by_any_spelling_that_the_model_does(command, capfd, tmp_path):
    known = ["Private", "self-emp", "Österreich", "São Paulo", "AA", "Aa", "B52", "7", "x1.", ""]
    data, model = tmp_path / "table.csv", tmp_path / "model"
    labels = np.random.default_rng(0).choice(["u", "v"], 20 * len(known))
    pd.DataFrame({"kind": known * 20, "y": labels}).to_csv(data, index=False)
    command("train", data, "-o", model)

    changes = [str.upper, str.lower, str.title, " {}".format, "{}.".format, "{}.0".format]
    changes += [lambda text: unicodedata.normalize("NFD", text), lambda text: text.upper() + "."]
    kinds = [change(text) for text in known for change in changes] + ["pRiVaTe", "NA", "na", "new"]
    pd.DataFrame({"kind": kinds, "other": 0}).to_csv(data, index=False)
    assert_runtime_agrees(command, model, data, {"kind": np.array(kinds, object)})
    assert capfd.readouterr().err == ""


def test_onnx_holds_lists_zones_and_the_time_between_dates(command, capfd, tmp_path):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
    sent = start + pd.to_timedelta(rng.integers(0, 3000, 300), "h") + pd.Timedelta(minutes=7)
    arrived = (sent + pd.to_timedelta(rng.integers(0, 99, 300), "h")).where(rng.random(300) < 0.9)
    vectors = rng.normal(size=(300, 3))
    table = pd.DataFrame({"sent": sent, "arrived": arrived, "e": [None, *vectors[1:]]})
    data, model = tmp_path / "table.parquet", tmp_path / "model"
    table.assign(y=rng.choice(["u", "v", "w"], 300)).to_parquet(data)
    command("train", data, "-o", model)

    table.loc[:99, ["sent", "arrived"]] += pd.Timedelta(days=400)
    table.loc[5, "sent"], vectors[0] = None, np.nan
    table.to_parquet(data)
    feed = {
        name: ((table[name] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
        for name in ["sent", "arrived"]
    }
    assert_runtime_agrees(command, model, data, feed | {"e": vectors})
    assert capfd.readouterr().err == ""
