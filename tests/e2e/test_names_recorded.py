"""Names in real recordings: of programs that change or vanish, of containers, and of JIT code."""
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.made_up import build_id, counts, tool
from support.page_faults import BUILD_IDS, FAULTS, about, start_waiting
from support.runner import wait_until

RELEASE = "echo; while grep -q 'State:.[^Z]' /proc/$0/status; do sleep 0.02; done"


def record_release_of(percore, process, pids=None, script=RELEASE):
    """Attaches to a process that waits for a line, and then sends it one."""
    percore(*FAULTS, "-p", ",".join(map(str, pids or [process.pid])), "--", "sh", "-c", script,
            process.pid, stdout=process.stdin)


@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_linkers_layout(percore, workload, linker, layout):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"{linker} is not installed")
    percore(*FAULTS, "-g", workload("named", f"-fuse-ld={linker}", layout))
    stacks = percore("script", "-F", "ip,sym").stdout
    assert len(re.findall(r" first\n.* exported\n.* main\n", stacks)) >= 1000


@pytest.mark.sanitize
def test_cxx_names(percore, workload):
    percore(*FAULTS, workload("mangled"))
    assert about(counts(percore)[0],
                 {"(anonymous namespace)::hidden": 300, "shapes::box<int>::fill": 200})
    assert about(counts(percore, "--no-demangle")[0], {"_ZN12_GLOBAL__N_16hiddenEi": 300})


@pytest.mark.parametrize("flags, name", [((), "crate::pages::Walker::walk"), (
    ("-Csymbol-mangling-version=v0",), "<crate::pages::Walker>::walk")], ids=["default", "v0"])
def test_rust_names_and_inlines(percore, workload, flags, name):
    percore(*FAULTS, workload("crate", *flags))
    found = counts(percore, "--no-inline")[0]
    # Newer compilers use v0 by default.
    assert found.get(name, found.get("<crate::pages::Walker>::walk", 0)) >= 1900
    assert counts(percore, "--inline")[0]["crate::pages::touch (inlined)"] >= 1900


def line_of(mark):
    source = Path(__file__).parent.parent / "workloads" / "inlined.c"
    return 1 + next(number for number, line in enumerate(source.read_text().splitlines())
                    if f"/* {mark} */" in line)


@pytest.mark.sanitize
def test_inlined_function_gets_its_samples(percore, workload):
    percore(*FAULTS, "-g", workload("inlined", "-O2"))
    assert about(counts(percore, "--inline")[0], {"inner (inlined)": 900, "outer": 100})
    assert about(counts(percore, "--no-inline")[0], {"outer": 1000})
    assert about(counts(percore, sort="srcline")[0], {f"inlined.c:{line_of('in inner')}": 900,
                                                      f"inlined.c:{line_of('in outer')}": 100})


@BUILD_IDS
@pytest.mark.parametrize("change", ["delete", "rebuild", "overwrite"])
def test_program_that_changes_after_the_run(anyone, workload, folder, change, flags):
    path = shutil.copy(workload("named", *flags), folder)
    anyone(*FAULTS, path)
    if change != "overwrite":
        os.unlink(path)
    if change != "delete":
        shutil.copy2(workload("named", "-DNAME=second", *flags), path)
    assert about(counts(anyone)[0], {"first": 1000, "second": 0})

    anyone("cache", "--clear")
    found, said = counts(anyone)
    assert "first" not in found and "second" not in found
    assert re.search("no copy|no one copy", said)


@pytest.mark.slow_except("cp-id", "mv-no-id")
@BUILD_IDS
@pytest.mark.parametrize("replace", ["cp", "mv"])
def test_program_that_changes_during_the_run(percore, workload, folder, replace, flags):
    shutil.copy(workload("named", *flags), folder / "one")
    shutil.copy(workload("named", "-DNAME=second", *flags), folder / "two")
    percore(*FAULTS, "sh", "-c",
            f"sleep 0.3 | ./one wait; {replace} two one; sleep 0.3 | ./one wait; rm one",
            prefix=("env", "PATH=/usr/bin:/bin"))
    found, said = counts(percore)
    for name in "first", "second":
        assert about(found, {name: 1000}) or (name not in found and " copy " in said)


@BUILD_IDS
def test_attach_to_a_deleted_program(anyone, workload, folder, flags):
    path = shutil.copy(workload("named", *flags), folder)
    process = start_waiting(anyone, path, "wait")
    os.unlink(path)
    shutil.copy(workload("named", "-DNAME=second", *flags), path)
    record_release_of(anyone, process)
    assert about(counts(anyone)[0], {"first": 1000, "second": 0})


