"""record when things go wrong: kills, full disks, stalls, and each call failing in turn."""
import errno
import os
import random
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.recordings import (CPUS, FAULTS, FORMS, Served, assert_touches, info, records,
                                symbols, touches, wait_for_touches)
from support.runner import NO_BPF, wait_until

THREE_FORMS = ["directory", "single", "compressed"]


def errors_in(done):
    return [line for line in done.stderr.splitlines() if line.startswith("percore: error:")]


def kill_recorder(served):
    served.process.kill()
    served.finish(-signal.SIGKILL)


@pytest.mark.sanitize_only("single", "compressed")
@pytest.mark.parametrize("form", THREE_FORMS)
def test_a_recording_opens_while_written_and_after_a_kill(percore, perfs, workload, folder, form):
    served = Served(percore, "record", *FAULTS, *FORMS[form], workload("on_request"))
    served.touch(5000, CPUS[0])
    wait_for_touches(percore, 5000)
    assert not info(percore)["complete"]
    assert "still being written" in percore("repair", status=1).stderr
    kill_recorder(served)

    samples = folder / f"perf.data/data.cpu{CPUS[0]}"
    with samples.open("ab") as file:
        file.write(next(records(samples.read_bytes()))[1][:13])
    with (folder / "perf.data/timeline.jsonl").open("a") as file:
        file.write('{"torn')
    assert "warning" in percore("report", "--stdio").stderr
    assert touches(percore) == 5000 and not info(percore)["complete"]

    assert "13 bytes" in percore("repair", "-i", "perf.data").stderr
    assert_touches(5000, [percore, *perfs])
    assert not info(percore)["complete"]
    assert "needs no repair" in percore("repair").stderr


def test_repair_fills_the_file_that_a_killed_recorder_was_given(percore, perf, workload, folder):
    (folder / "given").touch()
    served = Served(percore, "record", *FAULTS, "-o", "given", workload("on_request"))
    served.touch(300)
    wait_for_touches(percore, 300, "given.part")
    kill_recorder(served)
    percore("repair", "-i", "given")
    assert touches(perf, "given") == 300 and len(list(folder.glob("given*"))) == 1


@pytest.mark.sanitize
def test_repair_rewrites_what_a_killed_perf_left(percore, perfs, workload, folder):
    perfs[0]("record", NO_BPF, "-N", "-e", "faults:u", "-c", "1", "-o", "perf.data",
             workload("faults"), "2000")
    content = bytearray((folder / "perf.data").read_bytes())
    content[48:56] = bytes(8)
    (folder / "perf.data").write_bytes(content[:40003])
    survivors = touches(percore)
    percore("repair")
    assert survivors > 500 and (folder / "perf.data.damaged").read_bytes() == content[:40003]
    assert_touches(survivors, [percore, *perfs])


@pytest.mark.parametrize("plant", [os.symlink, os.link])
def test_repair_cuts_no_file_outside_the_recording(root, workload, folder, plant):
    root.as_plain_user()("record", *FAULTS, workload("faults"))
    (folder / "precious").write_text("short")
    plant(folder / "precious", folder / "perf.data/data.cpu9999")
    assert "-f" in root("repair", status=129).stderr
    root("repair", "-f", status=1)
    assert (folder / "precious").read_text() == "short"


@pytest.mark.slow_except("directory", "single")
@pytest.mark.parametrize("form", THREE_FORMS)
def test_a_full_disk(root, perfs, workload, folder, form):
    faults, options = workload("faults"), " ".join([*FAULTS, *FORMS[form]])
    too_many = 150000 if form == "compressed" else 10000
    (folder / "small").mkdir()
    script = f"""mount -t tmpfs -o size=256k none small || exit 77
        "$0" record -q {options} -o small/out {faults} 10
        "$0" record {options} -o small/out sh -c '{faults} {too_many} && touch survived'
        status=$?; cp -r small saved; exit $status"""
    done = root(prefix=("unshare", "-m", "sh", "-c", script), status=None)
    if done.returncode == 77:
        pytest.skip("cannot mount a tmpfs")
    assert done.returncode == 1 and (folder / "survived").exists()
    error, = errors_in(done)
    assert "No space left on device" in error
    assert touches(root, "saved/out.old") == 10
    fitted = touches(root, "saved/out")
    assert fitted > 1000 and not info(root, "saved/out")["complete"]
    assert_touches(fitted, perfs, "saved/out")


