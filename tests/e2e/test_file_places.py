"""Files that are not where, or not as old as, a report expects them."""
import os
import shutil

import pytest

from support.debug_files import split
from support.made_up import build_id, counts
from support.page_faults import FAULTS, about
from support.runner import NO_BPF


@pytest.mark.sanitize_only("mount")
@pytest.mark.parametrize("enter", ["mount --bind image app; exec app/named wait",
                                   "exec chroot image /named wait"], ids=["mount", "chroot"])
def test_debug_file_that_only_a_container_has(root, workload, folder, enter):
    """The program is in the cache already. It runs until its debug file is there too."""
    for name in "image", "app":
        (folder / name).mkdir()
    path = shutil.copy(workload("named", "-static"), folder / "image")
    split(path, folder / "image" / ".debug" / "named.debug")
    root(*FAULTS, path)
    root(*FAULTS, "sh", "-c", f"until ls ~/.cache/percore/debug-{build_id(path).hex()[:16]}*; "
         f"do sleep 0.02; done 2> /dev/null | unshare -m sh -c '{enter}'", timeout=30)
    shutil.rmtree(folder / "image")
    assert about(counts(root)[0], {"first": 1000})
    root("archive")
    root("cache", "--clear")
    assert counts(root, sort="srcfile")[0]["named.c"] >= 1000


def test_debug_file_that_we_see_too_is_not_copied(root, workload, folder):
    split(shutil.copy(workload("named"), folder), folder / "named.debug")
    root(*FAULTS, "sh", "-c", "sleep 0.3 | unshare -m ./named wait")
    assert about(counts(root)[0], {"first": 1000})
    assert f"debug-{build_id(folder / 'named').hex()[:16]}" not in root("cache", "--list").stdout


def test_files_of_perf_inject(percore, perfs, workload, folder):
    for perf in perfs:
        perf(*FAULTS, NO_BPF, "-k", "mono", "-o", "raw.data", workload("jitted"), "dump")
        perf("inject", "--jit", "-i", "raw.data", "-o", "perf.data")
        found = counts(percore)[0]
        assert about(found, {"JS:~hot a.js:1": 300, "JS:*other a.js:9": 100})

    # Another run with the same pid would write these files anew.
    earlier = os.stat(folder / "perf.data").st_mtime - 60
    os.utime(folder / "perf.data", (earlier, earlier))
    listed = percore("buildid-list").stdout
    assert "jitted-" in listed or "JS:*other a.js:9" not in counts(percore)[0]
