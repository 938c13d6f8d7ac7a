import pytest

pytest_plugins = ["support.airflow"]


@pytest.fixture(autouse=True, scope="session")
def private_store(tmp_path_factory):
    """Keep the tests out of the developer's own store and cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NBPIPES_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("NBPIPES_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
