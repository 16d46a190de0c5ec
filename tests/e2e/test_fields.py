"""The fields of tracepoints and probes, as sort keys and as weights."""
import csv
import gzip
import io
import json
import random
import re
import shutil
import struct

import pytest

from support.reports import FLAT, body, by, fields, head, rows
from support.runner import TRACEFS
from support.shop import Shop


def table(percore, *options):
    return [row[1:] for row in fields(percore, *FLAT, "-n", *options)]


@pytest.mark.sanitize
def test_each_kind_of_field_makes_rows(percore, folder):
    Shop().order(-5, 1, comm=b"a b\0old", item=b"green tea", args=(3, 2**40), mac=b"\0\1") \
        .order(-5, 1, comm=b"a b\0new", item=b"green tea", args=(3, 2**40), mac=b"\0\1", pid=11) \
        .order(9, 0, 4, comm=b"12345678", item=b"\x1b[2J", mac=b"\0\2").save(folder)
    assert table(percore, "-s", "item,.comm,bytes,order.state") == [
        ["2", "green tea", "a b", "-5", "PAID"], ["1", "\\x1b[2J", "12345678", "9", "NEW"]]
    assert table(percore, "-s", "mac,args[0],args[1],args") == [
        ["2", "{0x0,0x1,0x0,0x0}", "3", "0x10000000000", "{0x3,0x10000000000}"],
        ["1", "{0x0,0x2,0x0,0x0}", "0", "0", "{0x0,0x0}"]]
    assert table(percore, "-s", "trace") == [["2", "item=green tea state=PAID count=1 bytes=-5"],
                                             ["1", "item=\\x1b[2J state=NEW count=0 bytes=9"]]
    assert table(percore, "-s", "common_pid,overhead") == [["2", "10"], ["1", "11"]]
    assert table(percore, "-s", "bytes/u32,order.state/raw") == \
        [["2", "4294967291", "1"], ["1", "9", "0"]]
    # Its text is a product of two fields, so it says nothing of this one alone.
    assert table(percore, "-s", "count") == [["2", "1"], ["1", "4"]]


def test_every_spelling_of_a_field(percore, folder):
    Shop().order(count=3).lost(5).save(folder)
    both = ["count", "COUNT", ".count", "shop.count", " count/raw "]
    first = ["order.count", "shop:order.count", "%1.count"]
    second = ["lost.count", "%2.count", "order_lost.*"]
    for keys, expected in (both, ["3", "5"]), (first, ["3", "-"]), (second, ["-", "5"]):
        for key in keys:
            assert [row[1] for row in table(percore, "-s", key)] == expected, key
    assert table(percore, "--raw-trace") == table(percore, "-s", "trace_fields/raw") == [
        ["1", "1", "0", "3", "x", "{0x0,0x0}", "{0x0,0x0,0x0,0x0}", "tea"], ["1", "5"]]
    assert table(percore, "-s", "event,item,count") == [["1", "shop:order", "tea", "3"],
                                                        ["1", "shop:order_lost", "-", "5"]]


def test_json_keeps_numbers_and_gives_their_text(percore, folder):
    Shop().order(-5, 1, comm=b"mine").add(0, b"\7\0short").save(folder)
    whole, damaged = sorted(rows(percore, *FLAT, "-s", "comm,.comm,bytes,.state"),
                            key=lambda row: row["bytes"] is None)
    assert whole == {"comm": "till", "field_comm": "mine", "bytes": -5, "state": 1,
                     "state_text": "PAID", "samples": 1, "period": 1, "percent": 50}
    assert damaged["field_comm"] is damaged["state"] is None
    assert ["1", "[unknown]"] in table(percore, "-s", "item")


def test_hierarchy_nests_fields(percore, folder):
    Shop().order(state=1).order(state=1, item=b"jam").order(state=1).order().save(folder)
    lines = body(percore("report", "-H", "-g", "none", "-s", ".state,item").stdout)
    assert [line.split() for line in lines] == [
        ["75.00%", "PAID"], ["50.00%", "tea"], ["25.00%", "jam"], ["25.00%", "NEW"],
        ["25.00%", "tea"]]


@pytest.fixture
def weighed(folder):
    shop = Shop().order(100, count=2).order(200).order(700, item=b"jam", caller=0x3000)
    shop.order(-11).add(0, b"\7\0short").lost(4).tick().save(folder)


@pytest.mark.sanitize
def test_a_weight_says_what_it_is_and_what_it_leaves_out(percore, weighed):
    said = percore("report", "--weight", "bytes", "-s", "item", *FLAT).stdout
    assert ("# Weight: bytes of shop:order, 1,000 bytes in all; 1 sample counted as 0 for being "
            "negative (or past 2^63); 1 sample counted as 0 for not holding the field\n"
            "# Left out, for lack of that field: shop:order_lost, cpu-clock\n") in head(said)
    assert "# Overhead         Bytes  item" in said
    assert [line.split() for line in body(said)] == [
        ["70.00%", "700", "jam"], ["30.00%", "300", "tea"], ["0.00%", "0", "[unknown]"]]
    event, = percore.json("report", "--json", "--weight", "bytes", "-s", "sym", "-g")["events"]
    assert event["weight"] == {"field": "bytes", "unit": "bytes", "negative_samples": 1,
                               "unread_samples": 1, "every_hit": True}
    assert [row["children_period"] for row in event["rows"]] == [1000, 700, 300]
    assert {call["period"] for call in event["rows"][0]["calls"]} == {700, 300}


