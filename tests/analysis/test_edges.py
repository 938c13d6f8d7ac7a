"""Which tasks wait for which. Each row is a notebook: its tasks are split at ` | `."""

import pytest
from support.plans import ancestors, as_tasks, plan_cells, task

PRELUDE = """
import collections, copy, csv, functools, heapq, itertools, json, os, random, sqlite3, sys, warnings
from dataclasses import dataclass
from pathlib import Path
import matplotlib, matplotlib.pyplot as plt, numpy as np, pandas as pd, requests, seaborn as sns
import statsmodels.formula.api as smf
import nbpipes
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.linear_model import LinearRegression as Linear
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
"""
FRAME = "df = pd.DataFrame({'a': [1], 'b': [2]})"
XY = "X, y = np.ones((4, 2)), np.ones(4)"

# The last task must wait for the one before it.
ORDERED = {
    "dict-values": "a = []\nd = {'k': a} | for v in d.values(): v.append(1) | print(a)",
    "dict-items": "a = []\nd = {'k': a} | for k, v in d.items(): v.append(k) | print(a)",
    "zip": "a = []\nb = [a] | for i, (v, n) in enumerate(zip(b, 'x')): v.append(n) | print(a)",
    "shallow-copy": "a = [[1]]\nb = a.copy() | b[0].append(2) | print(a)",
    "slice-shares-items": "a = [[1]] | b = a[:1]\nb[0].append(2) | print(a)",
    "appended-later": "a = []\nb = [] | b.append(a) | a.append(1) | print(b)",
    "setdefault": "d = {} | d.setdefault('k', []).append(1) | print(d)",
    "defaultdict-lookup": "d = collections.defaultdict(int) | d['k'] | print(d)",
    "conditional-alias": "a, b = [], []\nc = a if len(a) else b | c.append(1) | print(b)",
    "returned-alias": "def same(v): return v\na = []\nb = same(a) | b.append(1) | print(a)",
    "star-arguments": "def f(*v): v[0].append(1)\na = [] | f(*[a]) | print(a)",
    "keyword-arguments": "def f(**k): k['v'].append(1)\na = [] | f(v=a) | print(a)",
    "mutable-default": "def f(v=[]):\n v.append(1)\n return v | f() | print(f())",
    "closure": "def make():\n n = 0\n def f():\n  nonlocal n\n  n += 1\n  return n\n return f\n"
    "f = make() | f() | print(f())",
    "class-attribute": "class C:\n n = 0\n def __init__(self): C.n += 1 | C() | print(C.n)",
    "inherited": "class A:\n def add(self): self.v.append(1)\nclass B(A):\n"
    " def __init__(self): self.v = []\n def add(self): super().add()\nb = B() | b.add() | b.v",
    "held-by-instance": "class C:\n def __init__(self, v): self.v = v\na = []\nc = C(a)"
    " | c.v.append(1) | print(a)",
    "held-by-dataclass": "@dataclass\nclass C:\n v: list\na = []\nc = C(a) | c.v.append(1) | a",
    "property-setter": "log = []\nclass C:\n @property\n def v(self): return 1\n @v.setter\n"
    " def v(self, x): log.append(x)\nc = C() | c.v = 2 | print(log)",
    "context-manager": "log = []\nclass C:\n def __enter__(self): log.append(1)\n"
    " def __exit__(self, *e): pass | with C(): pass | print(log)",
    "registering-decorator": "seen = []\ndef note(f):\n seen.append(f)\n return f"
    " | @note\ndef g(): pass | print(seen)",
    "wrapping-decorator": "def deco(f):\n @functools.wraps(f)\n def w(*a, **k): return f(*a, **k)\n"
    " return w\n@deco\ndef add(v): v.append(1)\na = [] | add(a) | print(a)",
    "singledispatch": "@functools.singledispatch\ndef f(v): return 0"
    " | @f.register(int)\ndef _(v): return 1 | print(f(1))",
    "cache": "@functools.lru_cache\ndef f(v): print(v) | f(1) | f(1)",
    "partial": "a = []\nadd = functools.partial(list.append, a) | add(1) | print(a)",
    "bound-method": "a = []\nadd = a.append | add(1) | print(a)",
    "callback": f"{FRAME}\nseen = [] | df.a.apply(lambda v: seen.append(v)) | print(seen)",
    "method-as-callback": "seen = [] | list(map(seen.append, [1])) | print(seen)",
    "pipe": f"{FRAME}\ndef f(d):\n d['c'] = 1\n return d | df.pipe(f) | print(df)",
    "setattr": "class C: pass\nc = C() | setattr(c, 'v', 1) | print(c.v)",
    "del-item": "d = {'k': 1} | del d['k'] | print(d)",
    "out": "a = np.ones(2) | np.add(a, 1, out=a) | print(a)",
    "reshape": "a = np.ones(4) | a.reshape(2, 2)[0, 0] = 5 | print(a)",
    "columns": f"{FRAME} | df.columns = ['x', 'y'] | print(df)",
    "index-name": f"{FRAME} | df.index.name = 'i' | print(df)",
    "unknown-method": "import thing\nt = thing.Thing() | t.frobnicate() | print(t)",
    "pipeline-step": f"{XY}\ns = StandardScaler()\np = make_pipeline(s, Linear())"
    " | p.fit(X, y) | print(s.mean_)",
    "iterator": "it = iter([1, 2]) | for v in it: break | print(list(it))",
    "wrapped-iterator": "it = iter([1, 2])\npairs = zip(it, 'ab') | next(pairs) | next(it)",
    "counting": "c = itertools.count() | sum(itertools.islice(c, 2)) | next(c)",
    "late-in-container": "t = {'f': lambda: k} | k = 1 | t['f']()",
    "late-in-method": "class C:\n def __repr__(self): return k\nc = C() | k = 'a' | print([c])",
    "late-in-generator": "k = 1\ng = (v * k for v in [1]) | k = 2 | list(g)",
    "late-in-map": "k = 1\ng = map(lambda v: v * k, [1]) | k = 2 | list(g)",
    "late-in-pipeline": f"{XY}\np = FunctionTransformer(lambda v: v * k) | k = 2 | p.transform(X)",
    "late-in-formula": f"{FRAME}\nk = 1\nm = smf.ols('a ~ I(b * k)', df).fit() | k = 2"
    " | m.predict(df)",
    "generator-effect": "log = []\ndef g():\n log.append(1)\n yield\nit = g() | next(it) | log",
    "query-from-above": f"{FRAME}\nq = 'a > @k' | k = 1 | df.query(q)",
    "query-in-function": f"{FRAME}\ndef f(): return df.query('a > @k') | k = 1 | f()",
    "computed-eval": "name = input() | k = 1 | eval(name)",
    "exec-binds": "exec(input()) | print(k)",
    "globals-binds": "for n in 'ab': globals()[n] = 1 | print(a)",
    "is-defined": "k = 1 | 'k' in globals()",
    "star-shadows": "e = 1 | from math import * | print(e)",
    "underscore": "1 + 1 | print(_)",
    "out-history": "1 + 1 | print(Out[2])",
    "time-line": "a = [] | %time a.append(1) | print(a)",
    "timeit-reads": "k = 1 | %timeit -n 1 -r1 k + 1",
    "time-cell": "%%time\nk = 1 | print(k)",
    "own-magic": "from IPython.core.magic import register_line_magic\n@register_line_magic\n"
    "def show(line): print(k) | k = 1 | %show",
    "seeded-sample": f"np.random.seed(0)\n{FRAME} | df.sample(1) | np.random.rand()",
    "seeded-in-helper": "def reset(): random.seed(0)\nreset() | random.random() | random.random()",
    "seeded-fit": f"np.random.seed(0)\n{XY} | Forest().fit(X, y) | train_test_split(X)",
    "seeded-scoring": f"np.random.seed(0)\n{XY} | cross_val_score(Forest(), X, y)"
    " | np.random.rand()",
    "environment": "os.environ['A'] = 'b' | print(1)",
    "option": "pd.options.display.width = 9 | print(1)",
    "patched-module": "json.dumps = str | print(1)",
    "directory": "os.chdir('..') | print(1)",
    "current-figure": "matplotlib.use('Agg') | plt.plot([1]) | plt.savefig('a.png')",
    "axes-argument": f"{FRAME}\nfig, ax = plt.subplots() | df.plot(ax=ax) | fig.savefig('a.png')",
    "axes-in-a-grid": "fig, axes = plt.subplots(2) | for ax in axes.flat: ax.plot([1]) | fig",
    "read-then-write": "open('a.txt', 'w') | open('a.txt').read() | Path('a.txt').write_text('')",
    "computed-path": f"{FRAME}\nd = Path('out') | for n in range(2): df.to_csv(d / f'p{{n}}.csv')"
    " | pd.read_csv(os.path.join('out', 'p1.csv'))",
    "folder-listing": "open('out/a.txt', 'w') | os.listdir('out')",
    "folder-made": "os.makedirs('out') | open('out/a.txt', 'w')",
    "numpy-suffix": "np.save('a', [1]) | np.load('a.npy')",
    "open-handle": "f = open('a.txt', 'w') | print(1, file=f) | open('a.txt').read()",
    "unknown-library": "import thing | thing.save('a.bin') | thing.load('a.bin')",
    "two-connections": f"{FRAME} | df.to_sql('t', sqlite3.connect('a.db'))"
    " | pd.read_sql('select * from t', sqlite3.connect('a.db'))",
    "cursor": "con = sqlite3.connect(':memory:')\ncur = con.cursor()"
    " | cur.execute('create table t (v)') | con.execute('select * from t')",
    "written-module": "%%writefile made.py\nk = 1 | import made",
    "module-state": "%%writefile made.py\nseen = []\ndef add(): seen.append(1) | import made"
    " | made.add() | from made import seen",
    "shell-waits": "assert 1 | !echo",
    "post-waits": "assert 1 | requests.post('http://localhost')",
    "absolute-write-waits": "assert 1 | open('/srv/a', 'w')",
    "read-after-shell": "!make | open('a').read()",
    "stop": "def check(): nbpipes.stop('done') | check() | print(1)",
    "declared-change": "import thing\na = [] | --changes a\nthing.fill(a) | print(a)",
    "when-reads": "go = True | --when go\nprint(1)",
    "map-reads": "items = [1] | --map v=items\nw = v",
    "after": "a = 1 | --after t1\nb = 1",
}

