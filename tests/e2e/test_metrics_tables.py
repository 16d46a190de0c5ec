"""Every metric of the vendors' own tables, against Python's evaluation and against perf."""
import json
import math
import os
import re

import pytest
from pytest import approx

from support.figures import NO_SMT, SMT, counts_by_name, figures_of, name_of, objects_of
from support.places import NEW_PERF, ROOT

TABLES = ROOT.parent / "shared" / "vendor-events"
SERVER = "SPR/metrics/sapphirerapids_metrics.json"
ENV = {"PERCORE_EVENT_TABLES": str(TABLES)}
BUSY = {"load": dict.fromkeys(range(os.cpu_count()), 1)}
needs_tables = pytest.mark.skipif(not TABLES.exists(), reason=f"no vendors' tables in {TABLES}")


def count_everything(machine, *words):
    """Counts each event once, so that the figures follow from the counts that are printed."""
    listed = [entry for entry in machine.percore.json("list", "--json", "metric", env=ENV)
              if entry["table"]]
    result = machine.percore("stat", "-j", "-a", "-vv", "--metric-no-group", "-e", "duration_time",
                             "-M", ",".join(entry["name"] for entry in listed), *words,
                             "sleep", 0.2, env=ENV)
    return result, {name.split(" ")[0]: value for name, value in figures_of(result).items()}


def encodings_of(result):
    """The first encoding of each event that -vv shows, and how many boxes have it."""
    found = {}
    for name, encoding in re.findall(r"^percore: (\S+): (type=.*)", result.stderr, re.MULTILINE):
        found.setdefault(name, []).append(encoding)
    return {name: (parts[0], len(set(parts))) for name, parts in found.items()}


def evaluate(formula, values):
    class Values(dict):
        def __missing__(self, name):
            return values(name)
    try:
        return eval(formula, {}, Values(min=min, max=max))
    except ZeroDivisionError:
        return None


@needs_tables
@pytest.mark.sanitize
@pytest.mark.parametrize("name, path, smt, least", [
    pytest.param("sapphire-rapids", SERVER, True, 299, marks=pytest.mark.slow),
    pytest.param("sapphire-rapids", SERVER, False, 300, marks=pytest.mark.slow),
    ("alder-lake", "ADL/metrics/alderlake_metrics_goldencove_core.json", False, 226),
])
def test_intels_formulas(pmu, name, path, smt, least):
    machine = pmu(name, files=SMT if smt else NO_SMT, **BUSY)
    result, figures = count_everything(machine)
    metrics = {f"tma_{m['MetricName']}".lower() if m["Category"] == "TMA" else m["MetricName"]: m
               for m in json.loads((TABLES / "intel" / path).read_text())["Metrics"]}
    metrics = {key: metrics[key] for key in figures}
    assert len(metrics) >= least

    # Several names can stand for one event, which is then counted under the first.
    core = machine.pmus[0]
    typed = {event["Name"]: event["Name"] if event["Name"].startswith("UNC_") else
             f"{core}/{event['Name']}/" for m in metrics.values() for event in m["Events"]
             if ":percore" not in event["Name"]}
    counts = counts_by_name(result)
    by_encoding = {encoding: counts[event] for event, encoding in encodings_of(result).items()}
    encodings = encodings_of(machine.percore("stat", "-a", "-vv", "--quiet", "-e",
                                             ",".join(set(typed.values())), "true", env=ENV))

    def count(event):
        return by_encoding[encodings[typed[event]]]
    seconds = counts["duration_time"] / 1e9
    ticks = count("CPU_CLK_UNHALTED.REF_TSC") / figures["tma_info_system_cpus_utilized"]
    constants = {"HYPERTHREADING_ON": smt, "THREADS_PER_CORE": 1 + smt, "SOCKET_COUNT": 1,
                 "CHAS_PER_SOCKET": 4, "DURATIONTIMEINMILLISECONDS": 1000 * seconds, "20": 20,
                 "system.sockets[0].cpus.count * system.socket_count":
                 len(machine.cpus_of(core)) if len(machine.pmus) > 1 else os.cpu_count()}
    expected = {}
    for key, m in metrics.items():
        constants["SYSTEM_TSC_FREQ"] = ticks if m["Category"] == "TMA" else ticks / seconds
        fixed = {"DURATIONTIMEINSECONDS": seconds,
                 **{each["Alias"]: constants[each["Name"]] for each in m["Constants"]}}
        events = {event["Alias"]: event["Name"] for event in m["Events"]}
        expected[key] = evaluate(
            m["Formula"], lambda alias: fixed[alias] if alias in fixed else count(events[alias]))
    # Intel's formula for this one holds only for a run of one second.
    if expected.get("tma_info_system_mem_dram_read_latency"):
        expected["tma_info_system_mem_dram_read_latency"] *= seconds
    assert figures == approx(expected, rel=1e-4, abs=1e-4)
    assert sum(value is None for value in figures.values()) < 10


