"""Time off the CPU: against a program's own clock, and on made-up switches."""
import struct

import pytest

from support import perfdata
from support.reports import by, head, rows

MS = 10**6
OUT, PREEMPT = 1 << 13, 1 << 14


def advice(text):
    """Among so few stacks, one stray that is cut gets a line too, with a remedy of its own."""
    return "\n".join(line for line in head(text).splitlines() if "cut short" not in line)


def test_waiting_sleeping_and_computing_read_as_the_program_timed_them(root, workload):
    printed = root("record", "-q", "--off-cpu", "--call-graph", "dwarf", "-F", 999,
                   workload("waits"), 600).stdout
    timed = {line.split()[0]: int(line.split()[1]) for line in printed.splitlines()}
    wall = {row["sym"]: row for row in root.json("report", "--json")["wall"]}
    for name in ("wait_for_lock", "take_a_nap"):
        assert wall[name]["sleeping_ns"] == pytest.approx(timed[name], rel=0.05, abs=50 * MS)
    assert wall["compute"]["running_ns"] == pytest.approx(60 * MS, rel=0.25)
    assert wall["compute"]["sleeping_ns"] == 0
    assert wall["compute"]["wall_ns"] == pytest.approx(timed["compute"], rel=0.25)
    assert wall["wait_forever"]["sleeping_ns"] > 0.9 * 900 * MS
    text = head(root("report").stdout)
    assert "on-CPU + " in text and "wait_for_lock (waits)" in text
    assert "frame pointers" not in advice(text)


@pytest.mark.parametrize("options", [(), ("-g",)])
def test_waits_with_stacks_from_frame_pointers_name_the_better_flag(root, workload, options):
    root("record", "-q", "--off-cpu", *options, workload("waits"), 60)
    assert advice(root("report").stdout).count("record with --call-graph dwarf") == 1


def test_a_plain_user_gets_times_by_thread_and_is_told_of_the_stacks(plain):
    plain("record", "-q", "--off-cpu", "sleep", 0.3)
    report = plain.json("report", "--json")
    assert report["time"]["sleeping_ns"] >= 299 * MS
    assert any("no stacks" in note for note in report["notes"])
    assert not any("dwarf" in note for note in report["notes"])


def test_attaching_says_that_earlier_waits_are_missing(root, run):
    sleeper = run.start("sleep", 60)
    root("record", "-q", "--off-cpu", "-p", sleeper.pid, "--", "true")
    text = head(root("report").stdout)
    assert "began before the recording" in text and "no stacks" not in text


@pytest.mark.sanitize
@pytest.mark.threads
def test_switches_pair_up_by_thread_whatever_their_order_in_the_file(percore, folder):
    event = perfdata.Event("offcpu-time", config=3)

    def switch(tid, ms, misc=0):
        return perfdata.record(14, event.trailer(10, tid, ms * MS), misc)

    def leave(tid, ms, misc=0):
        return [event.sample(ms * MS - 1, tid=tid), switch(tid, ms, OUT | misc)]

    def exit(tid, ms):
        return perfdata.record(4, struct.pack("<IIIIQ", 10, 10, tid, 10, ms * MS)
                               + event.trailer(10, tid, ms * MS))
    records = [
        # Woken on a CPU whose records come first, and then preempted.
        switch(10, 150), *leave(10, 100), *leave(10, 200, PREEMPT), switch(10, 207),
        # Still blocked when the last record is written.
        *leave(11, 400),
        # Its last switch follows its exit.
        *leave(12, 100), switch(12, 120), exit(12, 130), *leave(12, 131),
        # Its first return was lost: that stretch is not guessed at.
        *leave(13, 100), *leave(13, 990), switch(13, 1000),
    ]
    (folder / "perf.data").write_bytes(perfdata.as_file([event], records))
    found = rows(percore, "-s", "tid,state")
    assert {(row["tid"], row["state"]): row["period"] // MS for row in found} == {
        (10, "sleeping"): 50, (10, "preempted"): 7, (11, "sleeping"): 600, (12, "sleeping"): 20,
        (13, "sleeping"): 10}
    assert by("tid", found)[10] == 2


def test_perf_reads_the_waits_of_an_export_in_nanoseconds(root, perf):
    root("record", "-q", "--off-cpu", "-g", "sleep", 0.1)
    root("export", "--format", "perf", "-o", "merged.data")

    def waits(tool, *more):
        lines = tool("script", "-F", "period,event", *more).stdout.splitlines()
        return [int(line.split()[0]) for line in lines if "offcpu-time" in line]
    assert sum(waits(root)) >= 99 * MS
    assert waits(root, "-i", "merged.data") == waits(root)
    assert set(waits(perf, "-i", "merged.data")) >= set(waits(root))