# The last task must not wait for the one before it.
PARALLEL = {
    "reading-helpers": f"{FRAME}\ndef f(d): return d.a.sum() | f(df) | f(df)",
    "helper-with-a-copy": f"{FRAME}\ndef f(d):\n d = d.copy()\n d['c'] = 1\n return d | f(df) | df",
    "helper-makes-new": "def make(): return []\na, b = make(), make() | a.append(1) | print(b)",
    "reading-method": "class C:\n def __init__(self): self.v = [1]\n"
    " def n(self): return len(self.v)\n def add(self): self.v.append(1)\nc = C() | c.n() | print(c, c.n())",
    "two-instances": "class C:\n def add(self): self.v = 1\na, b = C(), C() | a.add() | b.add()",
    "two-fits": f"{XY} | a = Linear().fit(X, y) | b = Forest().fit(X, y)",
    "two-fits-on-loaded": "import thing\nX, y = thing.load() | m = Linear()"
    "\nm.fit(X, y)\nm.fit(X, y) | Forest().fit(X, y)",
    "seeded-own-state": f"np.random.seed(0)\n{XY} | Forest(random_state=1).fit(X, y)"
    " | Linear().fit(X, y)\nnp.random.rand()",
    "two-predictions": f"{XY}\nm = Linear().fit(X, y) | m.predict(X) | m.score(X, y)",
    "scoring-clones": f"{XY}\nm = Linear() | cross_val_score(m, X, y) | cross_val_score(m, X, y)",
    "split-halves": f"{FRAME}\na, b = train_test_split(df) | a['c'] = 1 | b['c'] = 1",
    "two-plots": f"{FRAME} | df.plot()\nplt.title('a') | sns.histplot(df.a)\nplt.show()",
    "two-saved-plots": f"{FRAME} | df.plot()\nplt.savefig('a.png') | plt.savefig('b.png')",
    "own-copy": f"{FRAME} | d = df.copy()\nd['c'] = 1 | print(df)",
    "own-filter": f"{FRAME} | d = df[df.a > 0]\nd['c'] = 1 | print(df)",
    "own-loc-filter": f"{FRAME} | d = df.loc[df.a.isin([1]), ['a']]\nd['c'] = 1 | print(df)",
    "own-columns": f"{FRAME} | d = df[['a']]\nd.dropna(inplace=True) | print(df)",
    "own-result": f"{FRAME} | d = df.groupby('a').sum()\nd['c'] = 1 | print(df)",
    "own-list": "a = [2, 1] | b = sorted(a)\nb.append(3)\nc = list(a)\nc.sort() | print(a)",
    "own-deep-copy": "a = {'k': [1]} | b = copy.deepcopy(a)\nb['k'].append(2) | print(a)",
    "own-arithmetic": "a = np.ones(2) | b = a * 2\nb += 1 | print(a)",
    "number-from-a-list": "a = [1] | n = a[0]\nn += 1 | print(a)",
    "number-from-a-frame": f"{FRAME} | n = df.a[0]\nn += 1\nfor v in df.a: v += 1 | print(df)",
    "siblings": "a, b = [], []\nboth = [a, b] | a.append(1) | b.append(1)",
    "holder-changes": "a = []\nb = [a] | b.append(1) | print(a)",
    "dict-lookups": "d = {'k': 'v'} | d.get('k').upper()\nlist(d.items()) | print(d)",
    "loaded-settings": "c = json.loads('{}') | c['a'].get('b')\nc['c'].split() | print(c)",
    "rebinding": "a = 1 | print(a) | a = 2",
    "loop-variable": "for i in [1]: print(i) | for i in [2]: print(i)",
    "both-branches-bind": "v = 0 | if len(''): v = 1\nelse: v = 2\nprint(v)",
    "never-called": "k = 1 | def f(): return k",
    "unseeded": "np.random.rand() | np.random.rand()",
    "other-generator": "np.random.seed(0) | np.random.rand() | random.random()",
    "own-generators": "np.random.seed(0) | np.random.default_rng(1).random() | np.random.rand()",
    "scoped-warnings": "with warnings.catch_warnings(): warnings.simplefilter('ignore') | 1",
    "two-readers": "open('a.txt', 'w') | open('a.txt').read() | open('a.txt').read()",
    "other-files": f"{FRAME}\np = {{'a': 'a.csv', 'b': 'b.csv'}} | df.to_csv(p['a'])"
    " | df.to_csv(p['b'])",
    "helper-saves": f"{FRAME}\ndef save(n): df.to_csv(f'{{n}}.csv') | save('a') | save('b')",
    "two-queries": "con = sqlite3.connect('a.db') | con.execute('select 1').fetchall()"
    " | pd.read_sql('select 2', con)",
    "two-downloads": "requests.get('http://localhost') | requests.get('http://localhost')",
    "computing-after-shell": "!echo | print(1)",
    "independent": "assert 1 | --independent\n!echo",
    "bash-is-not-python": "k = 1 | %%writefile a.txt\nprint(k)",
}


