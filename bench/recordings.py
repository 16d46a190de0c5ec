"""Large recordings that several suites read. perf makes them, once, and they are kept."""
import json
import shlex
from pathlib import Path

from harness import ROOT, Bench

RATE = 25000


def record(bench: Bench, name: str, script: str) -> Path:
    """An ordinary perf.data with call chains, of a shell script."""
    path = bench.keep / f"{name}{'-quick' if bench.quick else ''}.data"
    if not path.exists():
        oldest_perf = next(iter(bench.perfs.values()))
        bench.output(oldest_perf, "record", "-q", "-g", "-e", "cpu-clock", "-F", RATE, "-m", "32M",
                     "-o", "new.data", "--", "sh", "-c", script)
        bench.output("mv", "new.data", path)
    return path


def maze(bench: Bench, seconds: float, depth: int) -> str:
    program = bench.keep / "maze"
    if not program.exists():
        bench.compile("tests/workloads/maze.c")
    return shlex.join([str(program), str(seconds), str(depth)])


def compiling(seconds: float) -> str:
    source = shlex.quote(str(ROOT / "bench" / "programs" / "compile_me.cc"))
    return f"timeout {seconds} sh -c 'while g++ -O2 -c -o /dev/null \"$0\"; do :; done' {source}"


def mixed(bench: Bench) -> Path:
    """About 1.3 million samples: half of a C++ compile, half of very many distinct stacks."""
    seconds = 2 if bench.quick else 26
    return record(bench, "mixed", f"{maze(bench, seconds, 12)} & {compiling(seconds)}; wait")


def compile_alone(bench: Bench) -> Path:
    """The compile of mixed(). Without frame pointers, its chains have many stray addresses."""
    return record(bench, "compile", f"{compiling(2 if bench.quick else 26)}; true")


def all_distinct(bench: Bench) -> Path:
    """About 26 MB in which no two stacks are alike."""
    return record(bench, "distinct", maze(bench, 0.5 if bench.quick else 4, 24))


def few_stacks(bench: Bench, scale: int) -> Path:
    """The same few hundred stacks, in about scale times 100,000 samples."""
    half = maze(bench, scale * (0.2 if bench.quick else 2), 2)
    return record(bench, f"few-{scale}", f"{half} & {half}; wait")


def sample_count(bench: Bench, path: Path) -> int:
    return int(json.loads(bench.output(bench.percore, "info", "--json", "-i", path))["samples"])
