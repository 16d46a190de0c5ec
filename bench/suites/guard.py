"""Instruction counts, which do not depend on noise. CI fails when one passes its ceiling.

The samples are page faults, so that there are as many on any machine. A ceiling is about a quarter
above the count that gcc 12 gives: it is there to catch a slip, and is no target.
"""
from harness import Bench, Command

SAMPLES = 100000


def run(bench: Bench) -> None:
    faults = bench.compile("tests/workloads/faults.c")
    sampling: Command = ("-g", "-e", "page-faults:u", "-c", 1, "-m", "16M", faults, SAMPLES)
    bench.output(bench.percore, "record", "-o", "input", *sampling)  # also fills the cache
    checks: list[tuple[str, Command, int]] = [
        ("record -g", ("record", "-o", "output", *sampling), 47),
        ("top -g", ("top", "--json", "-d", 3600, "--iterations", 1, *sampling), 1250),
        ("flat report", ("report", "-i", "input", "--no-children", "-g", "none"), 420),
        ("report with call graphs", ("report", "-i", "input"), 1000),
        ("script", ("script", "-i", "input"), 2300),
    ]
    for name, command, ceiling in checks:
        each = bench.instructions([bench.percore, *command]) / SAMPLES
        bench.row(f"{name}: instructions a page-fault sample", f"{each:,.0f}",
                  target=f"at most {ceiling:,}", met=each <= ceiling)
