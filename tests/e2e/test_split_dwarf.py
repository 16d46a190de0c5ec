"""Inlined functions from .dwo files and .dwp packages, against the same program built whole."""
import os
import random
import re
import shutil

import pytest

from support.made_up import (BASE, MadeUp, code_segment, counts, functions, inline_stacks,
                             sample_every_instruction, tool)
from support.places import WORKLOADS, needs

LACKS = ".dwp or .dwo files are missing"


def sample_all_code(path, folder):
    code = tool("objdump", "-d", "-j", ".text", "--no-show-raw-insn", path)
    addresses = [int(each, 16) for each in re.findall(r"^ +(\w+):\t", code, re.MULTILINE)]
    MadeUp(chains=True).run(path, addresses).save(folder)


def remove(folder, *patterns):
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        path.unlink()


@pytest.fixture
def build(run, folder):
    """Builds three units into `program`, so that a package's index matters."""
    def make(compiler, *flags, source=WORKLOADS / "inlined.c"):
        needs(compiler.split()[0])
        for unit, more in enumerate(("-Dmain=second -ffunction-sections", "", "-Dmain=third")):
            run(*compiler.split(), "-O2", "-g", "-D_GNU_SOURCE", f"-I{WORKLOADS}", *flags,
                *more.split(), "-c", source, "-o", f"{unit}.o")
        run("g++", "0.o", "1.o", "2.o", "-o", "program")
        return folder / "program"
    return make


def pack(run, packer="llvm-dwp"):
    needs(packer)
    run(packer, "-e", "program", "-o", "program.dwp")
    remove(run.folder, "*.dwo")


@pytest.mark.sanitize_only("gcc -gdwarf-4-dwp", "gcc -gdwarf-5 -gz-None", "*-gdwarf64-None",
                           "clang -gdwarf-5-llvm-dwp")
@pytest.mark.parametrize("compiler, packer", [
    ("gcc -gdwarf-4", "dwp"), ("gcc -gdwarf-4", "llvm-dwp"), ("gcc -gdwarf-5 -gz", None),
    ("gcc -gdwarf-5", "llvm-dwp"), ("gcc -gdwarf-5 -gdwarf64", None),
    ("gcc -gdwarf-4 -gz=zlib-gnu", None),
    ("clang -gdwarf-4", "dwp"), ("clang -gdwarf-4 -fsplit-dwarf-inlining", "llvm-dwp"),
    ("clang -gdwarf-5", "llvm-dwp")])
def test_split_program_has_the_frames_of_the_whole_one(
        percore, run, build, folder, compiler, packer):
    sample_all_code(build(compiler), folder)
    expected = inline_stacks(percore)
    assert max(map(len, expected)) == 3
    sample_all_code(build(compiler, "-gsplit-dwarf"), folder)
    assert inline_stacks(percore) == expected
    if packer:
        pack(run, packer)
        assert inline_stacks(percore) == expected


@pytest.mark.slow_except("g++ -gdwarf-4", "clang++ -gdwarf-5")
@pytest.mark.sanitize_only("clang++ -gdwarf-5")
@pytest.mark.parametrize("compiler", ["g++ -gdwarf-4", "g++ -gdwarf-5", "clang++ -gdwarf-5"])
def test_cxx_with_type_units(percore, run, folder, compiler):
    needs(compiler.split()[0])
    found = []
    for flags in (), ("-gsplit-dwarf", "-fdebug-types-section"):
        run(*compiler.split(), "-O2", *flags, "-c", WORKLOADS / "mangled.cc")
        run("g++", "mangled.o", "-o", "program")
        sample_all_code(folder / "program", folder)
        found.append([[place for _, place in stack] for stack in inline_stacks(percore)])
    assert found[1] == found[0] and max(map(len, found[0])) > 5


def test_second_symbol_of_another_size_is_no_sign_of_another_build(percore, run, folder):
    (folder / "a.c").write_text("""
        static inline __attribute__((always_inline)) void inner(void) { __asm__("nop"); }
        static __attribute__((used)) void outer(void) {
            __asm__(".globl head; .type head,%function; head: nop; .size head,.-head"); inner(); }
        int main(void) {}""")
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "a.c", "-o", "program")
    sample_all_code(folder / "program", folder)
    found, said = counts(percore, "--inline")
    assert "inner (inlined)" in found and LACKS not in said


