"""The time that samples of cycles stand for, and the load of CPUs, when the event is no clock."""
import json
import os
import random
import re
import shutil
from collections import Counter

import pytest
from pytest import approx

from support.counts import lines_of
from support.cycles import USER_ONLY_FLAG, Cycles
from support.machines import MS
from support.places import needs_cgroups


def covered(percore, *options):
    """The ms that the samples cover, or None, and how they are known."""
    time = percore.json("report", "--json", *options)["time"]
    return time["covered_ns"] and time["covered_ns"] / MS, time["covered_source"]


def head(percore, *options):
    return "\n".join(percore.json("report", "--json", *options)["notes"])


def in_bursts(recording, on_ms, off_ms, until_ms, **where):
    """Gives the ms that the thread ran."""
    vary, now, total = random.Random(1).uniform, 0, 0
    while now < until_ms:
        burst = on_ms * vary(0.5, 1.5)
        recording.run("sleepy", now, burst, **where)
        now, total = now + burst + off_ms * vary(0.5, 1.5), total + burst
    return total


@pytest.mark.sanitize
@pytest.mark.parametrize("tells_next", [True, False])
def test_the_ramp_of_short_tasks_is_not_time(percore, folder, tells_next):
    """These have samples for 450 ms at their frequency. The end of each task has none."""
    recording = Cycles(tells_next=tells_next)
    for task in range(100):
        recording.run("brief", 3 * task, 2, pid=100 + task)
    options = recording.save(folder)
    time, source = covered(percore, *options)
    assert 175 < time <= 200 and source == "estimate"
    assert "the samples cover an estimated 18" in head(percore, *options)


@pytest.mark.sanitize
def test_a_ramp_alone_tells_no_time(percore, folder):
    options = Cycles().run("brief", 0, 0.1).run("brief", 1000, 0.1).save(folder)
    assert covered(percore, *options) == (None, None)
    assert "how much CPU time these samples of cycles cover is not known" in head(percore, *options)


@pytest.mark.parametrize("hz", [99, 4000])
def test_sleep_is_not_time(percore, folder, hz):
    recording = Cycles(hz=hz).run("busy", 0, 300, pid=11, cpu=1)
    ran = in_bursts(recording, 0.1, 0.9, 1000)
    options = recording.save(folder)
    assert covered(percore, *options)[0] == approx(300 + ran, rel=0.05)
    assert covered(percore, *options, "-C", 1)[0] == approx(300, rel=0.05)


@pytest.mark.sanitize
def test_switch_records_tell_sleep_from_a_slow_clock(percore, folder):
    recording = Cycles(switches=True)
    ran = in_bursts(recording, 0.02, 0.02, 100)
    assert covered(percore, *recording.save(folder))[0] == approx(ran, rel=0.02)


def test_a_clock_that_changes_its_rate_is_followed(percore, folder):
    options = Cycles().run("fast", 0, 200, ghz=4).run("slow", 200, 200, ghz=2.5).save(folder)
    assert covered(percore, *options)[0] == approx(400, rel=0.01)
    for part in ("1.0,1.1", "1.3,1.4"):
        assert covered(percore, *options, "--time", part)[0] == approx(100, rel=0.01)


@pytest.mark.sanitize
def test_a_large_recording_is_estimated_from_stretches(percore, folder):
    """The second CPU's samples all lie in the second half of the file."""
    recording = Cycles(hz=20000).run("fast", 0, 1000, ghz=4)
    options = recording.run("slow", 0, 1000, pid=11, cpu=1, ghz=2.5).save(folder)
    assert covered(percore, *options)[0] == approx(2000, rel=0.03)
    assert covered(percore, *options, "-C", 1)[0] == approx(1000, rel=0.01)
    assert len({covered(percore, *options, "--jobs", jobs) for jobs in (1, 3)}) == 1


