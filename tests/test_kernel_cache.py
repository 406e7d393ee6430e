"""Compiled kernels are reused when, and only when, nothing that went into them has changed."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import caching, config

import bovw
from bovw._native import cache, jit

_FILES = {
    "constants": "STEP = 1",
    "layout": "from typing import NamedTuple\nPair = NamedTuple('Pair', [('a', int), ('b', int)])",
    "ir": "def combine(b, x, y): return b.add(x, y)",
    "unrelated": "NAME = 'a'",
    "callee": """
from numba.extending import intrinsic
from bovw._native.jit import helper
from toy import ir
from toy.constants import STEP
@intrinsic
def combined(_, x, y):
    def emit(context, b, signature, args): return ir.combine(b, *args)
    return x(x, y), emit
@helper
def stepped(x, y): return combined(x, y) + STEP
""",
    "main": """
from bovw._native.jit import kernel
from toy import unrelated
from toy.callee import stepped
@kernel
def run(pair): return stepped(pair.a, pair.b)
""",
}


class Toy:
    """A package with one kernel, imported afresh for each run as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in _FILES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(_FILES[name].replace(old, new))

    def load(self, module="main"):
        self.forget()
        importlib.invalidate_caches()
        return importlib.import_module(f"toy.{module}"), importlib.import_module("toy.layout")

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def run(self, loaded=None):
        """The answer, and whether it took compiling."""
        main, layout = loaded or self.load()
        return main.run(layout.Pair(7, 2)), not main.run.stats.cache_hits

    def files(self):
        return sorted(self.folder.glob("__pycache__/*.nb?"))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    yield (toy := Toy(tmp_path / "toy"))
    toy.forget()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("unrelated", "'a'", "'b'"), (10, False)),
        (("constants", "1", "5"), (14, True)),
        (("ir", "b.add", "b.mul"), (15, True)),
        (("callee", "+ STEP", "- STEP"), (8, True)),
        (("main", "pair.b", "pair.a"), (15, True)),
        (("layout", "('a', int), ('b', int)", "('b', int), ('a', int)"), (10, True)),
    ],
    ids=lambda value: str(value[0]),
)
def test_an_edit_recompiles_what_it_reaches(toy, edit, expected):
    assert toy.run() == (10, True)
    toy.edit(*edit)
    assert toy.run() == expected
    assert toy.run() == (expected[0], False)
    assert len(toy.files()) == 1


def test_a_process_from_before_an_upgrade_leaves_nothing_stale(toy):
    running = toy.load()
    toy.edit("ir", "b.add", "b.mul")
    assert toy.run(running) == (10, True)
    assert toy.run() == (15, True)


def test_new_tools_compile_again(toy, monkeypatch):
    toy.run()
    monkeypatch.setattr(cache, "_TOOLS", ("another numba",))
    assert toy.run() == (10, True)


def test_files_of_a_module_that_is_gone_are_removed(toy):
    toy.run()
    (toy.folder / "__pycache__/main.run-5.py315.nbi").write_bytes(b"from numba's own cache")
    (toy.folder / "main.py").rename(toy.folder / "moved.py")
    toy.run(toy.load("moved"))
    assert [file.name.partition(".")[0] for file in toy.files()] == ["moved"]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-99], lambda data: data[:999] + bytes(99) + data[1098:]],
    ids=["empty", "short", "zeroed"],
)
def test_a_damaged_file_is_replaced(toy, damage):
    toy.run()
    (file,) = toy.files()
    file.write_bytes(damage(file.read_bytes()))
    assert [toy.run(), toy.run()] == [(10, True), (10, False)]


def test_a_file_that_can_be_neither_read_nor_written_stops_nothing(toy):
    toy.run()
    (file,) = toy.files()
    file.unlink()
    file.mkdir()
    assert toy.run() == (10, True)


def test_kernels_run_where_nothing_can_be_cached(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    doubled, said = jit.kernel(lambda number: 2 * number), []
    with (
        pytest.warns(bovw.BovwWarning, match="NUMBA_CACHE_DIR"),
        jit.announcing(lambda: said.append("compiling")),
    ):
        assert (doubled(2), doubled(0.25), said) == (4, 0.5, ["compiling"])


def checksums():
    found = {}
    for module in pkgutil.walk_packages(bovw.__path__, "bovw."):
        source = Path(module.module_finder.find_spec(module.name).origin).read_text()
        if "kernel\ndef " in source:
            for name, value in vars(importlib.import_module(module.name)).items():
                if isinstance(own := getattr(value, "_cache", None), cache.KernelCache):
                    found[f"{module.name}.{name}"] = own._checksum((), b"").hex()
    return found


def test_every_kernel_has_the_same_checksum_in_another_process():
    """Otherwise it would be compiled in every run, and nothing else would show it."""
    script = "import test_kernel_cache as t; print(*t.checksums().items(), sep='\\n')"
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {script}"
    theirs = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert len(theirs) > 20
    assert theirs == list(map(str, checksums().items()))
