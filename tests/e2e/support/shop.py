"""A made-up recording of tracepoints that have every kind of field."""
import struct

from support.perfdata import CALLCHAIN, CONTEXT_USER, RAW, Event, as_pipe, tracing_data

COMMON = [("unsigned short common_type", 2, 0), ("unsigned char common_flags", 1, 0),
          ("unsigned char common_preempt_count", 1, 0), ("int common_pid", 4, 1)]


def format_of(name, id, own, printed):
    text, offset = f"name: {name}\nID: {id}\nformat:\n", 0
    for at, (declared, size, signed) in enumerate(COMMON + own):
        text += "\n" * (at == len(COMMON))
        text += f"\tfield:{declared};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
        offset += size
    return text + f"\nprint fmt: {printed}\n"


FORMATS = [
    format_of("order", 7, [("long bytes", 8, 1), ("int state", 4, 1), ("int count", 4, 1),
                           ("char comm[8]", 8, 0), ("unsigned long args[2]", 16, 0),
                           ("unsigned char mac[4]", 4, 0), ("__data_loc char[] item", 4, 0)],
              '"item=%s state=%s count=%d bytes=%ld", __get_str(item), '
              '__print_symbolic(REC->state, { 0, "NEW" }, { 1, "PAID" }), '
              'REC->count * REC->state, REC->bytes'),
    format_of("order_lost", 8, [("unsigned long count", 8, 0)], '"count=%lu", REC->count'),
]


class Shop:
    """A recording of two tracepoints and a clock, all with call chains."""

    def __init__(self):
        self.events = [Event("shop:order", 1, RAW | CALLCHAIN, kind=2, config=7),
                       Event("shop:order_lost", 2, RAW | CALLCHAIN, kind=2, config=8),
                       Event("cpu-clock", 3, CALLCHAIN)]
        self.records = [tracing_data("shop", FORMATS), self.events[0].comm("till")]

    def add(self, event, raw, caller=0x2000, pid=10):
        raw += bytes(-(len(raw) + 4) % 8)
        self.records.append(self.events[event].sample(
            len(self.records), pid=pid, chain=[CONTEXT_USER, 0x1000, caller],
            after=struct.pack("<I", len(raw)) + raw))
        return self

    def order(self, size=1, state=0, count=1, comm=b"x", args=(0, 0), mac=b"", item=b"tea",
              pid=10, **more):
        raw = struct.pack("<HBBiqii8s2Q4sHH", 7, 0, 0, pid, size, state, count, comm, *args, mac,
                          56, len(item) + 1)
        return self.add(0, raw + item + b"\0", pid=pid, **more)

    def lost(self, count):
        return self.add(1, struct.pack("<HBBiQ", 8, 0, 0, 10, count))

    def tick(self):
        self.records.append(self.events[2].sample(len(self.records), period=1000))
        return self

    def save(self, folder, name="perf.data"):
        (folder / name).write_bytes(as_pipe(self.events, self.records))
