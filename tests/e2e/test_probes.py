"""Probes as events of record, stat and top, on programs whose calls are known."""
import json
import os
import platform
import random
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support import probing
from support.probing import count, counts_in, private, private_libc, release, waiting
from support.runner import wait_until

pytestmark = probing.needs_uprobes

STEP = "uprobe:./probed:step"


@pytest.fixture
def probed(workload, folder):
    return private(workload("probed"), folder)


@pytest.fixture
def shop(workload, folder):
    return private(workload("shop"), folder)


def fields(percore, *options):
    """Each sample's event and fields."""
    lines = percore("script", "-F", "event,trace", *options).stdout.splitlines()
    return [(line.split()[0][:-1], {key: int(value, 0)
                                    for key, value in re.findall(r"(\w+)=(\S+)", line)})
            for line in lines]


def refusal(percore, event, **options):
    return percore("stat", "-e", event, "true", status=129, **options).stderr


def address_of(run, program, symbol):
    return int(re.search(rf"^(\w+) . {symbol}$", run("nm", program).stdout, re.M)[1], 16)


@pytest.mark.sanitize
def test_record_has_arguments_and_results(root, probed, perfs):
    root("record", "-g", "-e", f"{STEP},uretprobe:./probed:step", probed, "calls", 3)
    assert fields(root) == [sample for i in (1, 2, 3) for sample in (
        (STEP, dict(arg1=i, arg2=2, arg3=3, arg4=4, arg5=5, arg6=6)),
        ("uretprobe:./probed:step", dict(retval=i + 20)))]
    assert "arg1=0x1 " in root("script").stdout
    for perf in perfs:
        assert perf("script", "-f", "-G", "-F", "event,ip,sym").stdout.split().count("step") == 3
        assert "config1" not in perf("evlist", "-f", "-v").stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("how", ["fp", "dwarf"])
def test_the_direct_caller_is_in_the_stack(root, probed, how):
    """step() makes no frame, and descend() starts by making one."""
    root("record", "--call-graph", how, "-e", f"{STEP},uprobe:./probed:descend", probed,
         "calls", 1, "deep", 1)
    stacks = [re.findall(r"^\s*\w+ (\w+)", text, re.M)
              for text in root("script", "-F", "ip,sym", "--no-inline").stdout.split("\n\n")]
    assert stacks[0][:3] == ["step", "calls", "main"]
    assert stacks[1][:2] == ["descend", "main"] and stacks[1][2] != "main"
    assert fields(root)[0][1]["arg6"] == 6


@pytest.mark.threads
def test_stat_counts_only_the_command_and_its_descendants(root, run, probed):
    stranger = waiting(run, probed, "wait", "calls", 1000)
    found = count(root, f"page-faults,{{{STEP},task-clock}}", "sh", "-c",
                  "./probed calls 10 threads 100 forks 1000; " + probing.RELEASE, "sh",
                  stranger.pid)
    assert found[STEP] == 3310 and found["page-faults"] > 100


def test_stat_of_the_whole_machine_counts_strangers(root, run, probed):
    stranger = waiting(run, probed, "wait", "forks", 100)
    assert count(root, STEP, "-a", *release(stranger)) == {STEP: 300}
    assert count(root, STEP, "-a", "--per-thread", probed, "calls", 5, "forks", 1) == {STEP: 8}


@pytest.mark.parametrize("command", ["stat", "record"])
@pytest.mark.parametrize("target, expected", [
    ("-p", 3040), ("-t", 40), pytest.param("-p -i", 10, marks=pytest.mark.slow)])
def test_running_tasks_are_followed(root, run, probed, command, target, expected):
    process = waiting(run, probed, "sibling", 10, "wait", "forks", 1000)
    stranger = waiting(run, probed, "wait", "calls", 5)
    sibling = max(map(int, os.listdir(f"/proc/{process.pid}/task")), key=process.pid.__ne__)
    words = (target[:2], sibling if target == "-t" else process.pid, *target.split()[1:],
             *release(process, stranger))
    if command == "stat":
        assert count(root, STEP, *words) == {STEP: expected}
    else:
        root("record", "-e", STEP, *words)
        assert len(fields(root)) == expected


