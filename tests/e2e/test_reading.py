"""Every form of recording is read, and what is damaged or no recording gets a clear answer."""
import gzip
import os
import random
import signal
import struct
import subprocess

import pytest

from support import perfdata as pd
from support.runner import wait_until

QUICKLY = ["record", "-q", "-N", "-B", "--no-bpf-event"]
RECORD = [*QUICKLY, "-o", "perf.data"]
CLOCK = pd.Event()
SAMPLES = [CLOCK.sample(time) for time in range(1, 301)]


def script(percore, data, *args, fields="time", status=0):
    (percore.folder / "made.data").write_bytes(data)
    return percore("script", "--ns", "-i", "made.data", "-F", fields, *args, status=status)


def times(done):
    return [int(line.strip(" :").replace(".", "")) for line in done.stdout.splitlines()]


def rows(done):
    return [line.split() for line in done.stdout.splitlines()]


@pytest.mark.slow_except("", "--threads", "-z -o -")
@pytest.mark.parametrize("form", [[], ["-z"], ["--threads"], ["-o", "-"], ["-z", "-o", "-"]],
                         ids=" ".join)
def test_each_form_of_both_perfs(root, perfs, form):
    fields = ["-F", "comm,tid,time,period,ip", "--ns"]
    for perf in perfs:
        name = f"{perfs.index(perf)}.data"
        piped = "-" in form
        made = perf(*QUICKLY, "-e", "faults", "-c", "1", "-T",
                    *(form if piped else [*form, "-o", name]), "sh", "-c", "ls; ls", text=False,
                    status=None)
        if made.returncode and "-z" in form:
            continue
        if piped:
            (root.folder / name).write_bytes(made.stdout)
        wanted = rows(perf("script", "-i", name, *fields))
        assert len(wanted) > 50
        assert rows(root("script", "-i", name, *fields)) == wanted


def test_leader_sampling_as_perf(root, perf):
    perf(*RECORD, "-e", "{faults/period=3/,minor-faults,major-faults}:S", "ls")
    fields = ["-F", "tid,time,period,event"]
    assert rows(root("script", *fields)) == rows(perf("script", *fields)) != []


def test_recording_without_times_is_read_in_file_order(root, perf):
    perf(*RECORD, "--per-thread", "--no-timestamp", "-e", "faults", "-c", "1", "env", "ls")
    fields = ["-F", "comm,tid,ip,dso"]
    assert rows(root("script", *fields)) == rows(perf("script", *fields)) != []


@pytest.mark.sanitize
@pytest.mark.parametrize("args", [[], ["-i", "-"], ["-i", "/dev/stdin"]])
@pytest.mark.parametrize("form", [pd.as_pipe, pd.as_file])
def test_standard_input(percore, form, args):
    done = percore("script", "-F", "time", *args, input=form([CLOCK], SAMPLES), text=False)
    assert len(done.stdout.splitlines()) == 300


@pytest.mark.parametrize("round_end", [b"", pd.record(68, b"")], ids=["copied", "followed"])
def test_first_interrupt_is_left_to_the_recorder(percore, round_end):
    reader = percore.start("script", "-F", "time", stdin=subprocess.PIPE, text=False)
    reader.stdin.write(pd.as_pipe([CLOCK], SAMPLES[:100]) + round_end)
    reader.stdin.flush()

    def holds_interrupts():
        with open(f"/proc/{reader.pid}/status") as status:
            blocked, = (line.split()[1] for line in status if line.startswith("SigBlk"))
        return int(blocked, 16) & 1 << signal.SIGINT - 1
    wait_until(holds_interrupts, "the reader to start")
    reader.send_signal(signal.SIGINT)
    wait_until(lambda: not holds_interrupts(), "the reader to take the signal")
    done = percore.finish(reader, input=b"".join(SAMPLES[100:]))
    assert len(done.stdout.splitlines()) == 300


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [64, 112, 136, 1024])
@pytest.mark.parametrize("form", [pd.as_pipe, pd.as_file])
def test_attrs_of_any_size(percore, form, size):
    events = [pd.Event("one", 1, size=size), pd.Event("two", 2, size=size)]
    data = form(events, [events[1].sample(1), events[0].sample(2)])
    assert rows(script(percore, data, fields="event")) == [["two:"], ["one:"]]


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("odd", [b"", pd.record(200, b"odd")], ids=["aligned", "unaligned"])
def test_time_order_for_any_number_of_jobs(percore, odd):
    """Three rings are drained in turns, and call chains imitate record headers."""
    event = pd.Event(extra=pd.CALLCHAIN)
    decoy = list(struct.unpack("<Q", pd.record(9, b""))) * 20
    chance = random.Random(1)
    records = [odd]
    for start in range(1, 12000, 3000):
        for ring in range(3):
            records += [event.sample(time, chain=decoy[:chance.randrange(20)])
                        for time in range(start + ring, start + 3000, 3)]
    for jobs in ("1", "2", "7"):
        done = script(percore, pd.as_pipe([event], records), "-j", jobs)
        assert times(done) == list(range(1, 12001))


