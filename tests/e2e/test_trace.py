"""percore trace, on programs whose system calls are known by construction."""
import collections
import json
import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.runner import NO_BPF, wait_until

LINE = re.compile(r" *(?P<time>[\d.]+|\?) \( *(?:(?P<ms>[\d.]+) ms)?\): (?P<comm>.*?)/(?P<tid>\d+) "
                  r"(?P<continued> \.\.\. \[continued\]: )?(?P<name>\w+)\((?P<arguments>.*?)\) +"
                  r"(?:= (?P<result>.*)|\.\.\.)")
FAMILY = {"getppid": (3500, 0), "fchdir": (15, 12), "nanosleep": (4, 0), "syscall_1000": (1, 1)}


@pytest.fixture
def program(workload):
    return workload("syscalls")


@pytest.fixture
def program32(workload, run):
    """Debian's 32-bit C library borrows the kernel's headers from the 64-bit one."""
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    try:
        path = workload("syscalls", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
        run(path, "cheap", 1)
    except (subprocess.CalledProcessError, OSError):
        pytest.skip("cannot build or run 32-bit programs")
    return path


def parse(text):
    return [LINE.fullmatch(line) or pytest.fail(f"no line of a call: {line!r}")
            for line in text.splitlines()]


def lines(percore, *words):
    percore("trace", "-o", "lines", *words)
    return parse((percore.folder / "lines").read_text())


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def counts(summary):
    assert len({row["name"] for row in summary["rows"]}) == len(summary["rows"])
    return {row["name"]: (row["count"], row["errors"]) for row in summary["rows"]}


def touched(calls):
    """The file of each lseek by its mark, or None where it has no name."""
    return [(call["arguments"][1]["value"], call["arguments"][0].get("file"))
            for call in calls if call["name"] == "lseek" and call["outcome"] == "whole"]


def check_family(summary):
    assert counts(summary).items() >= FAMILY.items()
    assert summary["lost"] == summary["unpaired"] == 0
    rows = {row["name"]: row for row in summary["rows"]}
    assert rows["fchdir"]["errors_by_name"] == {"EBADF": 7, "ENOTDIR": 5}
    assert rows["getppid"]["errors_by_name"] == {}
    assert rows["nanosleep"]["total_ns"] >= rows["nanosleep"]["max_ns"] >= 120e6
    assert rows["nanosleep"]["p50_ns"] < rows["nanosleep"]["p99_ns"]


@pytest.mark.sanitize
@pytest.mark.threads
def test_the_summary_counts_every_call_of_threads_and_children(root, program):
    summary = root.json("trace", "-s", "--json", "--histogram", program, "family")
    check_family(summary)
    assert all(sum(bucket["count"] for bucket in row["histogram"]) == row["count"]
               for row in summary["rows"])
    assert any(slow["name"] == "nanosleep" and slow["result"] == 0 for slow in summary["slowest"])


def test_the_summarys_text_goes_to_standard_error(root, program):
    done = root("trace", "-s", "--sort", "count", program, "family")
    assert done.stdout == ""
    assert re.search(r"errors .* call\n +3,500 +0 .* getppid\n", done.stderr)
    assert re.search(r"# Errors\n +7  fchdir: EBADF \(Bad file descriptor\)\n", done.stderr)
    assert re.search(r"s  nanosleep\(rqtp: 0x\w+, rmtp: 0\) = 0  at ", done.stderr)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_counts_and_errors_are_those_of_strace(root, run):
    command = ("ls", "-l", "/dev/null", "/none")
    ours = counts(root.json("trace", "-s", "--json", "-o", "-", "sh", "-c",
                            'exec "$@" >&2', "sh", *command, status=2))
    run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "theirs", "sh", "-c",
        'exec "$@" >&2', "sh", *command, status=2)
    theirs = {name: (int(calls), int(errors or 0)) for name, calls, errors in
              re.findall(r"^(\w+) +(\d+) *(\d*)$", (run.folder / "theirs").read_text(), re.M)}
    del theirs["total"]
    # Our events begin inside the first exec.
    assert ours == {**theirs, "execve": (theirs["execve"][0] - 1, theirs["execve"][1])}


@pytest.mark.parametrize("mode, expected", [("thread", [500, 1000, 1000, 1000]),
                                            ("process", [500, 3000])])
