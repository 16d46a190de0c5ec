"""top, as text and as JSON."""
import json
import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.guest import Machine
from support.runner import wait_until

FAULTS = ("-e", "page-faults:u", "-c", "1", "-m", "1M")


def refreshes(text):
    return [json.loads(line) for line in text.splitlines()]


def own_samples(views):
    """By symbol, over all refreshes: they must have been made with -z."""
    totals = Counter()
    for view in views:
        for row in view["events"][0]["rows"]:
            totals[row["sym"]] += row["samples"]
    return totals


@pytest.mark.sanitize_only("root")
@pytest.mark.threads_only("plain")
def test_refreshes_add_up_to_the_exact_count(anyone, workload):
    faults = workload("faults")
    views = refreshes(anyone("top", "--json", "-z", "-d", "0.05", "-g", "-E", "9999", *FAULTS,
                             "sh", "-c", f"{faults} 3000; sleep 0.3; {faults} 2000").stdout)
    assert len(views) > 1 and views[-1]["total_lost"] == 0
    assert own_samples(views)["touch_pages"] == 5000
    assert sum(view["samples"] for view in views) == views[-1]["total_samples"]


@pytest.mark.parametrize("change", ["rename", "exec", "dlopen"])
def test_change_just_before_a_drain_counts_from_its_own_time(percore, workload, folder, change):
    """Changes come every few milliseconds, so each refresh finds some that the tracker has yet to
    read, behind samples that it already has an answer for."""
    shifter = workload("shifter")
    for name in "before", "after":
        shutil.copy(workload("named", "-shared", "-fPIC") if change == "dlopen" else shifter,
                    folder / name)
    key, before, after = {
        "rename": ("comm", ("name=before", 200), ("name=after", 1000)),
        "exec": ("dso", ("exec=./before", 200), ("exec=./after", 1000)),
        "dlopen": ("dso", ("call=./before",), ("call=./after",)),
    }[change]
    counts = Counter()
    for view in refreshes(percore("top", "--json", "-z", "-d", "0.07", "-E", "9999", "-s",
                                  f"{key},sym", *FAULTS, "-m", "4M", shifter,
                                  *(*before, "sleep=5", *after, "sleep=5") * 20).stdout):
        for row in view["events"][0]["rows"]:
            if row["sym"] in ("touch_pages", "first"):
                counts[row[key]] += row["samples"]
    assert counts == {"before": 20 * (1000 if change == "dlopen" else 200), "after": 20 * 1000}


@pytest.mark.sanitize
def test_a_leader_samples_for_its_group(percore, workload):
    """Each sample weighs as much as its counter grew, as in a report."""
    view = refreshes(percore("top", "--json", "-i", "--window", "2", "-d", "3600", "-E", "9999",
                             "-m", "1M", "-e", "{page-faults,minor-faults}:Su", "-c", "10",
                             workload("faults"), 3000, min(os.sched_getaffinity(0))).stdout)[-1]
    assert [event["name"] for event in view["events"]] == ["page-faults", "minor-faults"]
    for event in view["events"]:
        row, = (row for row in event["rows"] if row["sym"] == "touch_pages")
        assert row["samples"] == 300 and row["period"] == pytest.approx(3000, abs=1)


def test_a_view_covers_its_window(percore, workload):
    views = refreshes(percore("top", "--json", "--window", "3", "-d", "0.05",
                              workload("spin"), 400).stdout)
    for last, view in enumerate(views):
        covered = views[max(last - 2, 0):last + 1]
        assert view["events"][0]["samples"] == sum(each["samples"] for each in covered)
        assert view["window_ns"] == sum(each["interval_ns"] for each in covered)


@pytest.mark.sanitize
def test_text_needs_no_terminal(percore, workload):
    text = percore("top", "-d", "60", "-n", "-E", "2", "-K", workload("spin"), 400).stdout
    head, *lines = text.split("# percore top: ")[-1].splitlines()
    assert all(word in head for word in ("samples/s", "lost 0", "folded 0.0%", "age"))
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    assert [row[-1] for row in rows] == ["heavy", "light"]
    assert float(rows[0][0].rstrip("%")) == pytest.approx(75, abs=6)


