"""Registers, physical addresses and page sizes, which software events have on any machine."""
import os
import platform
import re
import subprocess

import pytest

from support.recordings import pieces
from support.runner import NO_BPF, wait_until

# This event fires once the page is there, so that it has a size and a physical address.
FAULTS = ("-e", "minor-faults:u", "-c", "1", "-d")
MARK, TARGET = ("R12", "R13") if platform.machine() == "x86_64" else ("x12", "x13")
PAGE = f"{os.sysconf('SC_PAGESIZE') // 1024}K"
EVERYTHING = ("-W", "--phys-data", "--data-page-size", "--code-page-size", f"-I{MARK},{TARGET}",
              f"--user-regs={TARGET.swapcase()}")
FIELDS = "addr,weight,iregs,uregs,phys_addr,data_page_size,code_page_size"


def pages(text):
    """{address: (kind, physical address)}, as the workload tells them."""
    found = {address: (kind, physical)
             for kind, address, physical in re.findall(r"^(\w+) (\w+) (\w+)$", text, re.MULTILINE)}
    assert len(found) == 256
    return found


def rows(reader, known, fields, path="perf.data"):
    """The words after the address, for each page that the workload touched."""
    text = reader("script", "-f", "-G", "-i", path, "-F", fields).stdout
    found = {words[0]: words[1:] for words in map(str.split, text.splitlines())
             if words and words[0] in known}
    assert found.keys() == known.keys()
    return found


def assert_everything(readers, known, path="perf.data", names=(MARK, TARGET), page=PAGE):
    ours = rows(readers[0], known, FIELDS, path)
    for address, (weight, *registers, physical, data_page, code_page) in ours.items():
        assert (weight, physical, data_page) == ("0", known[address][1], page)
        assert code_page in (page, "2M")
        target = f"{names[1]}:0x{address}"
        assert registers[:4] == ["ABI:2", f"{names[0]}:0x5eed5eed5eed", target, "ABI:2"]
        assert target in registers[4:]
    for perf in readers[1:]:
        assert rows(perf, known, FIELDS, path) == ours


@pytest.mark.sanitize_only("-z *", "--single-file *", "--call-graph *", "--off-cpu")
@pytest.mark.parametrize("options", [
    (), ("-z", "-g", "--keep", "mode=user"), ("--single-file", "--follow=cpu"), ("--overwrite",),
    ("--call-graph", "dwarf,512", "--no-unwind"), ("--off-cpu",)], ids=" ".join)
def test_every_stage_and_form_keeps_the_fields(root, perfs, workload, options):
    known = pages(root("record", *FAULTS, *EVERYTHING, *options, workload("known_pages")).stdout)
    # perf wants each field of all events, and the samples of waits have none of these.
    assert_everything([root] if "--off-cpu" in options else [root, *perfs], known)


@pytest.mark.sanitize
def test_so_do_a_stream_an_export_a_piece_and_a_repair(root, perfs, workload, folder):
    record = " ".join(map(str, [*root.program, "record", *FAULTS, *EVERYTHING]))
    root.using("sh", "-c")(f"{record} -o - sh -c '{workload('known_pages')} >told' >stream")
    known = pages((folder / "told").read_text())
    root("export", "--format", "perf", "-i", "stream", "-o", "merged")
    assert_everything([root, *perfs], known, "stream")
    assert_everything([root, *perfs], known, "merged")

    known = pages(root("record", *FAULTS, *EVERYTHING, "--switch-output",
                       workload("known_pages")).stdout)
    piece, = pieces(folder)
    assert_everything([root, *perfs], known, piece)

    recorder = root.start("record", *FAULTS, *EVERYTHING, "-o", "killed", "sh", "-c",
                          f"{workload('known_pages')} >told; echo; exec cat", stdin=subprocess.PIPE)
    recorder.stdout.readline()
    known = pages((folder / "told").read_text())
    wait_until(lambda: known.keys() <= set(
        root("script", "-i", "killed", "-F", "addr", status=None).stdout.split()), "the samples")
    recorder.kill()
    root.finish(recorder, status=None)
    root("repair", "-i", "killed")
    assert_everything([root, *perfs], known, "killed")


@pytest.mark.sanitize
def test_registers_stay_beside_an_unwound_stack(root, perfs, workload):
    program = workload("known_pages", "-fomit-frame-pointer")
    known = pages(root("record", *FAULTS, *EVERYTHING, "--call-graph", "dwarf,2048", "-m", "8M",
                       program).stdout)
    assert_everything([root, *perfs], known)
    for reader in (root, *perfs):
        text = reader("script", "-F", "ip,sym", "--no-inline").stdout
        assert len(re.findall(r" touch\n.* touch_all\n.* main\n", text)) >= 256