def test_the_summary_can_be_split(root, program, mode, expected):
    rows = root.json("trace", "--json", "--summary-mode", mode, "-e", "getppid,fchdir", program,
                     "family")["rows"]
    assert sorted(row["count"] for row in rows if row["name"] == "getppid") == expected
    assert [row["errors_by_name"] for row in rows if row["name"] == "fchdir"] == \
        [{"EBADF": 7, "ENOTDIR": 5}]
    assert {row["comm"] for row in rows} == {"syscalls"} and len({row["pid"] for row in rows}) == 2


def test_intervals_add_up(root, program):
    reports = objects(root("trace", "--json", "-I", 20, program, "family").stdout)
    total = sum((collections.Counter({name: count for name, (count, _) in counts(report).items()})
                 for report in reports), collections.Counter())
    assert len(reports) >= 6 and all(total[name] == FAMILY[name][0] for name in FAMILY)


def test_a_long_run_of_calls_loses_none(root, program):
    summary = root.json("trace", "-s", "--json", "-m", "32M", program, "cheap", 150000)
    assert counts(summary)["getppid"] == (150000, 0) and not summary["lost"]


@pytest.mark.sanitize
@pytest.mark.threads
def test_lines_and_the_summary_agree(root, program):
    *calls, summary = objects(root("trace", "-S", "--json", program, "family").stdout)
    check_family(summary)
    whole = [call for call in calls if call["outcome"] == "whole"]
    assert [call["to_ns"] for call in whole] == sorted(call["to_ns"] for call in whole)
    for row in summary["rows"]:
        own = [call for call in whole if call["name"] == row["name"]]
        assert (len(own), sum(call["duration_ns"] for call in own),
                sum("error" in call for call in own)) == \
            (row["count"], row["total_ns"], row["errors"])
    assert collections.Counter(call["outcome"] for call in calls
                               if call["outcome"] != "whole") == {"no_start": 5, "no_return": 5}


def check_flags(found):
    text = "\n".join(re.sub(r"0x[0-9a-f]{5,}|<.*?>", "", "{name}({arguments}) = {result}".format(
        **line.groupdict())) for line in found)
    for expected in [
            "filename: , flags: O_RDWR|O_CREAT|O_TRUNC|O_CLOEXEC, mode: 0640) = 3\n",
            "openat(dfd: AT_FDCWD, filename: , flags: O_RDONLY|O_DIRECTORY|O_NOFOLLOW) = "
            "-1 ENOTDIR (Not a directory)",
            "pread64(fd: 3, buf: , count: 1, pos: 5000000000) = 0",
            "lseek(fd: 3, offset: -1, whence: SEEK_END) = -1 EINVAL",
            "len: 12288, prot: PROT_NONE, flags: MAP_SHARED|MAP_ANONYMOUS|MAP_NORESERVE, fd: -1",
            "(fd: 3, cmd: F_SETFL, arg: O_RDONLY|O_APPEND|O_NONBLOCK) = 0",
            "flock(fd: 3, cmd: LOCK_EX|LOCK_NB|0x1000)",
            "futex(uaddr: , op: FUTEX_WAKE|FUTEX_PRIVATE_FLAG, val: 7) = 0",
            "socket(family: AF_INET, type: SOCK_DGRAM|SOCK_CLOEXEC, protocol: IPPROTO_UDP) = 4",
            f"kill(pid: {found[0]['tid']}, sig: SIGWINCH) = 0", "exit_group(status: 0) = ?"]:
        assert expected in text


@pytest.mark.sanitize
def test_arguments_are_shown_in_words(root, program):
    found = lines(root, program, "flags")
    check_flags(found)
    assert found[0]["continued"] and found[0]["name"] == "execve"
    assert {line["comm"] for line in found} == {"syscalls"}


def test_i386_has_its_own_numbers_and_splits_wide_arguments(root, program32):
    check_flags(lines(root, program32, "flags"))


def test_an_exec_may_change_the_abi(root, program, program32):
    summary = root.json("trace", "-s", "--json", "-e", "getppid,execve,mmap2", program, "family",
                        program32, "family", program, "cheap", 7)
    found = counts(summary)
    assert (found.pop("getppid"), found.pop("execve")) == ((7007, 0), (2, 0))
    assert list(found) == ["mmap2"] and not summary["unpaired"]


