import os
import shutil
import subprocess
import sys

import pytest

import bovw

COUNTS = "added", "changed", "moved", "removed", "unchanged"


@pytest.fixture
def update(cli, album):
    def run(*arguments):
        result = cli("index", album, "-o", album.parent / "a.index", "--json", *arguments).json()
        return tuple(result[name] for name in COUNTS), result["rebuilt"]

    run()
    return run


@pytest.fixture
def extractions(monkeypatch):
    calls, describe = [], bovw.SIFT._describe
    monkeypatch.setattr(bovw.SIFT, "_describe", lambda *a: calls.append(1) or describe(*a))
    return calls


def best(cli, index, query):
    (answer,) = cli("search", index, query, "--json").json()
    return answer["hits"][0]["path"] if answer["matched"] else None


def test_only_what_is_new_is_extracted(cli, album, update, extractions, data):
    shutil.copy(data / "photos/rocket.jpg", album)
    shutil.copy(data / "photos/galaxies.jpg", album / "camera.jpg")
    (album / "pets").mkdir()
    (album / "cat.jpg").rename(album / "pets/tom.jpg")
    (album / "coffee.jpg").unlink()
    os.utime(album / "astronaut.jpg")
    assert update() == ((1, 1, 1, 1, 1), False)
    assert update() == ((0, 0, 0, 0, 4), False)
    assert len(extractions) == 2
    places = {
        "rocket": "rocket",
        "galaxies": "camera",
        "cat": "pets/tom",
        "coffee": None,
        "camera": None,
    }
    for name, place in places.items():
        found = best(cli, album.parent / "a.index", data / f"photos/{name}.jpg")
        assert found == (place and str(album / f"{place}.jpg"))
    assert sorted(path.name for path in album.parent.iterdir()) == ["a.index", "album"]


def test_a_change_of_the_same_size_and_date_is_noticed(album, update):
    path = album / "cat.jpg"
    before, content = path.stat(), bytearray(path.read_bytes())
    content[15] ^= 1  # the pixel density
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert update()[0] == (0, 1, 0, 0, 3)


def test_swapped_names_are_two_moves(album, update, extractions):
    for old, new in (("cat", "spare"), ("coffee", "cat"), ("spare", "coffee")):
        (album / f"{old}.jpg").rename(album / f"{new}.jpg")
    assert (update()[0], extractions) == ((0, 0, 2, 0, 2), [])


def test_an_outgrown_vocabulary_is_learned_again(cli, album, update, data):
    shutil.copytree(data / "textures/test/gravel", album / "gravel")
    result = cli("index", album, "-o", album.parent / "a.index")
    assert "outgrown its vocabulary" in result.out
    at_once = bovw.ImageIndex(random_state=0).fit(album)
    assert bovw.load(album.parent / "a.index").n_words_ == at_once.n_words_


def test_a_changed_setting_rebuilds_and_then_stays(album, update):
    assert update("--set", "extractor=orb")[1] is True
    assert update() == update("--set", "extractor=orb") == ((0, 0, 0, 0, 4), False)
    assert bovw.load(album.parent / "a.index").source_ == "ORB"


def test_an_index_moves_with_its_collection_or_alone(cli, album, update, tmp_path, extractions):
    alone = shutil.copy(album.parent / "a.index", tmp_path)
    assert best(cli, alone, album / "cat.jpg") == str(album / "cat.jpg")
    home = shutil.copytree(album.parent, tmp_path / "new")
    assert best(cli, home / "a.index", album / "cat.jpg") == str(home / "album/cat.jpg")
    extractions.clear()
    assert cli("index", home / "album", "-o", home / "a.index", "--json").json()["unchanged"] == 4
    assert not extractions


def test_two_updates_at_once_lose_nothing(album, update, data):
    index = album.parent / "a.index"
    command = [sys.executable, "-m", "bovw", "index", "-q", "-o", index]
    runs = [
        subprocess.Popen([*command, data / f"photos/{name}.jpg"]) for name in ("rocket", "galaxies")
    ]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert bovw.load(index).n_images_ == 6


def test_a_failed_update_leaves_the_index_whole(cli, album, update, data):
    before = (index := album.parent / "a.index").read_bytes()
    shutil.copy(data / "photos/rocket.jpg", album)
    (album / "torn.jpg").write_bytes(b"\xff\xd8")
    assert "torn.jpg" in cli("index", album, "-o", index, "--strict").error()
    assert index.read_bytes() == before
    assert update()[0] == (1, 0, 0, 0, 4)


def test_a_model_is_no_index(cli, album, model_file):
    assert "--rebuild" in cli("index", album, "-o", model_file).error()
    assert "bovw index" in cli("search", model_file, album).error()


def test_an_unplugged_drive_stays_and_a_renamed_folder_is_followed(cli, album, update, data):
    index, drive = album.parent / "a.index", album.parent / "drive"
    shutil.copytree(data / "queries", drive)
    cli("index", drive, "-o", index)
    drive.rename(album.parent / "elsewhere")
    assert "2 indexed images are out of reach" in cli("index", album, "-o", index).err
    drive.mkdir()  # as a mount point is left
    assert "2 indexed images are out of reach" in cli("index", album, "-o", index).err
    assert "use --rebuild" in cli("index", album, "-o", index, "--seed", 5).error()
    (album.parent / "elsewhere/snapshot.jpg").unlink()
    result = cli("index", album.parent / "elsewhere", "-o", index, "--json").json()
    assert (result["moved"], result["removed"], result["images"]) == (1, 1, 5)


def test_an_index_is_not_taken_in_by_other_photos_of_the_same_names(cli, album, update, tmp_path):
    shutil.copytree(album.parent, tmp_path / "other")
    for path in (tmp_path / "other/album").iterdir():
        path.write_bytes(b"another photo")
    assert best(cli, tmp_path / "other/a.index", album / "cat.jpg") == str(album / "cat.jpg")


def test_bad_files_and_our_own_results_are_no_reason_to_rebuild(cli, album, update):
    for number in range(10):
        (album / f"{number}.jpg").write_bytes(b"torn")
    (album / "loop.jpg").symlink_to("loop.jpg")
    assert cli("segment", album / "cat.jpg", "-o", album / "segments").status == 0
    assert cli("organize", album, "-o", album / "sorted", "--copies").status == 0
    assert update() == ((0, 0, 0, 0, 4), False)
