"""What every benchmark suite uses: the programs, ways to measure them, and the rows of the table.

A suite is a module in bench/suites/ with `def run(bench: Bench) -> None`, which calls
`bench.row()` once for each figure. Times are only compared within one run of `bench.compare()`.
"""
import ctypes
import dataclasses
import os
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("PERCORE_TOOLS", "/var/cache/percore-dev"))

Word = Union[str, float, Path]
Command = Sequence[Word]


@dataclasses.dataclass(frozen=True)
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, of the process's own threads
    total_cpu: float  # seconds, with the children that it waited for
    peak_mb: float  # resident, of the largest of it and those children


@dataclasses.dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    peer: str
    result: str
    target: str
    met: Optional[bool]


def own_cpu_seconds(pid: int) -> float:
    """Also of a process that has exited, until it is reaped."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value)


def median_cost(runs: Sequence[Cost]) -> Cost:
    columns: list[list[float]] = [[getattr(run, field.name) for run in runs]
                                  for field in dataclasses.fields(Cost)]
    return Cost(*[statistics.median(column) for column in columns])


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def find_perfs() -> dict[str, Path]:
    found = {}
    for path in (shutil.which("perf"), TOOLS / "perf-new" / "perf"):
        if path and Path(path).exists():
            version = subprocess.check_output([path, "version"], text=True).split()[-1]
            found["perf " + ".".join(version.split(".")[:2])] = Path(path)
    return found


class Bench:
    def __init__(self, folder: Path, keep: Path, quick: bool) -> None:
        self.folder = folder  # the working folder of every command; emptied between suites
        self.keep = keep  # for inputs that are slow to make: outlives the run
        self.quick = quick  # small sizes and one repeat, to try a suite out
        self.percore = Path(os.environ.get("PERCORE_BUILD", ROOT / "build")).resolve() / "percore"
        self.perfs = find_perfs()  # by name, such as "perf 6.1"; the newest is last
        self.samply = shutil.which("samply", path=f"{TOOLS}/conda/bin:{os.environ['PATH']}")
        self.env = {**os.environ, "HOME": str(keep / "home"), "DEBUGINFOD_URLS": ""}
        self.env.pop("XDG_CACHE_HOME", None)
        self.rows: list[Row] = []
        (keep / "home").mkdir(parents=True, exist_ok=True)

    def output(self, *command: Word) -> str:
        """Runs a command that must succeed, and gives its standard output."""
        done = subprocess.run([str(word) for word in command], cwd=self.folder, env=self.env,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace")
        if done.returncode:
            raise RuntimeError(f"{command} gave {done.returncode}: {done.stderr[-2000:]}")
        return done.stdout

    def compile(self, source: str, *flags: str) -> Path:
        """Builds a C or C++ file, named from the top of the project."""
        program = self.keep / Path(source).stem
        self.output("g++" if source.endswith(".cc") else "gcc", "-O1", "-g", "-D_GNU_SOURCE",
                    "-fno-omit-frame-pointer", "-pthread", ROOT / source, *flags, "-o", program)
        return program

    def cost(self, command: Command, env: Optional[Mapping[str, str]] = None) -> Cost:
        """Runs a command that must succeed, discarding its standard output."""
        with open(self.folder / "stderr", "w+b") as errors:
            started = time.perf_counter()
            process = subprocess.Popen([str(word) for word in command], cwd=self.folder,
                                       env={**self.env, **(env or {})}, stdin=subprocess.DEVNULL,
                                       stdout=subprocess.DEVNULL, stderr=errors)
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            wall = time.perf_counter() - started
            cpu = own_cpu_seconds(process.pid)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                errors.seek(0)
                raise RuntimeError(f"{command} failed: {errors.read()[-2000:]!r}")
        return Cost(wall, cpu, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def compare(self, commands: Mapping[str, Command], repeats: int = 3,
                before: Optional[Callable[[], None]] = None) -> dict[str, Cost]:
        """Each command's median cost. They take turns, so that noise falls on all alike."""
        costs: dict[str, list[Cost]] = {name: [] for name in commands}
        for _ in range(1 if self.quick else repeats):
            for name, command in commands.items():
                if before:
                    before()
                costs[name].append(self.cost(command))
        return {name: median_cost(runs) for name, runs in costs.items()}

    def instructions(self, command: Command) -> int:
        """User-space instructions of all its threads, without those of programs that it starts."""
        for old in self.folder.glob("callgrind.*"):
            old.unlink()
        self.output("valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=callgrind.%p",
                    *command)
        return sum(int(total) for path in self.folder.glob("callgrind.*")
                   for total in re.findall(r"^totals: (\d+)", path.read_text(), re.MULTILINE))

    def row(self, measure: str, ours: str, peer: str = "", result: str = "", target: str = "",
            met: Optional[bool] = None) -> None:
        self.rows.append(Row(measure, ours, peer, result, target, met))
        print(format_row(self.rows[-1]), flush=True)

    def ratio_row(self, measure: str, values: Mapping[str, float], at_least: float,
                  show: Callable[[float], str] = seconds) -> None:
        """values["percore"] should be at_least times smaller than the smallest of the others."""
        peers = {name: value for name, value in values.items() if name != "percore"}
        best = min(peers, key=lambda name: peers[name])
        ratio = peers[best] / values["percore"]
        self.row(measure, show(values["percore"]), f"{best}: {show(peers[best])}",
                 f"{ratio:.1f}x", f"{at_least:g}x", ratio >= at_least)


TABLE_HEAD = "| measure | percore | best peer | result | target | met |\n|---|---|---|---|---|---|"


def format_row(row: Row) -> str:
    met = {True: "yes", False: "**no**", None: ""}[row.met]
    return f"| {row.measure} | {row.ours} | {row.peer} | {row.result} | {row.target} | {met} |"