def test_the_idle_task_has_no_time(percore, folder):
    options = Cycles().run("busy", 0, 100).run("poll", 0, 100, pid=0, cpu=1).save(folder)
    assert covered(percore, *options)[0] == approx(100, rel=0.01)


def clocked(recording, ms, cycles, scope="tasks", **more):
    recording.note("start", version=1, mode="command", kernel_allowed=True)
    recording.note("clock", ms, **{"cpu": 0, "event": 0, "scope": scope, "count": int(cycles),
                                   "enabled_ns": ms * MS, "running_ns": ms * MS, **more})
    return recording.note("end", ms, reason="exit")


@pytest.mark.sanitize
def test_cycles_without_a_sample_take_their_time_with_them(percore, folder):
    recording = Cycles().run("busy", 0, 100)
    options = clocked(recording, 400, 4 * recording.periods["cycles"]).save(folder)
    assert covered(percore, *options) == (approx(100), "clock")


@pytest.mark.sanitize
def test_a_clock_that_counts_the_kernel_is_not_the_time_of_user_cycles(percore, folder):
    recording = Cycles(flags=USER_ONLY_FLAG).run("busy", 0, 100)
    clocked(recording, 400, recording.periods["cycles"])
    assert covered(percore, *recording.save(folder)) == (approx(100, rel=0.01), "estimate")
    recording.note("workload", 400, user_ns=110 * MS, system_ns=290 * MS, wall_ns=400 * MS)
    assert covered(percore, *recording.save(folder)) == (approx(110), "clock")


@pytest.mark.sanitize
@pytest.mark.parametrize("damage", [{"event": 9}, {"event": -1}, {"count": 0}, {"running_ns": 0},
                                    {"running_ns": 2**63 - 1}, {"enabled_ns": 2**63 - 1},
                                    {"scope": "cpu", "enabled_ns": 0, "has_busy": True}], ids=str)
def test_clocks_that_make_no_sense_do_no_harm(percore, folder, damage):
    recording = Cycles().run("busy", 0, 20)
    options = clocked(recording, 20, recording.periods["cycles"], **damage).save(folder)
    assert not re.search("nan|inf", head(percore, *options))
    percore("flame", *options)
    percore("export", "--format", "firefox", *options)
    json.loads((folder / "profile.json").read_text(), parse_constant=pytest.fail)


def firefox_weights(percore, folder, *options):
    """The profile's interval, its kinds of weight, and their sums by thread."""
    percore("export", "--format", "firefox", *options)
    profile = json.loads((folder / "profile.json").read_text())
    sums = Counter()
    for thread in profile["threads"]:
        sums[thread["name"]] += sum(thread["samples"]["weight"])
    return (profile["meta"]["interval"],
            {thread["samples"]["weightType"] for thread in profile["threads"]}, sums)


def test_firefox_weighs_cycles_by_their_time(percore, folder):
    recording = Cycles().run("long", 0, 100, cpu=1, ghz=2)
    for task in range(50):
        recording.run("brief", 3 * task, 2, pid=100 + task)
    interval, kinds, sums = firefox_weights(percore, folder, *recording.save(folder))
    assert kinds == {"tracing-ms"} and 0.1 < interval <= 0.25
    assert sums["long"] == approx(100, rel=0.01) and 85 < sums["brief"] <= 100


def test_firefox_weighs_by_periods_where_time_is_unknown(percore, folder):
    options = Cycles().run("first", 0, 0.004).run("second", 1, 0.1, pid=11).save(folder)
    _, kinds, sums = firefox_weights(percore, folder, *options)
    rows = percore.json("report", "--json", "--sort", "comm", *options)["events"][0]["rows"]
    assert kinds == {"samples"}
    assert {row["comm"]: row["percent"] for row in rows} == approx(
        {name: 100 * weight / sum(sums.values()) for name, weight in sums.items()}, abs=0.01)


