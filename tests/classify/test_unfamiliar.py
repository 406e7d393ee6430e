import importlib.util
import shutil
from pathlib import Path

from bovw._runtime import disk_cache
from bovw.features import weights


def test_foreign_photos_are_marked_and_familiar_ones_are_not(model, held_out, data):
    assert model.is_unfamiliar(held_out[0]).mean() <= 0.15
    foreign = [data / f"photos/{name}.jpg" for name in ("astronaut", "camera", "rocket", "coffee")]
    assert model.is_unfamiliar(foreign).mean() >= 0.75


def test_the_mark_is_in_every_output(cli, model_file, data, tmp_path):
    command = "predict", model_file, data / "photos/astronaut.jpg"
    assert "(unfamiliar)" in cli(*command).out
    outputs = "-o", tmp_path / "a.csv", "--report", tmp_path / "a.html"
    assert cli(*command, *outputs, "--json").json()[0]["unfamiliar"] is True
    assert (tmp_path / "a.csv").read_text().endswith(",true\n")
    assert "Unfamiliar." in (tmp_path / "a.html").read_text()


def test_an_old_model_says_that_it_cannot_tell(cli, data, tmp_path):
    old = min(Path(__file__).parents[1].glob("fixtures/format1/classifier*.bovw"))
    run = cli("predict", shutil.copy(old, tmp_path), data / "photos/cat.jpg", "--json")
    assert run.json()[0]["unfamiliar"] is False
    assert "cannot tell unfamiliar images" in run.err


def test_without_the_extra_one_line_says_how_to_get_it(cli, data, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda *_: None)
    weights.find_weights.cache_clear()
    run = cli("train", data / "textures/train", "-c", "learned", "-o", tmp_path / "m")
    assert "pip install" in run.error()


def test_the_cache_is_bounded_and_ignores_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache.DiskCache, "folder", tmp_path)
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 1000)
    cache = disk_cache.DiskCache("any")
    for key in range(30):
        cache.put(str(key), bytes(200))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2000
    assert disk_cache.DiskCache("any").get("29") == bytes(200)
    (tmp_path / "29").write_bytes(bytes(50))
    assert disk_cache.DiskCache("any").get("29") is None
