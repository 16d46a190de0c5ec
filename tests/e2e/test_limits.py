"""Past each limit of docs/limits.md, with little memory and time to find that out in."""
import json
import os
import resource
import struct
import sys

import pytest

from support import perfdata as pd
from support.assembly import function, link
from support.capturing import start_ready
from support.made_up import BASE, PID, MadeUp, counts, functions, names, tool
from support.machines import Machine
from support.reports import rows

GIB = 1 << 30
CLOCK = pd.Event()


def capped_at(percore, memory):
    # With more arenas or threads, address space would go to reservations.
    return percore.using("env", "MALLOC_ARENA_MAX=1", "taskset", "-c", min(os.sched_getaffinity(0)),
                         "prlimit", f"--as={memory}", "--cpu=30", *percore.program)


@pytest.fixture
def capped(percore):
    return capped_at(percore, GIB // 4)


def refusal(capped, *words):
    done = capped(*words, status=None)
    assert done.returncode in (1, 129) and done.stderr.count("percore: error:") == 1, done.stderr
    return done.stderr


def sparse(path, size):
    path.touch()
    os.truncate(path, size)


@pytest.fixture
def directory(folder):
    (folder / "perf.data").mkdir()
    (folder / "perf.data/data").write_bytes(pd.as_file([CLOCK], [CLOCK.sample(1)]))
    return folder / "perf.data"


@pytest.mark.parametrize("words, limit", [
    (["record", "-C", "16384"], "16383"),
    (["report", "--jobs", "4097"], "4096"),
    (["stat", "-e", ",".join(["cs"] * 16385)], "16384"),
    (["record", "-e", "x" * 512], "511"),
    (["record", "-m", "2G"], "1 GiB"),
    (["record", "--call-graph", "dwarf,65536"], "65528"),
    (["record", "-z23"], "22"),
    (["record", "--aggregate=0.09"], "3600"),
    (["record", "--aggregate=3601"], "3600"),
    (["top", "--window", "65"], "64"),
    (["top", "-d", "0.009"], "0.01"),
    (["record", "-o", "x" * 224], "223"),
], ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "")
def test_an_option_past_its_limit(capped, folder, words, limit):
    command = () if words[0] == "report" else ("touch", "ran")
    assert limit in refusal(capped, *words, *command) and not (folder / "ran").exists()


@pytest.mark.slow
def test_more_descriptors_of_an_event_than_a_stream_can_list(capped, run, folder):
    threads = 8174 // len(os.sched_getaffinity(0)) + 1
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 20000:
        pytest.skip("needs 20,000 descriptors")
    target = start_ready(run, sys.executable, "-c", f"""import threading
threading.stack_size(1 << 16)
for _ in range({threads}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
input("\\n")""")
    assert "write to a file" in refusal(capped, "record", "-e", "faults:u", "--follow=inherit",
                                        "-p", target.pid, "-o", "-", "touch", "ran")
    assert not (folder / "ran").exists()


def test_the_longest_name_takes_every_suffix(percore, folder):
    percore("record", "-o", "x" * 223, "--switch-output", "--single-file", "true")
    assert len(list(folder.glob("x*"))) == 1


@pytest.mark.parametrize("form", [pd.as_file, pd.as_pipe])
def test_too_many_events(capped, folder, form):
    attr = CLOCK.attr
    if form is pd.as_file:
        data = form([pd.Event(id=id) for id in range(1, 65538)], [CLOCK.sample(1)])
    else:
        data = form([CLOCK], [pd.record(64, attr + pd.words(id)) for id in range(2, 65538)])
    (folder / "perf.data").write_bytes(data)
    assert "at most 65536 events" in refusal(capped, "report")


def test_too_many_files(capped, directory):
    (directory / "data.0").touch()
    for number in range(1, 32768):
        os.link(directory / "data.0", directory / f"data.{number}")
    assert "32768" in refusal(capped, "report")


def test_more_files_than_descriptors(capped, directory):
    for number in range(100):
        (directory / f"data.{number}").touch()
    done = capped("report", prefix=("prlimit", "--nofile=64"), status=1)
    assert "Too many open files" in done.stderr


def test_too_large_a_timeline(capped, directory):
    sparse(directory / "timeline.jsonl", GIB + 1)
    assert str(GIB) in refusal(capped, "report")


def test_too_large_a_file(capped):
    with open(os.memfd_create("huge"), "wb") as file:
        file.write(pd.as_file([CLOCK], [CLOCK.sample(1)]))
        file.truncate((1 << 48) + 1)
        file.flush()
        assert "256 TiB" in capped("report", "-i", "-", stdin=file, status=1).stderr


def test_a_compression_bomb(capped, folder):
    bomb = pd.compressed(pd.zstd_frame([(0x77, 1 << 17)] * 1000))
    (folder / "perf.data").write_bytes(pd.as_file([CLOCK], bomb))
    assert "4096 times" in refusal(capped, "report")


def test_too_large_a_kallsyms(capped, folder):
    machine = Machine(1, 1)
    machine.sample(1, 0, ["work"])
    options = machine.save(folder, 2)
    sparse(folder / "kallsyms", GIB + 1)
    done = capped("report", *options, status=None)
    assert str(GIB) in done.stdout + done.stderr


def test_a_cpu_past_the_limit_in_a_recording(capped, folder):
    counts = pd.record(80, pd.words(7) + struct.pack("<II", 2**32 - 1, 1))
    (folder / "perf.data").write_bytes(pd.as_pipe([CLOCK], [counts, CLOCK.sample(1)]))
    done = capped("report", "--json")
    assert "16384" in done.stderr and json.loads(done.stdout)["samples"] == 1


@pytest.mark.slow
def test_too_many_snapshots_of_the_topology(percore, directory):
    snapshot = {"type": "topology", "time_ns": 1, "present": "0-16383", "online": "0-16383",
                "cores": [{"socket": 0, "die": 0, "core": 0, "cpus": "0-16383"}]}
    (directory / "timeline.jsonl").write_text((json.dumps(snapshot) + "\n") * 20000)
    done = capped_at(percore, 3 * GIB // 2)("report", "--json")
    assert "limit of 1 GiB" in done.stderr and json.loads(done.stdout)["samples"] == 1


@pytest.mark.slow
def test_too_many_mapped_files(percore, folder):
    with (folder / "perf.data").open("wb") as file:
        file.write(pd.as_pipe([CLOCK], [CLOCK.sample(1)]))
        record = CLOCK.mmap("/-------")
        file.writelines(record.replace(b"-------", b"%07d" % at) for at in range(2**22 + 1))
    assert "4194304" in refusal(capped_at(percore, 4 * GIB), "report")


def test_too_deep_a_stack_is_cut_and_counted(capped, folder):
    event = pd.Event(extra=pd.CALLCHAIN)
    kernel = [pd.CONTEXT_KERNEL, *range(2**63, 2**63 + 8000), pd.CONTEXT_DEFERRED, 77]
    records = [event.sample(1, chain=kernel, ip=2**63, mode=pd.KERNEL),
               event.deferred(77, range(0x1000, 0x1000 + 8000), 2)]
    (folder / "perf.data").write_bytes(pd.as_file([event], records))
    assert len(capped("script", "-F", "ip").stdout.split()) == 8192
    assert capped.json("report", "--json", "-g", "none")["cut_stacks"] == 1


@pytest.fixture
def jitted(folder):
    """Gives the path of the perf map, and the options that name one sample by it."""
    MadeUp().map("//anon", BASE, 4096).sample(BASE).save(folder)
    (folder / "tmp").mkdir()
    return folder / f"tmp/perf-{PID}.map", ("--symfs", folder)


@pytest.mark.parametrize("size, reason", [(16 * GIB + 1, "16 GiB"),
                                          pytest.param(GIB, "too long", marks=pytest.mark.slow)])
def test_too_large_a_perf_map(percore, jitted, size, reason):
    path, options = jitted
    sparse(path, size)
    assert reason in capped_at(percore, 3 * GIB // 2)("report", *options).stdout


def test_names_past_the_demanglers_limits_stay_mangled(capped, jitted):
    path, options = jitted
    # Each template argument is the one before it, twice.
    doubling = "_Z1fIN1aIiiEE" + "".join(f"NS0_IS{digit}_S{digit}_EE"
                                         for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXY") + "Evv"
    for name, stays in ((f"_Z16376{'a' * 16376}v", False), (f"_Z16377{'a' * 16377}v", True),
                        (doubling[:doubling.index("NS0_IS3")] + "Evv", False), (doubling, True)):
        path.write_text(f"{BASE:x} 10 {name}\n")
        assert (names(capped, *options) == [name]) == stays


def test_too_large_a_function_is_annotated_by_address(capped, jitted):
    path, options = jitted
    path.write_text(f"{BASE:x} {(16 << 20) + 1:x} huge\n")
    done = capped("annotate", "--stdio", *options, "huge")
    assert "16 MiB" in done.stdout + done.stderr


def test_too_large_a_source_file_is_left_out(capped, folder):
    source, program = folder / "big.c", folder / "big"
    source.write_text("int main(void) { return 0; /* marker */ }\n")
    tool("gcc", "-g", source, "-o", program)
    MadeUp().run(program, [functions(program)["main"]]).save(folder)
    assert "marker" in capped("annotate", "--stdio", "main").stdout
    sparse(source, GIB)
    text = capped("annotate", "--stdio", "main").stdout
    assert "marker" not in text and "big.c" in text


def test_inlined_calls_past_the_limit_are_left_out(capped, folder):
    source, program = folder / "nested.c", folder / "nested"
    inline = "static inline __attribute__((always_inline)) void"
    source.write_text(f'{inline} f300(void) {{ __asm__ volatile("inside: nop"); }}\n' + "".join(
        f"{inline} f{level}(void) {{ f{level + 1}(); }}\n" for level in reversed(range(300)))
        + "int main(void) { f0(); }\n")
    tool("gcc", "-g", source, "-o", program)
    MadeUp(chains=True).run(program, [functions(program)["inside"]]).save(folder)
    found = {row["sym"] for row in rows(capped, "--inline", "--percent-limit", 0)}
    assert {"f0", "f200"} <= found and "f300" not in found


@pytest.mark.slow
def test_minidebuginfo_that_unpacks_too_far_is_not_used(percore, workload, folder):
    program = folder / "named"
    tool("objcopy", "--strip-all", workload("named"), program)
    sparse(folder / "mini", GIB // 4 + (1 << 20))
    tool("xz", "-0", folder / "mini")
    tool("objcopy", f"--add-section=.gnu_debugdata={folder}/mini.xz", program)
    MadeUp().run(program, [functions(workload("named"))["first"]]).save(folder)
    assert names(capped_at(percore, GIB)) == ["[unknown]"]


@pytest.mark.parametrize("stripped", [False, True])
def test_entries_that_share_one_long_list_of_ranges_give_no_lines(capped, folder, stripped):
    path = link(folder, {"a.s": ".text; start:" + function("outer", "local") + """
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 0xb, 0, 0      # a unit: start, size
        .byte 2, 0x2e, 0, 0x55, 0x17, 0, 0, 0           # a function: ranges
        .section .debug_ranges
        .rept 50000; .quad 0, 4; .endr; .quad 0, 0
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .quad start; .byte 4
        .rept 50000; .byte 2; .long 0; .endr
        .byte 0; end:"""})
    MadeUp(chains=True).run(path, [functions(path)["outer"]]).save(folder)
    if stripped:
        tool("objcopy", "--strip-all", "--keep-section=.debug_*", path)
    found, said = counts(capped, "--no-inline" if stripped else "--inline")
    assert ("outer" in found) != stripped
    assert "lists more ranges than it has bytes" in said and "it is stripped" not in said
