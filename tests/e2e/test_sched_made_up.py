"""sched latency, timehist and map on made-up recordings, whose every figure is known."""
import collections
import json
import math
import os
import pty
import re

import pytest
from pytest import approx

from support.machines import START
from support.odd_names import THREAD_TEXTS, THREADS
from support.perfdata import FLAG_INHERIT, Event, record, words
from support.schedules import CGROUPS, IDLE, Schedule, Thread, busy_machine

SERVER, WORKER = Thread("server", 100, cgroup=2), Thread("worker", 101, 100, cgroup=3)
BACKUP = Thread("backup", 200, cgroup=4, priority=139)
SECONDS = START // 10**9


def small_story(schedule=None):
    schedule = schedule or Schedule()
    schedule.wake(0, 0, SERVER)
    schedule.switch(100, 0, SERVER)
    schedule.wake(1000, 0, WORKER, new=True)
    schedule.migrate(1200, 0, WORKER, 0, 1)
    schedule.switch(1500, 1, WORKER)
    schedule.wake(2000, 1, BACKUP, interrupt=True)
    schedule.switch(2100, 0, BACKUP, "R")
    schedule.switch(3500, 1, state="D")
    schedule.switch(6100, 0, SERVER)
    schedule.wake(7000, 0, WORKER)
    schedule.switch(7300, 0, WORKER)
    schedule.switch(9300, 0, state="X")
    return schedule


@pytest.fixture
def story(folder):
    small_story().save(folder, 10000)


def table(text):
    """The cells of each row of sched latency, by its first."""
    rows = [[cell.strip() for cell in line.split("|")] for line in text.splitlines() if "|" in line]
    return {row[0]: row[1:] for row in rows[1:]}


def lines(text):
    """What follows the time on each line of timehist, by its microseconds."""
    return [(int(us), " ".join(rest.split()))
            for us, rest in re.findall(rf"^ *{SECONDS}\.(\d+) (.*)", text, re.MULTILINE)]


@pytest.mark.sanitize
def test_latency_has_perfs_columns_and_then_ours(percore, story):
    rows = table(percore("sched", "latency").stdout)
    assert list(rows) == ["server:100", "worker:101", "backup:200", "TOTAL:"]
    assert rows["server:100"] == [
        "3.200 ms", "2", "avg:   2.050 ms", "max:   4.000 ms", f"max start: {SECONDS:5}.002100 s",
        f"max end: {SECONDS:5}.006100 s", "p50:   0.100 ms", "p99:   4.000 ms", "4.100 ms",
        "2.700 ms", "[interrupt] (1); preempted (1)"]
    assert rows["worker:101"][-3:] == ["0.800 ms", "3.500 ms", "server (2)"]
    assert rows["TOTAL:"][:2] == ["11.200 ms", "5"]


@pytest.mark.parametrize("options, names", [
    (["-s", "runtime,max"], ["worker", "backup", "server"]),
    (["--sort", "name"], ["backup", "server", "worker"]),
    (["--sort=Switch, pid", "-E2"], ["worker", "server"]),
    (["-p"], ["server", "worker", "backup"]),
    (["-p", "-s", "sleep"], ["backup", "worker", "server"]),
    (["-i", "perf.data", "-p", "100"], ["server", "worker"]),
    (["-i", "perf.data", "-t", "101,200"], ["worker", "backup"]),
    (["-i", "perf.data", "--CPU", "1"], ["worker"]),
    (["-i", "perf.data", "-G", "shop"], ["server", "worker"]),
    (["-i", "perf.data", "-G", "/sys/fs/cgroup/shop/db/"], ["worker"]),
    (["--comms", "backup"], ["backup"]),
    (["--time", f"{SECONDS}.007,{SECONDS}.0072"], ["worker"])])
def test_latency_sorts_and_chooses(percore, story, options, names):
    rows = percore.json("sched", "latency", "--json", *options)["rows"]
    assert [row["name"] for row in rows] == names


def test_under_perfs_name_a_cpu_chooses_from_the_recording(run, programs, story, folder):
    (folder / "perf").symlink_to(programs / "percore")
    assert list(table(run("./perf", "sched", "latency", "-C", 1).stdout)) == [
        "worker:101", "TOTAL:"]