def test_each_event_takes_the_first_weight_of_a_list(percore, weighed):
    events = percore.json("report", "--json", "--weight", "order.bytes * count, count")["events"]
    assert [(event["weight"]["field"], event["weight"]["unit"], event["period"])
            for event in events] == [("bytes*count", None, 1100), ("count", None, 4)]


def test_exports_are_weighed(percore, weighed, folder):
    def export(form):
        return percore("export", "--format", form, "-o", "-", "--weight", "bytes")
    folded = export("folded")
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == 1000
    assert "1,000 bytes in all; 1 sample" in folded.stderr and "left out" in folded.stderr
    assert sorted(int(row["period"]) for row in csv.DictReader(io.StringIO(export("csv").stdout))) \
        == [300, 700]
    assert "1,000 bytes of bytes in 5 samples of shop:order" in export("svg").stdout
    assert '"weight":"bytes","unit":"bytes"' in export("flamegraph").stdout
    percore("export", "-o", "p.pb.gz", "--weight", "bytes")
    strings = gzip.decompress((folder / "p.pb.gz").read_bytes())
    assert b"shop_order_bytes" in strings and b"\x05bytes" in strings and b"cpu" not in strings
    assert "lacks the field" in percore("flame", "-e", "cpu-clock", "--weight", "bytes",
                                        status=1).stderr


def test_diff_pairs_by_fields_and_compares_weights(percore, folder):
    Shop().order(100).order(5, item=b"jam").tick().save(folder, "perf.data.old")
    Shop().order(7, item=b"bun").order(300).tick().save(folder)
    event, = percore.json("diff", "--json", "-s", "item", "--weight", "bytes")["events"]
    assert event["unit"] == "bytes"
    assert {row["item"]: row["delta"] for row in event["rows"]} == \
        {"tea": 200, "jam": -5, "bun": 7}


def test_a_sum_that_overflows_is_refused(percore, folder):
    shop = Shop().order(2**62).order(2**62 - 1)
    shop.save(folder)
    assert percore.json("report", "--json", "--weight", "bytes")["events"][0]["period"] == 2**63 - 1
    assert "passes 2^63" in percore("report", "--weight", "bytes*bytes", status=1).stderr
    shop.order(2**62).order(2**62).order(2).save(folder)
    assert "passes 2^63" in percore("report", "--weight", "bytes", status=1).stderr


@pytest.mark.parametrize("options, words", [
    ("report -s colour", "shop:order has bytes, state, count, comm, args[0..1], mac[0..3], item; "
                         "shop:order_lost has count"),
    ("report -s lost.item", "fix: shop:order_lost has count"),
    ("report -s sched.item", "no event 'sched'"),
    ("report -s %9.item", "no event '%9'"),
    ("report -s args[2]", "no sort key 'args[2]'"),
    ("report -s item/bold", "'/bold' is no form"),
    ("report -s item,mem", "no sort key 'item' for branches or memory"),
    ("report -s " + ",".join(["item"] * 17), "at most 16"),
    ("report --weight colour", "no field 'colour'"),
    ("report --weight clock.bytes", "only tracepoints and probes"),
    ("report --weight item", "not a number"),
    ("report --weight args", "name one element"),
    ("report --weight bytes*", "not a weight"),
    ("report --weight bytes --latency", "do not go with --weight"),
    ("report --weight bytes -b", "does not go with"),
    ("export -o x.data --weight bytes", "as they were recorded"),
    ("export -o x.folded --by-samples --weight bytes", "neither"),
    ("top -s item", "-e names neither"),
])
def test_a_bad_field_is_refused_with_the_choices(percore, weighed, options, words):
    result = percore(*options.split(), status=None)
    assert result.returncode in (1, 129) and words in result.stderr


@pytest.mark.threads
def test_many_values_add_up_alike_for_any_jobs(percore, folder):
    shop, chance, sums = Shop(), random.Random(1), {}
    for _ in range(12000):
        item, size = f"item{chance.randrange(500)}", chance.randrange(1000)
        shop.order(size, item=item.encode(), pid=chance.randrange(10, 20))
        sums[item] = sums.get(item, 0) + size
    shop.save(folder)
    assert by("item", rows(percore, *FLAT, "-s", "item", "--weight", "bytes"), "period") == sums
    assert len({percore("report", "-j", jobs, "-s", "trace,tid", *FLAT).stdout
                for jobs in (1, 4)}) == 1