def test_an_interrupted_call_shows_its_restart(root, program):
    found = lines(root, "-e", "readv,rt_sigreturn", program, "restart")
    found = [line for line in found if line["result"]]
    assert [line["name"] for line in found] == ["readv", "rt_sigreturn", "readv"]
    assert found[0]["result"].startswith("? ERESTARTSYS") and found[2]["result"] == "1"
    assert all(line["ms"] for line in found)


def test_duration_and_failure_choose_lines(root, program):
    slow, = (line for line in lines(root, "--duration", "119.5", "-e", "nanosleep,fchdir", program,
                                    "family") if line["result"])
    assert slow["name"] == "nanosleep" and float(slow["ms"]) >= 120
    failed = lines(root, "--failure", "-e", "!access,openat,futex", program, "family")
    assert collections.Counter(line["result"].split()[1] for line in failed
                               if line["name"] in FAMILY) == {"EBADF": 7, "ENOTDIR": 5, "ENOSYS": 1}
    assert all(line["result"].startswith(("-1 E", "? E")) for line in failed)
    assert failed[-1]["arguments"].startswith("arg1: 0x1, arg2: 0x2")


def test_a_line_may_have_its_cpu_and_no_name(root, program):
    cpu = max(os.sched_getaffinity(0))
    said = root("trace", "-q", "--show-cpu", "--no-comm", "-e", "getppid", "taskset", "-c", cpu,
                program, "cheap", 1).stderr
    assert re.fullmatch(rf".* ms\): \[{cpu:03}\] \d+ getppid\(\) += \d+\n", said)


def test_stacks_end_in_the_caller(root, program):
    calls = objects(root("trace", "--json", "--call-graph", "dwarf,4096", "-e", "getppid", program,
                         "cheap", 3).stdout)
    assert len(calls) == 3
    for call in calls:
        assert [frame["sym"] for frame in call["stack"]][1] == "ask_for_parent"


@pytest.mark.sanitize
@pytest.mark.threads
def test_descriptors_are_named_and_follow_forks_and_execs(root, program):
    tracer = root.start("trace", "--json", "-o", "calls", "-e", "lseek,write", program, "kinds",
                        stdin=subprocess.PIPE)
    assert tracer.stdout.readline() == "ready\n"
    wait_until(lambda: (root.folder / "calls").read_text().count("\n") >= 7, "the first lines")
    output = os.fstat(tracer.stdout.fileno()).st_ino
    root.finish(tracer, input="x")
    calls = objects((root.folder / "calls").read_text())
    files = dict(touched(calls))
    assert files[1] == files[7] == f"{root.folder}/odd\033name"
    assert re.fullmatch(r"pipe:\[\d+\]", files[2])
    port = re.fullmatch(r"TCP:\[127.0.0.1:(\d+)\]", files[3])[1]
    assert re.fullmatch(rf"TCP:\[127.0.0.1:\d+->127.0.0.1:{port}\]", files[4])
    assert re.fullmatch(r"UNIX(-STREAM)?:\[\d+,a.sock\]", files[5]) and files[6] == "eventfd"
    # The exec closed the file, and a pipe has taken its number.
    assert files[8] is None or files[8].startswith("pipe:")
    assert [call["arguments"][0]["file"] for call in calls if call["name"] == "write"] == \
        [f"pipe:[{output}]"]


