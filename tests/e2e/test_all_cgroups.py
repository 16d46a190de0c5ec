"""record --all-cgroups: each sample has its cgroup, and the recording has the paths."""
from collections import Counter
from pathlib import Path

import pytest

from support.places import needs_cgroups


def own_cgroup():
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {kinds: path for _, kinds, path in lines}
    return paths.get("perf_event", paths[""])


@pytest.mark.sanitize
def test_perf_names_the_cgroup_too(anyone, perfs, workload):
    needs_cgroups()
    anyone("record", "--all-cgroups", "-e", "page-faults", "-c", 1, workload("faults"), 20)
    assert set(anyone("script", "-F", "cgroup").stdout.split()) == {own_cgroup()}
    for perf in perfs:
        rows = perf("report", "-f", "--stdio", "-q", "--sort", "cgroup").stdout.split()
        assert rows == ["100.00%", own_cgroup()]


def test_an_old_kernel_is_refused(percore, workload):
    library = workload("old_kernel", "-shared", "-fPIC")
    said = percore("record", "--all-cgroups", "true", status=1, env={"LD_PRELOAD": str(library)})
    assert "only from Linux 5.7 on" in said.stderr


@pytest.mark.guest("all_cgroups.sh")
@pytest.mark.parametrize("name", ["command", "followed", "last-moments"])
def test_cgroups_of_before_and_of_meanwhile_have_their_paths(guest, percore, name):
    text = percore("script", "-i", guest / name, "-F", "cgroup,ip,sym").stdout
    assert Counter(line.split()[0] for line in text.splitlines() if "touch_pages" in line) == {
        "/old/inner": 30, "/new": 50}
