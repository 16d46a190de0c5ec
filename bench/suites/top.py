"""top -g on endless distinct stacks, beside perf top; its start; a soak under constant forking.

PERCORE_TOP_SOAK_SECONDS sets the length of the soak (default: 600).
"""
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from harness import Bench, Command, own_cpu_seconds, seconds
from suites.sweep import THREADS, crowd


@contextlib.contextmanager
def running(bench: Bench, command: Command, output: str = os.devnull) -> Iterator[int]:
    with open(bench.folder / output, "w") as out:
        process = subprocess.Popen([str(word) for word in command], cwd=bench.folder, env=bench.env,
                                   stdin=subprocess.PIPE, stdout=out, stderr=subprocess.DEVNULL,
                                   start_new_session=True)
    try:
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def megabytes(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def watch(bench: Bench, command: Command, length: float) -> tuple[float, float, float]:
    """Its CPU time, and the peak of its memory at half time and at the end."""
    with running(bench, command, "out") as pid:
        time.sleep(length / 2)
        half = megabytes(pid, "VmHWM")
        time.sleep(length / 2)
        return own_cpu_seconds(pid), half, megabytes(pid, "VmHWM")


def add_own_rows(bench: Bench, name: str, delay: float, half: float, peak: float) -> None:
    views = [json.loads(line) for line in (bench.folder / "out").read_text().split("\n")[:-1]]
    late = max(abs(view["elapsed_ns"] / 1e9 - delay * number)
               for number, view in enumerate(views) if number)
    age = max(view["age_ns"] for view in views) / 1e9
    lost = views[-1]["total_lost"]
    bench.row(f"{name}: lost; latest refresh; oldest view",
              f"{lost} of {views[-1]['total_samples']:,}; {seconds(late)}; {seconds(age)}",
              target="none; on time", met=not lost and late < delay / 10 and age < delay)
    bench.row(f"{name}: peak memory at half time, at the end", f"{half:.0f} MB, {peak:.0f} MB",
              target="under 100 MB, level", met=peak < 100 and peak < 1.1 * half)


def first_rows_seconds(bench: Bench) -> float:
    started = time.perf_counter()
    with subprocess.Popen([str(bench.percore), "top", "--json"], env=bench.env,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as top:
        assert top.stdout
        next(line for line in top.stdout if json.loads(line)["events"][0]["rows"])
        taken = time.perf_counter() - started
        top.terminate()
    return taken


def add_start_row(bench: Bench) -> None:
    threads = 2000 if bench.quick else 10000
    with crowd(bench, threads // THREADS):
        taken = statistics.median(first_rows_seconds(bench) for _ in range(5))
    bench.row(f"first rows of `top` among {threads:,} threads", seconds(taken), target="300 ms",
              met=taken <= 0.3)


def on_each_cpu(command: str) -> Command:
    return ["sh", "-c", f"for i in $(seq {os.cpu_count()}); do {command} & done; wait"]


def compare(bench: Bench, name: str, sampling: Command, at_least: float) -> None:
    length = 6 if bench.quick else 20
    top: Command = ["top", "-g", *sampling, "-d", 2]
    cpu, half, peak = watch(bench, [bench.percore, *top, "--json"], length)
    add_own_rows(bench, name, 2, half, peak)
    times = {"percore": cpu}
    for peer, perf in bench.perfs.items():
        times[peer] = watch(bench, [perf, *top, "--stdio"], length)[0]
    bench.ratio_row(f"{name}: CPU time in {length} s", times, at_least)


def run(bench: Bench) -> None:
    add_start_row(bench)
    maze = bench.compile("tests/workloads/maze.c")
    highest = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    with running(bench, on_each_cpu(f"{maze} 9999 24")):
        compare(bench, "`top -g -F 25000`", ("-F", 25000), 5)
        compare(bench, f"`top -g -F {highest}`", ("-F", highest), 4)
    with running(bench, on_each_cpu(f"{bench.compile('bench/programs/paced_faults.c')} 100000")):
        compare(bench, "`top -g` on 100,000 page faults a second for each CPU",
                ("-e", "page-faults", "-c", 1), 4)

    soak = 6 if bench.quick else int(os.environ.get("PERCORE_TOP_SOAK_SECONDS", 600))
    with running(bench, ["sh", "-c", f"while :; do {maze} 0.002 24; done"]):
        _, half, peak = watch(bench, [bench.percore, "top", "-g", "--json"], soak)
    add_own_rows(bench, f"`top -g` for {soak} s of constant forking", 2, half, peak)
