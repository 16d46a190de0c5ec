"""report on real recordings: exact page faults, and perf as a second opinion."""
import json
import os
import pty
import re
import subprocess

import pytest

from support.machines import Machine
from support.recordings import CPUS, FAULTS
from support.reports import FLAT, body, by, fields, head, rows
from support.runner import NO_BPF


@pytest.fixture
def calls(percore, workload):
    percore("record", "-q", "-g", *FAULTS, workload("calls"))


@pytest.mark.sanitize
def test_self_and_children_are_exact_and_recursion_counts_once(anyone, workload):
    anyone("record", "-q", "-g", *FAULTS, workload("calls"))
    found = rows(anyone, "-S", "first,second,descend,touch")
    assert by("sym", found) == {"first": 0, "second": 100, "descend": 0, "touch": 500}
    assert by("sym", found, "children_samples") == {
        "first": 300, "second": 300, "descend": 200, "touch": 500}


@pytest.mark.parametrize("options", [
    ("-g", "none", "-n"),
    ("-g", "graph,5,callee", "--no-children", "--show-total-period"),
    ("-g", "graph,5,caller", "--no-children"),
    ("-g", "fractal,20,callee", "--no-children"),
    ("-g", "folded,5,count", "--no-children", "-n"),
    ("-g", "flat,5", "--no-children"),
    ("-g", "none", "--no-children", "--sort", "pid,dso,sym"),
], ids=" ".join)
@pytest.mark.usefixtures("root")
def test_the_layout_is_perfs(percore, perf, workload, options):
    perf("record", NO_BPF, "-q", "-o", "perf.data", "-g", *FAULTS, workload("calls"), 400, 150)
    options = ("report", "--stdio", "--percent-limit", 12, *options)

    def shape(reader):
        """The widths of name columns may differ; those of numbers and call graphs may not."""
        text = re.sub(r"__libc_start_call_main|0x\w+", "entry", reader(*options).stdout)
        return [re.sub(r"(?<=[a-z6]) +(?=[a-z\[])", " ", line) for line in body(text)]
    assert shape(percore) == shape(perf)


def test_every_row_matches_perf_on_a_real_mix_of_programs(root, perf, workload):
    perf("record", "-q", "-o", "perf.data", "-e", "cpu-clock", "-F", 5000, "--sample-cpu", "--",
         "sh", "-c", f"{workload('spin')} 100 & ls -lR /usr/include > /dev/null; wait")
    options = ("-n", "--show-total-period", "--sort", "cpu,dso")
    assert len(fields(root, *options)) > 3
    assert sorted(fields(root, *options)) == sorted(fields(perf, *options))


def test_children_match_perf(percore, perfs, calls):
    def ours(reader):
        return sorted(row for row in fields(reader, "-g", "none", "--sort", "sym")
                      if row[2][4:] in ("main", "first", "second", "descend", "touch"))
    for perf in perfs:
        assert ours(percore) == ours(perf) and len(ours(perf)) == 5


def test_the_first_screen_names_the_hot_function_and_its_callers(percore, workload):
    percore("record", "-q", "-g", workload("spin"), 200)
    text = percore("report").stdout
    first = next(line for line in text.splitlines()[:12] if re.match(r"# +[\d.]+%", line))
    assert first.endswith("heavy (spin) <- work <- main")
    assert "broken" not in head(text)


def test_the_head_sets_samples_against_real_cpu_time(anyone, workload):
    anyone("record", "-q", "-e", "cpu-clock", "-F", 2000, workload("spin"), 200)
    time = anyone.json("report", "--json")["time"]
    used = time["user_ns"] + time["system_ns"]
    assert used >= 200e6 and 0.8 < time["covered_ns"] / used < 1.3
    assert re.search(r"samples cover .* \(\d+%\) of the .* that the workload used",
                     anyone("report").stdout)


