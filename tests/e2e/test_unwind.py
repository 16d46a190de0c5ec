"""--call-graph dwarf: whole stacks without frame pointers, on programs with known call chains."""
import json
import os
import platform
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.hung_mount import WAYS_TO_HANG, HungMount
from support.places import NEW_PERF, ROOT
from support.runner import OWN_MOUNTS, wait_until
from support.stacks import EVERY_FAULT, OPTIMISED, PLAIN, chains, only_chain, record, stacks


@pytest.mark.sanitize_only("root")
@pytest.mark.threads_only("plain")
def test_stacks_are_whole_and_stored_as_plain_chains(anyone, perfs, workload, folder):
    record(anyone, workload("stacks", *OPTIMISED))
    for reader in (anyone, *perfs):
        assert re.fullmatch(PLAIN + r" .*\b_start", only_chain(reader, "-f"))
    stored = sum(path.stat().st_size for path in (folder / "perf.data").glob("data.cpu*"))
    assert stored < 300 * anyone.json("info", "--json")["samples"] + 20000


@pytest.mark.slow_except("bfd-pie1", "lld-pie0", "mold-pie0")
@pytest.mark.parametrize("pie", [(), ("-no-pie",)])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_linkers_layout_and_stubs(percore, workload, linker, pie):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"ld.{linker} is not installed")
    flags = (*OPTIMISED, f"-fuse-ld={linker}", *pie)
    record(percore, workload("stacks", *flags))
    assert only_chain(percore).startswith(PLAIN)
    percore("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,2048",
            workload("stub", *flags))
    in_stub = {tuple(stack[1:3]) for stack in stacks(percore) if stack[0] == "labs@plt"}
    assert in_stub == {("call_library", "main")}


@pytest.mark.parametrize("kind, chain", [
    ("signal", r"leaf handler \S+ interrupted main .*\b_start"),
    ("altstack", r"leaf handler \S+ interrupted"),
    ("library", r"leaf compare .+ sort_numbers main .*\b_start"),
    ("jit", r"leaf \[unknown\] call_generated main .*\b_start"),
    ("thread", r"leaf in_thread \S+ \S+"),
])
def test_known_chain(percore, workload, kind, chain):
    record(percore, workload("stacks", *OPTIMISED), kind)
    assert re.fullmatch(chain, only_chain(percore))


@pytest.mark.sanitize
@pytest.mark.parametrize("flags, options", [((), ()), (("-static",), ("--no-unwind",))])
def test_both_sides_of_a_clone_are_whole(root, workload, flags, options):
    if platform.machine() != "x86_64":
        pytest.skip("the rule is for x86-64")
    root("record", "-e", "cpu-clock", "-c", 10000, "--call-graph", "dwarf,2048", "-m", "8M",
         *options, workload("cloner", *OPTIMISED, *flags))
    parents, children, unfinished = Counter(), 0, 0
    for stack in stacks(root):
        unfinished += not re.fullmatch(r"_start|\w*clone3?", stack[-1])
        if "kernel_clone" in stack:
            parents[stack[stack.index("main") - 1]] += 1
        elif "ret_from_fork" in stack:
            assert "main" not in stack
            children += 1
    assert set(parents) == {"start_thread_by_library", "start_by_clone"}
    assert children
    # Samples of the exec and of the dynamic linker may be cut, but none that ends in a clone.
    assert root.json("info", "--json")["cut_stacks"] <= unfinished


PYTHON = """import os, time
def inner():
    while time.process_time() < 0.3: sum(range(1000))
def outer(): inner()
outer()
print(os.getpid())
"""


def test_python_trampolines_are_passed(percore, folder):
    python = next(filter(None, (shutil.which(f"python3.{minor}") for minor in range(12, 20))), None)
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("Python 3.12 or later is not installed")
    (folder / "a.py").write_text(PYTHON)
    os.unlink(f"/tmp/perf-{record(percore, python, '-X', 'perf', 'a.py').stdout.strip()}.map")
    found = chains(percore, f"py::inner:{folder}/a.py")
    whole = [count for chain, count in found.items()
             if re.search(r" py::outer:.* py::<module>:.* Py_RunMain ", chain)]
    assert sum(whole) >= 0.9 * sum(found.values())


