"""Kernels on which one event's sideband leaks into another's: percore does no such harm, keeps its
build ids all the same, and reads what others have damaged."""
import collections
import shutil
import struct
import subprocess

import pytest

from support.hung_mount import WAYS_TO_HANG, HungMount
from support.made_up import BASE, HAS_BUILD_ID, build_id, code_segment, counts, functions, names
from support.page_faults import FAULTS, TOP_FAULTS, about, top_counts
from support.perfdata import KERNEL, USER, Event, as_file, as_pipe, padded, record, words
from support.recordings import data_section, records

MMAP2, KSYMBOL, BPF_EVENT, BUILD_ID = 10, 17, 18, 67
ASKS_FOR_IDS = 1 << 34
STALE = bytes(range(200, 232))


def mapping(event, program, identity, time=5):
    offset, address, size = code_segment(program)
    return record(MMAP2, struct.pack("<IIQQQ24sII", 10, 10, BASE + address, size, offset, identity,
                                     5, 2) + padded(str(program)) + event.trailer(10, 10, time),
                  USER | HAS_BUILD_ID)


def sample_in_first(event, program):
    return event.sample(9, BASE + functions(program)["first"])


@pytest.mark.sanitize
@pytest.mark.parametrize("major, generation", [
    (0, 0), (8, 0), (8, 0x9e3779b9), (20, 77), (254, 77), (259, 0)])
def test_an_inode_with_the_flag_is_read_as_one(percore, workload, folder, major, generation):
    event, program = Event(), workload("named")
    inode = program.stat().st_ino
    identity = struct.pack("<IIQQ", major, 1, inode, generation)
    (folder / "perf.data").write_bytes(
        as_file([event], [mapping(event, program, identity), sample_in_first(event, program)]))
    assert names(percore) == ["first"]
    assert f"{major:02x}:01 {inode} {generation}]" in percore("script", "--show-mmap-events").stdout


def test_the_id_that_perf_made_of_an_inode_is_dropped(percore, perf, workload, folder):
    event, program = Event(), workload("named")
    identity = struct.pack("<IIQQ", 8, 1, program.stat().st_ino, 77)
    listed = record(BUILD_ID, struct.pack("<i20sB3x", -1, identity[4:12], 8) + padded(str(program)),
                    USER | 1 << 15)
    (folder / "perf.data").write_bytes(as_pipe(
        [event], [listed, mapping(event, program, identity), sample_in_first(event, program)]))
    assert names(percore) == ["first"]
    percore("export", "--format", "perf", "-o", "mended.data")
    assert perf("script", "-i", "mended.data", "-F", "ip,sym").stdout.split()[1] == "first"


@pytest.mark.parametrize("id, flags, time", [
    ("0100000002000000", ASKS_FOR_IDS, 5), ("0100000002000000", 0, 0), ("9e3779b97f4a7c15", 0, 5),
    ("00000000" + "5a" * 16, 0, 5), ("01", 0, 5)])
