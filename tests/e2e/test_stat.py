"""stat counts exactly, for every kind of target, and prints what perf's users parse."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.counts import Intervals, counts_of, lines_of, start_puppet, tell, total
from support.places import needs_cgroups
from support.runner import wait_until

WRITES = "mem:0x10000000/8:w:u"
STARTUP_FAULTS = 250  # more than a small program takes to start
CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def puppet(workload):
    return workload("puppet")


def fields_of(text, separator=","):
    return [line.split(separator) for line in text.splitlines() if line and line[0] != "#"]


@pytest.mark.sanitize
def test_breakpoints_and_faults_are_exact(anyone, puppet):
    writes, faults = counts_of(anyone("stat", "-j", "-e", f"{WRITES},faults",
                                      puppet, "writes", 1234, "faults", 5000))
    assert writes == 1234
    assert 5000 <= faults < 5000 + STARTUP_FAULTS


def test_perf_counts_the_same(root, perfs, puppet):
    words = ("stat", "-x,", "-e", f"{{{WRITES},faults:u}}", puppet, "writes", 77, "child", 3000)
    ours = fields_of(root(*words).stderr)
    for perf in perfs:
        theirs = fields_of(perf(*words).stderr)[-2:]
        assert [len(line) for line in theirs] == [len(line) for line in ours]
        assert theirs[0][0] == ours[0][0] == "77"
        assert abs(int(theirs[1][0]) - int(ours[1][0])) < 20


@pytest.mark.parametrize("flags, expected", [((), 7000), (("-i",), 1000)])
def test_children_count_unless_inheritance_is_off(anyone, puppet, flags, expected):
    faults, = counts_of(anyone("stat", "-j", "-e", "faults", *flags,
                               puppet, "faults", 1000, "child", 2000, "living", 4000))
    assert expected <= faults < expected + STARTUP_FAULTS


@pytest.mark.sanitize
def test_running_threads_are_counted_from_the_attach(anyone, puppet, folder):
    process = start_puppet(anyone.using(puppet))
    tell(process, "living 500", "writes 99")
    stat = anyone.start("stat", "-j", "-I", 20, "--per-thread", "-e", WRITES, "-o", "out",
                        "-p", process.pid)
    intervals = Intervals(folder / "out")
    intervals.fresh()
    tell(process, "writes 321")
    anyone.finish(process)
    anyone.finish(stat)
    lines = intervals.lines()
    assert total(lines) == total(lines, thread=f"puppet-{process.pid}") == 321
    assert {line["thread"].split("-")[0] for line in lines} == {"puppet", "living"}


@pytest.mark.sanitize
def test_every_thread_of_the_machine_is_ranked(anyone, puppet):
    """The command orders one puppet about, and then becomes another."""
    process = start_puppet(anyone.using(puppet))
    pipes = process.stdin.fileno(), process.stdout.fileno()
    stat = anyone("stat", "-j", "-a", "--per-thread", "-e", "faults", "--", "bash", "-c",
                  f"echo faults 3000 >&{pipes[0]}; read <&{pipes[1]}; exec {puppet} faults 5000",
                  pass_fds=pipes)
    lines = lines_of(stat.stderr)
    counts = [line["count"] for line in lines]
    assert counts == sorted(counts, reverse=True) and counts[-1] > 0
    assert 3000 <= total(lines, thread=f"puppet-{process.pid}") < 3000 + STARTUP_FAULTS
    assert any(line["thread"].startswith("bash-") and line["count"] >= 5000 for line in lines)
    assert ("are left out" in stat.stderr) or anyone.uid is None


def test_a_command_times_a_count_of_one_thread(anyone, puppet):
    process = start_puppet(anyone.using(puppet))
    text = anyone("stat", "-e", "faults", "-t", process.pid, "--", puppet, "faults", 999).stderr
    assert f"stats for thread id '{process.pid}':" in text
    assert re.search(r"^ +(<not counted>|0) +faults", text, re.MULTILINE)


@pytest.mark.sanitize
@pytest.mark.threads
def test_each_cpu_has_what_happened_on_it(root, puppet):
    orders = [word for cpu in CPUS for word in ("cpu", cpu, "writes", 100 + cpu)]
    lines = lines_of(root("stat", "-j", "-a", "-A", "-I", 5, "-e", f"{{cpu-clock,{WRITES}}}",
                          puppet, "sleep", 20, *orders).stderr)
    for cpu in CPUS:
        assert total(lines, cpu=str(cpu), event=WRITES) == 100 + cpu
    only = counts_of(root("stat", "-j", "-C", CPUS[-1], "-e", WRITES, puppet, *orders))
    assert only == [100 + CPUS[-1]]


@pytest.mark.parametrize("option", ["-A", "--per-core", "--per-die", "--per-socket", "--per-node"])
def test_rows_are_labelled_as_in_perf(root, perf, option):
    def shape(program):
        lines = fields_of(program("stat", "-a", "-x,", "-e", "cpu-clock", option, "true").stderr)
        return [(line[:1 if option == "-A" else 2], len(line)) for line in lines]
    assert shape(root) == shape(perf)


def test_a_cgroup_counts_only_its_own(root, puppet):
    needs_cgroups()
    line, = lines_of(root("stat", "-j", "-a", "-e", WRITES, "-G", "/", puppet, "writes", 50).stderr)
    assert (line["cgroup"], line["count"]) == ("/", 50)
    assert "cannot open the cgroup 'no-such'" in root(
        "stat", "-a", "-e", "cs", "-G", "no-such", "true", status=1).stderr


@pytest.mark.slow_except("plain")
@pytest.mark.sanitize
def test_intervals_add_up_and_ignore_the_locale(anyone, puppet, run, folder):
    if shutil.which("localedef"):
        run("localedef", "-i", "fr_FR", "-f", "ISO-8859-1", "./fr_FR", status=None)
    lines = fields_of(anyone("stat", "-x,", "-I", 20, "--summary", "-e", "task-clock,faults",
                             puppet, "spin", 30, "faults", 900, "sleep", 100, "spin", 30,
                             env={"LC_ALL": "fr_FR", "LOCPATH": str(folder)}).stderr)
    assert {len(line) for line in lines} == {8}
    assert {line[5] for line in lines} == {"100.00"}
    *clocks, clock = lines[0::2]
    *faults, fault = lines[1::2]
    assert [line[0] for line in clocks] == [line[0] for line in faults]
    assert fault[0].strip() == "summary" and clock[2] == "msec"
    assert sum(int(line[1]) for line in faults if line[1] != "<not counted>") == int(fault[1])
    assert sum(int(line[4]) for line in clocks) == int(clock[4])


def test_intervals_keep_to_their_deadlines(root):
    lines = lines_of(root("stat", "-j", "-a", "-I", 30, "--interval-count", 5, "-e", "cs").stderr)
    assert len(lines) == 5
    assert all(line["interval"] >= 0.03 * number for number, line in enumerate(lines, 1))


@pytest.mark.sanitize_only("plain")
def test_collected_reading_leaves_out_the_living_until_the_end(anyone, puppet, folder):
    stat = start_puppet(anyone, "stat", "-j", "-I", 60, "--hierarchy=collected", "-e", "faults",
                        "-o", "out", puppet)
    intervals = Intervals(folder / "out")

    def check(hierarchy, expected):
        lines = intervals.fresh()
        assert lines[-1]["hierarchy"] == hierarchy
        assert expected <= total(lines) < expected + STARTUP_FAULTS

    def switch_to(hierarchy):
        stat.send_signal(signal.SIGUSR1)
        wait_until(lambda: intervals.lines()[-1]["hierarchy"] == hierarchy, "the switch")

    tell(stat, "faults 1000", "child 2000", "living 4000")
    check("collected", 3000)
    switch_to("full")
    check("full", 7000)
    switch_to("collected")
    tell(stat, "living 8000")
    check("collected", 7000)
    anyone.finish(stat)
    lines = intervals.lines()
    assert lines[-1]["hierarchy"] == "full"
    assert 15000 <= total(lines) < 15000 + STARTUP_FAULTS


def test_the_signal_switches_or_says_how_to_allow_it(percore, puppet, folder):
    flags = ["--hierarchy=full"] if os.sysconf("SC_NPROCESSORS_CONF") > 32 else []
    stat = start_puppet(percore, "stat", "-I", 50, *flags, "-e", "faults", "-o", "out", puppet)
    stat.send_signal(signal.SIGUSR1)
    wait_until(lambda: "# hierarchy: collected" in (folder / "out").read_text(), "the switch")
    percore.finish(stat)

    stat = start_puppet(percore, "stat", "-e", "faults", puppet)
    stat.send_signal(signal.SIGUSR1)
    assert "-I and --hierarchy" in stat.stderr.readline()
    percore.finish(stat)


def test_control_pauses_and_resumes(anyone, puppet, folder):
    for name in ("ctl", "ack"):
        os.mkfifo(folder / name)
        (folder / name).chmod(0o666)
    with open(folder / "ctl", "r+b", 0) as control, open(folder / "ack", "r+b", 0) as ack:
        stat = start_puppet(anyone, "stat", "-j", "-D", -1, "--control", "fifo:ctl,ack",
                            "-e", WRITES, puppet)
        for word, writes in ((b"", 1), (b"enable\n", 20), (b"disable\n", 300), (b"enable\n", 4000)):
            if word:
                control.write(word)
                assert b"ack" in ack.read(16)
            tell(stat, f"writes {writes}")
        assert counts_of(anyone.finish(stat)) == [4020]


def test_nothing_counts_before_the_delay(anyone, puppet):
    result = anyone("stat", "-j", "-D", 100000, "-e", "faults", puppet, "faults", 9)
    assert counts_of(result) == [None]


@pytest.mark.sanitize
def test_repeats_give_a_mean_and_run_the_hooks_outside_it(percore, puppet, folder):
    line, = fields_of(percore("stat", "-x;", "-r", 3, "-e", WRITES, "--post", "echo b >>log",
                              "--pre", f"{puppet} writes 5; echo a >>log",
                              puppet, "writes", 10).stderr, ";")
    assert line[:4] == ["10", "", WRITES, "0.00%"]
    assert (folder / "log").read_text().split() == list("ababab")
    text = percore("stat", "-r", 2, "--table", "-n", "true").stderr
    assert "'true' (2 runs):" in text and len(re.findall(r"\) #+\n", text)) == 2
    assert "--pre command exited with status 3" in percore(
        "stat", "--pre", "exit 3", "true", status=1).stderr


def test_status_is_the_workloads(anyone):
    assert "task-clock" in anyone("stat", "sh", "-c", "exit 7", status=7).stderr
    assert "task-clock" in anyone("stat", "sh", "-c", "kill -USR2 $$",
                                  status=-signal.SIGUSR2).stderr
    missing = anyone("stat", "no-such-program", status=None)
    assert missing.returncode and "no-such-program" in missing.stderr
    assert "task-clock" not in missing.stderr
    assert "task-clock" in anyone("stat", "--timeout", 20, "sleep", 100).stderr


def test_interrupt_prints_the_total(root, folder):
    stat = root.start("stat", "-j", "-I", 10, "--summary", "-e", "cpu-clock", "-o", "out")
    intervals = Intervals(folder / "out")
    intervals.fresh()
    stat.send_signal(signal.SIGINT)
    root.finish(stat, status=-signal.SIGINT)
    assert "interval" not in intervals.lines()[-1]


def test_a_reader_that_leaves_ends_the_count_quietly(root):
    stat = root.start("stat", "-I", 5, "--log-fd", 1)
    stat.stdout.readline()
    stat.stdout.close()
    assert stat.wait(60) == -signal.SIGPIPE and stat.stderr.read() == ""


def test_many_events_leave_the_commands_limit_alone(percore):
    result = percore("stat", "-j", "-e", ",".join(["faults"] * 60), "sh", "-c", "ulimit -n",
                     prefix=("prlimit", "--nofile=40:"))
    assert result.stdout == "40\n" and len(set(counts_of(result))) == 1


def test_output_goes_where_it_is_sent(percore, folder):
    for flags, copies in (((), 1), (("--append",), 2), ((), 1)):
        assert percore("stat", "-o", "out", *flags, "-e", "faults:u", "true").stderr == ""
        assert (folder / "out").read_text().count("faults:u") == copies
    assert "descriptor 9" in percore("stat", "--log-fd", 9, "touch", "ran", status=129).stderr
    assert not (folder / "ran").exists()
    assert "No space" in percore("stat", "-o", "/dev/full", "true", status=1).stderr


def test_times_are_events(percore, puppet):
    times = "duration_time,user_time,system_time"
    wall, user, system = counts_of(percore("stat", "-j", "-e", times, puppet, "spin", 30))
    assert wall >= 29e6 and user + system >= 29e6


def test_a_plain_user_is_told_what_is_left_out(plain):
    text = plain("stat", "-e", "faults", "true").stderr
    assert "faults:u" in text and "leave it out" in text
    for words in (("-e", "faults:k"), ("-a",)):
        assert "perf_event_paranoid" in plain("stat", *words, "true", status=1).stderr


def test_an_event_that_cannot_open_keeps_its_line(percore, puppet):
    """No machine has 20 breakpoints. The first event is a group's leader that fails."""
    events = ["{mem:0x3/8:w:u,faults:u}"] + [WRITES] * 20
    result = percore("stat", "-j", "-e", ",".join(events), puppet, "writes", 3)
    counts = counts_of(result)
    assert len(counts) == 22 and counts[0] is None and counts[1] > 0
    assert counts[2] == 3 and counts[-1] is None
    assert "warning" in result.stderr


