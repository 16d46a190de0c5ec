"""JIT code under top, whose names are read while it runs."""
import json
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.hung_mount import WAYS_TO_HANG, HungMount

TOP = ("top", "--json", "-z", "-E", "9999", "-e", "page-faults:u", "-c", "1", "-m", "4M")

# Runs a command with its output on stderr, where it cannot land in the middle of a view.
APART = ("sh", "-c", 'exec "$@" >&2', "sh")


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
    result = percore(*words)
    for pid in filter(str.isdigit, result.stderr.splitlines()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.sanitize
@pytest.mark.threads_only("map-500", "dump-1")
@pytest.mark.parametrize("kind, places", [("map", 500), ("dump", 500), ("dump", 1)])
def test_code_that_runs_as_soon_as_it_is_announced(percore, workload, kind, places):
    """A jitdump has times, so all of it may also be at one address."""
    views = run_under_top(percore, *TOP, "-g", "-d", "0.02", *APART, workload("jitted"), kind,
                          "series", 500, places, 0, 100)
    assert generated(views) == {f"f{number}": 100 for number in range(500)}


def test_replaced_code_in_a_perf_map_never_gets_anothers_name(percore, workload):
    """Each function runs long after it was announced, and long before its successor is. On a busy
    machine the map may still not have been read in between, and the name is then withheld."""
    names = generated(run_under_top(percore, *TOP, "-d", "0.05", *APART, workload("jitted"),
                                    "map", "series", 6, 1, 150, 100))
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


MAPS_A_JITDUMP = """import ctypes, mmap, os, sys, time
dump = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex("00000039c0035fd6" if os.uname().machine == "aarch64" else "c60701c3"))
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE)
code_at, page_at = (ctypes.addressof(ctypes.c_char.from_buffer(each)) for each in (code, page))
print(flush=True)
while True:
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code_at)(page_at)  # stores a byte there
    page.madvise(mmap.MADV_DONTNEED)
    time.sleep(0.001)"""


@pytest.mark.slow_except("stops-answering")
@pytest.mark.parametrize("way", WAYS_TO_HANG)
def test_jitdump_on_a_hung_mount_costs_only_its_own_names(root, run, workload, folder, way):
    (folder / "jit-1.dump").write_bytes(bytes(4096))
    mount = HungMount(run, folder / "jit-1.dump")
    stuck = run.start(*mount.inside, sys.executable, "-c", MAPS_A_JITDUMP, mount.path)
    other = run.start(workload("jitted"), "dump", "again")
    assert stuck.stdout.readline() and other.stdout.readline()
    mount.hang(way)
    names = generated(run_under_top(root, *TOP, "-p", f"{stuck.pid},{other.pid}", "sleep", "1.5"))
    assert names["?"] > 0 and names["JS:other a.js:9"] > 0


HOT_JS = """
function hot(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003; return x }
while (process.cpuUsage().user < 1e6) hot(1e5);
console.log(process.pid)"""


def test_node(percore):
    node = shutil.which("node") or pytest.skip("node is not installed")
    names = generated(run_under_top(percore, "top", "--json", "-z", "-d", "0.1", "-g", "-K", *APART,
                                    node, "--perf-basic-prof", "-e", HOT_JS))
    hot = sum(count for name, count in names.items() if re.match(r"\w+:hot ", name))
    assert hot > 0.9 * names.total() and names["?"] <= 0.01 * names.total()
