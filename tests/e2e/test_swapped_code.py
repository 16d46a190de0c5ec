"""Code that takes another's place while the kernel's records of it are lost, or are about another
process. Plugins a and b have their functions at the same addresses."""
import collections
import json
import os
import re
import shutil
import signal

import pytest

from support.perfdata import Event, as_file, as_pipe, record, words
from support.profile_store import ProfileStore
from support.recordings import CPUS, FAULTS
from support.runner import wait_until
from support.shifting import Paused

RECORD_LOST = 2
WARNING = "names that could have changed meanwhile are withheld"
RUNNERS = re.compile(r"(early|late)_(a|b|linked)|in_program")


@pytest.fixture
def library(workload):
    return lambda name: workload("reloader", "-shared", "-fPIC", f"-DPLUGIN={name}",
                                 f"-Wl,-soname,{name}.1")


@pytest.fixture
def reloader(workload, library, folder):
    """Turns a text of orders into a command line. A and B in it load the plugins."""
    for name in ("a", "b", "linked"):
        shutil.copy(library(name), folder / f"lib{name}.so")
    (folder / "linked.1").symlink_to("liblinked.so")
    words = {"A": f"load={folder}/liba.so", "B": f"load={folder}/libb.so",
             "first": f"cpu={CPUS[0]}", "last": f"cpu={CPUS[-1]}"}

    def command(orders, *flags):
        built = workload("reloader", str(library("linked")), "-Wl,-rpath,$ORIGIN", *flags)
        program = folder / "reloader"
        if not program.exists():
            shutil.copy(built, program)
        return [program, *(words.get(word, word) for word in orders.split())]
    return command


def runs(names):
    """How often each runner ran, from (name, page faults)."""
    counts = collections.Counter()
    for name, samples in names:
        if RUNNERS.fullmatch(name):
            counts[name] += samples
    return {name: round(samples / 100) for name, samples in counts.items()}


def rows(view):
    return [(row["sym"], row["samples"]) for event in view["events"] for row in event["rows"]]


def reported(percore):
    return rows(percore.json("report", "-f", "--json", "--no-children", "--sort", "sym"))


def while_stopped(recorder, target):
    recorder.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    target.go()
    recorder.send_signal(signal.SIGCONT)


def sides(folder):
    return [side.read_bytes() for side in folder.glob("perf.data*/*.side")]


def await_check(folder):
    wait_until(lambda: any(bytes(folder / "liba.so") in side.partition(b"[unknown]")[2]
                           for side in sides(folder)), "the plugin to be named again")


# The first two pauses are for the recorder to start and to stop, and the third for its check.
SWAP = "first A say wait early say wait flood B early linked own A say wait late say wait"
SWAPPED = {"early_a": 1, "early_linked": 1, "in_program": 1, "late_a": 1}


def swap(recorder, target, checked):
    target.go()
    while_stopped(recorder, target)
    checked()
    target.go()


@pytest.mark.slow_except("root-options0", "plain-options1", "plain-options2")
@pytest.mark.sanitize_only("root-options0", "plain-options2")
@pytest.mark.threads_only("plain-options2")
@pytest.mark.parametrize("options", [(), ("-d",), ("--keep", "comm=reloader")])
def test_plugin_that_was_swapped_back_names_nothing_between(anyone, perfs, reloader, folder,
                                                            options):
    recorder = Paused(anyone, "record", *FAULTS, *options, "--", *reloader(SWAP))
    swap(recorder.process, recorder, lambda: await_check(folder))
    assert WARNING in recorder.finish().stderr
    assert runs(reported(anyone)) == SWAPPED
    assert "got lost, so code that could have changed" in anyone("report", "--stdio").stdout
    assert "some code is [unknown]" in anyone("script").stderr
    for perf in perfs:
        names = perf("script", "-f", "-F", "ip,sym").stdout.split()
        assert runs(collections.Counter(names).items()) == SWAPPED


@pytest.mark.parametrize("scope", ["-p", "-a"])
def test_swap_in_a_process_that_was_there_first(root, run, reloader, folder, scope):
    target = Paused(run, *reloader(SWAP))
    options = ("-p", target.pid) if scope == "-p" else ("-a",)
    recorder = Paused(root, "record", *FAULTS, *options, "--", *reloader("say wait"))
    wait_until(lambda: bytes(folder / "liba.so") in b"".join(sides(folder)), "the sweep")
    swap(recorder.process, target, lambda: await_check(folder))
    assert WARNING in recorder.finish().stderr
    assert runs(reported(root)) == SWAPPED


def test_script_tells_of_withheld_names_in_a_stream(percore, run, reloader, folder):
    target = Paused(run, *reloader(SWAP))
    with open(folder / "stream", "wb") as stream:
        recorder = percore.start("record", *FAULTS, "-o", "-", "-p", target.pid, stdout=stream)
    written = (folder / "stream").read_bytes
    wait_until(lambda: bytes(folder / "liba.so") in written(), "the sweep")
    swap(recorder, target, lambda: wait_until(lambda: b"[unknown]" in written(), "the check"))
    recorder.send_signal(signal.SIGINT)
    percore.finish(recorder, None)
    piped = percore("script", "-i", "-", input=written(), text=False)
    assert b"some code is [unknown]" in piped.stderr