def used_ms(report):
    return (report["time"]["user_ns"] + report["time"]["system_ns"]) / MS


@pytest.mark.sanitize
@pytest.mark.parametrize("options", [[], ["--aggregate", "--single-file"]], ids=str)
def test_our_recordings_have_a_clock(pmu, percore, perfs, workload, options):
    pmu("skylake").percore("record", *options, workload("spin"), 100)
    report = percore.json("report", "--json")
    assert covered(percore) == (approx(used_ms(report), rel=0.1), "clock")
    for perf in perfs:
        assert "heavy" in perf("script").stdout


def test_each_piece_has_its_own_time(pmu, percore, workload, folder):
    pmu("skylake").percore("record", "--switch-output=0.1s", workload("spin"), 300)
    times = [covered(percore, "-i", piece) for piece in folder.glob("perf.data.*")]
    assert len(times) > 1 and {source for _, source in times} == {"clock"}
    assert sum(time for time, _ in times) == approx(300, rel=0.1)


def test_a_pause_has_no_time(pmu, percore, workload, folder):
    spin = workload("spin")
    for name in "ctl", "ack":
        os.mkfifo(folder / name)
    pmu("skylake").percore("record", "-D", "-1", "--control", "fifo:ctl,ack", "sh", "-c", f"""
        tell() {{ echo $1 >ctl; read _ <ack; }}
        {spin} 60; tell enable; {spin} 100; tell disable; {spin} 60""")
    assert covered(percore) == (approx(105, abs=15), "clock")
    assert "other events" not in head(percore)


def test_wall_time_is_whole_with_slow_cores_and_a_shared_counter(pmu, percore, workload, folder):
    """The two threads have equal times, and cycles of one to four."""
    machine = pmu("alder-lake", ghz={"cpu_core": 4.0, "cpu_atom": 1.0}, running={0: 0.5, 1: 0.5})
    for name in "big", "small":
        shutil.copy(workload("spin"), folder / name)
    machine.percore("record", "-g", "--off-cpu", "sh", "-c", "./big 200 0; ./small 200 1")
    for options in [], ["--comms", "small"]:
        report = percore.json("report", "--json", *options)
        running = {row["comm"]: row["running_ns"] / MS for row in report["wall"]
                   if row["sym"] == "main"}
        assert running == approx(dict.fromkeys(options[1:] or ["big", "small"], 200), rel=0.25)
    assert report["time"]["covered_ns"] / MS == approx(used_ms(report) / 2, rel=0.15)
    assert "in which other events had the counter" in "".join(report["notes"])


def views(text):
    return [json.loads(line) for line in text.splitlines()]


def loads(view):
    return [cpu["load"] for cpu in view["cpus"]]


@pytest.mark.slow_except("root-page-faults:u", "plain-cpu-clock:u")
@pytest.mark.sanitize_only("root-page-faults:u")
@pytest.mark.parametrize("event", ["page-faults:u", "cpu-clock:u"])
def test_the_load_of_a_command_is_its_time_on_each_cpu(anyone, workload, event):
    cpu = max(os.sched_getaffinity(0))
    shown = views(anyone("top", "--json", "-z", "-d", "0.1", "-e", event, "sh", "-c",
                         f"{workload('spin')} 100 {cpu}; sleep 0.3").stdout)
    busy_ms = Counter()
    for view in shown:
        for each in view["cpus"]:
            busy_ms[each["cpu"]] += each["load"] * view["window_ns"] / MS
    assert {view["load_source"] for view in shown} == {"clock"}
    assert 80 < busy_ms.pop(cpu) < 200 and sum(busy_ms.values()) < 50
    assert max(loads(shown[-2])) < 0.2


def assert_run_times_are_the_clocks(text):
    """Both events of `-e cpu-clock,cs` ran for as long as the first has counted."""
    lines = lines_of(text)
    clock_ms = [line["count"] for line in lines[::2]]
    assert min(clock_ms) > 0
    for event in 0, 1:
        assert [line["event-runtime"] / MS for line in lines[event::2]] == \
            approx(clock_ms, rel=0.2, abs=40)


