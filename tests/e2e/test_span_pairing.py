"""The pairing that the latency commands share, where it is hard: seams, losses and namespaces."""
import json
import os
import signal
import subprocess

import pytest

from support.runner import wait_until

ROUNDS = 5000


def count_of(report, name):
    return sum(row["count"] for row in report["rows"] if row["name"] == name)


@pytest.mark.sanitize
def test_calls_go_on_across_the_seams_of_a_rotated_recording(root, workload, folder):
    """At each seam one of the two processes is in a read."""
    seam = 'kill -USR2 $PPID; until [ "$(ls -d perf.data.2* | wc -l)" = {} ]; do sleep 0.01; done'
    root("trace", "record", "--switch-output", "--", "sh", "-c",
         f"{workload('ping_pong')} {4 * ROUNDS} & {seam.format(1)}; {seam.format(2)}; wait")
    pieces = sorted(path.name for path in folder.glob("perf.data.2*"))
    assert len(pieces) == 3

    def summary(names, **options):
        return root("trace", "-s", "--json", "--comms", "ping_pong",
                    *(f"--input={name}" for name in names), **options)
    report = json.loads(summary(pieces).stdout)
    assert count_of(report, "write") == 8 * ROUNDS
    assert 8 * ROUNDS <= count_of(report, "read") < 8 * ROUNDS + 10
    assert report["lost"] == report["unpaired_by_cause"]["unknown"] == 0
    assert json.loads(summary(reversed(pieces)).stdout) == report
    assert "does not go on where" in summary(pieces[::2], status=129).stderr


@pytest.mark.sanitize
@pytest.mark.threads
def test_output_that_nobody_reads_costs_events_and_does_not_hold_the_command(root, folder):
    calls = 30000
    tracer = root.start("trace", "-S", "--json", "-e", "write", "--", "sh", "-c",
                        f"dd if=/dev/zero of=/dev/null bs=1 count={calls} status=none; "
                        "sleep 0.3; "
                        f"dd if=/dev/zero of=/dev/null bs=1 count={calls} status=none; "
                        "sleep 1; touch done")
    wait_until((folder / "done").exists, "the command's end")
    report = json.loads(root.finish(tracer).stdout.splitlines()[-1])
    counted = count_of(report, "write")
    assert report["lost"] > 0 and report["gap_ns"] > 0
    assert 0 < counted < 2 * calls <= counted + report["lost"] + report["unpaired"]


def test_rings_that_overflow_make_the_open_waits_unknown(root, workload):
    player = workload("ping_pong")
    watcher = root.start("sched", "latency", "--json", "-m", "16", "--", "sh", "-c",
                         f"kill -STOP $PPID; {player} {ROUNDS}; kill -CONT $PPID; sleep 0.3; "
                         f"{player} 20")
    report = json.loads(root.finish(watcher).stdout)
    assert report["lost"] > ROUNDS and report["gap_ns"] > 0
    assert report["unpaired_by_cause"]["unknown"] > 0
    assert count_of(report, "ping_pong") < ROUNDS


def test_the_scheduler_is_followed_inside_a_pid_namespace(root, run, workload):
    """Its tracepoints speak of the host's ids, and everything else of the namespace's."""
    prefix = ("unshare", "--pid", "--fork", "--mount-proc")
    if run(*prefix, "true", status=None).returncode:
        pytest.skip("cannot make a pid namespace")
    rows = root.json("sched", "latency", "--json", "--", workload("ping_pong"), 500,
                     prefix=prefix)["rows"]
    assert [row["name"] for row in rows] == ["ping_pong"] * 2
    for row in rows:
        assert row["pid"] == row["tid"] < 100 and row["count"] > 400


@pytest.mark.threads
def test_an_interrupt_ends_the_last_interval_with_all_that_was_counted(root, run, folder):
    target = run.start("sh", "-c", "read go; dd if=/dev/zero of=/dev/null bs=1 count=3000 "
                       "status=none; touch done; read end", stdin=subprocess.PIPE)
    tracer = root.start("trace", "-s", "--json", "-I", "20", "-p", target.pid, bufsize=1)
    lines = [tracer.stdout.readline()]
    target.stdin.write("go\n")
    target.stdin.flush()
    wait_until((folder / "done").exists, "the writes")
    tracer.send_signal(signal.SIGINT)
    reports = [json.loads(line) for line in lines + tracer.stdout.readlines()]
    root.finish(tracer, status=-signal.SIGINT)
    assert sum(count_of(report, "write") for report in reports) == 3000
    assert [report["interval"] for report in reports] == list(range(1, len(reports) + 1))
    assert all(one["to_ns"] == other["from_ns"] for one, other in zip(reports, reports[1:]))


def test_the_lanes_get_a_higher_priority_and_the_command_does_not(root, run):
    own = os.getpriority(os.PRIO_PROCESS, 0)
    if int(run("nice", "-n", "-1", "nice").stdout) == own:
        pytest.skip("may not raise a priority")
    shown = root("trace", "-s", "--", "sh", "-c", "nice; cat /proc/$PPID/task/*/stat").stdout
    command, *threads = shown.splitlines()
    lanes = {int(line.split()[18]) for line in threads if "(percore/" in line}
    assert (int(command), lanes) == (own, {max(own - 20, -20)})