def test_latency_lists_the_slowest_and_draws_histograms(percore, story):
    report = percore.json("sched", "latency", "--json", "--slowest", 2, "-H")
    first, second = report["slowest"]
    assert (first["duration_ns"], first["tid"], first["preempted_by"]["comm"]) == \
        (4000000, 100, "backup")
    assert (second["duration_ns"], second["cpu"], second["waker"]["comm"]) == (500000, 1, "server")
    assert [sum(bucket["count"] for bucket in row["histogram"]) for row in report["rows"]] == \
        [2, 2, 1]
    text = percore("sched", "latency", "--slowest", 1, "--histogram").stdout
    assert "All waits for a CPU:" in text and "preempted by backup 200" in text


GROUPS = {
    "thread": (lambda thread, cpu: thread.tid, "tid"),
    "comm": (lambda thread, cpu: thread.name.decode(), "name"),
    "process": (lambda thread, cpu: thread.pid, "pid"),
    "cpu": (lambda thread, cpu: cpu, "cpu"),
    "cgroup": (lambda thread, cpu: CGROUPS[thread.cgroup], "name"),
}


@pytest.mark.parametrize("by", [pytest.param("comm", marks=pytest.mark.sanitize), "thread",
                                "process", "cpu", "cgroup"])
def test_a_busy_machine_is_counted_exactly(percore, folder, by):
    schedule, end_us, waits, spent = busy_machine(len(by), 5, 6000)
    schedule.save(folder, end_us)
    key_of, key = GROUPS[by]
    report = percore.json("sched", "latency", "--json", "--by", by)
    assert (report["count"], report["unpaired"], report["notes"]) == (len(waits), 0, [])
    assert {row[key] for row in report["rows"]} == {key_of(wait.thread, wait.cpu) for wait in waits}
    for row in report["rows"]:
        own = [wait for wait in waits if key_of(wait.thread, wait.cpu) == row[key]]
        lengths = sorted(wait.ns for wait in own)
        assert (row["count"], row["total_ns"], row["max_ns"], row["preemptions"]) == (
            len(own), sum(lengths), lengths[-1], sum(wait.preempted for wait in own))
        for percent in (50, 99):
            assert row[f"p{percent}_ns"] == approx(
                lengths[math.ceil(percent * len(own) / 100) - 1], rel=0.02)
        for preempted, name in enumerate(["wakers", "preempted_by"]):
            causes = collections.Counter(
                "[interrupt]" if not wait.cause else wait.cause.tid if by == "thread" else
                wait.cause.name.decode() for wait in own if wait.preempted == preempted)
            assert [cause["count"] for cause in row[name]] == \
                [count for _, count in causes.most_common(10)]
            assert all(causes[each.get("tid", each["name"])] == each["count"] for each in row[name])
        for state in ("run_ns", "sleep_ns") * (by != "cpu"):
            assert row[state] == sum(times[state] for thread, times in spent.items()
                                     if key_of(thread, None) == row[key])


@pytest.mark.threads
def test_intervals_split_the_waits_by_their_ends(percore, folder):
    schedule, end_us, waits, _ = busy_machine(1, 3, 6000)
    schedule.save(folder, end_us)
    text = percore("sched", "latency", "--json", "--by", "comm", "-I", 10).stdout
    assert text == percore("sched", "latency", "--json", "--by", "comm", "-I", 10, "-j", 1).stdout
    reports = [json.loads(line) for line in text.splitlines()]
    assert len(reports) > 10 and sum(report["count"] for report in reports) == len(waits)
    for report in reports:
        assert report["total_ns"] == sum(wait.ns for wait in waits
                                         if report["from_ns"] <= wait.end_ns < report["to_ns"])
    runs = [json.loads(line) for line in percore("sched", "timehist", "--json", "-I", 10)
            .stdout.splitlines()]
    assert sum(event["tid"] != 0 for run in runs for event in run["events"]) == len(waits)
    idle_ns = sum(cpu["idle_ns"] for run in runs for cpu in run["cpus"])
    assert idle_ns + sum(run["total_ns"] for run in runs) == approx(
        3 * sum(run["duration_ns"] for run in runs), rel=0.01)


def test_short_threads_are_merged_by_name_within_the_cap(percore, folder):
    schedule = Schedule(1)
    for number in range(3000):
        thread = Thread("sh", 1000 + number)
        schedule.wake(number * 10, 0, thread, new=True)
        schedule.switch(number * 10 + 2, 0, thread)
        thread.name = b"cc" if number % 3 else b"ld"
        schedule.switch(number * 10 + 5, 0, state="X")
    schedule.save(folder, 30000)
    options = ("sched", "latency", "--json", "--max-memory", "1M")
    rows = percore.json(*options, "--by", "comm")["rows"]
    assert [(row["name"], row["threads"], row["count"], row["total_ns"], row["run_ns"])
            for row in rows] == [("cc", 2000, 2000, 4000000, 6000000),
                                 ("ld", 1000, 1000, 2000000, 3000000)]
    report = percore.json(*options)
    assert report["rows"][-1]["name"] == "[other]" and len(report["rows"]) <= 513
    assert sum(row["count"] for row in report["rows"]) == 3000
    assert "Out of room" in report["notes"][0]


