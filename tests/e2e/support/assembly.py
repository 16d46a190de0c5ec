"""Programs that are made only to hold symbols, and what percore calls their addresses."""
import re

from support.made_up import MadeUp, names, tool


def link(folder, sources, *flags, compiler="gcc", output="program"):
    """Builds a shared object from texts by their file names."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text + "\n")
    tool(compiler, "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,noexecstack",
         *(folder / name for name in sources), *flags, "-o", folder / output)
    return folder / output


def function(name, binding="globl"):
    """A function of four bytes, for GNU as."""
    return f'.{binding} "{name}"; .type "{name}",%function; "{name}": .long 0; .size "{name}",4\n'


def code_symbols(program):
    """The address and name of each, by address. A name may repeat."""
    return [(int(address, 16), name) for address, name
            in re.findall(r"^(\w+) [tTwW] (.*)$", tool("nm", "-n", program), re.MULTILINE)]


def names_at(percore, folder, program, addresses, *options):
    MadeUp().run(program, addresses).save(folder)
    return names(percore, *options)


def names_in_order(percore, folder, program, *options):
    """What is shown for each address at which a symbol starts."""
    starts = sorted({address for address, _ in code_symbols(program)})
    return names_at(percore, folder, program, starts, *options)
