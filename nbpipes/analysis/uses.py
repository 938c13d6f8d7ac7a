"""What happens to a value that is looped over, or handed to code that we cannot see."""

import ast

from .functions import call_hook, call_unseen, has_library_base, run_code
from .text import names_in_text
from .things import (
    CONTAINERS,
    DATA,
    IMMUTABLE,
    SCALAR,
    USED_UP,
    Arguments,
    Thing,
    Value,
    contents,
    literal,
    union,
    unpacked,
)
from .walk import Walk

CALLABLE = frozenset({"function", "partial", "wrapper", "class"})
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
                found.append(call_hook(walk, thing, "__getitem__", Arguments([SCALAR])) or (thing,))
        else:
            found.append(contents((thing,)))
    return union(*found) or SCALAR


def keys_of(mapping: Thing) -> Value:
    return union(*map(literal, mapping.fields), SCALAR)


def advance(walk: Walk, thing: Thing) -> None:
    """Take from an iterator, which runs its code and advances the iterators that feed it."""
    is_new = not thing.changed_by >> walk.step.index
    walk.change((thing,))
    if not is_new:
        return
    code = thing.code
    if code and isinstance(code.node, ast.GeneratorExp):
        with walk.within(code.scope), walk.inside("branch"):
            walk.resume(code.node, thing.given or Arguments())
    elif code:
        with walk.inside("branch"):
            run_code(walk, code, thing.given or Arguments())
    elif thing.given:
        hand_over(walk, thing.given)


def hand_over(walk: Walk, arguments: Arguments, receiver: Value = ()) -> Value:
    """Give these to a library, which uses up iterators and calls functions.

    Returns what those functions may return.
    """
    things = [thing for thing in unpacked(arguments.everything) if thing.kind not in IMMUTABLE]
    if not things:
        return ()
    data = tuple(thing for thing in arguments.everything if thing.kind not in CALLABLE)
    others = contents(union(receiver, data))
    results = []
    for thing in things:
        if thing.kind in USED_UP:
            advance(walk, thing)
        elif thing.kind == "instance":
            call_unseen(walk, thing, others, has_library_base(thing))
        if thing.kind in CALLABLE or thing.kind == "instance":
            results.append(_call_back(walk, thing, others))
        elif thing.kind not in USED_UP:
            run_held_code(walk, thing, others)
    return union(*results)


def _call_back(walk: Walk, callee: Thing, others: Value) -> Value:
    with walk.inside("branch"):
        if callee.kind == "instance":
            return call_hook(walk, callee, "__call__", Arguments(rest=others))
        return walk.call((callee,), Arguments(rest=others))


def run_held_code(walk: Walk, holder: Thing, others: Value) -> None:
    """Walk the notebook's code inside a library's object, such as a step of a pipeline."""
    for thing in _held(holder):
        if thing.kind == "instance":
            call_unseen(walk, thing, others, has_library_base(thing))
        elif thing.kind in CALLABLE:
            _call_back(walk, thing, others)


def drive(walk: Walk, holder: Thing, surely: bool) -> None:
    """Change a library's object, and so the models and iterators that it was built around."""
    walk.change((holder,), surely)
    if holder.kind not in (*CONTAINERS, "cursor"):
        active = (thing for thing in _held(holder) if thing.kind not in _PASSIVE)
        walk.change(active, surely=False)


def _held(holder: Thing) -> Value:
    found: dict[Thing, None] = {}
    pending = [holder]
    while pending:
        for thing in unpacked(tuple(pending.pop().items)):
            if thing not in found and thing.kind not in IMMUTABLE:
                found[thing] = None
                if thing.kind in ("estimator", "unknown"):
                    pending.append(thing)
    return tuple(found)


def read_words(walk: Walk, names: set[str]) -> None:
    """Read whichever of these words are variables."""
    with walk.inside("text"):
        for name in sorted(names):
            walk.read(name)


def hidden_names(arguments: Arguments) -> set[str]:
    texts = (thing.text for thing in arguments.everything if thing.kind == "text")
    return {name for text in texts if text for name in names_in_text(text)}
