"""Different files that have one build id: each gets its own names, or none."""
import collections
import os
import re
import shutil
import struct
import zlib

import pytest

from support.debug_files import served_by, split
from support.made_up import BASE, MadeUp, build_id, code_segment, counts, functions, names, tool
from support.page_faults import FAULTS, TOP_FAULTS, about, top_counts
from support.profile_store import ProfileStore
from support.recordings import pieces
from support.runner import NO_BPF

FIXED_ID = "-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567"
NO_FRAMES = "-fomit-frame-pointer"
MOVED, FIXED = ["patched", "patched-with-headers"], ["renamed", "rebuilt"]

# Runs ./one, puts two in its place while it waits, and runs that. The first ends last, and is
# replaced only when percore holds it open or has kept it.
REPLACE = """
mkfifo line; ./one wait <> line > /dev/null & first=$!
until { ls -l /proc/$PPID/fd | grep /one || ls ~/.cache/percore/elf-$0*; } > /dev/null 2>&1
do sleep 0.02; done
mv two one; ./one; echo > line; wait"""


def patch(path):
    if not shutil.which("patchelf"):
        pytest.skip("patchelf is not installed")
    before = code_segment(path)
    tool("patchelf", "--set-rpath", "/opt/elsewhere" * 40, path)
    assert code_segment(path)[0] != before[0]


@pytest.fixture(params=MOVED + FIXED)
def second(request, workload, folder):
    """Makes ./one, which faults in first(), and ./two. Gives the function that two faults in."""
    moved = ("-no-pie", NO_FRAMES)
    flags = {"patched": [moved] * 2,
             "patched-with-headers": [(*moved, "-Wl,-z,noseparate-code")] * 2,
             "renamed": [(FIXED_ID,), (FIXED_ID, "-DNAME=other")],
             "rebuilt": [(FIXED_ID, NO_FRAMES), (FIXED_ID, "-DNAME=other", "-O0")]}[request.param]
    for name, each in zip(("one", "two"), flags):
        shutil.copy(workload("named", *each), folder / name)
    if request.param in MOVED:
        patch(folder / "two")
    assert build_id(folder / "one") == build_id(folder / "two")
    return "first" if request.param in MOVED else "other"


@pytest.fixture
def ids_from_the_kernel(run, workload):
    if run(workload("leaker"), "try").stdout != "sound\n":
        pytest.skip("this kernel is not asked for build ids, so a file that is never seen has none")


def only(kinds):
    return pytest.mark.parametrize("second", kinds, indirect=True)


def has_both(found, second):
    expected = collections.Counter(["first", second] * 1000)
    return all(0 <= found.get(name, 0) - count <= 6 for name, count in expected.items())


def has_none(percore, *options, **more):
    found, said = counts(percore, *options, **more)
    assert not {"first", "other", "exported", "main"} & set(found)
    return said


def replace_during(percore, folder, *command):
    return percore(*command, "sh", "-c", REPLACE, build_id(folder / "one").hex()[:16])


def remove(folder, *names):
    for name in names:
        (folder / name).unlink(missing_ok=True)


@pytest.mark.sanitize_only("patched", "rebuilt")
def test_recordings_that_share_the_cache(percore, folder, second):
    for name in "one", "two", "one":
        shutil.copy(folder / name, folder / "program")
        percore(*FAULTS, "-o", f"{name}.data", "./program")
    remove(folder, "one", "two", "program")
    assert about(counts(percore, "-i", "one.data")[0], {"first": 1000, "other": 0})
    assert about(counts(percore, "-i", "two.data")[0], {second: 1000})
    assert counts(percore, "-i", "two.data", sort="srcfile")[0]["named.c"] >= 1000


@pytest.mark.slow_except("root-*-form0", "plain-patched-form1", "plain-renamed-form2")
@pytest.mark.parametrize("form", [(), ("--single-file",), ("-N",)])
def test_two_paths_and_their_archive(anyone, folder, second, form):
    anyone(*FAULTS, *form, "sh", "-c", "./one; ./two")
    assert has_both(counts(anyone)[0], second)
    anyone("archive")
    anyone("cache", "--clear")
    remove(folder, "one", "two")
    assert has_both(counts(anyone)[0], second)


