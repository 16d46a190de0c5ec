"""Libraries that are mapped straight out of a zip."""
import re
import struct
import zipfile

import pytest

from support.made_up import counts, tool
from support.page_faults import FAULTS, TOP_FAULTS, about, top_counts
from support.runner import NO_BPF

PAGE = 65536
EXPECTED = {"first": 100, "second": 200}


def pack(workload, path, names=EXPECTED):
    """Gives the arguments that run them."""
    places = []
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            library = workload("packed", "-shared", "-fPIC", "-fomit-frame-pointer",
                               f"-DNAME={name}")
            entry = zipfile.ZipInfo(f"lib/{name}.so")
            padding = -(archive.fp.tell() + 30 + len(entry.filename) + 4) % PAGE
            entry.extra = struct.pack("<HH", 0xd935, padding) + bytes(padding)
            archive.writestr(entry, library.read_bytes())
            start = archive.fp.tell() - entry.file_size
            address = re.search(rf"(\w+) T {name}\n", tool("nm", library))[1]
            places.append(f"{start}:{int(address, 16)}")
    return (workload("packed"), path, *places)


@pytest.mark.sanitize
def test_names_lines_and_stacks_outlive_the_zip(percore, workload, folder):
    percore(*FAULTS[:-1], "32M", "--call-graph", "dwarf", *pack(workload, folder / "app.apk"))
    (folder / "app.apk").unlink()
    for _ in ("from the cache", "from the archive"):
        assert about(counts(percore)[0], EXPECTED)
        stacks = percore("script", "-F", "ip,sym").stdout
        assert len(re.findall(r" second\n.* main\n", stacks)) >= 200
        function, = percore.json("annotate", "--json", "second")["functions"]
        assert "page = 1" in max(function["lines"], key=lambda line: line["samples"])["text"]
        percore("archive")
        percore("cache", "--clear")


def test_top_and_perfs_recording(percore, perf, workload, folder):
    words = pack(workload, folder / "app.zip")
    assert about(top_counts(percore(*TOP_FAULTS, *words).stdout), EXPECTED)
    perf(*FAULTS, NO_BPF, "-o", "perf.data", *words)
    assert about(counts(percore)[0], EXPECTED)


def test_a_file_of_any_name_gives_its_first_library(percore, workload, folder):
    percore(*FAULTS, *pack(workload, folder / "bundle"))
    found = counts(percore)[0]
    assert about(found, {"first": 100}) and "second" not in found


@pytest.mark.sanitize
@pytest.mark.parametrize("field", [32, 40, 56, 60], ids=["phoff", "shoff", "phnum", "shnum"])
def test_damaged_headers_give_no_other_name(percore, workload, folder, field):
    words = pack(workload, folder / "app.apk", ["first"])
    with open(folder / "app.apk", "r+b") as archive:
        archive.seek(PAGE + field)
        archive.write(b"\xf0\xff" if field > 48 else b"\xf0" + b"\xff" * 7)
    percore(*FAULTS, *words)
    found = counts(percore, "--dsos", "app.apk")[0]
    assert sum(found.values()) >= 100 and all(re.match("0x|first$", name) for name in found)


def test_a_library_that_claims_gigabytes_is_not_copied(percore, workload, folder):
    words = pack(workload, folder / "app.apk", ["first"])
    with open(folder / "app.apk", "r+b") as archive:
        archive.seek(PAGE + 40)
        archive.write(struct.pack("<Q", 3 << 29))
        archive.truncate(1 << 31)
    percore(*FAULTS, "--no-buildid-cache", *words)
    found = counts(percore, "--dsos", "app.apk")[0]
    assert sum(found.values()) >= 100 and all(name.startswith("0x") for name in found)