@pytest.mark.sanitize
def test_a_number_that_is_used_again_never_gets_a_wrong_name(root, program):
    files = touched(objects(root("trace", "--json", "-e", "lseek", program, "reuse").stdout))
    named = [(mark, file) for mark, file in files if file]
    assert len(files) > 1400 and named
    assert all(file == f"{root.folder}/file{mark}" for mark, file in named)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_every_name_is_the_one_that_strace_reads_in_the_stopped_process(root):
    script = """exec 3</etc/passwd 4>out; sleep 0.1
        for n in 1 2 3 4 5; do head -c9 <&3 | cat >&4; echo $n >f$n; cat f$n /etc/group | wc >&4
        done"""
    chosen = "read,write,close"
    root("trace", "--json", "-o", "ours", "-e", chosen,
         "strace", "-ff", "-y", "-e", chosen, "-o", "theirs", "sh", "-c", script)
    ours = collections.defaultdict(list)
    for call in objects((root.folder / "ours").read_text()):
        ours[call["tid"]].append(call["arguments"][0].get("file"))
    compared = []
    for path in root.folder.glob("theirs.*"):
        theirs = re.findall(r"^\w+\(-?\d+(?:<(.*?)>)?[,)]", path.read_text(), re.M)
        # strace begins a little later in its own child.
        pairs = zip(ours[int(path.suffix[1:])][::-1], theirs[::-1])
        compared += [pair for pair in pairs if pair[0]]
    assert len(compared) > 20 and [pair for pair in compared if pair[0] != pair[1]] == []


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_a_running_process_is_traced_until_max_events(root, run, program, option):
    target = run.start(program, "steady")
    target.stdout.readline()
    found = lines(root, option, target.pid, "-e", "lseek", "--max-events", 40, "-T")
    assert len(found) == 40 and target.poll() is None
    assert float(found[-1]["time"]) > 1000 and found[-1]["tid"] == str(target.pid)
    assert f"fd: 3<{root.folder}/file1>, offset: 1, whence: SEEK_DATA" in \
        [line["arguments"] for line in found]


def test_a_call_shows_while_it_blocks(root, program):
    tracer = root.start("trace", "-o", "lines", "-e", "read,lseek", "--duration", 500, program,
                        "kinds", stdin=subprocess.PIPE)
    assert tracer.stdout.readline() == "ready\n"
    path = root.folder / "lines"
    wait_until(lambda: re.search(r"read\(fd: 0<pipe.*\.\.\.\n", path.read_text()), "the line")
    root.finish(tracer, input="x")
    blocked, continued = (line for line in parse(path.read_text()) if "fd: 0" in line["arguments"])
    assert continued["continued"] and continued["time"] == blocked["time"]
    assert continued["result"] == "1" and float(continued["ms"]) >= 1000


def test_a_call_that_was_blocked_before_the_start_shows(root, run, program):
    target = run.start(program, "kinds", stdin=subprocess.PIPE)
    target.stdout.readline()
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[1:2] == ["0x0"],
               "its read")
    tracer = root.start("trace", "-q", "-p", target.pid, "-e", "read")
    blocked, = parse(tracer.stderr.readline())
    assert (blocked["time"], blocked["name"], blocked["result"]) == ("?", "read", None)
    assert blocked["arguments"].startswith("fd: 0<pipe:")
    run.finish(target, input="x")
    root.finish(tracer)


def test_lost_calls_are_told_of(root, program):
    tracer = root.start("trace", "-o", "lines", "-m", 4, "sh", "-c",
                        f"kill -STOP $PPID; {program} cheap 3000; touch over; cat",
                        stdin=subprocess.PIPE)
    wait_until((root.folder / "over").exists, "the calls")
    tracer.send_signal(signal.SIGCONT)
    assert re.search(r"lost [\d,]+ events, so calls are missing", root.finish(tracer).stderr)
    assert "calls may be missing for" in (root.folder / "lines").read_text()


def test_an_exec_by_a_second_thread_is_one_call(root, program):
    """It returns with the id of the first thread."""
    summary = root.json("trace", "-s", "--json", "-e", "execve,getppid", program, "exec")
    assert counts(summary) == {"execve": (1, 0), "getppid": (3, 0)} and summary["unpaired"] == 0


def test_max_stack_alone_takes_stacks(root, program):
    call, = objects(root("trace", "--json", "--max-stack", 1, "-e", "getppid", program,
                         "cheap", 1).stdout)
    assert len(call["stack"]) == 1


def test_a_call_is_not_joined_to_the_next_across_a_cpu_that_is_not_recorded(root, workload, folder):
    """From CPU 0, the move to CPU 1 and the move back look like one call of 100 ms."""
    if subprocess.run(["taskset", "-c", "1", "true"]).returncode:
        pytest.skip("needs CPU 1")
    root("trace", "record", "-C", 0, "-e", "sched_setaffinity,clock_nanosleep", "--",
         "taskset", "-c", 0, "sh", "-c",
         f"echo $$ >pid; exec {workload('puppet')} sleep 1 cpu 1 spin 100 cpu 0")
    shown = root("trace", "-s", "--json", "-g", "-i", "perf.data", "-p",
                 (folder / "pid").read_text())
    assert "no stacks to show" in shown.stderr and "only some CPUs" not in shown.stderr
    summary = json.loads(shown.stdout)
    assert summary["unpaired_by_cause"]["unknown"] == 1
    assert counts(summary)["clock_nanosleep"] == (1, 0)
    assert all(call["duration_ns"] < 100e6 or call["name"] != "sched_setaffinity"
               for call in summary["slowest"])


