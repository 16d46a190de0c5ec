"""Names from ELF files, debug files and kallsyms, asked for at chosen addresses."""
import os
import random
import re
import shutil
import struct

import pytest

from support.debug_files import served_by, split
from support.made_up import (KERNEL, MadeUp, build_id, code_segment, counts, functions,
                             inline_stacks, names, sample_every_instruction, tool)
from support.places import WORKLOADS, needs


@pytest.fixture
def program(workload, folder):
    """A copy of `named`, and a recording with a sample in first() and one in exported()."""
    def make(*flags):
        path = folder / "named"
        shutil.copy(workload("named", *flags), path)
        at = functions(path)
        MadeUp().run(path, [at["first"] + 4, at["exported"]]).save(folder)
        return path
    return make


def lines(percore, **more):
    return set(counts(percore, sort="srcfile", **more)[0])


@pytest.mark.parametrize("flags", [("-fuse-ld=bfd",), ("-fuse-ld=lld",), ("-fuse-ld=mold",),
                                   ("-fcf-protection", "-Wl,-z,ibtplt,-z,now"), ("-static",)])
def test_plt_stubs_have_the_names_of_what_they_call(percore, workload, folder, flags):
    if flags[0].startswith("-fuse-ld"):
        needs("ld." + flags[0][9:])
    path = workload("named", *flags)
    if flags == ("-static",):  # its stubs lead to indirect functions, and objdump names none
        calls = re.findall(r"(?:call|bl)\s+(\w+) <\*ABS\*", tool("objdump", "-d", path)) or \
            re.findall(r"^ +(\w+):.*jmp", tool("objdump", "-d", "-j", ".plt", path), re.MULTILINE)
        MadeUp().run(path, {int(each, 16) for each in calls}).save(folder)
        assert "strlen@plt" in names(percore)
        return
    code = tool("objdump", "-d", "--disassemble=first", path)
    calls = re.findall(r"(?:call|bl)\s+(\w+) <", code)
    MadeUp().run(path, sorted({int(each, 16) + 4 for each in calls})).save(folder)
    assert sorted(names(percore)) == ["madvise@plt", "mmap@plt", "munmap@plt", "sysconf@plt"]


@pytest.mark.parametrize("flags", [(), ("-mbranch-protection=standard", "-no-pie",
                                        "-Wl,-z,force-bti,-z,pac-plt")])
def test_arm64_plt_stubs(percore, folder, flags):
    needs("aarch64-linux-gnu-gcc")
    path = folder / "arm"
    tool("aarch64-linux-gnu-gcc", "-D_GNU_SOURCE", WORKLOADS / "named.c", *flags, "-o", path)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", tool("aarch64-linux-gnu-objdump", "-d", path),
                       re.MULTILINE)
    MadeUp().run(path, [int(address, 16) + 8 for address, _ in stubs]).save(folder)
    assert len(stubs) > 5 and names(percore) == [name for _, name in stubs]


@pytest.mark.sanitize
@pytest.mark.parametrize("build", [(), ("-Wl,--build-id=none",)])
@pytest.mark.parametrize("place", ["named.debug", ".debug/named.debug"])
def test_debuglink_is_followed_but_not_to_another_build(
        percore, program, workload, folder, place, build):
    path = program(*build)
    split(path, folder / place)
    os.utime(folder / "perf.data")
    assert names(percore) == ["first", "exported"]
    assert lines(percore) == {"named.c"}

    tool("objcopy", "--only-keep-debug", workload("named", "-DNAME=second", *build), folder / place)
    assert names(percore) == ["[unknown]"] * 2
    said = counts(percore)[1]
    assert f"stripped, and the debug file {folder / place} is of another build" in said


@pytest.mark.sanitize
@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
@pytest.mark.parametrize("spoil, reason", [
    (lambda path: path.chmod(0), "is closed to this user"),
    (lambda path: os.truncate(path, 500), "is damaged")])
