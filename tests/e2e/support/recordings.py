"""Making recordings with exact contents, and counting what is in them with each reader."""
import json
import os
import re
import struct
import subprocess

from support.runner import wait_until

# A sample for each page fault. The buffer holds 35,000 of them, however late it is drained.
FAULTS = ("-e", "page-faults:u", "-c", "1", "-m", "2M")
FORMS = {"directory": (), "single": ("--single-file",), "compressed": ("-z",),
         "single-compressed": ("--single-file", "-z")}
CPUS = sorted(os.sched_getaffinity(0))


def symbols(reader, path="perf.data"):
    """The function of each sample, in time order, as perf or percore names it."""
    text = reader("script", "-f", "-i", path, "-G", "-F", "ip,sym").stdout
    return [line.split(None, 1)[-1].strip() for line in text.splitlines() if line.strip()]


def touches(reader, path="perf.data"):
    return symbols(reader, path).count("touch_pages")


def assert_touches(count, readers, path="perf.data"):
    """Every reader finds so many samples in touch_pages(), and the same number in all."""
    seen = [symbols(reader, path) for reader in readers]
    assert [names.count("touch_pages") for names in seen] == [count] * len(seen)
    assert len({len(names) for names in seen}) == 1


def info(percore, path="perf.data"):
    return percore.json("info", "-f", "--json", "-i", path)


def timeline(directory):
    return [json.loads(line) for line in (directory / "timeline.jsonl").read_text().splitlines()]


def records(data):
    """(type, bytes) for each record. The last must be whole."""
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        assert 8 <= size <= len(data) - at, f"a torn record at byte {at}"
        yield kind, data[at:at + size]
        at += size


def data_section(path):
    content = path.read_bytes()
    offset, size = struct.unpack_from("<QQ", content, 40)
    return content[offset:offset + size]


def pieces(folder, name="perf.data"):
    return sorted(path for path in folder.iterdir()
                  if re.fullmatch(re.escape(name) + r"\.\d{16}", path.name))


def wait_for_touches(percore, count, path="perf.data"):
    """Until a recording that is being written holds so many."""
    def stored():
        text = percore("script", "-f", "-i", path, "-G", "-F", "ip,sym", status=None).stdout
        return text.count("touch_pages") >= count
    wait_until(stored, f"{count} samples in {path}")


class Served:
    """Runs a command line that ends in the workload on_request, and makes requests of that."""

    def __init__(self, runner, *args, **options):
        self.runner = runner
        self.process = runner.start(*args, stdin=subprocess.PIPE, **options)
        self.greeting = self.process.stdout.readline()
        assert self.greeting, self.process.stderr.read()

    def touch(self, count, cpu=""):
        self.process.stdin.write(f"{count} {cpu}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"

    def finish(self, status=0):
        return self.runner.finish(self.process, status)
