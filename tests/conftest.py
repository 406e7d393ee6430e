import gc
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import bovw
from bovw.app.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def error(self):
        """The one line of a refusal."""
        (line,) = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert self.status != 0
        assert self.err.endswith(line + "\n")
        assert self.out == ""
        return line


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        gc.unfreeze()  # a command expects its process to end
        return Result(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data(root):
    return root / "data"


@pytest.fixture(scope="session")
def photo(data):
    """A colourful photo that is not square, and that spans black to white."""
    pixels = bovw.read_image(data / "photos/coffee.jpg", max_side=240)
    pixels[:8, :8], pixels[:8, 8:16] = 0, 255
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def train(data):
    return bovw.list_labeled_images(data / "textures/train")


@pytest.fixture(scope="session")
def held_out(data):
    return bovw.list_labeled_images(data / "textures/test")


@pytest.fixture(scope="session")
def model(train):
    vectorizer = bovw.ImageVectorizer(encoder=bovw.Histogram(64, pyramid=(1, 2)))
    return bovw.ImageClassifier(vectorizer, random_state=0).fit(*train)


@pytest.fixture
def model_file(model, tmp_path):
    bovw.save(model, tmp_path / "model.bovw")
    return tmp_path / "model.bovw"


@pytest.fixture(scope="session")
def photos(data):
    return bovw.list_images(data / "photos")


@pytest.fixture
def album(data, tmp_path):
    """A small collection that may be changed."""
    (folder := tmp_path / "home/album").mkdir(parents=True)
    for name in ("astronaut", "camera", "cat", "coffee"):
        shutil.copy(data / f"photos/{name}.jpg", folder)
    return folder
