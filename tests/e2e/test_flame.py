"""The flame graph's page, used in Chromium. With PERCORE_KEEP=1 the screenshots stay."""
import itertools
import re

import pytest

from support.browser import SHIFT, Browser
from support.cycles import HYBRID, Cycles
from support.machines import Machine, eventful_machine
from support.odd_names import LIGHT, THREADS, odd  # noqa: F401
from support.shop import Shop

ROW, GUTTER = 18, 104


@pytest.fixture
def browser(run, folder):
    opened = Browser(run)
    yield opened
    opened.screenshot(folder / "last.png")
    opened.close()


def samples(browser):
    return int(browser.text("summary").split()[0].replace(",", ""))


def in_graph(browser, share, row):
    box = browser.box("flame")
    return box["left"] + share * box["width"], box["top"] + (row + 0.5) * ROW


def test_a_large_machine_by_pointer_and_by_keys(percore, browser, folder):
    percore("flame", *eventful_machine().save(folder, 1000))
    browser.open(folder / "flame.html")
    browser.screenshot(folder / "light.png")
    assert samples(browser) == 13600
    assert "7 samples were lost. CPUs went unwatched for 20 ms." in browser.text("caveats")
    assert len(browser.seen("Network.requestWillBeSent")) == 1

    heat = browser.box("heat")
    assert 272 < heat["height"] < 400

    def in_map(ms, cpu):
        return (heat["left"] + GUTTER + ms / 1000 * (heat["width"] - GUTTER),
                heat["top"] + cpu + 5 * (cpu // 68))
    assert re.search("CPU 150.*socket 2.*offline", browser.hover(*in_map(700, 150)), re.DOTALL)
    assert "not watched" in browser.hover(*in_map(810, 140))
    assert "samples lost" in browser.hover(*in_map(700, 3))
    browser.drag(in_map(10, 68), in_map(190, 135))
    assert samples(browser) == 68 * 20 and "CPUs 68-135, 0 to 200 ms" in browser.text("summary")
    browser.drag(in_map(10, 0))
    assert samples(browser) == 13600
    browser.press("ArrowRight")
    browser.press("ArrowRight", modifiers=SHIFT)
    assert samples(browser) == 204 * 8
    browser.press("Escape")
    browser.drag((heat["left"] + 10, heat["top"] + 10))
    assert samples(browser) == 6800
    browser.press("Escape")

    browser.drag(in_graph(browser, 0.9, 4))
    assert re.match(r"reply.*18.75%, 25.5 s, 2,550 samples", browser.text("detail"))
    assert browser.hover(*in_graph(browser, 0.01, 4)).startswith("reply")
    browser.press("Backspace", "ArrowDown")
    assert browser.text("detail").startswith("parse")
    browser.press("ArrowRight", "Enter")
    assert browser.hover(*in_graph(browser, 0.02, 4)).startswith("reply")

    browser.press("Escape", "/", *"main|ser")
    assert browser.text("matched") == "100.00% matched"
    browser.press("Escape", "/", *"PARSE")
    assert browser.text("matched") == "0.00% matched"
    browser.press("Escape", "/", *"parse", "Enter", "i", "t")
    assert browser.text("matched") == "56.25% matched"
    assert [browser.hover(*in_graph(browser, 0.1, row)).split()[0] for row in range(5)] == \
        ["all", "parse", "serve", "main", "server"]
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
    browser.screenshot(folder / "dark.png")
    browser.choose("process", "backup")
    assert samples(browser) == 3400 and browser.text("matched") == "0.00% matched"
    browser.resize(400, 700)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.usefixtures("odd")
def test_odd_names_stay_text(percore, browser, folder):
    percore("flame", "--title", "</title><script>alert(1)</script>")
    assert "<img" not in (folder / "flame.html").read_bytes().decode("utf-8")
    browser.open(folder / "flame.html")
    assert browser.text("title") == "</title><script>alert(1)</script>"
    browser.choose("thread", "</script><b>")
    browser.press("i")
    assert browser.hover(*in_graph(browser, 0.85, 1)).startswith(LIGHT)
    assert browser.evaluate("document.querySelectorAll('script, b, img').length") == 2
    browser.press("Escape", "/", *"=1+1;")
    matched = float(browser.text("matched").split("%")[0])
    assert matched == pytest.approx(100 * 100 * len(THREADS) / samples(browser), abs=0.01)


def test_blocked_time_and_wall_time(root, workload, browser, folder):
    root("record", "--off-cpu", "-g", "-e", "cpu-clock", "--", "sh", "-c",
         f"sleep 0.3; {workload('stacks')}")
    root("flame")
    browser.open(folder / "flame.html")
    counts = []
    for measure in ("on CPU", "off CPU", "wall time"):
        browser.choose("event", measure)
        counts.append(samples(browser))
    assert min(counts) > 0 and counts[0] + counts[1] == counts[2]
    browser.press("/", *"sleeping")
    assert 0 < float(browser.text("matched").split("%")[0]) < 100


def test_the_heat_map_of_cycles_is_their_time(percore, browser, folder):
    """CPU 0 is busy at 4 GHz. CPU 1 is so at 2 GHz for the first half, and then idle."""
    recording = Cycles(HYBRID).run("big", 0, 100, ghz=4).run("small", 0, 50, pid=11, cpu=1, ghz=2)
    percore("flame", *recording.run("poll", 50, 50, pid=0, cpu=1).save(folder))
    browser.open(folder / "flame.html")
    assert "of cycles:P" in browser.text("summary") and "fully used" in browser.text("heat-legend")
    heat = browser.box("heat")

    def ms_at(share, row):
        text = browser.hover(heat["left"] + GUTTER + share * (heat["width"] - GUTTER),
                             heat["top"] + row)
        amount, unit = re.search(r"([\d.]+) (\w+) of cycles:P \(estimated\)", text).groups()
        return float(amount) / (1 if unit == "ms" else 1000)
    second_row = browser.box("heat")["height"] / 2 - 5
    assert [ms_at(0.25, 2), ms_at(0.25, second_row), ms_at(0.75, second_row)] == \
        pytest.approx([1, 1, 0], abs=0.3)


def test_a_comparison_marks_real_changes(percore, browser, folder):
    for name, counts in (("before", (400, 400, 400)), ("after", (800, 410, 100))):
        machine = Machine(1, 1)
        for function, count in zip(("grows", "holds", "shrinks"), counts):
            for ms in range(count):
                machine.sample(ms, 0, ["main", function], period_ms=1)
        machine.save(folder, 1000, name)
    for output in ("diff.html", "diff.svg"):
        percore("diff", "--kallsyms", "kallsyms", "--flame", output, "before", "after")
    browser.open(folder / "diff.html")
    assert [re.search("(.*) before.*: (.*)", browser.hover(*in_graph(browser, share, 2))).groups()
            for share in (0.3, 0.8, 0.97)] == \
        [("400 ms", "+100.00%"), ("400 ms", "+2.50%, within noise"), ("400 ms", "-75.00%")]
    browser.choose("event", "before")
    assert samples(browser) == 1200
    fills = dict(re.findall(r'<title>(\w+) .*fill="#(\w+)"', (folder / "diff.svg").read_text()))
    assert (fills["grows"][:2], fills["holds"], fills["shrinks"][4:]) == ("ff", "dcdcdc", "ff")


def test_rare_calls_merge_and_keep_their_leaves(percore, browser, folder):
    machine = Machine(1, 1)
    for at, start in enumerate(itertools.product("abcdefghij", repeat=4)):
        machine.sample(at / 10, 0, [*start, *["filler"] * 20, "odd" if at % 4 else "even"])
    for at in range(100):
        machine.sample(at, 1, ["deep"] * 2000)
    percore("flame", *machine.save(folder, 1000))
    browser.open(folder / "flame.html")
    assert "rare calls" in browser.text("caveats") and samples(browser) == 10100
    browser.press("i")
    assert "7,500 samples" in browser.hover(*in_graph(browser, 0.1, 1))
    assert browser.hover(*in_graph(browser, 0.1, 2)).startswith("[rare calls]")


@pytest.mark.slow
def test_a_weighed_page_names_its_unit(percore, browser, folder):
    Shop().order(1000).order(24).order(-1).save(folder)
    percore("flame", "--weight", "bytes")
    browser.open(folder / "flame.html")
    assert "1,024 bytes of bytes of shop:order" in browser.text("summary")
    assert "negative or missing: 1." in browser.text("caveats")
