"""record --latency and report --latency: shares of elapsed time, and parallelism."""
import random
import struct
from fractions import Fraction

import pytest

from support.perfdata import CPU, USUAL, Event, as_pipe, record, words
from support.places import NEW_PERF
from support.reports import FLAT, body, by, fields, head, rows
from support.runner import wait_until

US, MS = 1000, 1000000
CONTEXT_SWITCH, SWITCH_OUT, COMM_EXEC = 1 << 26, 1 << 13, 1 << 13
SERIAL, PARALLEL = 0x1000, 0x2000


class Run:
    """Made-up switches and samples of the threads of one process. Without has_cpus, they are as
    perf records them for a command."""

    def __init__(self, has_cpus=True, cpu_wide=False):
        self.event = Event(flags=CONTEXT_SWITCH)
        self.has_cpus, self.cpu_wide, self.records = has_cpus, cpu_wide, []
        if not has_cpus:
            self.event.attr = self.event.attr[:24] + words(USUAL & ~CPU) + self.event.attr[32:]

    def who(self, time, tid, cpu):
        return struct.pack("<iiQ", 10 if tid > 0 else tid, tid, time) + words(cpu) * self.has_cpus

    def add(self, kind, body, time, tid, cpu, misc=0):
        self.records.append((time, record(kind, body + self.who(time, tid, cpu) + words(1), misc)))

    def switch(self, time, tid, cpu, out):
        self.add(14 + self.cpu_wide, bytes(8 * self.cpu_wide), time, tid, cpu, SWITCH_OUT * out)

    def exit(self, time, tid, cpu):
        self.add(4, struct.pack("<IIIIQ", 10, 9, tid, 9, time), time, tid, cpu)

    def lose(self, time, cpu):
        self.add(2, words(1, 5), time, 10, cpu)

    def sample(self, time, tid, cpu, ip=PARALLEL, period=MS):
        self.records.append((time, record(9, words(1, ip) + self.who(time, tid, cpu)
                                          + words(period), 2)))

    def runs(self, start_ms, end_ms, tid, cpu, ip=PARALLEL, arrives=True, leaves=True, period=MS):
        """It has a sample in the middle of each millisecond."""
        if arrives:
            self.switch(start_ms * MS + 1, tid, cpu, out=False)
        for ms in range(start_ms, end_ms):
            self.sample(ms * MS + MS // 2 + cpu, tid, cpu, ip, period)
        if leaves:
            self.switch(end_ms * MS, tid, cpu, out=True)

    def save(self, folder, name="perf.data"):
        ordered = [each for _, each in sorted(self.records, key=lambda pair: pair[0])]
        (folder / name).write_bytes(as_pipe([self.event], ordered))


def levels(percore, *options):
    """Samples by thread and parallelism."""
    return {(row["tid"], row["parallelism"]): row["samples"]
            for row in rows(percore, "-s", "tid,parallelism", *options)}


@pytest.fixture
def phases(folder):
    """90 ms alone, 10 ms on 128 CPUs, 20 ms asleep, and one more sample."""
    run = Run()
    run.runs(1, 91, 10, 0, SERIAL)
    for cpu in range(128):
        run.runs(91, 101, 100 + cpu, cpu)
    run.switch(121 * MS, 10, 0, out=False)
    run.save(folder)


@pytest.mark.sanitize
def test_the_serial_phase_comes_first(percore, phases):
    said = percore("report", "--latency", "-s", "parallelism,sym").stdout
    assert "#  Latency  Overhead  Parallelism  Symbol" in said
    assert [line.split()[:3] for line in body(said)] == [["90.00%", "6.57%", "1"],
                                                         ["10.00%", "93.43%", "128"]]
    assert ("Elapsed: 90.0 ms with one thread running, 10.0 ms with more (13.70 on average over "
            "both), and 20.0 ms with none") in head(said)
    found = percore.json("report", "--json", "-s", "sym,parallelism")
    assert [(row["period"], row["latency"], row["latency_percent"])
            for row in found["events"][0]["rows"]] == \
        [(1280 * MS, 10 * MS, 10), (90 * MS, 90 * MS, 90)]
    spent = found["parallelism"]["ns_by_threads"]
    assert (len(spent), spent[1], spent[128]) == (129, 90 * MS - 1, 10 * MS - 1)


def test_columns_orders_and_filters(percore, phases):
    def shares(*options):
        return [row[:-1] for row in fields(percore, *options)]
    by_latency = [["90.00%", "6.57%"], ["10.00%", "93.43%"]]
    assert shares("-s", "sym") == [["93.43%"], ["6.57%"]]
    assert shares("-s", "latency,sym") == shares("-s", "sym", "--latency") == by_latency
    assert shares("-s", "overhead,latency,sym") == [["93.43%", "10.00%"], ["6.57%", "90.00%"]]
    only = ("-s", "sym", "--latency", "--parallelism", "2-4,128")
    assert shares(*only) == by_latency[1:]
    assert shares(*only, "--percentage", "relative") == [["100.00%", "100.00%"]]
    assert shares("-s", "sym", "--latency", "--tid", 10) == by_latency[:1]
    assert shares("-s", "sym", "--latency", "--cpu", 5) == [["100.00%", "100.00%"]]
    assert levels(percore, "--cpu", 5, "--time", "0.096,") == {(105, 128): 5}
    nested = body(percore("report", "-H", "-s", "latency,parallelism,tid").stdout)
    assert [line.split()[:2] for line in nested[:4]] == \
        [by_latency[0], by_latency[0], by_latency[1], ["0.08%", "0.73%"]]


def test_exports_weigh_by_elapsed_time(percore, phases):
    def weight(*options):
        lines = percore("export", "--format", "folded", *options).stdout.splitlines()
        return sum(int(line.split()[-1]) for line in lines)
    assert weight("--latency") == 100 * MS
    assert weight("--latency", "--parallelism", 128) == 10 * MS
    assert weight("--parallelism", 128) == 1280 * MS
    assert "100 ms of latency in 1,370 samples" in \
        percore("export", "--format", "svg", "-o", "-", "--latency").stdout


def test_periods_of_one_keep_their_fractions(percore, folder):
    run = Run()
    run.runs(1, 11, 10, 0, SERIAL, period=1)
    for cpu in range(30):
        run.runs(11, 21, 100 + cpu, cpu, period=1)
    run.save(folder)
    assert by("parallelism", rows(percore, "-s", "parallelism,tid"), "latency") == {1: 10, 30: 10}


@pytest.mark.parametrize("has_cpus", [True, False])
def test_threads_that_ran_before_the_recording_count_from_its_start(percore, folder, has_cpus):
    run = Run(has_cpus)
    run.runs(1, 11, 10, 0, arrives=False)
    run.switch(6 * MS, 11, 1, out=True)
    run.save(folder)
    assert levels(percore) == {(10, 2): 5, (10, 1): 5}


@pytest.mark.sanitize
@pytest.mark.parametrize("has_cpus", [True, False])
@pytest.mark.parametrize("returns", [True, False])
def test_a_lost_switch_is_made_up_for_where_the_loss_ends(percore, folder, has_cpus, returns):
    run = Run(has_cpus)
    run.runs(1, 51, 10, 0)
    run.runs(1, 9, 11, 1, leaves=False)
    run.lose(11 * MS, 1)
    run.lose(31 * MS, 2)
    run.runs(36, 41, 12, 2, arrives=False)
    if returns:
        run.runs(46, 51, 11, 3)
    run.save(folder)
    assert by("parallelism", rows(percore, "-s", "parallelism", "--tid", 10)) == \
        {2: 20 + 5 * returns, 1: 30 - 5 * returns}
    assert "is an estimate" in head(percore("report", "--latency").stdout)


def test_a_sample_within_a_switch_does_not_wake_its_thread(percore, folder):
    run = Run()
    run.runs(1, 21, 10, 0)
    run.runs(1, 3, 11, 1)
    run.sample(3 * MS + US, 11, 1)
    run.sample(19 * MS - US, 12, 1)
    run.runs(19, 21, 12, 1)
    run.save(folder)
    assert levels(percore, "--tid", 10) == {(10, 2): 4, (10, 1): 16}


def test_an_exit_and_an_exec_by_another_thread_leave_no_ghost(percore, folder):
    run = Run(has_cpus=False)
    run.runs(1, 6, 10, 0, leaves=False)
    run.runs(1, 8, 11, 1, leaves=False)
    run.exit(6 * MS, 10, 0)
    run.add(3, struct.pack("<II8s", 10, 10, b"new"), 8 * MS, 10, 1, COMM_EXEC)
    run.runs(8, 12, 10, 1, arrives=False)
    run.runs(10, 12, 13, 0)
    run.save(folder)
    assert levels(percore) == {(10, 2): 7, (10, 1): 2, (11, 2): 5, (11, 1): 2, (13, 2): 2}


def test_of_a_whole_machine_the_idle_task_counts_for_nothing(percore, folder):
    run = Run(cpu_wide=True)
    run.runs(1, 11, 10, 0)
    run.runs(1, 4, 0, 1)
    run.runs(4, 8, 11, 1, leaves=False)
    run.exit(6 * MS, 11, 1)
    run.switch(8 * MS, -1, 1, out=True)
    run.runs(8, 11, 0, 1)
    run.save(folder)
    assert levels(percore) == {(10, 1): 6, (10, 2): 4, (11, 2): 4, (0, 0): 6}
    assert by("tid", rows(percore, "-s", "tid", "--latency"), "latency") == \
        {10: 8 * MS, 11: 2 * MS, 0: 0}


@pytest.mark.threads
def test_a_random_schedule_on_many_cpus_for_any_jobs(percore, folder):
    chance, run, running = random.Random(3), Run(), {}
    for cpu in range(96):
        at = 1
        while (end := at + chance.randrange(1, 9)) < 400:
            if chance.random() < (0.9 if at % 100 < 50 else 0.02):
                tid = 100 + 4 * cpu + chance.randrange(4)
                run.runs(at, end, tid, cpu)
                for ms in range(at, end):
                    running.setdefault(ms, []).append(tid)
            at = end
    run.save(folder)
    expected = {}
    for tids in running.values():
        for tid in tids:
            expected[tid] = expected.get(tid, 0) + Fraction(MS, len(tids))
    found = by("tid", rows(percore, "--latency", "-s", "tid"), "latency")
    assert found.keys() == expected.keys() and sum(found.values()) == len(running) * MS
    assert all(abs(found[tid] - expected[tid]) <= 1 for tid in found)
    assert len({percore("report", "-j", jobs, "-s", "latency,tid,parallelism").stdout
                for jobs in (1, 5)}) == 1


@pytest.mark.parametrize("options, words", [
    ("report --latency", "record with --latency"),
    ("report -s parallelism", "record with --latency"),
    ("flame --latency", "record with --latency"),
    ("report --parallelism 0", "from 1 to"),
    ("report --parallelism many", "from 1 to"),
    ("report --latency --mem-mode", "do not go with"),
    ("report --no-latency -s parallelism", "does not go with"),
    ("diff -s parallelism", "only a report"),
    ("top -s latency,sym", "only a report"),
    ("record --latency --aggregate=1s true", "--aggregate"),
])
def test_what_cannot_work_is_refused(percore, folder, options, words):
    event = Event()
    (folder / "perf.data").write_bytes(as_pipe([event], [event.sample(1)]))
    result = percore(*options.split(), status=None)
    assert result.returncode in (1, 129) and words in result.stderr


def check_phases(percore, serial_ms=60, parallel_ms=60):
    """Whether the two threads overlap depends on the machine's load, and the switches tell."""
    found = percore.json("report", "--json", "-f", "--latency", "-s", "sym,parallelism")
    event, spent = found["events"][0], found["parallelism"]["ns_by_threads"]
    serial, = (row for row in event["rows"] if row["sym"] == "serial")
    assert serial["parallelism"] == 1 and serial["latency"] == serial["period"]
    assert serial["latency"] > serial_ms * MS / 2
    assert sum(threads * ns for threads, ns in enumerate(spent)) > \
        (serial_ms + 2 * parallel_ms) * MS * 0.9
    assert len(spent) <= 4 and sum(spent[1:]) > (serial_ms + parallel_ms) * MS * 0.9
    assert abs(event["latency"] / sum(spent[1:]) - 1) < 0.3


def test_phases_of_a_real_program(anyone, workload):
    anyone("record", "-q", "--latency", "-e", "cpu-clock", "--", workload("phases"), 60, 60, 2)
    check_phases(anyone)
    assert "# Overhead   Latency  Command" in anyone("report").stdout
    assert "Latency" not in anyone("report", "--no-latency").stdout


def test_other_recordings_with_switches_get_the_column_on_request(percore, workload):
    for option in "--switch-events", "--off-cpu":
        percore("record", "-q", option, "-e", "cpu-clock", "--", workload("phases"), 60, 60, 2)
        assert "Latency" not in percore("report").stdout
        check_phases(percore)


def test_a_process_that_runs_already(anyone, workload):
    target = anyone.using(workload("phases")).start(60000, 0, 1)
    wait_until(lambda: "phases" in open(f"/proc/{target.pid}/comm").read(), "its exec")
    anyone("record", "-q", "--latency", "-e", "cpu-clock", "-p", target.pid, "--", "sleep", 0.2)
    assert list(levels(anyone)) == [(target.pid, 1)]


def test_a_whole_machine(root, workload):
    root("record", "-q", "--latency", "-a", "-e", "cpu-clock", "--", workload("phases"), 60, 60, 2)
    found = root.json("report", "--json", "-s", "sym,parallelism", "--comms", "phases")
    mine = [row for row in found["events"][0]["rows"] if row["sym"] in ("serial", "parallel")]
    assert mine and all(row["parallelism"] >= 1 for row in mine)
    assert all(abs(row["latency"] - row["period"] / row["parallelism"]) < 2 for row in mine)


@pytest.mark.parametrize("recorder", ["percore", "perf"])
def test_shares_are_perfs(percore, perfs, workload, recorder):
    if not NEW_PERF.exists():
        pytest.skip("needs the perf that scripts/setup fetches")
    perf = perfs[-1]
    own = ("--single-file",) if recorder == "percore" else ()
    (percore if own else perf)("record", "-q", "--latency", *own, "-o", "perf.data", "-e",
                               "cpu-clock:u", "--", workload("phases"), 60, 60, 2)
    # Unasked, perf leaves the column out if the threads never overlapped, as under load.
    for options in ("-s", "overhead,latency,sym"), ("--latency", "-s", "sym"):
        ours, theirs = ({row[-1]: [float(share[:-1]) for share in row[:-1]]
                         for row in fields(reader, *FLAT, *options)} for reader in (percore, perf))
        for name in "[.] serial", "[.] parallel":
            assert ours[name] == pytest.approx(theirs[name], abs=0.5)
