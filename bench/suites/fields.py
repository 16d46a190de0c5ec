"""report by the fields of tracepoints, and by latency, beside perf on recordings that it made."""
import recordings
from harness import Bench, Command
from suites.script import WITH_TRACEFS


def compare(bench: Bench, measure: str, perfs: list[str], options: Command) -> None:
    readers = {"percore": bench.percore, **{name: bench.perfs[name] for name in perfs}}
    costs = bench.compare({name: [*WITH_TRACEFS, reader, "report", "--stdio", *options]
                           for name, reader in readers.items()})
    bench.ratio_row(measure, {name: cost.wall for name, cost in costs.items()}, 2)


def run(bench: Bench) -> None:
    trips: Command = (bench.compile("tests/workloads/ping_pong.c"),
                      10000 if bench.quick else 200000)
    oldest, newest = min(bench.perfs.items()), max(bench.perfs.items())
    bench.output(*WITH_TRACEFS, oldest[1], "record", "-q", "-m", "64M", "-o", "fields.data", "-e",
                 "sched:sched_switch,sched:sched_stat_runtime", *trips)
    count = recordings.sample_count(bench, bench.folder / "fields.data")
    for keys in "next_comm,prev_state,runtime", "trace":
        compare(bench, f"`report -s {keys}`, {count:,} tracepoints", list(bench.perfs),
                ("-i", "fields.data", "-s", keys))

    if "--latency" not in bench.output("sh", "-c", '"$0" record -h 2>&1; true', newest[1]):
        return
    bench.output(newest[1], "record", "-q", "-m", "64M", "-o", "latency.data", "--latency", *trips)
    compare(bench, "`report --latency`, a pipe ping-pong", [newest[0]],
            ("-i", "latency.data", "--latency"))
