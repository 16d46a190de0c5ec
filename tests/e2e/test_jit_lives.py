"""Generated code belongs to the life of a process, wherever it lies and whatever becomes of its
list. The steps are those of tests/workloads/lives.c."""
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.made_up import counts
from support.page_faults import FAULTS, about, start_waiting
from support.profile_store import ProfileStore
from support.recordings import pieces
from support.runner import NO_BPF, wait_until

TOP = ("top", "--json", "-z", "-d", "0.05", "-E", "9999", *FAULTS[2:])
KINDS = pytest.mark.parametrize("kind", ["map", "dump"])


def maps_of(folder):
    pids = (folder / "pids").read_text().split() if (folder / "pids").exists() else []
    return [Path(f"/tmp/perf-{pid}.map") for pid in pids]


def delete_lists(folder):
    for path in (*maps_of(folder), *folder.glob("jit-*.dump")):
        path.unlink(missing_ok=True)


@pytest.fixture
def lives(workload, folder):
    yield lambda kind, steps: (workload("lives"), kind, *steps.split())
    delete_lists(folder)


def tally(rows):
    """Samples of the generated functions, whose names start with "f_", and "?" for the rest."""
    totals = Counter()
    for dso, name, samples in rows:
        if name.startswith("f_"):
            totals[name] += samples
        elif re.match(r"\[JIT]|memfd:|code\.bin", dso):
            totals["?"] += samples
    return +totals


def reported(percore, *options):
    found = counts(percore, *options, sort="dso,sym")[0]
    return tally((*key.split("|"), samples) for key, samples in found.items())


def shown(text):
    views = (json.loads(line) for line in text.splitlines() if line.startswith("{"))
    return tally((row["dso"], row["sym"], row["samples"])
                 for view in views for row in view["events"][0]["rows"])


def release(percore, process, *words):
    """Attaches to a process that waits for a line, sends it one, and waits for its end."""
    script = ("echo >/proc/$0/fd/0; while grep -qsP 'State:.[^Z]|Threads:.(?!1$)' /proc/$0/status;"
              " do sleep 0.02; done")
    return percore(*words, "-p", process.pid, "--", "sh", "-c", script, process.pid)


def by_record(percore, folder, words):
    percore(*FAULTS, *words)
    delete_lists(folder)
    return reported(percore)


def by_attaching(percore, folder, words):
    release(percore, start_waiting(percore, *words[:2], "wait", *words[2:]), *FAULTS)
    delete_lists(folder)
    return reported(percore)


def by_top(percore, folder, words):
    return shown(percore(*TOP, *words).stdout)


def by_push(percore, folder, words):
    with ProfileStore() as store:
        percore(*FAULTS, "--push", store.url, *words, env={"no_proxy": "*"})
        (_, profile, _), = store.stored
    return tally(("", each.stack[0], each.values[0]) for each in profile.samples)


SCENES = {
    "worker": ("anon open 0=f_early ( open 1=f_worker 1*200 0*100 ) 1=f_parent 1*300",
               {"f_early": 100, "f_worker": 200, "f_parent": 300}),
    "grandchild": ("anon open 0=f_early ( open 1=f_child ( 0*100 1*200 ) )",
                   {"f_early": 100, "f_child": 200}),
    "shared-memory": ("shared open ( pause 0*100 & 0=f_later", {"f_later": 100}),
    "exec": ("anon open 0=f_first 1=f_first pause exec anon unlink open 0=f_second 0*200 1= 1*100",
             {"f_second": 200, "?": 100}),
    "exec-without-a-list": ("anon open 0=f_first pause exec anon 0= 0*100", {"?": 100}),
    "memfd": ("memfd open 0=f_twice 0*200 1= 1*100", {"f_twice": 200, "?": 100}),
    "data-file": ("file open 0=f_ahead 0*200", {"f_ahead": 200}),
    "first-thread-gone": ("thread pause anon open 0=f_late 0*200 pause", {"f_late": 200}),
}


@pytest.mark.slow_except("*-by_record", "worker-*", "exec-dump-*", "*-map-by_top",
                         "first-*-by_attaching")