@needs_tables
@pytest.mark.parametrize("name", ["neoverse-n1", "neoverse-v2"])
def test_arms_formulas(pmu, name):
    result, figures = count_everything(pmu(name, **BUSY))
    counts = counts_by_name(result)
    metrics = json.loads((TABLES / "arm" / f"{name}.json").read_text())["metrics"]
    expected = {key: evaluate(m["formula"], counts.get) for key, m in metrics.items()}
    assert figures == approx(expected, rel=1e-6, abs=1e-6)


@needs_tables
def test_the_tsc_is_measured(pmu, percore):
    ticks = percore("stat", "-j", "-C", 0, "-e", "msr/tsc/", "sleep", 0.1, status=None)
    if ticks.returncode:
        pytest.skip("the kernel does not count the TSC")
    line, = objects_of(ticks)
    figures = figures_of(pmu("sapphire-rapids", **BUSY).percore(
        "stat", "-j", "-a", "-M", "cpu_operating_frequency", "sleep", 0.1, env=ENV))
    ghz = float(line["counter-value"]) / line["event-runtime"]
    assert figures["cpu_operating_frequency"] == approx(ghz / 0.8, rel=0.05)


@needs_tables
def test_deeper_levels_lead_to_the_vendors_event(pmu, programs, workload):
    stalls = {0x21a6: 0.5, 0x3000347: 0.45, 0x5000547: 0.4, 0x9000947: 0.35}
    machine = pmu("sapphire-rapids", rates=stalls, files=NO_SMT)
    said = machine.percore("stat", "--td-level", 3, workload("spin"), 100, env=ENV).stderr
    assert re.search(r"waiting for memory.*\n.*is tma_l3_miss_bound \(3[45]\.\d%\)", said)
    command, = re.findall(r"percore record -e MEM_LOAD_RETIRED.L3_MISS.*", said)
    machine.run("sh", "-c", command, env={**ENV, "PATH": f"{programs}:{os.environ['PATH']}"})


@pytest.mark.slow_except("zen4-*", "*TopdownL1*")
@pytest.mark.parametrize("name, groups, env", [
    ("zen4", "PipelineL1,PipelineL2", {}), ("zen5", "PipelineL1,PipelineL2", {}),
    ("sapphire-rapids", "TopdownL1,TopdownL2", {}),
    pytest.param("sapphire-rapids", "TopdownL3", ENV, marks=needs_tables),
])
def test_perf_computes_the_same(pmu, name, groups, env):
    if not NEW_PERF.exists():
        pytest.skip("needs the newest perf, which scripts/setup fetches")
    machine = pmu(name, files=NO_SMT, **BUSY)
    words = ("stat", "-j", "-a", "-M", groups, "sleep", 0.2)
    ours = figures_of(machine.percore(*words, env=env))
    theirs = {name_of(line["metric-unit"]): float(line["metric-value"])
              for line in objects_of(machine.perfs[-1](*words)) if "metric-unit" in line}
    shared = [key for key in ours if not math.isnan(theirs.get(key, math.nan))]
    assert len(shared) >= len(ours) - 2
    assert {key: ours[key] for key in shared} == approx({key: theirs[key] for key in shared},
                                                        rel=0.03, abs=0.15)
