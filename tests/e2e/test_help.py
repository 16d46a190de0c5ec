"""Help, manual pages and completions, all made from the option tables."""
import re
import shutil

import pytest


def commands(percore):
    return re.findall(r"^  (\S+) ", percore("help").stdout, re.MULTILINE)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.mark.sanitize
def test_no_command_has_two_options_of_one_name(percore):
    for command in [*commands(percore), "mem record", "trace record", "waits record"]:
        rows = re.findall(r"^(?:  (-\w)(?:, (--[\w-]+))?| {6}(--[\w-]+))",
                          percore(*command.split(), "--help").stdout, re.MULTILINE)
        names = [name for row in rows for name in row if name]
        assert sorted(names) == sorted(set(names)), command


@pytest.mark.sanitize
@pytest.mark.parametrize("words, advice", [
    ("record --aggregate 60 true", "--aggregate=60"), ("record -g dwarf true", "--call-graph"),
    ("stat \u2013e cs true", "typographic dash"), ("inject -j", "JIT code is named"),
    ("data convert", "percore export"), ("diff", "record twice"),
    ("record --graph true", "'--call-graph'")])
def test_common_slips_get_their_own_advice(percore, words, advice):
    failed = percore(*words.split(), status=None)
    assert failed.returncode and advice in failed.stderr.split("fix: ")[1]


@pytest.mark.parametrize("words, meant", [
    ("record --la", "needs a value"), ("flame --p x", "whole number"),
    ("record --all-c --help", ""), ("export --l --help", ""), ("record --lat --help", "")])
def test_a_later_option_leaves_an_abbreviation_its_meaning(percore, words, meant):
    assert meant in percore(*words.split(), status=129 if meant else 0).stderr


@pytest.mark.sanitize
def test_mistyped_and_absent_commands_are_named(percore):
    assert "did you mean 'help'?" in percore("hlep", status=129).stderr
    assert "perf's command 'c2c' is not supported" in percore("c2c", status=129).stderr
    assert "'\\x1b[2J'" in percore("\033[2J", status=129).stderr


@pytest.mark.sanitize_only("diff")
@pytest.mark.parametrize("command", ["record", "report", "top", "stat", "script", "annotate",
                                     "diff", "evlist", "buildid-list", "trace"])
def test_every_option_of_perfs_is_known_by_name(percore, perfs, command):
    options = {word for perf in perfs
               for word in perf(command, "--list-opts", status=None).stdout.split()}
    assert "--verbose" in options
    for option in sorted(options):
        said = percore(command, option, "--help", "--help", status=None).stderr
        assert "unknown option" not in said


@pytest.mark.sanitize
def test_a_command_that_gathers_others_describes_them(percore):
    assert re.search(r"^  record +sample", percore("mem", "--help").stdout, re.MULTILINE)
    described = percore("help", "mem", "record").stdout
    assert "--ldlat" in described and described == percore("mem", "rec", "-h").stdout
    assert "ldlat" in percore("help", "--format", "man", "mem").stdout


@pytest.mark.sanitize
@needs("groff")
def test_manual_pages_are_valid_roff(percore, run):
    for command in [[]] + [[name] for name in commands(percore)]:
        page = percore("help", "--format", "man", *command).stdout
        shown = run("groff", "-k", "-man", "-Tutf8", "-P-cbou", "-ww", "-Wbreak", input=page)
        assert shown.stderr == "" and "SYNOPSIS" in shown.stdout, command


@pytest.mark.sanitize
@pytest.mark.parametrize("line, offered", [("he", "help"), ("help --fo", "--format"),
                                           ("help --format z", "zsh"), ("mem reco", "record"),
                                           ("mem record --ldl", "--ldlat"),
                                           ("trace --fail", "--failure"),
                                           ("trace record --single", "--single-file"),
                                           ("mem record -t lo", "load")])
class TestCompletion:
    def test_bash(self, percore, run, line, offered):
        script = percore("help", "--format", "bash").stdout + f"""
            COMP_WORDS=(percore {line}) COMP_CWORD={len(line.split())}
            _percore; echo "${{COMPREPLY[@]}}" """
        assert run("bash", input=script).stdout.split() == [offered]

    @needs("fish")
    def test_fish(self, percore, run, line, offered):
        script = percore("help", "--format", "fish").stdout + f"complete -C 'percore {line}'"
        assert offered in run("fish", "--no-config", input=script).stdout.split()


@pytest.mark.sanitize
@pytest.mark.parametrize("words, offered", [
    ("stat -e sched : sched_sw", "sched_switch"),
    ("stat --event = cycles : u,cpu-c", "u,cpu-clock"),
    ("record -g cat perc", "percolate")])
def test_bash_completes_parts_of_events_and_the_workloads_files(percore, run, words, offered):
    (run.folder / "percolate").touch()
    script = percore("help", "--format", "bash").stdout + f"""
        percore() {{ echo cpu-clock sched:sched_switch; }}
        COMP_WORDS=(percore {words}) COMP_CWORD={len(words.split())}
        _percore; echo "${{COMPREPLY[@]}}" """
    assert run("bash", input=script).stdout.split() == [offered]


@pytest.mark.sanitize
@needs("zsh")
def test_zsh_completion_parses(percore, run):
    script = percore("help", "--format", "zsh").stdout
    assert "'*--format=[" in script
    assert run("zsh", "-n", input=script).stderr == ""
