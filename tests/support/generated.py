"""Make up small notebooks that run, and say what each of their tasks prints under Run All.

A statement is a template. `$list` is filled with a variable that holds a list just then, `$new`
with any name, and so on; `$list2` may be another one.
"""

import io
import random
import re
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

PRELUDE = "import copy, functools, heapq, itertools, random\nimport numpy as np, pandas as pd"

BINDING = [
    "$new = $n",
    "$new = $num + $n",
    "$num += $n",
    "$new = [$n, $n2]",
    "$new = {'k': $n}",
    "$new, $new2 = $any, $any2",
    "$new = $new2 = []",
    "$new, *$new2 = [$any, $any2, $n]",
    "print(($new := $num * 2))",
    "del $any",
    "if $num % 2:\n    $new = $any",
    "if $num % 2:\n    $new = [$n]\nelse:\n    $new2 = $any",
    "if $num % 3 == 0:\n    del $any",
    "for $new in $list[:2]:\n    pass",
    "try:\n    $new = $list[2]\nexcept IndexError as $new2:\n    pass",
    "match $any:\n    case [$new, *_]:\n        pass\n    case {'k': $new}:\n        pass",
    "try:\n    print($new)\nexcept NameError:\n    print('unbound')",
]
CONTAINERS = [
    "$new = $any",
    "$new = [$any, $any2]",
    "$new = ($any, $n)",
    "$new = {'k': $any, 'm': $any2}",
    "$new = $any if $num % 2 else $any2",
    "$new = $list[0]",
    "$new = $list[:2]",
    "$new = $list + $list2",
    "$new = $dict['k']",
    "$new = $tuple[0]",
    "$new = $dict.get('m', $any)",
    "$new = {**$dict}",
    "$new = list($dict.values())",
    "$new = [each for each in $list]",
    "$new = copy.copy($any)",
    "$new = copy.deepcopy($any)",
    "$list.append($n)",
    "$list.append($any)",
    "$list += [$n]",
    "$list.extend($list2)",
    "$list.reverse()",
    "$new = $list.pop()",
    "$list[0] = $any",
    "$list[0].append($n)",
    "del $list[0]",
    "$dict['k'] = $any",
    "$dict['k'].append($n)",
    "$dict.update(m=$any)",
    "$dict.setdefault('s', []).append($n)",
    "$new = $dict.pop('k')",
    "for each in $list[:3]:\n    if isinstance(each, list):\n        each.append($n)",
    "for each in ($list, $list2):\n    each.append($n)",
    "heapq.heappush($list, $n)",
    "print($list is $list2, any(each is $list for each in $list2))",
]
FUNCTIONS = [
    "def $newf(v):\n    return [v, $any]",
    "def $newf(v):\n    return v",
    "def $newf(v):\n    $list.append(v)",
    "def $newf(v):\n    if isinstance(v, list):\n        v.append($n)\n    return $n",
    "def $newf(v):\n    global $new\n    $new = v",
    "def $newf(v, kept=$list):\n    kept.append($n)\n    return kept",
    "def $newf(v):\n    return $function([v])",
    "$newf = lambda v: (v, $num)",
    "$newf = $function",
    "$newf = $list.append",
    "$newf = functools.partial(lambda old, v: old, $any)",
    "def make(seen):\n    def inner(v):\n        seen.append($n)\n        return len(seen)\n"
    "    return inner\n$newf = make($list)",
    "def make():\n    n = 0\n    def inner(v):\n        nonlocal n\n        n += 1\n"
    "        return n\n    return inner\n$newf = make()",
    "$function($any)",
    "$new = $function($any)",
    "print($function($any))",
    "$new = list(map($function, $list[:2]))",
]
CLASSES = [
    "class Box:\n    made = []\n    def __init__(self, v):\n        self.v = v\n"
    "        Box.made.append($n)\n    def put(self, v):\n        self.v = v\n"
    "    def late(self):\n        return $any\n    def __repr__(self):\n"
    "        return f'Box({type(self.v).__name__})'\n$new = Box($any2)",
    "$new = Box($any)",
    "$box.put($any)",
    "$box.v = $any",
    "$new = $box.v",
    "$box.v.append($n)",
    "$newf = $box.put",
    "print($box.v, $box.late())",
    "print(isinstance($box, Box), $box.made)",
]
ITERATORS = [
    "$newi = iter([$n, $n2, 3, 4])",
    "$newi = iter($list)",
    "$newi = enumerate($iterator)",
    "$newi = map($function, [1, 2, 3])",
    "$newi = $iterator",
    "$new = next($iterator, $n)",
    "print(next($iterator, None))",
    "for $new in $iterator:\n    break",
]
ARRAYS = [
    "$new = np.arange(4) + $n",
    "$new = $array[1:]",
    "$new = $array[::-1]",
    "$new = $array.reshape(2, -1)",
    "$new = $array.T",
    "$new = $array.copy()",
    "$new = $array[$array > 2]",
    "$new = $array * 2",
    "$new = np.asarray($array)",
    "$array[0] = $n",
    "$array += $n",
    "$array.sort()",
    "np.negative($array, out=$array)",
]
FRAMES = [
    "$new = pd.DataFrame({'a': [$n, 1, 5], 'b': [2.0, None, $n2]})",
    "$frame['c'] = $num",
    "$frame.loc[0, 'a'] = $n",
    "$frame.dropna(inplace=True)",
    "$frame.sort_values('a', inplace=True)",
    "$new = $frame.query('a >= @$num')",
    "$new = $frame[$frame.a > 1]",
    "$new = $frame.copy()",
    "$new = $frame.pipe($function)",
    "print($frame.a.sum())",
]
RANDOM = [
    "random.seed($n)\nnp.random.seed($n)\nseeded = True",
    "$new = seeded and random.randrange(9)",
    "$new = seeded and int(np.random.randint(9))",
    "seeded and random.shuffle($list)",
]
TOPICS = [FUNCTIONS, CLASSES, ITERATORS, ARRAYS, FRAMES, RANDOM]

