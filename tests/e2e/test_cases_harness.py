"""The marks that decide which cases CI runs: see support/cases.py."""
import re
import sys

import pytest

from support.places import ROOT

TEST = """
import pytest
from pytest import mark
{marks}
@mark.parametrize("letter", "ab")
@mark.parametrize("number", [1, 2])
def test_it(number, letter): pass
"""
PICKED = '@mark.slow_except("1-*", "2-b")\n@mark.sanitize_only("1-b")\n@mark.threads_only("2-b")'


def collect(run, marks, expression, status=0):
    (run.folder / "test_it.py").write_text(TEST.format(marks=marks))
    return run(sys.executable, "-B", "-m", "pytest", "-p", "support.cases", "--collect-only", "-q",
               "-m", expression, status=status,
               env={"PYTHONPATH": str(ROOT / "tests" / "e2e"), "PYTEST_ADDOPTS": ""}).stdout


@pytest.mark.parametrize("marks, expression, cases", [
    (PICKED, "not slow and not repeated", ["1-a"]),
    (PICKED, "sanitize or threads", ["1-b", "2-b"]),
    ("@mark.sanitize", "not repeated", ["1-a"]),
    ("@mark.sanitize\n@mark.every_build", "not repeated", ["1-a", "1-b", "2-a", "2-b"]),
], ids=["ordinary", "sanitized", "one-stays", "all-stay"])
def test_marks_pick_their_cases(run, marks, expression, cases):
    assert re.findall(r"::test_it\[(.*)]", collect(run, marks, expression)) == cases


def test_a_pattern_that_matches_nothing_is_an_error(run):
    said = collect(run, '@mark.slow_except("1-a", "3-*")', "", status=2)
    assert "test_it has no case that matches '3-*'" in said
