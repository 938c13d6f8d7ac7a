"""What happens to a value that is looped over, or handed to code that we cannot see."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from .functions import POSITIONAL, call_hook, call_unseen, has_library_base, run_code
from .library import Rule, function_rule
from .text import names_in_text
from .things import (
    CALLABLE,
    CONTAINERS,
    DATA,
    IMMUTABLE,
    MOST_THINGS,
    SCALAR,
    USED_UP,
    Arguments,
    Thing,
    Value,
    contents,
    literal,
    reachable,
    union,
    unpacked,
)
from .walk import Walk

_CODE = CALLABLE | {"library"}
_HOLDERS = CONTAINERS | {"estimator", "unknown"}
_PASSIVE = IMMUTABLE | DATA | CALLABLE | {"library", "module"}


def iterate(walk: Walk, value: Value) -> Value:
    """Loop over `value`, and return what the loop's variable may be."""
    found = []
    for thing in value:
        if thing.kind in USED_UP:
            advance(walk, thing)
        if thing.kind == "dict":
            found.append(keys_of(thing))
        elif thing.kind == "instance":
            inner = call_hook(walk, thing, "__iter__", Arguments())
            found.append(iterate(walk, tuple(each for each in inner if each.kind != "instance")))
            for each in inner or (thing,):
                found.append(call_hook(walk, each, "__next__", Arguments()))
            if not inner:
                found.append(
                    call_hook(walk, thing, "__getitem__", Arguments([SCALAR]))
                    or (thing, *thing.fields.get(POSITIONAL, ()))
                )
        else:
            found.append(contents((thing,)))
    return union(*found) or SCALAR


def keys_of(mapping: Thing) -> Value:
    objects = (thing for thing in mapping.items if thing.kind == "instance")
    return union(*map(literal, islice(mapping.fields, MOST_THINGS)), SCALAR, objects)


def advance(walk: Walk, thing: Thing) -> None:
    """Take from an iterator, which runs its code and advances the iterators that feed it."""
    walk.change((thing,))
    if thing in walk.advanced:
        return
    walk.advanced.add(thing)
    code = thing.code
    if code and isinstance(code.node, ast.GeneratorExp):
        with walk.within(code.scope), walk.inside("branch"):
            walk.resume(code.node, thing.given or Arguments())
    elif code:
        with walk.inside("branch"):
            run_code(walk, code, thing.given or Arguments())
    elif thing.given:
        hand_over(walk, thing.given)


def hand_over(walk: Walk, arguments: Arguments, receiver: Value = (), whole: bool = False) -> Value:
    """Give these to a library, which uses up iterators and calls functions.

    Those get the items of the other arguments, or with `whole` the arguments themselves.
    Returns what they may return.
    """
    things = [thing for thing in unpacked(arguments.everything) if thing.kind not in IMMUTABLE]
    walk.spend(len(things))
    if not things or (walk.is_spent and walk.calling):
        return ()
    data = union(receiver, (thing for thing in arguments.everything if thing.kind not in _CODE))
    passed_on = data if whole else union(*arguments.keywords.values())
    others = union(contents(data), (thing for thing in passed_on if thing.kind not in _CODE))
    results = []
    for thing in things:
        if thing.kind in USED_UP:
            advance(walk, thing)
        elif thing.kind == "instance":
            _run_unseen(walk, [thing], others)
        if thing.kind in CALLABLE or thing.kind == "instance":
            results.append(_call_back(walk, thing, others))
        elif thing.kind == "library" and _has_effects(function_rule(thing.text or "")):
            results.append(walk.call_once(thing, Arguments([others])))  # as in `map(open, paths)`
        elif thing.kind not in USED_UP:
            run_held_code(walk, thing, others)
    return union(*results)


def _has_effects(rule: Rule) -> bool:
    return bool(rule.draws or rule.changes or rule.reads or rule.opens or rule.writes)


def _call_back(walk: Walk, callee: Thing, others: Value) -> Value:
    with walk.inside("branch"):
        if callee.kind == "instance":
            return call_hook(walk, callee, "__call__", Arguments(rest=others))
        return walk.call_once(callee, Arguments(rest=others))


def run_held_code(walk: Walk, holder: Thing, others: Value) -> None:
    """Walk the notebook's code inside a library's object, such as a step of a pipeline."""
    if holder.items:
        held = _held(walk, holder)
        walk.change((thing for thing in held if thing.kind == "rng"), surely=False)
        _run_unseen(walk, held, others)


def _run_unseen(walk: Walk, things: list[Thing], others: Value) -> None:
    with _once_each(walk) as done:
        for thing in things:
            if thing not in done and (thing.kind == "instance" or thing.kind in CALLABLE):
                done.add(thing)
                if thing.kind == "instance":
                    call_unseen(walk, thing, others, has_library_base(thing))
                else:
                    _call_back(walk, thing, others)


@contextmanager
def _once_each(walk: Walk) -> Iterator[set[Thing]]:
    """Code that a library calls may call the library again, with the same objects."""
    if not walk.depth["library"]:
        walk.called_back.clear()
    with walk.inside("library"):
        yield walk.called_back


def drive(walk: Walk, holder: Thing, surely: bool) -> None:
    """Change a library's object, and so the models and iterators that it was built around."""
    walk.change((holder,), surely)
    if holder.kind not in (*CONTAINERS, "cursor"):
        active = (thing for thing in _held(walk, holder) if thing.kind not in _PASSIVE)
        walk.change(active, surely=False)


def _held(walk: Walk, holder: Thing) -> list[Thing]:
    found = [] if walk.is_spent else reachable(holder.items, _HOLDERS)
    walk.spend(len(found))
    return [thing for thing in found if thing.kind not in CONTAINERS]


def read_words(walk: Walk, names: set[str]) -> None:
    """Read whichever of these words are variables."""
    with walk.inside("text"):
        for name in sorted(names):
            walk.read(name)


def hidden_names(arguments: Arguments) -> set[str]:
    texts = (thing.text for thing in arguments.everything if thing.kind == "text")
    return {name for text in texts if text for name in names_in_text(text)}
