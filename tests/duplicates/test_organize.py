import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_copies_are_found_and_another_shot_is_not(cli, album, tmp_path):
    with Image.open(album / "astronaut.jpg") as photo:
        photo.reduce(4).save(album / "small.jpg")
        photo.save(album / "rough.jpg", quality=30)
        photo.crop((90, 40, 400, 350)).save(album / "crop.jpg")
        photo.rotate(33, Image.Resampling.BICUBIC, expand=True).save(album / "turned.jpg")
        view = np.array([[1.05, 0.02, -9], [0, 1.02, -4], [1.5e-4, 0, 1]])
        shot = cv2.warpPerspective(
            np.asarray(photo), view, photo.size, borderMode=cv2.BORDER_REFLECT
        )
    Image.fromarray(shot).save(album / "shot.jpg")
    before = contents(album)
    result = cli("organize", album, "-o", tmp_path / "out", "--json").json()
    ((best, *others),) = result["duplicates"]
    assert Path(best).stem == "astronaut"
    assert sorted(Path(path).stem for path in others) == ["crop", "rough", "small", "turned"]
    with (tmp_path / "out/photos.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["path"] for row in rows if row["duplicate_of"] == best] == sorted(others)
    assert len({row["group"] for row in rows if row["path"] in (best, *others)}) == 1
    assert contents(album) == before


@pytest.mark.filterwarnings("ignore:.*has no features")
@pytest.mark.parametrize("k", ["auto", 5])
def test_groups_follow_content(cli, data, tmp_path, k):
    result = cli("organize", data / "textures/test", "-o", tmp_path, "-k", k, "--json").json()
    pairs = [
        (n, Path(path).parent.name) for n, group in enumerate(result["groups"]) for path in group
    ]
    assert len(pairs) == 50
    assert adjusted_rand_score(*zip(*pairs, strict=True)) > 0.8


@pytest.mark.parametrize("kind", ["--links", "--copies"])
def test_folders_are_refilled_and_lose_nothing_of_the_users(cli, album, kind):
    out = album / "sorted"
    (album / "more").mkdir()
    shutil.copy(album / "camera.jpg", album / "more/CAT.jpg")
    cli("organize", album, "-o", out, "-k", 2, kind, "--json").json()
    assert sorted(contents(out / "groups").values())[1:] == sorted(
        p.read_bytes() for p in album.rglob("*.jpg") if out not in p.parents
    )
    (note := out / "groups/1/note.txt").write_text("mine")
    (last_copy,) = out.glob("groups/*/coffee.jpg")
    (album / "coffee.jpg").unlink()
    result = cli("organize", album, "-o", out, "-k", 1, kind, "--json").json()
    assert len(result["groups"][0]) == 4
    assert note.read_text() == "mine"
    assert last_copy.exists() == (kind == "--copies")
    assert len(list(out.glob("groups/*/*.jpg"))) == 4 + (kind == "--copies")


def test_a_link_is_no_duplicate_and_an_edit_is_no_obstacle(cli, album, data):
    (album / "a-favourite.jpg").symlink_to("cat.jpg")
    for _ in range(3):
        result = cli(
            "organize", album, "-o", album / "sorted", "-k", 1, "--copies", "--json"
        ).json()
        assert sorted(Path(path).stem for path in result["groups"][0]) == [
            "astronaut",
            "camera",
            "cat",
            "coffee",
        ]
        assert result["duplicates"] == []
        shutil.copy(data / "photos/rocket.jpg", album / "camera.jpg")
