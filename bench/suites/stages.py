"""Making less data on each lane: what aggregating saves, what following by CPU finds, and what a
filter costs."""
import json
import shutil
from typing import Any

from harness import Bench, Command, Word
from suites.record import compile_command


def record(bench: Bench, *words: Word) -> int:
    """Gives the bytes written, sideband and header included."""
    shutil.rmtree(bench.folder / "perf.data", ignore_errors=True)
    bench.output(bench.percore, "record", "-q", "-e", "cpu-clock", *words)
    return sum(path.stat().st_size for path in (bench.folder / "perf.data").glob("data*"))


def report(bench: Bench) -> Any:
    return json.loads(bench.output(bench.percore, "report", "--json", "--sort", "comm"))


def aggregate(bench: Bench) -> None:
    spin: Command = (bench.compile("tests/workloads/spin.c"), 2000 if bench.quick else 10000)
    jobs: list[tuple[str, Command, int]] = [("a steady loop", spin, 20),
                                            ("a compile", compile_command(bench), 0)]
    for what, job, least in jobs:
        whole = record(bench, "-g", "-F", 20000, "--", *job)
        summed = record(bench, "-g", "-F", 20000, "--aggregate", "--", *job)
        bench.row(f"`--aggregate -g` at 20 kHz on {what}: size", f"{summed / 1024:,.0f} KiB",
                  f"without it: {whole / 1024:,.0f} KiB", f"{whole / summed:.1f}x",
                  f"{least}x" if least else "", whole >= least * summed if least else None)


def follow(bench: Bench) -> None:
    count = 2000
    script = ("sh", "-c", f"for i in $(seq {count}); do /bin/true; done")
    covered = used = 0
    # One run has about a hundred samples, too few to tell 90% from 100%.
    for _ in range(1 if bench.quick else 20):
        record(bench, "-F", 99, "--follow=cpu", "--", *script)
        time = report(bench)["time"]
        covered += time["covered_ns"]
        used += time["user_ns"] + time["system_ns"]
    name, perf = list(bench.perfs.items())[-1]
    bench.output(perf, "record", "-q", "-e", "cpu-clock", "-F", 99, "-o", "peer.data", *script)
    theirs = bench.output(perf, "script", "-i", "peer.data", "-F", "comm").split().count("true")
    bench.row(f"`--follow=cpu -F 99` on {count:,} short processes: CPU time that is sampled",
              f"{covered / used:.0%}", f"{name}: {theirs} samples in them", target="90%",
              met=covered >= 0.9 * used)


def instructions(bench: Bench) -> None:
    spin = (bench.compile("tests/workloads/spin.c"), 1000 if bench.quick else 5000)
    samples = int(spin[1]) * 10
    for stage in ("--keep comm=spin", "--drop dso=libc*", "--aggregate"):
        total = bench.instructions([bench.percore, "record", "-q", "-e", "cpu-clock", "-F", 10000,
                                    "-g", *stage.split(), "--", *spin])
        if not 0.9 * samples < report(bench)["samples"] < 1.1 * samples:
            raise RuntimeError(f"{stage} did not keep about {samples} samples")
        bench.row(f"`record -g {stage}`: instructions a sample, start-up included",
                  f"{total / samples:,.0f}")


def run(bench: Bench) -> None:
    aggregate(bench)
    follow(bench)
    instructions(bench)
