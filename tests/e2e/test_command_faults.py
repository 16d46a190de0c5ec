"""The commands other than record, with each allocation and system call failing in turn."""
import random
import re
import shutil

import pytest

from support.recordings import FAULTS

READERS = ["report", "report --json --sort comm,cpu", "report --hierarchy",
           "script", "annotate --stdio touch_pages", "diff perf.data perf.data", "info",
           "flame -o -", "export --format pprof -o -", "export --format firefox -o -",
           "export --format jsonl -o -", "buildid-list"]
# What these print differs from run to run.
OTHERS = ["stat -e faults,task-clock true", "top --stdio -e faults -g -- true", "list sw",
          "export --format perf -o merged", "repair", "archive"]
ERROR = "percore: error:|percore: out of memory"


@pytest.fixture
def faulty(faulty, percore, workload):
    # One binary has all the samples, so that a report cannot think it too small to mention.
    percore("record", *FAULTS, "-g", "-z", workload("faults", "-static"), 300)
    return faulty


def said(done):
    """Where a command tells that names or sources are missing."""
    return done.stderr, re.findall("No names|no disassembly|not found", done.stdout)


def fail_each(faulty, command, most):
    def attempt(**env):
        shutil.rmtree(faulty.folder / "perf.data/binaries", ignore_errors=True)
        return faulty(*command.split(), env=env, status=None, timeout=60)

    attempt()
    right = attempt(FAULT_LOG="calls")
    assert right.returncode == 0, right.stderr
    sites = sorted(set((faulty.folder / "calls").read_text().splitlines()))
    wrong = []
    for site in random.Random(1).sample(sites, min(most, len(sites))):
        done = attempt(FAULT_AT=site.split()[1])
        if done.returncode:
            told = done.returncode == 1 and len(re.findall(ERROR, done.stderr)) == 1
        else:
            told = command in OTHERS or done.stdout == right.stdout or said(done) != said(right)
        if not told:
            wrong.append((site, done.returncode, done.stderr,
                          set(done.stdout.splitlines()) ^ set(right.stdout.splitlines())))
    assert not wrong, "\n".join(map(repr, wrong))


@pytest.mark.sanitize
@pytest.mark.parametrize("command", READERS + OTHERS)
def test_some_calls_fail(faulty, command):
    fail_each(faulty, command, 10)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("command", READERS + OTHERS)
def test_each_call_fails_in_turn(faulty, command):
    fail_each(faulty, command, 10 ** 6)
