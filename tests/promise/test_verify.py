"""`verify` tells a real difference from output that differs between any two runs."""

import pytest
from support.faces import cli  # noqa: F401
from support.pipelines import as_tasks, write_cells

from nbpipes.runner.comparing import really_differs


@pytest.fixture
def verify(cli, tmp_path):  # noqa: F811
    def call(tasks, *options):
        return cli("verify", str(write_cells(tmp_path / "n.ipynb", as_tasks(tasks))), *options)

    return call


def test_it_runs_in_copies_and_says_so_first(verify, tmp_path):
    (tmp_path / "in.txt").write_text("kept")
    answer = verify(["text = open('in.txt').read()\nopen('out.txt', 'w').write(text)", "text"])
    assert answer.status == 0
    assert "at least twice" in answer.out + answer.err
    assert "gives what Run All gives, in 2 cells" in answer.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "n.ipynb"]


@pytest.mark.slow
def test_it_shows_the_first_cell_that_differs_and_passes_over_noise(verify):
    tasks = [
        "import os, time\nprint(time.time_ns())\nfirst = os.getpid()",
        "print('same')\nprint(first == os.getpid())",
    ]
    answer = verify(tasks, "--json")
    assert answer.status == 1
    assert answer.json["unstable"] == [2]
    assert answer.json["differences"] == [
        {"cell": 3, "cell_id": "c3", "notebook": ["same", "True"], "pipeline": ["same", "False"]}
    ]


def test_a_notebook_that_fails_by_itself_is_named_as_the_cause(verify):
    answer = verify(["x = 0", "1 / x"])
    assert answer.status == 1
    assert "fails under Run All, in cell 3: ZeroDivisionError" in answer.err


@pytest.mark.parametrize(
    ("plain", "piped", "differs"),
    [
        (["a", "a"], ["a"], False),
        (["a", "a"], ["b"], True),
        (["a 1", "a 2"], ["a 3", "a 4"], False),
        (["a 1", "a 2"], ["b 3", "b 4"], True),
        (["a 1", "a 2"], ["a", "a"], True),
        (["1", "1 2"], ["3 4 5"], False),
    ],
)
def test_only_what_plain_runs_agree_on_counts(plain, piped, differs):
    assert really_differs([*map(str.split, plain)], [*map(str.split, piped)]) is differs
