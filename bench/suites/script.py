"""script beside perf, on a million call-chain samples of a compile and of many distinct stacks."""
import recordings
from harness import Bench, Command, seconds


def run(bench: Bench) -> None:
    path = recordings.mixed(bench)
    ours: Command = [bench.percore, "script", "-i", path]
    commands: dict[str, Command] = {"percore": ours, "one job": [*ours, "-j", "1"]}
    commands.update({name: [perf, "script", "-i", path] for name, perf in bench.perfs.items()})
    costs = bench.compare(commands)

    alone = costs.pop("one job").wall
    bench.ratio_row(f"`script`, {recordings.sample_count(bench, path):,} samples",
                    {name: cost.wall for name, cost in costs.items()}, 4)
    gain = alone / costs["percore"].wall
    bench.row("`script`, all CPUs against one job", seconds(costs["percore"].wall),
              f"one job: {seconds(alone)}", f"{gain:.1f}x", "1.7x", gain >= 1.7)
