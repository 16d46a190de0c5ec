"""script beside perf, on a million call-chain samples of a compile and of many distinct stacks,
and on scheduler tracepoints."""
import recordings
from harness import Bench, Command, seconds

SCHEDULER_EVENTS = ",".join(f"sched:sched_{name}" for name in (
    "switch", "waking", "wakeup", "stat_runtime", "migrate_task"))
WITH_TRACEFS = ("unshare", "-m", "sh", "-c", "[ -d /sys/kernel/tracing/events ] || "
                'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh")


def tracepoints(bench: Bench) -> None:
    """perf makes the recording, so that neither reader has its own form."""
    bench.output(*WITH_TRACEFS, next(iter(bench.perfs.values())), "record", "-q", "-m", "64M",
                 "-o", "sched.data", "-e", SCHEDULER_EVENTS,
                 bench.compile("tests/workloads/ping_pong.c"), 10000 if bench.quick else 150000)
    readers = {"percore": bench.percore, **bench.perfs}
    costs = bench.compare({name: [*WITH_TRACEFS, reader, "script", "-i", "sched.data"]
                           for name, reader in readers.items()})
    count = recordings.sample_count(bench, bench.folder / "sched.data")
    bench.ratio_row(f"`script`, {count:,} scheduler tracepoints",
                    {name: cost.wall for name, cost in costs.items()}, 8)


def run(bench: Bench) -> None:
    path = recordings.mixed(bench)
    ours: Command = [bench.percore, "script", "-i", path]
    commands: dict[str, Command] = {"percore": ours, "one job": [*ours, "-j", "1"]}
    commands.update({name: [perf, "script", "-i", path] for name, perf in bench.perfs.items()})
    costs = bench.compare(commands)

    alone = costs.pop("one job").wall
    bench.ratio_row(f"`script`, {recordings.sample_count(bench, path):,} samples",
                    {name: cost.wall for name, cost in costs.items()}, 4)
    gain = alone / costs["percore"].wall
    bench.row("`script`, all CPUs against one job", seconds(costs["percore"].wall),
              f"one job: {seconds(alone)}", f"{gain:.1f}x", "1.7x", gain >= 1.7)
    tracepoints(bench)
