"""record -o - marks true rounds, and script and perf print a stream while it arrives."""
import os
import struct
import subprocess

import pytest

from support import perfdata as pd
from support.places import ROOT
from support.recordings import CPUS, FAULTS, Served, info, records
from support.runner import NO_BPF, wait_until

CLOCK = pd.Event()
ROUND = pd.record(68, b"")
FIELDS = ("-F", "comm,tid,time,ip,sym", "--ns")
SECOND = 10**9


def record_times(stream, kinds):
    """The time of each record of these kinds in our stream, and None for each end of a round."""
    for kind, data in records(stream[16:]):
        if kind == 64:
            fields, = struct.unpack_from("<Q", data, 8 + 24)
            ahead = bin(fields & (pd.IDENTIFIER | pd.IP | pd.TID)).count("1")
            behind = bin(fields & (pd.ID | pd.CPU | pd.IDENTIFIER)).count("1")
        elif kind == 68:
            yield None
        elif kind in kinds:
            at = 8 + 8 * ahead if kind == 9 else len(data) - 8 - 8 * behind
            yield struct.unpack_from("<Q", data, at)[0]


def true_rounds(stream, kinds=range(64)):
    """Asserts perf's rule for every record that has a time, and gives the number of rounds."""
    rounds = released = newest_of_last_round = newest = 0
    for time in record_times(stream, kinds):
        if time is None:
            rounds, released, newest_of_last_round = rounds + 1, newest_of_last_round, newest
        elif time:
            assert time > released
            newest = max(newest, time)
    return rounds


class Pipeline:
    """recorder | tee saved | reader script > printed"""

    def __init__(self, recorder, reader, *fields):
        self.folder, self.reader = reader.folder, reader
        self.recorder = recorder
        self.tee = reader.using().start("tee", "saved", stdin=recorder.stdout)
        with open(self.folder / "printed", "w") as printed:
            self.script = reader.start("script", "-i", "-", *fields, stdin=self.tee.stdout,
                                       stdout=printed)

    def printed(self):
        return (self.folder / "printed").read_text()

    def saved(self):
        return (self.folder / "saved").read_bytes()

    def finish(self):
        if self.recorder.stdin:
            self.recorder.stdin.close()
        assert self.recorder.wait(60) == 0, self.recorder.stderr.read()
        assert self.tee.wait(60) == 0
        return self.reader.finish(self.script).stderr


def follow_target(percore, reader, workload, *options):
    """Attaches to a process, so that only records of time 0 can name its samples."""
    target = Served(percore.using(workload("on_request")))
    for cpu in CPUS[:2]:
        target.touch(1, cpu)
    recorder = percore.start("record", *FAULTS, *options, "-o", "-", "-p", target.process.pid,
                             "sh", "-c", "touch began; cat", stdin=subprocess.PIPE)
    pipeline = Pipeline(recorder, reader, "-G", *FIELDS)
    wait_until((percore.folder / "began").exists, "the recording to start")
    return target, pipeline


def touch_and_see(target, pipeline):
    """The other lanes are idle meanwhile, and nothing follows the samples that are waited for."""
    for turn, cpu in enumerate((CPUS[0], CPUS[-1]), 1):
        target.touch(100, cpu)
        wait_until(lambda: pipeline.printed().count("touch_pages") == 100 * turn, "the samples")


@pytest.mark.sanitize_only("-z", "--call-graph *")
@pytest.mark.threads_only("-z", "--call-graph *")
@pytest.mark.parametrize("options", [(), ("-z",), ("--call-graph", "dwarf,1024")], ids=" ".join)
def test_script_prints_our_stream_as_it_goes(percore, workload, options):
    target, pipeline = follow_target(percore, percore, workload, *options)
    touch_and_see(target, pipeline)
    assert "warning" not in pipeline.finish()
    assert pipeline.printed() == percore("script", "-i", "saved", "-G", *FIELDS).stdout
    assert true_rounds(pipeline.saved()) >= 4


@pytest.mark.slow_except("-z")
@pytest.mark.parametrize("options", [(), ("-z",)], ids=" ".join)
def test_perf_prints_our_stream_as_it_goes(percore, perfs, workload, folder, options):
    for perf in perfs:
        by_line = perf.using(*perf.program[:-1], "stdbuf", "-oL", perf.program[-1])
        target, pipeline = follow_target(percore, by_line, workload, *options)
        touch_and_see(target, pipeline)
        assert "out of order" not in pipeline.finish()
        assert all(line.split()[0] == "on_request" for line in pipeline.printed().splitlines())
        (folder / "began").unlink()


