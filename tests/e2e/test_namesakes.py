"""Different functions get different names, and other names stay short."""
import re

import pytest

from support.assembly import code_symbols, function, link, names_at, names_in_order
from support.made_up import BASE, PID, MadeUp, counts, names, tool
from support.places import needs
from support.page_faults import FAULTS, TOP_FAULTS, about, top_counts
from support.reports import by

OVERLOADS = {"work(int)": 300, "work(double)": 100, "alone": 20, "half_used(int)": 30,
             "cart::cart": 40, "cart::total() &": 50, "cart::total() const &": 60,
             "cart::total() &&": 70, "main::{lambda()#1}::operator()": 80,
             "main::{lambda()#2}::operator()": 90}


@pytest.fixture
def overloads(percore, workload):
    percore(*FAULTS, "-g", workload("overloads"))


@pytest.mark.sanitize
def test_overloads_in_report_and_script(percore, overloads):
    assert about(counts(percore)[0], OVERLOADS)
    shown = names(percore)
    assert about({name: shown.count(name) for name in shown}, OVERLOADS)
    graph = percore("report", "--stdio", "--children", "-S", "main").stdout
    assert re.search(r"--work\(int\)\n", graph) and re.search(r"--work\(double\)\n", graph)


@pytest.mark.sanitize_only("flags0-*")
@pytest.mark.parametrize("flags, alone", [((), "cart::clear"), (("-gz",), "cart::clear"),
                                          (("-gsplit-dwarf",), "cart::clear(int)")])
def test_inlined_overloads(percore, workload, flags, alone):
    percore(*FAULTS, workload("overloads", *flags))
    assert about(counts(percore, "--inline")[0], {
        "cart::add(int) (inlined)": 110, "cart::add(int, long) (inlined)": 120,
        f"{alone} (inlined)": 130})
    assert set(counts(percore, "--inline", "--symbols", "cart::add")[0]) == {
        "cart::add(int) (inlined)", "cart::add(int, long) (inlined)"}


def test_overloads_in_top(percore, workload):
    assert about(top_counts(percore(*TOP_FAULTS, workload("overloads")).stdout), OVERLOADS)


def test_overloads_in_exports(percore, folder, overloads):
    stacks = percore("export", "--format", "folded", "-o", "-").stdout
    assert re.search(r";main;work\(int\) 30\d\n", stacks)
    assert re.search(r";main;work\(double\) 10\d\n", stacks)
    percore("flame", "-o", "flame.svg")
    assert "<title>work(double) " in (folder / "flame.svg").read_text()


@pytest.mark.parametrize("typed, expected", [
    ("work", {"work(int)", "work(double)"}),
    ("work(int),cart::total() &&", {"work(int)", "cart::total() &&"}),
    ("_Z5aloneiPKc", {"alone"})])
def test_typed_name_stands_for_all_its_overloads(percore, overloads, typed, expected):
    assert set(counts(percore, "--symbols", typed)[0]) == expected
    assert set(names(percore, "--symbols", typed)) == expected
    options = ("--symbols", typed) if "," in typed else (typed,)
    annotated = percore.json("annotate", "--json", "--no-asm", *options)["functions"]
    assert {each["symbol"] for each in annotated} == expected


def changes(percore, before, after):
    """Samples on either side, by function."""
    event, = percore.json("diff", "--json", "--percent-limit", "0", before, after)["events"]
    return [by("sym", [{"sym": row["sym"], **row[side]} for row in event["rows"]])
            for side in ("before", "after")]


def test_diff_pairs_overloads(percore, workload):
    for name, flags in (("both", ()), ("rebuilt", ("-O2",)), ("one", ("-DWITHOUT_DOUBLE",))):
        percore(*FAULTS, "-o", name, workload("overloads", *flags))
    for side in changes(percore, "both", "rebuilt"):
        assert about(side, OVERLOADS)
    # It is not known which of the two the plain name was.
    before, after = changes(percore, "one", "both")
    assert about(before, {"work": 300}) and about(after, {"work": 400})


def test_diff_keeps_only_the_tags_that_last(percore, folder):
    for name, stamp, hash in (("old", 10, "a"), ("new", 20, "b")):
        text = "".join(function(raw) for i in range(2) for raw in (
            f"camlA__f_{stamp + i}", f"_ZN1a1g17h{i}{hash * 7}01234567E",
            f"_ZN1a1h17h{i}123456789abcdefE"))
        program = link(folder, {"a.s": text}, output=f"{name}.so")
        MadeUp().run(program, [at for at, _ in code_symbols(program)]).save(folder, name)
    expected = {"A.f": 2, "a::g": 2, "a::h{h01234567}": 1, "a::h{h11234567}": 1}
    assert changes(percore, "old", "new") == [expected, expected]
    assert changes(percore, "old", "old")[0]["A.f{11}"] == 1


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_static_functions_are_told_apart_by_their_files(percore, folder, linker):
    needs(f"ld.{linker}")
    used = "static __attribute__((used))"
    program = link(folder, {
        "a.c": f"{used} void step(void) {{}}", "b.c": f"{used} void step(void) {{}}",
        "x/util.c": f"{used} void step(void) {{}}", "y/util.c": f"{used} void step(void) {{}}",
        "global.c": "void step(void) {}", "only.c": f"{used} void only(void) {{}}",
        "c.cc": f"{used} void next(int) {{}}", "d.cc": f"{used} void next(int) {{}}",
        "e.cc": "void next(long) {}"}, f"-fuse-ld={linker}")
    assert names_in_order(percore, folder, program) == [
        "step{a.c}", "step{b.c}", "step{util.c#1}", "step{util.c#2}", "step", "only",
        "next(int){c.cc}", "next(int){d.cc}", "next(long)"]
    assert len(counts(percore, "--symbols", "step")[0]) == 5
    assert names(percore, "--no-demangle")[:2] == ["step", "step"]