def test_the_head_names_kernel_time_that_a_plain_user_cannot_see(plain):
    plain("record", "-q", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
    text = head(plain("report").stdout)
    assert "in the kernel, which this user may not sample" in text


def test_the_head_names_time_off_the_cpu(percore):
    percore("record", "-q", "sleep", 0.2)
    assert "off the CPU (record with --off-cpu)" in head(percore("report").stdout)


def test_the_head_suggests_following_by_cpu_when_short_tasks_hid_time(root):
    root("record", "-q", "-F", 20, "sh", "-c", "for i in $(seq 200); do /bin/true; done")
    assert re.search(r"\d+ short tasks .*--follow=cpu", head(root("report").stdout))


def test_broken_stacks_name_the_flag_that_mends_them(percore, workload):
    program = workload("spin", "-O2", "-fomit-frame-pointer")
    percore("record", "-q", "-g", "-e", "cpu-clock:u", program, 100)
    assert "--call-graph dwarf" in head(percore("report").stdout)
    percore("record", "-q", "--call-graph", "dwarf", "-e", "cpu-clock:u", program, 100)
    assert "broken" not in head(percore("report").stdout)


def test_stacks_beyond_the_kernels_limit_are_counted(percore, workload):
    percore("record", "-q", "-g", "-e", "cpu-clock:u", "-F", 500, workload("stacks"), "deep", 500)
    report = percore.json("report", "--json")
    assert report["cut_stacks"] > 0.9 * report["samples"]
    assert any("perf_event_max_stack" in note for note in report["notes"])
    assert not any("broken" in note for note in report["notes"])


def test_missing_names_come_with_their_reason(percore, workload):
    percore("record", "-q", *FAULTS, workload("calls", "-s"))
    assert re.search(r"No names for calls \(\d+.\d%\): .*stripped", percore("report").stdout)


def test_lines_and_files_come_from_debug_information(percore, calls):
    assert by("srcfile", rows(percore, "--no-children", "-s", "srcfile"))["calls.c"] >= 600
    lines = by("srcline", rows(percore, "--no-children", "-s", "sym,srcline", "-S", "touch"))
    assert lines == {"calls.c:17": 500}


def test_an_aggregated_sample_counts_as_all_that_it_stands_for(percore, workload):
    percore("record", "-q", "-g", "--aggregate", *FAULTS, workload("calls"))
    assert by("sym", rows(percore, "-S", "touch,second")) == {"touch": 500, "second": 100}


def test_samples_are_placed_by_the_topology_of_their_time(percore, workload, folder):
    percore("record", "-q", *FAULTS, workload("faults"), 1000, CPUS[0])
    times = [row["time_ns"] for row in rows(percore, "-s", "time,sym", "-S", "touch_pages",
                                            "--time-quantum", "1ns")]
    path = folder / "perf.data" / "timeline.jsonl"
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    first = next(entry for entry in entries if entry["type"] == "topology")
    moved = {**first, "time_ns": sorted(times)[600],
             "cores": [{"socket": 7, "die": 1, "core": 5, "cpus": str(CPUS[0])}],
             "nodes": [{"id": 3, "total_kb": 1, "free_kb": 1, "cpus": str(CPUS[0])}]}
    gap = {"type": "gap", "time_ns": times[0], "cpu": CPUS[0], "length_ns": 2500000,
           "cause": "hotplug"}
    path.write_text("".join(json.dumps(entry) + "\n" for entry in [*entries[:-1], moved, gap,
                                                                   entries[-1]]))
    found = rows(percore, "-s", "socket,die,core,node,sym", "-S", "touch_pages")
    assert [row["samples"] for row in found] == [600, 400]
    assert [found[1][key] for key in ("socket", "die", "core", "node")] == [
        7, "S7-D1", "S7-D1-C5", 3]
    assert re.search(rf"Gaps: 1 gap, 2.5 ms .*\(CPU {CPUS[0]}\)", percore("report").stdout)


def test_several_inputs_are_one_profile_with_a_host_each(percore, workload, folder):
    for name, count in (("a", 300), ("b", 700)):
        percore("record", "-q", "--single-file", "-o", name, *FAULTS, workload("faults"), count)
    host = os.uname().nodename.encode()
    other = b"Z" * len(host)
    content = (folder / "b").read_bytes()
    length = re.search(b"(....)" + re.escape(host) + b"\0\0", content, re.DOTALL)[1]
    (folder / "b").write_bytes(content.replace(length + host + b"\0", length + other + b"\0"))
    options = ("-i", "a", "-i", "b", "-S", "touch_pages")
    assert [row["samples"] for row in rows(percore, *options)] == [1000]
    assert by("host", rows(percore, *options, "-s", "host,sym")) == {
        host.decode(): 300, other.decode(): 700}


def test_inputs_with_different_clocks_claim_no_coverage(percore, workload):
    for event in ("cpu-clock", "task-clock"):
        percore("record", "-o", event, "-e", event, workload("spin"), 40)
    assert percore.json("report", "--json", "-i", "cpu-clock")["time"]["user_ns"] is not None
    both = percore.json("report", "--json", "-i", "cpu-clock", "-i", "task-clock")
    assert both["time"]["user_ns"] is None


def test_header_and_stats(percore, perf, calls):
    only = percore("report", "--header-only").stdout
    assert "# hostname : " in only and not body(only)
    assert percore("report", "--header").stdout.startswith(only)
    samples = [re.search(r"SAMPLE events: +(\d+)", reader("report", "--stats").stdout)[1]
               for reader in (percore, perf)]
    assert samples[0] == samples[1]
    assert percore("report", "-D").stdout.count("RECORD_SAMPLE") == int(samples[0])


def on_terminal(percore, *args, **env):
    ours, theirs = pty.openpty()
    process = percore.start(*args, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "", **env})
    os.close(theirs)
    text = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout
    os.close(ours)
    percore.finish(process)
    return text.decode()


