"""top among JIT runtimes: its memory as short ones come and go; its names and cost on Node.js."""
import json
import shutil
import sys
import time
from pathlib import Path

from harness import ROOT, Bench, Command, own_cpu_seconds
from suites.top import megabytes, running

# top keeps the processes of the last few seconds, so its memory is level only at a steady rate.
FIFTY_A_SECOND = """import subprocess, sys, time
with open(sys.argv[1], "a") as out:
    while True:
        subprocess.run(sys.argv[2:], stdout=out)
        time.sleep(0.02 - time.monotonic() % 0.02)"""


def add_memory_row(bench: Bench) -> None:
    """A jitdump lies in the working folder, and brings more objects than a perf map."""
    length = 10 if bench.quick else 40
    jitted = bench.compile("tests/workloads/jitted.c")
    pids = bench.folder / "pids"
    loop: Command = [sys.executable, "-c", FIFTY_A_SECOND, pids, jitted, "dump", "series", 1, 1, 0,
                     20]
    looks = []
    with running(bench, [bench.percore, "top", "-e", "page-faults:u", "-c", 1, "-g", "--json",
                         "-d", 0.2, *loop]) as pid:
        for pause in (length / 2, length):
            time.sleep(pause)
            looks.append((len(pids.read_text().split()), megabytes(pid, "RssAnon")))
    (ended_before, before), (ended, after) = looks
    each = (after - before) * 2**20 / (ended - ended_before)
    bench.row(f"`top -g`: growth for each of {ended - ended_before:,} ended JIT processes",
              f"{each:.0f} bytes; {after:.0f} MB in all", target="level: under 100 bytes",
              met=each < 100)


def add_node_rows(bench: Bench, node: str) -> None:
    length = 3 if bench.quick else 8
    with running(bench, [node, "--perf-basic-prof", ROOT / "bench" / "programs" / "hot.js"]) as js:
        time.sleep(1)
        top: Command = ["top", "-g", "-F", 25000, "-z", "-d", 1, "-p", js]
        tools: dict[str, Command] = {"percore": [bench.percore, *top, "--json", "-E", 99999]}
        tools.update({name: [perf, *top, "--stdio"] for name, perf in bench.perfs.items()})
        times = {}
        for name, command in tools.items():
            with running(bench, command, f"{name}.out") as pid:
                time.sleep(length)  # perf takes seconds to start
                before = own_cpu_seconds(pid)
                time.sleep(length)
                times[name] = own_cpu_seconds(pid) - before
    Path(f"/tmp/perf-{js}.map").unlink()
    views = map(json.loads, (bench.folder / "percore.out").read_text().split("\n")[:-1])
    rows = [row for view in views for row in view["events"][0]["rows"]
            if row["dso"].startswith("[JIT]")]
    named = sum(row["samples"] for row in rows if not row["sym"].startswith("0x")) / \
        sum(row["samples"] for row in rows)
    bench.row("`top -g` on Node.js that keeps compiling: JIT samples with a name", f"{named:.1%}",
              target="99%", met=named >= 0.99)
    bench.ratio_row(f"the same: CPU time in {length} s, once started", times, 1)


def run(bench: Bench) -> None:
    add_memory_row(bench)
    if node := shutil.which("node"):
        add_node_rows(bench, node)
