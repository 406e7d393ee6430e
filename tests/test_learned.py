"""With the real networks."""

import shutil

import numpy as np
import pytest

import bovw
from bovw._runtime import disk_cache
from bovw.features import learned, weights

pytestmark = [pytest.mark.learned, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache.DiskCache, "folder", tmp_path / "cache")
    monkeypatch.setattr(learned, "_cache", disk_cache.DiskCache("learned"))
    return tmp_path / "cache"


@pytest.fixture
def runs(monkeypatch):
    """The size of each batch that the network gets."""
    sizes, run = [], learned.network.run
    monkeypatch.setattr(learned.network, "run", lambda *a: sizes.append(len(a[1])) or run(*a))
    return sizes


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
@pytest.mark.parametrize(
    "encoder", [bovw.Histogram(32), bovw.VLAD(8), bovw.Fisher(4, pca=16), bovw.Pooled(4)]
)
def test_any_encoder_classifies_from_a_few_images(name, encoder, train, held_out):
    vectorizer = bovw.ImageVectorizer(bovw.Learned(name, 112), encoder)
    model = bovw.ImageClassifier(vectorizer, bovw.SVM(), 0).fit(train[0][::2], train[1][::2])
    assert model.score(held_out[0][::2], held_out[1][::2]) >= 0.85


def test_patches_are_where_they_say(photo):
    whole, flipped = (bovw.Learned().extract(each) for each in (photo, photo[:, ::-1]))
    nearest = bovw.cluster.Codebook(flipped.descriptors).nearest(whole.descriptors)[0][:, 0]
    gaps = (
        flipped.keypoints[nearest, :2] * (-1, 1) + (photo.shape[1] - 1, 0) - whole.keypoints[:, :2]
    )
    assert np.median(np.linalg.norm(gaps, axis=1)) < 15


def test_the_network_sees_each_image_once(cli, data, tmp_path, train, runs, monkeypatch):
    model, cat = tmp_path / "model.bovw", data / "photos/cat.jpg"
    for _ in range(2):
        cli("train", data / "textures/train", "-c", "learned", "-o", model, "--json").json()
        monkeypatch.setattr(learned, "_cache", disk_cache.DiskCache("learned"))
    assert sum(runs) == len(train[0])
    assert max(runs) > 4
    found = cli("predict", model, cat, data / "textures/test/grass/00.jpg", "--json").json()
    assert [each["unfamiliar"] for each in found] == [True, False]
    why = bovw.load(model).explain(cat)
    assert why.heat_map().sum() + why.baseline == pytest.approx(why.score, abs=1e-3)


def test_a_model_refuses_other_weights(tmp_path, photos):
    folder = shutil.copytree(
        weights.find_weights(bovw.Learned.model, None, None).folder, tmp_path / "n"
    )
    vectorizer = bovw.ImageVectorizer(bovw.Learned(str(folder), 56), bovw.VLAD(2))
    bovw.save(vectorizer.fit(photos[:2]), tmp_path / "model.bovw")
    with (folder / "config.json").open("a") as file:
        file.write(" ")
    weights.find_weights.cache_clear()
    with pytest.raises(bovw.BovwError, match="not those that the model was made with"):
        bovw.load(tmp_path / "model.bovw").transform(photos[:1])


def test_an_index_finds_by_the_network_and_verifies_by_sift(cli, data, album, tmp_path):
    index = tmp_path / "index.bovw"
    cli("index", album, "-c", "learned", "-o", index, "--json").json()
    shutil.copy(data / "photos/rocket.jpg", album)
    (album / "camera.jpg").unlink()
    assert cli("index", album, "-o", index, "--json").json()["added"] == 1
    index = bovw.load(index)
    hit = index.search(data / "queries/cat-turned.jpg")[0]
    assert (hit.path.name, hit.verified) == ("cat.jpg", True)
    for name in ("cat", "rocket", "coffee"):  # too small for keypoints
        hit = index.search(bovw.read_image(data / f"photos/{name}.jpg", 40))[0]
        assert hit.path.stem == name


def test_the_other_jobs(cli, data, album, tmp_path):
    options = "-c", "learned", "--json"
    test = data / "textures/test"
    count = len(list(test.iterdir()))
    groups = cli("organize", test, "-o", tmp_path / "o", "-k", count, *options).json()["groups"]
    assert all(len({path.split("/")[-2] for path in group}) == 1 for group in groups)
    assert cli("pairs", album, "-o", tmp_path / "pairs.txt", *options).json()["n_pairs"] == 6
    assert cli("loops", data / "walk.mp4", *options).json()
    (cup,) = cli("cutout", album / "coffee.jpg", "-o", tmp_path / "c", *options).json()
    assert 0.1 < cup["share"] < 0.7
    cli("vocab", album, "-o", tmp_path / "v", "--report", tmp_path / "v.html", *options).json()
    assert "<img" in (tmp_path / "v.html").read_text()
