import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer, load_iris

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def cancer():
    return load_breast_cancer(return_X_y=True)


@pytest.fixture
def public_data():
    """Finds a file among the public data sets, which are not part of the repository."""

    def find(name):
        path = ROOT.parent / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"{name} is not here")
        return path

    return find


@pytest.fixture
def command():
    """Runs the `hingeline` command that the package installs, and returns its output."""

    def run(*arguments):
        line = [sys.executable, "-m", "hingeline", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def scratch(monkeypatch, tmp_path):
    """Makes an empty folder the current one."""
    monkeypatch.chdir(tmp_path)
