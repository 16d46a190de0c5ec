"""Processes that were there before the recording, sideband that gets lost, and hostile files."""
import os
import signal
from pathlib import Path

import pytest

from support.recordings import CPUS, FAULTS, info, pieces, records, timeline
from support.runner import PLAIN_UID, wait_until
from support.shifting import Cast, Paused, recording

RECORD_COMM, RECORD_MMAP2 = 3, 10


@pytest.fixture
def cast(workload, folder):
    return Cast(workload("shifter"), folder)


def described(folder):
    """(pid, name) of each name record in the side files, which may be growing."""
    found = []
    for side in folder.glob("perf.data/*.side"):
        try:
            for kind, record in records(side.read_bytes()):
                if kind == RECORD_COMM:
                    found.append((int.from_bytes(record[8:12], "little"),
                                  record[16:].split(b"\0")[0]))
        except AssertionError:
            continue
    return found


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") T " in (task / "stat").read_text() for task in tasks.iterdir()),
               "the recorder to stop")


@pytest.mark.threads_only("width2")
@pytest.mark.parametrize("width", [(), ("--num-thread-synthesize=1",),
                                   ("--num-thread-synthesize=8",), ("--threads=1",)])
def test_sweep_describes_idle_processes_once(root, perf, run, cast, folder, width):
    idle = [Paused(run, cast.path("a"), "say", "wait", 10, "say") for _ in range(20)]
    recorder = recording(root, cast, "-a", *width)
    wanted = {(process.pid, cast.name("a").encode()) for process in idle}
    wait_until(lambda: wanted <= set(described(folder)), "the sweep")
    for process in idle:
        process.go()
        process.finish()
    recorder.finish()
    assert sorted(name for name in described(folder) if name in wanted) == sorted(wanted)
    assert cast.touches(root) == {"a": 200}
    lines = perf("script", "-F", "comm,ip,sym").stdout.splitlines()
    assert sum(cast.name("a") in line and "touch_pages" in line for line in lines) == 200


@pytest.mark.parametrize("name", [b"[ET_NET 0]", b"a) b", b"", b"x\ny", b"\xff"])
def test_odd_names_are_taken_as_they_are(anyone, cast, folder, name):
    target = Paused(anyone.using(cast.path("a")), os.fsdecode(b"name=" + name), "say", "wait",
                    10, "say", "wait")
    recorder = recording(anyone, cast, "-p", target.pid)
    target.go()
    recorder.finish()
    assert (target.pid, name) in described(folder)
    assert cast.touches(anyone, "dso") == {"a": 10}


def test_process_whose_first_thread_has_exited(root, run, cast):
    target = Paused(run, cast.path("a"), "leave", "say", "wait", 10, "say", "wait")
    recorder = recording(root, cast, "-a")
    target.go()
    recorder.finish()
    assert cast.touches(root) == {"a": 10}


def test_binary_of_an_idle_process_is_not_kept(root, run, cast, workload, folder):
    def start(role, build_id, *orders):
        cast.program = workload("shifter", f"-Wl,--build-id=0x{build_id}")
        return Paused(run, cast.path(role), "say", "wait", *orders)

    start("idle", "1d1e" * 10)
    busy = start("busy", "b051" * 10, 10, "say", "wait")
    recorder = recording(root, cast, "-a")
    busy.go()
    recorder.finish()
    kept = " ".join(map(str, folder.glob("home-0/.cache/percore/*")))
    assert "b051b051" in kept and "1d1e1d1e" not in kept


@pytest.mark.parametrize("target", [("-a",), ("--keep", "mode=user,comm=*"), ()])
@pytest.mark.sanitize_only("target0", "target1")
@pytest.mark.threads_only("target1")
def test_exec_that_was_lost_misnames_nothing(root, perf, cast, workload, folder, target):
    cast.program = workload("shifter", "-no-pie")  # stale mappings would fit the new program
    recorder = Paused(root, "record", *FAULTS, *target, "--", cast.path("a"), f"cpu={CPUS[0]}",
                      100, "say", "wait", "maps=40000", cast.become("b"), 20, "say", "wait",
                      3000, "say", "wait")
    freeze(recorder.process)
    recorder.go()
    recorder.process.send_signal(signal.SIGCONT)
    wait_until(lambda: (recorder.pid, cast.name("b").encode()) in described(folder), "the sweep")
    recorder.go()
    recorder.finish()
    assert cast.touches(root) == cast.touches(root, "dso") == {"a": 100, "b": 3000}
    lines = perf("script", "-F", "comm,ip,sym,dso").stdout.splitlines()
    assert sum(cast.name("a") in line and "touch_pages" in line for line in lines) == 100
    if target:
        assert any("sideband" in entry["type"] for entry in timeline(folder / "perf.data"))


