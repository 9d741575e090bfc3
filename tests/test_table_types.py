"""Parquet and data frames: a typed column is taken as typed."""

import datetime
import decimal
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hingeline
from conftest import ROOT
from tables import accuracy, probabilities, refusal, run, train

pytestmark = pytest.mark.usefixtures("scratch")
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def write(name="data.parquet", options=None, **columns):
    pq.write_table(pa.table(columns), name, **(options or {}))
    return name


def kept(data, column):
    lines = run("predict", "model", data, "--keep", column).stdout.splitlines()
    return [line.rsplit(",", 1)[0] for line in lines[1:]]


@pytest.mark.parametrize(
    "kinds",
    [
        [pa.time32("ms"), pa.time32("s"), pa.time64("us"), pa.time64("ns")],
        [pa.duration(unit) for unit in ["ms", "s", "us", "ns"]],
        [pa.timestamp(unit) for unit in ["ms", "s", "us", "ns"]],
    ],
    ids=["time", "duration", "timestamp"],
)
def test_a_time_means_the_same_in_any_unit(kinds):
    milliseconds = np.random.default_rng(0).integers(0, 86_400, 200) * 1000
    counts = pa.array(milliseconds, pa.int32() if kinds[0].bit_width == 32 else pa.int64())
    times, y = counts.cast(kinds[0]), milliseconds > 40_000_000
    train(write(t=times, y=y), "-C", "1000")
    expected = probabilities("data.parquet")
    assert accuracy("data.parquet") > 0.97
    for kind in kinds[1:]:
        np.testing.assert_array_equal(probabilities(write(t=times.cast(kind), y=y)), expected)
    if not pa.types.is_duration(kinds[0]):
        pd.DataFrame({"t": times.to_pylist()}).to_csv("data.csv", index=False)
        np.testing.assert_array_equal(probabilities("data.csv"), expected)


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.binary(), "dictionary"])
def test_typed_text_is_not_guessed_at_again(kind):
    def column(*texts):
        array = pa.array(texts * 6)
        return array.dictionary_encode() if kind == "dictionary" else array.cast(kind)

    model = train(
        write(
            zip=column("02139", "10001", "2139", None),
            version=column("1.1", "1.10", "1", "1.0"),
            word=column("Polish", "polish", "", "null"),
            country=column("NA", "DE", "NA", "1"),
        )
    )
    assert model["classes"] == ["1", "DE", "NA"]
    assert "kept apart" in model["columns"]["word"]
    assert model["features"] == [
        *["zip=02139", "zip=10001", "zip=2139", "zip is missing"],
        *["version=1", "version=1.0", "version=1.1", "version=1.10"],
        *["word=", "word=Polish", "word=null", "word=polish"],
    ]
    assert accuracy("data.parquet") == 1
    Path("new.csv").write_text("zip,version,word,country\n2139,1,null,NA\n")
    assert accuracy("new.csv") == 1


def test_pandas_index_and_categories_are_what_its_metadata_says():
    frame = pd.DataFrame(
        {"customer": [*"ab"] * 10, "floor": [1, 2, 7, 7] * 5, "y": [0, 0, 1, 1] * 5}
    )
    frame.astype({"floor": "category"}).set_index("customer").to_parquet("data.parquet")
    model = train("data.parquet")
    assert (model["classes"], model["features"]) == ([0, 1], ["floor=1", "floor=2", "floor=7"])
    assert kept("data.parquet", "customer")[:2] == ["a", "b"]


def zoned_frame():
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2024-02-01", tz="Australia/Sydney") + pd.to_timedelta(
        rng.integers(0, 120 * 24, 1500), "h"
    )
    return pd.DataFrame({"when": when, "weekend": when.day_of_week >= 5})


@pytest.mark.parametrize("source", ["data.parquet", "data.csv"])
def test_an_instant_is_predicted_alike_in_every_zone_and_interface(source):
    frame = zoned_frame()
    frame.to_parquet("data.parquet")
    frame.to_csv("data.csv", index=False)
    train(source)
    # On UTC's clock, Sydney's weekend would start at midday.
    assert accuracy(source) > 0.98
    expected, model = probabilities(source), hingeline.load("model")
    for zone in ["Australia/Sydney", "UTC", "America/New_York", "+05:30"]:
        moved = frame.assign(when=frame.when.dt.tz_convert(zone))
        moved.to_parquet("moved.parquet")
        moved.to_csv("moved.csv", index=False)
        frames = [moved] if zone == "+05:30" else [moved, pl.from_pandas(moved)]
        found = [model.predict_proba(frame)[:, 1] for frame in frames]
        for shares in [*found, probabilities("moved.parquet"), probabilities("moved.csv")]:
            np.testing.assert_allclose(shares, expected, atol=1e-9)


