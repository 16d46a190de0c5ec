"""Kills the recorder at random moments, and counts the recordings that still open."""
import json
import os
import random
import shutil
import signal
import subprocess
import time

from harness import Bench

FORMS = [(), ("--single-file",), ("-z",), ("--single-file", "-z")]


def kill_once(bench: Bench, command: list[str], delay: float) -> None:
    with subprocess.Popen(command, cwd=bench.folder, env=bench.env, start_new_session=True,
                          stderr=subprocess.DEVNULL) as recorder:
        # Until then there is no recording to lose.
        while not (bench.folder / "out").exists() and recorder.poll() is None:
            time.sleep(0.0002)
        time.sleep(delay)
        if recorder.returncode is None:
            os.killpg(recorder.pid, signal.SIGKILL)


def opens(bench: Bench) -> bool:
    """In percore as it is, with its samples named; and after a repair, in perf with as many."""
    try:
        samples = json.loads(bench.output(bench.percore, "info", "--json", "-i", "out"))["samples"]
        names = bench.output(bench.percore, "script", "-i", "out", "-G", "-F", "ip,sym")
        bench.output(bench.percore, "repair", "-i", "out")
        counts = [bench.output(perf, "script", "-i", "out", "-G", "-F", "ip").count("\n")
                  for perf in bench.perfs.values()]
    except RuntimeError as error:
        print(error)
        return False
    return names.count("touch_pages") >= samples - 500 and set(counts) <= {samples}


def run(bench: Bench) -> None:
    faults = bench.compile("tests/workloads/faults.c")
    commands = [[str(bench.percore), "record", "-e", "faults:u", "-c", "1", "-g", *form,
                 "-o", "out", str(faults), "50000"] for form in FORMS]
    lengths = [bench.cost(command).wall for command in commands]
    chance = random.Random(1)
    kills, opened = 8 if bench.quick else 200, 0
    for turn in range(kills):
        for path in bench.folder.glob("out*"):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        form = turn % len(FORMS)
        kill_once(bench, commands[form], chance.uniform(0, lengths[form]))
        opened += opens(bench)
    bench.row(f"recordings that open after {kills} kills at random moments", str(opened),
              target=str(kills), met=opened == kills)
