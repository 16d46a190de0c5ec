"""--keep, --drop, --follow=cpu, -u and --aggregate. Page faults make every count exact."""
import re
import signal

import pytest

from support.recordings import CPUS, FAULTS, FORMS, info, pieces, timeline
from support.runner import wait_until
from support.shifting import Cast, Paused, recording

HERE, THERE = f"cpu={CPUS[0]}", f"cpu={CPUS[-1]}"
STRANGER = 64123


@pytest.fixture
def cast(workload, folder):
    return Cast(workload("shifter"), folder)


def family(cast):
    """Each fork and exec happens on one CPU, and the faults that follow it on another."""
    return [cast.path("a"), HERE, 100, "(", THERE, 20, cast.become("b"), HERE, 300,
            f"name={cast.name('c')}", THERE, 4000, ")", 1]


def filtered(folder):
    return sum(entry.get("filtered", 0) for entry in timeline(folder / "perf.data"))


@pytest.mark.parametrize("rules, expected", [
    ("--keep comm={}b", {"b": 300}),
    ("--keep comm={0}a,{0}c", {"a": 121, "c": 4000}),
    ("--keep comm={0}a --keep comm={0}b", {"a": 121, "b": 300}),
    ("--drop comm={}b", {"a": 121, "c": 4000}),
    ("--keep dso={}b", {"b": 300, "c": 4000}),
    ("--keep dso=/*/{0}? --drop comm=*c", {"a": 121, "b": 300}),
    ("--keep dso={0}b,comm={0}a,{0}b", {"b": 300}),
    ("--drop mode=user", {}),
    ("--keep mode=user", {"a": 121, "b": 300, "c": 4000}),
])
def test_rules_are_right_across_fork_and_exec(anyone, cast, folder, rules, expected):
    anyone("record", *FAULTS, *rules.format(cast.prefix).split(), "--", *family(cast))
    assert cast.touches(anyone) == expected
    assert filtered(folder) >= 4421 - sum(expected.values())


@pytest.mark.sanitize
def test_kept_and_dropped_add_up(percore, perfs, cast, folder):
    percore("record", *FAULTS, "--drop", f"comm={cast.name('x')}", "--", cast.path("a"),
            100, "name=y", f"name={cast.name('x')}", 777, "name=y")
    assert filtered(folder) == 777
    assert "777 filtered" in percore("report", "--stdio").stdout
    for perf in perfs:
        assert len(perf("script", "-F", "tid").stdout.split()) == info(percore)["samples"]


def test_modes_are_told_apart(root):
    root("record", "-e", "cpu-clock", "-F", "5000", "--keep", "mode=kernel", "--",
         "dd", "if=/dev/zero", "of=/dev/null", "bs=512", "count=200000")
    addresses = root("script", "-F", "ip").stdout.split()
    assert addresses and all(int(address, 16) >> 63 for address in addresses)


@pytest.mark.parametrize("key", ["pid", "tid"])
def test_ids_leave_out_children(percore, run, cast, key):
    target = Paused(run, cast.path("a"), "say", "wait", 100, "(", 50, ")", "say", "wait")
    recorder = recording(percore, cast, "-p", target.pid, "--keep", f"{key}=1,{target.pid}")
    target.go()
    recorder.finish()
    assert cast.touches(percore) == {"a": 100}


@pytest.mark.parametrize("options", [("-a", "--keep", f"uid={STRANGER}"), ("-u", STRANGER)])
@pytest.mark.sanitize
def test_user_is_followed_into_short_children(root, run, cast, options):
    theirs = Paused(run, cast.path("a"), f"uid={STRANGER}", "say", "wait", 100,
                    "(", cast.become("b"), 50, ")", "say", "wait")
    ours = Paused(run, cast.path("c"), "say", "wait", 7, "say", "wait")
    recorder = recording(root, cast, *options)
    theirs.go()
    ours.go()
    recorder.finish()
    assert cast.touches(root) == {"a": 100, "b": 50}


@pytest.mark.parametrize("rule, message", [
    ("sh", "starts with no key"), ("name=sh", "write comm=, pid="), ("pid=x", "'x'"),
    ("comm=", "has no value"), ("mode=idle", "mode=user or mode=kernel"),
    ("uid=no-such-user", "there is no user"), ("", "--keep"),
])
@pytest.mark.sanitize
def test_bad_rule_is_refused_before_the_command_runs(percore, folder, rule, message):
    result = percore("record", "--keep", rule, "--", "touch", "ran", status=None)
    assert result.returncode and message in result.stderr
    assert not (folder / "ran").exists()


@pytest.mark.threads
@pytest.mark.sanitize
def test_following_by_cpu_takes_the_descendants_and_nobody_else(root, perfs, run, cast):
    other = Paused(run, cast.path("other"), "say", "wait", cast.become("secret"), 900, "say")
    recorder = Paused(root, "record", *FAULTS, "--follow=cpu", "--", cast.path("a"), "say", "wait",
                      *family(cast)[1:], "say")
    other.go()
    recorder.go()
    recorder.finish()
    assert cast.touches(root) == {"a": 121, "b": 300, "c": 4000}
    for reader in (root, *perfs):
        assert set(reader("script", "-F", "comm").stdout.split()) == set(map(cast.name, "abc"))
    for side in cast.folder.glob("perf.data/*.side"):
        assert cast.name("secret").encode() not in side.read_bytes()


