"""The files in packaging/fleet: the systemd unit's command and rights, and the SQL."""
import re
import shlex
import shutil
import signal
import socket
import time

import pytest

from support.machines import Machine
from support.odd_names import LIGHT, THREADS, odd  # noqa: F401
from support.places import ROOT
from support.profile_store import ProfileStore
from support.runner import PLAIN_UID, wait_until

FLEET = ROOT / "packaging" / "fleet"
SERVER_CONFIG = """<yandex>
  <logger><level>error</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
  <path>{folder}/store/</path><timezone>UTC</timezone><mark_cache_size>5368709120</mark_cache_size>
  <users_config>{folder}/config.xml</users_config>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default><password/><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota></default></users>
</yandex>"""


def unit_setting(name):
    text = (FLEET / "percore.service").read_text().replace("\\\n", " ")
    return re.search(f"^{name}=(.*)", text, re.MULTILINE)[1]


def test_the_unit_names_another_users_code_with_only_its_capabilities(root, run, workload, folder):
    (folder / "private").mkdir(mode=0o700)
    program = shutil.copy(workload("on_request"), folder / "private")
    served = run.start(program, stdin=-1)
    served.stdout.readline()
    capabilities = ",".join("+" + name[4:].lower()
                            for name in unit_setting("AmbientCapabilities").split())
    with ProfileStore() as store:
        values = {"RUNTIME_DIRECTORY": ".", "STATE_DIRECTORY": ".", "PERCORE_PUSH_URL": store.url}
        command = re.sub(r"\$\{?(\w+)}?", lambda name: values.get(name[1], ""),
                         unit_setting("ExecStart"))
        recorder = root.start(
            *shlex.split(command)[1:],
            env={"no_proxy": "*", "PERCORE_CACHE": str(folder / "cache")},
            prefix=("setpriv", f"--reuid={PLAIN_UID}", f"--regid={PLAIN_UID}", "--clear-groups",
                    f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"))
        wait_until((folder / "perf.data").exists, "the recording")
        served.stdin.write("300000\n")
        served.stdin.flush()
        served.stdout.readline()
        recorder.send_signal(signal.SIGTERM)
        said = root.finish(recorder, status=None).stderr
        stacks = [each.stack for stored in store.stored for each in stored.profile.samples]
        assert any("touch_pages" in stack and any("fault" in name for name in stack)
                   for stack in stacks), said


def test_systemd_accepts_the_unit(run, programs, folder):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    text = (FLEET / "percore.service").read_text()
    (folder / "percore.service").write_text(text.replace("=percore record",
                                                         f"={programs}/percore record"))
    assert "percore.service" not in run("systemd-analyze", "verify", "--man=no",
                                        "./percore.service").stderr


@pytest.fixture
def clickhouse(run, folder):
    """Runs a query on a server of this test's own, with the table made."""
    server = shutil.which("clickhouse-server", path="/usr/sbin:/usr/bin")
    if not server or not shutil.which("clickhouse-client"):
        pytest.skip("ClickHouse is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config.xml").write_text(SERVER_CONFIG.format(port=port, folder=folder))
    run.start(server, "--config-file", folder / "config.xml")
    client = run.using("clickhouse-client", "--host", "127.0.0.1", "--port", port, "--query")
    wait_until(lambda: not client("SELECT 1", status=None).returncode, "ClickHouse")
    client((FLEET / "table.sql").read_text())
    return client


def load(percore, clickhouse, *options):
    clickhouse("INSERT INTO percore_samples FORMAT JSONEachRow",
               input=percore("export", "--format", "jsonl", *options).stdout)


def table(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


@pytest.mark.slow
def test_queries_over_two_hosts(percore, clickhouse, folder):
    changed = int(time.time()) - 600
    for host, unix_s, slow in (("a", changed - 60, 100), ("b", changed + 60, 400)):
        machine = Machine(1, 1, host, unix_s)
        for at in range(slow):
            machine.sample(at, 0, ["main", "parse", "parse"])
        for at in range(100):
            machine.sample(at, 1, ["main", "reply"])
        load(percore, clickhouse, *machine.save(folder, 1000))
    assert table(clickhouse((FLEET / "top-functions.sql").read_text())) == \
        [["parse", "5", "5", "2"], ["reply", "2", "2", "2"], ["main", "0", "7", "2"]]
    query = re.sub("'2026[^']*'", str(changed), (FLEET / "before-and-after.sql").read_text())
    assert table(clickhouse(query)) == [["parse", "1", "4", "3", "0"],
                                        ["reply", "1", "1", "0", "1"]]


@pytest.mark.slow
@pytest.mark.usefixtures("odd")
def test_odd_names_load(percore, clickhouse):
    load(percore, clickhouse, "--per-cpu", "--interval", "1s")
    query = ("SELECT sum(samples), uniqExact(comm) FROM percore_samples "
             f"WHERE symbol = unhex('{LIGHT.encode().hex()}') AND time > now() - 3600")
    assert table(clickhouse(query)) == [[str(100 * len(THREADS)), str(len(THREADS))]]
