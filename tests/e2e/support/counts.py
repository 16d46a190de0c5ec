"""Reads what stat prints, and steers the puppet workload."""
import json
import subprocess

from support.runner import wait_until


def lines_of(text):
    """The whole lines of `stat -j`, each with its value as a number under "count", or None."""
    lines = [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]
    for line in lines:
        value = line["counter-value"]
        line["count"] = None if value.startswith("<") else float(value)
    return lines


def counts_of(result):
    return [line["count"] for line in lines_of(result.stderr)]


def total(lines, **wanted):
    return sum(line["count"] or 0 for line in lines
               if all(line.get(key) == value for key, value in wanted.items()))


def start_puppet(runner, *args):
    """Starts a command that is, or runs, a puppet, and waits until that obeys."""
    process = runner.start(*args, stdin=subprocess.PIPE)
    tell(process, "faults 1")
    return process


def tell(process, *orders):
    for order in orders:
        process.stdin.write(order + "\n")
        process.stdin.flush()
        assert process.stdout.readline() == "done\n"


class Intervals:
    """The file that a running `stat -j -I` writes."""

    def __init__(self, path):
        self.path = path

    def lines(self):
        return lines_of(self.path.read_text()) if self.path.exists() else []

    def fresh(self):
        """Waits for an interval that was read after this call began, and gives all lines."""
        def count():
            return len({line["interval"] for line in self.lines()})
        wanted = count() + 2
        wait_until(lambda: count() >= wanted, "two more intervals")
        return self.lines()