@pytest.mark.slow_except("directory-122", "single-5", "compressed-5")
@pytest.mark.sanitize
@pytest.mark.parametrize("number", [errno.EDQUOT, errno.EIO])
@pytest.mark.parametrize("form", THREE_FORMS)
def test_a_write_that_fails_half_way(faulty, percore, perf, workload, folder, form, number):
    script = f"{workload('faults')} 60000 {CPUS[0]} && touch survived"
    done = faulty("record", *FAULTS, "-m", "32K", *FORMS[form], "sh", "-c", script, status=1,
                  env={"FAULT_AT": "writev", "FAULT_AFTER": "12", "FAULT_ERRNO": str(number)})
    error, = errors_in(done)
    assert os.strerror(number) in error and (folder / "survived").exists()
    assert not info(percore)["complete"]
    assert_touches(touches(percore), [percore, perf])


def test_the_limit_on_a_files_size(percore, perf, workload, folder):
    script = f"{workload('faults')} 30000 {CPUS[0]} && touch survived"
    done = percore("record", *FAULTS, "-N", "sh", "-c", script, status=1,
                   prefix=("prlimit", "--fsize=100001"))
    assert "ulimit -f" in done.stderr and (folder / "survived").exists()
    assert touches(perf) > 1000


def test_a_merge_that_does_not_fit_leaves_the_directory(percore, workload, folder):
    faults = workload("faults")
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    # Each CPU's file has about 280 kB.
    done = percore("record", *FAULTS, "-N", "--single-file", "sh", "-c",
                   f"{faults} 5000 {CPUS[0]}; {faults} 5000 {CPUS[1]}", status=1,
                   prefix=("prlimit", "--fsize=400000"))
    assert "kept as the directory perf.data" in done.stderr
    assert touches(percore) == 10000 and info(percore)["complete"]


@pytest.mark.parametrize("compress", [(), ("-z",)])
def test_a_closed_pipe(percore, workload, folder, compress):
    recorder = percore.start("record", *FAULTS, *compress, "-o", "-", "sh", "-c",
                             f"touch began; read go; {workload('faults')} && touch survived",
                             stdin=subprocess.PIPE)
    wait_until((folder / "began").exists, "the command")
    recorder.stdout.close()
    recorder.stdin.close()
    assert recorder.wait(60) == 1 and (folder / "survived").exists()
    text = recorder.stderr.read()
    assert text.count("error:") == 1 and "Broken pipe" in text


def is_stopped(pid):
    return all(re.search(r"\) T ", stat.read_text())
               for stat in Path(f"/proc/{pid}/task").glob("*/stat"))


@pytest.mark.sanitize
@pytest.mark.parametrize("form", THREE_FORMS)
def test_a_stopped_recorder_counts_every_loss_on_its_cpu(percore, workload, form):
    target = Served(percore.using(workload("on_request")))
    for cpu in CPUS[:2]:
        target.touch(1, cpu)
    timer = Served(percore, "record", *FAULTS, "-m", "16K", *FORMS[form], "-p", target.process.pid,
                   "sh", "-c", "echo; cat")
    timer.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(timer.process.pid), "the recorder to stop")
    happened = dict(zip(CPUS, (7000, 3000)))
    for cpu, count in happened.items():
        target.touch(count, cpu)
    timer.process.send_signal(signal.SIGCONT)
    said = timer.finish().stderr

    facts = info(percore)
    assert {cpu["cpu"]: cpu["samples"] + cpu["lost"] for cpu in facts["cpus"]
            if cpu["samples"]} == happened
    assert f"lost {facts['lost']:,} samples" in said
    assert f"{facts['lost']:,}" in percore("report", "--stdio").stdout


@pytest.mark.parametrize("form", THREE_FORMS)
def test_an_exec_that_was_lost_gives_no_wrong_name(percore, perf, workload, folder, form):
    """The recorder is stopped and its ring is full when the shell becomes another program."""
    script = (f"kill -STOP $PPID; until grep -q ') T' /proc/$PPID/stat; do :; done; "
              f"{workload('faults')} 5000; exec {workload('on_request')}")
    served = Served(percore, "record", *FAULTS, "-m", "64K", *FORMS[form], "taskset", "-c", CPUS[0],
                    "sh", "-c", script)
    served.process.send_signal(signal.SIGCONT)

    def is_named(reader):
        text = reader("script", "-F", "comm,ip,sym").stdout
        assert not re.search(r"^ *sh .* touch_pages$", text, re.MULTILINE)
        return re.search(r"^ *on_request .* touch_pages$", text, re.MULTILINE)
    wait_until(lambda: served.touch(10) or is_named(percore), "a sweep to find the new program")
    assert "lost" in served.finish().stderr
    assert is_named(percore) and is_named(perf)