def test_descendants_whose_forks_were_lost_are_followed(root, cast, folder):
    recorder = Paused(root, "record", *FAULTS, "--follow=cpu", "--", cast.path("a"),
                      f"cpu={CPUS[0]}", "say", "wait", "maps=40000", "(", "(", "name=grandchild",
                      "say", "wait", 300, "say", "wait", ")", ")")
    freeze(recorder.process)
    grandchild = recorder.go()
    recorder.process.send_signal(signal.SIGCONT)
    wait_until(lambda: (grandchild, b"grandchild") in described(folder), "two sweeps")
    recorder.go()
    recorder.finish()
    assert cast.touches(root) == {"grandchild": 300}


@pytest.mark.threads
def test_lost_sideband_is_counted_in_the_piece_that_lost_it(percore, cast, folder):
    recorder = Paused(percore, "record", *FAULTS, "--switch-output", "--", cast.path("a"),
                      f"cpu={CPUS[0]}", "say", "wait", "maps=40000", "say", "wait")
    freeze(recorder.process)
    recorder.go()
    recorder.process.send_signal(signal.SIGUSR2)
    recorder.process.send_signal(signal.SIGCONT)
    wait_until(lambda: pieces(folder), "the first piece")
    recorder.finish()
    first, last = (info(percore, piece)["sideband_lost"] for piece in pieces(folder))
    stored = sum(kind == RECORD_MMAP2 for side in pieces(folder)[0].glob("*.side")
                 for kind, _ in records(side.read_bytes()))
    assert 30000 < first <= 40000 <= first + stored and last == 0


def test_samples_before_an_overflow_keep_their_names(percore, cast):
    recorder = Paused(percore, "record", *FAULTS[:4], "-m", "64K", "--", cast.path("a"),
                      f"cpu={CPUS[0]}", "(", "say", "wait", 5000, ")", "say", "wait")
    wait_until(lambda: described(cast.folder), "a first drain")
    freeze(recorder.process)
    recorder.go()
    recorder.process.send_signal(signal.SIGCONT)
    recorder.finish()
    assert cast.touches(percore)["a"] > 500


@pytest.mark.parametrize("trap", ["fifo", "link", "foreign"])
@pytest.mark.sanitize
def test_planted_perf_map_is_not_read(root, run, cast, folder, trap):
    secret = folder / "secret"
    secret.write_text("1000 10 secret\n")
    secret.chmod(0o600)
    target = Paused(run, cast.path("a"), f"uid={PLAIN_UID}", "say", "wait", "maps=1", 10,
                    "say", "wait")
    path = Path(f"/tmp/perf-{target.pid}.map")
    path.unlink(missing_ok=True)
    try:
        {"fifo": lambda: os.mkfifo(path), "link": lambda: path.symlink_to(secret),
         "foreign": lambda: os.link(secret, path)}[trap]()
        recorder = recording(root, cast, "-p", target.pid)
        target.go()
        recorder.finish()
    finally:
        path.unlink(missing_ok=True)
    assert cast.touches(root) == {"a": 10}
    assert not list(folder.glob("perf.data/**/perf-*.map"))


def test_binary_that_became_a_fifo_blocks_nothing(plain, cast):
    target = Paused(plain.using(cast.path("a")), "say", "wait", 10, "say", "wait")
    path = cast.path("a")
    path.unlink()
    os.mkfifo(f"{path} (deleted)")
    recorder = recording(plain, cast, "-p", target.pid)
    target.go()
    recorder.finish()
    assert cast.touches(plain) == {"a": 10}


@pytest.mark.sanitize
def test_many_binaries_need_few_descriptors(percore, cast, workload):
    cast.program = workload("shifter", "-Wl,--build-id=none")
    orders = [order for role in range(150) for order in (cast.become(str(role)), 1)]
    percore("record", *FAULTS, "--", cast.path("a"), *orders, prefix=("prlimit", "--nofile=128"))
    for role in range(150):
        cast.path(str(role)).unlink()
    assert cast.touches(percore) == {str(role): 1 for role in range(150)}


def test_short_tasks_are_counted(percore, cast, folder):
    percore("record", "-e", "cpu-clock", "-F", "1", "--", cast.path("a"), *["(", ")"] * 25)
    assert percore.json("report", "--json")["time"]["short_tasks"] == 25
