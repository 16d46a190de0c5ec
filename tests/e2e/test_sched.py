"""sched on the real kernel: live, recorded, beside perf, as a plain user and across hotplug."""
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.guest import LARGE_MACHINE
from support.runner import wait_until


@pytest.fixture
def tracing(root):
    if not root.json("list", "--json", "sched:sched_switch"):
        pytest.skip("no tracepoints of the scheduler")
    return root


def wakes_of(reports, sleeper="sleeper"):
    """How often the waker woke it, through all the reports."""
    return sum(waker["count"] for report in reports for row in report["rows"]
               if row["name"] == sleeper for waker in row["wakers"] if waker["name"] == "waker")


def has_wakes(report, count):
    """Some kernels leave out a switch now and then, which makes the wait before it unknown."""
    return count - report["unpaired_by_cause"]["unknown"] <= wakes_of([report]) <= count


def intervals(text):
    return [json.loads(line) for line in text.splitlines()]


def with_pid(program, *args):
    """A command that leaves its pid in the file pid, by which to find it among other tests'."""
    return "sh", "-c", 'echo $$ >pid; exec "$@"', "sh", program, *args


@pytest.mark.sanitize
@pytest.mark.threads
def test_a_commands_wakers_are_counted_live(tracing, workload):
    report = tracing.json("sched", "latency", "--json", "--", workload("wakes"), 30)
    rows = {row["name"]: row for row in report["rows"]}
    assert set(rows) == {"wakes", "waker", "sleeper"}
    assert has_wakes(report, 30) and rows["sleeper"]["count"] >= wakes_of([report])
    assert rows["waker"]["sleep_ns"] > 0 and rows["waker"]["wakers"][0]["name"] == "[interrupt]"


def test_waiting_for_a_cpu_is_apart_from_sleep(anyone, workload):
    """Whichever of two spinners on one CPU ends last has waited while the other ran."""
    puppet = workload("puppet")
    script = f"{puppet} cpu 0 spin 150 sleep 100 & {puppet} cpu 0 spin 150 sleep 100; wait"
    result = anyone("sched", "latency", "--json", "--by", "comm", "sh", "-c", script)
    report = json.loads(result.stdout)
    row, = (row for row in report["rows"] if row["name"] == "puppet")
    assert row["threads"] == 2 and row["run_ns"] >= 250e6 and row["sleep_ns"] >= 190e6
    assert row["total_ns"] >= row["preempted_ns"] >= 30e6
    assert report["has_wakeups"] == (anyone.uid is None) == ("switch records" not in result.stderr)


@pytest.mark.parametrize("target", ["-p", pytest.param("-t", marks=pytest.mark.slow)])
def test_a_running_target_is_watched_until_it_is_interrupted(tracing, run, workload, target):
    busy = run.start(workload("wakes"), 10**6)
    tasks = Path(f"/proc/{busy.pid}/task")
    tid, = wait_until(lambda: [int(task.name) for task in tasks.iterdir()
                               if (task / "comm").read_text() == "sleeper\n"], "the sleeper")
    watcher = tracing.start("sched", "latency", "--json", "-I", 50, target,
                            busy.pid if target == "-p" else tid)
    report = wait_until(lambda: wakes_of([each := json.loads(watcher.stdout.readline())]) and each,
                        "a wake-up")
    watcher.send_signal(signal.SIGINT)
    tracing.finish(watcher, status=None)
    assert {row["pid"] for row in report["rows"]} == {busy.pid}
    assert ({row["tid"] for row in report["rows"]} == {tid}) == (target == "-t")


def test_timehist_and_map_follow_a_command_live(anyone, workload):
    report = anyone.json("sched", "timehist", "--json", "--", workload("wakes"), 10)
    runs = [event for event in report["events"] if event["comm"] == "sleeper"]
    assert sum(run["state"] == "S" for run in runs) >= 10
    assert {event["comm"] for event in report["events"]} <= {"percore", "wakes", "waker", "sleeper"}
    text = anyone("sched", "map", "--", workload("wakes"), 10).stdout
    tag = re.search(r"(..) => sleeper:", text)[1]
    assert text.count(f"*{tag}") >= 11


def test_a_plain_user_records_switches(plain, workload):
    said = plain("sched", "record", "--", workload("wakes"), 10).stderr
    assert "lack wakers" in said and "wrote switch records" in said
    row, = (row for row in plain.json("sched", "latency", "--json")["rows"]
            if row["name"] == "sleeper")
    assert row["sleeps"] >= 10 and all(waker["name"] != "waker" for waker in row["wakers"])
    assert re.search(r"sleeper\[\d+/\d+\] +[\d.]+ +\? ", plain("sched", "timehist").stdout)
    for words in (["record"], ["latency", "-a"], ["map", "-C", 0], ["timehist", "-G", "/"]):
        assert "only a command, -p or -t" in plain("sched", *words, status=1).stderr


def test_a_ping_pong_is_recorded_whole(tracing, workload, folder):
    tracing("sched", "record", "--", *with_pid(workload("ping_pong"), 20000))
    assert "/ping_pong" not in tracing("script", "--show-mmap-events", "-F", "comm").stdout
    pid = int((folder / "pid").read_text())
    report = tracing.json("sched", "latency", "--json", "-i", "perf.data", "-p", pid)
    row, = report["rows"]
    assert report["lost"] == 0 and row["count"] + report["unpaired_by_cause"]["unknown"] >= 20000


def runs_of(text, pid):
    """The time, CPU, wait, delay and run of each of a process's threads but the first."""
    return re.findall(rf"^ *([\d.]+) \[(\d+)\] +sleeper\[\d+/{pid}\] +(\S+) +(\S+) +(\S+)", text,
                      re.MULTILINE)


