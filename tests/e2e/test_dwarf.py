"""Lines and names from DWARF that linkers, dwz and strip have been over."""
import re
import shutil

import pytest

from support.made_up import counts, tool
from test_names_files import WORKLOADS, needs

FAULTS = ("record", "-e", "page-faults:u", "-c", "1")
LINES = {int(found[1]): number for number, line
         in enumerate((WORKLOADS / "private.cc").read_text().splitlines(), 1)
         if (found := re.search(r"FAULT_PAGES\((\d+)", line))}


def hot(found):
    return {re.sub(r"(at \d+):\d+", r"\1", name): count for name, count in found.items()
            if count >= 100 and count % 100 == 0}


@pytest.mark.sanitize
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_lines_of_discarded_code_are_not_taken(percore, workload, linker):
    needs(f"ld.{linker}")
    percore(*FAULTS, workload("private", "-ffunction-sections", "-Wl,--gc-sections", "-fPIE",
                              "-pie", f"-fuse-ld={linker}"))
    assert hot(counts(percore, "-d", "private", sort="srcline")[0]) \
        == {f"private.cc:{line}": count for count, line in LINES.items()}


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [(), ("-flto",), ("-gsplit-dwarf",)])
def test_private_inlined_functions_have_their_scopes(percore, workload, flags):
    percore(*FAULTS, workload("private", *flags))
    assert hot(counts(percore, "-d", "private", "--inline")[0]) == {
        "(anonymous namespace)::Reader::step (inlined)": 100,
        "(anonymous namespace)::Writer::step (inlined)": 200,
        f"work::all::{{lambda at {LINES[300]}}}::operator() (inlined)": 300,
        f"work::all::{{lambda at {LINES[400]}}}::operator() (inlined)": 400}


@pytest.mark.sanitize
def test_dwarf_names_functions_where_the_symbols_are_gone(percore, workload, folder):
    path = shutil.copy(workload("private"), folder)
    tool("strip", "--keep-section=.debug_*", path)
    percore(*FAULTS, path)
    assert ".symtab" not in tool("readelf", "-SW", path)
    assert counts(percore)[0]["work::all"] == 1000