def test_whole_machine_names_what_ran_before(root, run, workload):
    spinner = run.start(workload("spin"), 60000)
    views = refreshes(root("top", "--json", "-d", "0.3", "--iterations", "3", "-s", "tgid,sym",
                           "--keep", f"pid={spinner.pid}").stdout)
    assert len(views) == 3
    hottest = views[-1]["events"][0]["rows"][0]
    assert (hottest["tgid"], hottest["sym"]) == (spinner.pid, "heavy")
    assert sum(cpu["online"] for cpu in views[-1]["cpus"]) == os.cpu_count()


def test_deleted_program_is_named(percore, run, workload, folder):
    run("cp", workload("spin"), "gone")
    spinner = run.start("./gone", 60000)
    wait_until(lambda: "gone" in Path(f"/proc/{spinner.pid}/maps").read_text(), "the exec")
    (folder / "gone").unlink()
    view, = refreshes(percore("top", "--json", "-d", "0.5", "--iterations", "1",
                              "-p", spinner.pid).stdout)
    assert {"heavy", "light"} & set(own_samples([view]))


def test_program_that_is_gone_before_the_refresh_is_named(percore, run, workload):
    """The command removes it once top has it open, or after two seconds."""
    run("cp", workload("faults"), "gone")
    view, = refreshes(percore(
        "top", "--json", "-d", "60", "--iterations", "1", *FAULTS, "sh", "-c",
        "./gone 500; for i in $(seq 20); do ls -l /proc/$PPID/fd | grep -q /gone && break; "
        "sleep 0.1; done; rm gone").stdout)
    assert own_samples([view])["touch_pages"] == 500


@pytest.mark.sanitize
def test_missing_names_and_broken_stacks_are_explained(percore, workload):
    program = workload("stacks", "-O2", "-fomit-frame-pointer", "-s")
    words = ("top", "-d", "60", "-g", "-K", program)
    notes = "\n".join(refreshes(percore(words[0], "--json", *words[1:]).stdout)[-1]["notes"])
    for said in notes, percore(*words).stdout:
        assert "--call-graph dwarf" in said and "it is stripped" in said and "Time:" not in said


def await_row(top, symbol):
    wait_until(lambda: symbol in own_samples(refreshes(top.stdout.readline())), symbol)


def await_between_refreshes(top, condition, what):
    wait_until(lambda: top.stdout.readline() and condition(), what)


def test_jitdump_mapped_after_the_code_is_found(percore, run, workload):
    runtime = run.start(workload("jitted"), "dump", "again")
    runtime.stdout.readline()
    await_row(percore.start("top", "--json", "-d", "0.1", *FAULTS, "-p", runtime.pid),
              "JS:other a.js:9")


@pytest.mark.sanitize
def test_idle_program_is_let_go_and_named_again(percore, run, workload, folder):
    def is_open():
        return "/gone" in run("ls", "-l", f"/proc/{top.pid}/fd", status=None).stdout

    run("cp", workload("spin"), "gone")
    spinner = run.start("./gone", 600000)
    wait_until(lambda: "gone" in Path(f"/proc/{spinner.pid}/maps").read_text(), "the exec")
    (folder / "gone").unlink()
    top = percore.start("top", "--json", "-z", "-d", "0.1", "-p", spinner.pid)
    await_row(top, "heavy")
    assert is_open()
    spinner.send_signal(signal.SIGSTOP)
    await_between_refreshes(top, lambda: not is_open(), "the program to be let go")
    spinner.send_signal(signal.SIGCONT)
    await_row(top, "heavy")


def test_jit_code_of_an_ended_process_is_let_go(percore, run, workload, folder):
    def own_kib():
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{top.pid}/status").read_text())[1])

    top = percore.start("top", "--json", "-z", "-d", "0.1", *FAULTS, "sh", "-c",
                        f"(read _; exec {workload('jitted')} map again) <go >pid; sleep 600",
                        prefix=("sh", "-c", 'mkfifo go; exec "$@"', "sh"),
                        env={"MALLOC_MMAP_THRESHOLD_": "65536"})
    top.stdout.readline()
    (folder / "go").write_text("\n")
    await_row(top, "JS:hot a.js:1")
    pid = int(wait_until((folder / "pid").read_text, "the pid"))
    before = own_kib()
    with open(f"/tmp/perf-{pid}.map", "a") as grown:
        grown.writelines(f"{n << 8:x} 8 {n:04000}\n" for n in range(1, 10000))
    try:
        await_between_refreshes(top, lambda: own_kib() > before + 30000, "the map to be read")
    finally:
        os.unlink(grown.name)
    os.kill(pid, signal.SIGKILL)
    await_between_refreshes(top, lambda: own_kib() < before + 20000, "the map to be let go")


