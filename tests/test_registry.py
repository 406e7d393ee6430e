"""A user's own parts, by name."""

import os
import subprocess
import sys

import numpy as np
import pytest

import bovw
from bovw._core import registry

PLUGIN = """
class Tiles:
    def __init__(self, stride: int = 4):
        self.stride = stride

    def extract(self, image):
        return image[:: self.stride, :: self.stride].reshape(-1, 3)
"""
JOB = "extractor: {type: tiles, stride: 6}\nencoder: {n_words: 8}\n"


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.find("no such part")
    for name in ("_classes", "_roles"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))


def test_a_registered_extractor_works_in_yaml_and_in_a_file(cli, data, tmp_path):
    exec(PLUGIN, names := {"__name__": "mine"})
    bovw.register("tiles")(names["Tiles"])
    (tmp_path / "job.yaml").write_text(JOB)
    cli("vocab", data / "photos", "-c", tmp_path / "job.yaml", "-o", path := tmp_path / "a.bovw")
    assert bovw.load(path).extractors_[0].stride == 6
    assert b"mine" not in path.read_bytes()
    del registry._classes["tiles"]
    assert "needs the part 'tiles'" in cli("info", path).error()


def test_a_registered_encoder_is_saved_with_its_words(photo, tmp_path):
    @bovw.register("presence")
    class Presence(bovw.Encoder):
        cell_length = 8

        def _pool(self, points, groups, n_groups):
            sums = np.zeros((n_groups, self.cell_length))
            sums[groups, self.quantise(points)[0][:, 0]] = 1
            return sums

    fitted = bovw.ImageVectorizer(encoder=Presence(8)).fit([photo])
    bovw.save(fitted, tmp_path / "a.bovw")
    np.testing.assert_allclose(bovw.load(tmp_path / "a.bovw").transform([photo]), 8**-0.5)


def test_our_names_are_taken():
    with pytest.raises(bovw.BovwError, match="belongs to SIFT"):
        bovw.register("sift")(type("Mine", (), {"extract": None}))


def test_an_entry_point_is_found_by_the_command(data, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "job.yaml").write_text(JOB)
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[bovw.parts]\ntiles = mine:Tiles\n")
    for arguments in (["vocab", data / "photos", "-c", "job.yaml", "-o", "a"], ["info", "a"]):
        said = subprocess.check_output(
            [sys.executable, "-m", "bovw", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path)},
        )
    assert b"tiles" in said