def test_a_later_task_counts_for_the_thread_that_made_it(root, run, probed):
    process = waiting(run, probed, "sibling", 10, "wait", "forks", 1000)
    text = root("stat", "-j", "--per-thread", "-e", STEP, "-p", process.pid, *release(process))
    rows = [json.loads(line) for line in text.stderr.splitlines()]
    assert sorted(float(row["counter-value"]) for row in rows) == [40, 3000]


def test_intervals_add_up(root, probed):
    text = root("stat", "-j", "-I", 10, "-e", STEP, probed, *["calls", 50, "naps", 10] * 3).stderr
    values = [float(json.loads(line)["counter-value"]) for line in text.splitlines()]
    assert len(values) > 1 and sum(values) == 150


def test_top_counts_hits(root, probed):
    shown = root("top", "--stdio", "-n", "-e", STEP, probed, "forks", 100).stdout
    assert re.search(r"100\.00%\s+300\s.* step$", shown, re.M)


def test_a_period_takes_every_nth_hit(root, probed):
    root("record", "-e", STEP + "/period=10/", "taskset", "-c", 0, probed, "calls", 100)
    assert [sample["arg1"] for _, sample in fields(root)] == list(range(10, 101, 10))


def test_nothing_is_left_after_a_kill(root, run, probed):
    process = waiting(run, probed, "wait", "calls", 5)
    base = int(Path(f"/proc/{process.pid}/maps").read_text().split("-")[0], 16)
    place = base + address_of(run, probed, "step")

    def code():
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 4, place)
    before = code()
    recorder = root.start("record", "-e", STEP, "-p", process.pid)
    wait_until(lambda: code() != before, "the breakpoint")
    recorder.send_signal(signal.SIGKILL)
    wait_until(lambda: code() == before, "the original code")
    run.finish(process, input="\n")


def test_a_plain_user_is_refused(plain, probed):
    said = plain("record", "-e", STEP, probed, status=1).stderr
    assert "may not place probes" in said and "sudo" in said


@pytest.mark.parametrize("flags", [("-no-pie", "-O2"), pytest.param(("-static",),
                                                                    marks=pytest.mark.slow)])
def test_names_of_c_functions(root, run, workload, folder, flags):
    second = workload("probed", "-DLIBRARY", "-c")
    program = private(workload("probed", *flags, second), folder)
    expected = {"_step": 7, f"{address_of(run, program, 'step'):#x}": 7, "twin": 30,
                "specialised": 10, "split": 10}
    events = [f"uprobe:probed:{name}" for name in (*expected, "ste[p]*")]
    expected.update(step=7, step_in_library=10)
    found = count(root, ",".join(events), "probed", "calls", 7, "others", 10,
                  env={"PATH": f"{folder}:{os.environ['PATH']}"})
    assert found == {f"uprobe:probed:{name}": hits for name, hits in expected.items()}


def test_offsets_must_be_at_instructions(root, run, probed):
    start = address_of(run, probed, "step")
    listing = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                  f"--stop-address={start + 24}", probed).stdout
    starts = [int(text, 16) for text in re.findall(r"^ +(\w+):\t", listing, re.M)]
    offset = starts[1] - starts[0]
    root("record", "-e", f"{STEP}+{offset}", probed, "calls", 2)
    assert fields(root) == [(f"{STEP}+{offset}", {})] * 2
    inside = next(at for at in range(99) if starts[0] + at not in starts)
    assert "would corrupt" in refusal(root, f"{STEP}+{inside}")
    assert "bytes long" in refusal(root, f"{STEP}+5000")
    assert "no call starts there" in refusal(root, f"uretprobe:./probed:step+{offset}")


