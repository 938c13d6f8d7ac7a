"""What is refused, and what only looks like a mistake."""

import pytest
from support.plans import as_tasks, plan_cells


@pytest.mark.parametrize(
    ("cells", "code", "place", "words"),
    [
        (as_tasks("total = 1", "\nprint(totl)"), "undefined-name", (2, 3), "Did you mean total?"),
        (as_tasks("print(a)", "a = 1"), "defined-below", (1, 2), "task t2"),
        (as_tasks("def f(): return a", "f()"), "undefined-name", (2, 2), "a is not defined"),
        (as_tasks("for v in [1]:\n print(w)"), "undefined-name", (1, 3), "w is not defined"),
        (as_tasks("a = 1", "del a", "a"), "deleted-name", (3, 2), "deleted"),
        (as_tasks("a = 1\nb = (", "print(a, b)"), "syntax", (1, 3), "never closed"),
        (as_tasks("return 1"), "syntax", (1, 2), "outside function"),
        (as_tasks("%%time\na = 1\nb = ("), "syntax", (1, 4), "never closed"),
        (["%%pipeline_skip\na = 1", *as_tasks("a")], "skipped-cell", (2, 2), "cell 1"),
        (
            ["%%pipeline_task a --group g\nx = 1", "%%pipeline_task a --group g\nx"],
            "duplicate-task",
            (2, 1),
            "g.a",
        ),
        (["%%pipline_task a\npass"], "unknown-magic", (1, 1), "Did you mean %%pipeline_task?"),
        (as_tasks("--map v=[1]\npass", "v"), "undefined-name", (2, 2), "v is not defined"),
        (as_tasks("print(In[1])"), "input-history", (1, 2), "In holds"),
        (as_tasks("a = []", "--map v=[1]\na.append(v)"), "map-changes-shared", (2, 1), "changes a"),
        (as_tasks("n = 0", "--map v=[1]\nn += v"), "map-changes-shared", (2, 1), "changes n"),
        (
            as_tasks("rows = [{}]", "--map row=rows\nrow['k'] = 1", "print(rows)"),
            "map-changes-shared",
            (2, 1),
            "changes rows",
        ),
        (["%pipeline --on-failure tell", *as_tasks("1")], "undefined-name", (1, None), "tell"),
    ],
)
def test_refused(tmp_path, cells, code, place, words):
    [problem] = plan_cells(tmp_path, *cells).errors
    assert (problem.code, (problem.cell.number, problem.line)) == (code, place)
    assert words in str(problem)


@pytest.mark.parametrize(
    "body",
    [
        "try:\n unicode\nexcept NameError:\n pass",
        "def never(): return missing",
        "for v in [1, 2]:\n if v > 1: print(previous)\n previous = v",
        "def define():\n global a\n a = 1\ndefine()\nprint(a)",
        "from math import *\nprint(pi)",
        "class C:\n a = 1\n b = [v for v in range(a)]",
        "print([last := v for v in [1]], last)",
        "display(get_ipython(), __name__)",
        "%%bash\necho $missing (",
        "%%capture shown\nprint(1)",
        "ls -l",
        "a = []\na.append(a.count)\na.count(a)",
        "list(map(open, [open][:0]))",
        "import functools\np = functools.partial(len)\np.again = p\np('')",
        "def f():\n return 1\n return missing\nf()",
        "globals().update(a=1)\nprint(a)",
        "import sympy\nsympy.var('x')\nprint(x)",
        "import __main__\n__main__.a = 1\nprint(a)",
        "get_ipython().user_ns['a'] = 1\nprint(a)",
        "from typing import TYPE_CHECKING\ndef f(v: 'Later') -> 'Later': pass",
        "class C:\n def f(self): return __class__, C\nC().f()",
        "print(__name__, __doc__, __package__, __spec__, _dh, __builtins__)",
        "for _ in range(2): pass\nprint(_)",
        "import pandas as pd\npd.read_csv?",
        "%time a = 1\nprint(a)",
        "a = %timeit -o -n1 -r1 len('')\nprint(a)",
        "%%time\n%%capture\na = 1",
        "    a = 1\n    print(a)",
        ">>> a = 1\n>>> print(a)",
        "!echo {missing} $missing",
        "import asyncio\nasync with asyncio.timeout(1): pass",
        "ﬁ = 1\nprint(fi)",
        "with open(__import__('os').devnull) as f, f as g: pass\nprint(f, g)",
        "def f(n): return f(n - 1) + f(n - 2) if n else 0\nf(9)",
        "a = " + " + ".join(["len('')"] * 400),
    ],
)
def test_accepted(tmp_path, body):
    assert plan_cells(tmp_path, *as_tasks(body)).problems == ()


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (as_tasks("if len(''): missing"), "undefined-name"),
        (as_tasks("for v in []: missing"), "undefined-name"),
        (as_tasks("def f(v):\n if v: return\n missing\nf(1)"), "undefined-name"),
        (as_tasks("def f(): yield missing\ng = f()"), "undefined-name"),
        (as_tasks("import builtins\nbuiltins.a = 1\na"), "undefined-name"),
        (["a = 1", "%%pipeline_skip\na = 2", *as_tasks("a")], "skipped-rebinding"),
        (as_tasks("--group g\na = 1", "b = a", "--group g\nb"), "group-cycle"),
    ],
)
def test_noted(tmp_path, cells, code):
    problems = plan_cells(tmp_path, *cells).problems
    assert [(problem.code, problem.severity) for problem in problems] == [(code, "note")]


def test_a_syntax_error_hides_no_other_mistake(tmp_path):
    errors = plan_cells(tmp_path, *as_tasks("a = (", "print(a, b)")).errors
    assert [(error.code, error.cell.number) for error in errors] == [
        ("syntax", 1),
        ("undefined-name", 2),
    ]


def test_accents_may_be_separate_marks(tmp_path):
    cells = ["%%pipeline_task cafe\u0301\n1", "%%pipeline_task b --after cafe\u0301\n1"]
    assert plan_cells(tmp_path, *cells).tasks[1].upstream == ("caf\u00e9",)
