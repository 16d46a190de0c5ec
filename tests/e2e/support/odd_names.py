"""A recording with exact counts, whose threads and functions have names that trip up parsers."""
import shutil
import subprocess

import pytest

from support.recordings import FAULTS

THREADS = [b"plain", b"</script><b>", b"a;b", b"=cmd()", b"\xff\xfe", b"two\nlines", b"[ET_NET 0]",
           b'a) "b",', b""]
# The same names as valid UTF-8.
THREAD_TEXTS = [name.decode("utf-8", "backslashreplace") for name in THREADS]
LIGHT = '=1+1;</script><img src=x onerror="alert(1)">&\\xff 42'


@pytest.fixture
def odd(percore, workload, folder):
    """perf.data, in which each of THREADS has 300 samples in heavy() and 100 in LIGHT."""
    program = shutil.copy(workload("paths"), folder)
    name = LIGHT.encode().replace(b"\\xff", b"\xff")
    stand_in = "Q" * len(name)  # objcopy cannot be given a name with "=" in it
    subprocess.run(["objcopy", "--strip-debug", f"--redefine-sym=light={stand_in}", program],
                   check=True)
    code = (folder / "paths").read_bytes()
    (folder / "paths").write_bytes(code.replace(stand_in.encode(), name))
    percore("record", "-N", "-g", *FAULTS, "--", program, 1,
            *(name.decode("utf-8", "surrogateescape") for name in THREADS))