def test_trampoline_without_a_frame_is_passed(percore, workload):
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 has such trampolines")
    record(percore, workload("trampoline", *OPTIMISED, "-rdynamic"))
    assert re.fullmatch(r"leaf (_PyEval_EvalFrameDefault \[unknown\] ){3}main .*\b_start",
                        only_chain(percore))


def test_jit_code_without_frame_pointers_is_named_as_the_cause(percore, workload):
    if platform.machine() != "x86_64":
        pytest.skip("the workload is for x86-64")
    record(percore, workload("trampoline", *OPTIMISED))  # its symbols are not exported
    head = percore("report", "--stdio", "-g", "none").stdout
    assert "end in JIT code" in head and "raise SIZE" not in head


def test_vdso_reaches_main(percore, workload):
    record(percore, workload("stacks", *OPTIMISED), "vdso")
    inside = [stack for stack in stacks(percore, fields="ip,sym,dso") if "[vdso]" in stack[0]]
    assert len(inside) > 10
    assert all(any(frame.startswith("main ") for frame in stack) for stack in inside)


def test_vdso_functions_are_named(percore, workload):
    """In some kernels clock_gettime is only a jump to code that has no symbol."""
    record(percore, workload("stacks", *OPTIMISED), "vdso")
    frames = {frame for stack in stacks(percore, fields="ip,sym,dso") for frame in stack}
    assert any("clock_getres" in frame and "[vdso]" in frame for frame in frames)


@pytest.mark.parametrize("flags", [
    ("-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-gz"),  # .debug_frame, packed
    ("-fomit-frame-pointer", "-static"),
])
def test_other_sources_of_rules(percore, workload, flags):
    record(percore, workload("stacks", *flags))
    assert only_chain(percore).startswith(PLAIN)


def test_frame_pointers_serve_where_there_are_no_rules(percore, workload):
    record(percore, workload("stacks", "-O0", "-g0", "-fno-asynchronous-unwind-tables"), "library")
    assert re.fullmatch(r"leaf compare .+ sort_numbers main .*\b_start", only_chain(percore))


def test_debug_frame_in_a_split_debug_file(percore, run, workload):
    shutil.copy(workload("stacks", *OPTIMISED, "-fno-asynchronous-unwind-tables"), run.folder)
    run("objcopy", "--only-keep-debug", "stacks", "stacks.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stacks.debug", "stacks")
    record(percore, "./stacks")
    assert only_chain(percore).startswith(PLAIN)


@pytest.mark.parametrize("depth, whole", [(50, True), (500, True), (5000, False)])
def test_deep_stacks_are_whole_or_counted_as_cut(percore, workload, depth, whole):
    said = record(percore, workload("stacks", *OPTIMISED), "deep", depth).stderr
    assert ("raise SIZE in --call-graph dwarf,SIZE" in said) != whole
    if whole:
        assert only_chain(percore).split()[1:depth + 2] == ["recurse"] * depth + ["main"]
    else:
        # A sample in what leaf calls has room for fewer callers.
        assert all(set(chain.split()[1:]) == {"recurse"} for chain in chains(percore, "leaf"))
        assert re.search(r"#.*\bcut\b", percore("report", "--stdio", "-g", "none").stdout)


@pytest.mark.sanitize
def test_raw_stacks_are_unwound_when_read(percore, perfs, workload, folder):
    record(percore, "--no-unwind", workload("stacks", *OPTIMISED))
    stored = sum(path.stat().st_size for path in (folder / "perf.data").glob("data.cpu*"))
    assert stored > 2000 * percore.json("info", "--json")["samples"]
    for reader in (percore, *perfs):
        assert only_chain(reader).startswith(PLAIN)
    assert stacks(percore, "-j", "1") == stacks(percore, "-j", "3")


def called_by_main(percore, leaf):
    return sum(stack[0] == leaf and "main" in stack for stack in stacks(percore))


