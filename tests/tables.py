"""What the tests of tables share: the command, run in a scratch folder."""

import io
import json
import os
import subprocess
import sys

import pandas as pd

LAUNCH = (
    [os.environ["HINGELINE"]] if "HINGELINE" in os.environ else [sys.executable, "-m", "hingeline"]
)


def run(*words, status=0, **options):
    line = [*LAUNCH, *map(str, words)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def refusal(*words, **options):
    return run(*words, status=2, **options).stderr


def train(data, *flags, model="model"):
    """Trains, and returns the model's JSON export with the notes and the columns' treatments."""
    result = run("train", data, *flags, "--json", "-o", model)
    columns = {one["name"]: one["treatment"] for one in json.loads(result.stdout)["columns"]}
    exported = json.loads(run("export", model, "--format", "json").stdout)
    return exported | {"notes": result.stderr, "columns": columns}


def probabilities(data, *flags, model="model"):
    printed = run("predict", model, data, "--probabilities", *flags).stdout
    return pd.read_csv(io.StringIO(printed)).iloc[:, -1].to_numpy()


def accuracy(data, *flags, model="model"):
    return json.loads(run("evaluate", model, data, "--json", *flags).stdout)["accuracy"]