def test_a_terminal_gets_colour_and_a_pager(percore, calls):
    options = ("report", "--stdio", *FLAT)
    text = on_terminal(percore, *options, PAGER="sed s/^/paged:/")
    assert re.search(r"paged: +\x1b\[31m +\d+.\d\d%\x1b\[m .* touch", text)
    plain = on_terminal(percore, *options, PAGER="no-such-pager", NO_COLOR="1")
    assert "touch" in plain and "\x1b" not in plain
    assert on_terminal(percore, *options, PAGER="true") == ""
    assert "\x1b" not in percore(*options).stdout


@pytest.mark.parametrize("options, words", [
    (("--sort", "colour"), "no sort key 'colour'"),
    (("-g", "graph,sideways"), "'sideways' is not known"),
    (("--time", "5,3"), "not a time range"),
    (("--time", "60%/2"), "not a time range"),
    (("--json", "--hierarchy"), "does not go with"),
    (("--branch-history",), "branch-history"),
])
def test_a_bad_option_is_refused_by_name(percore, options, words):
    assert words in percore("report", *options, status=129).stderr


def test_the_data_address_also_has_the_name_that_perf_gives_it(percore, workload):
    percore("record", "-q", "-d", "-e", "faults:u", "-c", "1", "--", workload("faults"))
    rows = percore("report", "-q", "-s", "symbol_daddr").stdout
    assert "0x" in rows and rows == percore("report", "-q", "-s", "daddr").stdout


def test_an_option_that_can_give_nothing_says_so(percore, workload):
    percore("record", "-q", "-e", "faults:u", "-c", "1", "--", workload("calls"))
    assert "whole names" in percore("report", "--symbols", "touc").stderr
    assert "whole names" not in percore("report", "--symbols", "touch").stderr
    assert "record with -d" in percore("report", "--sort", "daddr").stderr
    assert "no filter" in percore("report", "--stats", "--comms", "calls", status=129).stderr


def test_summary_shortens_long_names(percore, folder):
    machine = Machine(1, 1)
    machine.sample(0, 0, ["void a.Main.run(java.lang.String[])", "int a.Fib.of(int, long)"])
    machine.sample(1, 0, ["x" * 100])
    text = percore("report", "--stdio", *machine.save(folder, 1000)).stdout
    assert "%  a.Fib.of [kernel.kallsyms] <- a.Main.run\n" in text
    assert f"%  {'x' * 57}... [kernel.kallsyms]\n" in text


def test_time_of_children_that_were_not_waited_for_is_not_compared(percore, workload):
    percore("record", "-q", "-e", "cpu-clock:u", "sh", "-c", '("$0" 200 &) | cat',
            workload("spin"))
    head = percore("report", "--stdio").stdout.splitlines()[0]
    assert "the samples cover" in head and "workload used" not in head


@pytest.mark.parametrize("excess, compared", [(1.5, True), (4, False)])
def test_the_luck_of_a_few_samples_is_not_taken_for_missing_children(percore, workload, folder,
                                                                     excess, compared):
    percore("record", "-q", "-e", "cpu-clock:u", "-F", "99", workload("spin"), "500")
    used = int(percore.json("report", "--json")["time"]["covered_ns"] / excess)
    timeline = folder / "perf.data" / "timeline.jsonl"
    timeline.write_text(re.sub(r'"user_ns":\d+,"system_ns":\d+', f'"user_ns":{used},"system_ns":0',
                               timeline.read_text()))
    assert percore.json("report", "--json")["time"]["user_ns"] == (used if compared else None)