@pytest.mark.sanitize
def test_timehist_has_a_line_for_each_run(percore, story):
    text = percore("sched", "timehist", "-wMnPS", "--state", "--show-prio").stdout
    assert lines(text) == [
        (0, "[0000] swapper awakened: server[100]"),
        (100, "[0000] <idle> 120 0.000 0.000 0.000 0.000 I next: server[100]"),
        (1000, "[0000] server[100] awakened: worker[101]"),
        (1200, "[0000] server[100] migrated: worker[101] cpu 0 => 1"),
        (1500, "[0001] <idle> 120 0.000 0.000 0.000 0.000 I next: worker[101]"),
        (2000, "[0001] worker[101/100] awakened: backup[200] (by an interrupt)"),
        (2100, "[0000] server[100] 120 0.000 0.100 2.000 0.000 R next: backup[200]"),
        (3500, "[0001] worker[101/100] 120 0.000 0.500 2.000 0.200 D next: swapper[0]"),
        (6100, "[0000] backup[200] 139 0.000 0.100 4.000 0.000 S next: server[100]"),
        (7000, "[0000] server[100] awakened: worker[101/100]"),
        (7300, "[0000] server[100] 120 4.000 4.000 1.200 0.000 S next: worker[101]"),
        (9300, "[0000] worker[101/100] 120 3.800 0.300 2.000 0.000 X next: swapper[0]")]
    assert re.search(r"worker\[101/100\] +-1 +2 +4.000 +0.000 +3.500 +0.000 +0.800 ", text)
    assert "CPU  0 idle for      0.800  msec  (  8.00%)" in text
    assert "CPU  1 idle for      8.000  msec  ( 80.00%)" in text


def test_timehist_shows_a_wait_from_outside_what_was_chosen(percore, story):
    expected = [(9300, "[0000] worker[101/100] 3.800 0.300 2.000")]
    for options in (["-C", 0, "-t", 101], ["--time", f"{SECONDS}.008,"]):
        assert lines(percore("sched", "timehist", "-i", "perf.data", *options).stdout) == expected


@pytest.mark.parametrize("us", [0.999, 1, 999, 1000, 12345, 99999999, 10**8, 98765432101])
def test_timehist_writes_lengths_of_any_size(percore, folder, us):
    schedule = Schedule(1)
    schedule.switch(0, 0, SERVER)
    schedule.switch(us, 0)
    schedule.save(folder, us)
    last = percore("sched", "timehist").stdout.splitlines()[4]
    assert last.startswith(f"{SECONDS + int(us) // 10**6:8}.{int(us) % 10**6:06} [0000]  server")
    assert last.endswith(f"0.000 {int(us) // 1000:6}.{int(us) % 1000:03} ")


def test_idle_times_go_to_the_thread_before(percore, folder):
    schedule = small_story()
    schedule.switch(9500, 1, BACKUP)
    schedule.switch(9800, 0, SERVER)
    schedule.save(folder, 10000)
    report = percore.json("sched", "timehist", "-I", "--json")
    assert [(row["name"], row["count"], row["total_ns"]) for row in report["rows"]] == [
        ("worker", 2, 6500000)]
    assert {event["tid"] for event in report["events"]} == {0}
    assert "Idle-time summary" in percore("sched", "timehist", "-s", "-I").stdout


def map_lines(percore, *options):
    text = percore("sched", "map", *options).stdout
    return [re.sub(rf" +{SECONDS}\.0*(\d+) secs ?", r"|\1|", line) for line in text.splitlines()
            if not line.startswith("# Not")]


