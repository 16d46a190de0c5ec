"""Runs the C unit tests, so that one command and one count cover everything."""
import pytest

from support.places import BUILD, ROOT

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(run, name):
    assert "PASSED" in run(BUILD / "tests" / "unit" / name, cwd=ROOT).stderr
