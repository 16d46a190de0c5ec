"""Time off the CPU is never invented where a thread was out of sight, nor lost at a seam."""
import json
import os
import signal
import struct
import subprocess

import pytest

from support import perfdata as pd
from support.capturing import Controlled, timeline
from support.reports import by, head
from support.runner import wait_until

MS = 10**6
STARTING_NS = 150 * MS  # a program may sleep while it is loaded
CPUS = sorted(os.sched_getaffinity(0))
WAITS = pd.Event("offcpu-time", config=3)
MIGRATIONS = pd.Event("cpu-migrations", id=2, config=4)


def trailer(tid, ms, cpu):
    return struct.pack("<IIQQQ", 10, tid, ms * MS, cpu, WAITS.id)


def back(tid, ms, cpu=0):
    return pd.record(14, trailer(tid, ms, cpu))


def leave(tid, ms, cpu=0):
    return (WAITS.sample(ms * MS - 1, tid=tid, cpu=cpu)
            + pd.record(14, trailer(tid, ms, cpu), 1 << 13))


def lost(ms, cpu):
    return pd.record(2, pd.words(WAITS.id, 5) + trailer(10, ms, cpu))


def entry(kind, ms, **keys):
    line = json.dumps({"type": kind, "time_ns": ms * MS, **keys}) + "\n"
    return pd.record(69, pd.words(0) + b"PCORETL1" + pd.padded(line))


def write(percore, records, name="perf.data", start=1, end=1000, events=(WAITS,), **keys):
    whole = [entry("start", start, version=1, **keys), *records, entry("end", end)]
    (percore.folder / name).write_bytes(pd.as_file(events, whole))


