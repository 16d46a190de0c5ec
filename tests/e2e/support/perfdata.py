"""Builds recordings by hand, for cases that no recorder here produces on demand."""
import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD = (1 << bit for bit in range(9))
RAW, BRANCH_STACK, WEIGHT, IDENTIFIER = 1 << 10, 1 << 11, 1 << 14, 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
KERNEL, USER, MMAP_DATA = 1, 2, 1 << 13
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
FLAG_INHERIT, FLAG_SAMPLE_ID_ALL = 1 << 1, 1 << 18


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Event:
    """An event, which makes its own records. They all have the fields of USUAL."""

    def __init__(self, name="cpu-clock", id=1, extra=0, size=128, kind=1, config=0, read_format=0,
                 flags=0, branch_type=0, sig_data=0):
        self.name, self.id, self.extra = name, id, extra
        attr = struct.pack("<IIQQQQQ", kind, size, config, 1, USUAL | extra, read_format,
                           FLAG_SAMPLE_ID_ALL | flags)
        attr = attr.ljust(72, b"\0") + words(branch_type)
        self.attr = (attr.ljust(120, b"\0") + words(sig_data)).ljust(size, b"\0")[:size]

    def trailer(self, pid, tid, time):
        return struct.pack("<IIQQQ", pid, tid, time, 0, self.id)

    def sample(self, time, ip=0x1000, pid=10, tid=None, period=1, cpu=0, chain=None, before=b"",
               after=b"", mode=USER):
        """before and after are the fields on either side of the call chain."""
        body = struct.pack("<QQIIQQQ", self.id, ip, pid, tid or pid, time, cpu, period) + before
        if self.extra & CALLCHAIN:
            chain = [CONTEXT_USER, ip] if chain is None else chain
            body += words(len(chain), *chain)
        return record(9, body + after, mode)

    def comm(self, name, pid=10, tid=None, time=0):
        return record(3, struct.pack("<II", pid, tid or pid) + padded(name)
                      + self.trailer(pid, tid or pid, time))

    def mmap(self, path, start=0x1000, size=0x1000, pid=10, time=0, data=False):
        return record(1, struct.pack("<IIQQQ", pid, pid, start, size, 0) + padded(path)
                      + self.trailer(pid, pid, time), USER | MMAP_DATA * data)

    def fork(self, pid, parent, time, kind=7):
        return record(kind, struct.pack("<IIIIQ", pid, parent, pid, parent, time)
                      + self.trailer(parent, parent, time))

    def exit(self, pid, parent, time):
        return self.fork(pid, parent, time, kind=4)

    def deferred(self, cookie, frames, time, pid=10):
        return record(22, words(cookie, len(frames), *frames) + self.trailer(pid, pid, time), USER)


def event_names(events):
    def entry(event):
        name = padded(event.name)
        return event.attr + struct.pack("<II", 1, len(name)) + name + words(event.id)
    return struct.pack("<II", len(events), len(events[0].attr)) + b"".join(map(entry, events))


def as_file(events, records):
    data, names = b"".join(records), event_names(events)
    ids = words(*(event.id for event in events))
    attrs = b"".join(event.attr + words(104 + 8 * at, 8) for at, event in enumerate(events))
    start = 104 + len(ids) + len(attrs)
    header = b"PERFILE2" + words(104, len(attrs) // len(events), 104 + len(ids), len(attrs),
                                 start, len(data), 0, 0, 1 << 12, 0, 0, 0)
    return header + ids + attrs + data + words(start + len(data) + 16, len(names)) + names


def as_pipe(events, records):
    attrs = b"".join(record(64, event.attr + words(event.id)) for event in events)
    return (b"PERFILE2" + words(16) + attrs + record(80, words(12) + event_names(events))
            + b"".join(records))


def zstd_frame(blocks):
    """A frame of stored blocks (bytes) and of runs ((byte, count)), without any compressor."""
    frame = b"\x28\xb5\x2f\xfd\x00\x58"
    for block in blocks:
        kind, data, size = (0, block, len(block)) if isinstance(block, bytes) else \
            (1, bytes(block[:1]), block[1])
        frame += struct.pack("<I", size << 3 | kind << 1)[:3] + data
    return frame


def compressed(stream, piece=1000, second_kind=False):
    """Cuts a zstd stream into records, with no regard for the records inside."""
    pieces = [stream[at:at + piece] for at in range(0, len(stream), piece)]
    if second_kind:
        return [record(83, words(len(data)) + data + bytes(-len(data) % 8)) for data in pieces]
    return [record(81, data) for data in pieces]


def tracing_data(system, formats):
    """The record of a pipe that holds these texts of tracefs's format files."""
    data = b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096)
    data += b"header_page\0" + words(0) + b"header_event\0" + words(0)
    data += struct.pack("<II", 0, 1) + system.encode() + b"\0" + struct.pack("<I", len(formats))
    data += b"".join(words(len(text)) + text.encode() for text in formats) + bytes(16)
    data += bytes(-len(data) % 8)
    return record(66, struct.pack("<II", len(data), 0)) + data
