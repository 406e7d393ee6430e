"""A run replaces only the results of its own inputs, all at once, and takes none for input."""

import csv
import ntpath
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import bovw
from bovw._runtime import stored
from bovw.io import identity, sorted_folders


@pytest.fixture(autouse=True)
def days(data, tmp_path, monkeypatch):
    """Two days' photos, which the camera has named alike."""
    monkeypatch.chdir(tmp_path)
    for day, texture in (("monday", "brick"), ("tuesday", "gravel")):
        Path(day).mkdir()
        for number in range(3):
            shutil.copy(data / f"textures/test/{texture}/0{number}.jpg", f"{day}/IMG_{number}.jpg")


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def listed(table="out/areas.csv"):
    rows = csv.DictReader(Path(table).read_text().splitlines())
    return sorted({Path(row["path"]).as_posix() for row in rows})


@pytest.mark.parametrize("has_record", [True, False], ids=["recorded", "unrecorded"])
@pytest.mark.parametrize("job", ["segment", "segment --shared", "organize --copies"])
def test_another_survey_is_refused(cli, job, has_record):
    assert cli(*job.split(), "monday", "-o", "out").status == 0
    for record in [] if has_record else Path("out").glob(".*.inputs"):
        record.unlink()
    before = contents()
    assert f"other input, monday{os.sep}IMG_0" in cli(*job.split(), "tuesday", "-o", "out").error()
    assert contents() == before


@pytest.mark.parametrize("job", ["segment", "segment --shared", "organize --links"])
def test_the_same_survey_may_be_edited_grown_and_moved(cli, job, data, monkeypatch):
    def rerun(folder, k):
        assert cli(*job.split(), folder, "-o", "out", "-k", k).status == 0
        table = "out/areas.csv" if "segment" in job else "out/photos.csv"
        assert listed(table) == sorted(path.as_posix() for path in Path(folder).iterdir())

    rerun("monday", 2)
    shutil.copy("tuesday/IMG_0.jpg", "monday")
    shutil.copy(data / "textures/test/grass/00.jpg", "monday/new.jpg")
    Path("monday/IMG_1.jpg").unlink()
    rerun("monday", 1)
    Path("monday").rename("day1")
    rerun("day1", 2)
    Path("project").mkdir()
    shutil.move("day1", "project"), shutil.move("out", "project")
    monkeypatch.chdir("project")
    shutil.copy(data / "textures/test/grass/01.jpg", "day1/new.jpg")
    rerun("day1", 1)


def test_photos_of_other_names_share_a_folder_and_its_table(cli):
    Path("tuesday/IMG_0.jpg").rename("=late.jpg")
    cli("segment", "=late.jpg", "-o", "out", "-k", 2)
    cli("segment", "monday", "-o", "out", "-k", 2)
    Path("=late.jpg").unlink()  # as when the card is taken out
    cli("segment", "monday/IMG_1.jpg", "-o", "out", "-k", 3)
    rows = csv.DictReader(Path("out/areas.csv").read_text().splitlines())
    names = [Path(row["path"]).stem for row in rows]
    assert [names.count(name) for name in ("'=late", "IMG_0", "IMG_1", "IMG_2")] == [2, 2, 3, 2]


def test_a_palette_is_replaced_only_by_its_own_photos(cli):
    cli("segment", "monday/IMG_0.jpg", "-o", "out", "--shared")
    assert "palette.bovw came from" in (
        cli("segment", "tuesday/IMG_1.jpg", "-o", "out", "--shared").error()
    )
    cli("segment", "tuesday/IMG_1.jpg", "-o", "out", "--palette", "out/palette.bovw")
    assert listed() == ["monday/IMG_0.jpg", "tuesday/IMG_1.jpg"]