@pytest.mark.parametrize("words, message", [
    ("-A true", "add -a"), ("--per-thread true", "add -p"), ("-j -x, true", "exclude each other"),
    ("--interval-count 2 true", "add -I"), ("-a --hierarchy=collected true", "about tasks"),
    ("-e cs -G x true", "add -a"), ("--smi-cost true", "--smi-cost"),
    ("-r 2 -a", "needs a command"),
    ("-e cs --filter x true", "tracepoint"), ("-C 0 -p 1", "leave out -C"),
    ("-a -C 0 --per-thread true", "leave out -C"),
    ("--field-separator= true", "empty -x"),
    ("record true", "absent"), ("-a -G x -G y -e cs true", "two -G"),
])
def test_what_makes_no_sense_is_refused(percore, words, message):
    assert message in percore("stat", *words.split(), status=129).stderr


def test_tasks_are_said_to_replace_the_whole_machine(percore):
    said = percore("stat", "-x,", "-e", "faults", "-a", "-p", os.getpid(), "true").stderr
    assert "warning: -p and -t take the place of -a" in said


def test_user_space_is_suggested_only_where_it_works(plain):
    assert "add :u" in plain("stat", "-e", "faults:k", "true", status=1).stderr
    if Path("/sys/bus/event_source/devices/msr").exists():
        assert "cannot be narrowed" in plain("stat", "-e", "msr/tsc/", "true", status=1).stderr


