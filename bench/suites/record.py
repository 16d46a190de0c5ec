"""What recording a command costs: instructions, CPU time, the workload's speed, and memory."""
import json
import os
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from harness import ROOT, Bench, Command, Word, seconds

SAMPLING = ("-e", "cpu-clock", "-F", "10000")
CPUS = len(os.sched_getaffinity(0))


def recorders(bench: Bench, *rest: Word) -> dict[str, Command]:
    programs = {"percore": bench.percore, **bench.perfs}
    return {name: (program, "record", "-q", *SAMPLING, "-o", "out", *rest)
            for name, program in programs.items()}


def clear(bench: Bench) -> None:
    """So that nobody pays for deleting the run before."""
    for path in (*bench.folder.glob("out*"), *bench.folder.glob("copy.*")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def count_samples(bench: Bench) -> int:
    return int(json.loads(bench.output(bench.percore, "info", "--json", "-i", "out"))["samples"])


def instructions(bench: Bench) -> None:
    spin = bench.compile("tests/workloads/spin.c")
    commands = recorders(bench, spin, 1000 if bench.quick else 10000)
    each = {}
    for name, command in commands.items():
        clear(bench)
        bench.output(*command[:-1], 100)  # warms the recorder's cache of binaries
        clear(bench)
        each[name] = bench.instructions(command) / count_samples(bench)
    best = min(bench.perfs, key=lambda name: each[name])
    bench.row("record: instructions a sample, start-up included", f"{each['percore']:,.0f}",
              f"{best}: {each[best]:,.0f}", f"{each[best] / each['percore']:.0f}x",
              "35 or fewer", round(each["percore"]) <= 35)


def compile_command(bench: Bench) -> Command:
    """Compiles percore's own sources, on every CPU."""
    sources = sorted((ROOT / "src").glob("*/*.c"))[:10 if bench.quick else 48]
    (bench.folder / "sources").write_text("".join(f"{source}\n" for source in sources))
    return ("xargs", "-a", "sources", "-d", "\n", "-n1", f"-P{CPUS}", "gcc", "-O2", "-w", "-c",
            "-D_GNU_SOURCE", f"-I{ROOT / 'src'}", f"-I{bench.percore.parent / 'src'}")


def compare_on_compile(bench: Bench, copier: Path, *flags: str) -> None:
    job = compile_command(bench)
    commands = recorders(bench, *flags, *job)
    costs = bench.compare({**commands, "copier": (copier, *flags, 10000, *job)}, repeats=5,
                          before=lambda: clear(bench))
    cpu = {name: costs[name].cpu for name in commands}
    bench.ratio_row(" ".join(("record", *flags, "on a compile: the recorder's CPU time")), cpu, 10)
    over = cpu["percore"] / costs["copier"].cpu
    bench.row("the same, beside a bare ring copier", seconds(cpu["percore"]),
              f"copier: {seconds(costs['copier'].cpu)}", f"{over:.2f} times as much",
              "2 or less", over <= 2)


def cpu_time(bench: Bench) -> None:
    commands = recorders(bench, "-g", *compile_command(bench))
    for command in commands.values():
        clear(bench)
        bench.cost(command)  # warms the caches of binaries
    copier = bench.compile("bench/programs/ring_copier.c", "-O2")
    compare_on_compile(bench, copier)
    compare_on_compile(bench, copier, "-g")
    fixed = bench.compare({"percore": recorders(bench, "-g", "true")["percore"],
                           "copier": (copier, "-g", 10000, "true")}, 21,
                          before=lambda: clear(bench))
    bench.row("of which starting and ending, as with `true`", seconds(fixed["percore"].cpu),
              f"copier: {seconds(fixed['copier'].cpu)}")

    cold = {}
    for name, command in commands.items():
        clear(bench)
        home = bench.folder / "cold-home"
        home.mkdir()
        cold[name] = bench.cost(command, env={"HOME": str(home)}).cpu
        shutil.rmtree(home)
    best = min(bench.perfs, key=lambda name: cold[name])
    bench.row("the same, with empty caches of binaries", seconds(cold["percore"]),
              f"{best}: {seconds(cold[best])}", f"{cold[best] / cold['percore']:.1f}x")


def slowdown(bench: Bench) -> None:
    """The workload times itself, so that no recorder's start or end counts."""
    timer = 'start=$EPOCHREALTIME; "$@"; echo "$start $EPOCHREALTIME"'
    job: Command = ("bash", "-c", timer, "timer", *compile_command(bench))
    commands = {"alone": job, **recorders(bench, "-g", *job)}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 if bench.quick else 5):
        for name, command in commands.items():
            clear(bench)
            start, end = bench.output(*command).replace(",", ".").split()
            times[name].append(float(end) - float(start))
    alone = statistics.median(times.pop("alone"))
    slower = {name: statistics.median(runs) / alone - 1 for name, runs in times.items()}
    best = min(bench.perfs, key=lambda name: slower[name])
    noise = statistics.pstdev(times[best]) / alone
    bench.row("record -g at 10 kHz: slowdown of the compile", f"{slower['percore']:.1%}",
              f"{best}: {slower[best]:.1%}", f"runs vary by {noise:.1%}", "no more than perf's",
              slower["percore"] <= slower[best] + noise)