@pytest.mark.sanitize
def test_map_has_a_column_for_each_cpu(percore, story):
    assert map_lines(percore) == [
        "  *A0|100|A0 => server:100", "   A0 *B0|1500|B0 => worker:101",
        "  *C0  B0|2100|C0 => backup:200", "   C0 *.|3500|.  => swapper:0", "  *A0  .|6100|",
        "  *B0  .|7300|", "  *.   .|9300|"]
    assert map_lines(percore, "--cpus", 1, "--compact") == [
        "  *A0|1500|A0 => worker:101 (CPU 1)", "  *.|3500|.  => swapper:0"]
    assert map_lines(percore, "--task-name", "ack", "--fuzzy-name") == [
        "  *A0  -|2100|A0 => backup:200", "  *-   .|6100|"]
    report = percore.json("sched", "map", "--json")
    assert [(event["cpu"], event["tid"]) for event in report["events"]] == [
        (0, 100), (1, 101), (0, 200), (1, 0), (0, 100), (0, 101), (0, 0)]
    assert [(row["name"], row["count"], row["total_ns"]) for row in report["rows"]] == [
        ("CPU 0", 4, 9200000), ("CPU 1", 1, 2000000)]


def test_map_has_colours_on_a_terminal(percore, story):
    ours, theirs = pty.openpty()
    percore("sched", "map", "--color-pids", 200, "--color-cpus", 1, stdout=theirs,
            env={"PERF_PAGER": "cat", "TERM": "xterm", "NO_COLOR": ""})
    text = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert "\x1b[34mC0 => backup:200\x1b[m" in text and text.count("\x1b[41m*") == 2


def test_a_tag_never_stands_for_two_threads(percore, folder):
    schedule, threads = Schedule(), [Thread("t", tid) for tid in range(1000, 3000)]
    schedule.switch(0, 1, SERVER)
    for us, thread in enumerate(threads + threads[:5], 1):
        schedule.switch(us, 0, thread)
    schedule.save(folder, 3000)
    holders, seen = {}, []
    for line in map_lines(percore)[1:]:
        holders.update(re.findall(r"\|(..) => t:(\d+)", line))
        seen.append(int(holders[line[3:5]]))
        assert line[7:9] == "A0" and "A0" not in holders
    assert seen == [thread.tid for thread in threads + threads[:5]]


def test_no_time_is_invented_across_hotplug(percore, folder):
    schedule = Schedule()
    schedule.switch(0, 1, WORKER)
    schedule.switch(1000, 1, state="R")
    schedule.switch(1000, 0, SERVER)
    schedule.note("offline", 2000, cpu=1)
    schedule.switch(2500, 1, BACKUP)
    schedule.running[1] = IDLE
    schedule.switch(3000, 0, WORKER, "R")
    schedule.note("online", 7000, cpu=1)
    schedule.note("gap", 7000, cpu=1, length_ns=500000, cause="hotplug")
    schedule.switch(8000, 1, SERVER)
    schedule.switch(9000, 1)
    schedule.save(folder, 10000)
    report = percore.json("sched", "latency", "--json")
    assert {row["name"]: row["total_ns"] for row in report["rows"]} == {
        "worker": 2000000, "server": 0}
    assert report["gap_ns"] == 500000 and report["unpaired_by_cause"]["unknown"] == 3
    text = percore("sched", "timehist", "-S").stdout
    assert lines(text)[-2:] == [(8000, "[0001] <idle> ? 0.000 ?"),
                                (9000, "[0001] server[100] ? ? 1.000")]
    assert "CPU 1 goes offline" in text and "CPU  1 idle for      2.500 " in text
    assert "  *A0|3000|" in map_lines(percore)


