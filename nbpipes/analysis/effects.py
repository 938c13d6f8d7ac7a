"""Apply what a library's rule says about files, databases, random numbers and the process."""

import re

from .library import Rule, listed
from .repeats import repeat_statement
from .steps import FileMode
from .text import looks_like_path, spellings
from .things import DATA, GAP, Arguments, Value, literal, only_text, union, unpacked
from .walk import Walk

GENERATORS = ("python", "numpy", "torch")
CURRENT_FIGURE = "pyplot's current figure"

_SQL_COMMENTS = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'", re.S)
_SQL_READ = re.compile(r"[\s(]*(select|with|show|describe|explain|values|pragma\s+\w+\s*\()", re.I)
_SQL_WRITE = re.compile(r"\b(insert|update|delete|merge|create|drop|alter|into|copy)\b", re.I)
_SQL_CREATE = re.compile(r"\s*(create|drop)\b(?!.*\bif\s+not\s+exists)", re.I | re.S)
_SQL_SESSION = re.compile(r"\s*(pragma|set|use|begin|create\s+temp)[^;]*;?\s*$", re.I)


def apply_effects(walk: Walk, rule: Rule, arguments: Arguments, name: str) -> None:
    """`arguments` has a method's receiver as the keyword `self`."""
    _use_files(walk, rule, arguments)
    if rule.sql:
        use_database(walk, arguments, rule.sql)
    if rule.outside == "write":
        walk.step.affect_outside(f"calls {name}")
    if rule.outside:
        walk.step.reads_outside = True
        walk.step.touches_outside |= rule.outside != "clock"
    for generator in _generators(rule.seeds):
        walk.use_in_turn(_random_state(generator), start=True)
    if rule.state:
        walk.set_state(rule.state.replace("_", " "))
    if rule.repeat:
        repeat_statement(walk)
    if rule.figure:
        walk.use_in_turn(CURRENT_FIGURE)
    if not (rule.constant or rule.state or rule.seeds or rule.repeat):
        walk.step.computes = True


def draw(walk: Walk, generators: str) -> None:
    """Until the notebook seeds a generator, the order of its draws makes no difference."""
    for generator in _generators(generators):
        walk.use_in_turn(_random_state(generator))


def has_own_seed(arguments: Arguments) -> bool:
    seed = arguments.pick("|".join(sorted(listed("seed_keywords"))))
    return bool(seed) and all(thing.text != "None" for thing in seed)


def _generators(trait: str) -> tuple[str, ...]:
    return GENERATORS if trait == "any" else (trait,) if trait else ()


def _random_state(generator: str) -> str:
    return f"{generator}'s seeded random state"


def _use_files(walk: Walk, rule: Rule, arguments: Arguments) -> None:
    uses: dict[FileMode, str] = {
        "read": rule.reads,
        "probe": rule.probes,
        "write": rule.writes,
        "append": rule.appends,
    }
    for mode, places in uses.items():
        if places and (paths := paths_in(arguments.pick(places))):
            appends = mode == "write" and only_text(arguments.pick("mode")) == "a"
            walk.use_file(paths, "append" if appends else mode)
    if rule.opens and (paths := paths_in(arguments.pick(rule.opens))):
        given = arguments.pick("0|mode" if rule.opens == "self" else "1|mode")
        for mode_text in spellings(given) if given else ["r"]:
            letters = mode_text.partition(":")[0]
            if "w" in letters or "x" in letters:
                walk.use_file(paths, "write")
                continue
            if "a" not in letters:
                walk.use_file(paths, "read")
            if set(letters) & {"a", "+", GAP}:
                walk.use_file(paths, "append")


def written_paths(rule: Rule, arguments: Arguments) -> Value:
    """Where the handle that this call opens will write."""
    modes = spellings(arguments.pick("0|mode" if rule.opens == "self" else "1|mode") or literal(""))
    if rule.opens and set("".join(mode.partition(":")[0] for mode in modes)) & {*"wxa+", GAP}:
        return paths_in(arguments.pick(rule.opens))
    return paths_in(arguments.pick(rule.writes))


def paths_in(value: Value) -> Value:
    """Leave out what is plainly no path: an open file, a buffer or None."""
    handles = ("file", "literal", "library", "iterator")
    return tuple(thing for thing in unpacked(value) if thing.kind not in handles)


def mention_paths(walk: Walk, arguments: Arguments) -> None:
    """Code that we know nothing of may read or write any path that it is given."""
    for thing in arguments.everything:
        if thing.kind == "path" or (thing.kind == "text" and looks_like_path(thing.text or "")):
            walk.use_file((thing,), "mention")


def use_database(walk: Walk, arguments: Arguments, statement: str) -> None:
    given = arguments.pick("self") + arguments.pick("1|con|connection")
    handles = union(given, *(thing.items for thing in given if thing.kind == "cursor"))
    known = [thing for thing in handles if thing.kind in ("connection", "cursor")]
    location = union(*(literal(thing.text) for thing in known if thing.text))
    texts = spellings(arguments.pick(statement)) if statement != "write" else []
    # `read_sql` only reads, whatever its text; `execute` may do anything.
    if texts and (all(map(_only_reads, texts)) or not arguments.pick("self")):
        walk.step.touches_outside = True
        walk.step.reads_outside |= not known
        if location:
            walk.use_file(location, "read")
        return
    if not (texts and all(map(_SQL_SESSION.match, texts))):
        replaces = not texts and only_text(arguments.pick("if_exists")) != "append"
        creates = replaces or (bool(texts) and all(map(_SQL_CREATE.match, texts)))
        if location:
            walk.use_file(location, "write" if creates else "append")
        for thing in known:
            thing.sink = location  # a later commit writes too
        if not known:
            walk.step.affect_outside("may write to a database")
    walk.change(thing for thing in handles if thing.kind not in DATA)


def _only_reads(sql: str) -> bool:
    sql = _SQL_COMMENTS.sub(" ", sql)
    return bool(_SQL_READ.match(sql)) and not _SQL_WRITE.search(sql)
