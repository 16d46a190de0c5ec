"""Recordings of machines that are not at hand, with a timeline."""
import json
import struct

from support.perfdata import CALLCHAIN, CONTEXT_KERNEL, KERNEL, Event, as_file, padded, record

MS = 1000000
START = 1000 * MS
TEXT = 0xffffffff81000000


def timeline_records(entries):
    text = "".join(json.dumps(entry) + "\n" for entry in entries).encode()
    return [record(69, bytes(8) + b"PCORETL1" + padded(text[at:at + 60000]))
            for at in range(0, len(text), 60000)]


class Machine:
    """Sockets of cores of two threads, numbered in a row. All code is the kernel's, so that a list
    of symbols is all that it takes to name it. Times are in ms from the start."""

    def __init__(self, sockets, cores, host="big", unix_s=0):
        self.per_socket, self.count = 2 * cores, 2 * sockets * cores
        self.online = set(range(self.count))
        self.event = Event(extra=CALLCHAIN)
        self.addresses = {"_text": TEXT}
        self.entries = []
        self.records = [self.event.comm("server", 10), self.event.comm("backup", 20),
                        record(1, struct.pack("<iiQQQ", -1, 0, TEXT, 1 << 24, TEXT)
                               + padded("[kernel.kallsyms]_text") + self.event.trailer(0, 0, 0),
                               KERNEL)]
        self.note("start", 0, version=1, mode="system", kernel_allowed=True, host=host,
                  wall_ns=unix_s * 1000 * MS)
        self.snapshot(0)

    def note(self, kind, ms, **more):
        self.entries.append({"type": kind, "time_ns": START + int(ms * MS), **more})

    def snapshot(self, ms):
        cores = [{"socket": first // self.per_socket, "die": 0,
                  "core": first % self.per_socket // 2,
                  "cpus": ",".join(map(str, self.online & {first, first + 1}))}
                 for first in range(0, self.count, 2) if self.online & {first, first + 1}]
        self.note("topology", ms, present=f"0-{self.count - 1}", cores=cores,
                  online=",".join(map(str, self.online)))

    def switch(self, ms, kind, cpus):
        for cpu in cpus:
            self.note(kind, ms, cpu=cpu)
        self.online ^= set(cpus)
        self.snapshot(ms)

    def sample(self, ms, cpu, stack, pid=10, period_ms=10):
        """stack is names, from the root."""
        chain = [self.addresses.setdefault(name, TEXT + 16 * len(self.addresses)) + 8
                 for name in reversed(stack)]
        self.records.append(self.event.sample(START + int(ms * MS), chain[0], pid, cpu=cpu,
                                              period=period_ms * MS, mode=KERNEL,
                                              chain=[CONTEXT_KERNEL, *chain]))

    def lose(self, ms, cpu, count):
        self.note("totals", ms, cpu=cpu, lost=count)

    def save(self, folder, end_ms, name="perf.data"):
        """Gives the options that read it with names."""
        self.note("end", end_ms, reason="exit")
        (folder / name).write_bytes(
            as_file([self.event], timeline_records(self.entries) + self.records))
        last = TEXT + 16 * len(self.addresses)
        (folder / "kallsyms").write_text("".join(
            f"{address:x} T {name}\n"
            for name, address in {**self.addresses, "_etext": last}.items()))
        return ["-i", name, "--kallsyms", "kallsyms"]


def eventful_machine():
    """272 CPUs for a second, with a sample every 10 ms. Sockets 0 to 2 serve in the first half,
    and socket 0 compresses in the second. Socket 2 is offline from 600 to 800 ms, and CPU 140 goes
    unwatched for 20 ms after that. CPU 3 loses 7 samples."""
    machine = Machine(sockets=4, cores=34)
    for ms in range(0, 500, 10):
        for cpu in range(204):
            machine.sample(ms, cpu, ["main", "serve", "parse" if cpu % 4 else "reply"])
    for ms in range(500, 1000, 10):
        for cpu in range(68):
            machine.sample(ms, cpu, ["main", "compress"], pid=20)
    machine.switch(600, "offline", range(136, 204))
    machine.switch(800, "online", range(136, 204))
    machine.note("gap", 800, cpu=140, length_ns=20 * MS, cause="hotplug")
    machine.lose(700, 3, 7)
    return machine