def waits_in(percore, *options):
    """The sum of each thread's waits in microseconds, for those that have any."""
    rows = percore.json("sched", "latency", "--json", *options)["rows"]
    return {row["name"]: row["total_ns"] // 1000 for row in rows if row["count"]}


@pytest.mark.parametrize("flags, bound_to", [(0, 0), (FLAG_INHERIT, None)])
def test_perfs_recording_of_one_cpu_makes_no_wait_of_a_time_on_another(percore, folder, flags,
                                                                       bound_to):
    schedule = Schedule(flags=flags)
    schedule.switch(0, 0, WORKER)
    schedule.wake(100, 0, SERVER)
    schedule.switch(300, 0, SERVER, "R")
    schedule.migrate(400, 0, WORKER, 0, 1)
    schedule.switch(5300, 0, WORKER)
    schedule.save_as_perf(folder, 2, bound_to)
    assert waits_in(percore) == {"server": 200}
    assert "only some CPUs were recorded" in percore("sched", "latency").stderr
    schedule.save_as_perf(folder, 1, bound_to)
    assert waits_in(percore) == {"server": 200, "worker": 5000}
    assert not percore("sched", "latency").stderr


def story_with_a_silent_cpu(schedule):
    """CPU 1 has no record after 500, and may have run the worker, which seems to wait for CPU 0."""
    schedule.switch(0, 0, WORKER)
    schedule.switch(50, 1, BACKUP)
    schedule.wake(100, 0, SERVER)
    schedule.switch(300, 0, SERVER, "R")
    schedule.wake(400, 1, BACKUP)
    schedule.switch(500, 1)
    schedule.switch(5300, 0, WORKER)
    return schedule


def test_a_loss_that_perf_only_counts_at_the_end_begins_after_its_rings_last_record(percore,
                                                                                    folder):
    schedule = story_with_a_silent_cpu(Schedule())
    schedule.records.append(record(13, words(7) + schedule.events["sched_switch"].trailer(0, 0, 0)))
    schedule.save_as_perf(folder, 1, bound_to=1)
    assert waits_in(percore) == {"server": 200}
    report = percore.json("sched", "latency", "--json")
    assert (report["lost"], report["gap_ns"]) == (7, 4800000)


def test_a_loss_in_perfs_ring_counts_whichever_event_tells_of_it(percore, folder):
    schedule = story_with_a_silent_cpu(Schedule())
    dummy = schedule.events["dummy"] = Event("dummy:u", 9, config=9)
    schedule.records.append(record(2, words(9, 7) + words(0, START + 5000000, 1, dummy.id)))
    schedule.save_as_perf(folder)
    assert waits_in(percore) == {"server": 200}


def test_perfs_overwritten_rings_count_only_from_where_all_have_records(percore, folder):
    write_backward = 1 << 27
    schedule = Schedule(flags=write_backward)
    schedule.switch(0, 0, WORKER)
    schedule.switch(300, 0, SERVER, "R")
    schedule.switch(5000, 1, BACKUP)
    schedule.switch(5300, 0, WORKER, "R")
    schedule.switch(5500, 0, SERVER)
    schedule.save_as_perf(folder)
    assert waits_in(percore) == {"server": 200}


@pytest.mark.sanitize
def test_odd_names_are_safe_to_show(percore, folder):
    schedule = Schedule(1)
    for us, name in enumerate([*THREADS, b"\x1b" * 15]):
        thread = Thread(name, 4000000 + us, 4100000)
        schedule.wake(us * 10, 0, thread)
        schedule.switch(us * 10 + 5, 0, thread)
    schedule.switch(1000, 0)
    schedule.save(folder, 1000)
    rows = percore.json("sched", "latency", "--json")["rows"]
    assert {row["name"] for row in rows} == {*THREAD_TEXTS, "\x1b" * 15}
    for view in (["latency", "-H"], ["timehist", "-Swn"], ["map"]):
        text = percore("sched", *view).stdout
        assert "\\x1b" * 15 in text and "two\\x0alines" in text
        assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("words, status, complaint", [
    ("latency -s speed", 129, "'speed' is not one of avg|max"),
    ("latency -p --by cpu", 129, "mean --by thread"),
    ("latency -p ./server", 129, "write --pids"),
    ("latency --hist-mode linear", 129, "is not supported"),
    ("latency --by cgroup", 1, "do not tell their cgroups"),
    ("timehist -w", 1, "--wakeups needs the tracepoint sched:sched_waking"),
    ("timehist -M", 1, "--migrations needs the tracepoint sched:sched_migrate_task"),
    ("timehist -s -w", 129, "-s prints no lines"),
    ("timehist -I --comms server", 129, "about whole CPUs"),
    ("map --fuzzy-name", 129, "needs names"),
    ("record -G shop true", 129, "give -G to sched latency"),
    ("record -c 10 true", 129, "every switch"),
    ("replay", 129, "sched has no command 'replay'")])
def test_what_cannot_be_answered_is_refused(percore, folder, words, status, complaint):
    small_story(Schedule(tracepoints=["sched_switch"], cgroups=False)).save(folder, 10000)
    assert complaint in percore("sched", *words.split(), status=status).stderr


def test_switches_alone_give_the_waits_after_preemptions(percore, folder):
    small_story(Schedule(tracepoints=["sched_switch"])).save(folder, 10000)
    report = percore.json("sched", "latency", "--json")
    assert (report["count"], report["total_ns"], report["has_wakeups"]) == (1, 4000000, False)
    assert any("No wake-ups" in note for note in report["notes"])


def test_other_recordings_are_refused(percore):
    assert "watch live with a command" in percore("sched", "latency", status=1).stderr
    percore("record", "-e", "page-faults", "true")
    assert "percore sched record" in percore("sched", "map", status=1).stderr
