"""The capture engine: targets, the workload's surroundings, limits, control and losses."""
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.capturing import (EVERY_FAULT, Controlled, count_faults, faults_by_cpu, start_ready,
                               timeline)
from support.runner import wait_until

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def limited(which, soft, hard=None):
    return lambda: resource.setrlimit(which, (soft, soft if hard is None else hard))


def lane_affinities(pid):
    return sorted(sorted(os.sched_getaffinity(int(task.name)))
                  for task in Path(f"/proc/{pid}/task").iterdir()
                  if re.fullmatch(r"percore/\d+\n", (task / "comm").read_text()))


@pytest.mark.sanitize_only("root")
@pytest.mark.threads_only("plain")
def test_command_and_descendants_are_counted_exactly(anyone, perfs, workload):
    faults = workload("faults")
    anyone("record", *EVERY_FAULT, "sh", "-c",
           f"{faults} 300 {CPUS[0]} & {faults} 500 {CPUS[-1]}; wait")
    expected = {CPUS[0]: 300, CPUS[-1]: 500} if len(CPUS) > 1 else {CPUS[0]: 800}
    for reader in (anyone, *perfs):
        assert faults_by_cpu(reader) == expected


def test_no_inherit_leaves_children_out(anyone, workload):
    faults = workload("faults")
    anyone("record", "-i", *EVERY_FAULT, "sh", "-c", f"{faults} 300; exec {faults} 20")
    assert count_faults(anyone) == 20


@pytest.mark.sanitize
def test_fixed_period_takes_every_nth_fault(percore, workload):
    percore("record", "-e", "page-faults", "-c", "100", workload("faults"), 5000, CPUS[0])
    assert count_faults(percore) == 50


@pytest.mark.parametrize("events", ["{page-faults,minor-faults}", "{page-faults,minor-faults}:W"])
def test_group_members_each_sample(percore, workload, events):
    percore("record", "-e", events, "-c", "1", workload("faults"), 200, CPUS[0])
    for event in ("page-faults", "minor-faults"):
        assert faults_by_cpu(percore, event=event) == {CPUS[0]: 200}


def own_faults_by_cpu(percore, name):
    """In a system-wide recording, other runs of the workload may show too."""
    text = percore("script", "-F", "comm,cpu,ip,sym").stdout
    return [int(cpu) for cpu in re.findall(rf"{name} +\[(\d+)\].* touch_pages", text)]


@needs_two_cpus
@pytest.mark.sanitize_only("target0*")
@pytest.mark.threads_only("target0*", "target2*")
@pytest.mark.parametrize("target, watched", [(["-a"], 2), (["-C", CPUS[0]], 1),
                                             (["-a", "--threads=1"], 2)])
def test_whole_cpus(root, workload, folder, target, watched):
    name = f"own{os.getpid()}"
    (folder / name).symlink_to(workload("faults"))
    root("record", *target, *EVERY_FAULT, "-m", "8M", "sh", "-c",
         f"./{name} 100 {CPUS[0]}; ./{name} 100 {CPUS[1]}")
    assert own_faults_by_cpu(root, name) == [cpu for cpu in CPUS[:watched] for _ in range(100)]


def test_cpu_that_can_never_exist_is_refused(root, folder):
    result = root("record", "-C", "16000", "touch", "ran", status=129)
    assert "can never have CPU 16000" in result.stderr
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("sleepers, relays, leg_us", [
    pytest.param(20, 0, 0, marks=[pytest.mark.sanitize, pytest.mark.threads]),
    pytest.param(0, 1, 1000, marks=pytest.mark.sanitize), (0, 1, 0), (20, 3, 100)])
def test_attach_misses_no_thread_and_doubles_none(anyone, workload, sleepers, relays, leg_us):
    target = start_ready(anyone, workload("crowd"), sleepers, relays, leg_us)
    recorder = Controlled(anyone, "record", *EVERY_FAULT, "-m", "2M", "-p", target.pid)
    anyone.finish(target)
    assert "may be missed" not in recorder.finish().stderr
    assert count_faults(anyone) == 10 * (sleepers + 50 * relays)


def test_threads_are_attached_singly_and_once(anyone, workload):
    target = start_ready(anyone, workload("crowd"), 5, 0)
    tids = [tid for tid in os.listdir(f"/proc/{target.pid}/task") if int(tid) != target.pid]
    recorder = Controlled(anyone, "record", *EVERY_FAULT, "-t", ",".join(tids[:2] + tids[:1]))
    anyone.finish(target)
    recorder.finish()
    assert count_faults(anyone) == 20


