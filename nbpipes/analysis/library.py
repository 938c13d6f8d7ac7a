"""Look up what `library.toml` says about a function, a method or an attribute."""

import sys
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Rule:
    """The traits of one call. `library.toml` explains each of them."""

    returns: str = ""
    tag: str = ""
    receiver: str = ""
    changes: str = ""
    reads: str = ""
    lazy: str = ""
    default: str = ""
    probes: str = ""
    writes: str = ""
    appends: str = ""
    makes: str = ""
    suffix: str = ""
    opens: str = ""
    sql: str = ""
    outside: str = ""
    seeds: str = ""
    draws: str = ""
    uses: str = ""
    state: str = ""
    repeat: str = ""
    figure: str = ""
    logs: str = ""
    constant: str = ""
    plain: str = ""
    looks: str = ""
    passes: str = ""
    clones: str = ""
    pickles: str = ""
    remembers: str = ""
    evaluates: str = ""
    special: str = ""


class _Table:
    def __init__(self, groups: dict[str, str]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._patterns: list[tuple[str, str, int]] = []
        self._traits = [dict(map(_trait, traits.split())) for traits in groups]
        for group, names in enumerate(groups.values()):
            for name in names.split():
                start, star, end = name.partition("*")
                if star:
                    self._patterns.append((start, end, group))
                else:
                    self._exact[name].append(group)

    def traits(self, name: str) -> dict[str, str]:
        """Those of every matching line. A longer pattern wins, and the exact name over all."""
        matches = sorted(
            (len(start + end), group)
            for start, end, group in self._patterns
            if name.startswith(start) and name.endswith(end)
        )
        merged: dict[str, str] = {}
        for group in [group for _, group in matches] + self._exact.get(name, []):
            merged |= self._traits[group]
        return merged


def _trait(word: str) -> tuple[str, str]:
    name, has_value, value = word.partition("=")
    return name, value if has_value else "yes"


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("library.toml").read_text("utf-8"))


@cache
def _table(section: str) -> _Table:
    return _Table(_document().get(section, {}))


@cache
def listed(name: str) -> frozenset[str]:
    """One of the plain lists of names."""
    return frozenset(_document()["lists"][name].split())


def is_familiar(dotted: str) -> bool:
    """Whether the table covers this library's draws and effects, so silence means none."""
    root = dotted.partition(".")[0]
    return root in sys.stdlib_module_names or root in listed("familiar")


def is_described(dotted: str) -> bool:
    return function_rule(dotted) != function_rule(dotted.rpartition(".")[0] + ".?")


@cache
def function_rule(dotted: str) -> Rule:
    root, dot, rest = dotted.partition(".")
    for module in _document()["reexports"].get(root, "").split():
        if is_described(module + dot + rest):
            return function_rule(module + dot + rest)
    return Rule(**_table("functions").traits(dotted))


@cache
def method_rule(kind: str, name: str) -> Rule:
    """What holds for all of the kind's methods, then for that name, then for the two together."""
    traits = _table("kinds").traits(kind) | _table("methods").traits(name)
    return Rule(**(traits | _table(f"{kind}-methods").traits(name)))


@cache
def attribute_rule(name: str) -> Rule:
    return Rule(**_table("attributes").traits(name))


@cache
def verb_rule(name: str) -> Rule:
    return Rule(**_table("verbs").traits(name))


def command_rule(name: str) -> Rule:
    return Rule(**_table("commands").traits(name))


@cache
def magic_rule(name: str) -> Rule:
    return Rule(**_table("magics").traits(name))
