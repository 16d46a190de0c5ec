"""record in each of its modes, with exact counts that perf must find too."""
import os
import re
import signal
import sys

import pytest

from support.recordings import (CPUS, FAULTS, FORMS, Served, assert_touches, data_section, info,
                                records, symbols, touches)

two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


@pytest.mark.slow_except("root-directory", "root-single-compressed", "plain-single",
                         "plain-compressed")
@pytest.mark.sanitize_only("root-directory", "root-single-compressed")
@pytest.mark.threads_only("root-single-compressed", "plain-compressed")
@pytest.mark.parametrize("form", FORMS)
def test_a_command_and_its_descendants(anyone, perfs, workload, folder, form):
    faults = workload("faults")
    done = anyone("record", *FAULTS, "-g", *FORMS[form], "sh", "-c",
                  f"{faults} 700 {CPUS[0]} & {faults} 500 {CPUS[-1]}; wait")
    assert_touches(1200, [anyone, *perfs])
    facts = info(anyone)
    assert facts["complete"] and facts["lost"] == 0
    assert facts["samples"] == len(symbols(perfs[0]))
    assert f"wrote {facts['samples']:,} samples of page-faults:u" in done.stderr
    assert (folder / "perf.data").is_file() == form.startswith("single")
    assert {path.name for path in folder.glob("perf.data*")} == {"perf.data"}


def test_children_can_be_left_out(anyone, perfs, workload):
    faults = workload("faults")
    anyone("record", *FAULTS, "-i", "sh", "-c", f"{faults} 700; exec {faults} 300")
    assert_touches(300, [anyone, *perfs])


def record_during(percore, target, *args):
    """Attaches, with a command that lasts until its input ends, and has the target take faults."""
    timer = Served(percore, "record", *FAULTS, *args, "--", "sh", "-c", "echo ready; exec cat")
    target.touch(400)
    timer.finish()


@pytest.mark.sanitize_only("root")
def test_processes_that_run_already(anyone, perfs, workload):
    target = Served(anyone.using(workload("on_request")), "3")
    record_during(anyone, target, "-p", target.process.pid)
    assert_touches(3 * 400, [anyone, *perfs])


def test_some_threads_of_a_process(anyone, perfs, workload):
    target = Served(anyone.using(workload("on_request")), "3")
    record_during(anyone, target, "-t", ",".join(target.greeting.split()[:2]))
    assert_touches(2 * 400, [anyone, *perfs])


def touches_by(reader, pid):
    text = reader("script", "-G", "-F", "pid,ip,sym").stdout
    return len(re.findall(rf"^ *{pid} .* touch_pages$", text, re.MULTILINE))


@pytest.mark.sanitize_only("single")
@pytest.mark.parametrize("form", ["directory", "single"])
def test_the_whole_machine(root, perfs, workload, form):
    target = Served(root.using(workload("on_request")))
    record_during(root, target, "-a", "-m", "16M", *FORMS[form])
    assert {touches_by(reader, target.process.pid) for reader in (root, *perfs)} == {400}


@pytest.mark.parametrize("scope, expected", [("-a", {"percore", "sh"}), ("--follow=cpu", {"sh"})])
def test_the_command_is_named_or_left_out_before_its_exec(root, perfs, scope, expected):
    pid = root("record", *FAULTS, "-m", "16M", scope, "sh", "-c", "echo $$").stdout.strip()
    for reader in (root, *perfs):
        lines = map(str.split, reader("script", "-F", "comm,tid").stdout.splitlines())
        names = {words[0] for words in lines if words[-1] == pid}
        assert names == expected


@two_cpus
def test_one_cpu(root, perfs, workload):
    target = Served(root.using(workload("on_request")))
    timer = Served(root, "record", *FAULTS, "-m", "16M", "-C", CPUS[1], "sh", "-c", "echo; cat")
    target.touch(300, CPUS[0])
    target.touch(200, CPUS[1])
    timer.finish()
    assert {touches_by(reader, target.process.pid) for reader in (root, *perfs)} == {200}


@two_cpus
def test_each_cpu_has_its_own_file(percore, workload, folder):
    served = Served(percore, "record", *FAULTS, workload("on_request"))
    served.touch(3000, CPUS[0])
    served.touch(1000, CPUS[1])
    served.finish()
    stored = {}
    for cpu in CPUS[:2]:
        kinds = [kind for kind, _ in records((folder / f"perf.data/data.cpu{cpu}").read_bytes())]
        assert set(kinds) == {9}
        stored[cpu] = len(kinds)
    assert 3000 <= stored[CPUS[0]] < 3500 and 1000 <= stored[CPUS[1]] < 1500
    assert stored.items() <= {cpu["cpu"]: cpu["samples"] for cpu in info(percore)["cpus"]}.items()


@pytest.mark.slow_except("root-directory-page*", "root-single-{*", "plain-directory-{*",
                         "plain-single-page*")
@pytest.mark.sanitize_only("root-directory-page*", "root-single-{*")
@pytest.mark.parametrize("events", ["page-faults:u,minor-faults:u", "{faults:u,minor-faults:u}"])
@pytest.mark.parametrize("form", ["directory", "single"])
def test_several_events_keep_their_names(anyone, perfs, workload, events, form):
    anyone("record", "-e", events, "-c", "1", *FORMS[form], workload("faults"), "300")
    for reader in (anyone, *perfs):
        text = reader("script", "-f", "-F", "event,ip,sym").stdout
        for name in events.strip("{}").split(","):
            assert len(re.findall(rf"^ *{name}: .* touch_pages$", text, re.MULTILINE)) == 300


