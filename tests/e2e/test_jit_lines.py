"""Source lines from a jitdump, whichever runtime wrote it."""
import shutil
import struct
from pathlib import Path

import pytest

from support.made_up import PID, MadeUp, counts, tool

START, SIZE = 0x10000, 0x100
V8, OTHER = 0xdeadbeef, 0
EM_386, EM_X86_64 = 3, 62
ROWS = {0: 10, 0x50: 11, 0xe0: 12}  # offset: line
SAMPLED = {0x08: 1, 0x58: 2, 0xe8: 4}  # offset: samples
RIGHT = {"a.js:10": 1, "a.js:11": 2, "a.js:12": 4}


def record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 0) + body


def function(rows=ROWS, shift=0, start=START, name="JS:*f a.js:1:1", file=b"a.js", count=None):
    table = struct.pack("<QQ", start, len(rows) if count is None else count) + b"".join(
        struct.pack("<QII", start + offset + shift, line, 0) + file + b"\0"
        for offset, line in rows.items())
    load = struct.pack("<IIQQQQ", PID, PID, start, start, SIZE, start)
    return (record(2, table + bytes(-len(table) % 8))
            + record(0, load + name.encode() + b"\0" + b"\x90" * SIZE))


def source_lines(percore):
    return {Path(key).name: count for key, count in counts(percore, sort="srcline")[0].items()}


@pytest.fixture
def lines_of(percore, folder):
    """Samples by source line in the function at START, which must keep its name."""
    def report(writer, *functions, machine=EM_X86_64):
        dump = folder / f"jit-{PID}.dump"
        dump.write_bytes(struct.pack("<6IQQ", 0x4a695444, 1, 40, machine, writer, PID, 0, 0)
                         + b"".join(functions))
        made = MadeUp().map(dump, 0x1000, 0x1000).map("//anon", START, 0x1000)
        made.sample(*(START + offset for offset, count in SAMPLED.items() for _ in range(count)))
        made.save(folder)
        (name, samples), = counts(percore)[0].items()
        assert name.startswith("JS:f") and samples == 7
        return {key: count for key, count in source_lines(percore).items()
                if key.rpartition(":")[2] in ("10", "11", "12")}
    return report


@pytest.mark.sanitize
@pytest.mark.parametrize("writer, shift, machine", [
    (V8, 0x40, EM_X86_64), (V8, 0x34, EM_386), (OTHER, 0x40, EM_X86_64), (OTHER, 0, EM_X86_64)],
    ids=["v8", "v8-32", "llvm", "java"])
def test_each_writers_addresses(lines_of, writer, shift, machine):
    assert lines_of(writer, function(shift=shift), machine=machine) == RIGHT


@pytest.mark.sanitize
def test_table_that_fits_both_ways_is_settled_by_another(lines_of):
    unclear = function({0x40: 10, 0x90: 11})
    plain, shifted = (function(shift=shift, start=START + SIZE) for shift in (0, 0x40))
    assert lines_of(OTHER, unclear) == {}
    assert lines_of(OTHER, unclear, plain) == {"a.js:10": 2, "a.js:11": 4}
    assert lines_of(OTHER, plain, unclear) == {"a.js:10": 2, "a.js:11": 4}
    assert lines_of(OTHER, unclear, shifted) == {"a.js:10": 1, "a.js:11": 6}
    assert lines_of(V8, unclear) == {"a.js:10": 1, "a.js:11": 6}


@pytest.mark.sanitize
@pytest.mark.parametrize("damage", [
    {"count": 2}, {"count": 4}, {"count": 2**63}, {"rows": {0: 10, SIZE + 0x41: 11}},
    {"rows": {-0x41: 10, 0x50: 11}}, {"rows": {0: 10, 0xe0: 12, 0x50: 11}}, {"file": b"\xff"},
    {"file": b"\1\0\0\7garbled"}], ids=str)
@pytest.mark.parametrize("writer, shift", [(V8, 0x40), (OTHER, 0)], ids=["v8", "java"])
def test_damaged_table_is_dropped_alone(lines_of, writer, shift, damage):
    assert lines_of(writer, function(shift=shift, **damage)) == {}
    damaged = function(shift=shift, start=START + SIZE, **damage)
    assert lines_of(writer, damaged, function(shift=shift)) == RIGHT


@pytest.mark.sanitize
def test_script_name_that_v8_garbled_is_taken_from_the_function(lines_of):
    garbled = function(shift=0x40, name="JS:*f /my files/a.js:1:1", file=b"\1\2\0\0garbage!\0\7")
    assert lines_of(V8, garbled) == RIGHT


@pytest.mark.parametrize("tier", "~^")
def test_rows_that_count_bytecodes_are_not_used(lines_of, tier):
    assert lines_of(V8, function(shift=0x40, name=f"JS:{tier}f a.js:1:1")) == {}


SCRIPT = """function crunch(cells, n) {
  let s = cells[0] | 0;
  for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0;
  cells[1] = s;
}
const cells = new Int32Array(2), until = process.cpuUsage().user + 4e5;
%PrepareFunctionForOptimization(crunch); crunch(cells, 9); crunch(cells, 9);
%OptimizeFunctionOnNextCall(crunch); %NeverOptimizeFunction(main);
function main() { while (process.cpuUsage().user < until) crunch(cells, 1e6); }
main();
"""


def test_node_blames_the_loop(percore, folder):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    (folder / "a.js").write_text(SCRIPT)
    percore("record", "-q", "-e", "cpu-clock:u", "node", "--perf-prof", "--allow-natives-syntax",
            "--no-use-osr", "a.js")
    hot = percore.json("annotate", "--json")["functions"][0]
    assert hot["symbol"].startswith("JS:crunch")
    in_loop = sum(line["samples"] for line in hot["lines"] if line["line"] == 3)
    assert in_loop > 0.97 * hot["samples"]
    assert "Math.imul" in percore("annotate", "--stdio", hot["symbol"]).stdout


PROGRAM = """int main(void) {
  volatile unsigned sum = 0;
  for (unsigned i = 0; i < 100000000; i++) sum += i;
  return 0;
}
"""


def test_llvm_blames_the_loop(percore, folder):
    if not (shutil.which("lli") and shutil.which("clang")):
        pytest.skip("lli and clang are not installed")
    (folder / "a.c").write_text(PROGRAM)
    tool("clang", "-g", "-c", "-emit-llvm", folder / "a.c", "-o", folder / "a.bc")
    percore("record", "-q", "-e", "cpu-clock:u", "lli", "-jit-kind=mcjit", "a.bc",
            env={"JITDUMPDIR": str(folder)})
    if not list(folder.glob(".debug/jit/*/jit-*.dump")):
        pytest.skip("this LLVM writes no jitdump")
    assert source_lines(percore)["a.c:3"] >= counts(percore)[0]["main"] - 2