NAMES = {"new": "abcde", "newf": "fg", "newi": "ij", "n": "123456789"}
TYPES = {
    "any": object,
    "num": int,
    "list": list,
    "tuple": tuple,
    "dict": dict,
    "array": np.ndarray,
    "frame": pd.DataFrame,
}


def generate(seed, watching=0.0):
    """The tasks' sources.

    Each variable is printed by a task of its own: at the end, and with the chance `watching`
    after each other task.
    """
    dice = random.Random(seed)
    topics = dice.sample(TOPICS, 2)
    tasks = ["a, b, c, d, e = 1, [2], [[3]], {'k': [4]}, []"]
    namespace = run_all(tasks)[1]
    for topic in topics:  # its first template makes what the others work on
        tasks.append(_add_statement(topic[:1], tasks, namespace, dice))
    for _ in range(dice.randint(6, 12)):
        lines = []
        for _ in range(dice.choice([1, 1, 2, 3])):
            templates = dice.choice([BINDING, CONTAINERS, CONTAINERS, *topics, *topics])
            lines.append(_add_statement(templates, tasks + lines, namespace, dice))
        tasks.append("\n".join(lines))
        tasks += (look for look in _looks(namespace) if dice.random() < watching)
    return tasks + _looks(namespace)


def _looks(namespace):
    return [f"print({name})" for name in NAMES["new"] if name in namespace]


def _add_statement(templates, above, namespace, dice):
    """One that runs without an error, and has now run in `namespace`."""
    for template in dice.sample(templates, len(templates)):
        try:
            source = _fill(template, namespace, dice)
        except IndexError:  # no variable has that type
            continue
        try:
            _run(source, namespace)
        except Exception:
            run_all(above, namespace)  # it may have got halfway
        else:
            return source
    return "pass"


def _fill(template, namespace, dice):
    chosen = {}

    def choose(match):
        return chosen.setdefault(match[0], dice.choice(_candidates(match[1], namespace)))

    return re.sub(r"\$([a-z]+)\d?", choose, template)


def _candidates(kind, namespace):
    if kind in NAMES:
        return NAMES[kind]
    if kind in ("function", "iterator"):
        return [name for name in NAMES[f"new{kind[0]}"] if name in namespace]
    values = {name: namespace[name] for name in NAMES["new"] if name in namespace}
    if kind == "box":
        return [name for name, value in values.items() if type(value).__name__ == "Box"]
    return [name for name, value in values.items() if isinstance(value, TYPES[kind])]


def run_all(tasks, namespace=None):
    """What each task prints when they run in this order, and the variables that they leave."""
    namespace = {} if namespace is None else namespace
    namespace.clear()
    _run(f"__name__ = '__main__'\n{PRELUDE}", namespace)
    return [_run(source, namespace) for source in tasks], namespace


def _run(source, namespace):
    with redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(action="ignore"):
        exec(source, namespace)
    return output.getvalue()
