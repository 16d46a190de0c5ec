"""report on made-up recordings, against a model that adds the samples up one by one."""
import random
import struct
from collections import Counter, namedtuple

import pytest

from support import perfdata
from support.reports import FLAT, body, by, fields, rows

pytestmark = pytest.mark.sanitize

TEXT = 0xffffffff81000000
NAMES = ["_text", *(f"f{number}" for number in range(1, 12)), "a;b|c"]
COMMS = {10: "alpha", 11: "beta", 12: "alpha", 13: "x|y\n\x1b"}
Sample = namedtuple("Sample", "event time tid cpu period data stack")


def write(folder, samples):
    """Kernel samples, since a list of the kernel's symbols is easy to make up too."""
    events = [perfdata.Event(name, id, perfdata.CALLCHAIN | perfdata.ADDR, config=id)
              for id, name in ((2, "faults"), (3, "switches"))]
    first = events[0]
    kernel = struct.pack("<IIQQQ", 2**32 - 1, 0, TEXT, 0x10000, TEXT)
    records = [perfdata.record(1, kernel + perfdata.padded("[kernel.kallsyms]_text")
                               + first.trailer(0, 0, 0), perfdata.KERNEL)]
    records += [first.comm(name, pid=tid & ~1, tid=tid) for tid, name in COMMS.items()]
    for sample in samples:
        chain = [TEXT + 0x100 * NAMES.index(name) + 1 + (sample.time + at) % 7
                 for at, name in enumerate(sample.stack)]
        content = struct.pack("<QQIIQQQQ", events[sample.event].id, chain[0], sample.tid & ~1,
                              sample.tid, sample.time, sample.data, sample.cpu, sample.period)
        records.append(perfdata.record(
            9, content + perfdata.words(len(chain) + 1, perfdata.CONTEXT_KERNEL, *chain),
            perfdata.KERNEL))
    (folder / "perf.data").write_bytes(perfdata.as_file(events, records))
    (folder / "kallsyms").write_text("".join(
        f"{TEXT + 0x100 * at:x} T {name}\n" for at, name in enumerate([*NAMES, "_etext"])))


def make_samples(count):
    dice = random.Random(count)
    return [Sample(dice.random() < 0.2, 10**9 + 10**5 * at, dice.choice(list(COMMS)),
                   dice.randrange(4), dice.randint(1, 1000), 4096 * dice.randrange(3),
                   dice.choices(NAMES[1:], range(12, 0, -1), k=dice.randint(1, 6)))
            for at in range(count)]


@pytest.fixture
def samples(folder):
    made = make_samples(3000)
    write(folder, made)
    return [sample for sample in made if sample.event == 0]


@pytest.fixture
def reader(percore):
    class Reader:
        def __call__(self, command, *args, **options):
            return percore(command, "--kallsyms", "kallsyms", *args, **options)

        def json(self, command, *args):
            return percore.json(command, "--kallsyms", "kallsyms", *args)
    return Reader()


def total(samples, key):
    sums = Counter()
    for sample in samples:
        for value in key(sample):
            sums[value] += sample.period
    return dict(sums)


