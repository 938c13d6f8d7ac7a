"""One notebook of task functions means the same in a notebook, in a local run and on Airflow."""

import runpy

import pytest
from support.pipelines import printed, run, states
from support.reading import save

import nbpipes
from nbpipes.commands.planning import accepted, plan_notebook

CELLS = (
    """\
import nbpipes
from nbpipes import task

@task.sensor(poke_interval=0.1)
def ready():
    return True

@task
def tables():
    return ["a", "bb"]

@task
def size(table, factor):
    return len(table) * factor

@task.branch
def choose(sizes):
    return "big" if sum(sizes) > 5 else "small"

@task
def report(word):
    return {"word": word}

@task.bash(env={"END": "!"})
def shout(word):
    return f"echo {word}$END"

@task.short_circuit
def gate(value):
    return value""",
    "ready()",
    "sizes = size.partial(factor=3).expand(table=tables())",
    """\
choose(sizes)
big = report.override(task_id="big", after=choose)("B")
small = report.override(task_id="small", after=choose)("S")""",
    "nbpipes.run_file('show.py', sizes, big, small, env={'N': 1}, inputs='in.txt')",
    "loud = shout('{{ds}}')",
    "gate(small)",
    "never = 1",
)
PRINTS = "['[3, 6]', \"{'word': 'B'}\", 'None'] 1 IN\n"
SUCCEED = ("ready", "tables", "choose", "big", "show", "shout", "gate")
STATES = dict.fromkeys(SUCCEED, "success") | {"small": "skipped", "never": "skipped"}


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "import os, sys; print(sys.argv[1:], os.environ['N'], open('in.txt').read())"
    (tmp_path / "show.py").write_text(script)
    (tmp_path / "in.txt").write_text("IN")
    return save(tmp_path / "task_functions.ipynb", *CELLS)


def test_top_to_bottom(notebook, capsys):
    notebook.with_suffix(".py").write_text("\n".join(CELLS))
    with pytest.raises(nbpipes.Stop):
        runpy.run_path(notebook.with_suffix(".py"), run_name="__main__")
    assert capsys.readouterr().out == PRINTS


def test_in_a_local_run(notebook):
    report = run(accepted(plan_notebook(notebook)))
    assert states(report).items() >= STATES.items()
    assert printed(report) == PRINTS


def test_on_airflow(notebook, airflow):
    done = airflow.run(notebook).succeeded()
    assert done.states().items() >= STATES.items()
    assert done.printed("show") == PRINTS
    assert (done.xcom("big"), done.xcom("shout")) == ({"word": "B"}, "{{ds}}!")
