"""percore under the name perf: the record and script lines of the tools that wrap it."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from support.places import TOOLS
from support.recordings import FAULTS, Served, info, touches
from support.runner import PLAIN_UID, wait_until


@pytest.fixture
def link(folder, programs):
    (folder / "bin").mkdir()
    (folder / "bin/perf").symlink_to(programs / "percore")
    return folder / "bin/perf"


@pytest.fixture
def as_perf(run, link):
    return run.using(link)


@pytest.fixture
def spin(workload):
    return workload("spin"), "100"


def assert_one_finished_file(path, perf):
    assert path.is_file() and "heavy" in perf("script", "-f", "-G", "-i", path).stdout


def test_probes(as_perf):
    assert as_perf().stdout and as_perf("--help").stdout
    assert as_perf("--version").stdout.startswith("perf version ")
    usage = as_perf("record", "--help").stdout
    assert "--sample-cpu" in usage and "--switch-events" in usage
    options = as_perf("version", "--build-options").stdout
    assert "zstd: [ on  ]" in options and "aio: [ on  ]" in options
    assert re.search(r"libtraceevent: \[ (on |OFF) \]", options)


def test_without_an_output_a_pipe_gets_the_recording(as_perf, percore, perf, folder, spin):
    piped = as_perf("record", *spin, text=False).stdout
    assert b"heavy" in perf("script", input=piped, text=False).stdout
    assert not (folder / "perf.data").exists()
    with open(folder / "log", "w") as log:
        as_perf("record", *spin, stdout=log)
    assert_one_finished_file(folder / "perf.data", perf)


@pytest.mark.parametrize("compress", [(), ("-z=3",)])
def test_cargo_flamegraph(as_perf, perf, folder, spin, compress):
    as_perf("record", "-F", "997", "--call-graph", "dwarf,64000", "-g", *compress, "-o",
            "perf.data", *spin)
    assert_one_finished_file(folder / "perf.data", perf)
    for inline in ((), ("--no-inline",)):
        text = as_perf("script", "--force", *inline, "-i", "perf.data").stdout
        assert re.search(r"^spin +\d+ .*: \n\t *[0-9a-f]+ heavy\S* \(.*\n.* work.*\n.* main", text,
                         re.MULTILINE)
        assert text.endswith("\n\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_an_attached_recording_and_then_the_recorder(as_perf, run, workload, folder,
                                                                   perf, number):
    targets = [run.start(workload("spin"), 10 ** 6) for _ in range(2)]
    recorder = as_perf.start("record", "-F", "997", "--call-graph", "dwarf,64000", "-g", "-o",
                             "perf.data", "-p", ",".join(str(target.pid) for target in targets))
    wait_until(lambda: "heavy" in as_perf("script", "-i", "perf.data", status=None).stdout, "data")
    recorder.send_signal(number)
    as_perf.finish(recorder, -number)
    assert_one_finished_file(folder / "perf.data", perf)


@pytest.mark.parametrize("options", [
    "--event cpu-clock --aio -z --sample-cpu --mmap-pages 16M",
    "--compression-level=3 --mmap-pages 512K",
    "--all-cpus",
    "--switch-events --event sched:sched_switch --event cycles",
])
def test_hotspot(root, as_perf, perf, folder, spin, options):
    mount = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"'
    as_perf("record", "-o", "F.data", "--call-graph", "dwarf,8192", *options.split(), *spin,
            prefix=("unshare", "-m", "sh", "-c", mount, "sh"))
    assert_one_finished_file(folder / "F.data", perf)


def test_hotspot_through_pkexec(root, as_perf, perf, workload, folder):
    target = Served(as_perf.as_plain_user().using(workload("on_request")))
    output = folder / "F.data"
    output.touch()
    os.chown(output, PLAIN_UID, PLAIN_UID)
    os.mkfifo(folder / "ctl")
    os.mkfifo(folder / "ack")
    with open(folder / "ctl", "r+b", 0) as control, open(folder / "ack", "r+b", 0) as answers:
        recorder = as_perf.start("record", "-o", "F.data", "--call-graph", "dwarf,8192", *FAULTS,
                                 "--control", "fifo:ctl,ack", "--pid", target.process.pid,
                                 "-D", "-1")
        target.touch(50)
        control.write(b"enable\n")
        assert answers.read(64).startswith(b"ack\n")
        target.touch(200)
        control.write(b"stop\n")
        as_perf.finish(recorder)
    assert output.is_file() and output.stat().st_uid == PLAIN_UID
    assert touches(perf, output) == 200 and info(as_perf, output)["complete"]


@pytest.mark.parametrize("rate", ["1000", "max"])
def test_jmh_perfasm(as_perf, folder, spin, rate):
    probe = as_perf("record", "-q", "--event", "cycles", "-o", "-", "echo", "1", text=False)
    assert probe.stdout.startswith(b"PERFILE2")
    (folder / "F.perfbin").touch()
    as_perf("record", "--freq", rate, "--event", "cycles", "--output", "F.perfbin", *spin)
    text = as_perf("script", "--fields", "time,event,ip,sym,dso", "--input", "F.perfbin").stdout
    lines = [re.fullmatch(r" *(\d+\.\d+): +\S+: +[0-9a-f]+ (\S+) \(.*\)", line)
             for line in text.splitlines()]
    assert all(lines) and "heavy" in [line[2] for line in lines]
    times = [float(line[1]) for line in lines]
    assert times == sorted(times)


def test_0x(as_perf, run, folder, workload):
    done = as_perf("record", "-q", "-F 99", "-g", "-o", "F.data", "--", workload("spin"), "200")
    assert done.stderr == ""
    run("sed", "-i", "-e", r"/( __libc_start| LazyCompile |\[unknown\])/d", "F.data")
    samples = as_perf("script", "-i", "F.data").stdout.split("\n\n")[:-1]
    assert any("heavy" in sample for sample in samples)
    assert all(re.fullmatch(r"\S.*:.*: ?", sample.split("\n")[0]) for sample in samples)


def test_rustc_perf(as_perf, perf, folder, spin):
    # Where there is no PMU, perf too can stand in for cycles but not for instructions.
    has_pmu = perf("record", "-N", "-e", "instructions:u", "-o", "probe", "true",
                   status=None).returncode == 0
    events = "cycles:u,instructions:u" if has_pmu else "cycles:u"
    as_perf("record", "--call-graph=dwarf", "--output=perf", "--freq=299", f"--event={events}",
            *spin)
    assert_one_finished_file(folder / "perf", perf)


@pytest.mark.parametrize("line", [
    "-F99 -ag", "-e cpu-clock/max-stack=2/ -g", "-e cpu-clock:up -c 100000", "-N -B --no-bpf-event",
    "-e cpu-clock -e cs -e migrations",
])
def test_tutorials(root, as_perf, perf, folder, spin, line):
    as_perf("record", *line.split(), *spin, stdout=subprocess.DEVNULL)
    assert_one_finished_file(folder / "perf.data", perf)


@pytest.mark.parametrize("line", [
    "", "-F +pid", "-F comm,pid,tid,cpu,time,event,ip,sym,dso", "-F+srcline", "--header",
    "-F comm,pid,tid,cpu,time,event,ip,sym,dso,trace",
])
def test_script_lines(as_perf, spin, line):
    as_perf("record", "-g", *spin, stdout=subprocess.DEVNULL)
    assert "heavy" in as_perf("script", *line.split()).stdout


def test_exit_statuses(as_perf):
    as_perf("record", "-o", "F", "sh", "-c", "exit 7", status=7)
    as_perf("record", "-o", "F", "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
    as_perf("record", "-o", "F", "no-such-program", status=255)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_0x_itself(root, run, link, folder):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    package = TOOLS / "0x"
    if not (package / "node_modules/.bin/0x").exists():
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", package, "0x@6"],
                       check=True)
    # 0x calls perf through sudo, which would reset the path. We are root already.
    (link.parent / "sudo").write_text('#!/bin/sh\n[ "$1" = -E ] && shift\nexec "$@"\n')
    (link.parent / "sudo").chmod(0o755)
    (folder / "app.js").write_text("""
        function crunch(n) { let x = 0; for (let i = 0; i < n; i++) x += Math.sqrt(i); return x }
        while (process.cpuUsage().user < 2e6) crunch(5e6)""")
    run(package / "node_modules/.bin/0x", "--kernel-tracing", "--tree-debug", "-D", "out", "app.js",
        env={"PATH": f"{link.parent}:{os.environ['PATH']}"})
    assert "crunch" in (folder / "out/flamegraph.html").read_text()
    tree, = (folder / "out").glob("stacks.*.json")
    assert "crunch" in json.dumps(json.loads(tree.read_text()))


def test_the_clock_of_the_jit_recipes_is_taken(percore):
    for clock in ("1", "mono", "CLOCK_MONOTONIC"):
        percore("record", "--dry-run", "-k", clock, "--call-graph", "dwarf,16k", "true")
    assert "always on CLOCK_MONOTONIC" in percore("record", "-k", "raw", "true", status=129).stderr
