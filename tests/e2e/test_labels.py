"""Code written in assembly: labels, symbols without a size, and return addresses without a call."""
import platform
import re

import pytest

from support.assembly import code_symbols, link, names_at
from support.made_up import counts, functions, tool
from support.places import needs
from support.page_faults import FAULTS

X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")


def names_by_symbol(percore, folder, program):
    symbols = code_symbols(program)
    shown = names_at(percore, folder, program, [at for at, _ in symbols])
    return {name: each for (_, name), each in zip(symbols, shown)}


@X86
@pytest.mark.sanitize
def test_nasm(percore, folder):
    needs("nasm")
    (folder / "k.asm").write_text("""
        %macro again 0
        %%more: dec ecx
                jnz %%more
        %endmacro
        global mix:function, mix_rows:function
        mix_rows:
        mix:    mov ecx, 9
        .first: again
                ret
        .tail:  ret
        helper:
        .start: inc eax
                ret
        .end:   ret
        step@two: ret
        """)
    tool("nasm", "-f", "elf64", folder / "k.asm")
    program = link(folder, {}, folder / "k.o")
    found = names_by_symbol(percore, folder, program)
    assert found == {name: "helper" if "helper" in name else name if "two" in name else "mix_rows"
                     for name in found}
    assert counts(percore)[0] == {"mix_rows": 5, "helper": 3, "step@two": 1}
    code = percore("annotate", "--stdio", "mix_rows").stdout
    assert len(re.findall(r"\bret", code)) == 2


GNU_AS = """
    .globl outer; .type outer,%function
    outer:  {step}
    .Lkept: {step}
    1:      {step}
            .p2align 5
    loop:   {step}
            {leave}
            .p2align 5
    helper: {step}
    inner:  ret
    """


@pytest.mark.parametrize("machine, step, leave", [
    *(("x86_64", "mov $1000000,%ecx", leave) for leave in (
        "ret", "jmp outer", "jmp *%rax", "jmp *8(%rax,%rbx)", "call *%rax", "ud2", "ret $8")),
    ("i386", "inc %eax", "ret"),
    *(("aarch64", "add x0,x0,1", leave) for leave in ("ret", "b 1b", "br x1", "ret; .word 0"))])
def test_label_is_a_part_of_the_function_that_runs_into_it(percore, folder, machine, step, leave):
    needs("clang", "ld.lld", "llvm-nm")
    program = link(folder, {"a.s": GNU_AS.format(step=step, leave=leave)}, "-Wa,-L",
                   f"--target={machine}-linux-gnu", "-fuse-ld=lld", "-Wl,--discard-none",
                   compiler="clang")
    at = {name: int(address, 16) for address, name
          in re.findall(r"^(\w+) [tT] (.*)$", tool("llvm-nm", program), re.MULTILINE)}
    code = range(at["outer"], at["inner"] + 1, 4 if machine == "aarch64" else 1)
    assert names_at(percore, folder, program, code) == [
        "outer" if each < at["helper"] else "helper" if each < at["inner"] else "inner"
        for each in code]


def test_symbol_without_a_size_ends_where_a_stripped_function_starts(percore, folder):
    program = link(folder, {"a.s": ".globl sizeless; .type sizeless,%function; sizeless: nop; ret",
                            "b.c": "static __attribute__((used)) int hot(int x) { return x; }"})
    at = functions(program)
    tool("strip", "-x", program)
    addresses = [at["sizeless"], at["sizeless"] + 1, at["hot"], at["hot"] + 4]
    assert names_at(percore, folder, program, addresses) == 2 * ["sizeless"] + 2 * ["[unknown]"]
    assert sorted(counts(percore)[0].values()) == [2, 2]


def test_symbol_of_a_section_that_is_not_loaded_names_no_code(percore, folder):
    notes = "".join(f".type n{i},%object; .size n{i},4; n{i}: .long 0\n" for i in range(4096))
    program = link(folder, {"a.c": "int hot(int x) { return x; }",
                            "b.s": '.section .meta,"",%progbits\n' + notes})
    assert names_at(percore, folder, program, [functions(program)["hot"] + 4]) == ["hot"]


@X86
@pytest.mark.parametrize("padding, caller", [("nop", "restorer"), ("", "[unknown]")])
def test_signal_handler_is_not_called_by_what_lies_before_its_restorer(percore, workload, padding,
                                                                       caller):
    percore(*FAULTS, "-g", workload("planted", f'-DPADDING="{padding}"'))
    stacks = percore("script", "-F", "ip,sym").stdout
    assert stacks.count(" in_handler\n") >= 100 and "never_runs" not in stacks
    assert set(re.findall(r" in_handler\n\s+\w+ (.*)", stacks)) == {caller}
    folded = percore("export", "--format", "folded", "-o", "-").stdout
    assert "never_runs" not in folded and (";restorer;in_handler" in folded) == bool(padding)