def test_debug_file_that_cannot_be_read_is_named(plain, program, folder, strip, spoil, reason):
    path, debug = program(), folder / "named.debug"
    tool("objcopy", "--only-keep-debug", path, debug)
    tool("objcopy", strip, f"--add-gnu-debuglink={debug}", path)
    assert lines(plain) == {"named.c"}
    spoil(debug)
    assert f"the debug file {debug} {reason}" in counts(plain, sort="srcfile")[1]
    debug.unlink()
    assert "the debug file" not in counts(plain, sort="srcfile")[1]


@pytest.mark.sanitize
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stripped_function_is_one_row_and_can_be_annotated(percore, workload, folder, linker):
    needs(f"ld.{linker}")
    path = shutil.copy(workload("named", f"-fuse-ld={linker}"), folder)
    addresses = sample_every_instruction(path, folder, "first")
    offset, address, _ = code_segment(path)
    name = f"{addresses[0] - address + offset:#018x}"
    tool("strip", path)
    assert counts(percore)[0] == {name: len(addresses)}
    function, = percore.json("annotate", "--json", name)["functions"]
    assert [(int(each["address"], 16), each["samples"]) for each in function["instructions"]] \
        == [(each, 1) for each in addresses]
    tool("objcopy", "--remove-section=.eh_frame_hdr", path)
    assert len(counts(percore)[0]) == len(addresses)


def test_debug_file_by_build_id_under_symfs(percore, program, folder):
    path = program()
    id = build_id(path).hex()
    split(path, folder / f"root/usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug")
    inside = folder / "root" / path.relative_to("/")
    inside.parent.mkdir(parents=True)
    path.rename(inside)
    assert names(percore) == ["[unknown]"] * 2
    assert names(percore, "--symfs", "root") == ["first", "exported"]
    assert "nowhere" in percore("script", "--symfs", "nowhere", status=1).stderr


def test_perfs_cache_is_searched(percore, perf, program):
    path = program()
    perf("buildid-cache", "--add", path)
    path.unlink()
    assert names(percore) == ["first", "exported"]


@pytest.mark.sanitize
def test_minidebuginfo_adds_to_the_dynamic_symbols(percore, program, folder):
    needs("xz")
    path = program("-shared", "-fPIC")
    mini = folder / "mini"
    tool("objcopy", "--only-keep-debug", path, mini)
    tool("objcopy", "-S", "--keep-symbol=first", mini)
    tool("xz", mini)
    tool("strip", path)
    assert names(percore) == ["[unknown]", "exported"]
    tool("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", path)
    assert names(percore) == ["first", "exported"]


@pytest.mark.sanitize
@pytest.mark.parametrize("damage", ["cut", "fifo", "text"])
def test_what_is_no_longer_the_binary_gives_no_names(percore, program, damage):
    path = program()
    if damage == "fifo":
        path.unlink()
        os.mkfifo(path)
    else:
        path.write_bytes(path.read_bytes()[:5000] if damage == "cut" else b"text" * 100)
    assert names(percore) == ["[unknown]"] * 2
    assert {"cut": "damaged", "fifo": "not at its path", "text": "not ELF"}[damage] \
        in counts(percore)[1]


@pytest.mark.sanitize
def test_damaged_binaries_never_crash(percore, workload, folder):
    whole = workload("inlined", "-O2").read_bytes()
    recording, dice = MadeUp(chains=True), random.Random(7)
    for number in range(int(os.environ.get("PERCORE_MUTANTS", 100))):
        mutant = bytearray(whole)
        for _ in range(dice.choice((3, 30))):
            # Headers and symbols are at the start and the end, with DWARF before the latter.
            mutant[dice.randrange(-8000, 2000)] = dice.choice((0, 255, dice.randrange(256)))
        (folder / f"{number}").write_bytes(mutant)
        start = (number + 1) << 20
        recording.map(folder / f"{number}", start, 0x1000, 0x1000)
        recording.sample(*range(start, start + 0x300, 0x18))
    recording.save(folder)
    assert "inner" in percore("script", "--inline", "-F", "+srcline").stdout
    assert "outer" in percore("annotate", "--no-asm", "--percent-limit", "0").stdout


