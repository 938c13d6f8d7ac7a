import pytest

pytest_plugins = ["support.airflow"]


@pytest.fixture(autouse=True, scope="session")
def private_store(tmp_path_factory):
    """Keep the tests' runs out of the developer's own store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NBPIPES_STORE", str(tmp_path_factory.mktemp("store")))
        yield
