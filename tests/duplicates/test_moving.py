"""Nothing is deleted or overwritten, whenever a run stops."""

import errno
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import bovw


def photos_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.jpg") if ".bovw" not in str(path)}


@pytest.fixture
def review(album, tmp_path):
    for folder in ("2025", "2026"):
        (album / folder).mkdir()
        for name in ("cat.jpg", "coffee.jpg"):
            os.utime(shutil.copy(album / name, album / folder), (2e9, 2e9))
    bovw.find_duplicates(album, tmp_path / "review")
    return tmp_path / "review"


@pytest.fixture(params=["one disk", "two disks"])
def disks(request, monkeypatch):
    def refused(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    if request.param == "two disks":
        monkeypatch.setattr(os, "link", refused)


def test_copies_go_and_come_back(cli, album, review, disks):
    before = photos_in(album)
    assert len(cli("move", review, "--to", album / "spare", "--json").json()["moved"]) == 4
    assert len(bovw.list_images(album)) == 4
    assert (album / "spare/album/2026/cat.jpg").exists()
    assert cli("move", review, "--to", album / "spare", "--json").json() == {
        "moved": [],
        "left": [],
    }
    assert len(cli("restore", album / "spare", "--json").json()["moved"]) == 4
    assert photos_in(album) == before


def test_a_change_on_either_side_keeps_a_copy_in_place(album, review, tmp_path):
    (album / "cat.jpg").write_bytes(b"edited")
    (album / "2025/coffee.jpg").write_bytes(b"edited")
    moves = bovw.move_copies(review, tmp_path / "spare")
    assert (list(moves.moved), len(moves.left)) == ([album / "2026/coffee.jpg"], 3)


def test_a_kept_file_that_became_a_link_to_its_copy_protects_it(album, review, tmp_path):
    (album / "cat.jpg").unlink()
    (album / "cat.jpg").symlink_to("2025/cat.jpg")
    bovw.move_copies(review, tmp_path / "spare")
    assert (album / "cat.jpg").exists()


def test_a_choice_that_keeps_nothing_moves_nothing(review, tmp_path):
    choice = json.loads((review / "duplicates.json").read_text().replace("true", "false"))
    (tmp_path / "choice.json").write_text(json.dumps(choice))
    assert bovw.move_copies(tmp_path / "choice.json", tmp_path / "spare").moved == {}


def test_a_new_file_in_the_old_place_is_not_overwritten(album, review, tmp_path):
    bovw.move_copies(review, tmp_path / "spare")
    (album / "2025/cat.jpg").write_bytes(b"new")
    assert [path.name for path in bovw.restore_copies(tmp_path / "spare").left] == ["cat.jpg"]
    assert (album / "2025/cat.jpg").read_bytes() == b"new"
    (album / "2025/cat.jpg").unlink()
    assert len(bovw.restore_copies(tmp_path / "spare").moved) == 1


@pytest.mark.parametrize("n_steps", range(8))
def test_a_stop_at_any_step_can_be_undone(album, review, tmp_path, disks, monkeypatch, n_steps):
    before, steps, unlink = photos_in(album), iter(range(n_steps)), Path.unlink

    def interrupted(path, **options):
        next(steps)
        unlink(path, **options)
        next(steps)

    with monkeypatch.context() as stopped, suppress(StopIteration, RuntimeError):
        stopped.setattr(
            Path,
            "unlink",
            lambda p, **o: interrupted(p, **o) if p.suffix == ".jpg" else unlink(p, **o),
        )
        bovw.move_copies(review, tmp_path / "spare")
    assert bovw.restore_copies(tmp_path / "spare").left == {}
    assert (photos_in(album), photos_in(tmp_path / "spare")) == (before, {})
