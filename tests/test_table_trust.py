"""What keeps a table's scores honest: no leak from held-out rows, and a word if they are poor."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tables import refusal, run, train

pytestmark = pytest.mark.usefixtures("scratch")
GUESSING = "no better than guessing"


def test_held_out_rows_teach_the_encoding_nothing():
    rows = np.arange(60)
    table = pd.DataFrame(
        {"name": [f"n{row}" for row in rows], "size": rows**2 + 0.5, "y": rows % 2}
    )
    table.loc[:19, "size"] = None
    table.to_csv("data.csv", index=False)
    flags = ["--categorical", "name", "--tol", "1e-10"]
    held = train("data.csv", *flags, "--holdout", "0.4")
    # Each row has a category of its own, so the features show which rows were learnt from.
    seen = table[("name=" + table.name).isin(held["features"])]
    assert len(seen) == 36
    seen.to_csv("seen.csv", index=False)
    alone = train("seen.csv", *flags)
    assert held["inputs"] == alone["inputs"]
    assert (
        held["inputs"]["table"]["columns"][1]["kind"]["number"]["median"] == seen["size"].median()
    )
    np.testing.assert_allclose(held["weights"], alone["weights"], atol=1e-4)


def test_each_fold_scores_as_a_model_of_its_own_rows_does():
    table = pd.DataFrame(
        {
            "size": [1.5, None, 2, 90, None, 300, 4, None],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 7, 7, 14, 0, 21, 14, 700], "D"),
            "kind": [*"aabbbcda"],
            "y": [0, 0, 0, 1, 1, 1, 0, 1],
        }
    )
    table.to_csv("data.csv", index=False)
    flags = ["--grid", "0.01", "--folds", "8", "--metric", "log-loss", "--tol", "1e-12", "--json"]
    tuned = json.loads(run("tune", "data.csv", *flags, "-o", "model").stdout)
    expected = []
    for row in table.index:
        table.drop(row).to_csv("rest.csv", index=False)
        table.loc[[row]].to_csv("row.csv", index=False)
        run("train", "rest.csv", "-C", "0.01", "--tol", "1e-12", "-o", "model")
        expected.append(
            json.loads(run("evaluate", "model", "row.csv", "--json").stdout)["log_loss"]
        )
    found = tuned["tuning"]["points"][0]["folds"]
    np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-4)


def test_a_model_that_is_no_better_than_guessing_says_so():
    x = np.random.default_rng(0).normal(size=200)
    pd.DataFrame({"x": np.sign(x), "y": np.arange(200) % 4 == 0}).to_csv("noise.csv", index=False)
    pd.DataFrame({"x": x, "y": x > 0.7}).to_csv("signal.csv", index=False)
    for data in ["noise.csv", "signal.csv"]:
        for words in [
            ["train", data, "--holdout", "0.2", "-o", "model"],
            ["tune", data, "-o", "model"],
            ["tune", data, "--metric", "balanced-accuracy", "-o", "model"],
            ["evaluate", "model", data],
        ]:
            assert (GUESSING in run(*words).stderr) == (data == "noise.csv"), words
    assert "75.00%" in run("train", "noise.csv", "--holdout", "0.2", "-o", "model").stderr


def test_a_fit_with_no_penalty_names_the_categories_that_have_one_class():
    common = "Peru,a\nPeru,b\nChad,a\nChad,b\nChad,b\n" * 8
    Path("data.csv").write_text(f"land,y\n{common}Fiji,a\nFiji,a\nOman,b\n")
    message = run("train", "data.csv", "--lambda", "0", "-o", "model", status=3).stderr
    assert '"land=Fiji", only with "a"' in message
    assert '"land=Oman", only with "b"' in message
    assert "Peru" not in message


def test_a_label_that_is_no_formula_comes_back_as_it_was():
    plain, formulas = ["+ve", "-ve", "@home", "-5 to 0"], ["=A1", "+B2", "-2+3", "@SUM(1)"]
    labels = [*plain, *formulas]
    rows = "".join(f"k{at},{label}\n" for at, label in enumerate(labels))
    Path("data.csv").write_text("kind,y\n" + rows * 3)
    train("data.csv")
    predicted = run("predict", "model", "data.csv").stdout.splitlines()
    assert predicted[:8] == plain + [f"'{formula}" for formula in formulas]


def test_a_key_is_kept_on_request():
    pd.DataFrame({"day": range(1, 41), "y": np.arange(40) > 20}).to_csv("data.csv", index=False)
    assert "--numeric" in refusal("train", "data.csv", "-o", "model")
    assert train("data.csv", "--numeric", "day")["features"] == ["day"]
