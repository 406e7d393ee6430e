"""The manual's examples run, and its reference is current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    for name in ("data", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^bovw (.*)", code if language == "sh" else "", re.MULTILINE):
            result = cli(*shlex.split(line, comments=True))
            assert result.status == 0, result.err


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    assert generator["page"]() == generator["PAGE"].read_text("utf-8")