def test_command_beside_a_process_is_only_a_timer(anyone, workload):
    target = start_ready(anyone, workload("crowd"), 1, 0)
    anyone("record", *EVERY_FAULT, "-p", target.pid, "--", workload("faults"), 100)
    assert count_faults(anyone) == 0
    assert target.poll() is None


def test_missing_and_foreign_processes_are_refused(plain, run, workload):
    assert "no running process" in plain("record", "-p", 2 ** 31 - 1, status=1).stderr
    if os.geteuid() == 0:
        target = start_ready(run, workload("crowd"), 1, 0)
        assert "another user's" in plain("record", "-p", target.pid, status=1).stderr


@needs_two_cpus
@pytest.mark.parametrize("threads, expected", [("cpu", [[cpu] for cpu in CPUS]), ("1", [CPUS])])
def test_lanes_are_pinned(percore, threads, expected):
    if len(CPUS) != os.cpu_count():
        pytest.skip("needs every CPU")
    recorder = Controlled(percore, "record", f"--threads={threads}", "cat", stdin=subprocess.PIPE)
    wait_until(lambda: lane_affinities(recorder.process.pid) == expected, "the lanes to settle")
    recorder.finish()


@needs_two_cpus
def test_profiler_on_one_cpu_samples_the_others(anyone, workload):
    result = anyone("record", *EVERY_FAULT, "sh", "-c",
                    f"grep Cpus_allowed_list /proc/$$/status; {workload('faults')} 200 {CPUS[1]}",
                    prefix=("taskset", "-c", CPUS[0]))
    assert result.stdout.split() == ["Cpus_allowed_list:", str(CPUS[0])]
    assert faults_by_cpu(anyone) == {CPUS[1]: 200}


def test_workload_keeps_its_signals_limits_and_descriptors(percore, run):
    def prepare():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    for look in (["grep", "-hE", "^(Sig(Blk|Ign)|Cpus_allowed|Max open)", "/proc/self/status",
                  "/proc/self/limits"], ["ls", "/proc/self/fd"]):
        assert percore("record", *look, preexec_fn=prepare).stdout == \
            run(*look, preexec_fn=prepare).stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("script, status, message", [
    ("exit 7", 7, "exited with status 7"),
    ("ulimit -c 0; kill -ABRT $$", -signal.SIGABRT, "killed by signal 6")])
def test_status_is_the_workloads(percore, script, status, message):
    result = percore("record", "sh", "-c", script, status=status)
    assert message in result.stderr and "error" not in result.stderr
    assert percore.json("info", "--json")["complete"]


@pytest.mark.sanitize
@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT),
                                          (os.kill, signal.SIGTERM)])
def test_interrupt_leaves_a_whole_recording_and_no_workload(percore, send, number):
    recorder = percore.start("record", "sh", "-c", "echo $$; exec sleep 600")
    workload_pid = int(recorder.stdout.readline())
    send(recorder.pid, number)
    percore.finish(recorder, -number)
    assert percore.json("info", "--json")["complete"]
    assert not Path(f"/proc/{workload_pid}").exists()


def test_stopped_workload_is_ended_too(percore):
    recorder = percore.start("record", "sh", "-c", "echo $$; kill -STOP $$")
    stat = Path(f"/proc/{int(recorder.stdout.readline())}/stat")
    wait_until(lambda: ") T " in stat.read_text(), "the workload to stop")
    recorder.terminate()
    percore.finish(recorder, -signal.SIGTERM)


@pytest.mark.sanitize
def test_missing_command_is_told_apart(percore, folder):
    assert "cannot run no-such-program" in percore("record", "no-such-program", status=127).stderr
    assert not (folder / "perf.data").exists()


def test_default_rings_shrink_to_the_lock_limit(plain, workload):
    result = plain("record", "--call-graph", "dwarf", workload("spin"), 40,
                   preexec_fn=limited(resource.RLIMIT_MEMLOCK, 0), status=None)
    if "cannot lock" in result.stderr:
        pytest.skip("other processes of this user hold the whole allowance")
    assert result.returncode == 0 and "to fit the limit on locked memory" in result.stderr
    assert plain.json("info", "--json")["samples"] > 0


def test_explicit_ring_that_cannot_fit_names_both_limits(plain, folder):
    result = plain("record", "-m", "64M", "touch", "ran", status=1,
                   preexec_fn=limited(resource.RLIMIT_MEMLOCK, 0))
    assert "perf_event_mlock_kb" in result.stderr and "ulimit -l" in result.stderr
    assert not (folder / "ran").exists()