def test_clones_and_kinds_of_constructors_are_one_function(percore, folder):
    def unit(file, *locals):
        return f'.file "{file}"\n' + "".join(function(name, "local") for name in locals)
    program = link(folder, {
        "a.s": unit("a.cc", "_Z1fi.cold", "_Z1fi.isra.0", "_ZL1gv", "_ZL1gv.cold")
        + "".join(map(function, ["_Z1fi", "_ZN1aC1Ev", "_ZN1aC2Ev", "_ZN1aD0Ev", "_ZN1aD2Ev"])),
        "b.s": unit("b.cc", "_Z1fi.isra.0", "_ZL1gv.constprop.0", "_Z1hi.cold", "_Z1hd.part.0")})
    assert names_in_order(percore, folder, program) == [
        "f", "f", "g{a.cc}", "g{a.cc}", "f", "a::a", "a::a", "a::~a", "a::~a",
        "f", "g{b.cc}", "h(int)", "h(double)"]


def test_functions_without_a_file_are_numbered(percore, folder):
    static = "static __attribute__((used)) void step(void) {}"
    program = link(folder, {"a.c": static, "b.c": static})
    tool("strip", "--strip-debug", "-N", "a.c", "-N", "b.c", program)
    assert names_in_order(percore, folder, program) == ["step{#1}", "step{#2}"]


def test_instances_of_a_rust_generic(percore, folder):
    needs("rustc")
    (folder / "a.rs").write_text("""
        #[inline(never)] fn twice<T: Copy>(x: T) -> [T; 2] { [x, x] }
        fn main() { twice(1u8); twice(1u64); }""")
    tool("rustc", folder / "a.rs", "-o", folder / "a")
    starts = [at for at, name in code_symbols(folder / "a") if "5twice" in name]
    shown = names_at(percore, folder, folder / "a", starts)
    assert len(set(shown)) == 2
    assert all(re.fullmatch(r"a::twice(\{h\w{8}\}|::<u\d+>)", name) for name in shown)


def test_jitted_overloads(percore, folder):
    raw = ["Lshop/Cart;total(IJ)V", "Lshop/Cart;add(I)V", "Lshop/Cart;add([J)V", "_ZN3jit4loopEl",
           "void A$$Lambda$14/0x7f08.run()", "void B$$Lambda$15/0x7f18.run()",
           "void B$$Lambda$16/0x7f28.run()"]
    (folder / "tmp").mkdir()
    (folder / "tmp" / f"perf-{PID}.map").write_text(
        "".join(f"{BASE + 16 * i:x} 10 {name}\n" for i, name in enumerate(raw)))
    MadeUp().map("//anon", BASE, 4096).sample(*range(BASE, BASE + 16 * len(raw), 16)).save(folder)
    assert names(percore, "--symfs", folder) == [
        "shop.Cart.total", "shop.Cart.add(int)", "shop.Cart.add(long[])", "jit::loop",
        "void A$$Lambda.run()", "void B$$Lambda$15.run()", "void B$$Lambda$16.run()"]
    assert names(percore, "--symfs", folder, "--no-demangle") == raw


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_functions_are_all_named(percore, folder, linker):
    needs(f"ld.{linker}")
    text = """
        int erase(int x) { return x + 1; }
        int hash(int x) { return x + 1; }
        int mix(int x) { return x + 1; }
        int take(int x) { return x + 2; }
        int take64(int) __attribute__((alias("take")));
        int grab(int x) { return x + 3; }
        int seize(int) __attribute__((weak, alias("grab")));"""
    program = link(folder, {"a.c": text}, "-ffunction-sections", f"-fuse-ld={linker}",
                   "-Wl,--icf=all")
    assert names_in_order(percore, folder, program)[:3] == [
        "erase{or hash and 1 more}", "take64", "grab"]
    assert len(counts(percore, "--symbols", "erase")[0]) == 1


def test_aliases_that_gnu_ld_has_linked_are_not_listed(percore, folder):
    text = 'int copy(int x) { return x; } int shift(int) __attribute__((alias("copy")));'
    program = link(folder, {"a.c": text}, "-fuse-ld=bfd")
    assert names_in_order(percore, folder, program) == ["shift"]
