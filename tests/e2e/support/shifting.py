"""Runs the workload shifter under names that no other program on the machine has."""
import collections
import shutil
import subprocess

from support.recordings import FAULTS


class Cast:
    """cast.path("a") is a copy of shifter whose threads are called cast.name("a")."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.prefix = folder.name[-8:] + "-"

    def name(self, role):
        return self.prefix + role

    def path(self, role):
        path = self.folder / self.name(role)
        if not path.exists():
            shutil.copy(self.program, path)
        return path

    def become(self, role):
        return f"exec={self.path(role)}"

    def touches(self, percore, key="comm", path="perf.data"):
        """The samples in touch_pages() of these copies, by the role that comm or dso names."""
        report = percore.json("report", "-f", "-i", path, "--json", "--no-children",
                              "--sort", "comm,dso,sym")
        counts = collections.Counter()
        for row in report["events"][0]["rows"] if report["events"] else ():
            if row["sym"] == "touch_pages" and row["dso"].startswith(self.prefix):
                counts[row[key].removeprefix(self.prefix)] += row["samples"]
        return dict(counts)


class Paused:
    """A command line that ends in shifter, and has got to its first `say wait`."""

    def __init__(self, runner, *args, **options):
        self.runner = runner
        self.process = runner.start(*args, stdin=subprocess.PIPE, **options)
        self.pid = self.hear()

    def hear(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return int(line)

    def go(self):
        """Lets it run to its next `say`."""
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        return self.hear()

    def finish(self):
        return self.runner.finish(self.process)


def recording(percore, cast, *options):
    """A recorder of page faults that is sampling when this returns, until finish()."""
    return Paused(percore, "record", *FAULTS, *options, "--", cast.path("timer"), "say", "wait")
