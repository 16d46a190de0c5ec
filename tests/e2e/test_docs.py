"""The manual tells the truth: its commands run, its links lead somewhere, its tables match."""
import re
import shutil

import pytest

from support.places import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow_except("plain")
def test_tutorial_finds_the_slowdown(anyone, programs, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    shell = anyone.using("sh", "-e", "-c")
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    counted, reported, annotated, compared, _ = (
        shell(f"PATH={programs}:$PATH; exec 2>&1; {step}").stdout for step in steps)
    assert "CPUs utilized" in counted
    assert re.search(r"usual callers:\n.*find_entry.* <- count_word <- main", reported)
    assert "while (entry && memcmp" in annotated
    assert float(re.search(r"(-[\d.]+)%.*\(total\)", compared)[1]) < -50
    assert (folder / "flame.html").exists() and (folder / "diff.html").exists()


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[2:]}


def perf_table():
    for line in (ROOT / "docs" / "from-perf.md").read_text().splitlines():
        row = re.fullmatch(r"\| `([a-z-]+)` \|(.*)\|(.*)\|(.*)\|", line)
        if row:
            yield row[1], re.findall(r"`(-[^`]+)`", row[2]), re.findall(r"`(-[^`]+)`", row[4])


@pytest.mark.parametrize("command, same, absent", perf_table())
def test_table_of_perfs_options(percore, command, same, absent):
    for option in same:
        said = percore(command, option, "--help", "--help", status=None).stderr
        assert "unknown option" not in said and "not supported" not in said, option
    for option in absent:
        assert "not supported" in percore(command, option, status=129).stderr, option
