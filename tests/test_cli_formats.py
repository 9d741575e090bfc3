"""The command line on files that NumPy, SciPy, pandas, Polars and Arrow wrote."""

import datetime
import decimal
import json
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from conftest import ROOT


@pytest.fixture
def trained(command, tmp_path):
    """Trains on a file, and returns the exported model."""

    def train(data, *flags):
        command("train", data, *flags, "--tol", "1e-10", "-o", tmp_path / "model")
        return json.loads(command("export", tmp_path / "model", "--format", "json"))

    return train


def assert_same_model(model, expected):
    assert model["classes"] == expected["classes"]
    np.testing.assert_allclose(model["weights"], expected["weights"], atol=1e-4)
    np.testing.assert_allclose(model["bias"], expected["bias"], atol=1e-3)


def test_the_same_numbers_give_the_same_model_in_every_format(trained, command, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (60, 5)).astype(float)
    y = (x[:, 0] + rng.normal(size=60)).round().clip(0, 2).astype(int)
    np.save(tmp_path / "y.npy", y)
    frame = pd.DataFrame(x).assign(y=y)
    labelled = {
        "one.svm": lambda path: dump_svmlight_file(x, y, str(path), zero_based=False),
        "zero.svm": lambda path: dump_svmlight_file(x, y, str(path), comment="made"),
        "indexed.csv": frame.to_csv,
        "table.tsv.gz": lambda path: frame.to_csv(path, sep="\t", index=False, header=False),
        "german.csv.xz": lambda path: (frame + 0.0).to_csv(path, sep=";", decimal=","),
        "wide.csv": lambda path: frame.to_csv(path, encoding="utf-16", index=False),
        "plain.txt": lambda path: np.savetxt(path, frame, header="a b c d e y"),
        "table.parquet": lambda path: frame.rename(columns=str).to_parquet(path),
    }
    arrays = {
        f"{name}.npy": lambda path, dtype=name: np.save(path, x.astype(dtype))
        for name in ["f8", "f4", "f2", "i8", "u1", ">f4", ">i2"]
    } | {
        "fortran.npy": lambda path: np.save(path, np.asfortranarray(x)),
        "csr.npz": lambda path: sp.save_npz(path, sp.csr_matrix(x), compressed=False),
        "csc.npz": lambda path: sp.save_npz(path, sp.csc_array(x.astype("f4"))),
        "coo.npz": lambda path: sp.save_npz(path, sp.coo_array(x.astype("i4"))),
    }
    paths = {name: tmp_path / name.replace(">", "big-") for name in labelled | arrays}
    for name, write in (labelled | arrays).items():
        write(paths[name])

    expected = trained(paths["f8.npy"], "--labels", tmp_path / "y.npy")
    scores = x @ np.transpose(expected["weights"]) + expected["bias"]
    for path in paths.values():
        predicted = command("predict", tmp_path / "model", path).split()
        assert predicted == [str(label) for label in scores.argmax(axis=1)], path
    for name, path in paths.items():
        flags = ["--labels", tmp_path / "y.npy"] if name in arrays else []
        assert_same_model(trained(path, *flags), expected)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["cat", "dög"]),
        np.array([False, True]),
        np.array([1.2, 1.7], "f4"),
        np.array([-3, 2**53 + 1]),
    ],
    ids=lambda labels: labels.dtype.kind,
)
def test_an_arrays_labels_keep_their_type(trained, tmp_path, labels):
    np.save(tmp_path / "x.npy", [[-1.0], [1.0]])
    np.save(tmp_path / "y.npy", labels[::-1])
    classes = trained(tmp_path / "x.npy", "--labels", tmp_path / "y.npy")["classes"]
    assert classes == ([1.2, 1.7] if labels.dtype.kind == "f" else labels.tolist())
    assert type(classes[0]) is type(labels[0].item())


def test_parquet_gives_the_model_of_the_same_table_as_text(trained, tmp_path):
    rng = np.random.default_rng(1)
    steps = [int(step) for step in rng.integers(0, 200, 80)]
    start = datetime.datetime(2023, 12, 1)

    def holed(values, kind=None):
        return pa.array([None if rng.random() < 0.1 else value for value in values], kind)

    table = pa.table(
        {
            "count": holed(steps, pa.uint8()),
            "price": holed([decimal.Decimal(step % 17 - 8) / 4 for step in steps]),
            "flag": holed([step % 3 == 0 for step in steps]),
            "day": holed([start.date() + datetime.timedelta(step % 50) for step in steps]),
            "time": holed([start + datetime.timedelta(hours=step) for step in steps]),
            "city": holed(["Oslo, N" if step % 2 else "Lima" for step in steps]),
            "y": rng.choice(["u", "v"], 80),
        }
    )
    pl.from_arrow(table).write_csv(tmp_path / "table.csv")
    expected = trained(tmp_path / "table.csv")
    assert {"day=Monday", "day (days)", "city=Oslo, N", "flag is missing"} < {*expected["features"]}
    path = tmp_path / "table.parquet"
    for write in [
        lambda: pq.write_table(table, path, row_group_size=7),
        lambda: pq.write_table(table, path, compression="gzip", flavor="spark"),
        lambda: pl.from_arrow(table).write_parquet(path),
        lambda: table.to_pandas().set_axis(steps).astype({"city": "category"}).to_parquet(path),
    ]:
        write()
        model = trained(path)
        assert model["features"] == expected["features"]
        assert_same_model(model, expected)


@pytest.mark.parametrize(
    ("name", "test", "flags", "least"),
    [
        ("libsvm/a9a.xz", "libsvm/a9a.t.xz", [], 0.84),
        ("libsvm/agaricus.txt.train", "libsvm/agaricus.txt.test", [], 0.99),
        ("libsvm/dna.scale", "libsvm/dna.scale.t", [], 0.93),
        ("libsvm/letter.txt.xz", None, [], 0.7),
        ("libsvm/satimage.scale", None, [], 0.8),
        ("libsvm/svmguide1", "libsvm/svmguide1.t", [], 0.94),
        ("libsvm/w8a.xz", None, [], 0.98),
        ("tables/adult.data.gz", None, [], 0.84),
        ("tables/horse-colic.csv", None, ["--target", "24"], 0.8),
        ("tables/penguins-raw.csv", None, ["--target", "Species"], 0.99),
        ("tables/titanic.csv", None, ["--target", "survived"], 0.8),
        ("tables/winequality-red.csv", None, [], 0.55),
    ],
)
def test_public_files_train_as_they_are(command, public_data, tmp_path, name, test, flags, least):
    command("train", public_data(name), *flags, "-o", tmp_path / "model")
    figures = command("evaluate", tmp_path / "model", public_data(test or name), "--json")
    assert json.loads(figures)["accuracy"] > least


@pytest.mark.parametrize(("name", "optimum"), [("heart_scale", 92.4734), ("svmguide1", 376.3765)])
def test_public_files_reach_their_known_optimum(command, public_data, tmp_path, name, optimum):
    data = public_data(f"libsvm/{name}")
    fit = json.loads(command("train", data, "--loss", "hinge", "--json", "-o", tmp_path / "model"))
    assert fit["lower_bound"] - 1e-4 <= optimum <= fit["objective"] + 1e-4
    assert fit["gap"] <= 1e-4


@pytest.mark.parametrize(
    "page", ["cli.md", "data.md", "liblinear.md", "model-file.md", "tables.md"]
)
def test_the_commands_in_the_manual_run(command, monkeypatch, tmp_path, page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks).splitlines():
        command(*line.split()[1:])
