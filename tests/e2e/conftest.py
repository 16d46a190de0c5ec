"""Fixtures for the end-to-end tests, which run the real program on the real kernel."""
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import cases, paging
from support.debug_files import debuginfod
from support.guest import Guests
from support.places import BUILD, CORPUS, NEW_PERF, ROOT
from support.pmu import Modelled
from support.runner import OWN_MOUNTS, TRACEFS, Runner

COMPILERS = {
    ".c": ["gcc", "-O1", "-g", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", "-pthread"],
    ".cc": ["g++", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread"],
    ".rs": ["rustc", "-g", "-Copt-level=1", "-Cforce-frame-pointers=yes"],
}


def pytest_configure(config):
    config.pluginmanager.register(cases)
    config.pluginmanager.register(paging)


def pytest_collection_modifyitems(items):
    """A guest wants every core, so guests come last, when CI's builds have ended."""
    items.sort(key=lambda item: item.get_closest_marker("guest") is not None)


def open_folder(mode):
    """pytest's own folders, and perhaps the checkout, are closed to a plain user."""
    path = Path(tempfile.mkdtemp(prefix="percore-test-"))
    path.chmod(mode)
    yield path
    if not os.environ.get("PERCORE_KEEP"):
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def programs():
    """A folder that every user can read, with percore and the workloads built so far."""
    for path in open_folder(0o755):
        shutil.copy(BUILD / "percore", path)
        yield path


@pytest.fixture(scope="session")
def workload(programs):
    """workload("spin", "-O2") builds tests/workloads/spin.*, once, and gives its path."""
    def build(name, *flags):
        source, = (path for path in (ROOT / "tests" / "workloads").glob(f"{name}.*")
                   if path.suffix in COMPILERS)
        compiler = COMPILERS[source.suffix]
        if not shutil.which(compiler[0]):
            pytest.skip(f"{compiler[0]} is not installed")
        output = programs / hashlib.sha256(repr(flags).encode()).hexdigest()[:8] / name
        if not output.exists():
            output.parent.mkdir(exist_ok=True)
            subprocess.run([*compiler, source, *flags, "-o", output], check=True)
        return output
    return build


@pytest.fixture
def folder():
    """The test's working folder, which every user can write."""
    yield from open_folder(0o777)


@pytest.fixture
def run(request, folder):
    """Runs any program: run("ls", "-l")."""
    runner = Runner(folder)
    yield runner
    runner.end_all()
    request.node.stash[paging.WATCHES] = [process.paging for process in runner.started]


@pytest.fixture
def percore(run, programs):
    return run.using(programs / "percore")


@pytest.fixture
def faulty(run):
    """percore with tests/faults/inject.c linked in."""
    program = BUILD / "tests" / "faults" / "percore-faulty"
    if not program.exists():
        pytest.skip("percore-faulty has not been built; scripts/test does that")
    return run.using(program)


@pytest.fixture
def root(percore):
    """percore, run by root."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return percore


@pytest.fixture
def plain(percore):
    """percore, run by a plain user."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid = 2")
    return percore.as_plain_user()


@pytest.fixture(params=["root", "plain"])
def anyone(request):
    """percore, run by root and then by a plain user."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def tracefs():
    if subprocess.run([*TRACEFS, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("cannot mount tracefs")


@pytest.fixture
def perfs(run):
    """The system's perf and, where scripts/setup has fetched it, the newest one."""
    found = [run.using(*OWN_MOUNTS, path) for path in (shutil.which("perf"), NEW_PERF)
             if path and Path(path).exists()]
    return found or pytest.skip("perf is not installed")


@pytest.fixture
def perf(perfs):
    return perfs[0]


@pytest.fixture
def pmu(root, run, programs):
    """pmu("zen4", kernel="6.1") gives runners on a model of that machine: see support/pmu.py."""
    if os.uname().machine != "x86_64" or os.cpu_count() < 2:
        pytest.skip("the models of PMUs need two x86-64 CPUs")
    perfs = [path for path in (shutil.which("perf"), NEW_PERF) if path and Path(path).exists()]
    return lambda name, **settings: Modelled(run, programs / "percore", perfs, name, **settings)


@pytest.fixture
def server():
    with debuginfod() as serving:
        yield serving


@pytest.fixture(scope="session")
def corpus():
    if not (CORPUS / "expected.json").exists():
        pytest.skip("no corpus of public recordings: set PERCORE_CORPUS")
    return CORPUS


@pytest.fixture(scope="session")
def guests(request, programs):
    return Guests(request.session.items, programs)


@pytest.fixture
def guest(request, guests):
    """The folder that the script of the test's guest mark left: see support/guest.py."""
    return guests.result(request.node)
