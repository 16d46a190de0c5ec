"""What the live views of the scheduler cost a program that does nothing but switch."""
import json
import statistics

from harness import Bench, Command, seconds
from suites.scheduler import self_timed, time_taken

ROUNDS = 50000
VIEWS = ("sched latency", "waits --call-graph no", "waits", "waits --call-graph fp", "waits -g")


def run(bench: Bench) -> None:
    rounds = ROUNDS // (10 if bench.quick else 1)
    job = self_timed(bench.compile("tests/workloads/ping_pong.c"), rounds)
    commands: dict[str, Command] = {"alone": job}
    commands.update({view: ("sh", "-c", 'exec "$@" >report', "sh", bench.percore, *view.split(),
                            "--json", "--", *job) for view in VIEWS})
    cpu: dict[str, list[float]] = {name: [] for name in commands}
    took: dict[str, list[float]] = {name: [] for name in commands}
    lost = dict.fromkeys(VIEWS, 0)
    runs = 1 if bench.quick else 5
    for _ in range(runs):
        for name, command in commands.items():
            cpu[name].append(bench.cost(command).cpu)
            took[name].append(time_taken(bench))
            if name in lost:
                lost[name] += json.loads((bench.folder / "report").read_text())["lost"]
    for view in VIEWS:
        slowdown = statistics.median(took[view]) / statistics.median(took["alone"])
        bench.row(f"`{view}`, live on {rounds:,} trips: own CPU time; slowdown",
                  f"{seconds(statistics.median(cpu[view]))}; {slowdown:.2f}x", "",
                  f"{lost[view]:,} events lost in {runs} runs")