@pytest.mark.sanitize
@pytest.mark.parametrize("second_kind", [False, True])
def test_compressed_records_may_split_a_record_around_a_plain_one(percore, second_kind):
    records = pd.compressed(pd.zstd_frame([b"".join(SAMPLES)]), 999, second_kind)
    records.insert(3, CLOCK.sample(301))
    done = script(percore, pd.as_file([CLOCK], records))
    assert times(done) == list(range(1, 302)) and done.stderr == ""


def test_decompression_is_bounded(percore):
    bomb = pd.compressed(pd.zstd_frame([(0x77, 1 << 17)] * 1000))
    assert "expands to more than" in script(percore, pd.as_file([CLOCK], bomb), status=1).stderr


@pytest.mark.sanitize
def test_damaged_compressed_data_gives_what_came_before(percore):
    stream = pd.zstd_frame([b"".join(SAMPLES[:100])])
    done = script(percore, pd.as_file([CLOCK], pd.compressed(stream) + pd.compressed(b"\xff" * 9)))
    assert len(times(done)) == 100 and "cannot be expanded" in done.stderr


@pytest.mark.sanitize
@pytest.mark.threads
def test_leader_sampling_across_chunks_and_threads(percore):
    leader = pd.Event("lead", 1, pd.READ, read_format=0b1100, flags=pd.FLAG_INHERIT)
    member = pd.Event("member", 2, pd.READ, read_format=0b1100, flags=pd.FLAG_INHERIT)
    records = [leader.sample(2 * turn + tid, tid=tid,
                             before=pd.words(2, turn * tid * 10, 1, turn // 2 * 7, 2))
               for turn in range(1, 4001) for tid in (1, 2)]
    found = rows(script(percore, pd.as_file([leader, member], records), fields="tid,period,event"))
    assert {tuple(row) for row in found} == {("1", "10", "lead:"), ("2", "20", "lead:"),
                                             ("1", "7", "member:"), ("2", "7", "member:")}
    assert len(found) == 8000 + 4000


@pytest.mark.sanitize
def test_deferred_frames_join_each_sample_that_waits_for_them(percore):
    event = pd.Event(extra=pd.CALLCHAIN)

    def sample(time, cookie):
        chain = [pd.CONTEXT_KERNEL, 0xf0 + time, pd.CONTEXT_DEFERRED, cookie]
        return event.sample(time, chain=chain, mode=pd.KERNEL)
    records = [sample(1, 77), sample(2, 77), sample(3, 78), event.deferred(77, [0xa, 0xb], 4)]
    done = script(percore, pd.as_file([event], records), fields="ip")
    assert [chain.split() for chain in done.stdout.split("\n\n\n")] == \
        [["f1", "a", "b"], ["f2", "a", "b"], ["f3"]]


@pytest.mark.sanitize
def test_callers_come_from_an_lbr_call_stack(percore):
    event = pd.Event(extra=pd.CALLCHAIN | pd.BRANCH_STACK, branch_type=1 << 11)
    sample = event.sample(1, chain=[pd.CONTEXT_KERNEL, 0xf, pd.CONTEXT_USER, 0xa, 0xbad],
                          after=pd.words(2, 0xb, 0x1, 0, 0xc, 0x2, 0), mode=pd.KERNEL)
    assert script(percore, pd.as_file([event], [sample]), fields="ip").stdout.split() == \
        ["f", "a", "b", "c"]


def test_aggregated_samples_count_their_weight(percore):
    event = pd.Event(extra=pd.WEIGHT, sig_data=int.from_bytes(b"PCAGGREG", "little"))
    records = [event.sample(1, after=pd.words(40)), event.sample(2, after=pd.words(2))]
    (percore.folder / "perf.data").write_bytes(pd.as_file([event], records))
    assert percore.json("info", "--json")["samples"] == 42


@pytest.mark.sanitize
def test_aux_data_and_unknown_records_are_skipped_with_one_note(percore):
    trace = b"".join(SAMPLES) * 20
    aux = pd.record(71, pd.words(len(trace), 0, 0, 0, 0)) + trace
    records = [SAMPLES[0], aux, pd.record(50, b""), SAMPLES[1], aux, pd.record(99, b""), SAMPLES[2]]
    done = script(percore, pd.as_file([CLOCK], records))
    assert times(done) == [1, 2, 3]
    note, = done.stderr.splitlines()
    assert "AUX data" in note and "2 records of unknown type" in note


def test_samples_of_no_event_are_counted(percore):
    events = [CLOCK, pd.Event("other", 2)]
    done = script(percore, pd.as_file(events, [SAMPLES[0], pd.Event(id=9).sample(2)]))
    assert times(done) == [1] and "skipped 1 sample" in done.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("form", [pd.as_pipe, pd.as_file])
@pytest.mark.parametrize("extra", [3, 8, 30])
def test_cut_file_gives_every_whole_record(percore, form, extra):
    data = form([CLOCK], SAMPLES)
    done = script(percore, data[:data.index(SAMPLES[200]) + extra])
    assert len(times(done)) == 200
    warning, = done.stderr.splitlines()
    assert "cut short" in warning


@pytest.mark.sanitize
def test_file_cut_in_its_features_gives_all_samples(percore):
    done = script(percore, pd.as_file([CLOCK], SAMPLES)[:-10])
    assert len(times(done)) == 300 and "cut short after its samples" in done.stderr


@pytest.mark.sanitize
def test_zeroes_in_the_middle_are_reported(percore):
    done = script(percore, pd.as_file([CLOCK], [*SAMPLES[:5], bytes(64), *SAMPLES[5:]]))
    assert len(times(done)) == 5 and "damaged at byte" in done.stderr


@pytest.mark.sanitize
def test_sample_deeper_than_its_record_is_an_error(percore):
    event = pd.Event(extra=pd.CALLCHAIN)
    bad = CLOCK.sample(2, after=pd.words(2**61, 1))
    done = script(percore, pd.as_file([event], [event.sample(1), bad]), status=1)
    assert times(done) == [1] and "made.data is damaged at byte" in done.stderr


def test_growing_then_killed_perf(root, perf):
    path = root.folder / "perf.data"
    recorder = perf.start(*RECORD, "-m", "8", "-e", "faults", "-c", "1", "sh", "-c",
                          "while :; do ls; sleep 0.01; done > /dev/null")
    wait_until(lambda: path.exists() and path.stat().st_size > 100000, "samples")
    growing = root("script", "-F", "comm")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    killed = root("script", "-F", "comm")
    assert "never finished" in growing.stderr and "never finished" in killed.stderr
    assert 0 < rows(growing).count(["ls"]) <= rows(killed).count(["ls"])


GOOD = pd.as_file([CLOCK], SAMPLES)


@pytest.mark.sanitize
@pytest.mark.parametrize("data, answer", [
    (b"", "is empty"),
    (GOOD[:5], "cut short within its header"),
    (GOOD[:60], "cut short within its header"),
    (GOOD[:150], "lie outside the file"),
    (GOOD[:32] + pd.words(2**62) + GOOD[40:], "lie outside the file"),
    (gzip.compress(GOOD), "compressed with gzip"),
    (b"2ELIFREP" + GOOD[8:], "other byte order"),
    (b"\x7fELF" + bytes(100), "(ELF), not a recording"),
    (b"sh 12 1.0: cpu-clock:\n", "is text, not a recording"),
    (bytes(1000), "is not a recording"),
    (b"PERFILE2" + pd.words(16), "describes no event"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_no_recording_is_named(percore, data, answer):
    assert answer in script(percore, data, status=1).stderr


def test_endless_stream_of_something_else_is_refused_at_once(percore, run):
    assert "is text" in percore("script", stdin=run.start("yes").stdout, status=1).stderr


def test_paths_that_are_no_recording(percore):
    assert "percore record" in percore("script", status=1).stderr
    assert "no file named data" in percore("script", "-i", "/usr", status=1).stderr
    assert "device" in percore("script", "-i", "/dev/zero", status=None).stderr


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: os.symlink("/etc/passwd", path)])
def test_directory_holds_only_regular_files(percore, make):
    (percore.folder / "perf.data").mkdir()
    (percore.folder / "perf.data" / "data").write_bytes(GOOD)
    make(percore.folder / "perf.data" / "data.0")
    assert "data.0" in percore("script", status=1).stderr


def test_directory_of_more_files_than_the_soft_limit(percore):
    (percore.folder / "perf.data").mkdir()
    (percore.folder / "perf.data" / "data").write_bytes(pd.as_file([CLOCK], [CLOCK.comm("x")]))
    for cpu, sample in enumerate(reversed(SAMPLES)):
        (percore.folder / "perf.data" / f"data.cpu{cpu}").write_bytes(sample)
    done = percore("script", "--ns", "-F", "time", prefix=["prlimit", "--nofile=64:1024"])
    assert times(done) == list(range(1, 301))


def test_another_users_recording_needs_force(root):
    (root.folder / "perf.data").write_bytes(GOOD)
    os.mkfifo(root.folder / "fifo")
    for name in ("perf.data", "fifo"):
        os.chown(root.folder / name, 1234, 1234)
    assert "-f" in root("script", status=None).stderr
    assert len(root("script", "-f").stdout.splitlines()) == 300
    assert "could block" in root("script", "-f", "-i", "fifo", status=None).stderr


def test_memory_does_not_grow_with_the_samples(percore):
    def peak_kb(rounds):
        with open(percore.folder / "perf.data", "wb") as file:
            file.write(pd.as_pipe([CLOCK], []))
            for turn in range(rounds):
                file.write(CLOCK.sample(turn + 1) * 10000)
        done = percore("script", "-j", "2", "-F", "tid", stdout=subprocess.DEVNULL,
                       prefix=["/usr/bin/time", "-f", "%M"])
        return int(done.stderr)
    if not os.path.exists("/usr/bin/time"):
        pytest.skip("GNU time is not installed")
    assert peak_kb(100) < peak_kb(10) + 4096
