"""The value that a library's call gives back, and what that shares with the arguments."""

from .library import Rule
from .things import (
    CALLABLE,
    CONTAINERS,
    DATA,
    IMMUTABLE,
    SCALAR,
    Arguments,
    Thing,
    Value,
    container,
    contents,
    hold,
    union,
    unpacked,
    watch,
)
from .uses import iterate
from .walk import Walk


def result_of(
    walk: Walk, rule: Rule, kind: str, subject: Value, arguments: Arguments, returned: Value
) -> Value:
    if kind == "scalar":
        return SCALAR
    if kind in ("same", "called"):
        return subject or SCALAR
    if kind == "item":
        others = (value for value in arguments.positional if value != subject)
        return union(contents(subject), *others, arguments.pick("default"))
    if kind in ("copy", "deep"):
        return union(*(_copy(thing, kind == "deep") for thing in subject)) or SCALAR
    if kind == "figure" and (axes := arguments.pick("ax")):
        return axes
    if kind == "cursor":
        cursor = Thing(kind, subject[0].text)
        hold(cursor, subject)
        return (cursor,)
    if kind in ("list", "dict"):
        return _collect(walk, kind, arguments)
    if kind in DATA and arguments.pick("chunksize|iterator"):
        return container("iterator", (Thing(kind),))
    made = Thing(kind, None if kind == "iterator" else rule.tag or None)
    if kind == "iterator":
        made.given = arguments
        sources = tuple(thing for thing in arguments.everything if thing.kind not in CALLABLE)
        hold(made, _yielded(rule, union(contents(sources), returned)))
        watch(made, arguments.everything)
    elif kind in DATA:
        watch(made, subject if rule.tag == "lazy" else ())
        if rule.returns == "frame" and subject == arguments.pick("0"):
            watch(made, (thing for thing in subject if thing.kind == "array"))  # it may share
    elif rule.clones:
        watch(made, arguments.everything)
        given = unpacked(arguments.everything)
        hold(made, tuple(each if each.kind == "rng" else _copy(each, True)[0] for each in given))
    else:
        keep(made, union(arguments.everything, returned))
    return (made,)


def _yielded(rule: Rule, items: Value) -> Value:
    if rule.tag == "mask":
        return (Thing("array", "mask"),)
    if rule.tag == "nested":
        return contents(items)
    return container("tuple", items) if rule.tag == "tuples" else items


def _collect(walk: Walk, kind: str, arguments: Arguments) -> Value:
    source = arguments.pick("0")
    if kind == "list":
        return container(kind, iterate(walk, source) if source else ())
    made = Thing(kind)
    for thing in source:
        inner = contents((thing,))
        hold(made, inner if thing.kind == "dict" else contents(inner))
    for key, value in arguments.keywords.items():
        hold(made, value, key)
    return (made,)


def _copy(thing: Thing, deep: bool) -> Value:
    if thing.kind in IMMUTABLE or thing.kind in CALLABLE or thing.kind == "library":
        return (thing,)
    made = Thing(thing.kind, thing.text, classes=thing.classes, draws=thing.draws)
    made.late = set(thing.late)
    if thing.kind in CONTAINERS or thing.kind == "instance":
        if deep:  # one level is enough to keep constants and kinds apart from the original
            twins = {item: _detached(item) for item in thing.items}
            hold(made, tuple(twins.values()))
            made.fields = {
                key: tuple(twins.get(item, item) for item in value)
                for key, value in thing.fields.items()
            }
        else:
            hold(made, tuple(thing.items))
            made.fields = dict(thing.fields)
    else:
        hold(made, tuple(item for item in thing.items if item.kind in CALLABLE))
    return (made,)


def _detached(thing: Thing) -> Thing:
    if thing.kind in IMMUTABLE or thing.kind in CALLABLE:
        return thing
    kind = "unknown" if thing.kind in CONTAINERS else thing.kind
    return Thing(kind, classes=thing.classes, late=set(thing.late), draws=thing.draws)


def keep(holder: Thing, value: Value) -> None:
    """Data is only watched: fitting a model does not change what it was given."""
    watch(holder, value)
    kept_out = DATA | IMMUTABLE | {"library"} | ({"unknown"} if holder.kind != "unknown" else set())
    hold(holder, tuple(thing for thing in unpacked(value) if thing.kind not in kept_out))
