"""stat across hotplug, and hardware counters on an emulated PMU."""
import json
import re

import pytest

from support.counts import lines_of, total

CALLS = "syscalls:sys_enter_getsid"
hotplug = pytest.mark.guest("stat_hotplug.sh")
pmu = pytest.mark.guest("arm64_pmu.sh", machine="arm64")


def read(guest, name):
    return lines_of((guest / f"{name}.json").read_text())


@hotplug
def test_nothing_is_dropped_or_doubled(guest):
    lines = read(guest, "cpus")
    intervals = [line for line in lines if "interval" in line]
    totals = [line for line in lines if "interval" not in line]
    for cpu, expected in enumerate((1, 30, 2100, 5000)):
        for part in (intervals, totals):
            assert total(part, cpu=str(cpu), event=CALLS) == expected
    sockets = read(guest, "sockets")
    assert (total(sockets, socket="S0"), total(sockets, socket="S1")) == (31, 7100)


@hotplug
def test_time_offline_is_not_time_shared(guest):
    lines = read(guest, "cpus")
    assert {line["pcnt-running"] for line in lines} == {100}
    clocks = {line["cpu"]: line for line in lines if line["event"] == "cpu-clock"}
    assert clocks["3"]["count"] < clocks["2"]["count"] < clocks["0"]["count"]
    assert [cpu for cpu, line in clocks.items() if line.get("offline")] == ["1"]


@hotplug
@pytest.mark.parametrize("hierarchy", ["full", "collected"])
def test_a_task_is_counted_on_a_cpu_that_came_later(guest, hierarchy):
    assert total(read(guest, hierarchy)) == 777


@hotplug
def test_each_uncore_unit_keeps_one_counter(guest):
    lines = read(guest, "uncore")
    last = [line for line in lines if line["interval"] == lines[-1]["interval"]]
    assert [(line["cpu"], line["count"] is not None) for line in last] == [
        ("0", True), ("2", False), ("3", True)]


@pmu
def test_hardware_events_count(guest):
    entries = json.loads((guest / "list.json").read_text())
    listed = {entry["name"]: entry["access"] for entry in entries}
    assert listed["cycles"] == listed["instructions"] == "full"
    clock, cycles, instructions, by_name = read(guest, "alone")
    assert instructions["count"] == pytest.approx(clock["count"] * 1e6, rel=0.05)
    assert by_name["count"] == pytest.approx(instructions["count"], rel=0.001)
    assert (cycles["metric-unit"], instructions["metric-unit"]) == ("GHz", "insn per cycle")
    assert total(read(guest, "cpus"), cpu="1", event="instructions") >= 19e6


@pmu
def test_metrics_follow_from_one_group(guest):
    lines = [json.loads(line) for line in (guest / "metrics.json").read_text().splitlines()]
    counts = {line["event"]: float(line["counter-value"]) for line in lines if "event" in line}
    assert {line["metric-unit"]: line["metric-value"] for line in lines[:2]} == pytest.approx({
        "instructions  insn_per_cycle": counts["instructions"] / counts["cycles"],
        "GHz  cycles_frequency": counts["cycles"] / counts["task-clock"] / 1e6}, rel=1e-5)


@pmu
def test_shared_counters_are_scaled(guest):
    clock, *shared = read(guest, "shared")
    assert len(shared) == 12
    for line in shared:
        assert line["pcnt-running"] < 90
        assert line["count"] == pytest.approx(clock["count"] * 1e6, rel=0.1)


@pmu
def test_a_group_that_does_not_fit_is_split_or_explained(guest):
    assert all(line["count"] for line in read(guest, "weak"))
    crowded = read(guest, "crowded")
    assert crowded[0]["count"] and crowded[-1]["counter-value"] == "<not supported>"
    assert "add :W" in (guest / "crowded.err").read_text()


@pmu
def test_hardware_events_can_be_collected(guest):
    lines = read(guest, "collected")
    assert total(lines, event="instructions", hierarchy="collected") >= 19e6
    assert total(lines, event="instructions") == pytest.approx(
        total(lines, event="task-clock") * 1e6, rel=0.01)


@pmu
def test_cycles_are_sampled_on_arm64(guest, percore):
    data = guest / "perf.data"
    assert percore.json("info", "--json", "-i", data)["samples"] == pytest.approx(80, rel=0.25)
    text = (guest / "report.txt").read_text()
    assert 65 < float(re.search(r"([\d.]+)%.* heavy\b", text)[1]) < 85
