"""record in odd company: set-user-id programs, namespaces, closed streams, unruly commands."""
import os
import signal

import pytest

from support.recordings import FAULTS, info, pieces, touches
from support.runner import PLAIN_UID, wait_until
from support.shifting import Cast, Paused, recording


@pytest.fixture
def cast(root, workload, folder):
    """Its program "barred" is set-user-id where the file system allows, and unreadable."""
    cast = Cast(workload("shifter"), folder)
    cast.path("barred").chmod(0o4711)
    return cast


@pytest.mark.sanitize
def test_a_program_that_may_not_be_followed_is_named_as_the_cause(plain, cast):
    done = plain("record", "-q", "-e", "cpu-clock", "-F", "1", cast.path("a"),
                 "(", cast.become("barred"), 5000, ")", "(", cast.become("b"), ")")
    assert "stopped sampling 1 task at the start of a set-user-id" in done.stderr
    assert "1 run of a set-user-id" in plain("report", "--stdio").stdout
    assert plain.json("report", "--json")["time"]["short_tasks"] == 1


def test_following_by_cpu_sees_a_set_user_id_program(root, cast):
    done = root("record", *FAULTS, "--follow=cpu", cast.path("a"), f"uid={PLAIN_UID}",
                cast.become("barred"), 50)
    assert "set-user-id" not in done.stderr
    assert cast.touches(root) == {"barred": 50}


@pytest.mark.threads
def test_a_set_user_id_program_keeps_its_names_in_later_pieces(root, run, cast, folder):
    recorder = recording(root, cast, "-a", "--switch-output")
    target = Paused(run, cast.path("a"), f"uid={PLAIN_UID}", cast.become("barred"), "say", "wait",
                    50, "say", "wait")
    recorder.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder), "a new piece")
    target.go()
    recorder.finish()
    assert cast.touches(root, path=pieces(folder)[-1]) == {"barred": 50}


@pytest.mark.parametrize("first", range(3))
def test_no_file_takes_the_place_of_a_closed_stream(percore, workload, folder, first):
    script = (f"{workload('faults')} 100; test ! -e /proc/$$/fd/2 && "
              "readlink /proc/$PPID/fd/2 | cat >stream")
    percore("record", *FAULTS, "sh", "-c", script, preexec_fn=lambda: os.closerange(first, 3))
    assert (folder / "stream").read_text() == "/\n"
    assert touches(percore) == 100


def test_a_stream_needs_no_standard_error(percore, workload, folder):
    done = percore("record", *FAULTS, "-o", "-", workload("faults"), 100, text=False,
                   preexec_fn=lambda: os.close(2))
    (folder / "perf.data").write_bytes(done.stdout)
    assert touches(percore) == 100


def test_waiting_for_a_command_that_ignores_sigterm_is_told(percore, folder):
    recorder = percore.start("record", *FAULTS, "sh", "-c",
                             "trap '' TERM; touch began; while [ -e began ]; do sleep 0.1; done")
    wait_until((folder / "began").exists, "the command")
    recorder.terminate()
    assert any("waiting for sh" in line for line in recorder.stderr)
    recorder.terminate()
    assert recorder.wait(60) == -signal.SIGTERM
    (folder / "began").unlink()
    assert info(percore)["complete"]


@pytest.mark.sanitize
@pytest.mark.parametrize("form", [(), ("--single-file",), ("--switch-output",)])
def test_what_took_the_name_of_a_moved_recording_is_left_alone(percore, workload, folder, form):
    faults = workload("faults")
    script = (f"{faults} 100; mv perf.data moved; "
              f"{percore.program[0]} record {' '.join(FAULTS)} {faults} 7")
    done = percore("record", *FAULTS, *form, "sh", "-c", script, status=1)
    assert "perf.data was moved or removed" in done.stderr
    assert touches(percore) == 7 and touches(percore, "moved") >= 100


@pytest.fixture
def unshare(root, run):
    def prefix(*options):
        if run("unshare", *options, "true", status=None).returncode:
            pytest.skip(f"cannot unshare {options}")
        return ("unshare", *options)
    return prefix


def test_tasks_outside_the_pid_namespace_name_nothing(root, run, cast, unshare):
    inside = root.using(*unshare("-pf", "--mount-proc"), *root.program)
    recorder = recording(inside, cast, "-a")
    run(cast.path("outside"), 50)
    assert "outside this pid namespace" in recorder.finish().stderr
    assert cast.name("outside")[:15] not in root("script", "-F", "comm,ip,dso").stdout


@pytest.mark.parametrize("target", [("-a",), ("-p", "1")])
def test_the_proc_of_another_namespace_is_refused(root, unshare, target):
    done = root("record", *target, "true", prefix=unshare("-pf"), status=1)
    assert "another pid namespace" in done.stderr


def test_every_output_and_a_repair_work_without_proc(root, workload, folder, unshare):
    hidden = 'mount -t tmpfs none /proc && exec "$@"'
    bare = root.using(*unshare("-m"), "sh", "-c", hidden, "sh", *root.program)
    (folder / "given").touch()
    for options in (("single", "--single-file"), ("given",), ("/dev/null",), ("torn",)):
        bare("record", *FAULTS, "-o", *options, workload("faults"), 100)
    with (folder / "torn/timeline.jsonl").open("a") as file:
        file.write('{"torn')
    assert "is repaired" in bare("repair", "-i", "torn").stderr
    assert [touches(bare, path) for path in ("single", "given", "torn")] == [100] * 3
    assert (folder / "single").is_file()


def test_a_shifted_clock_is_warned_of(root, unshare):
    for seconds in (0, 1000):
        done = root("record", *FAULTS, "true", prefix=unshare("-T", f"--monotonic={seconds}"))
        assert ("time namespace" in done.stderr) == bool(seconds)


@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/2"])
def test_standard_error_gets_no_recording(percore, path):
    assert "carries messages" in percore("record", "-o", path, "true", status=129).stderr