@BUILD_IDS
def test_targets_are_read_before_the_command_can_end_them(percore, workload, folder, flags):
    """The command stops the recorder at once, and lets it go on when the target is dead."""
    path = shutil.copy(workload("named", *flags), folder)
    process = start_waiting(percore, path, "wait")
    os.unlink(path)
    others = [percore.using().start("sleep", "100").pid for _ in range(200)]
    record_release_of(percore, process, [*others[:100], process.pid, *others[100:]],
                      f"kill -STOP $PPID; {RELEASE}; kill -CONT $PPID")
    assert about(counts(percore)[0], {"first": 1000})


def test_libraries_that_reuse_an_address(percore, workload):
    libraries = [workload("named", "-shared", "-fPIC", f"-DNAME={name}") for name in ("a", "b")]
    places = percore(*FAULTS, workload("plugins"), *libraries, libraries[0]).stdout.split()
    assert len(set(places)) == 1
    assert about(counts(percore)[0], {"a": 2000, "b": 1000})


@BUILD_IDS
@pytest.mark.parametrize("enter", ["exec inside/named wait", "exec chroot inside /named wait"])
def test_program_in_a_container_that_is_gone(root, workload, folder, enter, flags):
    (folder / "inside").mkdir()
    shutil.copy(workload("named", "-DNAME=second", *flags), folder / "inside")
    inner = workload("named", "-static", *flags)
    process = start_waiting(root, "unshare", "-m", "sh", "-c",
                            f"mount -t tmpfs none inside; cp {inner} inside; {enter}")
    record_release_of(root, process)
    assert about(counts(root)[0], {"first": 1000, "second": 0})


def test_kernel_and_vdso(root, workload):
    root("record", "-q", "-e", "cpu-clock", "-F", "5000", "dd", "if=/dev/urandom", "of=/dev/null",
         "bs=64k", "count=1000")
    found = counts(root, "-d", "[kernel.kallsyms]")[0]
    listed = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}
    assert set(found) <= listed and any(re.search("chacha|random|crng", name) for name in found)
    kept = {file["name"].split("-")[0] for file in root.json("cache", "--json")["files"]}
    assert {"kernel", "vdso"} <= kept


def record_jit(percore, *words):
    """Keeps the runtime alive until the recorder has its file open. Gives the runtime's pid."""
    recorder = percore.start(*FAULTS, *words, stdin=subprocess.PIPE)
    pid = recorder.stdout.readline().strip()
    wait_until(lambda: re.search(r"(perf|jit)-\d+\.(map|dump)", subprocess.run(
        ["ls", "-l", f"/proc/{recorder.pid}/fd"], capture_output=True, text=True).stdout),
        "the recorder to open the JIT file", 20)
    percore.finish(recorder)
    return pid


def forget_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.mark.sanitize
def test_perf_map_is_saved_and_versions_share_a_row(anyone, workload):
    forget_map(record_jit(anyone, workload("jitted"), "map"))
    assert about(counts(anyone)[0], {"JS:hot a.js:1": 500})
    assert about(counts(anyone, "--no-demangle")[0],
                 {"JS:~hot a.js:1": 300, "JS:*hot a.js:1": 200})


@pytest.mark.sanitize
@pytest.mark.parametrize("form", [(), ("--single-file",)])
def test_jitdump_tells_replaced_code_apart(percore, workload, folder, form):
    pid = record_jit(percore, *form, workload("jitted"), "dump")
    (folder / f"jit-{pid}.dump").unlink()
    assert about(counts(percore)[0], {"JS:hot a.js:1": 500, "JS:other a.js:9": 100})
    function, = percore.json("annotate", "--json", "JS:hot a.js:1")["functions"]
    assert [each["samples"] for each in function["instructions"]] == [300, 0, 200, 0]
    assert function["instructions"][1]["text"].startswith("ret")


@pytest.mark.sanitize_only("1")
@pytest.mark.parametrize("written", [0, 1])
def test_jitdump_that_is_finished_after_the_recording(percore, run, workload, folder, written):
    runtime = run.start(workload("jitted"), "dump", "again", env={"HOLD": str(written)},
                        stdin=subprocess.PIPE)
    runtime.stdout.readline()
    percore(*FAULTS, "-p", runtime.pid, "--", "sh", "-c",
            'faults() { cut -d" " -f10 /proc/$0/stat; }; goal=$(($(faults) + 300));'
            "while [ $(faults) -lt $goal ]; do sleep 0.01; done", runtime.pid)
    if not written:
        assert "report again once it has exited" in counts(percore)[1]
        assert "have it write a perf map" in percore(
            "top", "--stdio", "--iterations", "1", "-e", "page-faults:u", "-c", "1", "-p",
            runtime.pid).stdout
    run.finish(runtime)
    assert counts(percore)[0]["JS:other a.js:9"] >= 200
    percore("archive")
    (folder / f"jit-{runtime.pid}.dump").unlink()
    assert counts(percore)[0]["JS:other a.js:9"] >= 200


