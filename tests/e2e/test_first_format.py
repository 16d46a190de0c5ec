"""Recordings with the magic PERFFILE, laid out as perf did from 2009 to 2012."""
import struct
import subprocess

import pytest

from support.made_up import build_id, code_segment, counts, functions
from support.perfdata import IP, PERIOD, TID, TIME, USER, padded, record, words

PID, BASE, SAMPLES = 7, 0x400000, 200
BUILD_ID_FEATURE = 1 << 2


def records(program, mapping_mode):
    """No record but a sample has a time, and the mapping has the first of the kernel's forms."""
    offset, address, size = code_segment(program)
    ip = BASE + functions(program)["main"]
    return (record(3, struct.pack("<II", PID, PID) + padded("old"))
            + record(1, struct.pack("<IIQQQ", PID, PID, BASE + address, size, offset)
                     + padded(str(program)), mapping_mode)
            + b"".join(record(9, struct.pack("<QIIQQ", ip, PID, PID, 10**9 + at, 1000), USER)
                       for at in range(SAMPLES)))


def attr(size):
    """perf left the attr's own size at 0."""
    return struct.pack("<IIQQQ", 1, 0, 0, 1000, IP | TID | TIME | PERIOD).ljust(size, b"\0")


def old_build_id(program, pid):
    return record(0, pid + build_id(program).ljust(24, b"\0") + padded(str(program)), USER)


def as_file(program, header_size=104, attr_size=72, pid=b"\xff" * 4, mapping_mode=USER):
    entry, data = attr(attr_size) + words(0, 0), records(program, mapping_mode)
    start = header_size + len(entry)
    header = b"PERFFILE" + words(header_size, len(entry), header_size, len(entry), start, len(data),
                                 0, 0, BUILD_ID_FEATURE, 0, 0, 0)
    ids = old_build_id(program, pid)
    return header[:header_size] + entry + data + words(start + len(data) + 16, len(ids)) + ids


def as_pipe(program):
    return (b"PERFFILE" + words(16) + record(64, attr(72) + words(5))
            + record(65, words(0) + padded("cpu-clock")) + records(program, USER))


FORMS = {"2009": lambda program: as_file(program, 72, 64, mapping_mode=0),
         "2010": lambda program: as_file(program, attr_size=64, pid=b"", mapping_mode=0),
         "2011": as_file, "pipe": as_pipe}


@pytest.fixture(params=FORMS)
def old(request, workload, folder):
    (folder / "perf.data").write_bytes(FORMS[request.param](workload("named")))
    return request.param


@pytest.mark.sanitize
def test_samples_are_read_and_named(percore, old, workload, folder):
    found, said = counts(percore, sort="comm,sym")
    assert found == {"old|main": SAMPLES} and "warning" not in said
    info = percore.json("info", "--json")
    assert (info["samples"], info["complete"]) == (SAMPLES, True)
    with subprocess.Popen(["cat", folder / "perf.data"], stdout=subprocess.PIPE) as cat:
        assert percore("script", "-F", "comm,ip,sym", stdin=cat.stdout).stdout.count(" main\n") \
            == SAMPLES
    if old in ("2010", "2011"):
        program = workload("named")
        assert percore("buildid-list").stdout.split() == [build_id(program).hex(), str(program)]


@pytest.mark.parametrize("command, shown", [
    ("annotate --stdio", "main"), ("diff perf.data perf.data", "main"), ("evlist", "cpu-clock"),
    ("export --format folded -o -", f"main {SAMPLES}"), ("flame -o -", "<"),
    ("report --header-only", "cpu-clock"), ("script -D", "SAMPLE"), ("archive", "")])
def test_every_reader(percore, old, command, shown):
    assert shown in percore(*command.split()).stdout


def test_repair(percore, old, folder):
    path = folder / "perf.data"
    path.write_bytes(path.read_bytes()[:-1000])
    whole = counts(percore)[0]
    percore("repair")
    assert counts(percore)[0] == whole and whole["main"] > SAMPLES / 2
    assert "warning" not in counts(percore)[1]


@pytest.mark.parametrize("size", [16, 104])
def test_other_byte_order_is_named(percore, folder, size):
    (folder / "perf.data").write_bytes(b"PERFFILE" + struct.pack(">Q", size) + bytes(200))
    assert "other byte order" in percore("report", status=1).stderr
