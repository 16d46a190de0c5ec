"""record -o - | script -i -: how soon lines come out, and whether the reader's memory is level."""
import dataclasses
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Optional

from harness import Bench, seconds

RECORD = ["record", "-q", "-e", "cpu-clock", "-k", "mono", "-o", "-"]


@dataclasses.dataclass
class Watched:
    first_line: float = 0  # seconds from starting the recorder
    longest_delay: float = 0  # seconds from a sample to its line
    lines: int = 0
    reader_mb: list[float] = dataclasses.field(default_factory=list)  # once a second


def anonymous_mb(pid: int) -> Optional[float]:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else None


def watch(bench: Bench, program: Path, rate: int, length: int, loop: str) -> Watched:
    """One program records a shell loop for so many seconds, and reads its own stream."""
    seen = Watched()
    started = time.monotonic()
    workload = ["sh", "-c", f"timeout {length} sh -c 'while :; do {loop}; done'; true"]
    with subprocess.Popen([str(program), *RECORD, "-F", str(rate), "--", *workload],
                          cwd=bench.folder, env=bench.env, stdout=subprocess.PIPE) as recorder, \
            subprocess.Popen(["stdbuf", "-oL", str(program), "script", "-i", "-", "-F",
                              "time,ip,sym"], cwd=bench.folder, env=bench.env,
                             stdin=recorder.stdout, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL) as reader:
        assert reader.stdout
        for line in reader.stdout:
            now = time.monotonic()
            seen.first_line = seen.first_line or now - started
            seen.longest_delay = max(seen.longest_delay, now - float(line.split(b":")[0]))
            seen.lines += 1
            if now - started > len(seen.reader_mb) + 1 and (size := anonymous_mb(reader.pid)):
                seen.reader_mb.append(size)
    if recorder.returncode or reader.returncode or not seen.lines:
        raise RuntimeError(f"{program} gave {recorder.returncode} and {reader.returncode}")
    return seen


def run(bench: Bench) -> None:
    peer_name, peer = list(bench.perfs.items())[-1]
    ours = [watch(bench, bench.percore, 4000, 3, ":") for _ in range(1 if bench.quick else 3)]
    theirs = watch(bench, peer, 4000, 3 if bench.quick else 8, ":")
    first = statistics.median(seen.first_line for seen in ours)
    bench.row("first line out of `record -o - \\| script -i -`", seconds(first),
              f"{peer_name}: {seconds(theirs.first_line)}", "", "1 s", first <= 1)
    bench.row("the longest time from a sample to its line",
              seconds(max(seen.longest_delay for seen in ours)),
              f"{peer_name}: {seconds(theirs.longest_delay)}")

    length = 10 if bench.quick else 30
    seen = watch(bench, bench.percore, 20000, length, "/bin/true")
    early, late = max(seen.reader_mb[:len(seen.reader_mb) // 2]), max(seen.reader_mb)
    bench.row(f"`script -i -`: memory over {length} s of short processes, {seen.lines:,} samples",
              f"{early:.1f} MB by half-time, {late:.1f} MB by the end", "",
              f"{late / early:.2f}x", "level: 1.15x", late <= 1.15 * early)