def test_command_lines_of_jmh(root):
    text = root("stat", "--log-fd", 2, "--delay", 1, *["--detailed"] * 3, "echo", 1).stderr
    after_title = text.split("Performance counter stats")[1]
    assert " cycles" in after_title and "L1-dcache-prefetch-misses" in after_title

    names = ["cycles", "instructions", "branches", "branch-misses", "stalled-cycles-frontend",
             "stalled-cycles-backend"]
    names += [f"{cache}-{kind}" for cache in ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB")
              for kind in ("loads", "load-misses")]
    names += [f"{cache}-{kind}" for cache in ("L1-dcache", "LLC", "dTLB")
              for kind in ("stores", "store-misses")]
    lines = fields_of(root("stat", "--log-fd", 2, "--field-separator", ",", "--event",
                           ",".join(names), "--interval-print", 100000, "echo", 1).stderr)
    assert [line[3] for line in lines] == names
    assert all(re.fullmatch(r"\d+|<not supported>|<not counted>", line[1]) for line in lines)


def test_command_line_of_rustc_perf(root):
    events = ("instructions:u,cycles:u,task-clock,cpu-clock,faults,context-switches,"
              "branch-misses,cache-misses")
    result = root("stat", "-x;", "-e", events, "--log-fd", 1, "env", "-i", "true")
    lines = fields_of(result.stdout, ";")
    assert [line[2] for line in lines] == events.split(",") and result.stderr == ""
    assert lines[2][1] == "msec" and lines[4][4] == "100.00" and int(lines[4][0]) > 0


def test_spellings_of_the_tutorials(root):
    text = root("stat", "-B", "-ecycles:u", "-e", "r1a8,duration_time,duration_time", "-d",
                "sleep", "0.001").stderr
    assert len(re.findall(r"\d,\d{3},\d{3} ns +duration_time", text)) == 2
    assert all(name in text for name in ("cycles:u", "r1a8", "LLC-loads"))


@pytest.mark.parametrize("option, event", [("--all-user", "cs:k"), ("--all-kernel", "cs:u")])
def test_an_option_does_not_turn_an_event_into_its_opposite(percore, option, event):
    assert "contradicts" in percore("stat", option, "-e", event, "true", status=129).stderr