@pytest.mark.parametrize("key, field, model", [
    ("comm", "comm", lambda sample: COMMS[sample.tid]),
    ("tid", "tid", lambda sample: sample.tid),
    ("tgid", "tgid", lambda sample: sample.tid & ~1),
    ("cpu", "cpu", lambda sample: sample.cpu),
    ("time", "time_ns", lambda sample: sample.time // 10**8 * 10**8),
    ("daddr", "daddr", lambda sample: f"{sample.data:#018x}"),
])
def test_each_sort_key_splits_self_and_children(reader, samples, key, field, model):
    found = rows(reader, "-s", f"{key},sym")
    assert {(row[field], row["sym"]): row["period"] for row in found if row["period"]} == total(
        samples, lambda sample: [(model(sample), sample.stack[0])])
    assert {(row[field], row["sym"]): row["children_period"] for row in found} == total(
        samples, lambda sample: {(model(sample), name) for name in sample.stack})
    weights = [row["children_period"] for row in found]
    assert weights == sorted(weights, reverse=True)


@pytest.mark.parametrize("options, keeps", [
    (("--comms", "alpha"), lambda sample: COMMS[sample.tid] == "alpha"),
    (("--pid", "12"), lambda sample: sample.tid >= 12),
    (("--tid", "11,12"), lambda sample: sample.tid in (11, 12)),
    (("--cpu", "0,2-3"), lambda sample: sample.cpu != 1),
    (("--symbols", "f1,f3"), lambda sample: sample.stack[0] in ("f1", "f3")),
    (("--dsos", "[kernel.kallsyms]"), lambda sample: True),
    (("--dsos", "libc.so.6"), lambda sample: False),
    (("--time", "1.05,1.1 1.25,"),
     lambda sample: 1.05e9 <= sample.time <= 1.1e9 or sample.time >= 1.25e9),
    (("--time", "1.05, 1.1"), lambda sample: 1.05e9 <= sample.time <= 1.1e9),
    (("--time", "1.25, 1.05,1.1"),
     lambda sample: 1.05e9 <= sample.time <= 1.1e9 or sample.time >= 1.25e9),
    (("--time", "50%/2"), lambda sample: sample.time >= 1.15e9),
])
def test_filters_keep_just_their_samples(reader, samples, options, keeps):
    assert by("sym", rows(reader, "--no-children", *options), "period") == total(
        filter(keeps, samples), lambda sample: sample.stack[:1])


def test_a_filter_takes_names_from_a_file(reader, samples, folder):
    (folder / "names").write_bytes(b"\xef\xbb\xbff1\r\n\r\n  f3 \r\nf4")
    found = rows(reader, "--no-children", "-S", "f2,file://names")
    assert {row["sym"] for row in found} == {"f1", "f2", "f3", "f4"}
    for content, said in ((b"\n", "holds no name"), ("f1".encode("utf-16"), "not plain text")):
        (folder / "names").write_bytes(content)
        assert said in reader("report", "-S", "file://names", status=129).stderr


def test_a_long_name_finds_the_thread_that_bears_its_start(percore, workload, folder):
    (folder / "a-program-with-a-long-name").symlink_to(workload("faults"))
    percore("record", "-e", "faults:u", "-c", 1, "./a-program-with-a-long-name", 100)
    found = rows(percore, "--comms", "a-program-with-a-long-name")
    assert by("sym", found)["touch_pages"] == 100


def test_what_is_probably_meant_otherwise_is_refused(reader, samples):
    assert "not a time range" in reader("report", "--time", "1.05 1.1", status=129).stderr
    assert "write -i perf.data" in reader("report", "perf.data", status=129).stderr


def test_hidden_samples_stay_in_the_total_unless_shares_are_relative(reader, samples):
    share = total(samples, lambda sample: [sample.tid])[11] / sum(s.period for s in samples)
    options = ("--no-children", "-s", "comm", "--comms", "beta")
    assert rows(reader, *options)[0]["percent"] == pytest.approx(100 * share, abs=1e-3)
    assert rows(reader, *options, "--percentage", "relative")[0]["percent"] == 100
    assert rows(reader, "--no-children", "-s", "sym", "-S", "f2", "--percentage",
                "relative")[0]["percent"] == 100


@pytest.mark.parametrize("order", ["caller", "callee"])
@pytest.mark.parametrize("least", [0, 0.3])
def test_call_trees_hold_every_chain_above_the_limit(reader, samples, order, least):
    whole = sum(sample.period for sample in samples)
    for row in rows(reader, "-s", "sym", "-g", f"graph,{least},{order}"):
        def paths(sample, name=row["sym"]):
            if name not in sample.stack:
                return []
            chain = sample.stack if order == "callee" else sample.stack[::-1]
            if order == "callee" or sample.stack[0] != name:
                chain = chain[chain.index(name):]
            return [tuple(chain[:end + 1]) for end in range(len(chain))]
        nodes = []
        for call in row["calls"]:
            above = () if call["parent"] is None else nodes[call["parent"]][0]
            nodes.append(((*above, call["sym"]), call["period"]))
        assert dict(nodes) == {path: period for path, period in total(samples, paths).items()
                               if period >= whole * least / 100}


def test_folded_chains_add_up_and_stay_parsable(reader, samples):
    text = reader("report", "--no-children", "-s", "comm", "-g", "folded,0,period",
                  "--max-stack", 2).stdout.split("switches")[0]
    found = Counter()
    for line in body(text):
        if line[0] != " ":
            found[line.split(" ")[1]] += int(line.split(" ")[0])
    assert found == total(samples, lambda sample: [
        ";".join(name.replace(";", ":") for name in sample.stack[:2])])


def test_a_hierarchy_nests_each_key_under_the_one_before(reader, samples):
    text = reader("report", "--hierarchy", "-s", "cpu,tgid,sym", "-g", "none",
                  "--show-total-period").stdout.split("switches")[0]
    found, path = {}, []
    for line in body(text):
        _, period, name = line.split(None, 2)
        path[(line.index("%") - 9) // 3:] = [name]
        found[tuple(path)] = int(period)
    assert found == total(samples, lambda sample: [
        (f"{sample.cpu:03}", str(sample.tid & ~1), f"[k] {sample.stack[0]}")[:depth]
        for depth in (1, 2, 3)])


def test_events_stand_apart_side_by_side_or_under_a_key(reader, samples):
    assert reader("report").stdout.count("# Samples: ") == 2
    counts = [str(len(samples)), str(3000 - len(samples))]
    assert fields(reader, *FLAT, "-n", "-s", "dso", "--group") == [
        ["100.00%", "100.00%", *counts, "[kernel.kallsyms]"]]
    assert [row[1:] for row in fields(reader, *FLAT, "-s", "event,sample")] == [
        ["faults", counts[0]], ["switches", counts[1]]]


def test_keys_before_overhead_order_the_rows(reader, samples):
    found = rows(reader, "--no-children", "-s", "time,overhead,sym", "--time-quantum", "50ms")
    order = [(row["time_ns"], -row["period"]) for row in found]
    assert order == sorted(order) and len({time for time, _ in order}) == 6


def test_percent_limit_hides_light_rows(reader, samples):
    found = rows(reader, "--no-children")
    assert rows(reader, "--no-children", "--percent-limit", 3) == [
        row for row in found if row["percent"] >= 3]


def test_odd_names_stay_in_their_field(reader, samples):
    found = fields(reader, *FLAT)
    assert {len(row) for row in found} == {4}
    assert "x.y\\x0a\\x1b" in {row[1] for row in found}
    assert "\x1b" not in reader("report").stdout


def test_a_recording_without_samples_says_so(reader, folder):
    write(folder, [])
    for options in ((), ("--hierarchy",), ("--json",)):
        assert "no samples" in reader("report", *options).stderr


def test_a_chain_that_ends_in_a_mark_is_cut_only_after_user_frames(percore, folder):
    event = perfdata.Event(extra=perfdata.CALLCHAIN)
    user = perfdata.CONTEXT_USER
    exiting = event.sample(1, TEXT, mode=perfdata.KERNEL,
                           chain=[perfdata.CONTEXT_KERNEL, TEXT, user])
    cut = event.sample(2, chain=[user, 0x1000, user])
    (folder / "perf.data").write_bytes(perfdata.as_file([event], [exiting, exiting, cut]))
    assert percore.json("report", "--json")["cut_stacks"] == 1


@pytest.mark.parametrize("options", [FLAT, ("--no-children", "-g", "graph"), ("--children",)])
@pytest.mark.parametrize("event_count", [1, 2])
def test_what_changes_between_two_samples_of_a_thread_counts_at_once(percore, folder, options,
                                                                     event_count):
    """A tally remembers a thread's name, event and mappings. Here they change within its runs of
    samples, among more mappings than it keeps, and pids 10 and 74 share a place in its memory."""
    dice = random.Random(1)
    events = [perfdata.Event(f"e{id}", id, perfdata.CALLCHAIN, config=id)
              for id in range(1, event_count + 1)]
    first = event = events[0]
    records, comms, files, own, children = [], {}, {}, Counter(), Counter()
    pid = 10
    for time in range(2, 20000, 2):
        if dice.random() < 0.1:
            pid, event = dice.choice((10, 11, 74)), dice.choice(events)
        if pid not in comms or dice.random() < 0.01:
            comms[pid] = dice.choice("abc")
            records.append(first.comm(comms[pid], pid, time=time - 1))
        if dice.random() < 0.03:
            page = dice.randint(1, 7)
            files[pid, page] = f"lib{dice.randrange(9)}.so"
            records.append(first.mmap(f"/no/{files[pid, page]}", page << 12, pid=pid,
                                      time=time - 1))
        chain = [(dice.randint(1, 8) << 12) + dice.randint(1, 99)
                 for _ in range(dice.randint(1, 5))]
        period = dice.randint(1, 1000)
        records.append(event.sample(time, chain[0], pid, period=period,
                                    chain=[perfdata.CONTEXT_USER, *chain]))
        keys = [(event.name, comms[pid], files.get((pid, address >> 12), "[unknown]"))
                for address in chain]
        own[keys[0]] += period
        children.update(dict.fromkeys(keys, period))
    (folder / "perf.data").write_bytes(perfdata.as_file(events, records))

    found = {(table["name"], row["comm"], row["dso"]): row
             for table in percore.json("report", "--json", "-s", "comm,dso", *options)["events"]
             for row in table["rows"]}
    assert {key: row["period"] for key, row in found.items() if row["period"]} == own
    if "--children" in options:
        assert {key: row["children_period"] for key, row in found.items()} == children


def test_an_address_where_nothing_is_mapped_has_one_row(percore, folder):
    """Each worker meets all of them, in a number of samples that makes several chunks."""
    event = perfdata.Event("faults", 2, perfdata.CALLCHAIN, config=2)
    records = [perfdata.record(9, struct.pack("<QQIIQQQ", 2, address, 10, 10, 10**9 + at, 0, 1)
                               + perfdata.words(2, perfdata.CONTEXT_USER, address), perfdata.USER)
               for at in range(90000) for address in [0x1230 + at % 3]]
    (folder / "perf.data").write_bytes(perfdata.as_file([event], records))
    for jobs in (1, 2, 11):
        for options in ((), FLAT):
            found = rows(percore, "-j", jobs, "-s", "sym", *options)
            assert [(int(row["sym"], 16), row["samples"]) for row in found] == \
                [(0x1230 + at, 30000) for at in range(3)]


@pytest.mark.threads
def test_the_output_is_the_same_for_any_number_of_jobs(reader, folder):
    write(folder, make_samples(30000))
    for options in (("-s", "pid,cpu,sym"), ("--json", "-g", "graph,0.1,callee"), ("--hierarchy",),
                    (*FLAT, "-s", "time,sym", "--time-quantum", "200us"), FLAT, ("--no-children",)):
        assert len({reader("report", "-j", jobs, *options).stdout for jobs in (1, 2, 11)}) == 1
