"""Every command gives one count of cut stacks, and advice that fits; record tells of raw stacks."""
import re
import subprocess
from pathlib import Path

import pytest

from support import perfdata
from support.runner import NO_BPF

RECORD = ("record", "-e", "cpu-clock:u", "-F", "1000")
RAISE_SIZE = "raise SIZE in --call-graph dwarf,SIZE"
KERNEL, USER = 2**64 - 128, 2**64 - 512


def stack_lines(percore):
    text = percore("report", "--stdio", "-g", "none").stdout
    return "\n".join(line for line in text.splitlines() if line.startswith("# Stacks:"))


def one_count(percore):
    info = percore.json("info", "--json")
    count = info["cut_stacks"]
    assert percore.json("report", "--json")["cut_stacks"] == count
    assert percore.json("report", "--json", "--no-children", "-g", "none")["cut_stacks"] == count
    assert f"{count:,} with a cut stack" in percore("info").stdout
    assert f"# Stacks: {count:,} (" in stack_lines(percore)
    return count


@pytest.mark.sanitize_only("dwarf--aggregate-", "dwarf--no-unwind-", "dwarf,65528-", "fp-")
@pytest.mark.parametrize("options, advice", [
    (("dwarf",), RAISE_SIZE),
    (("dwarf", "--aggregate"), RAISE_SIZE),
    (("dwarf", "--single-file", "-z"), RAISE_SIZE),
    (("dwarf", "--no-unwind"), RAISE_SIZE),
    (("dwarf,65528",), "largest copy"),
    (("dwarf,65528", "--no-unwind"), "largest copy"),
    (("fp",), "(raise kernel.perf_event_max_stack"),
    (("fp,16",), "16 frames (raise FRAMES"),
], ids=lambda value: "".join(value) if isinstance(value, tuple) else "")
def test_deep_stacks(percore, workload, options, advice):
    said = percore(*RECORD, "--call-graph", *options, workload("stacks"), "deep", 9000).stderr
    count, head = one_count(percore), stack_lines(percore)
    info = percore.json("info", "--json")
    assert count > 0.8 * info["samples"]
    assert count == sum(cpu["cut_stacks"] for cpu in info["cpus"])
    assert advice in head and head.count("raise") == ("raise" in advice)
    if "dwarf" in options[0] and "--no-unwind" not in options:
        causes = head.partition(" were cut short")[2]
        assert re.search(rf"warning: {count:,} stacks \(\S+\) were cut short" + re.escape(causes),
                         said)


@pytest.mark.parametrize("options", [(), ("--no-unwind",)])
def test_size_is_not_blamed_where_it_would_not_help(percore, workload, options):
    said = percore(*RECORD, "--call-graph", "dwarf", *options, workload("stacks"), "altstack")
    assert one_count(percore) > 20
    assert "no caller could be found" in stack_lines(percore)
    assert "SIZE" not in said.stderr + stack_lines(percore)


def test_perfs_recording_from_a_pipe(percore, perf, workload, folder):
    perf(*RECORD, NO_BPF, "-N", "--call-graph", "dwarf,1024", "-o", "perf.data", workload("stacks"),
         "deep", 500)
    count = one_count(percore)
    with subprocess.Popen(["cat", folder / "perf.data"], stdout=subprocess.PIPE) as cat:
        assert percore.json("info", "--json", "-i", "-", stdin=cat.stdout)["cut_stacks"] == count


def test_each_kind_of_chain(percore, folder):
    event = perfdata.Event(extra=perfdata.CALLCHAIN)
    chains = {(USER, *[0x1000] * 126): 1, (KERNEL, 0x1000, USER): 2,  # these are whole
              (USER, *[0x1000] * 127): 4, (KERNEL, 0x1000, USER, *[0x1000] * 126): 8,
              (USER, 0x1000, USER): 16, (USER, 0x1000, USER, USER): 32}
    (folder / "perf.data").write_bytes(perfdata.as_file([event], [
        event.sample(1, chain=list(chain)) for chain, count in chains.items()
        for _ in range(count)]))
    assert one_count(percore) == 60
    assert re.search("12 reached the limit.*; 16 went beyond.*; 32 ended", stack_lines(percore))


@pytest.mark.parametrize("outer, advice", [
    ([0x1008], "all reached the limit of 127 frames (raise"),
    ([0x9000], "astray in code without frame pointers (record with --call-graph dwarf)"),
    ([0x9000, 0], "all went astray"),
    ([0x5000], "all went astray"),
])
def test_a_higher_limit_is_not_advised_for_a_walk_in_a_circle(percore, folder, outer, advice):
    event = perfdata.Event(extra=perfdata.CALLCHAIN)
    sample = event.sample(1, chain=[USER, 0x1000, *(outer * 126)[:126]])
    (folder / "perf.data").write_bytes(perfdata.as_file([event], [
        event.mmap("/no/such"), event.mmap("[heap]", 0x5000, data=True), sample]))
    assert one_count(percore) == 1
    assert advice in stack_lines(percore)


def test_the_kernels_limit_is_on_record(percore, workload):
    """A reader could not else tell which stacks met a limit that was raised, as it advises."""
    percore(*RECORD, "-g", workload("faults"), 1)
    limit = Path("/proc/sys/kernel/perf_event_max_stack").read_text().strip()
    assert f"sample_max_stack: {limit}" in percore("evlist", "-v").stdout


def test_raw_stacks_by_choice_are_told_of(percore, workload):
    command = ("--call-graph", "dwarf", workload("stacks"))
    assert "raw" not in percore(*RECORD, *command).stderr
    assert percore.json("info", "--json")["raw_stacks"] == 0
    said = percore(*RECORD, "--no-unwind", *command).stderr
    assert re.search(r"stored raw, at 32\S* KiB a sample.*leave out --no-unwind", said)
    info = percore.json("info", "--json")
    assert info["raw_stacks"] == info["samples"]


def test_raw_stacks_for_lack_of_a_table_are_told_of(root, workload):
    said = root("record", "-q", "-e", "page-faults:u", "-c", "1", "-m", "128M", "--call-graph",
                "dwarf", "taskset", "-c", "0", workload("slow_table")).stderr
    raw = root.json("info", "--json")["raw_stacks"]
    if raw < 200:
        pytest.skip("the table was ready before the lane had fallen behind")
    assert re.search(rf"warning: {raw:,} stacks \S+ were stored raw, in \S+ MiB.* \d+ times "
                     r"larger: the unwind table of \S+ was not ready", said)
