"""The tutorial, and the commands on the pages that it leads to, run as they are printed."""

import doctest
import re
import shutil

import pytest

from conftest import ROOT


def test_the_tutorial(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "tutorial.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed
    assert len(list(tmp_path.glob("*.html"))) == 4


@pytest.mark.parametrize("name", ["tuning", "gradient-descent", "inspecting"])
def test_the_commands_on_a_page(command, monkeypatch, tmp_path, name):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")
    for line in re.findall(r"^hingeline (.*)", page, re.MULTILINE):
        command(*line.split())
    assert (tmp_path / "model").exists()