def test_perf_map_of_a_container(root, workload):
    record_jit(root, "unshare", "-mpf", "sh", "-c",
               f"exec 3<{workload('jitted')}; mount -t tmpfs none /tmp; cat <&3 >/tmp/jitted;"
               "chmod +x /tmp/jitted; exec /tmp/jitted map")
    assert about(counts(root)[0], {"JS:hot a.js:1": 500})


SCRIPT = """function crunch(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0;
return s; } const until = process.cpuUsage().user + 4e5;
while (process.cpuUsage().user < until) crunch(1e6); console.log(process.pid)"""


@pytest.mark.parametrize("switch", ["--perf-basic-prof", "--perf-prof"])
def test_node(percore, folder, switch):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    (folder / "a.js").write_text(SCRIPT)
    forget_map(percore("record", "-q", "-e", "cpu-clock:u", "node", switch, "a.js").stdout.strip())
    found = counts(percore)[0]
    row, = (name for name in found if "crunch" in name)
    assert row.startswith("JS:crunch") and found[row] > 100


JAVA = """public class Hot { static int crunch(int n) { int s = 0;
for (int i = 0; i < n; i++) s = s * 31 + i / 3; return s; }
public static void main(String[] a) { int s = 0; for (int i = 0; i < 9000; i++) s += crunch(99999);
System.out.println(ProcessHandle.current().pid() + " " + s); } }"""


