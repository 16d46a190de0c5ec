"""Recordings with samples at chosen addresses, for asking percore what it calls each of them."""
import re
import struct
import subprocess

PID = 4242
BASE = 0x7f0000000000
KERNEL, USER = 1, 2
CONTEXT_USER = -512
HAS_BUILD_ID = 1 << 14


def tool(*words):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True,
                          text=True).stdout


def build_id(path):
    found = re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))
    return bytes.fromhex(found[1]) if found else b""


def code_segment(path):
    """The file offset, the address and the size of the code."""
    found = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", tool("readelf", "-lW", path))
    return [int(field, 16) for field in found.groups()]


def functions(path):
    """Address by name, as nm has them."""
    return {name: int(address, 16) for address, name
            in re.findall(r"^(\w+) [tTwW] (.*)$", tool("nm", path), re.MULTILINE)}


def padded(text):
    data = str(text).encode() + b"\0"
    return data + bytes(-len(data) % 8)


class MadeUp:
    """One process, in the pipe format, on the monotonic clock."""

    def __init__(self, chains=False):
        self.chains = chains
        fields = 1 | 2 | 4 | 32 * chains  # IP, TID, TIME, CALLCHAIN
        flags = 1 << 18 | 1 << 25  # sample_id_all, use_clockid
        attr = struct.pack("<IIQQQQQ44xi", 1, 128, 0, 1, fields, 0, flags, 1).ljust(128, b"\0")
        self.data = bytearray(b"PERFILE2" + struct.pack("<Q", 16))
        self.add(64, 0, attr + struct.pack("<Q", 1))
        self.time = 0

    def add(self, kind, misc, body):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def map(self, path, start, size, offset=0, id=b"", mode=USER):
        pid = PID if mode == USER else 0xffffffff
        self.add(10, mode | (HAS_BUILD_ID if id else 0),
                 struct.pack("<IIQQQB3x20sII", pid, pid, start, size, offset, len(id), id, 5, 2)
                 + padded(path) + struct.pack("<IIQ", pid, pid, 0))
        return self

    def sample(self, *addresses, mode=USER, time=None):
        for address in addresses:
            self.time = time or self.time + 1
            chain = struct.pack("<QqQ", 2, CONTEXT_USER, address) if self.chains else b""
            self.add(9, mode, struct.pack("<QIIQ", address, PID, PID, self.time) + chain)
        return self

    def run(self, program, addresses):
        """Maps a program, and takes a sample at each of the addresses that its headers give."""
        offset, address, size = code_segment(program)
        self.map(program, BASE + address, size, offset, build_id(program))
        return self.sample(*(BASE + each for each in addresses))

    def save(self, folder, name="perf.data"):
        (folder / name).write_bytes(self.data)


def names(percore, *options, **more):
    """The function of each sample, in order."""
    text = percore("script", "-G", "-F", "ip,sym", *options, **more).stdout
    return [line.split(None, 1)[1].strip() for line in text.splitlines()]


def counts(percore, *options, sort="sym", **more):
    """Samples by row of a flat report, and all that it said."""
    result = percore("report", "--stdio", "--no-children", "-g", "none", "-n", "-t", "|",
                     "--percent-limit", "0", "--sort", sort, *options, **more)
    rows = [line.split("|", 2) for line in result.stdout.splitlines()
            if line.strip() and not line.startswith("#")]
    found = {}
    for _, samples, key in rows:
        key = re.sub(r"\[[.k]\] ", "", "|".join(part.strip() for part in key.split("|")))
        found[key] = found.get(key, 0) + int(samples)
    return found, result.stdout + result.stderr


def sample_every_instruction(path, folder, function):
    code = tool("objdump", "-d", f"--disassemble={function}", "--no-show-raw-insn", path)
    addresses = [int(each, 16) for each in re.findall(r"^ +(\w+):\t", code, re.MULTILINE)]
    MadeUp(chains=True).run(path, addresses).save(folder)
    return addresses


def inline_stacks(percore):
    """For each sample, its frames as (function, file:line), innermost first."""
    text = percore("script", "--inline", "-F", "ip,sym,srcline").stdout
    return [[(name.strip(), place) for name, place
             in re.findall(r"^\s*\w+ (.*)\n +(\S+:\d+)", block, re.MULTILINE)]
            for block in text.split("\n\n") if block.strip()]
