"""Continuous profiling as the systemd unit does it, under ten forks a second. It needs root.

It lasts 20 minutes, or PERCORE_SOAK_SECONDS. The server takes anything, unchecked.
"""
import dataclasses
import http.server
import json
import os
import re
import subprocess
import threading
import time
from pathlib import Path

from harness import Bench, own_cpu_seconds


class Sink(http.server.BaseHTTPRequestHandler):
    received = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        Sink.received += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclasses.dataclass(frozen=True)
class Look:
    time: float
    cpu_seconds: float
    resident_mb: float
    peak_mb: float
    descriptors: int


def look_at(pid: int) -> Look:
    status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return Look(time.monotonic(), own_cpu_seconds(pid), int(status["VmRSS"]) / 1024,
                int(status["VmHWM"]) / 1024, len(os.listdir(f"/proc/{pid}/fd")))


def watch(pid: int, piece_seconds: int, pieces: int) -> list[Look]:
    """Forks ten times a second, and looks at the recorder in the middle of each piece."""
    started = time.monotonic()
    looks = []
    for tick in range(1, 10 * piece_seconds * pieces + 1):
        subprocess.run(["true"], check=True)
        time.sleep(max(0, started + tick / 10 - time.monotonic()))
        if tick % (10 * piece_seconds) == 5 * piece_seconds:
            looks.append(look_at(pid))
    return looks


def soak(bench: Bench, url: str, piece_seconds: int, pieces: int) -> list[Look]:
    """One CPU is kept busy, so that there is something to profile."""
    maze = bench.compile("tests/workloads/maze.c")
    busy = subprocess.Popen([str(maze), str(piece_seconds * pieces + 60), "2"])
    recorder = subprocess.Popen(
        [str(bench.percore), "record", "-q", "-a", "-g", "-F", "99", f"--aggregate={piece_seconds}",
         f"--switch-output={piece_seconds}s", "--push", url],
        cwd=bench.folder, env={**bench.env, "no_proxy": "*"})
    try:
        return watch(recorder.pid, piece_seconds, pieces)
    finally:
        for process in (recorder, busy):
            process.terminate()
            process.wait()


def run(bench: Bench) -> None:
    seconds = int(os.environ.get("PERCORE_SOAK_SECONDS", 12 if bench.quick else 1200))
    piece_seconds = max(min(60, seconds // 4), 1)
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        looks = soak(bench, f"http://127.0.0.1:{server.server_port}", piece_seconds,
                     max(seconds // piece_seconds, 4))
        server.shutdown()

    first, last = looks[1], looks[-1]  # the first piece pays for starting
    share = 100 * (last.cpu_seconds - first.cpu_seconds) / (last.time - first.time)
    share /= os.cpu_count() or 1
    infos = [json.loads(bench.output(bench.percore, "info", "--json", path))
             for path in bench.folder.glob("perf.data.[0-9]*")]
    lost, filled = sum(info["lost"] for info in infos), sum(info["samples"] > 0 for info in infos)
    bench.row(f"share of the machine's CPU time, over {seconds} s in pieces of {piece_seconds} s",
              f"{share:.3f}%", target="0.1%", met=share < 0.1)
    bench.row("peak memory", f"{last.peak_mb:.1f} MB", target="50 MB", met=last.peak_mb < 50)
    bench.row("memory in the second piece, and in the last",
              f"{first.resident_mb:.1f} MB, {last.resident_mb:.1f} MB", target="level",
              met=last.resident_mb < 1.1 * first.resident_mb + 1)
    bench.row("descriptors in the second piece, and in the last",
              f"{first.descriptors}, {last.descriptors}", target="level",
              met=last.descriptors <= first.descriptors + 4)
    bench.row("samples lost; pieces pushed", f"{lost}; {Sink.received} of {filled}",
              target="0; all",
              met=not lost and Sink.received >= filled)