@pytest.mark.sanitize_only("*-dump-by_record", "worker-*", "exec-map-by_top")
@pytest.mark.threads_only("worker-*", "exec-dump-*")
@pytest.mark.parametrize("way", [by_record, by_attaching, by_top, by_push])
@KINDS
@pytest.mark.parametrize("scene", SCENES)
def test_scene(percore, lives, folder, scene, kind, way):
    steps, expected = SCENES[scene]
    if way is by_push:
        expected = {name: count for name, count in expected.items() if name != "?"}
    found = way(percore, folder, lives(kind, steps))
    assert about(found, expected) and found.keys() == expected.keys()


@pytest.mark.parametrize("way", [by_record, by_top])
def test_a_worker_that_writes_into_its_parents_jitdump(percore, lives, folder, way):
    steps = "anon open 1=f_early ( 1=f_worker 1*200 ) 1*300"
    assert way(percore, folder, lives("dump", steps)) == {"f_worker": 200, "f_early": 300}


@KINDS
def test_a_worker_does_not_get_what_its_parent_lists_later(percore, lives, folder, kind):
    process = percore.start(*FAULTS, *lives(kind, "anon open 0=f_early ( wait 1= 1*100 & wait "
                                                  "pause pause 1=f_parent"), stdin=subprocess.PIPE)
    wait_until(lambda: saved_has(folder, "f_early"), "the first copy")
    percore.finish(process, input="\n\n")
    assert reported(percore) == {"?": 100}


def saved_has(folder, name):
    return any(name.encode() in path.read_bytes() for path in folder.glob("perf.data/binaries/*"))


@pytest.mark.slow_except("record-exec anon append", "record-unlink open", "top-open")
@pytest.mark.parametrize("tool, renewal", [("record", "exec anon append"), *itertools.product(
    ["record", "top"], ["open", "unlink open", "exec anon open"])])
def test_a_map_that_is_written_anew(percore, lives, folder, renewal, tool):
    """How much of the first function is named depends on when the map is looked at."""
    steps = (f"anon open 0=f_first 1=f_gone 0*100 wait pause {renewal} 0=f_second pause 0*200 "
             "1= 1*50")
    process = percore.start(*(TOP if tool == "top" else FAULTS), *lives("map", steps),
                            stdin=subprocess.PIPE)
    text = ""
    if tool == "top":
        while not shown(text):
            text += process.stdout.readline()
    else:
        wait_until(lambda: saved_has(folder, "f_first"), "the first copy")
    process.stdin.write("\n")
    process.stdin.flush()
    text += process.stdout.read()
    percore.finish(process)
    found = shown(text) if tool == "top" else reported(percore)
    assert found.pop("f_second") == 200
    assert found["?"] >= 50 and found["?"] + found["f_first"] == 150 == found.total()


@KINDS
def test_each_life_of_a_pid_keeps_its_own_names(percore, lives, folder, kind):
    steps = "anon open 0=f_first 0*100 pause wait exec anon open 0=f_second 0*200"
    process = percore.start(*FAULTS, *lives(kind, steps), stdin=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: saved_has(folder, "f_first"), "the first copy")
    percore.finish(process, input="\n")
    delete_lists(folder)
    assert reported(percore) == {"f_first": 100, "f_second": 200}


@pytest.mark.slow
@pytest.mark.guest("pid_reuse.sh")
@KINDS
def test_a_pid_that_is_used_again(guest, percore, kind):
    assert set((guest / "all_pids").read_text().split()) == {"20001"}
    expected = {"f_first": 100, "f_third": 300, "?": 250}
    assert reported(percore, "-i", guest / f"{kind}.data") == expected
    assert shown((guest / f"{kind}.json").read_text()) == expected


@pytest.mark.slow_except("by_record")
@pytest.mark.parametrize("way", [by_record, by_top])
def test_containers_that_share_a_tmp_and_a_pid(root, lives, folder, way):
    first, second = (" ".join(map(str, lives("map", steps))).replace("*", r"\*") for steps in (
        "anon open 0=f_first pause 0*100 pause", "anon 0= 0*200 pause"))
    script = (f"exec 3<{lives('map', '')[0]}; mount -t tmpfs none /tmp; mkdir -p $(dirname $0);"
              f"cat <&3 >$0; chmod +x $0; cd /tmp; unshare -pf {first}; unshare -pf {second}")
    found = way(root, folder, ("unshare", "-m", "sh", "-c", script, lives("map", "")[0]))
    assert found == {"f_first": 100, "?": 200}