def test_following_a_running_process_by_cpu(root, run, cast):
    target = Paused(run, cast.path("a"), "say", "wait", *family(cast)[1:], "say", "wait")
    recorder = recording(root, cast, "--follow=cpu", "-p", target.pid)
    target.go()
    recorder.finish()
    assert cast.touches(root) == {"a": 121, "b": 300, "c": 4000}


def test_following_by_cpu_samples_tasks_shorter_than_a_period(root):
    script = ("sh", "-c", "for i in $(seq 1000); do /bin/true; done")
    samples = {}
    for mode in ("inherit", "cpu"):
        root("record", "-e", "cpu-clock", "-F", "99", f"--follow={mode}", "--", *script)
        samples[mode] = root("script", "-F", "comm").stdout.split().count("true")
    assert samples["cpu"] >= 5 and samples["cpu"] > 3 * samples["inherit"]


def periods(perf):
    """perf's sum of periods in touch_pages(), for each thread name and file."""
    text = perf("report", "--stdio", "--no-children", "-g", "none", "-t", "|",
                "-F", "period,comm,dso,sym").stdout
    rows = [re.split(r"\s*\|\s*", line.strip()) for line in text.splitlines()]
    return {(row[1], row[2]): int(row[0]) for row in rows if row[-1].endswith("touch_pages")}


@pytest.mark.threads_only("single-compressed")
@pytest.mark.parametrize("form", ["directory", "single-compressed"])
def test_aggregate_keeps_the_counts_across_execs(percore, perfs, cast, workload, folder, form):
    cast.program = workload("shifter", "-no-pie")  # the same addresses in every program
    percore("record", *FAULTS, *FORMS[form], "-g", "--aggregate", "--", *family(cast))
    assert cast.touches(percore) == {"a": 121, "b": 300, "c": 4000}
    assert cast.touches(percore, "dso") == {"a": 121, "b": 4300}
    a, b, c = map(cast.name, "abc")
    for perf in perfs:
        assert periods(perf) == {(a, a): 121, (b, b): 300, (c, b): 4000}
        assert len(perf("script", "-G", "-F", "tid").stdout.split()) < 400
    assert info(percore)["samples"] > 4421


def test_aggregate_writes_each_interval_in_order(percore, cast, folder):
    recorder = Paused(percore, "record", *FAULTS, "--aggregate=0.1", "--", cast.path("a"),
                      500, "say", "wait", 500, "say")
    wait_until(lambda: cast.touches(percore) == {"a": 500}, "the first interval")
    recorder.go()
    recorder.finish()
    assert cast.touches(percore) == {"a": 1000}


@pytest.mark.usefixtures("root")
def test_aggregate_that_outgrows_its_table_loses_nothing(percore, workload):
    # The copied stack holds the loop's counter, so no two samples are alike.
    percore("record", *FAULTS[:4], "-m", "32M", "--call-graph", "dwarf,512", "--no-unwind",
            "--aggregate", "--", workload("faults", "-O0"), 15000)
    rows = percore.json("report", "--json", "--no-children", "--sort", "sym")["events"][0]["rows"]
    assert (rows[0]["sym"], rows[0]["samples"]) == ("touch_pages", 15000)
    assert sum(path.stat().st_size for path in percore.folder.glob("perf.data/data.*")) > 8 << 20


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.usefixtures("root")
def test_filter_unwind_and_aggregate_work_together(percore, cast):
    percore("record", *FAULTS[:4], "-m", "32M", "--call-graph", "dwarf,2048", "--aggregate",
            "--drop", f"comm={cast.name('b')}", "--", *family(cast))
    assert cast.touches(percore) == {"a": 121, "c": 4000}


@pytest.mark.sanitize
def test_aggregated_pieces_add_up(percore, cast, folder):
    recorder = Paused(percore, "record", *FAULTS, "--aggregate", "--switch-output=signal", "--",
                      cast.path("a"), 500, "say", "wait", cast.become("b"), 70, "say")
    recorder.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "the first piece")
    recorder.go()
    recorder.finish()
    assert [cast.touches(percore, path=piece) for piece in pieces(folder)] == [
        {"a": 500}, {"b": 70}]


@pytest.mark.parametrize("options, message", [
    (("--aggregate=0",), "from 0.1 to 3600"), (("--aggregate", "-W"), "leave out -W"),
    (("--aggregate", "--overwrite"), "too late"),
])
def test_aggregate_refuses_what_it_cannot_do(percore, options, message):
    result = percore("record", *options, "--", "true", status=None)
    assert result.returncode and message in result.stderr


def test_aggregate_into_a_pipe_keeps_the_names(percore, perfs, cast, folder):
    with open(folder / "perf.data", "wb") as stream:
        percore("record", *FAULTS, "--aggregate", "-o", "-", "--", *family(cast), stdout=stream)
    assert cast.touches(percore) == {"a": 121, "b": 300, "c": 4000}
    for perf in perfs:
        assert sorted(periods(perf).values()) == [121, 300, 4000]
