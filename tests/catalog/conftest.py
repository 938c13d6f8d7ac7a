import pytest
from support.catalogs import serving


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("NBPIPES_CACHE", str(folder))
    return folder


@pytest.fixture
def server():
    with serving() as running:
        yield running
