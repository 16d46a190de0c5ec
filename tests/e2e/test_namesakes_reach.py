"""Functions of one name are told apart in every form of profiling, and whatever their mangling."""
import pytest

from support.assembly import code_symbols, function, link, names_at, names_in_order
from support.made_up import counts
from support.page_faults import FAULTS, about
from support.pprof import Pprof
from support.profile_store import ProfileStore
from support.recordings import Served

OVERLOADS = {"work(int)": 300, "work(double)": 100, "alone": 20, "half_used(int)": 30}


def leaves(profile):
    return {name: profile.count(name) for name in OVERLOADS}


def test_overloads_in_pprof(percore, workload, folder):
    percore(*FAULTS, "-g", workload("overloads"))
    percore("export", "--format", "pprof", "-o", "out.pb.gz")
    assert about(leaves(Pprof((folder / "out.pb.gz").read_bytes())), OVERLOADS)


def test_overloads_in_a_pushed_profile(percore, workload, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ProfileStore() as store:
        percore(*FAULTS, "-g", "--push", store.url, workload("overloads"))
        stored, = store.stored
    assert about(leaves(stored.profile), OVERLOADS)


def test_overloads_in_a_process_that_runs_already(percore, workload):
    target = Served(percore.using(workload("overloads", "-DON_REQUEST")))
    recorder = Served(percore, *FAULTS, "-p", target.process.pid, "--",
                      "sh", "-c", "echo ready; exec cat")
    target.touch(1)
    recorder.finish()
    target.finish()
    assert about(counts(percore)[0], OVERLOADS)


def names_of(percore, folder, raw_names):
    return names_in_order(percore, folder, link(folder, {"a.s": "".join(map(function, raw_names))}))


def test_unary_and_binary_operators_are_overloads(percore, folder):
    raw = ["_ZNK1angEv", "_ZNK1amiES_", "_Zde1a", "_Zml1aS_", "_ZN1apsEv"]
    assert names_of(percore, folder, raw) == [
        "a::operator-() const", "a::operator-(a) const", "operator*(a)", "operator*(a, a)",
        "a::operator+"]


@pytest.mark.parametrize("raw, brief", [
    (["_RNvMs9_NtCsduwmD7cSIQq_1a4archNtB5_3Arm4name",
      "_RNvMs4i_NtCsinGEydwIUu5_1a4archNtB6_3Arm4name"], "<a::arch::Arm>::name"),
    (["_RINvCs12_1a4drophEB2_", "_RINvCs34_1a4drophECs56_5other"], "a::drop::<u8>")],
    ids=["numbered impl", "instantiated elsewhere"])
def test_two_versions_of_a_rust_crate(percore, folder, raw, brief):
    shown = names_of(percore, folder, raw)
    assert len(set(shown)) == 2 and all(name.startswith(brief + "{h") for name in shown)


def test_a_variable_is_no_namesake_of_a_function(percore, folder):
    used = "static __attribute__((used))"
    program = link(folder, {"a.c": f"{used} void step(void) {{}}", "b.c": f"{used} int step = 1;"})
    assert names_in_order(percore, folder, program) == ["step"]


@pytest.mark.parametrize("count, demangled", [(2, True), (3000, False)])
def test_overloads_that_would_fill_the_memory_stay_mangled(percore, folder, count, demangled):
    long_types = f"1000{'a' * 1000}" + "S_" * 50
    raw = [f"_Z1f{long_types}5t{i:04}" for i in range(count)]
    program = link(folder, {"a.s": "".join(map(function, raw))})
    (address, first), *_ = code_symbols(program)
    shown, = names_at(percore, folder, program, [address])
    assert shown == ("f(" + f"{'a' * 1000}, " * 51 + "t0000)" if demangled else first)
