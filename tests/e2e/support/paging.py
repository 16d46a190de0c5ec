"""A pytest plugin for tests that count page faults exactly.

A workload takes a known number of faults only while the kernel leaves its pages alone. If the
kernel reclaims or moves its code or its stack, getting that back is a real fault too, and a program
cannot forbid it: compaction moves even locked pages. So a test gets a second attempt if an
assertion failed, and the kernel's own counters show such work during a command of the test that
counted faults. The first failure is then printed at the end. Any other failure stands, as does a
wrong exit status, a sanitizer's report or a timeout.
"""
import os
import re
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

FAULT_EVENT = re.compile(r"(^|[ ,{=])((page|minor|major)-)?faults\b")

# Reclaim by madvise() or DAMON has no counter of its own, and shows as the major fault after it.
COUNTERS = ("pgsteal_", "pgmigrate_", "pgmajfault")

WATCHES = pytest.StashKey()
RETRIED = pytest.StashKey()


class Inexcusable(AssertionError):
    """A failure that no page fault explains."""


def pages_taken():
    """A number that grows when the kernel takes a page away from any process."""
    lines = Path(os.environ.get("PERCORE_TEST_VMSTAT", "/proc/vmstat")).read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(COUNTERS))


class Watch:
    """Notes whether the kernel takes pages during a command. Make it before the command starts."""

    def __init__(self, words):
        self.running = any(map(FAULT_EVENT.search, words))
        self.before = self.running and pages_taken()
        self.disturbed = False

    def end(self):
        if self.running:
            self.disturbed = pages_taken() != self.before
            self.running = False


def excused(item, reports):
    """The report of a failure that paging may explain, or None."""
    failed = [report for report in reports if report.failed]
    disturbed = any(watch.disturbed for watch in item.stash.get(WATCHES, ()))
    return failed[0] if disturbed and len(failed) == 1 and failed[0].is_excusable else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    # A guest's script has run once and for all.
    report.is_excusable = call.when != "teardown" and call.excinfo is not None and \
        call.excinfo.type is AssertionError and not item.get_closest_marker("guest")


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if first := excused(item, reports):
        item.config.stash.setdefault(RETRIED, []).append(first)
        item.user_properties.append(("first_failure", first.longreprtext))
        again = runtestprotocol(item, log=False, nextitem=nextitem)
        reports = reports if any(report.skipped for report in again) else again
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter, config):
    for report in config.stash.get(RETRIED, ()):
        terminalreporter.section(f"run again, since the kernel took pages: {report.nodeid}", "-")
        terminalreporter.line(report.longreprtext)
