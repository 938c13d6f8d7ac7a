"""Settings that no probe can capture, which later tasks get by running a line again."""

import ast

from ..model import Block
from .things import GAP, ROOT, Value
from .walk import Walk


def repeat_later(walk: Walk, source: str) -> None:
    block = walk.block
    walk.step.settings.append(Block(block.cell, source, block.count, first_line=walk.place.line))


def repeat_statement(walk: Walk) -> None:
    """Repeat the present statement, with its conditions and the imports and constants in it."""
    walk.set_state("a library's options")
    statement = walk.statement
    is_simple = isinstance(statement, ast.Expr | ast.Assign)
    for condition in reversed(walk.conditions):
        statement = ast.If(condition, [statement], [])
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    with walk.inside("text"):
        read = (node.id for node in names if isinstance(node.ctx, ast.Load))
        lines = [_recreate(name, walk.read(name)) for name in dict.fromkeys(read)]
    if not is_simple or None in lines:
        cause = "This setting depends on a computed value, so later tasks do not get it."
        fix = "If they need it, move the line to a %%pipeline_setup cell."
        walk.step.notes.append(walk.step.problem("lost-setting", cause, fix, walk.place, False))
        return
    if walk.depth["try"]:
        statement = ast.Try([statement], [ast.ExceptHandler(None, None, [ast.Pass()])], [], [])
    source = "\n".join([*filter(None, lines), ast.unparse(statement)])
    # Its own namespace keeps those imports and constants out of the task's.
    repeat_later(walk, f"exec({source!r}, {{}})" if any(lines) else source)


def _recreate(name: str, value: Value) -> str | None:
    """A statement that gives `name` this value again: "" for a builtin, None if there is none."""
    thing, *others = value
    if others or thing.text is None or GAP in thing.text or ROOT in thing.text:
        return None
    if thing.kind != "library":
        literals = {"text": repr(thing.text), "literal": thing.text}
        return f"{name} = {literals[thing.kind]}" if thing.kind in literals else None
    if thing.text == "IPython.shell":
        return f"{name} = get_ipython()"
    resolve = f"{name} = __import__('pkgutil').resolve_name({thing.text!r})"
    return "" if thing.text.startswith("builtins.") else resolve
