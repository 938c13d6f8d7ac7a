"""A line magic without its `%` is one only while no variable has its name."""

import pytest
from support.pipelines import as_tasks, write_cells

import nbpipes


@pytest.mark.parametrize("line", ["store", "config", "dhist 3", "xmode Plain", "who_ls"])
def test_a_bare_magic_is_no_undefined_name(tmp_path, line):
    assert nbpipes.load(write_cells(tmp_path / "n.ipynb", as_tasks([line]))).check().ok


def test_a_variable_of_that_name_comes_first(tmp_path):
    path = write_cells(tmp_path / "n.ipynb", as_tasks(["store = 1", "store"]))
    assert [edge.variables for edge in nbpipes.load(path).check().plan.edges] == [("store",)]
