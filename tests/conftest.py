import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from traitlets.config import Config

pytest_plugins = ["support.airflow"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of all imported modules, which differ with the tests' order.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True, scope="session")
def private_store(tmp_path_factory):
    """Keep the tests out of the developer's own store, cache and IPython history."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NBPIPES_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("NBPIPES_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        yield


@pytest.fixture(scope="session")
def kernel_config(tmp_path_factory):
    """Sockets in a folder: another process could take a port that was picked for a kernel."""
    sockets = tmp_path_factory.mktemp("sockets") / "kernel"
    return Config(KernelManager={"transport": "ipc", "ip": str(sockets)})