@pytest.mark.sanitize
def test_damaged_data_never_crashes(percore, folder):
    shop, chance = Shop(), random.Random(2)
    for _ in range(2000):
        raw = bytearray(b"\7\0" + chance.randbytes(chance.randrange(80)))
        raw[52:56] = struct.pack("<HH", chance.randrange(70), chance.randrange(30))
        shop.add(0, bytes(raw[:chance.randrange(40, 90)]))
    shop.save(folder)
    for key in "trace", "trace/raw", "trace_fields":
        assert sum(row["samples"] for row in rows(percore, *FLAT, "-s", key)) == 2000


WRITES = ("-e", "syscalls:sys_enter_write", "-e", "syscalls:sys_exit_write")


@pytest.mark.parametrize("recorder", ["percore", "perf"])
def test_bytes_written_by_each_function(root, perf, workload, tracefs, recorder):
    (root if recorder == "percore" else perf)(
        "record", "-q", "-o", "perf.data", "--call-graph", "dwarf,1024", *WRITES, "--",
        workload("transfers"), 20, prefix=TRACEFS)
    asked = by("sym", rows(root, "--weight", "count", "-s", "sym"), "children_period")
    assert (asked["small"], asked["large"], asked["refused"]) == (600, 20000, 140)
    done, = root.json("report", "--json", "--weight", "ret")["events"]
    assert (done["period"], done["weight"]["negative_samples"], done["weight"]["unit"]) == \
        (20600, 20, "bytes")
    assert by("count", rows(root, *FLAT, "-s", "count")) == {10: 60, 1000: 20, 7: 20}


def test_rows_are_perfs(root, perf, tracefs):
    root("record", "-q", "--single-file", "-e", "sched:sched_switch,kmem:kmalloc", "--", "sh", "-c",
         "sleep 0.01; ls /; sleep 0.01", prefix=TRACEFS)
    for keys in "trace", "switch.prev_pid,prev_state,next_prio,call_site,gfp_flags,bytes_req":
        ours, theirs = (sorted(line.split() for line in body(
            reader("report", "--stdio", "-n", "-s", keys).stdout)) for reader in (root, perf))
        assert len(ours) > 5 and ours == theirs


@pytest.mark.sanitize
def test_top_sorts_and_weighs_by_fields(root, workload, tracefs):
    said = root("top", "--json", "-d", 60, "--iterations", 1, *WRITES, "-s", "fd,count", "--weight",
                "count", "--", workload("transfers"), 100, prefix=TRACEFS).stdout
    event, = json.loads(said.splitlines()[-1])["events"]
    assert [(row["fd"], row["count"], row["samples"], row["period"]) for row in event["rows"]] == \
        [(3, 1000, 100, 100000), (3, 10, 300, 3000), (99, 7, 100, 700)]


def test_top_names_the_kernels_functions_in_a_field(root, tracefs):
    said = root("top", "--json", "-d", 60, "--iterations", 1, "-e", "kmem:kmalloc", "-s",
                "call_site", "--", "true", prefix=TRACEFS).stdout
    found = json.loads(said.splitlines()[-1])["events"][0]["rows"]
    assert found and all("+0x" in row["call_site_text"] for row in found)


@pytest.fixture
def allocating(workload, run, folder):
    """A command with a C library of its own, so that no other process is probed."""
    program = workload("allocations")
    shutil.copy(re.search(r"libc\.so\.6 => (\S+)", run("ldd", program).stdout)[1], folder)
    return "--", "env", f"LD_LIBRARY_PATH={folder}", program, 50


@pytest.mark.parametrize("stacks", ["fp", "dwarf,1024"])
def test_bytes_allocated_by_each_function(root, allocating, stacks):
    root("record", "-q", "--call-graph", stacks, "-e", "uprobe:./libc.so.6:malloc", "-e",
         "uprobe:./libc.so.6:calloc", "-e", "uretprobe:./libc.so.6:malloc", *allocating)
    both = ("--weight", "malloc.arg1,calloc.arg1*arg2")
    events = root.json("report", "--json", "-s", "sym", *both)["events"]
    assert [(event["period"], event["weight"]["unit"]) for event in events] == \
        [(50 * (160 + 4096), "bytes"), (50 * 800, "bytes")]
    assert by("arg1", rows(root, *FLAT, "-s", "arg1")) == {16: 500, 4096: 50}
    assert by("sym", events[0]["rows"], "children_period").items() >= \
        {"many_small": 8000, "one_large": 204800}.items()
    assert "212,800 bytes of arg1" in \
        root("export", "--format", "svg", "--weight", "arg1", "-o", "-").stdout
    assert "arguments are gone" in root("report", "--weight", "uretprobe.arg1", status=129).stderr
    printed = {line.strip() for line in root("script", "-F", "trace").stdout.splitlines()}
    assert {row[1] for row in table(root, "-s", "trace")} == printed - {""}


@pytest.mark.sanitize
@pytest.mark.threads
def test_top_weighs_a_probe(root, allocating):
    said = root("top", "--json", "-d", 60, "--iterations", 1, "-e", "uprobe:./libc.so.6:malloc",
                "-s", "arg1", "--weight", "arg1", *allocating).stdout
    found = json.loads(said.splitlines()[-1])["events"][0]["rows"]
    assert by("arg1", found, "period") == {16: 8000, 4096: 204800}
