"""script prints perf's text, and keeps it fit for the tools that parse it."""
import re
import shutil

import pytest

from support import perfdata as pd
from support.made_up import MadeUp
from support.places import BUILD
from support.runner import TRACEFS

CHAINED = pd.Event(extra=pd.CALLCHAIN)

# How stackcollapse-perf.pl, inferno and speedscope take a header and a frame apart.
HEADER = re.compile(r"(\S.+?)\s+(\d+)/*(\d+)*\s+.*:\s*(\d+)\s+(\S+): ")
FRAME = re.compile(r"\s*(\w+)\s*([^(].*) \((\S*)\)")


def made(percore, events, records, *args, **options):
    (percore.folder / "perf.data").write_bytes(pd.as_file(events, records))
    return percore("script", *args, **options)


def words(text):
    """perf 7.3 pads ids wider than 6.1 does."""
    return [line.split() for line in text.splitlines()]


def record(perf, *args, **options):
    perf("record", "-q", "-N", "--no-bpf-event", "-o", "perf.data", *args, **options)


@pytest.mark.sanitize
def test_layout_with_and_without_call_chains(percore):
    records = [CHAINED.comm("sh"), CHAINED.mmap("/no/such", 0x7000),
               CHAINED.sample(501420421999, 0x7010, period=250, cpu=3,
                              chain=[pd.CONTEXT_USER, 0x7010, 0x99])]
    assert made(percore, [CHAINED], records).stdout == (
        "sh    10 [003]   501.420421:        250 cpu-clock: \n"
        "\t              10 [unknown] (/no/such)\n"
        "\t              99 [unknown] ([unknown])\n\n")
    assert percore("script", "-G", "--ns", "-F", "+pid,-cpu").stdout == (
        "              sh    10/10      501.420421999:        250 cpu-clock:"
        "              7010 [unknown] (/no/such)\n")
    assert percore("script", "--max-stack", "1", "-F", "ip").stdout.split() == ["10"]


@pytest.mark.parametrize("args", [
    [], ["-F", "+pid,+misc"], ["--fields", "time,event,ip,sym,dso"], ["-F", "-period,-dso"],
    ["-F", "sw:comm,addr,ip"], ["-F", "+iregs,+uregs,+code_page_size"], ["--ns", "--reltime"],
    ["--deltatime"], ["-F", "+tod"], ["--comms", "faults"], ["--symbols", "touch_pages"]],
    ids=" ".join)
def test_same_text_as_perf(root, perfs, workload, args):
    record(perfs[0], "-e", "faults:u", "-c", "7", "-d", "-k", "mono", "-Iip", "--user-regs=sp",
           "--code-page-size", workload("faults"))

    # Which of a library's aliases names a function is a matter of taste, so compare our own.
    def own_lines(tool):
        lines = words(tool("script", *args).stdout)
        return len(lines), [line for line in lines if "/usr/lib" not in "".join(line)
                            and ("-period,-dso" not in args or "touch_pages" in "".join(line))]
    ours = own_lines(root)
    assert ours[1]
    for perf in perfs:
        assert ours == own_lines(perf)


def test_call_chains_as_perf(root, perfs, workload):
    program = workload("faults", "-static", "-no-pie")
    record(perfs[0], "-e", "faults", "-c", "7", "-g", program)

    def named(tool):
        frames = tool("script", "-F", "ip,sym,symoff,dso").stdout.splitlines()
        return [line.split()[1:] if re.search(r" (touch_pages|main)\+", line) else bool(line)
                for line in frames]
    assert any(isinstance(frame, list) for frame in named(root))
    for perf in perfs:
        assert named(root) == named(perf)


def test_other_records_as_perf(root, perf):
    record(perf, "-e", "dummy", "--switch-events", "--namespaces", "--all-cgroups", "--sample-cpu",
           "sh", "-c", "sleep 0.01; true")
    shown = [f"--show-{kind}-events" for kind in "task mmap switch namespace cgroup lost".split()]
    ours = root("script", *shown).stdout
    assert all(f"PERF_RECORD_{kind}" in ours for kind in "COMM FORK EXIT MMAP2 SWITCH".split())
    assert sorted(words(ours)) == sorted(words(perf("script", *shown).stdout))