@pytest.mark.sanitize
@pytest.mark.threads
def test_samples_of_many_new_programs_do_not_wait_for_more_samples(percore, workload, folder):
    """A lane that asked for one table each time it woke would take 100 s over these."""
    faults = workload("faults", "-Wl,--build-id=none")
    for number in range(100):
        shutil.copy(faults, folder / f"new{number}")
    recorder = percore.start("record", *EVERY_FAULT, "taskset", "-c", "0", "sh", "-c",
                             "for new in ./new*; do $new 10; done; touch ran; exec sleep 600")
    wait_until((folder / "ran").exists, "the programs")
    wait_until(lambda: called_by_main(percore, "touch_pages") == 1000, "the samples", seconds=30)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    assert called_by_main(percore, "touch_pages") == 1000


@pytest.mark.slow_except("stops-answering")
@pytest.mark.parametrize("way", WAYS_TO_HANG)
def test_program_on_a_hung_mount_costs_only_its_own_stacks(root, run, workload, folder, way):
    """Both programs are on one CPU, and the other's samples come behind those that wait.
    top sees the mount too, so its search for names leads there as well."""
    mount = HungMount(run, workload("named", "-DNAME=on_hung_mount"))
    shell = run.start("taskset", "-c", "0", "sh", "-c", f'"$@" && {workload("faults")} 500', "sh",
                      *mount.inside, mount.path, "wait", stdin=subprocess.PIPE)
    assert shell.stdout.readline() == "ready\n"
    hung_pid = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().strip()
    mount.hang(way)
    with open(folder / "views", "w") as out:
        top = root.start("top", "--json", "-z", "-d", "0.1", "-E", "9999", *EVERY_FAULT,
                         "-p", f"{shell.pid},{hung_pid}", stdout=out, prefix=mount.inside)
    wait_until((folder / "views").read_text, "the first view")
    run.finish(shell, input="\n")
    root.finish(top, timeout=60)
    views = [json.loads(line) for line in (folder / "views").read_text().splitlines()]
    own, below = Counter(), Counter()
    for row in (row for view in views for row in view["events"][0]["rows"]):
        own[row["dso"]] += row["samples"]
        below[row["dso"], row["sym"]] += row["children_samples"]
    assert own["named"] >= 1000 and below["faults", "main"] >= 500 and not views[-1]["total_lost"]
    assert any("named" in note and "does not answer" in note
               for view in views for note in view["notes"])


@pytest.mark.usefixtures("root")
def test_agrees_with_libdw_on_a_real_compile(percore, run):
    """The newest perf unwinds with libdw. It prints a return address less one, and as it was at
    run time, so the two agree on the place in the page."""
    if not NEW_PERF.exists():
        pytest.skip("needs the newest perf: run scripts/setup test")
    perf = run.using(*OWN_MOUNTS, NEW_PERF)
    perf("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf,16384", "-N",
         "-o", "perf.data",
         "gcc", "-O2", "-D_GNU_SOURCE", "-c", ROOT / "tests" / "workloads" / "stacks.c")

    def addresses(reader):
        text = reader("script", "--no-inline", "-F", "time,ip").stdout
        return {words[0]: [int(word, 16) for word in words[1:]]
                for words in map(str.split, text.split("\n\n")) if words}

    ours, theirs = addresses(percore), addresses(perf)
    alike = [time for time, chain in theirs.items() if len(chain) > 3 and
             len(ours[time]) >= len(chain) and
             all((a - b) % 4096 <= 1 for a, b in zip(ours[time][1:], chain[1:]))]
    assert len(alike) > 20
    assert len(alike) >= 0.97 * sum(len(chain) > 3 for chain in theirs.values())


@pytest.mark.guest("unwind.sh", machine="arm64")
@pytest.mark.parametrize("kind, chain", [
    ("plain", PLAIN + r" .*\b_start"),
    ("signal", r"leaf handler \S+ interrupted main .*\b_start"),
    ("library", r"leaf compare .+ sort_numbers main .*\b_start"),
    ("jit", r"leaf \[unknown\] call_generated main .*\b_start"),
])
def test_arm64_with_signed_return_addresses(guest, kind, chain):
    seen = {" ".join(block.split()[1::2]) for block in (guest / kind).read_text().split("\n\n")}
    chain_seen, = (line for line in seen if line.startswith("leaf"))
    assert re.fullmatch(chain, chain_seen)
