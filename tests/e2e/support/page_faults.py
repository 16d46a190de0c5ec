"""Profiles of programs that take a known number of page faults in each function."""
import json
import subprocess

import pytest

from support.reports import by

FAULTS = ("record", "-q", "-e", "page-faults:u", "-c", "1", "-m", "128")
TOP_FAULTS = ("top", "--json", "-d", "3600", "-E", "9999", *FAULTS[2:])
BUILD_IDS = pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["id", "no-id"])


def about(found, expected):
    """A function's first run may also fault on its own code and stack."""
    return all(0 <= found.get(name, 0) - count <= 3 for name, count in expected.items())


def start_waiting(runner, *words):
    process = runner.using().start(*words, stdin=subprocess.PIPE)
    process.first_line = process.stdout.readline().strip()
    return process


def top_counts(text):
    """Samples by function in the last refresh of TOP_FAULTS."""
    return by("sym", json.loads(text.splitlines()[-1])["events"][0]["rows"])