@pytest.mark.parametrize("version", [4, 5])
def test_rust_package(percore, folder, version):
    needs("rustc")
    if "dwarf-version" not in tool("rustc", "-Chelp"):
        pytest.skip("this rustc cannot choose the version of DWARF")
    tool("rustc", "-g", "-Copt-level=1", "-Csplit-debuginfo=packed", f"-Cdwarf-version={version}",
         WORKLOADS / "crate.rs", "--out-dir", folder)
    percore("record", "-e", "page-faults:u", "-c", "1", "./crate")
    found, said = counts(percore, "--inline", sort="sym,srcline")
    assert found["crate::pages::touch (inlined)|crate.rs:7"] >= 1999 and LACKS not in said
    remove(folder, "crate.dwp")
    found, said = counts(percore, "--inline", sort="srcline")
    assert found["crate.rs:7"] >= 1999 and LACKS in said


@pytest.mark.parametrize("place", [".debug/program.debug.dwp", ".debug/program.dwp", "program.dwp"])
def test_package_of_a_debug_file(percore, run, build, folder, place):
    sample_every_instruction(build("clang", "-gsplit-dwarf"), folder, "outer")
    pack(run)
    (folder / ".debug").mkdir()
    run("objcopy", "--only-keep-debug", "program", ".debug/program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=.debug/program.debug", "program")
    (folder / "program.dwp").rename(folder / place)
    assert "inner (inlined)" in counts(percore, "--inline")[0]


@pytest.mark.slow_except("sha1-False", "none-True")
@pytest.mark.sanitize_only("none-True")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_archive_outlasts_the_build_tree(percore, run, build, folder, packed, build_id):
    path = build("clang", "-gsplit-dwarf")
    run("g++", f"-Wl,--build-id={build_id}", "0.o", "1.o", "2.o", "-o", path)
    if packed:
        pack(run)
    percore("record", "-N", "-e", "page-faults:u", "-c", "1", path)
    assert LACKS not in percore("archive").stderr
    remove(folder, "program*", "*.dwo")
    (folder / "perf.data").rename(folder / "moved")
    assert counts(percore, "--inline", "-i", "moved")[0]["inner (inlined)"] == 900


def test_archive_says_what_is_missing(percore, build, folder):
    sample_every_instruction(build("gcc", "-gsplit-dwarf"), folder, "outer")
    remove(folder, "2.dwo")
    assert LACKS in percore("archive").stderr


@pytest.mark.slow_except("lines-clang-False", "code-clang-True", "code-gcc -gdwarf-4-False")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "clang"])
@pytest.mark.parametrize("edit", ["lines", "code"])
def test_files_of_another_build_are_not_used(percore, run, build, folder, compiler, packed, edit):
    """clang gives the units the same ids after either edit."""
    source = folder / shutil.copy(WORKLOADS / "inlined.c", folder)
    path = build(compiler, "-gsplit-dwarf", source=source)
    percore("record", "-e", "page-faults:u", "-c", "1", path)
    assert counts(percore, "--inline")[0]["inner (inlined)"] == 900
    text = source.read_text()
    source.write_text("\n" + text if edit == "lines" else
                      text.replace("inner();", 'inner(); __asm__(".skip 64, 0x90");'))
    build(compiler, "-gsplit-dwarf", source=source)
    if packed:
        pack(run)
    if edit == "code":  # only the sizes of the functions are left to tell
        for each in folder.glob("*.dw?"):
            os.utime(each, (1, 1))
    found, said = counts(percore, "--inline")
    assert max(found.values()) == 1000 and "inner (inlined)" not in found and LACKS in said


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [4, 5])
def test_damaged_packages_never_crash(percore, run, build, folder, version):
    path = build("clang", f"-gdwarf-{version}", "-gsplit-dwarf")
    pack(run)
    whole, (offset, address, size) = (folder / "program.dwp").read_bytes(), code_segment(path)
    recording, dice, first = MadeUp(chains=True), random.Random(7), functions(path)["main"]
    for number in range(int(os.environ.get("PERCORE_MUTANTS", 100))):
        mutant = bytearray(whole)
        for _ in range(dice.choice((3, 30))):
            mutant[dice.randrange(len(whole))] = dice.choice((0, 255, dice.randrange(256)))
        (folder / f"{number}.dwp").write_bytes(mutant)
        os.link(path, folder / f"{number}")
        start = BASE + (number << 20)
        recording.map(folder / f"{number}", start, size, offset)
        recording.sample(*range(start + first - address, start + size, 0x18))
    recording.save(folder)
    assert "inner" in percore("script", "--inline", "-F", "+srcline").stdout
