"""Helpers for tests of the capture engine, whose truth is an exact number of page faults."""
import collections
import json
import os
import select
import subprocess

EVERY_FAULT = ("-e", "page-faults", "-c", "1")


def faults_by_cpu(reader, recording="perf.data", event="page-faults"):
    """The samples in touch_pages(), as percore or perf reads them."""
    text = reader("script", "-f", "-G", "-F", "cpu,event,ip,sym", "-i", recording).stdout
    rows = (line.split() for line in text.splitlines())
    return collections.Counter(int(row[0].strip("[]")) for row in rows
                               if row[-1] == "touch_pages" and row[1].startswith(event))


def count_faults(reader, recording="perf.data"):
    return sum(faults_by_cpu(reader, recording).values())


def timeline(recording, kind):
    entries = map(json.loads, (recording / "timeline.jsonl").read_text().splitlines())
    return [entry for entry in entries if entry["type"] == kind]


class Controlled:
    """A percore command with a control channel. It is under way once this has been made."""

    def __init__(self, percore, command, *args, **options):
        self.percore = percore
        commands, self.commands = os.pipe()
        self.acks, acks = os.pipe()
        self.process = percore.start(command, "--control", f"fd:{commands},{acks}", *args,
                                     pass_fds=(commands, acks), **options)
        os.close(commands)
        os.close(acks)
        self.tell("ping")

    def tell(self, word):
        os.write(self.commands, f"{word}\n".encode())
        assert select.select([self.acks], [], [], 60)[0], f"no answer to {word}"
        assert os.read(self.acks, 5) == b"ack\n\0", self.process.communicate()[1]

    def finish(self, status=0, **options):
        result = self.percore.finish(self.process, status, **options)
        os.close(self.commands)
        os.close(self.acks)
        return result


def start_ready(runner, *command, **options):
    """Starts a program that prints a line when it is ready, and then waits on its input."""
    process = runner.using().start(*command, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline()
    return process