@pytest.mark.parametrize("options", [
    ("-e", "page-faults:u", "-c", "1"), ("-e", "page-faults:u"), ("--aggregate=700ms",),
    ("-e", "cpu-clock", "--call-graph", "dwarf"), ("--off-cpu", "--threads=1")], ids=" ".join)
def test_rounds_are_true_among_forks_and_stages(percore, workload, folder, options):
    """Stages hold samples back: until an interval ends, or until a program's tables are read."""
    busy = f"while [ ! -e enough ]; do {workload('faults')} 20; ls; done > /dev/null"
    recorder = percore.start("record", *options, "-o", "-", "sh", "-c", f"({busy}) & {busy}; wait")
    pipeline = Pipeline(recorder, percore, *FIELDS)

    def has_rounds():
        return (folder / "saved").exists() and pipeline.saved().count(ROUND) >= 4
    wait_until(has_rounds, "four rounds")
    (folder / "enough").touch()
    assert "out of order" not in pipeline.finish()
    assert true_rounds(pipeline.saved()) >= 4
    assert pipeline.printed() == percore("script", "-i", "saved", *FIELDS).stdout != ""


@pytest.mark.sanitize
@pytest.mark.threads
def test_lanes_that_outrun_the_reader_lose_only_counted_samples(percore, workload, folder):
    target = Served(percore.using(workload("on_request")))
    for cpu in CPUS[:2]:
        target.touch(1, cpu)
    recorder = percore.start("record", *FAULTS, "-m", "64K", "-o", "-", "-p", target.process.pid,
                             "sh", "-c", "touch began; cat", stdin=subprocess.PIPE, text=False)
    wait_until((folder / "began").exists, "the recording to start")
    happened = dict(zip(CPUS, (50000, 40000)))
    for cpu, count in happened.items():
        target.touch(count, cpu)
    stream = percore.finish(recorder).stdout
    (folder / "saved").write_bytes(stream)
    cpus = [cpu for cpu in info(percore, "saved")["cpus"] if cpu["samples"]]
    assert {cpu["cpu"]: cpu["samples"] + cpu["lost"] for cpu in cpus} == happened
    assert all(cpu["lost"] for cpu in cpus) and len(stream) < 2 << 20
    true_rounds(stream)


def test_a_stream_that_is_cut_between_two_records_is_incomplete(percore, workload, folder):
    stream = percore("record", *FAULTS, "-o", "-", workload("faults"), 100, text=False).stdout
    end, first_ends = 16, {}
    for kind, data in records(stream[16:]):
        end += len(data)
        if kind < 64:
            first_ends.setdefault(kind, end)
    assert 9 in first_ends
    for size in (*first_ends.values(), len(stream)):
        (folder / "saved").write_bytes(stream[:size])
        assert info(percore, "saved")["complete"] == (size == len(stream))


@pytest.mark.guest("stream.sh")
def test_rounds_go_on_while_cpus_come_and_go(guest):
    rows = [line.split() for line in (guest / "printed").read_text().splitlines()]
    assert [row[:2] for row in rows if row[-1] == "touch_pages"] == \
        [["faults", "[002]"]] * 100 + [["faults", "[003]"]] * 200
    # Only of samples: what withholds names after a gap is dated back to the gap's start.
    assert true_rounds((guest / "saved").read_bytes(), kinds=[9]) >= 4


@pytest.mark.sanitize_only("dump")
@pytest.mark.parametrize("form", ["map", "dump"])
def test_code_that_is_compiled_later_is_named(percore, workload, form):
    recorder = percore.start("record", *FAULTS, "-o", "-", "sh", "-c",
                             f"echo $$ > pid; exec {workload('jitted')} {form} series 6 6 150 10")
    pipeline = Pipeline(recorder, percore, "-F", "ip,sym")
    pipeline.finish()
    if form == "map":
        os.unlink(f"/tmp/perf-{int((percore.folder / 'pid').read_text())}.map")
    names = pipeline.printed().split()
    assert [names.count(f"f{number}") for number in range(6)] == [10] * 6