@pytest.mark.parametrize("fault", [OSError(28, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("job", "change"),
    [
        ("segment monday -o out --shared --masks --report out/a.html", "-k"),
        ("organize monday tuesday -o out --copies", "-k"),
        ("predict model.bovw monday/IMG_0.jpg -o out/a.csv --report out/a.html", "--top"),
    ],
)
def test_a_failure_at_the_last_file_changes_none(cli, model_file, monkeypatch, job, change, fault):
    def shown():
        return {path: each for path, each in contents().items() if not path.name.startswith(".")}

    def write_text(path, text, *options):
        if text.startswith("<!DOCTYPE"):
            raise fault
        return real(path, text, *options)

    cli(*job.split(), change, 3)
    before, real = shown(), Path.write_text
    with monkeypatch.context() as failing:
        failing.setattr(Path, "write_text", write_text)
        assert cli(*job.split(), change, 2).status in (1, 130)
    assert shown() == before
    assert cli(*job.split(), change, 2).status == 0
    assert shown() != before
    assert {path.suffix for path in Path("out").rglob(".*")} <= {".inputs", ".json"}


def test_a_bad_photo_under_strict_changes_nothing(cli):
    cli("segment", "monday", "-o", "out")
    before = contents()
    Path("monday/IMG_2.jpg").write_bytes(b"torn")
    assert "IMG_2" in cli("segment", "monday", "-o", "out", "-k", 2, "--strict", "-j", 1).error()
    assert contents() == before


def test_a_photo_that_vanishes_is_not_copied(cli, monkeypatch):
    def copy(source, target):
        Path("monday/IMG_1.jpg").unlink(missing_ok=True)
        real(source, target)

    real = shutil.copyfile
    monkeypatch.setattr(sorted_folders.shutil, "copyfile", copy)
    result = cli("organize", "monday", "-o", "out", "--copies", "-k", 1)
    assert (result.status, result.err.count("IMG_1.jpg")) == (0, 1)
    assert "skipped 1" in result.err
    assert sorted(os.listdir("out/groups/0")) == ["IMG_0.jpg", "IMG_2.jpg"]  # noqa: PTH208


@pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX permissions")
def test_links_and_copies_take_turns_and_harm_no_photo(cli):
    Path("monday/IMG_0.jpg").chmod(0o600)
    before, entry = contents("monday"), Path("out/groups/0/IMG_0.jpg")
    for kind in ("--links", "--copies", "--links", "--copies"):
        assert cli("organize", "monday", "-o", "out", "-k", 1, kind).status == 0
        assert (entry.is_symlink(), entry.stat().st_mode & 0o777) == (kind == "--links", 0o600)
    assert "is in the output" in cli("organize", "out/groups", "-o", "out").error()
    assert "Removed 3 earlier" in cli("organize", "monday", "-o", "out").out
    assert not Path("out/groups").exists()
    assert contents("monday") == before


def test_our_pictures_and_copies_are_input_only_when_named(cli):
    photos = bovw.list_images("monday")
    cli("segment", "monday", "-o", "monday/colors", "--masks")
    cli("organize", "monday", "-o", "monday/sorted", "--copies")
    assert bovw.list_images("monday") == photos
    assert len(bovw.list_images("monday/sorted/groups")) == 3
    assert len(bovw.list_images("monday/colors/IMG_0.labels.png")) == 1
    with pytest.raises(bovw.BovwError, match="only the results of an earlier run"):
        bovw.list_images("monday/colors")


def test_names_that_a_mac_takes_for_one_get_their_own_results(cli):
    Path("in").mkdir()
    for number, name in enumerate(["caf\xe9.jpg", "cafe\u0301.jpg", "CAF\xc9.jpg"]):
        shutil.copy(f"monday/IMG_{number}.jpg", f"in/{name}")
    count = len(bovw.list_images("in"))  # fewer, on such a disk
    cli("segment", "in", "-o", "out")
    cli("organize", "in", "-o", "out", "--copies", "-k", 1)
    for pattern in ("*.labels.png", "groups/0/*"):
        assert len({identity.folded(path) for path in Path("out").glob(pattern)}) == count


@pytest.mark.skipif(Path(__file__.upper()).exists(), reason="simulates what this disk does")
def test_one_file_spelled_in_two_cases_counts_once(cli):
    shutil.copytree("monday", "Monday", copy_function=os.link)
    found = cli("organize", "monday", "Monday", "-o", "out", "--json").json()
    assert (sum(map(len, found["groups"])), found["duplicates"]) == (3, [])
    assert len(cli("segment", "monday", "Monday", "-o", "colors", "--json").json()) == 3
    cli("index", "monday", "-o", "a.index")
    assert cli("index", "Monday", "-o", "a.index", "--json").json()["images"] == 3


def test_there_is_a_way_to_another_drive(monkeypatch):
    monkeypatch.setattr(identity, "os", SimpleNamespace(path=ntpath))
    assert identity.way_to(r"D:\photos\a.jpg", r"C:\out") == r"D:\photos\a.jpg"
    assert identity.way_to(r"C:\photos\a.jpg", r"c:\out") == r"..\photos\a.jpg"


def test_commands_work_with_photos_on_another_drive(cli, monkeypatch):
    def relpath(path, start=os.curdir):
        if ("monday" in str(path)) != ("monday" in str(start)):
            raise ValueError("path is on mount 'D:', start on mount 'C:'")
        return real(path, start)

    real = os.path.relpath
    monkeypatch.setattr(os.path, "relpath", relpath)
    for job in ("segment", "organize --copies", "organize --copies"):
        assert cli(*job.split(), "monday", "-o", "out").status == 0
    assert len(list(Path("out").glob("groups/*/*"))) == 3
    cli("index", "monday", "-o", "a.index")
    (answer,) = cli("search", shutil.move("a.index", "out"), "monday/IMG_0.jpg", "--json").json()
    assert answer["hits"][0]["path"] == str(Path("monday/IMG_0.jpg").resolve())


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads the open files from /proc")
def test_as_on_windows_no_open_file_is_replaced(cli, monkeypatch):
    def replace(source, target):
        held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        held += Path("/proc/self/maps").read_text().split()
        if {os.path.realpath(source), os.path.realpath(target)} & set(held):
            raise PermissionError(13, "Access is denied")
        real(source, target)

    real = os.replace
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(stored, "_OPENS_FOR_EACH_READ", True)
    for folder in ("monday", "tuesday", shutil.copytree("monday", "again")):
        assert cli("index", folder, "-o", "a.index").status == 0
    bovw.save(index := bovw.load("a.index"), "a.index")
    for each in (index, bovw.load("a.index")):
        assert each.search("tuesday/IMG_1.jpg")[0].path == Path("tuesday/IMG_1.jpg").resolve()


def test_a_converted_photo_replaces_its_own_pictures(cli):
    cli("segment", "monday", "-o", "out")
    Image.fromarray(np.zeros((9, 9), np.uint8)).save("monday/IMG_0.png")
    assert "came from" in cli("segment", "monday/IMG_0.png", "-o", "out").error()
    Path("monday/IMG_0.jpg").unlink()
    cli("segment", "monday", "-o", "out")
    assert listed() == ["monday/IMG_0.png", "monday/IMG_1.jpg", "monday/IMG_2.jpg"]
