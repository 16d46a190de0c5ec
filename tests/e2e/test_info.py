"""percore info and --header, on our recordings, on perf's and on made-up machines."""
import json
import re

import pytest

from support.machines import eventful_machine
from support.recordings import CPUS, FAULTS, FORMS, Served, symbols


@pytest.mark.sanitize_only("root-directory", "plain-single-compressed")
@pytest.mark.parametrize("form", FORMS)
def test_samples_are_counted_by_cpu_in_every_form(anyone, workload, form):
    served = Served(anyone, "record", *FAULTS, *FORMS[form], workload("on_request"))
    served.touch(9000, CPUS[-1])
    served.finish()
    info = anyone.json("info", "--json")
    by_cpu = {row["cpu"]: row["samples"] for row in info["cpus"]}
    assert info["samples"] == sum(by_cpu.values()) == len(symbols(anyone))
    assert by_cpu[CPUS[-1]] >= 9000 and info["lost"] == 0 and info["complete"]
    assert [entry["type"] for entry in info["timeline"][:2]] == ["start", "topology"]
    assert f"{info['samples']:,} stored, 0 lost" in anyone("info").stdout


def test_perf_finds_the_machine_that_it_would_have_written(percore, perfs):
    def machine(reader, path):
        text = reader("report", "--header-only", "-I", "-i", path).stdout
        facts = "hostname|os release|arch|nrcpus|cpuid|total memory|sibling (s|t)|node. cpu| L\\d"
        return (sorted(line.split() for line in text.splitlines()
                       if re.match(f"# ({facts})", line)),
                re.findall(r"CPU (\d+): Core ID (\d+),.* Socket ID (\d+)", text))
    percore("record", "-o", "ours", "true")
    for perf in perfs:
        perf("record", "-o", "theirs", "true")
        expected = machine(perf, "theirs")
        assert expected[0] and expected[1]
        assert machine(perf, "ours") == expected
        assert machine(percore, "theirs") == machine(percore, "ours") == expected


@pytest.mark.sanitize
def test_a_large_machine_and_its_changes_are_drawn(percore, folder):
    eventful_machine().save(folder, 1000)
    text = percore("info").stdout
    assert "272 CPUs in 136 cores and 4 sockets" in text and "[270 271]" in text
    assert re.search(r"\|=+\.+=+\| CPU 141-203", text) and re.search(r"\.!+=+\| CPU 140\n", text)
    assert "0.600 s  CPU 136-203 went offline" in text
    assert "CPU 140 was not watched for 20.0 ms" in text
    assert len(text.splitlines()) < 60 and max(map(len, text.splitlines())) <= 80
    assert re.search(r"^ +3 +100 +7 ", percore("info", "-v").stdout, re.MULTILINE)


def test_a_cut_recording_is_not_complete(percore, folder):
    percore("record", *FAULTS, "true")
    timeline = folder / "perf.data" / "timeline.jsonl"
    timeline.write_bytes(timeline.read_bytes()[:-5])
    assert not percore.json("info", "--json")["complete"]
    assert "INCOMPLETE" in percore("info").stdout


def test_public_recordings(percore, corpus):
    for name, expected in json.loads((corpus / "expected.json").read_text()).items():
        done = percore("info", "-f", "--json", corpus / "files" / name)
        info = json.loads(done.stdout)
        assert info["samples"] == expected["samples"], name
        assert info["lost"] == max(expected["lost"]["events"], expected["lost"]["samples"]), name
        assert "topology" not in done.stderr, name