def test_plain_user_is_told_what_to_pass(plain):
    said = plain("top", "--stdio", "--iterations", "1", status=1).stderr
    assert "-p" in said and "perf_event_paranoid" in said


def test_dwarf_stacks(percore, workload):
    view = refreshes(percore("top", "--json", "-d", "60", "--call-graph", "dwarf", "-K",
                             workload("stacks", "-O2", "-fomit-frame-pointer")).stdout)[-1]
    shares = {row["sym"]: row["children_percent"] for row in view["events"][0]["rows"]}
    assert min(shares[name] for name in ("leaf", "middle", "outer", "main")) > 90


@pytest.mark.sanitize
def test_stacks_past_the_cap_are_folded_and_self_counts_stay_exact(percore, workload):
    least = 2 * os.cpu_count() + 3
    view = refreshes(percore("top", "--json", "-z", "-d", "60", "-g", "-F", "20000", "-E", "9999",
                             "-e", "cpu-clock:u", "--max-memory", f"{least}M",
                             workload("maze"), 1, 30).stdout)[-1]
    counts = own_samples([view])
    assert view["folded"] > 0 and counts["[other]"] == 0
    assert sum(counts.values()) == view["samples"]
    assert counts.most_common(1)[0][0] == "dead_end"


def test_too_small_a_cap_is_refused_before_the_command(percore, folder):
    assert "at least" in percore("top", "--max-memory", "1M", "touch", "ran", status=129).stderr
    assert not (folder / "ran").exists()


def full_pipe():
    reading, writing = os.pipe2(os.O_NONBLOCK)
    while True:
        try:
            os.write(writing, b"\n" * 4096)
        except BlockingIOError:
            return reading, writing


def test_stopped_reader_holds_up_no_lane(percore, workload, folder):
    """The pipe is full from the start, and the ring holds a small part of the samples."""
    reading, writing = full_pipe()
    faults = workload("faults")
    top = percore.start("top", "--json", "-z", "-d", "0.01", *FAULTS, "sh", "-c",
                        f"for i in $(seq 20); do {faults} 4000; sleep 0.02; done; touch done",
                        stdout=writing)
    os.close(writing)
    wait_until((folder / "done").exists, "the workload")
    os.set_blocking(reading, True)
    with open(reading) as pipe:
        views = refreshes(pipe.read().lstrip())
    percore.finish(top)
    assert own_samples(views)["touch_pages"] + views[-1]["total_lost"] >= 80000
    assert own_samples(views)["touch_pages"] > 60000


@pytest.mark.threads_only("running")
@pytest.mark.parametrize("then", ["sleep 600", "true"], ids=["running", "ended"])
def test_stopped_reader_does_not_outlast_a_signal(percore, folder, then):
    reading, writing = full_pipe()
    top = percore.start("top", "--json", "-d", "0.01", "sh", "-c", f"touch ran; exec {then}",
                        stdout=writing)
    wait_until((folder / "ran").exists, "the command")
    top.terminate()
    percore.finish(top, status=-signal.SIGTERM, timeout=30)
    os.close(reading)
    os.close(writing)


def test_exit_statuses(percore, workload):
    percore("top", "--stdio", "sh", "-c", "exit 7", status=7)
    top = percore.start("top", "--json", "-d", "0.05", workload("spin"), 60000)
    top.stdout.readline()
    os.killpg(top.pid, signal.SIGINT)
    percore.finish(top, status=-signal.SIGINT)


@pytest.mark.guest("top.sh")
def test_follows_hotplug(guest):
    views = refreshes((guest / "top.json").read_text())
    states = [view["cpus"][1]["online"] for view in views]
    assert False in states and states[-1]
    faults = sum(row["samples"] for view in views for row in view["events"][0]["rows"]
                 if row["sym"] == "touch_pages" and row["cpu"] == 1)
    assert faults == 300 + 500


@pytest.mark.slow
@pytest.mark.guest("top_groups.sh", machine=Machine(options=("-s", "8,sockets=2,cores=4")))
def test_lanes_that_are_added_up_in_groups_keep_their_counts(guest):
    faults = Counter()
    for view in refreshes((guest / "top.json").read_text()):
        for row in view["events"][0]["rows"]:
            if row["sym"] == "touch_pages":
                faults[row["cpu"]] += row["samples"]
    assert faults == {cpu: 100 + cpu for cpu in (0, 1, 3, 4, 6, 7)}
