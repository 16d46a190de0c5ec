"""What record does to the things that are already where it is told to write."""
import os
import stat

import pytest

from support.recordings import FAULTS, FORMS, Served, info, touches
from support.runner import NO_BPF, PLAIN_UID

pytestmark = pytest.mark.sanitize


@pytest.fixture
def record(percore, workload):
    def make(count, *options, **keywords):
        return percore("record", *FAULTS, *options, workload("faults"), count, **keywords)
    return make


def refused(percore, folder, *options):
    done = percore("record", *options, "touch", "ran", status=1)
    assert not (folder / "ran").exists() and not list(folder.glob("*.part"))
    return done.stderr


@pytest.mark.parametrize("form", ["directory", "single"])
def test_a_recording_is_private(record, folder, form):
    record(1, *FORMS[form], umask=0)
    for path in (folder / "perf.data", *folder.glob("perf.data/**/*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_the_recording_before_becomes_old_in_any_form(record, percore, perf, folder):
    perf("record", NO_BPF, "-N", "-e", "faults:u", "--threads", "-o", "perf.data", "true")
    forms = ["directory", "single", "single", "directory", "directory"]
    for count, form in enumerate(forms, 1):
        record(count, *FORMS[form], "-o", "perf.data/")
        assert touches(percore) == count and touches(percore, "perf.data.old") == count - 1
    assert len(list(folder.glob("perf.data*"))) == 2


def test_a_command_that_cannot_start_changes_nothing(record, percore, folder):
    assert "no-such-program" in percore("record", "no-such-program", status=None).stderr
    assert not list(folder.glob("perf.data*"))
    record(1)
    record(2)
    (folder / "broken").write_text("#!/no/such/interpreter\n")
    (folder / "broken").chmod(0o755)
    assert percore("record", "./broken", status=None).returncode > 0
    assert (touches(percore, "perf.data.old"), touches(percore)) == (1, 2)
    assert len(list(folder.glob("perf.data*"))) == 2


@pytest.mark.parametrize("precious", ["perf.data", "perf.data/thesis", "perf.data/data",
                                      "perf.data/data.1", "perf.data.old", "perf.data.old/thesis"])
def test_what_is_not_a_recording_stays(record, percore, folder, precious):
    if ".old" in precious:
        record(1)
    (folder / precious).parent.mkdir(exist_ok=True)
    (folder / precious).write_text("ten years of work")
    assert "is not a recording" in refused(percore, folder)
    assert (folder / precious).read_text() == "ten years of work"


def test_notes_inside_a_recording_are_never_deleted(record, percore, folder):
    record(1)
    (folder / "perf.data/notes").write_text("keep")
    record(2)
    assert "holds more than a recording" in refused(percore, folder)
    assert (folder / "perf.data.old/notes").read_text() == "keep"


@pytest.mark.parametrize("content", [None, "", "text"])
@pytest.mark.parametrize("link", ["perf.data", "perf.data.part"])
def test_links_are_not_followed(percore, folder, link, content):
    target = folder / "target"
    if content is not None:
        target.write_text(content)
    (folder / link).symlink_to(target)
    assert link in percore("record", "touch", "ran", status=1).stderr
    assert (target.read_text() if target.exists() else None) == content
    assert (folder / link).is_symlink() and not (folder / "ran").exists()


def test_an_empty_file_is_filled_and_keeps_its_owner(root, record, perf, folder):
    given = folder / "perf.data"
    given.touch()
    os.chown(given, PLAIN_UID, PLAIN_UID)
    inode = given.stat().st_ino
    record(50)
    assert (given.stat().st_ino, given.stat().st_uid) == (inode, PLAIN_UID)
    assert touches(perf) == 50 and list(folder.glob("perf.data*")) == [given]


def test_a_strangers_file_in_a_shared_folder_is_not_filled(root, folder):
    (folder / "shared").mkdir()
    (folder / "shared").chmod(0o1777)
    (folder / "shared/out").touch()
    os.chown(folder / "shared/out", PLAIN_UID, PLAIN_UID)
    assert "stranger" in refused(root, folder, "-o", "shared/out")
    root("record", "-o", "shared/out", "true", env={"PKEXEC_UID": str(PLAIN_UID)})


def test_another_users_fifo_does_not_block(root, folder):
    os.mkfifo(folder / "perf.data")
    os.chown(folder / "perf.data", PLAIN_UID, PLAIN_UID)
    assert "FIFO" in refused(root, folder)


def test_ones_own_fifo_and_the_null_device_take_a_stream(record, percore, run, folder):
    assert "wrote" in record(5, "-o", "/dev/null").stderr
    os.mkfifo(folder / "fifo")
    copier = run.start("cp", "fifo", "copy")
    record(20, "-o", "fifo")
    run.finish(copier)
    assert touches(percore, "copy") == 20


def test_a_terminal_gets_no_recording(percore):
    master, terminal = os.openpty()
    assert "terminal" in percore("record", "-o", "-", "true", stdout=terminal, status=129).stderr
    os.close(master)
    os.close(terminal)


def test_a_folder_that_cannot_be_written_is_refused_first(plain, folder):
    (folder / "closed").mkdir(0o555)
    assert "Permission denied" in refused(plain, folder, "-o", "closed/out")
    assert "No such file" in refused(plain, folder, "-o", "missing/out")


@pytest.mark.parametrize("form", FORMS)
def test_a_second_recorder_leaves_the_first_alone(percore, workload, folder, form):
    first = Served(percore, "record", *FAULTS, *FORMS[form], workload("on_request"))
    first.touch(100)
    assert "another recorder" in percore("record", *FORMS[form], "true", status=1).stderr
    first.touch(100)
    first.finish()
    assert touches(percore) == 200 and len(list(folder.glob("perf.data*"))) == 1


@pytest.mark.parametrize("form", ["directory", "single"])
def test_recorders_that_race_for_an_output_and_a_cache_spoil_neither(percore, workload, form):
    racers = [percore.start("record", *FAULTS, *FORMS[form], workload("faults"), 100 + number)
              for number in range(6)]
    ends = [percore.finish(racer, status=None) for racer in racers]
    winners = [100 + number for number, end in enumerate(ends) if end.returncode == 0]
    assert all(end.returncode == 0 or "another recorder" in end.stderr for end in ends), ends
    assert touches(percore) in winners and info(percore)["complete"]
