"""Records programs whose call chains are known, and reads their stacks."""
from collections import Counter

OPTIMISED = ("-O2", "-fomit-frame-pointer", "-fno-builtin")
RECORD = ("record", "-e", "cpu-clock:u", "-F", "1000")
EVERY_FAULT = ("-e", "page-faults:u", "-c", "1", "-m", "8M", "--call-graph", "dwarf,1024")
PLAIN = "leaf middle outer main"


def stacks(reader, *args, fields="ip,sym"):
    """For each sample, its frames from the leaf, as the words after the address."""
    text = reader("script", "--no-inline", "-F", fields, *args).stdout
    return [[line.split(None, 1)[1] for line in block.strip().splitlines()]
            for block in text.split("\n\n") if block.strip()]


def chains(reader, leaf, *args):
    """How often each chain below this function was seen, as one line of names."""
    found = Counter(" ".join(stack[stack.index(leaf):])
                    for stack in stacks(reader, *args) if leaf in stack)
    assert sum(found.values()) > 20
    return found


def only_chain(reader, *args):
    chain, = chains(reader, "leaf", *args)
    return chain


def record(percore, *command, graph="dwarf"):
    return percore(*RECORD, "--call-graph", graph, *command)