def test_format_that_would_crash_its_library_gives_bytes(root, perf, tracefs):
    record(perf, "-e", "raw_syscalls:sys_exit", "true", prefix=TRACEFS)
    path = root.folder / "perf.data"
    data = path.read_bytes()
    assert b"REC->id, REC->ret" in data
    path.write_bytes(data.replace(b"REC->id, REC->ret", b"1, 1000/REC->ret "))
    done = root("script")
    assert "shown as bytes" in done.stderr
    assert done.stdout.count("sys_exit: raw=") == root.json("info", "--json")["samples"]


def test_trial_of_a_format_that_falls_asleep_is_made_again(root, faulty, perf, tracefs):
    record(perf, "-e", "raw_syscalls:sys_exit", "true", prefix=TRACEFS)
    done, usual = faulty("script", env={"FAULT_STUCK": "1"}), root("script")
    assert (done.stdout, done.stderr) == (usual.stdout, usual.stderr) and "sys_exit" in done.stdout


@pytest.mark.threads
def test_tracepoint_fields_as_perf(root, perfs, tracefs):
    record(perfs[0], "-e", "sched:sched_process_exec,raw_syscalls:sys_enter,kmem:kmalloc",
           "ls", "-R", "/etc", prefix=TRACEFS, status=None)
    ours = root("script").stdout
    if "libtraceevent: [ on  ]" not in root("version", "--build-options").stdout:
        assert "raw=" in ours
        return
    assert re.search(r"sched_process_exec: filename=\S*/ls pid=", ours)
    assert re.search(r"kmalloc: call_site=\w+\+0x", ours)
    for perf in perfs:
        theirs = perf("script", prefix=TRACEFS).stdout
        assert [line for line in words(ours) if "kmem:kmalloc:" not in line] == \
            [line for line in words(theirs) if "kmem:kmalloc:" not in line]
    assert root("evlist", "--trace-fields").stdout.splitlines()[:2] == \
        perfs[0]("evlist", "--trace-fields", prefix=TRACEFS).stdout.splitlines()[:2]


@pytest.mark.sanitize
def test_tracepoints_of_many_families_as_perf(root, perfs, run, tracefs, workload):
    if "libtraceevent: [ on  ]" not in root("version", "--build-options").stdout:
        pytest.skip("needs libtraceevent")
    wanted = """sched/sched_switch sched/sched_waking sched/sched_stat_runtime
        sched/sched_process_fork sched/sched_process_exit signal/signal_generate task/task_rename
        syscalls/sys_enter_read syscalls/sys_exit_write raw_syscalls/sys_exit timer/hrtimer_cancel
        mmap/vm_unmapped_area tlb/tlb_flush filemap/mm_filemap_map_pages""".split()
    present = run(*TRACEFS, "sh", "-c", "cd /sys/kernel/tracing/events; ls -d */*").stdout.split()
    events = [name.replace("/", ":") for name in wanted if name in present]
    record(perfs[0], "-e", ",".join(events), "sh", "-c", f"{workload('ping_pong')} 100; sleep 0.01",
           prefix=TRACEFS)
    ours = root("script").stdout
    assert ours.count("prev_comm=ping_pong") >= 100 and "raw=" not in ours
    for perf in perfs:
        assert words(ours) == words(perf("script", prefix=TRACEFS).stdout)