@pytest.mark.parametrize("attach", [False, True], ids=["started", "running"])
def test_data_is_placed_in_its_mapping(anyone, workload, attach):
    if attach:
        target = anyone.using(workload("known_pages")).start("wait", stdin=subprocess.PIPE)
        target.stdout.readline()
        recorder = anyone.start("record", *FAULTS, "-p", target.pid, "sh", "-c", "echo; exec cat",
                                stdin=subprocess.PIPE)
        recorder.stdout.readline()
        known = pages(anyone.finish(target, input="go\n").stdout)
        anyone.finish(recorder, input="")
    else:
        known = pages(anyone("record", *FAULTS, workload("known_pages")).stdout)
    text = anyone("script", "--show-mmap-events", "-F", "comm").stdout
    mappings = [(int(start, 16), int(size, 16), name) for start, size, name
                in re.findall(r"\[0x(\w+)\(0x(\w+)\) @ .*\]: rw-p (.*)", text)]
    names = {"global": ("//anon", "[heap]"), "anonymous": ("//anon",), "stack": ("[stack]",),
             "heap": ("[heap]", "//anon")}  # a kernel may name the heap only once it has grown
    for address, (kind, _) in known.items():
        places = [name for start, size, name in mappings if 0 <= int(address, 16) - start < size]
        if kind != "stack" or places:  # the kernel does not tell how a running stack grows
            assert places and places[-1] in names[kind], (kind, address)


def test_registers_are_those_of_perf(percore, perfs):
    for option in ("-I?", "--user-regs=?"):
        ours = percore("record", option).stdout.split(":")[1].split()
        said = perfs[0]("record", option, status=None).stderr
        theirs = said.splitlines()[0].split(":")[1].split()
        assert [name for name in ours if not name.startswith("XMM")] == \
            [name for name in theirs if not name.startswith("XMM")]
    percore("record", *FAULTS, "-I", "--user-regs", "true")
    perfs[0]("record", NO_BPF, *FAULTS, "-I", "--user-regs", "-N", "-o", "theirs", "true")
    masks = [re.findall(r"sample_regs_\w+: \w+", percore("evlist", "-v", "-i", path).stdout)[:2]
             for path in ("perf.data", "theirs")]
    assert masks[0] == masks[1] and len(masks[0]) == 2


@pytest.mark.parametrize("words, said", [
    ("-Inope", "no register 'nope'"), ("--user-regs=xmm0", "no register 'xmm0'"),
    ("-I --aggregate", "registers cannot be added up"), ("-j cnd", "did you mean 'cond'"),
    ("-b", "only the cores' hardware events"), ("--call-graph lbr", "--call-graph fp or dwarf"),
    ("-e cs/branch_type=all/", "unknown branch filter 'all'")])
def test_refusals(percore, words, said):
    assert said in percore("record", *FAULTS, *words.split(), "true", status=129).stderr


def test_physical_addresses_need_privilege(plain):
    said = plain("record", *FAULTS, "--phys-data", "true", status=1).stderr
    assert "may not use --phys-data" in said and "perf_event_paranoid=1" in said


def test_aggregated_samples_keep_their_page_sizes(root, workload):
    root("record", *FAULTS[:-1], "--aggregate", "--code-page-size", workload("known_pages"))
    text = root("script", "-F", "period,ip,sym,code_page_size").stdout
    counts = re.findall(rf"(\d+) +\w+ touch (?:{PAGE}|2M)$", text, re.MULTILINE)
    assert len(counts) < 16 and 256 <= sum(map(int, counts)) <= 259


def test_an_old_kernel_has_plain_weights_and_no_page_sizes(percore, workload):
    old = {"LD_PRELOAD": str(workload("old_kernel", "-shared", "-fPIC"))}
    percore("record", *FAULTS, "-W", "true", env=old)
    assert re.search(r"\|WEIGHT[|,]", percore("evlist", "-v").stdout)
    assert "Linux 5.11" in percore("record", "--data-page-size", "true", env=old, status=1).stderr


@pytest.mark.guest("arm64_registers.sh", machine="arm64")
def test_arm64_has_them_too(guest, percore, perfs):
    assert re.search(" x0 x1 .* x29 lr sp pc", (guest / "names").read_text())
    assert_everything([percore, *perfs], pages((guest / "told").read_text()), guest / "perf.data",
                      ("x12", "x13"), "4K")
    assert "no branch records" in (guest / "branches").read_text()
