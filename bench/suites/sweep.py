"""Starting among many processes: how soon a recording is done, and how soon /proc is all read."""
import contextlib
import json
import shutil
import statistics
import subprocess
from typing import Iterator

from harness import Bench, Command, seconds

THREADS = 10
MAPPINGS = 200


@contextlib.contextmanager
def crowd(bench: Bench, processes: int) -> Iterator[None]:
    program = bench.compile("bench/programs/crowd.c")
    with subprocess.Popen([program, str(processes), str(THREADS), str(MAPPINGS)],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if int(process.stdout.readline()) != processes:
            raise RuntimeError("not all of the crowd could start")
        yield


def unnamed_samples(bench: Bench) -> tuple[int, int]:
    """Samples whose thread has no name, and all samples. A task that is past its exit has no id."""
    report = json.loads(bench.output(bench.percore, "report", "--json", "--sort", "comm"))
    rows = [row for event in report["events"] for row in event["rows"]]
    unnamed = [row for row in rows if row["comm"][:1] == ":" and row["comm"] != ":-1"]
    return sum(row["samples"] for row in unnamed), sum(row["samples"] for row in rows)


def run(bench: Bench) -> None:
    processes = 200 if bench.quick else 1000
    among = f"{processes:,} processes of {THREADS} threads"
    record: Command = [bench.percore, "record", "-q", "-a"]
    waiter: Command = ["--", bench.compile("bench/programs/await_names.c"), "perf.data", "crowd",
                       processes * THREADS + 1]
    peers: dict[str, Command] = {
        name: [perf, "record", "-q", "-a", "-B", "-N", "--no-bpf-event", "-o", "peer.data", "true"]
        for name, perf in bench.perfs.items()}

    def clear() -> None:
        for name in ("perf.data", "perf.data.old"):
            shutil.rmtree(bench.folder / name, ignore_errors=True)

    def sweep_seconds(width: int) -> float:
        clear()
        return float(bench.output(*record, f"--num-thread-synthesize={width}", *waiter))

    with crowd(bench, processes):
        cold = bench.cost([*record, "true"], env={"PERCORE_CACHE": str(bench.folder / "cache")})
        bench.cost([*record, "true"])
        costs = bench.compare({
            **peers,
            "whole": [*record, *waiter],
            "percore": [*record, "true"],
        }, repeats=7, before=clear)
        unnamed, samples = unnamed_samples(bench)
        turns = [(sweep_seconds(1), sweep_seconds(2)) for _ in range(1 if bench.quick else 9)]

    wall = {name: cost.wall for name, cost in costs.items()}
    theirs = {name: wall[name] for name in peers}
    bench.ratio_row(f"`record -a -- true` among {among}", {"percore": wall["percore"], **theirs}, 8)
    bench.row("the same with a cold cache", seconds(cold.wall))
    bench.row("its samples without a name", f"{unnamed} of {samples}", target="0", met=not unnamed)
    bench.ratio_row("recording until all of them are described",
                    {"percore": wall["whole"], **theirs}, 4)
    one, two = (statistics.median(column) for column in zip(*turns))
    bench.row("the sweep alone, by two threads", seconds(two),
              f"one thread: {seconds(one)}", f"{one / two:.1f}x", "1.7x", one / two >= 1.7)