def test_unterminated_dwarf_strings_are_refused(percore, program, folder):
    path, strings = program(), folder / "strings"
    tool("objcopy", f"--dump-section=.debug_str={strings}", path)
    strings.write_bytes(strings.read_bytes()[:-1] + b"x")
    tool("objcopy", f"--update-section=.debug_str={strings}", path)
    said = percore("script", "-F", "+srcline")
    assert "first" in said.stdout and "cannot read its debug information" in said.stderr


def test_a_new_hard_link_is_no_change(percore, program, folder):
    os.link(program("-Wl,--build-id=none"), folder / "link")
    assert names(percore) == ["first", "exported"]


@pytest.mark.slow_except("g++ -gdwarf-5", "g++ -gdwarf-4 -gz", "clang++ -gdwarf-4 -gsplit-dwarf")
@pytest.mark.sanitize_only("g++ -gdwarf-5", "clang++ -gdwarf-4 -gsplit-dwarf")
@pytest.mark.parametrize("compiler", ["g++ -gdwarf-5", "g++ -gdwarf-4 -gz", "clang++ -g",
                                      "g++ -g -gsplit-dwarf", "clang++ -gdwarf-4 -gsplit-dwarf"])
def test_inlines_and_lines_agree_with_llvm(percore, folder, compiler):
    needs(compiler.split()[0], "llvm-addr2line")
    path = folder / "mangled"
    tool(*compiler.split(), "-O2", "-c", WORKLOADS / "mangled.cc", "-o", folder / "mangled.o")
    tool("g++", folder / "mangled.o", "-o", path)
    addresses = sample_every_instruction(path, folder, "main")
    answers = tool("llvm-addr2line", "-aie", path, *map(hex, addresses)).split("0x")[1:]
    expected = [re.findall(r"([^/\s]+:[1-9]\d*)", answer) for answer in answers]
    assert max(map(len, expected)) > 5
    assert [[place for _, place in stack] for stack in inline_stacks(percore)] == expected


@pytest.mark.sanitize
@pytest.mark.parametrize("change", ["delete", "fifo", "rebuild"])
def test_dwo_file_is_used_only_if_it_is_the_programs(percore, run, folder, change):
    build = ("gcc", "-D_GNU_SOURCE", "-g", "-gsplit-dwarf", "-c", WORKLOADS / "inlined.c")
    run(*build, "-O1")
    run("gcc", "inlined.o")
    sample_every_instruction(folder / "a.out", folder, "outer")
    assert "inner (inlined)" in counts(percore, "--inline")[0]
    (folder / "inlined.dwo").unlink()
    if change == "fifo":
        os.mkfifo(folder / "inlined.dwo")
    elif change == "rebuild":
        run(*build, "-O2")
    found, said = counts(percore, "--inline")
    assert list(found) == ["outer"] and said.count(".dwo files") == 1
    assert "inlined.c" in lines(percore)


@pytest.mark.sanitize
def test_go_table_is_read_and_damage_to_it_never_crashes(percore, workload, folder):
    at = functions(workload("named"))
    table = struct.pack("<I2xBB8Q", 0xfffffff1, 1, 8, 1, 0, at["first"], 72, 80, 80, 80, 80) \
        + b"main.go\0" + struct.pack("<5I", 0, 12, 8, 0, 0)
    (folder / "table").write_bytes(table)
    tool("objcopy", "-S", f"--add-section=.gopclntab={folder / 'table'}", workload("named"),
         folder / "whole")
    whole = (folder / "whole").read_bytes()
    offset = at["first"] - code_segment(folder / "whole")[1] + code_segment(folder / "whole")[0]
    recording = MadeUp()
    for number in range(len(table) + 1):  # the last is sound
        mutant = table[:number] + b"\xff" + table[number + 1:]
        (folder / f"{number}").write_bytes(whole.replace(table, mutant[:len(table)]))
        start = (number + 1) << 20
        recording.map(folder / f"{number}", start, 16, offset).sample(start + 7, start + 8)
    recording.save(folder)
    assert names(percore)[-2:] == ["main.go", "[unknown]"]