def perfs_counts(perf, recording):
    total = collections.defaultdict(lambda: (0, 0))
    for name, calls, errors in re.findall(r"^   (\w+) +(\d+) +(\d+) ",
                                          perf("trace", "-s", "-i", recording).stderr, re.M):
        total[name] = (total[name][0] + int(calls), total[name][1] + int(errors))
    return {name: total[name] for name in ("getppid", "fchdir", "nanosleep")}


def test_our_recording_is_read_by_us_and_by_perf(root, perf, program):
    root("trace", "record", "-g", program, "family")
    summary = root.json("trace", "-s", "--json", "-i", "perf.data")
    check_family(summary)
    assert perfs_counts(perf, "perf.data").items() <= FAMILY.items()
    shown = root("trace", "-i", "perf.data", "-e", "fchdir", "--failure")
    assert "a recording has no names for descriptors" in shown.stderr
    assert shown.stdout.count("fchdir(fd: 999)") == 7 and "fchdir (libc" in shown.stdout


def test_perfs_recording_is_read(root, perf, program):
    perf("trace", "record", NO_BPF, "-o", "perf.data", program, "family")
    check_family(root.json("trace", "-s", "--json", "-i", "perf.data"))


@pytest.mark.sanitize
def test_lists_choose_calls(root, program):
    root("trace", "record", "-q", "-e", "%desc,kill,futex,socket,mmap", program, "flags")

    def names(*lists):
        words = [word for text in lists for word in ("-e", text)]
        return set(counts(root.json("trace", "-s", "--json", "-i", "perf.data", *words)))
    stored = names()
    assert {"flock", "kill"} <= stored and "getpid" not in stored
    assert names("trace=Kill, flock") == names("kill", "?none_such,syscalls:sys_enter_flock") == \
        names("/^(kill|flock)$") == {"kill", "flock"}
    assert names("!kill,flock") == names("all", "\\!kill", "!fl*") == stored - {"kill", "flock"}
    assert names("%network") == {"socket"} and names("%signal") == {"kill"}
    assert names("file", "!*stat*") - {"access"} == {"openat"} and not names("none")


@pytest.mark.sanitize
@pytest.mark.parametrize("words, said", [
    ("-e opneat true", "did you mean 'openat'"), ("-e %fiel true", "'%file'"),
    ("-e zz* true", "matches 'zz*'"), ("-e sched:sched_switch true", "percore record -e"),
    ("-e status=failed true", "--failure"), ("-e /( true", "no regular expression"),
    ("-e ! true", "names no system call"), ("-s", "nothing to trace"),
    ("--duration soon true", "--duration"), ("-s --max-events 3 true", "counts lines"),
    ("-F maj true", "not supported"), ("record -e !futex true", "too many calls"),
    ("--time true", "use -T")])
def test_what_cannot_work_is_refused(percore, words, said):
    assert said in percore("trace", *words.split(), status=129).stderr


def test_a_recording_without_calls_is_refused_and_never_overwritten(percore):
    percore("record", "--single-file", "true")
    assert "percore trace record" in percore("trace", "-i", "perf.data", status=1).stderr
    assert "would replace" in percore("trace", "-i", "perf.data", "-o", "./perf.data",
                                      status=129).stderr


@pytest.mark.parametrize("words", [(), ("record",)])
def test_a_plain_user_is_told_what_is_missing(plain, words):
    said = plain("trace", *words, "touch", "ran", status=1).stderr
    assert "cannot see system calls" in said and "percore waits" in said
    assert not (plain.folder / "ran").exists()


@pytest.mark.parametrize("machine", [
    pytest.param(name, marks=pytest.mark.guest("trace.sh", machine=name))
    for name in ("arm64", "x86")])
def test_other_kernels_and_arm64_give_the_same_names(guest, percore, machine):
    check_family(json.loads((guest / "summary").read_text()))
    check_flags(parse((guest / "lines").read_text()))
    check_flags(parse(percore("trace", "-f", "-i", guest / "perf.data").stdout))
