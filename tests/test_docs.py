"""The Python examples in the manual run as they are printed."""

import doctest
import re

import hingeline
from conftest import ROOT


def test_the_examples_on_the_python_page(monkeypatch, tmp_path):
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert {path.name for path in tmp_path.iterdir()} == {"examples", "cancer.model", "cancer.html"}


def test_the_packages_docstring():
    result = doctest.testmod(hingeline)
    assert result.attempted and not result.failed