def test_soft_descriptor_limit_is_raised(plain, workload):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 1100 * os.cpu_count():
        pytest.skip("the hard limit on descriptors is too low")
    target = start_ready(plain, workload("crowd"), 500, 0)
    recorder = Controlled(plain, "record", *EVERY_FAULT, "-p", target.pid,
                          preexec_fn=limited(resource.RLIMIT_NOFILE, 256, hard))
    plain.finish(target)
    recorder.finish()
    assert count_faults(plain) == 5000


def test_hard_descriptor_limit_says_how_many_are_needed(plain, workload):
    target = start_ready(plain, workload("crowd"), 500, 0)
    result = plain("record", "-p", target.pid, status=1,
                   preexec_fn=limited(resource.RLIMIT_NOFILE, 256))
    needed = re.search(r"needs (\d+) file descriptors, but the hard limit is 256", result.stderr)
    assert int(needed[1]) > 500 * len(CPUS)


def test_plain_user_gets_user_space_and_one_note(plain, workload):
    result = plain("record", "-g", "-e", "cpu-clock", workload("spin"), 40)
    assert result.stderr.count("user space only") == 1
    assert plain("evlist").stdout.split()[0] == "cpu-clock:u"
    assert re.search(r"heavy.*\n.*work.*\n.*main", plain("script").stdout)


@pytest.mark.parametrize("options, remedy", [(["-a"], "perf_event_paranoid=0"),
                                             (["-e", "cpu-clock:k"], "perf_event_paranoid=1"),
                                             (["--follow=cpu"], "perf_event_paranoid=0")])
def test_plain_user_is_refused_with_the_fix(plain, folder, options, remedy):
    assert remedy in plain("record", *options, "touch", "ran", status=1).stderr
    assert not (folder / "ran").exists() and not (folder / "perf.data").exists()


def test_seccomp_is_named_as_the_cause(percore, workload, folder):
    result = percore("record", "touch", "ran", prefix=[workload("no_perf_events")], status=1)
    assert "seccomp" in result.stderr
    assert not (folder / "ran").exists()