def test_a_true_id_is_never_taken_for_an_inode(percore, workload, folder, id, flags, time):
    event, program = Event(flags=flags), workload("named")
    identity = struct.pack("<I20s", len(id) // 2, bytes.fromhex(id))
    (folder / "perf.data").write_bytes(as_file(
        [event], [mapping(event, program, identity, time), sample_in_first(event, program)]))
    assert f"<{id}>" in percore("script", "--show-mmap-events").stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("more", [[], [Event("dummy", id=2)]], ids=["alone", "second"])
def test_lengthened_records_keep_their_time(percore, perfs, folder, more):
    events, start = [Event(), *more], 0xffffffffc0001000

    def ksymbol(name, time):
        return record(KSYMBOL, struct.pack("<QIHH", start, 64, 1, 0) + padded(name)
                      + events[-1].trailer(10, 10, time) + STALE)
    loaded = record(BPF_EVENT, words(1, 7) + events[-1].trailer(10, 10, 11) + STALE[:16])
    (folder / "perf.data").write_bytes(as_file(events, [
        ksymbol("bpf_prog_old", 10), loaded, ksymbol("bpf_prog_newer", 30),
        *(events[0].sample(time, start + 8, mode=KERNEL) for time in (20, 40))]))
    assert names(percore) == ["bpf_prog_old", "bpf_prog_newer"]
    percore("export", "--format", "perf", "-o", "mended.data")
    assert STALE[:8] not in data_section(folder / "mended.data")
    assert names(percore, "-i", "mended.data") == ["bpf_prog_old", "bpf_prog_newer"]


# What follows runs as on a kernel that is not asked for build ids.

@pytest.fixture
def unasked(workload):
    return {"LD_PRELOAD": str(workload("old_kernel", "-shared", "-fPIC"))}


@pytest.fixture
def two_programs(workload, folder):
    shutil.copy(workload("named"), folder / "one")
    shutil.copy(workload("named", "-DNAME=other"), folder / "two")


@pytest.mark.sanitize_only("root-ring", "plain-single-file", "plain-inline")
@pytest.mark.threads_only("root-ring", "plain-inline")
@pytest.mark.parametrize("form", [FAULTS, (*FAULTS, "--single-file"), ("record", "-q", "-F", 4000)],
                         ids=["ring", "single-file", "inline"])
def test_build_ids_are_kept(anyone, workload, folder, unasked, form):
    shutil.copy(workload("spin"), folder / "program")
    expected = build_id(folder / "program").hex()
    anyone(*form, "./program", 40, env=unasked)
    (folder / "program").unlink()
    maps = [line for line in anyone("script", "--show-mmap-events").stdout.splitlines()
            if "MMAP2" in line and ("/program" in line or "libc" in line)]
    assert len(maps) >= 2 and all("<" in line for line in maps)
    assert f"{expected} {folder}/program" in anyone("buildid-list").stdout
    assert not any(name.startswith("program|0x") and count > 3
                   for name, count in counts(anyone, sort="dso,sym")[0].items())


def test_top_has_names(percore, two_programs, unasked):
    assert about(top_counts(percore(*TOP_FAULTS, "./one", env=unasked).stdout), {"first": 1000})


@pytest.mark.parametrize("replace", ["cp two one", "cp -p two one", "rm one; cp two one"])
def test_a_file_that_was_replaced_unseen_has_no_names(percore, two_programs, unasked, replace):
    percore(*FAULTS, "sh", "-c", f"kill -STOP $PPID; ./one; sleep 0.05; {replace}; sleep 0.05; "
            "./one; kill -CONT $PPID", env=unasked)
    assert about(counts(percore)[0], {"first": 0, "other": 1000})


# Waits until the recording has the id of one of the two programs.
SEEN = 'seen() { until grep -q "\\"$1\\"" perf.data/timeline.jsonl; do sleep 0.02; done; }; '


@pytest.mark.slow_except("cp two one")
@pytest.mark.parametrize("replace", ["cp two one", "mv two one"])
def test_each_version_that_was_seen_has_its_names(percore, folder, two_programs, unasked, replace):
    one, two = (build_id(folder / name).hex() for name in ("one", "two"))
    percore(*FAULTS, "sh", "-c", f"{SEEN} sleep 0.02; ./one; seen {one}; {replace}; sleep 0.02; "
            f"./one; seen {two}", env=unasked)
    assert about(counts(percore)[0], {"first": 1000, "other": 1000})


def test_programs_that_take_turns_are_never_misnamed(percore, folder, two_programs, unasked):
    turns = f"for p in {'one two ' * 15}; do cp $p x; ./x & wait; echo $! $p; done"
    ran = dict(map(str.split, percore(*FAULTS, "-m", "8M", "sh", "-c", turns,
                                      env=unasked).stdout.splitlines()))
    rows = [line.split() for line in percore("script", "-F", "pid,ip,sym").stdout.splitlines()]
    named = {(ran[row[0]], row[2]) for row in rows if row[0] in ran}
    assert len(ran) == 30 and named and not named & {("one", "other"), ("two", "first")}


@pytest.mark.slow_except("stops-answering")
@pytest.mark.parametrize("way", WAYS_TO_HANG)
def test_a_mount_that_hangs_costs_only_its_own_ids(root, run, workload, folder, unasked, way):
    mount = HungMount(run, workload("named", "-DNAME=other"))
    shutil.copy(workload("named"), folder / "one")
    script = f"kill -STOP $PPID; {mount.path}; ./one; echo ran; read line; kill -CONT $PPID"
    recorder = root.start(*FAULTS, "sh", "-c", script, prefix=mount.inside, env=unasked,
                          stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ran\n"
    mount.hang(way)
    assert "did not answer" in root.finish(recorder, input="\n").stderr
    assert build_id(folder / "one").hex() in root("buildid-list").stdout
    assert about(counts(root)[0], {"first": 1000})


def on_leaking_kernels(test):
    """Debian's stable kernel serves for as long as it has the leak."""
    return pytest.mark.parametrize("kernel", [
        pytest.param("stable", marks=pytest.mark.guest("leak.sh")),
        pytest.param("leaking", marks=[pytest.mark.guest("leak.sh", machine="x86-leaking"),
                                       pytest.mark.slow])])(test)


def damage(path):
    """The types of the records that something has leaked into, in a file of perf's that has no
    build ids. A false flag counts if it makes an id of some size."""
    found = collections.Counter()
    sizes = collections.defaultdict(set)
    for kind, data in records(data_section(path)):
        if kind == MMAP2 and struct.unpack_from("<H", data, 4)[0] & HAS_BUILD_ID and data[40]:
            found[kind] += 1
        elif kind == 4:
            sizes["trailer"].add(len(data) - 32)
        elif kind == KSYMBOL and b"brief" in data:
            sizes[kind].add(len(data) - 24 - len(padded(data[24:].split(b"\0")[0])))
    assert sizes[KSYMBOL]
    return set(found) | ({KSYMBOL} if sizes[KSYMBOL] - sizes["trailer"] else set())


def faults_in_first(guest, name):
    return (guest / f"{name}.names").read_text().split().count("first")


@pytest.fixture
def leaking(guest):
    if (guest / "verdict").read_text() != "leaks\n":
        pytest.skip("this kernel has no leak")
    return guest


@on_leaking_kernels
def test_perf_stays_whole(leaking, kernel):
    for name in "beside", "around":
        assert not damage(leaking / f"{name}.data")
        assert 1000 <= faults_in_first(leaking, name) < 1005


@on_leaking_kernels
def test_recordings_have_build_ids(leaking, percore, kernel):
    expected = build_id(leaking.parent / "bin" / "named").hex()
    for name in "all", "inner", "exposed":
        text = percore("script", "-f", "-i", leaking / f"{name}.data", "--show-mmap-events").stdout
        assert [expected in line for line in text.splitlines() if "/run/disk/named" in line
                and "MMAP2" in line] == [True]
    assert all(1000 <= faults_in_first(leaking, name) < 1005 for name in ("inner", "exposed"))


@on_leaking_kernels
def test_what_another_tool_has_damaged_is_read(leaking, kernel):
    assert damage(leaking / "damaged.data") == {MMAP2, KSYMBOL}
    assert not damage(leaking / "mended.data")
    assert all(1000 <= faults_in_first(leaking, name) < 1005 for name in ("damaged", "mended"))
