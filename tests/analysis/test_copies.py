"""Which files go into the export."""

import pytest
from support.plans import as_tasks, plan_cells

FILES = {
    "project/a.csv": "",
    "project/data/eu.csv": "",
    "project/data/us.csv": "",
    "project/out/old.csv": "",
    "project/.env": "",
    "project/shop.db": "",
    "project/helpers.py": "def load():\n import inner, yaml\n return open('a.csv')",
    "project/inner.py": "",
    "project/pack/__init__.py": "from . import part",
    "project/pack/part.py": "",
    "project/pack/table.json": "",
    "project/lib/far.py": "",
    "shared.csv": "",
}
IMPORTS = "import glob, os, sqlite3, sys, pandas as pd\nfrom pathlib import Path"
DATA = ["data/eu.csv", "data/us.csv"]


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    return tmp_path / "project"


def plan(folder, options, body):
    return plan_cells(folder, f"%pipeline {options}\n{IMPORTS}", *as_tasks(body))


@pytest.mark.parametrize(
    ("options", "body", "copied"),
    [
        ("", "pd.read_csv('./a.csv')", ["a.csv"]),
        ("", "open(Path.cwd().parent / 'shared.csv')", ["../shared.csv"]),
        ("", "for r in ['eu']: open('data/%s.csv' % r)", ["data/eu.csv"]),
        ("", "open(f'data/{input()}.csv')", DATA),
        ("", "[open(p) for p in glob.glob('data/*.csv')]", DATA),
        ("", "[open(os.path.join('data', n)) for n in os.listdir('data')]", DATA),
        ("", "os.chdir('data')\nopen('eu.csv')", ["data/eu.csv"]),
        ("", "open(input())", []),
        ("", "!head a.csv", ["a.csv"]),
        ("", "sqlite3.connect('shop.db').execute('select 1').close()", ["shop.db"]),
        ("", "open('out/old.csv', 'w')\nopen('out/old.csv')", []),
        ("", "open('.env')", []),
        ("", "import helpers", ["helpers.py", "inner.py"]),
        ("", "from helpers import load\nload()", ["a.csv", "helpers.py", "inner.py"]),
        ("", "import pack", ["pack/__init__.py", "pack/part.py", "pack/table.json"]),
        ("", "sys.path.append('lib')\nimport far", ["lib/far.py"]),
        ("--include data", "pass", DATA),
        ("--include .env", "open('.env')", [".env"]),
        ("--schedule @daily --include a.csv", "open('a.csv')", ["a.csv"]),
        ("--schedule @daily --workdir /srv", "import inner\nopen('a.csv')", ["inner.py"]),
    ],
)
def test_copied(folder, options, body, copied):
    planned = plan(folder, options, body)
    assert (list(planned.files), planned.errors) == (copied, ())


@pytest.mark.parametrize(
    ("options", "body", "code"),
    [
        ("--schedule @daily", "open('a.csv')", "scheduled-read"),
        ("", "pd.read_csv('a.csv').to_csv('a.csv')", "state-file"),
        ("", "open('a.csv', 'a')\nopen('a.csv')", "state-file"),
        ("--schedule @daily", "open('new.txt')\nopen('new.txt', 'w')", "state-file"),
    ],
)
def test_refused(folder, options, body, code):
    [problem] = plan(folder, options, body).errors
    assert problem.code == code
    assert "--workdir" in problem.fix


def test_a_parameter_names_a_file(folder):
    cells = ["%%pipeline_params\nsource = 'a.csv'", *as_tasks("open(source)")]
    assert list(plan_cells(folder, *cells).files) == ["a.csv"]


def test_folders_that_are_written_into_are_kept(folder):
    assert plan(folder, "", "open('out/new.csv', 'w')").folders == ("out",)


def test_modules_include_those_of_local_modules(folder):
    modules = plan(folder, "", "import helpers").modules
    assert "yaml" in modules
    assert "helpers" not in modules
