"""percore latency, on programs whose calls are known."""
import json
import re

import pytest

from support import probing
from support.probing import needs_uprobes, private, private_libc, release, waiting

pytestmark = needs_uprobes

NAP_NS = 2_000_000


@pytest.fixture
def probed(workload, folder):
    return private(workload("probed"), folder)


def report(percore, *words, **options):
    return json.loads(percore("latency", "--json", *words, **options).stdout.splitlines()[-1])


def counts(result):
    return {row["name"]: row["count"] for row in result["rows"]}


@pytest.mark.sanitize
@pytest.mark.threads
def test_every_call_of_threads_and_children_is_timed(root, probed):
    result = report(root, "step", "nap", "--", probed, "naps", 5, "threads", 500, "forks", 500)
    assert counts(result) == {"step": 3000, "nap": 5}
    assert (result["lost"], result["unpaired"]) == (0, 0)
    nap, = (row for row in result["rows"] if row["name"] == "nap")
    assert NAP_NS <= nap["min_ns"] <= nap["p50_ns"] <= nap["max_ns"] < nap["total_ns"]
    assert nap["file"] == str(probed)


def test_text_tells_the_cost_of_probes_and_the_callers_of_the_slowest(root, probed):
    text = root("latency", "-g", "step,nap", probed, "calls", 3).stdout
    assert re.search(r"probes slow each call by about [\d.]+ .s, of which [\d.]+ .s", text)
    assert "No whole call was seen of nap" in text
    assert re.search(r"step\b.*\n\s+calls\b.*\n\s+main\b", text)


@pytest.mark.parametrize("depth, timed", [(20, 20), (200, 64)])
def test_recursion_is_timed_as_deep_as_the_kernel_follows(root, probed, depth, timed):
    result = report(root, "--slowest", 64, "descend", "--", probed, "deep", depth)
    assert counts(result) == {"descend": timed}
    assert result["unpaired_by_cause"]["no_return"] == result["unpaired"] == depth - timed
    calls = result["slowest"]
    assert all(outer["from_ns"] < inner["from_ns"] and inner["to_ns"] < outer["to_ns"]
               for outer, inner in zip(calls, calls[1:]))
    assert any("inside 64 others" in note for note in result["notes"]) == (depth > timed)


def test_calls_that_a_longjmp_leaves_are_not_timed(root, probed):
    result = report(root, "leap", "jump_and_return", "--", probed, "jumps", 100)
    assert counts(result) == {"leap": 100, "jump_and_return": 100}
    assert result["unpaired_by_cause"]["no_return"] == result["unpaired"] == 100


@pytest.mark.parametrize("target", ["-p", "-a"])
def test_running_processes(root, run, probed, target):
    process = waiting(run, probed, "wait", "forks", 100, "threads", 10)
    stranger = waiting(run, probed, "wait", "calls", 5)
    words = ("step", "-p", process.pid) if target == "-p" else ("-a", "./probed:step")
    assert counts(report(root, *words, *release(process, stranger))) == {
        "step": 330 if target == "-p" else 335}


def test_functions_are_found_in_libraries(root, run, workload, folder):
    program = probing.with_library(workload, folder)
    env = private_libc(folder)
    work = ("others", 4, "naps", 2, "calls", 1)
    expected = {"step": 1, "step_in_library": 4, "usleep": 2, "twin": 4}
    functions = ("step*", "usleep", "twin", "step")
    assert counts(report(root, *functions, "--", program, *work, env=env)) == expected
    process = waiting(run, program, "wait", *work, env=env)
    assert counts(report(root, *functions, "-p", process.pid, *release(process))) == expected
    assert counts(report(root, "twin", "libprobed:twin", "--", program, *work)) == {
        "twin (probed)": 4, "twin (libprobed)": 8}


def test_rows_have_the_names_of_cxx_functions(root, workload, folder):
    shop = private(workload("shop"), folder)
    assert counts(report(root, "total", "_ZN4shop4Cart3addEi", "weigh<int, char>", shop)) == {
        "shop::Cart::total(int) const": 10, "shop::Cart::total(int, char const*) const": 10,
        "shop::Cart::add": 10, "shop::weigh<int, char>": 10}
    assert "--force" in root("latency", "check", shop, status=129).stderr
    assert counts(report(root, "call_back", "--force", shop)) == {"shop::call_back": 10}


