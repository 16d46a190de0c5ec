"""Each format holds the exact counts, keeps odd names as text, and opens in its real reader."""
import collections
import csv
import io
import json
import os
import re
import shutil
import time
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support.browser import Browser
from support.machines import MS, Machine, eventful_machine
from support.odd_names import LIGHT, THREAD_TEXTS, THREADS, odd  # noqa: F401
from support.places import TOOLS
from support.pprof import Pprof
from support.recordings import FAULTS, symbols
from support.runner import wait_until

FORMATS = "flamegraph svg perf pprof folded firefox csv jsonl".split()
HEAVY_IN_ALL = 300 * len(THREADS)
NODE_MODULES = TOOLS / "readers" / "node_modules"
with_odd = pytest.mark.usefixtures("odd")


def needs(name, *places):
    found = [shutil.which(name), *(path for path in places if Path(path).exists())]
    return next(filter(None, found), None) or pytest.skip(f"{name} is not installed")


def rows(percore, *options):
    text = percore("export", "--format", "jsonl", *options, text=False).stdout
    return [json.loads(line.decode("utf-8")) for line in text.splitlines()]


def svg_titles(path):
    return [title.text for title in xml.parse(path).iter("{http://www.w3.org/2000/svg}title")]


@with_odd
@pytest.mark.sanitize
def test_folded_has_a_line_for_each_stack(percore):
    lines = percore("export", "--format", "folded", text=False).stdout.decode("utf-8").splitlines()
    stacks = {tuple(names.split(";")): int(count)
              for names, count in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    assert sum(stacks.values()) == percore.json("info", "--json")["samples"]
    heavy = {stack[0]: count for stack, count in stacks.items() if stack[-1] == "heavy"}
    assert heavy == dict.fromkeys(["plain", "</script><b>", "a:b", "=cmd()", "\\xff\\xfe",
                                   "[no name]",
                                   "two\\x0alines", "[ET_NET 0]", 'a) "b",'], 300)


@with_odd
def test_flamegraph_pl_reads_folded(percore, run):
    script = needs("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    drawn = run("perl", script, input=percore("export", "--format", "folded").stdout)
    assert "Ignored" not in drawn.stderr
    assert drawn.stdout.count("<title>heavy (300 samples") == len(THREADS)
    assert len(re.findall(r"<title>=1\+1.*42 \(100 samples", drawn.stdout)) == len(THREADS)


@with_odd
@pytest.mark.slow
def test_speedscope_reads_folded(percore, run, folder):
    page = NODE_MODULES / "speedscope" / "dist" / "release" / "index.html"
    if not page.exists():
        pytest.skip("speedscope is not installed")
    percore("export", "-o", "odd.folded")
    browser = Browser(run)
    browser.open(page)
    document = browser.call("DOM.getDocument")["root"]["nodeId"]
    chooser = browser.call("DOM.querySelector", nodeId=document, selector="input[type=file]")
    browser.call("DOM.setFileInputFiles", files=[str(folder / "odd.folded")], **chooser)
    browser.wait_for("document.title.includes('odd.folded')")
    browser.press("3")
    table = browser.wait_for("document.querySelector('table:has(td)')?.innerText")
    assert re.search(rf"{HEAVY_IN_ALL:,} \(\d+%\)\s+{HEAVY_IN_ALL:,} \(\d+%\)\s+heavy", table)
    browser.close()


@with_odd
@pytest.mark.sanitize
def test_svg_is_well_formed_and_has_no_script(percore, folder):
    percore("flame", "-o", "flame.svg", "--title", "<&\ufffe")
    titles = svg_titles(folder / "flame.svg")
    assert sum(title.startswith("heavy (300 samples") for title in titles) == len(THREADS)
    assert sum(title.startswith(LIGHT + " (100 samples") for title in titles) == len(THREADS)
    assert not re.search("<(script|img|b)\\b", (folder / "flame.svg").read_text())


@with_odd
@pytest.mark.sanitize
def test_pprof_has_counts_names_and_the_time(percore, folder):
    percore("export", "--format", "pprof")
    profile = Pprof((folder / "profile.pb.gz").read_bytes())
    assert profile.types == [("samples", "count"), ("page_faults_u", "count")]
    assert [profile.count("heavy", comm=name) for name in THREAD_TEXTS if name] == [300] * 8
    assert profile.count(LIGHT) == 100 * len(THREADS)
    assert abs(profile.time_ns / 1e9 - time.time()) < 600 and profile.duration_ns > 0


@with_odd
def test_go_reads_pprof(percore, run, workload):
    go = run.using(needs("go", "/usr/lib/go/bin/go"), "tool", "pprof", "-top")
    percore("export", "--format", "pprof")
    assert re.search(rf"^ +{HEAVY_IN_ALL} .* heavy$", go("profile.pb.gz").stdout, re.MULTILINE)
    assert re.search(r"^ +100 .* =1\+1", go("-tagfocus=comm=plain", "profile.pb.gz").stdout,
                     re.MULTILINE)
    percore("record", "-g", *FAULTS, workload("paths"), 1, "one")
    percore("export", "--format", "pprof", "--lines")
    assert re.search(r" 300 .* heavy \S*paths.c:\d+", go("-lines", "profile.pb.gz").stdout)


@with_odd
@pytest.mark.sanitize
def test_firefox_tables_agree(percore, folder):
    percore("export", "--format", "firefox")
    threads = json.loads((folder / "profile.json").read_bytes().decode("utf-8"))["threads"]
    assert len({thread["tid"] for thread in threads}) == len(threads)
    heavy = collections.Counter()
    for thread in threads:
        for table in filter(lambda value: isinstance(value, dict), thread.values()):
            assert {len(each) for each in table.values() if isinstance(each, list)} == \
                {table["length"]}
        samples = thread["samples"]
        assert samples["time"] == sorted(samples["time"])
        for stack, weight in zip(samples["stack"], samples["weight"]):
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            if thread["stringArray"][thread["funcTable"]["name"][function]] == "heavy":
                heavy[thread["name"]] += weight
    assert heavy == dict.fromkeys(THREAD_TEXTS, 300)


@with_odd
@pytest.mark.slow
def test_the_firefox_profiler_reads_firefox(percore, run):
    script = NODE_MODULES / "@firefox-devtools" / "profiler-cli" / "dist" / "profiler-cli.js"
    if not script.exists():
        pytest.skip("@firefox-devtools/profiler-cli is not installed")
    profiler = run.using(needs("node"), script)
    percore("export", "--format", "firefox")
    # On a busy machine it gives up waiting for its own daemon, which goes on to load the file.
    profiler("load", "--session", "test", "profile.json", status=None)
    try:
        wait_until(lambda: not profiler("session", "use", "test", status=None).returncode
                   and not profiler("thread", "list", status=None).returncode, "the daemon")
        handle = re.search(r"(t-\d+) +</script><b> +paths", profiler("thread", "list").stdout)[1]
        functions = profiler.json("thread", "functions", "--json", "--thread", handle)["functions"]
    finally:
        profiler("stop", "test", status=None)
    counts = {function["name"]: function["selfSamples"] for function in functions}
    assert (counts["heavy"], counts[LIGHT]) == (300, 100)


@with_odd
@pytest.mark.sanitize
def test_no_cell_of_csv_is_a_formula(percore):
    text = percore("export", "--format", "csv", text=False).stdout.decode("utf-8")
    table = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
    assert len(table) == text.count("\n") - 1
    assert not [cell for row in table for cell in row.values() if re.match(r"\s*[-=+@]", cell)]
    light = {row["comm"]: row["samples"] for row in table if row["symbol"] == "'" + LIGHT}
    assert len(light) == len(THREADS) and light["'=cmd()"] == light['a) "b",'] == "100"


@with_odd
@pytest.mark.sanitize
def test_jq_reads_jsonl(percore, run):
    percore("export", "-o", "rows.jsonl")
    query = 'map(select(.stack[-2:] == ["named_thread", $name]) | {(.comm): .samples}) | add'
    assert run.json(needs("jq"), "-s", "--arg", "name", LIGHT, query, "rows.jsonl") == \
        dict.fromkeys(THREAD_TEXTS, 100)


@with_odd
@pytest.mark.sanitize
def test_perf_reads_the_merged_file_whole_or_filtered(percore, perfs, folder):
    percore("export", "--format", "perf")
    percore("export", "-o", "some.data", "--comms", "plain,a;b", "--symbols", "heavy")
    assert (folder / "merged.data").stat().st_mode & 0o077 == 0
    for reader in (percore, *perfs):
        assert reader("script", "-i", "merged.data", "-G", "-F", "ip,sym").stdout \
            .count(" heavy\n") == HEAVY_IN_ALL
        assert symbols(reader, "some.data") == ["heavy"] * 600


@with_odd
def test_samply_reads_the_merged_file(percore, run, folder):
    samply = needs("samply", TOOLS / "conda" / "bin" / "samply")
    percore("export", "--format", "perf")
    run(samply, "import", "--save-only", "-o", "samply.json", "merged.data")
    threads = json.loads((folder / "samply.json").read_text())["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == \
        percore.json("info", "--json")["samples"]


@with_odd
def test_hotspot_reads_the_merged_file(percore, run):
    parser = needs("hotspot-perfparser", *Path("/usr/lib").glob("*/libexec/hotspot-perfparser"))
    percore("export", "--format", "perf")
    samples = percore.json("info", "--json")["samples"]
    assert f"samples: {samples}\n" in run(parser, "--input", "merged.data", "--print-stats").stdout
    assert b"named_thread" in run(parser, "--input", "merged.data", text=False).stdout


@pytest.mark.sanitize
def test_rows_split_by_cpu_and_time_and_obey_filters(percore, folder):
    options = eventful_machine().save(folder, 1000)
    table = rows(percore, *options, "--per-cpu", "--interval", "500ms", "--cpu", "0,70")
    assert sorted((row["time_ns"] // MS, row["cpu"], row["symbol"], row["samples"],
                   row["period"] // MS)
                  for row in table) == \
        [(1000, 0, "reply", 50, 500), (1000, 70, "parse", 50, 500), (1500, 0, "compress", 50, 500)]
    folded = percore("export", "--format", "folded", *options, "--by-samples", "--time", "1.9,")
    assert folded.stdout == "backup;main;compress 680\n"
    percore("export", *options, "-o", "some.data", "--cpu", "3", "--time", ",1.095")
    assert percore.json("info", "--json", "some.data")["samples"] == 10


def test_several_inputs_are_one_profile(percore, folder):
    options = eventful_machine().save(folder, 1000)
    assert "backup;main;compress 6800\n" in \
        percore("export", "--format", "folded", "--by-samples", *options, "-i", "perf.data").stdout


def test_events_can_be_chosen(percore, workload, folder):
    percore("record", "-g", "-e", "page-faults:u,minor-faults:u", "-c", 1, "-m", "2M",
            workload("paths"), 1, "one")
    assert {(row["event"], row["samples"])
            for row in rows(percore) if row["symbol"] == "heavy"} == \
        {("page-faults:u", 300), ("minor-faults:u", 300)}
    assert {row["event"] for row in rows(percore, "-e", "minor-faults")} == {"minor-faults:u"}
    assert "-e minor-faults:u gives" in percore("export", "--format", "folded").stderr
    percore("export", "-o", "both.pb.gz")
    assert [sample.values for sample in Pprof((folder / "both.pb.gz").read_bytes()).samples
            if sample.stack[0] == "heavy"] == [[300, 300, 0, 0], [0, 0, 300, 300]]
    percore("export", "-o", "one.data", "-e", "minor-faults")
    assert symbols(percore, "one.data").count("heavy") == 300


@pytest.mark.sanitize
@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_recording_and_a_full_disk(percore, folder, format):
    options = Machine(1, 1).save(folder, 10)
    percore("export", "--format", format, *options, "-o", "out")
    assert (folder / "out").exists()
    options = eventful_machine().save(folder, 1000)
    failed = percore("export", "--format", format, *options, "-o", "/dev/full", status=None)
    assert failed.returncode and "No space left" in failed.stderr


def test_a_failure_spares_the_earlier_file(percore, folder):
    options = eventful_machine().save(folder, 1000)
    (folder / "flame.html").write_text("earlier")
    limited = ("sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh")
    assert percore("flame", *options, prefix=limited, status=None).returncode
    assert (folder / "flame.html").read_text() == "earlier"
    assert not [name for name in os.listdir(folder) if name.endswith(".tmp")]


@pytest.mark.parametrize("options, complaint", [
    ((), "--format"), (("--format", "json5"), "pprof"), (("-o", "perf.data"), "recording itself"),
    (("--format", "pprof", "--per-cpu"), "csv"), (("--format", "csv", "-e", "none"), "cpu-clock"),
    (("--format", "flamegraph", "-o", "flame.png"), ".svg"),
    (("--format", "perf", "--max-stack", "1"), "--max-stack")])
def test_bad_requests_are_refused(percore, folder, options, complaint):
    Machine(1, 1).save(folder, 10)
    failed = percore("export", *options, status=None)
    assert failed.returncode and complaint in failed.stderr


def test_a_name_chooses_its_format_or_gets_a_warning(percore, folder):
    Machine(1, 1).save(folder, 10)
    assert "suggests" not in percore("flame", "-o", "A.SVG").stderr
    assert "<svg" in (folder / "A.SVG").read_text()[:100]
    assert "suggests" not in percore("export", "-o", "cpu.pprof").stderr
    assert (folder / "cpu.pprof").read_bytes()[:2] == b"\x1f\x8b"
    assert "end in .html" in percore("flame", "-o", "a.json").stderr
    assert "end in .json" in percore("export", "--format", "firefox", "-o", "a.json.gz").stderr


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_public_recordings(percore, corpus, folder, format):
    for name, expected in json.loads((corpus / "expected.json").read_text()).items():
        percore("export", "--format", format, "-f", "--symfs", ".", "-i", corpus / "files" / name,
                "-o", "out")
        if format == "jsonl":
            table = map(json.loads, (folder / "out").read_text().splitlines())
            assert sum(row["samples"] for row in table) == expected["samples"], name


@pytest.mark.parametrize("format", ["folded", "perf"])
def test_no_file_of_the_recording_is_overwritten(percore, workload, folder, format):
    percore("record", "-q", "-e", "faults:u", "-c", "1", "--", workload("faults"))
    header = (folder / "perf.data" / "data").read_bytes()
    refused = percore("export", "--format", format, "-o", "perf.data/data", status=129)
    assert "part of the recording" in refused.stderr
    assert (folder / "perf.data" / "data").read_bytes() == header


def test_a_perf_export_says_when_the_filters_left_nothing(percore, workload):
    percore("record", "-q", "-e", "faults:u", "-c", "1", "--", workload("faults"))
    assert "no sample" in percore("export", "--format", "perf", "--comms", "nobody").stderr
    assert "no sample" not in percore("export", "--format", "perf", "--comms", "faults").stderr
