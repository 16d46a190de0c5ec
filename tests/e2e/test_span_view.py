"""The figures and the stacks that the latency commands share, as trace -s shows them."""
import json
import math

import pytest

NAPS = ("-e", "nanosleep")
CALLERS = ["nap", "nap_inside", "nap_outside", "generated", "main"]


def summary(percore, *words):
    percore("trace", "-s", "--json", "-o", "summary", *words)
    return json.loads((percore.folder / "summary").read_text())


def functions(span):
    return [frame["sym"] for frame in span["stack"]]


def test_figures_agree_with_the_spans_themselves(root, workload):
    report = summary(root, *NAPS, "--slowest", 1000, "--histogram", workload("napper"), 400, 0)
    row, = report["rows"]
    lengths = [span["duration_ns"] for span in reversed(report["slowest"])]
    assert lengths == sorted(lengths)
    assert (row["count"], row["total_ns"]) == (400, sum(lengths))
    assert (row["min_ns"], row["max_ns"]) == (lengths[0], lengths[-1])
    for percent in (50, 90, 99):
        truth = lengths[math.ceil(400 * percent / 100) - 1]
        assert row[f"p{percent}_ns"] == pytest.approx(truth, rel=1 / 64)
    assert sum(bucket["count"] for bucket in row["histogram"]) == 400
    for bucket in row["histogram"]:
        assert bucket["count"] == sum(bucket["from_ns"] <= ns < bucket["to_ns"] for ns in lengths)


def test_unwound_stacks_have_inlined_calls(root, workload):
    report = summary(root, *NAPS, "--call-graph", "dwarf", workload("napper"), 1, 1)
    span, = report["slowest"]
    assert functions(span)[:4] == ["syscall", *CALLERS[:3]]
    assert [frame.get("inlined", False) for frame in span["stack"][:4]] == [
        False, False, True, False]
    assert not any("broken" in note for note in report["notes"])


def test_generated_code_is_named_live(root, workload):
    report = summary(root, *NAPS, "-g", "--slowest", 10, workload("napper"), 10, 50)
    # A busy machine may leave it unnamed for a while.
    assert any(" ".join(CALLERS[2:]) in " ".join(functions(span)) for span in report["slowest"])


def test_a_recording_reads_alike_with_any_number_of_jobs(root, workload):
    root("trace", "record", "-g", workload("napper"), 100, 0)
    first, *others = (summary(root, "-i", "perf.data", *NAPS, "--slowest", 100, "--histogram",
                              "-j", jobs) for jobs in (1, 2, 5))
    assert others == [first, first]
    assert len(first["slowest"]) == 100
    assert all(" ".join(CALLERS[2:]) in " ".join(functions(span)) for span in first["slowest"])
