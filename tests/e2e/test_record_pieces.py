"""Recording for a long time: rotation, the size limit and the flight recorder."""
import signal

import pytest

from support.recordings import (CPUS, FAULTS, FORMS, Served, assert_touches, info, pieces, symbols,
                                touches)
from support.runner import wait_until


def switch(served, folder):
    before = pieces(folder)[-1:]
    served.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: pieces(folder)[-1:] not in (before, []), "a new piece")


def data_touches(reader, piece):
    """The thread and time of each fault on data in touch_pages(). The kernel may reclaim or move
    the function's code at any moment, and fetching it again is a fault at its own address."""
    text = reader("script", "-f", "-i", piece, "--ns", "-G", "-F", "tid,time,addr,ip,sym").stdout
    rows = [line.split() for line in text.splitlines() if line.endswith(" touch_pages")]
    return [(tid, time) for tid, time, address, *_, ip, _ in rows if address != ip]


@pytest.mark.slow_except("directory", "single-compressed")
@pytest.mark.sanitize
@pytest.mark.threads_only("single-compressed")
@pytest.mark.parametrize("form", FORMS)
def test_each_piece_stands_alone(percore, perfs, workload, folder, form):
    served = Served(percore, "record", *FAULTS, *FORMS[form], "--switch-output",
                    workload("on_request"))
    for count in (100, 200):
        served.touch(count, CPUS[-1])
        switch(served, folder)
    served.touch(300, CPUS[0])
    assert "3 pieces" in served.finish().stderr
    assert sorted(folder.glob("perf.data*")) == pieces(folder)
    for count, piece in zip((100, 200, 300), pieces(folder), strict=True):
        assert piece.is_file() == form.startswith("single")
        assert_touches(count, [percore, *perfs], piece)
        assert info(percore, piece)["complete"]
        assert "CPU time that the workload" not in percore("report", "--stdio", "-i", piece).stdout
        assert "on_request" in percore("script", "-i", piece, "-F", "comm").stdout.splitlines()[-1]


@pytest.mark.slow_except("root-20ms", "plain-100K")
@pytest.mark.threads
@pytest.mark.parametrize("when", ["20ms", "100K"])
def test_no_sample_is_lost_doubled_or_misnamed_at_a_seam(anyone, workload, folder, when):
    loop = f"until [ -e stop ]; do {workload('faults')} 1000; echo; done"
    recorder = anyone.start("record", *FAULTS, "-d", f"--switch-output={when}", "sh", "-c",
                            f"({loop}) & ({loop}); wait")
    wait_until(lambda: len(pieces(folder)) >= 4, "four pieces")
    (folder / "stop").touch()
    runs = anyone.finish(recorder).stdout.count("\n")
    lost = sum(info(anyone, piece)["lost"] for piece in pieces(folder))
    found = [touch for piece in pieces(folder) for touch in data_touches(anyone, piece)]
    assert len(set(found)) == len(found)
    assert len(found) <= 1000 * runs <= len(found) + lost


@pytest.mark.threads
@pytest.mark.parametrize("stage", [("--aggregate=1000",), ("--call-graph", "dwarf,512")])
def test_what_a_stage_holds_back_stays_in_its_piece(percore, workload, folder, stage):
    served = Served(percore, "record", *FAULTS, *stage, "--switch-output", workload("on_request"))
    served.touch(100)
    switch(served, folder)
    served.touch(200)
    served.finish()
    for count, piece in zip((100, 200), pieces(folder), strict=True):
        event, = percore.json("report", "--json", "--no-children", "-i", piece)["events"]
        assert [row["samples"] for row in event["rows"] if row["sym"] == "touch_pages"] == [count]


@pytest.mark.guest("pieces.sh")
def test_pieces_across_a_hotplug(guest, percore, perfs):
    made = pieces(guest, "series")
    assert len(made) == 3
    for count, piece in zip((100, 0, 200), made):
        assert_touches(count, [percore, *perfs], piece)
    assert_touches(300, [percore, *perfs], guest / "flight")
    assert_touches(300, [percore, *perfs], guest / "stream")


def test_only_the_newest_pieces_are_kept(percore, workload, folder):
    (folder / "perf.data.2001010100000000").write_text("not ours")
    served = Served(percore, "record", *FAULTS, "--switch-output", "--switch-max-files", "2",
                    workload("on_request"))
    for count in (1, 2, 3):
        served.touch(count)
        switch(served, folder)
    served.touch(4)
    served.finish()
    foreign, *kept = pieces(folder)
    assert foreign.read_text() == "not ours"
    assert [touches(percore, piece) for piece in kept] == [3, 4]


@pytest.mark.sanitize_only("compressed")
@pytest.mark.parametrize("form", ["directory", "compressed"])
def test_the_size_limit_ends_the_recording(percore, perf, workload, folder, form):
    done = percore("record", *FAULTS, *FORMS[form], "--max-size", "100K", workload("faults"),
                   10 ** 12, CPUS[0])
    assert "--max-size" in done.stderr
    size = sum(path.stat().st_size for path in folder.glob("perf.data/data.*"))
    assert 95 * 1024 < size < 105 * 1024
    facts = info(percore)
    assert facts["complete"] and facts["samples"] == len(symbols(perf)) > 1000


@pytest.mark.slow_except("root-directory", "plain-single-compressed")
@pytest.mark.sanitize
@pytest.mark.threads_only("root-directory")
@pytest.mark.parametrize("form", ["directory", "single-compressed"])
def test_the_flight_recorder_writes_only_when_asked(anyone, perfs, workload, folder, form):
    served = Served(anyone, "record", *FAULTS, "-m", "64K", *FORMS[form], "--overwrite",
                    workload("on_request"))
    served.touch(20000, CPUS[0])
    assert sum(path.stat().st_size for path in folder.glob("perf.data/data.cpu*")) == 0
    switch(served, folder)
    served.touch(70, CPUS[0])
    served.finish()
    snapshot, = pieces(folder)
    kept = touches(anyone, snapshot)
    assert 64 * 1024 / 64 <= kept <= 64 * 1024 / 32
    assert_touches(kept, [anyone, *perfs], snapshot)
    assert_touches(70, [anyone, *perfs])


@pytest.mark.slow_except("plain")
def test_the_flight_recorder_names_processes_that_have_gone(anyone, perfs, workload):
    faults = workload("faults")
    anyone("record", *FAULTS, "--overwrite", "sh", "-c",
           f"{faults} 100 {CPUS[0]}; {faults} 200 {CPUS[-1]}; sleep 1.2")
    assert_touches(300, [anyone, *perfs])


def test_samples_older_than_the_history_are_counted_and_left_out(percore, workload):
    done = percore("record", *FAULTS, "--overwrite", "--history", "100ms", "sh", "-c",
                   f"{workload('faults')} 100; sleep 0.2")
    assert touches(percore) == 0 and "left out" in done.stderr