@pytest.mark.guest("pieces.sh")
def test_throttling_is_reported(guest, percore):
    assert "warning: the kernel throttled sampling" in (guest / "throttled.log").read_text()
    assert "throttled" in percore("report", "--stdio", "-i", guest / "throttled").stdout


def test_a_reader_that_stalls_costs_only_counted_samples(percore, workload, folder):
    recorder = percore.start("record", *FAULTS, "-m", "16K", "-o", "-", "sh", "-c",
                             f"{workload('faults')} 50000; touch ended", text=False)
    wait_until((folder / "ended").exists, "the workload, which the stall must not hold up")
    (folder / "saved").write_bytes(percore.finish(recorder).stdout)
    facts = info(percore, "saved")
    assert facts["lost"] > 0 and 50000 < facts["samples"] + facts["lost"] < 51000


@pytest.mark.slow_except("pipe-*")
@pytest.mark.threads
@pytest.mark.parametrize("channel, number, rest", [
    ("pipe", signal.SIGINT, "exec sleep 600"), ("socket", signal.SIGTERM, "exit")])
def test_a_signal_ends_a_recorder_whose_reader_has_stalled(percore, workload, folder, channel,
                                                           number, rest):
    ours, theirs = os.pipe() if channel == "pipe" else (end.detach() for end in socket.socketpair())
    recorder = percore.start("record", *FAULTS, "-o", "-", "sh", "-c",
                             f"{workload('faults')} 30000; touch stalled; {rest}", stdout=theirs)
    wait_until((folder / "stalled").exists, "more samples than the channel holds")
    recorder.send_signal(number)
    # Standard error closes only when the command has gone too.
    done = percore.finish(recorder, -number, timeout=60)
    error, = errors_in(done)
    assert "has stalled" in error and "runs on" not in done.stderr
    assert os.get_blocking(theirs)
    os.close(theirs)
    with open(ours, "rb") as sent:
        (folder / "saved").write_bytes(sent.read())
    assert not info(percore, "saved")["complete"]


def test_a_signal_does_not_cut_the_stream_of_a_reader_that_reads_on(percore, workload, folder):
    recorder = percore.start("record", *FAULTS, "-o", "-", "sh", "-c",
                             f"{workload('faults')} 30000; touch stalled; exec sleep 600",
                             text=False)
    wait_until((folder / "stalled").exists, "more samples than the pipe holds")
    recorder.terminate()
    (folder / "saved").write_bytes(percore.finish(recorder, -signal.SIGTERM).stdout)
    assert touches(percore, "saved") == 30000 and info(percore, "saved")["complete"]


def test_large_samples_that_are_lost_add_up_to_the_time(percore, workload, folder):
    recorder = percore.start("record", "-e", "cpu-clock", "-F", "1000", "--call-graph",
                             "dwarf,64000", "-m", "256K", "sh", "-c",
                             f"kill -STOP $PPID; {workload('spin')} 400; kill -CONT $PPID")
    said = percore.finish(recorder).stderr
    facts = info(percore)
    assert facts["lost"] > 200 and f"lost {facts['lost']:,} samples" in said
    assert 0.7 * 400 < facts["samples"] + facts["lost"] < 1.5 * 400


SCENARIOS = {
    "single": ("-g", "--single-file", "-z"),
    "pieces": ("--switch-output", "--switch-max-files=9", "-e", "minor-faults:k"),
    "flight": ("--overwrite",),
}