def test_replaced_code_gets_no_name_from_another_clock(root, perf, workload, folder):
    """Wall-clock samples are later than any reading of the map on the monotonic clock."""
    with open(folder / "saved", "w") as saved:
        perf("record", NO_BPF, "-k", "real", "-e", "page-faults:u", "-c", "1", "-o", "-",
             "sh", "-c", f"echo $$ > pid; exec {workload('jitted')} map series 2 1 1 10",
             stdout=saved)
    cat = root.using().start("cat", "saved")
    names = root("script", "-i", "-", "-F", "ip,sym", stdin=cat.stdout).stdout.split()
    os.unlink(f"/tmp/perf-{int((folder / 'pid').read_text())}.map")
    assert names.count("[unknown]") >= 20 and not {"f0", "f1"} & set(names)


@pytest.mark.slow_except("*-z", "*:S -T", "*--no-timestamp")
@pytest.mark.parametrize("options", [
    ("-e", "faults", "-c", "1", "-T"), ("-e", "faults", "-c", "1", "-T", "-g", "-z"),
    ("-e", "{faults/period=3/,minor-faults}:S", "-T"),
    ("-e", "faults", "-c", "1", "--per-thread", "--no-timestamp")], ids=" ".join)
def test_script_prints_perfs_stream_as_it_goes(root, perfs, folder, options):
    """One CPU has the work, since perf's rounds are not always true of several."""
    fields = ("-F", "comm,tid,period,event,ip,sym,dso")
    for perf in perfs:
        if "-z" in options and "zstd: [ on" not in perf("version", "--build-options").stdout:
            continue
        (folder / "enough").unlink(missing_ok=True)
        recorder = perf.start("record", "-q", "-N", "-B", "--no-bpf-event", "-m", "4", *options,
                              "-o", "-", "taskset", "-c", CPUS[0], "sh", "-c",
                              "until [ -e enough ]; do env true; done")
        pipeline = Pipeline(recorder, root, *fields)
        wait_until(pipeline.printed, "the first line")
        (folder / "enough").touch()
        pipeline.finish()
        assert pipeline.printed() == root("script", "-i", "saved", *fields).stdout


def piped(percore, data, *args, status=0):
    done = percore("script", "--ns", *args, input=data, text=False, status=status)
    return [line.split() for line in done.stdout.decode().splitlines()], done.stderr.decode()


def piped_times(percore, parts, *args, status=0):
    rows, said = piped(percore, pd.as_pipe([CLOCK], parts), "-F", "time", *args, status=status)
    return [int(row[0].strip(":").replace(".", "")) for row in rows], said


@pytest.mark.sanitize
def test_a_round_releases_what_the_round_before_had_reached(percore):
    reader = percore.start("script", "--ns", "-F", "comm,time", stdin=subprocess.PIPE, text=False)

    def send(data):
        reader.stdin.write(data)
        reader.stdin.flush()

    def receive(count):
        return [reader.stdout.readline().decode().split() for _ in range(count)]
    send(pd.as_pipe([CLOCK], [CLOCK.comm("third", time=35), CLOCK.sample(30), ROUND,
                              CLOCK.sample(50), CLOCK.sample(10), CLOCK.comm("first"),
                              CLOCK.comm("second", time=20), ROUND]))
    assert receive(2) == [["first", "0.000000010:"], ["second", "0.000000030:"]]
    send(CLOCK.sample(60) + CLOCK.sample(40) + ROUND + CLOCK.sample(55)[:20])
    assert receive(2) == [["third", "0.000000040:"], ["third", "0.000000050:"]]
    done = percore.finish(reader, input=CLOCK.sample(55)[20:])
    assert done.stdout.split()[1::2] == [b"0.000000055:", b"0.000000060:"] and not done.stderr


def test_a_sample_that_breaks_the_rounds_is_printed_and_told_of(percore):
    parts = [CLOCK.sample(20), ROUND, CLOCK.sample(30), ROUND, CLOCK.sample(10)]
    times, said = piped_times(percore, parts)
    assert times == [20, 10, 30] and "1 sample came later than its rounds allow" in said
    assert piped_times(percore, parts, "--deltatime")[0] == [0, 0, 20]


