"""The demo's reports, opened in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

import bovw
from bovw.app.launch import prepare
from bovw.report.duplicates import write_duplicates_report

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
PAGES = ["words", "textures", "predictions", "colors", "regions", "search"]
PAGES += ["organized/report", "clusters/report", "duplicates/report", "loops"]

# The page is put in a frame, because a headless window cannot be as narrow as a phone.
PROBE = """<iframe style="width: {width}px; height: 900px" srcdoc="{page}"></iframe><pre></pre>
<script>onload = () => {{
  const page = frames[0].document, images = [...page.images];
  document.querySelector("pre").textContent = JSON.stringify({{
    drawn: images.filter(image => image.naturalWidth && image.src.startsWith("data:")).length,
    images: images.length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    inFirstRow: images.filter(image => image.y === images[0].y).length,
  }});
  document.querySelector("iframe").remove();
}}</script>"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    prepare("demo", flags={"output": folder}).perform()
    return folder


def opened(page, width, scratch, probe=PROBE):
    probe = probe.format(width=width, page=html.escape(page.read_text("utf-8")))
    (scratch / "probe.html").write_text(probe, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking dump-dom"
    flags += " virtual-time-budget=3000 disable-component-update disable-sync"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [
        BROWSER,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={scratch}/profile",
    ]
    command.append((scratch / "probe.html").as_uri())
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(re.search(r"<pre>(.+?)</pre>", dom.rpartition("</iframe>")[2])[1])


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("width", [1200, 375])
def test_a_page_draws_its_pictures_and_fits_the_screen(demo, tmp_path, name, width):
    seen = opened(demo / f"{name}.html", width, tmp_path)
    assert seen["drawn"] == seen["images"] > 0
    assert seen["overflow"] == 0
    if name in ("colors", "regions"):
        assert seen["inFirstRow"] == (3 if width > 1000 else 1)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_no_path_from_the_root(demo, data, name):
    page = (demo / f"{name}.html").read_text("utf-8")
    page = re.sub(r'"path": "[^"]*"', "", page)  # which a saved choice of duplicates needs
    assert data.as_posix() not in page
    assert name != "search" or "photos/cat.jpg" in page


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_name_stays_text(cli, data, tmp_path):
    photo = shutil.copy(data / "photos/cat.jpg", tmp_path / "<b>\x1b[31m.jpg")
    result = cli("segment", photo, "-o", tmp_path / "out", "--report", tmp_path / "a.html")
    assert "&lt;b&gt;" in (tmp_path / "a.html").read_text("utf-8")
    assert r"<b>\x1b[31m.jpg" in result.out


REVIEWER = """<iframe style="width: {width}px; height: 900px" srcdoc="{page}"></iframe><pre></pre>
<script>onload = () => {{
  const page = frames[0].document, [first, second] = page.querySelectorAll("input");
  const say = text => document.querySelector("pre").textContent = JSON.stringify({{
    drawn: page.querySelectorAll("section").length, bold: page.querySelectorAll("main i").length,
    ticks: [first.checked, second.checked], choice: encodeURIComponent(text),
  }});
  // A real Blob is read asynchronously, which may be after the page has been dumped.
  frames[0].Blob = function (parts) {{ this.text = parts.join(""); }};
  frames[0].URL.createObjectURL = file => (say(file.text), "#");
  frames[0].HTMLAnchorElement.prototype.click = () => {{}};
  for (const tick of [second, first, second]) tick.click();
  page.getElementById("save").click();
}}</script>"""


@pytest.mark.skipif(BROWSER is None or os.name == "nt", reason="needs Chromium, and any name")
def test_a_choice_made_on_the_page_is_carried_out(album, tmp_path):
    copy = Path(shutil.copy(album / "cat.jpg", album / "<i>cat & co'.jpg"))
    found = bovw.find_duplicates(album, tmp_path / "out")
    many = replace(found, sets=found.sets * 10_000)
    write_duplicates_report(page := tmp_path / "a.html", tmp_path / "out", many, None)
    seen = opened(page, 1200, tmp_path, REVIEWER)
    assert (seen["drawn"], seen["bold"], seen["ticks"]) == (30, 0, [False, True])
    sets = json.loads(unquote(seen["choice"]))["bovw duplicates"]
    assert len(sets) == 10_000
    (tmp_path / "choice.json").write_text(json.dumps({"bovw duplicates": sets[:1]}))
    assert [*bovw.move_copies(tmp_path / "choice.json", tmp_path / "spare").moved] == [
        album / "cat.jpg"
    ]
    assert copy.exists()