@pytest.mark.slow
def test_java(percore, folder):
    if not shutil.which("javac"):
        pytest.skip("a JDK is not installed")
    (folder / "Hot.java").write_text(JAVA)
    tool("javac", folder / "Hot.java")
    forget_map(percore("record", "-q", "-e", "cpu-clock:u", "java", "-XX:-Inline",
                       "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                       "Hot").stdout.split()[0])
    found = counts(percore)[0]
    assert found["int Hot.crunch(int)"] > sum(found.values()) / 4


@pytest.mark.slow_except("form0-id", "form1-no-id")
@BUILD_IDS
@pytest.mark.parametrize("form", [(), ("--single-file",)])
def test_archive_reports_the_same_elsewhere(percore, workload, folder, form, flags):
    path = shutil.copy(workload("inlined", *flags), folder)
    percore("record", "-q", "-g", "-e", "page-faults", "-c", "1", *form, path)
    script = ("script", "--inline", "-F", "+srcline")
    expected = percore(*script).stdout
    assert "Archived" in percore("archive").stdout
    (folder / "away").mkdir()
    for part in folder.glob("perf.data*"):
        tool("cp", "-r", part, folder / "away")
    os.unlink(path)
    percore("cache", "--clear")
    assert percore(*script, "-i", "away/perf.data").stdout == expected
    assert "inner" in expected


def test_archive_does_not_upset_perf_or_the_next_recording(percore, perfs, workload):
    percore(*FAULTS, workload("named"))
    percore("archive")
    for perf in perfs:
        assert "first" in perf("report", "--stdio").stdout
    for _ in range(2):
        percore(*FAULTS, "true")


@pytest.mark.sanitize
def test_cache_is_private_limited_and_trimmed(percore, workload, folder):
    cache = folder / "cache"
    env = {"PERCORE_CACHE": str(cache)}
    percore(*FAULTS, workload("named"), env=env)
    shown = percore.json("cache", "--json", env=env)
    name = "elf-" + re.sub("(00)*$", "", build_id(workload("named")).hex())
    assert name in percore("cache", "--list", env=env).stdout
    assert shown["bytes"] == sum(file.stat().st_size for file in cache.iterdir())
    assert not any(path.stat().st_mode & 0o077 for path in (cache, *cache.iterdir()))

    (cache / "notes.txt").write_text("not the cache's")
    newest = shown["files"][0]
    assert percore.json("cache", "--json", "--trim", newest["bytes"], env=env)["files"] == [newest]
    percore("cache", "--clear", env=env)
    assert os.listdir(cache) == ["notes.txt"]

    percore(*FAULTS, workload("named"), env={**env, "PERCORE_CACHE_SIZE": "100K"})
    assert 0 < percore.json("cache", "--json", env=env)["bytes"] <= 100 * 1024
    assert about(counts(percore, env=env)[0], {"first": 1000})


def test_damaged_copy_in_the_cache_is_not_believed(percore, workload, folder):
    path = shutil.copy(workload("named"), folder)
    percore(*FAULTS, path)
    copy, = folder.glob(f"home-*/.cache/percore/elf-{build_id(path).hex()[:16]}*")
    shutil.copy(workload("named", "-DNAME=second"), copy)
    assert about(counts(percore)[0], {"first": 1000, "second": 0})


def test_cache_learns_from_a_fuller_file_of_the_same_build(percore, workload, folder):
    for strip, sort, name in [("--strip-all", "dso", "named"), ("--strip-debug", "sym", "first"),
                              ("--keep-file-symbols", "srcfile", "named.c"),
                              ("--strip-all", "srcfile", "named.c")]:
        tool("objcopy", strip, workload("named"), folder / "named")
        percore(*FAULTS, "./named")
        (folder / "named").unlink()
        assert counts(percore, sort=sort)[0][name] >= 1000


def test_recorders_share_the_cache(percore, workload, folder):
    path = shutil.copy(workload("named"), folder)
    for recorder in [percore.start(*FAULTS, "-o", f"{each}.data", path) for each in range(4)]:
        percore.finish(recorder)
    os.unlink(path)
    for each in range(4):
        assert about(counts(percore, "-i", f"{each}.data")[0], {"first": 1000})
    assert not list(folder.glob("home-*/.cache/percore/partial-*"))


def test_root_keeps_nothing_in_another_users_cache(root, workload, folder):
    theirs = folder / "theirs"
    theirs.mkdir()
    os.chown(theirs, 65534, 65534)
    env = {"PERCORE_CACHE": str(theirs)}
    root(*FAULTS, workload("named"), env=env)
    assert not os.listdir(theirs)
    assert "not this user's own" in root("cache", env=env, status=1).stderr


@pytest.mark.sanitize
def test_annotate_gives_each_line_its_share(percore, workload):
    percore(*FAULTS, workload("inlined"))
    function = percore.json("annotate", "--json")["functions"][0]
    assert (function["symbol"], function["problems"]) == ("outer", [])
    assert about({(line["line"], line["function"]): line["samples"] for line in function["lines"]},
                 {(line_of("in inner"), "inner"): 900, (line_of("in outer"), "outer"): 100})
    code = function["instructions"]
    assert sum(each["samples"] for each in code) == function["samples"]
    assert "madvise@plt" in {each["target"] for each in code}
    listing = tool("objdump", "-d", "--disassemble=outer", "--no-show-raw-insn",
                   workload("inlined"))
    assert [each["address"][2:] for each in code] == re.findall(r"(?m)^ +(\w+):\t", listing)

    text = percore("annotate", "--stdio", "-n", "outer").stdout
    assert re.search(rf"(89|90)\.\d\d +90\d : inlined.c:{line_of('in inner')}  FAULT_PAGES", text)
    assert "FAULT_PAGES" not in percore("annotate", "--no-source").stdout
    assert "madvise@plt" not in percore("annotate", "--no-asm").stdout
    if platform.machine() == "x86_64":
        assert "BYTE PTR" in percore("annotate", "-M", "intel").stdout


def test_annotate_says_what_is_missing(percore, folder):
    shutil.copytree(Path(__file__).parent.parent / "workloads", folder / "src")
    tool("gcc", "-g", "-D_GNU_SOURCE", folder / "src" / "inlined.c", "-o", folder / "program")
    percore(*FAULTS, "./program")
    assert "did you mean 'outer'" in percore("annotate", "outr", status=1).stderr
    text = percore("annotate", "outer", "--objdump", "no-such-program").stdout
    assert "cannot run no-such-program" in text and "FAULT_PAGES(900)" in text

    (folder / "src").rename(folder / "moved")
    assert "inlined.c was not found" in percore("annotate", "outer").stdout
    found = ("annotate", "outer", "--prefix", "moved", "--prefix-strip", len(folder.parts))
    assert "FAULT_PAGES(900)" in percore(*found).stdout
    os.utime(folder / "moved" / "inlined.c", (2**32, 2**32))
    assert "changed after the recording" in percore(*found).stdout


@pytest.mark.guest("late_code.sh")
def test_module_and_bpf_program_loaded_during_the_run(guest):
    report = (guest / "report").read_text()
    assert re.search(r"\[wp512\] +\[k\] wp512_process_buffer", report)
    assert re.search(r"\[k\] bpf_prog_\w+_busy", report)


@pytest.mark.guest("late_code.sh")
def test_archive_names_another_machines_kernel(guest, percore):
    text = percore("script", "-f", "-i", guest / "perf.data", "-F", "ip,sym,dso").stdout
    assert text == (guest / "script").read_text()
    assert "wp512_process_buffer" in text
