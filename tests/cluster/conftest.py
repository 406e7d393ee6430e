import pytest

from bovw.neighbors import panels


@pytest.fixture(params=["uint8", "int16"], ids=["vnni", "portable"])
def byte_path(request, monkeypatch):
    """Both byte kernels. Without VNNI, its one instruction is spelled out and the rest is as is."""
    monkeypatch.setattr(panels, "byte_element", lambda: request.param)
