"""ELF files whose section headers are missing or damaged: the segments have to do."""
import random
import re
import shutil
import struct

import pytest

from support.made_up import (BASE, MadeUp, build_id, code_segment, counts, functions, names,
                             sample_every_instruction, tool)
from support.places import needs
from support.stacks import OPTIMISED, record, stacks


def table_offset(data):
    return struct.unpack_from("<Q", data, 0x28)[0]


def removed(data):
    """As sstrip leaves it."""
    return data[:0x28] + bytes(8) + data[0x30:0x3c] + bytes(4) + data[0x40:table_offset(data)]


def cut_off(data):
    return data[:table_offset(data) + 100]


def overwritten(data):
    at = table_offset(data)
    return data[:at] + random.Random(1).randbytes(len(data) - at)


def zeroed(data):
    return data[:table_offset(data)].ljust(len(data), b"\0")


def spoil(path, damage=removed):
    path.write_bytes(damage(path.read_bytes()))


@pytest.fixture
def copy_of(workload, folder):
    return lambda name, *flags: folder / shutil.copy(workload(name, *flags), folder)


@pytest.mark.sanitize
@pytest.mark.parametrize("damage", [removed, cut_off, overwritten, zeroed])
@pytest.mark.parametrize("style", ["sysv", "gnu"])
def test_every_dynamic_symbol_is_found(percore, copy_of, folder, style, damage):
    path = copy_of("stacks", "-rdynamic", "-Dstatic=", f"-Wl,--hash-style={style}")
    at = {name: int(address, 16) for address, name
          in re.findall(r"^(\w+) \w+ T (\w+)$", tool("nm", "-DS", path), re.MULTILINE)}
    MadeUp().run(path, at.values()).save(folder)
    spoil(path, damage)
    assert len(at) > 10 and names(percore) == list(at)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [("-fuse-ld=bfd",), ("-fuse-ld=bfd", "-no-pie"),
                                   ("-fuse-ld=lld",), ("-fuse-ld=mold",),
                                   ("-fcf-protection", "-Wl,-z,ibtplt,-z,now")])
def test_plt_stubs_are_found_in_the_code(percore, copy_of, folder, flags):
    if flags[0].startswith("-fuse-ld"):
        needs("ld." + flags[0][9:])
    path = copy_of("named", *flags)
    calls = re.findall(r"(?:call|bl)\s+(\w+) <", tool("objdump", "-d", "--disassemble=first", path))
    stubs = sorted({int(each, 16) + 4 for each in calls})
    MadeUp().run(path, [*stubs, functions(path)["first"]]).save(folder)
    expected = names(percore)[:-1]
    spoil(path)
    assert "mmap@plt" in expected and names(percore) == [*expected, "[unknown]"]


@pytest.mark.sanitize
def test_function_without_a_name_is_one_row_and_can_be_annotated(percore, copy_of, folder):
    path = copy_of("named")
    addresses = sample_every_instruction(path, folder, "first")
    spoil(path)
    (name, count), = counts(percore)[0].items()
    function, = percore.json("annotate", "--json", name)["functions"]
    assert count == len(addresses)
    assert [int(each["address"], 16) for each in function["instructions"]] == addresses


@pytest.mark.parametrize("damage", [removed, cut_off])
def test_debug_file_is_found_by_build_id(percore, copy_of, folder, damage):
    path = copy_of("named")
    id = build_id(path).hex()
    debug = folder / f"root/usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", path, debug)
    MadeUp().run(path, [functions(path)["first"]]).save(folder)
    spoil(path, damage)
    path.rename(folder / "root" / path.name)
    assert counts(percore, "--symfs", "root", sort="sym,srcfile")[0] == {"first|named.c": 1}


@pytest.mark.parametrize("damage", [removed, cut_off, overwritten])
def test_stacks_are_whole(percore, copy_of, damage):
    path = copy_of("stacks", *OPTIMISED, "-rdynamic", "-Dstatic=")
    spoil(path, damage)
    record(percore, path)
    found = {tuple(stack[stack.index("leaf"):][:4]) for stack in stacks(percore) if "leaf" in stack}
    assert found == {("leaf", "middle", "outer", "main")}


def test_stub_without_rules_leads_to_its_caller(percore, copy_of):
    needs("ld.lld")
    path = copy_of("stub", *OPTIMISED, "-fuse-ld=lld", "-rdynamic", "-Dstatic=")
    spoil(path)
    percore("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,2048", path)
    in_stub = {tuple(stack[1:3]) for stack in stacks(percore) if stack[0] == "labs@plt"}
    assert in_stub == {("call_library", "main")}


@pytest.mark.sanitize
def test_damage_to_the_dynamic_tables_never_crashes(percore, workload, folder):
    path = workload("named", "-rdynamic")
    whole, (offset, _, size) = removed(path.read_bytes()), code_segment(path)
    dynamic = int(re.search(r"DYNAMIC +(\w+)", tool("readelf", "-lW", path))[1], 16)
    recording, dice = MadeUp(), random.Random(7)
    for number in range(200):
        mutant = bytearray(whole)
        for _ in range(dice.choice((2, 20))):
            at = dice.choice((dice.randrange(2000), dynamic + dice.randrange(400)))
            mutant[at] = dice.choice((0, 255, dice.randrange(256)))
        (folder / f"{number}").write_bytes(mutant)
        start = BASE + (number << 20)
        recording.map(folder / f"{number}", start, size, offset)
        recording.sample(*range(start, start + size, 0x18))
    recording.save(folder)
    assert {"exported", "mmap@plt"} <= set(counts(percore)[0])
