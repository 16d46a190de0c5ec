"""sched beside perf, on a pipe ping-pong: recording it, and reading what perf recorded of it."""
import json
import statistics
from pathlib import Path

import recordings
from harness import Bench, Command, seconds
from suites.record import clear
from suites.script import WITH_TRACEFS

ROUNDS = 150000
EVENTS = 1800000
FLOORS = ("only counted", "stored and never read")


def floors(bench: Bench, *events: str) -> dict[str, Command]:
    """What the kernel alone does for the same tracepoints."""
    return dict(zip(FLOORS, [
        (bench.percore, "stat", "-o", "counts", *events, "--"),
        (bench.percore, "record", "-q", "--overwrite", "-m", "1M", "-o", "out", *events, "--")]))


def floor_row(bench: Bench, slowdown: dict[str, float]) -> None:
    bench.row("its floor: the tracepoints " + "; ".join(FLOORS),
              "; ".join(f"{slowdown[name]:.2f}x" for name in FLOORS))


def self_timed(*job: Path | int) -> Command:
    """The workload times itself, so that no recorder's start or end counts as slowdown."""
    timer = 'start=$EPOCHREALTIME; "$@"; echo "$start $EPOCHREALTIME" >took'
    return ("bash", "-c", timer, "timer", *job)


def time_taken(bench: Bench) -> float:
    start, end = (bench.folder / "took").read_text().replace(",", ".").split()
    return float(end) - float(start)


def recording(bench: Bench, ping_pong: Path) -> None:
    job = self_timed(ping_pong, ROUNDS // (15 if bench.quick else 1))
    commands: dict[str, Command] = {"alone": job}
    commands.update({name: (*WITH_TRACEFS, program, "sched", "record", "-q", "-o", "out", *job)
                     for name, program in {"percore": bench.percore, **bench.perfs}.items()})
    for name, floor in floors(bench, "-a", "-e", "sched:sched_switch,sched:sched_waking").items():
        commands[name] = (*floor, *job)
    cpu: dict[str, list[float]] = {name: [] for name in commands}
    took: dict[str, list[float]] = {name: [] for name in commands}
    lost = 0
    for turn in range(2 if bench.quick else 8):
        for name, command in commands.items():
            clear(bench)
            cost = bench.cost(command)
            if name == "percore":
                info = json.loads(bench.output(bench.percore, "info", "--json", "-i", "out"))
                lost += info["lost"]
            if turn:  # the first warms the caches of binaries
                cpu[name].append(cost.cpu)
                took[name].append(time_taken(bench))
    for name in ("alone", *FLOORS):
        del cpu[name]
    bench.ratio_row("`sched record` on a pipe ping-pong: the recorder's CPU time",
                    {name: statistics.median(runs) for name, runs in cpu.items()}, 5)
    alone = statistics.median(took.pop("alone"))
    slower = {name: statistics.median(runs) / alone for name, runs in took.items()}
    best = min(bench.perfs, key=lambda name: slower[name])
    bench.row("the same: slowdown of the ping-pong", f"{slower['percore']:.2f}x",
              f"{best}: {slower[best]:.2f}x", f"{lost:,} events lost", "1.3x, none lost",
              slower["percore"] <= 1.3 and not lost)
    floor_row(bench, slower)


def made_by_perf(bench: Bench, ping_pong: Path, name: str, rounds: int) -> Path:
    """perf makes it, so that neither reader has its own form."""
    bench.output(*WITH_TRACEFS, next(iter(bench.perfs.values())), "sched", "record", "-q",
                 "-m", "64M", "-o", name, ping_pong, rounds)
    return bench.folder / name


def reading(bench: Bench, ping_pong: Path) -> None:
    trial = made_by_perf(bench, ping_pong, "trial.data", 10000)
    rounds = 10000 * EVENTS // (20 if bench.quick else 1) // recordings.sample_count(bench, trial)
    small = made_by_perf(bench, ping_pong, "small.data", rounds)
    large = made_by_perf(bench, ping_pong, "large.data", 10 * rounds)
    count = recordings.sample_count(bench, small)
    scale = recordings.sample_count(bench, large) / count
    for view, at_least in (("latency", 8), ("timehist", 5)):
        commands: dict[str, Command] = {
            name: (*WITH_TRACEFS, perf, "sched", view, "-i", small)
            for name, perf in bench.perfs.items()}
        commands["percore"] = (*WITH_TRACEFS, bench.percore, "sched", view, "-i", small)
        commands["large"] = (*WITH_TRACEFS, bench.percore, "sched", view, "-i", large)
        costs = bench.compare(commands)
        more, ours = costs.pop("large"), costs["percore"]
        bench.ratio_row(f"`sched {view}`, {count:,} events",
                        {name: cost.wall for name, cost in costs.items()}, at_least)
        best = min(bench.perfs, key=lambda name: costs[name].peak_mb)
        bench.row("the same: memory", f"{ours.peak_mb:.0f} MB",
                  f"{best}: {costs[best].peak_mb:.0f} MB", "", "30 MB", ours.peak_mb <= 30)
        growth = more.wall / ours.wall
        bench.row(f"the same, on {scale:.1f} times the events",
                  f"{seconds(more.wall)}, {more.peak_mb:.0f} MB", "", f"{growth:.1f}x the time",
                  f"{1.1 * scale:.0f}x, the same memory",
                  growth <= 1.1 * scale and more.peak_mb <= 1.1 * ours.peak_mb + 1)


def run(bench: Bench) -> None:
    ping_pong = bench.compile("tests/workloads/ping_pong.c")
    recording(bench, ping_pong)
    clear(bench)
    reading(bench, ping_pong)
