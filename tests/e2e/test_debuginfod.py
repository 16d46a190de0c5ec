"""What percore does when debuginfod servers fail or are slow. The servers are on loopback."""
import re
import shutil
import signal

import pytest

from support.debug_files import served_by, split
from support.made_up import MadeUp, build_id, functions, names
from support.page_faults import FAULTS, TOP_FAULTS, about, top_counts
from support.profile_store import ProfileStore
from support.runner import wait_until


@pytest.fixture
def served(workload, folder, server):
    """Makes ./named, whose debug file only the server has, and a recording of first()."""
    path = shutil.copy(workload("named"), folder)
    MadeUp().run(path, [functions(path)["first"]]).save(folder)
    split(path, folder / "away" / "debug")
    server.files = {"debuginfo": (folder / "away" / "debug").read_bytes()}
    return served_by(server.server_port, folder)


def first_in(stored):
    return sum(each.values[0] for each in stored.profile.samples if each.stack[0] == "first")


@pytest.mark.slow_except("DEBUGINFOD_CACHE_PATH", "HOME")
@pytest.mark.sanitize_only("HOME")
@pytest.mark.parametrize("place", ["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "HOME"])
def test_downloaded_files_outlast_a_failure(percore, workload, folder, server, served, place):
    served[place] = served.pop("DEBUGINFOD_CACHE_PATH")
    (folder / "downloads").mkdir()
    assert names(percore, env=served) == ["first"]
    recording, at = MadeUp(), functions(workload("named"))["first"]
    recording.map("/gone/before", 0x1000, 0x1000, id=b"1" * 20).sample(0x1000)
    recording.run(folder / "named", [at]).save(folder)
    server.files = {"executable": None}
    done = percore("script", "-G", "-F", "ip,sym", "-j", "1",
                   env={**served, "DEBUGINFOD_TIMEOUT": "1"})
    assert "going on without debuginfod" in done.stderr and done.stdout.split()[-1] == "first"


def test_a_download_that_was_given_up_is_tried_again(percore, server, served):
    files, server.files = server.files, {"debuginfo": None}
    assert names(percore, env={**served, "DEBUGINFOD_TIMEOUT": "1"}) == ["[unknown]"]
    server.files = files
    assert names(percore, env=served) == ["first"]


def test_top_asks_no_server_and_uses_what_has_come(percore, server, served):
    files, server.files = server.files, {"debuginfo": None}
    patient = {**served, "DEBUGINFOD_TIMEOUT": "0"}
    assert "first" not in top_counts(percore(*TOP_FAULTS, "./named", env=patient).stdout)
    server.files = files
    assert names(percore, env=served) == ["first"]
    assert about(top_counts(percore(*TOP_FAULTS, "./named", env=served).stdout), {"first": 1000})


@pytest.mark.slow_except("silent")
@pytest.mark.sanitize
@pytest.mark.parametrize("fault", ["silent", "trickling"])
def test_push_does_not_wait_for_a_slow_server(percore, server, served, fault):
    if fault == "silent":
        server.files = {"debuginfo": None}
    server.at_full_speed.clear()
    with ProfileStore() as store:
        done = percore(*FAULTS, "--push", store.url, "./named",
                       env={**served, "DEBUGINFOD_TIMEOUT": "0"})
        assert len(store.stored) == 1
    assert re.search("debuginfod .* is slow", done.stderr)


def test_later_pieces_get_what_came_meanwhile(percore, folder, server, served):
    server.files = {build_id(folder / "named").hex(): server.files["debuginfo"]}
    server.at_full_speed.clear()
    with ProfileStore() as store:
        recorder = percore.start("record", *FAULTS[2:], "--push", store.url, "--switch-output",
                                 "sh", "-c", "./named; touch ran; until [ -e go ]; "
                                 "do sleep 0.1; done; ./named", env=served)
        wait_until((folder / "ran").exists, "the first run")
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: store.stored, "the first piece")
        server.at_full_speed.set()
        assert any("named has come" in line for line in recorder.stderr)
        (folder / "go").touch()
        percore.finish(recorder)
        assert first_in(store.stored[0]) == 0 and first_in(store.stored[-1]) >= 1000
