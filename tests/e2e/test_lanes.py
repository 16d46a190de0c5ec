"""What lanes do for a sample takes no lock, no memory and no file, in any mode.

Each mode runs twice on one CPU, the second time with ten times the processes and the samples. A
build of percore logs each such call that a lane's thread makes, from its start to its end.
"""
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.places import BUILD

FAULTY = BUILD / "tests" / "faults" / "percore-faulty"
KINDS = {
    "locks": ("pthread_mutex_lock", "pthread_mutex_trylock", "pthread_rwlock_rdlock",
              "pthread_rwlock_wrlock", "pthread_spin_lock", "sem_wait"),
    "allocations": ("malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "strdup",
                    "strndup", "vasprintf", "mmap64"),
    "files": ("open64", "openat64", "pread64"),
}
# The most that one lane may call in a whole run: all of it is for opening and closing.
MOST = {"locks": 2, "allocations": 64, "files": 2}

# A stream's queue doubles when a drain does not fit: from 512 KiB up to twice the ring.
QUEUE_DOUBLINGS = 4

PROCESSES, FAULTS = 10, 200
EXACT = ("-e", "page-faults:u", "-c", "1", "-m", "4M")
RECORD = ("record", "-q", *EXACT)
TOP = ("top", "--json", "-z", "-d", "0.05", "-E", "9999", *EXACT)
DWARF = ("--call-graph", "dwarf,512")
MODES = {
    "record": RECORD,
    "record-inline-sideband": ("record", "-q", "-e", "cpu-clock:u", "-F", "20000"),
    "record-a": (*RECORD, "-a"),
    "record-g": (*RECORD, "-g"),
    "record-dwarf": (*RECORD, *DWARF),
    "record-follow-cpu": (*RECORD, "--follow=cpu"),
    "record-keep": (*RECORD, "--keep", "comm=shifter"),
    "record-drop": (*RECORD, "--drop", "dso=libc*"),
    "record-aggregate": (*RECORD, "-g", "--aggregate=0.1"),
    "record-z": (*RECORD, "-z"),
    "record-off-cpu": (*RECORD, "-g", "--off-cpu"),
    "record-pieces": (*RECORD, "--switch-output"),
    "record-stream": (*RECORD, "-o", "-"),
    "top": TOP,
    "top-g": (*TOP, "-g"),
    "top-dwarf": (*TOP, *DWARF),
    "top-jit-map": (*TOP, "-g"),
    "top-jit-dump": (*TOP, *DWARF),
    "trace-summary": ("trace", "-s", "-I", "50", "-g"),
    "sched-latency": ("sched", "latency", "--"),
}


def command(mode, workload, processes):
    if "jit" in mode:
        one = f"{workload('jitted')} {mode.split('-')[-1]} series 4 4 0 {FAULTS // 4} >>pids"
    else:
        one = f"{workload('shifter')} {FAULTS}"
    half = f"for i in $(seq {processes // 2}); do {one}; done"
    seam = "kill -USR2 $PPID; until ls perf.data.2* >/dev/null 2>&1; do sleep 0.01; done"
    return "taskset", "-c", "0", "sh", "-c", f"{half}; {seam if 'pieces' in mode else ':'}; {half}"


def lane_calls(faulty, mode, workload, processes):
    """The calls of the busy lane, as a function and the sites that led to it."""
    folder = faulty.folder
    for old in folder.glob("perf.data*"):
        shutil.rmtree(old)
    log = folder / f"calls-{processes}"
    with open(folder / "out", "w") as out:
        faulty(*MODES[mode], *command(mode, workload, processes), env={"LANE_LOG": str(log)},
               stdout=out)
    if mode.startswith("top"):
        last = json.loads((folder / "out").read_text().splitlines()[-1])
        assert last["total_samples"] + last["total_lost"] >= processes * FAULTS
    for pid in (folder / "pids").read_text().split() if "jit" in mode else ():
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    lines = (line.split() for line in log.read_text().splitlines())
    # A lane whose queue is full sleeps until the stream's reader has made room.
    allowed = "sem_wait" if "stream" in mode else None
    return Counter((words[1], tuple(words[2:])) for words in lines
                   if words[0] == "percore/0" and words[1] != allowed)


def count(calls, kind):
    return sum(times for (function, _), times in calls.items() if function in KINDS[kind])


def described(calls, kind):
    lines = []
    for (function, sites), times in calls.most_common(200):
        if function in KINDS[kind]:
            names = subprocess.run(["addr2line", "-fe", FAULTY, *sites], capture_output=True,
                                   text=True).stdout.splitlines()[::2]
            lines.append(f"{times} {function} < {' < '.join(names[3:])}")
    return "\n".join(lines[:12])


@pytest.mark.parametrize("mode", MODES)
def test_ten_times_the_samples_take_no_more_locks_memory_or_files(root, run, workload, mode):
    if not FAULTY.exists():
        pytest.skip("percore-faulty has not been built; scripts/test does that")
    few, many = (lane_calls(run.using(FAULTY), mode, workload, processes)
                 for processes in (PROCESSES, 10 * PROCESSES))
    assert count(few, "allocations") > 0, "the log misses the lane"
    for kind, most in MOST.items():
        doublings = QUEUE_DOUBLINGS if "stream" in mode and kind == "allocations" else 0
        assert count(many, kind) - doublings <= count(few, kind) <= most, \
            f"{kind} that grew:\n{described(many - few, kind)}\nall:\n{described(few, kind)}"
