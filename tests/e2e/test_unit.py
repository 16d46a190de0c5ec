"""Runs the C unit tests, so that one command and one count cover everything."""
import pytest

from support.places import BUILD, ROOT

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))
# ThreadSanitizer has nothing to find in these, and would take a minute over it.
SINGLE_THREADED = ["test_tracker_model"]


@pytest.mark.sanitize
@pytest.mark.every_build
@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in SINGLE_THREADED else pytest.mark.threads)
    for name in PROGRAMS])
def test_unit(run, name):
    assert "PASSED" in run(BUILD / "tests" / "unit" / name, cwd=ROOT).stderr


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_tracker_model_on_many_machines(run):
    """Some faults show in only one machine of 50,000."""
    assert "PASSED" in run(BUILD / "tests" / "unit" / "test_tracker_model", timeout=1800,
                           env={"PERCORE_SEEDS": "150000"}).stderr
