"""Made-up recordings of the scheduler's tracepoints, with the answers that they must give."""
import collections
import dataclasses
import random
import struct

from support.machines import START, timeline_records
from support.perfdata import RAW, Event, as_pipe, padded, record, tracing_data, words

CGROUP = 1 << 21
HARD_INTERRUPT = 0x08
STATES = {"R": 0, "S": 1, "D": 2, "X": 16, "Z": 32}
CGROUPS = {1: "/", 2: "/shop", 3: "/shop/db", 4: "/shopping"}

COMMON = [("unsigned short", "common_type", 2), ("unsigned char", "common_flags", 1),
          ("unsigned char", "common_preempt_count", 1), ("int", "common_pid", 4)]
ABOUT = [("char", "comm[16]", 16), ("pid_t", "pid", 4), ("int", "prio", 4)]
FIELDS = {
    "sched_switch": [("char", "prev_comm[16]", 16), ("pid_t", "prev_pid", 4),
                     ("int", "prev_prio", 4), ("long", "prev_state", 8),
                     ("char", "next_comm[16]", 16), ("pid_t", "next_pid", 4),
                     ("int", "next_prio", 4)],
    "sched_waking": [*ABOUT, ("int", "target_cpu", 4)],
    "sched_wakeup_new": [*ABOUT, ("int", "target_cpu", 4)],
    "sched_migrate_task": [*ABOUT, ("int", "orig_cpu", 4), ("int", "dest_cpu", 4)],
}


def format_text(name, number):
    text, offset = f"name: {name}\nID: {number}\nformat:\n", 0
    for kind, field, size in COMMON + FIELDS[name]:
        text += (f"\tfield:{kind} {field};\toffset:{offset};\tsize:{size};"
                 f"\tsigned:{int('char' not in kind and 'unsigned' not in kind)};\n")
        offset += size
        text += "\n" * (field == "common_pid")
    return text + '\nprint fmt: "%d", REC->common_pid\n'


@dataclasses.dataclass(eq=False)
class Thread:
    name: bytes
    tid: int
    pid: int = 0
    cgroup: int = 1
    priority: int = 120

    def __post_init__(self):
        self.pid = self.pid or self.tid
        self.name = self.name.encode() if isinstance(self.name, str) else self.name


IDLE = Thread("swapper", 0)


class Schedule:
    """Times are in microseconds from the start. Every CPU is idle at first."""

    def __init__(self, cpus=2, tracepoints=tuple(FIELDS), cgroups=True, flags=0):
        self.events = {name: Event(f"sched:{name}", number, RAW | CGROUP * cgroups, kind=2,
                                   config=number, flags=flags)
                       for number, name in enumerate(tracepoints, 1)}
        self.running = [IDLE] * cpus
        self.has_cgroups = cgroups
        self.entries = [{"type": "start", "time_ns": START, "version": 1, "mode": "system"},
                        {"type": "topology", "time_ns": START, "present": f"0-{cpus - 1}",
                         "online": f"0-{cpus - 1}"}]
        first = next(iter(self.events.values()))
        self.records = [record(19, words(id) + padded(path) + first.trailer(0, 0, 0))
                        for id, path in CGROUPS.items() if cgroups]

    def hit(self, name, us, cpu, fields, flags=0):
        if name not in self.events:
            return
        event, thread = self.events[name], self.running[cpu]
        raw = struct.pack("<HBBi", event.id, flags, 0, thread.tid) + fields
        raw += bytes(-(len(raw) + 4) % 8)
        self.records.append(event.sample(
            START + round(us * 1000), pid=thread.pid, tid=thread.tid, cpu=cpu,
            after=struct.pack("<I", len(raw)) + raw + words(thread.cgroup) * self.has_cgroups))

    def switch(self, us, cpu, to=IDLE, state="S"):
        last = self.running[cpu]
        self.hit("sched_switch", us, cpu, struct.pack(
            "<16siiq16sii", last.name, last.tid, last.priority, STATES[state] if last.tid else 0,
            to.name, to.tid, to.priority))
        self.running[cpu] = to

    def wake(self, us, cpu, thread, new=False, interrupt=False):
        self.hit("sched_wakeup_new" if new else "sched_waking", us, cpu,
                 struct.pack("<16siii", thread.name, thread.tid, thread.priority, cpu),
                 HARD_INTERRUPT * interrupt)

    def migrate(self, us, cpu, thread, source, target):
        self.hit("sched_migrate_task", us, cpu, struct.pack(
            "<16siiii", thread.name, thread.tid, thread.priority, source, target))

    def note(self, kind, us, **more):
        self.entries.append({"type": kind, "time_ns": START + round(us * 1000), **more})

    def save(self, folder, end_us, name="perf.data"):
        self.note("end", end_us, reason="exit")
        self.write(folder / name, timeline_records(self.entries))

    def save_as_perf(self, folder, online=2, bound_to=None):
        """Without a timeline. bound_to is the CPU to which the events' ids belong."""
        told = [record(80, words(7) + struct.pack("<II", online, online))]
        if bound_to is not None:
            ids = [words(event.id, 0, bound_to, 2**64 - 1) for event in self.events.values()]
            told.append(record(69, words(len(ids)) + b"".join(ids)))
        self.write(folder / "perf.data", told)

    def write(self, path, told):
        formats = [format_text(name, event.id) for name, event in self.events.items()
                   if name in FIELDS]
        path.write_bytes(as_pipe([*self.events.values()],
                                 [tracing_data("sched", formats), *told, *self.records]))


Wait = collections.namedtuple("Wait", "thread cpu ns end_ns cause preempted")


def busy_machine(seed, cpus, steps):
    """Threads that are born, run, sleep, are woken and are preempted at random, and then all die.
    Gives the schedule, its length, every wait for a CPU, and each thread's time by its state."""
    chance, schedule = random.Random(seed), Schedule(cpus)
    threads = [Thread(f"kind{tid % 5}", tid, tid // 4 * 4, 1 + tid % 4) for tid in range(100, 124)]
    asleep, ready, since, waits = list(threads), {}, {}, []
    spent = {thread: collections.Counter() for thread in threads}
    now = 0

    def enter(thread, last_state):
        if thread in since:
            spent[thread][last_state] += now - since[thread]
        since[thread] = now

    def wake(cpu):
        thread, waker = asleep.pop(chance.randrange(len(asleep))), schedule.running[cpu]
        interrupt = waker is IDLE or chance.random() < 0.2
        schedule.wake(now / 1000, cpu, thread, thread not in since, interrupt)
        ready[thread] = None if interrupt else waker, False
        enter(thread, "sleep_ns")

    def switch(cpu, state):
        last, to = schedule.running[cpu], chance.choice(list(ready) or [IDLE])
        if to is IDLE and (last is IDLE or state == "R"):
            return
        schedule.switch(now / 1000, cpu, to, state)
        if to is not IDLE:
            waits.append(Wait(to, cpu, now - since[to], START + now, *ready.pop(to)))
            enter(to, "total_ns")
        if last is not IDLE:
            enter(last, "run_ns")
            if state == "R":
                ready[last] = to, True
            elif state != "X":
                asleep.append(last)

    while steps > 0 or asleep or ready or any(each is not IDLE for each in schedule.running):
        steps -= 1
        now += int(chance.lognormvariate(9, 1.5)) + 1
        cpu = chance.randrange(cpus)
        if asleep and chance.random() < 0.4:
            wake(cpu)
        else:
            switch(cpu, chance.choice("SSDR") if steps > 0 else "X")
    return schedule, now / 1000, waits, spent