def verdict(percore, *args):
    """The ms of sleep by thread, the ms that are unknown, and in how many stretches."""
    report = percore.json("report", "--json", "-s", "tid", *args)
    slept = by("tid", report["events"][0]["rows"], "period")
    return ({tid: round(ns / MS) for tid, ns in slept.items()},
            round(report["time"]["unknown_ns"] / MS), report["time"]["unknown_waits"])


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("blindness", [
    [entry("pause", 300), entry("resume", 600)],
    [entry("gap", 300, cpu=1, length_ns=300 * MS)],
    [back(99, 300, cpu=1), back(98, 301, cpu=1), lost(600, cpu=1)],
], ids=["pause", "gap", "loss"])
def test_a_wait_is_known_only_up_to_a_blind_spot(percore, blindness):
    write(percore, [
        leave(11, 100), back(11, 200), leave(11, 700), back(11, 750),  # on either side of it
        leave(12, 250), back(12, 800),  # across it
        leave(13, 280), back(13, 400),  # into it: the loss shows only later
        *blindness])
    # Threads 11 and 13 may also have waited while they were taken to run.
    assert verdict(percore, "--tid", "11,12,13") == (
        {11: 150, 12: 50, 13: 20}, 500 + 100 + 300 + 200, 4)
    assert verdict(percore, "--tid", 12) == ({12: 50}, 500, 1)
    assert "Unknown, and not counted above" in head(percore("report").stdout)
    periods = percore("script", "-F", "period").stdout.split()
    assert [int(period) // MS for period in periods] == [100, 50, 20, 50]


def test_a_loss_that_no_record_follows_lasts_to_the_end(percore):
    write(percore, [leave(11, 100), back(99, 300, cpu=1), entry("totals", 999, cpu=1, lost=7)])
    assert verdict(percore, "--tid", 11) == ({11: 200}, 700, 1)


def test_overwritten_rings_hide_what_came_before_their_first_records(percore):
    write(percore, [leave(11, 100), back(11, 500), leave(11, 600), back(11, 650),
                    back(99, 400, cpu=1)], overwrite=True)
    assert verdict(percore) == ({11: 50}, 400, 1)


@pytest.mark.sanitize
def test_unpaired_samples_are_counted(percore):
    write(percore, [
        WAITS.sample(100 * MS, tid=11), leave(11, 150), back(11, 160),  # it never left
        leave(12, 100), leave(12, 400), back(12, 420),  # it never came back
        WAITS.sample(900 * MS, tid=13)])
    assert verdict(percore) == ({11: 10, 12: 20}, 50 + 300 + 100, 3)


@pytest.mark.parametrize("events, expected", [
    ((WAITS, MIGRATIONS), ({11: 100}, 200 + 100, 2)), ((WAITS,), ({}, 400, 3))])
def test_on_some_cpus_only_a_wait_without_a_migration_is_known(percore, events, expected):
    migration = [MIGRATIONS.sample(500 * MS + 1, tid=11)] * (MIGRATIONS in events)
    write(percore, [leave(11, 100), back(11, 200), leave(11, 300), back(11, 500), *migration,
                    leave(11, 900)], events=events, cpus="0")
    assert verdict(percore) == expected


@pytest.mark.sanitize
@pytest.mark.threads
def test_waits_cross_the_seams_between_pieces_that_follow_each_other(percore):
    # CPU 1 moves to the second piece later than CPU 0, so the pieces overlap.
    write(percore, [leave(11, 900), leave(12, 950), back(12, 1020, cpu=1)], "a", piece=1)
    write(percore, [back(12, 1005), leave(12, 1010)], "b", 1000, 2000, piece=2)
    write(percore, [back(11, 2500)], "c", 2000, 3000, piece=3)
    for order in ("abc", "cab"):
        inputs = [word for name in order for word in ("-i", name)]
        assert verdict(percore, *inputs) == ({11: 1600, 12: 55 + 10}, 0, 0)
        assert "began before" not in head(percore("report", *inputs).stdout)
    assert verdict(percore, "-i", "a", "-i", "c")[0][11] == 120
    assert "began before" in head(percore("report", "-i", "a", "-i", "c").stdout)


@pytest.mark.threads
def test_script_knows_more_waits_than_it_keeps_in_memory(percore):
    """The first wait ends last, long after its page has left memory."""
    count = 70000
    short = [leave(11, 10 * at + 10) + back(11, 10 * at + 11 + at % 7) for at in range(count)]
    write(percore, [leave(12, 5), *short, back(12, 10 * count + 15)], end=10 * count + 20)
    expected = [str((10 * count + 10) * MS)] + [str((1 + at % 7) * MS) for at in range(count)]
    assert percore("script", "-F", "period").stdout.split() == expected


class Dozer:
    """The workload of that name under `record --off-cpu`."""

    def __init__(self, percore, workload, *options):
        self.percore = percore
        self.recorder = Controlled(percore, "record", "-q", "--off-cpu", "-g", *options, "--",
                                   workload("dozer"), CPUS[0], stdin=subprocess.PIPE)
        self.process = self.recorder.process
        self.pid = int(self.process.stdout.readline())
        self.await_sleep()

    def await_sleep(self):
        def sleeps():
            with open(f"/proc/{self.pid}/syscall") as call:  # "running" until it is off its CPU
                return call.read().split()[1:2] == ["0x0"]  # the first argument of its read()
        wait_until(sleeps, "the workload to sleep")

    def order(self, letter):
        self.process.stdin.write(letter)
        self.process.stdin.flush()
        self.process.stdout.readline()
        self.await_sleep()

    def finish(self):
        """The ns that it awaited orders, and the times that a report gives it."""
        awaited = int(self.recorder.finish().stdout.split()[-1])
        inputs = [word for path in self.percore.folder.glob("perf.data*") for word in ("-i", path)]
        self.report = self.percore.json("report", "--json", "--tid", self.pid, *inputs)
        return awaited, self.report["time"]


def assert_spin_is_unknown(dozer):
    dozer.order("x")
    awaited, time = dozer.finish()
    assert time["unknown_ns"] >= 300 * MS
    assert 0 < time["sleeping_ns"] <= awaited + STARTING_NS


def test_computing_during_a_pause_is_no_sleep(root, workload):
    dozer = Dozer(root, workload)
    dozer.recorder.tell("disable")
    dozer.order("s")
    dozer.recorder.tell("enable")
    assert_spin_is_unknown(dozer)


def test_computing_during_a_delay_is_no_sleep(root, workload):
    dozer = Dozer(root, workload, "-D", -1)
    dozer.order("s")
    dozer.recorder.tell("enable")
    dozer.order("x")
    awaited, time = dozer.finish()
    assert time["sleeping_ns"] <= awaited and time["unknown_ns"] >= 300 * MS


def test_computing_during_a_loss_is_no_sleep(root, workload):
    dozer = Dozer(root, workload, "-m", 8)
    dozer.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, dozer.process.pid, os.WSTOPPED)
    dozer.order("n")
    dozer.order("s")
    dozer.process.send_signal(signal.SIGCONT)
    assert_spin_is_unknown(dozer)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_computing_on_a_cpu_that_is_left_out_is_no_sleep(root, workload):
    dozer = Dozer(root, workload, "-C", CPUS[0])
    dozer.order("x")
    os.sched_setaffinity(dozer.pid, {CPUS[1]})
    dozer.order("s")
    os.sched_setaffinity(dozer.pid, {CPUS[0]})
    assert_spin_is_unknown(dozer)


def test_a_sleep_through_several_pieces_is_whole_and_has_its_stack(root, workload):
    dozer = Dozer(root, workload, "--call-graph", "dwarf", "--switch-output=100ms")
    before = len(list(root.folder.glob("perf.data.2*")))
    wait_until(lambda: len(list(root.folder.glob("perf.data.2*"))) >= before + 8, "8 pieces")
    awaited, time = dozer.finish()
    row, = (row for row in dozer.report["wall"] if row["sym"] == "await_order")
    assert row["wall_ns"] == pytest.approx(awaited, abs=150 * MS) and time["unknown_ns"] == 0
    assert row["sleeping_ns"] >= 500 * MS


def test_a_piece_that_starts_in_a_pause_says_so(percore):
    recorder = Controlled(percore, "record", "-q", "--switch-output=signal", "cat",
                          stdin=subprocess.PIPE)
    for word in ("disable", "snapshot", "enable"):
        recorder.tell(word)
    recorder.finish()
    pieces = sorted(percore.folder.glob("perf.data.2*"))
    assert [(len(timeline(piece, "pause")), len(timeline(piece, "resume")))
            for piece in pieces] == [(1, 0), (1, 1)]