def fork_cost(bench: Bench) -> None:
    """What inline sideband saves the workload. -m gives the sideband an event of its own."""
    job = (bench.compile("bench/programs/spawn_threads.c"), 1000 if bench.quick else 5000)
    record = (bench.percore, "record", "-q", "-e", "cpu-clock", "-o", "out")
    commands: dict[str, Command] = {"alone": job, "inline": (*record, *job),
                                    "apart": (*record, "-m", "512K", *job)}
    runs: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 if bench.quick else 11):
        for name, command in commands.items():
            clear(bench)
            runs[name].append(float(bench.output(*command)))
    each = {name: statistics.median(times) for name, times in runs.items()}
    bench.row("CPU time that recording adds to the start and end of a thread",
              f"{each['inline'] - each['alone']:.1f} µs",
              f"with a sideband event: {each['apart'] - each['alone']:.1f} µs",
              f"alone: {each['alone']:.1f} µs")


def resident_mb(pid: int) -> float:
    """All that is resident, libraries included, but the rings."""
    mappings = re.findall(r"^[0-9a-f]+-[0-9a-f]+ (.*)$(?s:.*?)^Rss: +(\d+)",
                          Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    return sum(int(kb) for name, kb in mappings if "[perf_event]" not in name) / 1024


def memory(bench: Bench) -> None:
    length = 3 if bench.quick else 30
    forks = ("timeout", "--preserve-status", length + 1, "sh", "-c",
             "trap exit TERM; while :; do /bin/true; done")
    levels = {}
    for name, command in recorders(bench, "-g", *forks).items():
        clear(bench)
        with subprocess.Popen([str(word) for word in command], cwd=bench.folder, env=bench.env,
                              stderr=subprocess.DEVNULL) as recorder:
            time.sleep(length / 3)
            early = resident_mb(recorder.pid)
            time.sleep(length * 2 / 3)
            levels[name] = early, resident_mb(recorder.pid)
    early, late = levels["percore"]
    best = min(bench.perfs, key=lambda name: levels[name][1])
    limit = 16 + CPUS / 4
    bench.row(f"record: memory beside the rings, after {length} s of forks", f"{late:.1f} MB",
              f"{best}: {levels[best][1]:.1f} MB", f"{late - early:+.1f} MB since a third of that",
              f"{limit:g} MB, level", late <= limit and late - early < 1)


def run(bench: Bench) -> None:
    instructions(bench)
    cpu_time(bench)
    slowdown(bench)
    fork_cost(bench)
    memory(bench)
