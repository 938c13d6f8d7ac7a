"""Settings that no probe can capture, which later tasks get by running a line again."""

import ast

from ..model import Block
from .steps import ComputedSetting, Step
from .syntax import bound_names
from .things import GAP, ROOT, Value
from .walk import Walk


def repeat_later(walk: Walk, source: str) -> None:
    walk.step.settings.append(_block(walk, source))


def _block(walk: Walk, source: str) -> Block:
    return Block(walk.block.cell, source, walk.block.count, first_line=walk.place.line)


def repeat_statement(walk: Walk) -> None:
    """Repeat the present statement, with its conditions and the imports and constants in it."""
    walk.set_state("a library's options")
    statement = walk.statement
    is_simple = isinstance(statement, ast.Expr | ast.Assign)
    for condition in reversed(walk.conditions):
        statement = ast.If(condition, [statement], [])
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    read = dict.fromkeys(node.id for node in names if isinstance(node.ctx, ast.Load))
    with walk.inside("text"):
        lines = [_recreate(name, walk.read(name)) for name in read]
    if walk.depth["try"]:
        statement = ast.Try([statement], [ast.ExceptHandler(None, None, [ast.Pass()])], [], [])
    if is_simple and None not in lines:
        source = "\n".join([*filter(None, lines), ast.unparse(statement)])
        # Its own namespace keeps those imports and constants out of the task's.
        repeat_later(walk, f"exec({source!r}, {{}})" if any(lines) else source)
        return
    can_replay = is_simple and walk.scope is walk.notebook and not walk.depth["loop"]
    block = (
        _block(walk, ast.unparse(statement))
        if can_replay and not bound_names([statement])
        else None
    )
    slots = {name: walk.notebook.slots.get(name) for name in read}
    walk.step.computed_settings.append(ComputedSetting(walk.place, block, slots))


def replayed_settings(walk: Walk, step: Step) -> list[Block]:
    """Of a step that has just been walked: the settings to replay with its variables."""
    blocks = []
    for place, block, slots in step.computed_settings:
        is_unchanged = all(walk.notebook.slots.get(name) is slot for name, slot in slots.items())
        if block and is_unchanged and step.task and not step.task.may_skip:
            blocks.append(block)
        else:
            cause = "This setting depends on a computed value, so later tasks do not get it."
            fix = "If they need it, move the line to a %%pipeline_setup cell."
            step.notes.append(step.problem("lost-setting", cause, fix, place, is_error=False))
    return blocks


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
