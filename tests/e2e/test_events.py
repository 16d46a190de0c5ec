"""Event names mean what they mean to perf, and list shows those that work."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.counts import counts_of, lines_of, total

GETSID = "syscalls:sys_enter_getsid"
DEVICES = Path("/sys/bus/event_source/devices")

SPELLINGS = """
    cycles cpu-cycles:u instructions:k branches:uk ref-cycles:G bus-cycles:H idle-cycles-backend:I
    cache-misses:h branch-misses:D r1a8 r1a8:pp l1d L1-dcache-misses L1-icache-load-misses
    LLC-store-misses dTLB-prefetches iTLB-loads branch-load-misses node-stores Data-TLB-write-miss
    task-clock cpu-clock cs migrations minor-faults major-faults alignment-faults dummy faults:e
    cs/config1=7/ {cs:k,faults}:u software/config=2/ mem:0x1000 mem:4096:x mem:0x1000/2:w:u
""".split()
FIELDS = ("type config config1 config2 bp_type exclude_user exclude_kernel exclude_hv exclude_idle "
          "exclude_host precise_ip pinned exclusive").split()


def kept(pairs):
    return {name: int(value, 0) for name, value in pairs if name in FIELDS and int(value, 0)}


def test_encodings_are_those_of_perf(root, perf):
    if len(list(DEVICES.glob("*/cpus"))) > 1:
        pytest.skip("perf names and orders the events of a hybrid CPU differently")
    ours = root("stat", "-vv", *(f"-e{name}" for name in SPELLINGS), "true").stderr
    lines = [line for line in ours.splitlines() if ": type=" in line and ": faults: " not in line]
    for name, line in zip(SPELLINGS, lines, strict=True):
        text = perf("stat", "-vv", "-e", name, "true", status=None).stderr
        attr = text.split("perf_event_attr:")[1].split("-----")[0]
        theirs = kept(re.findall(r"(\w+)(?: })? +(0x[0-9a-f]+|\d+)\b", attr))
        assert kept(re.findall(r"(\w+)=(\w+)", line.rsplit(": ", 1)[1])) == theirs, name


@pytest.fixture
def tracing(root):
    if not root.json("list", "--json", GETSID):
        pytest.skip("no tracepoints for system calls")
    return root


@pytest.mark.sanitize
def test_tracepoints_are_exact_and_can_be_filtered(tracing, workload):
    mounts = Path("/proc/self/mounts").read_text()
    result = tracing("stat", "-j", "-e", "syscalls:sys_*_getsid", "-e", GETSID,
                     "--filter", "pid == 30", workload("puppet"), "calls", 30, "calls", 400)
    assert [(line["event"], line["count"]) for line in lines_of(result.stderr)] == [
        (GETSID, 430), ("syscalls:sys_exit_getsid", 430), (GETSID, 30)]
    assert ("tracefs" in Path("/proc/self/mounts").read_text()) == ("tracefs" in mounts)
    refusal = tracing("stat", "-e", GETSID, "--filter", "pdi == 1", "true", status=129).stderr
    assert "refuses the filter 'pdi == 1'" in refusal
    assert "pid_t pid" in tracing("list", "--details", GETSID).stdout


def test_perf_counts_the_same_tracepoints(tracing, perf, workload):
    words = ("stat", "-j", "-e", GETSID, workload("puppet"), "calls", 55)
    assert counts_of(perf(*words)) == [55]
    assert counts_of(tracing(*words)) == [55]


@pytest.mark.parametrize("output", [(), ("--single-file",)])
def test_recorded_tracepoints_have_their_fields(tracing, perfs, workload, output):
    tracing("record", *output, "-e", GETSID, "--filter", "pid == 17",
            "-e", "sched:sched_process_exit", workload("puppet"), "calls", 17, "calls", 5)
    for reader in (tracing, *perfs):
        text = reader("script").stdout
        assert len(re.findall(rf"{GETSID}: pid: 0x0*11\b", text)) == text.count(GETSID) == 17
        assert "comm=puppet" in text


def test_a_recorded_breakpoint_has_a_sample_for_each_hit(anyone, workload):
    anyone("record", "-e", "mem:0x10000000:w", workload("puppet"), "writes", 123)
    assert anyone.json("info", "--json")["samples"] == 123


def test_a_plain_user_is_told_why_tracepoints_fail(plain):
    if os.access("/sys/kernel/tracing/events", os.R_OK) and os.geteuid() != 0:
        pytest.skip("this user may read tracefs")
    text = plain("stat", "-e", "sched:sched_switch", "true", status=1).stderr
    assert "run as root" in text and "^^^" in text


@pytest.mark.sanitize
@pytest.mark.parametrize("command", ["stat", "record"])
def test_a_mistyped_event_is_marked(percore, command):
    assert percore(command, "-e", "cs,cylces:u", "true", status=129).stderr == (
        "percore: error: unknown event 'cylces'\n    cs,cylces:u\n       ^^^^^^\n"
        "  fix: did you mean 'cycles'?\n")


@pytest.fixture
def made_up(root, folder):
    """Runs percore among PMUs that are all the real time-stamp counter under other names."""
    if not (DEVICES / "msr").exists() or not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs the msr PMU and two CPUs")

    def run(pmus, *words):
        for name, (file, cpus) in pmus.items():
            pmu = folder / "devices" / name
            (pmu / "events").mkdir(parents=True, exist_ok=True)
            shutil.copy(DEVICES / "msr" / "type", pmu)
            (pmu / file).write_text(cpus)
            (pmu / "events" / "ticks").write_text("config=0\n")
        script = f'mount --bind devices {DEVICES} && exec "$@"'
        among_them = ("unshare", "-m", "sh", "-c", script, "sh")
        return lines_of(root("stat", "-j", *words, prefix=among_them).stderr)
    return run


def test_each_core_type_counts_on_its_own_cpus(made_up):
    pmus = {"cpu_core": ("cpus", "0"), "cpu_atom": ("cpus", "1")}
    lines = made_up(pmus, "-C", "0,1", "-A", "--no-merge", "-e", "ticks", "true")
    assert [(line["event"], line["cpu"]) for line in lines] == [
        ("ticks [cpu_atom]", "1"), ("ticks [cpu_core]", "0")]
    line, = made_up(pmus, "-C", "0,1", "-e", "ticks", "true")
    assert line["event"] == "ticks" and line["pcnt-running"] == 100


@pytest.mark.sanitize
@pytest.mark.threads
def test_an_uncore_counts_only_on_its_cpumask(made_up):
    pmus = {"uncore_box_0": ("cpumask", "1"), "uncore_box_1": ("cpumask", "1")}
    lines = made_up(pmus, "-a", "-A", "-I", 5, "-e", "box/ticks/,cs", "sleep", 0.02)
    assert {line["cpu"] for line in lines if line["event"] == "box/ticks/"} == {"1"}
    beside_a_command = made_up(pmus, "-e", "ticks,faults", "true")
    assert total(beside_a_command, event="ticks") > 0 < total(beside_a_command, event="faults")


@pytest.mark.sanitize
def test_what_list_offers_can_be_counted(anyone):
    entries = anyone.json("list", "--json", "--all", "hw", "cache", "sw", "tool")
    assert {entry["kind"] for entry in entries} == {"hardware", "cache", "software", "tool"}
    names = ",".join(entry["name"] for entry in entries)
    lines = lines_of(anyone("stat", "-j", "-e", names, "true").stderr)
    for entry, line in zip(entries, lines, strict=True):
        assert (entry["access"] == "unsupported") == (line["counter-value"] == "<not supported>")
        if entry["access"] != "unsupported":
            assert (entry["access"] == "user-space") == line["event"].endswith(":u")


def test_list_takes_patterns(percore):
    assert percore("list", "--raw-dump", "sw", "m??or-*").stdout.split() == [
        "minor-faults", "major-faults"]
    assert "context-switches OR cs" in percore("list", "sw", "SWITCH").stdout
    assert percore.json("list", "--json", "sw", "no-such-thing") == []


def test_the_real_pmu_counts(anyone, workload):
    if not anyone.json("list", "--json", "hw", "instructions"):
        pytest.skip("this machine has no hardware PMU")
    few, many = (counts_of(anyone("stat", "-j", "-e", "instructions:u", workload("puppet"),
                                  "writes", writes))[0] for writes in (1000000, 10000000))
    assert many > 5 * few > 5000000


def test_list_can_leave_descriptions_out(percore):
    assert "needed I/O" in percore("list", "sw", "major-faults").stdout
    assert percore("list", "--no-desc", "sw", "major-faults").stdout.split()[-1] == "major-faults"
