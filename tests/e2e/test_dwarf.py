"""Lines and names from DWARF that linkers, dwz and strip have been over."""
import re
import shutil

import pytest

from support.assembly import function, link
from support.made_up import MadeUp, counts, functions, inline_stacks, sample_every_instruction, tool
from support.places import WORKLOADS, needs

FAULTS = ("record", "-e", "page-faults:u", "-c", "1")
LINES = {int(found[1]): number for number, line
         in enumerate((WORKLOADS / "private.cc").read_text().splitlines(), 1)
         if (found := re.search(r"FAULT_PAGES\((\d+)", line))}


def hot(found):
    return {re.sub(r"(at \d+):\d+", r"\1", name): count for name, count in found.items()
            if count >= 100 and count % 100 == 0}


@pytest.mark.sanitize_only("bfd", "lld")
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_lines_of_discarded_code_are_not_taken(percore, workload, linker):
    needs(f"ld.{linker}")
    percore(*FAULTS, workload("private", "-ffunction-sections", "-Wl,--gc-sections", "-fPIE",
                              "-pie", f"-fuse-ld={linker}"))
    assert hot(counts(percore, "-d", "private", sort="srcline")[0]) \
        == {f"private.cc:{line}": count for count, line in LINES.items()}


@pytest.mark.sanitize_only("gold-gcc*", "lld-clang")
@pytest.mark.parametrize("compiler", ["gcc -fno-ipa-icf", "clang"])
@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_lines_and_calls_of_folded_code_are_of_one_function(percore, run, folder, compiler, linker):
    needs(compiler.split()[0], f"ld.{linker}")
    (folder / "a.c").write_text("".join(
        f"static inline void in_{name}(volatile int *p) {{ *p += 7; }}\n"
        f"__attribute__((noinline)) void {name}(volatile int *p) {{ in_{name}(p); }}\n"
        for name in "abc") + "int main(int n) { a(&n); b(&n); c(&n); }")
    run(*compiler.split(), "-w", "-O2", "-g", "-ffunction-sections", f"-fuse-ld={linker}",
        "-Wl,--icf=all", "a.c")
    at = functions(folder / "a.out")
    assert at["a"] == at["b"] == at["c"]
    MadeUp(chains=True).run(folder / "a.out", [at["a"]]).save(folder)
    (inner, (_, call)), = inline_stacks(percore)
    assert (*inner, call) == ("in_a", "a.c:1", "a.c:2")


def test_source_whose_folder_was_mapped_to_nothing(percore, run, folder):
    (folder / "a.c").write_text("int main(void) {}")
    run("gcc", "-gdwarf-4", f"-fdebug-prefix-map={folder}=", "a.c")
    sample_every_instruction(folder / "a.out", folder, "main")
    lines = percore("script", "--full-source-path", "-F", "ip,srcline").stdout
    assert set(re.findall(r"\S+:\d+", lines)) == {"a.c:1"}


@pytest.mark.sanitize_only("flags0", "flags2")
@pytest.mark.parametrize("flags", [(), ("-flto",), ("-gsplit-dwarf",)])
def test_private_inlined_functions_have_their_scopes(percore, workload, flags):
    percore(*FAULTS, workload("private", *flags))
    assert hot(counts(percore, "-d", "private", "--inline")[0]) == {
        "(anonymous namespace)::Reader::step (inlined)": 100,
        "(anonymous namespace)::Writer::step (inlined)": 200,
        f"work::all::{{lambda at {LINES[300]}}}::operator() (inlined)": 300,
        f"work::all::{{lambda at {LINES[400]}}}::operator() (inlined)": 400}


@pytest.mark.sanitize
def test_dwarf_names_functions_where_the_symbols_are_gone(percore, workload, folder):
    path = shutil.copy(workload("private"), folder)
    tool("strip", "--keep-section=.debug_*", path)
    percore(*FAULTS, path)
    assert ".symtab" not in tool("readelf", "-SW", path)
    assert counts(percore)[0]["work::all"] == 1000


@pytest.mark.sanitize
def test_supplementary_file_of_dwarf_5_is_found_and_archived(percore, run, workload, folder):
    needs("dwz")
    for name, flag in ("a", "-O1"), ("b", "-O2"):
        shutil.copy(workload("private", flag), folder / name)
    sample_every_instruction(folder / "a", folder, "_ZN4work3allEv")
    expected = inline_stacks(percore)
    run("dwz", "-5", "-m", "common", "a", "b")
    assert ".debug_sup" in tool("readelf", "-SW", folder / "a") and "Reader::step" in str(expected)
    assert inline_stacks(percore) == expected
    (folder / "common").rename(folder / "aside")
    assert "dwz" in percore("script", "--inline").stderr
    (folder / "aside").rename(folder / "common")
    percore("archive")
    (folder / "common").unlink()
    assert inline_stacks(percore) == expected


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [(), ("-5",)])
def test_shared_file_that_has_only_strings(percore, run, folder, version):
    needs("dwz")
    for name in "a", "b":
        (folder / f"{name}.c").write_text(
            "static inline __attribute__((always_inline)) void tucked_in(void) "
            '{ __asm__("nop"); } void _start(void) { tucked_in(); }')
        run("gcc", "-g", "-nostdlib", f"{name}.c", "-o", name)
    run("dwz", *version, "-m", "common", "a", "b")
    assert ".debug_info" not in tool("readelf", "-SW", folder / "common")
    sample_every_instruction(folder / "a", folder, "_start")
    assert "tucked_in (inlined)" in counts(percore, "--inline")[0]


@pytest.mark.sanitize
def test_siblings_that_lead_back_among_the_children_do_not_hang(percore, folder):
    path = link(folder, {"a.s": ".text; start:" + function("outer") + """
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 0xb, 0, 0          # a unit: start, size
        .byte 2, 0x2e, 1, 0x11, 1, 0x12, 0xb, 0, 0          # a function: start, size
        .byte 3, 0x1d, 0, 0x11, 1, 0x12, 0xb, 3, 8, 0, 0    # an inlined call: start, size, name
        .byte 4, 0x39, 1, 1, 0x13, 0, 0, 0                  # a namespace: sibling
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .quad start; .byte 4
        .byte 2; .quad start; .byte 4
        .byte 3; .quad start; .byte 4; .asciz "inner"; .byte 0
        .rept 64; .byte 4; .long . + 4 - unit; .endr
        .skip 65; end:"""})
    MadeUp(chains=True).run(path, [functions(path)["outer"]]).save(folder)
    assert "inner (inlined)" in counts(percore, "--inline", timeout=30)[0]