@pytest.mark.sanitize
@pytest.mark.parametrize("tail, words", [
    (CLOCK.sample(9)[:-1], "ends within a record"),
    (pd.record(71, pd.words(100)) + bytes(99), "ends within a record"),
    (bytes(8) + CLOCK.sample(9), "is damaged at byte"),
    (pd.compressed(b"\xff" * 9)[0] + CLOCK.sample(9), "cannot be expanded"),
    (pd.compressed(pd.zstd_frame([CLOCK.sample(9)[:-1]]))[0], "ends within a compressed record"),
    (pd.record(200, b"odd"), "1 record of unknown type")],
    ids=["cut", "cut payload", "no size", "bad zstd", "cut zstd", "unknown"])
def test_damage_in_a_stream_gives_what_came_before(percore, tail, words):
    times, said = piped_times(percore, [CLOCK.sample(2), ROUND, CLOCK.sample(1), tail])
    assert times == [1, 2] and words in said


@pytest.mark.sanitize
def test_payloads_and_compressed_records_between_rounds(percore):
    packed = pd.compressed(pd.zstd_frame([b"".join(map(CLOCK.sample, range(3, 100)))]), 999)
    trace = pd.record(71, pd.words(len(ROUND) * 3)) + ROUND * 3
    parts = [trace, CLOCK.sample(2), ROUND, packed[0], trace, CLOCK.sample(1), ROUND, *packed[1:]]
    assert piped_times(percore, parts)[0] == list(range(1, 100))


def test_streams_that_cannot_be_followed_are_refused_in_words(percore):
    start = [CLOCK.sample(1), ROUND]
    late_event = pd.record(64, pd.Event(id=2).attr + pd.words(2))
    assert "save it to a file" in piped_times(percore, [*start, late_event], status=1)[1]
    bomb = pd.compressed(pd.zstd_frame([(0x77, 1 << 17)] * 1000))
    assert "expands to more than" in piped_times(percore, [*start, *bomb], status=1)[1]


def test_what_needs_the_whole_stream_waits_for_it(percore):
    parts = [part for time in range(1, 11) for part in (CLOCK.sample(time * 10), ROUND)]
    assert piped_times(percore, parts, "--time", "50%-100%")[0] == [60, 70, 80, 90, 100]

    event = pd.Event(extra=pd.CALLCHAIN, flags=1 << 38)
    chain = [pd.CONTEXT_KERNEL, 0xaa, pd.CONTEXT_DEFERRED, 7]
    parts = [event.sample(1, chain=chain), ROUND, ROUND, ROUND, event.deferred(7, [0xbb], 9)]
    assert piped(percore, pd.as_pipe([event], parts), "-F", "ip")[0] == [[], ["aa"], ["bb"], []]


def test_a_stream_of_the_release_has_no_rounds_and_is_still_read(percore):
    path = ROOT / "tests" / "samples" / "v1" / "stream"
    rows, _ = piped(percore, path.read_bytes(), "-F", "comm,tid,time,ip")
    from_file = percore("script", "-f", "--ns", "-i", path, "-F", "comm,tid,time,ip").stdout
    assert ROUND not in path.read_bytes() and rows
    assert rows == [line.split() for line in from_file.splitlines()]


def test_memory_is_level_and_names_stay_right_while_tasks_come_and_go(percore):
    """Each round is sent once the one before it has been printed, as by a live recorder."""
    def one_round(number):
        parts = []
        for pid in range(100 + 200 * number, 300 + 200 * number):
            time = number * SECOND + pid
            parts += [CLOCK.fork(pid, 10, time), CLOCK.comm(f"p{pid}", pid, time=time),
                      CLOCK.mmap("/a", start=pid << 12, pid=pid, time=time),
                      CLOCK.sample(time, pid=pid), CLOCK.exit(pid, 10, time + 1)]
        return b"".join(parts) + CLOCK.sample(time + 2) + ROUND * 2

    def resident_kb_after(rounds):
        for number in rounds:
            reader.stdin.write(one_round(number))
            reader.stdin.flush()
            rows = [reader.stdout.readline().split() for _ in range(201)]
            assert all(name == b"p" + pid for name, pid in rows[:-1])
            assert rows[-1] == [b"parent", b"10"]
        with open(f"/proc/{reader.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))
    reader = percore.start("script", "-F", "comm,tid", stdin=subprocess.PIPE, text=False)
    reader.stdin.write(pd.as_pipe([CLOCK], [CLOCK.comm("parent")]))
    early = resident_kb_after(range(1, 50))
    assert resident_kb_after(range(50, 300)) < early + 1024
    percore.finish(reader)
