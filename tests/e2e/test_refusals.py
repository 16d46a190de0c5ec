"""Requests that cannot be met, and headers that are damaged: each gets one line that says why."""
import os
import shlex
import struct
from pathlib import Path

import pytest

from support import perfdata as pd
from support.made_up import MadeUp
from support.recordings import FAULTS, touches

CLOCK = pd.Event()


def assert_refused(done, reason):
    assert done.returncode in (1, 129) and done.stderr.count("percore: error:") == 1, done.stderr
    assert reason in done.stderr


@pytest.mark.parametrize("words, reason", [
    ("record -e duration_time", "cannot be sampled"),
    ("record -e cpu-clock/call-graph=psychic/", "no way to record stacks"),
    ("record --call-graph fp,65000", "perf_event_max_stack"),
    ("record -e faults -c 2 --aggregate", "fixed period"),
    ("record --control fifo:plain", "not a FIFO"),
    ("record --control fifo:missing", "mkfifo"),
    ("record --all-user --all-kernel", "exclude each other"),
    ("record -C ''", "CPUs"),
    ("record --label a=b", "need --push"),
    ("record -o /dev/fd/99", "Bad file descriptor"),
    ("stat --pre false", "--pre"),
    ("top --sort time", "cannot sort by time"),
])
def test_a_capture_is_refused_before_the_command_runs(percore, folder, words, reason):
    (folder / "plain").touch()
    assert_refused(percore(*shlex.split(words), "--", "touch", "ran", status=None), reason)
    assert not (folder / "ran").exists() and not list(folder.glob("perf.data*"))


@pytest.mark.parametrize("words, reason", [
    ("annotate --stdio", "no samples were taken in a function with a name"),
    ("annotate one two", "one function"),
    ("annotate --no-asm --no-source", "nothing to show"),
    ("archive one two", "one recording"),
    ("archive -i -", "standard input"),
    ("diff --sort time perf.data perf.data", "cannot pair"),
    ("evlist -i perf.data -i perf.data", "one recording"),
    ("export --format perf -e absent -o out", "no event 'absent'"),
    ("export --format folded -o missing/out", "cannot write missing/out"),
    ("report --sort overhead", "no key to group by"),
    ("report --tui", "needs a terminal"),
    ("report stray", "unexpected word"),
    ("script --reltime --deltatime", "exclude each other"),
    ("script -i perf.data -i perf.data", "one recording"),
])
def test_a_reader_is_refused(percore, folder, words, reason):
    MadeUp().sample(0x1000).save(folder)
    with (folder / "perf.data").open("rb") as recording:
        assert_refused(percore(*words.split(), stdin=recording, status=None), reason)


def test_binary_data_is_kept_from_a_terminal(percore, folder):
    MadeUp().sample(0x1000).save(folder)
    master, terminal = os.openpty()
    assert_refused(percore("export", "--format", "pprof", "-o", "-", stdout=terminal, status=None),
                   "terminal")
    assert_refused(percore("report", "-i", "-", stdin=terminal, status=None), "terminal")
    os.close(master)
    os.close(terminal)


def test_a_rate_above_the_kernels_is_lowered_with_a_warning(percore):
    most = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    assert f"not {2 * most}" in percore("record", "-q", "-F", 2 * most, "true").stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("at, reason", [(8, "a header cannot have"), (16, "cannot be described")])
def test_an_impossible_size_in_the_header(percore, folder, at, reason):
    data = bytearray(pd.as_file([CLOCK], [CLOCK.sample(1)]))
    data[at:at + 8] = pd.words(24)
    (folder / "perf.data").write_bytes(data)
    assert_refused(percore("report", status=None), reason)


def string(text):
    return struct.pack("<I", len(pd.padded(text))) + pd.padded(text)


@pytest.mark.sanitize
@pytest.mark.parametrize("feature, body, reason", [
    (13, struct.pack("<I", 2**31), "more groups of CPUs than CPUs"),
    (13, struct.pack("<I", 1) + string("3-x"), "list of CPUs is malformed"),
    (17, struct.pack("<I", 1) + string("group") + struct.pack("<II", 0, 9), "not there"),
], ids=["count", "list", "group"])
def test_a_damaged_part_of_the_header_costs_no_sample(percore, folder, feature, body, reason):
    parts = [pd.record(80, pd.words(7) + struct.pack("<II", 4, 4)),
             pd.record(80, pd.words(feature) + body)]
    (folder / "perf.data").write_bytes(pd.as_pipe([CLOCK], [*parts, CLOCK.sample(1)]))
    done = percore("script", "-F", "time")
    assert reason in done.stderr and len(done.stdout.splitlines()) == 1


def test_the_header_of_a_directory_points_to_its_folder(percore, workload):
    percore("record", *FAULTS, workload("faults"), 5)
    assert "name the folder" in percore("script", "-i", "perf.data/data").stderr


def test_a_plain_user_is_told_of_what_is_closed(root, plain, workload, folder):
    root("record", *FAULTS, workload("faults"), 5)
    assert_refused(plain("report", status=None), "as the user who recorded it")
    assert touches(root) == 5
