"""The terminal browser, driven in tmux as a person would drive it."""
import os
import re
import shlex
import shutil
import signal

import pytest

from support.hardware_samples import HIT, L2, LOAD, MISPREDICTED, PREDICTED, Accesses, Branches
from support.perfdata import as_file
from support.cycles import HYBRID, Cycles
from support.runner import wait_until
from support.shop import Shop

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Screen:
    """Runs a command, then says how it ended, if it left the terminal as it found it."""

    def __init__(self, run, command, env=""):
        self.tmux = run.using("tmux", "-u", "-f", "/dev/null", "-S", run.folder / "tmux")
        self.folder = run.folder
        started = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *map(str, command)])
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "sh", "-c",
                  f'before=$(stty -g); LANG=C.UTF-8 {env} {started}; status=$?; '
                  '[ "$(stty -g)" = "$before" ] && echo "restored, status $status"; sleep 600')

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).stdout

    def expect(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)
        except AssertionError:
            pytest.fail(f"no {pattern} in:\n{self.text()}")

    def press(self, *keys, expect):
        self.tmux("send-keys", *keys)
        return self.expect(expect)


@pytest.fixture
def screen(run, percore):
    screens = []

    def start(*args, **options):
        screens.append(Screen(run, [*percore.program, *args], **options))
        return screens[-1]

    yield start
    for each in screens:
        each.tmux("kill-server")


@pytest.fixture
def recorded(percore, workload):
    percore("record", "-g", "--sample-cpu", "-e", "cpu-clock:u,page-faults:u", "sh", "-c",
            f"{workload('spin')} 300; {workload('faults')} 3000")


@pytest.mark.sanitize
def test_unfold_search_and_annotate(recorded, screen):
    shown = screen("report", "--no-children")
    shown.expect(r"^\+ +7\d\.\d+% +spin +spin +\[\.\] heavy$")
    shown.press("Enter", expect=r"<- work  \(spin\)\n.*<- main")
    shown.press("Left", expect=r"heavy\n\+ .*light$")
    shown.press("C", "c", "/", "w", "ork", "Enter", "Right",
                expect=r"\[\.\] work\n.*-> heavy.*\n.*-> light")
    shown.press("Down", "a", expect=r"BURN_US\(15000\)")
    shown.press("q", "?", expect="zoom into its object")
    shown.press("q", "/", "nothing-like-it", expect="not found")
    shown.press("Enter", "q", expect="restored, status 0")


def test_the_strip_of_cycles_is_time_and_has_all_parts(folder, screen):
    """CPU 0 has the most cycles, in a fifth of the time. CPU 1 is busy for 70% of it."""
    recording = Cycles(HYBRID).run("big", 0, 20, ghz=5).run("small", 30, 70, pid=11, cpu=1, ghz=1)
    shown = screen("report", *recording.save(folder))
    shown.expect(r"^CPUs ▂▆  \(estimated\)$")
    shown.expect(r"samples of cycles:P(.|\n)* big(.|\n)* small")


def test_zoom_sort_and_events(recorded, screen):
    shown = screen("report", "--no-children")
    shown.expect("samples of cpu-clock:u")
    shown.press("e", expect=r"samples of page-faults:u(.|\n)*touch_pages")
    shown.press("p", expect=r"> process \d+ faults$")
    shown.press("o", expect=r"faults > object faults$")
    assert "libc" not in shown.text()
    shown.press("u", expect=r"object faults > CPU \d+$")
    shown.press("BSpace", "BSpace", "BSpace", expect=r"page-faults:u$")
    shown.press("s", "s", expect=r"Overhead +Shared Object$")


def test_zoom_takes_every_object_of_a_name(percore, run, workload, screen):
    for place in "a", "b":
        (run.folder / place).mkdir()
        shutil.copy(workload("faults"), run.folder / place / "twin")
    percore("record", "-e", "page-faults:u", "-c", "1", "-m", "1M", "sh", "-c",
            "a/twin 1000; b/twin 3000")
    shown = screen("report", "-s", "dso")
    shown.expect("twin")
    shown.press("o", expect=r"4,0\d\d samples of page-faults:u > object twin$")


def test_annotation_keeps_to_the_zoom(percore, workload, screen):
    faults = workload("faults")
    percore("record", "-e", "page-faults:u", "-c", "1", "-m", "1M", "sh", "-c",
            f"{faults} 1000; {faults} 3000")
    shown = screen("report")
    shown.expect("touch_pages")
    shown.press("p", "a", expect=r"touch_pages in faults: 9\d\.\d+% .* 3,000 samples")


def test_any_size_of_terminal(recorded, screen):
    shown = screen("report")
    shown.expect("heavy")
    for columns, rows in (1, 1), (12, 3), (30, 8):
        shown.tmux("resize-window", "-x", columns, "-y", rows)
        shown.tmux("send-keys", "Enter", "NPage", "?", "q", "Home")
    shown.tmux("resize-window", "-x", 140, "-y", 40)
    shown.expect(r"heavy(.|\n)*\? help")
    assert shown.text().splitlines()[39].startswith("? help")


