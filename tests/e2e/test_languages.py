"""Names that real compilers of other languages mangle, and C names that only look like them."""
import subprocess

import pytest

from support.assembly import code_symbols, function, link, names_at, names_in_order
from support.made_up import counts
from support.places import needs


def shown_for(percore, folder, program, part):
    starts = sorted({at for at, name in code_symbols(program)
                     if part in name and "code_" not in name})
    return sorted(names_at(percore, folder, program, starts))


def test_ocaml(percore, folder):
    needs("ocamlopt")
    (folder / "churn.ml").write_text("""
        let[@inline never] mix_up n = n * 31
        let[@inline never] ( ++ ) a b = a + b
        let[@inline never] step n = n + 1
        let[@inline never] step n = step n + 2
        let () = exit (mix_up 1 ++ step 2)""")
    subprocess.run(["ocamlopt", "churn.ml", "-o", "churn"], cwd=folder, check=True)
    plus, entry, mix_up, *steps = shown_for(percore, folder, folder / "churn", "camlChurn")
    assert (plus, entry, mix_up) == ("Churn.++", "Churn.entry", "Churn.mix_up")
    assert len(set(steps)) == 2 and all(name.startswith("Churn.step{") for name in steps)
    raw, = (name for _, name in code_symbols(folder / "churn") if "mix_up" in name)
    assert counts(percore, "--symbols", raw)[0] == {"Churn.mix_up": 1}


def test_ada_beside_c(percore, folder):
    needs("gnatmake")
    work = "procedure Work (X : {}) is begin null; end;"
    sources = {"shop.ads": "package Shop is procedure Work (X : Integer); "
                           "procedure Work (X : Float); end Shop;",
               "shop.adb": f"package body Shop is {work.format('Integer')} "
                           f"{work.format('Float')} end Shop;",
               "shop_main.adb": "with Shop; procedure Shop_Main is begin Shop.Work (1); end;",
               "plain.c": "void shopping__list(void) {}"}
    for name, text in sources.items():
        (folder / name).write_text(text + "\n")
    subprocess.run("gcc -c plain.c && gnatmake -q shop_main.adb -largs plain.o", shell=True,
                   cwd=folder, check=True)
    assert shown_for(percore, folder, folder / "shop_main", "shop") == [
        "shop.work", "shop.work{2}", "shop_main", "shopping__list"]


@pytest.mark.sanitize
def test_d_gcj_and_names_that_only_look_mangled(percore, folder):
    plain = ["foo__bar", "fooS", "camlSomething", "camlSome__thing", "_ada_x", "_Default"]
    mangled = {"_D4shop5totalFiZv": "shop.total(int)", "_D4shop5totalFdZv": "shop.total(double)",
               "_D4shop5clearFiZv": "shop.clear", "_ZN4shop4Cart3addEJvi": "shop.Cart.add"}
    program = link(folder, {"a.s": "".join(map(function, [*plain, *mangled]))})
    assert names_in_order(percore, folder, program) == [*plain, *mangled.values()]


def test_cxx_name_of_many_kilobytes(percore, folder):
    tags = [f"some_tag_of_the_solver_no_{i}" for i in range(300)]
    text = "".join(f"struct {tag} {{}};" for tag in tags)
    text += f"template <class... T> void sweep() {{}} template void sweep<{','.join(tags)}>();"
    program = link(folder, {"a.cc": text})
    assert names_in_order(percore, folder, program) == [f"sweep<{', '.join(tags)}>"]