@pytest.mark.parametrize("recorder", ["percore", pytest.param("perf", marks=pytest.mark.slow)])
def test_perf_reads_the_same_runs_and_waits(tracing, perfs, workload, folder, recorder):
    (tracing if recorder == "percore" else perfs[0])(
        "sched", "record", "-g", "-o", "perf.data", "--", *with_pid(workload("wakes"), 20))
    pid = int((folder / "pid").read_text())
    chosen = ("-i", "perf.data", "-p", pid)
    report = tracing.json("sched", "latency", "--json", *chosen)
    assert has_wakes(report, 20)
    text = tracing("sched", "timehist", "--max-stack", 20, *chosen).stdout
    assert text.count("await_bell") + text.count("eventfd_read") >= 20 and "<idle>" not in text
    # perf loses track of a thread that has begun to exit, and 6.1 of the waits after preemptions.
    ours = [run for run in runs_of(text, pid)[:20] if "?" not in run]
    row, = (row for row in report["rows"] if row["name"] == "sleeper")
    for perf in perfs:
        theirs = runs_of(perf("sched", "timehist").stdout, pid)
        assert len(ours) > 15 and \
            {run[:3] + run[4:] for run in ours} <= {run[:3] + run[4:] for run in theirs}
        assert set(ours) <= set(theirs) or row["preemptions"]
        assert f"sleeper:{row['tid']} " in perf("sched", "latency", "-p").stdout
    switches = [re.findall(r"\*.*?([\d.]+) secs", reader("sched", "map").stdout)
                for reader in (tracing, perfs[-1])]
    assert switches[0] == switches[1]


def test_other_cpus_than_those_recorded_make_no_false_waits(tracing, workload, folder):
    """The thread runs on CPU 1 for 100 ms, which looks like a wait from CPU 0."""
    if subprocess.run(["taskset", "-c", "1", "true"]).returncode:
        pytest.skip("needs CPU 1")
    tracing("sched", "record", "-C", 0, "--", *with_pid(
        workload("puppet"), "cpu", 0, "sleep", 1, "cpu", 1, "spin", 100, "cpu", 0, "sleep", 1))
    report = tracing.json("sched", "timehist", "--json", "-i", "perf.data", "-p",
                          (folder / "pid").read_text())
    runs = [run for run in report["events"] if run["type"] == "run"]
    known_ns = sum((run["wait_ns"] or 0) + (run["run_ns"] or 0) for run in runs[1:])
    assert known_ns <= runs[-1]["time_ns"] - runs[0]["time_ns"] - 95e6
    assert report["unpaired_by_cause"]["unknown"]


def test_a_running_process_is_recorded_with_its_wakers(tracing, run, workload):
    """An event that is recorded twice counts once."""
    target = run.start("sh", "-c", f"read -r _; exec {workload('wakes')} 5", stdin=subprocess.PIPE)
    recorder = tracing.start("sched", "record", "-p", target.pid, "-e", "sched:sched_switch",
                             "--", "sh", "-c", "echo; exec sleep 100")
    recorder.stdout.readline()
    run.finish(target, input="\n")
    recorder.send_signal(signal.SIGINT)
    tracing.finish(recorder, status=None)
    report = tracing.json("sched", "latency", "--json", "-i", "perf.data", "-p", target.pid)
    assert has_wakes(report, 5) and report["unpaired_by_cause"]["unknown"] < 3


@pytest.mark.guest("sched.sh")
def test_wakes_are_exact_across_hotplug(guest, percore):
    recorded = percore.json("sched", "latency", "--json", "-i", guest / "recorded")
    for reports in (intervals((guest / "live.json").read_text()), [recorded]):
        assert [wakes_of(reports, f"sleeper{cpu}") for cpu in (0, 2, 3)] == [4, 5, 6 + 7]
        assert sum(report["gap_ns"] for report in reports) > 0
    text = percore("sched", "map", "-i", guest / "recorded").stdout
    assert re.findall(r"CPU (\d) goes offline", text) == ["2", "3"]
    assert re.search(r"^ .{13}\*(..) .*\1 => sleeper3:", text, re.MULTILINE)
    rows = percore.json("sched", "latency", "--json", "-i", guest / "recorded", "--by", "cpu",
                        "--comms", "sleeper3")["rows"]
    assert [row["cpu"] for row in rows] == [3]


@pytest.mark.guest("sched.sh")
def test_waits_go_by_cgroup(guest, percore):
    read = ("sched", "latency", "--json", "--by", "cgroup", "-i", guest / "recorded")
    for report in (json.loads((guest / "cgroups.json").read_text()),
                   percore.json(*read, "-G", "shop")):
        assert {row["name"] for row in report["rows"]} == {"/shop/db", "/shop/new"}
        assert wakes_of([report], "/shop/db") >= 5 and wakes_of([report], "/shop/new") >= 7


@pytest.mark.slow
@pytest.mark.guest("sched_many_cpus.sh", machine=LARGE_MACHINE)
def test_64_cpus(guest, percore):
    recorded = percore.json("sched", "latency", "--json", "-i", guest / "recorded")
    for report in (recorded, json.loads((guest / "live.json").read_text())):
        assert [wakes_of([report], f"sleeper{cpu}") for cpu in (0, 31, 32, 63)] == [5] * 4
    text = percore("sched", "map", "-i", guest / "recorded").stdout
    assert re.search(r"^ .{253}\*(..) .*\1 => sleeper63:", text, re.MULTILINE)
