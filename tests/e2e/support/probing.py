"""Programs for probes. A probe hits every process that runs its file, so each test has copies."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

needs_uprobes = pytest.mark.skipif(not Path("/sys/bus/event_source/devices/uprobe").exists(),
                                   reason="the kernel has no uprobes")

RELEASE = ('for p; do echo >/proc/$p/fd/0; done; '
           'for p; do until grep -q "^State:.Z" /proc/$p/status; do sleep 0.01; done; done')

GO = """package main

type Cart struct{ n int }

//go:noinline
func (c *Cart) Add(a, b int) { c.n += a + b }

func main() {
    c := &Cart{}
    for i := 1; i <= 10; i++ {
        c.Add(i, 7)
    }
}
"""

RUST = """mod shop {
    #[inline(never)]
    pub fn total(items: &[u64], at: usize) -> u64 { items[at] + 1 }
    #[inline(never)]
    pub fn check(i: usize) { if i == 99 { panic!("too many: {}", i) } }
}
fn main() {
    for i in 0..10 {
        std::hint::black_box(shop::total(std::hint::black_box(&[1; 10]), std::hint::black_box(i)));
        shop::check(std::hint::black_box(i));
    }
}
"""


def private(program, folder, name=None):
    return Path(shutil.copy(program, folder / (name or program.name)))


def private_libc(folder):
    """The environment in which programs load a copy of libc that nobody else has."""
    path = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    (folder / "lib").mkdir()
    shutil.copy(path, folder / "lib")
    return {"LD_LIBRARY_PATH": str(folder / "lib")}


def with_library(workload, folder):
    """probed, which finds libprobed.so.1 through its RUNPATH."""
    library = workload("probed", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libprobed.so.1")
    (folder / "own").mkdir()
    private(library, folder / "own", "libprobed.so.1")
    return private(workload("probed", "-Wl,--no-as-needed,-rpath,$ORIGIN/own", library), folder)


def waiting(run, *words, **options):
    """Starts a program, and lets it come to its word "wait"."""
    process = run.start(*words, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "waiting\n"
    return process


def release(*processes):
    """A command that lets those go on, and ends when they have."""
    return ("--", "sh", "-c", RELEASE, "sh", *(process.pid for process in processes))


def counts_in(text):
    """Of stat -j."""
    rows = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    return {row["event"]: int(float(row["counter-value"])) for row in rows}


def count(percore, events, *words, **options):
    return counts_in(percore("stat", "-j", "-e", events, *words, **options).stderr)