def test_swap_under_top(percore, run, reloader):
    target = Paused(run, *reloader(SWAP))
    top = percore.start("top", "--json", "-E", "9999", "-d", "0.05", *FAULTS, "-p", target.pid)

    def await_row(name):
        while name not in runs(rows(view := json.loads(top.stdout.readline()))):
            pass
        return view

    top.stdout.readline()
    swap(top, target, lambda: await_row("in_program"))
    await_row("late_a")
    assert runs(rows(json.loads(top.stdout.readline()))) == SWAPPED
    top.send_signal(signal.SIGINT)
    assert WARNING in percore.finish(top, -signal.SIGINT).stderr


def test_swap_under_push(percore, reloader, folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ProfileStore() as store:
        recorder = Paused(percore, "record", *FAULTS, "--push", store.url, "--", *reloader(SWAP))
        swap(recorder.process, recorder, lambda: await_check(folder))
        assert WARNING in recorder.finish().stderr
    assert runs((each.stack[0], each.values[0])
                for _, profile, _ in store.stored for each in profile.samples) == SWAPPED


@pytest.mark.skipif(len(CPUS) < 2, reason="the samples need a ring that is not full")
@pytest.mark.parametrize("old_kernel", [False, True])
def test_swap_while_inline_sideband_is_lost(percore, workload, reloader, folder, old_kernel):
    """An old kernel would tell of the loss only with the next record on the first CPU, which is
    the exit."""
    env = {"LD_PRELOAD": str(workload("old_kernel", "-shared", "-fPIC"))} if old_kernel else {}
    orders = "burn first A say wait say wait flood B last early linked own first A last " \
        "say wait late say wait first"
    recorder = Paused(percore, "record", "-e", "cpu-clock:u", "--", *reloader(orders), env=env)
    swap(recorder.process, recorder, lambda: await_check(folder))
    assert WARNING in recorder.finish().stderr
    assert len(percore("evlist").stdout.splitlines()) == 1
    assert set(runs(reported(percore))) == {"early_linked", "in_program", "late_a"}
    assert "missed, so code that could have changed" in percore("report", "--stdio").stdout


@pytest.mark.parametrize("lost", [False, True])
def test_report_warns_of_records_that_perf_lost(percore, folder, lost):
    event = Event()
    losses = [record(RECORD_LOST, words(1, 7) + event.trailer(10, 10, 1))] * lost
    records = [event.mmap("/a"), *losses, event.sample(2)]
    (folder / "perf.data").write_bytes(as_file([event], records))
    assert ("some names are wrong" in percore("report", "--stdio").stdout) == lost
    assert ("some names are wrong" in percore("export", "--format", "folded").stderr) == lost
    assert ("some names are wrong" in percore("script").stderr) == lost
    piped = percore("script", "-i", "-", input=as_pipe([event], records), text=False)
    assert (b"some names are wrong" in piped.stderr) == lost


def test_program_that_came_back_by_exec_names_nothing_between(percore, reloader, folder):
    """Both programs lie at one address, and the process has the same name after as before."""
    program, = reloader("", "-no-pie")
    other = shutil.copy(program, folder / "other")
    orders = f"first own say wait flood exec={other} own exec={program} say wait"
    recorder = Paused(percore, "record", *FAULTS, "--", *reloader(orders, "-no-pie"))
    wait_until(lambda: runs(reported(percore)), "a first drain")
    while_stopped(recorder.process, recorder)
    wait_until(lambda: b"".join(sides(folder)).count(b"[vdso]") > 1, "the check")
    recorder.finish()
    assert runs(reported(percore)) == {"in_program": 1}


@pytest.mark.slow_except("root-shared-thrice", "plain-shared", "plain-forked")
@pytest.mark.sanitize_only("plain-shared")
@pytest.mark.parametrize("orders, expected", [
    ("A early [ B early ] late", {"early_a": 1, "early_b": 1, "late_b": 1}),
    ("A early [ B A B ] late", {"early_a": 1, "late_b": 1}),
    ("A early ( B early ) late", {"early_a": 1, "early_b": 1, "late_a": 1}),
], ids=["shared", "shared-thrice", "forked"])
def test_what_a_child_loads_is_its_parents_only_in_shared_memory(anyone, perfs, reloader, orders,
                                                                 expected):
    recorder = Paused(anyone, "record", *FAULTS, "--", *reloader(orders + " say wait"))
    wait_until(lambda: runs(reported(anyone)) == expected, "the parent to be read", 20)
    assert "warning" not in recorder.finish().stderr
    assert runs(reported(anyone)) == expected
    for perf in perfs:
        names = perf("script", "-f", "-F", "ip,sym").stdout.split()
        assert runs(collections.Counter(names).items()) == expected