def test_a_pattern_goes_on_without_what_is_refused(root, probed):
    done = root("latency", "--json", "./probed:_st*", probed, "calls", 2)
    assert list(counts(json.loads(done.stdout)).values()) == [2]
    assert "no return probe on _start" in done.stderr


def test_the_command_is_found_without_a_separator(root, probed, folder):
    env = {"PATH": f"{folder}:/usr/bin"}
    assert counts(report(root, "step", "-E", 5, "probed", "calls", 2, "--json", 0, env=env)) == {
        "step": 2}
    assert "put -- before" in root("latency", "step", "sleep", "probed", env=env, status=129).stderr


@pytest.mark.parametrize("wrapper", [("sh", "-c", "true; ./probed calls 2"),
                                     ("taskset", "-c", "0", "./probed", "calls", "2")])
def test_behind_a_wrapper_it_says_what_to_type(root, probed, wrapper):
    said = root("latency", "descend", "--", *wrapper, status=1).stderr
    assert "write ./probed:descend" in said
    assert counts(report(root, "./probed:step", "--", *wrapper)) == {"step": 2}


@pytest.mark.parametrize("words, message", [
    ((), "no function is named"), (("--", "true"), "no function is named"),
    (("no_such_function",), "nothing to watch"), (("usdt:a:b:c", "-a"), "has no length"),
    (("no_such_function", "-a"), "PATH:no_such_function"),
    (("stpe", "./probed"), "did you mean 'step'"), (("f", "-p", 4194303), "no running program")])
def test_mistakes_are_explained(root, probed, words, message):
    done = root("latency", *words, status=None)
    assert done.returncode in (1, 129) and message in done.stderr


def test_a_plain_user_is_refused(plain, probed):
    assert "may not place probes" in plain("latency", "step", probed, status=1).stderr


@pytest.mark.sanitize
def test_a_recording_gives_the_times_of_its_samples(root, probed):
    events = "uprobe:./probed:nap,uretprobe:./probed:nap,uprobe:./probed:d*d,uretprobe:./probed:d*d"
    root("record", "-e", events, "-e", "uprobe:./probed:step", probed, "naps", 4, "deep", 70)
    lines = root("script", "--ns", "-F", "time,event").stdout.splitlines()
    times = [int(line.split(":")[0].replace(".", "")) for line in lines if ":nap" in line]
    nap, = report(root, "-i", "perf.data", "n*")["rows"]
    assert (nap["count"], nap["total_ns"]) == (4, sum(times[1::2]) - sum(times[::2]))
    done = root("latency", "--json", "-i", "perf.data")
    assert counts(json.loads(done.stdout)) == {"nap": 4, "descend": 64}
    assert "step is left out" in done.stderr
    assert "did you mean 'nap'" in root("latency", "-i", "perf.data", "napp", status=1).stderr


def test_a_recording_without_probes_is_refused(percore):
    percore("record", "-e", "page-faults", "true")
    assert "uretprobe:" in percore("latency", "-i", "perf.data", status=1).stderr


@pytest.mark.guest("probes.sh")
def test_functions_of_the_kernel(guest):
    row, = json.loads((guest / "calls.json").read_text())["rows"]
    assert (row["name"], row["count"]) == ("hrtimer_nanosleep", 5) and row["min_ns"] >= NAP_NS


@pytest.mark.slow
@pytest.mark.guest("kernel_probes.sh")
def test_a_cgroup(guest):
    assert counts(json.loads((guest / "cgroup.json").read_text())) == {"step": 7}


@pytest.mark.guest("perf_probe.sh")
@pytest.mark.slow
def test_a_recording_of_perf_probe(guest, percore):
    result = report(percore, "-f", "-i", guest / "perf.data")
    assert counts(result) == {"nap": 5, "descend": 10}
    assert result["rows"][0]["min_ns"] >= NAP_NS
