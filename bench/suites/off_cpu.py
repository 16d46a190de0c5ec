"""The memory that pairing takes, for a recording with N context switches and one with 10 N."""
from harness import Bench, Command, seconds

READERS: dict[str, Command] = {"report": ("report", "--stdio"), "script": ("script",)}


def run(bench: Bench) -> None:
    program = bench.compile("tests/workloads/ping_pong.c")
    few = 20000 if bench.quick else 100000
    for switches in (few, 10 * few):
        bench.output(bench.percore, "record", "-q", "--off-cpu", "-g", "-m", "32M", "-o",
                     f"{switches}.data", program, switches // 2)
    for name, reader in READERS.items():
        small, large = (bench.cost([bench.percore, *reader, "-i", f"{switches}.data"])
                        for switches in (few, 10 * few))
        growth = large.peak_mb / small.peak_mb
        bench.row(f"`{name}` of `--off-cpu`: peak memory at {10 * few:,} switches",
                  f"{large.peak_mb:.0f} MB, in {seconds(large.wall)}",
                  f"at {few:,}: {small.peak_mb:.0f} MB", f"{growth:.2f}x", "at most 1.25x",
                  growth <= 1.25)
