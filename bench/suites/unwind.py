"""DWARF stacks of a real g++ -O2 compile, with a cold cache, beside perf and samply."""
import json
import shlex
import shutil
from pathlib import Path

from harness import ROOT, Bench

ENTRY_POINTS = ("_start", "_dl_start_user", "clone3", "__clone3")


def size_of(recording: Path) -> int:
    files = recording.iterdir() if recording.is_dir() else [recording]
    return sum(path.stat().st_size for path in files if path.is_file())


def reaches_entry(stack: list[list[str]]) -> bool:
    """In a stripped program the entry point has no name, but what it calls has."""
    return stack[-1][1] in ENTRY_POINTS or \
        (len(stack) > 1 and stack[-2][1].startswith("__libc_start_main"))


def whole_share(bench: Bench, reader: Path, recording: Path) -> float:
    """Of the samples with a user stack: a process that is being torn down has none."""
    text = bench.output(reader, "script", "--no-inline", "-F", "ip,sym", "-i", recording)
    stacks = [[line.split() for line in block.strip().splitlines()]
              for block in text.split("\n\n") if block.strip()]
    # perf ends a stack that it lost with the address -1.
    in_user = [stack for stack in stacks if not 1 << 63 <= int(stack[-1][0], 16) < (1 << 64) - 1]
    return sum(map(reaches_entry, in_user)) / len(in_user)


def run(bench: Bench) -> None:
    source = shlex.quote(str(ROOT / "bench" / "programs" / "compile_me.cc"))
    compile_for = ["sh", "-c", f"end=$(($(date +%s) + {1 if bench.quick else 15})); "
                   f"while [ $(date +%s) -le $end ]; do g++ -O2 -c -o /dev/null {source}; done"]
    newest_name = list(bench.perfs)[-1]
    tools = {"percore": bench.percore, newest_name: bench.perfs[newest_name]}
    bytes_each, cpu_each, whole, infos = {}, {}, {}, {}
    for name, tool in tools.items():
        home = bench.folder / "cold"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        output = bench.folder / f"{name}.data"
        cold = {"HOME": str(home)}
        cpu = bench.cost([tool, "record", "--call-graph", "dwarf", "-o", output, *compile_for],
                         cold).cpu
        cpu += bench.cost([tool, "script", "--no-inline", "-i", output], cold).total_cpu
        infos[name] = json.loads(bench.output(bench.percore, "info", "--json", "-i", output))
        bytes_each[name] = size_of(output) / infos[name]["samples"]
        cpu_each[name] = cpu / infos[name]["samples"]
        whole[name] = whole_share(bench, tool, output)

    bench.ratio_row("DWARF stacks: bytes a sample", bytes_each, 20, lambda size: f"{size:,.0f}")
    bench.ratio_row("CPU time of record plus script, a sample", cpu_each, 3,
                    lambda seconds: f"{seconds * 1e6:.1f} µs")
    lost = infos["percore"]["lost"]
    bench.row("stacks that reach the entry point", f"{whole['percore']:.1%}, {lost} lost",
              f"{newest_name}: {whole[newest_name]:.1%}", "", "99%, none lost",
              whole["percore"] >= 0.99 and not lost)
    if bench.samply:
        raw = f"{newest_name}.data"
        costs = bench.compare({
            "percore": [bench.percore, "export", "--format", "firefox", "-i", raw, "-o", "a.json"],
            "samply": [bench.samply, "import", "--save-only", "-o", "b.json", raw],
        })
        bench.ratio_row("perf's own DWARF recording to a Firefox profile",
                        {name: cost.wall for name, cost in costs.items()}, 1)
