"""The everyday commands, on every model of a PMU, as root and as a plain user."""
import json
import os
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.counts import lines_of
from support.pmu import MACHINES
from support.reports import FLAT, by, rows

# Every machine, and both sides of each change in the kernel that bears on it.
USUAL = [
    ("skylake", "5.10", {}), ("ice-lake", "6.1", {}), ("sapphire-rapids", "6.14", {}),
    ("alder-lake", "6.1", {}), ("zen2", "5.10", {}), ("zen3", "6.12", {}), ("zen4", "6.1", {}),
    ("zen5", "6.15", {}), ("neoverse-n1", "5.10", {"page_size": 65536}),
    ("neoverse-v2", "6.12", {"never_online": True}), ("big-little", "6.1", {}),
    ("big-little", "6.6", {}),
]
OTHERS = [(name, f"{major}.{minor}", {}) for name, machine in MACHINES.items()
          for major, minor in dict.fromkeys((machine.first_kernel, (6, 1), (6, 12), (6, 15)))
          if (name, f"{major}.{minor}", {}) not in USUAL]
SPIN_NS = 20e6
TICK_NS = 1e9 / os.sysconf("SC_CLK_TCK")


def stolen_ticks():
    """For how long a host has kept each CPU of this machine from running."""
    return [int(line.split()[8]) for line in Path("/proc/stat").read_text().splitlines()[1:3]]


def title(case):
    return "-".join((*case[:2], *case[2]))


@pytest.fixture(params=[*USUAL, *(pytest.param(case, marks=pytest.mark.slow) for case in OTHERS)],
                ids=title)
def machine(request, pmu):
    name, kernel, settings = request.param
    machine = pmu(name, kernel=kernel, **settings)
    machine.stolen_before = stolen_ticks()
    return machine


@pytest.fixture(params=["root", "plain"])
def user(request, machine):
    """percore on the model, and the end of its events' names."""
    if request.param == "root":
        return SimpleNamespace(percore=machine.percore, suffix="")
    request.getfixturevalue("plain")
    return SimpleNamespace(percore=machine.plain, suffix=":u")


@pytest.fixture
def on_each_cpu(workload):
    """A command that spins on CPU 0 and then on CPU 1, so on both types of a hybrid's cores."""
    return "sh", "-c", f"{workload('spin')} 20 0; {workload('spin')} 20 1"


def pmu_of(machine, cpu):
    return next(name for name in machine.pmus if cpu in machine.cpus_of(name))


def assert_spin(periods, machine):
    """heavy() and light() have the cycles of 15 and 5 ms on each CPU. While a host stops a CPU,
    the timer gives no samples, but spin's own clock may run on. One such stop can cover all of a
    call, which on a big core is over half of the cycles, so the lower bounds allow for it."""
    cycles = sum(machine.rate("cycles", pmu_of(machine, cpu)) for cpu in (0, 1)) * SPIN_NS
    stolen = sum(machine.rate("cycles", pmu_of(machine, cpu)) * (now - before) * TICK_NS
                 for cpu, (now, before) in enumerate(zip(stolen_ticks(), machine.stolen_before)))
    assert 0.5 * 0.75 - stolen / cycles < periods["heavy"] / cycles < 1.5 * 0.75
    assert 0.3 * 0.25 - stolen / cycles < periods["light"] / cycles < 2 * 0.25


def test_record(machine, user, on_each_cpu, percore, perf):
    said = user.percore("record", *on_each_cpu).stderr
    assert f" samples of cycles{user.suffix} (" in said and "warning" not in said
    report = percore.json("report", "-f", "--json")
    event, = report["events"]
    assert (event["name"], report["lost"]) == (f"cycles{user.suffix}", 0)
    assert_spin(by("sym", event["rows"], "period"), machine)
    # The ramp adds a tenth or more to the samples, and nothing to the time.
    assert report["time"]["covered_ns"] < 4 * SPIN_NS
    periods = perf("script", "-f", "-F", "period").stdout.split()
    assert (len(periods), sum(map(int, periods))) == (event["samples"], event["period"])


@pytest.mark.slow_except("sapphire-rapids-6.14-root", "alder-lake-6.1-plain", "zen4-6.1-root",
                         "big-little-6.1-plain")
def test_record_with_frame_pointers(machine, user, on_each_cpu, percore):
    user.percore("record", "-g", *on_each_cpu)
    stacks = Counter()
    for line in percore("export", "-f", "--format", "folded", "-o", "-").stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        stacks[stack.partition(";main;work;")[2]] += int(weight)
    assert_spin(stacks, machine)


@pytest.mark.slow_except("sapphire-rapids-6.14-plain", "alder-lake-6.1-root", "zen4-6.1-plain",
                         "big-little-6.1-root")
def test_record_with_dwarf(machine, user, workload, percore):
    spin = workload("spin", "-fomit-frame-pointer")
    user.percore("record", "--call-graph", "dwarf", "sh", "-c", f"{spin} 20 0; {spin} 20 1")
    found = rows(percore, "-f")
    own = by("sym", found, "period")
    assert_spin(own, machine)
    assert by("sym", found, "children_period")["main"] >= own["heavy"] + own["light"]


