"""JIT code under top, whose names are read while it runs."""
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

TOP = ("top", "--json", "-z", "-E", "9999", "-e", "page-faults:u", "-c", "1", "-m", "4M")


def generated(views):
    """The samples in JIT code by name, with "?" for all that have none."""
    totals = Counter()
    for view in views:
        for row in view["events"][0]["rows"]:
            if row["dso"].startswith("[JIT]") and row["samples"]:
                totals["?" if row["sym"].startswith("0x") else row["sym"]] += row["samples"]
    return totals


def run_under_top(percore, *words):
    """The command prints its pid, for its map to be removed."""
    lines = percore(*words).stdout.splitlines()
    for pid in filter(str.isdigit, lines):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return [json.loads(line) for line in lines if line.startswith("{")]


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("kind, places", [("map", 500), ("dump", 500), ("dump", 1)])
def test_code_that_runs_as_soon_as_it_is_announced(percore, workload, kind, places):
    """A jitdump has times, so all of it may also be at one address."""
    views = run_under_top(percore, *TOP, "-g", "-d", "0.02", workload("jitted"), kind, "series",
                          500, places, 0, 100)
    assert generated(views) == {f"f{number}": 100 for number in range(500)}


def test_replaced_code_in_a_perf_map_never_gets_anothers_name(percore, workload):
    """Each function runs long after it was announced, and long before its successor is. On a busy
    machine the map may still not have been read in between, and the name is then withheld."""
    names = generated(run_under_top(percore, *TOP, "-d", "0.05", workload("jitted"), "map",
                                    "series", 6, 1, 150, 100))
    assert names.total() == 600 and names.pop("?", 0) <= 300
    assert set(names.values()) == {100}


def test_only_view_has_the_names(percore, run, workload):
    runtime = run.start(workload("jitted"), "map", "again")
    pid = int(runtime.stdout.readline())
    views = run_under_top(percore, *TOP, "-d", "0.5", "--iterations", "1", "-p", pid)
    os.unlink(f"/tmp/perf-{pid}.map")
    assert set(generated(views)) == {"JS:hot a.js:1"}


@pytest.mark.sanitize
@pytest.mark.threads
def test_short_processes_keep_their_names_while_others_are_let_go(percore, workload):
    """It lasts until objects are freed and their numbers are used again."""
    loop = f"end=$(($(date +%s) + 8)); while [ $(date +%s) -lt $end ]; do " \
        f"{workload('jitted')} dump series 2 1 0 10; echo >>ran; sleep 0.01; done >/dev/null"
    views = run_under_top(percore, *TOP, "-d", "0.1", "--drop", "dso=libc*", "sh", "-c", loop)
    ran = len((percore.folder / "ran").read_text())
    assert generated(views) == {"f0": 10 * ran, "f1": 10 * ran}


HOT_JS = """
function hot(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003; return x }
while (process.cpuUsage().user < 1e6) hot(1e5);
console.log(process.pid)"""


def test_node(percore):
    node = shutil.which("node") or pytest.skip("node is not installed")
    names = generated(run_under_top(percore, "top", "--json", "-z", "-d", "0.1", "-g", "-K", node,
                                    "--perf-basic-prof", "-e", HOT_JS))
    hot = sum(count for name, count in names.items() if re.match(r"\w+:hot ", name))
    assert hot > 0.9 * names.total() and names["?"] <= 0.01 * names.total()
