"""A FUSE mount of one file, whose server can be made to hang.

It lies in a mount namespace of its own, and ends with its server, which frees all who hang on it.
Run as a program, this file is that server.
"""
import ctypes
import errno
import os
import select
import stat
import struct
import subprocess
import sys
from pathlib import Path

# A thread whose request the server has read cannot even be killed until the answer comes.
WAYS_TO_HANG = ("stops-reading", "stops-answering")

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, INIT, INTERRUPT, BATCH_FORGET = \
    1, 2, 3, 14, 15, 17, 18, 26, 36, 42
ROOT_NODE, FILE_NODE = 1, 2
KEEP_CACHE = 2


class HungMount:
    """path is the file's copy on the mount. Only a command that starts with inside can see it."""

    def __init__(self, run, file):
        import pytest
        if os.geteuid() != 0 or not os.access("/dev/fuse", os.R_OK | os.W_OK):
            pytest.skip("needs root and /dev/fuse")
        self.path = run.folder / "mount" / Path(file).name
        self.path.parent.mkdir()
        self.server = run.start("unshare", "-m", sys.executable, __file__, file, self.path.parent,
                                stdin=subprocess.PIPE)
        if self.server.stdout.readline() != "mounted\n":
            pytest.skip(f"cannot mount: {self.server.stderr.read()}")
        self.inside = ("nsenter", f"--mount=/proc/{self.server.pid}/ns/mnt", f"--wd={run.folder}")
        run(*self.inside, "cmp", file, self.path)

    def hang(self, way="stops-answering"):
        """A program that already runs from the mount goes on, since its pages are cached."""
        print(way, file=self.server.stdin, flush=True)
        assert self.server.stdout.readline() == "hung\n"


def attributes(node, size):
    mode = (stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG) | 0o755
    return struct.pack("6Q10I", node, size, size // 512 + 1, *[0] * 6, mode, 1, 0, 0, 0, 4096, 0)


def answer(code, node, body, name, content):
    """The body of the reply, or an error number. No name or attribute may be cached."""
    if code == INIT:
        return struct.pack("4I2H2I", 7, 26, 1 << 17, 0, 0, 0, 4096, 1).ljust(64, b"\0")
    if code == LOOKUP and body.rstrip(b"\0") == name:
        return struct.pack("4Q2I", FILE_NODE, *[0] * 5) + attributes(FILE_NODE, len(content))
    if code == GETATTR:
        return bytes(16) + attributes(node, len(content))
    if code == OPEN:
        return struct.pack("Q2I", 0, KEEP_CACHE, 0)
    if code == READ:
        _, offset, size = struct.unpack_from("2QI", body)
        return content[offset:offset + size]
    return {LOOKUP: errno.ENOENT, STATFS: bytes(80), RELEASE: b""}.get(code, errno.ENOSYS)


def serve(file, folder):
    name, content = os.fsencode(file.name), file.read_bytes()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None, use_errno=True).mount(b"hung", os.fsencode(folder), b"fuse", 0,
                                               options.encode()):
        sys.exit(os.strerror(ctypes.get_errno()))
    print("mounted", flush=True)
    way = None
    while True:
        watched = [sys.stdin] if way == "stops-reading" else [sys.stdin, device]
        if sys.stdin in select.select(watched, [], [])[0]:
            way = sys.stdin.readline().strip() or sys.exit()
            print("hung", flush=True)
            continue
        request = os.read(device, 1 << 20)
        _, code, unique, node = struct.unpack_from("2I2Q", request)
        if way or code in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        reply = answer(code, node, request[40:], name, content)
        error, reply = (reply, b"") if isinstance(reply, int) else (0, reply)
        os.write(device, struct.pack("IiQ", 16 + len(reply), -error, unique) + reply)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2])