@pytest.mark.slow_except("skylake-5.10-root", "alder-lake-6.1-plain", "zen4-6.1-root",
                         "neoverse-*-page_size-plain", "*-never_online-root",
                         "big-little-6.1-plain")
def test_top(machine, user, on_each_cpu):
    text = user.percore("top", "--json", "-d", "3600", "-E", "9999", *on_each_cpu).stdout
    view = json.loads(text.splitlines()[-1])
    event, = view["events"]
    assert (event["name"], view["total_lost"]) == (f"cycles{user.suffix}", 0)
    assert_spin(by("sym", event["rows"], "period"), machine)


@pytest.mark.parametrize("options", [(), ("-d",)], ids=["default", "detailed"])
def test_stat(machine, user, workload, options):
    """taskset keeps all of the command on one type of core."""
    result = user.percore("stat", "-j", *options, workload("spin"), 20, prefix=("taskset", "-c", 0))
    lines = {line["event"].removesuffix(user.suffix): line for line in lines_of(result.stderr)}
    core = machine.model.pmus[pmu_of(machine, 0)].core
    names = ["cycles", "instructions", "branches", "branch-misses"]
    if options:
        names += ["L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"]
    ns = lines["task-clock"]["count"] * 1e6
    for name in names:
        if name in core.generic:
            assert lines[name]["count"] == pytest.approx(machine.rate(name) * ns, rel=0.05), name
        else:
            assert lines[name]["counter-value"] == "<not supported>"
    assert lines["instructions"]["metric-value"] == pytest.approx(core.width / 4, rel=0.01)
    assert lines["branch-misses"]["metric-value"] == pytest.approx(2, rel=0.01)


def test_list(machine, user):
    entries = user.percore.json("list", "--json", "hw", "cache", "pmu")
    listed = {entry["name"] for entry in entries if entry["kind"] in ("hardware", "cache")}
    cores = [pmu.core for pmu in machine.model.pmus.values()]
    assert listed == {name for core in cores for name, code in core.generic.items() if code}
    named = {entry["name"] for entry in entries}
    assert all(f"{pmu}/{'cpu_cycles' if machine.model.is_arm else 'cpu-cycles'}/" in named
               for pmu in machine.pmus)


def test_record_of_the_whole_machine(machine, workload, percore, folder):
    """Other tests may be running spin meanwhile."""
    name = f"spin-{os.getpid()}"
    (folder / name).symlink_to(workload("spin"))
    machine.percore("record", "-a", "sh", "-c", f"./{name} 20 0; ./{name} 20 1")
    found = rows(percore, *FLAT, "-s", "comm,dso,sym")
    assert "swapper" not in by("comm", found)
    assert_spin(by("sym", [row for row in found if row["comm"] == name], "period"), machine)


def test_stat_of_the_whole_machine(pmu, machine):
    load = {0: 0.5, 1: 0.25}
    machine = pmu(machine.model.name, kernel=machine.model.kernel, load=load,
                  never_online=machine.model.never_online)
    lines = lines_of(machine.percore("stat", "-j", "-a", "-A", "sleep", "0.05").stderr)
    for cpu, busy in load.items():
        own = {line["event"]: line for line in lines if line["cpu"] == str(cpu)}
        for name in "cycles", "instructions":
            rate = machine.rate(name, pmu_of(machine, cpu)) * busy
            enabled_ns = own[name]["event-runtime"] * 100 / own[name]["pcnt-running"]
            assert own[name]["count"] == pytest.approx(rate * enabled_ns, rel=0.01)


@pytest.mark.sanitize_only("alder-lake-*", "zen4-*")
@pytest.mark.parametrize("name, kernel", [("alder-lake", "6.12"), ("big-little", "6.1"),
                                          ("zen4", "6.12")])
def test_every_reader_sees_the_same_cycles(pmu, name, kernel, on_each_cpu, percore, folder):
    """These are the machines whose recordings have an event for each core type, or IBS's."""
    machine = pmu(name, kernel=kernel)
    machine.percore("record", *on_each_cpu)
    heavy, = (row for row in rows(percore, *FLAT) if row["sym"] == "heavy")
    lines = [line.split() for line in percore("script", "-F", "period,ip,sym").stdout.splitlines()]
    periods = [int(line[0]) for line in lines if line[-1] == "heavy"]
    assert (len(periods), sum(periods)) == (heavy["samples"], heavy["period"])
    annotated = percore("annotate", "--stdio", "heavy").stdout
    assert f"of cycles, {heavy['samples']} samples" in annotated
    percore("flame", "-o", "flame.svg")
    assert f"heavy ({heavy['samples']} samples, " in (folder / "flame.svg").read_text()


@pytest.mark.parametrize("command", ["record", "stat", "top"])
def test_plain_user_is_told_what_the_whole_machine_needs(pmu, plain, command):
    said = pmu("zen4").plain(command, "-a", "true", status=1).stderr
    assert "watching whole CPUs needs root" in said