def test_a_stripped_file_has_its_debug_file_or_addresses(root, run, probed):
    address = f"uprobe:./probed:{address_of(run, probed, 'step'):#x}"
    run("objcopy", "--only-keep-debug", probed, "probed.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=probed.debug", probed)
    assert count(root, STEP, probed, "calls", 4) == {STEP: 4}
    (probed.parent / "probed.debug").unlink()
    assert "stripped" in refusal(root, STEP)
    assert count(root, address, probed, "calls", 4) == {address: 4}


def test_libraries_have_short_names(root, workload, folder):
    program = probing.with_library(workload, folder)
    env = private_libc(folder)
    events = "uprobe:libprobed:step_in_library,uprobe:libc:strlen,uprobe:libc:pthread_create"
    few, many = (count(root, events, program, "others", n, "threads", 1, env=env) for n in (1, 11))
    assert [many[name] - few[name] for name in events.split(",")] == [10, 10, 0]
    assert few["uprobe:libc:pthread_create"] == 3


@pytest.mark.parametrize("function, reason", [
    ("_setjmp", "returns twice"), ("vfork", "returns twice"), ("swapcontext", "another stack"),
    ("dlopen", "return address"), ("dlsym", "return address")])
def test_harmful_returns_in_libc_are_refused(root, folder, function, reason):
    assert reason in refusal(root, f"uretprobe:libc:{function}/force/", env=private_libc(folder))


@pytest.mark.sanitize
@pytest.mark.parametrize("event, message", [
    ("uprobe:./probed:stpe", "did you mean 'step'"), ("uprobe:./probed", "uprobe:PATH:FUNCTION"),
    ("uprobe:no-such-thing:f", "no program or library"), ("uprobe:/etc/passwd:f", "not an ELF"),
    ("uprobe:./probed:chosen", "IFUNC"), ("uretprobe:./probed:_start", "no return address"),
    ("uprobe:./probed:0x1", "no function at"), ("uprobe:./probed:sink", "no function 'sink'"),
    (STEP + ":k", "only in user space"), (STEP + "/name=x/", "no term 'name'"),
    ("usdt:./probed:probed:tock", "did you mean 'probed:tick'")])
def test_mistakes_are_explained(root, probed, event, message):
    assert message in refusal(root, event)


def test_cxx_names_as_people_type_them(root, shop):
    expected = {"shop::Cart::total": 20, "Cart::total(int,char const *)": 10, "add": 10,
                "_ZNK4shop4Cart5totalEi": 10, "operator<": 10, "weigh<int, char>": 10, "weigh": 10,
                "void shop::weigh<int, char>(int, char)": 10, "Cart::add()": 10, "main()": 1}
    events = {f"uprobe:./shop:{name}": hits for name, hits in expected.items()}
    assert count(root, ",".join(events), shop) == events
    assert set(count(root, "uprobe:./shop:*::tot*", shop)) == {
        "uprobe:./shop:shop::Cart::total(int) const",
        "uprobe:./shop:shop::Cart::total(int, char const*) const"}


@pytest.mark.parametrize("flags", [(), *(pytest.param(flags, marks=pytest.mark.slow) for flags in (
    ("-O2", "-fno-plt"), ("-O2", "-static"), ("-O0", "-no-pie", "-fcf-protection", "-Wl,-z,ibt")))])
def test_returns_are_refused_where_exceptions_pass(root, workload, folder, flags):
    shop = private(workload("shop", *flags), folder)
    assert "shop::check calls __cxa_throw" in refusal(root, "uretprobe:./shop:check_twice")
    assert "through a pointer" in refusal(root, "uretprobe:./shop:call_back")
    assert "destructors" in refusal(root, "uretprobe:./shop:leave")
    assert "filesystem::file_size" in refusal(root, "uretprobe:./shop:size_of")
    assert count(root, "uretprobe:./shop:size_or_error", shop) == {
        "uretprobe:./shop:size_or_error": 1}
    done = root("stat", "-j", "-e", "uretprobe:./shop:call_back/force/,uretprobe:./shop:add", shop)
    assert list(counts_in(done.stderr).values()) == [10, 10] and done.stdout == "caught 5\n"
    # This is the harm that the refusal is about.
    root("stat", "-e", "uretprobe:./shop:check_twice/force/", shop, status=-signal.SIGABRT)


