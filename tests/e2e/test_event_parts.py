"""An event that was recorded once for each kind of core is read as a whole, or a part by name."""
import csv
import json
from collections import Counter

import pytest
from pytest import approx

from support.cycles import HYBRID, Cycles
from support.pprof import Pprof
from support.runner import NO_BPF

NAMES = {"perf 6.1": ("cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/"),
         "perf 7.3": HYBRID,
         "arm": ("armv8_cortex_a76/cycles/u", "armv8_cortex_a55/cycles/u")}


def two_kinds(names=HYBRID, small_ms=40):
    """small() has most of the cycles, and all of the second part."""
    return Cycles(names, tells_next=False).run("big", 0, 10, ghz=4).run(
        "small", 0, small_ms, pid=11, cpu=1, ghz=2)


def folded(percore, *options):
    """Periods by thread."""
    periods = Counter()
    for line in percore("export", "--format", "folded", *options).stdout.splitlines():
        periods[line.split(";")[0]] += int(line.split()[-1])
    return periods


@pytest.mark.sanitize
@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_an_event_is_chosen_whole_or_in_part(percore, folder, names):
    recording = two_kinds(names)
    options = recording.save(folder)
    big, small = recording.periods.values()
    for chosen in [], ["-e", "cycles"]:
        assert folded(percore, *options, *chosen) == {"big": big, "small": small}
    for chosen in names[1], names[1].split("/")[0] + "/cycles/":
        assert folded(percore, *options, "-e", chosen) == {"small": small}
        percore("export", "-o", "part.data", "-e", chosen, *options)
        assert folded(percore, *options[2:], "-i", "part.data") == {"small": small}
    percore("export", "-o", "whole.data", "-e", "cycles", *options)
    assert folded(percore, *options[2:], "-i", "whole.data") == {"big": big, "small": small}
    lines = percore("script", "-G", *options).stdout.splitlines()
    assert len({line.split()[5] for line in lines}) == 1
    assert "no event 'cycles:k'" in percore("flame", "-e", "cycles:k", *options, status=1).stderr


@pytest.mark.parametrize("names, typed", [
    (["cpu/cycles/P"], "cycles"), (["cpu/mem-loads,ldlat=30/P"], "mem-loads"),
    (["cpu_core/mem-loads,ldlat=30/P", "cpu_atom/mem-loads,ldlat=30/P"], "mem-loads")], ids=str)
def test_an_event_is_chosen_without_its_pmu_and_terms(percore, folder, names, typed):
    recording = two_kinds(names)
    options = recording.save(folder)
    assert sum(folded(percore, *options, "-e", typed).values()) == sum(recording.periods.values())


@pytest.mark.parametrize("names", [("cpu_core/event=0x3c/", "cpu_atom/event=0x3c/"),
                                   ("cpu_core/r3c/", "cpu_atom/r3c/"),
                                   ("cpu_core/cycles/u", "cpu_atom/cycles/k")], ids=str)
def test_events_that_only_look_alike_stay_apart(percore, folder, names):
    assert list(folded(percore, *two_kinds(names).save(folder))) == ["big"]


@pytest.mark.sanitize
def test_the_head_is_of_all_parts_and_the_tables_are_perfs(percore, folder):
    options = two_kinds().save(folder)
    report = percore.json("report", "--json", *options)
    assert report["time"]["covered_ns"] == approx(50e6, rel=0.02)
    assert [(event["name"], event["rows"][0]["percent"]) for event in report["events"]] == \
        [(name, 100) for name in HYBRID]
    hottest = percore("report", "--stdio", *options).stdout.split("usual callers:\n")[1].split()
    assert hottest[2] == "small" and float(hottest[1].rstrip("%")) == approx(200 / 3, abs=1)


def test_every_export_has_all_parts(percore, folder):
    recording = two_kinds()
    options = recording.save(folder)
    whole = sum(recording.periods.values())
    for name in "a.svg", "a.pb.gz", "a.json", "a.csv":
        assert "holds only" not in percore("export", "-o", name, *options).stderr
    assert all(name in (folder / "a.svg").read_text() for name in (">big", ">small"))
    pprof = Pprof((folder / "a.pb.gz").read_bytes())
    assert pprof.types == [("samples", "count"), ("cycles_P", "count")]
    assert sum(sample.values[1] for sample in pprof.samples) == whole
    assert [thread["name"] for thread in json.loads((folder / "a.json").read_text())["threads"]] \
        == ["big", "small"]
    rows = csv.DictReader((folder / "a.csv").open(newline=""))
    assert {row["event"]: int(row["period"]) for row in rows} == recording.periods


def test_diff_compares_wholes(percore, folder):
    """Work that only moved to the other kind of core has not changed."""
    before, after = two_kinds(), Cycles(["cycles"], tells_next=False)
    after.run("big", 0, 10, ghz=4).run("small", 10, 20, pid=11, ghz=4)
    before.save(folder, "before")
    names = after.save(folder, "after")[2:]
    for sides in ("before", "after"), ("after", "before"):
        event, = percore.json("diff", "--json", "--fail-above", "2", *names, *sides)["events"]
        assert len(event["rows"]) == 2
    two_kinds(small_ms=80).save(folder, "slower")
    percore("diff", "--fail-above", "10", *names, "before", "slower", status=3)
    percore("diff", "--fail-above", "10", "-e", "cpu_core/cycles/", *names, "before", "slower")


@pytest.mark.parametrize("machine", ["alder-lake", "big-little"])
def test_what_recorders_write_on_a_hybrid_machine(pmu, percore, workload, machine):
    model, spin = pmu(machine), workload("spin")
    recorders = [model.percore, *(model.perfs if machine == "alder-lake" else model.perfs[1:])]
    for number, recorder in enumerate(recorders):
        data = f"{number}.data"
        recorder("record", NO_BPF, "-o", data, "sh", "-c", f"{spin} 40 0; {spin} 80 1")
        parts = [sum(folded(percore, "-i", data, "-e", f"{name}/cycles/").values())
                 for name in model.pmus[:2]]
        assert min(parts) > 0 and sum(folded(percore, "-i", data).values()) == sum(parts)
        report = percore.json("report", "--json", "-i", data)
        assert report["time"]["covered_ns"] == approx(125e6, rel=0.2)
        annotated = percore.json("annotate", "--json", "--no-asm", "-i", data, "heavy")
        assert annotated["functions"][0]["samples"] == sum(
            row["samples"] for event in report["events"] for row in event["rows"]
            if row["sym"] == "heavy")


def test_the_head_says_that_a_kind_of_core_was_left_out(pmu, percore, workload):
    spin = workload("spin")
    pmu("alder-lake").percore("record", "-e", "cpu_core/cycles/", "sh", "-c",
                              f"{spin} 20 0; {spin} 40 1")
    assert "time on the other kinds of core" in percore("report").stdout