@pytest.mark.parametrize("env, colored", [("", True), ("NO_COLOR=1", False)])
def test_color(recorded, screen, env, colored):
    shown = screen("report", env=env)
    shown.expect("heavy")
    assert bool(re.search(r"\x1b\[(\d+;)*[34][1-7]m", shown.text("-e"))) == colored


def test_names_stay_text(percore, run, workload, screen):
    name = "日本\033[2J\n"
    shutil.copy(workload("spin"), run.folder / name)
    percore("record", "-e", "cpu-clock:u", f"./{name}", 100)
    screen("report", "-s", "comm,sym").expect(r"日本\\x1b\[2J\\x0a +\[\.\] heavy")


@pytest.mark.slow_except("report-15", "top-6")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGABRT])
@pytest.mark.parametrize("command", ["report", "top"])
def test_terminal_is_restored_after_a_signal(recorded, run, workload, screen, command, number):
    target = ("-p", run.start(workload("spin"), 60000).pid) if command == "top" else ()
    shown = screen(command, *target)
    shown.expect("heavy")
    os.kill(int((run.folder / "pid").read_text()), number)
    shown.expect(f"restored, status {128 + number}")
    assert "heavy" not in shown.text()


@pytest.mark.threads
def test_top_refreshes_pauses_and_keeps_what_is_unfolded(run, workload, screen):
    spinner = run.start(workload("spin"), 120000)
    shown = screen("top", "-g", "--no-children", "-d", "0.1", "-p", spinner.pid)
    shown.expect(r"samples/s  lost 0(.|\n)*^socket \d+ [·▁-█]+")
    shown.press("/", "heavy", "Enter", "Enter", expect="<- work")
    shown.press("Space", expect=r"^\[paused\]")
    title = shown.text().splitlines()[0]
    shown.expect(r"age [1-9]\.\d s")
    assert shown.text().splitlines()[0] == title
    shown.press("Space", expect=r"^percore top(.|\n)*age 0\.\d s(.|\n)*<- work")
    shown.press("a", expect=r"BURN_US\(15000\)")
    shown.press("q", "q", expect="restored, status 0")


def test_top_leaves_the_last_table_of_a_command(workload, screen):
    screen("top", workload("spin"), 300).expect(r"heavy(.|\n)*restored, status 0")


def test_top_leaves_the_last_table_of_a_process(run, workload, screen):
    spinner = run.start(workload("spin"), 120000)
    shown = screen("top", "-p", spinner.pid)
    shown.expect("heavy")
    spinner.kill()
    shown.expect(r"heavy(.|\n)*restored, status 0")


def test_branches(screen, folder):
    event = Branches()
    (folder / "branches").write_bytes(as_file([event], [event.mmap("/no/program")] + [
        event.taken(1, [(0x1004, 0x1010, flags, 6)]) for flags in (MISPREDICTED, PREDICTED)]))
    shown = screen("report", "-b", "-i", "branches")
    shown.expect(r"2 branches of branches(.|\n)*100.00% +50.00% +6.0 +:10 +program")
    shown.press("Enter", expect="Branches have no call chains")
    shown.press("s", expect=r"Shared Object +Symbol\n +100.00% +50.00% +6.0 +program")
    shown.press("q", expect="restored, status 0")


def test_accesses(screen, folder):
    event = Accesses()
    (folder / "perf.data").write_bytes(as_file([event], [
        event.mmap2("[heap]", 0x8000, 0x1000), event.access(1, 0x8000, LOAD | HIT | L2, 14)]))
    shown = screen("mem", "report", "--tui", "-s", "mem,variable")
    shown.expect(r"100.00% +1 +14.0 +L2 hit +\[.\] \[heap\]")
    shown.press("t", expect=r"> thread 10(.|\n)*L2 hit")


def test_latency_is_a_column_and_an_order(percore, workload, screen):
    percore("record", "-q", "--latency", "-g", "-e", "cpu-clock:u", workload("phases"), 30, 60, 2)
    shown = screen("report", "--no-children")
    shown.expect(r"Overhead +Latency +Command.*\n\+ +[\d.]+% +[\d.]+% .*parallel$")
    shown.press("L", expect=r"Latency +Overhead +Command")
    shown.press("/", "serial", "Enter", "Enter", expect=r"<- main")
    shown.press("a", expect=r"BURN_US")
    shown.press("q", "q", expect="restored, status 0")


def test_fields_are_keys_and_weights(folder, screen):
    Shop().order(100).order(300, item=b"jam").tick().save(folder)
    shown = screen("report", "--no-children", "-s", "item", "--weight", "bytes")
    shown.expect(r"Overhead +Bytes +item\n\+ +75\.00% +300 +jam\n\+ +25\.00% +100 +tea")
    shown.press("e", expect="There is only this event")
    shown.press("s", expect=r"Bytes +Shared Object +Symbol\n\+ +100\.00% +400 ")
    shown.press("q", expect="restored, status 0")
