"""diff, on page faults, whose counts are exact."""
import re
import shutil

import pytest

from support.machines import Machine
from support.recordings import FAULTS
from support.reports import body

pytestmark = pytest.mark.sanitize


@pytest.fixture
def record(percore, workload):
    def record(name, *counts, program=None):
        percore("record", "-q", "-g", "-o", name, *FAULTS, program or workload("calls"), *counts)
    return record


def changes(percore, *args):
    return {row["sym"]: row for row in percore.json("diff", "--json", *args)["events"][0]["rows"]}


def sides(row):
    return row["before"]["period"], row["after"]["period"]


def test_an_unchanged_function_reads_unchanged_although_its_share_moved(percore, record):
    record("a", 3000, 1000)
    record("b", 800, 1000)
    found = changes(percore, "a", "b")
    assert sides(found["second"]) == (1000, 1000) and not found["second"]["significant"]
    assert found["second"]["after"]["percent"] > 1.5 * found["second"]["before"]["percent"]
    assert (found["touch"]["delta"], found["touch"]["significant"]) == (-2200, True)
    lines = body(percore("diff", "a", "b").stdout)
    assert lines[0].endswith("(total)")
    assert re.match(r" +3200 +1000 +-2200 +-68.8%  .* touch$", lines[1])
    assert any(re.match(r" +1000 +1000 +\+0 +\+0.0% ~ .* second$", line) for line in lines)
    assert sides(changes(percore, "a", "b", "--children")["first"]) == (3000, 800)


def test_noise_ends_at_three_standard_deviations(percore, record):
    record("a", 800, 1000)
    record("b", 930, 1150)
    found = changes(percore, "a", "b")
    assert [found[name]["significant"] for name in ("touch", "second")] == [False, True]


def test_functions_pair_up_in_a_rebuilt_and_renamed_binary(percore, record, workload, run, folder):
    shutil.copy(workload("calls", "-O2"), folder / "calls-2.0")
    run("objcopy", "--redefine-sym", "touch=touch.constprop.0", "calls-2.0")
    record("a")
    record("b", program=folder / "calls-2.0")
    report = percore.json("diff", "--json", "a", "b")
    assert report["renamed"] == [{"before": "calls", "after": "calls-2.0"}]
    assert sides(changes(percore, "a", "b")["touch"]) == (500, 500)


def test_only_clones_and_moved_functions_are_taken_for_one(percore, folder):
    apart = ["org.part.A.run", "org.part.B.run", "org.cold.A", "main.part", "main.part.func1",
             "main.llvm.Emit", "JS: a.js:1:2", "JS: a.js:5:2"]
    same = {"f.part.0.cold": "f", "g.isra.0.llvm.12": "g", "h.cold.1": "h",
            "JS:f a.cold.js:1:2": "JS:f a.cold.js", "JS:f a.cold.js:7:2": "JS:f a.cold.js"}
    machine = Machine(1, 1)
    for ms, name in enumerate([*apart, *same]):
        machine.sample(ms, 0, [name])
    options = (*machine.save(folder, 1000), "--baseline", "perf.data")
    assert set(changes(percore, *options)) == {*apart, *same.values()}
    percore("diff", *options, "--flame", "diff.svg")
    titles = re.findall(r"<title>(.*?) \(", (folder / "diff.svg").read_text())
    assert set(titles) == {"all", *apart, *same.values()}


def test_fail_above_sets_the_status(percore, record):
    record("a", 1800, 2000)
    record("b", 2800, 2000)
    record("swapped", 2800, 1000)
    assert "the total grew by" in percore("diff", "a", "b", "--fail-above", 20, status=3).stderr
    percore("diff", "a", "b", "--fail-above", 30)
    percore("diff", "a", "b", "--fail-above", "30%", "--percent-limit", "1%")
    percore("diff", "b", "a", "--fail-above", 0)
    percore("diff", "a", "a", "--fail-above", 0)
    assert "touch grew" in percore("diff", "a", "swapped", "--fail-above", 20, status=3).stderr


def test_which_recordings_are_before_and_after(percore, record):
    record("perf.data", 100)
    record("perf.data", 200)
    record("c", 400)
    for args, expected in [
        ((), (300, 400)),
        (("c",), (600, 400)),
        (("-i", "c"), (300, 600)),
        (("-i", "c", "-i", "perf.data.old"), (600, 300)),
        (("c", "-i", "perf.data", "-i", "perf.data.old"), (600, 700)),
        (("--baseline", "c", "--baseline", "perf.data", "perf.data.old"), (1000, 300)),
    ]:
        assert sides(changes(percore, *args)["touch"]) == expected
    assert "not clear" in percore("diff", "c", "c", "c", status=129).stderr


def test_letters_mean_what_they_do_in_perf_diff(percore, record):
    record("a")
    assert sides(changes(percore, "a", "a", "-C", "calls")["touch"]) == (500, 500)
    assert "compute" in percore("diff", "a", "a", "-c", "delta", status=129).stderr


def test_different_events_are_not_compared(percore, record):
    record("a")
    percore("record", "-q", "-e", "cpu-clock", "-o", "b", "true")
    assert "same -e" in percore("diff", "a", "b", status=1).stderr


def test_fail_above_judges_only_the_chosen_functions(percore, record):
    record("a", 1800, 2000)
    record("b", 2800, 2000)
    percore("diff", "a", "b", "--fail-above", 5, "--symbols", "second")
    failed = percore("diff", "a", "b", "--fail-above", 5, "--symbols", "touch", status=3)
    assert "touch grew" in failed.stderr


@pytest.mark.parametrize("option", ["--comms", "--symbols", "--dsos"])
def test_a_mistyped_filter_does_not_pass_the_limit(percore, record, option):
    record("a")
    assert "pass the filters" in percore("diff", "a", "a", option, "typo").stderr
    failed = percore("diff", "a", "a", option, "typo", "--fail-above", 5, status=1)
    assert "nothing to judge" in failed.stderr


def test_aliases_of_an_event_pair_up(percore, workload):
    for name in ("faults:u", "page-faults:u"):
        percore("record", "-q", "-e", name, "-c", 1, "-o", name, workload("calls"))
    assert sides(changes(percore, "faults:u", "page-faults:u")["touch"]) == (500, 500)
