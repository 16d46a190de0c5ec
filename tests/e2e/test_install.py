"""Each way of installing gives a percore that works without its sources. Each builds it anew."""
import re
import shutil
import struct

import pytest

from support import perfdata as pd
from support.made_up import MadeUp, functions, tool
from support.places import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
OPTIONAL = ("curl", "debuginfod", "lzma", "ncurses", "pfm", "traceevent")


@pytest.fixture
def source(run, folder):
    run("git", "clone", "-q", ROOT.as_uri(), "source")
    return folder / "source"


def install(run, source, *options, env=None):
    prefix = run.folder / "prefix"
    run("meson", "setup", "build", f"--prefix={prefix}", "-Dwerror=true", *options, cwd=source,
        env=env)
    run("meson", "install", "-C", "build", cwd=source, timeout=1500)
    shutil.rmtree(source)
    return prefix


def check_installation(run, prefix, workload):
    percore = run.using(prefix / "bin" / "percore")
    percore("record", "-g", workload("spin"), 100)
    assert "heavy" in percore("report").stdout
    percore("flame")
    assert "heavy" in (run.folder / "flame.html").read_text()

    run(prefix / "libexec" / "percore" / "perf", "record", "-o", "single", "true")
    assert (run.folder / "single").is_file() and not (prefix / "bin" / "perf").exists()
    commands = re.findall(r"^  (\S+) ", percore("help").stdout, re.MULTILINE)
    for pattern in (*(f"man/man1/percore-{name}.1*" for name in commands), "man/man1/percore.1*",
                    "bash-completion/*/percore", "zsh/*/_percore", "fish/*/percore.fish",
                    "doc/percore/docs/tutorial.md", "percore/fleet/percore.service"):
        assert list((prefix / "share").glob(pattern)), pattern
    return percore


def test_tarball(run, source, folder, workload):
    run("meson", "setup", "build", cwd=source)
    run("meson", "dist", "-C", "build", "--no-tests", cwd=source)
    tarball, = (source / "build" / "meson-dist").glob("*.tar.xz")
    run("tar", "xf", tarball)
    shutil.rmtree(source)
    unpacked, = folder.glob("percore-*")
    check_installation(run, install(run, unpacked), workload)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_debian_package(run, source, folder, workload):
    run(source / "scripts" / "build-deb", timeout=1500)
    package, = (source / "build-deb").glob("percore_*.deb")
    related = run("dpkg-deb", "--field", package, "Depends", "Recommends", "Suggests").stdout
    run("dpkg-deb", "-x", package, "root")
    shutil.rmtree(source)
    check_installation(run, folder / "root" / "usr", workload)

    # Linked or loaded on first use, each library's name is in the program.
    program = (folder / "root/usr/bin/percore").read_bytes()
    libraries = set(re.findall(rb"\0(lib\w+\.so\.\d+)(?=\0)", program))
    assert {b"libdw.so.1", b"libcurl.so.4"} <= libraries
    for library in libraries:
        owners = re.findall(r"^[\w.+-]+", run("dpkg", "-S", f"*/{library.decode()}").stdout,
                            re.MULTILINE)
        assert set(owners) & set(re.split(r"[\s,]+", related)), library


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_clone_with_clang_and_without_the_optional_libraries(run, source, folder, workload):
    prefix = install(run, source, *(f"-D{name}=disabled" for name in OPTIONAL), env={"CC": "clang"})
    percore = check_installation(run, prefix, workload)
    assert "libncurses" in percore("report", "--tui", status=1).stderr
    assert "libcurl" in percore("record", "--push", "http://127.0.0.1:1", "true", status=1).stderr
    assert "libpfm4" in percore("stat", "-e", "skl::inst_retired", "true", status=129).stderr
    assert "libpfm4" in percore("list", "vendor").stderr

    shutil.rmtree(folder / "perf.data")
    event = pd.Event("made:up", kind=2, config=1, extra=1 << 10)  # a tracepoint, with raw data
    sample = event.sample(1, after=struct.pack("<II", 4, 0))
    (folder / "perf.data").write_bytes(pd.as_file([event], [sample]))
    assert "shown as bytes" in percore("script").stderr

    program = shutil.copy(workload("named"), folder)
    MadeUp().run(program, [functions(program)["first"]]).save(folder)
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={program}", program)
    result = percore("report", env={"DEBUGINFOD_URLS": f"file://{folder}"})
    assert "without libdebuginfod" in result.stderr
    assert "without liblzma" in result.stdout + result.stderr
