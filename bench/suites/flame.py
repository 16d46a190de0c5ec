"""From a recording to a flame graph, beside perf's pipeline; and how soon the page opens."""
import os
import shlex
import shutil
from pathlib import Path

import recordings
from harness import Bench, Command, seconds

# Debian does not package stackcollapse-perf.pl. This does less for each line than it does.
BARE_COLLAPSE = r"""
if (/^\s+\w+ (.+?)(?:\+0x\w+)? \(/) { unshift @stack, $1 }
elsif (/^(\S+)/) { $comm = $1 }
elsif (@stack) { $count{join ";", $comm, @stack}++; @stack = () }
END { print "$_ $count{$_}\n" for sort keys %count }
"""


def measure_pipeline(bench: Bench, data: Path, what: str) -> None:
    drawer = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
    if not Path(drawer).exists():
        bench.row(what, "not measured: flamegraph.pl is not installed")
        return
    collapser = shutil.which("stackcollapse-perf.pl")
    collapse = shlex.join([collapser] if collapser else ["perl", "-ne", BARE_COLLAPSE])
    name, perf = next(iter(bench.perfs.items()))
    middle = "stackcollapse-perf.pl" if collapser else "a bare collapse"
    peer = f"{name} script, {middle}, flamegraph.pl"
    pipeline = f"{perf} script -i {shlex.quote(str(data))} | {collapse} | perl {drawer}"
    peer_wall = bench.cost(["bash", "-o", "pipefail", "-c", pipeline]).wall
    for output in ("flame.svg", "flame.html"):
        ours = bench.compare({"percore": [bench.percore, "flame", "-i", data, "-o", output]})
        bench.ratio_row(f"{what}, to {output}", {"percore": ours["percore"].wall, peer: peer_wall},
                        10)


def measure_opening(bench: Bench, what: str) -> None:
    chromium = shutil.which("chromium")
    if not chromium:
        bench.row(what, "not measured: chromium is not installed")
        return

    def opening(page: str) -> Command:
        return [str(chromium), "--headless", "--disable-gpu", "--no-first-run", "--disable-sync",
                "--disable-background-networking", "--disable-component-update", "--disable-quic",
                "--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0),
                f"--user-data-dir={bench.folder}/chromium", "--screenshot=page.png",
                "--window-size=1280,800", (bench.folder / page).as_uri()]
    (bench.folder / "empty.html").write_text("<p>")
    bench.cost(opening("empty.html"))
    costs = bench.compare({page: opening(page) for page in ("flame.html", "empty.html")})
    wall = costs["flame.html"].wall - costs["empty.html"].wall
    size_mb = (bench.folder / "flame.html").stat().st_size / 1e6
    bench.row(f"{what} ({size_mb:.1f} MB), beyond an empty page", seconds(max(wall, 0)),
              target="2 s", met=wall < 2)


def run(bench: Bench) -> None:
    data = recordings.mixed(bench)
    measure_pipeline(bench, data, f"{recordings.sample_count(bench, data):,} samples")
    measure_opening(bench, "Chromium opens and draws that page")