def test_the_default_event_is_named_and_finds_the_time(anyone, perfs, workload):
    done = anyone("record", "-g", workload("spin"), "200")
    assert re.search(r"wrote [\d,]+ samples of \S*(cycles|cpu-clock)", done.stderr)
    for reader in (anyone, *perfs):
        names = symbols(reader)
        assert 0.6 < names.count("heavy") / (names.count("heavy") + names.count("light")) < 0.9


@pytest.mark.slow_except("root-compress0", "plain-compress1")
@pytest.mark.sanitize
@pytest.mark.parametrize("compress", [(), ("-z",)])
def test_standard_output_carries_only_the_recording(anyone, perfs, workload, folder, compress):
    faults = workload("faults")
    done = anyone("record", *FAULTS, *compress, "-o", "-", "sh", "-c",
                  f"echo chatter; {faults} 9000 {CPUS[0]} & {faults} 500 {CPUS[-1]}; wait",
                  text=False)
    assert b"chatter" in done.stderr and not list(folder.glob("perf.data*"))
    for reader in (anyone, *perfs):
        text = reader("script", "-i", "-", "-F", "ip,sym", input=done.stdout, text=False).stdout
        assert text.count(b"touch_pages") == 9500
    (folder / "saved").write_bytes(done.stdout)
    assert info(anyone, "saved")["complete"]


@pytest.mark.threads
def test_a_single_file_is_in_time_order_and_has_build_ids(percore, perfs, run, workload, folder):
    faults = workload("faults")
    percore("record", *FAULTS, "--single-file", "sh", "-c",
            f"{faults} 30000 {CPUS[0]} & {faults} 30000 {CPUS[-1]}; wait")
    # The header, any identifier, the address and the task's ids come before the time.
    at = 32 if "IDENTIFIER" in perfs[0]("evlist", "-v").stdout else 24
    times = [int.from_bytes(record[at:at + 8], sys.byteorder)
             for kind, record in records(data_section(folder / "perf.data")) if kind == 9]
    assert len(times) > 60000 and times == sorted(times)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", faults).stdout)[1]
    for perf in perfs:
        assert f"{build_id} {faults}" in perf("buildid-list").stdout
        assert touches(perf) == 60000


def test_compression_saves_space(percore, workload, folder):
    for name, options in (("plain", ()), ("packed", ("-z",)), ("tight", ("-z9",))):
        percore("record", *FAULTS, "-g", *options, "-o", name, workload("faults"), "20000")
    size = {name: sum(path.stat().st_size for path in (folder / name).iterdir())
            for name in ("plain", "packed", "tight")}
    assert max(size["packed"], size["tight"]) < size["plain"] / 5


@pytest.mark.parametrize("form", ["compressed", "single-compressed"])
@pytest.mark.usefixtures("root")
def test_the_largest_samples_can_be_compressed(percore, perfs, workload, form):
    percore("record", "-e", "faults:u", "-c", "1", "-m", "32M", "--call-graph", "dwarf,65528",
            *FORMS[form], workload("faults"), "100")
    assert_touches(100, [percore, *perfs])


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_tracepoints_carry_their_formats(root, perfs, folder, output):
    script = ("cd /sys/kernel/tracing; [ -e events ] || mount -t tracefs none . || exit 77; "
              'cd "$OLDPWD"; '
              f'"$0" record -e sched:sched_process_exec -o {output} sh -c /bin/true > piped')
    if root(prefix=("unshare", "-m", "sh", "-c", script), status=None).returncode == 77:
        pytest.skip("cannot mount tracefs")
    for reader in (root, *perfs):
        text = reader("script", "-i", "piped" if output == "-" else output).stdout
        assert "filename=/bin/true" in text


@pytest.mark.sanitize
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -ABRT $$", -signal.SIGABRT)])
@pytest.mark.parametrize("form", ["directory", "single"])
def test_the_status_is_the_commands(percore, workload, form, script, status):
    done = percore("record", *FAULTS, *FORMS[form], "sh", "-c",
                   f"ulimit -c 0; {workload('faults')} 100; {script}", status=status)
    assert "error" not in done.stderr and "wrote" in done.stderr and "command" in done.stderr
    assert info(percore)["complete"] and touches(percore) == 100


@pytest.mark.parametrize("form", ["directory", "single"])
def test_ctrl_c_finishes_the_recording_first(anyone, workload, form):
    served = Served(anyone, "record", *FAULTS, *FORMS[form], workload("on_request"))
    served.touch(100)
    os.killpg(served.process.pid, signal.SIGINT)
    served.process.wait()
    served.finish(-signal.SIGINT)
    assert info(anyone)["complete"] and touches(anyone) == 100


def test_quiet_says_nothing_and_a_dry_run_does_nothing(anyone, folder):
    assert anyone("record", "--dry-run", "touch", "ran").stdout == ""
    assert not list(folder.glob("perf.data*")) and not (folder / "ran").exists()
    assert anyone("record", "-q", "true").stderr == ""


@pytest.mark.parametrize("options, message", [
    (["-R"], "raw-samples"),
    (["--switch-output=5"], "a time such as 30s"),
    (["--switch-output=0s"], "too little"),
    (["--switch-max-files", "2"], "needs --switch-output"),
    (["--switch-output", "-o", "-"], "a stream"),
    (["--overwrite", "--switch-output=1M"], "never reaches a size"),
    (["--history", "1s"], "needs --overwrite"),
    (["-z23"], "22"),
    (["-o", "."], "cannot name a recording"),
])
def test_bad_options_are_refused_before_the_command_runs(percore, folder, options, message):
    assert message in percore("record", *options, "touch", "ran", status=129).stderr
    assert not (folder / "ran").exists()