def test_a_map_from_before_the_process_is_not_read(percore, perf, lives, folder):
    program = " ".join(map(str, lives("map", r"anon 0= 0\*100")))
    script = ("echo 10000000 8 f_stale >/tmp/perf-$$.map; touch -d '1 hour ago' /tmp/perf-$$.map;"
              f"sleep 0.1; exec {program}")
    for recorder in (percore, perf, perf.using(*perf.program, "record", "-k", "mono")):
        words = FAULTS[1:] if "mono" in recorder.program else FAULTS
        recorder(*words, NO_BPF, "-o", "stale.data", "sh", "-c", script)
        assert reported(percore, "-i", "stale.data") == {"?": 100}
        assert "was written before this process" in counts(percore, "-i", "stale.data")[1]
        percore.using("rm")("-r", "stale.data")


def test_a_slow_copy_of_perfs_recording_keeps_its_names(percore, perf, lives, folder):
    process = start_waiting(perf, *perf.program, *FAULTS, "-o", "perf.data",
                            *lives("map", "anon open 0=f_kept wait 0*100"))
    time.sleep(1.5)
    perf.finish(process, input="\n")
    with open(folder / "copy.data", "wb") as copy:
        time.sleep(0.05)
        copy.write((folder / "perf.data").read_bytes())
    assert reported(percore, "-i", "copy.data") == {"f_kept": 100}


def test_a_map_from_after_the_process_is_read_only_if_it_is_vouched_for(percore, lives, folder):
    percore(*FAULTS, *lives("map", "anon 0= 0*100 pause"))
    later, = maps_of(folder)
    later.write_text("10000000 8 f_later\n")
    os.utime(later, (later.stat().st_mtime + 1,) * 2)
    assert reported(percore) == {"?": 100}
    assert "move it into perf.data/binaries" in counts(percore)[1]
    (folder / "perf.data/binaries").mkdir(exist_ok=True)
    shutil.move(later, folder / "perf.data/binaries")
    assert reported(percore) == {"f_later": 100}


def test_a_snapshot_after_the_recording_corrects_one_from_before(percore, lives, folder):
    """As Java writes them when it is asked."""
    process = start_waiting(percore, *lives("map", "anon open 0=f_kept 1=f_freed 2= pause wait "
                                                   "0*100 1*200 2*300 wait"))
    percore(*FAULTS, "-p", process.pid, "--", "sh", "-c",
            "echo >/proc/$0/fd/0; head -n1 /proc/$0/fd/1", process.pid)
    maps_of(folder)[0].write_text("10000000 8 f_kept\n10000040 8 f_successor\n10000080 8 f_new\n")
    expected = {"f_kept": 100, "?": 200, "f_new": 300}
    assert reported(percore) == expected
    percore("archive")
    percore.finish(process)
    delete_lists(folder)
    assert reported(percore) == expected


@pytest.mark.slow_except("-1-by_record", "60-by_top")
@pytest.mark.parametrize("way", [by_record, by_top])
@pytest.mark.parametrize("seconds", [-1, 60])
def test_a_jitdump_from_another_time_namespace(root, lives, folder, way, seconds):
    if subprocess.run(["unshare", "-T", "true"]).returncode:
        pytest.skip("no time namespaces")
    words = lives("dump", "anon open 0=f_early 0*100 0=f_late 0*200 pause pause pause pause")
    assert way(root, folder, ("unshare", "-fT", f"--monotonic={seconds}", *words)) == {
        "f_early": 100, "f_late": 200}


def test_an_unknown_shift_of_the_clock_withholds_what_was_replaced(root, perf, lives):
    if subprocess.run(["unshare", "-T", "true"]).returncode:
        pytest.skip("no time namespaces")
    perf(*FAULTS, NO_BPF, "-o", "perf.data", "-k", "mono", "unshare", "-fT", "--monotonic=-1",
         *lives("dump", "anon open 0=f_early 1=f_only 0*100 0=f_late 0*200 1*300"))
    assert reported(root) == {"f_only": 300, "?": 300}


