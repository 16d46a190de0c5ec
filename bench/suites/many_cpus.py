"""What the threads outside the lanes do on 4 to 1,024 CPUs, whose rings are made up.

bench/programs/many_cpus.c stands in for the kernel; all else is the real program. Each case runs
with and without forks. It runs under callgrind for instructions, and by itself for system calls,
wake-ups and CPU time.
"""
import collections
import dataclasses
import re
import shlex
from pathlib import Path

from harness import Bench, Command

SAMPLE_HZ, FORK_HZ = 1000, 50
SAMPLING: Command = ("-a", "-e", "cpu-clock", "-F", SAMPLE_HZ)
MODES: dict[str, Command] = {
    # Small copies in small rings wake a lane about as often as large ones in the default rings.
    "record with dwarf": ("record", "-q", *SAMPLING, "--call-graph", "dwarf,512", "-m", "128K"),
    "top -g": ("top", "--json", "-g", "-d", 0.5, *SAMPLING),
}
ROLE_BY_FUNCTION = {"write_record": "kernel", "lane_serve": "lane", "tracker_pass": "tracker",
                    "live_refresh": "viewer"}
ROLE_BY_NAME = {"made-up-kernel": "kernel", "percore-tracker": "tracker", "percore-view": "viewer",
                "percore": "conductor"}
# What a fork adds to the system calls and wake-ups is too near 0 for a ratio of its own.
UNITS = {"a sample": {"sample": 1},
         f"a fork and {SAMPLE_HZ // FORK_HZ} samples": {"fork": 1, "sample": SAMPLE_HZ // FORK_HZ}}
SERIAL = ("tracker", "conductor", "viewer")

Figures = collections.Counter[tuple[str, str]]  # by role and measure


@dataclasses.dataclass
class Outcome:
    samples: int
    forks: int
    figures: Figures


def add_callgrind_thread(path: Path, figures: Figures) -> None:
    """A thread's share of parallel loops is not serial."""
    functions, callee, in_call, own, in_loops = set(), "", False, 0, 0
    text = path.read_text(errors="replace")
    for line in text.splitlines():
        if line.startswith("fn="):
            functions.add(line[3:])
        elif line.startswith("cfn="):
            callee = line[4:]
        elif line.startswith("calls="):
            in_call = True
        elif line[:1].isdigit():
            cost = sum(int(word) for word in line.split()[1:2])
            own += 0 if in_call else cost
            in_loops += cost if in_call and callee == "parallel_for" else 0
            in_call = False
    role = next((role for name, role in ROLE_BY_FUNCTION.items() if name in functions),
                "conductor" if re.search(r"(?m)^thread: 1$", text) else "workers")
    figures[role, "instructions"] += own - in_loops
    figures["workers", "instructions"] += in_loops


def run_once(bench: Bench, command: Command, cpus: int, fork_hz: int, counted: bool) -> Outcome:
    warm, slow = (1 + cpus // 64, 6 + cpus // 7) if counted else (1 + cpus // 128, 1 + cpus // 48)
    valgrind = ("valgrind -q --tool=callgrind --instr-atstart=no --separate-threads=yes "
                "--compress-strings=no --compress-pos=no --fair-sched=yes "
                f"--max-threads={cpus + 200} --callgrind-out-file=callgrind " if counted else "")
    folder = "/sys/devices/system/cpu"
    script = f"""rm -rf callgrind* perf.data* many_cpus.out; ulimit -n $(ulimit -Hn)
        mount -t tmpfs none {folder} && mount -t tmpfs none /sys/devices/system/node
        mount -t tracefs none /sys/kernel/tracing
        calls={0 if counted else '$(cat /sys/kernel/tracing/events/raw_syscalls/sys_enter/id)'}
        for list in possible present online; do echo 0-{cpus - 1} >{folder}/$list; done
        MANY_CPUS='{cpus} {SAMPLE_HZ} {fork_hz} {warm} {slow} '$calls \\
            LD_PRELOAD={bench.keep}/many_cpus \\
            {valgrind}{shlex.join(map(str, (bench.percore, *command)))} >/dev/null
        cat many_cpus.out"""
    totals: collections.Counter[str] = collections.Counter()
    figures: Figures = collections.Counter()
    for line in bench.output("unshare", "-mpf", "--mount-proc", "sh", "-c", script).splitlines():
        kind, *words = line.split()
        totals[kind] += int(words[0])
        if kind == "thread" and not counted:
            role = "lane" if "/" in words[3] else ROLE_BY_NAME.get(words[3], "workers")
            figures[role, "wake-ups"] += int(words[0])
            figures[role, "ns"] += int(words[1])
            figures[role, "system calls"] += int(words[2])
    if totals["dropped"] or totals["late_ns"] > 1e8:
        raise RuntimeError(f"the run on {cpus} CPUs did not keep up: {totals}")
    for path in bench.folder.glob("callgrind.1-*"):
        add_callgrind_thread(path, figures)
    return Outcome(totals["samples"], totals["forks"], figures)


def measure(bench: Bench, command: Command, cpus: int) -> dict[str, dict[tuple[str, str], float]]:
    """By "sample" and "fork": what each costs. A run without forks is all for samples."""
    costs: dict[str, dict[tuple[str, str], float]] = {
        "sample": collections.defaultdict(float), "fork": collections.defaultdict(float)}
    for counted in (True, False):
        calm, forking = (run_once(bench, command, cpus, hz, counted) for hz in (0, FORK_HZ))
        for key in {*calm.figures, *forking.figures}:
            costs["sample"][key] += calm.figures[key] / calm.samples
            costs["fork"][key] += max(forking.figures[key] - calm.figures[key], 0) / forking.forks
    return costs


def outside_lanes(costs: dict[tuple[str, str], float], what: str) -> float:
    return sum(value for (role, measure), value in costs.items()
               if measure == what and role not in ("lane", "kernel"))


def show(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 10 else f"{value:.0f}"


def run(bench: Bench) -> None:
    bench.compile("bench/programs/many_cpus.c", "-shared", "-fPIC")
    for mode, command in MODES.items():
        small, large = (measure(bench, command, cpus) for cpus in (4, 64))
        for what in ("instructions", "system calls", "wake-ups"):
            for unit, weights in UNITS.items():
                few, many = (sum(outside_lanes(costs[part], what) * weight
                                 for part, weight in weights.items()) for costs in (small, large))
                bench.row(f"{mode}: {what} outside the lanes for {unit}, on 64 CPUs", show(many),
                          f"on 4: {show(few)}", f"{many / few:.2f}x", "at most 1.25x",
                          many <= 1.25 * few)
        for cpus in () if bench.quick else (256, 1024):
            costs = measure(bench, command, cpus)
            for role in SERIAL:
                if not costs["sample"][role, "ns"]:
                    continue
                counts = [show(costs[unit][role, "instructions"]) for unit in ("sample", "fork")]
                rates = [f"{1e9 / ns:,.0f}" if (ns := costs[unit][role, "ns"]) else "any number of"
                         for unit in ("sample", "fork")]
                bench.row(f"{mode} on {cpus:,} CPUs: the {role}'s instructions a sample; a fork",
                          "; ".join(counts), result=f"a core is full at {rates[0]} samples or "
                          f"{rates[1]} forks a second")
