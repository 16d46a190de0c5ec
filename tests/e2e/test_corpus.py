"""Public recordings of many tools and kernels give what perf 6.1 and 7.3 find in them."""
import json
import re
from collections import Counter

import pytest

from support.places import CORPUS

LINE = re.compile(r" *(?P<comm>.*?) +(?P<pid>-?\d+)/(?P<tid>-?\d+) +"
                  r"(?:PERF_RECORD_LOST lost (?P<lost>\d+)|(?P<period>\d+) +(?P<event>.*): )")


def known_answers():
    if not (CORPUS / "expected.json").exists():
        return {"none": {}}
    answers = json.loads((CORPUS / "expected.json").read_text())
    for name, entry in json.loads((CORPUS / "unconfirmed.json").read_text()).items():
        answers[name] = {"named": entry.get("named"), **entry.get("agreed", {})}
        # perf 7.3 forgets a thread's name at its exit. 6.1 keeps it, which is right.
        if "comms" in entry.get("differ", {}).get("6.1", {}):
            answers[name]["comms"] = entry["differ"]["6.1"]["comms"]
    return answers


ANSWERS = known_answers()


def read_with_script(percore, path):
    text = percore("script", "--no-itrace", "-G", "--show-lost-events", "-F",
                   "comm,pid,tid,period,event", "-f", "--symfs", ".", "-i", path).stdout
    lines = [LINE.fullmatch(line) for line in text.splitlines()]
    assert all(lines)
    return [line for line in lines if not line["lost"]], [line for line in lines if line["lost"]]


def read_with_report(percore, path):
    text = percore("report", "--no-itrace", "--stdio", "--no-children", "--no-group",
                   "--no-branch-stack", "-g", "none", "-n", "-t", "|", "--sort", "dso", "-f",
                   "--symfs", ".", "-i", path).stdout
    objects = Counter()
    for line in text.splitlines():
        if line and not line.startswith("#"):
            _, samples, name = line.split("|")
            objects[name.strip()] += int(samples)
    lost = re.search(r"Total Lost Samples: (\d+)", text)
    return objects, int(lost[1]) if lost else 0


def with_names_kept(comms, samples):
    """What perf 7.3 alone calls ":TID" after an exit has the name that the thread had before."""
    renamed = Counter()
    for comm, count in comms.items():
        names = [line["comm"] for line in samples if comm == f":{line['tid']}"]
        renamed[names[-1] if names else comm] += count
    return renamed


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.sanitize] if at % 4 == 0 else [])
    for at, name in enumerate(sorted(ANSWERS))])
def test_matches_perf(percore, corpus, name):
    wanted = dict(ANSWERS[name])
    samples, losses = read_with_script(percore, corpus / "files" / name)
    objects, lost_samples = read_with_report(percore, corpus / "files" / name)
    events = {}
    for line in samples:
        totals = events.setdefault(line["event"], [0, 0])
        totals[0] += 1
        totals[1] += int(line["period"])
    if wanted.get("by") == ["7.3"]:
        wanted["comms"] = with_names_kept(wanted["comms"], samples)

    found = {"samples": len(samples), "events": events, "dsos": objects,
             "comms": Counter(line["comm"] for line in samples),
             "tids": len({line["tid"] for line in samples}),
             "lost": {"records": len(losses), "samples": lost_samples,
                      "events": sum(int(line["lost"]) for line in losses)}}
    for key in found.keys() & wanted.keys():
        assert found[key] == wanted[key], key
    assert sum(objects.values()) == len(samples)