class Trial:
    """Runs record once for each place where it makes a call, with that call going wrong."""

    def __init__(self, faulty, percore, workload, options):
        self.faulty, self.percore, self.folder = faulty, percore, percore.folder
        script = f"touch began; {workload('faults')} 300; kill -USR2 $PPID; touch ended"
        self.words = ("record", "-e", "faults:u", "-c", "1", *options, "sh", "-c", script)
        percore("record", *FAULTS, "-o", "earlier", workload("faults"), "7")

    def run(self, **settings):
        for path in (*self.folder.glob("perf.data*"), self.folder / "began", self.folder / "ended"):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        shutil.copytree(self.folder / "earlier", self.folder / "perf.data")
        # The pipes close only when the workload has gone too, so one left stopped is a time-out.
        return self.faulty(*self.words, status=None, env=settings, timeout=60)

    def sites(self, functions=None):
        self.run()
        self.run(FAULT_LOG="calls")
        calls = {tuple(line.split()) for line in (self.folder / "calls").read_text().splitlines()}
        return sorted(call for call in calls if not functions or call[0] in functions)

    def check_earlier_is_intact(self, site):
        path = "perf.data.old" if (self.folder / "perf.data.old").exists() else "perf.data"
        assert touches(self.percore, path) == 7, site


def fail_each(trial, sites):
    for site in sites:
        done = trial.run(FAULT_AT=site[1])
        assert done.returncode in (0, 1), (site, done)
        assert len(errors_in(done)) == done.returncode, (site, done.stderr)
        assert (trial.folder / "began").exists() == (trial.folder / "ended").exists(), site
        trial.check_earlier_is_intact(site)
        if done.returncode == 0:
            made = set(trial.folder.glob("perf.data*")) - {trial.folder / "perf.data.old"}
            counts = [info(trial.percore, path)["samples"] for path in made
                      if path.suffix != ".part"]
            assert sum(counts) > 300, (site, done.stderr)


@pytest.mark.sanitize
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_some_calls_fail(faulty, root, workload, scenario):
    trial = Trial(faulty, root, workload, SCENARIOS[scenario])
    fail_each(trial, random.Random(1).sample(trial.sites(), 8))


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_call_fails_in_turn(faulty, root, workload, scenario):
    trial = Trial(faulty, root, workload, SCENARIOS[scenario])
    fail_each(trial, trial.sites())


@pytest.mark.sanitize
@pytest.mark.parametrize("function", ["pthread_create", "mmap64"])
def test_a_lane_that_cannot_start_runs_no_command(faulty, folder, function):
    done = faulty("record", "touch", "ran", env={"FAULT_AT": function}, status=1)
    assert len(errors_in(done)) == 1
    assert not (folder / "ran").exists() and not list(folder.glob("perf.data*"))


def test_a_file_system_that_cannot_exchange_names(faulty, percore, workload, folder):
    for count in (5, 6):
        faulty("record", *FAULTS, "--single-file", workload("faults"), count,
               env={"FAULT_AT": "renameat2", "FAULT_ERRNO": str(errno.EINVAL)})
    assert (touches(percore, "perf.data.old"), touches(percore)) == (5, 6)
    assert (folder / "perf.data").is_file() and len(list(folder.glob("perf.data*"))) == 2


@pytest.mark.parametrize("form, calls", [
    ("single", "writev renameat renameat2"),
    *(pytest.param(form, "write writev renameat renameat2 unlinkat mkdirat", marks=pytest.mark.slow)
      for form in THREE_FORMS)])
def test_a_kill_at_each_change_to_the_files(faulty, percore, perf, workload, folder, form, calls):
    trial = Trial(faulty, percore, workload, FORMS[form])
    for site in trial.sites(calls.split()):
        trial.run(FAULT_AT=site[1], FAULT_KILL="1")
        trial.check_earlier_is_intact(site)
        # Between the two renames that make way for it, a recording still has its staged name.
        stored = symbols(percore, next(path for path in ("perf.data", "perf.data.part")
                                       if (folder / path).exists()))
        percore("repair")
        assert symbols(percore) == stored and len(symbols(perf)) == len(stored), site


@pytest.mark.guest("header_kill.sh")
@pytest.mark.parametrize("form", THREE_FORMS)
def test_a_kill_during_a_header_rewrite(faulty, guest, percore, perfs, form):
    path = guest / form
    assert (guest / "statuses").read_text().split() == [str(128 + signal.SIGKILL)] * 3
    before = set(path.iterdir())
    assert touches(percore, path) == 100 and not info(percore, path)["complete"]
    percore("repair", "-i", path)
    new_header, = before - set(path.iterdir())
    assert new_header.name == "header.tmp"
    assert_touches(100, [percore, *perfs], path)
