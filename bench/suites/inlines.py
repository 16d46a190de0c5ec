"""script with inlined functions, on perf's own recording of a large C++ program."""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, Bench, seconds


def build(bench: Bench, units: int) -> Path:
    program = bench.keep / f"containers-{units}"
    if program.exists():
        return program

    def compile_unit(unit: int) -> Path:
        path = bench.folder / f"unit{unit}.o"
        bench.output("g++", "-O2", "-g", "-fno-omit-frame-pointer", "-c", "-o", path,
                     ROOT / "bench/programs/containers.cc",
                     *([f"-DUNIT={unit}"] if unit else []))
        return path

    with ThreadPoolExecutor(2) as pool:
        bench.output("g++", *pool.map(compile_unit, range(units + 1)), "-o", program)
    return program


def run(bench: Bench) -> None:
    program = build(bench, 1 if bench.quick else 8)
    oldest = next(iter(bench.perfs.values()))
    bench.output(oldest, "record", "-q", "-e", "cpu-clock:u", "-F", 1000, "-g", "-o", "cxx.data",
                 program, 0.2 if bench.quick else 1.5)
    walls, frames = {}, {}
    for name, path in {"percore": bench.percore, **bench.perfs}.items():
        # Once each: perf takes a minute or more, and the gap dwarfs the noise.
        walls[name] = bench.cost(["sh", "-c", 'exec "$0" script --inline -i cxx.data >text',
                                  path]).wall
        frames[name] = (bench.folder / "text").read_bytes().count(b"(inlined)")
    bench.row("inlined frames that script prints", f"{frames['percore']:,}",
              ", ".join(f"{name}: {frames[name]:,} in {seconds(walls[name])}"
                        for name in bench.perfs))
    # A perf that prints few or none, as 6.1 does here, has not done the job.
    doers = {name: wall for name, wall in walls.items() if 2 * frames[name] >= frames["percore"]}
    if len(doers) > 1:
        size = f"{program.stat().st_size / 1e6:.0f} MB of C++"
        bench.ratio_row(f"script with inlines, {size}: wall time", doers, 10)