def test_a_cgroup_has_its_time_from_the_start(root):
    needs_cgroups()
    assert_run_times_are_the_clocks(
        root("stat", "-j", "-a", "-e", "cpu-clock,cs", "-G", "/", "sleep", 0.1).stderr)


@pytest.mark.slow
@pytest.mark.guest("cgroup_clock.sh", machine="x86-new")
def test_a_cgroup_has_its_time_when_it_is_watched_from_inside(guest):
    for name in "root", "own":
        assert_run_times_are_the_clocks((guest / f"{name}.json").read_text())
    view, = views((guest / "top.json").read_text())
    assert view["load_source"] == "clock" and max(loads(view)) < 0.5


emulated_pmu = pytest.mark.guest("arm64_time.sh", machine="arm64")
targets = pytest.mark.guest("arm64_load.sh", machine="arm64")


@emulated_pmu
def test_cycles_show_a_nearly_idle_cpu_as_such(guest):
    view, = views((guest / "top.json").read_text())
    assert view["events"][0]["name"] == "cycles" and view["load_source"] == "clock"
    assert 0.005 < loads(view)[1] < 0.15


@pytest.mark.slow
@targets
@pytest.mark.parametrize("name, load, source", [
    ("faults", 0.08, "clock"), ("process", 0.02, "clock"),
    ("thread", 0.06, "clock"), ("cgroup", 0.02, "clock"), ("followed", 0.02, "estimate"),
    ("user", 0.08, "estimate"), ("root", 0.08, "clock")])
def test_top_shows_true_load(guest, name, load, source):
    view = views((guest / f"{name}.json").read_text())[-1]
    assert view["load_source"] == source
    # A burst also takes in the other CPU's turn, if the emulator gives it one meanwhile.
    assert load - 0.01 < loads(view)[1] < load + 0.045 and loads(view)[0] < 0.1


@pytest.mark.slow
@targets
def test_time_offline_is_no_load(guest):
    """A cycle takes a nanosecond here, and a CPU has none while it is offline. Coming up can
    keep it busy for a quarter of a refresh before it has events. Offline time would fill one."""
    shown = views((guest / "hotplug.json").read_text())
    states = [view["cpus"][1]["online"] for view in shown]
    assert False in states and states[-1]
    for view in shown[1:]:
        cycles = sum(row["period"] for row in view["events"][0]["rows"] if row["cpu"] == 1)
        assert loads(view)[1] < cycles / view["window_ns"] + 0.4


@emulated_pmu
def test_time_is_right_where_the_kernel_ramps(guest, percore):
    short, waits, whole = (("-i", guest / f"{name}.data") for name in ("short", "waits", "all"))
    report = percore.json("report", "--json", *short)
    # A cycle takes a nanosecond here. Throttling stops the counter, and not its clock.
    assert 0.95 < report["time"]["covered_ns"] / report["events"][0]["period"] < 3
    assert covered(percore, *short)[0] <= used_ms(report)
    assert covered(percore, *waits) == (approx(44, abs=4), "clock")
    assert covered(percore, *whole)[0] == approx(175, abs=25)
    # The idle task is in the root cgroup.
    assert covered(percore, "-i", guest / "root.data")[0] == approx(175, abs=25)
    # Under --time the clocks do not apply.
    assert covered(percore, *waits, "--time", "0%-100%") == (approx(44, abs=4), "estimate")
    assert covered(percore, *whole, "--time", "0%-100%") == (approx(175, abs=25), "estimate")


@emulated_pmu
def test_a_cgroup_has_its_time_where_its_tasks_are_counted_too(guest, percore):
    assert covered(percore, "-i", guest / "cgroup.data") == (approx(125, abs=15), "clock")
