"""What counting costs: start-up, short intervals, and looks at a large hierarchy."""
import re
import statistics
from pathlib import Path

from harness import Bench, Command, seconds

# Named, because the default events differ between versions of perf.
EVENTS = "task-clock,context-switches,cpu-migrations,page-faults"


def programs(bench: Bench) -> dict[str, Path]:
    return {"percore": bench.percore, **bench.perfs}


def own_cpu(bench: Bench, measure: str, words: Command, repeats: int) -> None:
    costs = bench.compare({name: [program, "stat", *words]
                           for name, program in programs(bench).items()}, repeats)
    bench.ratio_row(measure, {name: cost.cpu for name, cost in costs.items()}, 4)


def interval_times(bench: Bench) -> list[float]:
    text = (bench.folder / "counts").read_text()
    return sorted({float(time) for time in re.findall(r"^ *([\d.]+),", text, re.MULTILINE)})


def drift(bench: Bench, puppet: Path) -> None:
    threads, ms = (400, 1000) if bench.quick else (4000, 5000)
    found = {}
    for name, program in programs(bench).items():
        bench.output(program, "stat", "-x,", "-o", "counts", "-I", 100, "-e", EVENTS,
                     puppet, "idle", threads, "sleep", ms)
        # Later ones compete with thousands of exits: such lateness is not drift.
        times = [time for time in interval_times(bench) if time < ms / 1000]
        found[name] = 100 * (times[-1] / (0.1 * len(times)) - 1)
    ours = found.pop("percore")
    best = min(found, key=lambda name: found[name])
    bench.row(f"drift of `stat -I 100` on {threads:,} threads", f"{ours:.2f}%",
              f"{best}: {found[best]:.2f}%", target="under 0.5%", met=ours < 0.5)


def look_cost(bench: Bench, puppet: Path, hierarchy: str, threads: int) -> float:
    """The CPU time of a run, less that of the same run without looks, for each look."""
    ms = 500 if bench.quick else 3000
    costs = bench.compare({
        str(interval): [bench.percore, "stat", "-x,", "-o", "counts", "-I", interval, "-e", EVENTS,
                        f"--hierarchy={hierarchy}", puppet, "idle", threads - 1, "sleep", ms]
        for interval in (1000000, 100)})
    return max(costs["100"].cpu - costs["1000000"].cpu, 0) / (len(interval_times(bench)) - 1)


def fork_cost(bench: Bench, puppet: Path) -> None:
    forks = 300 if bench.quick else 5000
    work: Command = [puppet, "cpu", 0, "forks", forks]
    counted: Command = [bench.percore, "stat", "-e", EVENTS]
    commands: dict[str, Command] = {
        "bare": work,
        "without `--hierarchy`": [*counted, *work],
        "with `--hierarchy` (either)": [*counted, "-I", 1000000, "--hierarchy=collected", *work],
    }
    rounds = [bench.compare(commands, 1) for _ in range(1 if bench.quick else 7)]
    for name in list(commands)[1:]:
        added = statistics.median(costs[name].wall - costs["bare"].wall for costs in rounds) / forks
        bench.row(f"what four counters add to a fork and exit, {name}", f"{added * 1e6:.0f} µs")


def run(bench: Bench) -> None:
    puppet = bench.compile("tests/workloads/puppet.c")
    own_cpu(bench, "CPU time of `stat -- true`", ["--", "true"], 31)
    own_cpu(bench, "CPU time of `stat -a -I 10` for 2 s", ["-a", "-I", 10, "--", "sleep", 2], 3)
    drift(bench, puppet)
    for threads in (1, 100) if bench.quick else (1, 100, 5000):
        for hierarchy in ("full", "collected"):
            bench.row(f"a {hierarchy} look at four events in {threads:,} living threads",
                      seconds(look_cost(bench, puppet, hierarchy, threads)))
    fork_cost(bench, puppet)
