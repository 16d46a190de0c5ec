"""Runs programs in a test's own folder, as the current user or as a plain one."""
import json
import os
import signal
import subprocess
import time

from support.paging import Inexcusable, Watch

PLAIN_UID = 65534
SANITIZER_MARKS = ("Sanitizer:", "runtime error:")

# Goes before perf, which mounts tracefs when it can: that must not outlast it.
OWN_MOUNTS = ("sh", "-c", '[ "$(id -u)" != 0 ] || set -- unshare -m "$@"; exec "$@"', "sh")

# Goes before a command that needs tracefs. Its test takes the fixture of that name.
TRACEFS = ("unshare", "-m", "sh", "-c", "cd /sys/kernel && { [ -d tracing/events ] || "
           'mount -t tracefs none tracing; } && cd "$OLDPWD" && exec "$@"', "sh")

# For perf record, which otherwise ends by waiting a second for its thread that watches BPF.
NO_BPF = "--no-bpf-event"


def wait_until(condition, what, seconds=60):
    """Polls, so that no test depends on how fast the machine is."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() >= deadline:
            raise Inexcusable(f"timed out waiting for {what}")
        time.sleep(0.01)
    return result


class Runner:
    """Call it with arguments to run its program to the end. Without a program, the first is it."""

    def __init__(self, folder, program=(), uid=None, started=None):
        self.folder = folder
        self.program = tuple(program)
        self.uid = uid
        self.started = [] if started is None else started

    def using(self, *program):
        """The same folder and user, with another program."""
        return Runner(self.folder, program, self.uid, self.started)

    def as_plain_user(self):
        return Runner(self.folder, self.program, PLAIN_UID if os.geteuid() == 0 else None,
                      self.started)

    def start(self, *args, env=None, prefix=(), **options):
        """Starts it in a session of its own, which is killed when the test ends."""
        home = self.folder / f"home-{os.geteuid() if self.uid is None else self.uid}"
        home.mkdir(exist_ok=True)
        if self.uid is not None:
            os.chown(home, self.uid, self.uid)
            options.update(user=self.uid, group=self.uid, extra_groups=[])
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("XDG_", "DEBUGINFOD_", "PERF_", "LC_",
                                             "PERCORE_EVENT_"))}
        defaults = dict(cwd=self.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE, start_new_session=True)
        if options.pop("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        words = [str(word) for word in (*prefix, *self.program, *args)]
        paging = Watch(words)
        process = subprocess.Popen(words, env={**inherited, "HOME": str(home), **(env or {})},
                                   **{**defaults, **options})
        process.paging = paging
        self.started.append(process)
        return process

    def __call__(self, *args, status=0, input=None, timeout=120, **options):
        """Asserts the exit status, unless it is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*args, **options), status, input, timeout)

    def finish(self, process, status=0, input=None, timeout=120):
        out, err = process.communicate(input, timeout=timeout)
        process.paging.end()
        if any(mark in str(err) for mark in SANITIZER_MARKS):
            raise Inexcusable(err)
        if status not in (None, process.returncode):
            raise Inexcusable(
                f"{' '.join(process.args)} gave {process.returncode}, not {status}:\n{err}")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, *args, **options):
        return json.loads(self(*args, **options).stdout)

    def end_all(self):
        for process in self.started:
            process.paging.end()
            # Its id cannot have been reused while it is unreaped.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            for pipe in (process.stdout, process.stderr):
                if pipe:
                    pipe.close()