@pytest.mark.sanitize
def test_every_format_of_this_kernel_prints_as_by_libtraceevent(root, run, tracefs):
    if "libtraceevent: [ on  ]" not in root("version", "--build-options").stdout:
        pytest.skip("needs libtraceevent")
    said = run(*TRACEFS, "sh", "-c", 'cd /sys/kernel/tracing/events && exec "$0" */*/format',
               BUILD / "tests" / "unit" / "test_trace_fields",
               env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout  # the library leaks where it fails
    for name in ("sched/sched_switch", "sched/sched_waking", "raw_syscalls/sys_enter"):
        assert f"compiled {name}/format" in said


@pytest.mark.parametrize("name, fields", [
    ("perf.data.branch-4.14", "brstack"), ("perf.data.branch_stack_hw_index", "brstack"),
    ("perf.data.weight_struct", "addr,data_src,weight,ins_lat")])
def test_hardware_fields_as_the_newest_perf(percore, perfs, corpus, name, fields):
    if len(perfs) < 2:
        pytest.skip("needs the newest perf")
    args = ["script", "-f", "-F", fields, "-i", corpus / "files" / "perf_data_converter" / name]
    assert words(percore(*args).stdout) == words(perfs[-1](*args).stdout)


@pytest.mark.sanitize_only("root")
@pytest.mark.threads_only("plain")
def test_own_recording_is_the_same_for_any_jobs_and_in_time_order(anyone, workload):
    anyone("record", "-q", "-g", "-e", "faults", "-c", "1", "--", workload("faults"))
    text = anyone("script", "-j", "1", "--ns", "-F", "+cpu").stdout
    assert all(anyone("script", "-j", jobs, "--ns", "-F", "+cpu").stdout == text for jobs in "25")
    times = [float(time) for time in re.findall(r"^\S.* \[\d+\] +([\d.]+):", text, re.MULTILINE)]
    assert times == sorted(times) and len(times) == anyone.json("info", "--json")["samples"]
    assert re.search(r" touch_pages\+0x\w+ \(\S*faults\)\n.* main\+0x", text)


def test_inlines_and_source_lines(percore, workload):
    percore("record", "-q", "-g", "-e", "faults:u", "-c", "1", "--", workload("inlined_faults"))
    assert "(inlined)" not in percore("script").stdout
    assert re.search(r"\t +(\w+) touch\+0x\w+ \(inlined\)\n\t +\1 outer\+0x\w+ \(\S+\)\n",
                     percore("script", "--inline").stdout)
    assert re.search(r" touch\+0x\w+\n  inlined_faults.c:6 \(inlined\)\n"
                     r".* outer\+.*\n  inlined_faults.c:11\n.* main\+.*\n  inlined_faults.c:17\n",
                     percore("script", "--inline", "-F", "+srcline").stdout)
    assert "/tests/workloads/inlined_faults.c:6\n" in \
        percore("script", "-G", "-F", "+srcline", "--full-source-path").stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("name, shown", [
    (b"worker 3", "worker_3"), (b"a\nb", r"a\x0ab"), (b"#1", r"\x231"), (b" x", r"\x20x"),
    (b"X", "X"), (b"\xff\x1b[2J", r"\xff\x1b[2J"), (b"Web Content", "Web Content")])
def test_odd_thread_names_keep_the_header_readable(percore, name, shown):
    records = [CHAINED.comm(name, 123456), CHAINED.sample(1, pid=123456, period=5)]
    header, frame, empty = made(percore, [CHAINED], records).stdout.splitlines()
    found = HEADER.fullmatch(header)
    assert (found[1].rstrip(), found[2], found[4], found[5]) == (shown, "123456", "5", "cpu-clock")
    assert len(percore("script", "-G").stdout.splitlines()) == 1


@pytest.mark.parametrize("path, shown", [("/a b/c", r"/a\x20b/c"), ("/a/c (deleted)", "/a/c"),
                                         ("/a\nb", r"/a\x0ab")])
def test_odd_paths_keep_frames_readable(percore, path, shown):
    text = made(percore, [CHAINED], [CHAINED.mmap(path), CHAINED.sample(1)]).stdout
    assert FRAME.fullmatch(text.splitlines()[1])[3] == shown


def test_anonymous_namespace_is_not_dropped_by_readers(percore, run, folder):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (folder / "a.cc").write_text("namespace { volatile char page[9999];\n"
                                 "void f() { page[9000] = 1; } } int main() { f(); }")
    run("g++", "a.cc")
    percore("record", "-q", "-g", "-e", "faults:u", "-c", "1", "./a.out")
    assert " {anonymous namespace}::f" in percore("script").stdout
    assert " (anonymous namespace)::f" in percore("script", "-G").stdout


def test_both_kinds_of_core_share_a_name(percore):
    events = [pd.Event("cpu_core/cycles/u", 1), pd.Event("cpu_atom/cycles/u", 2)]
    records = [events[0].sample(1), events[1].sample(2)]
    assert made(percore, events, records).stdout.count(" cycles:u: ") == 2
    assert percore("script", "-F", "event").stdout.split() == \
        ["cpu_core/cycles/u:", "cpu_atom/cycles/u:"]


@pytest.mark.sanitize
@pytest.mark.parametrize("args, periods", [
    (["--comms", "b"], "23"), (["--pid", "10"], "1"), (["--tid", "21,10"], "13"),
    (["-C", "1"], "2"), (["--time", "1.5,2.5"], "2"), (["--time", "50%/2"], "23"),
    (["--dsos", "lib"], "1"), (["-F", "sw:"], "")])
def test_filters(percore, args, periods):
    records = [CHAINED.comm("a"), CHAINED.comm("b", 20), CHAINED.comm("b", 20, 21),
               CHAINED.mmap("/x/lib"), CHAINED.sample(10**9, period=1),
               CHAINED.sample(21 * 10**8, pid=20, period=2, cpu=1),
               CHAINED.sample(3 * 10**9, pid=20, tid=21, period=3)]
    done = made(percore, [CHAINED], records, "-F", "period", *args)
    assert done.stdout.split() == list(periods) and "filters" not in done.stderr


@pytest.mark.parametrize("args", ["--comms b", "--pid 9", "-C 7", "--time 5,6", "--dsos x", "-S x"])
def test_filter_that_keeps_nothing_says_so(percore, args):
    done = made(percore, [CHAINED], [CHAINED.comm("a"), CHAINED.sample(10**9)], *args.split())
    assert not done.stdout and "no sample passes the filters" in done.stderr


@pytest.mark.parametrize("args, answer", [
    (["-F", "colour"], "not a field"), (["-F", "insn"], "does not have perf's field"),
    (["-F", "comm,+pid"], "mixes"), (["-F", "x:comm"], "kind of event"),
    (["-F", "+addr"], "record with -d"), (["-F", "tod"], "time of day"),
    (["report", "flamegraph"], "percore flame"), (["--insn-trace"], "insn-trace")])
def test_refusals_say_why(percore, args, answer):
    assert answer in made(percore, [CHAINED], [CHAINED.sample(1)], *args, status=129).stderr


def test_header_comes_first_and_only_on_request(percore):
    text = made(percore, [CHAINED], [CHAINED.sample(1)], "--header").stdout
    assert text.startswith("# ========\n") and "sample_type = IP|TID|TIME|CALLCHAIN" in text
    assert text == percore("script", "--header-only").stdout + percore("script").stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("command", ["script", "report"])
def test_dump_describes_each_record_as_perf(root, perf, command):
    record(perf, "-e", "faults", "-c", "5", "-g", "true")

    def described(tool):
        wanted = re.compile(r"RECORD_(SAMPLE|MMAP|COMM|EXIT)|^\.  [0-9a-f]{4}:|^\.{5} ")
        return sorted(filter(wanted.search, tool(command, "-D").stdout.splitlines()))
    assert described(root) == described(perf) != []


@pytest.mark.threads
def test_output_that_fails_stops_all_workers(percore):
    with open("/dev/full", "w") as full:
        done = made(percore, [CHAINED], [CHAINED.sample(1)] * 20000, "-j", "4", stdout=full,
                    status=1)
    assert "No space left" in done.stderr


@pytest.mark.sanitize
def test_evlist_and_buildid_list_as_perf(root, perf, workload):
    record(perf, "-e", "{faults,minor-faults},cs/period=9/", workload("faults"))
    for args in ([], ["-F"], ["-g"], ["-v"]):
        assert root("evlist", *args).stdout == perf("evlist", *args).stdout
    for args in ([], ["-k"], ["-i", workload("faults")]):
        assert root("buildid-list", *args).stdout == perf("buildid-list", *args).stdout != ""


def test_buildid_list_of_own_recording(percore, workload):
    program = workload("faults")
    percore("record", "-q", "-e", "faults:u", "-c", "1", "--", program)
    line = [percore("buildid-list", "-i", program).stdout.strip(), str(program)]
    assert line in words(percore("buildid-list").stdout)
    sampled = percore("buildid-list", "--with-hits").stdout
    assert line in words(sampled) and "[kernel" not in sampled


def test_buildid_list_leaves_out_memory_that_is_no_binary(percore, folder):
    made_up = MadeUp().map("[vvar]", 0x10000, 0x1000).map("/no/such/lib.so", 0x20000, 0x1000)
    made_up.sample(0x10010, 0x20010).save(folder)
    assert percore("buildid-list", "--with-hits").stdout.split() == ["/no/such/lib.so"]


@pytest.mark.parametrize("command", [("script",), ("export", "--format", "perf")])
def test_a_filter_on_what_was_not_recorded_is_refused(root, perf, workload, command):
    record(perf, "--per-thread", "-e", "faults", "-c", 1, workload("faults"))
    assert "--sample-cpu" in root(*command, "--cpu", 0, status=1).stderr
    assert "no time" in root(*command, "--time", "1,2", status=1).stderr


def test_a_perf_export_finds_a_member_of_a_sampled_group(root, perf, workload):
    record(perf, "-e", "{faults,minor-faults}:S", "-c", 10, workload("faults"))
    root("export", "--format", "perf", "-e", "minor-faults", "-o", "merged.data")
    assert "minor-faults" in root("script", "-i", "merged.data").stdout