@pytest.fixture
def go_build(run, programs):
    needs("go")
    return lambda *flags: run("go", "build", *flags, "-o", "gopher", WORKLOADS / "gopher.go",
                              env={"GOCACHE": str(programs / "go-cache")}, timeout=600)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("linker", ["internal", "external", "external -extldflags=-fuse-ld=lld"])
def test_stripped_go_program_names_every_function(percore, go_build, folder, mode, linker):
    path = folder / "gopher"
    go_build(f"-buildmode={mode}", f"-ldflags=-linkmode={linker}")
    at = {name: address for name, address in functions(path).items()
          if re.fullmatch(r"(main|runtime|syscall)\.[\w.()*]+", name)
          and not name.endswith((".text", ".etext"))}
    tool("strip", path)
    MadeUp().run(path, at.values()).save(folder)
    assert len(at) > 500 and "main.(*pages).touch" in at
    assert names(percore) == [name.removesuffix(".abi0") for name in at]


@pytest.mark.slow
def test_go_is_told_to_use_frame_pointers(percore, go_build):
    go_build("-ldflags=-s")
    record = ("record", "-e", "page-faults:u", "-c", "1", "--call-graph")
    percore(*record, "dwarf,2048", "./gopher")
    assert "record Go with -g" in percore("report", "--stdio").stdout
    percore(*record, "fp", "./gopher")
    text = percore("report", "--stdio").stdout
    assert "Stacks:" not in text and "main.(*pages).touch (gopher) <- " in text


def test_dwz_file_is_found_and_archived(percore, workload, folder):
    needs("dwz")
    for name, flag in ("a", "-O1"), ("b", "-O2"):
        shutil.copy(workload("inlined", flag), folder / name)
    sample_every_instruction(folder / "a", folder, "outer")
    expected = inline_stacks(percore)
    assert ["inner", "middle", "outer"] in [[name.split()[0] for name, _ in stack]
                                            for stack in expected]
    tool("dwz", "-m", folder / "common", "-M", "common", folder / "a", folder / "b")
    assert inline_stacks(percore) == expected
    (folder / "common").rename(folder / "aside")
    assert "dwz" in percore("script", "--inline").stderr

    (folder / "aside").rename(folder / "common")
    split(folder / "a", folder / "a.debug")
    percore("archive")
    for name in "a", "a.debug", "common":
        (folder / name).unlink()
    assert inline_stacks(percore) == expected


def test_debuginfod_supplies_the_program_and_its_debug_file(percore, program, folder, server):
    path = program()
    split(path, folder / "away" / "debug")
    server.files = {"executable": path.read_bytes(),
                    "debuginfo": (folder / "away" / "debug").read_bytes()}
    path.unlink()
    assert names(percore) == ["[unknown]"] * 2
    env = served_by(server.server_port, folder)
    assert names(percore, env=env) == ["first", "exported"]
    assert lines(percore, env=env) == {"named.c"}


def test_debuginfod_is_not_trusted_about_the_build(percore, program, workload, folder, server):
    tool("strip", program())
    server.files = {"debuginfo": workload("named", "-DNAME=second").read_bytes()}
    assert names(percore, env=served_by(server.server_port, folder)) == ["[unknown]"] * 2


def test_a_silent_debuginfod_server_is_given_up(percore, program, folder, server):
    tool("strip", program())
    server.files = {"debuginfo": None}
    said = percore("script", env=served_by(server.server_port, folder, DEBUGINFOD_TIMEOUT="2"))
    assert "waiting for the server" in said.stderr and "going on without" in said.stderr
    assert said.stdout.count("[unknown]") == 2


