"""percore check. The models count in step with time and not with the code, so they serve to show
that wrong counts are caught; the emulated Arm PMU counts true instructions."""
import json
import os
import re
import signal
import socket

import pytest

from support.places import needs
from support.pmu import Access, Branch, data_source, symbols
from support.runner import wait_until

SAME_ADDRESSES = ("setarch", "-R")


def verdicts(report, core_type=None):
    return {check["name"]: check["verdict"] for check in report["checks"]
            if check["core_type"] == core_type}


@pytest.mark.sanitize_only("root")
def test_it_works_on_this_machine_and_leaves_nothing(anyone, folder):
    text = anyone("check", "software-counts", "Clock-Samples", env={"TMPDIR": str(folder)}).stdout
    assert re.search(r"^works +software-counts +\d+ page faults for 2000 fresh pages$", text, re.M)
    assert re.search(r"^works +clock-samples +\d+% for a function that takes 75%", text, re.M)
    assert text.endswith("\n2 working, 0 absent, 0 failed.\n")
    assert os.uname().release in text
    assert not re.search(rf"\s{re.escape(socket.gethostname())}\s", text)
    assert not list(folder.glob("percore-check-*"))


@pytest.mark.slow_except("loops-Ir-*", "chase-*")
@pytest.mark.parametrize("name, event, least, most", [
    ("loops", "Ir", 2.97, 3.03), ("loops", "Bc", 0.99, 1.01), ("loops", "Bcm", -0.001, 0.001),
    ("coin", "Bcm", 0.45, 0.55), ("chase", "D1mr", 0.95, 1.05)])
def test_a_simulated_cpu_confirms_the_answers(run, programs, folder, name, event, least, most):
    needs("valgrind")

    def simulate(workload):
        result = run("valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes",
                     "--cachegrind-out-file=simulated", programs / "percore", "check",
                     f"--workload={workload}")
        lines = dict(line.split(": ", 1) for line in (folder / "simulated").read_text().splitlines()
                     if line.startswith(("events: ", "summary: ")))
        counts = dict(zip(lines["events"].split(), map(int, lines["summary"].split())))
        return counts[event], json.loads(result.stdout)["steps"]

    count, steps = simulate(name)
    assert least <= (count - simulate("nothing")[0]) / steps <= most


def test_each_core_type_is_checked_apart(pmu):
    report = pmu("alder-lake").plain.json(
        "check", "--json", "cycles", "cache-misses", "precise-samples", "lbr-stacks", status=1)
    assert "cpu_atom cpus=1" in report["machine"]["core_pmus"]
    alike = {"cycles": "works", "precise-samples": "works", "lbr-stacks": "works"}
    assert verdicts(report, "cpu_atom") == {**alike, "cache-misses": "absent"}
    assert verdicts(report, "cpu_core") == {**alike, "cache-misses": "failed"}
    assert (report["works"], report["absent"], report["failed"]) == (6, 1, 1)


def test_what_a_cpu_lacks_is_no_failure(pmu):
    names = ("lbr-stacks", "branch-records", "memory-samples", "precise-samples")
    report = pmu("neoverse-n1").percore.json("check", "--json", "topdown", *names)
    assert verdicts(report) == {"topdown": "works", **dict.fromkeys(names, "absent")}


def test_wrong_answers_fail_with_their_commands(pmu):
    machine = pmu("ice-lake", ghz=20, rates={"instructions": 0.0001}, topdown={
        "retiring": 0.9, "bad-spec": 0.02, "fe-bound": 0.04, "be-bound": 0.04})
    names = ("instructions", "cycles", "groups", "topdown", "branch-records", "memory-samples")
    text = machine.percore("check", *names, status=1).stdout
    assert re.findall(r"^FAILED +(\S+)", text, re.M) == list(names)
    assert "$ percore stat -j -o FILE -e cycles:u -- percore check --workload=loops\n" in text
    assert "0 working, 0 absent, 6 failed" in text


@pytest.mark.parametrize("name", ["sapphire-rapids", "zen4"])
def test_right_branches_and_loads_pass(pmu, programs, name):
    program = programs / "percore"
    told = pmu(name).run.json(*SAME_ADDRESSES, program, "check", "--workload=chase")
    known = symbols(program)
    loop = told["code_address"] + known["known_heavy"] - known["known_caller"] + 4
    load = Access(told["data_address"] + (16 << 20), 200, data_source("load", "RAM"))
    machine = pmu(name, branches=[Branch(loop + 7, loop)], accesses=[load])
    report = machine.run.json(*SAME_ADDRESSES, program, "check", "--json", "topdown",
                              "precise-samples", "branch-records", "memory-samples")
    assert set(verdicts(report).values()) == {"works"}


def test_a_user_who_may_count_nothing_is_told_the_remedy(pmu):
    text = pmu("zen4", paranoid=3).plain("check", "software-counts", "cycles", status=1).stdout
    assert re.search(r"^FAILED +software-counts", text, re.M)
    assert re.search(r"^ +fix: .*perf_event_paranoid", text, re.M)
    assert re.search(r"^absent +cycles", text, re.M)


@pytest.mark.guest("arm64_check.sh", machine="arm64")
def test_the_emulated_pmu_passes(guest):
    assert set(verdicts(json.loads((guest / "check.json").read_text())).values()) == {"works"}


def test_an_interrupt_leaves_nothing(percore, folder):
    process = percore.start("check", env={"TMPDIR": str(folder)})
    wait_until(lambda: list(folder.glob("percore-check-*")), "the folder of the trials")
    process.send_signal(signal.SIGTERM)
    assert "failed" not in percore.finish(process, status=-signal.SIGTERM).stdout
    assert not list(folder.glob("percore-check-*"))


def test_mistakes_are_explained(percore):
    assert "did you mean 'topdown'?" in percore("check", "topdwn", status=129).stderr
    assert "--build-options" in percore("check", "feature", "dwarf", status=129).stderr
    assert "set TMPDIR" in percore("check", env={"TMPDIR": "/nowhere"}, status=1).stderr
