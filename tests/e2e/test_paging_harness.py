"""Only a test whose count of page faults the kernel may have spoilt gets a second attempt."""
import shutil
import sys

import pytest

from support.places import ROOT

TEST = '''
import pytest
from support.runner import wait_until

def test_it(run):
    with open("attempts", "a") as attempts:
        attempt = attempts.tell()
        attempts.write("x")
    run("sh", "-c", 'echo {counter} $$ >>"$PERCORE_TEST_VMSTAT"', "{event}")
    {check}
'''


@pytest.mark.parametrize("counter, event, check, attempts, status", [
    ("pgmigrate_success", "page-faults:u", "assert attempt", 2, 0),
    ("pgsteal_file", "cs,faults", "assert attempt", 2, 0),
    ("pgmajfault", "minor-faults", "assert attempt", 2, 0),
    ("pgmigrate_success", "page-faults:u", "assert attempt > 1", 2, 1),
    ("pgmigrate_success", "page-faults:u", "assert not attempt", 1, 0),
    ("pgmigrate_success", "page-faults:u", "1 / attempt", 1, 1),
    ("pgmigrate_success", "faults", "assert attempt; pytest.skip()", 2, 1),
    ("pgmigrate_success", "faults", "attempt or run('sh', '-c', 'kill -SEGV $$')", 1, 1),
    ("pgmigrate_success", "faults", "attempt or run('sh', '-c', 'echo Sanitizer: >&2')", 1, 1),
    ("pgmigrate_success", "faults", "wait_until(lambda: attempt, 'it', 0)", 1, 1),
    ("pgmigrate_success", "cpu-clock", "assert attempt", 1, 1),
    ("pgmigrate_success", "/bin/faults", "assert attempt", 1, 1),
    ("pgfault", "page-faults:u", "assert attempt", 1, 1),
])
def test_who_gets_a_second_attempt(run, folder, counter, event, check, attempts, status):
    tests = ROOT / "tests" / "e2e"
    shutil.copy(tests / "conftest.py", folder)
    (folder / "test_it.py").write_text(TEST.format(counter=counter, event=event, check=check))
    (folder / "vmstat").touch()
    printed = run(sys.executable, "-B", "-m", "pytest", "-q", status=status, env={
        "PYTHONPATH": str(tests), "PYTEST_ADDOPTS": "",
        "PERCORE_TEST_VMSTAT": str(folder / "vmstat")}).stdout
    assert (folder / "attempts").read_text() == "x" * attempts
    assert ("run again, since the kernel took pages" in printed) == (attempts == 2)
    assert printed.splitlines()[-1].startswith("1 failed in" if status else "1 passed in")
