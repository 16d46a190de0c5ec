"""A process whose first thread has left: /proc then shows its files only under the others."""
import os
import shutil

import pytest

from support.made_up import counts
from support.page_faults import BUILD_IDS, FAULTS, TOP_FAULTS, about, start_waiting, top_counts
from support.runner import PLAIN_UID

# Sends the line, and waits until no thread but the first is left.
RELEASE = "echo; while grep -qs 'Threads:.2' /proc/$0/status; do sleep 0.02; done"


def profile_release_of(percore, command, process, folder):
    """Samples by function, from record or from top."""
    with open(folder / "out", "w") as out:
        line = process.stdin.fileno()
        percore(*command, "-p", process.pid, "--", "bash", "-c",
                f"exec >&{line}; {RELEASE}", process.pid, stdout=out, pass_fds=[line])
    return counts(percore)[0] if command is FAULTS else top_counts((folder / "out").read_text())


@BUILD_IDS
@pytest.mark.parametrize("command", [FAULTS, TOP_FAULTS], ids=["record", "top"])
def test_deleted_program(anyone, workload, folder, command, flags):
    path = shutil.copy(workload("survivor", *flags), folder)
    process = start_waiting(anyone, path)
    os.unlink(path)
    assert about(profile_release_of(anyone, command, process, folder), {"survive": 1000})


@pytest.mark.parametrize("command", [FAULTS, TOP_FAULTS], ids=["record", "top"])
def test_program_in_a_container(root, workload, folder, command):
    (folder / "inside").mkdir()
    process = start_waiting(root, "unshare", "-m", "sh", "-c", "mount -t tmpfs none inside; "
                            f"cp {workload('survivor')} inside; exec inside/survivor")
    assert about(profile_release_of(root, command, process, folder), {"survive": 1000})


def test_process_is_among_those_of_its_user(plain, run, workload, programs):
    """In a pid namespace of its own, where the user has no other process."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    plain("version")
    run("unshare", "-pf", "--mount-proc", "setpriv", f"--reuid={PLAIN_UID}",
        f"--regid={PLAIN_UID}", "--clear-groups", "sh", "-c",
        f"mkfifo in said; {workload('survivor')} <> in > said & read line < said; "
        f"{programs / 'percore'} {' '.join(FAULTS)} -u {PLAIN_UID} -- sh -c \"$0\" $! > in",
        RELEASE, env={"HOME": str(run.folder / f"home-{PLAIN_UID}")})
    assert about(counts(plain)[0], {"survive": 1000})