def last_waits(folder, notebook):
    bodies = notebook.split(" | ")
    plan = plan_cells(folder, PRELUDE, *as_tasks(*bodies))
    assert not plan.errors
    return f"t{len(bodies) - 1}" in ancestors(plan, f"t{len(bodies)}")


@pytest.mark.parametrize("name", ORDERED)
def test_ordered(tmp_path, name):
    assert last_waits(tmp_path, ORDERED[name])


@pytest.mark.parametrize("name", PARALLEL)
def test_parallel(tmp_path, name):
    assert not last_waits(tmp_path, PARALLEL[name])


def test_edges_are_reduced_and_give_their_reasons(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("a = []", "a.append(1)", "print(a)", "!echo"))
    assert [(edge.upstream, edge.downstream, edge.kind, edge.reasons) for edge in plan.edges] == [
        ("t1", "t2", "known", ("t2 reads a, which t1 sets",)),
        ("t2", "t3", "known", ("t3 reads a, which t2 changes",)),
        ("t3", "t4", "cautious", ("t4 runs a shell command, so it waits for every task above",)),
    ]


def test_a_skipped_condition_leaves_the_earlier_value(tmp_path):
    plan = plan_cells(tmp_path, *as_tasks("a = 1", "--when False\na = 2", "print(a)"))
    assert task(plan, "t3").upstream == ("t1", "t2")


def test_a_long_notebook_keeps_one_edge_for_each_task(tmp_path):
    bodies = ["rows = []", *(f"rows.append({{'n': {number}}})" for number in range(2000))]
    plan = plan_cells(tmp_path, *as_tasks(*bodies))
    assert [planned.upstream for planned in plan.tasks[1:]] == [(f"t{n}",) for n in range(1, 2001)]
