import pytest

import bovw


@pytest.fixture(scope="session")
def index(photos):
    return bovw.ImageIndex(random_state=0).fit(photos)