def test_slow_work_shows_a_progress_bar_and_wipes_it(percore, program, folder, server):
    tool("strip", program())
    server.files = {"debuginfo": None}
    screen, terminal = os.openpty()
    env = served_by(server.server_port, folder, DEBUGINFOD_TIMEOUT="1", TERM="xterm")
    assert "No names" in percore("report", "--stdio", env=env, stderr=terminal).stdout
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert re.search(rb"ing +\[[# ]{30}\] +\d+%\x1b\[K\r\x1b\[K$", shown)


TEXT = 0xffffffff81000000
MODULE = 0xffffffffc0100000
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000100 T do_work
ffffffff81000200 t helper
ffffffff81000300 T _etext
ffffffffc0000040 t late\t[my_fs]
ffffffffc0000000 t early\t[my_fs]
ffffffffc0001000 t stranger\t[other]
"""


@pytest.mark.sanitize
def test_kallsyms_follows_a_kernel_and_a_module_that_moved(percore, folder):
    moved = TEXT + 0x2e00000
    MadeUp().map("[kernel.kallsyms]_text", moved, 0x1000, moved, b"\1" * 20, KERNEL) \
        .map("/lib/modules/x/my-fs.ko.xz", MODULE, 0x1000, 0, b"\2" * 20, KERNEL) \
        .sample(moved + 0x1ff, moved + 0x200, moved + 0x300, MODULE + 0x3f, MODULE + 0x40,
                mode=KERNEL).save(folder)
    assert names(percore) == ["[unknown]"] * 5, "the running kernel is another one"
    assert "--kallsyms" in counts(percore)[1]
    (folder / "kallsyms").write_text(KALLSYMS)
    expected = ["do_work", "helper", "[unknown]", "early", "late"]
    assert names(percore, "--kallsyms", "kallsyms") == expected
    for line_end in (" \r\n", "\r"):
        (folder / "copied").write_bytes(KALLSYMS.replace("\n", line_end).encode())
        assert names(percore, "--kallsyms", "copied") == expected

    (folder / "hidden").write_text(re.sub("(?m)^\\w+", "0" * 16, KALLSYMS))
    assert "no addresses" in percore("report", "--kallsyms", "hidden", status=1).stderr
    percore("archive", "--kallsyms", "kallsyms")
    assert names(percore) == expected


@pytest.mark.sanitize
def test_vmlinux_gives_names_lines_and_code(percore, workload, folder):
    image = workload("named", "-no-pie", "-Wl,--defsym=_text=_init")
    at = functions(image)
    MadeUp().map("[kernel.kallsyms]_text", TEXT, 0x10000, TEXT, build_id(image), KERNEL) \
        .sample(TEXT + at["first"] - at["_text"], mode=KERNEL).save(folder)
    assert names(percore, "-k", image) == ["first"]
    function, = percore.json("annotate", "--json", "-k", image)["functions"]
    assert function["lines"][0]["file"].endswith("named.c") and not function["problems"]
    assert int(function["instructions"][0]["address"], 16) == at["first"]
    assert "not the recording's kernel" in \
        percore("report", "-k", workload("named"), status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("packer, suffix", [("true", ""), ("xz", ".xz"), ("gzip", ".gz"),
                                            ("zstd", ".zst")])
def test_module_file_names_only_its_first_section(percore, folder, packer, suffix):
    needs(packer)
    source = folder / "m.c"
    source.write_text('void in_text(void) {}\nchar bulk[300000] = { 1 };\n'
                      '__attribute__((section(".init.text"))) void starting(void) {}\n')
    tool("gcc", "-c", source, "-o", folder / "m.o")
    tool("ld", "-r", "--build-id", folder / "m.o", "-o", folder / "m.ko")
    path = folder / f"m.ko{suffix}"
    MadeUp().map(path, MODULE, 0x1000, 0, build_id(folder / "m.ko"), KERNEL) \
        .sample(MODULE, mode=KERNEL).save(folder)
    tool(packer, folder / "m.ko")
    assert names(percore) == ["in_text"]
    path.write_bytes(path.read_bytes()[:-20])
    assert names(percore) == ["[unknown]"]
