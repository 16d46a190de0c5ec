"""Exact counts through record's default path, where sideband shares the ring of the samples and
writes are deferred. -c and -m turn that path off, so these tests sample by frequency, and pace a
breakpoint so that every hit is a sample."""
import collections
import os
import re
import shutil
import signal
import sys

import pytest

from support.recordings import CPUS, FORMS, Served, info, records, symbols
from support.runner import wait_until

DEEP = 100  # frames: 600 such samples fill a ring
COMM, EXIT, FORK, SAMPLE = 3, 4, 7, 9


@pytest.fixture
def paced(workload):
    return workload("paced", "-no-pie")


@pytest.fixture
def start(run, paced):
    def start_recorder(percore, *options, program=paced):
        address = re.search(r"(\w+) T hit\n", run("nm", paced).stdout)[1]
        sampling = ("-e", f"mem:0x{address}:x:u", "-F", "8000", "-g")
        if percore("record", "--dry-run", *sampling, "true", status=None).returncode == 1:
            pytest.skip("this machine has no breakpoints")
        return Served(percore, "record", *sampling, *options, program)
    return start_recorder


def hit(served, count, cpu=CPUS[0], depth=0):
    served.touch(count, f"{cpu} {depth}")


def hits_by_name(reader):
    text = reader("script", "-f", "-G", "-F", "comm,ip,sym").stdout
    return collections.Counter(re.findall(r"^ *(\S+) +\w+ hit$", text, re.MULTILINE))


def kinds_in(folder, pattern):
    return collections.Counter(kind for path in (folder / "perf.data").glob(pattern)
                               for kind, _ in records(path.read_bytes()))


def assert_inline(percore):
    assert len(percore("evlist", "-f").stdout.splitlines()) == 1


@pytest.mark.sanitize_only("directory")
@pytest.mark.threads_only("single-compressed")
@pytest.mark.parametrize("form", ["directory", "single-compressed"])
def test_every_sample_and_record_is_stored_once(percore, perfs, start, folder, form):
    """The deep stacks take one ring round twice. The others alternate with sideband, in more runs
    than one write takes."""
    served = start(percore, *FORMS[form])
    hit(served, 1300, depth=DEEP)
    hit(served, 700, CPUS[-1])
    hit(served, 1, CPUS[-1], DEEP)
    served.finish()
    assert_inline(percore)
    for reader in (percore, *perfs):
        assert hits_by_name(reader) == {"run0": 1300, "run1": 700, "run2": 1}
    facts = info(percore)
    assert facts["complete"] and (facts["samples"], facts["lost"]) == (2001, 0)
    if form == "directory":
        side = kinds_in(folder, "data*.side")
        assert (side[COMM], side[FORK], side[EXIT], side[SAMPLE]) == (1 + 702, 3, 4, 0)
        assert kinds_in(folder, "data.cpu*[0-9]") == {SAMPLE: 2001}


def test_a_flood_of_sideband_is_stored_whole(percore, perfs):
    """A lane sets aside 56 KiB at a time, and these renames make over 200 KiB."""
    percore("record", "-e", "cpu-clock", "-F", "99", sys.executable, "-c",
            "import os\nfd = os.open('/proc/self/comm', os.O_WRONLY)\n"
            "for n in range(5000): os.write(fd, b'name%d' % n)")
    assert_inline(percore)
    for perf in perfs:
        text = perf("script", "--show-task-events", "-F", "pid").stdout
        assert re.findall(r"COMM: name(\d+):", text) == [str(n) for n in range(5000)]


def test_deferred_samples_are_written_while_the_command_is_idle(percore, perfs, start):
    served = start(percore)
    hit(served, 30)
    wait_until(lambda: symbols(percore).count("hit") == 30, "the samples to be written")
    served.process.kill()
    served.finish(-signal.SIGKILL)
    assert_inline(percore)
    for reader in (percore, *perfs):
        assert hits_by_name(reader) == {"run0": 30}


def test_a_program_that_is_deleted_keeps_its_names(percore, start, paced, folder):
    program = shutil.copy(paced, folder)
    served = start(percore, program=program)
    os.unlink(program)
    hit(served, 30)
    wait_until(lambda: symbols(percore).count("hit") == 30, "the program to be in the cache")
    served.finish()
    assert_inline(percore)
    assert hits_by_name(percore) == {"run0": 30}


def test_a_full_ring_accounts_for_every_record(percore, start, folder):
    """The kernel counts lost samples and lost sideband together here."""
    served = start(percore)
    served.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, served.process.pid, os.WSTOPPED)
    hit(served, 900, depth=DEEP)
    served.process.send_signal(signal.SIGCONT)
    wait_until(lambda: info(percore)["lost"], "the loss to be on record")
    hit(served, 10)
    served.finish()
    assert_inline(percore)
    facts, side = info(percore), kinds_in(folder, "data*.side")
    assert 200 < facts["lost"] < 500
    # Of the sideband, only the first child's exit came while the ring was full.
    assert facts["samples"] + facts["lost"] + side[EXIT] == 910 + 3