@pytest.mark.slow
def test_go_has_its_own_registers_and_no_return_probes(root, run, folder):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    (folder / "cart.go").write_text(probing.GO)
    run("go", "build", "-ldflags=-s", "cart.go")
    root("record", "-e", "uprobe:./cart:main.(*Cart).Add", "./cart")
    assert [(s["arg2"], s["arg3"]) for _, s in fields(root)] == [(i, 7) for i in range(1, 11)]
    assert "Go's runtime" in refusal(root, "uretprobe:./cart:Add/force/")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_returns_are_refused_where_it_panics(root, run, folder, flags):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    (folder / "cart.rs").write_text(probing.RUST)
    run("rustc", "-O", *flags, "cart.rs", env={"HOME": os.environ["HOME"]})
    assert count(root, "uretprobe:./cart:shop::total", "./cart").popitem()[1] == 10
    assert "a panic" in refusal(root, "uretprobe:./cart:shop::check")


@pytest.mark.parametrize("flags", [pytest.param((), marks=pytest.mark.sanitize),
                                   pytest.param(("-no-pie", '-DBASE_ERROR="4096"'),
                                                marks=pytest.mark.slow)])
def test_usdt_sites_have_their_own_arguments_and_semaphores(root, workload, folder, flags):
    program = private(workload("probed", *flags), folder)
    tick, guarded = "usdt:./probed:probed:tick", "usdt:./probed:probed:guarded-site"
    root("record", "-e", f"{tick},{guarded}", program, "marks", 2)
    assert fields(root) == [sample for i in (1, 2) for sample in (
        (tick, dict(arg1=-i, arg3=-7)), (tick, dict(arg1=100, arg2=i)), (guarded, dict(arg1=i)))]
    heads = re.findall(r"Samples: (\d+) +of event '(.*?)'", root("report", "--stdio").stdout)
    assert heads == [("4", tick), ("2", guarded)]
    assert count(root, "usdt:./probed:*", program, "marks", 5) == {
        tick: 10, guarded.replace("-", "__"): 5, "usdt:./probed:probed:slots": 0}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest has arm64's slots")
@pytest.mark.parametrize("stacks", [pytest.param((), marks=pytest.mark.sanitize), ("-g",)])
def test_usdt_arguments_on_the_stack_are_read(root, probed, stacks):
    site = "usdt:./probed:probed:slots"
    root("record", *stacks, "-e", site, probed, "slots", 3)
    assert fields(root) == [(site, dict(arg1=i, arg2=-5, arg4=70000)) for i in (1, 2, 3)]
    for field, total, unread in (("arg4", 210000, 0), ("arg3", 0, 3)):
        event, = root.json("report", "--json", "--weight", field)["events"]
        assert (event["period"], event["weight"]["unread_samples"]) == (total, unread)
    assert "raw" not in root("info").stdout


def test_usdt_arguments_on_the_stack_do_not_go_with_unwinding(root, probed):
    root("record", "--call-graph", "dwarf", "-e", "usdt:./probed:slots", probed, "slots", 1)
    assert "is on the stack" in root("report", "--weight", "arg1", status=129).stderr


def test_a_burst_of_hits_with_copied_stacks_fits_the_ring(root, probed):
    root("record", "--call-graph", "dwarf", "-e", STEP, probed, "calls", 900)
    assert root.json("report", "--json")["samples"] == 900