def test_lane_that_cannot_start_ends_cleanly(plain, folder):
    """The user is one that nothing else runs as, so the workload's fork just fits."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to change user")
    plain.uid = 1000000 + os.getpid()
    result = plain("record", "touch", "ran", status=1, preexec_fn=limited(resource.RLIMIT_NPROC, 2))
    assert "the lane of CPU" in result.stderr and "--threads" in result.stderr
    assert not (folder / "ran").exists() and not (folder / "perf.data").exists()


def stepper(workload):
    """A command that takes as many faults as each line of its input says, and then answers."""
    return "sh", "-c", f"while read n; do {workload('faults')} $n {CPUS[0]}; echo; done"


def step(process, count):
    process.stdin.write(f"{count}\n")
    process.stdin.flush()
    assert process.stdout.readline()


@pytest.mark.sanitize
@pytest.mark.threads_only("root")
def test_control_enables_and_disables(anyone, workload):
    recorder = Controlled(anyone, "record", *EVERY_FAULT, "-D", "-1", *stepper(workload),
                          stdin=subprocess.PIPE)
    for word, count in (("ping", 1), ("enable", 20), ("disable", 300), ("enable", 4000)):
        recorder.tell(word)
        step(recorder.process, count)
    recorder.tell("nonsense")
    recorder.tell("stop")
    assert "'nonsense'" in recorder.finish().stderr
    assert count_faults(anyone) == 4020


def test_delay_skips_the_start(percore, workload):
    percore("record", *EVERY_FAULT, "-D", 600000, workload("faults"), 100)
    assert percore.json("info", "--json")["samples"] == 0


def test_delayed_samples_still_get_names(percore, workload, folder):
    recorder = percore.start("record", "-D", 50, workload("spin"), 600000)
    wait_until(lambda: "heavy" in percore("script", status=None).stdout, "a named sample")
    recorder.terminate()
    percore.finish(recorder, -signal.SIGTERM)


def test_switch_events_are_recorded(anyone, perf):
    anyone("record", "--switch-events", "sleep", "0.01")
    text = perf("script", "-f", "--show-switch-events").stdout
    assert "PERF_RECORD_SWITCH OUT" in text and "PERF_RECORD_SWITCH IN" in text


@pytest.mark.sanitize
def test_stored_plus_lost_is_exact_even_for_a_loss_at_the_end(percore, workload, folder):
    target = start_ready(percore, workload("crowd"), 300, 0)
    tids = [tid for tid in os.listdir(f"/proc/{target.pid}/task") if int(tid) != target.pid]
    # A second recorder, with room for everything, gives the truth.
    whole, short = (Controlled(percore, "record", *EVERY_FAULT, "-o", name, "-m", size,
                               "-t", ",".join(tids)) for name, size in (("all", "4M"), ("few", 1)))
    short.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, short.process.pid, os.WSTOPPED)
    percore.finish(target)
    short.process.send_signal(signal.SIGCONT)
    whole.finish()
    short.finish()

    truth, kept = (percore.json("info", "--json", "-i", name) for name in ("all", "few"))
    assert truth["lost"] == 0 and truth["samples"] >= 3000 and kept["lost"] > 2000
    assert {cpu["cpu"]: cpu["samples"] + cpu["lost"] for cpu in kept["cpus"]} == \
        {cpu["cpu"]: cpu["samples"] for cpu in truth["cpus"]}


def test_workloads_own_cpu_time_is_on_record(anyone, workload, folder):
    anyone("record", workload("spin"), 100)
    used, = timeline(folder / "perf.data", "workload")
    assert 100e6 <= used["user_ns"] + used["system_ns"] <= used["wall_ns"] * len(CPUS)


@pytest.mark.parametrize("options, message", [
    (["-F", "99", "-c", "5"], "-F and -c"), (["-D", "-1"], "--control"),
    (["--call-graph", "dwarf,70000"], "70000"), (["--call-graph", "magic"], "fp[,FRAMES]"),
    (["--threads=many"], "package"), (["-m", "2G"], "1 GiB"), (["--control", "pipe"], "fifo:"),
    (["-m", "1", "--call-graph", "dwarf,65528"], "cannot hold one sample"),
    (["-u", "no-such-user"], "no user")])
def test_bad_options_are_refused(percore, options, message):
    assert message in percore("record", *options, "true", status=129).stderr


@pytest.fixture
def old_kernel(workload):
    return {"LD_PRELOAD": str(workload("old_kernel", "-shared", "-fPIC"))}


def test_old_kernel_is_met_with_fallbacks(anyone, workload, old_kernel):
    anyone("record", "-g", workload("spin"), 40, env=old_kernel)
    assert "heavy" in anyone("script").stdout

    target = start_ready(anyone, workload("crowd"), 3, 0)
    recorder = Controlled(anyone, "record", *EVERY_FAULT, "-p", target.pid, env=old_kernel)
    anyone.finish(target)
    recorder.finish()
    assert count_faults(anyone) == 30


def test_old_kernel_tells_of_losses_by_records(percore, workload, old_kernel):
    recorder = Controlled(percore, "record", *EVERY_FAULT, "-m", 1, *stepper(workload),
                          stdin=subprocess.PIPE, env=old_kernel)
    recorder.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.process.pid, os.WSTOPPED)
    step(recorder.process, 5000)
    recorder.process.send_signal(signal.SIGCONT)

    def loss_is_known():
        step(recorder.process, 1)
        totals = timeline(percore.folder / "perf.data", "totals")
        return sum(entry["lost"] for entry in totals) > 4900
    wait_until(loss_is_known, "the loss to be on record")
    recorder.finish()


def test_leader_samples_for_its_group(percore, perf, workload):
    percore("record", "-i", "-e", "{page-faults,minor-faults}:S", "-c", "1", workload("faults"),
            200, CPUS[0])
    for reader in (percore, perf):
        assert faults_by_cpu(reader) == {CPUS[0]: 200}
    assert sum(faults_by_cpu(percore, event="minor-faults").values()) in (199, 200)


def test_tracepoint_is_filtered_in_the_kernel(root, workload):
    if not os.path.isdir("/sys/kernel/tracing"):
        pytest.skip("needs tracefs")
    with_tracefs = ("unshare", "-m", "sh", "-c",
                    'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh")
    madvise = {"x86_64": 28, "aarch64": 233}[os.uname().machine]
    root("record", "-e", "raw_syscalls:sys_enter", "--filter", f"id == {madvise}",
         workload("faults"), 77, prefix=with_tracefs)
    assert root.json("info", "--json")["samples"] == 77


def test_rings_shrink_beside_another_recorder_of_the_same_user(plain, workload):
    """The first takes most of the 516 KiB that each CPU allows, which the second cannot know."""
    if os.geteuid() != 0 or Path("/proc/sys/kernel/perf_event_mlock_kb").read_text() != "516\n":
        pytest.skip("needs root, to change user, and the usual allowance")
    plain.uid = 1000000 + os.getpid()
    no_memlock = limited(resource.RLIMIT_MEMLOCK, 0)
    first = plain.start("record", "-o", "first", "-m", "128K", "sh", "-c", "echo; cat",
                        stdin=subprocess.PIPE, preexec_fn=no_memlock)
    assert first.stdout.readline()
    assert "other processes of yours" in \
        plain("record", workload("spin"), 20, preexec_fn=no_memlock).stderr
    plain.finish(first)