@pytest.mark.sanitize_only("root-patched", "plain-rebuilt")
def test_replaced_during_the_run(anyone, folder, second):
    replace_during(anyone, folder, *FAULTS)
    remove(folder, "one")
    assert has_both(counts(anyone)[0], second)


@only(FIXED)
@pytest.mark.usefixtures("ids_from_the_kernel")
def test_replaced_before_it_was_seen(percore, folder, second):
    """The recorder is stopped meanwhile, so it never sees the first file."""
    percore(*FAULTS, "sh", "-c",
            "kill -STOP $PPID; ./one; sleep 0.05; cp two one; ./one; kill -CONT $PPID")
    found, said = counts(percore)
    assert about(found, {"first": 0, "other": 1000}) and "replaced during the run" in said


# Stops the recorder. "look N" lets it go on until it has told of N versions of ./one.
LOOK = """look() { kill -CONT $PPID; until [ $(grep -c "$PWD/one" perf.data/timeline.jsonl) -ge $1 ]
do sleep 0.02; done; }; kill -STOP $PPID; """


@pytest.mark.slow_except("root-touch one", "plain-mv one moved")
@pytest.mark.parametrize("change", ["touch one", "chmod 700 one", "mv one moved"])
def test_a_running_program_that_was_touched_before_it_was_seen(anyone, workload, change):
    anyone.using()("cp", workload("named"), "one")
    anyone(*FAULTS, "sh", "-c", LOOK + "mkfifo in out; ./one wait <> in > out & read line < out; "
           f"sleep 0.05; {change}; look 1; echo > in; wait")
    assert about(counts(anyone)[0], {"first": 1000})


@pytest.mark.usefixtures("ids_from_the_kernel")
def test_the_same_program_made_again_and_again(percore, workload):
    again = f"sleep 0.05; cp {workload('named')} new; mv new one; ./one; "
    percore(*FAULTS, "sh", "-c", f"{LOOK} {again * 2} look 1; {again} look 2")
    assert 3000 <= counts(percore)[0].get("first", 0) < 3010


@only(["renamed"])
@pytest.mark.usefixtures("ids_from_the_kernel")
def test_a_program_that_came_and_went_between_two_looks(percore, workload, second):
    third = workload("named", FIXED_ID, "-DNAME=third")
    percore(*FAULTS, "sh", "-c",
            f"{LOOK} ./one; look 1; kill -STOP $PPID; sleep 0.05; cp {third} one; ./one; "
            "sleep 0.05; cp two one; ./one; look 2")
    found, said = counts(percore)
    assert about(found, {"first": 1000, "other": 1000}) and "replaced during the run" in said


