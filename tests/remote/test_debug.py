"""`debug` on local runs, in a kernel and on the command line."""

import json
import subprocess
import sys

import pytest
from support.jupyter import write_notebook

CELLS = [
    "import nbpipes\nfrom datetime import date\nfrom helper import Order\n"
    "def share(order):\n    return total / order.size",
    "%%pipeline_params\nday = date(2027, 1, 1)\nlimit = 5",
    "%%pipeline_task read\norders = [Order(4), Order(0)]\nfirst, total, unused = orders[0], 8, 1",
    "%%pipeline_operator ask BashOperator --result word --sample \"'hi'\"\nbash_command = 'echo'",
    "%%pipeline_task each --map order=orders\nshares = share(order), first, word, day, limit",
    "%%pipeline_task later\ntotal += len(shares)\nprint(total)",
]


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """It has one run, whose second item failed. A default has changed since."""
    folder = tmp_path_factory.mktemp("debug")
    (folder / "helper.py").write_text(
        "class Order:\n    def __init__(o, size):\n        o.size = size"
    )
    path = write_notebook(folder / "orders.ipynb", CELLS)
    assert nbpipes("run", path, "-p", "day=2027-02-03", "--date", "2026-05-06").returncode == 1
    return write_notebook(path, [cell.replace("limit = 5", "limit = 6") for cell in CELLS])


def nbpipes(*words):
    command = [sys.executable, "-m", "nbpipes", *words]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_a_kernel_gets_what_the_failed_item_started_from(kernel, notebook):
    kernel.run(f"%cd {notebook.parent}\ntotal, mine = 'precious', 'kept'")
    assert "Nothing was replaced" in kernel.run(f"%pipeline_debug {notebook} each").printed
    assert kernel.run("print(total, mine, 'order' in dir())").printed == "precious kept False\n"

    assert "each[1]" in kernel.run(f"%pipeline_debug {notebook} each --yes").printed
    shown = kernel.run("print(order.size, total, word, day, limit, nbpipes.context.ds, mine)")
    assert shown.printed == "0 8 hi 2027-02-03 5 2026-05-06 kept\n"
    assert "division by zero" in kernel.run("share(order)").error

    kernel.run(f"%pipeline_debug {notebook} each[0] --yes")
    assert kernel.run("total = 2\nprint(order is first, share(order))").printed == "True 0.5\n"


def test_the_command_line_lists_the_values(notebook):
    variables = json.loads(nbpipes("debug", notebook, "each[0]", "--json").stdout)["variables"]
    assert {"order": "Order", "total": "8", "limit": "5"}.items() <= variables.items()
    assert "unused" not in variables


def test_what_cannot_be_loaded_is_explained(cli, notebook):
    assert "Did you mean each?" in cli("debug", notebook, "eahc").err
    assert "had no item 2" in cli("debug", notebook, "each[2]").err
    assert "has no run" in cli("debug", notebook, "each", "--run", "other").err
    assert "no result of task each" in nbpipes("debug", notebook, "later").stderr
