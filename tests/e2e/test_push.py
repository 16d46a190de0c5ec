"""record --push, against a stand-in for the servers that each test starts on loopback."""
import signal

import pytest

from support.odd_names import THREAD_TEXTS, THREADS
from support.profile_store import PARCA, ProfileStore
from support.recordings import FAULTS, Served, info, pieces
from support.runner import wait_until


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ProfileStore() as started:
        yield started


@pytest.fixture
def push(percore, workload):
    """Records 300 samples in heavy()."""
    return lambda url, *options, **more: percore(
        "record", "-g", *FAULTS, "--push", url, *options, workload("paths"), 1, "one", **more)


def spooled(folder):
    return sorted((folder / "perf.data.spool").glob("*.json"))


def rotate(served, folder):
    count = len(pieces(folder))
    served.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: len(pieces(folder)) > count, "a piece")


@pytest.mark.sanitize_only("plain-*")
@pytest.mark.parametrize("path", ["", "/ingest", PARCA])
def test_a_profile_arrives_named_labelled_and_merged(anyone, store, workload, folder, path):
    names = [name.decode("utf-8", "surrogateescape") for name in THREADS]
    done = anyone("record", "-g", *FAULTS, "--push", store.url + path, "--label", 'zone=a,"b"={c}',
                  "--push-tenant", "team", workload("paths"), 1, "plain", *names)
    (labels, profile, headers), = store.stored
    assert (labels["service_name"], labels["zone"]) == ("paths", 'a,"b"={c}') and labels["host"]
    assert headers["X-Scope-OrgID"] == "team"
    heavy = [(each.labels.get("comm", ""), each.values[0]) for each in profile.samples
             if each.stack[:2] == ("heavy", "named_thread")]
    assert sorted(heavy) == sorted({**dict.fromkeys(THREAD_TEXTS, 300), "plain": 600}.items())
    assert "pushed 1 profile" in done.stderr and not (folder / "perf.data.spool").exists()


def test_the_default_event_is_cpu_time(percore, store, workload, folder):
    percore("record", "--push", store.url, workload("stacks"))
    (labels, profile, _), = store.stored
    assert labels["__name__"] == "process_cpu" and profile.types[1] == ("cpu", "nanoseconds")
    assert sum(each.values[0]
               for each in profile.samples) == info(percore, *pieces(folder))["samples"]


@pytest.mark.usefixtures("root")
def test_many_stacks_are_split(percore, store, workload, folder):
    served = Served(percore, "record", "-g", *FAULTS, "-m", "16M", "--push", store.url, "--",
                    "sh", "-c", f"{workload('paths')} 14; echo; cat")
    rotate(served, folder)
    wait_until(lambda: len(store.stored) > 1, "the second part")
    served.finish()
    assert store.count("end_of_path") == 1 << 14


@pytest.mark.threads
@pytest.mark.sanitize
def test_each_piece_arrives_once_and_in_order_after_an_outage(percore, store, workload, folder):
    store.script = [(429, {"Retry-After": "1"}), (503, {})]
    served = Served(percore, "record", *FAULTS, "--aggregate", "--push", store.url,
                    workload("on_request"))
    for count in (100, 200):
        served.touch(count)
        rotate(served, folder)
    wait_until(lambda: len(store.stored) == 2, "the profiles")
    served.touch(300)
    said = served.finish().stderr
    assert [each.profile.count("touch_pages") for each in store.stored] == [100, 200, 300]
    assert store.arrivals[1] - store.arrivals[0] >= 1 and store.arrivals[2] - store.arrivals[1] >= 1
    assert said.count("cannot push") == 1 and "again" in said


def test_a_silent_server_holds_up_nothing(percore, store, workload, folder):
    store.answering.clear()
    served = Served(percore, "record", *FAULTS, "--push", store.url, workload("on_request"))
    for _ in range(3):
        served.touch(20000)
        rotate(served, folder)
    assert "left in perf.data.spool" in served.finish().stderr
    assert len(spooled(folder)) >= 3 and len(store.arrivals) == 1
    assert [info(percore, piece)["lost"] for piece in pieces(folder)] == [0] * 4


@pytest.mark.sanitize
def test_the_spool_is_bounded_and_the_next_run_empties_it(push, store, folder):
    store.status = 503
    push(store.url, "--label", "run=1")
    limit = spooled(folder)[0].stat().st_size * 5 // 2
    for run in (2, 3):
        said = push(store.url, "--label", f"run={run}", "--push-spool-size", limit).stderr
    assert "1 dropped" in said and len(spooled(folder)) == 2
    store.status = None
    push(store.url + PARCA, "--label", "run=elsewhere")
    push(store.url, "--label", "run=4")
    assert [each.labels["run"] for each in store.stored] == ["elsewhere", "2", "3", "4"]


def test_a_refused_profile_is_not_sent_again_nor_a_redirection_followed(push, store, folder):
    store.script = [(400, {})]
    assert "1 refused" in push(store.url).stderr and len(store.arrivals) == 1
    store.script = [(307, {"Location": store.url + PARCA})] * 100
    assert "status 307" in push(store.url).stderr and not store.stored


def test_tokens(percore, push, store, folder):
    store.authorization = "Bearer secret"
    assert "status 401" in push(store.url).stderr
    seen = percore("record", "--push", store.url, "env", env={"PERCORE_PUSH_TOKEN": "secret"})
    assert "secret" not in seen.stdout + seen.stderr and store.count("heavy") == 300
    store.authorization = "Basic dXNlcjpwYXNz"
    (folder / "token").write_text("user:pass\n")
    push(store.url, "--push-token-file", "token")
    assert store.count("heavy") == 600


def test_certificates_are_checked(push, run, folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out",
        "ca")
    (folder / "both").write_text((folder / "key").read_text() + (folder / "ca").read_text())
    with ProfileStore(folder / "both") as store:
        assert "certificate" in push(store.url).stderr and not store.arrivals
        push(store.url, "--push-ca", "ca")
        assert store.count("heavy") == 600


@pytest.mark.sanitize
@pytest.mark.parametrize("options, complaint", [
    (("--label", "a-b=c"), "letters"), (("--label", "a"), "empty"),
    (("--label", "comm=x"), "reserved"),
    (("--label", "a=1", "--label", "a=2"), "twice"), (("--label", "a=" + "x" * 2049), "2,048"),
    (tuple(f"--label=a{number}=b" for number in range(21)), "at most 20"),
    (("--push-token-file", "none"), "none"), (("--push-tenant", "a\r\nb: c"), "one line"),
    (("--push-spool", "."), "others can write"), (("-o", "-"), "-o -")])
def test_bad_options_are_refused_before_the_command_runs(percore, store, folder, options,
                                                         complaint):
    failed = percore("record", "--push", store.url, *options, "touch", "ran", status=None)
    assert failed.returncode and complaint in failed.stderr and not (folder / "ran").exists()


def test_bad_urls_are_refused(push, store):
    assert "not the URL" in push(store.url.removeprefix("http://"), status=129).stderr
    assert "password" in push(store.url.replace("//", "//me:word@"), status=129).stderr
