"""In emulated guests: the blind gap after a CPU comes up, and how recording scales with CPUs."""
import json
import shutil
import statistics
from pathlib import Path

from harness import ROOT, Bench, seconds

MAIN = """\
. ./lib.sh
export OUT=$PWD BIN=/run/bin PATH=/run/bin:$PATH HOME=/run/home {settings}
cp -a bin /run/bin
mkdir $HOME /run/work
cd /run/work
sh -e -c ". $OUT/lib.sh; . $OUT/script.sh" && cp -a /run/work $OUT
"""


def in_guest(bench: Bench, script: str, cpus: int, settings: str) -> Path:
    """Runs a script of bench/guest/, and gives the folder that it filled."""
    folder = bench.folder / f"{script}-{cpus}"
    (folder / "bin").mkdir(parents=True)
    for program in (bench.percore, bench.compile("tests/workloads/faults.c")):
        shutil.copy(program, folder / "bin")
    shutil.copy(ROOT / "tests" / "guest" / "lib.sh", folder)
    shutil.copy(ROOT / "bench" / "guest" / f"{script}.sh", folder / "script.sh")
    (folder / "main.sh").write_text(MAIN.format(settings=settings))
    # Many emulator threads on few host CPUs spend their time spinning on each other's locks.
    accel = "tcg,thread=multi" if script == "gaps" else "tcg,thread=single"
    try:
        bench.output(ROOT / "scripts" / "run-guest", "-t", 1500, "-x", accel,
                     "-s", f"{cpus},sockets=2,cores={cpus // 4},threads=2", folder)
    except RuntimeError as error:
        raise RuntimeError((folder / "log").read_text()) from error
    return folder / "work"


def blind_gap(bench: Bench) -> None:
    work = in_guest(bench, "gaps", 4, f"ROUNDS={5 if bench.quick else 30}")
    entries = map(json.loads, (work / "gaps" / "timeline.jsonl").read_text().splitlines())
    gaps = [entry["length_ns"] / 1e9 for entry in entries if entry["type"] == "gap"]
    median = statistics.median(gaps)
    bench.row("blind gap from a CPU's uevent to its events running, median (emulated)",
              f"{seconds(median)} (longest of {len(gaps)}: {seconds(max(gaps))})",
              "perf: the rest of the run", target="under 10 ms", met=median < 0.01)


def read_counts(path: Path) -> list[float]:
    """System calls, wake-ups and seconds."""
    *counts, start, end = (float(line.split(",")[0]) for line in path.read_text().splitlines()
                           if line[:1].isdigit())
    return [*counts, end - start]


def scaling(bench: Bench) -> None:
    first: list[float] = []
    for cpus in (4,) if bench.quick else (4, 16, 64):
        work = in_guest(bench, "scaling", cpus, f"FAULTS=10000 SETTLE={2 + cpus // 8}")
        info = {name: json.loads(bench.output(bench.percore, "info", "--json", "-i", work / name))
                for name in ("percore", "perf", "threads")}
        lost = {name: one["lost"] / (one["lost"] + one["samples"]) for name, one in info.items()}
        bench.row(f"samples lost on {cpus} busy CPUs with 128 KiB rings (emulated)",
                  f"{lost['percore']:.1%}",
                  f"perf: {lost['perf']:.1%}; with --threads: {lost['threads']:.1%}",
                  target="no more than with --threads", met=lost["percore"] <= lost["threads"])

        # Emulated CPUs share the host's, so a run on more of them is longer, and holds more of the
        # wake-ups that come by the clock. Those are measured apart, and taken out.
        *idle, idle_s = read_counts(work / "idle")
        *busy, busy_s = read_counts(work / "busy")
        bench.row(f"system calls and wake-ups a second for each of {cpus} idle CPUs",
                  ", ".join(f"{count / idle_s / cpus:.1f}" for count in idle))
        costs = [(count - rest * busy_s / idle_s) * 1000 / info["percore"]["samples"]
                 for count, rest in zip(busy, idle)]
        first = first or costs
        growth = max(cost / base for cost, base in zip(costs, first))
        bench.row(f"system calls and wake-ups beyond those, for 1,000 samples on {cpus} CPUs",
                  ", ".join(f"{cost:.1f}" for cost in costs), result=f"{growth:.2f}x of 4 CPUs",
                  target="no growth (1.25x)", met=growth <= 1.25 if cpus > 4 else None)


def run(bench: Bench) -> None:
    blind_gap(bench)
    scaling(bench)
