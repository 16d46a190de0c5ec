"""What it costs to count a million cheap system calls, beside perf trace -s and strace -c."""
import json
import re
import shutil
import statistics

from harness import Bench, Command
from suites.record import clear
from suites.scheduler import FLOORS, floor_row, floors

# perf mounts tracefs by itself. unshare becomes the program, so it adds no process.
OWN_MOUNTS = ("unshare", "-m")


def lost_calls(name: str, summary: str, calls: int) -> int:
    if name == "percore":
        rows = json.loads(summary)["rows"]
        return calls - sum(int(row["count"]) for row in rows if row["name"] == "getppid")
    found = re.search(r"(\d+) +getppid" if name == "strace" else r"getppid +(\d+)", summary)
    return calls - int(found[1] if found else 0)


def run(bench: Bench) -> None:
    calls = 50_000 if bench.quick else 1_000_000
    work: Command = (bench.compile("tests/workloads/syscalls.c"), "cheap", calls, "took")
    tools: dict[str, Command] = {
        "alone": (), "percore": (bench.percore, "trace", "-s", "--json", "-o", "summary"),
        **{name: (*OWN_MOUNTS, perf, "trace", "-s", "-o", "summary")
           for name, perf in bench.perfs.items()}}
    tools.update(floors(bench, "-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"))
    if shutil.which("strace"):
        tools["strace"] = ("strace", "-f", "-c", "-o", "summary")

    cpu: dict[str, list[float]] = {name: [] for name in tools}
    took: dict[str, list[int]] = {name: [] for name in tools}
    lost = dict.fromkeys(tools, 0)
    for repeat in range(1 if bench.quick else 5):
        for name, tool in tools.items():
            if name == "strace" and repeat:
                continue
            clear(bench)
            cpu[name].append(bench.cost([*tool, *work]).cpu)
            took[name].append(int((bench.folder / "took").read_text()))
            if tool and name not in FLOORS:
                summary = (bench.folder / "summary").read_text()
                lost[name] = max(lost[name], lost_calls(name, summary, calls))

    alone = statistics.median(took.pop("alone"))
    slowdown = {name: statistics.median(times) / alone for name, times in took.items()}
    for name in FLOORS:
        del took[name]
    peers = [name for name in took if name != "percore"]
    what = f"`trace -s`, {calls:,} cheap calls"
    bench.ratio_row(f"{what}: own CPU time",
                    {name: statistics.median(cpu[name]) for name in took}, at_least=10)
    bench.row(f"{what}: slowdown", f"{slowdown['percore']:.2f}x",
              ", ".join(f"{name}: {slowdown[name]:.2f}x" for name in peers), "", "at most 2.2x",
              slowdown["percore"] <= 2.2)
    floor_row(bench, slowdown)
    bench.row(f"{what}: calls lost, at most", f"{lost['percore']:,}",
              ", ".join(f"{name}: {lost[name]:,}" for name in peers), "", "none",
              not lost["percore"])

    few, many = (bench.instructions([*tools["percore"], "-m", "64M", work[0], "cheap", count])
                 for count in (10_000, 110_000))
    bench.row("`trace -s`: own instructions for each call", f"{(many - few) / 100_000:.0f}")
