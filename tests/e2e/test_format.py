"""Recordings of each released format stay readable. tests/samples/v1 was made with

    percore record -N -g -e page-faults:u -c 1 [-z | --single-file | -o -] ./faults 20 1

and, for what that version has gained since (data.side, and rounds in a stream), with

    percore record -N -g -e cpu-clock:u [-F 1000 -o inline ./spin 40 | -F 100 -o - ./spin 900]
"""
import pytest

from support.places import ROOT
from support.recordings import info, timeline

SAMPLES = ROOT / "tests" / "samples" / "v1"


@pytest.mark.sanitize
@pytest.mark.parametrize("name, count", [("directory", 42), ("compressed", 41), ("single", 41),
                                         ("stream", 41)])
def test_a_recording_of_version_1_opens(percore, perfs, name, count):
    facts = info(percore, SAMPLES / name)
    assert (facts["samples"], facts["lost"], facts["complete"]) == (count, 0, True)
    for reader in (percore, *perfs):
        text = reader("script", "-f", "-i", SAMPLES / name, "-G", "-F", "comm,cpu,ip,dso").stdout
        lines = [line.split() for line in text.splitlines()]
        assert len(lines) == count
        assert lines.count(["faults", "[001]", "404048", "(/tmp/sample.GG0/faults)"]) == 20


@pytest.mark.sanitize
@pytest.mark.parametrize("name, count, in_program", [("inline", 40, 40), ("rounds", 86, 84)])
def test_the_later_additions_to_version_1_open(percore, perfs, name, count, in_program):
    facts = info(percore, SAMPLES / name)
    assert (facts["samples"], facts["lost"], facts["complete"]) == (count, 0, True)
    for reader in (percore, *perfs):
        text = reader("script", "-f", "-i", SAMPLES / name, "-G", "-F", "comm,ip,dso").stdout
        lines = [line.split() for line in text.splitlines()]
        assert [line[0] for line in lines] == ["spin"] * count
        assert sum(line[2] == "(/tmp/sample.pCb/spin)" for line in lines) == in_program


def test_new_recordings_are_of_the_version_that_has_a_sample(percore, folder):
    percore("record", "true")
    new, kept = timeline(folder / "perf.data"), timeline(SAMPLES / "directory")
    assert new[0]["version"] == kept[0]["version"]
    assert set(kept[0]) <= set(new[0]) and set(kept[-1]) <= set(new[-1])
