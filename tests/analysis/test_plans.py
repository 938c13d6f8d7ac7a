"""What tasks take and give, the prelude, replays and settings."""

import pytest
from support import pipelines
from support.plans import as_tasks, plan_cells, task

from nbpipes.reading.python import parse_block


def test_only_what_is_read_later_is_given(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("a, b, c = [], 1, 2", "a.append(b)\nd = 1", "print(a)"))
    first, second, third = plan.tasks
    assert (first.binds, first.gives) == (("a", "b", "c"), ("a", "b"))
    assert (second.takes, second.changes, second.gives) == (("a", "b"), ("a",), ("a",))
    assert third.takes == ("a",)


def test_a_change_seen_through_another_name_is_given(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("a = []\nb = [a]", "a.append(1)", "print(b)"))
    assert task(plan, "t2").gives == ("a",)


def test_text_and_held_functions_may_take(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("a = b = 1\nf = lambda: a", "g = f\n!echo $b $HOME"))
    assert (task(plan, "t2").takes, task(plan, "t2").may_take) == (("f",), ("a", "b"))


def test_a_star_import_gives_the_names_that_are_read(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("from math import *", "floor(pi)"))
    assert (task(plan, "t1").binds, task(plan, "t1").gives) == (("*",), ("floor", "pi"))


@pytest.mark.parametrize(
    "top",
    [
        "import os\nfrom pathlib import Path\nDATA = Path('data') / 'raw'\nSEEN = {'a': [1]}",
        "from dataclasses import dataclass, field\n@dataclass\nclass C:\n v: list = field()",
        "import nbpipes\n@nbpipes.task(retries=2)\ndef f(): print(1)",
        "import pandas as pd, warnings\npd.set_option('a', 1)\nwarnings.filterwarnings('ignore')",
        "%matplotlib inline\nimport numpy as np\nnp.random.seed(0)",
        "try:\n import fast\nexcept ImportError:\n fast = None",
    ],
)
def test_definitions_are_the_prelude(tmp_path, top):
    plan = plan_cells(tmp_path, top, *as_tasks("pass"))
    assert ([planned.id for planned in plan.tasks], len(plan.prelude)) == (["t1"], 1)


@pytest.mark.parametrize(
    "top",
    [
        "print(1)",
        "a = 1\na",
        "import time\nnow = time.time()",
        "marker = object()",
        "a = []\na.append(1)",
        "!echo",
        "import os\nos.chdir('..')",
        "def note(f):\n print(f)\n@note\ndef g(): pass",
        "class C:\n print(1)",
    ],
)
def test_anything_else_is_the_setup_task(tmp_path, top):
    plan = plan_cells(tmp_path, top, *as_tasks("pass"))
    assert ([planned.id for planned in plan.tasks], plan.prelude) == (["setup", "t1"], ())


def test_a_notebook_without_tasks_is_one_task(tmp_path):
    assert [planned.id for planned in plan_cells(tmp_path, "a = 1", "b = a").tasks] == ["setup"]


def test_a_replay_brings_its_own_needs(tmp_path):
    first, second, third = as_tasks("name = 'a.db'", "con.execute('select 1')", "pass")
    setup = "%%pipeline_setup\nimport sqlite3\ncon = sqlite3.connect(name)"
    plan = plan_cells(tmp_path, first, setup, second, third)
    [replay] = task(plan, "t2").replays
    assert (replay.position, replay.takes) == (1, ("name",))
    assert (task(plan, "t2").upstream, task(plan, "t1").gives) == (("t1",), ("name",))
    assert task(plan, "t3").replays == ()


def test_a_setup_cell_splits_the_cells_above_the_first_task(tmp_path):
    setup = "%%pipeline_setup\ncon = sqlite3.connect('a.db')"
    rows = "rows = con.execute('select 1').fetchall()"
    plan = plan_cells(tmp_path, "import sqlite3", setup, rows, *as_tasks("print(rows)"))
    assert [block.source for block in plan.prelude] == ["import sqlite3"]
    assert [(each.id, len(each.replays)) for each in plan.tasks] == [("setup", 1), ("t1", 0)]


@pytest.mark.parametrize(
    ("line", "repeated"),
    [
        ("from __future__ import annotations", "from __future__ import annotations"),
        ("import registers_accessor", "__import__('registers_accessor')"),
    ],
)
def test_settings_are_repeated_below(tmp_path, line, repeated):
    plan = plan_cells(tmp_path, *as_tasks(line, "pass"))
    [setting] = task(plan, "t2").settings
    assert repeated in setting.source


@pytest.mark.parametrize(
    ("source", "line"), [("\n\n!ls \\\n -l\nlast", 5), ("a = (1\n % 2)\nlast", 3), ("#\ncd ..", 2)]
)
def test_parsing_keeps_line_numbers(source, line):
    assert parse_block(source).body[-1].lineno == line


def test_a_task_that_would_close_a_cycle_of_groups_leaves_its_group(tmp_path):
    bodies = ["--group g.a\nx = 1", "--group g.b\ny = x", "--group g.a\nz = y", "--group g.b\nx"]
    tasks = [planned.task for planned in plan_cells(tmp_path, *as_tasks(*bodies)).tasks]
    assert [(each.id, each.options.group) for each in tasks] == [
        ("g.a.t1", "g.a"),
        ("g.b.t2", "g.b"),
        ("g.a.t3", "g"),
        ("g.b.t4", "g.b"),
    ]


def test_an_edge_does_not_pass_through_a_trigger_rule(tmp_path):
    bodies = ["a = 1", "--after t1 --trigger-rule all_done\npass", "--after t2\nprint(a)"]
    assert task(plan_cells(tmp_path, *as_tasks(*bodies)), "t3").upstream == ("t1", "t2")


def test_code_that_is_too_involved_keeps_its_place(tmp_path):
    calls = "; ".join(["f{0}(v)"] * 30)
    chain = "\n".join(f"def f{n + 1}(v): {calls.format(n)}" for n in range(20))
    plan = plan_cells(tmp_path, f"f0 = len\n{chain}", *as_tasks("1", "f20([])", "2"))
    assert [edge.reasons for edge in plan.edges] == [
        ("t2 runs code that is too involved to follow",),
        ("t2 runs code that is too involved to follow",),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "s = 'ab'\n" + "s = s.replace('a', 'aaaa')\n" * 60,
        "class A0: pass\nclass B0: pass\n"
        + "".join(f"class {c}{n + 1}(A{n}, B{n}): pass\n" for n in range(60) for c in "AB")
        + "print(A60())",
        "def f(v):\n" + "".join(f" if v == {n}: return\n w{n} = 1\n" for n in range(2000)) + "f(1)",
    ],
    ids=["growing-text", "diamonds", "exits"],
)
def test_code_that_multiplies_paths_is_read_to_its_end(tmp_path, body):
    plan = plan_cells(tmp_path, *as_tasks(f"{body}\nlast = 1", "print(last)"))
    assert (plan.problems, task(plan, "t2").upstream) == ((), ("t1",))


def test_a_computed_setting_reaches_later_tasks(tmp_path):
    tasks = [
        "n = len('ab') * 2000\nsys.setrecursionlimit(n)",
        "n = 0",
        "print(sys.getrecursionlimit())",
    ]
    report = pipelines.run(pipelines.plan_of(tmp_path, tasks, before="import sys"))
    assert pipelines.printed(report) == "4000\n"