@pytest.mark.slow_except("map-worker", "dump-memfd", "dump-data-file")
@pytest.mark.parametrize("scene", ["worker", "memfd", "data-file"])
@KINDS
def test_perfs_recording_and_a_stream(percore, perf, lives, scene, kind):
    steps, expected = SCENES[scene]
    perf(*FAULTS, NO_BPF, "-o", "perf.data", "-k", "mono", *lives(kind, steps))
    assert reported(percore) == expected
    stream = percore(*FAULTS, "-o", "-", *lives(kind, steps), text=False).stdout
    names = percore("script", "-i", "-", "-F", "ip,sym", input=stream, text=False).stdout.split()
    assert tally(("", name.decode(), 1) for name in names) == {
        name: count for name, count in expected.items() if name != "?"}


@pytest.mark.slow_except("map")
@KINDS
def test_names_outlive_a_recorder_that_is_killed(percore, lives, folder, kind):
    process = percore.start(*FAULTS, *lives(kind, "anon open 0=f_kept 0*100 wait"),
                            stdin=subprocess.PIPE)
    wait_until(lambda: saved_has(folder, "f_kept") and reported(percore) == {"f_kept": 100},
               "the samples and their names")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    delete_lists(folder)
    assert reported(percore) == {"f_kept": 100}


@KINDS
def test_each_piece_has_the_names(percore, lives, folder, kind):
    process = percore.start(*FAULTS, "--switch-output", *lives(
        kind, "anon open 0=f_kept 0*100 ( open 1=f_own wait 0*200 1*300 )"), stdin=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "a piece")
    percore.finish(process, input="\n")
    delete_lists(folder)
    assert [reported(percore, "-i", piece) for piece in pieces(folder)] == [
        {"f_kept": 100}, {"f_kept": 200, "f_own": 300}]


def after_a_switch(percore, folder, words):
    """The second piece of a recording that is switched while the workload waits."""
    process = percore.start(*FAULTS, "--switch-output", *words, stdin=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "a piece")
    percore.finish(process, input="\n")
    delete_lists(folder)
    return reported(percore, "-i", pieces(folder)[1])


@KINDS
def test_a_daemon_keeps_its_inherited_code_in_later_pieces(percore, lives, folder, kind):
    words = lives(kind, "anon open 0=f_kept pause ( pause wait 0*200 & quit")
    until_all_end = ("sh", "-c", '{ "$@" 3>&1 >&4 | cat; } 4>&1', "sh")
    assert after_a_switch(percore, folder, (*until_all_end, *words)) == {"f_kept": 200}


def test_a_worker_keeps_a_library_that_is_newer_than_its_fork(percore, lives, workload, folder):
    library = workload("packed", "-shared", "-fPIC", "-DNAME=plugin", "-Wl,--build-id=none")
    steps = "anon ( wait load:./new.so wait load:./new.so )"
    process = percore.start(*FAULTS, "--switch-output", *lives("map", steps), stdin=subprocess.PIPE)
    process.stdout.readline()
    time.sleep(0.1)
    shutil.copy(library, folder / "new.so")
    process.stdin.write(".")
    process.stdin.flush()
    process.stdout.readline()
    time.sleep(0.5)
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "a piece")
    percore.finish(process, input="\n")
    assert about(counts(percore, "-i", pieces(folder)[1])[0], {"plugin": 100})


@pytest.mark.slow_except("dump")
@KINDS
def test_the_flight_recorder_tells_the_lives_of_a_pid_apart(percore, lives, folder, kind):
    """The exec is older than all that is dumped."""
    steps = "anon open 0=f_first pause exec anon 0= pause pause pause wait 0*100"
    process = percore.start(*FAULTS, "--overwrite", *lives(kind, steps), stdin=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "a dump")
    percore.finish(process, input="\n")
    assert reported(percore) == {"?": 100}