@pytest.mark.sanitize
@pytest.mark.parametrize("rounds", [8, pytest.param(300, marks=pytest.mark.slow)])
def test_damaged_files_are_refused_or_read(root, probed, shop, rounds):
    chance = random.Random(rounds)
    for at in range(rounds):
        image = bytearray((probed, shop)[at % 2].read_bytes())
        for _ in range(chance.choice([20, 200, 2000])):
            image[chance.randrange(64, len(image))] = chance.choice([0, 255, chance.randrange(256)])
        (probed.parent / "damaged").write_bytes(image)
        (probed.parent / "damaged").chmod(0o755)
        trial = ("record", "--dry-run", "-e")
        for words in (("list", "./damaged"), (*trial, "uprobe:no-such-library:f", "./damaged"),
                      (*trial, "uretprobe:./damaged:*e*,usdt:./damaged:*", "-a")):
            assert root(*words, status=None).returncode in (0, 1, 129)


def test_list_shows_usdt_sites(anyone, probed):
    for words in (["usdt:./probed"], ["./probed"], ["usdt", "probed"]):
        assert anyone("list", "--raw-dump", *words).stdout.split()[2].endswith("probed:probed:tick")
    guarded, _, tick = anyone.json("list", "--json", "usdt:./probed")
    assert "[semaphore]" in guarded["description"] and "[2 sites]" in tick["description"]
    kinds = anyone("list", "sw", "sdt")
    assert "task-clock" in kinds.stdout and "list usdt:PATH" in kinds.stderr


def test_a_container_is_probed_in_its_own_files(root, run, probed, folder):
    (folder / "inner").mkdir()
    process = waiting(run, "unshare", "-m", "sh", "-c", "mount -t tmpfs none inner && "
                      "cp probed inner/app && ln -s $PWD/inner/app inner/link && "
                      "exec inner/app wait calls 6")
    paths = ("app", folder / "inner/app", folder / "inner/link")
    events = [f"uprobe:{path}:step" for path in paths]
    assert count(root, ",".join(events), "-p", process.pid, *release(process)) == dict.fromkeys(
        events, 6)


def test_a_program_that_was_replaced_is_probed_as_it_runs(root, run, probed, shop):
    process = waiting(run, probed, "wait", "calls", 6)
    shop.rename(probed)
    assert count(root, STEP, "-p", process.pid, *release(process)) == {STEP: 6}


@pytest.mark.slow
@pytest.mark.guest("kernel_probes.sh")
def test_kernel_probes(guest, percore):
    found = counts_in((guest / "counts").read_text())
    assert found == {"kprobe:hrtimer_nanosleep": 5, "kretprobe:hrtimer_nanosleep": 5,
                     "kprobe:do_nanosleep": 5}
    assert [sample for _, sample in fields(percore, "-i", guest / "kernel")][1] == {"retval": 0}
    assert fields(percore, "-i", guest / "kernel")[0][1]["arg1"] == 2_000_000
    said = (guest / "refusals").read_text()
    assert "allows no probe" in said and "did you mean 'hrtimer_nanosleep'" in said


@pytest.mark.guest("probes.sh")
def test_probes_are_opened_again_after_hotplug(guest, percore):
    cpus = percore("script", "-i", guest / "hotplug", "-F", "cpu").stdout.split()
    assert Counter(cpus) == {"[001]": 30}


@pytest.mark.slow
@pytest.mark.guest("probes_arm64.sh", machine="arm64")
def test_arm64(guest, percore):
    assert fields(percore, "-i", guest / "perf.data") == [
        (STEP, dict(arg1=1, arg2=2, arg3=3, arg4=4, arg5=5, arg6=6)),
        ("uretprobe:./probed:step", dict(retval=21)),
        ("usdt:./probed:probed:tick", dict(arg1=-1, arg3=-7)),
        ("usdt:./probed:probed:tick", dict(arg1=100, arg2=1))]
    assert fields(percore, "-i", guest / "slots.data") == [
        ("usdt:./probed:probed:slots", dict(arg1=1, arg2=-5))]
    assert re.search(r"step\b.*\n.* calls\b.*\n.* main\b", (guest / "stacks").read_text())
    result = json.loads((guest / "calls.json").read_text())
    assert {row["name"]: row["count"] for row in result["rows"]} == {"descend": 64, "leap": 3}
    assert "probes slow each call" in " ".join(result["notes"])
