"""--call-graph dwarf on 32-bit x86 programs."""
import re
import shutil
import subprocess

import pytest

from support.made_up import MadeUp, counts, names, tool
from support.places import needs
from support.runner import NO_BPF
from support.stacks import EVERY_FAULT, OPTIMISED, PLAIN, RECORD, only_chain, record, stacks


@pytest.fixture
def i386(workload):
    def build(name, *flags):
        try:
            tool(workload("faults", "-m32"), 1)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("i386 programs cannot be built or run here")
        return workload(name, "-m32", *OPTIMISED, *flags)
    return build


@pytest.mark.slow_except("*-flags0", "signal-*", "siginfo-*")
@pytest.mark.sanitize_only("signal-*-flags0", "siginfo-*-flags1")
@pytest.mark.parametrize("flags", [(), ("-static",)])
@pytest.mark.parametrize("kind, chain", [
    ("plain", PLAIN + r" .*\b_start"),
    ("signal", r"leaf handler (__kernel_sigreturn|__restore) interrupted main .*\b_start"),
    ("siginfo", r"leaf handler (__kernel_rt_sigreturn|__restore_rt) interrupted main .*\b_start"),
    ("library", r"leaf compare .+ sort_numbers main .*\b_start"),
    ("jit", r"leaf \[unknown\] call_generated main .*\b_start"),
    ("thread", r"leaf in_thread \S+ \S+"),
])
def test_known_chain(percore, i386, kind, chain, flags):
    record(percore, i386("stacks", *flags), kind)
    assert re.fullmatch(chain, only_chain(percore))


def test_debug_frame(percore, i386):
    record(percore, i386("stacks", "-fno-asynchronous-unwind-tables", "-fno-pie", "-no-pie"))
    assert only_chain(percore).startswith(PLAIN)


@pytest.mark.sanitize
def test_raw_stacks_of_either_recorder(percore, perf, i386):
    record(percore, "--no-unwind", i386("stacks"))
    assert only_chain(percore).startswith(PLAIN)
    record(perf, NO_BPF, "-o", "perfs", i386("stacks"), "siginfo")
    assert " interrupted main " in only_chain(percore, "-i", "perfs")


def test_each_kind_of_process_has_its_own_vdso_in_an_archive(percore, i386, workload, folder):
    record(percore, "sh", "-c", f"{i386('stacks')} vdso; {workload('stacks', *OPTIMISED)} vdso")
    inside = [stack for stack in stacks(percore, fields="ip,sym,dso") if "[vdso]" in stack[0]]
    assert all(any(frame.startswith("main ") for frame in stack) for stack in inside)
    assert any(stack[0].startswith("__kernel_vsyscall ") for stack in inside)
    percore("archive")
    classes = [path.read_bytes()[4] for path in folder.glob("perf.data/binaries/vdso-*")]
    assert sorted(classes) == [1, 2]


@pytest.mark.parametrize("fate", ["kills", "fails", "noexec",
                                  pytest.param("hangs", marks=pytest.mark.slow)])
def test_only_the_vdso_is_lost_where_i386_programs_are_barred(
        percore, run, i386, workload, folder, fate):
    fence = (workload("fenced"), fate)
    if run(*fence, "/bin/true", status=None).returncode:
        pytest.skip("seccomp filters cannot be set here")
    record(percore, "-N", i386("stacks"), "vdso")
    shutil.rmtree(next(folder.glob("home-*")))
    assert "__kernel_vsyscall" in names(percore)
    found = names(percore, prefix=fence, timeout=60)
    assert "__kernel_vsyscall" not in found and any("clock_get" in name for name in found)
    assert not list(folder.glob("core*"))


def test_i386_program_is_run_only_for_a_32_bit_vdso_that_is_not_kept(percore, i386, workload):
    needs("strace")

    def runs(*args):
        return percore(*args, prefix=("strace", "-f", "-e", "execveat")).stderr.count("execveat(")

    native, narrow = workload("stacks", *OPTIMISED), i386("stacks")
    assert [runs(*args) for program in (native, narrow, narrow)
            for args in ((*RECORD, program, "vdso"), ("report", "--stdio"))] == [0, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("place", ["libx32", "x86_64-linux-gnux32"])
def test_x32_process_gets_no_names_of_the_i386_vdso(percore, i386, folder, place):
    """Few kernels run x32 programs, so an i386 one has its dynamic linker where theirs is."""
    plain = i386("stacks")
    (folder / place).mkdir()
    linker = shutil.copy("/lib/ld-linux.so.2", folder / place)
    for program in plain, i386("stacks", f"-Wl,--dynamic-linker={linker}"):
        percore(*RECORD, program, "vdso")
        found = counts(percore, "-d", "[vdso]")[0]
        assert found and any(name.startswith("__") for name in found) == (program == plain)


def test_top(percore, i386):
    view = percore.json("top", "--json", "-d", "600", "-E", "999", *EVERY_FAULT,
                        i386("faults"), 500)
    assert {row["sym"]: row["children_samples"] for row in view["events"][0]["rows"]}["main"] >= 500


@pytest.mark.parametrize("pie", [(), ("-no-pie", "-fno-pie")])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_linkers_stubs(percore, i386, folder, linker, pie):
    needs(f"ld.{linker}")
    percore("record", *EVERY_FAULT, i386("stub", f"-fuse-ld={linker}", *pie))
    in_stub = {tuple(stack[1:3]) for stack in stacks(percore) if stack[0] == "labs@plt"}
    assert in_stub == {("call_library", "main")}


@pytest.mark.parametrize("flags", ["-z lazy", "-z now"])
def test_retpoline_stubs_and_their_head_have_names(percore, workload, folder, flags):
    needs("ld.lld")
    path = shutil.copy(workload("named", "-fuse-ld=lld", "-zretpolineplt", *flags.split()), folder)
    calls = re.findall(r"call\s+(\w+) <", tool("objdump", "-d", "--disassemble=first", path))
    head = re.search(r" \.plt +\w+ +(\w+)", tool("readelf", "-SW", path))[1]
    MadeUp().run(path, {int(each, 16) + 9 for each in [head, *calls]}).save(folder)
    assert sorted(names(percore)) \
        == ["[plt]", "madvise@plt", "mmap@plt", "munmap@plt", "sysconf@plt"]
