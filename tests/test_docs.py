"""The examples in the manual and in docstrings run, and print what they show."""

import doctest
import importlib
import operator
import re
from pathlib import Path

import numpy as np
import pytest

import trnarray as xp

ROOT = Path(__file__).parents[1]
FILES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "trnarray").rglob("*.py")]
WITH_EXAMPLES = [file for file in sorted(FILES) if ">>> " in file.read_text(encoding="utf-8")]


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=lambda file: str(file.relative_to(ROOT)))
def test_examples_run(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"xp": xp, "np": np}
    if file.suffix == ".py":
        parts = file.relative_to(ROOT).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        tests = doctest.DocTestFinder().find(module, extraglobs=names)
    else:
        # A closing fence would count as expected output.
        text = file.read_text(encoding="utf-8").replace("```", "")
        tests = [doctest.DocTestParser().get_doctest(text, names, file.name, str(file), 0)]
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert sum(runner.run(test).failed for test in tests) == 0


@pytest.mark.parametrize(
    "file", [file for file in FILES if file.suffix == ".md"], ids=lambda f: f.name
)
def test_links_and_names_exist(file):
    text = file.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (file.parent / target).exists()
    for name in re.findall(r"`xp\.([\w.]*\w)", text):
        assert operator.attrgetter(name)(xp) is not None