def test_pandas_without_pyarrow_gives_the_same_predictions():
    rng = np.random.default_rng(0)
    frame = zoned_frame()[:60].assign(
        day=pd.date_range("2024-01-01", periods=60).where(rng.random(60) < 0.9),
        wait=pd.to_timedelta(rng.integers(0, 9, 60), "s"),
        count=pd.array(rng.choice([1, 5, None], 60), "Int64"),
        size=rng.normal(size=60).astype("f4"),
        flag=pd.array(rng.choice([True, False, None], 60), "boolean"),
        country=pd.Series(rng.choice(["NA", "DE", None], 60), dtype=object),
        floor=pd.Categorical(rng.choice([1, 2], 60)),
        vector=[None, *rng.normal(size=(59, 3))],
    )
    frame.to_parquet("data.parquet")
    frame.set_axis(pd.Index(frame.columns, object), axis=1).to_pickle("frame.pickle")
    train("data.parquet", "--target", "weekend")
    script = """
import sys
sys.modules["pyarrow"] = None
import hingeline, pandas
print(*hingeline.load("model").predict_proba(pandas.read_pickle("frame.pickle"))[:, 1])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    found = np.array(printed.stdout.split(), float)
    np.testing.assert_allclose(found, probabilities("data.parquet"), atol=1e-9)


def test_a_page_that_fails_its_checksum_is_refused():
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    write(options=options, x=np.linspace(0, 1, 400), y=np.arange(400) % 2)
    content = bytearray(Path("data.parquet").read_bytes())
    content[1000] ^= 1
    Path("data.parquet").write_bytes(content)
    assert "checksum" in refusal("train", "data.parquet", "-o", "model").lower()


def test_wide_numbers_and_late_dates_keep_their_values():
    data = write(
        wide=pa.array([decimal.Decimal(sign * 10**45) for sign in [1, -1]], pa.decimal256(60, 2)),
        big=pa.array([2**64 - 1, 1], pa.uint64()),
        end=[datetime.date(9999, 12, 31), datetime.date(1, 1, 1)],
        time=[datetime.datetime(9999, 12, 31, 23, 59, 59), datetime.datetime(1600, 1, 1)],
        y=np.array([0.1, 0.7], "f4"),
        options={"compression": "brotli", "use_deprecated_int96_timestamps": True},
    )
    assert train(data, "--standardize")["classes"] == [0.1, 0.7]
    assert [float(text) for text in kept(data, "wide")] == pytest.approx([1e45, -1e45])
    assert kept(data, "big") == [str(2**64 - 1), "1"]
    assert kept(data, "end") == ["9999-12-31", "0001-01-01"]
    assert kept(data, "time") == ["9999-12-31T23:59:59", "1600-01-01"]


def test_a_folder_of_parts_is_one_table():
    frame = pd.read_csv(ROOT / "examples" / "penguins.csv").replace({"Dream": "Dream / N=1"})
    frame.to_parquet("whole.parquet")
    frame.to_parquet("parts", partition_cols=["island", "year"])
    Path("parts/_SUCCESS").touch()
    Path("parts/.part-0.parquet.crc").write_bytes(b"crc")
    flags = ["--target", "species", "--tol", "1e-10"]
    train("whole.parquet", *flags)
    expected = probabilities("whole.parquet")
    assert "island=Dream / N=1" in train("parts", *flags)["features"]
    np.testing.assert_allclose(probabilities("whole.parquet"), expected, atol=1e-4)
    assert len(probabilities("parts")) == len(frame)

    frame[["species"]].to_parquet("parts/stray-and-narrow.parquet")
    assert "stray-and-narrow.parquet: it lacks" in refusal("train", "parts", "-o", "model")


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
        pa.array([["a"]] * 4),
        pa.array([b"\xff"] * 4),
    ],
    ids=["map", "texts", "bytes"],
)
def test_an_ignored_column_is_never_looked_at(cells):
    data = write(x=[1.5, 2, 3, 4], odd=cells, y=[0, 0, 1, 1])
    assert '"odd" holds' in refusal("train", data, "-o", "model")
    assert train(data, "--ignore", "odd")["features"] == ["x"]
    assert len(probabilities(data)) == 4


def test_a_list_of_numbers_is_a_block_of_features():
    x = np.random.default_rng(0).normal(size=(50, 3)).astype("f4")
    y, colour = x[:, 1] > 0, ["red", "blue"] * 25
    train(write(**{f"e{j}": x[:, j] for j in range(3)}, colour=colour, y=y), "--tol", "1e-12")
    expected = probabilities("data.parquet")
    pd.DataFrame({"e": x.tolist(), "colour": colour, "y": y}).to_csv("data.csv", index=False)
    for kind in [None, pa.list_(pa.float32()), pa.list_(pa.float64(), 3)]:
        data = write(e=pa.array(x.tolist(), kind), colour=colour, y=y) if kind else "data.csv"
        assert train(data, "--tol", "1e-12")["features"][:3] == ["e[0]", "e[1]", "e[2]"]
        np.testing.assert_allclose(probabilities(data), expected, atol=1e-6)
    for odd, words in [([1.0], "length"), ([1.0, None, 2.0], "missing")]:
        message = refusal("predict", "model", write(e=[[1.0, 2, 3], odd], colour=colour[:2]))
        assert "row 2" in message
        assert words in message


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_model_file_of_format_1_predicts_as_it_did(kind):
    """Release 0.1.0 made these models and predictions. Never make them again."""
    expected = pd.read_csv(FORMAT_1 / f"{kind}-predictions.csv")
    hingeline.load(FORMAT_1 / f"{kind}.model").save("again.model")
    for model in [FORMAT_1 / f"{kind}.model", "again.model"]:
        printed = run("predict", model, FORMAT_1 / f"rows.{kind}", "--probabilities").stdout
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-12)
