"""report beside perf and samply, on recordings that perf made."""
import os
from collections import Counter
from pathlib import Path

import recordings
from harness import Bench, Command, Cost, seconds

FLAT = ("--no-children", "-g", "none")

# A sample belongs to the first stage whose function is on its stack.
STAGES = {"input_open": "open", "merge_frames": "name", "profile_build": "merge",
          "profile_read": "scan", "call_trees_build": "call trees", "histogram_create": "rows",
          "report_write_text": "print", "main": "other"}


def megabytes(value: float) -> str:
    return f"{value:.0f} MB"


def ours(bench: Bench, path: Path, *options: str) -> Command:
    return [bench.percore, "report", "--stdio", "-i", path, *options]


def against_perf(bench: Bench, path: Path, *options: str, repeats: int) -> dict[str, Cost]:
    peers: dict[str, Command] = {name: [perf, "report", "--stdio", "-i", path, *options]
                                 for name, perf in bench.perfs.items()}
    costs = bench.compare(peers, repeats)
    return {**costs, **bench.compare({"percore": ours(bench, path, *options)}, 5)}


def walls(costs: dict[str, Cost]) -> dict[str, float]:
    return {name: cost.wall for name, cost in costs.items()}


def peaks(costs: dict[str, Cost]) -> dict[str, float]:
    return {name: cost.peak_mb for name, cost in costs.items()}


def headline(bench: Bench, path: Path) -> None:
    size = f"{recordings.sample_count(bench, path):,} samples, {path.stat().st_size >> 20} MB"
    floor = bench.compare({"cat": ["cat", path]})["cat"]
    bench.row(f"floor: a plain read on one core ({size})", seconds(floor.wall))
    flat = against_perf(bench, path, *FLAT, repeats=3)
    bench.ratio_row("flat report", walls(flat), 25)
    default = against_perf(bench, path, repeats=1)
    bench.ratio_row("default report, with children and call graphs", walls(default), 40)
    bench.ratio_row("its peak memory", peaks(default), 5, megabytes)
    callers = against_perf(bench, path, "--no-children", repeats=1)
    bench.ratio_row("call graphs without children", walls(callers), 40)


def compile_alone(bench: Bench) -> None:
    path = recordings.compile_alone(bench)
    for name, options, target in (("flat report", FLAT, 25), ("default report", (), 40),
                                  ("call graphs without children", ("--no-children",), 40)):
        bench.ratio_row(f"a compile alone: {name}",
                        walls(against_perf(bench, path, *options, repeats=1)), target)


def scaling(bench: Bench, path: Path) -> None:
    for name, options in (("flat", FLAT), ("default", ())):
        commands = {jobs: ours(bench, path, "-j", jobs, *options) for jobs in "12"}
        commands["pair"] = ["sh", "-c", '"$@" & "$@"; wait', "sh", *commands["1"]]
        costs = bench.compare(commands, 9)
        gain = costs["1"].wall / costs["2"].wall
        bench.row(f"{name} report, two jobs against one", seconds(costs["2"].wall),
                  f"one job: {seconds(costs['1'].wall)}", f"{gain:.2f}x", "1.7x", gain >= 1.7)
        bench.row("ceiling: two separate reports of one job at once", seconds(costs["pair"].wall),
                  result=f"{2 * costs['1'].wall / costs['pair'].wall:.2f}x")

    costs = bench.compare({str(scale): ours(bench, recordings.few_stacks(bench, scale))
                           for scale in (1, 10)}, 5)
    small, large = costs["1"], costs["10"]
    bench.row("ten times the samples, same stacks: time", seconds(large.wall),
              f"a tenth: {seconds(small.wall)}", f"{large.wall / small.wall:.1f}x",
              "at most 11x", large.wall <= 11 * small.wall)
    bench.row("its peak memory", megabytes(large.peak_mb), f"a tenth: {megabytes(small.peak_mb)}",
              f"{large.peak_mb / small.peak_mb:.2f}x", "the same, within 10%",
              large.peak_mb <= 1.1 * small.peak_mb)


def distinct(bench: Bench) -> None:
    path = recordings.all_distinct(bench)
    costs = against_perf(bench, path, repeats=1)
    bench.ratio_row("all stacks distinct, against perf", walls(costs), 15)
    if not bench.samply:
        bench.row("all stacks distinct, against samply", "", "samply is not installed")
        return
    costs = bench.compare({"percore": ours(bench, path), "samply import": [
        bench.samply, "import", "--save-only", "-o", "profile.json", path]})
    bench.ratio_row("all stacks distinct, against samply", walls(costs), 1)
    bench.ratio_row("its peak memory", peaks(costs), 1, megabytes)


def serial_shares(bench: Bench, path: Path) -> None:
    """Profiles one job. What runs outside parallel_for() would stay on one core."""
    bench.output(bench.percore, "record", "-q", "--call-graph", "dwarf", "-e", "cpu-clock", "-o",
                 "self.data", "sh", "-c", 'exec "$@" > /dev/null', "sh",
                 *ours(bench, path, "-j", "1"))
    total: Counter[str] = Counter()
    serial: Counter[str] = Counter()
    for line in bench.output(bench.percore, "export", "--format", "folded", "--no-inline", "-i",
                             "self.data", "-o", "-").splitlines():
        stack, weight = line.rsplit(" ", 1)
        frames = set(stack.split(";"))
        stage = next((name for function, name in STAGES.items() if function in frames), "other")
        for key in (stage, "all"):
            total[key] += int(weight)
            serial[key] += 0 if "parallel_for" in frames else int(weight)
    for stage in (*STAGES.values(), "all"):
        if total[stage]:
            share = serial[stage] / total[stage]
            bench.row(f"default report, stage '{stage}': {total[stage] / total['all']:.0%} of it",
                      f"{share:.1%} serial", result=f"at most {1 / (share + (1 - share) / 64):.0f}x"
                      " on 64 cores")


def run(bench: Bench) -> None:
    path = recordings.mixed(bench)
    headline(bench, path)
    compile_alone(bench)
    if len(os.sched_getaffinity(0)) > 1:
        scaling(bench, path)
    distinct(bench)
    serial_shares(bench, path)