@only(["renamed"])
def test_a_file_that_the_cache_knows_is_overwritten_in_place(percore, folder, second):
    for _ in range(3):
        percore(*FAULTS, "./one")
        assert about(counts(percore)[0], {"first": 1000})
    before = os.stat(folder / "one")
    (folder / "one").write_bytes((folder / "two").read_bytes())
    os.utime(folder / "one", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(folder / "one").st_size == before.st_size
    percore(*FAULTS, "./one")
    assert about(counts(percore)[0], {"first": 0, "other": 1000})


@pytest.mark.parametrize("huge", ["sections", "names", "packed names"])
def test_huge_section_tables_cost_no_memory(percore, workload, folder, huge):
    """The kernel runs a program whatever its sections are, and a sparse file takes no room."""
    image, size = bytearray(workload("named").read_bytes()), 1 << 29
    table, = struct.unpack_from("<Q", image, 40)
    names, = struct.unpack_from("<H", image, 62)
    if huge == "sections":
        struct.pack_into("<H", image, 60, 0)
        struct.pack_into("<Q", image, table + 32, size // 64)
    elif huge == "names":
        struct.pack_into("<Q", image, table + names * 64 + 32, size)
    else:
        packer = zlib.compressobj(1)
        packed = struct.pack("<QQQ", 1, size, 1) + b"".join(
            packer.compress(bytes(size // 512)) for _ in range(512)) + packer.flush()
        image += bytes(-len(image) % 8)
        struct.pack_into("<QQQQ", image, table + names * 64 + 8, 0x800, 0, len(image), len(packed))
        image += packed
    (folder / "one").write_bytes(image)
    os.chmod(folder / "one", 0o755)
    os.truncate(folder / "one", len(image) + size)
    for command in ((*FAULTS, "-N", "--call-graph", "dwarf,1024", "./one"),
                    ("report", "--sort", "dso,sym,srcline", "--percent-limit", 10, "-g", "none")):
        process = percore.start(*command)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0 and usage.ru_maxrss * 1024 < size / 2
    said = process.stdout.read()
    assert ("is damaged" in said) == (huge == "sections")
    assert (" first " in said) == (huge != "sections")


@pytest.mark.parametrize("place", ["path", "cache", "perf's cache", "symfs", "debuginfod"])
def test_the_other_file_is_refused_in_every_place(percore, folder, second, place, server):
    percore(*FAULTS, "-N", "./two")
    remove(folder, "two")
    hex_id, home = build_id(folder / "one").hex(), folder / f"home-{os.geteuid()}"
    path = {"path": folder / "two",
            "cache": home / ".cache" / "percore" / f"elf-{re.sub('(00)*$', '', hex_id)}",
            "perf's cache": home / ".debug" / ".build-id" / hex_id[:2] / hex_id[2:] / "elf",
            "symfs": folder / "root" / "two", "debuginfod": folder / "served"}[place]
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / "one", path)
    server.files = {"executable": path.read_bytes()} if place == "debuginfod" else {}
    said = has_none(percore, *(("--symfs", "root") if place == "symfs" else ()),
                    env=served_by(server.server_port, folder))
    assert "only other files with its build id" in said


@pytest.mark.parametrize("change", [("strip",), ("strip", "--strip-debug"), ("strip", "-x"),
                                    ("patchelf", "--set-rpath", "/opt/elsewhere" * 40)])
def test_the_original_serves_for_a_file_whose_code_stayed(percore, workload, folder, change):
    if not shutil.which(change[0]):
        pytest.skip(f"{change[0]} is not installed")
    tool(*change, shutil.copy(workload("named"), folder))
    percore(*FAULTS, "./named")
    assert about(counts(percore, "--symfs", workload("named").parent)[0], {"first": 1000})


@only(MOVED)
def test_debug_file_from_before_patchelf(percore, folder, second):
    split(folder / "one", folder / "one.debug")
    patch(folder / "one")
    percore(*FAULTS, "./one")
    assert about(counts(percore)[0], {"first": 1000})
    assert counts(percore, sort="srcfile")[0]["named.c"] >= 1000


@only(["rebuilt"])
def test_debug_file_of_the_other_program_is_refused(percore, folder, second):
    percore(*FAULTS, "./one")
    tool("strip", folder / "two")
    percore(*FAULTS, "./two")
    assert "of another program with the same build id" in has_none(percore)


@only(FIXED)
def test_each_debug_file_is_archived(percore, folder, second):
    for name in "one", "two":
        split(folder / name, folder / f"{name}.debug")
    percore(*FAULTS, "sh", "-c", "./one; ./two")
    percore("archive")
    remove(folder, "one", "two", "one.debug", "two.debug")
    assert has_both(counts(percore)[0], second)


def whole_stacks(percore):
    text = percore("script", "-F", "ip,sym").stdout
    return collections.Counter(re.findall(r" (\w+)\n.* exported\n.* main\n", text))


def test_lanes_unwind_each_by_its_own_rules(percore, second):
    percore(*FAULTS, "-m", "16M", "--call-graph", "dwarf,2048", "sh", "-c", "./one; ./two")
    assert has_both(whole_stacks(percore), second)


@only(MOVED)
def test_lanes_unwind_a_replaced_file(percore, folder, second):
    replace_during(percore, folder, *FAULTS, "-m", "16M", "--call-graph", "dwarf,2048")
    assert has_both(whole_stacks(percore), second)


def test_top_with_two_paths(percore, second):
    percore(*FAULTS, "./one")
    assert has_both(top_counts(percore(*TOP_FAULTS, "sh", "-c", "./one; ./two").stdout), second)


def test_top_with_a_replaced_file(percore, folder, second):
    """Where only the content differs, top learns of it too late for some names."""
    found = top_counts(replace_during(percore, folder, *TOP_FAULTS).stdout)
    assert has_both(found, second) or (second == "other" and "first" not in found
                                       and found.get("other", 0) <= 1003)


def test_push(percore, folder, second):
    percore(*FAULTS, "./one")
    with ProfileStore() as store:
        percore(*FAULTS, "--push", store.url, "sh", "-c", "./two; ./one", env={"no_proxy": "*"})
        found = collections.Counter()
        for sample in store.stored[0].profile.samples:
            found[sample.stack[0]] += sample.values[0]
    assert has_both(found, second)


@only(["renamed"])
def test_a_later_piece_and_a_stream_have_the_fingerprints(percore, folder, second):
    percore(*FAULTS, "./one")
    shutil.copy(folder / "two", folder / "one")
    with open(folder / "stream", "wb") as stream:
        percore(*FAULTS, "-o", "-", "./one", stdout=stream)
    percore(*FAULTS, "-o", "parts", "--switch-output", "sh", "-c",
            "mkfifo line; ./one wait <> line & until grep -qs $PWD/one parts/timeline.jsonl; "
            "do sleep 0.02; done; kill -USR2 $PPID; until ls parts.2*; do sleep 0.02; done; "
            "echo > line; wait")
    remove(folder, "one")
    for path in "stream", pieces(folder, "parts")[-1]:
        assert about(counts(percore, "-i", path)[0], {"first": 0, "other": 1000})


@pytest.mark.slow_except("patched", "renamed")
def test_perfs_recordings(percore, perfs, folder, second):
    """They have no fingerprints. percore's cache holds the other file."""
    percore(*FAULTS, "-o", "one.data", "./one")
    for perf in perfs:
        shutil.copy(folder / "two", folder / "program")
        perf(*FAULTS, NO_BPF, "-o", "perf.data", "-N", "./program")
        assert about(counts(percore)[0], {second: 1000})
        shutil.copy(folder / "two", folder / "copy")
        os.rename(folder / "copy", folder / "program")
        if second == "first":
            assert about(counts(percore)[0], {"first": 1000})
            remove(folder, "program")
            assert "only other files with its build id" in has_none(percore)
        else:
            assert "different programs have its build id" in has_none(percore)


@only(["renamed"])
def test_damaged_entries_are_passed_over(percore, folder, second):
    percore(*FAULTS, "./two")
    timeline = folder / "perf.data" / "timeline.jsonl"
    whole = timeline.read_text()
    for key in "path", "build_id", "fingerprint":
        for damage in '"unknown":"', f'"{key}":"-':
            assert f'"{key}":"' in whole
            timeline.write_text(whole.replace(f'"{key}":"', damage))
            assert about(counts(percore)[0], {"other": 1000})


def test_growth_of_the_cache_is_told(percore, workload, folder):
    os.truncate(shutil.copy(workload("named"), folder), 210_000_000)
    record = ("record", *FAULTS[2:], "./named")
    assert re.search(r"copied 2\d\d MB .*percore cache --trim.* -N", percore(*record).stderr)
    assert "copied" not in percore(*record).stderr


def test_mappings_of_more_or_less_than_the_code_are_named(percore, workload, folder):
    """A loader may first map the whole file, and mprotect() leaves parts."""
    path = workload("named", "-static")
    offset, address, size = code_segment(path)
    at = functions(path)["first"] - address + offset
    page = at & -4096
    for start, end in (0, path.stat().st_size), (page, page + 4096), (offset, offset + size):
        recording = MadeUp().map(path, BASE + start, end - start, start, build_id(path))
        recording.sample(BASE + at).save(folder)
        assert names(percore) == ["first"]