@pytest.mark.slow_except("two-dumps-record", "one-dump-top", "one-dump-perf")
@pytest.mark.parametrize("way", ["record", "top", "perf"])
@pytest.mark.parametrize("own", ["open", ""], ids=["two-dumps", "one-dump"])
def test_a_worker_from_before_the_recording_and_its_parents_jitdump(percore, perf, lives, folder,
                                                                    own, way):
    process = start_waiting(percore, *lives(
        "dump", f"anon open 0=f_early pause ( {own} 1=f_worker 2= wait 0*100 1*200 2*300 wait & "
                "pause 0=f_parent 1=f_parent 2=f_parent"))
    wait_until(lambda: (folder / f"jit-{process.pid}.dump").read_bytes().count(b"f_parent") == 3,
               "the parent's code")
    worker = (folder / "pids").read_text().split()[1]
    script = ("-p", worker, "--", "sh", "-c", "echo >/proc/$0/fd/0; head -n1 /proc/$0/fd/1", worker)
    if way == "top":
        found = shown(percore(*TOP, *script).stdout)
    elif way == "perf":
        perf(*FAULTS, NO_BPF, "-o", "perf.data", "-k", "mono", *script)
        found = reported(percore)
    else:
        percore(*FAULTS, *script)
    percore.finish(process, input="\n")
    if way == "record":
        found = reported(percore)
    assert found == {"f_early": 100, "f_worker": 200, "?": 300}


def test_a_program_cannot_write_the_recorders_marks(percore, lives, folder):
    steps = (f"anon open line:#batch,1,0,0 0=f_first#1 0*100 line:#batch,{2**63},0,0 1=f_forged "
             "pause wait exec anon 1= 1*200")
    process = percore.start(*FAULTS, *lives("map", steps), stdin=subprocess.PIPE)
    wait_until(lambda: saved_has(folder, "f_forged"), "the copy")
    percore.finish(process, input="\n")
    assert reported(percore) == {"f_first#1": 100, "?": 200}


def test_a_list_of_blank_lines_does_not_hang_the_report(percore, lives, folder):
    percore(*FAULTS, *lives("dump", "anon open 0=f_kept 0*100 pause"))
    listing, = folder.glob("perf.data/binaries/*.list")
    listing.write_text(listing.read_text() + "\n" * 1000000)
    assert reported(percore) == {"f_kept": 100}


def test_more_processes_than_there_are_descriptors_for(percore, lives):
    steps = "anon open 0=f_early " + "( open 1=f_worker 1*10 pause pause & " * 20
    result = percore(*FAULTS[:1], *FAULTS[2:], *lives("map", steps),
                     prefix=("prlimit", "--nofile=160:160"))
    assert "more than 10 processes generate code at once" in result.stderr
    assert reported(percore) == {"f_worker": 200}


def test_the_flight_recorder_on_a_full_disk_keeps_its_names(root, lives, folder):
    (folder / "small").mkdir()
    script = 'mount -t tmpfs -o size=1M none small; "$@"; cp -r small/perf.data* .'
    root(*FAULTS[:-1], "16M", "--overwrite", "-o", "small/perf.data",
         *lives("map", "anon open 0=f_kept pause 0*100000"),
         prefix=("unshare", "-m", "sh", "-c", script, "sh"))
    delete_lists(folder)
    recording, = folder.glob("perf.data*")
    found = reported(root, "-i", recording)
    assert found.keys() == {"f_kept"} and 10000 < found["f_kept"] < 100000


@pytest.mark.parametrize("file, advice", [
    ("libcoreclr.so", "DOTNET_PerfMapEnabled=3"), ("libjvm.so", "jcmd"),
    ("libnode.so.108", "--perf-basic-prof"), ("libruby-3.3.so", "--yjit-perf"),
    ("nodemon", "its support for perf")])
def test_the_advice_is_for_the_runtime(percore, lives, file, advice):
    percore(*FAULTS, *lives("map", f"name:{file} anon 0= 0*1000"))
    line, = (line for line in counts(percore)[1].splitlines() if "No names for [JIT]" in line)
    assert advice in line and ("node " in line) == ("libnode" in file)


@pytest.mark.parametrize("layout", [("-no-pie",), ("-Wl,-z,max-page-size=0x200000",)],
                         ids=["fixed", "pie"])
def test_text_that_is_copied_onto_huge_pages(percore, perf, workload, folder, layout):
    program = workload("huge_text", *layout)
    perf(*FAULTS, NO_BPF, "-o", "perf.data", program)
    assert about(counts(percore)[0], {"moved": 300})
    (folder / "perf.data").unlink()
    percore(*FAULTS[:-1], "32M", "--call-graph", "dwarf", program)
    assert len(re.findall(r" moved\n.* main\n", percore("script", "-F", "ip,sym").stdout)) >= 300
    release(percore, start_waiting(percore, program, "wait"), *FAULTS)
    assert about(counts(percore)[0], {"moved": 300})
