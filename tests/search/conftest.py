import shutil

import pytest

import bovw


@pytest.fixture(scope="session")
def photos(data):
    return bovw.list_images(data / "photos")


@pytest.fixture(scope="session")
def index(photos):
    return bovw.ImageIndex(random_state=0).fit(photos)


@pytest.fixture
def album(data, tmp_path):
    """A small collection that may be changed."""
    (folder := tmp_path / "home/album").mkdir(parents=True)
    for name in ("astronaut", "camera", "cat", "coffee"):
        shutil.copy(data / f"photos/{name}.jpg", folder)
    return folder
