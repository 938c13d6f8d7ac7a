"""Settings that later tasks make again: not too many of them, and with no credential stored."""

import pytest
from support.pipelines import failures, plan_of, printed, run

TOKEN = "plum-tree-77"
SERVICE = """\
import os
key = None
def configure(api_key):
    global key
    key = api_key
def register_model(name):
    print(name, file=open(os.environ["REGISTERED"], "a"), flush=True)
"""
ODD_LIBRARY = """\
import os, sys, types
print("cached", file=open(os.environ["REGISTERED"], "w"), flush=True)
class Odd(types.ModuleType):
    pass
sys.modules[__name__].__class__ = Odd
"""


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    """A folder for notebooks, whose tasks find `service` installed."""
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "service.py").write_text(SERVICE)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    monkeypatch.setenv("REGISTERED", str(tmp_path / "registered.txt"))
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    monkeypatch.setenv("NBPIPES_STORE", str(tmp_path / "store"))
    (tmp_path / "notebooks").mkdir()
    return tmp_path / "notebooks"


def test_an_unknown_library_registers_once(notebooks):
    report = run(plan_of(notebooks, ["service.register_model('churn')", "pass"], "import service"))
    assert failures(report) == ""
    assert (notebooks.parent / "registered.txt").read_text() == "churn\n"


def test_a_credential_from_the_environment_is_not_stored(notebooks):
    (notebooks / "api.py").write_text("import os\nHEADER = 'Bearer ' + os.environ['SERVICE_TOKEN']")
    tasks = [
        "service.configure(api_key=os.environ['SERVICE_TOKEN'])",
        "print(service.key == os.environ['SERVICE_TOKEN'] == api.HEADER.split()[1])",
    ]
    assert printed(run(plan_of(notebooks, tasks, "import api, os, service"))) == "True\n"
    stored = [path.read_bytes() for path in notebooks.parent.glob("store/**/*") if path.is_file()]
    assert stored and not any(TOKEN.encode() in content for content in stored)


def test_a_library_may_fill_its_cache_on_import_and_be_a_module_of_its_own_class(notebooks):
    (notebooks.parent / "site-packages" / "odd.py").write_text(ODD_LIBRARY)
    tasks = [
        "%%pipeline_task each --map n=[1,2]\nimport odd\nheld = odd",
        "print(held[1].__name__)",
    ]
    assert printed(run(plan_of(notebooks, tasks))) == "odd\n"


def test_a_mapped_task_may_make_a_setting(notebooks):
    tasks = [
        "%%pipeline_task each --map n=[1,2]\ncsv.field_size_limit(n * 1000)",
        "print(csv.field_size_limit())",
    ]
    assert printed(run(plan_of(notebooks, tasks, "import csv"))) == "2000\n"
